-- The order of a migration's steps. The numbers in brackets are those of this folder's files.
--
-- The planner:
-- 1. Reads a spec and the catalog into a *job*: the keys, the columns that reference them, and what
--    depends on those (09 to 13). Of a large table it reads only a sample (14).
-- 2. Refuses to run another role's code (19). Then it has the server parse each view and expression
--    for the new type (20), refuses what would not survive (21 to 25), and warns (26 to 28). It
--    also stops at a likely reference that the spec leaves out (../discovery).
--
-- The plan (30 to 39):
-- 3. Checks that the server can make the new keys, takes every lock, and makes any check of the
--    stored rows that the planner did not.
-- 4. Drops the old defaults, and what is in the way of a change of type: triggers, views and the
--    functions of their rows, foreign keys and places in publications. Policies are closed instead.
-- 5. Maps each old key to a new one, if the keys get new values.
-- 6. Changes the columns' type, with one statement for each table, while partitions are detached.
--    An index or a check that has a constant for "no key" is made anew, with the nil value.
-- 7. Sets the new defaults or widens the sequences, restores what 4 took away, and analyzes.

-- Returns the relations that a migration locks. To drop a foreign key locks the table that it
-- references.
CREATE FUNCTION idgen_plan.locked_relations(job idgen_plan.job) RETURNS regclass[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY(
        WITH locked (rel) AS (
            SELECT idgen_plan.altered_relations(job)
            UNION SELECT confrelid FROM pg_constraint
                  WHERE oid IN (SELECT idgen_plan.changed_foreign_keys(job))
        )
        SELECT rel::regclass FROM locked
        UNION
        SELECT member
        FROM locked JOIN pg_partitioned_table ON partrelid = rel,
             idgen_plan.partition_tree(partrelid)
        UNION
        SELECT s.oid FROM pg_depend JOIN pg_class AS s ON s.oid = objid AND relkind = 'S'
        WHERE (classid, refclassid) = (s.tableoid, s.tableoid) AND (
            (refobjid, refobjsubid) IN (SELECT tbl::oid, attnum FROM unnest(job.related)
                                        WHERE loses_default OR method IS NOT NULL)
            OR refobjid IN (SELECT idgen_plan.recreated_relations(job))))
$$;

-- Returns the step that takes a migration's locks, or none if the work is done.
CREATE FUNCTION idgen_plan.migration_lock_step(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.lock_step(idgen_plan.locked_relations(job), idgen_plan.can_generate(job))
    WHERE idgen_plan.has_work(job)
$$;

-- Checks a migration, and refuses it or raises its warnings. It also returns those as lines for a
-- note.
CREATE FUNCTION idgen_plan.check_and_warn(
    job idgen_plan.job, next_key text, others idgen_plan.unsupported_object[] DEFAULT '{}')
    RETURNS text LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    -- A reference that stays behind may be why a view does not fit, so this comes first.
    undeclared constant text := idgen_plan.raise_warnings(
        coalesce(job.reference_warnings, ARRAY(SELECT idgen_plan.check_references(job))));
BEGIN
    PERFORM idgen_plan.check_left_behind(job);
    PERFORM idgen_plan.refuse_unsupported(job, next_key, others);
    PERFORM idgen_plan.check_distinct_keys(key, job.kind) FROM unnest(job.keys) AS key
    WHERE method = 'convert' AND base <> 'uuid'::regtype AND idgen_plan.can_read(tbl);
    RETURN undeclared || idgen_plan.raise_warnings(ARRAY(
        SELECT idgen_plan.function_warnings(job)
        UNION ALL SELECT idgen_plan.cached_function_warnings(job)
        UNION ALL SELECT idgen_plan.expression_warnings(job)
        UNION ALL SELECT idgen_plan.default_warnings(job)
        UNION ALL SELECT idgen_plan.nil_warnings(job)
        UNION ALL SELECT idgen_plan.refresh_warnings(job)
        UNION ALL SELECT idgen_plan.subscriber_warnings(job)
        UNION ALL SELECT idgen_plan.row_time_warnings(job)));
END
$$;

-- Refuses to call a job finished while a declared reference holds old keys. One for bigint is not
-- finished while a likely reference is narrow: its key may have been bigint from the start.
CREATE FUNCTION idgen_plan.check_finished(job idgen_plan.job) RETURNS void
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.check_left_behind(job);
    SELECT count(*) FROM idgen_plan.check_references(job) WHERE (job.kind).generator IS NULL
$$;

-- Returns a key that the new default could make, or NULL if the default stays.
CREATE FUNCTION idgen_plan.next_key(job idgen_plan.job) RETURNS text
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.key_at((job.kind).next_key, clock_timestamp(), (job.kind).layout)
    WHERE job.sets_default
$$;

-- Returns the steps that do a migration's work, under its locks. is_local says that the steps are
-- sure to run in one transaction.
CREATE FUNCTION idgen_plan.change_steps(job idgen_plan.job, is_local boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    retypes constant boolean := cardinality(job.columns) > 0;
    rekeys constant boolean := job.method = 'rekey';
    triggers constant oid[] := ARRAY(SELECT idgen_plan.recreated_triggers(job));
    foreign_keys constant oid[] := ARRAY(SELECT idgen_plan.changed_foreign_keys(job));
BEGIN
    RETURN QUERY SELECT * FROM idgen_plan.drop_defaults(job);
    RETURN QUERY SELECT * FROM idgen_plan.disown_sequences(job);
    RETURN QUERY SELECT * FROM idgen_plan.search_path_step(job.kind, true, is_local) WHERE retypes;
    RETURN QUERY SELECT * FROM idgen_plan.alter_policies(job, closed => true);
    RETURN QUERY SELECT * FROM idgen_plan.drop_from_publications(job);
    RETURN QUERY SELECT * FROM idgen_plan.drop_triggers(triggers);
    RETURN QUERY SELECT * FROM idgen_plan.drop_views(job);
    RETURN QUERY SELECT * FROM idgen_plan.drop_foreign_keys(foreign_keys);
    RETURN QUERY SELECT * FROM idgen_plan.drop_constant_defaults(job);
    RETURN QUERY SELECT * FROM idgen_plan.make_key_map(job) WHERE rekeys;
    RETURN QUERY SELECT * FROM idgen_plan.move_rows_out(job);
    RETURN QUERY SELECT * FROM idgen_plan.detach_partitions(job);
    RETURN QUERY SELECT * FROM idgen_plan.drop_nil_objects(job);
    RETURN QUERY SELECT * FROM idgen_plan.save_identities(job);
    RETURN QUERY SELECT * FROM idgen_plan.recreate_parents(job);
    RETURN QUERY SELECT * FROM idgen_plan.restore_identities(job);
    RETURN QUERY SELECT * FROM idgen_plan.alter_types(job);
    RETURN QUERY SELECT * FROM idgen_plan.create_nil_objects(job);
    RETURN QUERY SELECT * FROM idgen_plan.attach_partitions(job);
    RETURN QUERY SELECT * FROM idgen_plan.move_rows_in(job);
    RETURN QUERY SELECT * FROM idgen_plan.set_constant_defaults(job);
    RETURN QUERY SELECT * FROM idgen_plan.drop_key_map() WHERE rekeys;
    RETURN QUERY SELECT * FROM idgen_plan.set_defaults(job);
    RETURN QUERY SELECT * FROM idgen_plan.widen_sequences(job);
    RETURN QUERY SELECT * FROM idgen_plan.add_foreign_keys(foreign_keys, false);
    RETURN QUERY SELECT * FROM idgen_plan.create_views(job);
    RETURN QUERY SELECT * FROM idgen_plan.restore_settings(job);
    RETURN QUERY SELECT * FROM idgen_plan.create_triggers(triggers);
    RETURN QUERY SELECT * FROM idgen_plan.recompile_functions(job);
    RETURN QUERY SELECT * FROM idgen_plan.add_to_publications(job);
    RETURN QUERY SELECT * FROM idgen_plan.alter_policies(job, closed => false);
    RETURN QUERY SELECT * FROM idgen_plan.search_path_step(job.kind, false, is_local) WHERE retypes;
    RETURN QUERY SELECT * FROM idgen_plan.analyze_relations(job, '{r, p}');
    RETURN QUERY SELECT * FROM idgen_plan.refresh_views(job);
    RETURN QUERY SELECT * FROM idgen_plan.analyze_relations(job, '{m}');
END
$$;

-- Returns a migration's steps, in order.
CREATE FUNCTION idgen_plan.migration_steps(job idgen_plan.job, is_local boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    next_key constant text := idgen_plan.next_key(job);
    warnings text;
BEGIN
    IF NOT idgen_plan.has_work(job) THEN
        PERFORM idgen_plan.check_finished(job);
        RETURN;
    END IF;
    PERFORM idgen_plan.check_trust(job, ARRAY(SELECT idgen_plan.untrusted_migration_code(job)));
    job.row_types := idgen_plan.new_row_types(job);
    warnings := idgen_plan.check_and_warn(job, next_key);

    RETURN QUERY SELECT sql, lock, rewrites, note || warnings
    FROM idgen_plan.migration_lock_step(job);
    RETURN QUERY SELECT * FROM idgen_plan.check_rows_step(job) WHERE NOT is_local;
    RETURN QUERY SELECT * FROM idgen_plan.check_keys(job, next_key);
    RETURN QUERY SELECT * FROM idgen_plan.change_steps(job, is_local);
END
$$;

-- Returns the steps for a spec. api.sql gives this the planners' settings.
CREATE FUNCTION idgen_plan.plan_migration(spec jsonb, schemas name[])
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note
    FROM idgen_plan.migration_steps(idgen_plan.read_job(spec, schemas), is_local => false)
        WITH ORDINALITY
    ORDER BY ordinality
$$;

-- Takes a migration's locks, and gives its steps. The plan is made under the locks, so that it fits
-- the schema and the rows that it meets. But the search for references comes first, because it is
-- slow, and may wait for other tables. api.sql gives this the planners' settings.
CREATE FUNCTION idgen_plan.lock_and_plan_migration(spec jsonb, schemas name[])
    RETURNS idgen_plan.step[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    job idgen_plan.job;
    warnings idgen_plan.warning[];
    steps idgen_plan.step[];
    read_all constant text := current_setting('idgen_plan.read_all', true);
BEGIN
    SET LOCAL idgen_plan.read_all = on;
    FOR attempt IN 1 .. 3 LOOP
        BEGIN
            job := idgen_plan.read_job(spec, schemas);
            warnings := CASE WHEN idgen_plan.has_work(job)
                THEN ARRAY(SELECT idgen_plan.check_references(job)) END;
            -- This releases the locks.
            RAISE no_data_found;
        EXCEPTION WHEN no_data_found THEN
            EXIT;
        -- What was read may have been dropped or altered meanwhile, as by another migration.
        WHEN internal_error OR syntax_error_or_access_rule_violation THEN
            IF attempt = 3 THEN RAISE; END IF;
        END;
    END LOOP;
    PERFORM idgen_plan.run_lock_step(ARRAY(SELECT idgen_plan.migration_lock_step(job)));
    job := idgen_plan.read_job(spec, schemas);
    job.reference_warnings := warnings;
    -- A pair may have gained a row for another table meanwhile.
    PERFORM idgen_plan.check_references(job, only_declared => true)
    WHERE job.method = 'rekey' AND job.declared <> '{}';
    steps := ARRAY(SELECT idgen_plan.migration_steps(job, is_local => true));
    PERFORM set_config('idgen_plan.read_all', read_all, true);
    RETURN steps;
END
$$;
