-- What only an online migration has to warn of.

-- Returns warnings of what the application will notice during an online migration.
CREATE FUNCTION idgen_plan.online_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('function %s may rely on the number or order of the columns of %s',
                  f.oid::regprocedure, t.oid::regclass),
           'The table gains columns in the prepare phase, and the swap puts those that change '
           'last. Before you begin, name the columns in each SELECT, INSERT and JSON object.'
    FROM pg_class AS t, pg_proc AS f
    WHERE t.oid IN (SELECT idgen_plan.changed_tables(job)) AND CASE
        WHEN f.oid IN (SELECT tgfoid FROM pg_trigger WHERE tgrelid = t.oid)
            AND prosrc ~* ('\m(new|old)\s*\)?\s*\.\s*\*|\(\$1\)\.\*'
                           '|(to_jsonb?|\mhstore)\s*\(\s*\w+\s*\)') THEN true
        WHEN prorettype = reltype THEN true
        WHEN idgen_plan.mentions(prosrc, relname) THEN
            prosrc ~* '(\mselect|\mreturning|[,.])\s*\*' OR prosrc ~* format(
                '\minto\s+\S*%s"?\s+(values|select)\M', idgen_plan.name_pattern(relname))
    END AND idgen_plan.is_user_object(f.tableoid, f.oid, pronamespace)
        AND idgen_plan.tag_of(proname) IS NULL
    UNION ALL
    -- Under a BEFORE trigger, the server goes by the columns that are set, not by their values.
    SELECT format('updates of %s will %s until the swap',
                  string_agg(t::text, ', ' ORDER BY t::text), effect), hint
    FROM idgen_plan.synced_tables(job) AS t,
    LATERAL (
        SELECT 'take a stronger row lock if they set a unique column',
               'They then wait for transactions that have inserted a reference to the row, and can '
               'deadlock with them. Have the application set only the columns that change.'
        WHERE t IN (SELECT confrelid FROM pg_constraint) AND EXISTS (
            SELECT FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE indrelid = t AND indisunique AND NOT indisprimary
                AND idgen_plan.tag_of(relname) IS NULL)
        UNION
        SELECT format('always fire trigger %I', tgname), 'It watches a generated column.'
        FROM pg_trigger JOIN pg_attribute ON attrelid = tgrelid AND attnum = ANY (tgattr)
        WHERE tgrelid = t AND attgenerated <> ''
    ) AS effects (effect, hint)
    WHERE NOT EXISTS (SELECT FROM idgen_plan.before_triggers(t)
                      WHERE tgtype & 16 <> 0 AND idgen_plan.tag_of(tgname) IS NULL)
    GROUP BY effect, hint
    UNION ALL
    SELECT 'ON CONFLICT can fail from the end of the prepare phase until the swap, on '
               || string_agg(index::text, ', ' ORDER BY index::text),
           'If two sessions insert the same new value at the same moment, one gets a unique '
           'violation from the new index. Have it try again, or swap soon after you prepare.'
    FROM idgen_plan.changed_indexes(job) AS index JOIN pg_index ON indexrelid = index
    WHERE indisunique AND index NOT IN (SELECT inhrelid FROM pg_inherits)
        AND NOT (indisprimary AND indrelid IN (SELECT tbl FROM unnest(job.columns) WHERE is_key))
    HAVING count(*) > 0
    UNION ALL
    SELECT format('materialized view %s will be empty from the swap until the finish phase has '
                  'refreshed it', view),
           'Meanwhile a query that reads it fails or waits.'
    FROM idgen_plan.recreated_views(job) JOIN pg_class ON oid = view
    WHERE is_stored AND relispopulated
    UNION ALL
    SELECT format('publication %I will send new columns until the swap', pubname),
           'Its subscribers will stop until they have them. Once each has the new type, run there: '
           || string_agg(DISTINCT format('ALTER TABLE %s ADD COLUMN IF NOT EXISTS %I %s;',
                                         coalesce(pg_partition_root(tbl), tbl), shadow, type), ' ')
           || ' Drop these columns when it has caught up with the swap.'
    FROM idgen_plan.published_columns(job) JOIN pg_publication AS p ON p.oid = publication
    JOIN idgen_plan.shadows(job) USING (tbl, col)
    WHERE (publication, tbl) NOT IN (
        SELECT m.publication, m.tbl FROM idgen_plan.publication_members(job) AS m
        WHERE columns IS NOT NULL)
    GROUP BY pubname
$$;
