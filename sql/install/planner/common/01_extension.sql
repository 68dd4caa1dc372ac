-- What the planners know of how idgen is installed. scripts/portable-planners leaves this file out,
-- and sql/portable/planners.sql.in has its own answers.

-- Returns idgen's schema, quoted. It is looked up each time, because a schema can be renamed.
CREATE FUNCTION idgen_plan.extension_schema() RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'idgen'
$$;

-- Returns the type of ULIDs, or NULL if idgen has none.
CREATE FUNCTION idgen_plan.ulid_type() RETURNS regtype LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s.ulid', idgen_plan.extension_schema())::regtype
$$;

-- Returns whether a function is one of idgen's own.
CREATE FUNCTION idgen_plan.is_idgen_function(function oid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM pg_extension AS e JOIN pg_depend ON (refclassid, refobjid) = (e.tableoid, e.oid)
        WHERE (extname, classid, objid, deptype) = ('idgen', 'pg_proc'::regclass, function, 'e'))
$$;
