-- Writing and reading a column's default.

-- Returns a column's default.
CREATE FUNCTION idgen_plan.column_default(tbl regclass, col name) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT pg_get_expr(adbin, adrelid)
    FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum
    WHERE adrelid = tbl AND attname = col
$$;

-- Returns the default that makes a kind.
CREATE FUNCTION idgen_plan.generator_call(kind idgen_plan.kind) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT format('%s.%s(%s)', idgen_plan.extension_schema(), kind.generator,
                  CASE WHEN kind.layout <> 'twitter' THEN format('layout => %L', kind.layout) END)
$$;

-- Returns the layout in which a column's default makes a kind, or no row if the default does not
-- call the generator. The layout is NULL unless it is a constant: to evaluate anything else would
-- run the table owner's code as whoever makes a plan.
CREATE FUNCTION idgen_plan.default_layout(tbl regclass, col name, kind idgen_plan.kind)
    RETURNS TABLE (layout text, is_ours boolean) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN given IS NULL THEN 'twitter'
               ELSE substring(given FROM '^\(*''([^'']*)''::[a-z ]+(?:\)::[a-z ]+)*$') END, true
    FROM idgen_plan.call_arguments(idgen_plan.column_default(tbl, col),
             format('%s.%s', idgen_plan.extension_schema(), kind.generator)) AS arguments
    LEFT JOIN LATERAL (
        SELECT regexp_replace(argument, '^layout => ', '')
        FROM unnest(arguments) WITH ORDINALITY AS a (argument, place)
        WHERE argument ~ '^layout => ' OR (place = 2 AND argument !~ '^node => ')
    ) AS found (given) ON true
    WHERE arguments IS NOT NULL
    UNION ALL
    SELECT 'pgedge', false
    WHERE kind.layout IS NOT NULL AND idgen_plan.column_default(tbl, col) ~ '^snowflake\.nextval\('
$$;

-- Returns whether a kind has a layout, or NULL if that layout is not known. Two layouts are the
-- same if they give a time the same IDs.
CREATE FUNCTION idgen_plan.has_layout(kind idgen_plan.kind, layout text)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.key_at(kind.last_key, now(), kind.layout)
        = idgen_plan.key_at(kind.last_key, now(), layout)
    WHERE kind.generator IS NOT NULL
$$;

-- Refuses a layout that is not that of a column's default. In another layout, today's keys could
-- pass for years old. If the default computes its layout, the caller is believed.
CREATE FUNCTION idgen_plan.check_default_layout(tbl regclass, col name, kind idgen_plan.kind)
    RETURNS void LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.require(idgen_plan.has_layout(kind, layout) IS NOT FALSE,
        format('the keys of %s have layout %L, not %L', tbl, layout, kind.layout),
        format('Pass layout => %L.', layout))
    FROM idgen_plan.default_layout(tbl, col, kind)
$$;

-- Returns whether a column's default is a kind's generator, on whichever node.
CREATE FUNCTION idgen_plan.default_generates(tbl regclass, col name, kind idgen_plan.kind)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM idgen_plan.default_layout(tbl, col, kind)
        WHERE starts_with(idgen_plan.column_default(tbl, col),
                          format('%s.%s(', idgen_plan.extension_schema(), kind.generator))
            AND idgen_plan.has_layout(kind, layout) IS NOT FALSE)
$$;
