-- The steps that undo a migration before its swap.

-- Returns the steps that remove the scaffolding of a key's migration, for all of its keys. A shadow
-- takes its checks and indexes with it, but stays in a child that declares it too.
--
-- Each step locks one table, with its partitions. The last has the key's own table, and those that
-- share a shadow by inheritance.
CREATE FUNCTION idgen_plan.undo_steps(tbl regclass, col name)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    job idgen_plan.job;
BEGIN
    PERFORM idgen_plan.require(num_nulls(tbl, col) = 0, 'no argument may be NULL');
    job.tag := idgen_plan.saved_tag(tbl, col);
    IF job.tag IS NULL THEN
        PERFORM idgen_plan.require(
            (idgen_plan.column_of(tbl, col)).attnum IS NOT NULL,
            format('%s has no column %I', tbl, col));
        RETURN;
    END IF;
    job.owner := (SELECT relowner FROM pg_class WHERE oid = tbl);
    IF idgen_plan.saved_work(job) IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('cannot undo the migration of %s.%I after its swap', tbl, col),
            HINT = 'Run the steps that idgen_online_migration_plan() still gives.';
    END IF;
    -- A column may have been renamed, and then has only its name here.
    SELECT min(schema), array_agg(ROW(s.tbl, s.col, 0, NULL, true)::idgen_plan.link)
    INTO job.schema, job.links FROM idgen_plan.saved_states(job.tag, job.owner) AS s;
    job.links := ARRAY(SELECT idgen_plan.follow_links(job.links));

    RETURN QUERY WITH made (rel, turn, statement) AS (
        SELECT d.tbl, turn, statement FROM idgen_plan.scaffolding_drops(job) AS d
        UNION ALL
        SELECT tbl, NULL, idgen_plan.drop_scaffolding(job)
    ), parts AS (
        SELECT CASE WHEN root <> tbl AND (relkind = 'p' OR root NOT IN (
                   SELECT unnest(ARRAY[inhrelid, inhparent]) FROM pg_inherits
                   WHERE inhparent IN (SELECT rel::oid FROM made)))
                   THEN root END AS part,
               array_agg(statement ORDER BY turn, statement) AS work, array_agg(rel) AS locked
        FROM made, coalesce(pg_partition_root(rel), rel) AS root JOIN pg_class ON oid = root
        GROUP BY 1
    )
    SELECT step.* FROM parts, idgen_plan.guarded_step(
        idgen_plan.first_step_condition(
            format('idgen_online_undo_plan(%L::regclass, %L::name)', tbl, col)), work,
        coalesce('Drops what the migration has added to ' || part || '.',
                 'Drops the rest of what the migration has made.'), locked) AS step
    ORDER BY part::text;
END
$$;

-- Returns the steps that undo the migrations of a spec's keys. api.sql gives this the planners'
-- settings.
CREATE FUNCTION idgen_plan.plan_undo(spec jsonb, schemas name[])
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT (row_number() OVER (ORDER BY place, ordinality))::integer, sql, lock, rewrites, note
    FROM (
        SELECT DISTINCT ON (tag) place, tbl, col
        FROM idgen_plan.elements(idgen_plan.qualified_spec(spec, schemas), 'keys'),
             idgen_plan.split_name(element ->> 'key'), idgen_plan.saved_tag(tbl, col) AS tag
        ORDER BY tag, place
    ) AS keys, idgen_plan.undo_steps(tbl, col) WITH ORDINALITY
    ORDER BY 1
$$;
