-- What only an online migration has to warn of.

CREATE FUNCTION idgen_internal.plan_online_warnings(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('function %s may rely on the number or order of the columns of %s',
                  f.oid::regprocedure, t.oid::regclass),
           'The table gains columns in the prepare phase, and the swap puts those that change '
           'last. Before you begin, name the columns in each SELECT and INSERT.'
    FROM pg_class AS t, pg_proc AS f
    WHERE t.oid IN (SELECT idgen_internal.plan_tables(job)) AND CASE
        WHEN f.oid IN (SELECT tgfoid FROM pg_trigger WHERE tgrelid = t.oid)
            AND prosrc ~* '\m(new|old)\s*\)?\s*\.\s*\*|\(\$1\)\.\*' THEN true
        WHEN prorettype = reltype THEN true
        WHEN idgen_internal.plan_mentions(prosrc, relname) THEN
            prosrc ~* '(\mselect|\mreturning|[,.])\s*\*' OR prosrc ~* format(
                '\minto\s+\S*%s"?\s+(values|select)\M', idgen_internal.plan_word(relname))
    END AND idgen_internal.plan_is_users(f.tableoid, f.oid, pronamespace)
        AND idgen_internal.plan_tag_of(proname) IS NULL
    UNION ALL
    SELECT format('materialized view %s will be empty from the swap until the finish phase has '
                  'refreshed it', view),
           'Meanwhile a query that reads it fails or waits.'
    FROM idgen_internal.plan_views(job) JOIN pg_class ON oid = view
    WHERE is_stored AND relispopulated
    UNION ALL
    SELECT format('publication %I will send new columns until the swap', pubname),
           'Its subscribers will stop until they have them. Once each has the new type, run there: '
           || string_agg(format('ALTER TABLE %s ADD COLUMN %I %s;', tbl, shadow, type), ' '
                         ORDER BY place)
           || ' Drop these columns when it has caught up with the swap.'
    FROM idgen_internal.plan_published(job) JOIN pg_publication AS p ON p.oid = publication
    JOIN idgen_internal.plan_shadows(job) USING (tbl, col)
    WHERE (publication, tbl) NOT IN (
        SELECT m.publication, m.tbl FROM idgen_internal.plan_memberships(job) AS m
        WHERE columns IS NOT NULL)
    GROUP BY pubname
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_warnings IS
    'Internal: what will meet the shadows, the columns'' new order, or an empty view';
