-- Finding the references that no foreign key and no spec declares. The numbers in brackets are
-- those of this folder's files.
--
-- 1. List the columns (10), and keep those that the job would leave stale or too narrow.
-- 2. If one is half of a polymorphic pair, the other half says which keys it holds (31).
-- 3. For the rest, gather *clues* from names (20) and from the joins in views (21). A sample of a
--    column's values (30) then bears a clue out, or weakens it.
-- 4. A column with no clue, whose name ends in "id", is judged by its values alone.
--
-- The result is *guesses*. A likely one stops a plan or goes into a draft (50). The others are mere
-- possibilities, which make one warning. The same evidence can speak against a spec (45).

-- A guess that a column holds the key of that number.
CREATE TYPE idgen_plan.guess AS (
    tbl regclass, col name, key integer, conditions jsonb, is_likely boolean, why text);

-- Returns whether a column that held a key would be left stale or too narrow, or of another type.
CREATE FUNCTION idgen_plan.is_at_risk(c idgen_plan.user_column, method text, kind idgen_plan.kind)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN method = 'keep' OR c.element = kind.type THEN false
        WHEN method = 'convert' THEN c.element = ANY (kind.converts)
        WHEN idgen_plan.is_text(c.element)
            THEN method = 'rekey' OR idgen_plan.is_too_short(c.tbl, c.attnum, kind.type)
        ELSE idgen_plan.is_integer(c.element) OR c.element = 'numeric'::regtype END
$$;

