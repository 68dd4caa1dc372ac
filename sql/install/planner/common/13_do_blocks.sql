-- Steps that are PL/pgSQL.
--
-- A step runs in the user's session. Any role that can create in a schema on that session's path
-- could overload format() or unnest() there. So a block does its own work under a path that holds
-- only pg_catalog, and goes back to the session's for a statement that may run the user's code.

-- Returns the DO statement that runs a block with only pg_catalog on the path.
CREATE FUNCTION idgen_plan.do_block(block text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT 'DO ' || idgen_plan.quote_body(format($body$
#variable_conflict use_variable
DECLARE
    session_path constant text := pg_catalog.current_setting('search_path');
BEGIN
SET LOCAL search_path = pg_catalog, pg_temp;%s;
PERFORM set_config('search_path', session_path, true);
END$body$, block))
$$;

-- Returns one statement that runs all of some statements or none.
CREATE FUNCTION idgen_plan.atomic_block(statements text[]) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT 'DO ' || idgen_plan.quote_body(format('BEGIN EXECUTE %s; END',
        idgen_plan.quote_body(E'\n' || array_to_string(statements, E';\n') || E';\n')))
$$;

-- Returns PL/pgSQL that runs some statements of a block under the session's search path.
CREATE FUNCTION idgen_plan.on_session_path(statements text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT format(E'PERFORM set_config(''search_path'', session_path, true);\n%s;\n'
                  'SET LOCAL search_path = pg_catalog, pg_temp', statements)
$$;

-- Returns PL/pgSQL that goes on with a block in a new READ COMMITTED transaction. A stricter level
-- would miss what others commit while a step waits.
CREATE FUNCTION idgen_plan.commit_and_begin() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 'COMMIT; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; '
        'SET LOCAL search_path = pg_catalog, pg_temp'
$$;

-- Returns a statement that runs each statement that a query gives. It is for statements that hold a
-- name or a value which is not known until the step runs.
CREATE FUNCTION idgen_plan.do_each(query text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT idgen_plan.do_block(format($body$
DECLARE
    next_statement text;
BEGIN
FOREACH next_statement IN ARRAY ARRAY(%s) LOOP
%s;
END LOOP;
END$body$, query, idgen_plan.on_session_path('EXECUTE next_statement')))
$$;
