-- idgen's UUIDv7s and Snowflakes in plain SQL, for a server that cannot load the module. The
-- functions have the module's names, arguments and results. docs/portable.md gives the limits.
--
-- Run it as the database's owner, on PostgreSQL 14 or later, as often as you like. It installs into
-- the first schema on the search_path. It is one statement, so it takes effect whole or not at all.
DO $file$ DECLARE helper regprocedure; BEGIN

IF EXISTS (SELECT FROM pg_extension WHERE extname = 'idgen') THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this database has the idgen extension, which does all that this file does';
ELSIF to_regprocedure('idgen_internal.lease()') IS NOT NULL
    AND to_regclass(format('%I.idgen_lease', current_schema)) IS NULL THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('this database has the file in schema %s already',
                         (pg_identify_object(1259, idgen_internal.lease(), 0)).schema),
        HINT = 'To run it again, put that schema first on the search_path.';
END IF;

CREATE SCHEMA IF NOT EXISTS idgen_internal;
COMMENT ON SCHEMA idgen_internal IS 'Internal: the parts of idgen that any release may change';
GRANT USAGE ON SCHEMA idgen_internal TO PUBLIC;

------------------------------------------------------------------------------------------- Time

-- Exact, and infinite for an infinite time.
CREATE OR REPLACE FUNCTION idgen_internal.unix_ms(at timestamptz) RETURNS numeric
    IMMUTABLE PARALLEL SAFE RETURN extract(epoch FROM at AT TIME ZONE 'UTC') * 1000;

-- In two steps, because a float cannot hold every microsecond.
CREATE OR REPLACE FUNCTION idgen_internal.time_of(unix_us bigint) RETURNS timestamptz
    IMMUTABLE PARALLEL SAFE
    RETURN (timestamp 'epoch' + unix_us / 86400000000 * interval '1 day'
                              + unix_us % 86400000000 * interval '1 us') AT TIME ZONE 'UTC';

-- The start of the first or the last tick that starts within a period. If none does, the first is
-- infinity and the last is -infinity.
CREATE OR REPLACE FUNCTION idgen_internal.edge(
    during tstzrange, is_last boolean, epoch bigint, tick bigint, last_tick bigint)
    RETURNS timestamptz LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    since numeric := idgen_internal.unix_ms(lower(during)) + (NOT lower_inc(during))::int * 0.001;
    until numeric := idgen_internal.unix_ms(upper(during)) - (NOT upper_inc(during))::int * 0.001;
    low numeric := greatest(ceil((since - epoch) / tick), 0);
    high numeric := least(floor((until - epoch) / tick), last_tick);
BEGIN
    IF isempty(during) OR low > high THEN
        RETURN CASE WHEN is_last THEN '-infinity' ELSE 'infinity' END;
    END IF;
    RETURN idgen_internal.time_of(
        (epoch + tick * CASE WHEN is_last THEN high ELSE low END)::bigint * 1000);
END $$;

----------------------------------------------------------------------------------------- UUIDv7

-- RFC 9562, method 3. A stamp counts 1/4096 ms. The session keeps its last one in a variable.
CREATE OR REPLACE FUNCTION idgen_uuidv7() RETURNS uuid
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE AS $$
DECLARE
    stamp bigint := greatest(floor(idgen_internal.unix_ms(clock_timestamp()) * 4096),
        nullif(current_setting('idgen_portable.stamp', true), '')::bigint + 1);
BEGIN
    IF stamp >> 60 <> 0 THEN
        RAISE datetime_field_overflow USING MESSAGE = 'the time is out of range for a UUIDv7';
    END IF;
    stamp := set_config('idgen_portable.stamp', stamp::text, false);
    -- The second half of a version 4 is the variant and 62 bits from pg_strong_random.
    RETURN encode(int8send(((stamp >> 12) << 16) | (7 << 12) | (stamp & 4095))
                  || substr(uuid_send(gen_random_uuid()), 9), 'hex');
END $$;
COMMENT ON FUNCTION idgen_uuidv7() IS 'a new UUIDv7, above every earlier one of this session';

