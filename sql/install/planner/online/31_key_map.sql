-- The steps that map old keys to new ones, while rows come and go.
--
-- A new key depends on the old key alone, not on a row that holds it. So a child may come before
-- its parent, and a parent may be deleted and inserted again. The map is two tables, so that no
-- writer waits for the long statement that dates the stored rows. If both hold a key, old_rows
-- counts.

CREATE FUNCTION idgen_internal.plan_map_tables(job idgen_internal.plan_job) RETURNS SETOF text
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 2 AS $$
    SELECT idgen_internal.plan_scaffold(job, name)
    FROM unnest('{old_rows, new_rows}'::text[]) AS name WHERE job.method = 'rekey'
$$;
COMMENT ON FUNCTION idgen_internal.plan_map_tables IS 'Internal: the names of the map''s tables';

CREATE FUNCTION idgen_internal.plan_mapped(job idgen_internal.plan_job, old_key text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('coalesce(%s)', string_agg(format(
        '(SELECT m.new_key FROM %s AS m WHERE m.old_key = %s)', map, old_key), ', ' ORDER BY place))
    FROM idgen_internal.plan_map_tables(job) WITH ORDINALITY AS maps (map, place)
$$;
COMMENT ON FUNCTION idgen_internal.plan_mapped IS
    'Internal: an expression for the new key that the map holds for an old one';

-- A schema tool drops the tables that it does not know. A trigger that holds these constants
-- depends on the map, so the server refuses that, or with CASCADE drops the trigger too.
CREATE FUNCTION idgen_internal.plan_needs_map(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT string_agg(format(' AND %L::regclass IS NOT NULL', map), '' ORDER BY map)
    FROM idgen_internal.plan_map_tables(job) AS map
$$;
COMMENT ON FUNCTION idgen_internal.plan_needs_map IS
    'Internal: a true condition to add to another';

-- So a dump works for the roles for which it did, and shows no role more than it could see.
CREATE FUNCTION idgen_internal.plan_share_map(job idgen_internal.plan_job)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT statement
    FROM idgen_internal.plan_map_tables(job) AS map, pg_class,
    unnest(ARRAY[
        format('ALTER TABLE %s OWNER TO %s, %s ROW LEVEL SECURITY', map, relowner::regrole,
               CASE WHEN relrowsecurity THEN 'ENABLE' ELSE 'DISABLE' END),
        format('REVOKE ALL ON %s FROM %s', map, idgen_internal.plan_default_grantees(job, 'r')),
        (SELECT format('GRANT SELECT ON %s TO ', map)
                || string_agg(DISTINCT idgen_internal.plan_grantee(grantee), ', ')
         FROM aclexplode(relacl) WHERE privilege_type = 'SELECT' AND grantee <> relowner)
    ]) WITH ORDINALITY AS statements (statement, place)
    WHERE oid = (job.key).tbl AND statement IS NOT NULL
    ORDER BY map, place
$$;
COMMENT ON FUNCTION idgen_internal.plan_share_map IS
    'Internal: statements that let the readers of the key''s table, and no others, read the map';

CREATE FUNCTION idgen_internal.plan_create_trigger_function(
    job idgen_internal.plan_job, function text, body text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_create_function(job, function,
        concat('RETURNS trigger LANGUAGE plpgsql', CASE job.method WHEN 'rekey' THEN
            ' SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off'
        END), body)
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_trigger_function IS
    'Internal: statements that create a trigger''s function, which can use the map for any writer';

CREATE FUNCTION idgen_internal.plan_create_trigger(
    tbl regclass, name name, event text, clauses text, function text)
    RETURNS text[] LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY[
        format('CREATE OR REPLACE TRIGGER %I %s ON %s %s EXECUTE FUNCTION %s',
               name, event, tbl, clauses, function),
        format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', tbl, name)]
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_trigger IS
    'Internal: statements that create a trigger, which fires for replicated writes too';

-- The row with no old key tells when the triggers began. No older row is dated after that.
--
-- TRUNCATE empties every table that references the key too. So it frees all the old keys, and the
-- rows that get them next are other rows.
CREATE FUNCTION idgen_internal.plan_create_map(job idgen_internal.plan_job)
    RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    old_rows constant text := idgen_internal.plan_scaffold(job, 'old_rows');
    new_rows constant text := idgen_internal.plan_scaffold(job, 'new_rows');
    function constant text := idgen_internal.plan_scaffold(job, 'map') || '()';
    key constant text := 'NEW.' || idgen_internal.plan_field((job.key).col);
    begin_now constant text := format(
        'INSERT INTO %s (began) VALUES (pg_catalog.clock_timestamp())', new_rows);
BEGIN
    RETURN ARRAY(
            SELECT format('CREATE TABLE %s (old_key bigint, new_key %s)', old_rows, (job.kind).type)
            WHERE to_regclass(old_rows) IS NULL)
        || ARRAY(
            SELECT format(
                E'CREATE TABLE %s (old_key bigint UNIQUE, new_key %s NOT NULL DEFAULT '
                '%s.%s(clock_timestamp(), %s), began timestamptz);\n%s', new_rows, (job.kind).type,
                idgen_internal.plan_home(), (job.kind).rekeyer, idgen_internal.plan_random_bits(),
                begin_now)
            WHERE to_regclass(new_rows) IS NULL)
        || ARRAY(SELECT idgen_internal.plan_share_map(job))
        || idgen_internal.plan_create_trigger_function(job, function, format($body$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO %1$s VALUES (%3$s) ON CONFLICT DO NOTHING;
    ELSE
        TRUNCATE %2$s, %1$s;
        %4$s;
    END IF;
    RETURN NULL;
END$body$, new_rows, old_rows, key, begin_now))
        || idgen_internal.plan_create_trigger(
            (job.key).tbl, idgen_internal.plan_tagged(job, 'map'), 'AFTER INSERT',
            format('FOR EACH ROW WHEN (%s IS NOT NULL%s)', key, idgen_internal.plan_needs_map(job)),
            function)
        || idgen_internal.plan_create_trigger(
            (job.key).tbl, idgen_internal.plan_tagged(job, 'unmap'), 'AFTER TRUNCATE',
            format('WHEN (true%s)', idgen_internal.plan_needs_map(job)), function);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_create_map IS
    'Internal: statements that create the map, and the triggers that keep it up to date';

CREATE FUNCTION idgen_internal.plan_new_key_body(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format($body$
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
END$body$, (job.kind).type, idgen_internal.plan_scaffold(job, 'old_rows'),
        idgen_internal.plan_scaffold(job, 'new_rows'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_new_key_body IS
    'Internal: the function that looks a new key up, or makes one';

CREATE FUNCTION idgen_internal.plan_online_key_map(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    old_rows constant text := idgen_internal.plan_scaffold(job, 'old_rows');
    new_rows constant text := idgen_internal.plan_scaffold(job, 'new_rows');
    new_key constant text := idgen_internal.plan_scaffold(job, 'new_key') || '(bigint)';
BEGIN
    IF NOT EXISTS (SELECT FROM idgen_internal.plan_own_triggers(job)
                   WHERE tgname = idgen_internal.plan_tagged(job, 'unmap')) THEN
        RETURN NEXT idgen_internal.plan_guarded(
            idgen_internal.plan_is_next(job), idgen_internal.plan_create_map(job),
            'From here on, gives each inserted row a new key, dated at that moment.',
            readable => ARRAY[(job.key).tbl]);
    END IF;

    -- The tables are locked in the order in which a TRUNCATE takes them.
    RETURN QUERY SELECT sql, 'ACCESS SHARE', rewrites, note
    FROM idgen_internal.plan_guarded(format(
        '(SELECT count(*) = 2 FROM pg_class WHERE oid IN (to_regclass(%L), to_regclass(%L)) '
        'AND relowner = %L::regrole) AND to_regprocedure(%L) IS NULL', old_rows, new_rows,
        (SELECT relowner::regrole FROM pg_class WHERE oid = (job.key).tbl), new_key), ARRAY[
        format('LOCK ONLY %s IN ACCESS SHARE MODE', (job.key).tbl),
        'SET LOCAL row_security = off',
        idgen_internal.plan_copy_in_order(),
        idgen_internal.plan_fill_key_map(job, old_rows, idgen_internal.plan_dating(
            job, 'pg_temp.idgen_in_order', format('began FROM %s WHERE old_key IS NULL', new_rows),
            format('old_key IS NOT NULL AND NOT EXISTS (SELECT FROM %s AS n '
                   'WHERE n.old_key = source.old_key)', new_rows))),
        'DROP FUNCTION pg_temp.idgen_in_order',
        idgen_internal.plan_create_function(
            job, new_key, format('RETURNS %s LANGUAGE plpgsql STRICT', (job.kind).type),
            idgen_internal.plan_new_key_body(job))],
        idgen_internal.plan_new_keys_note(job) || ' Keeps them in a table of old and new keys.')
    WHERE to_regprocedure(new_key) IS NULL;

    -- A concurrent build outwaits older snapshots, so a later trigger sees the whole map.
    RETURN QUERY SELECT * FROM idgen_internal.plan_build_index(
        idgen_internal.plan_scaffold(job, 'old_keys'),
        format('CREATE UNIQUE INDEX CONCURRENTLY %I ON %s (old_key)',
               idgen_internal.plan_tagged(job, 'old_keys'), old_rows),
        'Indexes the table of old and new keys.');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_key_map IS
    'Internal: the remaining steps that map old keys to new ones';
