-- The steps that map old keys to new ones, while rows come and go.
--
-- A new key depends on the old key alone, not on a row that holds it. So a child may come before
-- its parent, and a parent may be deleted and inserted again. The map is two tables, so that no
-- writer waits for the long statement that dates the stored rows. If both hold a key, old_rows
-- counts.

-- Returns the names of the map's tables.
CREATE FUNCTION idgen_plan.map_tables(job idgen_plan.job) RETURNS SETOF text
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 2 AS $$
    SELECT idgen_plan.scaffolding_name(job, name)
    FROM unnest('{old_rows, new_rows}'::text[]) AS name WHERE job.method = 'rekey'
$$;

-- Returns an expression for the new key that the map holds for an old one.
CREATE FUNCTION idgen_plan.map_lookup(job idgen_plan.job, old_key text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('coalesce(%s)', string_agg(format(
        '(SELECT m.new_key FROM %s AS m WHERE m.old_key = %s)', map, old_key), ', ' ORDER BY place))
    FROM idgen_plan.map_tables(job) WITH ORDINALITY AS maps (map, place)
$$;

-- Returns an always true " AND ..." that makes a trigger depend on the map. A schema tool drops the
-- tables that it does not know. The server then refuses that, or with CASCADE drops the trigger
-- too.
CREATE FUNCTION idgen_plan.map_dependency(job idgen_plan.job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT string_agg(format(' AND %L::regclass IS NOT NULL', map), '' ORDER BY map)
    FROM idgen_plan.map_tables(job) AS map
$$;

-- Returns statements that let the readers of the key's table, and no others, read the map. So a
-- dump works for the roles for which it did, and shows no role more than it could see.
CREATE FUNCTION idgen_plan.grant_map(job idgen_plan.job)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT statement
    FROM idgen_plan.map_tables(job) AS map, pg_class,
    unnest(ARRAY[
        format('ALTER TABLE %s OWNER TO %s, %s ROW LEVEL SECURITY', map, relowner::regrole,
               CASE WHEN relrowsecurity THEN 'ENABLE' ELSE 'DISABLE' END),
        format('REVOKE ALL ON %s FROM %s', map, idgen_plan.default_grantees(job, 'r')),
        (SELECT format('GRANT SELECT ON %s TO ', map)
                || string_agg(DISTINCT idgen_plan.grantee_name(grantee), ', ')
         FROM aclexplode(relacl) WHERE privilege_type = 'SELECT' AND grantee <> relowner)
    ]) WITH ORDINALITY AS statements (statement, place)
    WHERE oid = (job.key).tbl AND statement IS NOT NULL
    ORDER BY map, place
$$;

-- Returns statements that create a trigger's function, which can use the map for any writer.
CREATE FUNCTION idgen_plan.create_trigger_function(job idgen_plan.job, function text, body text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.create_function(job, function,
        concat('RETURNS trigger LANGUAGE plpgsql', CASE job.method WHEN 'rekey' THEN
            ' SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off'
        END), body)
$$;

-- Returns statements that create a trigger, which fires for replicated writes too.
CREATE FUNCTION idgen_plan.create_trigger(
    tbl regclass, name name, event text, clauses text, function text)
    RETURNS text[] LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT ARRAY[
        format('CREATE OR REPLACE TRIGGER %I %s ON %s %s EXECUTE FUNCTION %s',
               name, event, tbl, clauses, function),
        format('ALTER TABLE %s ENABLE ALWAYS TRIGGER %I', tbl, name)]
$$;

-- Returns statements that create the map, and the triggers that keep it up to date. The row with no
-- old key tells when the triggers began. No older row is dated after that.
--
-- TRUNCATE empties every table that references the key too. So it frees all the old keys, and the
-- rows that get them next are other rows.
CREATE FUNCTION idgen_plan.create_map(job idgen_plan.job)
    RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    old_rows constant text := idgen_plan.scaffolding_name(job, 'old_rows');
    new_rows constant text := idgen_plan.scaffolding_name(job, 'new_rows');
    function constant text := idgen_plan.scaffolding_name(job, 'map') || '()';
    key constant text := 'NEW.' || idgen_plan.quote_field((job.key).col);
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
                idgen_plan.extension_schema(), (job.kind).rekeyer, idgen_plan.random_bits(),
                begin_now)
            WHERE to_regclass(new_rows) IS NULL)
        || ARRAY(SELECT idgen_plan.grant_map(job))
        || idgen_plan.create_trigger_function(job, function, format($body$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO %1$s VALUES (%3$s) ON CONFLICT DO NOTHING;
    ELSE
        TRUNCATE %2$s, %1$s;
        %4$s;
    END IF;
    RETURN NULL;
END$body$, new_rows, old_rows, key, begin_now))
        || idgen_plan.create_trigger(
            (job.key).tbl, idgen_plan.tagged_name(job, 'map'), 'AFTER INSERT',
            format('FOR EACH ROW WHEN (%s IS NOT NULL%s)', key, idgen_plan.map_dependency(job)),
            function)
        || idgen_plan.create_trigger(
            (job.key).tbl, idgen_plan.tagged_name(job, 'unmap'), 'AFTER TRUNCATE',
            format('WHEN (true%s)', idgen_plan.map_dependency(job)), function);
END
$$;

-- Returns the body of the function that looks a new key up, or makes one.
CREATE FUNCTION idgen_plan.new_key_body(job idgen_plan.job) RETURNS text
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
END$body$, (job.kind).type, idgen_plan.scaffolding_name(job, 'old_rows'),
        idgen_plan.scaffolding_name(job, 'new_rows'))
