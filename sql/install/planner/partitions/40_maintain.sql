-- The maintenance of a partitioned table, which makes both partition plans and runs them. The
-- numbers in brackets are those of this folder's files.
--
-- 1. Find the kind of ID in the partition key, and read the partitions' bounds as times (10).
-- 2. Plan a partition for each part of the calendar's periods that has none (20, 21).
-- 3. Plan to detach each partition that is wholly older than a time (30).
-- 4. Take the locks, and create the empty partitions. One whose rows prove to be in the default
--    partition is left.
-- 5. Plan the move of those rows, now that no more can arrive (22). Run it, and then detach.
--
-- idgen_partition_plan() gives the steps of 2 and the move, and idgen_retention_plan() those of 3.
--
-- An insert fails if it finds no partition, while an old partition only takes space. So creating
-- empty partitions is required, and all else is optional: if it fails, waits too long or runs into
-- statement_timeout, that is a warning.
--
-- A step can need a lock that was not taken first, as on a referenced table that the caller may not
-- LOCK. Writers queue meanwhile, so that wait is short. If it fails in 4, all starts again.

-- Returns whether statement_timeout has passed.
CREATE FUNCTION idgen_plan.statement_timed_out() RETURNS boolean
    LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT coalesce(clock_timestamp() - statement_timestamp()
                    >= nullif(current_setting('statement_timeout')::interval, '0'), false)
$$;

-- Runs optional work, or warns of why not. This keeps the caller's search path. `steps` is NULL
-- after a failure. Otherwise it is the query's result, or empty for a statement.
CREATE FUNCTION idgen_plan.run_optional(
    tbl regclass, sql text, is_query boolean DEFAULT false, OUT steps idgen_plan.step[])
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET standard_conforming_strings = on AS $$
DECLARE
    detail text;
    hint text;
BEGIN
    IF idgen_plan.statement_timed_out() THEN
        RAISE query_canceled USING MESSAGE = 'statement_timeout has passed';
    ELSIF is_query THEN
        EXECUTE sql INTO steps;
    ELSE
        EXECUTE sql;
        steps := '{}';
    END IF;
EXCEPTION WHEN OTHERS OR query_canceled THEN
    IF SQLSTATE = '57014' AND NOT idgen_plan.statement_timed_out() THEN RAISE; END IF;
    GET STACKED DIAGNOSTICS detail = PG_EXCEPTION_DETAIL, hint = PG_EXCEPTION_HINT;
    RAISE WARNING 'skipped part of the upkeep of %: %', tbl, SQLERRM
        USING ERRCODE = SQLSTATE, HINT = pg_catalog.concat_ws(
            ' ', nullif(detail, ''), nullif(hint, ''), 'The next call tries again.');
END
$$;

-- Plans optional work, or warns of why not.
CREATE FUNCTION idgen_plan.optional_steps(tbl regclass, call text)
    RETURNS idgen_plan.step[] LANGUAGE sql VOLATILE STRICT PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET row_security = off SET jit = off AS $$
    SELECT idgen_plan.run_optional(tbl, format('SELECT ARRAY(SELECT %s)', call), is_query => true)
$$;

-- Returns the step that locks all that a table's maintenance touches. The server also locks the
-- default partition, and the tables at the far end of foreign keys. To create a partition closes
-- those to writers. Optional work closes most to readers too.
CREATE FUNCTION idgen_plan.maintenance_lock_step(tbl regclass, old regclass[], has_optional boolean)
    RETURNS idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH linked (rel, is_readable) AS (
        SELECT CASE conrelid WHEN tbl THEN confrelid ELSE conrelid END::regclass,
               conrelid = tbl OR NOT has_optional
        FROM pg_constraint
        WHERE contype = 'f' AND conparentid = 0 AND (conrelid = tbl) <> (confrelid = tbl)
        UNION ALL
        SELECT confrelid, false FROM unnest(old) AS part, idgen_plan.blocking_foreign_keys(part)
    )
    SELECT idgen_plan.brief_lock_step(
        tbl || idgen_plan.with_partitions(old || idgen_plan.default_partition(tbl)
            || ARRAY(SELECT rel FROM linked WHERE NOT is_readable)),
        idgen_plan.with_partitions(ARRAY(SELECT rel FROM linked WHERE is_readable)))
$$;

-- Sets lock_timeout to what is left of a short wait. This ends before a writer that waits for us
-- would look for a deadlock.
CREATE FUNCTION idgen_plan.set_short_lock_timeout(since timestamptz, timeout text) RETURNS void
    LANGUAGE sql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
    SELECT set_config('lock_timeout', greatest(1, 1000 * extract(epoch FROM least(
        coalesce(nullif(current_setting('idgen_plan.lock_wait', true), '')::interval,
                 least(current_setting('deadlock_timeout')::interval, '1 s') / 2),
        nullif(timeout::interval, '0')) - (clock_timestamp() - since)))::text, true)
$$;

-- Sleeps between two attempts at a table's maintenance, or fails once a timeout has passed.
CREATE FUNCTION idgen_plan.pause_or_fail(tbl regclass, since timestamptz, timeout text)
    RETURNS void LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    deadline constant timestamptz := since + nullif(timeout::interval, '0');
BEGIN
    IF clock_timestamp() >= deadline OR idgen_plan.statement_timed_out() THEN
        RAISE 'could not lock a table that % references within lock_timeout', tbl
            USING ERRCODE = 'lock_not_available',
                HINT = 'Look in pg_locks for a long transaction, or try at a quieter time.';
    END IF;
    RAISE NOTICE 'waiting to lock a table that % references', tbl;
    PERFORM pg_sleep_until(least(
        clock_timestamp() + least(clock_timestamp() - since, '10 s'), deadline));
END
$$;

