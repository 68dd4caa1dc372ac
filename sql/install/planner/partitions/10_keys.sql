-- The key of a table that is partitioned by ranges of IDs, and the times that its partitions hold.

CREATE FUNCTION idgen_internal.plan_range_key(
    tbl regclass, layout text, OUT col name, OUT kind idgen_internal.plan_kind)
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    key_type regtype;
BEGIN
    SELECT a.attname, a.atttypid INTO col, key_type
    FROM pg_partitioned_table AS p
    JOIN pg_attribute AS a ON a.attrelid = p.partrelid AND a.attnum = p.partattrs[0]
    WHERE p.partrelid = tbl AND p.partstrat = 'r' AND p.partnatts = 1;
    -- A uuid column holds whichever kind its default makes. Otherwise the type tells the kind.
    SELECT (idgen_internal.plan_in_uuid(k)).* INTO kind
    FROM idgen_internal.plan_kinds(plan_range_key.layout) AS k,
         idgen_internal.plan_default_layout(tbl, col, k)
    WHERE key_type = 'uuid'::regtype AND key_type = ANY (k.converts);
    IF NOT FOUND THEN
        SELECT * INTO kind FROM idgen_internal.plan_kinds(layout) WHERE type = key_type;
    END IF;

    PERFORM idgen_internal.plan_require(kind.name IS NOT NULL,
        format('%s is not partitioned by ranges of an ID', tbl),
        format('It needs PARTITION BY RANGE on one column, of one of these types: %s.',
               string_agg(type::text, ', ' ORDER BY name)))
    FROM idgen_internal.plan_kinds(layout);
    PERFORM idgen_internal.plan_check_layout(layout);
    PERFORM idgen_internal.plan_check_default_layout(tbl, col, kind);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_range_key IS 'Internal: a range-partitioned table''s key';

CREATE FUNCTION idgen_internal.plan_spans(tbl regclass, kind idgen_internal.plan_kind)
    RETURNS TABLE (partition regclass, low text, high text, since timestamptz, until timestamptz)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT partition, low, high,
           idgen_internal.plan_key_time(kind, low), idgen_internal.plan_key_time(kind, high)
    FROM idgen_internal.plan_bounds(tbl)
$$;
COMMENT ON FUNCTION idgen_internal.plan_spans IS
    'Internal: the bounds of each partition, as keys and as times';
