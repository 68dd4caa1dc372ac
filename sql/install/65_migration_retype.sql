-- The steps that change the columns' type and, when re-keying, their values.

CREATE FUNCTION idgen_plan_old_key_name(key idgen_plan_column) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT candidate
    FROM generate_series(1, 1600) AS n,
         @extschema@.idgen_plan_name(key.col::text, concat('_old', nullif(n, 1))) AS candidate
    WHERE @extschema@.idgen_plan_column_of(key.tbl, candidate::name) IS NULL
    ORDER BY n LIMIT 1
$$;
COMMENT ON FUNCTION idgen_plan_old_key_name(idgen_plan_column) IS
    'Internal: a free name for the column that keeps the old key';

-- A time without a zone is read in the planning session's, which the plan then states.
CREATE FUNCTION idgen_plan_row_time(job idgen_plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN job.created_at IS NULL THEN 'NULL::timestamptz'
        WHEN (@extschema@.idgen_plan_column_of((job.key).tbl, job.created_at)).type
            = 'timestamptz'::regtype THEN quote_ident(job.created_at)
        ELSE format('%I::timestamp AT TIME ZONE %L', job.created_at, current_setting('TimeZone'))
    END
$$;
COMMENT ON FUNCTION idgen_plan_row_time(idgen_plan_job) IS
    'Internal: the expression for a row''s time';

-- A running maximum of the times, in the old order, keeps that order through ties and disorder. A
-- time in the future would drag all later keys past new ones, so it counts as missing.
CREATE FUNCTION idgen_plan_make_key_map(job idgen_plan_job) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    VALUES (@extschema@.idgen_plan_exclusive(
        format('ALTER TABLE %s ADD COLUMN %I %s', (job.key).tbl,
               @extschema@.idgen_plan_old_key_name(job.key), (job.key).type),
        'Will keep the old key. New rows leave it NULL. Index it if you look rows up by it.'
        || coalesce(
            ' These functions return the table''s rows, and will need this column too: ' || (
                SELECT string_agg(f.oid::regprocedure::text, ', ')
                FROM pg_proc AS f JOIN pg_class AS t ON reltype = prorettype
                WHERE t.oid = (job.key).tbl), ''))),
    (@extschema@.idgen_plan_light(format(
$sql$CREATE TEMPORARY TABLE idgen_key_map AS
WITH dated AS (
    SELECT old_key::bigint,
           min(at) FILTER (WHERE at BETWEEN 'epoch' AND pg_catalog.statement_timestamp()) AS at
    FROM (SELECT %I, %s FROM %s) AS source (old_key, at)
    WHERE old_key IS NOT NULL
    GROUP BY old_key
)
SELECT old_key, %s.idgen_%s_from(
           coalesce(max(at) OVER (ORDER BY old_key),
                    (SELECT at FROM dated WHERE at IS NOT NULL ORDER BY old_key LIMIT 1),
                    pg_catalog.statement_timestamp()),
           row_number() OVER (ORDER BY old_key)) AS new_key
FROM dated$sql$, (job.key).col, @extschema@.idgen_plan_row_time(job), (job.key).tbl,
        '@extschema@', job.target),
        CASE WHEN job.created_at IS NULL
            THEN 'Gives each row a new key, in the old order, dated now.'
             ELSE format('Gives each row a new key, in the old order, dated from %I. A row whose '
                         'time is missing, out of order or in the future takes its neighbour''s.',
                         job.created_at)
        END || ' Backfilled keys hold no random bits: they are guessable.', 'ACCESS SHARE')),
    (@extschema@.idgen_plan_light('ALTER TABLE pg_temp.idgen_key_map ADD PRIMARY KEY (old_key)',
        'The map is private to this session.')),
    (@extschema@.idgen_plan_light(format(
$sql$CREATE FUNCTION pg_temp.idgen_new_key(bigint) RETURNS %1$s LANGUAGE plpgsql STABLE STRICT AS '
DECLARE
    found_key %1$s := (SELECT new_key FROM pg_temp.idgen_key_map WHERE old_key = $1);
BEGIN
    IF found_key IS NULL THEN
        RAISE foreign_key_violation USING MESSAGE = ''no row has the referenced key '' || $1;
    END IF;
    RETURN found_key;
END'$sql$, job.new_type), 'Looks up a new key, and fails rather than lose a link.'))
$$;
COMMENT ON FUNCTION idgen_plan_make_key_map(idgen_plan_job) IS
    'Internal: steps that map old keys to new ones';

CREATE FUNCTION idgen_plan_drop_key_map() RETURNS SETOF idgen_plan_step
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    VALUES (@extschema@.idgen_plan_light('DROP FUNCTION pg_temp.idgen_new_key(bigint)',
        'Made above.')),
           (@extschema@.idgen_plan_light('DROP TABLE pg_temp.idgen_key_map', 'Made above.'))
$$;
COMMENT ON FUNCTION idgen_plan_drop_key_map() IS 'Internal: steps that drop the map of keys';

-- ALTER COLUMN TYPE keeps a column's place, indexes, constraints, grants and comment, and fires no
-- trigger. Every USING in one statement sees the old row, so one pass also saves the old key.
CREATE FUNCTION idgen_plan_type_changes(job idgen_plan_job)
    RETURNS TABLE (tbl regclass, changes text, rewrites boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH changes AS (
        SELECT c.tbl, c.attnum, c.type <> 'uuid'::regtype AND r.relkind = 'r' AS rewrites,
               format('ALTER COLUMN %I TYPE %s', c.col, job.new_type) || CASE
                   WHEN job.method <> 'rekey' THEN ''
                   ELSE format(' USING pg_temp.idgen_new_key(%I)', c.col)
               END AS change
        FROM unnest(job.columns) AS c JOIN pg_class AS r ON r.oid = c.tbl
        UNION ALL
        SELECT member, 0, false, format('ALTER COLUMN %I TYPE %s USING %I',
            @extschema@.idgen_plan_old_key_name(job.key), (job.key).type, (job.key).col)
        FROM @extschema@.idgen_plan_tree((job.key).tbl) WHERE job.method = 'rekey'
    )
    SELECT tbl, string_agg(change, ', ' ORDER BY attnum), bool_or(rewrites) FROM changes
    GROUP BY tbl
$$;
COMMENT ON FUNCTION idgen_plan_type_changes(idgen_plan_job) IS
    'Internal: each table''s ALTER COLUMN clauses';

CREATE FUNCTION idgen_plan_alter_types(job idgen_plan_job) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_exclusive(
        format('ALTER TABLE %s %s', tbl, changes),
        CASE job.method
            WHEN 'widen' THEN 'Keeps the values, and makes room for Snowflakes.'
            WHEN 'rekey' THEN 'Puts the new keys in place. Copies with no foreign key are not found.'
            ELSE 'Keeps the values. A random UUID among them carries no time, as a ULID either.'
        END, rewrites)
    FROM @extschema@.idgen_plan_type_changes(job)
    WHERE tbl NOT IN (SELECT p.tbl FROM @extschema@.idgen_plan_parents(job) AS p)
    ORDER BY tbl <> (job.key).tbl, tbl::text
$$;
COMMENT ON FUNCTION idgen_plan_alter_types(idgen_plan_job) IS 'Internal: steps that change types';

CREATE FUNCTION idgen_plan_analyze(job idgen_plan_job) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_light(format('ANALYZE %s', oid::regclass),
        'A change of type discards a column''s statistics.', 'SHARE UPDATE EXCLUSIVE')
    FROM pg_class WHERE oid IN (SELECT @extschema@.idgen_plan_tables(job)) AND NOT relispartition
    ORDER BY oid::regclass::text
$$;
COMMENT ON FUNCTION idgen_plan_analyze(idgen_plan_job) IS 'Internal: steps that gather statistics';

-- Views, checks and indexes are parsed again from text, which names ulid's operators without their
-- schema. The session's own path is kept in a placeholder setting meanwhile.
CREATE FUNCTION idgen_plan_search_path(widened boolean) RETURNS idgen_plan_step
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN widened THEN @extschema@.idgen_plan_light(
        'SELECT set_config(''idgen_plan.search_path'', current_setting(''search_path''), false), '
        'set_config(''search_path'', ''pg_catalog, @extschema@'', false)',
        'Lets views and checks find the operators of ulid.')
    ELSE @extschema@.idgen_plan_light(
        'SELECT set_config(''search_path'', current_setting(''idgen_plan.search_path''), false)',
        'Restores the search path.')
    END
$$;
COMMENT ON FUNCTION idgen_plan_search_path(boolean) IS 'Internal: a step that sets the search path';
