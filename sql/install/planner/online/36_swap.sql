-- The swap: one transaction that changes only the catalog, and reads no row.

-- Those that go with a dropped column, other than keys.
CREATE FUNCTION idgen_internal.plan_column_constraints(job idgen_internal.plan_job)
    RETURNS SETOF pg_constraint LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_constraint
    WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_constraint'))
        AND contype IN ('c', 'n') AND idgen_internal.plan_tag_of(conname) IS NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_column_constraints IS
    'Internal: the checks on changing columns, and from PostgreSQL 18 their NOT NULL constraints';

CREATE FUNCTION idgen_internal.plan_replace_columns(job idgen_internal.plan_job)
    RETURNS SETOF text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT format('DROP TRIGGER %I ON %s', name, t::regclass)
    FROM idgen_internal.plan_tables(job) AS t, idgen_internal.plan_sync_trigger(job, t)
    ORDER BY t;
    RETURN QUERY SELECT format(
        'DROP TRIGGER %I ON %s', idgen_internal.plan_tagged(job, name), (job.key).tbl)
    FROM unnest('{map, unmap}'::text[]) AS name WHERE job.method = 'rekey';

    RETURN QUERY SELECT statement
    FROM idgen_internal.plan_shadows(job),
    LATERAL (
        SELECT 1, format('ALTER SEQUENCE %s OWNED BY %s.%I', sequence, tbl, shadow)
        FROM idgen_internal.plan_kept_sequences(job, tbl) AS s
        WHERE s.col = plan_shadows.col AND NOT is_copy
        UNION ALL
        SELECT 2, format('ALTER TABLE %s DROP COLUMN %I', tbl, col) WHERE NOT is_copy
        UNION ALL
        SELECT 3, format('ALTER TABLE %s RENAME COLUMN %I TO %I', tbl, shadow,
            CASE WHEN is_copy THEN idgen_internal.plan_old_key_name(job.key) ELSE col::text END)
        UNION ALL
        SELECT 4, format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s', tbl, col, expression)
        FROM idgen_internal.plan_default(tbl, col) AS expression
        WHERE expression IS NOT NULL AND job.method = 'widen'
            AND NOT (job.swaps AND idgen_internal.plan_is_key(job, tbl, col))
    ) AS statements (turn, statement)
    ORDER BY place, turn, statement;

    RETURN QUERY SELECT statement
    FROM idgen_internal.plan_column_constraints(job),
    LATERAL (
        SELECT 1, idgen_internal.plan_add_constraint(oid, not_valid => true)
        UNION ALL
        SELECT 2, sql FROM idgen_internal.plan_comment('pg_constraint', oid)
    ) AS statements (turn, statement)
    ORDER BY oid, turn;

    -- These are two statements, because one would drop the check first, and then scan.
    RETURN QUERY SELECT format('ALTER TABLE %s ALTER COLUMN %I SET NOT NULL', tbl, col)
    FROM idgen_internal.plan_shadows(job) WHERE is_required ORDER BY place;
    RETURN QUERY SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, name)
    FROM idgen_internal.plan_shadow_checks(job) WHERE outlasts ORDER BY tbl;

    RETURN QUERY SELECT statement
    FROM (SELECT tbl, array_agg(attnum) AS columns FROM unnest(job.columns) GROUP BY tbl) AS tables,
    LATERAL (
        SELECT 1, ordinality, sql FROM idgen_internal.plan_grants(tbl, columns) WITH ORDINALITY
        UNION ALL
        SELECT 2, ordinality, sql
        FROM idgen_internal.plan_comment('pg_class', tbl, columns) WITH ORDINALITY
    ) AS statements (turn, place, statement)
    ORDER BY tbl, turn, place;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_replace_columns IS
    'Internal: statements that put the shadows in place of the old columns';

