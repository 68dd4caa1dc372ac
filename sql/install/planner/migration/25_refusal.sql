-- The refusal of a migration.

CREATE FUNCTION idgen_internal.plan_refuse_obstacles(job idgen_internal.plan_job) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    problems constant text[] := ARRAY(
        SELECT DISTINCT (pg_describe_object(catalog, object, attnum) || ' ' || reason) COLLATE "C"
        FROM (
            SELECT * FROM idgen_internal.plan_owner_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_privilege_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_table_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_column_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_key_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_orphan_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_replication_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_moving_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_dependent_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_index_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_expression_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_remake_obstacles(job)
        ) AS obstacles
        ORDER BY 1);
BEGIN
    IF cardinality(problems) > 0 THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s.%I: %s', (job.key).tbl, (job.key).col, problems[1]),
            DETAIL = E'In the way:\n' || array_to_string(problems, E'\n'),
            HINT = 'Drop or change these, plan again, and put them back once the plan has run.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_refuse_obstacles IS
    'Internal: refuses a migration, naming all that is in its way';
