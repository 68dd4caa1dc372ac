-- The steps that map old keys to new ones, while rows come and go.
--
-- A new key depends on the old key alone, not on a row that holds it. So a child may come before
-- its parent, and a parent may be deleted and inserted again. Each key's map is two tables, so that
-- no writer waits for the long statement that dates the stored rows. If both hold a key, old_rows
-- counts. In new_rows:
-- * The row with a time and no old key tells when the triggers began. No older row is dated later.
-- * A row with neither says that a writer has stored a value which no "when" covers.

-- Returns the names of the tables of a key's map.
CREATE FUNCTION idgen_plan.map_tables(job idgen_plan.job, key idgen_plan.key) RETURNS SETOF text
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 2 AS $$
    SELECT idgen_plan.scaffolding_name(job, name, key.label)
    FROM unnest('{old_rows, new_rows}'::text[]) AS name
$$;

-- Returns those of all keys.
CREATE FUNCTION idgen_plan.all_map_tables(job idgen_plan.job) RETURNS SETOF text
    LANGUAGE sql STABLE PARALLEL SAFE ROWS 10 AS $$
    SELECT idgen_plan.map_tables(job, key) FROM idgen_plan.replaced_keys(job) AS key
$$;

-- Returns the signature of the function that looks a new key up, or makes one.
CREATE FUNCTION idgen_plan.new_key_signature(job idgen_plan.job, key idgen_plan.key) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.scaffolding_name(job, 'new_key', key.label) || '(bigint)'
$$;

-- Returns the condition that a key's map is complete.
CREATE FUNCTION idgen_plan.mapped_condition(job idgen_plan.job, key idgen_plan.key) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('EXISTS (SELECT FROM pg_index, pg_proc WHERE indexrelid = to_regclass(%L) '
                  'AND indisvalid AND oid = to_regprocedure(%L) AND proowner = %L::regrole)',
                  idgen_plan.scaffolding_name(job, 'old_keys', key.label),
                  idgen_plan.new_key_signature(job, key), job.owner)
$$;

-- Returns statements that let the readers of the key's table, and no others, read the map. So a
-- dump works for the roles for which it did, and shows no role more than it could see.
CREATE FUNCTION idgen_plan.grant_map(job idgen_plan.job, key idgen_plan.key)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT statement
    FROM idgen_plan.map_tables(job, key) AS map, pg_class,
    unnest(ARRAY[
        format('ALTER TABLE %s OWNER TO %s, %s ROW LEVEL SECURITY', map, job.owner,
               CASE WHEN relrowsecurity THEN 'ENABLE' ELSE 'DISABLE' END),
        format('REVOKE ALL ON %s FROM %s', map, idgen_plan.default_grantees(job, 'r')),
        (SELECT format('GRANT SELECT ON %s TO ', map)
                || string_agg(DISTINCT idgen_plan.grantee_name(grantee), ', ')
         FROM aclexplode(relacl) WHERE privilege_type = 'SELECT' AND grantee <> relowner)
    ]) WITH ORDINALITY AS statements (statement, place)
    WHERE oid = key.tbl AND statement IS NOT NULL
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

-- Returns the triggers that keep a key's map up to date. Each condition makes its trigger depend on
-- the map. A schema tool drops the tables that it does not know. The server then refuses that, or
-- with CASCADE drops the trigger too.
--
-- TRUNCATE frees all the old keys, and the rows that get them next are other rows. But a table's
-- children may keep theirs.
CREATE FUNCTION idgen_plan.map_triggers(job idgen_plan.job, key idgen_plan.key)
    RETURNS TABLE (tbl regclass, name name, event text, clauses text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH tables (tbl) AS (
        SELECT member FROM idgen_plan.descendants(key.tbl) AS member JOIN pg_class ON oid = member
        WHERE NOT relispartition
    )
    SELECT tbl, idgen_plan.tagged_name(job.tag, concat(base, key.label)), event,
           format('%s WHEN (%s%s)', level, condition, (
               SELECT string_agg(format(' AND %L::regclass IS NOT NULL', map), '' ORDER BY map)
               FROM idgen_plan.map_tables(job, key) AS map))
    FROM tables, (VALUES
        ('map', 'AFTER INSERT', 'FOR EACH ROW',
         idgen_plan.field('NEW', key.col) || ' IS NOT NULL', true),
        ('unmap', 'AFTER TRUNCATE', 'FOR EACH STATEMENT', 'true',
         (SELECT count(*) = 1 FROM tables))
    ) AS triggers (base, event, level, condition, is_wanted)
    WHERE is_wanted
    ORDER BY tbl::text, base
$$;

-- Returns statements that create a key's map and its triggers.
CREATE FUNCTION idgen_plan.create_map(job idgen_plan.job, key idgen_plan.key)
    RETURNS text[] LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    old_rows constant text := idgen_plan.scaffolding_name(job, 'old_rows', key.label);
    new_rows constant text := idgen_plan.scaffolding_name(job, 'new_rows', key.label);
    function constant text := idgen_plan.scaffolding_name(job, 'map', key.label) || '()';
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
        || ARRAY(SELECT idgen_plan.grant_map(job, key))
        || idgen_plan.create_trigger_function(job, function, format($body$
BEGIN
    IF TG_OP = 'INSERT' THEN
        INSERT INTO %1$s VALUES (%3$s) ON CONFLICT DO NOTHING;
    ELSE
        TRUNCATE %2$s, %1$s;
        %4$s;
    END IF;
    RETURN NULL;
END$body$, new_rows, old_rows, idgen_plan.field('NEW', key.col), begin_now))
        || ARRAY(SELECT unnest(idgen_plan.create_trigger(tbl, name, event, clauses, function))
                 FROM idgen_plan.map_triggers(job, key));
END
$$;

-- Returns the body of the function that looks a new key up, or makes one.
CREATE FUNCTION idgen_plan.new_key_body(job idgen_plan.job, key idgen_plan.key) RETURNS text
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
END$body$, (job.kind).type, idgen_plan.scaffolding_name(job, 'old_rows', key.label),
        idgen_plan.scaffolding_name(job, 'new_rows', key.label))
