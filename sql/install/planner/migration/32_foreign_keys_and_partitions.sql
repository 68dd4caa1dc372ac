-- The steps that undo and restore the links between tables: foreign keys and partitions.

-- Returns steps that drop foreign keys.
CREATE FUNCTION idgen_plan.drop_foreign_keys(foreign_keys oid[])
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        'Added again below.')
    FROM pg_constraint WHERE oid = ANY (foreign_keys)
    ORDER BY conrelid::regclass::text, conname
$$;

-- Returns whether a table's foreign key can be NOT VALID. A partitioned one's can from 18 on.
CREATE FUNCTION idgen_plan.takes_not_valid(tbl oid) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT relkind <> 'p' OR current_setting('server_version_num')::integer >= 180000
    FROM pg_class WHERE oid = tbl
$$;

-- Returns the statement that adds a constraint again. With not_valid, the rows are left to be
-- checked later.
CREATE FUNCTION idgen_plan.add_constraint(original oid, not_valid boolean)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s%s', conrelid::regclass, conname,
                  pg_get_constraintdef(oid),
                  CASE WHEN not_valid AND convalidated AND (
                      contype = 'c' OR contype = 'f' AND idgen_plan.takes_not_valid(conrelid))
                      THEN ' NOT VALID' END)
    FROM pg_constraint WHERE oid = original
$$;

-- Returns a foreign key, and its copies on the partitions of its table.
CREATE FUNCTION idgen_plan.foreign_key_copies(original oid)
    RETURNS TABLE (fk oid, depth integer) LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
    WITH RECURSIVE copies (fk, depth, target) AS (
        SELECT oid, 0, confrelid FROM pg_constraint WHERE oid = original
        UNION ALL
        SELECT oid, depth + 1, target
        FROM copies JOIN pg_constraint ON conparentid = fk AND confrelid = target
    )
    SELECT fk, depth FROM copies
$$;

-- Returns steps that add foreign keys. A partition's copy of a key comes first if it has a name or
-- a comment of its own. The parent's key then adopts it. Otherwise they keep their order, which is
-- the order of their actions.
CREATE FUNCTION idgen_plan.add_foreign_keys(foreign_keys oid[], not_valid boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH keys AS (
        SELECT root, depth, fk, depth = 0 OR copy.conname <> parent.conname
                   OR obj_description(fk, 'pg_constraint') IS NOT NULL AS is_distinct
        FROM unnest(foreign_keys) AS root, idgen_plan.foreign_key_copies(root)
        JOIN pg_constraint AS copy ON copy.oid = fk
        LEFT JOIN pg_constraint AS parent ON parent.oid = copy.conparentid
    )
    SELECT step
    FROM keys JOIN pg_constraint ON oid = fk,
    LATERAL (
        SELECT 1, idgen_plan.without_forced_rls(idgen_plan.step(
            idgen_plan.add_constraint(oid, not_valid),
            concat('The foreign key as it was.', CASE WHEN convalidated
                THEN ' Checks each row.' END),
            CASE WHEN EXISTS (SELECT FROM keys AS own WHERE own.root = keys.root AND own.is_distinct
                                  AND own.depth > keys.depth)
                 THEN 'ACCESS EXCLUSIVE' ELSE 'SHARE ROW EXCLUSIVE' END),
            ARRAY[conrelid, confrelid]::regclass[])
        UNION ALL
        SELECT 2, idgen_plan.restore_comments('pg_constraint'::regclass, oid)
    ) AS steps (place, step)
    WHERE is_distinct
    ORDER BY root, depth DESC, oid, place
$$;

-- Returns the partitions that change.
CREATE FUNCTION idgen_plan.changed_partitions(job idgen_plan.job)
    RETURNS TABLE (parent regclass, partition regclass, bound text, depth bigint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT inhparent::regclass, c.oid::regclass, pg_get_expr(c.relpartbound, c.oid),
           (SELECT count(*) FROM pg_partition_ancestors(c.oid))
    FROM pg_inherits JOIN pg_class AS c ON c.oid = inhrelid
    WHERE c.relispartition AND c.oid IN (SELECT idgen_plan.changed_tables(job))
$$;

-- Returns steps that detach partitions. Changing the type through the parent would rebuild the
-- partitions' indexes under new names, without their comments and settings.
CREATE FUNCTION idgen_plan.detach_partitions(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE %s DETACH PARTITION %s', parent, partition),
        'So that its indexes keep their names. Attached again below.')
    FROM idgen_plan.changed_partitions(job) ORDER BY depth, partition::text
$$;

-- Returns steps that attach partitions.
CREATE FUNCTION idgen_plan.attach_partitions(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE %s ATTACH PARTITION %s %s', parent, partition, bound),
        'The partition as it was. Scans it.')
    -- A default partition goes last, or it would be scanned again for each of the others.
    FROM idgen_plan.changed_partitions(job)
    ORDER BY depth DESC, bound = 'DEFAULT', partition::text
$$;
