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
    UNION ALL SELECT * FROM idgen_plan.unsupported_view_functions(job)
$$;

-- Returns the statement that drops an index or a table's constraint.
CREATE FUNCTION idgen_plan.drop_index_or_constraint(catalog regclass, object oid) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT coalesce(
        (SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
         FROM pg_constraint WHERE (tableoid, oid) = (catalog, object)),
        format('DROP INDEX %s', object::regclass))
$$;

-- Returns the end of a hint, with the statements that drop the indexes and checks among some
-- objects. A partition's index goes with its root's, an inherited check with its parent's, and a
-- constraint's index with the constraint. A primary key is left out, as is an index that a foreign
-- key needs: without that key, a reference would no longer follow.
CREATE FUNCTION idgen_plan.drop_hint(objects idgen_plan.unsupported_object[]) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH constraints AS (
        SELECT k.* FROM unnest(objects)
        JOIN pg_constraint AS k ON (k.tableoid, oid) = (catalog, object)
    ), indexes AS (
        SELECT DISTINCT coalesce(pg_partition_root(oid), oid) AS index FROM pg_class
        WHERE relkind IN ('i', 'I') AND idgen_plan.tag_of(relname) IS NULL AND oid IN (
            SELECT object FROM unnest(objects) WHERE catalog = 'pg_class'::regclass
            UNION SELECT conindid FROM constraints WHERE contype IN ('u', 'x'))
    ), dropped (place, catalog, object) AS (
        SELECT idgen_plan.inheritance_depth(conrelid), 'pg_constraint'::regclass, oid
        FROM constraints WHERE contype = 'c' AND conislocal AND conrelid <> 0
        UNION
        SELECT 0, coalesce(k.tableoid, 'pg_class'::regclass), coalesce(k.oid, index)
        FROM indexes LEFT JOIN pg_constraint AS k ON conindid = index
        WHERE index NOT IN (SELECT conindid FROM pg_constraint WHERE contype IN ('p', 'f'))
    )
    SELECT concat(' To drop the indexes and checks, run: ' || string_agg(
        idgen_plan.drop_index_or_constraint(catalog, object) || ';', ' ' ORDER BY place, object))
    FROM dropped
$$;

-- Returns what to do about a declared reference that is in the way.
CREATE FUNCTION idgen_plan.reference_hint(
    job idgen_plan.job, unsupported idgen_plan.unsupported_object[])
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT concat(
        CASE WHEN count(*) > 0 THEN
            'Check the spec''s references: one that you move to "ignore" stays as it is. ' END,
        CASE WHEN bool_or(reason ~ 'that no row of') THEN
            'Set a value that names no row to NULL, or copy it to another column first. ' END,
        CASE WHEN bool_or(reason ~ 'no "when" covers') THEN
            'For rows that no "when" covers, add their key to the spec, or change the column to '
            'text first. ' END)
    FROM unnest(unsupported)
    WHERE CASE catalog WHEN 'pg_constraint'::regclass
        THEN (SELECT conrelid FROM pg_constraint WHERE oid = object AND contype = 'f')
        ELSE object END IN (SELECT idgen_plan.descendants(tbl)::oid FROM unnest(job.declared))
$$;

-- Refuses a migration, naming all that is in its way. next_key is NULL if the default stays as it
-- is.
CREATE FUNCTION idgen_plan.refuse_unsupported(
    job idgen_plan.job, next_key text, others idgen_plan.unsupported_object[])
    RETURNS void LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    unsupported constant idgen_plan.unsupported_object[] :=
        ARRAY(SELECT idgen_plan.unsupported_objects(job)) || others;
    rejecting constant idgen_plan.unsupported_object[] := ARRAY(
        SELECT ROW(catalog, object, 0, description)::idgen_plan.unsupported_object
        FROM idgen_plan.objects_rejecting_key(job, next_key) WHERE next_key IS NOT NULL);
    problems constant text[] := ARRAY(
        SELECT DISTINCT
            (idgen_plan.describe_object(catalog, object, attnum) || ' ' || reason) COLLATE "C"
        FROM unnest(unsupported)
        ORDER BY 1);
    rejections constant text[] := ARRAY(
        SELECT format('no partition of %s would take the new keys', tbl) COLLATE "C"
        FROM idgen_plan.lacking_partition(job) AS tbl WHERE next_key IS NOT NULL
        UNION ALL
        SELECT format('%s would reject a new key such as %s', reason, next_key)
        FROM unnest(rejecting)
        WHERE (catalog, object) NOT IN (SELECT catalog, object FROM unnest(unsupported))
        ORDER BY 1);
BEGIN
    IF cardinality(problems) > 0 THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s: %s', idgen_plan.key_name(job), problems[1]),
            DETAIL = E'In the way:\n' || array_to_string(problems || rejections, E'\n'),
            HINT = 'Remove each cause, and try again. ' || CASE
                WHEN EXISTS (SELECT FROM idgen_plan.objects_not_owned(job))
                THEN 'Only a role that has the rights of its owner can alter an object. ' ELSE ''
            END || idgen_plan.reference_hint(job, unsupported) || CASE WHEN job.tag IS NULL
                THEN 'If you drop a view, a policy or a constraint for this, create it again for '
                    'the new type in the same transaction.'
                ELSE 'A view, a policy or a check has to suit both types until the swap. '
                    'idgen_online_undo_plan() undoes a migration that has begun.'
            END || idgen_plan.drop_hint(unsupported || rejecting);
    END IF;
    PERFORM idgen_plan.require(cardinality(rejections) = 0, array_to_string(rejections, '; '),
        'First change the check, index or domain. Where a partition is missing, add a default one, '
        'and run idgen_maintain_partitions() after the migration, in the same transaction.'
        || idgen_plan.drop_hint(rejecting));
END
$$;
