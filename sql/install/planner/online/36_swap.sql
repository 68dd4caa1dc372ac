-- The swap. It changes only the catalog, and reads no row.

-- Returns the checks on changing columns, and from PostgreSQL 18 their NOT NULL constraints. These
-- go with a dropped column.
CREATE FUNCTION idgen_plan.column_constraints(job idgen_plan.job)
    RETURNS SETOF pg_constraint LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_constraint
    WHERE oid IN (SELECT idgen_plan.dependents_in(job, 'pg_constraint'))
        AND contype IN ('c', 'n') AND idgen_plan.tag_of(conname) IS NULL
$$;

-- Returns statements that put the shadows in place of the old columns. A dropped column stays in a
-- child that declares it too.
CREATE FUNCTION idgen_plan.replace_columns(job idgen_plan.job)
    RETURNS SETOF text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT format('DROP TRIGGER %I ON %s', name, t)
    FROM idgen_plan.synced_tables(job) AS t, idgen_plan.sync_trigger(job, t)
    ORDER BY t;
    -- A table that has gained a child has a trigger that it would not get now.
    RETURN QUERY SELECT format('DROP TRIGGER %I ON %s', name, tbl) FROM (
        SELECT t.tbl, name
        FROM idgen_plan.replaced_keys(job) AS key, idgen_plan.map_triggers(job, key) AS t
        UNION
        SELECT tgrelid, tgname FROM idgen_plan.own_triggers(job)
        WHERE tgparentid = 0 AND tgtype & 2 = 0
    ) AS triggers ORDER BY tbl, name;

    RETURN QUERY SELECT statement
    FROM idgen_plan.shadows(job) AS s JOIN unnest(job.columns) USING (tbl, col),
    LATERAL (
        SELECT 1, format('ALTER SEQUENCE %s OWNED BY %s.%I', sequence, tbl, shadow)
        FROM idgen_plan.owned_sequences(tbl) AS owned
        WHERE owned.col = s.col AND NOT (is_copy OR loses_default)
        UNION ALL
        SELECT 2, format('ALTER TABLE %s DROP COLUMN %I', tbl, col) WHERE is_local AND NOT is_copy
        UNION ALL
        SELECT 3, format('ALTER TABLE %s RENAME COLUMN %I TO %I', tbl, shadow, CASE WHEN is_copy
            THEN (SELECT idgen_plan.old_key_name(k) FROM unnest(job.keys) AS k
                  WHERE (k.tbl, k.col) = (s.tbl, s.col)) ELSE col::text END)
        WHERE NOT is_inherited
        UNION ALL
        -- A default that names a row is replaced later.
        SELECT 4, format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT %s', tbl, col, expression)
        FROM idgen_plan.column_default(tbl, col) AS expression
        WHERE expression IS NOT NULL AND (stays_text OR method = 'widen') AND NOT loses_default
    ) AS statements (turn, statement)
    ORDER BY turn, idgen_plan.inheritance_depth(tbl), place, statement;

    RETURN QUERY SELECT statement
    FROM (SELECT tbl, array_agg(attnum) AS columns FROM unnest(job.columns) GROUP BY tbl) AS tables,
    LATERAL (
        SELECT 1, ordinality, sql FROM idgen_plan.restore_grants(tbl, columns) WITH ORDINALITY
        UNION ALL
        SELECT 2, ordinality, sql
        FROM idgen_plan.restore_comments('pg_class', tbl, columns) WITH ORDINALITY
    ) AS statements (turn, place, statement)
    ORDER BY tbl, turn, place;
END
$$;

-- Returns statements that give the new columns their checks and NOT NULL. A child's own constraint
-- comes before its parent's, which then adopts it.
CREATE FUNCTION idgen_plan.replace_constraints(job idgen_plan.job)
    RETURNS SETOF text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT statement
    FROM idgen_plan.column_constraints(job) AS k
    LEFT JOIN idgen_plan.nil_objects(job) ON (catalog, object) = ('pg_constraint'::regclass, oid),
    LATERAL (
        SELECT 1, idgen_plan.with_nil(
            idgen_plan.add_constraint(oid, not_valid => true), columns, (job.kind).type)
        WHERE conislocal OR NOT EXISTS (
            SELECT FROM pg_inherits JOIN pg_constraint AS parent ON parent.conrelid = inhparent
            WHERE (inhrelid, parent.conname) = (k.conrelid, k.conname))
        UNION ALL
        SELECT 2, sql FROM idgen_plan.restore_comments('pg_constraint', oid)
    ) AS statements (turn, statement)
    ORDER BY turn, idgen_plan.inheritance_depth(conrelid) DESC, oid;

    -- Up to PostgreSQL 17, a child may allow NULL where its parent does not. A domain's NOT NULL
    -- holds for both.
    RETURN QUERY SELECT format('ALTER TABLE %s%s ALTER COLUMN %I SET NOT NULL',
                               CASE WHEN attnotnull THEN 'ONLY ' END, tbl, col)
    FROM idgen_plan.shadows(job) AS s
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (tbl, s.attnum)
    WHERE is_required AND (attnotnull OR NOT is_inherited) AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE (conrelid, contype, conkey) = (tbl, 'n', ARRAY[s.attnum]))
    ORDER BY idgen_plan.inheritance_depth(tbl) DESC, place;
    -- In the statement before, this would come first, and the table would be scanned.
    RETURN QUERY SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, name)
    FROM idgen_plan.shadow_checks(job) WHERE survives_swap ORDER BY tbl;
