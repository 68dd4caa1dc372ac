-- The warnings about code that will meet the new keys. The server does not parse a function's body
-- until it runs, and a cast parses whatever the values are. So these go by the text.

-- Returns whether a type, or its elements, can hold today's keys but not the new ones.
CREATE FUNCTION idgen_plan.needs_new_type(job idgen_plan.job, type oid)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM pg_type AS t,
            idgen_plan.type_and_bases(CASE t.typcategory WHEN 'A' THEN typelem ELSE t.oid END)
                AS layer
        WHERE t.oid = type AND layer <> (job.kind).type
            AND idgen_plan.migration_method(layer, job.kind) = job.method)
$$;

-- Returns a pattern for the names that an argument which takes a key could have. For the key
-- auth_users.id it matches p_user_id and userIds. It also matches the names of references.
CREATE FUNCTION idgen_plan.argument_pattern(job idgen_plan.job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT '(' || string_agg(DISTINCT name, '|') || ')s?$'
    FROM (
        SELECT noun || 'id' FROM unnest(job.keys) JOIN pg_class ON oid = tbl,
            idgen_plan.nouns(idgen_plan.snake_case(relname))
        UNION ALL
        SELECT replace(idgen_plan.snake_case(col), '_', '') FROM unnest(job.related)
    ) AS names (name)
    WHERE name ~ '.id$' AND name !~ '^(parent|uu|gu|ul)id$'
$$;

-- Returns the columns of tables and views that may hold the new keys. A view's column counts if it
-- changes type, or has the type of a key that needs no change.
CREATE FUNCTION idgen_plan.columns_with_keys(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, col name, attnum smallint) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, col, attnum FROM unnest(job.related)
    UNION ALL
    SELECT view, attname, attnum
    FROM unnest(idgen_plan.dependent_views(job.related, '{}')) AS view
    JOIN pg_attribute ON attrelid = view AND attnum > 0
    LEFT JOIN unnest(job.row_types) ON rel = view
    WHERE types[attnum] <> atttypid
        OR (atttypid = (job.kind).type AND atttypid IN (SELECT base FROM unnest(job.related)))
$$;

-- Returns warnings of the functions and triggers that may not take the new keys.
CREATE FUNCTION idgen_plan.function_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH functions AS MATERIALIZED (
        SELECT f.oid, proname, prorettype,
               concat_ws(' ', pg_get_function_arguments(f.oid), pg_get_function_result(f.oid),
                         prosrc, pg_get_function_sqlbody(f.oid)) AS code,
               ARRAY(SELECT idgen_plan.snake_case(coalesce(name, ''))
                     FROM unnest(coalesce(proallargtypes, proargtypes), proargnames)
                         AS a (type, name)
                     WHERE idgen_plan.needs_new_type(job, type)) AS narrow
        FROM pg_proc AS f
        WHERE job.method <> 'keep' AND idgen_plan.is_user_object(f.tableoid, f.oid, pronamespace)
            AND idgen_plan.tag_of(proname) IS NULL
    ), holders AS MATERIALIZED (
        SELECT tbl, relname, col, relispartition
        FROM idgen_plan.columns_with_keys(job) JOIN pg_class ON oid = tbl
    ), readers AS MATERIALIZED (
        SELECT f.oid, code, narrow
        FROM functions AS f
        WHERE EXISTS (
            SELECT FROM holders
            WHERE NOT relispartition AND idgen_plan.mentions(code, relname)
                AND (idgen_plan.mentions(code, col) OR (narrow <> '{}' AND code ~* '\minsert\M')))
    ), triggers AS MATERIALIZED (
        SELECT DISTINCT t.oid, tgfoid, prosrc AS code
        FROM holders JOIN pg_trigger AS t ON tgrelid = tbl AND NOT tgisinternal AND tgparentid = 0
        JOIN pg_proc AS f ON f.oid = tgfoid
        WHERE job.method <> 'keep' AND idgen_plan.tag_of(tgname) IS NULL AND (
            idgen_plan.mentions(prosrc, col)
            OR idgen_plan.mentions(replace(encode(tgargs, 'escape'), '\000', ' '), col)
            -- A whole row, as in NEW.* or to_json(NEW).
            OR prosrc ~* '\m(new|old)\s*(\.\s*\*|[,)]|::)'
            OR num_nonnulls(tgoldtable, tgnewtable) > 0)
    )
    SELECT format('%s may rely on the old values or type of %s',
                  string_agg(name, ', ' ORDER BY name), idgen_plan.key_name(job)),
           format('Check that the arguments, the variables and the columns that each writes take '
                  'type %s. Otherwise it will fail.', (job.kind).type)
    FROM (
        SELECT 'pg_trigger'::regclass, oid FROM triggers
        UNION
        SELECT 'pg_proc', function FROM idgen_plan.view_functions(job) WHERE job.method <> 'widen'
        UNION
        -- A wider key harms only code that holds it in a narrow type, or stores it.
        SELECT 'pg_proc', oid FROM readers
        WHERE oid NOT IN (SELECT tgfoid FROM triggers) AND (job.method <> 'widen' OR narrow <> '{}'
            OR code ~* '\m(smallint|int[24]?|integer|insert|update)\M')
        UNION
        SELECT 'pg_proc', f.oid FROM functions AS f
        WHERE narrow <> '{}' AND (
            EXISTS (SELECT FROM unnest(narrow) AS name
                    WHERE replace(name, '_', '') ~ (SELECT idgen_plan.argument_pattern(job)))
            OR EXISTS (SELECT FROM (SELECT code FROM readers UNION SELECT code FROM triggers) AS c
                       WHERE idgen_plan.mentions(c.code, proname)))
    ) AS found (catalog, object), pg_describe_object(catalog, object, 0) AS name
    HAVING count(*) > 0
    UNION ALL
    SELECT format('function %s returns rows of %s, which gains a column',
                  f.oid::regprocedure, key.tbl),
           format('If it lists the columns, add %I.', idgen_plan.old_key_name(key))
    FROM functions AS f JOIN pg_class AS t ON reltype = prorettype
    JOIN idgen_plan.replaced_keys(job) AS key ON key.tbl = t.oid
$$;

-- Returns the parts of views, policies, conditions and defaults that use the key. The server prints
-- each of a view's columns and clauses on a line of its own, so a view is taken line by line. A
-- default that stays counts as using its column.
CREATE FUNCTION idgen_plan.key_expressions(job idgen_plan.job)
    RETURNS TABLE (catalog regclass, object oid, col name, printed text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT classid::regclass, objid, col, printed
    FROM idgen_plan.columns_with_keys(job)
    JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, tbl, attnum),
    unnest(CASE classid
        WHEN 'pg_rewrite'::regclass THEN string_to_array(pg_get_ruledef(objid), E'\n')
        WHEN 'pg_policy'::regclass THEN ARRAY[idgen_plan.policy_clauses(objid, false)]
        WHEN 'pg_trigger'::regclass THEN ARRAY[idgen_plan.trigger_condition(objid)]
        WHEN 'pg_constraint'::regclass THEN ARRAY[pg_get_constraintdef(objid)]
        WHEN 'pg_class'::regclass THEN ARRAY[pg_get_indexdef(objid)]
        WHEN 'pg_attrdef'::regclass THEN ARRAY(
            SELECT format('%I = %s', col, pg_get_expr(adbin, adrelid)) FROM pg_attrdef
            WHERE oid = objid AND (tbl, col) NOT IN (
                SELECT c.tbl, c.col FROM unnest(job.related) AS c WHERE loses_default))
    END) AS printed
    WHERE idgen_plan.mentions(printed, col) AND coalesce(strpos(printed, job.tag), 0) = 0
$$;

-- Returns warnings of the views, policies and conditions that parse, but may not take the new keys.
-- In each pattern %1$s stands for the column.
CREATE FUNCTION idgen_plan.expression_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH uses AS MATERIALIZED (
        SELECT * FROM idgen_plan.key_expressions(job)
    ), dangers (applies, pattern, danger, hint) AS (VALUES
        (job.method = 'widen',
         '\)::(smallint|integer|real|double)|%1$s"?\)::(numeric|character[a-z ]*)\('
         '|(pad|to_char)\(\S*%1$s|%1$s"? \* |\* \S*%1$s',
         'may leave no room for a key of 19 digits',
         'Cast to bigint, and neither multiply a key nor give it a fixed width.'),
        (job.method IN ('rekey', 'convert'),
         '%1$s"?(\)::(text|character)| \|\|)|(\|\| \S*|(json\w*|concat\w*|format)\(.*)%1$s',
         'turns a key into text, so its results will change',
         'Check whatever reads that text. A policy may come to show or hide other rows.'),
        (job.method = 'rekey',
         '%1$s"?(\)::text)? (=|<>) (ANY \(+ARRAY\[)?''\d+''::(text|character|bpchar)',
         'compares a reference with an old key, as text',
         'After you migrate, put that row''s new key in its place.'),
        ((job.kind).name = 'ulid' AND job.columns <> '{}',
         '%1$s"? IS DISTINCT FROM|(IS DISTINCT FROM |NULLIF\()\S*%1$s',
         'will compare ULIDs in a way that does not restore from a dump',
         'After you migrate, cast both sides of IS DISTINCT FROM or NULLIF to uuid.')
    )
    SELECT format('%s %s', idgen_plan.describe_object(catalog, object, 0), danger),
           -- Among several casts, there is no telling which are keys.
           hint || coalesce((
               SELECT format(' Run: ALTER POLICY %I ON %s%s;', polname, polrelid::regclass,
                             replace(printed, ')::integer', ')::bigint'))
               FROM pg_policy AS p
               WHERE (p.tableoid, p.oid) = (catalog, object) AND job.method = 'widen'
                   AND printed ~ '\)::integer' AND NOT EXISTS (
                       SELECT FROM (VALUES (polqual), (polwithcheck)) AS clauses (clause)
                       WHERE pg_get_expr(clause, polrelid) ~ '(\)::integer.*){2}')), '')
    FROM uses JOIN dangers ON applies AND printed ~ format(pattern, idgen_plan.name_pattern(col))
    UNION ALL
    SELECT format('%s uses a key beside function %s, which returns %s',
                  idgen_plan.describe_object(catalog, object, 0), f.oid::regprocedure,
                  prorettype::regtype),
           format('If the function returns a key, make it return %s.', (job.kind).type)
    FROM uses JOIN pg_depend ON (classid, objid) = (catalog, object)
    JOIN pg_proc AS f ON (f.tableoid, f.oid) = (refclassid, refobjid)
    WHERE job.method = 'widen' AND idgen_plan.mentions(printed, proname)
        AND idgen_plan.needs_new_type(job, prorettype)
        AND idgen_plan.is_user_object(f.tableoid, f.oid, pronamespace)
$$;
