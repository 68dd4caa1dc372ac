-- Steps that are PL/pgSQL.
--
-- A step runs in the user's session. Any role that can create in a schema on that session's path
-- could overload format() or unnest() there. So a block does its own work under a path that holds
-- only pg_catalog, and goes back to the session's for a statement that may run the user's code.

CREATE FUNCTION idgen_internal.plan_do(block text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT 'DO ' || idgen_internal.plan_quote_body(format($body$
#variable_conflict use_variable
DECLARE
    session_path constant text := pg_catalog.current_setting('search_path');
BEGIN
SET LOCAL search_path = pg_catalog, pg_temp;%s;
PERFORM set_config('search_path', session_path, true);
END$body$, block))
$$;
COMMENT ON FUNCTION idgen_internal.plan_do IS 'Internal: the statement that runs a block';

CREATE FUNCTION idgen_internal.plan_atomic(statements text[]) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT 'DO ' || idgen_internal.plan_quote_body(format('BEGIN EXECUTE %s; END',
        idgen_internal.plan_quote_body(E'\n' || array_to_string(statements, E';\n') || E';\n')))
$$;
COMMENT ON FUNCTION idgen_internal.plan_atomic IS
    'Internal: one statement that runs all of some statements or none';

CREATE FUNCTION idgen_internal.plan_on_session_path(statements text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT format(E'PERFORM set_config(''search_path'', session_path, true);\n%s;\n'
                  'SET LOCAL search_path = pg_catalog, pg_temp', statements)
$$;
COMMENT ON FUNCTION idgen_internal.plan_on_session_path IS
    'Internal: PL/pgSQL that runs some statements of a block under the session''s search path';

-- A stricter level would miss what others commit while a step waits.
CREATE FUNCTION idgen_internal.plan_commit() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 'COMMIT; SET TRANSACTION ISOLATION LEVEL READ COMMITTED; '
        'SET LOCAL search_path = pg_catalog, pg_temp'
$$;
COMMENT ON FUNCTION idgen_internal.plan_commit IS
    'Internal: PL/pgSQL that goes on with a block in a new transaction';

-- For statements that hold a name or a value which is not known until the step runs.
CREATE FUNCTION idgen_internal.plan_do_each(query text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_do(format($body$
DECLARE
    next_statement text;
BEGIN
FOREACH next_statement IN ARRAY ARRAY(%s) LOOP
%s;
END LOOP;
END$body$, query, idgen_internal.plan_on_session_path('EXECUTE next_statement')))
$$;
COMMENT ON FUNCTION idgen_internal.plan_do_each IS
    'Internal: a statement that runs each statement that a query gives';
