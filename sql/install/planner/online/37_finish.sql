-- The steps after the swap, and those that undo the work before it.

-- After the swap the catalog cannot tell these from what the user left unchecked or unfilled. So
-- the swap writes them into the record.
CREATE FUNCTION idgen_internal.plan_leftovers(job idgen_internal.plan_job) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT jsonb_build_object(
        'refresh', ARRAY(
            SELECT view::text FROM idgen_internal.plan_views(job) JOIN pg_class ON oid = view
            WHERE is_stored AND relispopulated ORDER BY place),
        'validate', ARRAY(
            SELECT jsonb_build_array(conrelid::regclass::text, conname) FROM pg_constraint
            WHERE convalidated AND oid IN (
                SELECT idgen_internal.plan_foreign_keys(job)
                UNION ALL
                SELECT oid FROM idgen_internal.plan_column_constraints(job) WHERE contype = 'c')
            ORDER BY oid),
        'analyze', ARRAY(
            SELECT t::regclass::text FROM idgen_internal.plan_tables(job) AS t ORDER BY 1))
$$;
COMMENT ON FUNCTION idgen_internal.plan_leftovers IS 'Internal: the work that the swap leaves';

-- These are found when the step runs, because a function outlives a table that was dropped.
CREATE FUNCTION idgen_internal.plan_sweep(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_do_each(format($query$
    SELECT statement FROM (
        SELECT 1, 'DROP TABLE ' || oid::regclass FROM pg_class
        WHERE relname ~ ('^(old|new)_rows_' || %1$L) AND (relnamespace, relowner) = (%2$s)
        UNION ALL
        SELECT 2, 'DROP FUNCTION ' || oid::regprocedure FROM pg_proc
        WHERE proname ~ %1$L AND (pronamespace, proowner) = (%2$s)
    ) AS statements (place, statement) ORDER BY place$query$, job.tag || '$',
        format('%L::regnamespace, %L::regrole', idgen_internal.plan_workplace(job),
               relowner::regrole)))
    FROM pg_class WHERE oid = (job.key).tbl
$$;
COMMENT ON FUNCTION idgen_internal.plan_sweep IS
    'Internal: a statement that drops the record, and the migration''s other functions and tables';

CREATE FUNCTION idgen_internal.plan_finish(
    job idgen_internal.plan_job, leftovers jsonb, is_swapped boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    PERFORM idgen_internal.plan_check_trust(job, ARRAY(
        SELECT problem FROM idgen_internal.plan_untrusted_code(ARRAY(
            SELECT unnest(ARRAY[conrelid, confrelid])::regclass
            FROM jsonb_array_elements(leftovers -> 'validate') AS name
            JOIN pg_constraint ON conrelid = to_regclass(name ->> 0) AND conname = name ->> 1))));

    RETURN QUERY SELECT step.*
    FROM jsonb_array_elements_text(leftovers -> 'refresh') WITH ORDINALITY AS views (name, place)
    JOIN pg_class ON oid = to_regclass(name),
    idgen_internal.plan_exclusive(format('REFRESH MATERIALIZED VIEW %s', oid::regclass),
        'Fills a view that the swap left empty. Only its readers wait.', true) AS step
    WHERE NOT (is_swapped AND relispopulated)
    ORDER BY place;

    RETURN QUERY SELECT step.*
    FROM jsonb_array_elements(leftovers -> 'validate') WITH ORDINALITY AS names (name, place)
    JOIN pg_constraint ON conrelid = to_regclass(name ->> 0) AND conname = name ->> 1,
    idgen_internal.plan_light(
        format('ALTER TABLE %s VALIDATE CONSTRAINT %I', conrelid::regclass, conname),
        format('Checks the stored rows against %I, which already holds for new ones.', conname),
        'SHARE UPDATE EXCLUSIVE') AS step
    WHERE NOT (is_swapped AND convalidated)
    ORDER BY place;

    -- A dump would list a function that is gone by the time it prints it. The lock waits for those
    -- that are running.
    RETURN NEXT idgen_internal.plan_guarded(idgen_internal.plan_is_next(job),
        ARRAY[idgen_internal.plan_sweep(job)],
        'Gathers statistics, and drops what the migration made for itself.', ARRAY[(job.key).tbl],
        first => (
            SELECT 'ANALYZE ' || string_agg(rel::text, ', ' ORDER BY rel::text)
            FROM jsonb_array_elements_text((leftovers -> 'analyze') || (leftovers -> 'refresh'))
                AS name, to_regclass(name) AS rel));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_finish IS 'Internal: the remaining steps after the swap';

-- A shadow takes its checks and twins with it.
CREATE FUNCTION idgen_internal.plan_undo_steps(tbl regclass, col name)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    job idgen_internal.plan_job;
    fields jsonb;
BEGIN
    PERFORM idgen_internal.plan_require(num_nulls(tbl, col) = 0, 'no argument may be NULL');
    SELECT r.tag, r.fields INTO job.tag, fields FROM idgen_internal.plan_record(tbl, col) AS r;
    IF NOT FOUND THEN
        PERFORM idgen_internal.plan_require(
            (idgen_internal.plan_column_of(tbl, col)).attnum IS NOT NULL,
            format('%s has no column %I', tbl, col));
        RETURN;
    ELSIF fields ? 'swapped' THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot undo the migration of %s.%I after its swap', tbl, col),
            HINT = 'Run the steps that idgen_online_migration_plan() still gives.';
    END IF;
    -- The column may have been renamed, and then has only its name here.
    job.key := ROW(tbl, col, NULL, NULL, NULL);
    job.family := ARRAY(SELECT idgen_internal.plan_family(job.key));

    RETURN NEXT idgen_internal.plan_guarded(
        idgen_internal.plan_comes_first(
            format('idgen_online_undo_plan(%L::regclass, %L::name)', tbl, col)),
        ARRAY(SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
              FROM idgen_internal.plan_own_triggers(job) ORDER BY 1)
        || ARRAY(SELECT format('ALTER TABLE %s DROP COLUMN %I', c.tbl, shadow)
                 FROM idgen_internal.plan_own_columns(job) AS c ORDER BY 1)
        || idgen_internal.plan_sweep(job),
        'Drops all that the migration has made, in one short transaction.',
        ARRAY(SELECT tgrelid::regclass FROM idgen_internal.plan_own_triggers(job)
              UNION SELECT c.tbl FROM idgen_internal.plan_own_columns(job) AS c));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_undo_steps IS
    'Internal: the steps that remove the scaffolding';