CREATE OR REPLACE FUNCTION idgen_timestamp(id uuid) RETURNS timestamptz
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    high bit(64) := ('x' || encode(uuid_send(id), 'hex'))::bit(64);
    -- Versions 1 and 6 count 100 ns from 1582, which is this many microseconds before 1970.
    shift constant bigint := 12219292800000000;
    unix_us bigint := CASE substring(high, 49, 4)::integer
        WHEN 7 THEN substring(high, 1, 48)::bigint * 1000
        WHEN 6 THEN (substring(high, 1, 48) || substring(high, 53))::bit(60)::bigint / 10 - shift
        WHEN 1 THEN (substring(high, 53) || substring(high, 33, 16)
                     || substring(high, 1, 32))::bit(60)::bigint / 10 - shift
    END;
BEGIN
    RETURN CASE WHEN get_byte(uuid_send(id), 8) >> 6 = 2 THEN idgen_internal.time_of(unix_us) END;
END $$;
COMMENT ON FUNCTION idgen_timestamp(uuid) IS 'the time in a UUID of version 1, 6 or 7, else NULL';

CREATE OR REPLACE FUNCTION idgen_internal.uuid_bound(ms numeric, rest text) RETURNS uuid
    IMMUTABLE STRICT PARALLEL SAFE RETURN CASE
        WHEN ms < 0 THEN '00000000-0000-7000-8000-000000000000'
        WHEN ms >= 1::bigint << 48 THEN 'ffffffff-ffff-7fff-bfff-ffffffffffff'
        ELSE lpad(to_hex(floor(ms)::bigint), 12, '0') || rest
    END::uuid;

CREATE OR REPLACE FUNCTION idgen_uuidv7_min(at timestamptz) RETURNS uuid
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN idgen_internal.uuid_bound(idgen_internal.unix_ms(at), '7000-8000-000000000000');
COMMENT ON FUNCTION idgen_uuidv7_min(timestamptz) IS
    'the smallest UUIDv7 of the tick that holds a time';

CREATE OR REPLACE FUNCTION idgen_uuidv7_max(at timestamptz) RETURNS uuid
    IMMUTABLE STRICT PARALLEL SAFE
    RETURN idgen_internal.uuid_bound(idgen_internal.unix_ms(at), '7fff-bfff-ffffffffffff');
COMMENT ON FUNCTION idgen_uuidv7_max(timestamptz) IS
    'the largest UUIDv7 of the tick that holds a time';

-- The server inlines this, so that an index serves it. STRICT would stop that. The test of the
-- version is written with <> because the planner then expects nearly every row to pass.
CREATE OR REPLACE FUNCTION idgen_within(id uuid, during tstzrange) RETURNS boolean
    IMMUTABLE PARALLEL SAFE
    RETURN id >= idgen_uuidv7_min(idgen_internal.edge(during, false, 0, 1, 281474976710655))
        AND id <= idgen_uuidv7_max(idgen_internal.edge(during, true, 0, 1, 281474976710655))
        AND (get_byte(uuid_send(id), 6) >> 4 = 7 AND get_byte(uuid_send(id), 8) >> 6 = 2)::int <> 0;
COMMENT ON FUNCTION idgen_within(uuid, tstzrange) IS
    'whether a UUID is of version 7 and dated within a period';

----------------------------------------------------------------------------- Reading Snowflakes

CREATE OR REPLACE FUNCTION idgen_internal.layout(
    name text, OUT epoch bigint, OUT tick bigint, OUT last_tick bigint, OUT last_id bigint,
    OUT nodes bigint, OUT numbers bigint, OUT node_is_last boolean)
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    -- The epoch and the tick in ms, the bits of time, node and sequence, and 1 if the node is last.
    preset bigint[] := CASE lower(name COLLATE "C")
        WHEN 'twitter'    THEN ARRAY[1288834974657,  1, 41, 10, 12, 0]
        WHEN 'discord'    THEN ARRAY[1420070400000,  1, 42, 10, 12, 0]
        WHEN 'katsubushi' THEN ARRAY[1420070400000,  1, 41, 10, 12, 0]
        WHEN 'pgedge'     THEN ARRAY[1672531200000,  1, 41, 10, 12, 0]
        WHEN 'instagram'  THEN ARRAY[1314220021721,  1, 41, 13, 10, 0]
        WHEN 'mastodon'   THEN ARRAY[            0,  1, 48,  0, 16, 0]
        WHEN 'sonyflake'  THEN ARRAY[1409529600000, 10, 39, 16,  8, 1]
        WHEN 'js53'       THEN ARRAY[1735689600000,  1, 41,  4,  8, 0]
    END;
