-- The steps that build a shadow index for each index on a changing column.

-- Returns a table's printed SQL, with shadows in place of the changing columns. The longest
-- alternative wins. So a name is a token of its own only if it can be a column's, and not that of a
-- type, function, schema, field, collation, argument or option.
CREATE FUNCTION idgen_plan.with_shadow_names(job idgen_plan.job, tbl regclass, printed text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH tokens AS (
        SELECT n, token[1], quote_ident(shadow) AS shadow, type
        FROM regexp_matches(printed, format(
            '''[^'']*''|::[a-z][a-z0-9_ ]*| time zone|(?:::|\.|COLLATE |EXTRACT\()%1$s'
            '|%1$s(?:[(.=]| =>)?| [<>=]+ |.', '(?:\w+|(?:"[^"]*")+)'), 'g')
            WITH ORDINALITY AS matches (token, n)
        LEFT JOIN idgen_plan.shadows(job, tbl) ON NOT is_copy AND quote_ident(col) = token[1]
    ), replaced AS (
        SELECT n, CASE
            -- The step cannot set a search path to find the new type's operators.
            WHEN token ~ '^ [<>=]+ $' AND count(*) FILTER (WHERE type = oid) OVER (
                ORDER BY n ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) = 2
            THEN format(' OPERATOR(%s.%s) ', typnamespace::regnamespace, trim(token))
            ELSE coalesce(shadow, token) END AS token
        FROM tokens JOIN pg_type ON oid = (job.kind).type
    )
    SELECT string_agg(token, '' ORDER BY n) FROM replaced
$$;

-- Returns the indexes on changing columns.
CREATE FUNCTION idgen_plan.changed_indexes(job idgen_plan.job) RETURNS SETOF regclass
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT indexrelid::regclass
    FROM idgen_plan.dependents(job)
    LEFT JOIN pg_constraint AS k ON (k.tableoid, k.oid) = (catalog, object) AND contype <> 'f'
    JOIN pg_index
        ON indexrelid = CASE catalog WHEN 'pg_class'::regclass THEN object ELSE conindid END
    WHERE col IS NOT NULL
$$;

-- Returns those that hold rows, each with its constraint and its shadow index. That one's name
-- holds a hash of its definition, so it cannot pass for that of a changed index. The hash must be
-- the same in every session's time zone, as must the swap's.
CREATE FUNCTION idgen_plan.shadow_indexes(job idgen_plan.job)
    RETURNS TABLE (index regclass, key oid, shadow_index text, shadow_index_name name,
                   definition text)
    LANGUAGE sql STABLE PARALLEL SAFE SET TimeZone = 'UTC' AS $$
    WITH nil AS MATERIALIZED (
        SELECT * FROM idgen_plan.nil_objects(job) WHERE catalog = 'pg_class'::regclass
    )
    SELECT indexrelid::regclass, k.oid, format('%s.%I', i.relnamespace::regnamespace, name), name,
           format('CREATE %sINDEX CONCURRENTLY %I ON %s USING %I %s', kind, name,
                  indrelid::regclass, amname, clauses)
    FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid JOIN pg_am AS am ON am.oid = relam
    LEFT JOIN pg_tablespace AS space ON space.oid = reltablespace
    LEFT JOIN pg_constraint AS k
        ON (conrelid, conindid) = (indrelid, indexrelid) AND contype <> 'f'
    LEFT JOIN nil ON nil.object = indexrelid,
    concat(CASE WHEN indisunique THEN 'UNIQUE ' END) AS kind,
    concat(' WHERE ' || idgen_plan.with_nil(
        pg_get_expr(indpred, indrelid), nil.columns, (job.kind).type)) AS predicate,
    substr(coalesce(nil.definition, pg_get_indexdef(indexrelid)), 1 + length(format(
        'CREATE %sINDEX %I ON %s USING %I ', kind, relname, indrelid::regclass, amname)))
        AS printed,
    concat(idgen_plan.with_shadow_names(job, indrelid::regclass,
                                        left(printed, length(printed) - length(predicate))),
           ' TABLESPACE ' || quote_ident(spcname),
           idgen_plan.with_shadow_names(job, indrelid::regclass, predicate)) AS clauses,
    idgen_plan.tagged_name(
        job.tag, relname || '_' || left(md5(kind || amname || clauses), 6)) AS name
    WHERE indexrelid = ANY (ARRAY(SELECT idgen_plan.changed_indexes(job))) AND i.relkind = 'i'
$$;

-- Returns the remaining steps that build an index.
CREATE FUNCTION idgen_plan.build_index(index text, definition text, note text)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(sql, why, 'SHARE UPDATE EXCLUSIVE')
    FROM idgen_plan.index_is_valid(index) AS is_valid,
    LATERAL (VALUES
        (1, NOT is_valid, 'DROP INDEX CONCURRENTLY ' || index,
         'Drops an index whose build was interrupted.'),
        (2, is_valid IS NOT TRUE, definition, note || ' Waits for older transactions to end.')
    ) AS steps (place, is_wanted, sql, why)
    WHERE is_wanted
    ORDER BY place
$$;

-- Returns the remaining steps that build shadow indexes, and drop those that are out of date. A
-- partition that was made LIKE another has copies of them. Midway through a swap, foreign keys may
-- rest on one, and have to move to its successor.
CREATE FUNCTION idgen_plan.build_shadow_indexes(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH wanted AS MATERIALIZED (
        SELECT * FROM idgen_plan.shadow_indexes(job)
    ), outdated AS (
        SELECT indexrelid::regclass AS index,
               array_agg(k.oid) FILTER (WHERE conparentid = 0) AS keys,
               array_agg(conrelid::regclass) || indrelid::regclass AS tables
        FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid
        LEFT JOIN pg_constraint AS k ON (conindid, contype) = (indexrelid, 'f')
        WHERE indrelid IN (SELECT idgen_plan.changed_tables(job)) AND strpos(relname, job.tag) > 0
            AND indexrelid::regclass::text NOT IN (SELECT shadow_index FROM wanted)
        GROUP BY indexrelid, indrelid
    )
    SELECT step FROM (
        SELECT 1, index, 0, idgen_plan.step('DROP INDEX CONCURRENTLY IF EXISTS ' || index,
            'Drops the replacement for an index that has changed or gone.',
            'SHARE UPDATE EXCLUSIVE')
        FROM outdated WHERE keys IS NULL
        UNION ALL
        SELECT 2, index, ordinality, ROW(sql, lock, rewrites, note)::idgen_plan.step
        FROM wanted, idgen_plan.build_index(
            shadow_index, definition, format('Builds the index that will replace %s.', index))
            WITH ORDINALITY
        UNION ALL
        SELECT 3, index, 0, idgen_plan.guarded_step(idgen_plan.next_step_condition(job),
            ARRAY(SELECT sql FROM idgen_plan.drop_foreign_keys(keys)) || ('DROP INDEX ' || index)
            || ARRAY(SELECT sql FROM idgen_plan.add_foreign_keys(keys, not_valid => true)),
            'Moves foreign keys to the new replacement for an index that has changed.', tables)
        FROM outdated WHERE keys IS NOT NULL
    ) AS steps (turn, index, place, step)
    ORDER BY turn, index, place
$$;
