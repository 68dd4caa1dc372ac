-- The steps of a plan, and the refusal to make one.
--
-- These rules hold for all the planners' objects:
-- * Each is named idgen_internal.plan_*, and an upgrade drops whatever has such a name.
-- * A function that returns steps returns them in order: by ORDER BY, or by one RETURN after
--   another. A caller that joins them to other rows keeps that order by WITH ORDINALITY.
-- * They rely on the search_path that api.sql sets, under which the server prints every name with
--   its schema.
-- * None runs another role's code, and no step does. CONTRIBUTING.md has the rule.
-- * No step calls one of them, because users keep plans in files and run them under later versions.
-- * Their bodies are strings. A BEGIN ATOMIC body would be bound to this server version's catalogs,
--   and could stop pg_upgrade.

CREATE TYPE idgen_internal.plan_step AS (sql text, lock text, rewrites boolean, note text);
COMMENT ON TYPE idgen_internal.plan_step IS 'Internal: one step of a plan';

CREATE FUNCTION idgen_internal.plan_exclusive(sql text, note text, rewrites boolean DEFAULT false)
    RETURNS idgen_internal.plan_step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT sql, 'ACCESS EXCLUSIVE', rewrites, note
$$;
COMMENT ON FUNCTION idgen_internal.plan_exclusive IS
    'Internal: a step that blocks readers and writers';

CREATE FUNCTION idgen_internal.plan_light(sql text, note text, lock text DEFAULT 'none')
    RETURNS idgen_internal.plan_step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT sql, lock, false, note
$$;
COMMENT ON FUNCTION idgen_internal.plan_light IS 'Internal: a step with a weaker lock';

CREATE FUNCTION idgen_internal.plan_quote_body(body text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT tag || body || tag
    FROM generate_series(0, length(body)) AS n, concat('$idgen', nullif(n, 0), '$') AS tag
    WHERE strpos(body || '$', tag) = 0
    LIMIT 1
$$;
COMMENT ON FUNCTION idgen_internal.plan_quote_body IS
    'Internal: code in dollar quotes that no name in it can end';

CREATE FUNCTION idgen_internal.plan_require(holds boolean, message text, hint text DEFAULT NULL)
    RETURNS void LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF holds THEN
        RETURN;
    ELSIF hint IS NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = message;
    END IF;
    RAISE invalid_parameter_value USING MESSAGE = message, HINT = hint;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_require IS 'Internal: refuses a bad argument';
