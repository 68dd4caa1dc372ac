-- The steps that map old keys to new ones, while rows come and go.
--
-- A new key depends on the old key alone, not on a row that holds it. So a child may come before
-- its parent, and a parent may be deleted and inserted again. The map is two tables, so that no
-- writer waits for the long statement that dates the stored rows.

CREATE FUNCTION idgen_internal.plan_create_trigger(
    job idgen_internal.plan_job, tbl regclass, name name, event text, function text, body text)
    RETURNS text[] LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY[
        idgen_internal.plan_create_function(job, function,
            concat('RETURNS trigger LANGUAGE plpgsql', CASE job.method WHEN 'rekey' THEN
                ' SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off'
            END),
            format(E'\nBEGIN\n%s    RETURN NEW;\nEND', body)),
        format('CREATE OR REPLACE TRIGGER %I %s ON %s FOR EACH ROW EXECUTE FUNCTION %s',
               name, event, tbl, function),
        format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', tbl, name)]
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_trigger IS
    'Internal: statements that create a trigger, which fires for replicated writes too';

CREATE FUNCTION idgen_internal.plan_online_key_map(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    old_rows constant text := idgen_internal.plan_scaffold(job, 'old_rows');
    new_rows constant text := idgen_internal.plan_scaffold(job, 'new_rows');
BEGIN
    -- The row with no old key tells when the trigger began. No older row is dated after that.
    RETURN QUERY SELECT * FROM idgen_internal.plan_guarded(idgen_internal.plan_is_next(job), ARRAY[
        format('CREATE TABLE %s (old_key bigint UNIQUE, new_key %s NOT NULL DEFAULT '
               '%s.%s(clock_timestamp(), %s), began timestamptz)', new_rows, (job.kind).type,
               idgen_internal.plan_home(), (job.kind).rekeyer, idgen_internal.plan_random_bits()),
        format('INSERT INTO %s (began) VALUES (clock_timestamp())', new_rows),
        idgen_internal.plan_hand_over(job, 'TABLE', new_rows)]
        || idgen_internal.plan_create_trigger(
            job, (job.key).tbl, idgen_internal.plan_tagged(job, 'map'), 'AFTER INSERT',
            idgen_internal.plan_scaffold(job, 'map') || '()',
            format(E'    INSERT INTO %s SELECT NEW.%2$s WHERE NEW.%2$s IS NOT NULL '
                   'ON CONFLICT DO NOTHING;\n', new_rows,
                   idgen_internal.plan_field((job.key).col))),
        'From here on, gives each inserted row a new key, dated at that moment.',
        readable => ARRAY[(job.key).tbl])
    WHERE to_regclass(new_rows) IS NULL;

    RETURN QUERY SELECT * FROM idgen_internal.plan_light(
        'DO ' || idgen_internal.plan_quote_body(format(
            E'\nBEGIN\nSET LOCAL row_security = off;\n%s;\nCREATE TABLE %s AS%s;\n%s;\n'
            'DROP FUNCTION pg_temp.idgen_in_order;\n%s;\nEND',
            idgen_internal.plan_copy_in_order(), old_rows,
            idgen_internal.plan_new_keys(job, idgen_internal.plan_dating(
                job, 'pg_temp.idgen_in_order',
                format('began FROM %s WHERE old_key IS NULL', new_rows),
                format('old_key IS NOT NULL AND NOT EXISTS (SELECT FROM %s AS n '
                       'WHERE n.old_key = source.old_key)', new_rows))),
            idgen_internal.plan_hand_over(job, 'TABLE', old_rows),
            idgen_internal.plan_create_function(
                job, idgen_internal.plan_scaffold(job, 'new_key') || '(bigint)',
                format('RETURNS %s LANGUAGE plpgsql STRICT', (job.kind).type), format($body$
DECLARE
    key %s := (SELECT new_key FROM %s WHERE old_key = $1);
BEGIN
    IF key IS NULL THEN
        INSERT INTO %s VALUES ($1) ON CONFLICT DO NOTHING RETURNING new_key INTO key;
    END IF;
    IF key IS NULL THEN
        SELECT new_key INTO STRICT key FROM %3$s WHERE old_key = $1;
    END IF;
    RETURN key;
END$body$, (job.kind).type, old_rows, new_rows)))),
        idgen_internal.plan_new_keys_note(job) || ' Keeps them in a table of old and new keys.',
        'ACCESS SHARE')
    WHERE to_regclass(old_rows) IS NULL;

    -- A concurrent build outwaits older snapshots, so every later trigger sees the whole map.
    RETURN QUERY SELECT * FROM idgen_internal.plan_build_index(
        idgen_internal.plan_scaffold(job, 'old_keys'),
        format('CREATE UNIQUE INDEX CONCURRENTLY %I ON %s (old_key)',
               idgen_internal.plan_tagged(job, 'old_keys'), old_rows),
        'Indexes the table of old and new keys.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_key_map IS
    'Internal: the remaining steps that map old keys to new ones';
