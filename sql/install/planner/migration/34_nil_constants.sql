-- The indexes and checks that set a key beside a constant for "no key", as coalesce(parent, 0) and
-- CHECK (id > 0) do. If the constant lies below every stored key, a re-key puts the nil value in
-- its place, which lies below every new one.

-- Returns printed SQL in parts. A part that compares a column with a constant at or below zero has
-- an operator. One that coalesces the two has only the operands, and the column is still quoted.
CREATE FUNCTION idgen_plan.split_at_constants(printed text)
    RETURNS TABLE (place bigint, part text, col text, constant bigint, operator text,
                   is_reversed boolean)
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    WITH patterns (col, constant) AS (VALUES (
        format('(?:%1$s|\(%1$s\)::(?:integer|bigint))', '(?:[a-z_][a-z0-9_]*|(?:"[^"]*")+)'),
        format('(?:%1$s|\(%1$s\)::%2$s)', '(?:0|''(?:0|-\d+)''::(?:smallint|integer|bigint))',
               '(?:smallint|integer|bigint)')))
    SELECT place, found[1],
           regexp_replace(coalesce(found[2], found[4], found[9]), '^\((.*)\)::\w+$', '\1'),
           substring(coalesce(found[3], found[6], found[7]) FROM '-?\d+')::bigint,
           coalesce(found[5], found[8]), found[7] IS NOT NULL
    FROM patterns,
         format('COALESCE\((%1$s), (%2$s)\)|\((%1$s) (%3$s) (%2$s)\)|\((%2$s) (%3$s) (%1$s)\)',
                col, constant, '[<>]=?|=|<>') AS use,
         regexp_matches(printed, format('(%s|''[^'']*''|"[^"]*"|\w+|.)', use), 'g')
             WITH ORDINALITY AS parts (found, place)
$$;

-- Returns printed SQL with the nil value in place of the constants beside some columns. An operator
-- has its schema, because a concurrent build cannot set a search path.
CREATE FUNCTION idgen_plan.with_nil(printed text, columns name[], type regtype) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN columns IS NULL THEN printed ELSE (
        SELECT string_agg(CASE
            WHEN col IS NULL OR col NOT IN (SELECT quote_ident(unnest(columns))) THEN part
            ELSE format(CASE WHEN operator IS NULL THEN 'COALESCE(%s, %3$s)'
                            WHEN is_reversed THEN '(%3$s %2$s %1$s)' ELSE '(%s %s %s)' END,
                col, CASE WHEN is_uuid THEN operator
                    ELSE format('OPERATOR(%s.%s)', idgen_plan.extension_schema(), operator) END,
                format('%L::%s', CASE WHEN is_uuid THEN repeat('0', 32)::uuid::text
                                     ELSE repeat('0', 26) END, type))
            END, '' ORDER BY place)
        FROM idgen_plan.split_at_constants(printed),
             CAST(type = 'uuid'::regtype AS boolean) AS is_uuid) END
$$;

-- Returns the smallest stored key, but at most 1. NULL if the planner may not read them.
CREATE FUNCTION idgen_plan.smallest_key(key idgen_plan.key, OUT smallest bigint)
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF idgen_plan.can_read(key.tbl) THEN
        EXECUTE format('SELECT least(min(t.%I), 1) FROM %s',
                       key.col, idgen_plan.rows_for_extremes(key)) INTO smallest;
    END IF;
END
$$;

