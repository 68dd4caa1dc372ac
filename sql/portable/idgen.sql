-- idgen's UUIDv7s and Snowflakes in plain SQL, for a server that cannot load the module. The
-- functions have the module's names, arguments and results. docs/portable.md gives the limits.
--
-- Run it as the database's owner, on PostgreSQL 14 or later, as often as you like. It installs into
-- the first schema on the search_path. It is one statement, so it takes effect whole or not at all.
DO $file$
DECLARE
    session_path constant text := pg_catalog.current_setting('search_path');
    home constant name := current_schema;
    has_file boolean;
    owner regrole;
    earlier oid[];
    statement text;
BEGIN

-- Other roles may have overloaded the server's functions in the session's schemas. So the file has
-- those on the path only to create public functions.
SET LOCAL search_path = pg_catalog, pg_temp;
has_file := to_regprocedure('idgen_internal.lease()') IS NOT NULL;
owner := (SELECT nspowner FROM pg_namespace WHERE nspname = 'idgen_internal');
earlier := ARRAY(SELECT oid FROM pg_proc WHERE starts_with(proname, 'idgen_'));

IF EXISTS (SELECT FROM pg_extension WHERE extname = 'idgen') THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this database has the idgen extension, which does all that this file does';
ELSIF pg_get_userbyid(owner) <> current_user THEN
    -- idgen_snowflake() runs as that role, and could not use what another has created.
    RAISE insufficient_privilege USING
        MESSAGE = format('schema idgen_internal belongs to %s', owner),
        HINT = 'Run the file as the role that first ran it.';
ELSIF has_file AND to_regclass(format('%I.idgen_lease', home)) IS NULL THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('this database has the file in schema %s already',
                         (pg_identify_object(1259, idgen_internal.lease(), 0)).schema),
        HINT = 'To run it again, put that schema first on the search_path.';
END IF;

CREATE SCHEMA IF NOT EXISTS idgen_internal;
COMMENT ON SCHEMA idgen_internal IS 'Internal: the parts of idgen that any release may change';

------------------------------------------------------------------------------------------- Time

-- Exact, and infinite for an infinite time.
CREATE OR REPLACE FUNCTION idgen_internal.unix_ms(at timestamptz) RETURNS numeric
    IMMUTABLE PARALLEL SAFE RETURN extract(epoch FROM at AT TIME ZONE 'UTC') * 1000;

-- Faster, and exact too until the year 2106.
CREATE OR REPLACE FUNCTION idgen_internal.clock_us() RETURNS bigint
    RETURN (date_part('epoch', clock_timestamp()) * 1000000)::bigint;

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

-- A stamp counts 1/4096 ms since 1970.
CREATE OR REPLACE FUNCTION idgen_internal.stamp(unix_us bigint) RETURNS bigint
    IMMUTABLE PARALLEL SAFE RETURN unix_us / 1000 * 4096 + unix_us % 1000 * 4096 / 1000;

CREATE OR REPLACE FUNCTION idgen_internal.uuidv7(stamp bigint, second_half bytea) RETURNS uuid
    IMMUTABLE PARALLEL SAFE RETURN
        encode(int8send(((stamp >> 12) << 16) | (7 << 12) | (stamp & 4095)) || second_half, 'hex')
            ::uuid;

CREATE OR REPLACE FUNCTION idgen_internal.uuid_bound(ms numeric, rest text) RETURNS uuid
    IMMUTABLE STRICT PARALLEL SAFE RETURN CASE
        WHEN ms < 0 THEN '00000000-0000-7000-8000-000000000000'
        WHEN ms >= 1::bigint << 48 THEN 'ffffffff-ffff-7fff-bfff-ffffffffffff'
        ELSE lpad(to_hex(floor(ms)::bigint), 12, '0') || rest
    END::uuid;

PERFORM set_config('search_path', session_path, true);

-- RFC 9562, method 3, which the server's own function follows from PostgreSQL 18 on.
IF to_regprocedure('pg_catalog.uuidv7()') IS NOT NULL THEN
    CREATE OR REPLACE FUNCTION idgen_uuidv7() RETURNS uuid
        VOLATILE STRICT PARALLEL UNSAFE RETURN pg_catalog.uuidv7();
