-- The warnings about code that will meet the new keys. The server does not parse a function's body
-- until it runs, and a cast parses whatever the values are. So these go by the text.

-- A view's column counts if it changes type, or has the type of a key that needs no change.
CREATE FUNCTION idgen_internal.plan_holders(job idgen_internal.plan_job)
    RETURNS TABLE (tbl regclass, col name, attnum smallint) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, col, attnum FROM unnest(job.family)
    UNION ALL
    SELECT view, attname, attnum
    FROM unnest(idgen_internal.plan_views_over(job.family, '{}')) AS view
    JOIN pg_attribute ON attrelid = view AND attnum > 0
    LEFT JOIN unnest(job.shapes) ON rel = view
    WHERE types[attnum] <> atttypid
        OR (atttypid = (job.kind).type AND atttypid IN (SELECT base FROM unnest(job.family)))
$$;
COMMENT ON FUNCTION idgen_internal.plan_holders IS
    'Internal: the columns of tables and views that may hold the new keys';

CREATE FUNCTION idgen_internal.plan_function_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH functions AS MATERIALIZED (
        SELECT f.oid, proname, prorettype,
               concat_ws(' ', pg_get_function_arguments(f.oid), pg_get_function_result(f.oid),
                         prosrc, pg_get_function_sqlbody(f.oid)) AS code,
               ARRAY(SELECT idgen_internal.plan_snake_case(coalesce(name, ''))
                     FROM unnest(coalesce(proallargtypes, proargtypes), proargnames)
                         AS a (type, name)
                     WHERE idgen_internal.plan_is_outgrown(job, type)) AS narrow
        FROM pg_proc AS f
        WHERE job.method <> 'keep' AND idgen_internal.plan_is_users(f.tableoid, f.oid, pronamespace)
            AND idgen_internal.plan_tag_of(proname) IS NULL
    ), holders AS MATERIALIZED (
        SELECT tbl, relname, col, relispartition
        FROM idgen_internal.plan_holders(job) JOIN pg_class ON oid = tbl
    ), readers AS MATERIALIZED (
        SELECT f.oid, code, narrow
        FROM functions AS f
        WHERE EXISTS (
            SELECT FROM holders
            WHERE NOT relispartition AND idgen_internal.plan_mentions(code, relname)
                AND (idgen_internal.plan_mentions(code, col)
                    OR (narrow <> '{}' AND code ~* '\minsert\M')))
    ), triggers AS MATERIALIZED (
        SELECT DISTINCT t.oid, tgfoid, prosrc AS code
        FROM holders JOIN pg_trigger AS t ON tgrelid = tbl AND NOT tgisinternal AND tgparentid = 0
        JOIN pg_proc AS f ON f.oid = tgfoid
        WHERE job.method <> 'keep' AND idgen_internal.plan_tag_of(tgname) IS NULL AND (
            idgen_internal.plan_mentions(prosrc, col)
            OR idgen_internal.plan_mentions(replace(encode(tgargs, 'escape'), '\000', ' '), col)
            -- A whole row, as in NEW.* or to_json(NEW).
            OR prosrc ~* '\m(new|old)\s*(\.\s*\*|[,)]|::)'
            OR num_nonnulls(tgoldtable, tgnewtable) > 0)
    )
    SELECT format('%s may rely on the old keys of %s', pg_describe_object(catalog, object, 0),
                  (job.key).tbl),
           format('Check that its arguments, its variables and the columns that it writes take '
                  'type %s. Otherwise it will fail.', (job.kind).type)
    FROM (
        SELECT 'pg_trigger'::regclass, oid FROM triggers
        UNION
        -- A wider key harms only code that holds it in a narrow type, or stores it.
        SELECT 'pg_proc', oid FROM readers
        WHERE oid NOT IN (SELECT tgfoid FROM triggers) AND (job.method <> 'widen' OR narrow <> '{}'
            OR code ~* '\m(smallint|int[24]?|integer|insert|update)\M')
        UNION
        SELECT 'pg_proc', f.oid FROM functions AS f
        WHERE narrow <> '{}' AND (
            EXISTS (SELECT FROM unnest(narrow) AS name
                    WHERE name ~ (SELECT idgen_internal.plan_reference_pattern(job)))
            OR EXISTS (SELECT FROM (SELECT code FROM readers UNION SELECT code FROM triggers) AS c
                       WHERE idgen_internal.plan_mentions(c.code, proname)))
    ) AS found (catalog, object)
    UNION ALL
    SELECT format('function %s returns rows of %s, which gains a column',
                  f.oid::regprocedure, (job.key).tbl),
           format('If it lists the columns, add %I.', idgen_internal.plan_old_key_name(job.key))
    FROM functions AS f JOIN pg_class AS t ON reltype = prorettype
    WHERE job.method = 'rekey' AND t.oid = (job.key).tbl