-- Returns the indexes and checks that keep their meaning with the nil value, and the columns beside
-- which they get it. Two constants that stand in for NULL would become equal. An expression in an
-- index other than a B-tree may have no operator class for the new type.
CREATE FUNCTION idgen_plan.nil_objects(job idgen_plan.job)
    RETURNS TABLE (catalog regclass, object oid, tbl regclass, columns name[], definition text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH rekeyed AS MATERIALIZED (
        SELECT tbl, col, key FROM unnest(job.columns) AS c JOIN unnest(job.links) USING (tbl, col)
        WHERE method = 'rekey' AND new_type = (job.kind).type
    ), objects (catalog, object, tbl, printed) AS MATERIALIZED (
        SELECT tableoid::regclass, oid, conrelid::regclass, pg_get_constraintdef(oid)
        FROM pg_constraint
        WHERE conrelid IN (SELECT tbl::oid FROM rekeyed) AND contype = 'c'
            AND idgen_plan.tag_of(conname) IS NULL
        UNION ALL
        SELECT i.tableoid, oid, indrelid, pg_get_indexdef(oid)
        FROM pg_index JOIN pg_class AS i ON oid = indexrelid
        WHERE indrelid IN (SELECT tbl::oid FROM rekeyed) AND NOT indisexclusion
            AND CASE WHEN indexprs IS NULL THEN indpred IS NOT NULL
                ELSE relam = (SELECT oid FROM pg_am WHERE amname = 'btree') END
    ), constants AS MATERIALIZED (
        SELECT * FROM objects, idgen_plan.split_at_constants(printed) WHERE col IS NOT NULL
    ), uses AS MATERIALIZED (
        SELECT catalog, object, c.tbl, printed, r.col, key, constant, operator
        FROM constants AS c JOIN rekeyed AS r ON (r.tbl, quote_ident(r.col)) = (c.tbl, c.col)
    ), keys (key, smallest) AS MATERIALIZED (
        SELECT number, idgen_plan.smallest_key(k) FROM unnest(job.keys) AS k
        WHERE number IN (SELECT key FROM uses)
    )
    SELECT catalog, object, tbl, array_agg(col),
           idgen_plan.with_nil(printed, array_agg(col), (job.kind).type)
    FROM uses JOIN keys USING (key)
    GROUP BY catalog, object, tbl, printed
    HAVING bool_and((constant < smallest) IS TRUE)
        AND count(DISTINCT constant) FILTER (WHERE operator IS NULL) <= 1
$$;

-- Returns the indexes among those.
CREATE FUNCTION idgen_plan.nil_indexes(job idgen_plan.job) RETURNS oid[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY(
        SELECT object FROM idgen_plan.nil_objects(job) WHERE catalog = 'pg_class'::regclass)
$$;

-- Returns warnings of the unique indexes that an ON CONFLICT clause will no longer find.
CREATE FUNCTION idgen_plan.nil_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('unique index %s will have the nil value of type %s in place of an integer',
                  object::regclass, (job.kind).type),
           format('An ON CONFLICT clause must use the new expression. The index will be: %s',
                  definition)
    FROM idgen_plan.nil_objects(job) JOIN pg_index ON indexrelid = object
    JOIN pg_class AS i ON (i.tableoid, i.oid) = (catalog, object)
    WHERE indisunique AND NOT relispartition
$$;

-- Returns steps that drop those indexes and checks. A partition is detached by then, and has its
-- own. A child table's check goes with its parent's, unless the child declares it too.
CREATE FUNCTION idgen_plan.drop_nil_objects(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        idgen_plan.drop_index_or_constraint(catalog, object), 'Created again below.')
    FROM idgen_plan.nil_objects(job) JOIN pg_class AS t ON t.oid = tbl
    LEFT JOIN pg_constraint AS k ON (k.tableoid, k.oid) = (catalog, object)
    WHERE relispartition OR conislocal IS NOT FALSE
    ORDER BY idgen_plan.inheritance_depth(tbl), catalog, object
$$;

-- Returns steps that create them with the nil value. A child's own check comes before its parent's,
-- which then adopts it.
CREATE FUNCTION idgen_plan.create_nil_objects(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step
    FROM idgen_plan.nil_objects(job) JOIN pg_class AS t ON t.oid = tbl
    LEFT JOIN pg_constraint AS k ON (k.tableoid, k.oid) = (catalog, object),
    LATERAL (
        SELECT 1, idgen_plan.step(definition, 'As it was, with the nil value.', 'SHARE')
        WHERE k.oid IS NULL
        UNION ALL
        SELECT 1, idgen_plan.exclusive_step(
            format('ALTER TABLE %s ADD CONSTRAINT %I %s', tbl, conname, definition),
            'As it was, with the nil value.')
        WHERE k.oid IS NOT NULL AND (relispartition OR conislocal)
        UNION ALL
        SELECT 2, idgen_plan.restore_comments(catalog, object)
    ) AS steps (place, step)
    ORDER BY place, idgen_plan.inheritance_depth(tbl) DESC, catalog, object
$$;
