-- The steps that take views away and bring them back whole.

-- Returns a job's views, and whether each is materialized.
CREATE FUNCTION idgen_plan.recreated_views(job idgen_plan.job)
    RETURNS TABLE (view regclass, place bigint, is_stored boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT view, place, relkind = 'm'
    FROM unnest(job.views) WITH ORDINALITY AS views (view, place) JOIN pg_class ON oid = view
$$;

-- Returns steps that drop views.
CREATE FUNCTION idgen_plan.drop_views(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('DROP %sVIEW %s', CASE WHEN is_stored THEN 'MATERIALIZED ' END, view),
        'Created again below.')
    FROM idgen_plan.recreated_views(job) ORDER BY place DESC
$$;

-- Returns steps that create views.
CREATE FUNCTION idgen_plan.create_views(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    v record;
BEGIN
    FOR v IN
        SELECT view, is_stored, (fit).null_casts
        FROM idgen_plan.recreated_views(job) LEFT JOIN unnest(job.row_types) ON rel = view
        ORDER BY place
    LOOP
        RETURN NEXT idgen_plan.exclusive_step(
            format(CASE WHEN v.is_stored THEN 'CREATE MATERIALIZED VIEW %s%s AS%s WITH NO DATA'
                       ELSE 'CREATE VIEW %s%s AS%s' END,
                   v.view, idgen_plan.storage_clauses(v.view),
                   idgen_plan.with_null_casts(
                       rtrim(pg_get_viewdef(v.view::oid), ';'), v.null_casts)),
            'The view as it was, over the new type.');
        RETURN QUERY SELECT * FROM idgen_plan.restore_relation(v.view);
    END LOOP;
END
$$;

-- Returns steps that fill materialized views. REFRESH runs the query as the view's owner, under
-- that owner's policies. CREATE would not.
CREATE FUNCTION idgen_plan.refresh_views(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(format('REFRESH MATERIALIZED VIEW %s', view),
        'Computes its rows anew, from those that its owner may see now.', true)
    FROM idgen_plan.recreated_views(job) JOIN pg_class ON oid = view
    WHERE is_stored AND relispopulated
    ORDER BY place
$$;
