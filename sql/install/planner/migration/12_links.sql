-- Which columns hold which keys, and the type that each needs for the new ones.

-- Returns the links of some keys' own columns.
CREATE FUNCTION idgen_plan.own_links(keys idgen_plan.key[]) RETURNS idgen_plan.link[]
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ARRAY(SELECT ROW(tbl, col, number, NULL, true)::idgen_plan.link FROM unnest(keys))
$$;

-- Returns some links, and those of every column that leads to them. A column has one type in a
-- table and all its partitions or children, even if only one of them has the foreign key.
CREATE FUNCTION idgen_plan.follow_links(links idgen_plan.link[])
    RETURNS SETOF idgen_plan.link LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH RECURSIVE edges (source, source_col, target, target_col, is_upward) AS MATERIALIZED (
        SELECT parent::oid, p.attname, child::oid, c.attname, false
        FROM idgen_plan.foreign_key_columns()
        JOIN pg_attribute AS c ON (c.attrelid, c.attnum) = (child, child_att)
        JOIN pg_attribute AS p ON (p.attrelid, p.attnum) = (parent, parent_att)
        UNION ALL
        SELECT inhparent, NULL, inhrelid, NULL, false FROM pg_inherits
        UNION ALL
        SELECT inhrelid, NULL, inhparent, NULL, true FROM pg_inherits
    ), found AS (
        SELECT * FROM unnest(links)
        UNION
        SELECT target::regclass, coalesce(target_col, col), key,
               CASE WHEN target_col IS NULL THEN conditions END, is_key AND target_col IS NULL
        FROM found JOIN edges ON source = tbl::oid AND coalesce(source_col = col, true)
        WHERE NOT is_upward OR NOT is_key
            AND EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (target, col))
    )
    TABLE found
$$;

-- Returns a row's column, or with no alias just the column. PL/pgSQL reserves words that %I leaves
-- bare, such as "by".
CREATE FUNCTION idgen_plan.field(alias text, col name) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(alias || '."' || replace(col, '"', '""') || '"', quote_ident(col))
$$;

-- Returns the SQL condition that a row meets a link's conditions. It runs on the session's search
-- path, so it names an operator that no other role can have made. `alias` may name the row.
CREATE FUNCTION idgen_plan.link_condition(tbl regclass, conditions jsonb, alias text DEFAULT NULL)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(string_agg(format(CASE
               WHEN value IS NULL THEN '%s IS NULL'
               WHEN typtype = 'e' THEN 'pg_catalog.enum_eq(%s::%3$s, %2$L)'
               ELSE '%s OPERATOR(pg_catalog.=) %L::%s'
           END, idgen_plan.field(alias, col), value, format_type(base, -1)), ' AND ' ORDER BY key),
           'true')
    FROM jsonb_each_text(conditions), idgen_plan.column_of($1, key::name) JOIN pg_type ON oid = base
$$;

-- Returns whether one row could meet two links' conditions.
CREATE FUNCTION idgen_plan.conditions_overlap(a jsonb, b jsonb) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT NOT EXISTS (SELECT FROM jsonb_each(a) WHERE value <> b -> key)
$$;

-- Returns the base type of an array's elements, or any other base type itself.
CREATE FUNCTION idgen_plan.element_type(base regtype) RETURNS regtype
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT coalesce((
        SELECT layer FROM pg_type AS a, idgen_plan.type_and_bases(a.typelem) AS layer, pg_type AS t
        WHERE a.oid = base AND a.typcategory = 'A' AND t.oid = layer AND t.typtype <> 'd'), base)
$$;

-- Returns whether a type holds a key as text.
CREATE FUNCTION idgen_plan.is_text(type regtype) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT type = ANY ('{text, varchar, bpchar}'::regtype[])
$$;

-- Returns how many characters a column of text holds, or NULL if there is no limit.
CREATE FUNCTION idgen_plan.text_length(tbl regclass, attnum smallint) RETURNS integer
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT nullif(max(greatest(atttypmod, t.typtypmod, e.typtypmod)), -1) - 4
    FROM pg_attribute AS a, idgen_plan.type_and_bases(atttypid) AS layer
    JOIN pg_type AS t ON t.oid = layer LEFT JOIN pg_type AS e ON e.oid = t.typelem
    WHERE (attrelid, a.attnum) = ($1, $2)
$$;

-- Returns whether a column of text is too short for the longest key of a type.
CREATE FUNCTION idgen_plan.is_too_short(tbl regclass, attnum smallint, type regtype) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT coalesce(idgen_plan.text_length(tbl, attnum)
        < CASE type WHEN 'bigint'::regtype THEN 19 WHEN 'uuid'::regtype THEN 36 ELSE 26 END, false)
$$;

-- Returns the columns that a job's links name. Text stays text, unless it is converted along with
-- its key. A re-keyed reference cannot go on taking its values from a sequence.
CREATE FUNCTION idgen_plan.linked_columns(job idgen_plan.job)
    RETURNS SETOF idgen_plan.linked_column LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT c.*, element,
           CASE WHEN NOT changes OR (stays_text AND NOT is_short) THEN c.type
               ELSE (SELECT CASE element WHEN base THEN oid ELSE typarray END FROM pg_type
                     WHERE oid = CASE WHEN stays_text THEN 'text' ELSE (job.kind).type END) END,
           stays_text, CASE WHEN changes THEN method END, is_key,
           CASE WHEN is_key THEN sets_default ELSE method = 'rekey' AND EXISTS (
               SELECT FROM idgen_plan.column_sequences(c.tbl, c.attnum)) END
    FROM (
        SELECT l.tbl, l.col, idgen_plan.chief_method(array_agg(method)) AS method,
               bool_or(is_key) AS is_key, bool_or(sets_default) AS sets_default,
               bool_and(method = 'convert' AND conditions IS NULL) AS converts
        FROM unnest(job.links) AS l JOIN unnest(job.keys) AS k ON number = key
        GROUP BY l.tbl, l.col
    ) AS l,
    idgen_plan.column_of(l.tbl, l.col) AS c, idgen_plan.element_type(base) AS element,
    CAST(idgen_plan.is_text(element) AND NOT converts AS boolean) AS stays_text,
    CAST(stays_text AND idgen_plan.is_too_short(c.tbl, c.attnum, (job.kind).type) AS boolean)
        AS is_short,
    CAST(CASE WHEN stays_text THEN is_short OR method IN ('rekey', 'convert')
             ELSE element <> (job.kind).type END AS boolean) AS changes
    ORDER BY NOT is_key, c.tbl, c.attnum
$$;

-- Returns a query for the keys that a column holds, in the rows that meet a condition.
CREATE FUNCTION idgen_plan.values_query(source text, col name, is_array boolean, condition text)
    RETURNS text LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT format('SELECT value FROM (SELECT %s(t.%I) FROM %s WHERE %s) AS v (value) '
                  'WHERE value IS NOT NULL', CASE WHEN is_array THEN 'unnest' END, col, source,
                  condition)
$$;

-- Returns an expression for a value as a bigint, by default that query's. Text that is no such
-- number gives NULL. There is no backslash in it, because a trigger runs it in any session.
CREATE FUNCTION idgen_plan.integer_value(element regtype, value text DEFAULT 'v.value') RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT format(CASE WHEN idgen_plan.is_text(element) THEN $sql$CASE
            WHEN %1$s::text COLLATE "C" !~ '^[[:space:]]*[-+]?[0-9]{1,19}[[:space:]]*$' THEN NULL
            WHEN abs(%1$s::numeric) <= 9223372036854775807 THEN %1$s::bigint END$sql$
        ELSE '%s' END, value)
$$;
