-- The time that each re-keyed row gets. The new keys must keep the old order, so their times may
-- never fall, and a row whose own time does not fit takes its neighbour's.

-- Returns the expression for a row's time. A time without a zone is read in the planning session's,
-- which the plan then states.
CREATE FUNCTION idgen_plan.row_time(key idgen_plan.key) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN key.created_at IS NULL THEN 'NULL::timestamptz'
        WHEN (idgen_plan.column_of(key.tbl, key.created_at)).base
            = 'timestamptz'::regtype THEN format('t.%I', key.created_at)
        ELSE format('t.%I::timestamp AT TIME ZONE %L', key.created_at, current_setting('TimeZone'))
    END
$$;

-- Returns as many keys as can keep their own times: a longest non-decreasing subsequence, by
-- patience sorting. A plan copies this function, so that it can be stored and run under a later
-- version of idgen.
CREATE FUNCTION idgen_plan.keys_in_order(keys bigint[], times timestamptz[])
    RETURNS SETOF bigint LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    ends integer[] := '{}';  -- by length, the run that ends at the earliest time
    previous integer[];
    low integer;
    high integer;
    place integer;
BEGIN
    FOR i IN 1 .. cardinality(times) LOOP
        low := 1;
        high := cardinality(ends) + 1;
        place := high - 1;  -- most rows extend the longest run
        WHILE low < high LOOP
            IF times[ends[place]] <= times[i] THEN low := place + 1; ELSE high := place; END IF;
            place := (low + high) / 2;
        END LOOP;
        ends[low] := i;
        previous[i] := ends[low - 1];
    END LOOP;
    place := ends[cardinality(ends)];
    WHILE place IS NOT NULL LOOP
        RETURN NEXT keys[place];
        place := previous[place];
    END LOOP;
END
$$;

-- Returns a WITH clause whose last query gives each old key, its own time and its new time. The
-- rows that are in order are anchors, and a row dated after the next anchor loses its own time.
-- Without that, one late row would drag all that follow it. The anchors come from an even sample of
-- at most 100,000 rows, so that memory stays flat. A time in the future would sort after new keys.
--
-- If no row has a time, each gets a millisecond of its own, and the last gets now. Rows of one
-- millisecond would have to show their order in the bits that idgen_conceal() leaves visible.
CREATE FUNCTION idgen_plan.row_times_cte(
    key idgen_plan.key, in_order text, now text DEFAULT 'clock_timestamp()',
    wanted text DEFAULT 'old_key IS NOT NULL', source text DEFAULT NULL)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format($sql$
WITH now AS (
    SELECT %s
), given AS (
    SELECT old_key::bigint, min(at) FILTER (WHERE at BETWEEN 'epoch' AND (TABLE now)) AS own
    FROM (SELECT t.%I, %s FROM %s) AS source (old_key, at)
    WHERE %s
    GROUP BY 1 ORDER BY 1
), sizes AS (
    SELECT count(*) AS total, count(own) / 100001 + 1 AS stride FROM given
), sample AS (
    SELECT old_key, own
    FROM (SELECT *, row_number() OVER (ORDER BY old_key) AS place
          FROM given WHERE own IS NOT NULL) AS numbered
    WHERE place %% (SELECT stride FROM sizes) = 0
), anchors AS (
    SELECT array_agg(old_key ORDER BY old_key) AS keys, array_agg(own ORDER BY old_key) AS times
    FROM sample WHERE old_key IN (
        SELECT %s(array_agg(old_key ORDER BY old_key), array_agg(own ORDER BY old_key)) FROM sample)
), kept AS NOT MATERIALIZED (
    SELECT *, CASE WHEN own > (SELECT times FROM anchors)[
        width_bucket(old_key, (SELECT keys FROM anchors)) + 1] THEN NULL ELSE own END AS at
    FROM given
), dated AS (
    SELECT old_key, own, coalesce(
        max(at) OVER so_far,
        (SELECT at FROM kept WHERE at IS NOT NULL ORDER BY old_key LIMIT 1),
        (TABLE now) - ((SELECT total FROM sizes) - row_number() OVER so_far) * interval '1 ms'
    ) AS at
    FROM kept WINDOW so_far AS (ORDER BY old_key ROWS UNBOUNDED PRECEDING)
)$sql$, now, key.col, idgen_plan.row_time(key), coalesce(source, key.tbl || ' AS t'), wanted,
        in_order)
$$;

-- Returns the condition that a row of that query has lost its own time. A key shows its time to the
-- millisecond, so a smaller shift does not count.
CREATE FUNCTION idgen_plan.is_misdated() RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 'own IS DISTINCT FROM at AND '
        'date_trunc(''milliseconds'', own) IS DISTINCT FROM date_trunc(''milliseconds'', at)'
$$;