$$;

-- Returns the step that gives a key's stored rows their new keys. It locks the tables in the order
-- in which a TRUNCATE takes them.
CREATE FUNCTION idgen_plan.fill_map_step(job idgen_plan.job, key idgen_plan.key)
    RETURNS idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT sql, 'ACCESS SHARE', rewrites, note
    FROM idgen_plan.scaffolding_name(job, 'old_rows', key.label) AS old_rows,
    idgen_plan.scaffolding_name(job, 'new_rows', key.label) AS new_rows,
    idgen_plan.new_key_signature(job, key) AS new_key,
    idgen_plan.guarded_step(format(
        '(SELECT count(*) = 2 FROM pg_class WHERE oid IN (to_regclass(%L), to_regclass(%L)) '
        'AND relowner = %L::regrole) AND to_regprocedure(%L) IS NULL', old_rows, new_rows,
        job.owner, new_key), ARRAY[
        format('LOCK %s IN ACCESS SHARE MODE', key.tbl),
        'SET LOCAL row_security = off',
        idgen_plan.copy_keys_in_order(),
        idgen_plan.fill_key_map(job, key, old_rows, idgen_plan.row_times_cte(
            key, 'pg_temp.idgen_in_order',
            format('min(began) FROM %s WHERE old_key IS NULL', new_rows),
            format('old_key IS NOT NULL AND NOT EXISTS (SELECT FROM %s AS n '
                   'WHERE n.old_key = source.old_key)', new_rows))),
        'DROP FUNCTION pg_temp.idgen_in_order',
        idgen_plan.create_function(
            job, new_key, format('RETURNS %s LANGUAGE plpgsql STRICT', (job.kind).type),
            idgen_plan.new_key_body(job, key))],
        format('%s Keeps them in a table of the old and new keys of %s.',
               idgen_plan.new_keys_note(key), key.tbl))
$$;

-- Returns the remaining steps that map old keys to new ones. Only a new plan can tell that a table
-- which is already there is the migration's own.
CREATE FUNCTION idgen_plan.key_map_steps(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY WITH made AS MATERIALIZED (
        SELECT tgrelid::regclass, tgname FROM idgen_plan.own_triggers(job) WHERE tgenabled = 'A')
    SELECT step.*
    FROM idgen_plan.replaced_keys(job) AS key,
    idgen_plan.guarded_step(
        CASE WHEN EXISTS (SELECT FROM idgen_plan.map_tables(job, key) AS map
                          WHERE to_regclass(map) IS NOT NULL)
            THEN idgen_plan.next_step_condition(job)
            ELSE idgen_plan.preparing_condition(job, key.tbl) END,
        idgen_plan.create_map(job, key),
        format('From here on, gives each row that is inserted into %s a new key, dated at that '
               'moment.', key.tbl),
        readable => ARRAY(SELECT idgen_plan.descendants(key.tbl))) AS step
    WHERE EXISTS (SELECT tbl, name FROM idgen_plan.map_triggers(job, key) EXCEPT TABLE made)
    ORDER BY number;

    RETURN QUERY SELECT step.*
    FROM idgen_plan.replaced_keys(job) AS key, idgen_plan.fill_map_step(job, key) AS step
    WHERE to_regprocedure(idgen_plan.new_key_signature(job, key)) IS NULL
    ORDER BY number;

    -- A concurrent build waits for older snapshots, so a later trigger sees the whole map.
    RETURN QUERY SELECT sql, lock, rewrites, note
    FROM idgen_plan.replaced_keys(job),
    idgen_plan.build_index(
        idgen_plan.scaffolding_name(job, 'old_keys', label),
        format('CREATE UNIQUE INDEX CONCURRENTLY %I ON %s (old_key)',
               idgen_plan.tagged_name(job.tag, concat('old_keys', label)),
               idgen_plan.scaffolding_name(job, 'old_rows', label)),
        format('Indexes the old and new keys of %s.', tbl)) WITH ORDINALITY
    ORDER BY number, ordinality;
END
$$;
