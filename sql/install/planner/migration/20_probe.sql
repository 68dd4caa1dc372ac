-- Whether an expression or a view will still make sense once its columns have their new type. The
-- server decides: a *probe* asks it to parse each over *stubs*, which are rows of NULLs of those
-- types. It is never asked to plan one, because that would call the IMMUTABLE functions in it.

-- Returns a query with the columns that a relation will have.
CREATE FUNCTION idgen_plan.stub_query(row_type idgen_plan.row_type) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'SELECT ' || string_agg(
        format('NULL::%s AS %I', row_type.types[attnum], attname), ', ' ORDER BY attnum)
    FROM pg_attribute
    WHERE attrelid = row_type.rel AND attnum > 0 AND NOT attisdropped AND row_type.types IS NOT NULL
$$;

-- Returns a query's result, with some schemas and idgen's operators on the search path. Other roles
-- may have overloaded the server's functions in these schemas. So the SQL must name the schema of
-- each function that it runs.
CREATE FUNCTION idgen_plan.query_on_path(schemas text, query text, OUT result text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    -- The SET clause above undoes this on return.
    PERFORM set_config('search_path',
        concat_ws(', ', 'pg_catalog', schemas, idgen_plan.extension_schema(), 'pg_temp'), true);
    EXECUTE query INTO result;
END
$$;

-- Returns a query's result, or why it does not fit. Both results are NULL if the stubs cannot tell.
CREATE FUNCTION idgen_plan.probe(schemas text, query text, OUT result text, OUT error text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET row_security = on AS $$
BEGIN
    result := idgen_plan.query_on_path(schemas, query);
EXCEPTION
    WHEN undefined_function OR ambiguous_function OR datatype_mismatch OR cannot_coerce
        OR data_exception OR check_violation THEN
        -- A stub's whole row is a mere record.
        error := CASE WHEN SQLERRM !~ '\mrecord\M' THEN SQLERRM END;
    -- Nor has it a key to group by, system columns, or rows to lock or sample.
    WHEN syntax_error_or_access_rule_violation OR feature_not_supported THEN
        NULL;
END
$$;

-- Returns the types of a query's parameters, or why it does not fit. PREPARE parses and does not
-- plan, also in a read-only transaction. The statement outlives a rollback, so it has a name that a
-- cancelled probe cannot have left behind.
CREATE FUNCTION idgen_plan.parse_only(
    schemas text, query text, OUT parameters regtype[], OUT error text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    probe constant text := 'idgen_probe_' || gen_random_uuid();
BEGIN
    IF query IS NULL THEN RETURN; END IF;
    error := (idgen_plan.probe(
        schemas, format('PREPARE %I AS %s; SELECT NULL', probe, query))).error;
    SELECT parameter_types INTO parameters FROM pg_prepared_statements WHERE name = probe;
    IF FOUND THEN EXECUTE format('DEALLOCATE %I', probe); END IF;
END
$$;

-- Returns why an expression over one relation will not fit.
CREATE FUNCTION idgen_plan.expression_error(
    row_type idgen_plan.row_type, expression text, sources text)
    RETURNS text LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT error FROM idgen_plan.parse_only(NULL,
        'WITH idgen_stub AS (' || idgen_plan.stub_query(row_type)
        || format(') SELECT ROW(%s) FROM %s', expression, sources))
$$;

-- Returns whether a check, an index expression or the column's type fails for a key. This is the
-- one probe that runs an expression, so untrusted_migration_code() must have passed it. Only one
-- that uses this column alone can be tried.
CREATE FUNCTION idgen_plan.rejects_key(
    c idgen_plan.linked_column, key text, expression text, is_check boolean)
    RETURNS boolean LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT error IS NOT NULL OR (is_check AND result = '(f)')
    FROM idgen_plan.probe(NULL, format(
        'SELECT ROW(%s)::text FROM (SELECT %L::%s AS %I) AS t',
        coalesce(expression, quote_ident(c.col)),
        CASE c.element WHEN c.base THEN key ELSE ARRAY[key]::text END,
        format_type(c.new_type, -1), c.col))
$$;

-- Returns a WITH clause that puts stubs in the place of some relations. A WITH query hides a
-- relation of the same name, provided that the name has no schema. So the SQL must be printed with
-- `schemas` on the path. `stubs` is NULL if one of the relations could not be probed.
CREATE FUNCTION idgen_plan.stub_ctes(
    row_types idgen_plan.row_type[], used oid[], OUT schemas text, OUT stubs text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT string_agg(relnamespace::regnamespace::text, ', '),
           'WITH '
           || string_agg(format('%I AS (%s)', relname, idgen_plan.stub_query(row_type)), ', ')
    FROM unnest(row_types) AS row_type JOIN pg_class ON oid = rel WHERE rel = ANY (used)
    HAVING bool_and(types IS NOT NULL)
$$;

-- Returns a view's query, with a stub beside each call in FROM that returns a stubbed relation's
-- rows. The function itself still has the old types. The pattern takes eight levels of parentheses.
CREATE FUNCTION idgen_plan.with_stubbed_calls(printed text, view regclass, stubbed oid[])
    RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    name constant text := '(?:\w+|(?:"[^"]*")+)';
    arguments constant text :=
        repeat('\((?:''[^'']*''|"[^"]*"|[^()''"]|', 8) || '\(\)' || repeat(')*\)', 8);
    f record;
BEGIN
    FOR f IN
        SELECT DISTINCT proname, relname
        FROM pg_rewrite AS r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
        JOIN pg_proc AS p ON (p.tableoid, p.oid) = (refclassid, refobjid)
        JOIN pg_class AS c ON reltype = prorettype
        WHERE ev_class = view AND c.oid = ANY (stubbed)
    LOOP
        printed := regexp_replace(printed,
            format('(?:LATERAL )?((?:%1$s\.)?"?%2$s"?%3$s)(?= %1$s\()',
                   name, idgen_plan.name_pattern(f.proname), arguments),
            format('LATERAL (SELECT idgen_stub.* FROM \1 AS idgen_call, %s AS idgen_stub)',
                   replace(quote_ident(f.relname), '\', '\\')), 'g');
    END LOOP;
    RETURN printed;
END
$$;

-- Returns a view's types over the stubs of what it uses. A parameter takes the type of the column
-- beside it in a COALESCE, or for a domain the type under that.
CREATE FUNCTION idgen_plan.parse_view(
    view regclass, row_types idgen_plan.row_type[], null_casts text[])
    RETURNS idgen_plan.row_type LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT view, (
        SELECT array_agg(CASE WHEN new IN (SELECT idgen_plan.type_and_bases(atttypid))
                             THEN atttypid::regtype ELSE new END ORDER BY attnum)
        FROM unnest(parameters) WITH ORDINALITY AS p (new, place)
        JOIN pg_attribute ON (attrelid, attnum) = (view, place)),
        ROW(error, null_casts)::idgen_plan.view_fit
    FROM CAST(ARRAY(SELECT rel FROM unnest(row_types)) AS oid[]) AS used,
    idgen_plan.stub_ctes(row_types, used),
    idgen_plan.query_on_path(
        schemas, format('SELECT pg_catalog.pg_get_viewdef(%s::oid)', view::oid)) AS printed,
    idgen_plan.parse_only(schemas, stubs || format(' SELECT %s FROM (%s) AS v',
        (SELECT string_agg(format('coalesce(v.%I, $%s)', attname, attnum), ', ')
         FROM pg_attribute WHERE attrelid = view AND attnum > 0),
        idgen_plan.with_stubbed_calls(
            idgen_plan.with_null_casts(rtrim(printed, ';'), null_casts), view, used)))
$$;

-- Returns a view's types, with other casts on its NULLs if it fits only with those. `used` has the
-- changing relations that it uses.
CREATE FUNCTION idgen_plan.view_row_type(
    view regclass, used idgen_plan.row_type[], new_type regtype)
    RETURNS idgen_plan.row_type LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT CASE WHEN (fit).error IS NULL THEN plain
        ELSE idgen_plan.parse_view(view, used, idgen_plan.fitting_null_casts(view, used, new_type))
    END
    FROM idgen_plan.parse_view(view, used, NULL) AS plain
$$;

-- Returns why a policy will not fit.
CREATE FUNCTION idgen_plan.policy_error(policy oid, row_types idgen_plan.row_type[])
    RETURNS text LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT error
    FROM idgen_plan.stub_ctes(row_types, ARRAY(
        SELECT refobjid FROM pg_depend
        WHERE (classid, objid, refclassid)
            = ('pg_policy'::regclass, policy, 'pg_class'::regclass))),
    idgen_plan.parse_only(schemas, stubs || idgen_plan.query_on_path(schemas, format($q$
        SELECT pg_catalog.format(' SELECT ROW(%%s) FROM %%s', pg_catalog.concat_ws(', ',
                   pg_catalog.pg_get_expr(polqual, polrelid),
                   pg_catalog.pg_get_expr(polwithcheck, polrelid)), polrelid::regclass)
        FROM pg_policy WHERE oid OPERATOR(pg_catalog.=) %s::oid$q$, policy)))
$$;

-- Returns the types that each changing table and view will have.
CREATE FUNCTION idgen_plan.new_row_types(job idgen_plan.job)
    RETURNS idgen_plan.row_type[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    row_types idgen_plan.row_type[] := ARRAY(
        SELECT ROW(t, array_agg(coalesce(new_type, atttypid::regtype) ORDER BY a.attnum), NULL)
            ::idgen_plan.row_type
        FROM idgen_plan.changed_tables(job) AS t
        JOIN pg_attribute AS a ON attrelid = t AND a.attnum > 0
        LEFT JOIN unnest(job.columns) AS c ON (c.tbl::oid, c.attnum) = (t, a.attnum)
        GROUP BY t);
    v record;
BEGIN
    FOR v IN
        SELECT views.view, array_agg(DISTINCT used) AS used
        FROM unnest(job.views) WITH ORDINALITY AS views (view, place)
        JOIN idgen_plan.view_dependencies() AS u ON u.view = views.view
        GROUP BY views.view, place ORDER BY place
    LOOP
        row_types := row_types || idgen_plan.view_row_type(
            v.view, ARRAY(SELECT r FROM unnest(row_types) AS r WHERE rel = ANY (v.used)),
            (job.kind).type);
    END LOOP;
    RETURN row_types;
END
$$;
