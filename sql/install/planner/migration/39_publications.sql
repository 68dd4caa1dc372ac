-- Logical replication. A change of type sends nothing to subscribers, so it is safe only if their
-- rows still have the right keys afterwards.

-- Returns the changing columns that each publication sends. PostgreSQL 14 has no column lists.
CREATE FUNCTION idgen_plan.published_columns(job idgen_plan.job)
    RETURNS TABLE (publication oid, tbl regclass, col name) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.oid, c.tbl, c.col
    FROM pg_publication AS p JOIN pg_publication_tables AS t USING (pubname)
    JOIN unnest(job.columns) AS c ON c.tbl::text = format('%I.%I', schemaname, tablename)
    WHERE coalesce(to_jsonb(t) -> 'attnames' ? c.col, true)
        OR pg_partition_root(c.tbl) IN (SELECT root FROM idgen_plan.repartitioned_tables(job))
$$;

-- Returns the tables that have to leave a publication and join it again.
CREATE FUNCTION idgen_plan.publication_members(job idgen_plan.job)
    RETURNS TABLE (membership oid, publication oid, tbl regclass, columns text, filter text)
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    FOR membership, publication, tbl IN
        SELECT oid, prpubid, prrelid FROM pg_publication_rel
        WHERE oid IN (SELECT idgen_plan.dependents_in(job, 'pg_publication_rel'))
    LOOP
        IF current_setting('server_version_num')::integer >= 150000 THEN
            SELECT (SELECT string_agg(quote_ident(attname), ', ' ORDER BY attnum) FROM pg_attribute
                    WHERE attrelid = prrelid AND attnum = ANY (prattrs)),
                   pg_get_expr(prqual, prrelid)
            INTO columns, filter FROM pg_publication_rel WHERE oid = membership;
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;

-- Returns the publications and subscriptions that would break.
CREATE FUNCTION idgen_plan.unsupported_replication(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT 'pg_publication'::regclass, publication, 0,
           format('would not send the new keys of %s, which subscribers must copy again', tbl)
    FROM idgen_plan.published_columns(job) WHERE NOT job.keeps_values
    UNION ALL
    -- A filter may use no type but the server's own.
    SELECT 'pg_publication', publication, 0,
           format('has a row filter on %s that relies on the old type', tbl)
    FROM idgen_plan.publication_members(job) JOIN unnest(job.row_types) AS row_type ON rel = tbl
    JOIN unnest(job.columns) AS c USING (tbl)
    WHERE idgen_plan.mentions(filter, c.col) AND (job.method <> 'widen'
        OR idgen_plan.expression_error(row_type, filter, 'idgen_stub') IS NOT NULL)
    UNION ALL
    SELECT 'pg_class', srrelid, 0, 'is filled by a subscription' FROM pg_subscription_rel
    WHERE srrelid IN (SELECT idgen_plan.changed_tables(job))
        AND (NOT job.keeps_values OR srrelid IN (SELECT idgen_plan.recreated_relations(job)))
$$;

-- Returns steps that take tables out of publications.
CREATE FUNCTION idgen_plan.drop_from_publications(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(
        format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, tbl),
        'Added again below. Outside a transaction, subscribers would miss the writes in between.',
        'SHARE UPDATE EXCLUSIVE')
    FROM idgen_plan.publication_members(job) JOIN pg_publication ON oid = publication
    ORDER BY pubname, tbl::text
$$;

-- Returns steps that add tables to publications.
CREATE FUNCTION idgen_plan.add_to_publications(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(
        format('ALTER PUBLICATION %I ADD TABLE ONLY %s%s%s',
               pubname, tbl, ' (' || columns || ')', ' WHERE (' || filter || ')'),
        'As it was.', 'SHARE UPDATE EXCLUSIVE')
    FROM idgen_plan.publication_members(job) JOIN pg_publication ON oid = publication
    ORDER BY pubname, tbl::text
$$;
