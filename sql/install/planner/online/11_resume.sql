-- Joining a job to the online migration that its keys are in, or to a new one.

-- Refuses to go on with other keys or arguments. A key that was left out would keep its
-- scaffolding, and other arguments would mix two kinds of key.
CREATE FUNCTION idgen_plan.check_resumed(job idgen_plan.job) RETURNS void
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    undo constant text := 'To start again before the swap, run idgen_online_undo_plan().';
BEGIN
    PERFORM idgen_plan.require(false,
        format('an online migration of %s has begun with other arguments',
               idgen_plan.column_name(tbl, col)),
        format('To go on, pass %s. %s', (
            SELECT string_agg(format('%s => %L', f.key, value), ', ')
            FROM jsonb_each_text(jsonb_strip_nulls(fields)) AS f
            WHERE f.key IN ('target', 'created_at', 'layout')), undo))
    FROM unnest(job.keys) AS k JOIN idgen_plan.saved_states(job.tag, job.owner) USING (tbl, col)
    WHERE NOT fields @> idgen_plan.key_arguments(job.kind, k);

    PERFORM idgen_plan.require(count(*) = 0,
        format('the online migration has begun with %s too', string_agg(name, ', ' ORDER BY name)),
        'To go on, pass a spec that has all of its keys. ' || undo)
    FROM idgen_plan.saved_states(job.tag, job.owner), idgen_plan.column_name(tbl, col) AS name
    WHERE (tbl, col) NOT IN (SELECT tbl, col FROM unnest(job.keys))
        AND (idgen_plan.has_work(job) OR idgen_plan.saved_work(job) IS NULL
             OR EXISTS (SELECT FROM idgen_plan.own_triggers(job)));
END
$$;

-- Returns a job with its tag and its keys' labels, and with the saved arguments if the migration
-- has begun. created_at need not be repeated. More keys can join.
CREATE FUNCTION idgen_plan.resume_job(job idgen_plan.job)
    RETURNS idgen_plan.job LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    first idgen_plan.key;
    other idgen_plan.key;
    last_label integer;
BEGIN
    SELECT k.* INTO first FROM unnest(job.keys) AS k
    ORDER BY idgen_plan.saved_tag(tbl, col) IS NULL, number LIMIT 1;
    SELECT coalesce(idgen_plan.saved_tag(first.tbl, first.col),
                    'idgen_' || left(md5(oid || first.col::text), 6)), relowner, relnamespace
    INTO job.tag, job.owner, job.schema FROM pg_class WHERE oid = first.tbl;

    SELECT k.* INTO other FROM unnest(job.keys) AS k JOIN pg_class ON oid = tbl
    WHERE relowner <> job.owner OR idgen_plan.saved_tag(tbl, col) <> job.tag ORDER BY number;
    IF FOUND THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s and %s online together: %s',
                idgen_plan.column_name(first.tbl, first.col),
                idgen_plan.column_name(other.tbl, other.col),
                CASE WHEN idgen_plan.saved_tag(other.tbl, other.col) <> job.tag
                    THEN 'each is in a migration of its own' ELSE 'they have different owners' END),
            HINT = 'Put them in different specs. idgen_migration_spec() takes a list of tables.';
    END IF;

    -- A dropped table takes its key's state along, but not its map.
    SELECT coalesce(max(coalesce(substring(proname FROM '^(?:key|map)(\d{1,9})_')::integer, 1)), 0),
           coalesce(min(pronamespace) FILTER (WHERE idgen_plan.is_state_name(proname)), job.schema)
    INTO last_label, job.schema FROM idgen_plan.own_functions(job)
    WHERE idgen_plan.saved_tag(first.tbl, first.col) IS NOT NULL;
    job.keys := ARRAY(
        SELECT ROW(tbl, col, attnum, type, base, number, method, sets_default,
                   coalesce(created_at, fields ->> 'created_at'),
                   CASE WHEN fields IS NULL THEN nullif(last_label + number, 1) ELSE s.label END)
                   ::idgen_plan.key
        FROM unnest(job.keys)
        LEFT JOIN idgen_plan.saved_states(job.tag, job.owner) AS s USING (tbl, col)
        ORDER BY number);
    PERFORM idgen_plan.check_resumed(job);
    RETURN job;
END
$$;
