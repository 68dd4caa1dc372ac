-- What the joins in views say of references.

-- Returns the outputs of a view's query and of its subqueries, and the column that each passes on,
-- if any. The server notes that in the view's rule. The view's own come after its subqueries'.
CREATE FUNCTION idgen_plan.view_outputs(view regclass)
    RETURNS TABLE (output text, is_own boolean, rel regclass, col name)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT output, own.attnum IS NOT NULL AND place = max(place) OVER (PARTITION BY own.attnum),
           origin.attrelid::regclass, origin.attname
    FROM pg_rewrite,
    regexp_matches(ev_action::text, ' :resno (\d+) :resname ((?:\\.|[^ \\])+) :ressortgroupref \d+'
        ' :resorigtbl (\d+) :resorigcol (\d+)', 'g') WITH ORDINALITY AS entries (found, place)
    CROSS JOIN regexp_replace(found[2], '\\(.)', '\1', 'g') AS output
    LEFT JOIN pg_attribute AS own
        ON (own.attrelid, own.attnum, own.attname) = (view, found[1]::integer, output)
    LEFT JOIN pg_attribute AS origin
        ON (origin.attrelid, origin.attnum) = (found[3]::oid, found[4]::integer)
    WHERE (ev_class, rulename) = (view, '_RETURN')
$$;

-- Returns the table's column that a column is, or passes on through views. There may be none.
CREATE FUNCTION idgen_plan.column_origin(rel regclass, col name)
    RETURNS TABLE (tbl regclass, col name) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE chain (rel, col) AS (
        SELECT $1, $2
        UNION
        SELECT o.rel, o.col FROM chain AS c, idgen_plan.view_outputs(c.rel) AS o
        WHERE is_own AND output = c.col
    )
    SELECT c.* FROM chain AS c JOIN pg_class ON oid = c.rel WHERE relkind NOT IN ('v', 'm')
$$;

-- Returns the pairs of columns that a part of a view compares for equality. As the server prints a
-- view, each column of a join stands behind its table's name or alias, and only a WITH query's name
-- has no schema. A subquery's column counts if all outputs of that name have one origin.
CREATE FUNCTION idgen_plan.joined_columns(view regclass, printed text) RETURNS SETOF idgen_plan.clue
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH source AS MATERIALIZED (
        SELECT name, format('%s\.%1$s', name) AS dotted
        FROM concat('(?:[\w$]+|(?:"[^"]*")+)') AS name
    ), aliases AS MATERIALIZED (
        SELECT found[1] AS tbl, found[2] AS alias
        FROM source, regexp_matches(printed, format('(%s) (%s)', dotted, name), 'g') AS found
    ), stored AS MATERIALIZED (
        SELECT DISTINCT alias, attname::text AS shown, t.oid::regclass AS rel, attname AS col
        FROM pg_rewrite AS r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
        JOIN pg_class AS t ON (t.tableoid, t.oid) = (refclassid, refobjid)
        JOIN pg_attribute ON (attrelid, attnum) = (t.oid, refobjsubid),
        LATERAL (SELECT quote_ident(relname) UNION ALL
                 SELECT alias FROM aliases WHERE tbl = t.oid::regclass::text) AS names (alias)
        WHERE ev_class = view
    ), subqueries (alias) AS (
        SELECT DISTINCT unnest(found) FROM source, regexp_matches(printed, format(
            '(?:(?:FROM |JOIN |,\n *)\(*(%1$s)|\))(?: (%1$s))?(?![\w$".(])', name), 'g') AS found
    ), outputs AS (
        SELECT output, rel, col, count(*) OVER (PARTITION BY output) AS origins
        FROM idgen_plan.view_outputs(view) WHERE NOT is_own GROUP BY output, rel, col
    ), traced AS MATERIALIZED (
        SELECT output, o.* FROM outputs, idgen_plan.column_origin(rel, col) AS o WHERE origins = 1
    ), used AS MATERIALIZED (
        SELECT alias, shown, o.* FROM stored, idgen_plan.column_origin(rel, col) AS o
        UNION ALL
        SELECT * FROM subqueries, traced WHERE alias NOT IN (SELECT alias FROM aliases)
    ), pairs AS (
        SELECT a.tbl, a.col, b.tbl AS other_tbl, b.col AS other_col
        FROM source, regexp_matches(printed, format(
                 '\((%1$s)(?:\)::[a-z ]+)? (?:= (?:ANY \()?|IN \( SELECT )\(?(%1$s)[)\n]', dotted),
                 'g') AS found
        JOIN used AS a ON found[1] = format('%s.%I', a.alias, a.shown)
        JOIN used AS b ON found[2] = format('%s.%I', b.alias, b.shown)
        UNION
        SELECT a.tbl, a.col, b.tbl, b.col
        FROM source, regexp_matches(printed, ' USING \(([^)]*)\)', 'g') AS found
        JOIN used AS a ON quote_ident(a.shown) = ANY (string_to_array(found[1], ', '))
        JOIN used AS b ON b.shown = a.shown AND b.tbl > a.tbl
    )
    SELECT *, 0, format('view %s joins it to the key', view)
    FROM (TABLE pairs UNION SELECT other_tbl, other_col, tbl, col FROM pairs) AS both_ways
$$;

-- Returns the clues from the views that lead to some links' columns. Two branches of a UNION may
-- give one alias to different tables.
CREATE FUNCTION idgen_plan.view_clues(links idgen_plan.link[]) RETURNS idgen_plan.clue[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT array_agg(clue)
    FROM (SELECT array_agg(DISTINCT view::regclass) FROM idgen_plan.view_dependencies() AS d
          JOIN pg_attribute AS a ON (attrelid, a.attnum) = (used, d.attnum)
          JOIN unnest(links) ON (tbl::oid, col) = (used, attname)) AS nearest (views),
         LATERAL (SELECT unnest(views)
                  UNION SELECT unnest(idgen_plan.dependent_views('{}', views))) AS found (view),
         regexp_split_to_table(pg_get_viewdef(view), '\n *(UNION|INTERSECT|EXCEPT)\M') AS branch,
         idgen_plan.joined_columns(view, branch) AS clue
$$;
