-- What stops the prepare phase of an online migration.

-- Returns what stops the shadows from being filled.
CREATE FUNCTION idgen_plan.unsupported_for_backfill(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, oid, 0, reason
    FROM pg_class,
    LATERAL (VALUES
        (relpersistence = 't', 'is temporary'),
        -- To lift it locks the table, and checking a foreign key takes too long for that.
        (relforcerowsecurity AND row_security_active(oid),
         format('forces row security on %I, which lacks BYPASSRLS', current_user))
    ) AS reasons (applies, reason)
    WHERE applies AND oid IN (SELECT idgen_plan.linked_tables(job))
    UNION ALL
    SELECT 'pg_class', tbl, attnum, reason || ', which only idgen_migrate() takes'
    FROM unnest(job.columns) AS c,
    LATERAL (
        SELECT 'is in the partition key' FROM pg_partitioned_table
        WHERE partrelid = tbl AND attnum = ANY (partattrs)
        UNION ALL
        -- To add a column of such a type may rewrite the table.
        SELECT 'is text in a domain' WHERE new_type = type AND type <> base
        UNION ALL
        -- The trigger fires before such a column is computed.
        SELECT 'has a "when" on a generated column'
        FROM unnest(job.links) AS l JOIN pg_attribute ON attrelid = l.tbl AND conditions ? attname
        WHERE (l.tbl, l.col, method) = (c.tbl, c.col, 'rekey') AND attgenerated <> ''
    ) AS reasons (reason)
    UNION ALL
    SELECT 'pg_trigger', oid, 0, 'has a name that sorts after that of the migration''s trigger'
    FROM idgen_plan.synced_tables(job) AS t, idgen_plan.sync_trigger(job, t) AS sync,
         idgen_plan.before_triggers(t)
    WHERE tgname > sync.name
    UNION ALL
    SELECT unsupported.*
    FROM idgen_plan.changed_tables(job) AS t,
    LATERAL (
        SELECT 'pg_rewrite'::regclass, oid, 0, 'would apply to the backfill'
        FROM pg_rewrite WHERE ev_class = t AND ev_type = '2' AND ev_enabled <> 'D'
        UNION ALL
        SELECT 'pg_constraint', oid, 0, 'is not valid, so the backfill could fail on it'
        FROM pg_constraint
        WHERE conrelid = t AND contype IN ('c', 'n') AND pg_get_constraintdef(oid) ~ 'NOT VALID$'
            AND idgen_plan.tag_of(conname) IS NULL
    ) AS unsupported
$$;

-- Returns the published tables that cannot take a backfill.
CREATE FUNCTION idgen_plan.unsupported_published_tables(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    t record;
    why text;
BEGIN
    FOR t IN
        SELECT tbl, min(col::text) AS col, min(pubname::text) AS publication
        FROM unnest(job.columns) CROSS JOIN LATERAL (
            -- A publication may list only the root of a partition.
            SELECT tbl UNION SELECT pg_partition_ancestors(tbl)) AS listed (rel)
        JOIN pg_publication_tables ON format('%I.%I', schemaname, tablename) = rel::text
        JOIN pg_publication USING (pubname)
        WHERE (pubupdate OR pubdelete) AND has_table_privilege(tbl, 'UPDATE')
            AND idgen_plan.can_read(tbl)
            -- A rule is refused anyway, and must not be planned.
            AND tbl NOT IN (SELECT ev_class FROM pg_rewrite WHERE ev_type = '2')
        GROUP BY tbl
    LOOP
        -- A subscriber that compares whole rows would miss them after the swap, and skip changes.
        IF pg_get_replica_identity_index(t.tbl) IS NULL AND NOT EXISTS (
            SELECT FROM pg_index JOIN pg_class ON oid = indrelid
            WHERE indrelid = t.tbl AND indisprimary AND relreplident = 'f')
        THEN
            RETURN NEXT ROW('pg_class'::regclass, t.tbl::oid, 0, format(
                'has no key for a replica identity, which publication %I needs', t.publication));
            CONTINUE;
        END IF;
        BEGIN
            EXECUTE format('EXPLAIN UPDATE ONLY %s SET %2$I = %2$I', t.tbl, t.col);
            -- This releases the lock.
            RAISE no_data_found;
        EXCEPTION WHEN no_data_found THEN
        WHEN invalid_column_reference THEN
            GET STACKED DIAGNOSTICS why = PG_EXCEPTION_DETAIL;
            RETURN NEXT ROW('pg_class'::regclass, t.tbl::oid, 0, 'cannot be updated. ' || why);
        END;
    END LOOP;
END
$$;

-- Returns the missing privileges that the scaffolding needs.
CREATE FUNCTION idgen_plan.missing_online_privileges(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, t, 0,
           format('does not give %I the %s privilege', current_user, verb)
    FROM idgen_plan.changed_tables(job) AS t, unnest('{SELECT, UPDATE}'::text[]) AS verb
    WHERE NOT has_table_privilege(t, verb)
    UNION ALL
    SELECT 'pg_class', tbl, 0,
           format('belongs to %s, and %I cannot alter it', job.owner, current_user)
    FROM unnest(job.keys) WHERE NOT pg_has_role(job.owner, 'USAGE')
    UNION ALL
    SELECT 'pg_namespace', schema, 0,
           format('does not give %s the %s privilege', role::regrole, verb)
    FROM pg_roles AS caller,
    LATERAL (
        SELECT job.schema::oid, caller.oid, 'CREATE'
        UNION ALL
        SELECT relnamespace, caller.oid, 'CREATE'
        FROM idgen_plan.changed_indexes(job) AS index JOIN pg_class ON oid = index
        UNION ALL
        SELECT job.schema, job.owner, 'CREATE' WHERE NOT caller.rolsuper
        UNION ALL
        SELECT stxnamespace, stxowner, 'CREATE' FROM pg_statistic_ext
        WHERE oid IN (SELECT idgen_plan.dependents_in(job, 'pg_statistic_ext'))
            AND NOT caller.rolsuper
        UNION ALL
        -- The triggers run as the keys' owner, and every write would fail.
        SELECT job.schema, job.owner, 'USAGE' WHERE job.method = 'rekey'
    ) AS needs (schema, role, verb)
    WHERE caller.rolname = current_user AND NOT has_schema_privilege(role, schema, verb)
    UNION ALL
    SELECT 'pg_proc', oid, 0, format('does not give %s the EXECUTE privilege', job.owner)
    FROM pg_proc
    WHERE job.method = 'rekey' AND proname = (job.kind).rekeyer
        AND pronamespace = idgen_plan.extension_schema()::regnamespace
        AND NOT has_function_privilege(job.owner, oid, 'EXECUTE')
$$;
