-- The step that creates partitions whose rows are in the default partition.
--
-- The server refuses to create one while its rows are there, so they are deleted and inserted
-- again. That must fire no trigger and no foreign key's action, and an owner can disable neither on
-- every version. So both are dropped meanwhile, in a step that runs whole or not at all.

-- Returns a table's default partition, or NULL.
CREATE FUNCTION idgen_plan.default_partition(tbl regclass) RETURNS regclass
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT partdefid::regclass FROM pg_partitioned_table WHERE partrelid = tbl AND partdefid <> 0
$$;

-- Returns the condition that a row belongs in a partition.
CREATE FUNCTION idgen_plan.bounds_condition(tbl regclass, part idgen_plan.new_partition)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%1$I OPERATOR(%2$s.>=) %4$L::%3$s AND %1$I OPERATOR(%2$s.<) %5$L::%3$s',
                  attname, typnamespace::regnamespace, atttypid::regtype, part.low, part.high)
    FROM pg_partitioned_table JOIN pg_attribute ON (attrelid, attnum) = (partrelid, partattrs[0])
    JOIN pg_type AS t ON t.oid = atttypid
    WHERE partrelid = tbl
$$;

-- Returns those of some new partitions that have rows in the default one, or NULL if row security
-- hides the rows, both in the default partition and through its parent.
CREATE FUNCTION idgen_plan.partitions_with_rows(tbl regclass, parts idgen_plan.new_partition[])
    RETURNS idgen_plan.new_partition[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    rest constant regclass := idgen_plan.default_partition(tbl);
    source constant regclass := CASE WHEN idgen_plan.can_read(rest) THEN rest
                                     WHEN idgen_plan.can_read(tbl) THEN tbl END;
    part idgen_plan.new_partition;
    has_rows boolean;
    occupied idgen_plan.new_partition[] := '{}';
BEGIN
    IF rest IS NULL THEN
        RETURN occupied;
    ELSIF source IS NULL THEN
        RETURN NULL;
    END IF;
    FOREACH part IN ARRAY parts LOOP
        EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE %s)',
                       source, idgen_plan.bounds_condition(tbl, part))
        INTO has_rows;
        IF has_rows THEN occupied := occupied || part; END IF;
    END LOOP;
    RETURN occupied;
END
$$;

