-- The steps that build a twin of each index on a changing column.

-- The longest alternative wins. So a name is a token of its own only if it can be a column's, and
-- not that of a type, function, schema, field, collation, argument or option.
CREATE FUNCTION idgen_internal.plan_on_shadows(
    job idgen_internal.plan_job, tbl regclass, printed text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH tokens AS (
        SELECT n, token[1], quote_ident(shadow) AS shadow
        FROM regexp_matches(printed, format(
            '''[^'']*''|::[a-z][a-z0-9_ ]*| time zone|(?:::|\.|COLLATE |EXTRACT\()%1$s'
            '|%1$s(?:[(.=]| =>)?| [<>=]+ |.', '(?:\w+|(?:"[^"]*")+)'), 'g')
            WITH ORDINALITY AS matches (token, n)
        LEFT JOIN idgen_internal.plan_shadows(job, tbl)
            ON NOT is_copy AND quote_ident(col) = token[1]
    ), replaced AS (
        SELECT n, CASE
            -- The step cannot set a search path to find the new type's operators.
            WHEN token ~ '^ [<>=]+ $' AND count(shadow) OVER (
                ORDER BY n ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING) = 2
            THEN format(' OPERATOR(%s.%s) ', typnamespace::regnamespace, trim(token))
            ELSE coalesce(shadow, token) END AS token
        FROM tokens JOIN pg_type ON oid = (job.kind).type
    )
    SELECT string_agg(token, '' ORDER BY n) FROM replaced
$$;
COMMENT ON FUNCTION idgen_internal.plan_on_shadows IS
    'Internal: a table''s printed SQL, with shadows in place of the changing columns';

-- A twin's name holds a hash of its definition, so it cannot pass for that of a changed index.
-- The hash must be the same in every session's time zone, as must the swap's.
CREATE FUNCTION idgen_internal.plan_twins(job idgen_internal.plan_job)
    RETURNS TABLE (index regclass, key oid, twin text, twin_name name, definition text)
    LANGUAGE sql STABLE PARALLEL SAFE SET TimeZone = 'UTC' AS $$
    WITH dependents AS MATERIALIZED (
        SELECT catalog, object FROM idgen_internal.plan_dependents(job) WHERE col IS NOT NULL
    )
    SELECT indexrelid::regclass, k.oid, format('%s.%I', i.relnamespace::regnamespace, name), name,
           format('CREATE %sINDEX CONCURRENTLY %I ON %s USING %I %s', kind, name,
                  indrelid::regclass, amname, clauses)
    FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid JOIN pg_am AS am ON am.oid = relam
    LEFT JOIN pg_tablespace AS space ON space.oid = reltablespace
    LEFT JOIN pg_constraint AS k
        ON (conrelid, conindid) = (indrelid, indexrelid) AND contype <> 'f',
    concat(CASE WHEN indisunique THEN 'UNIQUE ' END) AS kind,
    concat(' WHERE ' || pg_get_expr(indpred, indrelid)) AS predicate,
    substr(pg_get_indexdef(indexrelid), 1 + length(format(
        'CREATE %sINDEX %I ON %s USING %I ', kind, relname, indrelid::regclass, amname)))
        AS printed,
    concat(idgen_internal.plan_on_shadows(job, indrelid::regclass,
                                          left(printed, length(printed) - length(predicate))),
           ' TABLESPACE ' || quote_ident(spcname),
           idgen_internal.plan_on_shadows(job, indrelid::regclass, predicate)) AS clauses,
    idgen_internal.plan_tagged(job, relname || '_' || left(md5(kind || amname || clauses), 6))
        AS name
    WHERE indexrelid = ANY (ARRAY(
        SELECT object FROM dependents WHERE catalog = 'pg_class'::regclass
        UNION ALL
        SELECT conindid
        FROM dependents JOIN pg_constraint AS c ON (c.tableoid, c.oid) = (catalog, object)
        WHERE c.contype <> 'f'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_twins IS
    'Internal: each index on a changing column, with its constraint and its twin';

CREATE FUNCTION idgen_internal.plan_build_index(index text, definition text, note text)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_light(sql, why, 'SHARE UPDATE EXCLUSIVE')
    FROM idgen_internal.plan_index_is_valid(index) AS is_valid,
    LATERAL (VALUES
        (1, NOT is_valid, 'DROP INDEX CONCURRENTLY ' || index,
         'Drops an index whose build was interrupted.'),
        (2, is_valid IS NOT TRUE, definition, note || ' Waits for older transactions to end.')
    ) AS steps (place, is_wanted, sql, why)
    WHERE is_wanted
    ORDER BY place
$$;
COMMENT ON FUNCTION idgen_internal.plan_build_index IS
    'Internal: the remaining steps that build an index';

CREATE FUNCTION idgen_internal.plan_build_twins(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT step.*
    FROM (
        SELECT indexrelid::regclass::text FROM pg_index JOIN pg_class ON oid = indexrelid
        WHERE indrelid IN (SELECT idgen_internal.plan_tables(job))
            AND idgen_internal.plan_tag_of(relname) = job.tag
        EXCEPT
        SELECT twin FROM idgen_internal.plan_twins(job)
    ) AS strays (twin),
    idgen_internal.plan_light('DROP INDEX CONCURRENTLY ' || twin,
        'Drops the replacement for an index that has changed or gone.',
        'SHARE UPDATE EXCLUSIVE') AS step
    ORDER BY twin;

    RETURN QUERY SELECT s.sql, s.lock, s.rewrites, s.note
    FROM idgen_internal.plan_twins(job) AS t,
         idgen_internal.plan_build_index(
             twin, definition, format('Builds the index that will replace %s.', t.index))
             WITH ORDINALITY AS s
    ORDER BY t.index, ordinality;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_build_twins IS
    'Internal: the remaining steps that build twins';
