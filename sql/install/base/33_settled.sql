-- Polling. The planner inlines idgen_settled as it does idgen_within. A parallel worker would work
-- out a time of its own, so only the leader may ask.

-- Gives a call that polls its statement's tables, as one more argument.
CREATE FUNCTION idgen_internal.poll_support(request internal) RETURNS internal
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_poll_support';

CREATE FUNCTION idgen_settled_until() RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED SUPPORT idgen_internal.poll_support
    AS 'MODULE_PATHNAME', 'idgen_all_settled_until';
COMMENT ON FUNCTION idgen_settled_until() IS
    'the time before which this statement sees every row that will ever have such an ID';

CREATE FUNCTION idgen_settled_until(layout text) RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED SUPPORT idgen_internal.poll_support
    AS 'MODULE_PATHNAME', 'idgen_layout_settled_until';
COMMENT ON FUNCTION idgen_settled_until(text) IS
    'idgen_settled_until for the Snowflakes of one layout alone';

-- The lowest 128-bit ID that is not settled.
CREATE FUNCTION idgen_internal.first_unsettled() RETURNS ulid
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED SUPPORT idgen_internal.poll_support
    AS 'MODULE_PATHNAME', 'idgen_first_unsettled_uuid';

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
    RETURN id < idgen_snowflake_min(idgen_settled_until(layout), layout);
COMMENT ON FUNCTION idgen_settled(bigint, text) IS
    'whether no row with a lower Snowflake can still appear';
