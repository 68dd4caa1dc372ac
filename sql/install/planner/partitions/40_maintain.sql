-- The upkeep of a partitioned table: both plans, ready to run.

-- The retention plan reads rows, so the plans are made before the table is locked. An advisory lock
-- on the table's catalog and OID makes overlapping calls take turns.
CREATE FUNCTION idgen_internal.plan_locked_maintenance(
    tbl regclass, every interval, ahead interval, keep interval, time_zone text, layout text)
    RETURNS idgen_internal.plan_step[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET row_security = off SET jit = off
    SET TimeZone = 'UTC' AS $$
DECLARE
    steps idgen_internal.plan_step[];
    kind idgen_internal.plan_kind;
BEGIN
    PERFORM idgen_internal.plan_require(
        num_nulls(tbl, every, ahead, time_zone, layout) = 0, 'only keep may be NULL');
    PERFORM set_config('TimeZone', time_zone, true);
    PERFORM idgen_internal.plan_require(
        now() + ahead >= now() AND coalesce(now() - keep <= now(), true),
        'neither ahead nor keep may be negative');
    kind := (idgen_internal.plan_range_key(tbl, layout)).kind;

    PERFORM pg_advisory_xact_lock('pg_class'::regclass::integer, tbl::integer);
    steps := ARRAY(
            SELECT idgen_internal.plan_partition_steps(
                tbl, every, now(), now() + ahead, time_zone, layout))
        || ARRAY(
            SELECT idgen_internal.plan_retention_steps(tbl, now() - keep, layout)
            WHERE keep IS NOT NULL);

    -- The server also locks the default partition, and the tables at the far end of foreign keys.
    -- Those that reference the table are closed to readers only by a DETACH.
    PERFORM idgen_internal.plan_run_lock(ARRAY(
        WITH old AS (
            SELECT partition, low FROM idgen_internal.plan_spans(tbl, kind)
            WHERE low IS NULL OR until <= now() - keep
        ), locked (rel, is_readable) AS (
            SELECT partition, false FROM old
            UNION ALL
            SELECT CASE conrelid WHEN tbl THEN confrelid ELSE conrelid END,
                   conrelid = tbl OR NOT EXISTS (SELECT FROM old WHERE low IS NOT NULL)
            FROM pg_constraint
            WHERE contype = 'f' AND conparentid = 0 AND (conrelid = tbl) <> (confrelid = tbl)
        )
        SELECT idgen_internal.plan_lock(tbl || array_agg(member) FILTER (WHERE NOT is_readable),
                                        array_agg(member) FILTER (WHERE is_readable))
        FROM locked, idgen_internal.plan_tree(rel)))
    WHERE cardinality(steps) > 0;
    RETURN steps;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_locked_maintenance IS
    'Internal: takes the locks for a table''s upkeep, and gives its steps';
