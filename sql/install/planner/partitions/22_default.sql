-- The step that creates partitions whose rows are in the default partition.
--
-- The server refuses to create one while its rows are there, so they are deleted and inserted
-- again. That must fire no trigger and no foreign key's action, and an owner can disable neither on
-- every version. So both are dropped meanwhile, in a step that runs whole or not at all.

CREATE FUNCTION idgen_internal.plan_default_partition(tbl regclass) RETURNS regclass
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT partdefid::regclass FROM pg_partitioned_table WHERE partrelid = tbl AND partdefid <> 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_default_partition IS
    'Internal: a table''s default partition, or NULL';

CREATE FUNCTION idgen_internal.plan_in_bounds(tbl regclass, part idgen_internal.plan_partition)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%1$I OPERATOR(%2$s.>=) %4$L::%3$s AND %1$I OPERATOR(%2$s.<) %5$L::%3$s',
                  attname, typnamespace::regnamespace, atttypid::regtype, part.low, part.high)
    FROM pg_partitioned_table JOIN pg_attribute ON (attrelid, attnum) = (partrelid, partattrs[0])
    JOIN pg_type AS t ON t.oid = atttypid
    WHERE partrelid = tbl
$$;
COMMENT ON FUNCTION idgen_internal.plan_in_bounds IS
    'Internal: the condition that a row belongs in a partition';

