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