ELSE
    -- The session keeps its last stamp in a variable.
    CREATE OR REPLACE FUNCTION idgen_uuidv7() RETURNS uuid
        LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE AS $$
    DECLARE
        unix_us constant bigint := idgen_internal.clock_us();
        stamp constant bigint := greatest(idgen_internal.stamp(unix_us),
            nullif(current_setting('idgen_portable.stamp', true), '')::bigint + 1);
        stored constant text := set_config('idgen_portable.stamp', stamp::text, false);
    BEGIN
        IF stamp >> 60 <> 0 THEN
            RAISE datetime_field_overflow USING MESSAGE = 'the time is out of range for a UUIDv7';
        END IF;
        -- The second half of a version 4 is the variant and 62 bits from pg_strong_random.
        RETURN idgen_internal.uuidv7(stamp, substr(uuid_send(gen_random_uuid()), 9));
    END $$;
END IF;
COMMENT ON FUNCTION idgen_uuidv7() IS 'a new UUIDv7, above every earlier one of this session';

CREATE OR REPLACE FUNCTION idgen_uuidv7_from(at timestamptz, n bigint) RETURNS uuid
    LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    ms constant numeric := idgen_internal.unix_ms(at);
BEGIN
    IF n >> 62 <> 0 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('n %s is outside the valid range (0 .. %s)', n, (1::bigint << 62) - 1);
    ELSIF ms < 0 OR ms >= 1::bigint << 48 THEN
        RAISE datetime_field_overflow USING
            MESSAGE = format('time %s is out of range for this kind of ID', at);
    END IF;
    RETURN idgen_internal.uuidv7(
        idgen_internal.stamp((ms * 1000)::bigint), int8send(n | (1::bigint << 63)));
END $$;
COMMENT ON FUNCTION idgen_uuidv7_from(timestamptz, bigint) IS
    'the UUIDv7 for a time and a number, ordered by both';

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

CREATE OR REPLACE FUNCTION idgen_snowflake_from(
    at timestamptz, node integer, sequence integer, layout text DEFAULT 'twitter')
    RETURNS bigint LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    l record := idgen_internal.layout(layout);
    ticks constant numeric := floor((idgen_internal.unix_ms(at) - l.epoch) / l.tick);
BEGIN
    IF node NOT BETWEEN 0 AND l.nodes - 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('node %s is outside the valid range (0 .. %s)', node, l.nodes - 1);
    ELSIF sequence NOT BETWEEN 0 AND l.numbers - 1 THEN
        RAISE invalid_parameter_value USING MESSAGE =
            format('sequence %s is outside the valid range (0 .. %s)', sequence, l.numbers - 1);
    ELSIF ticks NOT BETWEEN 0 AND l.last_tick THEN
        RAISE datetime_field_overflow USING
            MESSAGE = format('time %s is out of range for the Snowflake layout %s', at, layout);
    END IF;
    RETURN ticks * l.nodes * l.numbers + CASE
        WHEN l.node_is_last THEN sequence * l.nodes + node ELSE node * l.numbers + sequence END;
END $$;
COMMENT ON FUNCTION idgen_snowflake_from(timestamptz, integer, integer, text) IS
    'the Snowflake with these fields';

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

-- Each Snowflake has a *place* in time, counted in 1/65536 ms since 1970. A layout spreads its
-- sequence numbers evenly over a tick, a *step* apart, so the same places serve every layout.
--
-- The last place is the sum of two sequences, and neither ever goes down. A call adds to `calls`
-- with nextval(), which needs no lock. To catch up with the clock, it adds to `shift`, under a
-- lock. One sequence would not do: setval() could put it below a value that a session has just got.
CREATE SEQUENCE IF NOT EXISTS idgen_internal.calls MINVALUE 0 INCREMENT 16;
CREATE SEQUENCE IF NOT EXISTS idgen_internal.shift MINVALUE 0;

-- 0.2.0 kept the last place in `counter` and its millisecond in idgen_lease, so its dumps name
-- both. The second also marks the file's schema.
CREATE SEQUENCE IF NOT EXISTS idgen_internal.counter MINVALUE 0;
CREATE SEQUENCE IF NOT EXISTS idgen_lease MINVALUE 0;
COMMENT ON SEQUENCE idgen_lease IS 'Internal: receives the dumps of idgen 0.2.0';
GRANT SELECT ON SEQUENCE idgen_lease TO PUBLIC;
CREATE OR REPLACE FUNCTION idgen_internal.lease() RETURNS regclass
    STABLE RETURN 'idgen_lease'::regclass;

