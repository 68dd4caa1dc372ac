-- The steps of a plan, and the refusal to make one.

-- One step of a plan.
CREATE TYPE idgen_plan.step AS (sql text, lock text, rewrites boolean, note text);

-- Returns a step that blocks readers and writers.
CREATE FUNCTION idgen_plan.exclusive_step(sql text, note text, rewrites boolean DEFAULT false)
    RETURNS idgen_plan.step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT sql, 'ACCESS EXCLUSIVE', rewrites, note
$$;

-- Returns a step that rewrites no table, and takes the lock that is given.
CREATE FUNCTION idgen_plan.step(sql text, note text, lock text DEFAULT 'none')
    RETURNS idgen_plan.step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT sql, lock, false, note
$$;

-- Returns code in dollar quotes that no name in it can end.
CREATE FUNCTION idgen_plan.quote_body(body text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT tag || body || tag
    FROM generate_series(0, length(body)) AS n, concat('$idgen', nullif(n, 0), '$') AS tag
    WHERE strpos(body || '$', tag) = 0
    LIMIT 1
$$;

-- Raises invalid_parameter_value unless a condition is true.
CREATE FUNCTION idgen_plan.require(holds boolean, message text, hint text DEFAULT NULL)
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
