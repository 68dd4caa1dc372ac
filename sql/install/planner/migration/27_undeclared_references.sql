-- The warnings about columns that may hold the key, though no foreign key says so.

-- Returns a name in lower case, with nothing but underscores between its words.
CREATE FUNCTION idgen_plan.snake_case(name text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT lower(regexp_replace(regexp_replace(name, '([[:lower:]\d])([[:upper:]])', '\1_\2', 'g'),
                                '\W', '_', 'g'))
$$;

-- Returns a pattern for the names that a reference to the key could have. For the key auth_users.id
-- it matches auth_user, user_id, last_user_id, userId and user_ids. It also matches the key's own
-- name and those of its references, such as author_id, unless they say nothing.
CREATE FUNCTION idgen_plan.reference_pattern(job idgen_plan.job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH nouns AS (
        SELECT DISTINCT regexp_replace(idgen_plan.snake_case(relname), plural, singular) AS noun
        FROM pg_class, (VALUES ('$', ''), ('s$', ''), ('es$', ''), ('ies$', 'y'),
                               ('people$', 'person')) AS endings (plural, singular)
        WHERE oid = (job.key).tbl
    )
    SELECT concat_ws('|',
        format('^(%s)$', string_agg(noun, '|')),
        format('(^|_)(%s)_?(ids?|fk|key|%s)$',
               string_agg(format('%s|%s', noun, regexp_replace(noun, '^[^_]+_(?=.)', '')), '|'),
               idgen_plan.snake_case((job.key).col)),
        (SELECT '(^|_)(' || string_agg(DISTINCT name, '|') || ')s?$'
         FROM unnest(job.related), idgen_plan.snake_case(col) AS name
         WHERE name ~ '.id$' AND name !~ '^(_|parent_?|uu|gu|ul)id$'))
    FROM nouns WHERE noun <> ''
$$;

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

-- Returns whether an object belongs to an extension.
CREATE FUNCTION idgen_plan.is_extension_member(catalog regclass, object oid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (catalog, object, 'e'))
$$;

-- Returns whether an object is neither the server's nor an extension's. With no subquery this is
-- inlined, and its first test spares the server's own objects the rest.
CREATE FUNCTION idgen_plan.is_user_object(catalog regclass, object oid, schema oid)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT object >= 16384 AND schema::regnamespace::text !~ '^(pg_|information_schema$)'
        AND NOT idgen_plan.is_extension_member(catalog, object)
$$;

-- Returns whether a column is part of a foreign key. Unlike foreign_key_columns(), this counts the
-- copy that a partition has of its parent's.
CREATE FUNCTION idgen_plan.has_foreign_key(tbl regclass, attnum smallint)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM pg_constraint WHERE (conrelid, contype) = (tbl, 'f') AND attnum = ANY (conkey))
$$;

-- Returns warnings of the columns that look like references. A pair such as owner_id and owner_type
-- can refer to any table.
CREATE FUNCTION idgen_plan.undeclared_reference_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH named AS MATERIALIZED (
        SELECT t.oid::regclass AS tbl, attname AS col, attnum, atttypid,
               idgen_plan.snake_case(attname) AS name
        FROM pg_class AS t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
        WHERE relkind IN ('r', 'p', 'f') AND NOT relispartition AND job.method <> 'keep'
            AND idgen_plan.is_user_object(t.tableoid, t.oid, relnamespace)
    ), found AS MATERIALIZED (
        SELECT * FROM (
            SELECT *, name ~ (SELECT idgen_plan.reference_pattern(job)) AS is_named
            FROM named
        ) AS matched
        WHERE is_named
            OR (tbl, name) IN (SELECT tbl, left(name, -4) || 'id' FROM named WHERE name ~ '_type$')
    )
    SELECT format('%s.%I has no foreign key, but %s %s', tbl, col,
                  CASE WHEN is_named THEN 'looks like a reference to' ELSE 'may refer to' END,
                  idgen_plan.key_name(job)),
           CASE job.method WHEN 'widen' THEN 'If so, it is too narrow for the new keys.'
               ELSE 'If so, it will keep the old keys.' END
           || ' To have it follow, list it under "references" in a spec.'
    FROM found JOIN pg_type AS t ON t.oid = atttypid,
         repeat('[]', (typcategory = 'A')::integer) AS brackets
    WHERE (tbl, col) NOT IN (SELECT tbl, col FROM unnest(job.related))
        AND NOT idgen_plan.has_foreign_key(tbl, attnum) AND idgen_plan.needs_new_type(job, atttypid)
    UNION ALL
    SELECT format('%s.%I has no foreign key, but will get new keys with the rest of %s',
                  tbl, col, pg_partition_root(tbl)),
           format('If it is no reference to %s, first detach the partition.', (job.key).tbl)
    FROM idgen_plan.changed_references(job) JOIN pg_class ON oid = tbl AND relkind = 'r'
    WHERE job.method = 'rekey' AND NOT idgen_plan.has_foreign_key(tbl, attnum)
$$;
