-- The warnings about columns that may hold the key, though no foreign key says so.

CREATE FUNCTION idgen_internal.plan_snake_case(name text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT lower(regexp_replace(regexp_replace(name, '([[:lower:]\d])([[:upper:]])', '\1_\2', 'g'),
                                '\W', '_', 'g'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_snake_case IS
    'Internal: a name in lower case, with nothing but underscores between its words';

-- For the key auth_users.id it matches auth_user, user_id, last_user_id, userId and user_ids. It
-- also matches the key's own name and those of its references, such as author_id, unless they say
-- nothing.
CREATE FUNCTION idgen_internal.plan_reference_pattern(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH nouns AS (
        SELECT DISTINCT regexp_replace(idgen_internal.plan_snake_case(relname), plural, singular)
            AS noun
        FROM pg_class, (VALUES ('$', ''), ('s$', ''), ('es$', ''), ('ies$', 'y'),
                               ('people$', 'person')) AS endings (plural, singular)
        WHERE oid = (job.key).tbl
    )
    SELECT concat_ws('|',
        format('^(%s)$', string_agg(noun, '|')),
        format('(^|_)(%s)_?(ids?|fk|key|%s)$',
               string_agg(format('%s|%s', noun, regexp_replace(noun, '^[^_]+_(?=.)', '')), '|'),
               idgen_internal.plan_snake_case((job.key).col)),
        (SELECT '(^|_)(' || string_agg(DISTINCT name, '|') || ')s?$'
         FROM unnest(job.family), idgen_internal.plan_snake_case(col) AS name
         WHERE name ~ '.id$' AND name !~ '^(_|parent_?|uu|gu|ul)id$'))
    FROM nouns WHERE noun <> ''
$$;
COMMENT ON FUNCTION idgen_internal.plan_reference_pattern IS
    'Internal: a pattern for the names that a reference to the key could have';

-- The types that hold today's keys, and could not hold the new ones.
CREATE FUNCTION idgen_internal.plan_is_outgrown(job idgen_internal.plan_job, type oid)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM pg_type AS t,
            idgen_internal.plan_type_layers(CASE t.typcategory WHEN 'A' THEN typelem ELSE t.oid END)
                AS layer
        WHERE t.oid = type AND layer <> (job.kind).type
            AND idgen_internal.plan_method(layer, job.kind) = job.method)
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_outgrown IS
    'Internal: whether a type, or its elements, would have to change with the key';

CREATE FUNCTION idgen_internal.plan_is_extensions(catalog regclass, object oid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (catalog, object, 'e'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_extensions IS
    'Internal: whether an object belongs to an extension';

-- With no subquery this is inlined, and its first test spares the server's own objects the rest.
CREATE FUNCTION idgen_internal.plan_is_users(catalog regclass, object oid, schema oid)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT object >= 16384 AND schema::regnamespace::text !~ '^(pg_|information_schema$)'
        AND NOT idgen_internal.plan_is_extensions(catalog, object)
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_users IS
    'Internal: whether an object is neither the server''s nor an extension''s';

-- Unlike plan_links(), this counts the copy that a partition has of its parent's.
CREATE FUNCTION idgen_internal.plan_has_foreign_key(tbl regclass, attnum smallint)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM pg_constraint WHERE (conrelid, contype) = (tbl, 'f') AND attnum = ANY (conkey))
$$;
COMMENT ON FUNCTION idgen_internal.plan_has_foreign_key IS
    'Internal: whether a column is part of a foreign key';

-- A plain ALTER would fail on a view or a policy that uses the column, and break the sessions that
-- have fired the table's triggers. So unless there is nothing of the kind, this is a migration of
-- its own, with no new default.
CREATE FUNCTION idgen_internal.plan_widening(
    kind idgen_internal.plan_kind, tbl regclass, col name, type regtype)
    RETURNS text LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    job idgen_internal.plan_job;
    problem text;
BEGIN
    kind.type := type;
    job.kind := kind;
    job.key := idgen_internal.plan_column_of(tbl, col);
    job.method := 'widen';
    job.swaps := false;
    job.keeps_values := true;
    job := idgen_internal.plan_with_scope(job);
    IF cardinality(job.columns) = 1 AND NOT EXISTS (
        SELECT FROM idgen_internal.plan_dependents(job) AS d
        WHERE d.catalog NOT IN ('pg_class'::regclass, 'pg_constraint'::regclass)
        UNION ALL SELECT FROM idgen_internal.plan_triggers(job)
        UNION ALL SELECT FROM idgen_internal.plan_compiled(job) WHERE is_alterable
        UNION ALL SELECT FROM idgen_internal.plan_parents(job)
        UNION ALL SELECT FROM pg_inherits WHERE inhrelid = tbl)
    THEN
        RETURN format('This widens it, and blocks the table meanwhile. Run: '
                      'ALTER TABLE %s ALTER COLUMN %I TYPE %s;', tbl, col, type);
    END IF;

    problem := (SELECT min(p) FROM idgen_internal.plan_untrusted(job) AS p);
    IF problem IS NULL THEN
        job.shapes := idgen_internal.plan_shapes(job);
        problem := (
            SELECT min(idgen_internal.plan_describe(catalog, object, attnum) || ' ' || reason)
            FROM idgen_internal.plan_obstacles(job));
    END IF;
    RETURN coalesce('This plan has no statement to widen it, because ' || problem || '.',
        'This widens it, and blocks the table meanwhile. Run: ' || idgen_internal.plan_atomic(
            ARRAY(SELECT sql FROM idgen_internal.plan_change(job, is_local => true))) || ';');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_widening IS
    'Internal: a hint with the statement that widens a column which is no key';

-- A pair such as owner_id and owner_type can refer to any table.
CREATE FUNCTION idgen_internal.plan_lookalike_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH named AS MATERIALIZED (
        SELECT t.oid::regclass AS tbl, attname AS col, attnum, atttypid,
               idgen_internal.plan_snake_case(attname) AS name
        FROM pg_class AS t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
        WHERE relkind IN ('r', 'p', 'f') AND NOT relispartition AND job.method <> 'keep'
            AND idgen_internal.plan_is_users(t.tableoid, t.oid, relnamespace)
    ), found AS MATERIALIZED (
        SELECT * FROM (
            SELECT *, name ~ (SELECT idgen_internal.plan_reference_pattern(job)) AS is_named
            FROM named
        ) AS matched
        WHERE is_named
            OR (tbl, name) IN (SELECT tbl, left(name, -4) || 'id' FROM named WHERE name ~ '_type$')
    )
    SELECT format('%s.%I has no foreign key, but %s %s', tbl, col,
                  CASE WHEN is_named THEN 'looks like a reference to' ELSE 'may refer to' END,
                  idgen_internal.plan_key_name(job)),
           CASE job.method WHEN 'widen' THEN 'If so, it is too narrow for the new keys.'
               ELSE 'If so, it will keep the old keys.' END
           || CASE WHEN EXISTS (SELECT FROM idgen_internal.plan_untrusted_code(ARRAY[tbl]))
               THEN ' Have its owner change it.'
               WHEN is_named AND brackets = ''
                   AND (job.method <> 'widen' OR job.tag IS NOT NULL)
               THEN format(' To have it follow, run this before you migrate: ALTER TABLE %s '
                           'ADD FOREIGN KEY (%I) REFERENCES %s (%I)%s;', tbl, col, (job.key).tbl,
                           (job.key).col, CASE WHEN job.tag IS NOT NULL THEN ' NOT VALID' END)
               WHEN job.method <> 'widen' THEN ''
               WHEN EXISTS (
                   SELECT FROM pg_type AS d WHERE d.oid IN (t.oid, t.typelem) AND d.typtype = 'd')
               THEN ' Give it a domain over bigint.'
               ELSE ' ' || idgen_internal.plan_widening(
                   job.kind, tbl, col, ('bigint' || brackets)::regtype)
           END
    FROM found JOIN pg_type AS t ON t.oid = atttypid,
         repeat('[]', (typcategory = 'A')::integer) AS brackets
    WHERE (tbl, col) NOT IN (SELECT tbl, col FROM unnest(job.family))
        AND NOT idgen_internal.plan_has_foreign_key(tbl, attnum)
        AND idgen_internal.plan_is_outgrown(job, atttypid)
    UNION ALL
    SELECT format('%s.%I has no foreign key, but will get new keys with the rest of %s',
                  tbl, col, pg_partition_root(tbl)),
           format('If it is no reference to %s, first detach the partition.', (job.key).tbl)
    FROM idgen_internal.plan_followers(job) JOIN pg_class ON oid = tbl AND relkind = 'r'
    WHERE job.method = 'rekey' AND NOT idgen_internal.plan_has_foreign_key(tbl, attnum)
$$;
COMMENT ON FUNCTION idgen_internal.plan_lookalike_warnings IS
    'Internal: the columns that look like references';
