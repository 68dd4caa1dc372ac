-- The steps that take views away and bring them back whole.

CREATE FUNCTION idgen_plan_drop_views(job idgen_plan_job) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_exclusive(format('DROP VIEW %s', view), 'Created again below.')
    FROM @extschema@.idgen_plan_views(job) ORDER BY depth DESC, view::text
$$;
COMMENT ON FUNCTION idgen_plan_drop_views(idgen_plan_job) IS 'Internal: steps that drop views';

CREATE FUNCTION idgen_plan_create_view(view regclass, rekeyed boolean) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_exclusive(
        format('CREATE VIEW %s%s AS%s', view, ' WITH (' || array_to_string(reloptions, ', ') || ')',
               rtrim(pg_get_viewdef(oid), ';')),
        'The view as it was, over the new type.' || CASE WHEN rekeyed
            THEN ' Wherever it turns a key into text or JSON, its results will change.' ELSE '' END)
    FROM pg_class WHERE oid = view
    UNION ALL
    SELECT @extschema@.idgen_plan_restore_relation(view)
$$;
COMMENT ON FUNCTION idgen_plan_create_view(regclass, boolean) IS
    'Internal: steps that create one view';

CREATE FUNCTION idgen_plan_create_views(job idgen_plan_job) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT s.sql, s.lock, s.rewrites, s.note
    FROM @extschema@.idgen_plan_views(job),
         @extschema@.idgen_plan_create_view(view, job.method = 'rekey') WITH ORDINALITY AS s
    ORDER BY depth, view::text, ordinality
$$;
COMMENT ON FUNCTION idgen_plan_create_views(idgen_plan_job) IS 'Internal: steps that create views';
