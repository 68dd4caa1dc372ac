-- The steps that change the columns' type.

-- Returns the expression for a changing column's new value.
CREATE FUNCTION idgen_plan.new_value(job idgen_plan.job, col name) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format(CASE job.method WHEN 'rekey' THEN 'pg_temp.idgen_new_key(%I)' ELSE '%I::%s' END,
                  col, (job.kind).type)
$$;

-- Returns each table's ALTER COLUMN clauses. ALTER COLUMN TYPE keeps a column's place, indexes,
-- constraints, grants and comment, and fires no trigger. Every USING in one statement sees the old
-- row, so one pass also saves the old key.
CREATE FUNCTION idgen_plan.type_changes(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, changes text, rewrites boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH changes AS (
        SELECT c.tbl, c.attnum, c.base <> 'uuid'::regtype AND r.relkind = 'r' AS rewrites,
               format('ALTER COLUMN %I TYPE %s USING %s',
                      c.col, (job.kind).type, idgen_plan.new_value(job, c.col))
               || CASE WHEN (SELECT bool_or(typnotnull) FROM pg_type
                             WHERE oid IN (SELECT idgen_plan.type_and_bases(c.type)))
                       THEN format(', ALTER COLUMN %I SET NOT NULL', c.col) ELSE '' END AS change
        FROM unnest(job.columns) AS c JOIN pg_class AS r ON r.oid = c.tbl
        UNION ALL
        SELECT member, 0, false, format('ALTER COLUMN %I TYPE %s USING %I',
            idgen_plan.old_key_name(job.key), (job.key).base, (job.key).col)
        FROM idgen_plan.partition_tree((job.key).tbl) WHERE job.method = 'rekey'
    )
    SELECT tbl, string_agg(change, ', ' ORDER BY attnum), bool_or(rewrites) FROM changes
    GROUP BY tbl
$$;

-- Returns steps that change types.
CREATE FUNCTION idgen_plan.alter_types(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE %s %s', tbl, changes),
        CASE job.method
            WHEN 'widen' THEN 'Keeps the values, and makes room for Snowflakes.'
            WHEN 'rekey' THEN 'Puts the new keys in place.'
            ELSE 'Keeps the values.'
        END, rewrites)
    FROM idgen_plan.type_changes(job)
    WHERE tbl NOT IN (SELECT p.tbl FROM idgen_plan.changed_parents(job) AS p)
    ORDER BY tbl <> (job.key).tbl, tbl::text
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
