-- The steps that take views away and bring them back whole.

CREATE FUNCTION idgen_internal.plan_views(job idgen_internal.plan_job)
    RETURNS TABLE (view regclass, place bigint, is_stored boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT view, place, relkind = 'm'
    FROM unnest(job.views) WITH ORDINALITY AS views (view, place) JOIN pg_class ON oid = view
$$;
COMMENT ON FUNCTION idgen_internal.plan_views IS
    'Internal: a job''s views, and whether each is materialized';

CREATE FUNCTION idgen_internal.plan_drop_views(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('DROP %sVIEW %s', CASE WHEN is_stored THEN 'MATERIALIZED ' END, view),
        'Created again below.')
    FROM idgen_internal.plan_views(job) ORDER BY place DESC
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_views IS 'Internal: steps that drop views';

CREATE FUNCTION idgen_internal.plan_create_views(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    v record;
BEGIN
    FOR v IN SELECT * FROM idgen_internal.plan_views(job) ORDER BY place LOOP
        RETURN NEXT idgen_internal.plan_exclusive(
            format(CASE WHEN v.is_stored THEN 'CREATE MATERIALIZED VIEW %s%s AS%s WITH NO DATA'
                       ELSE 'CREATE VIEW %s%s AS%s' END,
                   v.view, idgen_internal.plan_storage(v.view),
                   rtrim(pg_get_viewdef(v.view::oid), ';')),
            'The view as it was, over the new type.');
        RETURN QUERY SELECT * FROM idgen_internal.plan_restore_relation(v.view);
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_views IS 'Internal: steps that create views';

-- REFRESH runs the query as the view's owner, under that owner's policies. CREATE would not.
CREATE FUNCTION idgen_internal.plan_refresh_views(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(format('REFRESH MATERIALIZED VIEW %s', view),
        'Computes its rows anew, from those that its owner may see now.', true)
    FROM idgen_internal.plan_views(job) JOIN pg_class ON oid = view
    WHERE is_stored AND relispopulated
    ORDER BY place
$$;
COMMENT ON FUNCTION idgen_internal.plan_refresh_views IS
    'Internal: steps that fill materialized views';
