-- The order of a migration's steps.

-- To drop a foreign key locks the table that it references.
CREATE FUNCTION idgen_internal.plan_locked(job idgen_internal.plan_job) RETURNS regclass[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY(
        WITH locked (rel) AS (
            SELECT idgen_internal.plan_altered(job)
            UNION SELECT confrelid FROM pg_constraint
                  WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
        )
        SELECT rel::regclass FROM locked
        UNION
        SELECT member
        FROM locked JOIN pg_partitioned_table ON partrelid = rel,
             idgen_internal.plan_tree(partrelid)
        UNION
        SELECT s.oid FROM pg_depend JOIN pg_class AS s ON s.oid = objid AND relkind = 'S'
        WHERE (classid, refclassid) = (s.tableoid, s.tableoid) AND (
            (refobjid, refobjsubid) IN (SELECT tbl, attnum FROM unnest(job.key || job.columns))
            OR refobjid IN (SELECT idgen_internal.plan_remade(job))))
$$;
COMMENT ON FUNCTION idgen_internal.plan_locked IS 'Internal: the relations that a migration locks';

-- No step is there if the work is done.
CREATE FUNCTION idgen_internal.plan_migration_lock(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_lock(idgen_internal.plan_locked(job))
    WHERE job.swaps OR job.columns <> '{}'
$$;
COMMENT ON FUNCTION idgen_internal.plan_migration_lock IS
    'Internal: the step that takes a migration''s locks';

-- Refuses, or raises the warnings and gives them as lines for a note.
CREATE FUNCTION idgen_internal.plan_review(
    job idgen_internal.plan_job, next_key text, others idgen_internal.plan_obstacle[] DEFAULT '{}')
    RETURNS text LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    -- A missing foreign key may be why a view does not fit, so these come before a refusal.
    lookalikes constant text :=
        idgen_internal.plan_warn(ARRAY(SELECT idgen_internal.plan_lookalike_warnings(job)));
BEGIN
    PERFORM idgen_internal.plan_refuse_obstacles(job, next_key, others);
    PERFORM idgen_internal.plan_check_spellings(job)
    WHERE job.method = 'convert' AND NOT job.keeps_values
        AND idgen_internal.plan_can_read((job.key).tbl);
    RETURN lookalikes || idgen_internal.plan_warn(ARRAY(
        SELECT idgen_internal.plan_function_warnings(job)
        UNION ALL SELECT idgen_internal.plan_compiled_warnings(job)
        UNION ALL SELECT idgen_internal.plan_expression_warnings(job)
        UNION ALL SELECT idgen_internal.plan_default_warnings(job)
        UNION ALL SELECT idgen_internal.plan_refresh_warnings(job)
        UNION ALL SELECT idgen_internal.plan_subscriber_warnings(job)
        UNION ALL SELECT idgen_internal.plan_dating_warnings(job)));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_review IS 'Internal: checks a migration, and warns';

CREATE FUNCTION idgen_internal.plan_next_key(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_internal.plan_key_at((job.kind).next_key, clock_timestamp(), (job.kind).layout)
    WHERE job.swaps
$$;
COMMENT ON FUNCTION idgen_internal.plan_next_key IS
    'Internal: a key that the new default could make, or NULL if the default stays';

-- is_local says that the steps are sure to run in one transaction.
CREATE FUNCTION idgen_internal.plan_change(job idgen_internal.plan_job, is_local boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    retypes constant boolean := cardinality(job.columns) > 0;
    rekeys constant boolean := job.method = 'rekey';
    triggers constant oid[] := ARRAY(SELECT idgen_internal.plan_triggers(job));
    foreign_keys constant oid[] := ARRAY(SELECT idgen_internal.plan_foreign_keys(job));
BEGIN
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_default(job) WHERE job.swaps;
    RETURN QUERY SELECT * FROM idgen_internal.plan_disown_sequences(job) WHERE job.swaps;
    RETURN QUERY SELECT * FROM idgen_internal.plan_search_path(job.kind, true, is_local)
    WHERE retypes;
    RETURN QUERY SELECT * FROM idgen_internal.plan_alter_policies(job, closed => true);
    RETURN QUERY SELECT * FROM idgen_internal.plan_unpublish(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_triggers(triggers);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_views(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_foreign_keys(foreign_keys);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_default_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_make_key_map(job) WHERE rekeys;
    RETURN QUERY SELECT * FROM idgen_internal.plan_move_out(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_detach(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_remake_parents(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_alter_types(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_attach(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_move_in(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_set_default_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_key_map() WHERE rekeys;
    RETURN QUERY SELECT * FROM idgen_internal.plan_set_default(job) WHERE job.swaps;
    RETURN QUERY SELECT * FROM idgen_internal.plan_add_foreign_keys(foreign_keys, false);
    RETURN QUERY SELECT * FROM idgen_internal.plan_create_views(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_restore_settings(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_create_triggers(triggers);
    RETURN QUERY SELECT * FROM idgen_internal.plan_recompile(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_publish(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_alter_policies(job, closed => false);
    RETURN QUERY SELECT * FROM idgen_internal.plan_search_path(job.kind, false, is_local)
    WHERE retypes;
    RETURN QUERY SELECT * FROM idgen_internal.plan_analyze(job, '{r, p}');
    RETURN QUERY SELECT * FROM idgen_internal.plan_refresh_views(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_analyze(job, '{m}');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_change IS
    'Internal: the steps that do a migration''s work, under its locks';

CREATE FUNCTION idgen_internal.plan_migration_steps(job idgen_internal.plan_job, is_local boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    next_key constant text := idgen_internal.plan_next_key(job);
    warnings text;
BEGIN
    IF NOT job.swaps AND job.columns = '{}' THEN
        RETURN;
    END IF;
    PERFORM idgen_internal.plan_check_trust(job, ARRAY(SELECT idgen_internal.plan_untrusted(job)));
    job.shapes := idgen_internal.plan_shapes(job);
    warnings := idgen_internal.plan_review(job, next_key);

    RETURN QUERY SELECT sql, lock, rewrites, note || warnings
    FROM idgen_internal.plan_migration_lock(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_check_above(job, next_key)
    WHERE job.swaps AND job.method = 'widen';
    RETURN QUERY SELECT * FROM idgen_internal.plan_check_dated(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_change(job, is_local);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_migration_steps IS
    'Internal: a migration''s steps, in order';

-- The plan is made under the locks, so that it fits the schema and the rows that it meets. api.sql
-- gives this the planners' settings.
CREATE FUNCTION idgen_internal.plan_locked_migration(
    tbl regclass, col name, target text, created_at name, layout text)
    RETURNS idgen_internal.plan_step[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    IF current_setting('transaction_isolation') IN ('repeatable read', 'serializable') THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate at isolation level %s',
                             current_setting('transaction_isolation')),
            DETAIL = 'It would miss what others commit while it waits for its locks.',
            HINT = 'Begin the transaction with ISOLATION LEVEL READ COMMITTED.';
    END IF;
    PERFORM idgen_internal.plan_run_lock(ARRAY(SELECT idgen_internal.plan_migration_lock(
        idgen_internal.plan_read_job(tbl, col, target, created_at, layout))));
    RETURN ARRAY(SELECT idgen_internal.plan_migration_steps(
        idgen_internal.plan_read_job(tbl, col, target, created_at, layout), is_local => true));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_locked_migration IS
    'Internal: takes a migration''s locks, and gives its steps';
