-- Polling. The planner inlines idgen_settled as it does idgen_within. A parallel worker would work
-- out a time of its own, so only the leader may ask.

CREATE FUNCTION idgen_settled_until() RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_settled_until() IS
    'the time before which this statement sees every row that will ever have such an ID';

CREATE FUNCTION idgen_internal.first_unsettled(until timestamptz) RETURNS ulid
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'idgen_first_unsettled';
COMMENT ON FUNCTION idgen_internal.first_unsettled(timestamptz) IS
    'Internal: the first 128-bit ID of a time, or an error without cluster ordering';

CREATE FUNCTION idgen_settled(id uuid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN id < idgen_internal.first_unsettled(idgen_settled_until())::uuid;
COMMENT ON FUNCTION idgen_settled(uuid) IS 'whether no row with a lower UUIDv7 can still appear';

CREATE FUNCTION idgen_settled(id ulid) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN id < idgen_internal.first_unsettled(idgen_settled_until());
COMMENT ON FUNCTION idgen_settled(ulid) IS 'whether no row with a lower ULID can still appear';

CREATE FUNCTION idgen_settled(id bigint, layout text DEFAULT 'twitter') RETURNS boolean
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN id < idgen_snowflake_min(idgen_settled_until(), layout);
COMMENT ON FUNCTION idgen_settled(bigint, text) IS
    'whether no row with a lower Snowflake can still appear';
