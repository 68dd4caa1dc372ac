-- The step that undoes a migration before its swap.

-- Returns the step that removes the scaffolding of a key's migration, for all of its keys. A shadow
-- takes its checks and indexes with it, but stays in a child that declares it too.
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

    RETURN NEXT idgen_plan.guarded_step(
        idgen_plan.first_step_condition(
            format('idgen_online_undo_plan(%L::regclass, %L::name)', tbl, col)),
        ARRAY(SELECT format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass)
              FROM idgen_plan.own_triggers(job) WHERE tgparentid = 0 ORDER BY 1)
        || ARRAY(SELECT format('ALTER TABLE %s DROP COLUMN %I', c.tbl, shadow)
                 FROM idgen_plan.own_columns(job) AS c WHERE is_local
                 ORDER BY idgen_plan.inheritance_depth(c.tbl), 1)
        || idgen_plan.drop_scaffolding(job),
        'Drops all that the migration has made, in one short transaction.',
        ARRAY(SELECT tgrelid::regclass FROM idgen_plan.own_triggers(job)
              UNION SELECT c.tbl FROM idgen_plan.own_columns(job) AS c));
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
