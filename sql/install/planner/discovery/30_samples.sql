-- Reading a bounded number of a table's rows.

-- Returns how many pages a table has, with its partitions or children. It is NULL if the planner
-- must not read them: for privileges, row security or another role's code, or because they are
-- not on this server. Most tables run no code at all, and are spared the search for it.
CREATE FUNCTION idgen_plan.readable_pages(tbl regclass) RETURNS bigint
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE AS $$
DECLARE
    members constant regclass[] := ARRAY(SELECT idgen_plan.descendants(tbl));
BEGIN
    IF EXISTS (SELECT FROM unnest(members) AS member, idgen_plan.stored_expressions(member)
               WHERE runs AND tree <> '') THEN
        PERFORM idgen_plan.untrusted_code(ARRAY[tbl]);
        IF FOUND THEN RETURN NULL; END IF;
    END IF;
    RETURN idgen_plan.table_pages(tbl)
    FROM pg_class WHERE oid = ANY (members) AND idgen_plan.can_read(tbl)
        AND (SELECT has_schema_privilege(relnamespace, 'USAGE') FROM pg_class WHERE oid = tbl)
    HAVING bool_and(relkind IN ('r', 'p') AND (relpersistence = 'p' OR NOT pg_is_in_recovery()));
END
$$;

-- Returns the most pages that the planner reads to learn one thing of a table. That is 8 MB, or
-- some 20 ms.
CREATE FUNCTION idgen_plan.sample_pages() RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 1000
$$;

-- Returns a query's one column, as text. The rollback releases its locks, of which a whole database
-- would need more than the server has room for.
CREATE FUNCTION idgen_plan.read_briefly(query text, OUT result text[])
    LANGUAGE plpgsql VOLATILE STRICT PARALLEL UNSAFE SET enable_seqscan = off AS $$
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT value::text FROM (%s) AS q (value))', query) INTO result;
    RAISE no_data_found;
EXCEPTION WHEN no_data_found THEN
END
$$;

-- Returns a FROM item, named t, for about `wanted` of a table's pages. They are the same each time.
CREATE FUNCTION idgen_plan.sample_source(tbl regclass, pages bigint, wanted integer) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT format('%s AS t TABLESAMPLE SYSTEM (%s) REPEATABLE (0)',
                  tbl, 100.0 * wanted / greatest(pages, wanted))
$$;

-- Returns up to 100 different values of a column. One that is no integer is NULL. Zero and less
-- often mean "none", and are left out.
CREATE FUNCTION idgen_plan.sample_values(c idgen_plan.user_column, pages bigint) RETURNS bigint[]
    LANGUAGE sql VOLATILE STRICT PARALLEL UNSAFE AS $$
    SELECT idgen_plan.read_briefly(format(
        'SELECT DISTINCT n FROM (SELECT %s FROM (%s LIMIT 10000) AS v) AS s (n) '
        'WHERE n > 0 IS NOT FALSE LIMIT 100', idgen_plan.integer_value(c.element),
        idgen_plan.values_query(
            idgen_plan.sample_source(c.tbl, pages, 30), c.col, c.element <> c.base, 'true')
    ))::bigint[]
$$;

-- Returns whether a B-tree begins with a column, in every table that stores its rows.
CREATE FUNCTION idgen_plan.is_indexed(tbl regclass, col name) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT NOT EXISTS (
        SELECT FROM idgen_plan.descendants(tbl) AS member
        JOIN pg_attribute ON (attrelid, attname) = (member, col)
        WHERE CASE WHEN NOT EXISTS (
            SELECT FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid
            JOIN pg_am AS am ON am.oid = relam JOIN pg_opclass AS class ON class.oid = indclass[0]
            WHERE (indrelid, indkey[0], indcollation[0]) = (member, attnum, attcollation)
                AND amname = 'btree' AND opcdefault AND indisvalid AND indpred IS NULL)
            THEN pg_relation_size(member) > 0 END)
$$;

-- Returns whether the planner can look values of a column up without reading many pages.
CREATE FUNCTION idgen_plan.can_search(tbl regclass, col name) RETURNS boolean
    LANGUAGE sql VOLATILE STRICT PARALLEL UNSAFE AS $$
    SELECT pages IS NOT NULL
        AND (pages <= idgen_plan.sample_pages() OR idgen_plan.is_indexed(tbl, col))
    FROM idgen_plan.readable_pages(tbl) AS pages
$$;

-- Returns how many of some values a column holds. can_search() must be true of it.
CREATE FUNCTION idgen_plan.count_found(tbl regclass, col name, sample bigint[]) RETURNS integer
    LANGUAGE sql VOLATILE STRICT PARALLEL UNSAFE AS $$
    SELECT cardinality(idgen_plan.read_briefly(format(
        'SELECT DISTINCT t.%I::bigint FROM %s AS t WHERE t.%1$I = ANY (%3$L::bigint[])',
        col, tbl, sample)))
$$;

-- Returns the least and the largest value of a column. can_search() must be true of it.
CREATE FUNCTION idgen_plan.value_range(tbl regclass, col name, OUT low bigint, OUT high bigint)
    LANGUAGE sql VOLATILE STRICT PARALLEL UNSAFE AS $$
    SELECT ends[1]::bigint, ends[2]::bigint FROM idgen_plan.read_briefly(format(
        'SELECT min(t.%I)::bigint FROM %s AS t UNION ALL SELECT max(t.%1$I) FROM %2$s AS t',
        col, tbl)) AS ends
$$;
