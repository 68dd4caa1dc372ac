-- A dump of 0.1.0 or 0.2.0 sets this to its lease in Unix ms. The first
-- Snowflake takes that up.
CREATE SEQUENCE idgen_lease MINVALUE 0 START 1;
COMMENT ON SEQUENCE idgen_lease IS 'Internal: receives the Snowflake lease of an old dump';
ALTER SEQUENCE idgen_lease OWNER TO pg_database_owner;
GRANT SELECT ON SEQUENCE idgen_lease TO PUBLIC;

-- Before PostgreSQL 17, initial privileges outlive a dropped role, and a dump that names it does
-- not restore. So they name no role that can be dropped, whatever the default privileges are.
UPDATE pg_catalog.pg_init_privs
SET initprivs = '{pg_database_owner=rwU/pg_database_owner, =r/pg_database_owner}'
WHERE classoid = 'pg_catalog.pg_class'::regclass::oid AND objoid = 'idgen_lease'::regclass::oid
    AND pg_catalog.current_setting('server_version_num')::integer < 170000;
