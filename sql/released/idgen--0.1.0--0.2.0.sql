\echo Use "ALTER EXTENSION idgen UPDATE" to load this file. \quit

CREATE SCHEMA idgen_internal;
COMMENT ON SCHEMA idgen_internal IS 'Internal: the parts of idgen that any release may change';

-- A session keeps the library that it loaded first. An older one lacks the newest symbol, and the
-- server's own error would not say what to do.
DO $$
BEGIN
    CREATE FUNCTION idgen_internal.probe() RETURNS void
        LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_ksuid';
    DROP FUNCTION idgen_internal.probe();
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this session has an older version of the idgen library',
        HINT = 'Connect again. If shared_preload_libraries lists idgen, restart the server first.';
END
$$;

-- The database's owner restores the lease, and runs scripts over all sequences.
ALTER SEQUENCE idgen_lease OWNER TO pg_database_owner;
ALTER SEQUENCE idgen_lease_own OWNER TO pg_database_owner;
-- A grant in an extension's script makes the privileges as they stand the initial ones. Otherwise
-- every dump would list the change of owner.
GRANT ALL ON SEQUENCE idgen_lease, idgen_lease_own TO pg_database_owner;

-- Before PostgreSQL 17, initial privileges outlive a dropped role, and a dump that names it does
-- not restore. So they name no role that can be dropped, whatever the default privileges are.
UPDATE pg_catalog.pg_init_privs
SET initprivs = '{pg_database_owner=rwU/pg_database_owner, =r/pg_database_owner}'
WHERE classoid = 'pg_catalog.pg_class'::regclass::oid
    AND objoid IN ('idgen_lease'::regclass::oid, 'idgen_lease_own'::regclass::oid)
    AND pg_catalog.current_setting('server_version_num')::integer < 170000;

-- A script that multiplies every sequence must not fail on these. RESTART gives 1, so that it does
-- not pass for a database that has no lease yet.
ALTER SEQUENCE idgen_lease NO MAXVALUE START 1;
ALTER SEQUENCE idgen_lease_own NO MAXVALUE;
COMMENT ON SEQUENCE idgen_lease_own IS 'Internal: tells a restore of the lease from a tool';

-- The record: the lease as only idgen writes it, with the clock's highest reading by then. The
-- library changes its one row in place, as it does a sequence's, so it has a sequence's types.
-- `updated` says whether sessions on 0.1.0 may write the sequences. It is false only in a fresh
-- install, which has just set idgen_lease_own to zero.
--
-- It is a materialized view because no publication copies one, and no script can truncate it,
-- delete from it or make it unlogged. A script can refresh it, and that gives the same row again.
CREATE FUNCTION idgen_internal.lease_row(OUT until bigint, OUT clock bigint, OUT updated boolean)
    RETURNS SETOF record LANGUAGE sql VOLATILE PARALLEL UNSAFE AS 'TABLE idgen_internal.lease';
COMMENT ON FUNCTION idgen_internal.lease_row() IS 'Internal: lets the record read itself';

CREATE MATERIALIZED VIEW idgen_internal.lease USING heap AS
SELECT coalesce(old.until, spare.last_value) AS until, coalesce(old.clock, 0) AS clock,
       coalesce(old.updated, NOT spare.is_called OR spare.last_value <> 0) AS updated
FROM idgen_lease_own AS spare LEFT JOIN idgen_internal.lease_row() AS old ON true
WITH NO DATA;
COMMENT ON MATERIALIZED VIEW idgen_internal.lease IS 'Internal: the lease, out of reach of tools';
REFRESH MATERIALIZED VIEW idgen_internal.lease;
CREATE UNIQUE INDEX lease_key ON idgen_internal.lease (updated);
COMMENT ON INDEX idgen_internal.lease_key IS 'Internal: lets REFRESH CONCURRENTLY work';
ALTER MATERIALIZED VIEW idgen_internal.lease OWNER TO pg_database_owner;

-- Scripts pass over a sequence that was never used, and this one must show what they do.
SELECT pg_catalog.setval('idgen_lease_own', 0) FROM idgen_lease_own WHERE NOT is_called;

-- Lets COPY batch rows whose keys come from a generator, and makes idgen_snowflake() cheaper to set
-- up. COPY also runs the generator through it, which is why it is STABLE. Its symbol is one that
-- the library of 0.1.0 has too.
CREATE FUNCTION idgen_internal.generator_support(request internal) RETURNS internal
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_is_uuidv7_support';
COMMENT ON FUNCTION idgen_internal.generator_support(internal) IS
    'Internal: plans a call to a generator';

ALTER FUNCTION idgen_uuidv7() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv7(interval) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv7_at(timestamptz) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_ulid() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_ulid_at(timestamptz) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_snowflake(integer, text) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv1() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv4() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv6() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_typeid(text) SUPPORT idgen_internal.generator_support;

-- Polling. The planner inlines idgen_settled as it does idgen_within. A parallel worker would work
-- out a time of its own, so only the leader may ask.

CREATE FUNCTION idgen_settled_until() RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_settled_until() IS
    'the time before which this statement sees every row that will ever have such an ID';

CREATE FUNCTION idgen_internal.snowflakes_settled_until() RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED
    AS 'MODULE_PATHNAME', 'idgen_snowflakes_settled_until';
COMMENT ON FUNCTION idgen_internal.snowflakes_settled_until() IS
    'Internal: idgen_settled_until for Snowflakes alone, which may lead the other kinds';

CREATE FUNCTION idgen_internal.first_unsettled() RETURNS ulid
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idgen_first_unsettled';
COMMENT ON FUNCTION idgen_internal.first_unsettled() IS
    'Internal: the lowest 128-bit ID that is not settled, or an error without cluster ordering';

