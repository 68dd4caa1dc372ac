-- The steps that take views away and bring them back whole.

-- Returns a job's views, and whether each is materialized.
CREATE FUNCTION idgen_plan.recreated_views(job idgen_plan.job)
    RETURNS TABLE (view regclass, place bigint, is_stored boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT view, place, relkind = 'm'
    FROM unnest(job.views) WITH ORDINALITY AS views (view, place) JOIN pg_class ON oid = view
$$;

-- Returns the defaults of views' columns. One that repeats a key's old default gets the new one.
-- The expression is NULL for any other that would not fit its column's new type, and for a number
-- in text, which may be an old key if the job re-keys text.
CREATE FUNCTION idgen_plan.view_defaults(job idgen_plan.job)
    RETURNS TABLE (view regclass, attnum smallint, col name, expression text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT rel, attnum, attname, CASE
        WHEN atttypid <> (job.kind).type AND (types IS NULL OR types[attnum] = (job.kind).type)
            AND printed IN (
                SELECT idgen_plan.column_default(tbl, col) FROM unnest(job.keys) WHERE sets_default)
            THEN idgen_plan.generator_call(job.kind)
        WHEN printed ~ '^\W*\d+\W' AND idgen_plan.is_text(idgen_plan.element_type(atttypid))
            AND EXISTS (SELECT FROM unnest(job.columns) WHERE stays_text AND method = 'rekey')
            THEN NULL
        WHEN types IS NULL OR types[attnum] = atttypid
            OR types[attnum] = ANY ('{bigint, bigint[], text, text[]}'::regtype[])
            THEN printed END
    FROM unnest(job.row_types) JOIN pg_class ON oid = rel AND relkind = 'v'
    JOIN pg_attribute ON attrelid = rel AND atthasdef,
         idgen_plan.column_default(rel, attname) AS printed
$$;

-- Returns steps that drop views, and the functions that need them.
CREATE FUNCTION idgen_plan.drop_views(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step FROM (
        SELECT place, 1, idgen_plan.step('DROP ROUTINE ' || function, 'Created again below.')
        FROM idgen_plan.view_functions(job)
        UNION ALL
        SELECT place, 2, idgen_plan.exclusive_step(
            format('DROP %sVIEW %s', CASE WHEN is_stored THEN 'MATERIALIZED ' END, view),
            'Created again below.')
        FROM idgen_plan.recreated_views(job)
    ) AS steps (place, turn, step)
    ORDER BY place DESC, turn, (step).sql
$$;

-- Returns steps that create views, with their defaults and those functions.
CREATE FUNCTION idgen_plan.create_views(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    v record;
BEGIN
    FOR v IN
        SELECT view, is_stored, (fit).null_casts, functions, defaults
        FROM idgen_plan.recreated_views(job) LEFT JOIN unnest(job.row_types) ON rel = view
        LEFT JOIN (SELECT place, array_agg(function ORDER BY function::text) AS functions
                   FROM idgen_plan.view_functions(job) GROUP BY place) AS f USING (place)
        LEFT JOIN (
            SELECT view, string_agg(format('ALTER COLUMN %I SET DEFAULT %s', col, expression), ', '
                                    ORDER BY attnum) AS defaults
            FROM idgen_plan.view_defaults(job) GROUP BY view) AS d USING (view)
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
        RETURN QUERY SELECT * FROM idgen_plan.exclusive_step(
            format('ALTER VIEW %s %s', v.view, v.defaults), 'Restores its defaults.')
        WHERE v.defaults IS NOT NULL;
        RETURN QUERY SELECT s.*
        FROM unnest(v.functions) WITH ORDINALITY AS f (function, place),
             idgen_plan.restore_function(function) AS s
        ORDER BY place;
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
