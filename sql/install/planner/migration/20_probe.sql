-- Whether an expression or a view will still make sense once its columns have their new type. The
-- server decides: it is asked to parse each over stand-ins that have those types, and no rows.

-- The LIMIT keeps the server from working out expressions for these NULLs.
CREATE FUNCTION idgen_internal.plan_stand_in(shape idgen_internal.plan_shape) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'SELECT '
        || string_agg(format('NULL::%s AS %I', shape.types[attnum], attname), ', ' ORDER BY attnum)
        || ' LIMIT 0'
    FROM pg_attribute
    WHERE attrelid = shape.rel AND attnum > 0 AND NOT attisdropped AND shape.types IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_stand_in IS
    'Internal: a query with the columns that a relation will have';

-- Runs a query that gives one text. Both results are NULL if the stand-ins cannot tell.
CREATE FUNCTION idgen_internal.plan_probe(query text, OUT result text, OUT error text)
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE SET row_security = on AS $$
BEGIN
    EXECUTE query INTO result;
EXCEPTION
    WHEN undefined_function OR ambiguous_function OR datatype_mismatch OR cannot_coerce
        OR data_exception OR check_violation THEN
        -- A stand-in's whole row is a mere record.
        error := CASE WHEN SQLERRM !~ '\mrecord\M' THEN SQLERRM END;
    -- Nor has it a key to group by, system columns, or rows to lock or sample.
    WHEN syntax_error_or_access_rule_violation OR feature_not_supported THEN
        NULL;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_probe IS
    'Internal: a query''s result, or why it does not fit';

-- Lets a probe find idgen's operators, and whatever is in `schemas`. The caller needs a clause that
-- sets search_path: it undoes this on return.
CREATE FUNCTION idgen_internal.plan_widen_path(schemas text DEFAULT NULL) RETURNS text
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT set_config('search_path',
        concat_ws(', ', 'pg_catalog', schemas, idgen_internal.plan_home(), 'pg_temp'), true)
$$;
COMMENT ON FUNCTION idgen_internal.plan_widen_path IS 'Internal: sets the search path for a probe';

CREATE FUNCTION idgen_internal.plan_expression_error(
    shape idgen_internal.plan_shape, expression text, sources text)
    RETURNS text LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
    SELECT idgen_internal.plan_widen_path();
    SELECT error FROM idgen_internal.plan_probe(
        'WITH stand_in AS (' || idgen_internal.plan_stand_in(shape)
        || format(') SELECT ROW(%s)::text FROM %s WHERE false', expression, sources))
$$;
COMMENT ON FUNCTION idgen_internal.plan_expression_error IS
    'Internal: why an expression over one relation will not fit';

-- Only an expression that uses this column alone can be tried.
CREATE FUNCTION idgen_internal.plan_rejects(
    c idgen_internal.plan_column, new_type regtype, key text, expression pg_node_tree,
    is_check boolean)
    RETURNS boolean LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
    SELECT idgen_internal.plan_widen_path();
    SELECT error IS NOT NULL OR (is_check AND result = '(f)')
    FROM idgen_internal.plan_probe(format('SELECT ROW(%s)::text FROM (SELECT %L::%s AS %I) AS t',
        coalesce(pg_get_expr(expression, c.tbl), quote_ident(c.col)), key, new_type, c.col))
$$;
COMMENT ON FUNCTION idgen_internal.plan_rejects IS
    'Internal: whether a check, an index expression or the column''s type fails for a key';

-- A WITH query hides a relation of the same name, provided that the name has no schema. So this
-- also puts those schemas on the path, for the caller to print its SQL with. It gives NULL if one
-- of the relations could not be probed.
CREATE FUNCTION idgen_internal.plan_hide(shapes idgen_internal.plan_shape[], used oid[])
    RETURNS text LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_internal.plan_widen_path(string_agg(relnamespace::regnamespace::text, ', '))
    FROM unnest(shapes) JOIN pg_class ON oid = rel WHERE rel = ANY (used);

    SELECT 'WITH '
        || string_agg(format('%I AS (%s)', relname, idgen_internal.plan_stand_in(shape)), ', ')
    FROM unnest(shapes) AS shape JOIN pg_class ON oid = rel WHERE rel = ANY (used)
    HAVING bool_and(types IS NOT NULL)
$$;
COMMENT ON FUNCTION idgen_internal.plan_hide IS
    'Internal: a WITH clause that puts stand-ins in the place of some relations';

CREATE FUNCTION idgen_internal.plan_view_shape(
    view regclass, shapes idgen_internal.plan_shape[], used oid[])
    RETURNS idgen_internal.plan_shape LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stand_ins constant text := idgen_internal.plan_hide(shapes, used);
BEGIN
    RETURN (
        SELECT ROW(view, result::regtype[], error)::idgen_internal.plan_shape
        FROM idgen_internal.plan_probe(stand_ins || format(
            ' SELECT ARRAY[%s]::oid[]::text FROM (SELECT) AS one_row '
            'LEFT JOIN (SELECT * FROM (%s) AS v WHERE false) AS v ON false',
            (SELECT string_agg(format('pg_typeof(v.%I)', attname), ', ' ORDER BY attnum)
             FROM pg_attribute WHERE attrelid = view AND attnum > 0),
            rtrim(pg_get_viewdef(view::oid), ';'))));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_view_shape IS
    'Internal: a view''s types over the stand-ins of what it uses';

CREATE FUNCTION idgen_internal.plan_policy_error(policy oid, shapes idgen_internal.plan_shape[])
    RETURNS text LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    stand_ins constant text := idgen_internal.plan_hide(shapes, ARRAY(
        SELECT refobjid FROM pg_depend
        WHERE (classid, objid, refclassid)
            = ('pg_policy'::regclass, policy, 'pg_class'::regclass)));
BEGIN
    RETURN (
        SELECT error FROM pg_policy, idgen_internal.plan_probe(stand_ins || format(
            ' SELECT ROW(%s)::text FROM %s WHERE false',
            concat_ws(', ', pg_get_expr(polqual, polrelid), pg_get_expr(polwithcheck, polrelid)),
            polrelid::regclass))
        WHERE oid = policy);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_policy_error IS 'Internal: why a policy will not fit';

CREATE FUNCTION idgen_internal.plan_shapes(job idgen_internal.plan_job)
    RETURNS idgen_internal.plan_shape[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    shapes idgen_internal.plan_shape[] := ARRAY(
        SELECT ROW(t, array_agg(coalesce(new.type, atttypid::regtype) ORDER BY a.attnum), NULL)
            ::idgen_internal.plan_shape
        FROM idgen_internal.plan_tables(job) AS t
        JOIN pg_attribute AS a ON attrelid = t AND a.attnum > 0
        LEFT JOIN (SELECT tbl, attnum, (job.kind).type FROM unnest(job.columns)) AS new
            ON (new.tbl, new.attnum) = (t, a.attnum)
        GROUP BY t);
    v record;
BEGIN
    FOR v IN
        SELECT views.view, array_agg(DISTINCT used) AS used
        FROM unnest(job.views) WITH ORDINALITY AS views (view, place)
        JOIN idgen_internal.plan_view_uses() AS u ON u.view = views.view
        GROUP BY views.view, place ORDER BY place
    LOOP
        shapes := shapes || idgen_internal.plan_view_shape(v.view, shapes, v.used);
    END LOOP;
    RETURN shapes;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_shapes IS
    'Internal: the types that each changing table and view will have';
