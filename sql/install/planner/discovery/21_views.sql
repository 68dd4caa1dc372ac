-- What the joins in views say of references.
--
-- The planner reads each view's rule as the server stores it, a tree of nodes. Unlike the printed
-- view, that says exactly which column a name stands for, and it can be read with no lock.

-- A node of a view's rule. Nodes are numbered from 1, each just before its first child. `fields` is
-- its text without its children. `queries` has the queries that it is in, the nearest first.
CREATE TYPE idgen_plan.rule_node AS (
    view oid, node integer, parent integer, kind text, fields text, queries integer[]);

-- Returns the nodes of a view's rule. A brace in a name has a backslash before it.
CREATE FUNCTION idgen_plan.rule_nodes(view oid)
    RETURNS SETOF idgen_plan.rule_node LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    pieces constant text[] := (
        SELECT string_to_array(replace(regexp_replace(ev_action, '\\.', '_', 'g'), '}', '{}'), '{')
        FROM pg_rewrite WHERE (ev_class, rulename) = (view, '_RETURN'));
    piece text;
    count integer := 0;
    depth integer := 0;
    nodes integer[];
    texts text[];
    queries integer[] := '{}';
BEGIN
    FOREACH piece IN ARRAY coalesce(pieces[2:], '{}') LOOP
        IF starts_with(piece, '}') THEN
            IF nodes[depth] = queries[1] THEN queries := queries[2:]; END IF;
            RETURN NEXT ROW(view, nodes[depth], nodes[depth - 1], split_part(texts[depth], ' ', 1),
                            texts[depth], queries);
            depth := depth - 1;
            texts[depth] := texts[depth] || piece;
        ELSE
            count := count + 1;
            depth := depth + 1;
            nodes[depth] := count;
            texts[depth] := piece;
            IF starts_with(piece, 'QUERY ') THEN queries := count || queries; END IF;
        END IF;
    END LOOP;
END
$$;

-- Returns the value of a node's field, or NULL if it has none.
CREATE FUNCTION idgen_plan.node_field(fields text, name text) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT nullif(split_part(split_part(fields, ' :' || name || ' ', 2), ' ', 1), '')
$$;

