-- Who may use idgen_internal, idgen_plan and their routines. api.sql runs this once they all exist.

-- Opens the helpers to all, whatever the default privileges are, since they run as their caller.
-- Grants to single roles are taken away. Those would put the helpers' names into dumps, which a
-- later version could not restore. And before PostgreSQL 17 they would outlive a dropped role.
CREATE FUNCTION idgen_plan.set_privileges() RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    schemas constant regnamespace[] := '{idgen_internal, idgen_plan}';
    o record;
BEGIN
    FOR o IN
        SELECT name, privilege, (
            SELECT string_agg(DISTINCT grantee::regrole::text, ', ') FROM aclexplode(acl)
            WHERE grantee NOT IN (0, owner)) AS roles
        FROM (
            SELECT 'SCHEMA ' || oid::regnamespace, 'USAGE', nspacl, nspowner
            FROM pg_namespace WHERE oid = ANY (schemas)
            UNION ALL
            SELECT 'ROUTINE ' || oid::regprocedure, 'EXECUTE', proacl, proowner
            FROM pg_proc WHERE pronamespace = ANY (schemas)
        ) AS objects (name, privilege, acl, owner)
    LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s', o.name, concat_ws(', ', 'PUBLIC', o.roles));
        EXECUTE format('GRANT %s ON %s TO PUBLIC', o.privilege, o.name);
    END LOOP;
END
$$;
