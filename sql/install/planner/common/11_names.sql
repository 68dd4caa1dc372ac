-- The names that a plan uses, and those that it makes up.

-- Returns base and suffix, with the base cut so that the name fits.
CREATE FUNCTION idgen_plan.truncated_name(base text, suffix text) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT left(base, n) || suffix
    FROM generate_series(length(base), 0, -1) AS n
    WHERE octet_length(left(base, n) || suffix) <= current_setting('max_identifier_length')::integer
    LIMIT 1
$$;

-- Returns the nth free name beside a table, quoted and with its schema.
CREATE FUNCTION idgen_plan.free_name(tbl regclass, label text, nth bigint) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT candidate
    FROM (
        SELECT format('%s.%I', relnamespace::regnamespace, idgen_plan.truncated_name(
            relname::text, concat(label, '_' || nullif(generate_series(1, 1000000), 1))))
        FROM pg_class WHERE oid = tbl
    ) AS names (candidate)
    WHERE to_regclass(candidate) IS NULL AND to_regtype(candidate) IS NULL
    OFFSET nth - 1 LIMIT 1
$$;

-- Returns whether an object belongs to an extension.
CREATE FUNCTION idgen_plan.is_extension_member(catalog regclass, object oid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (catalog, object, 'e'))
$$;

-- Returns whether an object is not the server's, an extension's or idgen's. With no subquery this
-- is inlined, and its first test spares the server's own objects the rest.
CREATE FUNCTION idgen_plan.is_user_object(catalog regclass, object oid, schema oid)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT object >= 16384 AND schema::regnamespace::text !~ '^(pg_|information_schema$)'
        AND NOT idgen_plan.is_extension_member(catalog, object)
        AND NOT (catalog = 'pg_proc'::regclass AND idgen_plan.is_idgen_function(object))
$$;
