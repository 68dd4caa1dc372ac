-- A table's partitions, and their bounds.

-- Returns a table and its partitions.
CREATE FUNCTION idgen_plan.partition_tree(tbl regclass)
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

-- Returns a table, and its partitions or children at any depth.
CREATE FUNCTION idgen_plan.descendants(tbl regclass) RETURNS SETOF regclass
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
    WITH RECURSIVE tree (member) AS (
        SELECT tbl::oid UNION SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = member
    )
    SELECT member::regclass FROM tree
$$;

-- Returns how many generations of parents a table has.
CREATE FUNCTION idgen_plan.inheritance_depth(tbl oid) RETURNS integer
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH RECURSIVE parents (parent, depth) AS (
        SELECT tbl, 0
        UNION SELECT inhparent, depth + 1 FROM parents JOIN pg_inherits ON inhrelid = parent
    )
    SELECT max(depth) FROM parents
$$;

-- Returns a value that sorts as the partition bounds of one type do.
CREATE FUNCTION idgen_plan.sort_key(key text) RETURNS bytea
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT convert_to(CASE
        WHEN key = 'MINVALUE' OR key LIKE '-%' THEN ''
        WHEN key = 'MAXVALUE' THEN '~'
        ELSE lpad(key, 36, '0')
    END, 'UTF8')
$$;

-- Returns the bounds of each partition, NULL for the default one.
CREATE FUNCTION idgen_plan.partition_bounds(tbl regclass)
    RETURNS TABLE (partition regclass, low text, high text)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT c.oid::regclass, bounds[1], bounds[2]
    FROM pg_inherits AS i
    JOIN pg_class AS c ON c.oid = i.inhrelid,
    regexp_match(translate(pg_get_expr(c.relpartbound, c.oid), '''', ''),
                 '^FOR VALUES FROM \((.*)\) TO \((.*)\)$') AS bounds
    WHERE i.inhparent = tbl
$$;

-- Returns some tables and their partitions.
CREATE FUNCTION idgen_plan.with_partitions(tables regclass[]) RETURNS regclass[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY(SELECT DISTINCT member FROM unnest(tables) AS tbl, idgen_plan.partition_tree(tbl))
$$;
