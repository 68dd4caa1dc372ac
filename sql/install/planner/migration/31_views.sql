-- The steps that take views away and bring them back whole.

CREATE FUNCTION idgen_internal.plan_drop_views(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(format('DROP VIEW %s', view), 'Created again below.')
    FROM unnest(job.views) WITH ORDINALITY AS views (view, place) ORDER BY place DESC
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_views IS 'Internal: steps that drop views';

CREATE FUNCTION idgen_internal.plan_create_views(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    caution constant text := CASE WHEN job.method = 'rekey'
        THEN ' Wherever it turns a key into text or JSON, its results will change.' ELSE '' END;
    v record;
BEGIN
    FOR v IN
        SELECT view, ' WITH (' || array_to_string(reloptions, ', ') || ')' AS options,
               rtrim(pg_get_viewdef(oid), ';') AS query
        FROM unnest(job.views) WITH ORDINALITY AS views (view, place) JOIN pg_class ON oid = view
        ORDER BY place
    LOOP
        RETURN NEXT idgen_internal.plan_exclusive(
            format('CREATE VIEW %s%s AS%s', v.view, v.options, v.query),
            'The view as it was, over the new type.' || caution);
        RETURN QUERY SELECT * FROM idgen_internal.plan_restore_relation(v.view);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_views IS 'Internal: steps that create views';
