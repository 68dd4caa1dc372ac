-- The references that cannot follow their keys.

-- Returns the references whose type or foreign keys rule out new values.
CREATE FUNCTION idgen_plan.unsupported_references(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH links AS MATERIALIZED (
        SELECT c.*, conditions, number, k.method AS key_method, k.base AS key_base,
               idgen_plan.column_name(k.tbl, k.col) AS key_name
        FROM unnest(job.related) AS c JOIN unnest(job.links) AS l USING (tbl, col)
        JOIN unnest(job.keys) AS k ON number = key
    )
    SELECT 'pg_class'::regclass, tbl::oid, attnum::integer,
           format('has type %s, which this migration does not convert', type)
    FROM links
    WHERE element <> key_base AND NOT idgen_plan.is_text(element)
        AND idgen_plan.migration_method(element, job.kind) IS DISTINCT FROM key_method
        AND (method IS NOT NULL OR key_method = 'rekey')
    UNION ALL
    SELECT 'pg_class', a.tbl, a.attnum,
           format('holds both %s and %s, and no "when" tells them apart', a.key_name, b.key_name)
    FROM links AS a JOIN links AS b USING (tbl, col, method)
    WHERE method = 'rekey' AND a.number < b.number
        AND idgen_plan.conditions_overlap(a.conditions, b.conditions)
    UNION ALL
    SELECT 'pg_constraint', fk, 0, format('takes the column''s values from %s', parent)
    FROM idgen_plan.foreign_key_columns()
    WHERE (child, child_att) IN (SELECT tbl, attnum FROM links WHERE method <> 'widen')
        AND (parent, parent_att) NOT IN (
            SELECT tbl, attnum FROM links WHERE method IS NOT NULL AND conditions IS NULL)
$$;

-- Returns whether a foreign key proves that each value of a column names a row. It does not unless
-- it is validated, and a NULL in another of its columns lets any value through.
CREATE FUNCTION idgen_plan.is_proven(tbl regclass, attnum smallint) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM pg_constraint
        WHERE (conrelid, contype) = (tbl, 'f') AND convalidated AND attnum = ANY (conkey)
            AND conkey <@ (attnum || ARRAY(
                SELECT a.attnum FROM pg_attribute AS a WHERE attrelid = tbl AND attnotnull)))
$$;

-- Returns the references that would have no new key to follow, with the number of such values.
-- Where the planner may not read, the step that meets such a value fails.
--
-- Online, a column with a shadow has passed this once, and rows go on being deleted. A reference to
-- one gets a new key that names no row either. Only what no sequence makes, such as 0, is refused.
CREATE FUNCTION idgen_plan.count_orphans(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    c record;
    orphans bigint;
    example text;
BEGIN
    FOR c IN
        WITH links AS MATERIALIZED (
            SELECT r.*, k.tbl AS key_tbl, k.col AS key_col, k.method AS key_method,
                   idgen_plan.link_condition(r.tbl, conditions) AS condition,
                   -- A join could read all of a large table, so each value is looked up instead.
                   idgen_plan.is_sampled(k.tbl) AND NOT idgen_plan.reads_all(r.tbl) AS looks_up
            FROM idgen_plan.changed_references(job) AS r JOIN unnest(job.links) USING (tbl, col)
            JOIN unnest(job.keys) AS k ON number = key
            WHERE r.method = 'rekey'
        ), searches AS (
            SELECT *, CASE WHEN NOT idgen_plan.can_read(key_tbl) THEN NULL WHEN NOT looks_up THEN ''
                          WHEN idgen_plan.is_indexed(key_tbl, key_col) THEN ' OFFSET 0' END AS fence
            FROM links
        ), stored AS (
            SELECT *, 'ONLY ' || idgen_plan.checked_rows(tbl) AS source
            FROM searches JOIN pg_class ON oid = tbl
            WHERE relkind = 'r' AND idgen_plan.can_read(tbl)
                AND (stays_text OR idgen_plan.is_integer(element))
        )
        SELECT tbl, attnum, 'holds %s that no row of %s has, such as %s' AS reason, key_tbl,
               format('%s AND NOT EXISTS (SELECT FROM %s AS p WHERE p.%I = %s%s)%s',
                      query, key_tbl, key_col, value, fence,
                      CASE WHEN idgen_plan.column_of(tbl, idgen_plan.tagged_name(job.tag, col))
                          IS NOT NULL THEN format(' AND coalesce(%s, 0) < 1', value) END) AS query
        FROM stored, idgen_plan.values_query(source, col, element <> base, condition) AS query,
             idgen_plan.integer_value(element) AS value
        WHERE key_method = 'rekey' AND fence IS NOT NULL AND NOT idgen_plan.is_proven(tbl, attnum)
        UNION ALL
        SELECT tbl, attnum, 'holds %s in rows that no "when" covers', NULL,
               idgen_plan.values_query(source, col, element <> base,
                   format('(%s) IS NOT TRUE', string_agg(condition, ' OR ')))
        FROM stored WHERE NOT stays_text
        GROUP BY tbl, col, attnum, source, element, base HAVING bool_and(condition <> 'true')
        UNION ALL
        SELECT tbl, attnum, 'has the default %3$s, which is no key of %2$s', key_tbl,
               format('SELECT value FROM unnest(%L::bigint[]) AS v (value) '
                      'WHERE NOT EXISTS (SELECT FROM %s AS p WHERE p.%I = v.value)',
                      old_keys, key_tbl, key_col)
        FROM idgen_plan.constant_defaults(job) JOIN searches USING (tbl, col, attnum)
        WHERE fence IS NOT NULL
    LOOP
        EXECUTE format('SELECT count(*), min(value::text) FROM (%s) AS orphans', c.query)
        INTO orphans, example;
        RETURN QUERY SELECT 'pg_class'::regclass, c.tbl::oid, c.attnum::integer, format(c.reason,
            concat(orphans, ' value', CASE WHEN orphans > 1 THEN 's' END), c.key_tbl,
            left(example, 100))
        WHERE orphans > 0;
    END LOOP;
END
$$;

-- Returns the same. If a sample has any, the plan is going to be refused, and counts them all.
CREATE FUNCTION idgen_plan.orphaned_references(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    orphans constant idgen_plan.unsupported_object[] := ARRAY(SELECT idgen_plan.count_orphans(job));
BEGIN
    IF orphans <> '{}' AND NOT idgen_plan.reads_all() THEN
        SET LOCAL idgen_plan.read_all = on;
        RETURN QUERY SELECT * FROM idgen_plan.count_orphans(job);
    ELSE
        RETURN QUERY SELECT * FROM unnest(orphans);
    END IF;
END
$$;
