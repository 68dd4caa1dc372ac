-- What an online migration must not adopt. Its scaffolding is found by name, and any role that can
-- create in the schema could take such a name first.

-- Returns what could pass for scaffolding, and is not the migration's own.
CREATE FUNCTION idgen_plan.untrusted_scaffolding(job idgen_plan.job)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH schemas AS MATERIALIZED (
        SELECT job.schema::oid
        UNION
        SELECT relnamespace FROM pg_class WHERE oid IN (SELECT idgen_plan.changed_tables(job))
    )
    SELECT format('%s belongs to %s, and has a name that the migration needs',
                  pg_describe_object(catalog, object, 0), owner::regrole)
    FROM (
        SELECT tableoid, oid, relowner, relnamespace FROM pg_class
        WHERE right(relname, length(job.tag)) = job.tag AND NOT EXISTS (
            SELECT FROM pg_index WHERE indexrelid = oid
                AND indrelid IN (SELECT idgen_plan.changed_tables(job)))
        UNION ALL
        SELECT tableoid, oid, proowner, pronamespace FROM pg_proc
        WHERE right(proname, length(job.tag)) = job.tag
    ) AS named (catalog, object, owner, schema)
    WHERE schema IN (TABLE schemas) AND owner <> job.owner
    UNION ALL
    SELECT format('%s is not a table', map) FROM idgen_plan.all_map_tables(job) AS map
    JOIN pg_class ON oid = to_regclass(map) WHERE relkind <> 'r'
    UNION ALL
    SELECT problem FROM idgen_plan.untrusted_code(
        ARRAY(SELECT to_regclass(idgen_plan.all_map_tables(job))))
$$;
