-- The steps that create missing partitions.

-- A partition to create.
CREATE TYPE idgen_plan.new_partition AS (
    name text, since timestamptz, until timestamptz, low text, high text);

-- Returns the bounds of the missing partitions: what the existing ones leave of each period. A gap
-- that touches one takes its exact bound.
CREATE FUNCTION idgen_plan.missing_ranges(tbl regclass, kind idgen_plan.kind, periods tstzrange[])
    RETURNS TABLE (since timestamptz, until timestamptz, low text, high text)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH existing AS MATERIALIZED (
        SELECT * FROM idgen_plan.partition_times(tbl, kind) WHERE low IS NOT NULL
    ), gaps AS (
        SELECT period, lower(gap) AS since, upper(gap) AS until
        FROM unnest(periods) AS period,
        LATERAL (
            SELECT array_agg(idgen_plan.key_time(
                kind, idgen_plan.first_key(kind, edge)) ORDER BY edge)
            FROM (VALUES (lower(period)), (upper(period))) AS edges (edge)
        ) AS floored (ticks),
        unnest(multirange(tstzrange(ticks[1], ticks[2]))
               - (SELECT coalesce(range_agg(tstzrange(since, until)), '{}') FROM existing)) AS gap
    )
    SELECT greatest(g.since, lower(g.period)), g.until,
           coalesce(before.high, idgen_plan.first_key(kind, g.since)),
           coalesce(after.low, idgen_plan.first_key(kind, g.until))
    FROM gaps AS g
    LEFT JOIN (SELECT DISTINCT ON (until) until, high FROM existing
               ORDER BY until, idgen_plan.sort_key(high) DESC) AS before ON before.until = g.since
    LEFT JOIN (SELECT DISTINCT ON (since) since, low FROM existing
               ORDER BY since, idgen_plan.sort_key(low)) AS after ON after.since = g.until
    ORDER BY g.since
$$;

-- Returns the end of a partition's name.
CREATE FUNCTION idgen_plan.partition_suffix(since timestamptz, every interval) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT '_p' || to_char(since, CASE
        WHEN extract(second FROM every) <> 0 THEN 'YYYYMMDD_HH24MISS'
        WHEN date_trunc('day', every) <> every THEN 'YYYYMMDD_HH24MI'
        ELSE 'YYYYMMDD'
    END)
$$;

-- Returns statements that create one partition. The server gives a new partition its parent's
-- indexes, but not its replica identity.
CREATE FUNCTION idgen_plan.create_partition(tbl regclass, part idgen_plan.new_partition)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT concat_ws('; ',
        format('CREATE TABLE %s PARTITION OF %s FOR VALUES FROM (%L) TO (%L)',
               part.name, tbl, part.low, part.high),
        identity || CASE relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END,
        (SELECT idgen_plan.do_each(format(
             'SELECT %L || quote_ident(relname) FROM pg_inherits JOIN pg_class ON oid = inhrelid '
             'JOIN pg_index ON indexrelid = oid WHERE (inhparent, indrelid) = (%L::regclass, '
             '%L::regclass)', identity || 'USING INDEX ', indexrelid::regclass, part.name))
         FROM pg_index WHERE indrelid = tbl AND indisreplident))
    FROM pg_class, format('ALTER TABLE %s REPLICA IDENTITY ', part.name) AS identity WHERE oid = tbl
$$;

-- Checks a request for partitions, and gives those that it lacks.
CREATE FUNCTION idgen_plan.missing_partitions(
    tbl regclass, every interval, since timestamptz, until timestamptz, time_zone text, layout text)
    RETURNS idgen_plan.new_partition[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET TimeZone = 'UTC' AS $$
DECLARE
    key record;
    missing idgen_plan.new_partition[];
BEGIN
    PERFORM idgen_plan.require(
        num_nulls(tbl, every, since, until, time_zone) = 0, 'only layout may be NULL');
    -- The SET clause above undoes this on return.
    PERFORM set_config('TimeZone', time_zone, true);
    PERFORM idgen_plan.check_calendar(every, since, until);
    key := idgen_plan.partition_key(tbl, layout);
    -- These fail for a time that no key can have.
    PERFORM idgen_plan.key_at((key.kind).exact_key, edge, (key.kind).layout)
    FROM (VALUES (since), (greatest(since, until - interval '1 microsecond'))) AS edges (edge);

    -- Several partitions can have one label, as in the hour that repeats.
    missing := ARRAY(
        SELECT ROW(idgen_plan.free_name(
                       tbl, label, row_number() OVER (PARTITION BY label ORDER BY gap.since)),
                   gap.since, gap.until, gap.low, gap.high)::idgen_plan.new_partition
        FROM idgen_plan.missing_ranges(tbl, key.kind,
                 ARRAY(SELECT idgen_plan.periods(every, since, until))) AS gap,
             idgen_plan.partition_suffix(gap.since, every) AS label
        ORDER BY gap.since);

    -- An empty partition needs only its indexes and its bounds, but the default one is read.
    PERFORM idgen_plan.refuse_untrusted('create partitions of ' || tbl, ARRAY(
        SELECT problem FROM idgen_plan.untrusted_code(ARRAY[tbl])
        WHERE idgen_plan.default_partition(tbl) IS NOT NULL OR catalog = 'pg_class'::regclass))
    WHERE missing <> '{}';
    RETURN missing;
END
$$;

-- Returns steps that create the partitions which are not known to have rows waiting.
CREATE FUNCTION idgen_plan.create_empty_partitions(
    tbl regclass, parts idgen_plan.new_partition[], occupied idgen_plan.new_partition[])
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step.*
    FROM unnest(parts) AS part,
    idgen_plan.exclusive_step(idgen_plan.create_partition(tbl, part),
        format('Holds %s up to %s.%s', part.since, part.until,
               CASE WHEN idgen_plan.default_partition(tbl) IS NOT NULL THEN
                   ' Scans the default partition, and fails if it holds a key of this period.' END))
        AS step
    WHERE part <> ALL (coalesce(occupied, '{}'))
    ORDER BY part.since
$$;

-- Returns steps that create missing partitions. The step that moves rows comes last, and is the
-- only one that rewrites.
CREATE FUNCTION idgen_plan.partition_steps(
    tbl regclass, every interval, since timestamptz, until timestamptz, time_zone text, layout text)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET TimeZone = 'UTC' AS $$
DECLARE
    missing constant idgen_plan.new_partition[] :=
        idgen_plan.missing_partitions(tbl, every, since, until, time_zone, layout);
    occupied idgen_plan.new_partition[];
BEGIN
    IF missing = '{}' THEN
        RETURN;
    END IF;
    -- For the times in the notes.
    PERFORM set_config('TimeZone', time_zone, true);
    occupied := idgen_plan.partitions_with_rows(tbl, missing);
    IF occupied IS NULL AND idgen_plan.move_problem(tbl) IS NULL THEN
        RETURN QUERY SELECT * FROM idgen_plan.create_or_move(tbl, missing);
        RETURN;
    END IF;
    RETURN QUERY SELECT * FROM idgen_plan.create_empty_partitions(tbl, missing, occupied);
    RETURN QUERY SELECT * FROM idgen_plan.move_rows(tbl, occupied, missing) WHERE occupied <> '{}';
END
$$;
