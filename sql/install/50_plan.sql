-- What the planners share.
--
-- Each public planner sets search_path to pg_catalog, so that the server prints every name with its
-- schema. The helpers rely on that. Their bodies are strings: a BEGIN ATOMIC body would be bound to
-- this version's catalogs, and could stop pg_upgrade.

CREATE TYPE idgen_plan_step AS (sql text, lock text, rewrites boolean, note text);
COMMENT ON TYPE idgen_plan_step IS 'Internal: one step of a plan';

CREATE FUNCTION idgen_plan_exclusive(sql text, note text, rewrites boolean DEFAULT false)
    RETURNS idgen_plan_step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT sql, 'ACCESS EXCLUSIVE', rewrites, note
$$;
COMMENT ON FUNCTION idgen_plan_exclusive(text, text, boolean) IS
    'Internal: a step that blocks readers and writers';

CREATE FUNCTION idgen_plan_light(sql text, note text, lock text DEFAULT 'none')
    RETURNS idgen_plan_step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT sql, lock, false, note
$$;
COMMENT ON FUNCTION idgen_plan_light(text, text, text) IS 'Internal: a step with a weaker lock';

CREATE FUNCTION idgen_plan_require(holds boolean, message text, hint text DEFAULT NULL)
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
COMMENT ON FUNCTION idgen_plan_require(boolean, text, text) IS 'Internal: refuses a bad argument';

CREATE FUNCTION idgen_plan_name(base text, suffix text) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT left(base, n) || suffix
    FROM generate_series(length(base), 0, -1) AS n
    WHERE octet_length(left(base, n) || suffix) <= current_setting('max_identifier_length')::integer
    LIMIT 1
$$;
COMMENT ON FUNCTION idgen_plan_name(text, text) IS
    'Internal: base and suffix, with the base cut so that the name fits';

CREATE FUNCTION idgen_plan_free_name(tbl regclass, label text, nth bigint) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT candidate
    FROM (
        SELECT format('%s.%I', relnamespace::regnamespace, @extschema@.idgen_plan_name(
            relname::text, concat(label, '_' || nullif(generate_series(1, 1000000), 1))))
        FROM pg_class WHERE oid = tbl
    ) AS names (candidate)
    WHERE to_regclass(candidate) IS NULL AND to_regtype(candidate) IS NULL
    OFFSET nth - 1 LIMIT 1
$$;
COMMENT ON FUNCTION idgen_plan_free_name(regclass, text, bigint) IS
    'Internal: the nth free name beside a table, quoted and with its schema';

CREATE FUNCTION idgen_plan_default(tbl regclass, col name) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT pg_get_expr(adbin, adrelid)
    FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    WHERE adrelid = tbl AND attname = col
$$;
COMMENT ON FUNCTION idgen_plan_default(regclass, name) IS 'Internal: a column''s default';

-- Layouts count as the same if they give each time the same IDs. NULL for any other default.
CREATE FUNCTION idgen_plan_default_has_layout(tbl regclass, col name, layout text) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_snowflake_max(now(), layout) = @extschema@.idgen_snowflake_max(
        now(), coalesce(
            substring(expression FROM '(?:, |layout => )''([^'']*)''::text(?:\)$|, node =>)'),
            'twitter'))
    FROM @extschema@.idgen_plan_default(tbl, col) AS expression
    WHERE starts_with(expression, '@extschema@.idgen_snowflake(')
$$;
COMMENT ON FUNCTION idgen_plan_default_has_layout(regclass, name, text) IS
    'Internal: whether a column''s default makes Snowflakes of a layout';

CREATE FUNCTION idgen_plan_tree(tbl regclass)
    RETURNS TABLE (member regclass, parent regclass, depth integer)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH RECURSIVE tree (member, parent, depth) AS (
        SELECT tbl, NULL::regclass, 0
        UNION ALL
        SELECT c.oid::regclass, tree.member, tree.depth + 1
        FROM tree
        JOIN pg_inherits AS i ON i.inhparent = tree.member
        JOIN pg_class AS c ON c.oid = i.inhrelid AND c.relispartition
    )
    SELECT * FROM tree
$$;
COMMENT ON FUNCTION idgen_plan_tree(regclass) IS 'Internal: a table and its partitions';
