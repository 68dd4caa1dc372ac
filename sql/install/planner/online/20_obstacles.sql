-- What stops only an online migration.

CREATE FUNCTION idgen_internal.plan_linked_tables(job idgen_internal.plan_job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_tables(job)
    UNION
    SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint
    WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
$$;
COMMENT ON FUNCTION idgen_internal.plan_linked_tables IS
    'Internal: the tables that change, and both ends of each foreign key that does';

CREATE FUNCTION idgen_internal.plan_backfill_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, oid, 0, reason
    FROM pg_class,
    LATERAL (VALUES
        (relkind = 'p' OR relispartition,
         'is partitioned or a partition, whose indexes and keys cannot be replaced online'),
        (relpersistence = 't', 'is temporary'),
        -- To lift it locks the table, and checking a foreign key takes too long for that.
        (relforcerowsecurity AND row_security_active(oid),
         format('forces row security on %I, which lacks BYPASSRLS', current_user))
    ) AS reasons (applies, reason)
    WHERE applies AND oid IN (SELECT idgen_internal.plan_linked_tables(job))
    UNION ALL
    SELECT obstacle.*
    FROM idgen_internal.plan_tables(job) AS t JOIN pg_class AS c ON c.oid = t,
    LATERAL (
        SELECT 'pg_rewrite'::regclass, oid, 0, 'would apply to the backfill'
        FROM pg_rewrite WHERE ev_class = t AND ev_type = '2' AND ev_enabled <> 'D'
        UNION ALL
        SELECT 'pg_constraint', oid, 0, 'is not valid, so the backfill could fail on it'
        FROM pg_constraint
        WHERE conrelid = t AND contype IN ('c', 'n') AND pg_get_constraintdef(oid) ~ 'NOT VALID$'
            AND idgen_internal.plan_tag_of(conname) IS NULL
        UNION ALL
        -- A subscriber that compares whole rows would miss them after the swap, and skip changes.
        SELECT 'pg_class', t, 0,
               format('has no key for a replica identity, which publication %I needs', pubname)
        FROM pg_publication JOIN pg_publication_tables USING (pubname)
        WHERE (pubupdate OR pubdelete)
            AND format('%I.%I', schemaname, tablename) = t::regclass::text
            AND pg_get_replica_identity_index(t) IS NULL AND NOT EXISTS (
                SELECT FROM pg_index WHERE indrelid = t AND indisprimary AND c.relreplident = 'f')
        UNION ALL
        SELECT 'pg_trigger', oid, 0, 'has a name that sorts after that of the migration''s trigger'
        FROM idgen_internal.plan_before_triggers(t)
        WHERE tgname > (idgen_internal.plan_sync_trigger(job, t)).name
    ) AS obstacle
$$;
COMMENT ON FUNCTION idgen_internal.plan_backfill_obstacles IS
    'Internal: what stops the shadows from being filled';

CREATE FUNCTION idgen_internal.plan_swap_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_constraint'::regclass, k.oid, 0,
           format('is %s, which cannot be built online',
                  CASE WHEN indisexclusion THEN 'an exclusion constraint' ELSE 'deferrable' END)
    FROM idgen_internal.plan_twins(job) AS t JOIN pg_index ON indexrelid = t.index
    JOIN pg_constraint AS k ON k.oid = t.key
    WHERE indisexclusion OR condeferrable
    UNION ALL
    SELECT 'pg_class', c.tbl, c.attnum, reason
    FROM unnest(job.columns) AS c JOIN pg_class AS t ON t.oid = c.tbl
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (c.tbl, c.attnum),
    LATERAL (
        SELECT 'is an identity column' WHERE attidentity <> '' AND NOT (c = job.key AND job.swaps)
        UNION ALL
        SELECT format('has a grant made by %s, not by its owner', grantor::regrole)
        FROM aclexplode(attacl) WHERE grantor <> relowner
        UNION ALL
        SELECT 'has a security label' FROM pg_seclabel
        WHERE (classoid, objoid, objsubid) = (t.tableoid, t.oid, c.attnum)
    ) AS reasons (reason)
    UNION ALL
    -- As in FROM t AS alias (a, b). The server may add such a list to a join that has an alias.
    SELECT catalog, object, 0, 'names columns by their place, which the swap changes'
    FROM (
        SELECT 'pg_class'::regclass, ev_class, pg_get_viewdef(ev_class), ev_action::text
        FROM pg_rewrite WHERE ev_class = ANY (job.views) AND rulename = '_RETURN'
        UNION ALL
        SELECT 'pg_policy', oid, idgen_internal.plan_policy_clauses(oid, false),
               concat(polqual, polwithcheck)
        FROM pg_policy WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_policy'))
    ) AS parsed (catalog, object, printed, tree)
    WHERE tree ~ ':alias \{[^{}]*\} :eref \{[^{}]*\} :rtekind 2 ' OR EXISTS (
        SELECT FROM idgen_internal.plan_tables(job) AS t,
            string_to_table(printed, t::regclass::text) WITH ORDINALITY AS parts (rest, place)
        WHERE place > 1 AND rest ~ '^ (\w+|("[^"]*")+)\(')
$$;
COMMENT ON FUNCTION idgen_internal.plan_swap_obstacles IS
    'Internal: what would not survive the swap';

CREATE FUNCTION idgen_internal.plan_online_privilege_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, t, 0,
           format('does not give %I the %s privilege', current_user, verb)
    FROM idgen_internal.plan_tables(job) AS t, unnest('{SELECT, UPDATE}'::text[]) AS verb
    WHERE NOT has_table_privilege(t, verb)
    UNION ALL
    SELECT 'pg_namespace', schema, 0,
           format('does not give %s the %s privilege', role::regrole, verb)
    FROM pg_class AS key, pg_roles AS caller,
    LATERAL (
        SELECT relnamespace, caller.oid, 'CREATE' FROM pg_class
        WHERE oid = key.oid OR oid IN (SELECT index FROM idgen_internal.plan_twins(job))
        UNION ALL
        SELECT key.relnamespace, key.relowner, 'CREATE' WHERE NOT caller.rolsuper
        UNION ALL
        SELECT stxnamespace, stxowner, 'CREATE' FROM pg_statistic_ext
        WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_statistic_ext'))
            AND NOT caller.rolsuper
        UNION ALL
        -- The triggers run as the key's owner, and every write would fail.
        SELECT key.relnamespace, key.relowner, 'USAGE' WHERE job.method = 'rekey'
    ) AS needs (schema, role, verb)
    WHERE key.oid = (job.key).tbl AND caller.rolname = current_user
        AND NOT has_schema_privilege(role, schema, verb)
    UNION ALL
    SELECT 'pg_proc', f.oid, 0, format('does not give %s the EXECUTE privilege', relowner::regrole)
    FROM pg_class AS key, pg_proc AS f
    WHERE key.oid = (job.key).tbl AND job.method = 'rekey' AND proname = (job.kind).rekeyer
        AND pronamespace = idgen_internal.plan_home()::regnamespace
        AND NOT has_function_privilege(relowner, f.oid, 'EXECUTE')
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_privilege_obstacles IS
    'Internal: the privileges that the scaffolding needs';

-- After any of these, the shadows can no longer be trusted. ENABLE TRIGGER ALL gives itself away,
-- because it does not say ALWAYS.
CREATE FUNCTION idgen_internal.plan_scaffolding_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH users AS MATERIALIZED (
        SELECT classid, objid, objsubid, tbl, shadow FROM idgen_internal.plan_own_columns(job)
        JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, tbl, attnum)
    )
    SELECT catalog, object, attnum, reason || ', so the migration has to be undone'
    FROM (
        SELECT 'pg_trigger'::regclass, oid, 0, 'has been disabled'
        FROM idgen_internal.plan_own_triggers(job.tag) WHERE tgenabled <> 'A'
        UNION ALL
        SELECT 'pg_class', tbl, attnum, reason
        FROM idgen_internal.plan_own_columns(job),
        LATERAL (VALUES
            ((tbl, shadow) NOT IN (
                SELECT s.tbl, s.shadow FROM idgen_internal.plan_shadows(job) AS s),
             'shadows a column that no longer leads to the key'),
            (NOT EXISTS (SELECT FROM idgen_internal.plan_before_triggers(tbl)
                         WHERE idgen_internal.plan_tag_of(tgname) = job.tag),
             'has lost its trigger'),
            (job.method = 'rekey' AND NOT (
                SELECT bool_and(to_regclass(idgen_internal.plan_scaffold(job, map)) IS NOT NULL)
                FROM unnest('{old_rows, new_rows}'::text[]) AS map),
             'has lost its map of keys')
        ) AS reasons (applies, reason)
        WHERE applies
    ) AS damage (catalog, object, attnum, reason)
    UNION ALL
    SELECT classid, objid, objsubid,
           format('uses column %I of %s, which only the migration may use', shadow, tbl)
    FROM users
    WHERE strpos((pg_identify_object(classid, objid, 0)).identity, job.tag) = 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_scaffolding_obstacles IS
    'Internal: what has happened to the scaffolding since it was made';
