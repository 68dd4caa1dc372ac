-- Keeping the old keys of references that name no row.
--
-- During an online re-key, a writer may store a reference to no row, or delete a row that one
-- names. No foreign key stops that, and to refuse it would fail the application's writes. The
-- reference gets a new key like any other. So only the map still knows its number.

-- Returns the references to look at after the swap, when the catalog no longer shows them.
CREATE FUNCTION idgen_plan.declared_for_finish(job idgen_plan.job) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT to_jsonb(ARRAY(
        SELECT DISTINCT jsonb_build_object('key_tbl', k.tbl::text, 'key_col', k.col,
                                           'label', label, 'tbl', l.tbl::text, 'col', l.col)
        FROM unnest(job.declared) AS l JOIN idgen_plan.replaced_keys(job) AS k ON number = key
        ORDER BY 1))
$$;

-- Returns those of them that still have their names.
CREATE FUNCTION idgen_plan.saved_references(after_swap jsonb)
    RETURNS TABLE (key_tbl regclass, key_col name, label integer, tbl regclass, col name,
                   is_array boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT k.tbl, k.col, label, c.tbl, c.col, idgen_plan.element_type(c.base) <> c.base
    FROM idgen_plan.elements(after_swap, 'declared'),
         jsonb_to_record(element)
             AS r (key_tbl text, key_col name, label integer, tbl text, col name),
         idgen_plan.column_of(to_regclass(key_tbl), key_col) AS k,
         idgen_plan.column_of(to_regclass(r.tbl), r.col) AS c
    WHERE k.attnum IS NOT NULL AND c.attnum IS NOT NULL
$$;

-- Returns a statement for each key that copies those entries of its map into a table that stays, if
-- there are any. A new key is unique across tables, so a reference's conditions do not matter. If
-- the table's name has been taken since, the statement fails, and a new plan picks another.
CREATE FUNCTION idgen_plan.keep_orphans(job idgen_plan.job, after_swap jsonb) RETURNS SETOF text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.do_block(format($body$
IF to_regclass(%2$L) IS NOT NULL THEN
    IF EXISTS (%3$s) THEN
        CREATE TABLE %1$s AS %3$s;
        ALTER TABLE %1$s OWNER TO %4$s;
        REVOKE ALL ON %1$s FROM %5$s;
        RAISE WARNING 'some references to %% name no row', %6$L
            USING HINT = format('Table %%s has their old and new keys. Drop it when you no longer '
                                'need it.', %1$L);
    END IF;
END IF$body$, idgen_plan.free_name(key_tbl, suffix, row_number() OVER namesakes), old_rows,
        format('SELECT m.old_key, m.new_key FROM (SELECT r.old_key, r.new_key FROM %s AS r '
               'UNION ALL SELECT r.old_key, r.new_key FROM %s AS r) AS m '
               'WHERE NOT EXISTS (SELECT FROM %s AS t WHERE t.%I::text = m.new_key::text) '
               'AND m.new_key::text IN (%s)', old_rows,
               idgen_plan.scaffolding_name(job, 'new_rows', label), key_tbl, key_col, held),
        job.owner, idgen_plan.default_grantees(job, 'r'), idgen_plan.column_name(key_tbl, key_col)))
    FROM (
        SELECT key_tbl, key_col, label, string_agg(
            format('SELECT %s(t.%I)::text COLLATE "C" FROM %s AS t',
                   CASE WHEN is_array THEN 'unnest' END, col, tbl),
            ' UNION ALL ' ORDER BY tbl::text, col) AS held
        FROM idgen_plan.saved_references(after_swap) GROUP BY 1, 2, 3
    ) AS keys, idgen_plan.scaffolding_name(job, 'old_rows', label) AS old_rows,
    format('_%s_orphans', left(key_col, 12)) AS suffix
    WINDOW namesakes AS (PARTITION BY idgen_plan.free_name(key_tbl, suffix, 1) ORDER BY label)
    ORDER BY label
$$;
