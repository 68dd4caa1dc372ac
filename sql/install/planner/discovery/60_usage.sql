-- How much of its range each key has used.

-- Returns the last value of a sequence, or NULL if the caller may not read it. The server's
-- function needs fewer privileges, but gives NULL after a RESTART, however high.
CREATE FUNCTION idgen_plan.last_value(sequence regclass) RETURNS bigint
    LANGUAGE sql VOLATILE STRICT PARALLEL UNSAFE AS $$
    SELECT CASE
        WHEN has_sequence_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
        THEN (idgen_plan.read_briefly(format(
            'SELECT CASE WHEN is_called THEN last_value ELSE last_value - sign(last_value)::bigint '
            'END FROM %s', sequence)))[1]::bigint
        WHEN has_sequence_privilege(oid, 'SELECT, USAGE') THEN pg_sequence_last_value(oid) END
    FROM pg_class WHERE oid = sequence AND (relpersistence = 'p' OR NOT pg_is_in_recovery())
$$;

-- Returns the largest key that a column can hold, or NULL if it has no such limit.
CREATE FUNCTION idgen_plan.column_limit(tbl regclass, col name) RETURNS numeric
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE WHEN idgen_plan.is_integer(element) THEN 2::numeric ^ (8 * typlen - 1) - 1
        WHEN idgen_plan.is_text(element) AND length < 19 THEN 10::numeric ^ length - 1 END
    FROM idgen_plan.column_of(tbl, col) AS c, idgen_plan.element_type(base) AS element
    JOIN pg_type ON oid = element, idgen_plan.text_length(c.tbl, c.attnum) AS length
$$;

-- Returns how far the clock has come in the layout of a key's Snowflakes, and that layout's limit.
-- A default may name a layout that does not exist.
CREATE FUNCTION idgen_plan.layout_progress(key idgen_plan.key)
    RETURNS TABLE (reached numeric, bound numeric, bound_by text)
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT idgen_plan.key_at(kind.first_key, now(), d.layout)::numeric,
        idgen_plan.key_at(kind.last_key, 'infinity', d.layout)::numeric, 'layout ' || d.layout
    FROM idgen_plan.kinds('twitter') AS kind, idgen_plan.default_layout(key.tbl, key.col, kind) AS d
    WHERE kind.name = 'snowflake' AND d.layout IS NOT NULL;
EXCEPTION WHEN invalid_parameter_value THEN
END
$$;

-- Returns how far an integer key has come, and the limit that its generator sets. A sequence that
-- counts down is measured by its distance below zero.
CREATE FUNCTION idgen_plan.key_progress(key idgen_plan.key)
    RETURNS TABLE (reached numeric, bound numeric, bound_by text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH sequences AS MATERIALIZED (
        SELECT sequence, sign(seqincrement::numeric) AS direction,
               CASE WHEN seqincrement > 0 THEN seqmax ELSE seqmin END AS bound
        FROM idgen_plan.column_sequences(key.tbl, key.attnum) AS sequence
        JOIN pg_sequence ON seqrelid = sequence
    )
    SELECT idgen_plan.last_value(sequence) * direction, bound * direction, sequence::text
    FROM sequences
    UNION ALL
    SELECT coalesce(CASE WHEN EXISTS (SELECT FROM sequences WHERE direction < 0)
                        THEN -(range).low::numeric ELSE (range).high END, 0), NULL, NULL
    FROM (SELECT idgen_plan.value_range(key.tbl, key.col)
          WHERE idgen_plan.can_search(key.tbl, key.col) OFFSET 0) AS stored (range)
    UNION ALL
    SELECT * FROM idgen_plan.layout_progress(key)
$$;

-- Returns the keys that the caller can see, the fullest first. A key's limit is that of the
-- narrowest among itself, its generator, its references and its likely references.
CREATE FUNCTION idgen_plan.key_usage()
    RETURNS TABLE (tbl regclass, col name, type regtype, generator text, used numeric,
                   limited_by text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH catalog AS MATERIALIZED (
        SELECT columns, idgen_plan.name_clues(columns) AS clues
        FROM idgen_plan.user_columns() AS columns
    ), keys AS MATERIALIZED (
        SELECT k, tbl, col, attnum, base
        FROM catalog, idgen_plan.key_columns(columns, clues, true) AS k
        WHERE has_schema_privilege(schema, 'USAGE')
            AND has_column_privilege(tbl, attnum, 'SELECT, INSERT, UPDATE, REFERENCES')
            AND (is_generated OR idgen_plan.is_integer(base)
                 OR base IN (SELECT type FROM idgen_plan.kinds('twitter')))
    ), draft AS MATERIALIZED (
        SELECT idgen_plan.draft_job(idgen_plan.target_kind('bigint', NULL),
            ARRAY(SELECT k FROM keys WHERE idgen_plan.is_integer(base))) AS job
    ), progress AS MATERIALIZED (
        SELECT number, p.* FROM draft, unnest((job).keys) AS key, idgen_plan.key_progress(key) AS p
    ), limits AS (
        SELECT DISTINCT ON (number) number, bound, name
        FROM (
            SELECT key, idgen_plan.column_limit(tbl, col), idgen_plan.column_name(tbl, col),
                   CASE WHEN is_key THEN 1 ELSE 3 END, tbl
            FROM draft, unnest((job).links)
            UNION ALL
            SELECT number, bound, bound_by, 2, NULL FROM progress
            UNION ALL
            SELECT key, idgen_plan.column_limit(tbl, col), idgen_plan.column_name(tbl, col), 4, tbl
            FROM draft, catalog,
                 idgen_plan.guesses(job, columns, clues || idgen_plan.view_clues((job).links))
            WHERE is_likely
        ) AS bounds (number, bound, name, place, tbl)
        ORDER BY number, bound, place, tbl IN (SELECT inhrelid FROM pg_inherits), name COLLATE "C"
    ), usage AS (
        SELECT tbl, col, name, CASE WHEN reached IS NOT NULL
            THEN least(greatest(reached / greatest(bound, 1), 0), 1) END AS used
        FROM draft, unnest((job).keys) JOIN limits USING (number)
        LEFT JOIN (SELECT number, max(reached) AS reached FROM progress GROUP BY 1) AS p
            USING (number)
    )
    SELECT tbl, col, atttypid::regtype,
           CASE WHEN attidentity = '' THEN idgen_plan.column_default(tbl, col) ELSE 'identity' END,
           trim_scale(round(used, 12)), name
    FROM keys JOIN pg_attribute AS a ON (attrelid, a.attnum) = (tbl, keys.attnum)
    LEFT JOIN usage USING (tbl, col)
    ORDER BY used DESC NULLS LAST, tbl::text COLLATE "C", col
$$;
