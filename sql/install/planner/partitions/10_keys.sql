-- The key of a table that is partitioned by ranges of IDs, and the times that its partitions hold.
-- 40_maintain.sql has the algorithm.

-- Returns the nearest column whose default makes a column's IDs, or NULL. A child table's key has
-- no default, and holds what the key that it references does.
CREATE FUNCTION idgen_plan.key_source(INOUT tbl regclass, INOUT col name)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE chain (rel, attnum, depth) AS (
        SELECT tbl::oid, (idgen_plan.column_of(tbl, col)).attnum, 0
        UNION ALL
        SELECT confrelid, confkey[array_position(conkey, attnum)], depth + 1
        FROM chain JOIN pg_constraint ON (conrelid, contype) = (rel, 'f') AND attnum = ANY (conkey)
        -- The server keeps a copy for each partition of the referenced table.
        WHERE NOT EXISTS (SELECT FROM pg_constraint AS k
                          WHERE (k.oid, k.conrelid) = (pg_constraint.conparentid, rel))
    ) CYCLE rel, attnum SET is_cycle USING path
    SELECT rel::regclass, attname
    FROM chain JOIN pg_attribute AS a ON (attrelid, a.attnum) = (rel, chain.attnum)
    WHERE EXISTS (SELECT FROM idgen_plan.kinds('twitter') AS kind,
                              idgen_plan.default_layout(rel::regclass, attname, kind))
    ORDER BY depth, rel LIMIT 1
$$;

-- Returns a range-partitioned table's key. is_guess says that nothing tells the layout, so that it
-- is taken to be twitter.
CREATE FUNCTION idgen_plan.partition_key(
    tbl regclass, layout text, OUT col name, OUT kind idgen_plan.kind, OUT is_guess boolean)
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key_type regtype;
    source record;
BEGIN
    SELECT a.attname, a.atttypid INTO col, key_type
    FROM pg_partitioned_table AS p
    JOIN pg_attribute AS a ON a.attrelid = p.partrelid AND a.attnum = p.partattrs[0]
    WHERE p.partrelid = tbl AND p.partstrat = 'r' AND p.partnatts = 1;
    SELECT * INTO source FROM idgen_plan.key_source(tbl, col);
    -- A uuid column holds whichever kind its default makes. Otherwise the type tells the kind.
    SELECT (idgen_plan.as_uuid(k)).* INTO kind
    FROM idgen_plan.kinds('twitter') AS k, idgen_plan.default_layout(source.tbl, source.col, k)
    WHERE key_type = 'uuid'::regtype AND key_type = ANY (k.converts);
    IF NOT FOUND THEN
        SELECT * INTO kind FROM idgen_plan.kinds('twitter') WHERE type = key_type;
    END IF;
    PERFORM idgen_plan.require(kind.name IS NOT NULL,
        format('%s is not partitioned by ranges of an ID', tbl),
        format('It needs PARTITION BY RANGE on one column, of one of these types: %s.',
               string_agg(type::text, ', ' ORDER BY name)))
    FROM idgen_plan.kinds('twitter');

    PERFORM idgen_plan.check_layout(kind, layout);
    is_guess := kind.layout IS NOT NULL AND layout IS NULL AND source.tbl IS NULL;
    IF kind.layout IS NOT NULL AND NOT is_guess THEN
        kind.layout := coalesce(layout, (
            SELECT d.layout
            FROM idgen_plan.default_layout(source.tbl, source.col, kind) AS d));
        PERFORM idgen_plan.require(kind.layout IS NOT NULL,
            format('cannot tell the layout of the keys of %s', tbl),
            format('Pass the layout that their default, %s, computes.',
                   idgen_plan.column_default(source.tbl, source.col)));
        PERFORM idgen_plan.check_default_layout(source.tbl, source.col, kind);
    END IF;
END
$$;

-- Returns the bounds of each partition, as keys and as times.
CREATE FUNCTION idgen_plan.partition_times(tbl regclass, kind idgen_plan.kind)
    RETURNS TABLE (partition regclass, low text, high text, since timestamptz, until timestamptz)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT partition, low, high, idgen_plan.key_time(kind, low), idgen_plan.key_time(kind, high)
    FROM idgen_plan.partition_bounds(tbl)
$$;
