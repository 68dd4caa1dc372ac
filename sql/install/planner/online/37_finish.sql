-- The steps after the swap, and those that undo the work before it.

-- Returns the work that the swap leaves. After the swap the catalog cannot tell these from what the
-- user left unchecked or unfilled. So the swap writes them into the saved state.
CREATE FUNCTION idgen_plan.work_after_swap(job idgen_plan.job) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT jsonb_build_object(
        'refresh', ARRAY(
            SELECT view::text FROM idgen_plan.recreated_views(job) JOIN pg_class ON oid = view
            WHERE is_stored AND relispopulated ORDER BY place),
        'validate', ARRAY(
            SELECT jsonb_build_array(conrelid::regclass::text, conname) FROM pg_constraint
            WHERE convalidated AND oid IN (
                SELECT idgen_plan.changed_foreign_keys(job)
                UNION ALL
                SELECT oid FROM idgen_plan.column_constraints(job) WHERE contype = 'c')
            ORDER BY oid),
        'analyze', ARRAY(
            SELECT t::regclass::text FROM idgen_plan.changed_tables(job) AS t ORDER BY 1))
$$;

-- Returns a statement that drops the saved state, and the migration's other functions and tables.
-- These are found when the step runs, because a function outlives a table that was dropped.
CREATE FUNCTION idgen_plan.drop_scaffolding(job idgen_plan.job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.do_each(format($query$
    SELECT statement FROM (
        SELECT 1, 'DROP TABLE ' || oid::regclass FROM pg_class
        WHERE relname ~ ('^(old|new)_rows_' || %1$L) AND (relnamespace, relowner) = (%2$s)
        UNION ALL
        SELECT 2, 'DROP FUNCTION ' || oid::regprocedure FROM pg_proc
        WHERE proname ~ %1$L AND (pronamespace, proowner) = (%2$s)
    ) AS statements (place, statement) ORDER BY place$query$, job.tag || '$',
        format('%L::regnamespace, %L::regrole', idgen_plan.work_schema(job), relowner::regrole)))
    FROM pg_class WHERE oid = (job.key).tbl
$$;

-- Returns the remaining steps after the swap.
CREATE FUNCTION idgen_plan.finish_steps(job idgen_plan.job, after_swap jsonb, is_swapped boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    PERFORM idgen_plan.check_trust(job, ARRAY(
        SELECT problem FROM idgen_plan.untrusted_code(ARRAY(
            SELECT unnest(ARRAY[conrelid, confrelid])::regclass
            FROM jsonb_array_elements(after_swap -> 'validate') AS name
            JOIN pg_constraint ON conrelid = to_regclass(name ->> 0) AND conname = name ->> 1))));

    RETURN QUERY SELECT step.*
    FROM jsonb_array_elements_text(after_swap -> 'refresh') WITH ORDINALITY AS views (name, place)
    JOIN pg_class ON oid = to_regclass(name),
    idgen_plan.exclusive_step(format('REFRESH MATERIALIZED VIEW %s', oid::regclass),
        'Fills a view that the swap left empty. Only its readers wait.', true) AS step
    WHERE NOT (is_swapped AND relispopulated)
    ORDER BY place;

    RETURN QUERY SELECT step.*
    FROM jsonb_array_elements(after_swap -> 'validate') WITH ORDINALITY AS names (name, place)
    JOIN pg_constraint ON conrelid = to_regclass(name ->> 0) AND conname = name ->> 1,
    idgen_plan.step(
        format('ALTER TABLE %s VALIDATE CONSTRAINT %I', conrelid::regclass, conname),
        format('Checks the stored rows against %I, which already holds for new ones.', conname),
        'SHARE UPDATE EXCLUSIVE') AS step
    WHERE NOT (is_swapped AND convalidated)
    ORDER BY place;

    -- A dump would list a function that is gone by the time it prints it. The lock waits for those
    -- that are running.
    RETURN NEXT idgen_plan.guarded_step(idgen_plan.next_step_condition(job),
        ARRAY[idgen_plan.drop_scaffolding(job)],
        'Gathers statistics, and drops what the migration made for itself.', ARRAY[(job.key).tbl],
        first => (
            SELECT 'ANALYZE ' || string_agg(rel::text, ', ' ORDER BY rel::text)
            FROM jsonb_array_elements_text((after_swap -> 'analyze') || (after_swap -> 'refresh'))
                AS name, to_regclass(name) AS rel));
END
$$;

-- Returns the steps that remove the scaffolding. A shadow takes its checks and indexes with it.
CREATE FUNCTION idgen_plan.undo_steps(tbl regclass, col name)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    job idgen_plan.job;
    key idgen_plan.key;
    fields jsonb;
BEGIN
    PERFORM idgen_plan.require(num_nulls(tbl, col) = 0, 'no argument may be NULL');
    SELECT r.tag, r.fields INTO job.tag, fields FROM idgen_plan.saved_state(tbl, col) AS r;
    IF NOT FOUND THEN
        PERFORM idgen_plan.require(
            (idgen_plan.column_of(tbl, col)).attnum IS NOT NULL,
            format('%s has no column %I', tbl, col));
        RETURN;
    ELSIF fields ? 'swapped' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot undo the migration of %s.%I after its swap', tbl, col),
            HINT = 'Run the steps that idgen_online_migration_plan() still gives.';
    END IF;
    -- The column may have been renamed, and then has only its name here.
    SELECT tbl, col INTO key;
    job.key := key;
    job.links := ARRAY(SELECT idgen_plan.follow_links(idgen_plan.own_links(ARRAY[key])));

    RETURN NEXT idgen_plan.guarded_step(
        idgen_plan.first_step_condition(
            format('idgen_online_undo_plan(%L::regclass, %L::name)', tbl, col)),
        ARRAY(SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
              FROM idgen_plan.own_triggers(job) ORDER BY 1)
        || ARRAY(SELECT format('ALTER TABLE %s DROP COLUMN %I', c.tbl, shadow)
                 FROM idgen_plan.own_columns(job) AS c ORDER BY 1)
        || idgen_plan.drop_scaffolding(job),
        'Drops all that the migration has made, in one short transaction.',
        ARRAY(SELECT tgrelid::regclass FROM idgen_plan.own_triggers(job)
              UNION SELECT c.tbl FROM idgen_plan.own_columns(job) AS c));
END
$$;

-- Returns the steps that undo a spec's online migration. api.sql gives this the planners' settings.
CREATE FUNCTION idgen_plan.plan_undo(spec jsonb, schemas name[])
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT (row_number() OVER (ORDER BY place, ordinality))::integer, sql, lock, rewrites, note
    FROM idgen_plan.elements(idgen_plan.qualified_spec(spec, schemas), 'keys'),
         idgen_plan.split_name(element ->> 'key'), idgen_plan.undo_steps(tbl, col) WITH ORDINALITY
    ORDER BY 1
$$;
