-- The refusal of a migration.

CREATE FUNCTION idgen_internal.plan_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT * FROM idgen_internal.plan_owner_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_privilege_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_table_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_citus_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_column_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_key_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_orphan_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_replication_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_moving_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_dependent_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_index_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_expression_obstacles(job)
    UNION ALL SELECT * FROM idgen_internal.plan_remake_obstacles(job)
$$;
COMMENT ON FUNCTION idgen_internal.plan_obstacles IS 'Internal: all that stops any migration';

-- next_key is NULL if the default stays as it is.
CREATE FUNCTION idgen_internal.plan_refuse_obstacles(
    job idgen_internal.plan_job, next_key text, others idgen_internal.plan_obstacle[])
    RETURNS void LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    problems constant text[] := ARRAY(
        SELECT DISTINCT
            (idgen_internal.plan_describe(catalog, object, attnum) || ' ' || reason) COLLATE "C"
        FROM (
            SELECT * FROM idgen_internal.plan_obstacles(job)
            UNION ALL SELECT * FROM unnest(others)
        ) AS obstacles
        ORDER BY 1);
    rejections constant text[] := ARRAY(
        SELECT format('no partition of %s would take the new keys', tbl) COLLATE "C"
        FROM idgen_internal.plan_without_room(job) AS tbl WHERE next_key IS NOT NULL
        UNION ALL
        SELECT format('%s would reject a new key such as %s', object, next_key)
        FROM idgen_internal.plan_rejecting(job, next_key) AS object
        WHERE next_key IS NOT NULL
            AND NOT EXISTS (SELECT FROM unnest(problems) AS p WHERE starts_with(p, object || ' '))
        ORDER BY 1);
BEGIN
    IF cardinality(problems) > 0 THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s: %s',
                             idgen_internal.plan_key_name(job), problems[1]),
            DETAIL = E'In the way:\n' || array_to_string(problems || rejections, E'\n'),
            HINT = 'Remove each cause, and try again. ' || CASE
                WHEN EXISTS (SELECT FROM idgen_internal.plan_owner_obstacles(job))
                THEN 'Only a role that has the rights of its owner can alter an object. ' ELSE ''
            END || CASE WHEN job.tag IS NULL
                THEN 'If you drop a view, a policy or a constraint for this, create it again for '
                    'the new type in the same transaction.'
                ELSE 'A view, a policy or a check has to suit both types until the swap. '
                    'idgen_online_undo_plan() undoes a migration that has begun.' END;
    END IF;
    PERFORM idgen_internal.plan_require(cardinality(rejections) = 0,
        array_to_string(rejections, '; '),
        'First change the check, index or domain. Where a partition is missing, add a default one, '
        'and run idgen_maintain_partitions() after the migration, in the same transaction.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_refuse_obstacles IS
    'Internal: refuses a migration, naming all that is in its way';
