-- Reading the SQL that the server prints.

-- Returns SQL with its strings and quoted names blanked out, and all else in its place.
CREATE FUNCTION idgen_plan.mask_quoted(printed text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT string_agg(coalesce(repeat('_', length(part[1])), part[2]), '' ORDER BY place)
    FROM regexp_matches(printed, '(''[^'']*''|"[^"]*")|([^''"]+)', 'g')
        WITH ORDINALITY AS parts (part, place)
$$;

-- Returns the arguments of an expression's first call of a function, or NULL if it has none.
CREATE FUNCTION idgen_plan.call_arguments(expression text, callee text) RETURNS text[]
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    WITH call AS (
        SELECT substr(expression, nullif(strpos(expression, callee || '('), 0) + length(callee))
            AS rest
    ), letters AS (
        SELECT letter, place::integer,
               sum((letter IN ('(', '['))::integer - (letter IN (')', ']'))::integer)
                   OVER (ORDER BY place) AS depth
        FROM call, string_to_table(idgen_plan.mask_quoted(rest), NULL)
            WITH ORDINALITY AS split (letter, place)
    ), cuts AS (
        SELECT lag(place) OVER (ORDER BY place) + 1 AS start, place FROM letters
        WHERE (letter, depth) IN (('(', 1), (',', 1), (')', 0))
            AND place <= (SELECT min(place) FROM letters WHERE depth = 0)
    )
    SELECT array_agg(trim(substr(rest, start, place - start)) ORDER BY place)
    FROM call, cuts WHERE start IS NOT NULL
$$;

-- Returns a regular expression that finds a name in SQL.
CREATE FUNCTION idgen_plan.name_pattern(name text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT '(?<!\w)' || regexp_replace(replace(name, '"', '""'), '\W', '\\\&', 'g') || '(?!\w)'
$$;

-- Returns whether some code holds a name. The first test spares most calls the pattern, of which
-- the server keeps only a few compiled.
CREATE FUNCTION idgen_plan.mentions(code text, name text) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT strpos(lower(code), lower(replace(name, '"', '""'))) > 0
        AND code ~* idgen_plan.name_pattern(name)
$$;
