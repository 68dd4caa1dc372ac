-- The NULLs in a view that have to change type with a key. The server prints each NULL with the
-- type that it took from its neighbours, as in UNION ALL SELECT NULL::integer.
--
-- A list of *casts* has an entry for each such NULL, in order: a type, '' for none, or NULL to
-- leave it as it is.

-- Returns a query in parts. Each ends with a NULL of an integer type, but for the last.
CREATE FUNCTION idgen_plan.split_at_nulls(query text)
    RETURNS TABLE (place bigint, lead text, old_cast text)
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT place, substr(query, (stop - length(part) + 1)::integer, length(part) - length(ending)),
           nullif(ending, '')
    FROM (
        SELECT place, part, sum(length(part)) OVER (ORDER BY place) AS stop
        FROM string_to_table(regexp_replace(idgen_plan.mask_quoted(query),
                 '\mNULL::(smallint|integer|bigint)\M(\[\])?', '\&"', 'g'), '"')
            WITH ORDINALITY AS parts (part, place)
    ) AS parts, concat(substring(part FROM '\mNULL(::(?:smallint|integer|bigint)(?:\[\])?)$'))
        AS ending
$$;

-- Returns a query with other casts on its NULLs.
CREATE FUNCTION idgen_plan.with_null_casts(query text, casts text[]) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN casts IS NULL THEN query ELSE (
        SELECT string_agg(concat(lead, CASE WHEN casts[place] <> ''
                   THEN regexp_replace(old_cast, '\w+', replace(casts[place], '\', '\\'))
                   WHEN casts[place] IS NULL THEN old_cast END), '' ORDER BY place)
        FROM idgen_plan.split_at_nulls(query)) END
$$;

-- Returns casts by the view's column in which each NULL ends up: the new type if a key ends up
-- there too, and none if the NULL reaches no column. A wider number shows the way, because it mixes
-- with integers and gives its type to the result. Here keys are numeric, and one NULL is a float.
CREATE FUNCTION idgen_plan.traced_null_casts(
    view regclass, row_types idgen_plan.row_type[], new_type regtype)
    RETURNS text[] LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH tracers AS MATERIALIZED (
        SELECT ARRAY(
            SELECT ROW(rel, array_agg(CASE WHEN types[attnum] = atttypid THEN atttypid::regtype
                WHEN types[attnum]::text ~ '\]$' THEN 'numeric[]'
                ELSE 'numeric' END ORDER BY attnum), NULL)::idgen_plan.row_type
            FROM unnest(row_types) JOIN pg_attribute ON attrelid = rel AND attnum > 0
            GROUP BY rel) AS stubs
    ), plain AS MATERIALIZED (
        SELECT stubs, types FROM tracers, idgen_plan.parse_view(view, stubs, NULL)
    )
    SELECT array_agg((
        SELECT CASE bool_or(plain.types[attnum] <> atttypid)
            WHEN true THEN new_type::text WHEN false THEN NULL ELSE '' END
        FROM idgen_plan.parse_view(view, stubs, array_fill('float8'::text, '{1}', ARRAY[n])) AS t
        JOIN pg_attribute ON attrelid = view AND t.types[attnum] <> plain.types[attnum]) ORDER BY n)
    FROM plain, idgen_plan.split_at_nulls(pg_get_viewdef(view::oid)), CAST(place AS integer) AS n
    WHERE old_cast IS NOT NULL
$$;

-- Returns casts with which a view fits, or NULL if none were found. If tracing fails, as it does in
-- a recursive query, each NULL is tried alone. An ELSE never needs a type.
CREATE FUNCTION idgen_plan.fitting_null_casts(
    view regclass, row_types idgen_plan.row_type[], new_type regtype)
    RETURNS text[] LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    bare constant text[] := ARRAY(
        SELECT CASE WHEN lead ~ '\mELSE NULL$' THEN '' END
        FROM idgen_plan.split_at_nulls(pg_get_viewdef(view::oid))
        WHERE old_cast IS NOT NULL ORDER BY place);
    casts text[] := idgen_plan.traced_null_casts(view, row_types, new_type);
    tried text[];
    alone integer := 0;
BEGIN
    WHILE (idgen_plan.parse_view(view, row_types, casts)).types IS NULL LOOP
        alone := alone + 1;
        IF alone > cardinality(bare) THEN RETURN NULL; END IF;
        casts := bare;
        casts[alone] := new_type;
    END LOOP;
    -- Each NULL gets its old type back if the view still fits.
    FOR n IN 1 .. cardinality(bare) LOOP
        CONTINUE WHEN casts[n] IS NULL;
        tried := casts;
        tried[n] := NULL;
        IF (idgen_plan.parse_view(view, row_types, tried)).types IS NOT NULL THEN
            casts := tried;
        END IF;
    END LOOP;
    RETURN casts;
END
$$;
