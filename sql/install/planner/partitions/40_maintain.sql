-- The upkeep of a partitioned table: both plans, and their run.
--
-- An insert fails if it finds no partition, while an old partition only takes space. So creating
-- empty partitions is required, and all else is optional: if it fails, waits too long or runs into
-- statement_timeout, that is a warning.

CREATE FUNCTION idgen_internal.plan_is_late() RETURNS boolean
    LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(clock_timestamp() - statement_timestamp()
                    >= nullif(current_setting('statement_timeout')::interval, '0'), false)
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_late IS 'Internal: whether statement_timeout has passed';

-- This keeps the caller's search path. `steps` is NULL after a failure. Otherwise it is the query's
-- result, or empty for a statement.
CREATE FUNCTION idgen_internal.plan_try(
    tbl regclass, sql text, is_query boolean DEFAULT false, OUT steps idgen_internal.plan_step[])
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET standard_conforming_strings = on AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    IF idgen_internal.plan_is_late() THEN
        RAISE query_canceled USING MESSAGE = 'statement_timeout has passed';
    ELSIF is_query THEN
        EXECUTE sql INTO steps;
    ELSE
        EXECUTE sql;
        steps := '{}';
    END IF;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    IF SQLSTATE = '57014' AND NOT idgen_internal.plan_is_late() THEN RAISE; END IF;
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RAISE WARNING 'skipped part of the upkeep of %: %', tbl, SQLERRM
        USING ERRCODE = SQLSTATE, HINT = pg_catalog.concat_ws(
            ' ', nullif(detail, ''), nullif(hint, ''), 'The next call tries again.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_try IS 'Internal: runs optional work, or warns of why not';

-- The server also locks the default partition, and the tables at the far end of foreign keys. To
-- create a partition closes those to writers. Optional work closes most to readers too.
CREATE FUNCTION idgen_internal.plan_maintenance_lock(
    tbl regclass, old regclass[], has_optional boolean)
    RETURNS idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH linked (rel, is_readable) AS (
        SELECT CASE conrelid WHEN tbl THEN confrelid ELSE conrelid END::regclass,
               conrelid = tbl OR NOT has_optional
        FROM pg_constraint
        WHERE contype = 'f' AND conparentid = 0 AND (conrelid = tbl) <> (confrelid = tbl)
        UNION ALL
        SELECT confrelid, false FROM unnest(old) AS part, idgen_internal.plan_blocking_keys(part)
    )
    SELECT idgen_internal.plan_lock_briefly(
        tbl || idgen_internal.plan_with_partitions(old || idgen_internal.plan_default_partition(tbl)
            || ARRAY(SELECT rel FROM linked WHERE NOT is_readable)),
        idgen_internal.plan_with_partitions(ARRAY(SELECT rel FROM linked WHERE is_readable)))
$$;
COMMENT ON FUNCTION idgen_internal.plan_maintenance_lock IS
    'Internal: the step that locks all that a table''s upkeep touches';

-- The retention plan reads rows, so it is made before the table is locked. An advisory lock on the
-- table's catalog and OID makes overlapping calls take turns.
CREATE FUNCTION idgen_internal.plan_locked_maintenance(
    tbl regclass, every interval, ahead interval, keep interval, time_zone text, layout text,
    OUT required idgen_internal.plan_step[], OUT optional idgen_internal.plan_step[])
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET row_security = off SET jit = off
    SET TimeZone = 'UTC' AS $$
DECLARE
    timeout constant text := current_setting('lock_timeout');
    kind idgen_internal.plan_kind;
    until timestamptz;
    creation idgen_internal.plan_step[];
    retention idgen_internal.plan_step[];
    -- NULL if no optional work was planned.
    has_all_locks boolean;
BEGIN
    PERFORM idgen_internal.plan_require(
        num_nulls(tbl, every, ahead, time_zone) = 0, 'only keep and layout may be NULL');
    PERFORM set_config('TimeZone', time_zone, true);
    PERFORM idgen_internal.plan_require(
        now() + ahead >= now() AND coalesce(now() - keep <= now(), true),
        'neither ahead nor keep may be negative');
    kind := (idgen_internal.plan_range_key(tbl, layout)).kind;
    until := now() + ahead + interval '1 microsecond';

    PERFORM pg_advisory_xact_lock('pg_class'::regclass::integer, tbl::integer);
    creation := ARRAY(
        SELECT idgen_internal.plan_partition_steps(tbl, every, now(), until, time_zone, layout));

    -- To wait for ever would also hold up every later call.
    PERFORM set_config('lock_timeout', '10s', true) WHERE timeout = '0';
    IF keep IS NOT NULL THEN
        retention := idgen_internal.plan_try(tbl, format(
            'SELECT ARRAY(SELECT idgen_internal.plan_retention_steps(%L, %L, %L, skips => true))',
            tbl, now() - keep, layout), is_query => true);
    END IF;
    IF retention <> '{}' OR EXISTS (SELECT FROM unnest(creation) WHERE rewrites) THEN
        has_all_locks := idgen_internal.plan_try(tbl, (idgen_internal.plan_maintenance_lock(tbl,
            ARRAY(SELECT s.partition FROM idgen_internal.plan_spans(tbl, kind) AS s
                  WHERE s.until <= now() - keep AND retention <> '{}'), true)).sql) IS NOT NULL;
    END IF;
    PERFORM set_config('lock_timeout', timeout, true) WHERE NOT idgen_internal.plan_is_late();
    IF has_all_locks IS NOT TRUE AND EXISTS (SELECT FROM unnest(creation) WHERE NOT rewrites) THEN
        PERFORM idgen_internal.plan_run_lock(
            ARRAY[idgen_internal.plan_maintenance_lock(tbl, '{}', false)]);
    END IF;
    PERFORM set_config('lock_timeout', timeout, true);

    -- Rows may have reached the default partition while this waited.
    IF creation <> '{}' AND idgen_internal.plan_default_partition(tbl) IS NOT NULL THEN
        creation := ARRAY(SELECT idgen_internal.plan_partition_steps(
            tbl, every, now(), until, time_zone, layout));
    END IF;
    required := ARRAY(SELECT step FROM unnest(creation) AS step WHERE NOT rewrites);
    optional := CASE WHEN has_all_locks IS NOT FALSE
        THEN ARRAY(SELECT step FROM unnest(creation) AS step WHERE rewrites) || retention
        ELSE '{}' END;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_locked_maintenance IS
    'Internal: takes the locks for a table''s upkeep, and gives its steps';
