-- idgen_partition_plan. Its helpers work in the session's TimeZone, which it sets.

CREATE FUNCTION idgen_plan_check_calendar(every interval, since timestamptz, until timestamptz)
    RETURNS void LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    months constant interval := date_trunc('month', every);
    most constant integer := 10000;
    wanted numeric;
BEGIN
    PERFORM @extschema@.idgen_plan_require(
        isfinite(every) AND every >= '1 second' AND date_trunc('second', every) = every
            AND (months = '0' OR months = every),
        format('cannot partition every %L', every),
        'Give whole months or years, or else weeks, days, hours, minutes and whole seconds.');
    PERFORM @extschema@.idgen_plan_require(isfinite(since) AND isfinite(until) AND since <= until,
        format('cannot partition from %L to %L', since, until),
        'Both must be finite, and "since" must not be later than "until".');

    wanted := ceil(extract(epoch FROM until - since) / extract(epoch FROM every));
    PERFORM @extschema@.idgen_plan_require(wanted <= most,
        format('this would take about %s partitions, and the limit is %s', wanted, most),
        'Use a longer interval or a shorter period.');
END
$$;
COMMENT ON FUNCTION idgen_plan_check_calendar(interval, timestamptz, timestamptz) IS
    'Internal: refuses a calendar that cannot be planned';

-- Periods count from fixed origins, so that plans made on different days fit together. Months count
-- from January 2000, and all else from a Monday.
CREATE FUNCTION idgen_plan_period_start(every interval, at timestamp) RETURNS timestamp
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE
        WHEN months = 0 THEN date_bin(every, at, timestamp '2000-01-03')
        ELSE timestamp '2000-01-01'
            + make_interval(months => (floor(passed / months) * months)::integer)
    END
    FROM (SELECT extract(year FROM every) * 12 + extract(month FROM every),
                 (extract(year FROM at) - 2000) * 12 + extract(month FROM at) - 1)
        AS counted (months, passed)
$$;
COMMENT ON FUNCTION idgen_plan_period_start(interval, timestamp) IS
    'Internal: the local time at which a period starts';

-- Each period ends where the next begins, so daylight saving can leave no gap and no overlap.
-- Periods that divide an hour follow real time, so that the repeated hour gets its own. Longer ones
-- follow the wall clock. The margin covers a local time that comes twice.
CREATE FUNCTION idgen_plan_periods(every interval, since timestamptz, until timestamptz)
    RETURNS SETOF tstzrange LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH calendar AS (
        SELECT @extschema@.idgen_plan_period_start(every, since::timestamp) AS start,
               3600 % extract(epoch FROM every) = 0 AS in_real_time,
               every * ceil(7200 / extract(epoch FROM every)) AS margin
    ), edges (edge) AS (
        SELECT generate_series(since - (since::timestamp - start), until + every, every)
        FROM calendar WHERE in_real_time
        UNION
        SELECT generate_series(start - margin, until::timestamp + every + margin,
                               every)::timestamptz
        FROM calendar WHERE NOT in_real_time
    )
    SELECT tstzrange(edge, next_edge)
    FROM (SELECT edge, lead(edge) OVER (ORDER BY edge) AS next_edge FROM edges) AS pairs
    WHERE edge < until AND next_edge > since AND since < until
$$;
COMMENT ON FUNCTION idgen_plan_periods(interval, timestamptz, timestamptz) IS
    'Internal: the calendar periods that cover a span';

