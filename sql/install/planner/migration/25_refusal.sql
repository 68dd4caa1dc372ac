-- The refusal of a migration.

-- Returns all that stops any migration.
CREATE FUNCTION idgen_plan.unsupported_objects(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT * FROM idgen_plan.objects_not_owned(job)
    UNION ALL SELECT * FROM idgen_plan.missing_privileges(job)
    UNION ALL SELECT * FROM idgen_plan.unsupported_tables(job)
    UNION ALL SELECT * FROM idgen_plan.citus_tables(job)
    UNION ALL SELECT * FROM idgen_plan.unsupported_columns(job)
    UNION ALL SELECT * FROM idgen_plan.unsupported_references(job)
    UNION ALL SELECT * FROM idgen_plan.orphaned_references(job)
    UNION ALL SELECT * FROM idgen_plan.unsupported_replication(job)
    UNION ALL SELECT * FROM idgen_plan.unsupported_for_repartition(job)
    UNION ALL SELECT * FROM idgen_plan.unsupported_dependents(job)
    UNION ALL SELECT * FROM idgen_plan.mismatched_indexes(job)
    UNION ALL SELECT * FROM idgen_plan.mismatched_expressions(job)
    UNION ALL SELECT * FROM idgen_plan.unsupported_for_recreate(job)
$$;

-- Refuses a migration, naming all that is in its way. next_key is NULL if the default stays as it
-- is.
CREATE FUNCTION idgen_plan.refuse_unsupported(
    job idgen_plan.job, next_key text, others idgen_plan.unsupported_object[])
    RETURNS void LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    problems constant text[] := ARRAY(
        SELECT DISTINCT
            (idgen_plan.describe_object(catalog, object, attnum) || ' ' || reason) COLLATE "C"
        FROM (
            SELECT * FROM idgen_plan.unsupported_objects(job)
            UNION ALL SELECT * FROM unnest(others)
        ) AS unsupported
        ORDER BY 1);
    rejections constant text[] := ARRAY(
        SELECT format('no partition of %s would take the new keys', tbl) COLLATE "C"
        FROM idgen_plan.lacking_partition(job) AS tbl WHERE next_key IS NOT NULL
        UNION ALL
        SELECT format('%s would reject a new key such as %s', object, next_key)
        FROM idgen_plan.objects_rejecting_key(job, next_key) AS object
        WHERE next_key IS NOT NULL
            AND NOT EXISTS (SELECT FROM unnest(problems) AS p WHERE starts_with(p, object || ' '))
        ORDER BY 1);
BEGIN
    IF cardinality(problems) > 0 THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s: %s', idgen_plan.key_name(job), problems[1]),
            DETAIL = E'In the way:\n' || array_to_string(problems || rejections, E'\n'),
            HINT = 'Remove each cause, and try again. ' || CASE
                WHEN EXISTS (SELECT FROM idgen_plan.objects_not_owned(job))
                THEN 'Only a role that has the rights of its owner can alter an object. ' ELSE ''
            END || CASE WHEN job.tag IS NULL
                THEN 'If you drop a view, a policy or a constraint for this, create it again for '
                    'the new type in the same transaction.'
                ELSE 'A view, a policy or a check has to suit both types until the swap. '
                    'idgen_online_undo_plan() undoes a migration that has begun.' END;
    END IF;
    PERFORM idgen_plan.require(cardinality(rejections) = 0, array_to_string(rejections, '; '),
        'First change the check, index or domain. Where a partition is missing, add a default one, '
        'and run idgen_maintain_partitions() after the migration, in the same transaction.');
END
$$;
