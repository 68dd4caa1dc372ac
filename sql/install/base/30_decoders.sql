-- Reading the time and the other fields of an ID.

CREATE FUNCTION idgen_timestamp(id uuid) RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_uuid_timestamp';
COMMENT ON FUNCTION idgen_timestamp(uuid) IS 'the time in a UUID of version 1, 6 or 7, else NULL';

CREATE FUNCTION idgen_timestamp(id ulid) RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_ulid_timestamp';
COMMENT ON FUNCTION idgen_timestamp(ulid) IS 'the time in a ULID';

CREATE FUNCTION idgen_timestamp(id text) RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_text_timestamp';
COMMENT ON FUNCTION idgen_timestamp(text) IS 'the time in an ID held as text, else NULL';

CREATE FUNCTION idgen_timestamp(id bigint, layout text DEFAULT 'twitter') RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_snowflake_timestamp';
COMMENT ON FUNCTION idgen_timestamp(bigint, text) IS 'the time in a Snowflake';

CREATE FUNCTION idgen_timestamp_us(id uuid) RETURNS timestamptz
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_timestamp_us(uuid) IS
    'the time in a UUIDv7 to the microsecond, else NULL';

CREATE FUNCTION idgen_uuid_version(id uuid) RETURNS smallint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_uuid_version(uuid) IS 'the version of an RFC 9562 UUID, else NULL';

CREATE FUNCTION idgen_snowflake_node(id bigint, layout text DEFAULT 'twitter') RETURNS integer
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_snowflake_node(bigint, text) IS 'the node in a Snowflake';

CREATE FUNCTION idgen_snowflake_sequence(id bigint, layout text DEFAULT 'twitter') RETURNS integer
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_snowflake_sequence(bigint, text) IS 'the sequence number in a Snowflake';

CREATE FUNCTION idgen_snowflake_layouts(
    OUT name text,
    OUT epoch timestamptz,
    OUT time_bits integer,
    OUT node_bits integer,
    OUT sequence_bits integer,
    OUT tick interval,
    OUT ids_per_second bigint,
    OUT runs_out timestamptz) RETURNS SETOF record
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE ROWS 8 AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_snowflake_layouts() IS 'the preset Snowflake layouts';

CREATE FUNCTION idgen_inspect(
    id text,
    layout text DEFAULT 'twitter',
    OUT kind text,
    OUT version smallint,
    OUT created_at timestamptz,
    OUT node integer,
    OUT sequence integer,
    OUT layout text,
    OUT uuid uuid,
    OUT ulid ulid)
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_inspect(text, text) IS 'what any pasted ID holds';
