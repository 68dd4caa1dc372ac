-- Drops the installed planners' helpers, so that the current ones can take their place. In 0.1.0
-- they are named idgen_plan_*, and in 0.2.0 plan_*. Later they are the schema idgen_plan.
--
-- Only members of the extension are dropped, and there is no CASCADE. If a user's object depends on
-- a helper or is in that schema, the update fails and names it.
DO $$
DECLARE
    script_path constant text := pg_catalog.current_setting('search_path');
    helpers oid;
    statement text;
BEGIN
    -- This runs as a superuser, and others may have put functions into the extension's schema.
    SET LOCAL search_path = pg_catalog, pg_temp;
    -- NULL if the schema is a user's own.
    SELECT objid INTO helpers
    FROM pg_extension AS e
    JOIN pg_depend ON (refclassid, refobjid, deptype) = (e.tableoid, e.oid, 'e')
    JOIN pg_namespace AS n ON (n.tableoid, n.oid) = (classid, objid)
    WHERE (extname, nspname) = ('idgen', 'idgen_plan');

    FOR statement IN
        SELECT format('DROP %s %s', o.type, string_agg(o.identity, ', '))
        FROM pg_extension AS e
        JOIN pg_depend AS d ON (d.refclassid, d.refobjid, d.deptype) = (e.tableoid, e.oid, 'e')
        LEFT JOIN pg_proc AS f ON (f.tableoid, f.oid) = (d.classid, d.objid)
        LEFT JOIN pg_type AS t ON (t.tableoid, t.oid) = (d.classid, d.objid) AND t.typelem = 0,
        pg_identify_object(d.classid, d.objid, 0) AS o
        WHERE e.extname = 'idgen' AND (coalesce(f.pronamespace, t.typnamespace) = helpers
            OR coalesce(f.proname, t.typname) ~ '^(idgen_)?plan_')
        GROUP BY o.type
        ORDER BY o.type = 'type'
    LOOP
        EXECUTE statement;
    END LOOP;
    IF helpers IS NOT NULL THEN DROP SCHEMA idgen_plan; END IF;
    PERFORM set_config('search_path', script_path, true);
END
$$;