SET LOCAL search_path = pg_catalog, pg_temp;

-- A value of `counter` at which the function of 0.2.0 fails.
CREATE OR REPLACE FUNCTION idgen_internal.closed() RETURNS bigint
    IMMUTABLE PARALLEL SAFE RETURN 9223372036854775807;

-- The last place in a dump of 0.2.0 whose data were restored here, or 0.
CREATE OR REPLACE FUNCTION idgen_internal.restored_place() RETURNS bigint RETURN
    coalesce(nullif(pg_sequence_last_value('idgen_internal.counter'), idgen_internal.closed()), 0);

-- The lock is on this view. Any role could take an advisory lock, and autovacuum locks a table.
IF to_regclass('idgen_internal.turn') IS NULL THEN
    CREATE VIEW idgen_internal.turn AS SELECT;
    COMMENT ON VIEW idgen_internal.turn IS 'Internal: locked to move the Snowflakes on';
    -- An upgrade leaves `shift` unset until share_counter() is done, and notes its own time.
    IF has_file THEN
        PERFORM setval('idgen_internal.calls', idgen_internal.clock_us() / 1000 * 65536);
    ELSE
        PERFORM setval('idgen_internal.shift', 0),
                setval('idgen_internal.counter', idgen_internal.closed());
    END IF;
END IF;

-- A transaction can go on with a function that has been replaced. So after an upgrade from 0.2.0,
-- this makes places in that version's way, for as long as a transaction may still use it. Then it
-- closes `counter`, and returns NULL.
CREATE OR REPLACE FUNCTION idgen_internal.share_counter(earliest bigint, step bigint)
    RETURNS bigint LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    counter constant regclass := 'idgen_internal.counter';
    calls constant regclass := 'idgen_internal.calls';
    now_ms constant bigint := idgen_internal.clock_us() / 1000;
    is_recent constant boolean := now_ms < nextval(calls) / 65536 + 60000;
    place bigint;
    lease bigint;
BEGIN
    PERFORM pg_advisory_xact_lock(1259, counter::integer);
    place := coalesce(pg_sequence_last_value(counter), 0);
    lease := pg_sequence_last_value(idgen_internal.lease());
    IF place = idgen_internal.closed() THEN RETURN NULL; END IF;
    -- Such a lease was restored. No tick is longer than 10 ms.
    IF lease > place / 65536 THEN place := (lease + 10) * 65536; END IF;

    -- pg_locks is slow to read, so this looks ten times a second. A transaction that has used
    -- `calls` has the new function. The one that created it can still roll the upgrade back. In the
    -- first minute, one that has used neither sequence may be older than the upgrade.
    IF place / 65536 / 100 <> now_ms / 100 THEN
        PERFORM FROM pg_locks GROUP BY virtualtransaction
        HAVING bool_or(relation = calls AND mode = 'AccessExclusiveLock')
            OR bool_or(relation = calls) IS NOT TRUE AND (is_recent OR bool_or(relation = counter));
        IF NOT FOUND THEN
            place := setval(calls, place);
            place := setval(counter, idgen_internal.closed());
            RETURN NULL;
        END IF;
    END IF;
    RETURN setval(counter, greatest(earliest, (place / step + 1) * step));
END $$;

-- Returns a new place that is no earlier than `earliest`, and in a later step than all before it.
-- Only the owner can call it. Preparing a statement takes no lock that conflicts with this one.
--
-- The block always ends in a rollback, which frees the lock and leaves the sequences as set. So no
-- caller waits for another's commit, and no error or cancel can leave the lock taken.
--
-- It has its caller's search_path, as layout() does. A session resolves the types of variables only
-- once, perhaps for another role. So both declare only types that are keywords.
CREATE OR REPLACE FUNCTION idgen_internal.take_place(earliest bigint, step bigint)
    RETURNS bigint LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE AS $$
DECLARE
    shift bigint;
    place bigint;
    last bigint;