-- If row security hides the rows, a period that has begun is taken to have some.
CREATE FUNCTION idgen_internal.plan_occupied(tbl regclass, parts idgen_internal.plan_partition[])
    RETURNS idgen_internal.plan_partition[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    rest constant regclass := idgen_internal.plan_default_partition(tbl);
    part idgen_internal.plan_partition;
    has_rows boolean;
    occupied idgen_internal.plan_partition[] := '{}';
BEGIN
    IF rest IS NULL THEN
        RETURN occupied;
    END IF;
    FOREACH part IN ARRAY parts LOOP
        has_rows := part.since <= now();
        IF idgen_internal.plan_can_read(rest) THEN
            EXECUTE format('SELECT EXISTS (SELECT FROM %s WHERE %s)',
                           rest, idgen_internal.plan_in_bounds(tbl, part))
            INTO has_rows;
        END IF;
        IF has_rows THEN occupied := occupied || part; END IF;
    END LOOP;
    RETURN occupied;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_occupied IS
    'Internal: those of some new partitions that have rows in the default one';

CREATE FUNCTION idgen_internal.plan_around_default(tbl regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 2 AS $$
    SELECT relid FROM pg_partition_ancestors(tbl)
    UNION
    SELECT member FROM idgen_internal.plan_tree(idgen_internal.plan_default_partition(tbl))
$$;
COMMENT ON FUNCTION idgen_internal.plan_around_default IS
    'Internal: the tables that hold the rows of a default partition, from the root down';

CREATE FUNCTION idgen_internal.plan_move_obstacle(tbl regclass, referencing regclass[]) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH holders (rel) AS MATERIALIZED (SELECT idgen_internal.plan_around_default(tbl))
    SELECT min(problem) FROM (
        SELECT format('%s belongs to %s', oid::regclass, relowner::regrole) FROM pg_class
        WHERE (oid = ANY (referencing) OR oid IN (TABLE holders))
            AND NOT pg_has_role(relowner, 'USAGE')
        UNION ALL
        SELECT pg_describe_object(tableoid, oid, 0) || ' would apply' FROM pg_rewrite
        WHERE ev_class = idgen_internal.plan_default_partition(tbl) AND ev_type = '4'
        UNION ALL
        SELECT format('publication %I would send only half of the move', pubname)
        FROM pg_publication JOIN pg_publication_tables USING (pubname)
        WHERE pubinsert <> pubdelete
            AND format('%I.%I', schemaname, tablename) IN (SELECT rel::text FROM holders)
        UNION ALL
        SELECT problem FROM idgen_internal.plan_untrusted_code(
            referencing, ARRAY(TABLE holders))
    ) AS problems (problem)
$$;
COMMENT ON FUNCTION idgen_internal.plan_move_obstacle IS
    'Internal: why rows cannot leave a default partition, or NULL';

-- `added` are all of the plan's partitions. The steps before this one create the others.
CREATE FUNCTION idgen_internal.plan_move_rows(
    tbl regclass, parts idgen_internal.plan_partition[], added idgen_internal.plan_partition[])
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    rest constant regclass := idgen_internal.plan_default_partition(tbl);
    holders constant oid[] := ARRAY(SELECT idgen_internal.plan_around_default(tbl)::oid);
    triggers constant oid[] := ARRAY(
        SELECT oid FROM idgen_internal.plan_user_triggers() WHERE tgrelid = ANY (holders));
    foreign_keys constant oid[] := ARRAY(
        SELECT oid FROM pg_constraint
        WHERE (contype, conparentid) = ('f', 0) AND confrelid = ANY (holders));
    referencing constant regclass[] := ARRAY(
        SELECT conrelid::regclass FROM pg_constraint WHERE oid = ANY (foreign_keys));
    -- No table can be altered while checks of the inserted rows are pending.
    deferred constant text := (
        SELECT string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ' ORDER BY oid)
        FROM pg_constraint WHERE conrelid = ANY (holders) AND conparentid = 0 AND condeferred
            AND contype <> 't' AND oid <> ALL (foreign_keys));
    columns constant text := (
        SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped AND attgenerated = '');
    names constant text := (SELECT string_agg(name, ', ') FROM unnest(parts));
    obstacle constant text := idgen_internal.plan_move_obstacle(tbl, referencing);
BEGIN
    IF obstacle IS NOT NULL THEN
        RAISE WARNING 'cannot move rows from % to %: %', rest, names, obstacle
            USING HINT = 'They stay in the default partition. Remove the cause, and try again.';
        RETURN;
    END IF;
    RETURN NEXT idgen_internal.plan_exclusive(idgen_internal.plan_atomic(
        ARRAY(SELECT sql FROM idgen_internal.plan_lock(idgen_internal.plan_with_partitions(
            referencing || holders::regclass[])))
        || ARRAY(SELECT sql FROM idgen_internal.plan_drop_triggers(triggers))
        || ARRAY(SELECT sql FROM idgen_internal.plan_drop_foreign_keys(foreign_keys))
        || (idgen_internal.plan_seeing_all(idgen_internal.plan_light(format(
                'CREATE TEMPORARY TABLE idgen_moving AS '
                'WITH moved AS (DELETE FROM %s WHERE %s RETURNING %s) TABLE moved', rest,
                (SELECT string_agg(idgen_internal.plan_in_bounds(tbl, part), ' OR ')
                 FROM unnest(parts) AS part), columns), NULL), ARRAY[rest])).sql
        || ARRAY(SELECT format(
                     '%s; INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE '
                     'SELECT * FROM pg_temp.idgen_moving WHERE %s',
                     idgen_internal.plan_create_partition(tbl, part), part.name, columns,
                     idgen_internal.plan_in_bounds(tbl, part))
                 FROM unnest(parts) AS part)
        || text 'DROP TABLE pg_temp.idgen_moving'
        || ARRAY(SELECT format('SET CONSTRAINTS %1$s IMMEDIATE; SET CONSTRAINTS %1$s DEFERRED',
                               deferred) WHERE deferred IS NOT NULL)
        || ARRAY(SELECT sql FROM idgen_internal.plan_add_foreign_keys(foreign_keys, false))
        || ARRAY(SELECT sql FROM idgen_internal.plan_create_triggers(triggers))
        -- A new partition's copy of a row trigger fires when its parent's does.
        || ARRAY(SELECT idgen_internal.plan_set_firing(part.name, tgname, tgenabled)
                 FROM unnest(added) AS part, pg_trigger
                 WHERE tgrelid = tbl AND tgconstrrelid = 0 AND tgtype & 1 = 1
                     AND tgenabled <> 'O')),
        format('Creates %s, with the rows that %s holds for it. Fires no trigger.%s', names, rest,
               CASE WHEN foreign_keys <> '{}'
                   THEN ' Checks every row of the tables that reference this one.' END),
        rewrites => true);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_move_rows IS
    'Internal: the step that creates partitions, and moves their rows from the default one';
