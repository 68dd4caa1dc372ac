-- The steps after the swap.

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
                SELECT idgen_plan.swapped_foreign_keys(job)
                UNION ALL
                SELECT oid FROM idgen_plan.column_constraints(job)
                WHERE contype = 'c' AND coninhcount = 0)
            ORDER BY oid),
        'leave', ARRAY(
            SELECT jsonb_build_array(conrelid::regclass::text, conname) FROM pg_constraint
            WHERE NOT convalidated AND conrelid IN (SELECT tbl::oid FROM unnest(job.links))
                AND idgen_plan.tag_of(conname) IS NULL
            ORDER BY 1),
        'declared', idgen_plan.declared_for_finish(job),
        'adopt', idgen_plan.postponed_foreign_keys(job),
        'analyze', ARRAY(SELECT t::text FROM idgen_plan.synced_tables(job) AS t ORDER BY 1))
$$;

-- Returns that work, after what an earlier part of the swap has left.
CREATE FUNCTION idgen_plan.all_work_after_swap(job idgen_plan.job) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT jsonb_object_agg(key, coalesce(saved -> key, '[]') || to_jsonb(ARRAY(
        SELECT element FROM idgen_plan.elements(work, key)
        WHERE element NOT IN (SELECT element FROM idgen_plan.elements(saved, key)) ORDER BY place)))
    FROM idgen_plan.saved_work(job) AS saved, idgen_plan.work_after_swap(job) AS work,
         jsonb_object_keys(work) AS key
$$;

-- Returns a statement that drops the saved state, and the migration's other functions and tables.
-- These are found when the step runs, because a function outlives a table that was dropped.
CREATE FUNCTION idgen_plan.drop_scaffolding(job idgen_plan.job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.do_each(format($query$
    SELECT statement FROM (
        SELECT 1, 'DROP TABLE ' || oid::regclass FROM pg_class
        WHERE relname ~ ('^(old|new)_rows[0-9]*_' || %1$L) AND (relnamespace, relowner) = (%2$s)
        UNION ALL
        SELECT 2, 'DROP FUNCTION ' || oid::regprocedure FROM pg_proc
        WHERE proname ~ %1$L AND (pronamespace, proowner) = (%2$s)
    ) AS statements (place, statement) ORDER BY place$query$, job.tag || '$',
        format('%L::regnamespace, %L::regrole', job.schema, job.owner)))
$$;

-- Returns the constraints that are to be validated, in order. One whose table has been renamed is
-- looked for in the job's tables, but for those that were not valid before the swap.
CREATE FUNCTION idgen_plan.saved_constraints(job idgen_plan.job, after_swap jsonb)
    RETURNS TABLE (object oid, place bigint) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH saved AS MATERIALIZED (
        SELECT element ->> 1 AS name, place, oid AS found
        FROM idgen_plan.elements(after_swap, 'validate')
        LEFT JOIN pg_constraint ON conrelid = to_regclass(element ->> 0) AND conname = element ->> 1
    )
    SELECT coalesce(found, oid), min(place)
    FROM saved LEFT JOIN pg_constraint ON found IS NULL AND conname = name AND coninhcount = 0
        AND conrelid IN (SELECT tbl::oid FROM unnest(job.links))
        AND jsonb_build_array(conrelid::regclass::text, conname)
            NOT IN (SELECT element FROM idgen_plan.elements(after_swap, 'leave'))
    GROUP BY 1
$$;

-- Returns the remaining steps after the swap.
CREATE FUNCTION idgen_plan.finish_steps(job idgen_plan.job, after_swap jsonb, is_swapped boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    PERFORM idgen_plan.check_trust(job, ARRAY(
        SELECT problem FROM idgen_plan.untrusted_code(ARRAY(
            SELECT unnest(ARRAY[conrelid, confrelid])::regclass
            FROM idgen_plan.saved_constraints(job, after_swap)
            JOIN pg_constraint ON oid = object
            UNION SELECT unnest(ARRAY[key_tbl, tbl])
            FROM idgen_plan.saved_references(after_swap)))));

    RETURN QUERY SELECT step.*
    FROM jsonb_array_elements_text(after_swap -> 'refresh') WITH ORDINALITY AS views (name, place)
    JOIN pg_class ON oid = to_regclass(name),
    idgen_plan.exclusive_step(format('REFRESH MATERIALIZED VIEW %s', oid::regclass),
        'Fills a view that the swap left empty. Only its readers wait.', true) AS step
    WHERE NOT (is_swapped AND relispopulated)
    ORDER BY place;

    RETURN QUERY SELECT step.*
    FROM idgen_plan.saved_constraints(job, after_swap) JOIN pg_constraint ON oid = object,
    idgen_plan.step(
        format('ALTER TABLE %s VALIDATE CONSTRAINT %I', conrelid::regclass, conname),
        format('Checks the stored rows against %I, which already holds for new ones.', conname),
        'SHARE UPDATE EXCLUSIVE') AS step
    WHERE NOT (is_swapped AND convalidated)
    ORDER BY place, object;

    RETURN QUERY SELECT * FROM idgen_plan.adopt_foreign_keys(
        job, after_swap -> 'adopt', is_swapped);

    -- A dump would list a function that is gone by the time it prints it. The lock waits for those
    -- that are running.
    RETURN NEXT idgen_plan.guarded_step(idgen_plan.next_step_condition(job),
        ARRAY[idgen_plan.drop_scaffolding(job)],
        'Gathers statistics, and drops what the migration made for itself.',
        ARRAY[(job.keys[1]).tbl],
        first => nullif(array_to_string(ARRAY(
            SELECT 'ANALYZE ' || string_agg(rel::text, ', ' ORDER BY rel::text)
            FROM jsonb_array_elements_text((after_swap -> 'analyze') || (after_swap -> 'refresh'))
                AS name, to_regclass(name) AS rel
            UNION ALL SELECT idgen_plan.keep_orphans(job, after_swap)), E';\n'), ''));
END
$$;
