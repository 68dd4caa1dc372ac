-- The periods that partitions follow, in the session's TimeZone.

-- Refuses a calendar that cannot be planned.
CREATE FUNCTION idgen_plan.check_calendar(every interval, since timestamptz, until timestamptz)
    RETURNS void LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    months constant interval := date_trunc('month', every);
    most constant integer := 10000;
    wanted numeric;
BEGIN
    PERFORM idgen_plan.require(
        isfinite(every) AND every >= '1 second' AND date_trunc('second', every) = every
            AND (months = '0' OR months = every),
        format('cannot partition every %L', every),
        'Give whole months or years, or else weeks, days, hours, minutes and whole seconds.');
    PERFORM idgen_plan.require(isfinite(since) AND isfinite(until) AND since <= until,
        format('cannot partition from %L to %L', since, until),
        'Both must be finite, and "since" must not be later than "until".');

    wanted := ceil(extract(epoch FROM until - since) / extract(epoch FROM every));
    PERFORM idgen_plan.require(wanted <= most,
        format('this would take about %s partitions, and the limit is %s', wanted, most),
        'Make "every" longer, or plan for a shorter time.');
END
$$;

-- Returns the local time at which a period starts. Periods count from fixed origins, so that plans
-- made on different days fit together. Months count from January 2000, and all else from a Monday.
CREATE FUNCTION idgen_plan.period_start(every interval, at timestamp) RETURNS timestamp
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

-- Returns the calendar periods that cover a span. Each period ends where the next begins, so
-- daylight saving can leave no gap and no overlap. Periods that divide an hour follow real time, so
-- that the repeated hour gets its own. Longer ones follow the wall clock. The margin covers a local
-- time that comes twice.
CREATE FUNCTION idgen_plan.periods(every interval, since timestamptz, until timestamptz)
    RETURNS SETOF tstzrange LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH calendar AS (
        SELECT idgen_plan.period_start(every, since::timestamp) AS start,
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
