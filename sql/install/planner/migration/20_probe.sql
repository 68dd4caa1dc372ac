-- Whether an expression or a view will still make sense once its columns have their new type. The
-- server decides: it is asked to parse each over stand-ins that have those types. It is never asked
-- to plan one, because that would call the IMMUTABLE functions in it.

CREATE FUNCTION idgen_internal.plan_stand_in(shape idgen_internal.plan_shape) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'SELECT '
        || string_agg(format('NULL::%s AS %I', shape.types[attnum], attname), ', ' ORDER BY attnum)
    FROM pg_attribute
    WHERE attrelid = shape.rel AND attnum > 0 AND NOT attisdropped AND shape.types IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_stand_in IS
    'Internal: a query with the columns that a relation will have';

-- Other roles may have overloaded the server's functions in these schemas. So the SQL must name the
-- schema of each function that it runs.
CREATE FUNCTION idgen_internal.plan_on_path(schemas text, query text, OUT result text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- The SET clause above undoes this on return.
    PERFORM set_config('search_path',
        concat_ws(', ', 'pg_catalog', schemas, idgen_internal.plan_home(), 'pg_temp'), true);
    EXECUTE query INTO result;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_on_path IS
    'Internal: a query''s result, with some schemas and idgen''s operators on the search path';

-- Both results are NULL if the stand-ins cannot tell.
CREATE FUNCTION idgen_internal.plan_probe(schemas text, query text, OUT result text, OUT error text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET row_security = on AS $$
BEGIN
    result := idgen_internal.plan_on_path(schemas, query);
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

-- PREPARE parses and does not plan, also in a read-only transaction. The statement outlives a
-- rollback, so it has a name that a cancelled probe cannot have left behind.
CREATE FUNCTION idgen_internal.plan_parse(
    schemas text, query text, OUT parameters regtype[], OUT error text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    probe constant text := 'idgen_probe_' || gen_random_uuid();
BEGIN
    IF query IS NULL THEN RETURN; END IF;
    error := (idgen_internal.plan_probe(
        schemas, format('PREPARE %I AS %s; SELECT NULL', probe, query))).error;
    SELECT parameter_types INTO parameters FROM pg_prepared_statements WHERE name = probe;
    IF FOUND THEN EXECUTE format('DEALLOCATE %I', probe); END IF;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_parse IS
    'Internal: the types of a query''s parameters, or why it does not fit';

CREATE FUNCTION idgen_internal.plan_expression_error(
    shape idgen_internal.plan_shape, expression text, sources text)
    RETURNS text LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT error FROM idgen_internal.plan_parse(NULL,
        'WITH stand_in AS (' || idgen_internal.plan_stand_in(shape)
        || format(') SELECT ROW(%s) FROM %s', expression, sources))
$$;
COMMENT ON FUNCTION idgen_internal.plan_expression_error IS
    'Internal: why an expression over one relation will not fit';

-- This is the one probe that runs an expression, so plan_untrusted() must have passed it. Only one
-- that uses this column alone can be tried.
CREATE FUNCTION idgen_internal.plan_rejects(
    c idgen_internal.plan_column, new_type regtype, key text, expression pg_node_tree,
    is_check boolean)
    RETURNS boolean LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT error IS NOT NULL OR (is_check AND result = '(f)')
    FROM idgen_internal.plan_probe(NULL, format(
        'SELECT ROW(%s)::text FROM (SELECT %L::%s AS %I) AS t',
        coalesce(pg_get_expr(expression, c.tbl), quote_ident(c.col)), key, new_type, c.col))
$$;
COMMENT ON FUNCTION idgen_internal.plan_rejects IS
    'Internal: whether a check, an index expression or the column''s type fails for a key';

-- A WITH query hides a relation of the same name, provided that the name has no schema. So the SQL
-- must be printed with `schemas` on the path. `stand_ins` is NULL if one of the relations could not
-- be probed.
CREATE FUNCTION idgen_internal.plan_hide(
    shapes idgen_internal.plan_shape[], used oid[], OUT schemas text, OUT stand_ins text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT string_agg(relnamespace::regnamespace::text, ', '),
           'WITH '
           || string_agg(format('%I AS (%s)', relname, idgen_internal.plan_stand_in(shape)), ', ')
    FROM unnest(shapes) AS shape JOIN pg_class ON oid = rel WHERE rel = ANY (used)
    HAVING bool_and(types IS NOT NULL)
$$;
COMMENT ON FUNCTION idgen_internal.plan_hide IS
    'Internal: a WITH clause that puts stand-ins in the place of some relations';

-- A parameter takes the type of the column beside it in a COALESCE, or for a domain the type under
-- that.
CREATE FUNCTION idgen_internal.plan_view_shape(
    view regclass, shapes idgen_internal.plan_shape[], used oid[])
    RETURNS idgen_internal.plan_shape LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT view, (
        SELECT array_agg(CASE WHEN new IN (SELECT idgen_internal.plan_type_layers(atttypid))
                             THEN atttypid::regtype ELSE new END ORDER BY attnum)
        FROM unnest(parameters) WITH ORDINALITY AS p (new, place)
        JOIN pg_attribute ON (attrelid, attnum) = (view, place)), error
    FROM idgen_internal.plan_hide(shapes, used),
    idgen_internal.plan_parse(schemas, stand_ins || format(' SELECT %s FROM (%s) AS v',
        (SELECT string_agg(format('coalesce(v.%I, $%s)', attname, attnum), ', ')
         FROM pg_attribute WHERE attrelid = view AND attnum > 0),
        rtrim(idgen_internal.plan_on_path(
            schemas, format('SELECT pg_catalog.pg_get_viewdef(%s::oid)', view::oid)), ';')))
$$;
COMMENT ON FUNCTION idgen_internal.plan_view_shape IS
    'Internal: a view''s types over the stand-ins of what it uses';

CREATE FUNCTION idgen_internal.plan_policy_error(policy oid, shapes idgen_internal.plan_shape[])
    RETURNS text LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT error
    FROM idgen_internal.plan_hide(shapes, ARRAY(
        SELECT refobjid FROM pg_depend
        WHERE (classid, objid, refclassid)
            = ('pg_policy'::regclass, policy, 'pg_class'::regclass))),
    idgen_internal.plan_parse(schemas, stand_ins || idgen_internal.plan_on_path(schemas, format($q$
        SELECT pg_catalog.format(' SELECT ROW(%%s) FROM %%s', pg_catalog.concat_ws(', ',
                   pg_catalog.pg_get_expr(polqual, polrelid),
                   pg_catalog.pg_get_expr(polwithcheck, polrelid)), polrelid::regclass)
        FROM pg_policy WHERE oid OPERATOR(pg_catalog.=) %s::oid$q$, policy)))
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