CREATE FUNCTION idgen_internal.plan_replace_indexes(job idgen_internal.plan_job)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT statement
    FROM idgen_internal.plan_twins(job) AS t JOIN pg_class AS i ON i.oid = t.index,
    LATERAL (
        -- An index keeps the names that its columns had. They may trade places, hence two passes.
        SELECT 0, idgen_internal.plan_do_each(format($query$
    SELECT format('ALTER TABLE %%s RENAME COLUMN %%I TO %%I', attrelid::regclass,
                  names[pass], names[pass + 1])
    FROM pg_attribute, generate_series(1, 2) AS pass,
         CAST(ARRAY[attname, %L || attnum, (%L::name[])[attnum]] AS name[]) AS names
    WHERE attrelid = %L::regclass AND names[1] <> names[3] ORDER BY pass$query$, job.tag,
            ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = i.oid ORDER BY attnum), twin))
        UNION ALL
        SELECT 1, format('ALTER INDEX %s RENAME TO %I', twin, relname)
        UNION ALL
        SELECT 2, format('ALTER TABLE %s ADD CONSTRAINT %I %s USING INDEX %I', conrelid::regclass,
            conname, CASE contype WHEN 'p' THEN 'PRIMARY KEY' ELSE 'UNIQUE' END, relname)
        FROM pg_constraint WHERE oid = t.key
        UNION ALL
        SELECT 3, sql FROM idgen_internal.plan_comment('pg_class', t.index)
        UNION ALL
        SELECT 4, sql FROM idgen_internal.plan_comment('pg_constraint', t.key)
    ) AS statements (turn, statement)
    ORDER BY t.index, turn
$$;
COMMENT ON FUNCTION idgen_internal.plan_replace_indexes IS
    'Internal: statements that put the twins in place of the old indexes';

-- Foreign keys and checks come back NOT VALID. They hold for new rows at once, and the finish
-- phase checks the old ones. Twins of them would change what writes do before the swap: a second
-- ON DELETE SET NULL fires triggers twice, and SET CONSTRAINTS would not know a twin's name.
CREATE FUNCTION idgen_internal.plan_swap_work(job idgen_internal.plan_job)
    RETURNS SETOF text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    triggers constant oid[] := ARRAY(SELECT idgen_internal.plan_triggers(job));
    foreign_keys constant oid[] := ARRAY(SELECT idgen_internal.plan_foreign_keys(job));
BEGIN
    RETURN QUERY SELECT sql FROM idgen_internal.plan_drop_default(job) WHERE job.swaps;
    RETURN QUERY SELECT sql FROM idgen_internal.plan_disown_sequences(job) WHERE job.swaps;
    RETURN QUERY SELECT sql FROM idgen_internal.plan_search_path(job.kind, true, is_local => true);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_alter_policies(job, closed => true);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_unpublish(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_drop_triggers(triggers);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_drop_views(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_drop_foreign_keys(foreign_keys);
    RETURN QUERY SELECT * FROM idgen_internal.plan_replace_columns(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_replace_indexes(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_create_statistics(
        ARRAY(SELECT idgen_internal.plan_dependents_in(job, 'pg_statistic_ext') INTERSECT
              SELECT oid FROM pg_statistic_ext WHERE stxrelid <> ALL (job.views)));
    RETURN QUERY SELECT sql FROM idgen_internal.plan_set_default_keys(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_set_default(job) WHERE job.swaps;
    RETURN QUERY SELECT sql FROM idgen_internal.plan_add_foreign_keys(foreign_keys, true);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_create_views(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_restore_settings(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_create_triggers(triggers);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_recompile(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_publish(job);
    RETURN QUERY SELECT sql FROM idgen_internal.plan_alter_policies(job, closed => false);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_swap_work IS 'Internal: the swap''s statements, in order';

CREATE FUNCTION idgen_internal.plan_swap(job idgen_internal.plan_job, leftovers jsonb)
    RETURNS idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE SET TimeZone = 'UTC' AS $$
    SELECT idgen_internal.plan_guarded(idgen_internal.plan_is_next(job),
        ARRAY(SELECT idgen_internal.plan_swap_work(job)) || idgen_internal.plan_write_record(
            job, idgen_internal.plan_request(job) || jsonb_build_object('swapped', leftovers),
            replaces => true),
        concat_ws(' ', 'Puts the new keys in place, in one short transaction. It cannot be undone.',
            CASE WHEN job.columns <> '{}' THEN format(
                'The application must be ready for type %s, and for the key and its references to '
                'be the last columns of their tables.', (job.kind).type) END,
            (idgen_internal.plan_set_default(job)).note),
        idgen_internal.plan_locked(job))
$$;
COMMENT ON FUNCTION idgen_internal.plan_swap IS 'Internal: the step that swaps';