$$;
COMMENT ON FUNCTION idgen_internal.plan_function_warnings IS
    'Internal: the functions and triggers that may not take the new keys';

-- The server prints each of a view's columns and clauses on a line of its own, so a view is taken
-- line by line. A reference's default counts as using its column.
CREATE FUNCTION idgen_internal.plan_key_expressions(job idgen_internal.plan_job)
    RETURNS TABLE (catalog regclass, object oid, col name, printed text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT classid::regclass, objid, col, printed
    FROM idgen_internal.plan_holders(job)
    JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, tbl, attnum),
    unnest(CASE classid
        WHEN 'pg_rewrite'::regclass THEN string_to_array(pg_get_ruledef(objid), E'\n')
        WHEN 'pg_policy'::regclass THEN ARRAY[idgen_internal.plan_policy_clauses(objid, false)]
        WHEN 'pg_trigger'::regclass THEN ARRAY[idgen_internal.plan_trigger_condition(objid)]
        WHEN 'pg_constraint'::regclass THEN ARRAY[pg_get_constraintdef(objid)]
        WHEN 'pg_attrdef'::regclass THEN ARRAY(
            SELECT format('%I = %s', col, pg_get_expr(adbin, adrelid)) FROM pg_attrdef
            WHERE oid = objid AND NOT idgen_internal.plan_is_key(job, tbl, col))
    END) AS printed
    WHERE idgen_internal.plan_mentions(printed, col) AND coalesce(strpos(printed, job.tag), 0) = 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_key_expressions IS
    'Internal: the parts of views, policies, conditions and defaults that use the key';

-- In each pattern %1$s stands for the column.
CREATE FUNCTION idgen_internal.plan_expression_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH uses AS MATERIALIZED (
        SELECT * FROM idgen_internal.plan_key_expressions(job)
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
        ((job.kind).name = 'ulid' AND job.columns <> '{}',
         '%1$s"? IS DISTINCT FROM|(IS DISTINCT FROM |NULLIF\()\S*%1$s',
         'will compare ULIDs in a way that does not restore from a dump',
         'After you migrate, cast both sides of IS DISTINCT FROM or NULLIF to uuid.')
    )
    SELECT format('%s %s', idgen_internal.plan_describe(catalog, object, 0), danger),
           -- Among several casts, there is no telling which are keys.
           hint || coalesce((
               SELECT format(' Run: ALTER POLICY %I ON %s%s;', polname, polrelid::regclass,
                             replace(printed, ')::integer', ')::bigint'))
               FROM pg_policy AS p
               WHERE (p.tableoid, p.oid) = (catalog, object) AND job.method = 'widen'
                   AND printed ~ '\)::integer' AND NOT EXISTS (
                       SELECT FROM (VALUES (polqual), (polwithcheck)) AS clauses (clause)
                       WHERE pg_get_expr(clause, polrelid) ~ '(\)::integer.*){2}')), '')
    FROM uses JOIN dangers ON applies AND printed ~ format(pattern, idgen_internal.plan_word(col))
    UNION ALL
    SELECT format('%s uses a key beside function %s, which returns %s',
                  idgen_internal.plan_describe(catalog, object, 0), f.oid::regprocedure,
                  prorettype::regtype),
           format('If the function returns a key, make it return %s.', (job.kind).type)
    FROM uses JOIN pg_depend ON (classid, objid) = (catalog, object)
    JOIN pg_proc AS f ON (f.tableoid, f.oid) = (refclassid, refobjid)
    WHERE job.method = 'widen' AND idgen_internal.plan_mentions(printed, proname)
        AND idgen_internal.plan_is_outgrown(job, prorettype)
        AND idgen_internal.plan_is_users(f.tableoid, f.oid, pronamespace)
$$;
COMMENT ON FUNCTION idgen_internal.plan_expression_warnings IS
    'Internal: the views, policies and conditions that parse, but may not take the new keys';