BEGIN
    LOCK idgen_internal.turn IN SHARE UPDATE EXCLUSIVE MODE;
    shift := pg_sequence_last_value('idgen_internal.shift');
    IF shift IS NULL THEN
        place := idgen_internal.share_counter(earliest, step);
        shift := 0;
    END IF;
    IF place IS NULL THEN
        place := nextval('idgen_internal.calls') + shift;
        last := greatest(place, idgen_internal.restored_place());
        shift := shift + greatest(0, greatest(earliest, (last / step + 1) * step) - place - 16);
        shift := setval('idgen_internal.shift', shift);
        -- Others may have called nextval() meanwhile, so only this tells which place is ours.
        place := nextval('idgen_internal.calls') + shift;
    END IF;
    RAISE SQLSTATE 'ID000';
EXCEPTION WHEN SQLSTATE 'ID000' THEN
    RETURN place;
END $$;

-- Right for every layout, and slow. With client_min_messages, a caller cannot stall under the lock
-- by asking for messages that it does not read.
CREATE OR REPLACE FUNCTION idgen_internal.locked_snowflake(node integer, layout text)
    RETURNS bigint LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET lock_timeout = 0 SET client_min_messages = error AS $$
DECLARE
    l record := idgen_internal.layout(layout);
    step constant bigint := 65536 * l.tick / l.numbers;
    -- How many of the layout's sequence numbers have gone by since its epoch.
    n bigint := (idgen_internal.clock_us() / 1000 - l.epoch) / l.tick * l.numbers;
BEGIN
    IF node NOT BETWEEN 0 AND l.nodes - 1 THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('node %s is outside the valid range (0 .. %s)', node, l.nodes - 1);
    ELSIF n / l.numbers <= l.last_tick THEN
        n := idgen_internal.take_place(l.epoch * 65536 + n * step, step) / step
            - l.epoch * 65536 / step;
    END IF;
    IF n < 0 OR n / l.numbers > l.last_tick THEN
        RAISE datetime_field_overflow USING
            MESSAGE = format('the time is out of range for the Snowflake layout %s', layout);
    END IF;
    RETURN CASE WHEN l.node_is_last THEN n * l.nodes + node
        ELSE (n / l.numbers * l.nodes + node) * l.numbers + n % l.numbers END;
END $$;

CREATE OR REPLACE FUNCTION idgen_internal.epoch(layout text) RETURNS bigint
    IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp
    RETURN (idgen_internal.layout(layout)).epoch;

-- The server inlines these parts of the quick way. It serves the layouts whose step is the
-- increment of `calls`. They have 41 bits of time, 10 of node and 12 of sequence.
CREATE OR REPLACE FUNCTION idgen_internal.shift() RETURNS bigint
    RETURN pg_sequence_last_value('idgen_internal.shift');

CREATE OR REPLACE FUNCTION idgen_internal.next_place(shift bigint) RETURNS bigint
    RETURN nextval('idgen_internal.calls') + shift;

CREATE OR REPLACE FUNCTION idgen_internal.quick_epoch(layout text) RETURNS bigint
    IMMUTABLE PARALLEL SAFE RETURN CASE layout COLLATE "C"
        WHEN 'twitter' THEN idgen_internal.epoch('twitter')
        WHEN 'discord' THEN idgen_internal.epoch('discord')
        WHEN 'katsubushi' THEN idgen_internal.epoch('katsubushi')
        WHEN 'pgedge' THEN idgen_internal.epoch('pgedge')
    END;

-- NULL if the place will not do. If `shift` is the same after nextval() as before, then the place
-- was the sum of the two sequences at one moment, and no other call has it. While places keep to
-- the clock, take_place() runs each millisecond, and notices a restore.
CREATE OR REPLACE FUNCTION idgen_internal.quick_snowflake(
    place bigint, shift bigint, node integer, epoch bigint) RETURNS bigint
    RETURN CASE WHEN epoch IS NOT NULL AND shift = idgen_internal.shift()
            AND (date_bin('1 ms', clock_timestamp(), timestamptz 'epoch')
                     = to_timestamp((place >> 16) / 1000::float8)
                 OR place >> 16 > idgen_internal.clock_us() / 1000
                     AND place > idgen_internal.restored_place())
            AND node >> 10 = 0 AND ((place >> 16) - epoch) >> 41 = 0
        THEN (((place >> 16) - epoch) << 22) | (node << 12) | ((place >> 4) & 4095) END;