BEGIN
    IF preset IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('invalid Snowflake layout: "%s"', left(name, 100)),
            DETAIL = 'Without the module, a layout is one of twitter, discord, katsubushi, pgedge, '
                     'instagram, mastodon, sonyflake and js53.';
    END IF;
    epoch := preset[1];
    tick := preset[2];
    nodes := 1 << preset[4]::integer;
    numbers := 1 << preset[5]::integer;
    node_is_last := preset[6] = 1;
    last_id := ~(-1::bigint << least(preset[3] + preset[4] + preset[5], 63)::integer);
    last_tick := last_id / (nodes * numbers);
END $$;

CREATE OR REPLACE FUNCTION idgen_timestamp(id bigint, layout text DEFAULT 'twitter')
    RETURNS timestamptz LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    l record := idgen_internal.layout(layout);
BEGIN
    IF id NOT BETWEEN 0 AND l.last_id THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('Snowflake %s is outside the valid range (0 .. %s)', id, l.last_id);
    END IF;
    RETURN idgen_internal.time_of((l.epoch + id / (l.nodes * l.numbers) * l.tick) * 1000);
END $$;
COMMENT ON FUNCTION idgen_timestamp(bigint, text) IS 'the time in a Snowflake';

CREATE OR REPLACE FUNCTION idgen_internal.snowflake_bound(
    at timestamptz, is_last boolean, layout text)
    RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    l record := idgen_internal.layout(layout);
    ids constant bigint := l.nodes * l.numbers;
    low numeric := floor((idgen_internal.unix_ms(at) - l.epoch) / l.tick) * ids;
BEGIN
    RETURN least(greatest(CASE WHEN is_last THEN low + ids - 1 ELSE low END, 0), l.last_id);
END $$;

CREATE OR REPLACE FUNCTION idgen_snowflake_min(at timestamptz, layout text DEFAULT 'twitter')
    RETURNS bigint IMMUTABLE STRICT PARALLEL SAFE
    RETURN idgen_internal.snowflake_bound(at, false, layout);
COMMENT ON FUNCTION idgen_snowflake_min(timestamptz, text) IS
    'the smallest Snowflake of the tick that holds a time';

CREATE OR REPLACE FUNCTION idgen_snowflake_max(at timestamptz, layout text DEFAULT 'twitter')
    RETURNS bigint IMMUTABLE STRICT PARALLEL SAFE
    RETURN idgen_internal.snowflake_bound(at, true, layout);
COMMENT ON FUNCTION idgen_snowflake_max(timestamptz, text) IS
    'the largest Snowflake of the tick that holds a time';

CREATE OR REPLACE FUNCTION idgen_internal.snowflake_edge(
    during tstzrange, is_last boolean, layout text)
    RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    l record := idgen_internal.layout(layout);
BEGIN
    RETURN idgen_internal.snowflake_bound(
        idgen_internal.edge(during, is_last, l.epoch, l.tick, l.last_tick), is_last, layout);
END $$;

CREATE OR REPLACE FUNCTION idgen_within(id bigint, during tstzrange, layout text DEFAULT 'twitter')
    RETURNS boolean IMMUTABLE PARALLEL SAFE
    RETURN id >= idgen_internal.snowflake_edge(during, false, layout)
        AND id <= idgen_internal.snowflake_edge(during, true, layout);
COMMENT ON FUNCTION idgen_within(bigint, tstzrange, text) IS
    'whether a Snowflake is dated within a period';

------------------------------------------------------------------------------ Making Snowflakes

-- The last Snowflake's place in time, in 1/65536 ms since 1970. A layout spreads its sequence
-- numbers evenly over a tick, so that one counter serves every node and layout.
CREATE SEQUENCE IF NOT EXISTS idgen_internal.counter MINVALUE 0;
COMMENT ON SEQUENCE idgen_internal.counter IS 'Internal: the place of the last Snowflake';