-- What existing partitions leave of each period. A gap that touches one takes its exact bound.
CREATE FUNCTION idgen_plan_gaps(tbl regclass, kind text, periods tstzrange[], layout text)
    RETURNS TABLE (since timestamptz, until timestamptz, low text, high text)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH existing AS MATERIALIZED (
        SELECT b.low, b.high,
               @extschema@.idgen_plan_key_time(kind, b.low, layout) AS since,
               @extschema@.idgen_plan_key_time(kind, b.high, layout) AS until
        FROM @extschema@.idgen_plan_bounds(tbl) AS b
        WHERE b.low IS NOT NULL
    ), gaps AS (
        SELECT period, lower(gap) AS since, upper(gap) AS until
        FROM unnest(periods) AS period,
        LATERAL (
            SELECT array_agg(@extschema@.idgen_plan_key_time(
                kind, @extschema@.idgen_plan_key_at(kind, edge, layout), layout) ORDER BY edge)
            FROM (VALUES (lower(period)), (upper(period))) AS edges (edge)
        ) AS floored (ticks),
        unnest(multirange(tstzrange(ticks[1], ticks[2]))
               - (SELECT coalesce(range_agg(tstzrange(since, until)), '{}') FROM existing)) AS gap
    )
    SELECT greatest(g.since, lower(g.period)), g.until,
           coalesce(before.high, @extschema@.idgen_plan_key_at(kind, g.since, layout)),
           coalesce(after.low, @extschema@.idgen_plan_key_at(kind, g.until, layout))
    FROM gaps AS g
    LEFT JOIN (SELECT DISTINCT ON (until) until, high FROM existing
               ORDER BY until, @extschema@.idgen_plan_key_rank(high) DESC) AS before
        ON before.until = g.since
    LEFT JOIN (SELECT DISTINCT ON (since) since, low FROM existing
               ORDER BY since, @extschema@.idgen_plan_key_rank(low)) AS after
        ON after.since = g.until
    ORDER BY g.since
$$;
COMMENT ON FUNCTION idgen_plan_gaps(regclass, text, tstzrange[], text) IS
    'Internal: the bounds of the missing partitions';

CREATE FUNCTION idgen_plan_label(since timestamptz, every interval) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT '_p' || to_char(since, CASE
        WHEN extract(second FROM every) <> 0 THEN 'YYYYMMDD_HH24MISS'
        WHEN date_trunc('day', every) <> every THEN 'YYYYMMDD_HH24MI'
        ELSE 'YYYYMMDD'
    END)
$$;
COMMENT ON FUNCTION idgen_plan_label(timestamptz, interval) IS
    'Internal: the end of a partition''s name';

CREATE FUNCTION idgen_partition_plan(
    tbl regclass,
    every interval,
    since timestamptz,
    until timestamptz,
    time_zone text DEFAULT 'UTC',
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET TimeZone = 'UTC' SET jit = off AS $$
DECLARE
    kind text;
    caution text := '';
BEGIN
    PERFORM @extschema@.idgen_plan_require(
        num_nulls(tbl, every, since, until, time_zone, layout) = 0, 'no argument may be NULL');
    -- The SET clause above undoes this on return.
    PERFORM set_config('TimeZone', time_zone, true);
    PERFORM @extschema@.idgen_plan_check_calendar(every, since, until);
    kind := (@extschema@.idgen_plan_range_key(tbl, layout)).kind;
    -- These fail for a time that no key can have.
    PERFORM CASE kind
        WHEN 'snowflake' THEN @extschema@.idgen_snowflake_from(edge, 0, 0, layout)::text
        ELSE @extschema@.idgen_uuidv7_from(edge, 0)::text
    END
    FROM (VALUES (since), (greatest(since, until - interval '1 microsecond'))) AS edges (edge);

    IF EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = tbl AND partdefid <> 0) THEN
        caution := ' Scans the default partition, and fails if it holds a key of this period.';
    END IF;

    -- Several partitions can have one label, as in the hour that repeats.
    RETURN QUERY
    SELECT (row_number() OVER (ORDER BY gap.since))::integer,
           format('CREATE TABLE %s PARTITION OF %s FOR VALUES FROM (%L) TO (%L)',
                  @extschema@.idgen_plan_free_name(
                      tbl, label, row_number() OVER (PARTITION BY label ORDER BY gap.since)),
                  tbl, gap.low, gap.high),
           'ACCESS EXCLUSIVE', false,
           format('Holds %s up to %s.%s', gap.since, gap.until, caution)
    FROM @extschema@.idgen_plan_gaps(
             tbl, kind, ARRAY(SELECT @extschema@.idgen_plan_periods(every, since, until)), layout)
         AS gap,
         @extschema@.idgen_plan_label(gap.since, every) AS label
    ORDER BY 1;
END
$$;
COMMENT ON FUNCTION idgen_partition_plan(regclass, interval, timestamptz, timestamptz, text, text)
    IS 'the SQL that creates the missing partitions of a table ranged by its ID';
