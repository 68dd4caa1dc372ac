-- The Snowflake lease on disk. src/core/snowflake/stored_lease.h says what the values mean.

-- No Snowflake of this database is dated past this Unix millisecond. Dumps carry it. RESTART gives
-- 1, so that it does not pass for a database that has no lease yet.
CREATE SEQUENCE idgen_lease MINVALUE 0 START 1;
SELECT pg_catalog.setval('idgen_lease', 0, false);
COMMENT ON SEQUENCE idgen_lease IS 'Internal: keeps Snowflakes from repeating after a restart';
SELECT pg_catalog.pg_extension_config_dump('idgen_lease', '');

-- Dumps leave this one out. Sessions on the library of 0.1.0 cannot do without it.
CREATE SEQUENCE idgen_lease_own MINVALUE 0;
COMMENT ON SEQUENCE idgen_lease_own IS 'Internal: tells a restore of the lease from a tool';
-- Scripts pass over a sequence that was never used, and this one must show what they do.
SELECT pg_catalog.setval('idgen_lease_own', 0);

-- The database's owner restores the lease, and runs scripts over all sequences.
ALTER SEQUENCE idgen_lease OWNER TO pg_database_owner;
ALTER SEQUENCE idgen_lease_own OWNER TO pg_database_owner;
GRANT SELECT ON SEQUENCE idgen_lease, idgen_lease_own TO PUBLIC;

-- Before PostgreSQL 17, initial privileges outlive a dropped role, and a dump that names it does
-- not restore. So they name no role that can be dropped, whatever the default privileges are.
UPDATE pg_catalog.pg_init_privs
SET initprivs = '{pg_database_owner=rwU/pg_database_owner, =r/pg_database_owner}'
WHERE classoid = 'pg_catalog.pg_class'::regclass::oid
    AND objoid IN ('idgen_lease'::regclass::oid, 'idgen_lease_own'::regclass::oid)
    AND pg_catalog.current_setting('server_version_num')::integer < 170000;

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