END
$$;

-- Returns statements that put the shadow indexes in place of the old indexes.
CREATE FUNCTION idgen_plan.replace_indexes(job idgen_plan.job)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT statement
    FROM idgen_plan.shadow_indexes(job) AS t JOIN pg_class AS i ON i.oid = t.index,
    LATERAL (
        -- An index keeps the names that its columns had. They may trade places, hence two passes.
        SELECT 0, idgen_plan.do_each(format($query$
    SELECT format('ALTER TABLE %%s RENAME COLUMN %%I TO %%I', attrelid::regclass,
                  names[pass], names[pass + 1])
    FROM pg_attribute, generate_series(1, 2) AS pass,
         CAST(ARRAY[attname, %L || attnum, (%L::name[])[attnum]] AS name[]) AS names
    WHERE attrelid = %L::regclass AND names[1] <> names[3] ORDER BY pass$query$, job.tag,
            ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = i.oid ORDER BY attnum),
            shadow_index))
        UNION ALL
        SELECT 1, format('ALTER INDEX %s RENAME TO %I', shadow_index, relname)
        UNION ALL
        SELECT 2, format('ALTER TABLE ONLY %s ADD CONSTRAINT %I %s USING INDEX %I',
            conrelid::regclass, conname,
            CASE contype WHEN 'p' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END, relname)
        FROM pg_constraint WHERE oid = t.key
        UNION ALL
        SELECT 3, sql FROM idgen_plan.restore_comments('pg_class', t.index)
        UNION ALL
        SELECT 4, sql FROM idgen_plan.restore_comments('pg_constraint', t.key)
    ) AS statements (turn, statement)
    ORDER BY t.index, turn
$$;

-- Returns statements that give the partitioned tables their indexes again. Those hold no rows, and
-- adopt the partitions' indexes.
CREATE FUNCTION idgen_plan.replace_partitioned_indexes(job idgen_plan.job)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT statement
    FROM idgen_plan.changed_indexes(job) AS index JOIN pg_class AS i ON oid = index
    LEFT JOIN idgen_plan.nil_objects(job) ON (catalog, object) = (i.tableoid, oid),
    LATERAL (
        SELECT 1, ordinality, sql
        FROM idgen_plan.create_index(index, definition) WITH ORDINALITY WHERE relkind = 'I'
        UNION ALL
        SELECT 2, 0, format('ALTER INDEX %s ATTACH PARTITION %s', inhparent::regclass, index)
        FROM pg_inherits WHERE inhrelid = index
    ) AS statements (turn, place, statement)
    ORDER BY turn, idgen_plan.inheritance_depth(index) DESC, index, place
$$;

-- Returns statements that add the foreign keys again. One whose referenced table has yet to swap
-- points at its shadows, which hold the same values. So that table's swap need not lock this one.
CREATE FUNCTION idgen_plan.replace_foreign_keys(job idgen_plan.job)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN relkind = 'r' AND starts_with(sql, 'ALTER') THEN replace(sql, old, new)
               ELSE sql END
    FROM idgen_plan.swapped_foreign_keys(job) AS fk JOIN pg_constraint AS k ON k.oid = fk
    JOIN pg_class AS referenced ON referenced.oid = confrelid,
    LATERAL (
        SELECT format(clause, confrelid::regclass,
                      string_agg(quote_ident(attname), ', ' ORDER BY place)),
               format(clause, confrelid::regclass, string_agg(quote_ident(coalesce(
                   idgen_plan.tagged_name(job.tag, c.col), attname)), ', ' ORDER BY place))
        FROM concat(') REFERENCES %s(%s)') AS clause,
             unnest(confkey) WITH ORDINALITY AS keys (number, place)
        JOIN pg_attribute ON (attrelid, attnum) = (confrelid, number)
        LEFT JOIN unnest(job.pending) AS c ON (c.tbl::oid, c.col) = (attrelid, attname)
        GROUP BY clause
    ) AS clauses (old, new),
    idgen_plan.add_foreign_keys(ARRAY[fk], not_valid => true) WITH ORDINALITY
    ORDER BY fk, ordinality
