-- Whether an expression or a view will still make sense once its columns have their new type. The
-- server decides: it is asked to parse each over stand-ins that have those types, and no rows.

CREATE FUNCTION idgen_plan_stand_in(job idgen_plan_job, tbl oid) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'SELECT ' || string_agg(format('NULL::%s AS %I',
        CASE WHEN @extschema@.idgen_plan_changes(job, tbl, attnum::integer) THEN job.new_type
             ELSE atttypid::regtype END, attname), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = tbl AND attnum > 0 AND NOT attisdropped
$$;
COMMENT ON FUNCTION idgen_plan_stand_in(idgen_plan_job, oid) IS
    'Internal: a query with the columns that a table will have';

CREATE FUNCTION idgen_plan_type_error(query text) RETURNS text
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE AS $$
BEGIN
    EXECUTE format('SELECT FROM (%s) AS probe WHERE false', query);
    RETURN NULL;
EXCEPTION
    WHEN undefined_function OR ambiguous_function OR datatype_mismatch OR cannot_coerce THEN
        RETURN SQLERRM;
    -- A stand-in has no key to group by and no system columns, and its name may not be unique.
    WHEN syntax_error_or_access_rule_violation THEN
        RETURN NULL;
END
$$;
COMMENT ON FUNCTION idgen_plan_type_error(text) IS 'Internal: why a query''s types do not fit';

CREATE FUNCTION idgen_plan_expression_error(job idgen_plan_job, tbl oid, expression pg_node_tree)
    RETURNS text LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, @extschema@, pg_temp AS $$
    SELECT @extschema@.idgen_plan_type_error(
        'SELECT ' || pg_get_expr(expression, tbl)
        || ' FROM (' || @extschema@.idgen_plan_stand_in(job, tbl) || ') AS stand_in')
$$;
COMMENT ON FUNCTION idgen_plan_expression_error(idgen_plan_job, oid, pg_node_tree) IS
    'Internal: why a check or an index expression will not fit';

-- A WITH query hides a table of the same name, provided that the view names it without its schema.
-- So the views are printed with those schemas on the path.
CREATE FUNCTION idgen_plan_view_errors(job idgen_plan_job)
    RETURNS TABLE (view regclass, error text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    views constant regclass[] := ARRAY(
        SELECT v.view FROM @extschema@.idgen_plan_views(job) AS v ORDER BY depth);
    tables constant oid[] := ARRAY(SELECT @extschema@.idgen_plan_tables(job));
    stand_ins text;
    definition text;
BEGIN
    PERFORM set_config('search_path', concat_ws(', ', 'pg_catalog', '@extschema@',
        string_agg(DISTINCT relnamespace::regnamespace::text, ', '), 'pg_temp'), true)
    FROM pg_class WHERE oid = ANY (tables || views::oid[]);

    SELECT string_agg(format('%I AS (%s)', relname, @extschema@.idgen_plan_stand_in(job, oid)), ', ')
    INTO stand_ins FROM pg_class WHERE oid = ANY (tables);

    FOREACH view IN ARRAY views LOOP
        definition := rtrim(pg_get_viewdef(view::oid), ';');
        error := @extschema@.idgen_plan_type_error(
            format('WITH %s SELECT FROM (%s) AS probe', stand_ins, definition));
        IF error IS NOT NULL THEN
            RETURN NEXT;
            RETURN;
        END IF;
        SELECT format('%s, %I AS (%s)', stand_ins, relname, definition)
        INTO stand_ins FROM pg_class WHERE oid = view;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_plan_view_errors(idgen_plan_job) IS
    'Internal: the first view that will not fit, and why';
