-- Logical replication. A change of type sends nothing to subscribers, so it is safe only if their
-- rows still have the right keys afterwards.

-- PostgreSQL 14 has no column lists.
CREATE FUNCTION idgen_internal.plan_published(job idgen_internal.plan_job)
    RETURNS TABLE (publication oid, tbl regclass, col name) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT p.oid, c.tbl, c.col
    FROM pg_publication AS p JOIN pg_publication_tables AS t USING (pubname)
    JOIN unnest(job.columns) AS c ON c.tbl::text = format('%I.%I', schemaname, tablename)
    WHERE coalesce(to_jsonb(t) -> 'attnames' ? c.col, true)
        OR pg_partition_root(c.tbl) IN (SELECT root FROM idgen_internal.plan_moves(job))
$$;
COMMENT ON FUNCTION idgen_internal.plan_published IS
    'Internal: the changing columns that each publication sends';

CREATE FUNCTION idgen_internal.plan_memberships(job idgen_internal.plan_job)
    RETURNS TABLE (membership oid, publication oid, tbl regclass, columns text, filter text)
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    FOR membership, publication, tbl IN
        SELECT oid, prpubid, prrelid FROM pg_publication_rel
        WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_publication_rel'))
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
COMMENT ON FUNCTION idgen_internal.plan_memberships IS
    'Internal: the tables that have to leave a publication and join it again';

CREATE FUNCTION idgen_internal.plan_replication_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT 'pg_publication'::regclass, publication, 0,
           format('would not send the new keys of %s, which subscribers must copy again', tbl)
    FROM idgen_internal.plan_published(job) WHERE NOT job.keeps_values
    UNION ALL
    -- A filter may use no type but the server's own.
    SELECT 'pg_publication', publication, 0,
           format('has a row filter on %s that relies on the old type', tbl)
    FROM idgen_internal.plan_memberships(job) JOIN unnest(job.shapes) AS shape ON rel = tbl
    JOIN unnest(job.columns) AS c USING (tbl)
    WHERE idgen_internal.plan_mentions(filter, c.col) AND (job.method <> 'widen'
        OR idgen_internal.plan_expression_error(shape, filter, 'stand_in') IS NOT NULL)
    UNION ALL
    SELECT 'pg_class', srrelid, 0, 'is filled by a subscription' FROM pg_subscription_rel
    WHERE srrelid IN (SELECT idgen_internal.plan_tables(job))
        AND (NOT job.keeps_values OR srrelid IN (SELECT idgen_internal.plan_remade(job)))
$$;
COMMENT ON FUNCTION idgen_internal.plan_replication_obstacles IS
    'Internal: the publications and subscriptions that would break';

CREATE FUNCTION idgen_internal.plan_unpublish(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_light(
        format('ALTER PUBLICATION %I DROP TABLE ONLY %s', pubname, tbl),
        'Added again below. Outside a transaction, subscribers would miss the writes in between.',
        'SHARE UPDATE EXCLUSIVE')
    FROM idgen_internal.plan_memberships(job) JOIN pg_publication ON oid = publication
    ORDER BY pubname, tbl::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_unpublish IS
    'Internal: steps that take tables out of publications';

CREATE FUNCTION idgen_internal.plan_publish(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_light(
        format('ALTER PUBLICATION %I ADD TABLE ONLY %s%s%s',
               pubname, tbl, ' (' || columns || ')', ' WHERE (' || filter || ')'),
        'As it was.', 'SHARE UPDATE EXCLUSIVE')
    FROM idgen_internal.plan_memberships(job) JOIN pg_publication ON oid = publication
    ORDER BY pubname, tbl::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_publish IS
    'Internal: steps that add tables to publications';
