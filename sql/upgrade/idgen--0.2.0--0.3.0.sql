\echo Use "ALTER EXTENSION idgen UPDATE" to load this file. \quit

\i 02_library.sql

-- The lease moves into a table. Every library locks this sequence before it writes the lease, so
-- none can from here on. The database's owner may have replaced the old relations, so only the
-- library reads them: it checks their kind, and runs no code of theirs.
ALTER SEQUENCE idgen_lease_own OWNER TO CURRENT_USER;
ALTER MATERIALIZED VIEW idgen_internal.lease RENAME TO old_lease;
COMMENT ON SEQUENCE idgen_lease IS 'Internal: receives the Snowflake lease of an old dump';
UPDATE pg_catalog.pg_extension SET extconfig = NULL, extcondition = NULL WHERE extname = 'idgen';

\i 23_lease.sql

-- Without the sequence, a session on an old library fails instead of renewing the lease.
DROP MATERIALIZED VIEW idgen_internal.old_lease;
DROP FUNCTION idgen_internal.lease_row;
DROP SEQUENCE idgen_lease_own;

CREATE OR REPLACE FUNCTION idgen_internal.inline_support(request internal) RETURNS internal
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_inline_support';
CREATE OR REPLACE FUNCTION idgen_internal.generator_support(request internal) RETURNS internal
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_generator_support';

-- COPY calls a generator through this. The planner passes the generator's arguments and its OID.
CREATE FUNCTION idgen_internal.call_generator(arguments internal) RETURNS internal
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_call_generator';

-- Gives a call that polls its statement's tables, as one more argument.
CREATE FUNCTION idgen_internal.poll_support(request internal) RETURNS internal
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_poll_support';

CREATE OR REPLACE FUNCTION idgen_settled_until() RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED SUPPORT idgen_internal.poll_support
    AS 'MODULE_PATHNAME', 'idgen_all_settled_until';

CREATE FUNCTION idgen_settled_until(layout text) RETURNS timestamptz
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED SUPPORT idgen_internal.poll_support
    AS 'MODULE_PATHNAME', 'idgen_layout_settled_until';
COMMENT ON FUNCTION idgen_settled_until(text) IS
    'idgen_settled_until for the Snowflakes of one layout alone';

CREATE OR REPLACE FUNCTION idgen_internal.first_unsettled() RETURNS ulid
    LANGUAGE c STABLE STRICT PARALLEL RESTRICTED SUPPORT idgen_internal.poll_support
    AS 'MODULE_PATHNAME', 'idgen_first_unsettled_uuid';

CREATE OR REPLACE FUNCTION idgen_settled(id bigint, layout text DEFAULT 'twitter') RETURNS boolean
    LANGUAGE sql STABLE PARALLEL RESTRICTED
    RETURN id < idgen_snowflake_min(idgen_settled_until(layout), layout);
DROP FUNCTION idgen_internal.snowflakes_settled_until;

\i 35_column_support.sql
\i 44_public_ids.sql
