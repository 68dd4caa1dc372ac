-- The Snowflake lease on disk. src/core/snowflake/lease.h says how it works.

CREATE FUNCTION idgen_adopt_lease(until timestamptz) RETURNS void
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_adopt_lease(timestamptz) IS
    'has every later Snowflake be dated after a time; for the database''s owner';

-- Raises the lease to a restored one, and gives true.
CREATE FUNCTION idgen_internal.restore_lease(until timestamptz, polled timestamptz) RETURNS boolean
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_restore_lease';

-- No Snowflake of this database is dated past `until`. `clock` is the clock's highest reading by
-- then. No poller of UUIDv7s or ULIDs is past `polled`. The library changes the row in place, so
-- the table has no index. Dumps hold its name and its columns.
--
-- A restored row raises the lease, and the trigger discards it. Under --disable-triggers the check
-- raises the lease instead, and the row stays as a copy.
CREATE TABLE idgen_internal.lease (
    until timestamptz NOT NULL,
    clock timestamptz NOT NULL DEFAULT 'epoch',
    polled timestamptz NOT NULL DEFAULT 'epoch',
    CHECK (idgen_internal.restore_lease(until, polled))
) USING heap;
COMMENT ON TABLE idgen_internal.lease IS 'Internal: keeps Snowflakes from repeating after a restart';

-- A dump may come before the row has taken up an old dump's lease. It then gets a second row.
CREATE FUNCTION idgen_internal.unwritten_lease() RETURNS timestamptz
    LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE AS 'MODULE_PATHNAME', 'idgen_unwritten_lease';
SELECT pg_catalog.pg_extension_config_dump('idgen_internal.lease', $$WHERE true UNION ALL
    SELECT until, 'epoch', 'epoch' FROM idgen_internal.unwritten_lease() AS until
    WHERE until IS NOT NULL$$);

-- Lets SQL only raise the lease.
CREATE FUNCTION idgen_internal.guard_lease() RETURNS trigger
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP <> 'INSERT' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot %s idgen_internal.lease', lower(TG_OP)),
            DETAIL = 'It keeps Snowflakes from repeating after a restart.',
            HINT = 'Leave the schema idgen_internal out of scripts that go over all tables.';
    END IF;
    PERFORM idgen_internal.restore_lease(NEW.until, NEW.polled);
    RETURN NULL;
END
$$;

CREATE TRIGGER restore BEFORE INSERT ON idgen_internal.lease
    FOR EACH ROW EXECUTE FUNCTION idgen_internal.guard_lease();
CREATE TRIGGER refuse BEFORE UPDATE OR DELETE OR TRUNCATE ON idgen_internal.lease
    FOR EACH STATEMENT EXECUTE FUNCTION idgen_internal.guard_lease();
ALTER TABLE idgen_internal.lease ENABLE ALWAYS TRIGGER restore, ENABLE ALWAYS TRIGGER refuse;

-- A restore or a subscription by the database's owner needs to own the table. That role can disable
-- the triggers, so it lacks the right to empty the table too. Default privileges are taken away.
ALTER TABLE idgen_internal.lease OWNER TO pg_database_owner;
DO $$
DECLARE
    role pg_catalog.regrole;
BEGIN
    FOR role IN
        SELECT grantee FROM pg_catalog.pg_class, pg_catalog.aclexplode(relacl)
        WHERE oid = 'idgen_internal.lease'::regclass::oid AND grantee NOT IN (0::oid, relowner)
    LOOP
        EXECUTE pg_catalog.concat('REVOKE ALL ON idgen_internal.lease FROM ', role);
    END LOOP;
END
$$;
REVOKE ALL ON idgen_internal.lease FROM PUBLIC;
REVOKE UPDATE, DELETE, TRUNCATE ON idgen_internal.lease FROM pg_database_owner;
GRANT SELECT ON idgen_internal.lease TO PUBLIC;

-- In the update from 0.2.0, the row starts from the old lease.
CREATE FUNCTION idgen_internal.create_lease_row(old_view regclass) RETURNS void
    LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_create_lease_row';
SELECT idgen_internal.create_lease_row(pg_catalog.to_regclass('idgen_internal.old_lease'));
DROP FUNCTION idgen_internal.create_lease_row;
