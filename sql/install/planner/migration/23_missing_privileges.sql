-- The objects that the caller has no right to alter, or to put back as they were.

-- Returns the objects to alter that belong to another role or to an extension.
CREATE FUNCTION idgen_plan.objects_not_owned(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT catalog, object, 0, reason
    FROM (
        SELECT tableoid::regclass, oid, relowner FROM pg_class
        WHERE oid IN (SELECT idgen_plan.altered_relations(job))
        UNION ALL
        SELECT tableoid, oid, stxowner FROM pg_statistic_ext
        WHERE oid IN (SELECT idgen_plan.dependents_in(job, 'pg_statistic_ext'))
            -- The server rebuilds these for any caller. Only some minor releases keep their owner,
            -- and on the others the step that restores it fails.
            AND (stxrelid IN (SELECT idgen_plan.recreated_relations(job)) OR stxstattarget >= 0
                OR job.tag IS NOT NULL)
        UNION ALL
        SELECT f.tableoid, oid, proowner
        FROM idgen_plan.view_functions(job) JOIN pg_proc AS f ON oid = function
        UNION ALL
        SELECT tableoid, oid, pubowner FROM pg_publication
        WHERE oid IN (SELECT publication FROM idgen_plan.publication_members(job))
    ) AS owned (catalog, object, owner),
    LATERAL (
        SELECT format('belongs to %s, and %I cannot alter it', owner::regrole, current_user)
        WHERE NOT pg_has_role(owner, 'USAGE')
        UNION ALL
        SELECT 'belongs to an extension' FROM pg_depend
        WHERE (classid, objid, deptype) = (catalog, object, 'e')
    ) AS reasons (reason)
$$;

-- Returns what needs a privilege that the caller lacks.
CREATE FUNCTION idgen_plan.missing_privileges(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_constraint'::regclass, oid, 0,
           format('needs the REFERENCES privilege on %s', confrelid::regclass)
    FROM pg_constraint, unnest(confkey) AS attnum
    WHERE oid IN (SELECT idgen_plan.changed_foreign_keys(job))
        AND NOT has_column_privilege(confrelid, attnum, 'REFERENCES')
    UNION ALL
    SELECT 'pg_trigger', oid, 0, format('needs the EXECUTE privilege on %s', tgfoid::regprocedure)
    FROM pg_trigger
    WHERE oid IN (SELECT idgen_plan.recreated_triggers(job))
        AND NOT has_function_privilege(tgfoid, 'EXECUTE')
    UNION ALL
    -- These are parsed again from text, which names what they use.
    SELECT catalog, object, 0, format('needs the USAGE privilege on schema %s', schemas.name)
    FROM (
        SELECT catalog, object FROM idgen_plan.dependents(job)
        UNION SELECT 'pg_trigger', idgen_plan.recreated_triggers(job)
    ) AS parsed
    JOIN pg_depend ON (classid, objid) = (catalog, object),
    pg_identify_object(refclassid, refobjid, 0) AS used,
    LATERAL (SELECT CASE used.type WHEN 'schema' THEN used.identity ELSE used.schema END)
        AS schemas (name)
    WHERE NOT has_schema_privilege(to_regnamespace(schemas.name), 'USAGE')
    UNION ALL
    SELECT catalog, object, 0, 'is in a schema where its owner cannot create it again'
    FROM (
        SELECT tableoid, oid, relowner, relnamespace FROM pg_class
        WHERE oid IN (SELECT idgen_plan.recreated_relations(job))
        UNION ALL
        SELECT tableoid, oid, stxowner, stxnamespace FROM pg_statistic_ext
        WHERE stxrelid IN (SELECT idgen_plan.recreated_relations(job))
        UNION ALL
        SELECT f.tableoid, oid, proowner, pronamespace
        FROM idgen_plan.view_functions(job) JOIN pg_proc AS f ON oid = function
    ) AS created (catalog, object, owner, schema)
    WHERE NOT has_schema_privilege(owner, schema, 'CREATE')
        AND NOT current_setting('is_superuser')::boolean
    UNION ALL
    SELECT 'pg_database', oid, 0, format('does not let %I create temporary tables', current_user)
    FROM pg_database
    WHERE datname = current_database() AND NOT has_database_privilege(oid, 'TEMPORARY')
        AND (job.method = 'rekey' OR EXISTS (SELECT FROM idgen_plan.changed_parents(job))
             OR EXISTS (SELECT FROM idgen_plan.kept_identities(job)))
$$;
