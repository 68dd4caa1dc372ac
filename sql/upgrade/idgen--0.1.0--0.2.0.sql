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
