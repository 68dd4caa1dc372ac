-- Polymorphic pairs: a column that holds a key of any table, beside a *selector* that says which.

-- Returns the pairs that names show: (owner_type, owner_id) as Rails has them, Django's
-- (content_type_id, object_id), Odoo's (res_model, res_id), and an audit table's (table_name,
-- row_id).
CREATE FUNCTION idgen_plan.polymorphic_pairs(columns idgen_plan.user_column[])
    RETURNS TABLE (holder idgen_plan.user_column, selector idgen_plan.user_column)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH wanted AS MATERIALIZED (
        SELECT c, name, place
        FROM unnest(columns) AS c, substring(words FROM '^(.+?)_?(?:ids?|pk|key)$') AS stem,
        unnest(ARRAY(
            SELECT stem || unnest('{_type, type, _kind, _class, _model, _table, _class_name,
                                    _table_name, _type_id, _model_id}'::text[]))
            || CASE WHEN stem ~ '(^|_)object$' THEN ARRAY[left(stem, -6) || 'content_type_id'] END
            || CASE WHEN stem ~ '^(entity|foreign|item|obj|object|rec|record|ref|res|row|target)$'
                THEN '{table_name, tablename, table, relname, relid, model, model_name, res_model,
                       class_name, content_type, entity, model_id, type, kind}'::text[] END)
            WITH ORDINALITY AS names (name, place)
        WHERE stem IS NOT NULL AND NOT (has_foreign_key OR is_generated)
    )
    SELECT DISTINCT ON (s.tbl, (c).col) c, s
    FROM wanted JOIN unnest(columns) AS s ON (s.tbl, s.words) = ((c).tbl, name)
    JOIN pg_type ON oid = s.base
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (s.tbl, s.attnum)
    WHERE attgenerated = '' AND (typtype = 'e' OR idgen_plan.is_text(s.base)
        OR idgen_plan.is_integer(s.base)
        OR s.base = ANY ('{name, oid, regclass, uuid}'::regtype[]))
    ORDER BY s.tbl, (c).col, idgen_plan.is_integer(s.base), place
$$;

-- Returns a query for up to 1,000 of a selector's values. With `by_index` it hops from each to the
-- next in an index, and so misses none, however rare. Otherwise it takes a sample.
CREATE FUNCTION idgen_plan.selector_query(
    selector idgen_plan.user_column, pages bigint, by_index boolean)
    RETURNS text LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT format(CASE WHEN by_index THEN
            'WITH RECURSIVE hops (value) AS ((SELECT %1$s FROM %2$s AS t ORDER BY 1 LIMIT 1) '
            'UNION ALL SELECT (SELECT %1$s FROM %2$s AS t WHERE %1$s > hops.value ORDER BY 1 '
            'LIMIT 1) FROM hops WHERE value IS NOT NULL) TABLE hops'
        ELSE 'SELECT DISTINCT %1$s FROM %3$s' END || ' LIMIT 1000',
        format('t.%I::%s', selector.col, format_type(selector.base, -1)), selector.tbl,
        idgen_plan.sample_source(selector.tbl, pages, idgen_plan.sample_pages()))
$$;

-- Returns the values that selector_query() gives, each with the *label* that should name a table.
-- That is the value itself, or the name in the row that it references.
CREATE FUNCTION idgen_plan.selector_labels(selector idgen_plan.user_column, query text)
    RETURNS TABLE (value text, label text) LANGUAGE sql VOLATILE STRICT PARALLEL UNSAFE AS $$
    SELECT (pair::text[])[1], (pair::text[])[2] FROM unnest(idgen_plan.read_briefly(format(
        'SELECT ARRAY[concat(value) COLLATE "C", concat(%s) COLLATE "C"] FROM (%s) AS s (value) '
        'WHERE value IS NOT NULL',
        coalesce((
            SELECT format('(SELECT concat_ws(''.'', %s) FROM %s AS p WHERE p.%I = s.value LIMIT 1)',
                          string_agg(format('p.%I', n.attname), ', ' ORDER BY n.attname),
                          parent, p.attname)
            FROM idgen_plan.foreign_key_columns()
            JOIN pg_attribute AS p ON (p.attrelid, p.attnum) = (parent, parent_att)
            JOIN pg_attribute AS n ON n.attrelid = parent AND n.attgenerated = ''
                AND (n.attname IN ('app_label', 'model', 'table_name') OR n.attname = 'name'
                     AND (idgen_plan.column_of(parent, 'model')).attnum IS NULL)
            WHERE (child, child_att) = (selector.tbl, selector.attnum)
                AND (idgen_plan.is_integer(selector.base) OR selector.base = 'uuid'::regtype)
            GROUP BY parent, p.attname HAVING idgen_plan.can_search(parent, p.attname) LIMIT 1),
            CASE selector.base WHEN 'oid'::regtype THEN 'value::regclass' ELSE 'value' END),
        query))) AS pair
$$;

-- Returns what each pair's rows select, for those of some columns that are in a pair. The target is
-- NULL for a label that names no table, and the value too if no row was read. is_open says that the
-- pair may select tables besides: not all values were seen, or one names no table. User can
-- only mean a table of people, which role_clues() finds. A holder in `declared` is about to be
-- re-keyed, so it is read in full when the other checks read all rows.
CREATE FUNCTION idgen_plan.pair_targets(
    columns idgen_plan.user_column[], holders idgen_plan.user_column[],
    declared idgen_plan.link[])
    RETURNS TABLE (tbl regclass, col name, selector name, value text, target_tbl regclass,
                   target_col name, is_open boolean, is_hidden boolean)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH pairs AS MATERIALIZED (
        SELECT holder, selector,
               CASE WHEN (holder).can_follow THEN idgen_plan.readable_pages((holder).tbl) END
                   AS pages,
               ((holder).tbl, (holder).col) IN (SELECT tbl, col FROM unnest(declared))
                   AND idgen_plan.reads_all((holder).tbl) AS in_full
        FROM idgen_plan.polymorphic_pairs(columns)
        WHERE holder IN (SELECT h FROM unnest(holders) AS h)
    ), labels AS MATERIALIZED (
        SELECT (holder).tbl, (holder).col, (holder).schema, (selector).col AS selector,
               is_large AND NOT by_index AS is_partial, value, label
        FROM pairs, CAST(pages > idgen_plan.sample_pages() AND NOT in_full AS boolean) AS is_large,
             CAST(is_large AND idgen_plan.can_search((selector).tbl, (selector).col) AS boolean)
                 AS by_index
        LEFT JOIN LATERAL idgen_plan.selector_labels(selector, idgen_plan.selector_query(
            selector, CASE WHEN is_large OR pages IS NULL THEN pages ELSE 0 END, by_index)) ON true
    ), names AS MATERIALIZED (
        SELECT k.*, name
        FROM idgen_plan.key_nouns(columns) AS k,
             unnest(ARRAY[noun, replace(idgen_plan.snake_case(schema::regnamespace::text), '_', '')
                                || noun]) AS name
        WHERE EXISTS (SELECT FROM labels WHERE label IS NOT NULL)
    ), matches AS (
        -- A label may have a namespace, as App\Models\User and Shop::Order do.
        SELECT DISTINCT ON (l.tbl, l.col, value) l.tbl, l.col, value, k.tbl AS target_tbl,
               k.col AS target_col
        FROM labels AS l, idgen_plan.tails(regexp_replace(
                 lower(translate(label, '_ "', '')), '\W', '_', 'g')),
             unnest(ARRAY[0, l.schema]) AS wanted, names AS k
        WHERE (name, reach) = (tail, wanted) AND '' IN (head, prefix)
        ORDER BY l.tbl, l.col, value, length(name) DESC, prefix = '' DESC,
                 k.schema = l.schema DESC, referenced DESC, k.tbl, k.col
    )
    SELECT tbl, col, selector, value, target_tbl, target_col,
           is_partial OR bool_or(target_tbl IS NULL AND lower(label) IS DISTINCT FROM 'user')
               OVER (PARTITION BY tbl, col),
           row_security_active(tbl) AND pg_has_role(relowner, 'USAGE')
    FROM labels LEFT JOIN matches USING (tbl, col, value) JOIN pg_class ON oid = tbl
$$;