-- Returns the tables that hold the rows of a default partition, from the root down.
CREATE FUNCTION idgen_plan.default_hierarchy(tbl regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 2 AS $$
    SELECT relid FROM pg_partition_ancestors(tbl)
    UNION
    SELECT member FROM idgen_plan.partition_tree(idgen_plan.default_partition(tbl))
$$;

-- Returns the foreign keys that can reference a row of a default partition.
CREATE FUNCTION idgen_plan.foreign_keys_to_default(tbl regclass) RETURNS SETOF pg_constraint
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_constraint
    WHERE conparentid = 0 AND confrelid IN (SELECT idgen_plan.default_hierarchy(tbl))
$$;

-- Returns the tables that a move blocks.
CREATE FUNCTION idgen_plan.locked_by_move(tbl regclass) RETURNS regclass[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.with_partitions(ARRAY(
        SELECT conrelid::regclass FROM idgen_plan.foreign_keys_to_default(tbl)
        UNION SELECT idgen_plan.default_hierarchy(tbl)))
$$;

-- Returns why rows cannot leave a default partition, or NULL.
CREATE FUNCTION idgen_plan.move_problem(tbl regclass) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH holders (rel) AS MATERIALIZED (
        SELECT idgen_plan.default_hierarchy(tbl)
    ), referencing AS MATERIALIZED (
        SELECT conrelid::regclass FROM idgen_plan.foreign_keys_to_default(tbl)
    )
    SELECT min(problem) FROM (
        SELECT format('%s belongs to %s', oid::regclass, relowner::regrole) FROM pg_class
        WHERE oid IN (TABLE referencing UNION TABLE holders) AND NOT pg_has_role(relowner, 'USAGE')
        UNION ALL
        SELECT format('trigger %I needs privileges on %s', tgname, tgfoid::regprocedure)
        FROM idgen_plan.user_triggers() JOIN pg_proc AS f ON f.oid = tgfoid
        WHERE tgrelid IN (TABLE holders) AND NOT (has_function_privilege(f.oid, 'EXECUTE')
                                                  AND has_schema_privilege(pronamespace, 'USAGE'))
        UNION ALL
        SELECT pg_describe_object(tableoid, oid, 0) || ' would apply' FROM pg_rewrite
        WHERE ev_class = idgen_plan.default_partition(tbl) AND ev_type = '4'
        UNION ALL
        SELECT format('publication %I would send only half of the move', pubname)
        FROM pg_publication JOIN pg_publication_tables USING (pubname)
        WHERE pubinsert <> pubdelete
            AND format('%I.%I', schemaname, tablename) IN (SELECT rel::text FROM holders)
        UNION ALL
        SELECT format('%I cannot create temporary tables', current_user)
        WHERE NOT has_database_privilege(current_database(), 'TEMPORARY')
        UNION ALL
        SELECT problem
        FROM idgen_plan.untrusted_code(ARRAY(TABLE referencing), ARRAY(TABLE holders))
    ) AS problems (problem)
$$;

-- Returns a statement that fails if a move is out of date. A foreign key that the step did not drop
-- would cascade, a column that it did not copy would be lost, and a trigger would come back as it
-- once was. So under its locks it makes sure that these are still what the planner saw.
CREATE FUNCTION idgen_plan.move_guard(tbl regclass) RETURNS text
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    query constant text := format($query$
    WITH holders (rel) AS (
        SELECT relid FROM pg_partition_ancestors(%L)
        UNION SELECT relid FROM pg_partitioned_table, pg_partition_tree(partdefid)
        WHERE partrelid = %1$L::regclass)
    SELECT md5(string_agg(item, ',' ORDER BY item)) FROM (
        SELECT (oid, relname, relforcerowsecurity)::text FROM pg_class WHERE oid IN (TABLE holders)
        UNION ALL SELECT k::text FROM pg_constraint AS k
        WHERE conparentid = 0 AND confrelid IN (TABLE holders)
        UNION ALL SELECT t::text FROM pg_trigger AS t
        WHERE (tgconstraint = 0 OR NOT tgisinternal) AND tgrelid IN (TABLE holders)
        UNION ALL SELECT oid::text FROM pg_rewrite WHERE ev_class IN (TABLE holders)
        UNION ALL SELECT (attnum, attname, attgenerated)::text FROM pg_attribute
        WHERE attrelid = %1$L::regclass
    ) AS items (item)$query$, tbl);
    seen text;
BEGIN
    EXECUTE query INTO seen;
    RETURN idgen_plan.do_block(format($body$
IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
    RAISE 'cannot move rows at isolation level %%', current_setting('transaction_isolation')
        USING ERRCODE = 'feature_not_supported',
            HINT = 'Begin the transaction with ISOLATION LEVEL READ COMMITTED.';
ELSIF (%s) <> %L THEN
    RAISE 'cannot move rows: %% has changed since this step was planned', %L
        USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Plan again.';
END IF$body$, query, seen, tbl));
END
$$;

-- Returns the step that creates partitions, and moves their rows from the default one. `added` are
-- all of the plan's partitions. The steps before this one create the others.
CREATE FUNCTION idgen_plan.move_rows(
    tbl regclass, parts idgen_plan.new_partition[], added idgen_plan.new_partition[])
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    rest constant regclass := idgen_plan.default_partition(tbl);
    holders constant oid[] := ARRAY(SELECT idgen_plan.default_hierarchy(tbl)::oid);
    triggers constant oid[] := ARRAY(
        SELECT oid FROM idgen_plan.user_triggers() WHERE tgrelid = ANY (holders));
    foreign_keys constant oid[] := ARRAY(SELECT oid FROM idgen_plan.foreign_keys_to_default(tbl));
    -- No table can be altered while checks of the inserted rows are pending.
    deferred constant text := (
        SELECT string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ' ORDER BY oid)
        FROM pg_constraint WHERE conrelid = ANY (holders) AND conparentid = 0 AND condeferred
            AND contype <> 't' AND oid <> ALL (foreign_keys));
    columns constant text := (
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped AND attgenerated = '');
    names constant text := (SELECT string_agg(name, ', ') FROM unnest(parts));
    problem constant text := idgen_plan.move_problem(tbl);
BEGIN
    IF problem IS NOT NULL THEN
        RAISE WARNING 'cannot move rows from % to %: %', rest, names, problem
            USING HINT = 'They stay in the default partition. Remove the cause, and try again.';
        RETURN;
    END IF;
    RETURN NEXT idgen_plan.exclusive_step(idgen_plan.atomic_block(
        ARRAY(SELECT sql FROM idgen_plan.brief_lock_step(idgen_plan.locked_by_move(tbl)))
        || idgen_plan.move_guard(tbl)
        || ARRAY(SELECT sql FROM idgen_plan.drop_triggers(triggers))
        || ARRAY(SELECT sql FROM idgen_plan.drop_foreign_keys(foreign_keys))
        || (idgen_plan.without_forced_rls(idgen_plan.step(format(
                'CREATE TEMPORARY TABLE idgen_moving AS '
                'WITH moved AS (DELETE FROM %s WHERE %s RETURNING %s) TABLE moved', rest,
                (SELECT string_agg(idgen_plan.bounds_condition(tbl, part), ' OR ')
                 FROM unnest(parts) AS part), columns), NULL), ARRAY[rest])).sql
        || ARRAY(SELECT format(
                     '%s; INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE '
                     'SELECT * FROM pg_temp.idgen_moving WHERE %s',
                     idgen_plan.create_partition(tbl, part), part.name, columns,
                     idgen_plan.bounds_condition(tbl, part))
                 FROM unnest(parts) AS part)
        || text 'DROP TABLE pg_temp.idgen_moving'
        || ('SET CONSTRAINTS ' || deferred || ' IMMEDIATE')
        || ARRAY(SELECT sql FROM idgen_plan.add_foreign_keys(foreign_keys, false))
        || ARRAY(SELECT sql FROM idgen_plan.create_triggers(triggers))
        -- A new partition's copy of a row trigger fires when its parent's does.
        || ARRAY(SELECT idgen_plan.set_trigger_enabled(part.name, tgname, tgenabled)
                 FROM unnest(added) AS part, pg_trigger
                 WHERE tgrelid = tbl AND tgconstrrelid = 0 AND tgtype & 1 = 1
                     AND tgenabled <> 'O')),
        format('Creates %s, with the rows that %s holds for it. Fires no trigger.%s', names, rest,
               CASE WHEN foreign_keys <> '{}'
                   THEN ' Checks every row of the tables that reference this one.' END),
        rewrites => true);
END
$$;

-- Returns the step that creates partitions, and moves rows only if it has to. It is for rows that
-- the planner cannot see. Only the server's refusal shows that there are some.
CREATE FUNCTION idgen_plan.create_or_move(tbl regclass, parts idgen_plan.new_partition[])
    RETURNS SETOF idgen_plan.step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.exclusive_step('DO ' || idgen_plan.quote_body(format(
        'BEGIN EXECUTE %s; EXCEPTION WHEN check_violation THEN EXECUTE %s; END',
        (SELECT idgen_plan.quote_body(
             string_agg(idgen_plan.create_partition(tbl, part), E';\n'))
         FROM unnest(parts) AS part),
        idgen_plan.quote_body(sql))), note)
    FROM idgen_plan.move_rows(tbl, parts, parts)
$$;