-- Takes the locks for a table's maintenance, and gives its steps. The retention plan reads rows, so
-- it is made before the table is locked. An advisory lock on the table's catalog and OID makes
-- overlapping calls take turns. `rest` is the call that plans what `required` leaves. It is NULL if
-- nothing can be left, or if the locks for it could not be had.
CREATE FUNCTION idgen_plan.lock_and_plan_maintenance(
    tbl regclass, every interval, ahead interval, keep interval, time_zone text, layout text,
    OUT required idgen_plan.step[], OUT rest text, OUT retention idgen_plan.step[])
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET row_security = off SET jit = off
    SET TimeZone = 'UTC' AS $$
DECLARE
    timeout constant text := current_setting('lock_timeout');
    kind idgen_plan.kind;
    until timestamptz;
    missing idgen_plan.new_partition[];
    occupied idgen_plan.new_partition[];
    -- NULL if no optional work was planned.
    has_all_locks boolean;
BEGIN
    PERFORM idgen_plan.require(
        num_nulls(tbl, every, ahead, time_zone) = 0, 'only keep and layout may be NULL');
    PERFORM set_config('TimeZone', time_zone, true);
    PERFORM idgen_plan.require(
        now() + ahead >= now() AND coalesce(now() - keep <= now(), true),
        'neither ahead nor keep may be negative');
    kind := (idgen_plan.partition_key(tbl, layout)).kind;
    until := now() + ahead + interval '1 microsecond';

    PERFORM pg_advisory_xact_lock('pg_class'::regclass::integer, tbl::integer);
    missing := idgen_plan.missing_partitions(tbl, every, now(), until, time_zone, layout);
    occupied := idgen_plan.partitions_with_rows(tbl, missing);
    required := ARRAY(SELECT idgen_plan.create_empty_partitions(tbl, missing, occupied));

    -- To wait for ever would also hold up every later call.
    PERFORM set_config('lock_timeout', '10s', true) WHERE timeout = '0';
    IF keep IS NOT NULL THEN
        retention := idgen_plan.optional_steps(tbl, format(
            'idgen_plan.retention_steps(%L, %L, %L, skips => true)', tbl, now() - keep, layout));
    END IF;
    IF retention <> '{}' OR occupied <> '{}' THEN
        has_all_locks := idgen_plan.run_optional(tbl, (idgen_plan.maintenance_lock_step(tbl,
            ARRAY(SELECT s.partition FROM idgen_plan.partition_times(tbl, kind) AS s
                  WHERE s.until <= now() - keep AND retention <> '{}')
            || CASE WHEN occupied <> '{}' THEN idgen_plan.locked_by_move(tbl) END,
            true)).sql) IS NOT NULL;
    END IF;
    PERFORM set_config('lock_timeout', timeout, true) WHERE NOT idgen_plan.statement_timed_out();
    IF has_all_locks IS NOT TRUE AND required <> '{}' THEN
        PERFORM idgen_plan.run_lock_step(ARRAY[idgen_plan.maintenance_lock_step(tbl, '{}', false)]);
    END IF;

    IF NOT has_all_locks THEN
        retention := NULL;
    ELSIF missing <> '{}' AND idgen_plan.default_partition(tbl) IS NOT NULL THEN
        rest := format('idgen_plan.partition_steps(%L, %L, now(), %L, %L, %L)',
                       tbl, every, until, time_zone, layout);
    END IF;
END
$$;

-- Creates the partitions that have no rows in the default one, and gives their steps. This keeps
-- the caller's search path.
CREATE FUNCTION idgen_plan.run_create_steps(tbl regclass, steps idgen_plan.step[])
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET standard_conforming_strings = on AS $$
DECLARE
    step idgen_plan.step;
BEGIN
    FOREACH step IN ARRAY steps LOOP
        BEGIN
            EXECUTE step.sql;
            RETURN NEXT step;
        EXCEPTION WHEN check_violation THEN
            IF idgen_plan.default_partition(tbl) IS NULL THEN RAISE; END IF;
        END;
    END LOOP;
END
$$;

-- Does a table's maintenance, and gives the steps that it ran. This keeps the caller's search path.
CREATE FUNCTION idgen_plan.maintain_partitions(
    tbl regclass, every interval, ahead interval, keep interval, time_zone text, layout text)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    timeout constant text := pg_catalog.current_setting('lock_timeout');
    since timestamptz := pg_catalog.clock_timestamp();
    maintenance record;
    is_creating boolean;
    steps idgen_plan.step[];
    step idgen_plan.step;
BEGIN
    LOOP
        is_creating := false;
        BEGIN
            maintenance :=
                idgen_plan.lock_and_plan_maintenance(tbl, every, ahead, keep, time_zone, layout);
            is_creating := true;
            PERFORM idgen_plan.set_short_lock_timeout(pg_catalog.clock_timestamp(), timeout);
            steps := ARRAY(SELECT idgen_plan.run_create_steps(tbl, maintenance.required));
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            IF NOT is_creating THEN RAISE; END IF;
            PERFORM idgen_plan.pause_or_fail(tbl, since, timeout);
        END;
    END LOOP;
    RETURN QUERY SELECT * FROM pg_catalog.unnest(steps);

    steps := pg_catalog.array_cat(
        idgen_plan.optional_steps(tbl, maintenance.rest), maintenance.retention);
    since := pg_catalog.clock_timestamp();
    FOREACH step IN ARRAY coalesce(steps, '{}') LOOP
        PERFORM idgen_plan.set_short_lock_timeout(since, timeout);
        IF idgen_plan.run_optional(tbl, step.sql) IS NOT NULL THEN RETURN NEXT step; END IF;
    END LOOP;
    PERFORM pg_catalog.set_config('lock_timeout', timeout, true);
END
$$;