$$;

-- Returns the swap's statements, in order. Foreign keys and checks come back NOT VALID. They hold
-- for new rows at once, and the finish phase checks the old ones. Copies of them on the shadows
-- would change what writes do before the swap: a second ON DELETE SET NULL fires triggers twice,
-- and SET CONSTRAINTS would not know a copy's name.
CREATE FUNCTION idgen_plan.swap_statements(job idgen_plan.job)
    RETURNS SETOF text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    triggers constant oid[] := ARRAY(SELECT idgen_plan.recreated_triggers(job));
    foreign_keys constant oid[] := ARRAY(SELECT idgen_plan.changed_foreign_keys(job));
BEGIN
    RETURN QUERY SELECT sql FROM idgen_plan.drop_defaults(job);
    RETURN QUERY SELECT sql FROM idgen_plan.disown_sequences(job);
    RETURN QUERY SELECT sql FROM idgen_plan.search_path_step(job.kind, true, is_local => true);
    RETURN QUERY SELECT sql FROM idgen_plan.alter_policies(job, closed => true);
    RETURN QUERY SELECT sql FROM idgen_plan.drop_from_publications(job);
    RETURN QUERY SELECT sql FROM idgen_plan.drop_triggers(triggers);
    RETURN QUERY SELECT sql FROM idgen_plan.drop_views(job);
    RETURN QUERY SELECT sql FROM idgen_plan.drop_foreign_keys(foreign_keys);
    RETURN QUERY SELECT sql FROM idgen_plan.save_identities(job);
    RETURN QUERY SELECT * FROM idgen_plan.replace_columns(job);
    RETURN QUERY SELECT * FROM idgen_plan.replace_constraints(job);
    RETURN QUERY SELECT sql FROM idgen_plan.restore_identities(job);
    RETURN QUERY SELECT * FROM idgen_plan.replace_indexes(job);
    RETURN QUERY SELECT * FROM idgen_plan.replace_partitioned_indexes(job);
    RETURN QUERY SELECT sql FROM idgen_plan.create_statistics(
        ARRAY(SELECT idgen_plan.dependents_in(job, 'pg_statistic_ext') INTERSECT
              SELECT oid FROM pg_statistic_ext WHERE stxrelid <> ALL (job.views)));
    RETURN QUERY SELECT sql FROM idgen_plan.set_constant_defaults(job);
    RETURN QUERY SELECT sql FROM idgen_plan.set_defaults(job);
    RETURN QUERY SELECT sql FROM idgen_plan.widen_sequences(job);
    RETURN QUERY SELECT * FROM idgen_plan.replace_foreign_keys(job);
    RETURN QUERY SELECT sql FROM idgen_plan.create_views(job);
    RETURN QUERY SELECT sql FROM idgen_plan.restore_settings(job);
    RETURN QUERY SELECT sql FROM idgen_plan.create_triggers(triggers);
    RETURN QUERY SELECT sql FROM idgen_plan.recompile_functions(job);
    RETURN QUERY SELECT sql FROM idgen_plan.add_to_publications(job);
    RETURN QUERY SELECT sql FROM idgen_plan.alter_policies(job, closed => false);
END
$$;

-- Returns the step that swaps, and saves the work that is left for the finish phase.
CREATE FUNCTION idgen_plan.swap_step(job idgen_plan.job, after_swap jsonb)
    RETURNS idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE SET TimeZone = 'UTC' AS $$
    SELECT idgen_plan.guarded_step(
        concat_ws(' AND ', idgen_plan.can_generate(job),
                  idgen_plan.next_step_condition(job, read_all => true)),
        ARRAY(SELECT idgen_plan.swap_statements(job)) || idgen_plan.save_state(
            job, (SELECT key FROM unnest(job.keys) AS key ORDER BY label NULLS FIRST LIMIT 1),
            after_swap),
        concat_ws(' ', 'Puts the new keys in place, in one short transaction. It cannot be undone.',
            CASE WHEN job.columns <> '{}' THEN format(
                'The application must be ready for type %s, and for the changed columns to be '
                'the last columns of their tables.', (job.kind).type) END,
            (SELECT min(note) FROM idgen_plan.set_defaults(job))),
        idgen_plan.locked_relations(job),
        watched => (
            SELECT string_agg(DISTINCT 'SELECT xmin FROM ' || tally || ' WHERE old_key IS NULL',
                              ' UNION ALL ')
            FROM idgen_plan.shadow_values(job, NULL, 't', makes => false)))
$$;