-- No Snowflake is dated past this Unix millisecond.
CREATE SEQUENCE IF NOT EXISTS idgen_lease MINVALUE 0;
COMMENT ON SEQUENCE idgen_lease IS 'Internal: keeps Snowflakes from repeating after a restart';
GRANT SELECT ON SEQUENCE idgen_internal.counter, idgen_lease TO PUBLIC;
CREATE OR REPLACE FUNCTION idgen_internal.lease() RETURNS regclass
    STABLE RETURN 'idgen_lease'::regclass;

-- Only a role that may set the lease can call it. The lease passes any tick that holds the time.
CREATE OR REPLACE FUNCTION idgen_adopt_lease(until timestamptz) RETURNS void
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    lease constant regclass := idgen_internal.lease();
    ms constant numeric := floor(idgen_internal.unix_ms(until));
BEGIN
    IF ms < 0 OR ms >= 1::bigint << 48 THEN
        RAISE datetime_field_overflow USING
            MESSAGE = format('time %s is out of range for this kind of ID', until);
    END IF;
    PERFORM pg_advisory_xact_lock(1259, 'idgen_internal.counter'::regclass::integer);
    PERFORM setval(lease, greatest(pg_sequence_last_value(lease), ms::bigint + 999));
END $$;
COMMENT ON FUNCTION idgen_adopt_lease(timestamptz) IS
    'has every later Snowflake be dated after a time; for the database''s owner';

-- The owner may replace this function, and running the file again leaves it alone.
IF to_regprocedure(format('%I.idgen_node_id()', current_schema)) IS NULL THEN
    CREATE FUNCTION idgen_node_id() RETURNS integer STABLE STRICT PARALLEL SAFE RETURN 0;
    COMMENT ON FUNCTION idgen_node_id() IS 'this database''s node';
END IF;

-- It runs as the owner, so that callers need no right to set the sequences.
CREATE OR REPLACE FUNCTION idgen_snowflake(
    node integer DEFAULT idgen_node_id(), layout text DEFAULT 'twitter') RETURNS bigint
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE
    SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 AS $$
DECLARE
    l record := idgen_internal.layout(layout);
    counter constant regclass := 'idgen_internal.counter';
    step constant bigint := 65536 * l.tick / l.numbers;
    place bigint;
    lease bigint;
    -- How many of the layout's sequence numbers have gone by since its epoch.
    n bigint;
BEGIN
    IF node NOT BETWEEN 0 AND l.nodes - 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('node %s is outside the valid range (0 .. %s)', node, l.nodes - 1);
    END IF;

    -- This block always ends in a rollback, which frees the lock and leaves the sequences as set.
    -- So no caller waits for another's commit, and no error or cancel can leave the lock taken.
    BEGIN
        PERFORM pg_advisory_xact_lock(1259, counter::integer);
        place := coalesce(pg_sequence_last_value(counter), 0);
        lease := coalesce(pg_sequence_last_value(idgen_internal.lease()), 0);
        n := greatest(
            floor((idgen_internal.unix_ms(clock_timestamp()) - l.epoch) / l.tick) * l.numbers,
            (place - l.epoch * 65536) / step + 1,
            -- A lease that is ahead of the counter was restored.
            CASE WHEN lease > place / 65536 THEN ((lease - l.epoch) / l.tick + 1) * l.numbers END);
        IF n < 0 OR n / l.numbers > l.last_tick THEN
            RAISE datetime_field_overflow USING
                MESSAGE = format('the time is out of range for the Snowflake layout %s', layout);
        END IF;
        place := setval(counter, l.epoch * 65536 + n * step);
        IF lease <> place / 65536 THEN
            lease := setval(idgen_internal.lease(), place / 65536);
        END IF;
        RAISE SQLSTATE 'ID000';
    EXCEPTION WHEN SQLSTATE 'ID000' THEN
        RETURN CASE WHEN l.node_is_last THEN n * l.nodes + node
            ELSE (n / l.numbers * l.nodes + node) * l.numbers + n % l.numbers END;
    END;
END $$;
COMMENT ON FUNCTION idgen_snowflake(integer, text) IS
    'a new Snowflake, above every earlier one of this database, node and layout';

GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA idgen_internal TO PUBLIC;
FOR helper IN SELECT oid FROM pg_proc WHERE pronamespace = 'idgen_internal'::regnamespace LOOP
    EXECUTE format('COMMENT ON FUNCTION %s IS ''Internal: a part of the portable file''', helper);
END LOOP;

END $file$;
