-- The step that makes open sessions compile their functions again.
--
-- PL/pgSQL keeps the type of a record's field, and of a %TYPE variable, for as long as the session
-- lasts. With the old type a statement fails, although its client has prepared nothing.

-- Returns whether some code may fill a record from a cursor or a string. Such a query is not in the
-- code, and can give any column any name.
CREATE FUNCTION idgen_plan.is_dynamic(code text) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT code ~* '\mrecord\M' AND code ~* '\m(execute|fetch)\M'
$$;

-- Returns whether some code may read one of some columns from a row. Code keeps a column's type if
-- it names the column, expands a row with .*, or is dynamic.
CREATE FUNCTION idgen_plan.uses_fields(code text, columns name[]) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT code ~ '\.\s*\*' OR idgen_plan.is_dynamic(code)
        OR EXISTS (SELECT FROM unnest(columns) AS col WHERE idgen_plan.mentions(code, col))
$$;

-- Returns the functions that a session may have compiled for the old type. Each costs some 40 µs
-- under the locks, so this takes only those that a changed row can reach: by the name of its table,
-- its view or a function that returns it, by an argument of any type, or by a query that is not in
-- the code. recreated_triggers() sees to a trigger's NEW and OLD.
CREATE FUNCTION idgen_plan.cached_functions(job idgen_plan.job)
    RETURNS TABLE (function regprocedure, is_alterable boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH changed AS MATERIALIZED (
        SELECT DISTINCT name
        FROM pg_class AS c JOIN pg_type AS t ON t.oid = reltype,
        LATERAL (SELECT relname UNION ALL
                 SELECT proname FROM pg_proc
                 WHERE prorettype IN (reltype, typarray) OR prorettype = 'record'::regtype
                     AND idgen_plan.mentions(prosrc, relname)) AS names (name)
        WHERE c.oid IN (SELECT idgen_plan.changed_tables(job)) OR c.oid = ANY (job.views)
    ), functions AS MATERIALIZED (
        SELECT f.oid, proowner, pronamespace,
               concat_ws(' ', pg_get_function_identity_arguments(f.oid), prosrc) AS code,
               EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes) AND typtype = 'p')
                   AND prosrc ~ '\.' OR idgen_plan.is_dynamic(prosrc) AS reads_any
        FROM pg_proc AS f JOIN pg_language AS l ON l.oid = prolang
        WHERE lanname = 'plpgsql' AND job.columns <> '{}' AND idgen_plan.tag_of(proname) IS NULL
            AND idgen_plan.is_user_object(f.tableoid, f.oid, pronamespace)
    )
    SELECT oid::regprocedure,
           pg_has_role(proowner, 'USAGE') AND has_schema_privilege(pronamespace, 'USAGE')
    FROM functions
    WHERE reads_any OR EXISTS (SELECT FROM changed WHERE idgen_plan.mentions(code, name))
$$;

-- Returns the step that makes sessions forget the old type. Any ALTER will do. This one changes
-- nothing, and a procedure takes it too. It fails with "tuple concurrently updated" if it had to
-- wait for another, such as that of a second migration.
CREATE FUNCTION idgen_plan.recompile_functions(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step('DO ' || idgen_plan.quote_body(format($body$
BEGIN
    FOR tries_left IN REVERSE 9 .. 0 LOOP
        BEGIN
            EXECUTE %s;
            EXIT;
        EXCEPTION WHEN internal_error THEN
            IF tries_left = 0 THEN RAISE; END IF;
        END;
    END LOOP;
END$body$, idgen_plan.quote_body(string_agg(
            format(E'\nALTER ROUTINE %s RESET debug_print_parse', function), ';'
            ORDER BY function::text)))),
        'Makes open sessions compile these again, for the new type.')
    FROM idgen_plan.cached_functions(job) WHERE is_alterable
    HAVING count(*) > 0
$$;

-- Returns warnings of the functions that the caller cannot make sessions compile again.
CREATE FUNCTION idgen_plan.cached_function_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('sessions that have run function %s may keep the old type of %s', function,
                  idgen_plan.key_name(job)),
           format('It belongs to %s. Migrate as a role that can alter it, or right afterwards have '
                  'its owner run: ALTER ROUTINE %s RESET debug_print_parse;',
                  proowner::regrole, function)
    FROM idgen_plan.cached_functions(job) JOIN pg_proc ON oid = function
    WHERE NOT is_alterable AND oid NOT IN (
        SELECT tgfoid FROM pg_trigger GROUP BY tgfoid
        HAVING array_agg(oid) <@ ARRAY(SELECT idgen_plan.recreated_triggers(job)))
$$;
