-- New keys in the order in which a rewrite needs them.
--
-- To look a key up in the map runs a query, which costs more than all else that is done for a row.
-- So before a table is rewritten, one join puts each column's new keys in a cursor, in the order of
-- the table's rows. The order only saves time: each new key comes with its old one, and a row that
-- meets another's is looked up.

-- Returns the cursors: one for each key that an integer column holds.
CREATE FUNCTION idgen_plan.key_cursors(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, col name, key integer, portal text, old_key text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, col, key, concat_ws('_', 'idgen', tbl::oid, c.attnum, key),
           format('CASE WHEN %s THEN %I END',
                  string_agg(idgen_plan.link_condition(tbl, conditions), ' OR '
                             ORDER BY conditions), col)
    FROM unnest(job.columns) AS c JOIN unnest(job.links) USING (tbl, col)
    JOIN pg_class AS t ON t.oid = tbl
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (t.oid, c.attnum)
    WHERE method = 'rekey' AND idgen_plan.is_integer(base) AND relkind = 'r'
        AND (attinhcount = 0 OR relispartition) AND idgen_plan.can_read(tbl)
    GROUP BY tbl, col, c.attnum, key
$$;

-- Returns steps that create the functions which fill and read a cursor.
--
-- The numbering must come from a plain scan of the table. A large table's scan starts where the
-- last one did, so the rewrite then has the same order. The first row is there to be skipped: that
-- runs the function to its end, and ALTER TABLE would refuse a table that is still being read.
CREATE FUNCTION idgen_plan.make_cursor_functions(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_plan.step(format(
        'CREATE FUNCTION pg_temp.idgen_list_keys(number integer, tbl regclass, expression text) '
        'RETURNS TABLE (old_key bigint, new_key %s) LANGUAGE plpgsql '
        'SET search_path = pg_catalog, pg_temp SET row_security = off SET jit = off '
        'SET enable_indexonlyscan = off SET max_parallel_workers_per_gather = 0 AS %s',
        (job.kind).type, idgen_plan.quote_body($body$
BEGIN
    RETURN NEXT;
    RETURN QUERY EXECUTE format(
        'SELECT m.old_key, new_key '
        'FROM (SELECT %s, row_number() OVER () FROM ONLY %s) AS t (old_key, place) '
        'JOIN pg_temp.idgen_key_map AS m ON (m.old_key, number) = (t.old_key, %s) ORDER BY place',
        expression, tbl, number);
END$body$)), 'Lists a column''s new keys in the order of its rows.');

    RETURN NEXT idgen_plan.step(format(
        'CREATE FUNCTION pg_temp.idgen_next_key(portal refcursor, number integer, wanted bigint) '
        'RETURNS %s LANGUAGE plpgsql STRICT AS %s', (job.kind).type,
        idgen_plan.quote_body(format($body$
DECLARE
    old_key bigint;
    new_key %s;
BEGIN
    FETCH portal INTO old_key, new_key;
    IF old_key OPERATOR(pg_catalog.=) wanted THEN
        RETURN new_key;
    END IF;
    RETURN pg_temp.idgen_new_key(number, wanted);
END$body$, (job.kind).type))), 'Takes the next key from such a list, or else looks it up.');
END
$$;

-- Returns the steps that open each table's cursors, with a turn below 0, and close them.
CREATE FUNCTION idgen_plan.cursor_steps(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, turn integer, step idgen_plan.step)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, turn, step FROM idgen_plan.key_cursors(job),
    LATERAL (VALUES
        (-2, idgen_plan.step(
            format('DECLARE %I NO SCROLL CURSOR WITH HOLD FOR '
                   'SELECT * FROM pg_temp.idgen_list_keys(%s, %L, %L)', portal, key, tbl, old_key),
            format('A list of the new keys for %s.', idgen_plan.column_name(tbl, col)))),
        (-1, idgen_plan.step(format('MOVE %I', portal), 'Fills that list.', 'ACCESS SHARE')),
        (1, idgen_plan.step(format('CLOSE %I', portal), 'Made above.'))
    ) AS steps (turn, step)
$$;
