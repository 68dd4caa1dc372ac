-- The steps that change the columns' type.

-- Returns the expression that looks up the new keys for a value, or for an array of them.
CREATE FUNCTION idgen_plan.new_key_call(number integer, value text, is_array boolean) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT format(CASE WHEN is_array THEN 'pg_temp.idgen_new_keys(%s, %s::bigint[])'
                      ELSE 'pg_temp.idgen_new_key(%s, %s::bigint)' END, number, value)
$$;

-- Returns the expression for each changing column's new value. In a row that meets none of its
-- links' conditions, text stays as it is. An integer cannot, so it is looked up in no key's map,
-- which fails.
CREATE FUNCTION idgen_plan.new_values(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, col name, value text) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT c.tbl, c.col, CASE
        WHEN c.method = 'widen' THEN format('%I::%s', c.col, new_type)
        WHEN bool_or(conditions IS NULL) THEN min(value) FILTER (WHERE conditions IS NULL)
        ELSE format('CASE %s ELSE %s END', string_agg(
                 format('WHEN %s THEN %s', idgen_plan.link_condition(c.tbl, conditions), value), ' '
                 ORDER BY number, conditions),
             CASE WHEN c.method = 'rekey' AND NOT stays_text
                 THEN idgen_plan.new_key_call(0, quote_ident(c.col), element <> c.base)
                 ELSE format('%I::%s', c.col, format_type(new_type, -1)) END) END
    FROM unnest(job.columns) AS c JOIN unnest(job.links) USING (tbl, col)
    LEFT JOIN idgen_plan.key_cursors(job) USING (tbl, col, key)
    JOIN unnest(job.keys) AS k ON number = key,
    concat(CASE
               WHEN portal IS NOT NULL THEN
                   format('pg_temp.idgen_next_key(%L, %s, %I::bigint)', portal, number, c.col)
               WHEN k.method = 'rekey' THEN
                   idgen_plan.new_key_call(number, quote_ident(c.col), element <> c.base)
               ELSE format('%I::%s%s', c.col, (job.kind).type,
                           CASE WHEN element <> c.base THEN '[]' END) END,
           CASE WHEN stays_text THEN '::' || format_type(new_type, -1) END) AS value
    GROUP BY c.tbl, c.col, c.method, c.base, element, new_type, stays_text
$$;

-- Returns each table's ALTER COLUMN clauses. ALTER COLUMN TYPE keeps a column's place, indexes,
-- constraints, grants and comment, and fires no trigger. Every USING in one statement sees the old
-- row, so one pass also saves the old key.
CREATE FUNCTION idgen_plan.type_changes(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, changes text, rewrites boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH changes AS (
        SELECT c.tbl, c.attnum, c.base <> 'uuid'::regtype AND r.relkind = 'r' AS rewrites, concat(
            format('ALTER COLUMN %I TYPE ', c.col),
            format_type(new_type, CASE new_type WHEN c.type THEN atttypmod ELSE -1 END),
            CASE WHEN stays_text THEN ' COLLATE ' || attcollation::regcollation END,
            ' USING ' || value,
            CASE WHEN (SELECT bool_or(typnotnull) FROM pg_type
                       WHERE oid IN (SELECT idgen_plan.type_and_bases(c.type)))
                THEN format(', ALTER COLUMN %I SET NOT NULL', c.col) END) AS change
        FROM unnest(job.columns) AS c JOIN idgen_plan.new_values(job) USING (tbl, col)
        JOIN pg_class AS r ON r.oid = c.tbl
        JOIN pg_attribute AS a ON (attrelid, a.attnum) = (r.oid, c.attnum)
        -- A child table changes with its parent. A partition is detached by then.
        WHERE attinhcount = 0 OR relispartition
        UNION ALL
        SELECT member, 0, false, format('ALTER COLUMN %I TYPE %s USING %I',
            idgen_plan.old_key_name(key), key.base, key.col)
        FROM idgen_plan.replaced_keys(job) AS key, idgen_plan.partition_tree(key.tbl)
    )
    SELECT tbl, string_agg(change, ', ' ORDER BY attnum, change), bool_or(rewrites)
    FROM changes GROUP BY tbl
$$;

-- Returns steps that change types. A child table's own columns come before its parent's, which a
-- condition may read.
CREATE FUNCTION idgen_plan.alter_types(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step FROM (
        SELECT tbl, 0, idgen_plan.exclusive_step(
            format('ALTER TABLE %s %s', tbl, changes),
            CASE job.method
                WHEN 'widen' THEN 'Keeps the values, and makes room for larger ones.'
                WHEN 'rekey' THEN 'Puts the new keys in place.'
                ELSE 'Keeps the values.'
            END, rewrites)
        FROM idgen_plan.type_changes(job)
        WHERE tbl NOT IN (SELECT p.tbl FROM idgen_plan.changed_parents(job) AS p)
        UNION ALL
        SELECT * FROM idgen_plan.cursor_steps(job)
    ) AS steps (tbl, turn, step)
    ORDER BY idgen_plan.inheritance_depth(tbl) DESC, tbl::text, turn, step
$$;

-- Returns steps that gather statistics.
CREATE FUNCTION idgen_plan.analyze_relations(job idgen_plan.job, kinds "char"[])
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(format('ANALYZE %s', rel),
        'A change of type discards a column''s statistics.', 'SHARE UPDATE EXCLUSIVE')
    FROM unnest(job.row_types) JOIN pg_class ON oid = rel
    WHERE relkind = ANY (kinds) AND relispopulated AND NOT relispartition
    ORDER BY rel::text
$$;

-- Returns the step that sets the search path, if the type needs one. Views, checks and indexes are
-- parsed again from text, which names a type's operators without their schema. The session's own
-- path is kept in a placeholder setting meanwhile. It also stays on the path, for the functions
-- that a rewrite calls.
CREATE FUNCTION idgen_plan.search_path_step(kind idgen_plan.kind, widened boolean, is_local boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN widened THEN idgen_plan.step(format(
        'SELECT pg_catalog.set_config(''search_path'', pg_catalog.concat_ws('', '', %L, '
        'nullif(pg_catalog.set_config(''idgen_plan.search_path'', '
        'pg_catalog.current_setting(''search_path''), %2$s), '''')), %2$s)',
        'pg_catalog, ' || typnamespace::regnamespace, is_local::text),
        format('Lets views and checks find the operators of %s.', typname))
    ELSE idgen_plan.step(format(
        'SELECT pg_catalog.set_config(''search_path'', '
        'pg_catalog.current_setting(''idgen_plan.search_path''), %s)',
        is_local::text), 'Restores the search path.')
    END
    FROM pg_type WHERE oid = kind.type AND typnamespace <> 'pg_catalog'::regnamespace
$$;