$$;

-- Returns the remaining steps that map old keys to new ones.
CREATE FUNCTION idgen_plan.online_key_map(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    old_rows constant text := idgen_plan.scaffolding_name(job, 'old_rows');
    new_rows constant text := idgen_plan.scaffolding_name(job, 'new_rows');
    new_key constant text := idgen_plan.scaffolding_name(job, 'new_key') || '(bigint)';
BEGIN
    IF NOT EXISTS (SELECT FROM idgen_plan.own_triggers(job)
                   WHERE tgname = idgen_plan.tagged_name(job, 'unmap')) THEN
        RETURN NEXT idgen_plan.guarded_step(
            idgen_plan.next_step_condition(job), idgen_plan.create_map(job),
            'From here on, gives each inserted row a new key, dated at that moment.',
            readable => ARRAY[(job.key).tbl]);
    END IF;

    -- The tables are locked in the order in which a TRUNCATE takes them.
    RETURN QUERY SELECT sql, 'ACCESS SHARE', rewrites, note
    FROM idgen_plan.guarded_step(format(
        '(SELECT count(*) = 2 FROM pg_class WHERE oid IN (to_regclass(%L), to_regclass(%L)) '
        'AND relowner = %L::regrole) AND to_regprocedure(%L) IS NULL', old_rows, new_rows,
        (SELECT relowner::regrole FROM pg_class WHERE oid = (job.key).tbl), new_key), ARRAY[
        format('LOCK ONLY %s IN ACCESS SHARE MODE', (job.key).tbl),
        'SET LOCAL row_security = off',
        idgen_plan.copy_keys_in_order(),
        idgen_plan.fill_key_map(job, old_rows, idgen_plan.row_times_cte(
            job.key, 'pg_temp.idgen_in_order',
            format('began FROM %s WHERE old_key IS NULL', new_rows),
            format('old_key IS NOT NULL AND NOT EXISTS (SELECT FROM %s AS n '
                   'WHERE n.old_key = source.old_key)', new_rows))),
        'DROP FUNCTION pg_temp.idgen_in_order',
        idgen_plan.create_function(
            job, new_key, format('RETURNS %s LANGUAGE plpgsql STRICT', (job.kind).type),
            idgen_plan.new_key_body(job))],
        idgen_plan.new_keys_note(job.key) || ' Keeps them in a table of old and new keys.')
    WHERE to_regprocedure(new_key) IS NULL;

    -- A concurrent build waits for older snapshots, so a later trigger sees the whole map.
    RETURN QUERY SELECT * FROM idgen_plan.build_index(
        idgen_plan.scaffolding_name(job, 'old_keys'),
        format('CREATE UNIQUE INDEX CONCURRENTLY %I ON %s (old_key)',
               idgen_plan.tagged_name(job, 'old_keys'), old_rows),
        'Indexes the table of old and new keys.');
END
$$;