PERFORM set_config('search_path', session_path, true);

-- The owner may replace this function, and running the file again leaves it alone.
IF to_regprocedure(quote_ident(home::text) || '.idgen_node_id()') IS NULL THEN
    CREATE FUNCTION idgen_node_id() RETURNS integer STABLE STRICT PARALLEL SAFE RETURN 0;
    COMMENT ON FUNCTION idgen_node_id() IS 'this database''s node';
END IF;

-- It runs as the owner, so that callers need no right to change the sequences. A search_path of its
-- own would cost as much as the rest. So it has no operator, and names each function's schema.
CREATE OR REPLACE FUNCTION idgen_snowflake(
    node integer DEFAULT idgen_node_id(), layout text DEFAULT 'twitter') RETURNS bigint
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE SECURITY DEFINER AS $$
DECLARE
    epoch constant bigint := idgen_internal.quick_epoch(layout);
    shift constant bigint := idgen_internal.shift();
    place constant bigint := idgen_internal.next_place(shift);
BEGIN
    RETURN coalesce(idgen_internal.quick_snowflake(place, shift, node, epoch),
                    idgen_internal.locked_snowflake(node, layout));
END $$;
COMMENT ON FUNCTION idgen_snowflake(integer, text) IS
    'a new Snowflake, above every earlier one of this database, node and layout';

-- A second is longer than any tick. A place has room for 47 bits of milliseconds.
CREATE OR REPLACE FUNCTION idgen_adopt_lease(until timestamptz) RETURNS void
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    ms constant numeric := floor(idgen_internal.unix_ms(until));
BEGIN
    IF NOT has_table_privilege('idgen_internal.turn', 'UPDATE') THEN
        RAISE insufficient_privilege USING MESSAGE = 'must be owner of idgen to adopt a lease';
    ELSIF ms < 0 OR ms >= 1::bigint << 46 THEN
        RAISE datetime_field_overflow USING
            MESSAGE = format('time %s is out of range for this kind of ID', until);
    END IF;
    PERFORM idgen_internal.take_place((ms::bigint + 1000) * 65536, 16);
END $$;
COMMENT ON FUNCTION idgen_adopt_lease(timestamptz) IS
    'has every later Snowflake be dated after a time; for the database''s owner';

------------------------------------------------------------------------------------- Privileges

SET LOCAL search_path = pg_catalog, pg_temp;

-- Any role may dump the sequences. Default privileges must not let one set them, take the lock, or
-- add a helper. Nor must they keep a table's writers from its default: a new function is open to
-- all, as the module's are.
FOR statement IN
    SELECT DISTINCT format('REVOKE ALL ON %s FROM %s', object,
                           coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
    FROM (SELECT oid::regclass::text, relacl FROM pg_class
          WHERE relnamespace = 'idgen_internal'::regnamespace
          UNION ALL
          SELECT 'SCHEMA ' || nspname, nspacl FROM pg_namespace WHERE nspname = 'idgen_internal'
    ) AS objects (object, acl), aclexplode(acl)
    WHERE pg_get_userbyid(grantee) <> current_user
    UNION ALL
    SELECT format('GRANT EXECUTE ON FUNCTION %s TO PUBLIC', oid::regprocedure) FROM pg_proc
    WHERE starts_with(proname, 'idgen_') AND oid <> ALL (earlier)
        AND pg_get_userbyid(proowner) = current_user
    UNION ALL
    SELECT format('COMMENT ON FUNCTION %s IS %L', oid::regprocedure, 'Internal: a helper of idgen')
    FROM pg_proc WHERE pronamespace = 'idgen_internal'::regnamespace
LOOP
    EXECUTE statement;
END LOOP;
GRANT USAGE ON SCHEMA idgen_internal TO PUBLIC;
GRANT SELECT ON ALL SEQUENCES IN SCHEMA idgen_internal TO PUBLIC;
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA idgen_internal TO PUBLIC;

PERFORM set_config('search_path', session_path, true);

END $file$;
