-- What the joins in views say of references.

-- Returns the pairs of columns that a part of a view compares for equality. As the server prints a
-- view, each column of a join stands behind its table's name or alias.
CREATE FUNCTION idgen_plan.joined_columns(view regclass, printed text) RETURNS SETOF idgen_plan.clue
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH source AS MATERIALIZED (
        SELECT name, format('%s\.%1$s', name) AS dotted
        FROM concat('(?:[\w$]+|(?:"[^"]*")+)') AS name
    ), aliases AS MATERIALIZED (
        SELECT found[1] AS tbl, found[2] AS alias
        FROM source, regexp_matches(printed, format('(%s) (%s)', dotted, name), 'g') AS found
    ), used AS MATERIALIZED (
        SELECT DISTINCT t.oid::regclass AS tbl, attname AS col, alias
        FROM pg_rewrite AS r JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
        JOIN pg_class AS t ON (t.tableoid, t.oid) = (refclassid, refobjid)
        JOIN pg_attribute ON (attrelid, attnum) = (t.oid, refobjsubid),
        LATERAL (SELECT quote_ident(relname) UNION ALL
                 SELECT alias FROM aliases WHERE tbl = t.oid::regclass::text) AS names (alias)
        WHERE ev_class = view
    ), pairs AS (
        SELECT a.tbl, a.col, b.tbl AS other_tbl, b.col AS other_col
        FROM source, regexp_matches(printed, format(
                 '\((%1$s)(?:\)::[a-z ]+)? (?:= (?:ANY \()?|IN \( SELECT )\(?(%1$s)[)\n]', dotted),
                 'g') AS found
        JOIN used AS a ON found[1] = format('%s.%I', a.alias, a.col)
        JOIN used AS b ON found[2] = format('%s.%I', b.alias, b.col)
        UNION
        SELECT a.tbl, a.col, b.tbl, b.col
        FROM source, regexp_matches(printed, ' USING \(([^)]*)\)', 'g') AS found
        JOIN used AS a ON quote_ident(a.col) = ANY (string_to_array(found[1], ', '))
        JOIN used AS b ON b.col = a.col AND b.tbl > a.tbl
    )
    SELECT *, 0, format('view %s joins it to the key', view)
    FROM (TABLE pairs UNION SELECT other_tbl, other_col, tbl, col FROM pairs) AS both_ways
$$;

-- Returns the clues from the views that use some links' columns. Two branches of a UNION may give
-- one alias to different tables.
CREATE FUNCTION idgen_plan.view_clues(links idgen_plan.link[]) RETURNS idgen_plan.clue[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT array_agg(clue)
    FROM (SELECT DISTINCT view FROM idgen_plan.view_dependencies() AS d
          JOIN pg_attribute AS a ON (attrelid, a.attnum) = (used, d.attnum)
          JOIN unnest(links) ON (tbl::oid, col) = (used, attname)) AS views,
         regexp_split_to_table(pg_get_viewdef(view), '\n *(UNION|INTERSECT|EXCEPT)\M') AS branch,
         idgen_plan.joined_columns(view::regclass, branch) AS clue
$$;
