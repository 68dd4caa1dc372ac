-- The steps that swap the key's default, and the defaults that name a row.

CREATE FUNCTION idgen_internal.plan_drop_default(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s ALTER COLUMN %I DROP %s', attrelid::regclass, attname,
               CASE WHEN attidentity = '' THEN 'DEFAULT' ELSE 'IDENTITY' END),
        CASE WHEN attidentity = ''
            THEN format('It was %s.', idgen_internal.plan_default(attrelid::regclass, attname))
            ELSE format('Drops sequence %s. An INSERT may then give its own key, and '
                        'lastval() no longer tells the new one.', sequence)
        END)
    FROM pg_attribute, pg_get_serial_sequence((job.key).tbl::text, (job.key).col::text) AS sequence
    WHERE attrelid = (job.key).tbl AND attnum = (job.key).attnum
        AND (atthasdef OR attidentity <> '')
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_default IS
    'Internal: the step that drops the old default';

CREATE FUNCTION idgen_internal.plan_set_default(job idgen_internal.plan_job)
    RETURNS idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s',
               (job.key).tbl, (job.key).col, idgen_internal.plan_default_for(job.kind)),
        coalesce(CASE WHEN job.method <> 'rekey' THEN (job.kind).caution END,
                 'New keys follow the old ones.'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_set_default IS
    'Internal: the step that sets the new default';

CREATE FUNCTION idgen_internal.plan_default_keys(job idgen_internal.plan_job)
    RETURNS TABLE (tbl regclass, col name, attnum smallint, old_key bigint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, col, attnum, number::bigint
    FROM idgen_internal.plan_followers(job),
         substring(translate(idgen_internal.plan_default(tbl, col), '''()', '')
                   FROM '^(-?\d{1,18})(?:::(?:smallint|integer|bigint))*$') AS number
    WHERE job.method = 'rekey' AND number IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_default_keys IS
    'Internal: the references whose default is a key that will be replaced';

CREATE FUNCTION idgen_internal.plan_drop_default_keys(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE ONLY %s ALTER COLUMN %I DROP DEFAULT', tbl, col), 'Set again below.')
    FROM idgen_internal.plan_default_keys(job) ORDER BY tbl::text, col
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_default_keys IS
    'Internal: steps that drop the defaults that name a row';

CREATE FUNCTION idgen_internal.plan_set_default_keys(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        idgen_internal.plan_do_each(format('SELECT %L || quote_literal(%s)',
            format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT ', tbl, col),
            CASE WHEN job.tag IS NULL THEN format('pg_temp.idgen_new_key(%s)', old_key)
                ELSE idgen_internal.plan_mapped(job, old_key::text) END)),
        format('The default was %s. It names the same row by its new key.', old_key))
    FROM idgen_internal.plan_default_keys(job) ORDER BY tbl::text, col
$$;
COMMENT ON FUNCTION idgen_internal.plan_set_default_keys IS
    'Internal: steps that point defaults at their rows'' new keys';