-- Returns the pairs of table columns that some views compare for equality. The views that they read
-- must be among them.
--
-- Each side of a comparison is followed along *edges*, through casts, subqueries and other views.
-- An edge leads from a node, or from its column `col` alone, to a node and a column of that. A NULL
-- `to_col` keeps the column. Node 1 is a view's whole query, and so also stands for a table. A side
-- counts if it leads to just one table column, which the branches of a UNION may not.
CREATE FUNCTION idgen_plan.compared_columns(views oid[])
    RETURNS TABLE (view regclass, tbl regclass, col name, other_tbl regclass, other_col name)
    LANGUAGE sql STABLE PARALLEL SAFE SET enable_nestloop = off AS $$
    WITH RECURSIVE nodes AS MATERIALIZED (
        SELECT n.*, min(node) FILTER (WHERE kind = 'QUERY')
                        OVER (PARTITION BY view ORDER BY node DESC) AS next_query,
               row_number() OVER (PARTITION BY view, parent ORDER BY node)::integer AS place
        FROM unnest(views) AS v, idgen_plan.rule_nodes(v) AS n WHERE kind <> 'ALIAS'
    ), sources AS MATERIALIZED (
        SELECT *, row_number() OVER (PARTITION BY view, parent ORDER BY node)::integer AS number
        FROM nodes WHERE kind IN ('RTE', 'RANGETBLENTRY')
    ), unions AS MATERIALIZED (
        SELECT DISTINCT view, parent FROM nodes WHERE kind = 'SETOPERATIONSTMT'
    ), edges (rel, node, col, to_rel, to_node, to_col) AS MATERIALIZED (
        SELECT view, v.node, NULL::integer, view, s.node,
               idgen_plan.node_field(v.fields, 'varattno')::integer
        FROM (SELECT * FROM nodes WHERE kind = 'VAR' OFFSET 0) AS v JOIN sources AS s USING (view)
        WHERE s.parent = v.queries[idgen_plan.node_field(v.fields, 'varlevelsup')::integer + 1]
            AND s.number = idgen_plan.node_field(v.fields, 'varno')::integer
        UNION ALL
        -- The right side of IN, and a subquery that gives one value or an array.
        SELECT view, node, NULL, view, next_query,
               coalesce(idgen_plan.node_field(fields, 'paramid')::integer, 1)
        FROM nodes WHERE kind = 'PARAM' OR fields ~ '^SUBLINK :subLinkType [46] '
        UNION ALL
        SELECT view, node, NULL, view, node + 1, NULL FROM nodes
        WHERE kind IN ('RELABELTYPE', 'COERCEVIAIO', 'COERCETODOMAIN', 'ARRAYCOERCEEXPR')
            OR kind = 'FUNCEXPR' AND idgen_plan.node_field(fields, 'funcformat') IN ('1', '2')
        UNION ALL
        SELECT view, parent, idgen_plan.node_field(fields, 'resno')::integer, view, node + 1, NULL
        FROM nodes WHERE kind = 'TARGETENTRY'
        UNION ALL
        SELECT view, parent, NULL, view, node, NULL FROM sources JOIN unions USING (view, parent)
        UNION ALL
        SELECT view, node, NULL, idgen_plan.node_field(fields, 'relid')::oid, 1, NULL
        FROM sources WHERE fields LIKE '% :rtekind 0 %'
        UNION ALL
        SELECT view, node, NULL, view, next_query, NULL
        FROM sources WHERE fields LIKE '% :subquery %'
        UNION ALL
        SELECT view, s.node, NULL, view, c.next_query, NULL
        FROM sources AS s JOIN nodes AS c USING (view)
        WHERE c.kind = 'COMMONTABLEEXPR'
            AND c.parent = s.queries[idgen_plan.node_field(s.fields, 'ctelevelsup')::integer + 1]
            AND idgen_plan.node_field(c.fields, 'ctename')
                = idgen_plan.node_field(s.fields, 'ctename')
        UNION ALL
        -- The columns of a join, and from PostgreSQL 18 those of GROUP BY.
        SELECT view, s.node, c.place, view, c.node, NULL
        FROM sources AS s JOIN nodes AS c USING (view)
        WHERE c.parent = s.node AND s.fields ~ ' :(joinaliasvars|groupexprs) '
    ), followed (view, comparison, side, rel, node, col) AS (
        SELECT view, e.node, side.place, view, side.node, 0
        FROM nodes AS e JOIN nodes AS side USING (view)
        WHERE side.parent = e.node AND e.kind IN ('OPEXPR', 'SCALARARRAYOPEXPR', 'DISTINCTEXPR')
            AND idgen_plan.node_field(e.fields, 'opno')
                IN (SELECT oid::text FROM pg_operator WHERE oprname = '=')
        UNION
        SELECT view, comparison, side, to_rel, to_node, coalesce(to_col, f.col)
        FROM followed AS f JOIN edges AS e USING (rel, node) WHERE coalesce(e.col, f.col) = f.col
    ), sides AS MATERIALIZED (
        SELECT view, comparison, side, min(rel)::regclass AS tbl, min(attname)::name AS col
        FROM followed JOIN pg_attribute ON (attrelid, attnum) = (rel, col)
        WHERE node = 1 AND rel NOT IN (SELECT unnest(views))
        GROUP BY view, comparison, side HAVING count(*) = 1
    )
    SELECT DISTINCT view::regclass, a.tbl, a.col, b.tbl, b.col
    FROM sides AS a JOIN sides AS b USING (view, comparison) WHERE (a.tbl, a.col) <> (b.tbl, b.col)
$$;

-- Returns the clues from the views that lead to some links' columns, and from those that they read.
CREATE FUNCTION idgen_plan.view_clues(links idgen_plan.link[]) RETURNS idgen_plan.clue[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE uses AS MATERIALIZED (
        SELECT view, used, array_agg(attnum) AS attnums FROM idgen_plan.view_dependencies()
        GROUP BY view, used
    ), above (view) AS (
        SELECT view FROM unnest(links) JOIN pg_attribute ON (attrelid, attname) = (tbl::oid, col)
        JOIN uses ON used = attrelid AND attnum = ANY (attnums)
        UNION SELECT uses.view FROM above JOIN uses ON used = above.view
    ), below (view) AS (
        TABLE above
        UNION SELECT used FROM below JOIN uses USING (view)
              JOIN pg_class ON oid = used AND relkind IN ('v', 'm')
    )
    SELECT array_agg(ROW(tbl, col, other_tbl, other_col, 0,
                         format('view %s joins it to the key', view))::idgen_plan.clue)
    FROM idgen_plan.compared_columns(ARRAY(TABLE below))
$$;