CREATE FUNCTION idgen_settled(id uuid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN id < idgen_internal.first_unsettled()::uuid;
COMMENT ON FUNCTION idgen_settled(uuid) IS 'whether no row with a lower UUIDv7 can still appear';

CREATE FUNCTION idgen_settled(id ulid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN id < idgen_internal.first_unsettled();
COMMENT ON FUNCTION idgen_settled(ulid) IS 'whether no row with a lower ULID can still appear';

CREATE FUNCTION idgen_settled(id bigint, layout text DEFAULT 'twitter') RETURNS boolean
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN id < idgen_snowflake_min(idgen_internal.snowflakes_settled_until(), layout);
COMMENT ON FUNCTION idgen_settled(bigint, text) IS
    'whether no row with a lower Snowflake can still appear';

-- Public IDs that show no time.

CREATE FUNCTION idgen_conceal(id uuid, key bytea) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_conceal_uuid';
COMMENT ON FUNCTION idgen_conceal(uuid, bytea) IS 'a UUIDv7 as a version 4 that shows no time';

CREATE FUNCTION idgen_reveal(id uuid, key bytea) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_reveal_uuid';
COMMENT ON FUNCTION idgen_reveal(uuid, bytea) IS 'the reverse of idgen_conceal';

CREATE FUNCTION idgen_conceal(id bigint, key bytea) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_conceal_bigint';
COMMENT ON FUNCTION idgen_conceal(bigint, bytea) IS
    'a Snowflake or serial key as a number that shows no time or order';

CREATE FUNCTION idgen_reveal(id bigint, key bytea) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_reveal_bigint';
COMMENT ON FUNCTION idgen_reveal(bigint, bytea) IS 'the reverse of idgen_conceal';

-- Has these conditions inlined whatever their arguments cost, and also through a cast from uuid.
-- The symbol is one that the library of 0.1.0 has too.
CREATE FUNCTION idgen_internal.inline_support(request internal) RETURNS internal
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_is_uuidv7_support';
COMMENT ON FUNCTION idgen_internal.inline_support(internal) IS
    'Internal: plans a condition on an ID as its comparisons';

ALTER FUNCTION idgen_within(uuid, tstzrange) SUPPORT idgen_internal.inline_support;
ALTER FUNCTION idgen_within(ulid, tstzrange) SUPPORT idgen_internal.inline_support;
ALTER FUNCTION idgen_within(bigint, tstzrange, text) SUPPORT idgen_internal.inline_support;
ALTER FUNCTION idgen_settled(ulid) SUPPORT idgen_internal.inline_support;

-- NanoIDs and KSUIDs, which are kept as text.

CREATE FUNCTION idgen_nanoid(
    size integer DEFAULT 21,
    alphabet text DEFAULT 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-')
    RETURNS text
    LANGUAGE c VOLATILE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_nanoid(integer, text) IS 'a new NanoID: random characters, and no time';

CREATE FUNCTION idgen_ksuid() RETURNS text
    LANGUAGE c VOLATILE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_ksuid() IS 'a new KSUID, dated to the second';

ALTER FUNCTION idgen_nanoid(integer, text) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_ksuid() SUPPORT idgen_internal.generator_support;

COMMENT ON FUNCTION idgen_timestamp(text) IS 'the time in an ID held as text, else NULL';

CREATE FUNCTION idgen_typeid_uuid(id text, prefix text) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_typeid_uuid_of_type';
COMMENT ON FUNCTION idgen_typeid_uuid(text, text) IS
    'the UUID in a TypeID, or an error if it has another prefix';

CREATE FUNCTION idgen_typeid_is_valid(id text, prefix text DEFAULT NULL) RETURNS boolean
    LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_typeid_is_valid(text, text) IS
    'whether text is a TypeID, and has the prefix if one is given';

CREATE FUNCTION idgen_timestamp_us(id uuid) RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_timestamp_us(uuid) IS
    'the time in a UUIDv7 to the microsecond, else NULL';

-- No index can serve this one, because the text may be of any kind and spelling.
CREATE FUNCTION idgen_within(id text, during tstzrange) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_text_within';
COMMENT ON FUNCTION idgen_within(text, tstzrange) IS
    'whether an ID held as text is dated within a period';
-- Drops the installed planners' helpers, so that the current ones can take their place. In 0.1.0
-- they are named idgen_plan_*, and later plan_*.
--
-- There is no CASCADE. If a user's object depends on a helper, the update fails and names it.
DO $$
DECLARE
    script_path constant text := pg_catalog.current_setting('search_path');
    statement text;
BEGIN
    -- This runs as a superuser, and others may have put functions into the extension's schema.
    SET LOCAL search_path = pg_catalog, pg_temp;
    FOR statement IN
        SELECT format('DROP %s %s', o.type, string_agg(o.identity, ', '))
        FROM pg_extension AS e
        JOIN pg_depend AS d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
        LEFT JOIN pg_proc AS f ON (f.tableoid, f.oid) = (d.classid, d.objid)
        LEFT JOIN pg_type AS t ON (t.tableoid, t.oid) = (d.classid, d.objid),
        pg_identify_object(d.classid, d.objid, 0) AS o
        WHERE e.extname = 'idgen' AND coalesce(f.proname, t.typname) ~ '^(idgen_)?plan_'
        GROUP BY o.type
        ORDER BY o.type = 'type'
    LOOP
        EXECUTE statement;
    END LOOP;
    PERFORM set_config('search_path', script_path, true);
END
$$;
-- The steps of a plan, and the refusal to make one.
--
-- These rules hold for all the planners' objects:
-- * Each is named idgen_internal.plan_*, and an upgrade drops whatever has such a name.
-- * A function that returns steps returns them in order: by ORDER BY, or by one RETURN after
--   another. A caller that joins them to other rows keeps that order by WITH ORDINALITY.
-- * They rely on the search_path that api.sql sets, under which the server prints every name with
--   its schema.
-- * No step calls one of them, because users keep plans in files and run them under later versions.
-- * Their bodies are strings. A BEGIN ATOMIC body would be bound to this server version's catalogs,
--   and could stop pg_upgrade.

CREATE TYPE idgen_internal.plan_step AS (sql text, lock text, rewrites boolean, note text);
COMMENT ON TYPE idgen_internal.plan_step IS 'Internal: one step of a plan';

CREATE FUNCTION idgen_internal.plan_exclusive(sql text, note text, rewrites boolean DEFAULT false)
    RETURNS idgen_internal.plan_step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT sql, 'ACCESS EXCLUSIVE', rewrites, note
$$;
COMMENT ON FUNCTION idgen_internal.plan_exclusive IS
    'Internal: a step that blocks readers and writers';

CREATE FUNCTION idgen_internal.plan_light(sql text, note text, lock text DEFAULT 'none')
    RETURNS idgen_internal.plan_step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT sql, lock, false, note
$$;
COMMENT ON FUNCTION idgen_internal.plan_light IS 'Internal: a step with a weaker lock';

CREATE FUNCTION idgen_internal.plan_quote_body(body text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT tag || body || tag
    FROM generate_series(0, length(body)) AS n, concat('$idgen', nullif(n, 0), '$') AS tag
    WHERE strpos(body || '$', tag) = 0
    LIMIT 1
$$;
COMMENT ON FUNCTION idgen_internal.plan_quote_body IS
    'Internal: code in dollar quotes that no name in it can end';

CREATE FUNCTION idgen_internal.plan_require(holds boolean, message text, hint text DEFAULT NULL)
    RETURNS void LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF holds THEN
        RETURN;
    ELSIF hint IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = message;
    END IF;
    RAISE invalid_parameter_value USING MESSAGE = message, HINT = hint;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_require IS 'Internal: refuses a bad argument';
-- The names that a plan uses, and those that it makes up.

-- Looked up each time, because a schema can be renamed.
CREATE FUNCTION idgen_internal.plan_home() RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT extnamespace::regnamespace::text FROM pg_extension WHERE extname = 'idgen'
$$;
COMMENT ON FUNCTION idgen_internal.plan_home IS 'Internal: the extension''s schema, quoted';

CREATE FUNCTION idgen_internal.plan_name(base text, suffix text) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT left(base, n) || suffix
    FROM generate_series(length(base), 0, -1) AS n
    WHERE octet_length(left(base, n) || suffix) <= current_setting('max_identifier_length')::integer
    LIMIT 1
$$;
COMMENT ON FUNCTION idgen_internal.plan_name IS
    'Internal: base and suffix, with the base cut so that the name fits';

CREATE FUNCTION idgen_internal.plan_free_name(tbl regclass, label text, nth bigint) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT candidate
    FROM (
        SELECT format('%s.%I', relnamespace::regnamespace, idgen_internal.plan_name(
            relname::text, concat(label, '_' || nullif(generate_series(1, 1000000), 1))))
        FROM pg_class WHERE oid = tbl
    ) AS names (candidate)
    WHERE to_regclass(candidate) IS NULL AND to_regtype(candidate) IS NULL
    OFFSET nth - 1 LIMIT 1
$$;
COMMENT ON FUNCTION idgen_internal.plan_free_name IS
    'Internal: the nth free name beside a table, quoted and with its schema';
-- Reading the SQL that the server prints.

CREATE FUNCTION idgen_internal.plan_masked(printed text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT string_agg(coalesce(repeat('_', length(part[1])), part[2]), '' ORDER BY place)
    FROM regexp_matches(printed, '(''[^'']*''|"[^"]*")|([^''"]+)', 'g')
        WITH ORDINALITY AS parts (part, place)
$$;
COMMENT ON FUNCTION idgen_internal.plan_masked IS
    'Internal: SQL with its strings and quoted names blanked out, and all else in its place';

CREATE FUNCTION idgen_internal.plan_arguments(expression text, callee text) RETURNS text[]
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    WITH call AS (
        SELECT substr(expression, nullif(strpos(expression, callee || '('), 0) + length(callee))
            AS rest
    ), letters AS (
        SELECT letter, place::integer,
               sum((letter IN ('(', '['))::integer - (letter IN (')', ']'))::integer)
                   OVER (ORDER BY place) AS depth
        FROM call, string_to_table(idgen_internal.plan_masked(rest), NULL)
            WITH ORDINALITY AS split (letter, place)
    ), cuts AS (
        SELECT lag(place) OVER (ORDER BY place) + 1 AS start, place FROM letters
        WHERE (letter, depth) IN (('(', 1), (',', 1), (')', 0))
            AND place <= (SELECT min(place) FROM letters WHERE depth = 0)
    )
    SELECT array_agg(trim(substr(rest, start, place - start)) ORDER BY place)
    FROM call, cuts WHERE start IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_arguments IS
    'Internal: the arguments of an expression''s first call of a function, or NULL if it has none';

CREATE FUNCTION idgen_internal.plan_word(name text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT '(?<!\w)' || regexp_replace(replace(name, '"', '""'), '\W', '\\\&', 'g') || '(?!\w)'
$$;
COMMENT ON FUNCTION idgen_internal.plan_word IS 'Internal: a pattern for a name in SQL';

-- The first test spares most calls the pattern, of which the server keeps only a few compiled.
CREATE FUNCTION idgen_internal.plan_mentions(code text, name text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT strpos(lower(code), lower(replace(name, '"', '""'))) > 0
        AND code ~* idgen_internal.plan_word(name)
$$;
COMMENT ON FUNCTION idgen_internal.plan_mentions IS 'Internal: whether some code holds a name';
-- The kinds of ID. All that the planners know about a kind is its row in plan_kinds().
--
-- Keys travel as text, so that one set of functions serves every type.

CREATE TYPE idgen_internal.plan_kind AS (
    name text,
    type regtype,
    -- NULL for a kind that has no layouts.
    layout text,

    -- Functions in the extension's schema: the default, and the one that makes a key from a time
    -- and a number. The second is NULL if an integer key keeps its values.
    generator text,
    rekeyer text,
    -- Other types that can hold keys of this kind.
    converts regtype[],
    -- What to tell a user whose stored keys stay as they are. NULL if there is nothing to add.
    caution text,

    -- SQL expressions. In each, %1$s is the extension's schema, $1 the input and $2 the layout.
    first_key text,  -- the smallest key of a time, or the nearest key if none has that time
    last_key text,   -- the largest
    exact_key text,  -- any key of a time, or an error if none has it
    next_key text,   -- a key that the generator could make at a time, or the error that it gives
    key_time text,   -- the time of a partition's bound

    -- A condition that finds rows whose key holds no real time, besides those dated near the epoch.
    -- %2$I is the column. If the second is not NULL, the condition counts only in a table that also
    -- has a key dated that far ahead.
    timeless text,
    timeless_beside interval
);
COMMENT ON TYPE idgen_internal.plan_kind IS 'Internal: a kind of ID';

CREATE FUNCTION idgen_internal.plan_kinds(layout text) RETURNS SETOF idgen_internal.plan_kind
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3 AS $$
    SELECT 'uuidv7' AS name,
           'uuid'::regtype AS type,
           NULL AS layout,
           'idgen_uuidv7' AS generator,
           'idgen_uuidv7_from' AS rekeyer,
           '{text, varchar, bpchar}'::regtype[] AS converts,
           'Old rows keep their keys. Those of version 4 carry no time: idgen_timestamp gives NULL '
           'for them, idgen_within leaves them out, and they sort among the new keys.' AS caution,
           '%1$s.idgen_uuidv7_min($1)' AS first_key,
           '%1$s.idgen_uuidv7_max($1)' AS last_key,
           '%1$s.idgen_uuidv7_from($1, 0::bigint)' AS exact_key,
           '%1$s.idgen_uuidv7_min($1)' AS next_key,
           -- Read as a ULID, because other tools leave the version out of their bounds.
           '%1$s.idgen_timestamp($1::%1$s.ulid)' AS key_time,
           'NOT %1$s.idgen_is_uuidv7(%2$I)' AS timeless,
           NULL::interval AS timeless_beside
    UNION ALL
    SELECT 'ulid' AS name,
           format('%s.ulid', idgen_internal.plan_home())::regtype AS type,
           NULL AS layout,
           'idgen_ulid' AS generator,
           'idgen_ulid_from' AS rekeyer,
           '{uuid, bytea, text, varchar, bpchar}' AS converts,
           'Old rows keep their keys. A random UUID among them reads as a ULID of a meaningless '
           'time, and most such keys sort after the new ones.' AS caution,
           '%1$s.idgen_ulid_min($1)' AS first_key,
           '%1$s.idgen_ulid_max($1)' AS last_key,
           '%1$s.idgen_ulid_from($1, 0::bigint)' AS exact_key,
           '%1$s.idgen_ulid_min($1)' AS next_key,
           '%1$s.idgen_timestamp($1::%1$s.ulid)' AS key_time,
           -- A ULID has no version. But random UUIDs that were cast to ULIDs give themselves away,
           -- as 99% of them are dated far in the future.
           '%1$s.idgen_uuid_version(%2$I::uuid) = 4' AS timeless,
           '10 years' AS timeless_beside
    UNION ALL
    SELECT 'snowflake' AS name,
           'bigint'::regtype AS type,
           layout,
           'idgen_snowflake' AS generator,
           NULL AS rekeyer,
           '{}' AS converts,
           'New keys will exceed every stored one. Old serial values carry no time.' AS caution,
           '%1$s.idgen_snowflake_min($1, $2)' AS first_key,
           '%1$s.idgen_snowflake_max($1, $2)' AS last_key,
           '%1$s.idgen_snowflake_from($1, 0, 0, $2)' AS exact_key,
           '%1$s.idgen_snowflake_from($1, %1$s.idgen_node_id(), 0, $2)' AS next_key,
           'CASE WHEN $1::bigint <= %1$s.idgen_snowflake_max(timestamptz ''infinity'', $2) '
           'THEN %1$s.idgen_timestamp($1::bigint, $2) ELSE ''infinity'' END' AS key_time,
           'false' AS timeless,
           NULL AS timeless_beside
$$;
COMMENT ON FUNCTION idgen_internal.plan_kinds IS 'Internal: the table of kinds';

CREATE FUNCTION idgen_internal.plan_in_uuid(kind idgen_internal.plan_kind)
    RETURNS idgen_internal.plan_kind LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    kind.type := 'uuid';
    kind.first_key := kind.first_key || '::uuid';
    kind.last_key := kind.last_key || '::uuid';
    kind.exact_key := kind.exact_key || '::uuid';
    kind.next_key := kind.next_key || '::uuid';
    RETURN kind;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_in_uuid IS 'Internal: a kind, as a uuid column holds it';

-- Takes one of a kind's four expressions for a key.
CREATE FUNCTION idgen_internal.plan_key_at(expression text, at timestamptz, layout text)
    RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key text;
BEGIN
    EXECUTE 'SELECT ' || format(expression, idgen_internal.plan_home()) INTO key USING at, layout;
    RETURN key;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_key_at IS 'Internal: a key for a time';

CREATE FUNCTION idgen_internal.plan_first_key(kind idgen_internal.plan_kind, at timestamptz)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_key_at(kind.first_key, at, kind.layout)
$$;
COMMENT ON FUNCTION idgen_internal.plan_first_key IS 'Internal: a time''s first key';

CREATE FUNCTION idgen_internal.plan_key_time(kind idgen_internal.plan_kind, key text)
    RETURNS timestamptz LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    at timestamptz;
BEGIN
    IF key = 'MINVALUE' OR key LIKE '-%' THEN
        RETURN '-infinity';
    ELSIF key = 'MAXVALUE' THEN
        RETURN 'infinity';
    END IF;
    EXECUTE 'SELECT ' || format(kind.key_time, idgen_internal.plan_home())
    INTO at USING key, kind.layout;
    RETURN at;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_key_time IS 'Internal: the time of a bound';

-- Even a kind that ignores the layout refuses a wrong one.
CREATE FUNCTION idgen_internal.plan_check_layout(layout text) RETURNS void
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    PERFORM idgen_internal.plan_first_key(kind, 'epoch')
    FROM idgen_internal.plan_kinds(layout) AS kind WHERE kind.layout IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_layout IS 'Internal: refuses a bad layout';
-- Writing and reading a column's default.

CREATE FUNCTION idgen_internal.plan_default(tbl regclass, col name) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT pg_get_expr(adbin, adrelid)
    FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    WHERE adrelid = tbl AND attname = col
$$;
COMMENT ON FUNCTION idgen_internal.plan_default IS 'Internal: a column''s default';

CREATE FUNCTION idgen_internal.plan_default_for(kind idgen_internal.plan_kind) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT format('%s.%s(%s)', idgen_internal.plan_home(), kind.generator,
                  CASE WHEN kind.layout <> 'twitter' THEN format('layout => %L', kind.layout) END)
$$;
COMMENT ON FUNCTION idgen_internal.plan_default_for IS 'Internal: the default that makes a kind';

-- No row if the default does not call the generator. The layout is NULL unless it is a constant:
-- to evaluate anything else would run the table owner's code as whoever makes a plan.
CREATE FUNCTION idgen_internal.plan_default_layout(
    tbl regclass, col name, kind idgen_internal.plan_kind)
    RETURNS TABLE (layout text, is_ours boolean) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN given IS NULL THEN 'twitter'
               ELSE substring(given FROM '^\(*''([^'']*)''::[a-z ]+(?:\)::[a-z ]+)*$') END, true
    FROM idgen_internal.plan_arguments(idgen_internal.plan_default(tbl, col),
             format('%s.%s', idgen_internal.plan_home(), kind.generator)) AS arguments
    LEFT JOIN LATERAL (
        SELECT regexp_replace(argument, '^layout => ', '')
        FROM unnest(arguments) WITH ORDINALITY AS a (argument, place)
        WHERE argument ~ '^layout => ' OR (place = 2 AND argument !~ '^node => ')
    ) AS found (given) ON true
    WHERE arguments IS NOT NULL
    UNION ALL
    SELECT 'pgedge', false
    WHERE kind.layout IS NOT NULL
        AND idgen_internal.plan_default(tbl, col) ~ '^snowflake\.nextval\('
$$;
COMMENT ON FUNCTION idgen_internal.plan_default_layout IS
    'Internal: the layout in which a column''s default makes a kind';

-- Two layouts are the same if they give a time the same IDs.
CREATE FUNCTION idgen_internal.plan_has_layout(kind idgen_internal.plan_kind, layout text)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_key_at(kind.last_key, now(), kind.layout)
        = idgen_internal.plan_key_at(kind.last_key, now(), layout)
$$;
COMMENT ON FUNCTION idgen_internal.plan_has_layout IS
    'Internal: whether a kind has a layout, or NULL if that layout is not known';

-- In another layout, today's keys could pass for years old. One that the default computes is taken
-- on trust, unless the caller may merely have left the argument out.
CREATE FUNCTION idgen_internal.plan_check_default_layout(
    tbl regclass, col name, kind idgen_internal.plan_kind)
    RETURNS void LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_require(
        coalesce(idgen_internal.plan_has_layout(kind, layout), kind.layout <> 'twitter'),
        coalesce(format('the keys of %s have layout ', tbl) || quote_literal(layout)
                     || format(', not %L', kind.layout),
                 format('cannot tell the layout of the keys of %s', tbl)),
        coalesce('Pass layout => ' || quote_literal(layout) || '.', format(
            'Pass the layout that their default, %s, computes. If that is twitter, pass %L.',
            idgen_internal.plan_default(tbl, col), 'twitter, tick=1ms')))
    FROM idgen_internal.plan_default_layout(tbl, col, kind)
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_default_layout IS
    'Internal: refuses a layout that is not that of a column''s default';

CREATE FUNCTION idgen_internal.plan_default_makes(
    tbl regclass, col name, kind idgen_internal.plan_kind)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM idgen_internal.plan_default_layout(tbl, col, kind)
        WHERE starts_with(idgen_internal.plan_default(tbl, col),
                          format('%s.%s(', idgen_internal.plan_home(), kind.generator))
            AND idgen_internal.plan_has_layout(kind, layout) IS NOT FALSE)
$$;
COMMENT ON FUNCTION idgen_internal.plan_default_makes IS
    'Internal: whether a column''s default is a kind''s generator, on whichever node';
-- A table's partitions, and their bounds.

CREATE FUNCTION idgen_internal.plan_tree(tbl regclass)
    RETURNS TABLE (member regclass, parent regclass, depth integer)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH RECURSIVE tree (member, parent, depth) AS (
        SELECT tbl, NULL::regclass, 0
        UNION ALL
        SELECT c.oid::regclass, tree.member, tree.depth + 1
        FROM tree
        JOIN pg_inherits AS i ON i.inhparent = tree.member
        JOIN pg_class AS c ON c.oid = i.inhrelid AND c.relispartition
    )
    SELECT * FROM tree
$$;
COMMENT ON FUNCTION idgen_internal.plan_tree IS 'Internal: a table and its partitions';

CREATE FUNCTION idgen_internal.plan_key_rank(key text) RETURNS bytea
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT convert_to(CASE
        WHEN key = 'MINVALUE' OR key LIKE '-%' THEN ''
        WHEN key = 'MAXVALUE' THEN '~'
        ELSE lpad(key, 36, '0')
    END, 'UTF8')
$$;
COMMENT ON FUNCTION idgen_internal.plan_key_rank IS 'Internal: sorts as bounds of one type do';

CREATE FUNCTION idgen_internal.plan_bounds(tbl regclass)
    RETURNS TABLE (partition regclass, low text, high text)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT c.oid::regclass, bounds[1], bounds[2]
    FROM pg_inherits AS i
    JOIN pg_class AS c ON c.oid = i.inhrelid,
    regexp_match(translate(pg_get_expr(c.relpartbound, c.oid), '''', ''),
                 '^FOR VALUES FROM \((.*)\) TO \((.*)\)$') AS bounds
    WHERE i.inhparent = tbl
$$;
COMMENT ON FUNCTION idgen_internal.plan_bounds IS
    'Internal: the bounds of each partition, NULL for the default one';
-- Who may use what is in idgen_internal. api.sql runs this once it all exists.

-- The helpers run as their caller, so they are open to all, whatever the default privileges are.
-- Grants to single roles are taken away. Those would put the helpers' names into dumps, which a
-- later version could not restore. And before PostgreSQL 17 they would outlive a dropped role.
CREATE FUNCTION idgen_internal.plan_set_privileges() RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    o record;
BEGIN
    FOR o IN
        SELECT name, privilege, (
            SELECT string_agg(DISTINCT grantee::regrole::text, ', ') FROM aclexplode(acl)
            WHERE grantee NOT IN (0, owner)) AS roles
        FROM (
            SELECT 'SCHEMA idgen_internal', 'USAGE', nspacl, nspowner
            FROM pg_namespace WHERE nspname = 'idgen_internal'
            UNION ALL
            SELECT 'ROUTINE ' || oid::regprocedure, 'EXECUTE', proacl, proowner
            FROM pg_proc WHERE pronamespace = 'idgen_internal'::regnamespace
            UNION ALL
            SELECT 'TABLE ' || oid::regclass, 'SELECT', relacl, relowner
            FROM pg_class WHERE relnamespace = 'idgen_internal'::regnamespace AND relkind = 'm'
        ) AS objects (name, privilege, acl, owner)
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', o.name, concat_ws(', ', 'PUBLIC', o.roles));
        EXECUTE format('GRANT %s ON %s TO PUBLIC', o.privilege, o.name);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_set_privileges IS 'Internal: opens the helpers to all';
-- The step that takes all of a plan's locks before anything changes.
--
-- Writers lock tables in any order, so no order of ours is safe. Instead an attempt that holds a
-- lock ends, and releases it, before a writer that waits for it would look for a deadlock.
-- * The lock that stopped an attempt comes first in the next. We hold nothing while we wait for the
--   first, so that wait may grow until it outlasts slow queries and stops an autovacuum.
-- * The time for the other locks is random. Short attempts find a gap between writers sooner.
-- * Every other attempt blocks writes first. That lets a transaction that has written go on to
--   read, or to check a foreign key, but traps one that has read and goes on to write.
-- * An attempt ends at once if the holder of the next lock already waits for us. pg_locks is slow
--   to read, so only the first ten locks are tested, and the busy ones soon gather there.
-- * Once the first wait is as long as it may get, the pause after it grows instead.

-- Those in `readable` stay open to readers. `longest` is an expression for the longest wait.
-- `before` and `work` are PL/pgSQL to run in each attempt, before the locks and under them. A
-- timeout in either also ends the attempt.
CREATE FUNCTION idgen_internal.plan_lock_block(
    relations regclass[], readable regclass[], longest text, before text, work text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format($body$
DECLARE
    wanted regclass[] := ARRAY[%s];
    readable constant regclass[] := %L;
    timeout constant text := current_setting('lock_timeout');
    deadline constant timestamptz := clock_timestamp() + nullif(timeout::interval, '0');
    longest constant interval := %s;
    safe constant interval :=
        least(current_setting('deadlock_timeout')::interval, '1 s', longest) / 2;
    first_wait interval := safe;
    pause interval := '0';
    holder_waits constant text := 'SELECT count(*) > 0 FROM pg_locks WHERE relation = $1 '
        'AND granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))';
    writes_first boolean := false;
    locking boolean := false;
    trapped boolean;
    started timestamptz;
    stop timestamptz;
    next record;
BEGIN
    LOOP
        BEGIN
            started := clock_timestamp();%s
            stop := clock_timestamp() + first_wait;
            -- What LOCK cannot take alone, such as a view, is given to the owner that it has.
            FOR next IN
                SELECT rel, place, row_number() OVER (ORDER BY pass * writes_first::integer, place)
                           = 1 AS is_first,
                       CASE WHEN NOT lockable THEN pg_class.xmin END AS version,
                       format(CASE WHEN lockable THEN 'LOCK ONLY %%s IN %%s MODE'
                                  ELSE 'ALTER TABLE %%s OWNER TO %%3$s' END,
                              rel, mode, relowner::regrole) AS statement
                FROM unnest(wanted) WITH ORDINALITY AS w (rel, place) JOIN pg_class ON oid = rel,
                     CAST(relkind IN ('r', 'p') AND has_table_privilege(rel, 'UPDATE, DELETE')
                          AS boolean) AS lockable,
                     (VALUES (1, 'SHARE ROW EXCLUSIVE'), (2, 'ACCESS EXCLUSIVE')) AS m (pass, mode)
                WHERE CASE WHEN rel = ANY (readable) THEN pass = 1
                          ELSE pass = 2 OR (lockable AND writes_first) END
                ORDER BY pass * writes_first::integer, place
            LOOP
                IF next.place <= 10 THEN
                    EXECUTE holder_waits INTO trapped USING next.rel;
                    IF trapped THEN RAISE lock_not_available; END IF;
                END IF;
                PERFORM set_config('lock_timeout', greatest(1, 1000 * extract(
                    epoch FROM least(stop, deadline) - clock_timestamp()))::text, true);
                locking := true;
                EXECUTE next.statement;
                locking := false;
                -- Its owner may have changed while we waited.
                IF next.version <> (SELECT xmin FROM pg_class WHERE oid = next.rel) THEN
                    RAISE lock_not_available;
                ELSIF next.is_first THEN
                    stop := clock_timestamp() + safe / 500 ^ random();
                END IF;
            END LOOP;%s
            PERFORM set_config('lock_timeout', timeout, true);
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected OR undefined_table THEN
            -- A relation may be renamed while we wait for it.
            IF SQLSTATE = '42P01' AND NOT locking THEN RAISE; END IF;
            locking := false;
            EXECUTE holder_waits INTO trapped USING next.rel;
            IF trapped THEN
                RAISE 'a transaction that uses %% waits for this one', next.rel
                    USING ERRCODE = 'lock_not_available',
                        HINT = 'Run this first in its transaction, or in one of its own.';
            ELSIF clock_timestamp() >= deadline THEN
                RAISE 'could not lock %% within lock_timeout', next.rel
                    USING ERRCODE = 'lock_not_available',
                        HINT = 'Look in pg_locks for a long transaction, or try at a quieter time.';
            ELSIF NOT next.is_first OR clock_timestamp() < stop THEN
                pause := '0';
            ELSIF first_wait < longest THEN
                first_wait := least(first_wait * 3, longest);
            ELSE
                IF pause = '0' THEN RAISE NOTICE 'waiting to lock %%', next.rel; END IF;
                pause := least(pause + longest, longest * 10);
            END IF;
            wanted := next.rel || array_remove(wanted, next.rel);
            writes_first := NOT writes_first;
            PERFORM pg_sleep_for(
                least(clock_timestamp() - started + pause, deadline - clock_timestamp()));
        END;
    END LOOP;
END$body$, string_agg(quote_literal(oid::regclass), ', '
                      ORDER BY relkind IN ('r', 'p'), oid::regclass::text),
           ARRAY(SELECT unnest(readable) EXCEPT SELECT unnest(relations)), longest, before, work)
    FROM pg_class
    WHERE oid = ANY (relations || readable) AND (pg_has_role(relowner, 'USAGE')
        OR (relkind IN ('r', 'p') AND has_table_privilege(oid, 'UPDATE, DELETE')))
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_lock_block IS
    'Internal: PL/pgSQL that locks those of some relations that the caller may lock';

CREATE FUNCTION idgen_internal.plan_lock(relations regclass[], readable regclass[] DEFAULT '{}')
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive('DO ' || idgen_internal.plan_quote_body(block),
        'Takes every lock. While others hold one, it releases the rest and tries again.')
    FROM idgen_internal.plan_lock_block(relations, readable, '''1 hour''', '', '') AS block
    WHERE block IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_lock IS 'Internal: the step that takes a plan''s locks';
-- Running a plan.

-- This keeps the caller's search_path, as a script would. The user's own functions may need it.
CREATE FUNCTION idgen_internal.plan_run(steps idgen_internal.plan_step[])
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET standard_conforming_strings = on AS $$
BEGIN
    FOR sql, lock, rewrites, note, step IN
        SELECT * FROM pg_catalog.unnest(steps) WITH ORDINALITY
    LOOP
        EXECUTE sql;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_run IS 'Internal: runs steps, and returns them numbered';

-- The error is raised anew, or its context would be the whole text of the step.
CREATE FUNCTION idgen_internal.plan_run_lock(step idgen_internal.plan_step[]) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    hint text;
BEGIN
    PERFORM idgen_internal.plan_run(step);
EXCEPTION WHEN lock_not_available THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RAISE lock_not_available USING MESSAGE = SQLERRM, HINT = hint;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_run_lock IS 'Internal: runs the step that takes locks';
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
-- The periods that partitions follow, in the session's TimeZone.

CREATE FUNCTION idgen_internal.plan_check_calendar(
    every interval, since timestamptz, until timestamptz)
    RETURNS void LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    months constant interval := date_trunc('month', every);
    most constant integer := 10000;
    wanted numeric;
BEGIN
    PERFORM idgen_internal.plan_require(
        isfinite(every) AND every >= '1 second' AND date_trunc('second', every) = every
            AND (months = '0' OR months = every),
        format('cannot partition every %L', every),
        'Give whole months or years, or else weeks, days, hours, minutes and whole seconds.');
    PERFORM idgen_internal.plan_require(isfinite(since) AND isfinite(until) AND since <= until,
        format('cannot partition from %L to %L', since, until),
        'Both must be finite, and "since" must not be later than "until".');

    wanted := ceil(extract(epoch FROM until - since) / extract(epoch FROM every));
    PERFORM idgen_internal.plan_require(wanted <= most,
        format('this would take about %s partitions, and the limit is %s', wanted, most),
        'Make "every" longer, or plan for a shorter time.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_calendar IS
    'Internal: refuses a calendar that cannot be planned';

-- Periods count from fixed origins, so that plans made on different days fit together. Months count
-- from January 2000, and all else from a Monday.
CREATE FUNCTION idgen_internal.plan_period_start(every interval, at timestamp) RETURNS timestamp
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
COMMENT ON FUNCTION idgen_internal.plan_period_start IS
    'Internal: the local time at which a period starts';

-- Each period ends where the next begins, so daylight saving can leave no gap and no overlap.
-- Periods that divide an hour follow real time, so that the repeated hour gets its own. Longer ones
-- follow the wall clock. The margin covers a local time that comes twice.
CREATE FUNCTION idgen_internal.plan_periods(every interval, since timestamptz, until timestamptz)
    RETURNS SETOF tstzrange LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH calendar AS (
        SELECT idgen_internal.plan_period_start(every, since::timestamp) AS start,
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
COMMENT ON FUNCTION idgen_internal.plan_periods IS
    'Internal: the calendar periods that cover a span';
-- The steps that create missing partitions.

-- What existing partitions leave of each period. A gap that touches one takes its exact bound.
CREATE FUNCTION idgen_internal.plan_gaps(
    tbl regclass, kind idgen_internal.plan_kind, periods tstzrange[])
    RETURNS TABLE (since timestamptz, until timestamptz, low text, high text)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH existing AS MATERIALIZED (
        SELECT * FROM idgen_internal.plan_spans(tbl, kind) WHERE low IS NOT NULL
    ), gaps AS (
        SELECT period, lower(gap) AS since, upper(gap) AS until
        FROM unnest(periods) AS period,
        LATERAL (
            SELECT array_agg(idgen_internal.plan_key_time(
                kind, idgen_internal.plan_first_key(kind, edge)) ORDER BY edge)
            FROM (VALUES (lower(period)), (upper(period))) AS edges (edge)
        ) AS floored (ticks),
        unnest(multirange(tstzrange(ticks[1], ticks[2]))
               - (SELECT coalesce(range_agg(tstzrange(since, until)), '{}') FROM existing)) AS gap
    )
    SELECT greatest(g.since, lower(g.period)), g.until,
           coalesce(before.high, idgen_internal.plan_first_key(kind, g.since)),
           coalesce(after.low, idgen_internal.plan_first_key(kind, g.until))
    FROM gaps AS g
    LEFT JOIN (SELECT DISTINCT ON (until) until, high FROM existing
               ORDER BY until, idgen_internal.plan_key_rank(high) DESC) AS before
        ON before.until = g.since
    LEFT JOIN (SELECT DISTINCT ON (since) since, low FROM existing
               ORDER BY since, idgen_internal.plan_key_rank(low)) AS after
        ON after.since = g.until
    ORDER BY g.since
$$;
COMMENT ON FUNCTION idgen_internal.plan_gaps IS 'Internal: the bounds of the missing partitions';

CREATE FUNCTION idgen_internal.plan_label(since timestamptz, every interval) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT '_p' || to_char(since, CASE
        WHEN extract(second FROM every) <> 0 THEN 'YYYYMMDD_HH24MISS'
        WHEN date_trunc('day', every) <> every THEN 'YYYYMMDD_HH24MI'
        ELSE 'YYYYMMDD'
    END)
$$;
COMMENT ON FUNCTION idgen_internal.plan_label IS 'Internal: the end of a partition''s name';

CREATE FUNCTION idgen_internal.plan_partition_steps(
    tbl regclass, every interval, since timestamptz, until timestamptz, time_zone text, layout text)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET TimeZone = 'UTC' AS $$
DECLARE
    kind idgen_internal.plan_kind;
    caution text := '';
BEGIN
    PERFORM idgen_internal.plan_require(
        num_nulls(tbl, every, since, until, time_zone, layout) = 0, 'no argument may be NULL');
    -- The SET clause above undoes this on return.
    PERFORM set_config('TimeZone', time_zone, true);
    PERFORM idgen_internal.plan_check_calendar(every, since, until);
    kind := (idgen_internal.plan_range_key(tbl, layout)).kind;
    -- These fail for a time that no key can have.
    PERFORM idgen_internal.plan_key_at(kind.exact_key, edge, kind.layout)
    FROM (VALUES (since), (greatest(since, until - interval '1 microsecond'))) AS edges (edge);

    IF EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = tbl AND partdefid <> 0) THEN
        caution := ' Scans the default partition, and fails if it holds a key of this period.';
    END IF;

    -- Several partitions can have one label, as in the hour that repeats.
    RETURN QUERY
    SELECT step.*
    FROM (
        SELECT gap.*, idgen_internal.plan_free_name(
                   tbl, label, row_number() OVER (PARTITION BY label ORDER BY gap.since)) AS name
        FROM idgen_internal.plan_gaps(
                 tbl, kind, ARRAY(SELECT idgen_internal.plan_periods(every, since, until))) AS gap,
             idgen_internal.plan_label(gap.since, every) AS label
    ) AS missing,
    idgen_internal.plan_exclusive(
        format('CREATE TABLE %s PARTITION OF %s FOR VALUES FROM (%L) TO (%L)',
               missing.name, tbl, missing.low, missing.high),
        format('Holds %s up to %s.%s', missing.since, missing.until, caution)) AS step
    ORDER BY missing.since;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_partition_steps IS
    'Internal: steps that create missing partitions';
-- The steps that detach old partitions.

-- Serial values decode as the format's first moments, so a key of its first day counts as timeless.
CREATE FUNCTION idgen_internal.plan_timeless_test(
    tbl regclass, col name, kind idgen_internal.plan_kind)
    RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    schema constant text := (SELECT typnamespace::regnamespace FROM pg_type WHERE oid = kind.type);
    epoch constant timestamptz
        := idgen_internal.plan_key_time(kind, idgen_internal.plan_first_key(kind, '-infinity'));
    counts boolean := true;
BEGIN
    IF kind.timeless_beside IS NOT NULL THEN
        EXECUTE format('SELECT true FROM %s WHERE %I OPERATOR(%s.>) %L LIMIT 1', tbl, col, schema,
                       idgen_internal.plan_first_key(kind, now() + kind.timeless_beside))
        INTO counts;
    END IF;
    RETURN format('%I OPERATOR(%s.<) %L OR %s', col, schema,
        idgen_internal.plan_first_key(kind, epoch + interval '24 hours'),
        CASE WHEN counts THEN format(kind.timeless, idgen_internal.plan_home(), col)
            ELSE 'false' END);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_timeless_test IS
    'Internal: a condition that finds keys with no real time in them';

CREATE FUNCTION idgen_internal.plan_retention_steps(tbl regclass, before timestamptz, layout text)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    key record;
    cutoff bytea;
    is_timeless text;
    caution text := '';
    old record;
    timeless text;
BEGIN
    PERFORM idgen_internal.plan_require(
        num_nulls(tbl, before, layout) = 0, 'no argument may be NULL');
    key := idgen_internal.plan_range_key(tbl, layout);
    cutoff := idgen_internal.plan_key_rank(idgen_internal.plan_first_key(key.kind, before));
    is_timeless := idgen_internal.plan_timeless_test(tbl, key.col, key.kind);
    IF EXISTS (SELECT FROM pg_constraint WHERE confrelid = tbl) THEN
        caution := ' Fails while a foreign key references one of its rows.';
    END IF;

    FOR old IN
        SELECT * FROM idgen_internal.plan_bounds(tbl)
        WHERE idgen_internal.plan_key_rank(high) <= cutoff
        ORDER BY idgen_internal.plan_key_rank(low)
    LOOP
        EXECUTE format('SELECT %I::text FROM %s WHERE %s LIMIT 1',
                       key.col, old.partition, is_timeless)
        INTO timeless;
        IF timeless IS NOT NULL THEN
            RAISE feature_not_supported USING
                MESSAGE = format('partition %s holds keys with no real time in them',
                    old.partition),
                DETAIL = format('Key %s is a serial value or a random UUID, so its row may be of '
                                'any age.', timeless),
                HINT = 'Move those rows, or detach the partition yourself.';
        END IF;

        RETURN NEXT idgen_internal.plan_exclusive(
            format('ALTER TABLE %s DETACH PARTITION %s', tbl, old.partition),
            format('Holds %s up to %s. It stays as a table, for you to archive or drop.%s',
                   idgen_internal.plan_key_time(key.kind, old.low),
                   idgen_internal.plan_key_time(key.kind, old.high), caution));
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_retention_steps IS
    'Internal: steps that detach old partitions';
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
-- What a migration touches: the columns that change type, and what has to make way for that.

-- The base is the type under any domains.
CREATE TYPE idgen_internal.plan_column AS (
    tbl regclass, col name, attnum smallint, type regtype, base regtype);
COMMENT ON TYPE idgen_internal.plan_column IS 'Internal: a column in a migration';

-- The types are by column number. They are NULL for a view that could not be probed, and the error
-- says why if the view does not fit.
CREATE TYPE idgen_internal.plan_shape AS (rel regclass, types regtype[], error text);
COMMENT ON TYPE idgen_internal.plan_shape IS 'Internal: the types that a relation will have';

CREATE TYPE idgen_internal.plan_job AS (
    key idgen_internal.plan_column,
    kind idgen_internal.plan_kind,
    -- widen keeps integer values, rekey replaces them, convert casts them, keep does nothing.
    method text,
    -- Whether the key gets a new default.
    swaps boolean,
    -- A value that is widened, or goes from uuid to ulid, keeps its hash and its place in a range.
    keeps_values boolean,
    -- The key and all that references it, partitions included, and those of them that change type.
    family idgen_internal.plan_column[],
    columns idgen_internal.plan_column[],
    -- The views to drop and create again, each after those that it uses.
    views regclass[],
    -- One for each table that changes, and one for each of those views. Probing takes locks, so
    -- these are added once the steps are wanted.
    shapes idgen_internal.plan_shape[],
    created_at name,
    -- NULL unless the migration is online. Then it ends the name of all that is made for the work.
    tag text
);
COMMENT ON TYPE idgen_internal.plan_job IS 'Internal: one migration';

CREATE FUNCTION idgen_internal.plan_tag_of(name name) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT substring(name::text FROM 'idgen_[0-9a-f]{6}$')
$$;
COMMENT ON FUNCTION idgen_internal.plan_tag_of IS
    'Internal: the online migration that made an object, or NULL';

CREATE FUNCTION idgen_internal.plan_method(type regtype, kind idgen_internal.plan_kind) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE
        WHEN type = ANY ('{smallint, integer, bigint}'::regtype[]) THEN
            CASE WHEN kind.rekeyer IS NULL THEN 'widen' ELSE 'rekey' END
        WHEN type = kind.type THEN 'keep'
        WHEN type = ANY (kind.converts) THEN 'convert'
    END
$$;
COMMENT ON FUNCTION idgen_internal.plan_method IS
    'Internal: how a type gets to a kind, or NULL if it cannot';

CREATE FUNCTION idgen_internal.plan_type_layers(type regtype) RETURNS SETOF regtype
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
    WITH RECURSIVE layers (layer) AS (
        SELECT type
        UNION ALL
        SELECT typbasetype::regtype FROM layers JOIN pg_type ON oid = layer AND typtype = 'd'
    )
    TABLE layers
$$;
COMMENT ON FUNCTION idgen_internal.plan_type_layers IS
    'Internal: a type and, if it is a domain, the types under it';

CREATE FUNCTION idgen_internal.plan_column_of(tbl regclass, col name)
    RETURNS idgen_internal.plan_column LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT tbl, attname, attnum, atttypid::regtype, layer
    FROM pg_attribute, idgen_internal.plan_type_layers(atttypid) AS layer, pg_type AS t
    WHERE attrelid = tbl AND attname = col AND attnum > 0 AND t.oid = layer AND typtype <> 'd'
$$;
COMMENT ON FUNCTION idgen_internal.plan_column_of IS 'Internal: a column by its name';

-- The copies of a foreign key that the server keeps for partitions are left out.
CREATE FUNCTION idgen_internal.plan_links()
    RETURNS TABLE (fk oid, child regclass, child_att smallint, parent regclass, parent_att smallint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT oid, conrelid::regclass, child_att, confrelid::regclass, parent_att
    FROM pg_constraint, unnest(conkey, confkey) AS pair (child_att, parent_att)
    WHERE contype = 'f' AND conparentid = 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_links IS 'Internal: each pair of columns in a foreign key';

-- A column has one type in a whole partitioned table, even if only one partition has the foreign
-- key.
CREATE FUNCTION idgen_internal.plan_family(key idgen_internal.plan_column)
    RETURNS SETOF idgen_internal.plan_column LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH RECURSIVE family (tbl, col) AS (
        SELECT key.tbl, key.col
        UNION
        SELECT next.*
        FROM family AS f,
        LATERAL (
            SELECT child, c.attname FROM idgen_internal.plan_links()
            JOIN pg_attribute AS c ON (c.attrelid, c.attnum) = (child, child_att)
            JOIN pg_attribute AS p ON (p.attrelid, p.attnum) = (parent, parent_att)
            WHERE parent = f.tbl AND p.attname = f.col
            UNION ALL
            SELECT unnest(ARRAY[inhrelid, inhparent])::regclass, f.col
            FROM pg_inherits JOIN pg_class AS c ON c.oid = inhrelid AND c.relispartition
            WHERE f.tbl IN (inhrelid, inhparent)
        ) AS next
    )
    SELECT c.* FROM family, idgen_internal.plan_column_of(tbl, col) AS c
$$;
COMMENT ON FUNCTION idgen_internal.plan_family IS
    'Internal: a key and every column that leads to it, in partitions too';

CREATE FUNCTION idgen_internal.plan_tables(job idgen_internal.plan_job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT tbl::oid FROM unnest(job.columns)
$$;
COMMENT ON FUNCTION idgen_internal.plan_tables IS 'Internal: the tables that change';

CREATE FUNCTION idgen_internal.plan_is_key(job idgen_internal.plan_job, tbl regclass, col name)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT (coalesce(pg_partition_root(tbl), tbl), col) = ((job.key).tbl, (job.key).col)
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_key IS
    'Internal: whether a column is the key, in its table or in a partition';

CREATE FUNCTION idgen_internal.plan_followers(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_column LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM unnest(job.columns) WHERE NOT idgen_internal.plan_is_key(job, tbl, col)
$$;
COMMENT ON FUNCTION idgen_internal.plan_followers IS
    'Internal: the columns that change besides the key itself';

CREATE FUNCTION idgen_internal.plan_changes(job idgen_internal.plan_job, tbl oid, attnum integer)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (SELECT FROM unnest(job.columns) AS c WHERE c.tbl = $2 AND c.attnum = $3)
$$;
COMMENT ON FUNCTION idgen_internal.plan_changes IS 'Internal: whether a column changes type';

CREATE FUNCTION idgen_internal.plan_parents(job idgen_internal.plan_job)
    RETURNS TABLE (tbl regclass, strategy "char") LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT c.tbl, partstrat
    FROM unnest(job.columns) AS c
    JOIN pg_partitioned_table ON partrelid = c.tbl AND c.attnum = ANY (partattrs)
    WHERE partexprs IS NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_parents IS
    'Internal: the tables whose partition key changes type';

-- New values hash to other partitions, so the rows leave and come back through the root. They wait
-- in an ordinary table, which would outlive a session that broke off.
CREATE FUNCTION idgen_internal.plan_moves(job idgen_internal.plan_job)
    RETURNS TABLE (root regclass, holder text) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT root, idgen_internal.plan_free_name(root, '_moving_' || root::oid, 1::bigint)
    FROM (SELECT DISTINCT pg_partition_root(tbl) FROM idgen_internal.plan_parents(job)
          WHERE NOT job.keeps_values) AS roots (root)
$$;
COMMENT ON FUNCTION idgen_internal.plan_moves IS 'Internal: the tables whose rows change partition';

-- Partitions are detached, which takes all of their table's foreign keys away. A foreign key also
-- goes with its unique index, which may only INCLUDE a changing column.
CREATE FUNCTION idgen_internal.plan_foreign_keys(job idgen_internal.plan_job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT fk FROM idgen_internal.plan_links()
    JOIN pg_constraint ON oid = fk JOIN pg_index ON indexrelid = conindid,
    unnest(indkey) AS indexed
    WHERE (child, child_att) IN (SELECT tbl, attnum FROM unnest(job.columns))
        OR (parent, indexed) IN (SELECT tbl, attnum FROM unnest(job.columns))
        OR ARRAY[child, parent] && ARRAY(
            SELECT tbl FROM unnest(job.columns) JOIN pg_partitioned_table ON partrelid = tbl)
$$;
COMMENT ON FUNCTION idgen_internal.plan_foreign_keys IS
    'Internal: the foreign keys to drop and add again';
-- Turns a planner's arguments into a job.

CREATE FUNCTION idgen_internal.plan_check_key(tbl regclass, col name, created_at name) RETURNS void
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key constant idgen_internal.plan_column := idgen_internal.plan_column_of(tbl, col);
    source record;
BEGIN
    PERFORM idgen_internal.plan_require(
        (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = tbl),
        format('%s is not a table', tbl));
    PERFORM idgen_internal.plan_require(coalesce(pg_partition_root(tbl), tbl) = tbl,
        format('%s is a partition', tbl), format('Migrate %s.', pg_partition_root(tbl)));
    PERFORM idgen_internal.plan_require(key.attnum IS NOT NULL,
        format('%s has no column %I', tbl, col));
    PERFORM idgen_internal.plan_require(
        (SELECT attgenerated = '' FROM pg_attribute WHERE attrelid = tbl AND attnum = key.attnum),
        format('column %I of %s is generated', col, tbl));

    -- The last column in a chain of foreign keys.
    WITH RECURSIVE chain (rel, attnum, depth) AS (
        SELECT member, (idgen_internal.plan_column_of(member, col)).attnum, 0
        FROM idgen_internal.plan_tree(tbl)
        UNION ALL
        SELECT parent, parent_att, depth + 1
        FROM chain JOIN idgen_internal.plan_links() ON (child, child_att) = (rel, attnum)
    ) CYCLE rel, attnum SET is_cycle USING path
    SELECT rel, attname INTO source
    FROM chain JOIN pg_attribute AS a ON (attrelid, a.attnum) = (rel, chain.attnum)
    WHERE depth > 0 ORDER BY depth DESC, rel LIMIT 1;
    PERFORM idgen_internal.plan_require(NOT FOUND,
        format('column %I of %s references %s', col, tbl, source.rel),
        format('Migrate column %s of %s, and this column will follow.',
               quote_ident(source.attname), source.rel));

    IF created_at IS NOT NULL THEN
        PERFORM idgen_internal.plan_require(
            (idgen_internal.plan_column_of(tbl, created_at)).base
                = ANY ('{timestamptz, timestamp, date}'::regtype[]),
            format('%s has no column %I of type timestamptz, timestamp or date', tbl, created_at));
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_key IS 'Internal: refuses a column that is no key';

CREATE FUNCTION idgen_internal.plan_read_job(
    tbl regclass, col name, target text, created_at name, layout text)
    RETURNS idgen_internal.plan_job LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    job idgen_internal.plan_job;
BEGIN
    PERFORM idgen_internal.plan_require(num_nulls(tbl, col, target, layout) = 0,
        'only created_at may be NULL');
    PERFORM idgen_internal.plan_require(bool_or(name = target),
        format('unknown target %L', left(target, 100)),
        format('The targets are %s.', string_agg(name, ', ' ORDER BY name)))
    FROM idgen_internal.plan_kinds(layout);
    PERFORM idgen_internal.plan_check_key(tbl, col, created_at);
    PERFORM idgen_internal.plan_check_layout(layout);

    job.key := idgen_internal.plan_column_of(tbl, col);
    job.kind := (SELECT kind FROM idgen_internal.plan_kinds(layout) AS kind WHERE name = target);
    job.created_at := created_at;
    job.method := idgen_internal.plan_method((job.key).base, job.kind);
    IF job.method IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot migrate column %I of type %s to %s',
                             col, (job.key).type, target),
            HINT = format('That target takes a column of one of these types: %s.', (
                SELECT string_agg(oid::regtype::text, ', ' ORDER BY oid) FROM pg_type
                WHERE typtype = 'b' AND typelem = 0
                    AND idgen_internal.plan_method(oid, job.kind) IS NOT NULL));
    END IF;

    -- Whoever wrote a layout into a default of idgen's may also change it.
    PERFORM idgen_internal.plan_check_default_layout(tbl, col, job.kind)
    FROM idgen_internal.plan_default_layout(tbl, col, job.kind) WHERE NOT is_ours;

    -- A default of ulid values can already be there on a text or uuid column.
    job.swaps := (job.key).base <> (job.kind).type
        OR NOT idgen_internal.plan_default_makes(tbl, col, job.kind);
    job.keeps_values := job.method = 'widen' OR (job.key).base = 'uuid'::regtype;
    job.family := ARRAY(SELECT idgen_internal.plan_family(job.key));
    job.columns := ARRAY(SELECT c FROM unnest(job.family) AS c WHERE c.base <> (job.kind).type);
    job.views := idgen_internal.plan_views_over(
        job.columns, ARRAY(SELECT p.tbl FROM idgen_internal.plan_parents(job) AS p));
    RETURN job;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_read_job IS
    'Internal: checks a request and works out its scope';
-- What depends on the columns that change, or on the relations that have to be made anew.

-- A view over a function that returns a table's rows uses every column. 14 omits that.
CREATE FUNCTION idgen_internal.plan_view_uses() RETURNS TABLE (view oid, used oid, attnum integer)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT v.oid, used, attnum
    FROM pg_class AS v
    JOIN pg_rewrite AS r ON r.ev_class = v.oid AND r.rulename = '_RETURN'
    JOIN pg_depend AS d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid,
    LATERAL (
        SELECT d.refobjid, d.refobjsubid WHERE d.refclassid = 'pg_class'::regclass
        UNION ALL
        SELECT attrelid, attnum
        FROM pg_proc AS f JOIN pg_type AS t ON t.oid = prorettype
        JOIN pg_attribute ON attrelid = typrelid
        WHERE d.refclassid = 'pg_proc'::regclass AND f.oid = d.refobjid
    ) AS uses (used, attnum)
    WHERE used <> v.oid
$$;
COMMENT ON FUNCTION idgen_internal.plan_view_uses IS 'Internal: the columns that each view uses';

CREATE FUNCTION idgen_internal.plan_views_over(
    columns idgen_internal.plan_column[], tables regclass[])
    RETURNS regclass[] LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE uses AS MATERIALIZED (
        SELECT * FROM idgen_internal.plan_view_uses()
    ), found (view, depth) AS (
        SELECT view, 1 FROM uses
        WHERE (used, attnum) IN (SELECT tbl::oid, attnum FROM unnest(columns))
            OR used = ANY (tables)
        UNION
        -- The limit ends the search if views refer to each other in a circle.
        SELECT uses.view, depth + 1 FROM found JOIN uses ON used = found.view WHERE depth < 1000
    )
    SELECT ARRAY(SELECT found.view::regclass FROM found GROUP BY 1 ORDER BY max(depth), 1)
$$;
COMMENT ON FUNCTION idgen_internal.plan_views_over IS
    'Internal: the views that lead to some columns or tables, each after those that it uses';

CREATE FUNCTION idgen_internal.plan_remade(job idgen_internal.plan_job) RETURNS SETOF regclass
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT unnest(job.views) UNION ALL SELECT tbl FROM idgen_internal.plan_parents(job)
$$;
COMMENT ON FUNCTION idgen_internal.plan_remade IS 'Internal: the relations to make anew';

-- Each object depends on column `col` of `rel`, or on a remade relation if `col` is NULL.
CREATE FUNCTION idgen_internal.plan_dependents(job idgen_internal.plan_job)
    RETURNS TABLE (catalog regclass, object oid, attnum integer, rel regclass, col name)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT classid::regclass, objid, objsubid, c.tbl, c.col
    FROM unnest(job.columns) AS c
    JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, c.tbl, c.attnum)
    UNION
    SELECT classid::regclass, objid, objsubid, rel, NULL
    FROM idgen_internal.plan_remade(job) AS rel JOIN pg_class AS c ON c.oid = rel
    JOIN pg_type AS t ON t.oid = c.reltype,
    LATERAL (VALUES (c.tableoid, c.oid), (t.tableoid, t.oid), (t.tableoid, t.typarray))
        AS used (catalog, object)
    JOIN pg_depend ON (refclassid, refobjid) = (used.catalog, used.object)
    WHERE deptype <> 'i'
$$;
COMMENT ON FUNCTION idgen_internal.plan_dependents IS
    'Internal: the objects that depend on what a migration changes';

CREATE FUNCTION idgen_internal.plan_dependents_in(job idgen_internal.plan_job, catalog regclass)
    RETURNS SETOF oid LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT object FROM idgen_internal.plan_dependents(job) AS d WHERE d.catalog = $2
$$;
COMMENT ON FUNCTION idgen_internal.plan_dependents_in IS 'Internal: the dependents of one kind';

-- The catalog records a view's dependencies under its rule.
CREATE FUNCTION idgen_internal.plan_describe(catalog regclass, object oid, attnum integer)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(
        (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite
         WHERE (tableoid, oid, rulename) = (catalog, object, '_RETURN')),
        pg_describe_object(catalog, object, attnum))
$$;
COMMENT ON FUNCTION idgen_internal.plan_describe IS 'Internal: an object as its user knows it';

CREATE FUNCTION idgen_internal.plan_altered(job idgen_internal.plan_job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT member::oid FROM idgen_internal.plan_tree((job.key).tbl)
    UNION SELECT idgen_internal.plan_tables(job)
    UNION SELECT unnest(job.views)::oid
    UNION SELECT conrelid FROM pg_constraint
          WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
    UNION SELECT tgrelid FROM pg_trigger WHERE oid IN (SELECT idgen_internal.plan_triggers(job))
    UNION SELECT polrelid FROM pg_policy
          WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_policy'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_altered IS
    'Internal: the tables and views that a migration alters in any way';
-- The time that each re-keyed row gets. The new keys must keep the old order, so their times may
-- never fall, and a row whose own time does not fit takes its neighbour's.

-- A time without a zone is read in the planning session's, which the plan then states.
CREATE FUNCTION idgen_internal.plan_row_time(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN job.created_at IS NULL THEN 'NULL::timestamptz'
        WHEN (idgen_internal.plan_column_of((job.key).tbl, job.created_at)).base
            = 'timestamptz'::regtype THEN quote_ident(job.created_at)
        ELSE format('%I::timestamp AT TIME ZONE %L', job.created_at, current_setting('TimeZone'))
    END
$$;
COMMENT ON FUNCTION idgen_internal.plan_row_time IS 'Internal: the expression for a row''s time';

-- A longest non-decreasing subsequence, by patience sorting. A plan copies this function, so that
-- it can be stored and run under a later version of idgen.
CREATE FUNCTION idgen_internal.plan_in_order(keys bigint[], times timestamptz[])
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
COMMENT ON FUNCTION idgen_internal.plan_in_order IS
    'Internal: as many keys as can keep their own times';

-- The rows that are in order are anchors, and a row dated after the next anchor is a stray. Without
-- that, one late row would drag all that follow it. The anchors come from an even sample of at most
-- 100,000 rows, so that memory stays flat. A time in the future would sort after new keys.
CREATE FUNCTION idgen_internal.plan_dating(
    job idgen_internal.plan_job, in_order text, now text DEFAULT 'clock_timestamp()',
    wanted text DEFAULT 'old_key IS NOT NULL')
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format($sql$
WITH now AS (
    SELECT %s
), given AS (
    SELECT old_key::bigint, min(at) FILTER (WHERE at BETWEEN 'epoch' AND (TABLE now)) AS own
    FROM (SELECT %I, %s FROM %s) AS source (old_key, at)
    WHERE %s
    GROUP BY old_key
), anchors AS (
    SELECT %s(array_agg(old_key ORDER BY old_key), array_agg(own ORDER BY old_key))
    FROM (SELECT *, row_number() OVER (ORDER BY old_key) AS place
          FROM given WHERE own IS NOT NULL) AS numbered
    WHERE place %% (SELECT count(own) / 100001 + 1 FROM given) = 0
), kept AS (
    SELECT *, CASE WHEN own > min(own) FILTER (WHERE old_key IN (TABLE anchors))
                                       OVER (ORDER BY old_key DESC) THEN NULL ELSE own END AS at
    FROM given
), dated AS (
    SELECT old_key, own, coalesce(
        max(at) OVER (ORDER BY old_key),
        (SELECT at FROM kept WHERE at IS NOT NULL ORDER BY old_key LIMIT 1),
        (TABLE now)) AS at
    FROM kept
)$sql$, now, (job.key).col, idgen_internal.plan_row_time(job), (job.key).tbl, wanted, in_order)
$$;
COMMENT ON FUNCTION idgen_internal.plan_dating IS
    'Internal: a WITH clause whose last query gives each old key, its own time and its new time';
-- Whether an expression or a view will still make sense once its columns have their new type. The
-- server decides: it is asked to parse each over stand-ins that have those types, and no rows.

-- The LIMIT keeps the server from working out expressions for these NULLs.
CREATE FUNCTION idgen_internal.plan_stand_in(shape idgen_internal.plan_shape) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'SELECT '
        || string_agg(format('NULL::%s AS %I', shape.types[attnum], attname), ', ' ORDER BY attnum)
        || ' LIMIT 0'
    FROM pg_attribute
    WHERE attrelid = shape.rel AND attnum > 0 AND NOT attisdropped AND shape.types IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_stand_in IS
    'Internal: a query with the columns that a relation will have';

-- Runs a query that gives one text. Both results are NULL if the stand-ins cannot tell.
CREATE FUNCTION idgen_internal.plan_probe(query text, OUT result text, OUT error text)
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE SET row_security = on AS $$
BEGIN
    EXECUTE query INTO result;
EXCEPTION
    WHEN undefined_function OR ambiguous_function OR datatype_mismatch OR cannot_coerce
        OR data_exception OR check_violation THEN
        -- A stand-in's whole row is a mere record.
        error := CASE WHEN SQLERRM !~ '\mrecord\M' THEN SQLERRM END;
    -- Nor has it a key to group by, system columns, or rows to lock or sample.
    WHEN syntax_error_or_access_rule_violation OR feature_not_supported THEN
        NULL;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_probe IS
    'Internal: a query''s result, or why it does not fit';

-- Lets a probe find idgen's operators, and whatever is in `schemas`. The caller needs a clause that
-- sets search_path: it undoes this on return.
CREATE FUNCTION idgen_internal.plan_widen_path(schemas text DEFAULT NULL) RETURNS text
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT set_config('search_path',
        concat_ws(', ', 'pg_catalog', schemas, idgen_internal.plan_home(), 'pg_temp'), true)
$$;
COMMENT ON FUNCTION idgen_internal.plan_widen_path IS 'Internal: sets the search path for a probe';

CREATE FUNCTION idgen_internal.plan_expression_error(
    shape idgen_internal.plan_shape, expression text, sources text)
    RETURNS text LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
    SELECT idgen_internal.plan_widen_path();
    SELECT error FROM idgen_internal.plan_probe(
        'WITH stand_in AS (' || idgen_internal.plan_stand_in(shape)
        || format(') SELECT ROW(%s)::text FROM %s WHERE false', expression, sources))
$$;
COMMENT ON FUNCTION idgen_internal.plan_expression_error IS
    'Internal: why an expression over one relation will not fit';

-- Only an expression that uses this column alone can be tried.
CREATE FUNCTION idgen_internal.plan_rejects(
    c idgen_internal.plan_column, new_type regtype, key text, expression pg_node_tree,
    is_check boolean)
    RETURNS boolean LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
    SELECT idgen_internal.plan_widen_path();
    SELECT error IS NOT NULL OR (is_check AND result = '(f)')
    FROM idgen_internal.plan_probe(format('SELECT ROW(%s)::text FROM (SELECT %L::%s AS %I) AS t',
        coalesce(pg_get_expr(expression, c.tbl), quote_ident(c.col)), key, new_type, c.col))
$$;
COMMENT ON FUNCTION idgen_internal.plan_rejects IS
    'Internal: whether a check, an index expression or the column''s type fails for a key';

-- A WITH query hides a relation of the same name, provided that the name has no schema. So this
-- also puts those schemas on the path, for the caller to print its SQL with. It gives NULL if one
-- of the relations could not be probed.
CREATE FUNCTION idgen_internal.plan_hide(shapes idgen_internal.plan_shape[], used oid[])
    RETURNS text LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_internal.plan_widen_path(string_agg(relnamespace::regnamespace::text, ', '))
    FROM unnest(shapes) JOIN pg_class ON oid = rel WHERE rel = ANY (used);

    SELECT 'WITH '
        || string_agg(format('%I AS (%s)', relname, idgen_internal.plan_stand_in(shape)), ', ')
    FROM unnest(shapes) AS shape JOIN pg_class ON oid = rel WHERE rel = ANY (used)
    HAVING bool_and(types IS NOT NULL)
$$;
COMMENT ON FUNCTION idgen_internal.plan_hide IS
    'Internal: a WITH clause that puts stand-ins in the place of some relations';

CREATE FUNCTION idgen_internal.plan_view_shape(
    view regclass, shapes idgen_internal.plan_shape[], used oid[])
    RETURNS idgen_internal.plan_shape LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stand_ins constant text := idgen_internal.plan_hide(shapes, used);
BEGIN
    RETURN (
        SELECT ROW(view, result::regtype[], error)::idgen_internal.plan_shape
        FROM idgen_internal.plan_probe(stand_ins || format(
            ' SELECT ARRAY[%s]::oid[]::text FROM (SELECT) AS one_row '
            'LEFT JOIN (SELECT * FROM (%s) AS v WHERE false) AS v ON false',
            (SELECT string_agg(format('pg_typeof(v.%I)', attname), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = view AND attnum > 0),
            rtrim(pg_get_viewdef(view::oid), ';'))));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_view_shape IS
    'Internal: a view''s types over the stand-ins of what it uses';

CREATE FUNCTION idgen_internal.plan_policy_error(policy oid, shapes idgen_internal.plan_shape[])
    RETURNS text LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stand_ins constant text := idgen_internal.plan_hide(shapes, ARRAY(
        SELECT refobjid FROM pg_depend
        WHERE (classid, objid, refclassid)
            = ('pg_policy'::regclass, policy, 'pg_class'::regclass)));
BEGIN
    RETURN (
        SELECT error FROM pg_policy, idgen_internal.plan_probe(stand_ins || format(
            ' SELECT ROW(%s)::text FROM %s WHERE false',
            concat_ws(', ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)),
            polrelid::regclass))
        WHERE oid = policy);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_policy_error IS 'Internal: why a policy will not fit';

CREATE FUNCTION idgen_internal.plan_shapes(job idgen_internal.plan_job)
    RETURNS idgen_internal.plan_shape[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    shapes idgen_internal.plan_shape[] := ARRAY(
        SELECT ROW(t, array_agg(coalesce(new.type, atttypid::regtype) ORDER BY a.attnum), NULL)
            ::idgen_internal.plan_shape
        FROM idgen_internal.plan_tables(job) AS t
        JOIN pg_attribute AS a ON attrelid = t AND a.attnum > 0
        LEFT JOIN (SELECT tbl, attnum, (job.kind).type FROM unnest(job.columns)) AS new
            ON (new.tbl, new.attnum) = (t, a.attnum)
        GROUP BY t);
    v record;
BEGIN
    FOR v IN
        SELECT views.view, array_agg(DISTINCT used) AS used
        FROM unnest(job.views) WITH ORDINALITY AS views (view, place)
        JOIN idgen_internal.plan_view_uses() AS u ON u.view = views.view
        GROUP BY views.view, place ORDER BY place
    LOOP
        shapes := shapes || idgen_internal.plan_view_shape(v.view, shapes, v.used);
    END LOOP;
    RETURN shapes;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_shapes IS
    'Internal: the types that each changing table and view will have';
-- What a migration cannot carry over. Each function lists objects, with the reason.

CREATE TYPE idgen_internal.plan_obstacle AS (
    catalog regclass, object oid, attnum integer, reason text);
COMMENT ON TYPE idgen_internal.plan_obstacle IS 'Internal: an object that stops a migration';

CREATE FUNCTION idgen_internal.plan_table_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT obstacle.*
    FROM idgen_internal.plan_tables(job) AS t JOIN pg_class AS c ON c.oid = t,
    LATERAL (
        SELECT 'pg_class'::regclass, indexrelid, 0, 'is not valid'
        FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid
        WHERE indrelid = t AND NOT indisvalid AND idgen_internal.plan_tag_of(i.relname) IS NULL
        UNION ALL
        SELECT 'pg_class', t, 0,
               format('is in an online migration of the key of %s, which must be finished or '
                      'undone first', proargtypes[0]::regtype)
        FROM pg_trigger, idgen_internal.plan_tag_of(tgname) AS tag JOIN pg_proc ON proname = tag
        WHERE tgrelid = t AND tag <> coalesce(job.tag, '')
        UNION ALL
        SELECT 'pg_class', t, 0, 'is a foreign table' WHERE c.relkind = 'f'
        UNION ALL
        SELECT 'pg_class', t, 0, 'takes its columns from a type' WHERE c.reloftype <> 0
        UNION ALL
        SELECT 'pg_class', heir.oid, 0, format('inherits from %s', inhparent::regclass)
        FROM pg_inherits JOIN pg_class AS heir ON heir.oid = inhrelid
        WHERE t IN (inhrelid, inhparent) AND NOT heir.relispartition
        UNION ALL
        SELECT 'pg_class', objid, objsubid, format('holds whole rows of %s', t::regclass)
        FROM pg_type AS row_type
        JOIN pg_depend ON refclassid = row_type.tableoid AND refobjid IN (row_type.oid, typarray)
        JOIN pg_class AS holder ON (holder.tableoid, holder.oid) = (classid, objid)
        WHERE row_type.oid = c.reltype AND holder.relkind <> 'v' AND holder.oid <> ALL (job.views)
    ) AS obstacle
$$;
COMMENT ON FUNCTION idgen_internal.plan_table_obstacles IS
    'Internal: what stops a table from changing';

CREATE FUNCTION idgen_internal.plan_citus_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        RETURN QUERY SELECT 'pg_class'::regclass, logicalrelid::oid, 0, 'is a Citus table'::text
        FROM pg_dist_partition WHERE logicalrelid IN (SELECT idgen_internal.plan_altered(job));
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_citus_obstacles IS
    'Internal: the tables whose rows are on other servers';

CREATE FUNCTION idgen_internal.plan_column_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, c.tbl::oid, c.attnum::integer, reason
    FROM unnest(job.columns) AS c
    JOIN pg_attribute AS a ON a.attrelid = c.tbl AND a.attnum = c.attnum,
    LATERAL (
        SELECT format('has type %s, which this migration does not convert', c.type)
        WHERE idgen_internal.plan_method(c.base, job.kind) IS DISTINCT FROM job.method
        UNION ALL
        SELECT 'is generated' WHERE a.attgenerated <> ''
        UNION ALL
        SELECT 'is in a partition key whose bounds would lose their meaning'
        FROM pg_depend
        WHERE (classid, objid, objsubid) = ('pg_class'::regclass, c.tbl, c.attnum)
            AND (refobjid, refobjsubid, deptype) = (c.tbl, 0, 'i')
            AND c.tbl NOT IN (SELECT tbl FROM idgen_internal.plan_parents(job)
                              WHERE job.keeps_values OR strategy = 'h')
    ) AS reasons (reason)
    UNION ALL
    SELECT d.classid, d.objid, d.objsubid,
           format('uses sequence %s, which goes with the identity', d.refobjid::regclass)
    FROM pg_depend AS identity
    JOIN pg_depend AS d ON (d.refclassid, d.refobjid) = (identity.classid, identity.objid)
    WHERE job.swaps AND d.deptype = 'n'
        AND (identity.refclassid, identity.refobjid, identity.refobjsubid, identity.deptype)
            = ('pg_class'::regclass, (job.key).tbl, (job.key).attnum, 'i')
    UNION ALL
    SELECT 'pg_class', c.tbl, c.attnum, 'has a default of the old type'
    FROM idgen_internal.plan_followers(job) AS c
    JOIN pg_attribute AS a ON a.attrelid = c.tbl AND a.attnum = c.attnum
    WHERE CASE WHEN a.atthasdef OR a.attidentity <> ''
        THEN job.method <> 'widen'
            AND (c.tbl, c.col) NOT IN (SELECT tbl, col FROM idgen_internal.plan_default_keys(job))
        ELSE (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = c.type) END
$$;
COMMENT ON FUNCTION idgen_internal.plan_column_obstacles IS
    'Internal: what stops a column from changing type';

CREATE FUNCTION idgen_internal.plan_key_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_constraint'::regclass, l.fk, 0,
           format('takes the column''s values from %s', l.parent)
    FROM idgen_internal.plan_links() AS l
    WHERE job.method <> 'widen'
        AND NOT idgen_internal.plan_changes(job, l.parent::oid, l.parent_att::integer)
        AND (l.child, l.child_att) IN (SELECT tbl, attnum FROM unnest(job.columns))
    UNION ALL
    -- PostgreSQL forces the partition key into every primary key, so that much does not count.
    SELECT 'pg_constraint', k.oid, 0, 'is a composite key'
    FROM pg_constraint AS k
    WHERE job.method = 'rekey' AND k.conrelid = (job.key).tbl AND k.contype = 'p'
        AND (job.key).attnum = ANY (k.conkey)
        AND NOT k.conkey <@ ((job.key).attnum || ARRAY(
            SELECT a.attnum
            FROM idgen_internal.plan_tree(k.conrelid::regclass)
            JOIN pg_partitioned_table ON partrelid = member
            JOIN pg_attribute AS part ON part.attrelid = member AND part.attnum = ANY (partattrs)
            JOIN pg_attribute AS a ON a.attrelid = k.conrelid AND a.attname = part.attname))
$$;
COMMENT ON FUNCTION idgen_internal.plan_key_obstacles IS 'Internal: the keys that cannot follow';

-- A foreign key proves nothing unless it is validated, and of one column: a NULL in another column
-- lets any value through. Where the planner may not read, the step that meets such a value fails.
CREATE FUNCTION idgen_internal.plan_orphan_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    c record;
    orphan bigint;
BEGIN
    FOR c IN
        SELECT tbl, attnum, 'holds' AS verb, format('SELECT %I FROM ONLY %s', col, tbl) AS query
        FROM idgen_internal.plan_followers(job) JOIN pg_class ON oid = tbl AND relkind = 'r'
        WHERE job.method = 'rekey' AND idgen_internal.plan_method(base, job.kind) = 'rekey'
            AND idgen_internal.plan_can_read(tbl) AND NOT EXISTS (
                SELECT FROM pg_constraint
                WHERE (conrelid, conkey, contype) = (tbl, ARRAY[attnum], 'f') AND convalidated)
        UNION ALL
        SELECT tbl, attnum, 'has the default', format('SELECT %L::bigint', old_key)
        FROM idgen_internal.plan_default_keys(job)
    LOOP
        EXIT WHEN NOT idgen_internal.plan_can_read((job.key).tbl);
        EXECUTE format('SELECT min(c.key) FROM (%s) AS c (key) '
                       'WHERE NOT EXISTS (SELECT FROM %s AS p WHERE p.%I = c.key)',
                       c.query, (job.key).tbl, (job.key).col)
        INTO orphan;
        RETURN QUERY SELECT 'pg_class'::regclass, c.tbl::oid, c.attnum::integer,
                            format('%s %s, which is no key of %s', c.verb, orphan, (job.key).tbl)
        WHERE orphan IS NOT NULL;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_orphan_obstacles IS
    'Internal: the references that would have no new key to follow';

CREATE FUNCTION idgen_internal.plan_moving_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH moving AS MATERIALIZED (
        SELECT member, depth
        FROM idgen_internal.plan_moves(job), idgen_internal.plan_tree(root)
    )
    SELECT 'pg_constraint'::regclass, oid, 0, 'is not valid, and its table has to be made anew'
    FROM pg_constraint
    WHERE NOT convalidated AND contype <> 'f' AND conrelid IN (
        SELECT member FROM moving UNION SELECT tbl FROM idgen_internal.plan_parents(job))
    UNION ALL
    SELECT 'pg_rewrite', oid, 0, 'would fire for the rows that move'
    FROM pg_rewrite WHERE ev_class IN (SELECT member FROM moving WHERE depth = 0)
    UNION ALL
    SELECT 'pg_constraint', oid, 0, 'involves a single partition, whose rows will move'
    FROM pg_constraint
    WHERE contype = 'f' AND conparentid = 0
        AND ARRAY[conrelid, confrelid] && ARRAY(SELECT member::oid FROM moving WHERE depth > 0)
$$;
COMMENT ON FUNCTION idgen_internal.plan_moving_obstacles IS
    'Internal: what stops the change of a partition key';

-- Whatever depends on a change stops the plan, unless it is of a kind known to survive. What is
-- part of a remade relation, such as an index, comes back with it.
CREATE FUNCTION idgen_internal.plan_dependent_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT catalog, object, d.attnum,
           CASE WHEN col IS NULL THEN format('depends on %s, which has to be made anew', rel)
               ELSE format('depends on column %I of %s', col, rel) END
    FROM idgen_internal.plan_dependents(job) AS d
    WHERE CASE catalog
        WHEN 'pg_trigger'::regclass THEN true
        WHEN 'pg_policy'::regclass THEN true
        WHEN 'pg_publication_rel'::regclass THEN true
        WHEN 'pg_statistic_ext'::regclass THEN true
        WHEN 'pg_constraint'::regclass THEN col IS NOT NULL
            OR (SELECT rel IN (conrelid, confrelid) FROM pg_constraint WHERE oid = object)
        WHEN 'pg_class'::regclass THEN object = ANY (job.views) OR (
            SELECT relkind IN ('i', 'I') OR (relkind = 'S' AND rel <> ALL (job.views))
                OR (relispartition AND d.attnum = 0)
                -- On 14 a generated column depends on its own table.
                OR (oid = rel AND col IS NULL)
            FROM pg_class WHERE oid = object)
        WHEN 'pg_attrdef'::regclass THEN (
            SELECT adrelid = rel AND rel <> ALL (job.views) AND coalesce(col = attname, true)
            FROM pg_attrdef JOIN pg_attribute AS a ON (attrelid, a.attnum) = (adrelid, adnum)
            WHERE oid = object)
        WHEN 'pg_rewrite'::regclass THEN (
            SELECT rulename = '_RETURN' AND ev_class = ANY (job.views)
            FROM pg_rewrite WHERE oid = object)
    END IS NOT TRUE
$$;
COMMENT ON FUNCTION idgen_internal.plan_dependent_obstacles IS
    'Internal: what depends on a change and would not survive';

CREATE FUNCTION idgen_internal.plan_remake_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, v.oid, obstacle.*
    FROM idgen_internal.plan_remade(job) AS rel JOIN pg_class AS v ON v.oid = rel,
    LATERAL (
        SELECT attnum, 'is an identity column of a table that has to be made anew'
        FROM pg_attribute
        WHERE attrelid = v.oid AND attidentity <> '' AND NOT v.relispartition
            AND (attrelid, attnum) <> ((job.key).tbl, (job.key).attnum)
        UNION ALL
        SELECT 0, format('has a grant made by %s, not by its owner', grantor::regrole)
        FROM (SELECT v.relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = v.oid)
            AS lists (acl), aclexplode(acl)
        WHERE grantor <> v.relowner
        UNION ALL
        SELECT 0, 'has a security label'
        FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = v.oid
        UNION ALL
        SELECT 0, 'is temporary' WHERE v.relpersistence = 't'
    ) AS obstacle
$$;
COMMENT ON FUNCTION idgen_internal.plan_remake_obstacles IS
    'Internal: what stops a relation from being dropped and created again';
-- The obstacles that do not fit the new type.

CREATE FUNCTION idgen_internal.plan_index_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, i.indexrelid, 0,
           format('has an operator class or a collation that does not suit type %s',
                  types[k.attnum])
    FROM unnest(job.shapes) JOIN pg_index AS i ON i.indrelid = rel,
    unnest(i.indkey::smallint[], i.indclass::oid[], i.indcollation::oid[])
        AS k (attnum, class, coll)
    JOIN pg_opclass AS old ON old.oid = k.class,
    pg_attribute AS a
    WHERE (a.attrelid, a.attnum) = (rel, k.attnum) AND types[k.attnum] <> a.atttypid
        AND NOT (old.opcdefault AND k.coll = a.attcollation AND EXISTS (
            SELECT FROM pg_opclass
            WHERE opcmethod = old.opcmethod AND opcintype = types[k.attnum] AND opcdefault))
$$;
COMMENT ON FUNCTION idgen_internal.plan_index_obstacles IS
    'Internal: the indexes that cannot be rebuilt';

CREATE FUNCTION idgen_internal.plan_expression_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT catalog, object, 0, 'relies on the old type: ' || error
    FROM (
        SELECT catalog, object,
               idgen_internal.plan_expression_error(shape, pg_get_expr(expression, rel), 'stand_in')
        FROM unnest(job.shapes) AS shape,
        LATERAL (
            SELECT 'pg_constraint'::regclass, oid, conbin FROM pg_constraint WHERE conrelid = rel
            UNION ALL
            SELECT 'pg_class', indexrelid, indexprs FROM pg_index WHERE indrelid = rel
            UNION ALL
            SELECT 'pg_class', indexrelid, indpred FROM pg_index WHERE indrelid = rel
            UNION ALL
            SELECT 'pg_statistic_ext', oid, stxexprs FROM pg_statistic_ext WHERE stxrelid = rel
        ) AS e (catalog, object, expression)
        WHERE expression IS NOT NULL
        UNION ALL
        SELECT 'pg_trigger', oid, idgen_internal.plan_expression_error(
            shape, idgen_internal.plan_trigger_condition(oid), 'stand_in AS old, stand_in AS new')
        FROM unnest(job.shapes) AS shape JOIN pg_trigger ON tgrelid = rel
        WHERE tgqual IS NOT NULL AND tgparentid = 0
        UNION ALL
        SELECT 'pg_policy', policy, idgen_internal.plan_policy_error(policy, job.shapes)
        FROM idgen_internal.plan_dependents_in(job, 'pg_policy') AS policy
        UNION ALL
        SELECT 'pg_class', rel::oid, error FROM unnest(job.shapes)
    ) AS probed (catalog, object, error)
    WHERE error IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_expression_obstacles IS
    'Internal: the expressions and views that rely on the old type';
-- The obstacles that the caller has no right to alter, or to put back as they were.

CREATE FUNCTION idgen_internal.plan_owner_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT catalog, object, 0, reason
    FROM (
        SELECT tableoid::regclass, oid, relowner FROM pg_class
        WHERE oid IN (SELECT idgen_internal.plan_altered(job))
        UNION ALL
        SELECT tableoid, oid, stxowner FROM pg_statistic_ext
        WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_statistic_ext'))
            -- The server rebuilds these for any caller. Only some minor releases keep their owner,
            -- and on the others the step that restores it fails.
            AND (stxrelid IN (SELECT idgen_internal.plan_remade(job)) OR stxstattarget >= 0
                OR job.tag IS NOT NULL)
        UNION ALL
        SELECT tableoid, oid, pubowner FROM pg_publication
        WHERE oid IN (SELECT publication FROM idgen_internal.plan_memberships(job))
    ) AS owned (catalog, object, owner),
    LATERAL (
        SELECT format('belongs to %s, and %I cannot alter it', owner::regrole, current_user)
        WHERE NOT pg_has_role(owner, 'USAGE')
        UNION ALL
        SELECT 'belongs to an extension' FROM pg_depend
        WHERE (classid, objid, deptype) = (catalog, object, 'e')
    ) AS reasons (reason)
$$;
COMMENT ON FUNCTION idgen_internal.plan_owner_obstacles IS 'Internal: what belongs to others';

CREATE FUNCTION idgen_internal.plan_privilege_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_constraint'::regclass, oid, 0,
           format('needs the REFERENCES privilege on %s', confrelid::regclass)
    FROM pg_constraint, unnest(confkey) AS attnum
    WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
        AND NOT has_column_privilege(confrelid, attnum, 'REFERENCES')
    UNION ALL
    SELECT 'pg_trigger', oid, 0, format('needs the EXECUTE privilege on %s', tgfoid::regprocedure)
    FROM pg_trigger
    WHERE oid IN (SELECT idgen_internal.plan_triggers(job))
        AND NOT has_function_privilege(tgfoid, 'EXECUTE')
    UNION ALL
    -- These are parsed again from text, which names what they use.
    SELECT catalog, object, 0, format('needs the USAGE privilege on schema %s', schemas.name)
    FROM (
        SELECT catalog, object FROM idgen_internal.plan_dependents(job)
        UNION SELECT 'pg_trigger', idgen_internal.plan_triggers(job)
    ) AS parsed
    JOIN pg_depend ON (classid, objid) = (catalog, object),
    pg_identify_object(refclassid, refobjid, 0) AS used,
    LATERAL (SELECT CASE used.type WHEN 'schema' THEN used.identity ELSE used.schema END)
        AS schemas (name)
    WHERE NOT has_schema_privilege(to_regnamespace(schemas.name), 'USAGE')
    UNION ALL
    SELECT catalog, object, 0, 'is in a schema where its owner cannot create it again'
    FROM idgen_internal.plan_remade(job) AS rel,
    LATERAL (
        SELECT tableoid, oid, relowner, relnamespace FROM pg_class WHERE oid = rel
        UNION ALL
        SELECT tableoid, oid, stxowner, stxnamespace FROM pg_statistic_ext WHERE stxrelid = rel
    ) AS created (catalog, object, owner, schema)
    WHERE NOT has_schema_privilege(owner, schema, 'CREATE')
        AND NOT current_setting('is_superuser')::boolean
    UNION ALL
    SELECT 'pg_database', oid, 0, format('does not let %I create temporary tables', current_user)
    FROM pg_database
    WHERE datname = current_database() AND NOT has_database_privilege(oid, 'TEMPORARY')
        AND (job.method = 'rekey' OR EXISTS (SELECT FROM idgen_internal.plan_parents(job)))
$$;
COMMENT ON FUNCTION idgen_internal.plan_privilege_obstacles IS
    'Internal: what needs a privilege that the caller lacks';
-- The checks that the new keys will fit in.

-- Where row security hides keys from the planner, the check becomes a step.
CREATE FUNCTION idgen_internal.plan_check_above(job idgen_internal.plan_job, next_id text)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    statement constant text := 'DO ' || idgen_internal.plan_quote_body(format($body$
DECLARE
    largest constant bigint := (SELECT max(t.%1$I) FROM %2$s AS t);
BEGIN
    IF largest >= %3$s THEN
        RAISE 'the next Snowflake, about %3$s, would not exceed %%, the largest key in %%',
            largest, %2$L
            USING ERRCODE = 'invalid_parameter_value',
                HINT = 'Choose the layout that made those keys, or one with an earlier epoch.';
    END IF;
END$body$, (job.key).col, (job.key).tbl, next_id));
BEGIN
    IF idgen_internal.plan_can_read((job.key).tbl) THEN
        EXECUTE statement;
    ELSE
        RETURN NEXT idgen_internal.plan_seeing_all(idgen_internal.plan_light(
            statement, 'Checks the stored keys, which row security hid from the planner.',
            'ACCESS SHARE'), ARRAY[(job.key).tbl]);
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_above IS
    'Internal: refuses new keys that would not exceed the stored integers';

-- Below a table that is itself split by ranges of the key, most partitions get no new keys.
CREATE FUNCTION idgen_internal.plan_without_room(job idgen_internal.plan_job)
    RETURNS SETOF regclass LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH split AS (
        SELECT tbl, partdefid, CASE WHEN base = 'uuid'::regtype
            THEN idgen_internal.plan_in_uuid(job.kind) ELSE job.kind END AS kind
        FROM unnest(job.family) JOIN pg_partitioned_table ON partrelid = tbl
        WHERE partnatts = 1 AND partattrs[0] = attnum AND partstrat <> 'h'
    )
    SELECT s.tbl
    FROM split AS s, idgen_internal.plan_key_rank(
        idgen_internal.plan_key_at((s.kind).next_key, now(), (s.kind).layout)) AS rank
    WHERE partdefid = 0
        AND NOT EXISTS (SELECT FROM pg_partition_ancestors(s.tbl) JOIN split ON split.tbl = relid
                        WHERE relid <> s.tbl)
        AND NOT EXISTS (SELECT FROM idgen_internal.plan_bounds(s.tbl)
                        WHERE rank >= idgen_internal.plan_key_rank(low)
                            AND rank < idgen_internal.plan_key_rank(high))
$$;
COMMENT ON FUNCTION idgen_internal.plan_without_room IS
    'Internal: the tables that have no partition for the new keys';

CREATE FUNCTION idgen_internal.plan_rejecting(job idgen_internal.plan_job, next_key text)
    RETURNS SETOF text LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT DISTINCT description
    FROM unnest(job.family) AS c,
    LATERAL (
        SELECT pg_describe_object('pg_constraint'::regclass, oid, 0), conbin, true
        FROM pg_constraint WHERE conrelid = c.tbl AND contype = 'c' AND conkey = ARRAY[c.attnum]
        UNION ALL
        SELECT pg_describe_object('pg_class'::regclass, indexrelid, 0), indexprs, false
        FROM pg_index WHERE indrelid = c.tbl AND indexprs IS NOT NULL
        UNION ALL
        SELECT format('domain %s', c.type), NULL, false
        FROM pg_type WHERE oid = c.type AND typtype = 'd'
    ) AS tests (description, expression, is_check)
    WHERE idgen_internal.plan_rejects(
        c, CASE WHEN c = ANY (job.columns) THEN (job.kind).type ELSE c.type END,
        next_key, expression, is_check)
$$;
COMMENT ON FUNCTION idgen_internal.plan_rejecting IS
    'Internal: the checks, indexes and domains that would reject a new key';

CREATE FUNCTION idgen_internal.plan_check_spellings(job idgen_internal.plan_job) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    twice text;
BEGIN
    -- The cast fails for a value that is no key of the new type, and names it.
    EXECUTE format('SELECT min(%1$I::text) FROM %2$s GROUP BY %1$I::%3$s '
                   'HAVING count(DISTINCT %1$I) > 1 LIMIT 1',
                   (job.key).col, (job.key).tbl, (job.kind).type)
    INTO twice;
    PERFORM idgen_internal.plan_require(twice IS NULL,
        format('%s holds the key %L in two spellings', (job.key).tbl, twice));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_spellings IS
    'Internal: refuses text that would not convert to distinct keys';
-- The refusal of a migration.

-- next_key is NULL if the default stays as it is.
CREATE FUNCTION idgen_internal.plan_refuse_obstacles(
    job idgen_internal.plan_job, next_key text, others idgen_internal.plan_obstacle[])
    RETURNS void LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    problems constant text[] := ARRAY(
        SELECT DISTINCT
            (idgen_internal.plan_describe(catalog, object, attnum) || ' ' || reason) COLLATE "C"
        FROM (
            SELECT * FROM idgen_internal.plan_owner_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_privilege_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_table_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_citus_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_column_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_key_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_orphan_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_replication_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_moving_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_dependent_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_index_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_expression_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_remake_obstacles(job)
            UNION ALL SELECT * FROM unnest(others)
        ) AS obstacles
        ORDER BY 1);
    rejections constant text[] := ARRAY(
        SELECT format('no partition of %s would take the new keys', tbl) COLLATE "C"
        FROM idgen_internal.plan_without_room(job) AS tbl WHERE next_key IS NOT NULL
        UNION ALL
        SELECT format('%s would reject a new key such as %s', object, next_key)
        FROM idgen_internal.plan_rejecting(job, next_key) AS object
        WHERE next_key IS NOT NULL
            AND NOT EXISTS (SELECT FROM unnest(problems) AS p WHERE starts_with(p, object || ' '))
        ORDER BY 1);
BEGIN
    IF cardinality(problems) > 0 THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s: %s',
                             idgen_internal.plan_key_name(job), problems[1]),
            DETAIL = E'In the way:\n' || array_to_string(problems || rejections, E'\n'),
            HINT = 'Remove each cause, and try again. ' || CASE WHEN job.tag IS NULL
                THEN 'If you drop a view, a policy or a constraint for this, create it again for '
                    'the new type in the same transaction.'
                ELSE 'A view, a policy or a check has to suit both types until the swap.' END;
    END IF;
    PERFORM idgen_internal.plan_require(cardinality(rejections) = 0,
        array_to_string(rejections, '; '),
        'First change the check, index or domain. Where a partition is missing, add a default one, '
        'and run idgen_maintain_partitions() after the migration, in the same transaction.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_refuse_obstacles IS
    'Internal: refuses a migration, naming all that is in its way';
-- What a plan cannot prove, or cannot do for the user.

CREATE TYPE idgen_internal.plan_warning AS (message text, hint text);
COMMENT ON TYPE idgen_internal.plan_warning IS 'Internal: something to check, and how to mend it';

-- Also gives them as lines for a note, since many clients show no warnings.
CREATE FUNCTION idgen_internal.plan_warn(warnings idgen_internal.plan_warning[]) RETURNS text
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    w record;
    lines text[] := '{}';
BEGIN
    FOR w IN SELECT DISTINCT message COLLATE "C", hint FROM unnest(warnings) ORDER BY 1 LOOP
        RAISE WARNING USING MESSAGE = w.message, HINT = w.hint;
        lines := lines || format(E'\nWarning: %s. %s', w.message, w.hint);
    END LOOP;
    RETURN array_to_string(lines, '');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_warn IS 'Internal: raises warnings';

CREATE FUNCTION idgen_internal.plan_key_name(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s.%I', (job.key).tbl, (job.key).col)
$$;
COMMENT ON FUNCTION idgen_internal.plan_key_name IS 'Internal: the key, with its table';

CREATE FUNCTION idgen_internal.plan_default_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('sequence %s will no longer make the keys of %s',
                  s.oid::regclass, idgen_internal.plan_key_name(job)),
           format('Use INSERT ... RETURNING in place of currval() and lastval(), which would give '
                  'another row''s key. After you migrate, if nothing else uses the sequence, run: '
                  'DROP SEQUENCE %s;', s.oid::regclass)
    FROM (
        SELECT tableoid, oid FROM pg_attrdef
        WHERE (adrelid, adnum) = ((job.key).tbl, (job.key).attnum)
        UNION ALL
        SELECT 'pg_type'::regclass, (job.key).type
    ) AS defaults (catalog, object)
    JOIN pg_depend ON (classid, objid) = (catalog, object)
    JOIN pg_class AS s ON (s.tableoid, s.oid) = (refclassid, refobjid) AND relkind = 'S'
    WHERE job.swaps
    UNION ALL
    SELECT format('the stored keys of %s have layout %L, and new ones will have %L',
                  (job.key).tbl, layout, (job.kind).layout),
           format('To keep their times readable in one way, pass layout => %L.', layout)
    FROM idgen_internal.plan_default_layout((job.key).tbl, (job.key).col, job.kind)
    WHERE NOT idgen_internal.plan_has_layout(job.kind, layout)
    UNION ALL
    SELECT format('column %I of %s will leave domain %s, whose checks will no longer apply',
                  col, tbl, type),
           'Add to the table those that still make sense.'
    FROM unnest(job.columns) JOIN pg_class ON oid = tbl AND NOT relispartition
    WHERE type <> base AND EXISTS (
        SELECT FROM pg_constraint WHERE contype = 'c'
            AND contypid = ANY (ARRAY(SELECT idgen_internal.plan_type_layers(type))))
$$;
COMMENT ON FUNCTION idgen_internal.plan_default_warnings IS
    'Internal: what is lost with the old default and the old type';

CREATE FUNCTION idgen_internal.plan_subscriber_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('publication %I will send keys of type %s', pubname, (job.kind).type),
           'Its subscribers will stop until they have that type too. On each, first repeat what '
           'you did about the other warnings, and run the same migration.'
           || CASE WHEN job.method = 'widen' THEN ' If one lacks idgen, run: ' || string_agg(
               DISTINCT format('ALTER TABLE %s ALTER COLUMN %I TYPE bigint;',
                               coalesce(pg_partition_root(tbl), tbl), col), ' ') ELSE '' END
    FROM idgen_internal.plan_published(job) JOIN pg_publication ON oid = publication
    GROUP BY pubname
$$;
COMMENT ON FUNCTION idgen_internal.plan_subscriber_warnings IS 'Internal: what subscribers need';

-- A view that reads whole rows, as to_json(t) does, depends on no column.
CREATE FUNCTION idgen_internal.plan_refresh_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('materialized view %s may keep old keys, because it reads whole rows', view),
           format('After you migrate, run: REFRESH MATERIALIZED VIEW %s;', view)
    FROM (
        SELECT array_agg(ev_class::regclass) FROM pg_rewrite
        WHERE ev_class = ANY (idgen_internal.plan_views_over(
                '{}', ARRAY(SELECT tbl FROM unnest(job.columns))))
            AND ev_action::text ~ ' :varattno 0 '
    ) AS whole (views), unnest(views || idgen_internal.plan_views_over('{}', views)) AS view
    JOIN pg_class AS m ON m.oid = view AND relkind = 'm' AND relispopulated
    WHERE job.method <> 'widen' AND view <> ALL (job.views)
    UNION ALL
    SELECT format('materialized view %s will hold only the rows that row security lets %s see in '
                  'this session', view, relowner::regrole),
           'If a policy reads a setting, set it before you migrate.'
    FROM idgen_internal.plan_views(job) JOIN pg_class AS m ON m.oid = view
    JOIN pg_roles AS r ON r.oid = relowner
    WHERE is_stored AND relispopulated AND NOT (rolsuper OR rolbypassrls)
        AND view = ANY (idgen_internal.plan_views_over('{}', ARRAY(
            SELECT t.oid::regclass FROM pg_class AS t
            WHERE t.relrowsecurity
                AND (t.relforcerowsecurity OR NOT pg_has_role(r.oid, t.relowner, 'USAGE')))))
$$;
COMMENT ON FUNCTION idgen_internal.plan_refresh_warnings IS
    'Internal: the materialized views whose rows may not be those that the user expects';

-- A key shows its time to the millisecond, so a smaller shift does not count.
CREATE FUNCTION idgen_internal.plan_dating_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    IF job.method = 'rekey' AND job.created_at IS NOT NULL
        AND idgen_internal.plan_can_read((job.key).tbl) THEN
        RETURN QUERY EXECUTE idgen_internal.plan_dating(job, 'idgen_internal.plan_in_order')
        || $sql$
            SELECT format('%s row%s of %s cannot be dated from %I, such as the one with key %s',
                          count(*), CASE WHEN count(*) > 1 THEN 's' END, $1, $2, min(old_key)),
                   'If a row''s time is missing, out of order, before 1970 or in the future, its '
                   'key takes the time of a neighbouring row. The column itself stays as it is.'
            FROM dated
            WHERE date_trunc('milliseconds', own) IS DISTINCT FROM date_trunc('milliseconds', at)
            HAVING count(*) > 0
        $sql$ USING (job.key).tbl, job.created_at;
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_dating_warnings IS
    'Internal: how many rows cannot keep their own time';
-- The warnings about columns that may hold the key, though no foreign key says so.

CREATE FUNCTION idgen_internal.plan_snake_case(name text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT lower(regexp_replace(regexp_replace(name, '([[:lower:]\d])([[:upper:]])', '\1_\2', 'g'),
                                '\W', '_', 'g'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_snake_case IS
    'Internal: a name in lower case, with nothing but underscores between its words';

-- For the key auth_users.id it matches auth_user, user_id, last_user_id, userId and user_ids. It
-- also matches the key's own name and those of its references, such as author_id, unless they say
-- nothing.
CREATE FUNCTION idgen_internal.plan_reference_pattern(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH nouns AS (
        SELECT DISTINCT regexp_replace(idgen_internal.plan_snake_case(relname), plural, singular)
            AS noun
        FROM pg_class, (VALUES ('$', ''), ('s$', ''), ('es$', ''), ('ies$', 'y'),
                               ('people$', 'person')) AS endings (plural, singular)
        WHERE oid = (job.key).tbl
    )
    SELECT concat_ws('|',
        format('^(%s)$', string_agg(noun, '|')),
        format('(^|_)(%s)_?(ids?|fk|key|%s)$',
               string_agg(format('%s|%s', noun, regexp_replace(noun, '^[^_]+_(?=.)', '')), '|'),
               idgen_internal.plan_snake_case((job.key).col)),
        (SELECT '(^|_)(' || string_agg(DISTINCT name, '|') || ')s?$'
         FROM unnest(job.family), idgen_internal.plan_snake_case(col) AS name
         WHERE name ~ '.id$' AND name !~ '^(_|parent_?|uu|gu|ul)id$'))
    FROM nouns WHERE noun <> ''
$$;
COMMENT ON FUNCTION idgen_internal.plan_reference_pattern IS
    'Internal: a pattern for the names that a reference to the key could have';

-- The types that hold today's keys, and could not hold the new ones.
CREATE FUNCTION idgen_internal.plan_is_outgrown(job idgen_internal.plan_job, type oid)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM pg_type AS t,
            idgen_internal.plan_type_layers(CASE t.typcategory WHEN 'A' THEN typelem ELSE t.oid END)
                AS layer
        WHERE t.oid = type AND layer <> (job.kind).type
            AND idgen_internal.plan_method(layer, job.kind) = job.method)
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_outgrown IS
    'Internal: whether a type, or its elements, would have to change with the key';

CREATE FUNCTION idgen_internal.plan_is_users(catalog regclass, object oid, schema oid)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT schema::regnamespace::text !~ '^(pg_|information_schema$)' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE (classid, objid, deptype) = (catalog, object, 'e'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_users IS
    'Internal: whether an object is neither the server''s nor an extension''s';

-- Unlike plan_links(), this counts the copy that a partition has of its parent's.
CREATE FUNCTION idgen_internal.plan_has_foreign_key(tbl regclass, attnum smallint)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM pg_constraint WHERE (conrelid, contype) = (tbl, 'f') AND attnum = ANY (conkey))
$$;
COMMENT ON FUNCTION idgen_internal.plan_has_foreign_key IS
    'Internal: whether a column is part of a foreign key';

-- A pair such as owner_id and owner_type can refer to any table.
CREATE FUNCTION idgen_internal.plan_lookalike_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH named AS MATERIALIZED (
        SELECT t.oid::regclass AS tbl, attname AS col, attnum, atttypid,
               idgen_internal.plan_snake_case(attname) AS name
        FROM pg_class AS t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
        WHERE relkind IN ('r', 'p', 'f') AND NOT relispartition AND job.method <> 'keep'
            AND idgen_internal.plan_is_users(t.tableoid, t.oid, relnamespace)
    ), found AS MATERIALIZED (
        SELECT * FROM (
            SELECT *, name ~ (SELECT idgen_internal.plan_reference_pattern(job)) AS is_named
            FROM named
        ) AS matched
        WHERE is_named
            OR (tbl, name) IN (SELECT tbl, left(name, -4) || 'id' FROM named WHERE name ~ '_type$')
    )
    SELECT format('%s.%I has no foreign key, but %s %s', tbl, col,
                  CASE WHEN is_named THEN 'looks like a reference to' ELSE 'may refer to' END,
                  idgen_internal.plan_key_name(job)),
           CASE job.method WHEN 'widen' THEN 'If so, it is too narrow for the new keys.'
               ELSE 'If so, it will keep the old keys.' END
           || CASE WHEN is_named AND brackets = ''
                   AND (job.method <> 'widen' OR job.tag IS NOT NULL)
               THEN format(' To have it follow, run this before you migrate: ALTER TABLE %s '
                           'ADD FOREIGN KEY (%I) REFERENCES %s (%I)%s;', tbl, col, (job.key).tbl,
                           (job.key).col, CASE WHEN job.tag IS NOT NULL THEN ' NOT VALID' END)
               WHEN job.method <> 'widen' THEN ''
               WHEN EXISTS (
                   SELECT FROM pg_type AS d WHERE d.oid IN (t.oid, t.typelem) AND d.typtype = 'd')
               THEN ' Give it a domain over bigint.'
               ELSE format(' This widens it, and blocks the table meanwhile. Run: '
                           'ALTER TABLE %s ALTER COLUMN %I TYPE bigint%s;', tbl, col, brackets)
           END
    FROM found JOIN pg_type AS t ON t.oid = atttypid,
         repeat('[]', (typcategory = 'A')::integer) AS brackets
    WHERE (tbl, col) NOT IN (SELECT tbl, col FROM unnest(job.family))
        AND NOT idgen_internal.plan_has_foreign_key(tbl, attnum)
        AND idgen_internal.plan_is_outgrown(job, atttypid)
    UNION ALL
    SELECT format('%s.%I has no foreign key, but will get new keys with the rest of %s',
                  tbl, col, pg_partition_root(tbl)),
           format('If it is no reference to %s, first detach the partition.', (job.key).tbl)
    FROM idgen_internal.plan_followers(job) JOIN pg_class ON oid = tbl AND relkind = 'r'
    WHERE job.method = 'rekey' AND NOT idgen_internal.plan_has_foreign_key(tbl, attnum)
$$;
COMMENT ON FUNCTION idgen_internal.plan_lookalike_warnings IS
    'Internal: the columns that look like references';
-- The warnings about code that will meet the new keys. The server does not parse a function's body
-- until it runs, and a cast parses whatever the values are. So these go by the text.

-- A view's column counts if it changes type, or has the type of a key that needs no change.
CREATE FUNCTION idgen_internal.plan_holders(job idgen_internal.plan_job)
    RETURNS TABLE (tbl regclass, col name, attnum smallint) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, col, attnum FROM unnest(job.family)
    UNION ALL
    SELECT view, attname, attnum
    FROM unnest(idgen_internal.plan_views_over(job.family, '{}')) AS view
    JOIN pg_attribute ON attrelid = view AND attnum > 0
    LEFT JOIN unnest(job.shapes) ON rel = view
    WHERE types[attnum] <> atttypid
        OR (atttypid = (job.kind).type AND atttypid IN (SELECT base FROM unnest(job.family)))
$$;
COMMENT ON FUNCTION idgen_internal.plan_holders IS
    'Internal: the columns of tables and views that may hold the new keys';

CREATE FUNCTION idgen_internal.plan_function_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH functions AS MATERIALIZED (
        SELECT f.oid, proname, prorettype,
               concat_ws(' ', pg_get_function_arguments(f.oid), pg_get_function_result(f.oid),
                         prosrc, pg_get_function_sqlbody(f.oid)) AS code,
               ARRAY(SELECT idgen_internal.plan_snake_case(coalesce(name, ''))
                     FROM unnest(coalesce(proallargtypes, proargtypes), proargnames)
                         AS a (type, name)
                     WHERE idgen_internal.plan_is_outgrown(job, type)) AS narrow
        FROM pg_proc AS f
        WHERE job.method <> 'keep' AND idgen_internal.plan_is_users(f.tableoid, f.oid, pronamespace)
            AND idgen_internal.plan_tag_of(proname) IS NULL
    ), holders AS MATERIALIZED (
        SELECT tbl, relname, col, relispartition
        FROM idgen_internal.plan_holders(job) JOIN pg_class ON oid = tbl
    ), readers AS MATERIALIZED (
        SELECT f.oid, code, narrow
        FROM functions AS f
        WHERE EXISTS (
            SELECT FROM holders
            WHERE NOT relispartition AND idgen_internal.plan_mentions(code, relname)
                AND (idgen_internal.plan_mentions(code, col)
                    OR (narrow <> '{}' AND code ~* '\minsert\M')))
    ), triggers AS MATERIALIZED (
        SELECT DISTINCT t.oid, tgfoid, prosrc AS code
        FROM holders JOIN pg_trigger AS t ON tgrelid = tbl AND NOT tgisinternal AND tgparentid = 0
        JOIN pg_proc AS f ON f.oid = tgfoid
        WHERE job.method <> 'keep' AND idgen_internal.plan_tag_of(tgname) IS NULL AND (
            idgen_internal.plan_mentions(prosrc, col)
            OR idgen_internal.plan_mentions(replace(encode(tgargs, 'escape'), '\000', ' '), col)
            -- A whole row, as in NEW.* or to_json(NEW).
            OR prosrc ~* '\m(new|old)\s*(\.\s*\*|[,)]|::)'
            OR num_nonnulls(tgoldtable, tgnewtable) > 0)
    )
    SELECT format('%s may rely on the old keys of %s', pg_describe_object(catalog, object, 0),
                  (job.key).tbl),
           format('Check that its arguments, its variables and the columns that it writes take '
                  'type %s. Otherwise it will fail.', (job.kind).type)
    FROM (
        SELECT 'pg_trigger'::regclass, oid FROM triggers
        UNION
        -- A wider key harms only code that holds it in a narrow type, or stores it.
        SELECT 'pg_proc', oid FROM readers
        WHERE oid NOT IN (SELECT tgfoid FROM triggers) AND (job.method <> 'widen' OR narrow <> '{}'
            OR code ~* '\m(smallint|int[24]?|integer|insert|update)\M')
        UNION
        SELECT 'pg_proc', f.oid FROM functions AS f
        WHERE narrow <> '{}' AND (
            EXISTS (SELECT FROM unnest(narrow) AS name
                    WHERE name ~ (SELECT idgen_internal.plan_reference_pattern(job)))
            OR EXISTS (SELECT FROM (SELECT code FROM readers UNION SELECT code FROM triggers) AS c
                       WHERE idgen_internal.plan_mentions(c.code, proname)))
    ) AS found (catalog, object)
    UNION ALL
    SELECT format('function %s returns rows of %s, which gains a column',
                  f.oid::regprocedure, (job.key).tbl),
           format('If it lists the columns, add %I.', idgen_internal.plan_old_key_name(job.key))
    FROM functions AS f JOIN pg_class AS t ON reltype = prorettype
    WHERE job.method = 'rekey' AND t.oid = (job.key).tbl
$$;
COMMENT ON FUNCTION idgen_internal.plan_function_warnings IS
    'Internal: the functions and triggers that may not take the new keys';

-- The server prints each of a view's columns and clauses on a line of its own, so a view is taken
-- line by line. A reference's default counts as using its column.
CREATE FUNCTION idgen_internal.plan_key_expressions(job idgen_internal.plan_job)
    RETURNS TABLE (catalog regclass, object oid, col name, printed text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT classid::regclass, objid, col, printed
    FROM idgen_internal.plan_holders(job)
    JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, tbl, attnum),
    unnest(CASE classid
        WHEN 'pg_rewrite'::regclass THEN string_to_array(pg_get_ruledef(objid), E'\n')
        WHEN 'pg_policy'::regclass THEN ARRAY[idgen_internal.plan_policy_clauses(objid, false)]
        WHEN 'pg_trigger'::regclass THEN ARRAY[idgen_internal.plan_trigger_condition(objid)]
        WHEN 'pg_constraint'::regclass THEN ARRAY[pg_get_constraintdef(objid)]
        WHEN 'pg_attrdef'::regclass THEN ARRAY(
            SELECT format('%I = %s', col, pg_get_expr(adbin, adrelid)) FROM pg_attrdef
            WHERE oid = objid AND NOT idgen_internal.plan_is_key(job, tbl, col))
    END) AS printed
    WHERE idgen_internal.plan_mentions(printed, col)
$$;
COMMENT ON FUNCTION idgen_internal.plan_key_expressions IS
    'Internal: the parts of views, policies, conditions and defaults that use the key';

-- In each pattern %1$s stands for the column.
CREATE FUNCTION idgen_internal.plan_expression_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH uses AS MATERIALIZED (
        SELECT * FROM idgen_internal.plan_key_expressions(job)
    ), dangers (applies, pattern, danger, hint) AS (VALUES
        (job.method = 'widen',
         '\)::(smallint|integer|real|double)|%1$s"?\)::(numeric|character[a-z ]*)\('
         '|(pad|to_char)\(\S*%1$s|%1$s"? \* |\* \S*%1$s',
         'may leave no room for a key of 19 digits',
         'Cast to bigint, and neither multiply a key nor give it a fixed width.'),
        (job.method IN ('rekey', 'convert'),
         '%1$s"?(\)::(text|character)| \|\|)|(\|\| \S*|(json\w*|concat\w*|format)\(.*)%1$s',
         'turns a key into text, so its results will change',
         'Check whatever reads that text. A policy may come to show or hide other rows.'),
        ((job.kind).name = 'ulid' AND job.columns <> '{}',
         '%1$s"? IS DISTINCT FROM|(IS DISTINCT FROM |NULLIF\()\S*%1$s',
         'will compare ULIDs in a way that does not restore from a dump',
         'After you migrate, cast both sides of IS DISTINCT FROM or NULLIF to uuid.')
    )
    SELECT format('%s %s', idgen_internal.plan_describe(catalog, object, 0), danger),
           -- Among several casts, there is no telling which are keys.
           hint || coalesce((
               SELECT format(' Run: ALTER POLICY %I ON %s%s;', polname, polrelid::regclass,
                             replace(printed, ')::integer', ')::bigint'))
               FROM pg_policy AS p
               WHERE (p.tableoid, p.oid) = (catalog, object) AND job.method = 'widen'
                   AND printed ~ '\)::integer' AND NOT EXISTS (
                       SELECT FROM (VALUES (polqual), (polwithcheck)) AS clauses (clause)
                       WHERE pg_get_expr(clause, polrelid) ~ '(\)::integer.*){2}')), '')
    FROM uses JOIN dangers ON applies AND printed ~ format(pattern, idgen_internal.plan_word(col))
    UNION ALL
    SELECT format('%s uses a key beside function %s, which returns %s',
                  idgen_internal.plan_describe(catalog, object, 0), f.oid::regprocedure,
                  prorettype::regtype),
           format('If the function returns a key, make it return %s.', (job.kind).type)
    FROM uses JOIN pg_depend ON (classid, objid) = (catalog, object)
    JOIN pg_proc AS f ON (f.tableoid, f.oid) = (refclassid, refobjid)
    WHERE job.method = 'widen' AND idgen_internal.plan_mentions(printed, proname)
        AND idgen_internal.plan_is_outgrown(job, prorettype)
        AND idgen_internal.plan_is_users(f.tableoid, f.oid, pronamespace)
$$;
COMMENT ON FUNCTION idgen_internal.plan_expression_warnings IS
    'Internal: the views, policies and conditions that parse, but may not take the new keys';
-- The steps that give a remade object its old owner, privileges, comments, indexes and settings.

-- Here and in plan_grants, `columns` can limit the steps to some of a table's columns.
CREATE FUNCTION idgen_internal.plan_comment(
    catalog regclass, object oid, columns smallint[] DEFAULT NULL)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_light(
        format('COMMENT ON %s %s IS %L',
               CASE WHEN objsubid > 0 THEN 'COLUMN'
                   ELSE upper(regexp_replace(o.type, '^(partitioned|table) | object$', '')
                              COLLATE "C") END,
               o.identity, description),
        'Restores a comment.',
        CASE WHEN catalog = 'pg_class'::regclass THEN 'SHARE UPDATE EXCLUSIVE'
            ELSE 'ACCESS SHARE' END)
    FROM pg_description, pg_identify_object(classoid, objoid, objsubid) AS o
    WHERE classoid = catalog AND objoid = object AND coalesce(objsubid = ANY (columns), true)
    ORDER BY objsubid
$$;
COMMENT ON FUNCTION idgen_internal.plan_comment IS
    'Internal: steps that restore the comments on an object and its columns';

CREATE FUNCTION idgen_internal.plan_grantee(role oid) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END
$$;
COMMENT ON FUNCTION idgen_internal.plan_grantee IS 'Internal: a role as GRANT names it';

-- A new relation gets the creator's default privileges, which the old one may not have had. So
-- unless both have the built-in ones, it starts from nothing.
CREATE FUNCTION idgen_internal.plan_grants(rel regclass, columns smallint[] DEFAULT NULL)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH v AS (
        SELECT relowner, relacl, ARRAY(
            SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl
            WHERE defaclobjtype = 'r' AND defaclnamespace IN (0, relnamespace)) AS by_default
        FROM pg_class WHERE oid = rel
    ), lists (attnum, suffix, acl) AS (
        SELECT 0, '', coalesce(relacl, acldefault('r', relowner))
        FROM v WHERE relacl IS NOT NULL OR by_default <> '{}'
        UNION ALL
        SELECT attnum, format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = rel
    )
    SELECT idgen_internal.plan_light(sql, 'Restores its privileges.', 'ACCESS SHARE')
    FROM (
        SELECT -1, 0, format('REVOKE ALL ON %s FROM %s', rel,
                             string_agg(DISTINCT idgen_internal.plan_grantee(role), ', '))
        FROM v, unnest(relowner || by_default) AS role
        HAVING EXISTS (SELECT FROM lists WHERE attnum = 0)
        UNION ALL
        SELECT attnum, min(place), format('GRANT %s ON %s TO %s%s',
            string_agg(privilege || suffix, ', ' ORDER BY place), rel,
            idgen_internal.plan_grantee(grantee),
            CASE WHEN grantable THEN ' WITH GRANT OPTION' END)
        FROM lists, aclexplode(acl)
            WITH ORDINALITY AS g (grantor, grantee, privilege, grantable, place)
        GROUP BY attnum, grantee, grantable
    ) AS statements (attnum, place, sql)
    WHERE coalesce(attnum = ANY (columns), true)
    ORDER BY attnum, place
$$;
COMMENT ON FUNCTION idgen_internal.plan_grants IS 'Internal: steps that restore privileges';

CREATE FUNCTION idgen_internal.plan_storage(rel regclass) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT concat(
        (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = c.relam),
        ' WITH (' || nullif(array_to_string(c.reloptions || ARRAY(
            SELECT 'toast.' || unnest(reloptions) FROM pg_class WHERE oid = c.reltoastrelid), ', '),
            '') || ')',
        (SELECT ' TABLESPACE ' || quote_ident(spcname)
         FROM pg_tablespace WHERE oid = reltablespace))
    FROM pg_class AS c WHERE c.oid = rel
$$;
COMMENT ON FUNCTION idgen_internal.plan_storage IS
    'Internal: the clauses for a relation''s access method, options and tablespace';

-- In the order in which they were made, so that each partition's indexes find their own parents.
CREATE FUNCTION idgen_internal.plan_create_indexes(tbl regclass)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT step
    FROM pg_index
    LEFT JOIN pg_constraint AS k ON (conrelid, conindid) = (indrelid, indexrelid)
        AND contype <> 'f',
    LATERAL (
        SELECT 1, CASE WHEN k.oid IS NULL
            THEN idgen_internal.plan_light(pg_get_indexdef(indexrelid), 'As it was.', 'SHARE')
            -- The printed form of a key leaves out its index's options.
            ELSE idgen_internal.plan_exclusive(format('ALTER TABLE %s ADD CONSTRAINT %I %s',
                tbl, conname, regexp_replace(pg_get_constraintdef(k.oid), '( DEFERRABLE[A-Z ]*)?$',
                    concat((SELECT ' WITH (' || array_to_string(reloptions, ', ') || ')'
                            FROM pg_class WHERE oid = indexrelid AND contype <> 'x'), '\1'))),
                'As it was.')
        END
        UNION ALL
        SELECT 2, idgen_internal.plan_comment('pg_class'::regclass, indexrelid)
        UNION ALL
        SELECT 3, idgen_internal.plan_comment('pg_constraint'::regclass, k.oid)
    ) AS steps (place, step)
    WHERE indrelid = tbl
    ORDER BY indexrelid, place
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_indexes IS
    'Internal: steps that index a remade relation';

CREATE FUNCTION idgen_internal.plan_create_statistics(statistics oid[])
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT step
    FROM unnest(statistics) AS oid,
    LATERAL (
        SELECT 1, idgen_internal.plan_light(
            pg_get_statisticsobjdef(oid), 'As it was.', 'SHARE UPDATE EXCLUSIVE')
        UNION ALL
        SELECT 2, idgen_internal.plan_comment('pg_statistic_ext'::regclass, oid)
    ) AS steps (place, step)
    ORDER BY oid, place
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_statistics IS
    'Internal: steps that create extended statistics';

CREATE FUNCTION idgen_internal.plan_restore_relation(rel regclass)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_internal.plan_exclusive(
        (SELECT format('ALTER %s %s OWNER TO %s',
                       CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END, rel, relowner::regrole)
         FROM pg_class WHERE oid = rel),
        'Restores its owner.');
    RETURN QUERY SELECT * FROM idgen_internal.plan_grants(rel);
    RETURN QUERY SELECT * FROM idgen_internal.plan_comment('pg_class'::regclass, rel);
    RETURN QUERY SELECT * FROM idgen_internal.plan_create_indexes(rel);
    RETURN QUERY SELECT * FROM idgen_internal.plan_create_statistics(
        ARRAY(SELECT oid FROM pg_statistic_ext WHERE stxrelid = rel));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_restore_relation IS
    'Internal: steps that restore what belongs to a remade relation';

-- The settings that a change of type, or a relation made anew, would forget. Online, columns and
-- indexes are made anew, so all of their table's settings are stated again.
CREATE FUNCTION idgen_internal.plan_restore_settings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH relations AS (
        SELECT rel, types, relkind, relreplident,
               job.tag IS NOT NULL OR rel IN (SELECT idgen_internal.plan_remade(job)) AS remade
        FROM unnest(job.shapes) JOIN pg_class ON oid = rel
    ), rebuilt AS MATERIALIZED (
        SELECT idgen_internal.plan_dependents_in(job, 'pg_statistic_ext')
    )
    SELECT idgen_internal.plan_light(sql, 'Restores a setting.', lock)
    FROM relations,
    LATERAL (
        SELECT format('ALTER TABLE ONLY %s ALTER COLUMN %I SET %s', rel, attname, setting), lock
        FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid,
        LATERAL (
            SELECT 'STATISTICS ' || nullif(attstattarget, -1), 'SHARE UPDATE EXCLUSIVE'
            UNION ALL
            -- The server keeps options of its own here too.
            SELECT format('(%s)', option), 'SHARE UPDATE EXCLUSIVE'
            FROM unnest(attoptions) AS option WHERE option ~ '^n_distinct'
            UNION ALL
            SELECT unnest(ARRAY[
                'STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN'
                    WHEN 'm' THEN 'MAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'x' THEN 'EXTENDED' END,
                'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END
            ]), 'ACCESS EXCLUSIVE'
            WHERE relkind = 'm' AND coalesce(types[attnum] = atttypid, true)
        ) AS columns (setting, lock)
        WHERE remade AND attrelid = rel AND attnum > 0 AND setting IS NOT NULL
        UNION ALL
        SELECT format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s',
                      indexrelid::regclass, attnum, attstattarget), 'SHARE UPDATE EXCLUSIVE'
        FROM pg_index JOIN pg_attribute ON attrelid = indexrelid
        WHERE indrelid = rel AND attstattarget >= 0
        UNION ALL
        SELECT format('ALTER INDEX %s SET TABLESPACE %I', indexrelid::regclass, spcname),
               'ACCESS EXCLUSIVE'
        FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid
        JOIN pg_tablespace AS s ON s.oid = i.reltablespace
        WHERE remade AND indrelid = rel AND idgen_internal.plan_tag_of(i.relname) IS NULL
        UNION ALL
        SELECT format('ALTER TABLE %s CLUSTER ON %I', rel, relname), 'SHARE UPDATE EXCLUSIVE'
        FROM pg_index JOIN pg_class ON oid = indexrelid
        WHERE remade AND indrelid = rel AND indisclustered
        UNION ALL
        SELECT format('ALTER TABLE ONLY %s REPLICA IDENTITY %s', rel, identity), 'ACCESS EXCLUSIVE'
        FROM coalesce(CASE relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END, (
            SELECT format('USING INDEX %I', relname) FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE indrelid = rel AND indisreplident)) AS identity
        WHERE remade AND relkind <> 'v' AND identity IS NOT NULL
        UNION ALL
        SELECT format('ALTER STATISTICS %s.%I %s', stxnamespace::regnamespace, stxname, setting),
               'SHARE UPDATE EXCLUSIVE'
        FROM pg_statistic_ext, unnest(ARRAY['SET STATISTICS ' || nullif(stxstattarget, -1),
                                            'OWNER TO ' || stxowner::regrole]) AS setting
        WHERE stxrelid = rel AND oid IN (TABLE rebuilt) AND setting IS NOT NULL
    ) AS settings (sql, lock)
    -- An index passes its setting down to its partitions, so theirs come later.
    ORDER BY (SELECT count(*) FROM pg_partition_ancestors(rel)), sql
$$;
COMMENT ON FUNCTION idgen_internal.plan_restore_settings IS
    'Internal: steps that restore the settings of columns, indexes and statistics';
-- The steps that take views away and bring them back whole.

CREATE FUNCTION idgen_internal.plan_views(job idgen_internal.plan_job)
    RETURNS TABLE (view regclass, place bigint, is_stored boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT view, place, relkind = 'm'
    FROM unnest(job.views) WITH ORDINALITY AS views (view, place) JOIN pg_class ON oid = view
$$;
COMMENT ON FUNCTION idgen_internal.plan_views IS
    'Internal: a job''s views, and whether each is materialized';

CREATE FUNCTION idgen_internal.plan_drop_views(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('DROP %sVIEW %s', CASE WHEN is_stored THEN 'MATERIALIZED ' END, view),
        'Created again below.')
    FROM idgen_internal.plan_views(job) ORDER BY place DESC
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_views IS 'Internal: steps that drop views';

CREATE FUNCTION idgen_internal.plan_create_views(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    v record;
BEGIN
    FOR v IN SELECT * FROM idgen_internal.plan_views(job) ORDER BY place LOOP
        RETURN NEXT idgen_internal.plan_exclusive(
            format(CASE WHEN v.is_stored THEN 'CREATE MATERIALIZED VIEW %s%s AS%s WITH NO DATA'
                       ELSE 'CREATE VIEW %s%s AS%s' END,
                   v.view, idgen_internal.plan_storage(v.view),
                   rtrim(pg_get_viewdef(v.view::oid), ';')),
            'The view as it was, over the new type.');
        RETURN QUERY SELECT * FROM idgen_internal.plan_restore_relation(v.view);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_views IS 'Internal: steps that create views';

-- REFRESH runs the query as the view's owner, under that owner's policies. CREATE would not.
CREATE FUNCTION idgen_internal.plan_refresh_views(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(format('REFRESH MATERIALIZED VIEW %s', view),
        'Computes its rows anew, from those that its owner may see now.', true)
    FROM idgen_internal.plan_views(job) JOIN pg_class ON oid = view
    WHERE is_stored AND relispopulated
    ORDER BY place
$$;
COMMENT ON FUNCTION idgen_internal.plan_refresh_views IS
    'Internal: steps that fill materialized views';
-- The steps that undo and restore the links between tables: foreign keys and partitions.

CREATE FUNCTION idgen_internal.plan_drop_foreign_keys(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
        'Added again below.')
    FROM pg_constraint WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
    ORDER BY conrelid::regclass::text, conname
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_foreign_keys IS
    'Internal: steps that drop foreign keys';

-- Online, the rows are checked after the swap.
CREATE FUNCTION idgen_internal.plan_add_constraint(job idgen_internal.plan_job, original oid)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s%s', conrelid::regclass, conname,
                  pg_get_constraintdef(oid),
                  CASE WHEN job.tag IS NOT NULL AND convalidated AND contype IN ('c', 'f')
                      THEN ' NOT VALID' END)
    FROM pg_constraint WHERE oid = original
$$;
COMMENT ON FUNCTION idgen_internal.plan_add_constraint IS
    'Internal: the statement that adds a constraint again';

-- A partition's copy of a key comes first if it has a name or a comment of its own. The parent's
-- key then adopts it. Otherwise they keep their order, which is the order of their actions.
CREATE FUNCTION idgen_internal.plan_add_foreign_keys(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE keys (root, depth, fk, name, target, is_distinct) AS (
        SELECT oid, 0, oid, conname, confrelid, true
        FROM pg_constraint WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
        UNION ALL
        SELECT root, depth + 1, oid, conname, target,
               conname <> name OR obj_description(oid, 'pg_constraint') IS NOT NULL
        FROM keys JOIN pg_constraint ON conparentid = fk AND confrelid = target
    )
    SELECT step
    FROM keys JOIN pg_constraint ON oid = fk,
    LATERAL (
        SELECT 1, idgen_internal.plan_seeing_all(idgen_internal.plan_light(
            idgen_internal.plan_add_constraint(job, oid),
            concat('The foreign key as it was.', CASE WHEN convalidated
                THEN ' Checks each row.' END),
            CASE WHEN EXISTS (SELECT FROM keys AS own WHERE own.root = keys.root AND own.is_distinct
                                  AND own.depth > keys.depth)
                 THEN 'ACCESS EXCLUSIVE' ELSE 'SHARE ROW EXCLUSIVE' END),
            ARRAY[conrelid, confrelid]::regclass[])
        UNION ALL
        SELECT 2, idgen_internal.plan_comment('pg_constraint'::regclass, oid)
    ) AS steps (place, step)
    WHERE is_distinct
    ORDER BY root, depth DESC, oid, place
$$;
COMMENT ON FUNCTION idgen_internal.plan_add_foreign_keys IS 'Internal: steps that add foreign keys';

CREATE FUNCTION idgen_internal.plan_attachments(job idgen_internal.plan_job)
    RETURNS TABLE (parent regclass, partition regclass, bound text, depth bigint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT inhparent::regclass, c.oid::regclass, pg_get_expr(c.relpartbound, c.oid),
           (SELECT count(*) FROM pg_partition_ancestors(c.oid))
    FROM pg_inherits JOIN pg_class AS c ON c.oid = inhrelid
    WHERE c.oid IN (SELECT idgen_internal.plan_tables(job))
$$;
COMMENT ON FUNCTION idgen_internal.plan_attachments IS 'Internal: the partitions that change';

-- Changing the type through the parent would rebuild the partitions' indexes under new names,
-- without their comments and settings.
CREATE FUNCTION idgen_internal.plan_detach(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s DETACH PARTITION %s', parent, partition),
        'So that its indexes keep their names. Attached again below.')
    FROM idgen_internal.plan_attachments(job) ORDER BY depth, partition::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_detach IS 'Internal: steps that detach partitions';

CREATE FUNCTION idgen_internal.plan_attach(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s ATTACH PARTITION %s %s', parent, partition, bound),
        'The partition as it was. Scans it.')
    -- A default partition goes last, or it would be scanned again for each of the others.
    FROM idgen_internal.plan_attachments(job)
    ORDER BY depth DESC, bound = 'DEFAULT', partition::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_attach IS 'Internal: steps that attach partitions';
-- The steps that give each row a new key, and map its old key to that.

CREATE FUNCTION idgen_internal.plan_old_key_name(key idgen_internal.plan_column) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT candidate
    FROM generate_series(1, 1600) AS n,
         idgen_internal.plan_name(key.col::text, concat('_old', nullif(n, 1))) AS candidate
    WHERE idgen_internal.plan_column_of(key.tbl, candidate::name) IS NULL
    ORDER BY n LIMIT 1
$$;
COMMENT ON FUNCTION idgen_internal.plan_old_key_name IS
    'Internal: a free name for the column that keeps the old key';

-- The last 62 bits of a UUIDv4 are random.
CREATE FUNCTION idgen_internal.plan_random_bits() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT '((''x'' || encode(substr(uuid_send(gen_random_uuid()), 9), ''hex''))::bit(64) '
        '<< 2 >> 2)::bigint'
$$;
COMMENT ON FUNCTION idgen_internal.plan_random_bits IS 'Internal: an expression for 62 random bits';

CREATE FUNCTION idgen_internal.plan_copy_in_order() RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'CREATE FUNCTION pg_temp.idgen_in_order(keys bigint[], times timestamptz[]) '
        'RETURNS SETOF bigint LANGUAGE plpgsql STRICT AS ' || idgen_internal.plan_quote_body(prosrc)
    FROM pg_proc WHERE oid = 'idgen_internal.plan_in_order'::regproc
$$;
COMMENT ON FUNCTION idgen_internal.plan_copy_in_order IS
    'Internal: the statement that gives a plan its own copy of plan_in_order';

-- Rows of the same microsecond share out the 62 bits below the time: each gets an equal range, in
-- the old order, and a random number in it.
CREATE FUNCTION idgen_internal.plan_new_keys(job idgen_internal.plan_job, dating text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format($sql$%s
SELECT old_key, %s.%s(at, (place - 1) * width + random %% width) AS new_key
FROM (
    SELECT old_key, at, row_number() OVER (PARTITION BY at ORDER BY old_key) AS place,
           (1::bigint << 62) / count(*) OVER (PARTITION BY at) AS width,
           %s AS random
    FROM dated
) AS shared$sql$,
        dating, idgen_internal.plan_home(), (job.kind).rekeyer, idgen_internal.plan_random_bits())
$$;
COMMENT ON FUNCTION idgen_internal.plan_new_keys IS
    'Internal: a query that gives each old key its new one';

CREATE FUNCTION idgen_internal.plan_new_keys_note(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('Gives each row a new key with random bits, in the old order, dated %s.',
                  coalesce('from ' || quote_ident(job.created_at), 'now'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_new_keys_note IS 'Internal: what that query does';

CREATE FUNCTION idgen_internal.plan_make_key_map(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s ADD COLUMN %I %s', (job.key).tbl,
               idgen_internal.plan_old_key_name(job.key), (job.key).base),
        'Will keep the old key. New rows leave it NULL. Index it if you look rows up by it.');

    RETURN NEXT idgen_internal.plan_light(
        idgen_internal.plan_copy_in_order(), 'Finds the rows that can keep their own time.');

    RETURN NEXT idgen_internal.plan_seeing_all(idgen_internal.plan_light(
        'CREATE TEMPORARY TABLE idgen_key_map AS' || idgen_internal.plan_new_keys(
            job, idgen_internal.plan_dating(job, 'pg_temp.idgen_in_order')),
        idgen_internal.plan_new_keys_note(job), 'ACCESS SHARE'), ARRAY[(job.key).tbl]);

    RETURN NEXT idgen_internal.plan_light(
        'ALTER TABLE pg_temp.idgen_key_map ADD PRIMARY KEY (old_key)',
        'The map is private to this session.');

    RETURN NEXT idgen_internal.plan_light(format(
        'CREATE FUNCTION pg_temp.idgen_new_key(bigint) RETURNS %s '
        'LANGUAGE plpgsql STABLE STRICT AS %s', (job.kind).type,
        idgen_internal.plan_quote_body(format($body$
DECLARE
    found_key %s := (SELECT new_key FROM pg_temp.idgen_key_map WHERE old_key = $1);
BEGIN
    IF found_key IS NULL THEN
        RAISE foreign_key_violation USING MESSAGE = 'no row has the referenced key ' || $1;
    END IF;
    RETURN found_key;
END$body$, (job.kind).type))), 'Looks up a new key, and fails rather than lose a link.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_make_key_map IS
    'Internal: steps that map old keys to new ones';

CREATE FUNCTION idgen_internal.plan_drop_key_map() RETURNS SETOF idgen_internal.plan_step
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_internal.plan_light(
        'DROP FUNCTION pg_temp.idgen_new_key, pg_temp.idgen_in_order', 'Made above.');
    RETURN NEXT idgen_internal.plan_light('DROP TABLE pg_temp.idgen_key_map', 'Made above.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_key_map IS 'Internal: steps that drop the map of keys';
-- The steps that change the columns' type.

CREATE FUNCTION idgen_internal.plan_new_value(job idgen_internal.plan_job, col name) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format(CASE job.method WHEN 'rekey' THEN 'pg_temp.idgen_new_key(%I)' ELSE '%I::%s' END,
                  col, (job.kind).type)
$$;
COMMENT ON FUNCTION idgen_internal.plan_new_value IS
    'Internal: the expression for a changing column''s new value';

-- ALTER COLUMN TYPE keeps a column's place, indexes, constraints, grants and comment, and fires no
-- trigger. Every USING in one statement sees the old row, so one pass also saves the old key.
CREATE FUNCTION idgen_internal.plan_type_changes(job idgen_internal.plan_job)
    RETURNS TABLE (tbl regclass, changes text, rewrites boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH changes AS (
        SELECT c.tbl, c.attnum, c.base <> 'uuid'::regtype AND r.relkind = 'r' AS rewrites,
               format('ALTER COLUMN %I TYPE %s USING %s',
                      c.col, (job.kind).type, idgen_internal.plan_new_value(job, c.col))
               || CASE WHEN (SELECT bool_or(typnotnull) FROM pg_type
                             WHERE oid IN (SELECT idgen_internal.plan_type_layers(c.type)))
                       THEN format(', ALTER COLUMN %I SET NOT NULL', c.col) ELSE '' END AS change
        FROM unnest(job.columns) AS c JOIN pg_class AS r ON r.oid = c.tbl
        UNION ALL
        SELECT member, 0, false, format('ALTER COLUMN %I TYPE %s USING %I',
            idgen_internal.plan_old_key_name(job.key), (job.key).base, (job.key).col)
        FROM idgen_internal.plan_tree((job.key).tbl) WHERE job.method = 'rekey'
    )
    SELECT tbl, string_agg(change, ', ' ORDER BY attnum), bool_or(rewrites) FROM changes
    GROUP BY tbl
$$;
COMMENT ON FUNCTION idgen_internal.plan_type_changes IS
    'Internal: each table''s ALTER COLUMN clauses';

CREATE FUNCTION idgen_internal.plan_alter_types(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s %s', tbl, changes),
        CASE job.method
            WHEN 'widen' THEN 'Keeps the values, and makes room for Snowflakes.'
            WHEN 'rekey' THEN 'Puts the new keys in place.'
            ELSE 'Keeps the values.'
        END, rewrites)
    FROM idgen_internal.plan_type_changes(job)
    WHERE tbl NOT IN (SELECT p.tbl FROM idgen_internal.plan_parents(job) AS p)
    ORDER BY tbl <> (job.key).tbl, tbl::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_alter_types IS 'Internal: steps that change types';

CREATE FUNCTION idgen_internal.plan_analyze(job idgen_internal.plan_job, kinds "char"[])
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_light(format('ANALYZE %s', rel),
        'A change of type discards a column''s statistics.', 'SHARE UPDATE EXCLUSIVE')
    FROM unnest(job.shapes) JOIN pg_class ON oid = rel
    WHERE relkind = ANY (kinds) AND relispopulated AND NOT relispartition
    ORDER BY rel::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_analyze IS 'Internal: steps that gather statistics';

-- Views, checks and indexes are parsed again from text, which names a type's operators without
-- their schema. The session's own path is kept in a placeholder setting meanwhile. It also stays on
-- the path, for the functions that a rewrite calls.
CREATE FUNCTION idgen_internal.plan_search_path(
    kind idgen_internal.plan_kind, widened boolean, is_local boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN widened THEN idgen_internal.plan_light(format(
        'SELECT set_config(''search_path'', concat_ws('', '', %L, nullif(set_config('
        '''idgen_plan.search_path'', current_setting(''search_path''), %2$s), '''')), %2$s)',
        'pg_catalog, ' || typnamespace::regnamespace, is_local::text),
        format('Lets views and checks find the operators of %s.', typname))
    ELSE idgen_internal.plan_light(format(
        'SELECT set_config(''search_path'', current_setting(''idgen_plan.search_path''), %s)',
        is_local::text), 'Restores the search path.')
    END
    FROM pg_type WHERE oid = kind.type AND typnamespace <> 'pg_catalog'::regnamespace
$$;
COMMENT ON FUNCTION idgen_internal.plan_search_path IS
    'Internal: the step that sets the search path, if the type needs one';
-- The steps for a table whose partition key changes type, which ALTER TABLE refuses. Once its
-- partitions are detached it is an empty shell, and is made anew.

-- One step, so that even a runner that goes on after errors cannot drop rows.
CREATE FUNCTION idgen_internal.plan_drop_if_empty(tbl text, note text)
    RETURNS idgen_internal.plan_step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %1$s ADD CONSTRAINT idgen_is_empty CHECK (false); DROP TABLE %1$s',
            tbl),
        note || ' Fails if it holds a row.')
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_if_empty IS 'Internal: a step that drops a table';

CREATE FUNCTION idgen_internal.plan_owned_sequences(tbl regclass)
    RETURNS TABLE (sequence regclass, col name) LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT s.oid::regclass, attname
    FROM pg_depend
    JOIN pg_class AS s ON s.oid = objid AND s.relkind = 'S'
    JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
    WHERE (classid, refclassid, refobjid, deptype)
        = ('pg_class'::regclass, 'pg_class'::regclass, tbl, 'a')
$$;
COMMENT ON FUNCTION idgen_internal.plan_owned_sequences IS 'Internal: a table''s serial sequences';

CREATE FUNCTION idgen_internal.plan_remake_parent(job idgen_internal.plan_job, parent regclass)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_internal.plan_light(
        format('CREATE TEMPORARY TABLE idgen_template '
               '(LIKE %s INCLUDING ALL EXCLUDING INDEXES EXCLUDING STATISTICS)', parent),
        'A partition key cannot change type, so its table is made anew from a copy.',
        'ACCESS SHARE');
    RETURN NEXT idgen_internal.plan_light(
        'ALTER TABLE pg_temp.idgen_template '
            || (SELECT changes FROM idgen_internal.plan_type_changes(job) WHERE tbl = parent),
        'The copy is empty.');
    RETURN QUERY SELECT step.*
    FROM idgen_internal.plan_owned_sequences(parent),
         idgen_internal.plan_light(format('ALTER SEQUENCE %s OWNED BY NONE', sequence),
                                   'So that it outlives the table.', 'SHARE ROW EXCLUSIVE') AS step
    ORDER BY sequence;

    RETURN NEXT idgen_internal.plan_drop_if_empty(parent::text, 'Created again below.');
    RETURN NEXT idgen_internal.plan_exclusive(
        format('CREATE TABLE %s (LIKE pg_temp.idgen_template INCLUDING ALL) PARTITION BY %s%s',
               parent, pg_get_partkeydef(parent), idgen_internal.plan_storage(parent)),
        'The table as it was, with the new type.');
    RETURN NEXT idgen_internal.plan_light('DROP TABLE pg_temp.idgen_template', 'Made above.');

    RETURN QUERY SELECT * FROM idgen_internal.plan_secure(parent);
    RETURN QUERY SELECT * FROM idgen_internal.plan_restore_relation(parent);
    RETURN QUERY SELECT step.*
    FROM idgen_internal.plan_owned_sequences(parent),
         idgen_internal.plan_light(
             format('ALTER SEQUENCE %s OWNED BY %s.%I', sequence, parent, col),
             'As it was.', 'SHARE ROW EXCLUSIVE') AS step
    ORDER BY sequence;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_remake_parent IS
    'Internal: steps that make one partitioned table anew';

CREATE FUNCTION idgen_internal.plan_remake_parents(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT s.sql, s.lock, s.rewrites, s.note
    FROM idgen_internal.plan_parents(job) AS p,
         idgen_internal.plan_remake_parent(job, p.tbl) WITH ORDINALITY AS s
    ORDER BY p.tbl::text, ordinality
$$;
COMMENT ON FUNCTION idgen_internal.plan_remake_parents IS
    'Internal: steps that make partitioned tables anew';

CREATE FUNCTION idgen_internal.plan_move_out(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_seeing_all(idgen_internal.plan_exclusive(
        format('CREATE TABLE %1$s AS WITH moved AS (DELETE FROM %2$s RETURNING *) TABLE moved; '
               'ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY', holder, root),
        'The rows will belong in other partitions. They wait here, hidden from other roles.', true),
        ARRAY[root])
    FROM idgen_internal.plan_moves(job)
    ORDER BY root::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_move_out IS 'Internal: steps that take rows out';

CREATE FUNCTION idgen_internal.plan_move_in(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step
    FROM idgen_internal.plan_moves(job),
    LATERAL (
        SELECT string_agg(quote_ident(col), ', ' ORDER BY attnum NULLS LAST),
               string_agg(value, ', ' ORDER BY attnum NULLS LAST)
        FROM (
            SELECT attnum, attname::text, CASE
                WHEN idgen_internal.plan_changes(job, attrelid, attnum::integer)
                THEN idgen_internal.plan_new_value(job, attname) ELSE quote_ident(attname) END
            FROM pg_attribute
            WHERE attrelid = root AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            UNION ALL
            SELECT NULL, idgen_internal.plan_old_key_name(job.key), quote_ident((job.key).col)
            WHERE job.method = 'rekey' AND root = (job.key).tbl
        ) AS pairs (attnum, col, value)
    ) AS lists (columns, row_values),
    LATERAL (VALUES
        (1, idgen_internal.plan_seeing_all(ROW(
            format('WITH moved AS (DELETE FROM %s RETURNING *) INSERT INTO %s (%s) '
                   'OVERRIDING SYSTEM VALUE SELECT %s FROM moved',
                   holder, root, columns, row_values),
            'ROW EXCLUSIVE', true, 'Brings the rows back, with their new keys.'), ARRAY[root])),
        (2, idgen_internal.plan_drop_if_empty(holder, 'Made above.'))
    ) AS steps (place, step)
    ORDER BY root::text, place
$$;
COMMENT ON FUNCTION idgen_internal.plan_move_in IS 'Internal: steps that bring rows back';
-- The steps that swap the key's default, and the defaults that name a row.

CREATE FUNCTION idgen_internal.plan_drop_default(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s ALTER COLUMN %I DROP %s', attrelid::regclass, attname,
               CASE WHEN attidentity = '' THEN 'DEFAULT' ELSE 'IDENTITY' END),
        CASE WHEN attidentity = ''
            THEN format('It was %s.', idgen_internal.plan_default(attrelid::regclass, attname))
            ELSE format('Drops sequence %s. An INSERT may then give its own key, and '
                        'lastval() no longer tells the new one.', sequence)
        END)
    FROM pg_attribute, pg_get_serial_sequence((job.key).tbl::text, (job.key).col::text) AS sequence
    WHERE attrelid = (job.key).tbl AND attnum = (job.key).attnum
        AND (atthasdef OR attidentity <> '')
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_default IS
    'Internal: the step that drops the old default';

CREATE FUNCTION idgen_internal.plan_set_default(job idgen_internal.plan_job)
    RETURNS idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s',
               (job.key).tbl, (job.key).col, idgen_internal.plan_default_for(job.kind)),
        coalesce(CASE WHEN job.method <> 'rekey' THEN (job.kind).caution END,
                 'New keys follow the old ones.'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_set_default IS
    'Internal: the step that sets the new default';

CREATE FUNCTION idgen_internal.plan_default_keys(job idgen_internal.plan_job)
    RETURNS TABLE (tbl regclass, col name, attnum smallint, old_key bigint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, col, attnum, number::bigint
    FROM idgen_internal.plan_followers(job),
         substring(translate(idgen_internal.plan_default(tbl, col), '''()', '')
                   FROM '^(-?\d{1,18})(?:::(?:smallint|integer|bigint))*$') AS number
    WHERE job.method = 'rekey' AND number IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_default_keys IS
    'Internal: the references whose default is a key that will be replaced';

CREATE FUNCTION idgen_internal.plan_drop_default_keys(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE ONLY %s ALTER COLUMN %I DROP DEFAULT', tbl, col), 'Set again below.')
    FROM idgen_internal.plan_default_keys(job) ORDER BY tbl::text, col
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_default_keys IS
    'Internal: steps that drop the defaults that name a row';

-- new_key names the function that looks a new key up.
CREATE FUNCTION idgen_internal.plan_set_default_keys(job idgen_internal.plan_job, new_key text)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        'DO ' || idgen_internal.plan_quote_body(format(
            'BEGIN EXECUTE %L || quote_literal(%s(%s)); END',
            format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT ', tbl, col),
            new_key, old_key)),
        format('The default was %s. It names the same row by its new key.', old_key))
    FROM idgen_internal.plan_default_keys(job) ORDER BY tbl::text, col
$$;
COMMENT ON FUNCTION idgen_internal.plan_set_default_keys IS
    'Internal: steps that point defaults at their rows'' new keys';
-- The steps that carry triggers over. A change of type fires none, so most stay where they are.

-- A partition loses its copies of its parent's triggers when it is detached, and rows that change
-- partition would fire them. So those of a partitioned table all make way.
CREATE FUNCTION idgen_internal.plan_triggers(job idgen_internal.plan_job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT t.oid FROM pg_trigger AS t JOIN pg_class AS c ON c.oid = tgrelid
    WHERE NOT tgisinternal AND tgparentid = 0 AND (
        t.oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_trigger'))
        OR (c.relkind = 'p' OR c.relispartition)
            AND c.oid IN (SELECT idgen_internal.plan_tables(job)))
$$;
COMMENT ON FUNCTION idgen_internal.plan_triggers IS
    'Internal: the triggers to drop and create again';

-- pg_get_expr cannot print an expression over both OLD and NEW.
CREATE FUNCTION idgen_internal.plan_trigger_condition(trigger oid) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT substr(printed, length(parts[1]) + 1, length(parts[2]))
    FROM pg_get_triggerdef(trigger) AS printed,
         regexp_match(idgen_internal.plan_masked(printed),
                      '^(.* FOR EACH \w+ WHEN )(.*) EXECUTE FUNCTION ') AS parts
$$;
COMMENT ON FUNCTION idgen_internal.plan_trigger_condition IS
    'Internal: a trigger''s WHEN condition, or NULL';

CREATE FUNCTION idgen_internal.plan_drop_triggers(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass), 'Created again below.')
    FROM pg_trigger WHERE oid IN (SELECT idgen_internal.plan_triggers(job))
    ORDER BY tgrelid::regclass::text, tgname
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_triggers IS 'Internal: steps that drop triggers';

-- A trigger's copies and its constraint come back under its name, which a rename may not have given
-- them.
CREATE FUNCTION idgen_internal.plan_create_triggers(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE copies (original, name, copy) AS (
        SELECT oid, tgname, oid FROM pg_trigger
        WHERE oid IN (SELECT idgen_internal.plan_triggers(job))
        UNION ALL
        SELECT original, name, oid FROM copies JOIN pg_trigger ON tgparentid = copy
    )
    SELECT step
    FROM copies JOIN pg_trigger ON oid = copy,
    LATERAL (
        SELECT 1, idgen_internal.plan_light(
            pg_get_triggerdef(oid), 'The trigger as it was.', 'SHARE ROW EXCLUSIVE')
        WHERE copy = original
        UNION ALL
        SELECT 2, idgen_internal.plan_light(
            format('ALTER TABLE ONLY %s %s TRIGGER %I', tgrelid::regclass, CASE tgenabled
                WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE ALWAYS' END,
                name),
            'Restores when it fires.', 'SHARE ROW EXCLUSIVE')
        WHERE tgenabled <> 'O'
        UNION ALL
        SELECT 3, idgen_internal.plan_light(
            format('COMMENT ON %s %I ON %s IS %L', kind, name, tgrelid::regclass, comment),
            'Restores a comment.', 'ACCESS SHARE')
        FROM (VALUES ('TRIGGER', obj_description(oid, 'pg_trigger')),
                     ('CONSTRAINT', obj_description(tgconstraint, 'pg_constraint')))
            AS comments (kind, comment)
        WHERE comment IS NOT NULL
    ) AS steps (place, step)
    ORDER BY original, place, copy
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_triggers IS 'Internal: steps that create triggers';
-- The steps that carry row security over. Even if each step commits on its own, no table is ever
-- without its policies.

CREATE FUNCTION idgen_internal.plan_policy_clauses(policy oid, closed boolean) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT string_agg(format(' %s (%s)', clause, CASE WHEN closed THEN 'false'
                          ELSE pg_get_expr(expression, polrelid) END), '' ORDER BY clause)
    FROM pg_policy,
         LATERAL (VALUES ('USING', polqual), ('WITH CHECK', polwithcheck)) AS c (clause, expression)
    WHERE oid = policy AND expression IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_policy_clauses IS
    'Internal: a policy''s conditions, or ones that no row meets';

-- To drop a restrictive policy would open the table. A closed one depends on no column. They
-- change in one step, because one policy may let a row through when another hides a row.
CREATE FUNCTION idgen_internal.plan_alter_policies(job idgen_internal.plan_job, closed boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        string_agg(format('ALTER POLICY %I ON %s%s', polname, polrelid::regclass, clauses), E';\n'
                   ORDER BY polrelid::regclass::text, polname),
        CASE WHEN closed THEN 'Lets no row through until the policies are restored below.'
            ELSE 'The policies as they were.' END)
    FROM pg_policy, idgen_internal.plan_policy_clauses(oid, closed) AS clauses
    WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_policy'))
        AND clauses IS NOT NULL
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_alter_policies IS
    'Internal: the step that closes policies, or restores them';

CREATE FUNCTION idgen_internal.plan_secure(tbl regclass)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT step.*
    FROM pg_class,
         LATERAL (VALUES ('ENABLE', relrowsecurity), ('FORCE', relforcerowsecurity))
             AS s (verb, is_on),
         idgen_internal.plan_exclusive(
             format('ALTER TABLE %s %s ROW LEVEL SECURITY', tbl, verb), 'As it was.') AS step
    WHERE oid = tbl AND is_on
    ORDER BY verb;

    RETURN QUERY SELECT (step).*
    FROM pg_policy,
    LATERAL (
        SELECT 1, idgen_internal.plan_exclusive(
            format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s', polname, tbl,
                CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                    WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                array_to_string(ARRAY(SELECT idgen_internal.plan_grantee(unnest(polroles))), ', '),
                idgen_internal.plan_policy_clauses(oid, true)),
            'Lets no row through until it is restored below.')
        UNION ALL
        SELECT 2, idgen_internal.plan_comment('pg_policy'::regclass, oid)
    ) AS steps (place, step)
    WHERE polrelid = tbl
    ORDER BY polname, place;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_secure IS
    'Internal: steps that give a remade table its row security, with its policies closed';

-- FORCE ROW LEVEL SECURITY hides rows from their owner, even when the server checks a foreign key.
-- The statements of one step commit together, so no other session finds it lifted.
CREATE FUNCTION idgen_internal.plan_seeing_all(step idgen_internal.plan_step, tables regclass[])
    RETURNS idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT concat(
               string_agg(format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY; ', member), ''),
               step.sql,
               string_agg(format('; ALTER TABLE %s FORCE ROW LEVEL SECURITY', member), '')),
           CASE WHEN count(*) = 0 THEN step.lock ELSE 'ACCESS EXCLUSIVE' END,
           step.rewrites, step.note
    FROM (
        SELECT DISTINCT member
        FROM unnest(tables) AS tbl, idgen_internal.plan_tree(tbl) JOIN pg_class ON oid = member
        WHERE relforcerowsecurity AND pg_has_role(relowner, 'USAGE')
        ORDER BY member
    ) AS forced
$$;
COMMENT ON FUNCTION idgen_internal.plan_seeing_all IS
    'Internal: a step, made to see every row of some tables';

CREATE FUNCTION idgen_internal.plan_can_read(tbl regclass) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT has_table_privilege(tbl, 'SELECT') AND NOT row_security_active(tbl)
$$;
COMMENT ON FUNCTION idgen_internal.plan_can_read IS
    'Internal: whether the planner itself sees every row of a table';
-- Logical replication. A change of type sends nothing to subscribers, so it is safe only if their
-- rows still have the right keys afterwards.

-- PostgreSQL 14 has no column lists.
CREATE FUNCTION idgen_internal.plan_published(job idgen_internal.plan_job)
    RETURNS TABLE (publication oid, tbl regclass, col name) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.oid, c.tbl, c.col
    FROM pg_publication AS p JOIN pg_publication_tables AS t USING (pubname)
    JOIN unnest(job.columns) AS c ON c.tbl::text = format('%I.%I', schemaname, tablename)
    WHERE coalesce(to_jsonb(t) -> 'attnames' ? c.col, true)
        OR pg_partition_root(c.tbl) IN (SELECT root FROM idgen_internal.plan_moves(job))
$$;
COMMENT ON FUNCTION idgen_internal.plan_published IS
    'Internal: the changing columns that each publication sends';

CREATE FUNCTION idgen_internal.plan_memberships(job idgen_internal.plan_job)
    RETURNS TABLE (membership oid, publication oid, tbl regclass, columns text, filter text)
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    FOR membership, publication, tbl IN
        SELECT oid, prpubid, prrelid FROM pg_publication_rel
        WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_publication_rel'))
    LOOP
        IF current_setting('server_version_num')::integer >= 150000 THEN
            SELECT (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                    WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
                   pg_get_expr(prqual, prrelid)
            INTO columns, filter FROM pg_publication_rel WHERE oid = membership;
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_memberships IS
    'Internal: the tables that have to leave a publication and join it again';

CREATE FUNCTION idgen_internal.plan_replication_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT 'pg_publication'::regclass, publication, 0,
           format('would not send the new keys of %s, which subscribers must copy again', tbl)
    FROM idgen_internal.plan_published(job) WHERE NOT job.keeps_values
    UNION ALL
    -- A filter may use no type but the server's own.
    SELECT 'pg_publication', publication, 0,
           format('has a row filter on %s that relies on the old type', tbl)
    FROM idgen_internal.plan_memberships(job) JOIN unnest(job.shapes) AS shape ON rel = tbl
    JOIN unnest(job.columns) AS c USING (tbl)
    WHERE idgen_internal.plan_mentions(filter, c.col) AND (job.method <> 'widen'
        OR idgen_internal.plan_expression_error(shape, filter, 'stand_in') IS NOT NULL)
    UNION ALL
    SELECT 'pg_class', srrelid, 0, 'is filled by a subscription' FROM pg_subscription_rel
    WHERE srrelid IN (SELECT idgen_internal.plan_tables(job))
        AND (NOT job.keeps_values OR srrelid IN (SELECT idgen_internal.plan_remade(job)))
$$;
COMMENT ON FUNCTION idgen_internal.plan_replication_obstacles IS
    'Internal: the publications and subscriptions that would break';

CREATE FUNCTION idgen_internal.plan_unpublish(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_light(
        format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, tbl),
        'Added again below. Outside a transaction, subscribers would miss the writes in between.',
        'SHARE UPDATE EXCLUSIVE')
    FROM idgen_internal.plan_memberships(job) JOIN pg_publication ON oid = publication
    ORDER BY pubname, tbl::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_unpublish IS
    'Internal: steps that take tables out of publications';

CREATE FUNCTION idgen_internal.plan_publish(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_light(
        format('ALTER PUBLICATION %I ADD TABLE ONLY %s%s%s',
               pubname, tbl, ' (' || columns || ')', ' WHERE (' || filter || ')'),
        'As it was.', 'SHARE UPDATE EXCLUSIVE')
    FROM idgen_internal.plan_memberships(job) JOIN pg_publication ON oid = publication
    ORDER BY pubname, tbl::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_publish IS
    'Internal: steps that add tables to publications';
-- The order of a migration's steps.

-- To drop a foreign key locks the table that it references.
CREATE FUNCTION idgen_internal.plan_locked(job idgen_internal.plan_job) RETURNS regclass[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY(
        WITH locked (rel) AS (
            SELECT idgen_internal.plan_altered(job)
            UNION SELECT confrelid FROM pg_constraint
                  WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
        )
        SELECT rel::regclass FROM locked
        UNION
        SELECT member
        FROM locked JOIN pg_partitioned_table ON partrelid = rel,
             idgen_internal.plan_tree(partrelid)
        UNION
        SELECT s.oid FROM pg_depend JOIN pg_class AS s ON s.oid = objid AND relkind = 'S'
        WHERE (classid, refclassid) = (s.tableoid, s.tableoid) AND (
            (refobjid, refobjsubid) IN (SELECT tbl, attnum FROM unnest(job.key || job.columns))
            OR refobjid IN (SELECT idgen_internal.plan_remade(job))))
$$;
COMMENT ON FUNCTION idgen_internal.plan_locked IS 'Internal: the relations that a migration locks';

-- No step is there if the work is done.
CREATE FUNCTION idgen_internal.plan_migration_lock(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_lock(idgen_internal.plan_locked(job))
    WHERE job.swaps OR job.columns <> '{}'
$$;
COMMENT ON FUNCTION idgen_internal.plan_migration_lock IS
    'Internal: the step that takes a migration''s locks';

-- Refuses, or raises the warnings and gives them as lines for a note.
CREATE FUNCTION idgen_internal.plan_review(
    job idgen_internal.plan_job, next_key text, others idgen_internal.plan_obstacle[] DEFAULT '{}')
    RETURNS text LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    -- A missing foreign key may be why a view does not fit, so these come before a refusal.
    lookalikes constant text :=
        idgen_internal.plan_warn(ARRAY(SELECT idgen_internal.plan_lookalike_warnings(job)));
BEGIN
    PERFORM idgen_internal.plan_refuse_obstacles(job, next_key, others);
    PERFORM idgen_internal.plan_check_spellings(job)
    WHERE job.method = 'convert' AND NOT job.keeps_values
        AND idgen_internal.plan_can_read((job.key).tbl);
    RETURN lookalikes || idgen_internal.plan_warn(ARRAY(
        SELECT idgen_internal.plan_function_warnings(job)
        UNION ALL SELECT idgen_internal.plan_expression_warnings(job)
        UNION ALL SELECT idgen_internal.plan_default_warnings(job)
        UNION ALL SELECT idgen_internal.plan_refresh_warnings(job)
        UNION ALL SELECT idgen_internal.plan_subscriber_warnings(job)
        UNION ALL SELECT idgen_internal.plan_dating_warnings(job)));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_review IS 'Internal: checks a migration, and warns';

CREATE FUNCTION idgen_internal.plan_next_key(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_internal.plan_key_at((job.kind).next_key, clock_timestamp(), (job.kind).layout)
    WHERE job.swaps
$$;
COMMENT ON FUNCTION idgen_internal.plan_next_key IS
    'Internal: a key that the new default could make, or NULL if the default stays';

-- is_local says that the steps are sure to run in one transaction.
CREATE FUNCTION idgen_internal.plan_migration_steps(job idgen_internal.plan_job, is_local boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    retypes constant boolean := cardinality(job.columns) > 0;
    rekeys constant boolean := job.method = 'rekey';
    next_key constant text := idgen_internal.plan_next_key(job);
    warnings text;
BEGIN
    IF NOT (job.swaps OR retypes) THEN
        RETURN;
    END IF;
    job.shapes := idgen_internal.plan_shapes(job);
    warnings := idgen_internal.plan_review(job, next_key);

    RETURN QUERY SELECT sql, lock, rewrites, note || warnings
    FROM idgen_internal.plan_migration_lock(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_check_above(job, next_key)
    WHERE job.swaps AND job.method = 'widen';
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_default(job) WHERE job.swaps;
    RETURN QUERY SELECT * FROM idgen_internal.plan_search_path(job.kind, true, is_local)
    WHERE retypes;
    RETURN QUERY SELECT * FROM idgen_internal.plan_alter_policies(job, closed => true);
    RETURN QUERY SELECT * FROM idgen_internal.plan_unpublish(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_triggers(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_views(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_foreign_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_default_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_make_key_map(job) WHERE rekeys;
    RETURN QUERY SELECT * FROM idgen_internal.plan_move_out(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_detach(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_remake_parents(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_alter_types(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_attach(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_move_in(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_set_default_keys(job, 'pg_temp.idgen_new_key');
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_key_map() WHERE rekeys;
    RETURN QUERY SELECT * FROM idgen_internal.plan_set_default(job) WHERE job.swaps;
    RETURN QUERY SELECT * FROM idgen_internal.plan_add_foreign_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_create_views(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_restore_settings(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_create_triggers(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_publish(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_alter_policies(job, closed => false);
    RETURN QUERY SELECT * FROM idgen_internal.plan_search_path(job.kind, false, is_local)
    WHERE retypes;
    RETURN QUERY SELECT * FROM idgen_internal.plan_analyze(job, '{r, p}');
    RETURN QUERY SELECT * FROM idgen_internal.plan_refresh_views(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_analyze(job, '{m}');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_migration_steps IS
    'Internal: a migration''s steps, in order';

-- The plan is made under the locks, so that it fits the schema and the rows that it meets. api.sql
-- gives this the planners' settings.
CREATE FUNCTION idgen_internal.plan_locked_migration(
    tbl regclass, col name, target text, created_at name, layout text)
    RETURNS idgen_internal.plan_step[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate at isolation level %s',
                             current_setting('transaction_isolation')),
            DETAIL = 'It would miss what others commit while it waits for its locks.',
            HINT = 'Begin the transaction with ISOLATION LEVEL READ COMMITTED.';
    END IF;
    PERFORM idgen_internal.plan_run_lock(ARRAY(SELECT idgen_internal.plan_migration_lock(
        idgen_internal.plan_read_job(tbl, col, target, created_at, layout))));
    RETURN ARRAY(SELECT idgen_internal.plan_migration_steps(
        idgen_internal.plan_read_job(tbl, col, target, created_at, layout), is_local => true));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_locked_migration IS
    'Internal: takes a migration''s locks, and gives its steps';
-- An online migration, and what it remembers between steps.
--
-- Each changing column gets a *shadow* of the new type, which a trigger keeps in step and a
-- backfill fills. Each index on those columns gets a *twin* on the shadows. The *swap* drops the
-- old columns and gives the shadows their names. All that is made for this is *scaffolding*.
--
-- How far the work has come is read from the catalog, and each step leaves a mark there. So a plan
-- holds only the steps that remain. What the catalog cannot tell is in the *record*.
--
-- A migration may begin under one version of idgen and end under a later one. So the record's
-- fields and the names of the scaffolding are a stored format.

-- The record is a function of the table's row type, whose body is a JSON constant. A function is
-- dumped, follows its table through a rename, and is in no publication. It is read, never run. Any
-- role could create one like it, so it counts only if it belongs to the table's owner.
CREATE FUNCTION idgen_internal.plan_record(tbl regclass, col name)
    RETURNS TABLE (tag text, schema regnamespace, fields jsonb)
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
DECLARE
    f record;
BEGIN
    SELECT proname, pronamespace, prosrc, proowner, relowner INTO f
    FROM pg_class AS t
    JOIN pg_depend ON (classid, refclassid, refobjid)
        = ('pg_proc'::regclass, 'pg_type'::regclass, reltype)
    JOIN pg_proc AS p ON p.oid = objid
    WHERE t.oid = tbl AND proname = idgen_internal.plan_tag_of(proname)
        AND strpos(prosrc, format('"col": %s', to_jsonb(col))) > 0
    ORDER BY proowner <> relowner LIMIT 1;
    IF f.proowner <> f.relowner THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the online migration of %s.%I belongs to %s, which does not own the '
                             'table', tbl, col, f.proowner::regrole),
            HINT = 'If the table has a new owner, run: ' || (
                SELECT string_agg(format('ALTER %s OWNER TO %s;', object, f.relowner::regrole), ' ')
                FROM (SELECT 'FUNCTION ' || oid::regprocedure, proname, pronamespace FROM pg_proc
                      UNION ALL
                      SELECT 'TABLE ' || oid::regclass, relname, relnamespace FROM pg_class
                      WHERE relkind = 'r') AS objects (object, name, namespace)
                WHERE namespace = f.pronamespace AND idgen_internal.plan_tag_of(name) = f.proname);
    END IF;
    RETURN QUERY SELECT f.proname::text, f.pronamespace::regnamespace,
                        substring(f.prosrc FROM '\{.*\}')::jsonb
    WHERE f.proname IS NOT NULL;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_record IS
    'Internal: the record of a key''s online migration, if one has begun';

CREATE FUNCTION idgen_internal.plan_request(job idgen_internal.plan_job) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT jsonb_build_object('col', (job.key).col, 'target', (job.kind).name,
                              'layout', (job.kind).layout, 'created_at', job.created_at)
$$;
COMMENT ON FUNCTION idgen_internal.plan_request IS 'Internal: a job''s arguments, for its record';

-- A name that has to be cut gets a hash, so that it stays distinct.
CREATE FUNCTION idgen_internal.plan_tagged(job idgen_internal.plan_job, base text) RETURNS name
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_name(base, concat(
        CASE WHEN whole::name::text <> whole THEN '_' || left(md5(base), 6) END, '_', job.tag))
    FROM concat(base, '_', job.tag) AS whole
$$;
COMMENT ON FUNCTION idgen_internal.plan_tagged IS 'Internal: a name for a piece of scaffolding';

CREATE FUNCTION idgen_internal.plan_workplace(job idgen_internal.plan_job) RETURNS regnamespace
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce((SELECT schema FROM idgen_internal.plan_record((job.key).tbl, (job.key).col)),
                    relnamespace::regnamespace)
    FROM pg_class WHERE oid = (job.key).tbl
$$;
COMMENT ON FUNCTION idgen_internal.plan_workplace IS
    'Internal: the schema for a migration''s own tables and functions';

CREATE FUNCTION idgen_internal.plan_scaffold(job idgen_internal.plan_job, base text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s.%I', idgen_internal.plan_workplace(job),
                  idgen_internal.plan_tagged(job, base))
$$;
COMMENT ON FUNCTION idgen_internal.plan_scaffold IS
    'Internal: the full name of one of those tables or functions';

-- Whoever runs a step, the table's owner can carry on after it.
CREATE FUNCTION idgen_internal.plan_hand_over(job idgen_internal.plan_job, kind text, name text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('ALTER %s %s OWNER TO %s;', kind, name, relowner::regrole) || CASE kind
        -- Default privileges may have opened it to other roles.
        WHEN 'TABLE' THEN format(E'\nALTER TABLE %s ENABLE ROW LEVEL SECURITY', name)
        ELSE format(E'\nREVOKE ALL ON FUNCTION %s FROM PUBLIC', name) END
    FROM pg_class WHERE oid = (job.key).tbl
$$;
COMMENT ON FUNCTION idgen_internal.plan_hand_over IS
    'Internal: statements that keep a new table or function to the key''s owner';

CREATE FUNCTION idgen_internal.plan_create_function(
    job idgen_internal.plan_job, signature text, options text, body text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format(E'CREATE OR REPLACE FUNCTION %s %s AS %s;\n%s', signature, options,
                  idgen_internal.plan_quote_body(body),
                  idgen_internal.plan_hand_over(job, 'FUNCTION', signature))
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_function IS
    'Internal: statements that create a function of the scaffolding';

CREATE FUNCTION idgen_internal.plan_record_name(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s.%I(%s)', idgen_internal.plan_workplace(job), job.tag, reltype::regtype)
    FROM pg_class WHERE oid = (job.key).tbl
$$;
COMMENT ON FUNCTION idgen_internal.plan_record_name IS 'Internal: the record''s signature';

CREATE FUNCTION idgen_internal.plan_write_record(job idgen_internal.plan_job, fields jsonb)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_create_function(
        job, idgen_internal.plan_record_name(job), 'RETURNS jsonb LANGUAGE sql',
        format('SELECT %s::jsonb', idgen_internal.plan_quote_body(fields::text)))
$$;
COMMENT ON FUNCTION idgen_internal.plan_write_record IS
    'Internal: statements that write the record';

-- To go on with other arguments would mix two kinds of key. created_at need not be repeated.
CREATE FUNCTION idgen_internal.plan_take_up(job idgen_internal.plan_job)
    RETURNS idgen_internal.plan_job LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    begun record;
BEGIN
    SELECT * INTO begun FROM idgen_internal.plan_record((job.key).tbl, (job.key).col);
    job.tag := coalesce(
        begun.tag, 'idgen_' || left(md5((job.key).tbl::oid || (job.key).col::text), 6));
    job.created_at := CASE WHEN (job.kind).rekeyer IS NOT NULL
        THEN coalesce(job.created_at, begun.fields ->> 'created_at') END;
    PERFORM idgen_internal.plan_require(
        begun.tag IS NULL OR begun.fields @> idgen_internal.plan_request(job),
        format('an online migration of %s has begun with other arguments',
               idgen_internal.plan_key_name(job)),
        format('To go on, pass %s. To start again before the swap, run idgen_online_undo_plan().',
               string_agg(format('%s => %L', key, value), ', ')))
    FROM jsonb_each_text(jsonb_strip_nulls(begun.fields))
    WHERE key IN ('target', 'created_at', 'layout');
    RETURN job;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_take_up IS 'Internal: a job, as an online migration';
-- The shadows, checks and triggers that a migration needs, and whether each is there yet.

-- A re-keyed table has a second shadow, which keeps the old key. So the swap can drop every old
-- column, and whatever hangs on it.
CREATE FUNCTION idgen_internal.plan_shadows(
    job idgen_internal.plan_job, of_table regclass DEFAULT NULL)
    RETURNS TABLE (tbl regclass, col name, attnum smallint, shadow name, type regtype,
                   is_copy boolean, is_required boolean, is_there boolean, place bigint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT c.tbl, c.col, c.attnum, shadow, CASE WHEN is_copy THEN c.base ELSE (job.kind).type END,
           is_copy,
           NOT is_copy AND (attnotnull OR EXISTS (
               SELECT FROM pg_type
               WHERE typnotnull AND oid IN (SELECT idgen_internal.plan_type_layers(c.type)))),
           (idgen_internal.plan_column_of(c.tbl, shadow)).attnum IS NOT NULL,
           row_number() OVER (ORDER BY c.tbl <> (job.key).tbl, c.tbl::text, NOT is_copy,
                                       c = job.key, c.attnum)
    FROM unnest(job.columns) AS c
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (c.tbl, c.attnum),
    (VALUES (false, ''), (true, '_old')) AS kinds (is_copy, suffix),
    idgen_internal.plan_tagged(job, c.col || suffix) AS shadow
    WHERE c.tbl = coalesce(of_table, c.tbl)
        AND (NOT is_copy OR (job.method = 'rekey' AND c = job.key))
$$;
COMMENT ON FUNCTION idgen_internal.plan_shadows IS
    'Internal: the shadow of each changing column, with the key''s table first';

-- The first check stops a write that got round the trigger, and is valid once the backfill is
-- complete. The second lets the swap set NOT NULL without a scan.
CREATE FUNCTION idgen_internal.plan_shadow_checks(
    job idgen_internal.plan_job, of_table regclass DEFAULT NULL)
    RETURNS TABLE (tbl regclass, name name, condition text, is_valid boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, name, condition,
           (SELECT convalidated FROM pg_constraint WHERE (conrelid, conname) = (tbl, name))
    FROM idgen_internal.plan_shadows(job, of_table),
    LATERAL (
        SELECT shadow, format('(%1$I IS NULL) = (%2$I IS NULL)'
            || CASE job.method WHEN 'widen' THEN ' AND %1$I = %2$I' ELSE '' END, shadow, col)
        WHERE NOT is_copy
        UNION ALL
        SELECT idgen_internal.plan_tagged(job, col || '_not_null'), format('%I IS NOT NULL', shadow)
        WHERE is_required
    ) AS checks (name, condition)
$$;
COMMENT ON FUNCTION idgen_internal.plan_shadow_checks IS
    'Internal: the checks on the shadows; is_valid is NULL for one that is not there yet';

CREATE FUNCTION idgen_internal.plan_before_triggers(tbl regclass) RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    -- The bits are ROW and BEFORE, then INSERT and UPDATE.
    SELECT * FROM pg_trigger WHERE tgrelid = tbl AND tgtype & 3 = 3 AND tgtype & 20 <> 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_before_triggers IS
    'Internal: the triggers that can change a row before it is stored';

-- Triggers fire in the order of their names, and the user's may set the column. So ours is last.
CREATE FUNCTION idgen_internal.plan_sync_trigger(
    job idgen_internal.plan_job, tbl regclass, OUT name name, OUT function text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(
               min(tgname::text) FILTER (WHERE is_ours)::name,
               idgen_internal.plan_tagged(
                   job, concat(max(tgname::text) FILTER (WHERE tgname > '~'), '~sync'))),
           coalesce(min(tgfoid::regprocedure::text) FILTER (WHERE is_ours),
                    idgen_internal.plan_scaffold(job, 'sync_' || tbl::oid) || '()')
    FROM idgen_internal.plan_before_triggers(tbl),
         CAST(idgen_internal.plan_tag_of(tgname) = job.tag AS boolean) AS is_ours
$$;
COMMENT ON FUNCTION idgen_internal.plan_sync_trigger IS
    'Internal: the trigger that keeps a table''s shadows in step';

-- PL/pgSQL reserves words that %I leaves bare, such as "by".
CREATE FUNCTION idgen_internal.plan_field(col name) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT '"' || replace(col, '"', '""') || '"'
$$;
COMMENT ON FUNCTION idgen_internal.plan_field IS 'Internal: a column''s name, for use after NEW';

CREATE FUNCTION idgen_internal.plan_own_triggers(tag text) RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT t.* FROM pg_trigger AS t JOIN pg_proc AS f ON f.oid = tgfoid
    WHERE right(tgname, length(tag)) = tag AND right(proname, length(tag)) = tag
$$;
COMMENT ON FUNCTION idgen_internal.plan_own_triggers IS
    'Internal: the triggers that a migration has made so far';

-- A copy of a table, as by CREATE TABLE ... LIKE, may have columns of the same names. It has no
-- trigger of ours.
CREATE FUNCTION idgen_internal.plan_own_columns(job idgen_internal.plan_job)
    RETURNS TABLE (tbl regclass, shadow name, attnum smallint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT attrelid::regclass, attname, attnum FROM pg_attribute
    WHERE idgen_internal.plan_tag_of(attname) = job.tag AND attrelid IN (
        SELECT tgrelid FROM idgen_internal.plan_own_triggers(job.tag)
        UNION SELECT tbl FROM unnest(job.family))
$$;
COMMENT ON FUNCTION idgen_internal.plan_own_columns IS
    'Internal: the shadows that a migration has made so far';

CREATE FUNCTION idgen_internal.plan_index_is_valid(index text) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(index)
$$;
COMMENT ON FUNCTION idgen_internal.plan_index_is_valid IS
    'Internal: whether an index is built, or NULL if there is none of that name';
-- What stops the prepare phase of an online migration.

CREATE FUNCTION idgen_internal.plan_linked_tables(job idgen_internal.plan_job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_tables(job)
    UNION
    SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint
    WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
$$;
COMMENT ON FUNCTION idgen_internal.plan_linked_tables IS
    'Internal: the tables that change, and both ends of each foreign key that does';

CREATE FUNCTION idgen_internal.plan_backfill_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, oid, 0, reason
    FROM pg_class,
    LATERAL (VALUES
        (relkind = 'p' OR relispartition,
         'is partitioned or a partition, whose indexes and keys cannot be replaced online'),
        (relpersistence = 't', 'is temporary'),
        -- To lift it locks the table, and checking a foreign key takes too long for that.
        (relforcerowsecurity AND row_security_active(oid),
         format('forces row security on %I, which lacks BYPASSRLS', current_user))
    ) AS reasons (applies, reason)
    WHERE applies AND oid IN (SELECT idgen_internal.plan_linked_tables(job))
    UNION ALL
    SELECT obstacle.*
    FROM idgen_internal.plan_tables(job) AS t JOIN pg_class AS c ON c.oid = t,
    LATERAL (
        SELECT 'pg_rewrite'::regclass, oid, 0, 'would apply to the backfill'
        FROM pg_rewrite WHERE ev_class = t AND ev_type = '2' AND ev_enabled <> 'D'
        UNION ALL
        SELECT 'pg_constraint', oid, 0, 'is not valid, so the backfill could fail on it'
        FROM pg_constraint
        WHERE conrelid = t AND contype IN ('c', 'n') AND pg_get_constraintdef(oid) ~ 'NOT VALID$'
            AND idgen_internal.plan_tag_of(conname) IS NULL
        UNION ALL
        SELECT 'pg_trigger', oid, 0, 'has a name that sorts after that of the migration''s trigger'
        FROM idgen_internal.plan_before_triggers(t)
        WHERE tgname > (idgen_internal.plan_sync_trigger(job, t)).name
    ) AS obstacle
$$;
COMMENT ON FUNCTION idgen_internal.plan_backfill_obstacles IS
    'Internal: what stops the shadows from being filled';

CREATE FUNCTION idgen_internal.plan_published_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    t record;
    why text;
BEGIN
    FOR t IN
        SELECT tbl, min(col::text) AS col, min(pubname::text) AS publication
        FROM unnest(job.columns)
        JOIN pg_publication_tables ON format('%I.%I', schemaname, tablename) = tbl::text
        JOIN pg_publication USING (pubname)
        WHERE (pubupdate OR pubdelete) AND has_table_privilege(tbl, 'UPDATE')
        GROUP BY tbl
    LOOP
        -- A subscriber that compares whole rows would miss them after the swap, and skip changes.
        IF pg_get_replica_identity_index(t.tbl) IS NULL AND NOT EXISTS (
            SELECT FROM pg_index JOIN pg_class ON oid = indrelid
            WHERE indrelid = t.tbl AND indisprimary AND relreplident = 'f')
        THEN
            RETURN NEXT ROW('pg_class'::regclass, t.tbl::oid, 0, format(
                'has no key for a replica identity, which publication %I needs', t.publication));
            CONTINUE;
        END IF;
        BEGIN
            EXECUTE format('EXPLAIN UPDATE ONLY %s SET %I = DEFAULT', t.tbl, t.col);
            -- This releases the lock.
            RAISE no_data_found;
        EXCEPTION WHEN no_data_found THEN
        WHEN invalid_column_reference THEN
            GET STACKED DIAGNOSTICS why = PG_EXCEPTION_DETAIL;
            RETURN NEXT ROW('pg_class'::regclass, t.tbl::oid, 0, 'cannot be updated. ' || why);
        END;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_published_obstacles IS
    'Internal: the published tables that cannot take a backfill';

CREATE FUNCTION idgen_internal.plan_online_privilege_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, t, 0,
           format('does not give %I the %s privilege', current_user, verb)
    FROM idgen_internal.plan_tables(job) AS t, unnest('{SELECT, UPDATE}'::text[]) AS verb
    WHERE NOT has_table_privilege(t, verb)
    UNION ALL
    SELECT 'pg_namespace', schema, 0,
           format('does not give %s the %s privilege', role::regrole, verb)
    FROM pg_class AS key, pg_roles AS caller,
    LATERAL (
        SELECT relnamespace, caller.oid, 'CREATE' FROM pg_class
        WHERE oid = key.oid OR oid IN (SELECT index FROM idgen_internal.plan_twins(job))
        UNION ALL
        SELECT key.relnamespace, key.relowner, 'CREATE' WHERE NOT caller.rolsuper
        UNION ALL
        SELECT stxnamespace, stxowner, 'CREATE' FROM pg_statistic_ext
        WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_statistic_ext'))
            AND NOT caller.rolsuper
        UNION ALL
        -- The triggers run as the key's owner, and every write would fail.
        SELECT key.relnamespace, key.relowner, 'USAGE' WHERE job.method = 'rekey'
    ) AS needs (schema, role, verb)
    WHERE key.oid = (job.key).tbl AND caller.rolname = current_user
        AND NOT has_schema_privilege(role, schema, verb)
    UNION ALL
    SELECT 'pg_proc', f.oid, 0, format('does not give %s the EXECUTE privilege', relowner::regrole)
    FROM pg_class AS key, pg_proc AS f
    WHERE key.oid = (job.key).tbl AND job.method = 'rekey' AND proname = (job.kind).rekeyer
        AND pronamespace = idgen_internal.plan_home()::regnamespace
        AND NOT has_function_privilege(relowner, f.oid, 'EXECUTE')
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_privilege_obstacles IS
    'Internal: the privileges that the scaffolding needs';
-- What stops the swap of an online migration.

CREATE FUNCTION idgen_internal.plan_swap_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_constraint'::regclass, k.oid, 0,
           format('is %s, which cannot be built online',
                  CASE WHEN indisexclusion THEN 'an exclusion constraint' ELSE 'deferrable' END)
    FROM idgen_internal.plan_twins(job) AS t JOIN pg_index ON indexrelid = t.index
    JOIN pg_constraint AS k ON k.oid = t.key
    WHERE indisexclusion OR condeferrable
    UNION ALL
    SELECT 'pg_class', c.tbl, c.attnum, reason
    FROM unnest(job.columns) AS c JOIN pg_class AS t ON t.oid = c.tbl
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (c.tbl, c.attnum),
    LATERAL (
        SELECT 'is an identity column' WHERE attidentity <> '' AND NOT (c = job.key AND job.swaps)
        UNION ALL
        SELECT format('has a grant made by %s, not by its owner', grantor::regrole)
        FROM aclexplode(attacl) WHERE grantor <> relowner
        UNION ALL
        SELECT 'has a security label' FROM pg_seclabel
        WHERE (classoid, objoid, objsubid) = (t.tableoid, t.oid, c.attnum)
    ) AS reasons (reason)
    UNION ALL
    -- A concurrent build cannot set a search path.
    SELECT 'pg_class', index, 0, 'would compare ULIDs with IS DISTINCT FROM or NULLIF'
    FROM idgen_internal.plan_twins(job)
    WHERE (job.kind).name = 'ulid'
        AND definition ~ format('%1$s"? IS DISTINCT FROM|NULLIF\([^()]*%1$s', job.tag)
    UNION ALL
    -- Stored rows are checked only after the swap, so a check must hold for any new keys. Even
    -- their order is not sure: keys that come meanwhile are in the order of their arrival.
    SELECT 'pg_constraint', oid, 0, 'tests more of a key than whether it is NULL or equals another'
    FROM idgen_internal.plan_column_constraints(job),
         format('(?:\w+%1$s|"(?:[^"]|"")*%1$s")', job.tag) AS key
    WHERE job.method = 'rekey' AND contype = 'c' AND strpos(regexp_replace(
        idgen_internal.plan_on_shadows(job, conrelid::regclass, pg_get_expr(conbin, conrelid)),
        format('%1$s (IS (NOT )?NULL|(OPERATOR\([^()]*\.(=|<>)\)|IS DISTINCT FROM) %1$s)'
               '|num_(non)?nulls\([^()]*\)', key), '', 'g'), job.tag) > 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_swap_obstacles IS
    'Internal: what would not survive the swap';

-- The server prints a list of columns, as in FROM t AS alias (a, b), where the user wrote one. It
-- also adds one to a function that returns a table's rows, and may to a join that has an alias.
CREATE FUNCTION idgen_internal.plan_position_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH parsed (catalog, object, tree, printed) AS (
        SELECT 'pg_rewrite'::regclass, oid, ev_action::text,
               CASE WHEN ev_class = ANY (job.views) THEN pg_get_viewdef(ev_class) END
        -- The server's own views have lower OIDs.
        FROM pg_rewrite WHERE oid >= 16384
        UNION ALL
        SELECT 'pg_policy', oid, concat(polqual, polwithcheck),
               CASE WHEN oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_policy'))
                   THEN idgen_internal.plan_policy_clauses(oid, false) END
        FROM pg_policy
    )
    SELECT catalog, object, 0, 'takes columns by their place, which the swap changes'
    FROM parsed
    WHERE tree ~ (
            SELECT format('(:funcexpr \{FUNCEXPR :funcid \d+ :funcresulttype|:row_typeid) (%s) ',
                          string_agg(reltype::text, '|'))
            FROM pg_class WHERE oid IN (SELECT idgen_internal.plan_tables(job)) HAVING count(*) > 0)
        OR printed IS NOT NULL AND (
            tree ~ ':alias \{[^{}]*\} :eref \{[^{}]*\} :rtekind 2 ' OR EXISTS (
                SELECT FROM idgen_internal.plan_tables(job) AS t,
                    string_to_table(printed, t::regclass::text) WITH ORDINALITY AS parts (rest, n)
                WHERE n > 1 AND rest ~ '^ (\w+|("[^"]*")+)\('))
$$;
COMMENT ON FUNCTION idgen_internal.plan_position_obstacles IS
    'Internal: the views, rules and policies that rely on the order of a table''s columns';

-- After any of these, the shadows can no longer be trusted. ENABLE TRIGGER ALL gives itself away,
-- because it does not say ALWAYS.
CREATE FUNCTION idgen_internal.plan_scaffolding_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH users AS MATERIALIZED (
        SELECT classid, objid, objsubid, tbl, shadow FROM idgen_internal.plan_own_columns(job)
        JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, tbl, attnum)
    )
    SELECT catalog, object, attnum, reason || ', so the migration has to be undone'
    FROM (
        SELECT 'pg_trigger'::regclass, oid, 0, 'has been disabled'
        FROM idgen_internal.plan_own_triggers(job.tag) WHERE tgenabled <> 'A'
        UNION ALL
        SELECT 'pg_class', tbl, attnum, reason
        FROM idgen_internal.plan_own_columns(job),
        LATERAL (VALUES
            ((tbl, shadow) NOT IN (
                SELECT s.tbl, s.shadow FROM idgen_internal.plan_shadows(job) AS s),
             'shadows a column that no longer leads to the key'),
            (NOT EXISTS (SELECT FROM idgen_internal.plan_before_triggers(tbl)
                         WHERE idgen_internal.plan_tag_of(tgname) = job.tag),
             'has lost its trigger'),
            (job.method = 'rekey' AND NOT (
                SELECT bool_and(to_regclass(idgen_internal.plan_scaffold(job, map)) IS NOT NULL)
                FROM unnest('{old_rows, new_rows}'::text[]) AS map),
             'has lost its map of keys')
        ) AS reasons (applies, reason)
        WHERE applies
    ) AS damage (catalog, object, attnum, reason)
    UNION ALL
    SELECT classid, objid, objsubid,
           format('uses column %I of %s, which only the migration may use', shadow, tbl)
    FROM users
    WHERE strpos((pg_identify_object(classid, objid, 0)).identity, job.tag) = 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_scaffolding_obstacles IS
    'Internal: what has happened to the scaffolding since it was made';
-- What only an online migration has to warn of.

CREATE FUNCTION idgen_internal.plan_online_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('function %s may rely on the number or order of the columns of %s',
                  f.oid::regprocedure, t.oid::regclass),
           'The table gains columns in the prepare phase, and the swap puts those that change '
           'last. Before you begin, name the columns in each SELECT and INSERT.'
    FROM pg_class AS t, pg_proc AS f
    WHERE t.oid IN (SELECT idgen_internal.plan_tables(job)) AND CASE
        WHEN f.oid IN (SELECT tgfoid FROM pg_trigger WHERE tgrelid = t.oid)
            AND prosrc ~* '\m(new|old)\s*\)?\s*\.\s*\*|\(\$1\)\.\*' THEN true
        WHEN prorettype = reltype THEN true
        WHEN idgen_internal.plan_mentions(prosrc, relname) THEN
            prosrc ~* '(\mselect|\mreturning|[,.])\s*\*' OR prosrc ~* format(
                '\minto\s+\S*%s"?\s+(values|select)\M', idgen_internal.plan_word(relname))
    END AND idgen_internal.plan_is_users(f.tableoid, f.oid, pronamespace)
        AND idgen_internal.plan_tag_of(proname) IS NULL
    UNION ALL
    -- Under a BEFORE trigger, the server goes by the columns that are set, not by their values.
    SELECT format('updates of %s will %s until the swap', t::regclass, effect), hint
    FROM idgen_internal.plan_tables(job) AS t,
    LATERAL (
        SELECT 'take a stronger row lock if they set a unique column',
               'They then wait for transactions that have inserted a reference to the row, and can '
               'deadlock with them. Have the application set only the columns that change.'
        WHERE t IN (SELECT confrelid FROM pg_constraint) AND EXISTS (
            SELECT FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE indrelid = t AND indisunique AND NOT indisprimary
                AND idgen_internal.plan_tag_of(relname) IS NULL)
        UNION
        SELECT format('always fire trigger %I', tgname), 'It watches a generated column.'
        FROM pg_trigger JOIN pg_attribute ON attrelid = tgrelid AND attnum = ANY (tgattr)
        WHERE tgrelid = t AND attgenerated <> ''
    ) AS effects (effect, hint)
    WHERE NOT EXISTS (SELECT FROM idgen_internal.plan_before_triggers(t)
                      WHERE tgtype & 16 <> 0 AND idgen_internal.plan_tag_of(tgname) IS NULL)
    UNION ALL
    SELECT 'ON CONFLICT can fail from the end of the prepare phase until the swap, on '
               || string_agg(index::text, ', ' ORDER BY index::text),
           'If two sessions insert the same new value at the same moment, one gets a unique '
           'violation from the new index. Have it try again, or swap soon after you prepare.'
    FROM idgen_internal.plan_twins(job) JOIN pg_index ON indexrelid = index
    WHERE indisunique AND NOT (indisprimary AND indrelid = (job.key).tbl)
    HAVING count(*) > 0
    UNION ALL
    SELECT format('materialized view %s will be empty from the swap until the finish phase has '
                  'refreshed it', view),
           'Meanwhile a query that reads it fails or waits.'
    FROM idgen_internal.plan_views(job) JOIN pg_class ON oid = view
    WHERE is_stored AND relispopulated
    UNION ALL
    SELECT format('publication %I will send new columns until the swap', pubname),
           'Its subscribers will stop until they have them. Once each has the new type, run there: '
           || string_agg(format('ALTER TABLE %s ADD COLUMN %I %s;', tbl, shadow, type), ' '
                         ORDER BY place)
           || ' Drop these columns when it has caught up with the swap.'
    FROM idgen_internal.plan_published(job) JOIN pg_publication AS p ON p.oid = publication
    JOIN idgen_internal.plan_shadows(job) USING (tbl, col)
    WHERE (publication, tbl) NOT IN (
        SELECT m.publication, m.tbl FROM idgen_internal.plan_memberships(job) AS m
        WHERE columns IS NOT NULL)
    GROUP BY pubname
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_warnings IS
    'Internal: what the application will feel of an online migration';
-- The form of a step that would do harm out of turn.
--
-- psql goes on after an error unless told otherwise, and a plan may be days old when it reaches its
-- swap. So such a step first tests a condition. Most plan again, and run only if the new plan
-- begins with the same work.

CREATE FUNCTION idgen_internal.plan_short_wait() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 'coalesce(nullif(current_setting(''idgen_plan.lock_wait'', true), ''''), ''100 ms'')'
$$;
COMMENT ON FUNCTION idgen_internal.plan_short_wait IS
    'Internal: an expression for the longest wait for a lock that blocks others';

CREATE FUNCTION idgen_internal.plan_comes_first(planner text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('EXISTS (SELECT FROM %s.%s WHERE step = 1 AND strpos(sql, digest) > 0)',
                  idgen_internal.plan_home(), planner)
$$;
COMMENT ON FUNCTION idgen_internal.plan_comes_first IS
    'Internal: the condition that a new plan begins with a step''s work';

CREATE FUNCTION idgen_internal.plan_is_next(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_comes_first(format(
        'idgen_online_migration_plan(%L::regclass, %L::name, %L::text, NULL::name, %L::text)',
        (job.key).tbl, (job.key).col, (job.kind).name, coalesce((job.kind).layout, 'twitter')))
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_next IS 'Internal: that condition, for a migration';

-- To plan again for each of many tables would take time in the square of their number. An old plan
-- may write the record again after the finish, so this also looks for an old type.
CREATE FUNCTION idgen_internal.plan_is_preparing(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('EXISTS (SELECT FROM pg_proc, pg_attribute WHERE oid = to_regprocedure(%L) '
                  'AND strpos(prosrc, %L) > 0 AND attrelid = to_regclass(%L) AND attname = %L '
                  'AND atttypid = to_regtype(%L))', idgen_internal.plan_record_name(job),
                  idgen_internal.plan_request(job), tbl, col, type)
        || CASE job.method WHEN 'rekey' THEN format(
            ' AND EXISTS (SELECT FROM pg_index WHERE indexrelid = to_regclass(%L) AND indisvalid)',
            idgen_internal.plan_scaffold(job, 'old_keys')) ELSE '' END
    FROM (SELECT * FROM unnest(job.columns) ORDER BY tbl, col LIMIT 1) AS any_column
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_preparing IS
    'Internal: the condition that a migration has begun, has its map of keys, and has not swapped';

-- Each attempt begins with a lock that blocks no reader or writer, so it can wait for that long
-- enough to stop an autovacuum. Planning is too slow to do under the other locks. So it is done
-- before them, and again whenever the catalog's rows about the relations have changed.
CREATE FUNCTION idgen_internal.plan_attempts(relations regclass[], readable regclass[], test text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_lock_block(relations, readable, idgen_internal.plan_short_wait(),
        format($before$
            PERFORM set_config('lock_timeout', greatest(1, 1000 * extract(epoch FROM least(
                current_setting('deadlock_timeout')::interval + '1 s', deadline - started)))::text,
                true);
            FOR next IN
                SELECT rel, true AS is_first FROM unnest(wanted) AS rel JOIN pg_class ON oid = rel
                WHERE relkind IN ('r', 'p') AND has_table_privilege(rel, 'UPDATE, DELETE')
            LOOP
                EXECUTE format('LOCK ONLY %%s IN SHARE UPDATE EXCLUSIVE MODE', next.rel);
            END LOOP;
            PERFORM set_config('lock_timeout', timeout, true);
            EXECUTE state_query INTO state USING wanted::oid[];
            IF state IS DISTINCT FROM tested THEN%s
                tested := state;
            END IF;$before$, test),
        $work$
            EXECUTE state_query INTO state USING wanted::oid[];
            IF state <> tested THEN RAISE lock_not_available; END IF;
            PERFORM set_config('lock_timeout', (1000 * extract(epoch FROM safe))::text, true);
            EXECUTE work;$work$)
$$;
COMMENT ON FUNCTION idgen_internal.plan_attempts IS
    'Internal: PL/pgSQL that tests a step, and does its work under locks that it waits briefly for';

CREATE FUNCTION idgen_internal.plan_guarded(
    condition text, work text[], note text, relations regclass[] DEFAULT '{}',
    readable regclass[] DEFAULT '{}')
    RETURNS idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'DO ' || idgen_internal.plan_quote_body(format($body$
DECLARE
    work constant text := %s;
    digest constant text := %L;
    messages constant text := current_setting('client_min_messages');
    state_query constant text := 'SELECT sum(hashtextextended(xmin::text, 0)) FROM ('
        'SELECT xmin FROM pg_class WHERE oid = ANY ($1) '
        'UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid = ANY ($1) '
        'UNION ALL SELECT xmin FROM pg_trigger WHERE tgrelid = ANY ($1) '
        'UNION ALL SELECT xmin FROM pg_description WHERE objoid = ANY ($1) '
        'UNION ALL SELECT xmin FROM pg_depend '
        'WHERE refclassid = ''pg_class''::regclass AND refobjid = ANY ($1)) AS catalog';
    state numeric;
    tested numeric;
BEGIN
    -- A stricter level would miss what others commit while this step waits.
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
    END IF;%s;
END$body$,
               idgen_internal.plan_quote_body(E'\n' || script || E';\n'), md5(script),
               coalesce(idgen_internal.plan_attempts(relations, readable, test),
                        test || E'\n    EXECUTE work'))),
           CASE WHEN relations <> '{}' THEN 'ACCESS EXCLUSIVE'
               WHEN readable <> '{}' THEN 'SHARE ROW EXCLUSIVE' ELSE 'SHARE UPDATE EXCLUSIVE' END,
           false, note
    FROM array_to_string(work, E';\n') AS script, format($test$
    SET LOCAL client_min_messages = error;
    IF NOT (%s) THEN
        RAISE 'this step is not the next one of the migration'
            USING ERRCODE = 'object_not_in_prerequisite_state',
                DETAIL = 'It is done, an earlier step is not, or the schema has changed.',
                HINT = 'Plan again, and run the new plan.';
    END IF;
    PERFORM set_config('client_min_messages', messages, true);$test$, condition) AS test
$$;
COMMENT ON FUNCTION idgen_internal.plan_guarded IS
    'Internal: a step that does some work if a condition holds';
-- The steps that map old keys to new ones, while rows come and go.
--
-- A new key depends on the old key alone, not on a row that holds it. So a child may come before
-- its parent, and a parent may be deleted and inserted again. The map is two tables, so that no
-- writer waits for the long statement that dates the stored rows.

CREATE FUNCTION idgen_internal.plan_create_trigger(
    job idgen_internal.plan_job, tbl regclass, name name, event text, function text, body text)
    RETURNS text[] LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY[
        idgen_internal.plan_create_function(job, function,
            concat('RETURNS trigger LANGUAGE plpgsql', CASE job.method WHEN 'rekey' THEN
                ' SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off'
            END),
            format(E'\nBEGIN\n%s    RETURN NEW;\nEND', body)),
        format('CREATE OR REPLACE TRIGGER %I %s ON %s FOR EACH ROW EXECUTE FUNCTION %s',
               name, event, tbl, function),
        format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', tbl, name)]
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_trigger IS
    'Internal: statements that create a trigger, which fires for replicated writes too';

CREATE FUNCTION idgen_internal.plan_online_key_map(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    old_rows constant text := idgen_internal.plan_scaffold(job, 'old_rows');
    new_rows constant text := idgen_internal.plan_scaffold(job, 'new_rows');
BEGIN
    -- The row with no old key tells when the trigger began. No older row is dated after that.
    RETURN QUERY SELECT * FROM idgen_internal.plan_guarded(idgen_internal.plan_is_next(job), ARRAY[
        format('CREATE TABLE %s (old_key bigint UNIQUE, new_key %s NOT NULL DEFAULT '
               '%s.%s(clock_timestamp(), %s), began timestamptz)', new_rows, (job.kind).type,
               idgen_internal.plan_home(), (job.kind).rekeyer, idgen_internal.plan_random_bits()),
        format('INSERT INTO %s (began) VALUES (clock_timestamp())', new_rows),
        idgen_internal.plan_hand_over(job, 'TABLE', new_rows)]
        || idgen_internal.plan_create_trigger(
            job, (job.key).tbl, idgen_internal.plan_tagged(job, 'map'), 'AFTER INSERT',
            idgen_internal.plan_scaffold(job, 'map') || '()',
            format(E'    INSERT INTO %s SELECT NEW.%2$s WHERE NEW.%2$s IS NOT NULL '
                   'ON CONFLICT DO NOTHING;\n', new_rows,
                   idgen_internal.plan_field((job.key).col))),
        'From here on, gives each inserted row a new key, dated at that moment.',
        readable => ARRAY[(job.key).tbl])
    WHERE to_regclass(new_rows) IS NULL;

    RETURN QUERY SELECT * FROM idgen_internal.plan_light(
        'DO ' || idgen_internal.plan_quote_body(format(
            E'\nBEGIN\nSET LOCAL row_security = off;\n%s;\nCREATE TABLE %s AS%s;\n%s;\n'
            'DROP FUNCTION pg_temp.idgen_in_order;\n%s;\nEND',
            idgen_internal.plan_copy_in_order(), old_rows,
            idgen_internal.plan_new_keys(job, idgen_internal.plan_dating(
                job, 'pg_temp.idgen_in_order',
                format('began FROM %s WHERE old_key IS NULL', new_rows),
                format('old_key IS NOT NULL AND NOT EXISTS (SELECT FROM %s AS n '
                       'WHERE n.old_key = source.old_key)', new_rows))),
            idgen_internal.plan_hand_over(job, 'TABLE', old_rows),
            idgen_internal.plan_create_function(
                job, idgen_internal.plan_scaffold(job, 'new_key') || '(bigint)',
                format('RETURNS %s LANGUAGE plpgsql STRICT', (job.kind).type), format($body$
DECLARE
    key %s := (SELECT new_key FROM %s WHERE old_key = $1);
BEGIN
    IF key IS NULL THEN
        INSERT INTO %s VALUES ($1) ON CONFLICT DO NOTHING RETURNING new_key INTO key;
    END IF;
    IF key IS NULL THEN
        SELECT new_key INTO STRICT key FROM %3$s WHERE old_key = $1;
    END IF;
    RETURN key;
END$body$, (job.kind).type, old_rows, new_rows)))),
        idgen_internal.plan_new_keys_note(job) || ' Keeps them in a table of old and new keys.',
        'ACCESS SHARE')
    WHERE to_regclass(old_rows) IS NULL;

    -- A concurrent build outwaits older snapshots, so every later trigger sees the whole map.
    RETURN QUERY SELECT * FROM idgen_internal.plan_build_index(
        idgen_internal.plan_scaffold(job, 'old_keys'),
        format('CREATE UNIQUE INDEX CONCURRENTLY %I ON %s (old_key)',
               idgen_internal.plan_tagged(job, 'old_keys'), old_rows),
        'Indexes the table of old and new keys.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_key_map IS
    'Internal: the remaining steps that map old keys to new ones';
-- The steps that add the shadows and fill them.

-- Whatever a statement writes into a shadow is ignored.
CREATE FUNCTION idgen_internal.plan_add_shadows(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH checks AS (
        SELECT tbl, string_agg(format('ADD CONSTRAINT %I CHECK (%s) NOT VALID', name, condition),
                               ', ' ORDER BY name) AS checks
        FROM idgen_internal.plan_shadow_checks(job) WHERE is_valid IS NULL GROUP BY tbl
    ), shadows AS (
        SELECT tbl, min(place) AS place,
               string_agg(format('ADD COLUMN %I %s, ', shadow, type), '' ORDER BY place)
                   FILTER (WHERE NOT is_there) AS columns,
               string_agg(format(CASE WHEN job.method = 'widen' OR is_copy
                   THEN E'    NEW.%1$I := NEW.%2$s;\n'
                   ELSE E'    NEW.%1$I := coalesce(CASE WHEN NEW.%2$s = OLD.%2$s THEN OLD.%1$I '
                       'END, %3$s(NEW.%2$s));\n' END,
                   shadow, idgen_internal.plan_field(col),
                   idgen_internal.plan_scaffold(job, 'new_key')),
                   '' ORDER BY place) AS body
        FROM idgen_internal.plan_shadows(job) GROUP BY tbl
    )
    SELECT idgen_internal.plan_guarded((SELECT idgen_internal.plan_is_preparing(job)),
        format('ALTER TABLE %s %s%s', tbl, columns, checks) || idgen_internal.plan_create_trigger(
            job, tbl, sync.name, 'BEFORE INSERT OR UPDATE', sync.function, body),
        format('Adds columns of the new type to %s, and a trigger that fills them at each write. '
               'SELECT * shows them from here on.', tbl),
        ARRAY[tbl])
    FROM shadows JOIN checks USING (tbl), idgen_internal.plan_sync_trigger(job, tbl) AS sync
    ORDER BY place
$$;
COMMENT ON FUNCTION idgen_internal.plan_add_shadows IS
    'Internal: the remaining steps that add shadows';

-- As after DROP NOT NULL.
CREATE FUNCTION idgen_internal.plan_drop_stray_checks(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_guarded(idgen_internal.plan_is_next(job),
        array_agg(format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, name) ORDER BY tbl, name),
        'Drops checks on the new columns that the old ones no longer call for.', array_agg(tbl))
    FROM (
        SELECT conrelid::regclass, conname FROM pg_constraint
        WHERE conrelid IN (SELECT idgen_internal.plan_tables(job)) AND contype = 'c'
            AND idgen_internal.plan_tag_of(conname) = job.tag
        EXCEPT
        SELECT tbl, name FROM idgen_internal.plan_shadow_checks(job)
    ) AS strays (tbl, name)
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_stray_checks IS
    'Internal: the step that drops checks that are no longer wanted';

-- The backfill sets only a shadow, so a trigger with a list of columns does not fire. But under a
-- BEFORE trigger, every generated column counts as set.
CREATE FUNCTION idgen_internal.plan_update_triggers(job idgen_internal.plan_job, tbl regclass)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('FROM pg_trigger WHERE tgrelid = %L::regclass AND NOT tgisinternal AND '
                  'tgenabled <> ''D'' AND tgtype & 16 <> 0 AND tgname <> %L AND (tgattr = '''' OR '
                  'EXISTS (SELECT FROM pg_attribute WHERE attrelid = tgrelid '
                  'AND attnum = ANY (tgattr) AND attgenerated <> ''''))',
                  tbl, (idgen_internal.plan_sync_trigger(job, tbl)).name)
$$;
COMMENT ON FUNCTION idgen_internal.plan_update_triggers IS
    'Internal: a FROM clause for the user''s triggers that the backfill would fire';

-- The backfill walks the table's pages, so it needs no index. It stops at the pages that were there
-- at its start, because the trigger has filled all that was written since. It skips a locked row
-- and comes back to it, so it cannot deadlock with a writer.
--
-- An owner cannot set session_replication_role. So a batch disables the user's triggers, and
-- enables them before it commits. No other session finds them off, but writers wait for the batch.
CREATE FUNCTION idgen_internal.plan_backfill(job idgen_internal.plan_job, tbl regclass)
    RETURNS idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    triggers constant text := idgen_internal.plan_update_triggers(job, tbl);
    blocks boolean;
BEGIN
    EXECUTE 'SELECT count(*) > 0 ' || triggers INTO blocks;
    RETURN idgen_internal.plan_light('DO ' || idgen_internal.plan_quote_body(format($body$
#variable_conflict use_variable
DECLARE
    pages constant bigint := pg_relation_size(%1$L) / current_setting('block_size')::integer;
    timeout constant interval := nullif(current_setting('lock_timeout')::interval, '0');
    longest constant interval := %7$s;
    page bigint := 0;
    batch integer := 100;
    filled bigint := 0;
    reported timestamptz := clock_timestamp();
    advanced timestamptz := clock_timestamp();
    started timestamptz;
    first tid;
    last tid;
    rows integer;
    disable text;
    enable text;
BEGIN
    WHILE page < pages LOOP
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        SET LOCAL row_security = off;
        SET LOCAL enable_seqscan = off;
        SET LOCAL jit = off;
        IF clock_timestamp() > reported + '5 s' THEN
            RAISE NOTICE 'filling %%: %% rows, page %% of %%', %1$L, filled, page, pages;
            reported := clock_timestamp();
        END IF;
        first := format('(%%s,0)', page);
        last := format('(%%s,0)', page + 32);
        IF NOT EXISTS (SELECT FROM ONLY %1$s AS t
                       WHERE t.ctid >= first AND t.ctid < last AND (%2$s)) THEN
            page := page + 32;
            advanced := clock_timestamp();
            CONTINUE;
        END IF;
        BEGIN
            LOCK ONLY %1$s IN ROW EXCLUSIVE MODE;
            SELECT string_agg(format('DISABLE TRIGGER %%I', tgname), ', '),
                   string_agg(format('ENABLE %%sTRIGGER %%I', CASE tgenabled WHEN 'A' THEN 'ALWAYS '
                       WHEN 'R' THEN 'REPLICA ' END, tgname), ', ')
            INTO disable, enable %4$s;
            IF disable IS NOT NULL THEN
                LOCK ONLY %1$s IN SHARE UPDATE EXCLUSIVE MODE;
                PERFORM set_config(
                    'lock_timeout', (1000 * extract(epoch FROM longest))::text, true);
                EXECUTE %5$L || disable;
            END IF;
            started := clock_timestamp();
            UPDATE ONLY %1$s AS u SET %3$I = NULL WHERE u.ctid = ANY (ARRAY(
                SELECT t.ctid FROM ONLY %1$s AS t WHERE t.ctid >= first AND t.ctid < last AND (%2$s)
                LIMIT batch FOR NO KEY UPDATE SKIP LOCKED));
            GET DIAGNOSTICS rows = ROW_COUNT;
            IF enable IS NOT NULL THEN EXECUTE %5$L || enable; END IF;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            rows := 0;
        END;
        COMMIT;
        IF rows > 0 THEN
            filled := filled + rows;
            advanced := clock_timestamp();
            -- Writers may be waiting for a batch, so each should take about 20 ms.
            batch := CASE WHEN advanced - started > '20 ms' THEN greatest(batch / 2, 1)
                         ELSE least(batch + batch / 4 + 1, 2000) END;
            PERFORM pg_sleep_for(advanced - started) WHERE disable IS NOT NULL;
        ELSIF clock_timestamp() > advanced + timeout THEN
            RAISE 'could not lock %% or one of its rows within lock_timeout', %1$L
                USING ERRCODE = 'lock_not_available',
                    HINT = 'Look in pg_locks for a long transaction. Then plan again.';
        ELSE
            IF clock_timestamp() > greatest(advanced, reported) + '2 s' THEN
                RAISE NOTICE 'waiting to lock %% or one of its rows', %1$L;
                reported := clock_timestamp();
            END IF;
            PERFORM pg_sleep_for(least(clock_timestamp() - advanced, longest * 10));
        END IF;
    END LOOP;
    RAISE NOTICE 'filled %%: %% rows', %1$L, filled;
    COMMIT;
    %5$s%6$s;
    ANALYZE %1$s;
END$body$,
        tbl,
        (SELECT string_agg(format('(t.%I IS NULL) <> (t.%I IS NULL)', shadow, col), ' OR '
                           ORDER BY place)
         FROM idgen_internal.plan_shadows(job, tbl)),
        (SELECT min(shadow::text) FROM idgen_internal.plan_shadows(job, tbl)),
        triggers, format('ALTER TABLE %s ', tbl),
        (SELECT string_agg(format('VALIDATE CONSTRAINT %I', name), ', ' ORDER BY name)
         FROM idgen_internal.plan_shadow_checks(job, tbl)),
        idgen_internal.plan_short_wait())),
        format('Fills the new columns of %s in short commits, and checks that no row was missed. '
               'It writes each row once, and fires none of your triggers.', tbl),
        CASE WHEN blocks THEN 'SHARE ROW EXCLUSIVE' ELSE 'SHARE UPDATE EXCLUSIVE' END);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_backfill IS
    'Internal: the step that fills a table''s shadows';

CREATE FUNCTION idgen_internal.plan_backfills(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step.*
    FROM (SELECT DISTINCT tbl FROM idgen_internal.plan_shadow_checks(job)
          WHERE is_valid IS NOT TRUE) AS unfilled,
         idgen_internal.plan_backfill(job, tbl) AS step
    ORDER BY tbl <> (job.key).tbl, tbl::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_backfills IS
    'Internal: the remaining steps that fill shadows';
-- The steps that build a twin of each index on a changing column.

-- The longest alternative wins. So a name is a token of its own only if it can be a column's, and
-- not that of a type, function, schema, field, collation, argument or option.
CREATE FUNCTION idgen_internal.plan_on_shadows(
    job idgen_internal.plan_job, tbl regclass, printed text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH tokens AS (
        SELECT n, token[1], quote_ident(shadow) AS shadow
        FROM regexp_matches(printed, format(
            '''[^'']*''|::[a-z][a-z0-9_ ]*| time zone|(?:::|\.|COLLATE |EXTRACT\()%1$s'
            '|%1$s(?:[(.=]| =>)?| [<>=]+ |.', '(?:\w+|(?:"[^"]*")+)'), 'g')
            WITH ORDINALITY AS matches (token, n)
        LEFT JOIN idgen_internal.plan_shadows(job, tbl)
            ON NOT is_copy AND quote_ident(col) = token[1]
    ), replaced AS (
        SELECT n, CASE
            -- The step cannot set a search path to find the new type's operators.
            WHEN token ~ '^ [<>=]+ $' AND count(shadow) OVER (
                ORDER BY n ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) = 2
            THEN format(' OPERATOR(%s.%s) ', typnamespace::regnamespace, trim(token))
            ELSE coalesce(shadow, token) END AS token
        FROM tokens JOIN pg_type ON oid = (job.kind).type
    )
    SELECT string_agg(token, '' ORDER BY n) FROM replaced
$$;
COMMENT ON FUNCTION idgen_internal.plan_on_shadows IS
    'Internal: a table''s printed SQL, with shadows in place of the changing columns';

-- A twin's name holds a hash of its definition, so it cannot pass for that of a changed index.
-- The hash must be the same in every session's time zone, as must the swap's.
CREATE FUNCTION idgen_internal.plan_twins(job idgen_internal.plan_job)
    RETURNS TABLE (index regclass, key oid, twin text, twin_name name, definition text)
    LANGUAGE sql STABLE PARALLEL SAFE SET TimeZone = 'UTC' AS $$
    WITH dependents AS MATERIALIZED (
        SELECT catalog, object FROM idgen_internal.plan_dependents(job) WHERE col IS NOT NULL
    )
    SELECT indexrelid::regclass, k.oid, format('%s.%I', i.relnamespace::regnamespace, name), name,
           format('CREATE %sINDEX CONCURRENTLY %I ON %s USING %I %s', kind, name,
                  indrelid::regclass, amname, clauses)
    FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid JOIN pg_am AS am ON am.oid = relam
    LEFT JOIN pg_tablespace AS space ON space.oid = reltablespace
    LEFT JOIN pg_constraint AS k
        ON (conrelid, conindid) = (indrelid, indexrelid) AND contype <> 'f',
    concat(CASE WHEN indisunique THEN 'UNIQUE ' END) AS kind,
    concat(' WHERE ' || pg_get_expr(indpred, indrelid)) AS predicate,
    substr(pg_get_indexdef(indexrelid), 1 + length(format(
        'CREATE %sINDEX %I ON %s USING %I ', kind, relname, indrelid::regclass, amname)))
        AS printed,
    concat(idgen_internal.plan_on_shadows(job, indrelid::regclass,
                                          left(printed, length(printed) - length(predicate))),
           ' TABLESPACE ' || quote_ident(spcname),
           idgen_internal.plan_on_shadows(job, indrelid::regclass, predicate)) AS clauses,
    idgen_internal.plan_tagged(job, relname || '_' || left(md5(kind || amname || clauses), 6))
        AS name
    WHERE indexrelid = ANY (ARRAY(
        SELECT object FROM dependents WHERE catalog = 'pg_class'::regclass
        UNION ALL
        SELECT conindid
        FROM dependents JOIN pg_constraint AS c ON (c.tableoid, c.oid) = (catalog, object)
        WHERE c.contype <> 'f'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_twins IS
    'Internal: each index on a changing column, with its constraint and its twin';

CREATE FUNCTION idgen_internal.plan_build_index(index text, definition text, note text)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_light(sql, why, 'SHARE UPDATE EXCLUSIVE')
    FROM idgen_internal.plan_index_is_valid(index) AS is_valid,
    LATERAL (VALUES
        (1, NOT is_valid, 'DROP INDEX CONCURRENTLY ' || index,
         'Drops an index whose build was interrupted.'),
        (2, is_valid IS NOT TRUE, definition, note || ' Waits for older transactions to end.')
    ) AS steps (place, is_wanted, sql, why)
    WHERE is_wanted
    ORDER BY place
$$;
COMMENT ON FUNCTION idgen_internal.plan_build_index IS
    'Internal: the remaining steps that build an index';

CREATE FUNCTION idgen_internal.plan_build_twins(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT step.*
    FROM (
        SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid
        WHERE indrelid IN (SELECT idgen_internal.plan_tables(job))
            AND idgen_internal.plan_tag_of(relname) = job.tag
        EXCEPT
        SELECT twin FROM idgen_internal.plan_twins(job)
    ) AS strays (twin),
    idgen_internal.plan_light('DROP INDEX CONCURRENTLY ' || twin,
        'Drops the replacement for an index that has changed or gone.',
        'SHARE UPDATE EXCLUSIVE') AS step
    ORDER BY twin;

    RETURN QUERY SELECT s.sql, s.lock, s.rewrites, s.note
    FROM idgen_internal.plan_twins(job) AS t,
         idgen_internal.plan_build_index(
             twin, definition, format('Builds the index that will replace %s.', t.index))
             WITH ORDINALITY AS s
    ORDER BY t.index, ordinality;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_build_twins IS
    'Internal: the remaining steps that build twins';
-- The swap: one transaction that changes only the catalog, and reads no row.

-- Those that go with a dropped column, other than keys.
CREATE FUNCTION idgen_internal.plan_column_constraints(job idgen_internal.plan_job)
    RETURNS SETOF pg_constraint LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_constraint
    WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_constraint'))
        AND contype IN ('c', 'n') AND idgen_internal.plan_tag_of(conname) IS NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_column_constraints IS
    'Internal: the checks on changing columns, and from PostgreSQL 18 their NOT NULL constraints';

CREATE FUNCTION idgen_internal.plan_replace_columns(job idgen_internal.plan_job)
    RETURNS SETOF text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT format('DROP TRIGGER %I ON %s', name, t::regclass)
    FROM idgen_internal.plan_tables(job) AS t, idgen_internal.plan_sync_trigger(job, t)
    ORDER BY t;
    RETURN QUERY SELECT format(
        'DROP TRIGGER %I ON %s', idgen_internal.plan_tagged(job, 'map'), (job.key).tbl)
    WHERE job.method = 'rekey';

    RETURN QUERY SELECT statement
    FROM idgen_internal.plan_shadows(job),
    LATERAL (
        SELECT 1, format('ALTER SEQUENCE %s OWNED BY %s.%I', sequence, tbl, shadow)
        FROM idgen_internal.plan_owned_sequences(tbl) AS s WHERE s.col = plan_shadows.col
            AND NOT is_copy
        UNION ALL
        SELECT 2, format('ALTER TABLE %s DROP COLUMN %I', tbl, col) WHERE NOT is_copy
        UNION ALL
        SELECT 3, format('ALTER TABLE %s RENAME COLUMN %I TO %I', tbl, shadow,
            CASE WHEN is_copy THEN idgen_internal.plan_old_key_name(job.key) ELSE col::text END)
        UNION ALL
        SELECT 4, format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s', tbl, col, expression)
        FROM idgen_internal.plan_default(tbl, col) AS expression
        WHERE expression IS NOT NULL AND job.method = 'widen'
            AND NOT (job.swaps AND idgen_internal.plan_is_key(job, tbl, col))
    ) AS statements (turn, statement)
    ORDER BY place, turn, statement;

    RETURN QUERY SELECT statement
    FROM idgen_internal.plan_column_constraints(job),
    LATERAL (
        SELECT 1, idgen_internal.plan_add_constraint(job, oid)
        UNION ALL
        SELECT 2, sql FROM idgen_internal.plan_comment('pg_constraint', oid)
    ) AS statements (turn, statement)
    ORDER BY oid, turn;

    -- These are two statements, because one would drop the check first, and then scan.
    RETURN QUERY SELECT format(
        E'ALTER TABLE %1$s ALTER COLUMN %2$I SET NOT NULL;\nALTER TABLE %1$s DROP CONSTRAINT %3$I',
        tbl, col, idgen_internal.plan_tagged(job, col || '_not_null'))
    FROM idgen_internal.plan_shadows(job) WHERE is_required ORDER BY place;

    RETURN QUERY SELECT statement
    FROM (SELECT tbl, array_agg(attnum) AS columns FROM unnest(job.columns) GROUP BY tbl) AS tables,
    LATERAL (
        SELECT 1, ordinality, sql FROM idgen_internal.plan_grants(tbl, columns) WITH ORDINALITY
        UNION ALL
        SELECT 2, ordinality, sql
        FROM idgen_internal.plan_comment('pg_class', tbl, columns) WITH ORDINALITY
    ) AS statements (turn, place, statement)
    ORDER BY tbl, turn, place;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_replace_columns IS
    'Internal: statements that put the shadows in place of the old columns';

CREATE FUNCTION idgen_internal.plan_replace_indexes(job idgen_internal.plan_job)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT statement
    FROM idgen_internal.plan_twins(job) AS t JOIN pg_class AS i ON i.oid = t.index,
    LATERAL (
        SELECT 1, format('ALTER INDEX %s RENAME TO %I', twin, relname)
        UNION ALL
        SELECT 2, format('ALTER TABLE %s ADD CONSTRAINT %I %s USING INDEX %I', conrelid::regclass,
            conname, CASE contype WHEN 'p' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END, relname)
        FROM pg_constraint WHERE oid = t.key
        UNION ALL
        SELECT 3, sql FROM idgen_internal.plan_comment('pg_class', t.index)
        UNION ALL
        SELECT 4, sql FROM idgen_internal.plan_comment('pg_constraint', t.key)
    ) AS statements (turn, statement)
    ORDER BY t.index, turn
$$;
COMMENT ON FUNCTION idgen_internal.plan_replace_indexes IS
    'Internal: statements that put the twins in place of the old indexes';

-- Foreign keys and checks come back NOT VALID. They hold for new rows at once, and the finish
-- phase checks the old ones. Twins of them would change what writes do before the swap: a second
-- ON DELETE SET NULL fires triggers twice, and SET CONSTRAINTS would not know a twin's name.
CREATE FUNCTION idgen_internal.plan_swap_work(job idgen_internal.plan_job)
    RETURNS SETOF text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT sql FROM idgen_internal.plan_drop_default(job) WHERE job.swaps;
    RETURN QUERY SELECT sql FROM idgen_internal.plan_search_path(job.kind, true, is_local => true);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_alter_policies(job, closed => true);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_unpublish(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_drop_triggers(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_drop_views(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_drop_foreign_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_replace_columns(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_replace_indexes(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_create_statistics(
        ARRAY(SELECT idgen_internal.plan_dependents_in(job, 'pg_statistic_ext') INTERSECT
              SELECT oid FROM pg_statistic_ext WHERE stxrelid <> ALL (job.views)));
    RETURN QUERY SELECT sql
    FROM idgen_internal.plan_set_default_keys(job, idgen_internal.plan_scaffold(job, 'new_key'));
    RETURN QUERY SELECT sql FROM idgen_internal.plan_set_default(job) WHERE job.swaps;
    RETURN QUERY SELECT sql FROM idgen_internal.plan_add_foreign_keys(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_create_views(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_restore_settings(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_create_triggers(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_publish(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_alter_policies(job, closed => false);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_swap_work IS 'Internal: the swap''s statements, in order';

CREATE FUNCTION idgen_internal.plan_swap(job idgen_internal.plan_job, leftovers jsonb)
    RETURNS idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE SET TimeZone = 'UTC' AS $$
    SELECT idgen_internal.plan_guarded(idgen_internal.plan_is_next(job),
        ARRAY(SELECT idgen_internal.plan_swap_work(job)) || idgen_internal.plan_write_record(
            job, idgen_internal.plan_request(job) || jsonb_build_object('swapped', leftovers)),
        concat_ws(' ', 'Puts the new keys in place, in one short transaction. It cannot be undone.',
            CASE WHEN job.columns <> '{}' THEN format(
                'The application must be ready for type %s, and for the key and its references to '
                'be the last columns of their tables.', (job.kind).type) END,
            (idgen_internal.plan_set_default(job)).note),
        idgen_internal.plan_locked(job))
$$;
COMMENT ON FUNCTION idgen_internal.plan_swap IS 'Internal: the step that swaps';
-- The steps after the swap, and those that undo the work before it.

-- After the swap the catalog cannot tell these from what the user left unchecked or unfilled. So
-- the swap writes them into the record.
CREATE FUNCTION idgen_internal.plan_leftovers(job idgen_internal.plan_job) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT jsonb_build_object(
        'refresh', ARRAY(
            SELECT view::text FROM idgen_internal.plan_views(job) JOIN pg_class ON oid = view
            WHERE is_stored AND relispopulated ORDER BY place),
        'validate', ARRAY(
            SELECT jsonb_build_array(conrelid::regclass::text, conname) FROM pg_constraint
            WHERE convalidated AND oid IN (
                SELECT idgen_internal.plan_foreign_keys(job)
                UNION ALL
                SELECT oid FROM idgen_internal.plan_column_constraints(job) WHERE contype = 'c')
            ORDER BY oid),
        'analyze', ARRAY(
            SELECT t::regclass::text FROM idgen_internal.plan_tables(job) AS t ORDER BY 1))
$$;
COMMENT ON FUNCTION idgen_internal.plan_leftovers IS 'Internal: the work that the swap leaves';

-- The functions are found when the step runs, because one outlives a table that was dropped.
CREATE FUNCTION idgen_internal.plan_sweep(job idgen_internal.plan_job) RETURNS text[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY[
        'SET LOCAL client_min_messages = warning',
        format('DROP TABLE IF EXISTS %s, %s', idgen_internal.plan_scaffold(job, 'old_rows'),
               idgen_internal.plan_scaffold(job, 'new_rows')),
        'DO ' || idgen_internal.plan_quote_body(format($body$
BEGIN
    EXECUTE 'DROP FUNCTION ' || string_agg(oid::regprocedure::text, ', ') FROM pg_proc
    WHERE pronamespace = %L::regnamespace AND proname ~ %L;
END$body$, idgen_internal.plan_workplace(job), job.tag || '$'))]
$$;
COMMENT ON FUNCTION idgen_internal.plan_sweep IS
    'Internal: statements that drop the record, and the migration''s other functions and tables';

CREATE FUNCTION idgen_internal.plan_finish(
    job idgen_internal.plan_job, leftovers jsonb, is_swapped boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT step.*
    FROM jsonb_array_elements_text(leftovers -> 'refresh') WITH ORDINALITY AS views (name, place)
    JOIN pg_class ON oid = to_regclass(name),
    idgen_internal.plan_exclusive(format('REFRESH MATERIALIZED VIEW %s', oid::regclass),
        'Fills a view that the swap left empty. Only its readers wait.', true) AS step
    WHERE NOT (is_swapped AND relispopulated)
    ORDER BY place;

    RETURN QUERY SELECT step.*
    FROM jsonb_array_elements(leftovers -> 'validate') WITH ORDINALITY AS names (name, place)
    JOIN pg_constraint ON conrelid = to_regclass(name ->> 0) AND conname = name ->> 1,
    idgen_internal.plan_light(
        format('ALTER TABLE %s VALIDATE CONSTRAINT %I', conrelid::regclass, conname),
        format('Checks the stored rows against %I, which already holds for new ones.', conname),
        'SHARE UPDATE EXCLUSIVE') AS step
    WHERE NOT (is_swapped AND convalidated)
    ORDER BY place;

    RETURN NEXT idgen_internal.plan_guarded(idgen_internal.plan_is_next(job),
        ARRAY(SELECT 'ANALYZE ' || rel
              FROM jsonb_array_elements_text((leftovers -> 'analyze') || (leftovers -> 'refresh'))
                  AS name, to_regclass(name) AS rel
              WHERE rel IS NOT NULL ORDER BY 1) || idgen_internal.plan_sweep(job),
        'Gathers statistics, and drops what the migration made for itself.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_finish IS 'Internal: the remaining steps after the swap';

-- A shadow takes its checks and twins with it.
CREATE FUNCTION idgen_internal.plan_undo_steps(tbl regclass, col name)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    job idgen_internal.plan_job;
    fields jsonb;
BEGIN
    PERFORM idgen_internal.plan_require(num_nulls(tbl, col) = 0, 'no argument may be NULL');
    SELECT r.tag, r.fields INTO job.tag, fields FROM idgen_internal.plan_record(tbl, col) AS r;
    IF NOT FOUND THEN
        PERFORM idgen_internal.plan_require(
            (idgen_internal.plan_column_of(tbl, col)).attnum IS NOT NULL,
            format('%s has no column %I', tbl, col));
        RETURN;
    ELSIF fields ? 'swapped' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot undo the migration of %s.%I after its swap', tbl, col),
            HINT = 'Run the steps that idgen_online_migration_plan() still gives.';
    END IF;
    -- The column may have been renamed, and then has only its name here.
    job.key := ROW(tbl, col, NULL, NULL, NULL);
    job.family := ARRAY(SELECT idgen_internal.plan_family(job.key));

    RETURN NEXT idgen_internal.plan_guarded(
        idgen_internal.plan_comes_first(
            format('idgen_online_undo_plan(%L::regclass, %L::name)', tbl, col)),
        ARRAY(SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
              FROM idgen_internal.plan_own_triggers(job.tag) ORDER BY 1)
        || ARRAY(SELECT format('ALTER TABLE %s DROP COLUMN %I', c.tbl, shadow)
                 FROM idgen_internal.plan_own_columns(job) AS c ORDER BY 1)
        || idgen_internal.plan_sweep(job),
        'Drops all that the migration has made, in one short transaction.',
        ARRAY(SELECT tgrelid::regclass FROM idgen_internal.plan_own_triggers(job.tag)
              UNION SELECT c.tbl FROM idgen_internal.plan_own_columns(job) AS c));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_undo_steps IS
    'Internal: the steps that remove the scaffolding';
-- The order of an online migration's steps.

CREATE FUNCTION idgen_internal.plan_online_review(job idgen_internal.plan_job, is_begun boolean)
    RETURNS text LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    next_key constant text := idgen_internal.plan_next_key(job);
    warnings text;
BEGIN
    IF job.method NOT IN ('widen', 'rekey') AND job.columns <> '{}' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s online: its type, %s, is no integer',
                             idgen_internal.plan_key_name(job), (job.key).type),
            HINT = 'Use idgen_migrate(), which blocks the tables while it converts them.';
    END IF;
    -- To count the rows that cannot be dated reads them all, and several steps plan again.
    job.created_at := CASE WHEN NOT is_begun THEN job.created_at END;
    warnings := idgen_internal.plan_review(job, next_key, ARRAY(
        SELECT idgen_internal.plan_backfill_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_published_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_swap_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_position_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_online_privilege_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_scaffolding_obstacles(job)));
    -- This gives a step only if row security hides keys, and then the step would need the same
    -- locks as the swap.
    IF EXISTS (SELECT FROM idgen_internal.plan_check_above(job, next_key)
               WHERE job.swaps AND job.method = 'widen') THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s online: %I cannot read all its rows',
                             idgen_internal.plan_key_name(job), current_user),
            HINT = 'Use a role that has BYPASSRLS, or use idgen_migrate().';
    END IF;
    RETURN warnings
        || idgen_internal.plan_warn(ARRAY(SELECT idgen_internal.plan_online_warnings(job)));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_review IS
    'Internal: checks an online migration, and warns';

-- The twins come last. Each build outwaits the snapshots that could still see unfilled shadows.
CREATE FUNCTION idgen_internal.plan_prepare(job idgen_internal.plan_job, is_begun boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    -- A plan that is run twice must not write over what the swap recorded.
    RETURN QUERY SELECT * FROM idgen_internal.plan_light(
        'DO ' || idgen_internal.plan_quote_body(format(E'\nBEGIN\n%s;\nEND', regexp_replace(
            idgen_internal.plan_write_record(job, idgen_internal.plan_request(job)),
            '^CREATE OR REPLACE', 'CREATE'))),
        'Records that the migration has begun, and with which arguments.')
    WHERE NOT is_begun;
    RETURN QUERY SELECT * FROM idgen_internal.plan_online_key_map(job) WHERE job.method = 'rekey';
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_stray_checks(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_add_shadows(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_backfills(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_build_twins(job);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_prepare IS 'Internal: the remaining steps before the swap';

CREATE FUNCTION idgen_internal.plan_online_steps(job idgen_internal.plan_job)
    RETURNS TABLE (sql text, lock text, rewrites boolean, note text, phase text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    fields constant jsonb := (
        SELECT r.fields FROM idgen_internal.plan_record((job.key).tbl, (job.key).col) AS r);
    is_swapped constant boolean :=
        coalesce(fields ? 'swapped', false) OR NOT (job.swaps OR job.columns <> '{}');
    leftovers jsonb := fields -> 'swapped';
    warnings text;
BEGIN
    job := idgen_internal.plan_take_up(job);
    IF NOT is_swapped THEN
        job.shapes := idgen_internal.plan_shapes(job);
        warnings := idgen_internal.plan_online_review(job, fields IS NOT NULL);
        leftovers := idgen_internal.plan_leftovers(job);
        FOR sql, lock, rewrites, note, phase IN
            SELECT *, 'prepare' FROM idgen_internal.plan_prepare(job, fields IS NOT NULL)
        LOOP
            note := note || warnings;
            warnings := '';
            RETURN NEXT;
        END LOOP;
        RETURN QUERY SELECT s.sql, s.lock, s.rewrites, s.note || warnings, 'swap'
        FROM idgen_internal.plan_swap(job, leftovers) AS s;
    END IF;
    RETURN QUERY SELECT *, 'finish' FROM idgen_internal.plan_finish(job, leftovers, is_swapped)
    WHERE fields IS NOT NULL OR NOT is_swapped;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_steps IS
    'Internal: an online migration''s remaining steps, in order';
-- The public planners. An upgrade replaces each in place, so users' views and grants stay.
--
-- The planners' settings make printed names and constants mean the same in whichever session runs a
-- plan. With row_security off, a policy that would hide rows from a check raises an error.

SELECT idgen_internal.plan_set_privileges();

CREATE OR REPLACE FUNCTION idgen_partitions(tbl regclass, layout text DEFAULT 'twitter')
    RETURNS TABLE (partition regclass, since timestamptz, until timestamptz)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off AS $$
    SELECT partition, since, until
    FROM idgen_internal.plan_spans(tbl, (idgen_internal.plan_range_key(tbl, layout)).kind)
    ORDER BY idgen_internal.plan_key_rank(low)
$$;
COMMENT ON FUNCTION idgen_partitions(regclass, text) IS
    'the bounds of a table''s partitions, as times';

CREATE OR REPLACE FUNCTION idgen_partition_plan(
    tbl regclass,
    every interval,
    since timestamptz,
    until timestamptz,
    time_zone text DEFAULT 'UTC',
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET jit = off AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note
    FROM idgen_internal.plan_partition_steps(tbl, every, since, until, time_zone, layout)
        WITH ORDINALITY
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION idgen_partition_plan(regclass, interval, timestamptz, timestamptz, text, text)
    IS 'the SQL that creates the missing partitions of a table ranged by its ID';

CREATE OR REPLACE FUNCTION idgen_retention_plan(
    tbl regclass,
    before timestamptz,
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET row_security = off AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note
    FROM idgen_internal.plan_retention_steps(tbl, before, layout) WITH ORDINALITY
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION idgen_retention_plan(regclass, timestamptz, text) IS
    'the SQL that detaches the partitions wholly older than a time';

CREATE OR REPLACE FUNCTION idgen_migration_plan(
    tbl regclass,
    col name,
    target text,
    created_at name DEFAULT NULL,
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note
    FROM idgen_internal.plan_migration_steps(
        idgen_internal.plan_read_job(tbl, col, target, created_at, layout), is_local => false)
        WITH ORDINALITY
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION idgen_migration_plan(regclass, name, text, name, text) IS
    'the SQL that moves a key column to Snowflake, UUIDv7 or ULID';

CREATE OR REPLACE FUNCTION idgen_migrate(
    tbl regclass,
    col name,
    target text,
    created_at name DEFAULT NULL,
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    RETURN QUERY SELECT * FROM idgen_internal.plan_run(
        idgen_internal.plan_locked_migration(tbl, col, target, created_at, layout));
END
$$;
COMMENT ON FUNCTION idgen_migrate(regclass, name, text, name, text) IS
    'moves a key column to Snowflake, UUIDv7 or ULID, and returns the steps that it ran';

CREATE OR REPLACE FUNCTION idgen_online_migration_plan(
    tbl regclass,
    col name,
    target text,
    created_at name DEFAULT NULL,
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text, phase text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note, phase
    FROM idgen_internal.plan_online_steps(
        idgen_internal.plan_read_job(tbl, col, target, created_at, layout)) WITH ORDINALITY
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION idgen_online_migration_plan(regclass, name, text, name, text) IS
    'the remaining steps that move an integer key to Snowflake, UUIDv7 or ULID while it is in use';

CREATE OR REPLACE FUNCTION idgen_online_undo_plan(tbl regclass, col name)
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note
    FROM idgen_internal.plan_undo_steps(tbl, col) WITH ORDINALITY
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION idgen_online_undo_plan(regclass, name) IS
    'the SQL that takes an online migration back, before its swap';

-- All that plans a migration has the same settings.
DO $$
DECLARE
    planner pg_catalog.regprocedure;
BEGIN
    FOREACH planner IN ARRAY ARRAY[
        'idgen_migration_plan(regclass, name, text, name, text)',
        'idgen_online_migration_plan(regclass, name, text, name, text)',
        'idgen_online_undo_plan(regclass, name)',
        'idgen_internal.plan_locked_migration(regclass, name, text, name, text)']
    LOOP
        EXECUTE pg_catalog.format(
            'ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp '
            'SET standard_conforming_strings = on SET quote_all_identifiers = off '
            'SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 '
            'SET row_security = off SET jit = off', planner);
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION idgen_maintain_partitions(
    tbl regclass,
    every interval,
    ahead interval,
    keep interval DEFAULT NULL,
    time_zone text DEFAULT 'UTC',
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    RETURN QUERY SELECT * FROM idgen_internal.plan_run(
        idgen_internal.plan_locked_maintenance(tbl, every, ahead, keep, time_zone, layout));
END
$$;
COMMENT ON FUNCTION idgen_maintain_partitions(regclass, interval, interval, interval, text, text) IS
    'creates coming partitions, detaches old ones, and returns the steps that it ran';