-- Returns a job's links, and those that its likely clues would add. So a reference to a table whose
-- own key is a guess is found at once, and not after the user has accepted that guess.
CREATE FUNCTION idgen_plan.supposed_links(job idgen_plan.job, clues idgen_plan.clue[])
    RETURNS idgen_plan.link[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    links idgen_plan.link[] := ARRAY(SELECT l FROM unnest(job.links) AS l WHERE conditions IS NULL);
    added idgen_plan.link[];
BEGIN
    LOOP
        added := ARRAY(
            SELECT ROW(c.tbl, c.col, key, NULL, false)::idgen_plan.link
            FROM unnest(clues) AS c
            JOIN unnest(links) AS l ON (l.tbl, l.col) = (target_tbl, target_col)
            WHERE rank IS NOT NULL AND (c.tbl, c.col) IN (
                SELECT target_tbl, target_col FROM unnest(clues)
                EXCEPT SELECT tbl, col FROM unnest(links || job.links)
                EXCEPT SELECT tbl, col FROM idgen_plan.listed_references(job.spec, 'ignore')));
        EXIT WHEN added = '{}';
        links := links || ARRAY(SELECT idgen_plan.follow_links(added));
    END LOOP;
    RETURN links;
END
$$;

-- Returns the guesses for columns that hold one key in all their rows. `clues` are about `holders`.
--
-- A real reference may have many orphans, so its values count against it only if nine in ten name
-- no row. Text holds all kinds of things, so it needs values that fit to be likely. Small numbers
-- fit any serial key, so values alone make a column likely only if they are all above 10,000.
CREATE FUNCTION idgen_plan.plain_guesses(
    job idgen_plan.job, links idgen_plan.link[], holders idgen_plan.user_column[],
    clues idgen_plan.clue[])
    RETURNS SETOF idgen_plan.guess LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH clued AS MATERIALIZED (
        SELECT DISTINCT ON (tbl, col, key) tbl, col, key, rank, why
        FROM unnest(clues)
        JOIN unnest(links) AS l (target_tbl, target_col) USING (target_tbl, target_col)
        ORDER BY tbl, col, key, rank, why
    ), wanted AS MATERIALIZED (
        SELECT h, tbl, col, (tbl, col) NOT IN (SELECT tbl, col FROM unnest(clues)) AS has_no_clue
        FROM unnest(holders) AS h
        WHERE (tbl, col) IN (SELECT tbl, col FROM clued)
            OR (tbl, col) NOT IN (SELECT tbl, col FROM unnest(clues)) AND words ~ '_ids?$'
                AND NOT is_generated
    ), tables AS MATERIALIZED (
        SELECT tbl, idgen_plan.readable_pages(tbl) AS pages
        FROM (SELECT DISTINCT tbl FROM wanted) AS t
    ), samples AS MATERIALIZED (
        SELECT w.*, CASE WHEN (h).can_follow AND pages > 0 AND job.method <> 'convert'
            THEN nullif(idgen_plan.sample_values(h, pages), '{}') END AS sample
        FROM wanted AS w JOIN tables USING (tbl)
    ), searchable AS MATERIALIZED (
        SELECT number, tbl, col, method, (idgen_plan.value_range(tbl, col)).high
        FROM unnest(job.keys)
        WHERE CASE WHEN method IN ('widen', 'rekey')
                       AND EXISTS (SELECT FROM samples WHERE sample IS NOT NULL)
            THEN idgen_plan.can_search(tbl, col) END
    ), judged AS MATERIALIZED (
        SELECT c.*, h, k.method,
               idgen_plan.count_found(s.tbl, s.col, sample) * 10 >= cardinality(sample) AS fits
        FROM clued AS c JOIN samples USING (tbl, col) JOIN unnest(job.keys) AS k ON k.number = key
        LEFT JOIN searchable AS s ON s.number = key
        WHERE idgen_plan.is_at_risk(h, k.method, job.kind)
    )
    SELECT tbl, col, key, NULL::jsonb,
           rank IS NOT NULL AND (h).can_follow AND (method <> 'convert' OR rank = 0)
               AND coalesce(fits OR rank = 0, NOT idgen_plan.is_text((h).element)),
           why || CASE WHEN fits THEN ', and its values are keys' ELSE '' END
    FROM judged
    -- Text whose name ends in "ids" may be a list.
    WHERE coalesce(fits, (h).words ~ '(id|fk|key)$') OR (h).words ~ 'ids$' OR rank = 0
        OR NOT idgen_plan.is_text((h).element) AND (rank IS NOT NULL OR fits IS NULL)
    UNION ALL
    SELECT s.tbl, s.col, number, NULL, 10000 < ALL (sample) AND cardinality(sample) >= 3,
           'its values are keys'
    FROM samples AS s,
    LATERAL (
        SELECT number FROM (
            SELECT * FROM searchable
            WHERE high >= ALL (sample) AND idgen_plan.is_at_risk(h, method, job.kind)
            ORDER BY high, number LIMIT 5) AS nearest
        WHERE idgen_plan.count_found(tbl, col, sample) = cardinality(sample) LIMIT 1) AS fitting
    WHERE has_no_clue AND sample IS NOT NULL
$$;

-- Returns the guesses that a job's spec has not settled. `columns` is user_columns(), and `clues`
-- has those from names and from views. only_declared leaves out the columns that the spec does not
-- declare for any rows.
CREATE FUNCTION idgen_plan.guesses(
    job idgen_plan.job, columns idgen_plan.user_column[], clues idgen_plan.clue[],
    only_declared boolean DEFAULT false)
    RETURNS SETOF idgen_plan.guess LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH settled AS MATERIALIZED (
        -- A wider column is wide enough for every key.
        SELECT tbl, col, CASE WHEN job.method <> 'widen' THEN conditions END AS conditions
        FROM unnest(job.links)
        UNION ALL
        SELECT * FROM idgen_plan.listed_references(job.spec, 'ignore')
    ), methods AS MATERIALIZED (
        SELECT DISTINCT method FROM unnest(job.keys)
    ), holders AS MATERIALIZED (
        SELECT c AS holder, tbl, col FROM unnest(columns) AS c
        WHERE NOT has_foreign_key
            AND (NOT only_declared OR (tbl, col) IN (SELECT tbl, col FROM unnest(job.declared)))
            AND (tbl, col) NOT IN (SELECT tbl, col FROM settled WHERE conditions IS NULL)
            AND EXISTS (SELECT FROM methods WHERE idgen_plan.is_at_risk(c, method, job.kind))
    ), supposed AS MATERIALIZED (
        SELECT idgen_plan.supposed_links(job, clues) AS links
    ), pairs AS MATERIALIZED (
        SELECT * FROM idgen_plan.pair_targets(
            columns, ARRAY(SELECT holder FROM holders), job.links)
    ), kept AS MATERIALIZED (
        -- Beside a selector, owner_id need be no person. But item_id may well be an item.
        SELECT tbl, col, target_tbl, target_col,
               CASE WHEN rank <= 1 OR is_told IS NULL THEN rank END AS rank, why
        FROM unnest(clues) AS c
        LEFT JOIN (SELECT tbl, col, every(target_tbl IS NOT NULL) AS is_told FROM pairs
                   GROUP BY tbl, col) AS p USING (tbl, col)
        WHERE rank <= 1 OR is_told IS NOT TRUE
    ), selected AS MATERIALIZED (
        SELECT p.tbl, p.col, key, jsonb_build_object(selector, value) AS conditions,
               method <> 'convert' AS is_likely,
               format('its rows where %I is %L name the table', selector, value) AS why
        FROM pairs AS p JOIN holders USING (tbl, col)
        JOIN (SELECT DISTINCT tbl, col, key FROM supposed, unnest(links)) AS l
            ON (l.tbl, l.col) = (target_tbl, target_col)
        JOIN unnest(job.keys) AS k ON number = key
        WHERE idgen_plan.is_at_risk(holder, method, job.kind)
    ), guesses AS (
        TABLE selected
        UNION ALL
        -- If its own policies hide a table's rows from the caller, only the user can tell.
        SELECT DISTINCT p.tbl, p.col, number, NULL::jsonb, is_hidden AND method <> 'convert',
               format(CASE WHEN is_hidden THEN 'row security hides which tables %I names'
                          ELSE '%I may name any table' END, selector)
        FROM pairs AS p JOIN holders USING (tbl, col)
        JOIN unnest(job.keys) AS k ON is_hidden OR number = (
            SELECT min(number) FROM unnest(job.keys) WHERE method = job.method)
        WHERE is_open AND idgen_plan.is_at_risk(holder, method, job.kind)
        UNION ALL
        SELECT g.*
        FROM supposed, idgen_plan.plain_guesses(job, links,
            ARRAY(SELECT holder FROM holders
                  WHERE (tbl, col) NOT IN (SELECT tbl, col FROM settled)
                      AND ((tbl, col) NOT IN (SELECT tbl, col FROM pairs)
                           OR (tbl, col) IN (SELECT tbl, col FROM kept))),
            ARRAY(SELECT ROW(k.*)::idgen_plan.clue FROM kept AS k)) AS g
        WHERE (tbl, col, key) NOT IN (SELECT tbl, col, key FROM selected)
    )
    SELECT * FROM guesses AS g
    WHERE NOT EXISTS (
        SELECT FROM settled AS s
        WHERE (s.tbl, s.col) = (g.tbl, g.col)
            AND idgen_plan.conditions_overlap(s.conditions, g.conditions))
$$;
