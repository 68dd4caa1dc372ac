-- The steps that give each row a new key, and map its old key to that.

CREATE FUNCTION idgen_internal.plan_old_key_name(key idgen_internal.plan_column) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT candidate
    FROM generate_series(1, 1600) AS n,
         idgen_internal.plan_name(key.col::text, concat('_old', nullif(n, 1))) AS candidate
    WHERE idgen_internal.plan_column_of(key.tbl, candidate::name) IS NULL
    ORDER BY n LIMIT 1
$$;
COMMENT ON FUNCTION idgen_internal.plan_old_key_name IS
    'Internal: a free name for the column that keeps the old key';

-- A time without a zone is read in the planning session's, which the plan then states.
CREATE FUNCTION idgen_internal.plan_row_time(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE
        WHEN job.created_at IS NULL THEN 'NULL::timestamptz'
        WHEN (idgen_internal.plan_column_of((job.key).tbl, job.created_at)).base
            = 'timestamptz'::regtype THEN quote_ident(job.created_at)
        ELSE format('%I::timestamp AT TIME ZONE %L', job.created_at, current_setting('TimeZone'))
    END
$$;
COMMENT ON FUNCTION idgen_internal.plan_row_time IS 'Internal: the expression for a row''s time';

-- A running maximum of the times, in the old order, keeps that order through ties and disorder. A
-- time in the future would drag all later keys past new ones, so it counts as missing.
CREATE FUNCTION idgen_internal.plan_make_key_map(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s ADD COLUMN %I %s', (job.key).tbl,
               idgen_internal.plan_old_key_name(job.key), (job.key).base),
        'Will keep the old key. New rows leave it NULL. Index it if you look rows up by it.'
        || coalesce(
            ' These functions return the table''s rows, and will need this column too: ' || (
                SELECT string_agg(f.oid::regprocedure::text, ', ' ORDER BY f.oid)
                FROM pg_proc AS f JOIN pg_class AS t ON reltype = prorettype
                WHERE t.oid = (job.key).tbl), ''));

    RETURN NEXT idgen_internal.plan_seeing_all(idgen_internal.plan_light(format(
$sql$CREATE TEMPORARY TABLE idgen_key_map AS
WITH dated AS (
    SELECT old_key::bigint,
           min(at) FILTER (WHERE at BETWEEN 'epoch' AND pg_catalog.statement_timestamp()) AS at
    FROM (SELECT %I, %s FROM %s) AS source (old_key, at)
    WHERE old_key IS NOT NULL
    GROUP BY old_key
)
SELECT old_key, %s.%s(
           coalesce(max(at) OVER (ORDER BY old_key),
                    (SELECT at FROM dated WHERE at IS NOT NULL ORDER BY old_key LIMIT 1),
                    pg_catalog.statement_timestamp()),
           row_number() OVER (ORDER BY old_key)) AS new_key
FROM dated$sql$, (job.key).col, idgen_internal.plan_row_time(job), (job.key).tbl,
        idgen_internal.plan_home(), (job.kind).rekeyer),
        CASE WHEN job.created_at IS NULL
             THEN 'Gives each row a new key, in the old order, dated now.'
             ELSE format('Gives each row a new key, in the old order, dated from %I. A row whose '
                         'time is missing, out of order or in the future takes its neighbour''s.',
                         job.created_at)
        END || ' Backfilled keys hold no random bits: they are guessable.', 'ACCESS SHARE'),
        ARRAY[(job.key).tbl]);

    RETURN NEXT idgen_internal.plan_light(
        'ALTER TABLE pg_temp.idgen_key_map ADD PRIMARY KEY (old_key)',
        'The map is private to this session.');

    RETURN NEXT idgen_internal.plan_light(format(
        'CREATE FUNCTION pg_temp.idgen_new_key(bigint) RETURNS %s '
        'LANGUAGE plpgsql STABLE STRICT AS %L', (job.kind).type, format($body$
DECLARE
    found_key %s := (SELECT new_key FROM pg_temp.idgen_key_map WHERE old_key = $1);
BEGIN
    IF found_key IS NULL THEN
        RAISE foreign_key_violation USING MESSAGE = 'no row has the referenced key ' || $1;
    END IF;
    RETURN found_key;
END$body$, (job.kind).type)), 'Looks up a new key, and fails rather than lose a link.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_make_key_map IS
    'Internal: steps that map old keys to new ones';

CREATE FUNCTION idgen_internal.plan_drop_key_map() RETURNS SETOF idgen_internal.plan_step
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_internal.plan_light(
        'DROP FUNCTION pg_temp.idgen_new_key(bigint)', 'Made above.');
    RETURN NEXT idgen_internal.plan_light('DROP TABLE pg_temp.idgen_key_map', 'Made above.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_key_map IS 'Internal: steps that drop the map of keys';
