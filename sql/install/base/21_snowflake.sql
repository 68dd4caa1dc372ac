-- The Snowflake generator.

CREATE FUNCTION idgen_node_id() RETURNS integer
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_node_id() IS 'this server''s node, from idgen.node_map or idgen.node_id';

CREATE FUNCTION idgen_snowflake(
    node integer DEFAULT idgen_node_id(),
    layout text DEFAULT 'twitter') RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_snowflake(integer, text) IS
    'a new Snowflake, above every earlier one of this database, node and layout';

CREATE FUNCTION idgen_last_snowflake() RETURNS bigint
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_last_snowflake() IS 'this session''s latest Snowflake';

CREATE FUNCTION idgen_status(
    OUT node integer,
    OUT node_source text,
    OUT ordering text,
    OUT clock_lead interval,
    OUT lease_until timestamptz)
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_status() IS
    'the node, the ordering, how far IDs lead the clock, and the lease';

CREATE FUNCTION idgen_reset_clock() RETURNS void
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_reset_clock() IS
    'brings IDs back from the future after a clock jump; superusers only';
