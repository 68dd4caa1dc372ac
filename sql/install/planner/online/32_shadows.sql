-- The steps that add the shadows and fill them.

-- Whatever a statement writes into a shadow is ignored.
CREATE FUNCTION idgen_internal.plan_add_shadows(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH checks AS (
        SELECT tbl, string_agg(format('ADD CONSTRAINT %I CHECK (%s) NOT VALID', name, condition),
                               ', ' ORDER BY name) AS checks
        FROM idgen_internal.plan_shadow_checks(job) WHERE is_valid IS NULL GROUP BY tbl
    ), shadows AS (
        SELECT tbl, min(place) AS place,
               string_agg(format('ADD COLUMN %I %s, ', shadow, type), '' ORDER BY place)
                   FILTER (WHERE NOT is_there) AS columns,
               string_agg(format(CASE WHEN job.method = 'widen' OR is_copy
                   THEN E'    NEW.%1$I := NEW.%2$s;\n'
                   ELSE E'    NEW.%1$I := coalesce(CASE WHEN NEW.%2$s = OLD.%2$s THEN OLD.%1$I '
                       'END, %3$s(NEW.%2$s));\n' END,
                   shadow, idgen_internal.plan_field(col),
                   idgen_internal.plan_scaffold(job, 'new_key')),
                   '' ORDER BY place) AS body
        FROM idgen_internal.plan_shadows(job) GROUP BY tbl
    )
    SELECT idgen_internal.plan_guarded((SELECT idgen_internal.plan_is_preparing(job)),
        format('ALTER TABLE %s %s%s', tbl, columns, checks) || idgen_internal.plan_create_trigger(
            job, tbl, sync.name, 'BEFORE INSERT OR UPDATE', sync.function, body),
        format('Adds columns of the new type to %s, and a trigger that fills them at each write. '
               'SELECT * shows them from here on.', tbl),
        ARRAY[tbl])
    FROM shadows JOIN checks USING (tbl), idgen_internal.plan_sync_trigger(job, tbl) AS sync
    ORDER BY place
$$;
COMMENT ON FUNCTION idgen_internal.plan_add_shadows IS
    'Internal: the remaining steps that add shadows';

-- As after DROP NOT NULL.
CREATE FUNCTION idgen_internal.plan_drop_stray_checks(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_guarded(idgen_internal.plan_is_next(job),
        array_agg(format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, name) ORDER BY tbl, name),
        'Drops checks on the new columns that the old ones no longer call for.', array_agg(tbl))
    FROM (
        SELECT conrelid::regclass, conname FROM pg_constraint
        WHERE conrelid IN (SELECT idgen_internal.plan_tables(job)) AND contype = 'c'
            AND idgen_internal.plan_tag_of(conname) = job.tag
        EXCEPT
        SELECT tbl, name FROM idgen_internal.plan_shadow_checks(job)
    ) AS strays (tbl, name)
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_stray_checks IS
    'Internal: the step that drops checks that are no longer wanted';

-- The backfill sets only a shadow, so a trigger with a list of columns does not fire. But under a
-- BEFORE trigger, every generated column counts as set.
CREATE FUNCTION idgen_internal.plan_update_triggers(job idgen_internal.plan_job, tbl regclass)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('FROM pg_trigger WHERE tgrelid = %L::regclass AND NOT tgisinternal AND '
                  'tgenabled <> ''D'' AND tgtype & 16 <> 0 AND tgname <> %L AND (tgattr = '''' OR '
                  'EXISTS (SELECT FROM pg_attribute WHERE attrelid = tgrelid '
                  'AND attnum = ANY (tgattr) AND attgenerated <> ''''))',
                  tbl, (idgen_internal.plan_sync_trigger(job, tbl)).name)
$$;
COMMENT ON FUNCTION idgen_internal.plan_update_triggers IS
    'Internal: a FROM clause for the user''s triggers that the backfill would fire';

-- The backfill walks the table's pages, so it needs no index. It stops at the pages that were there
-- at its start, because the trigger has filled all that was written since. It skips a locked row
-- and comes back to it, so it cannot deadlock with a writer.
--
-- An owner cannot set session_replication_role. So a batch disables the user's triggers, and
-- enables them before it commits. No other session finds them off, but writers wait for the batch.
CREATE FUNCTION idgen_internal.plan_backfill(job idgen_internal.plan_job, tbl regclass)
    RETURNS idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    triggers constant text := idgen_internal.plan_update_triggers(job, tbl);
    blocks boolean;
BEGIN
    EXECUTE 'SELECT count(*) > 0 ' || triggers INTO blocks;
    RETURN idgen_internal.plan_light('DO ' || idgen_internal.plan_quote_body(format($body$
#variable_conflict use_variable
DECLARE
    pages constant bigint := pg_relation_size(%1$L) / current_setting('block_size')::integer;
    timeout constant interval := nullif(current_setting('lock_timeout')::interval, '0');
    longest constant interval := %7$s;
    page bigint := 0;
    batch integer := 100;
    filled bigint := 0;
    reported timestamptz := clock_timestamp();
    advanced timestamptz := clock_timestamp();
    started timestamptz;
    first tid;
    last tid;
    rows integer;
    disable text;
    enable text;
BEGIN
    WHILE page < pages LOOP
        COMMIT;
        SET TRANSACTION ISOLATION LEVEL READ COMMITTED;
        SET LOCAL row_security = off;
        SET LOCAL enable_seqscan = off;
        SET LOCAL jit = off;
        IF clock_timestamp() > reported + '5 s' THEN
            RAISE NOTICE 'filling %%: %% rows, page %% of %%', %1$L, filled, page, pages;
            reported := clock_timestamp();
        END IF;
        first := format('(%%s,0)', page);
        last := format('(%%s,0)', page + 32);
        IF NOT EXISTS (SELECT FROM ONLY %1$s AS t
                       WHERE t.ctid >= first AND t.ctid < last AND (%2$s)) THEN
            page := page + 32;
            advanced := clock_timestamp();
            CONTINUE;
        END IF;
        BEGIN
            LOCK ONLY %1$s IN ROW EXCLUSIVE MODE;
            SELECT string_agg(format('DISABLE TRIGGER %%I', tgname), ', '),
                   string_agg(format('ENABLE %%sTRIGGER %%I', CASE tgenabled WHEN 'A' THEN 'ALWAYS '
                       WHEN 'R' THEN 'REPLICA ' END, tgname), ', ')
            INTO disable, enable %4$s;
            IF disable IS NOT NULL THEN
                LOCK ONLY %1$s IN SHARE UPDATE EXCLUSIVE MODE;
                PERFORM set_config(
                    'lock_timeout', (1000 * extract(epoch FROM longest))::text, true);
                EXECUTE %5$L || disable;
            END IF;
            started := clock_timestamp();
            UPDATE ONLY %1$s AS u SET %3$I = NULL WHERE u.ctid = ANY (ARRAY(
                SELECT t.ctid FROM ONLY %1$s AS t WHERE t.ctid >= first AND t.ctid < last AND (%2$s)
                LIMIT batch FOR NO KEY UPDATE SKIP LOCKED));
            GET DIAGNOSTICS rows = ROW_COUNT;
            IF enable IS NOT NULL THEN EXECUTE %5$L || enable; END IF;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            rows := 0;
        END;
        COMMIT;
        IF rows > 0 THEN
            filled := filled + rows;
            advanced := clock_timestamp();
            -- Writers may be waiting for a batch, so each should take about 20 ms.
            batch := CASE WHEN advanced - started > '20 ms' THEN greatest(batch / 2, 1)
                         ELSE least(batch + batch / 4 + 1, 2000) END;
            PERFORM pg_sleep_for(advanced - started) WHERE disable IS NOT NULL;
        ELSIF clock_timestamp() > advanced + timeout THEN
            RAISE 'could not lock %% or one of its rows within lock_timeout', %1$L
                USING ERRCODE = 'lock_not_available',
                    HINT = 'Look in pg_locks for a long transaction. Then plan again.';
        ELSE
            IF clock_timestamp() > greatest(advanced, reported) + '2 s' THEN
                RAISE NOTICE 'waiting to lock %% or one of its rows', %1$L;
                reported := clock_timestamp();
            END IF;
            PERFORM pg_sleep_for(least(clock_timestamp() - advanced, longest * 10));
        END IF;
    END LOOP;
    RAISE NOTICE 'filled %%: %% rows', %1$L, filled;
    COMMIT;
    %5$s%6$s;
    ANALYZE %1$s;
END$body$,
        tbl,
        (SELECT string_agg(format('(t.%I IS NULL) <> (t.%I IS NULL)', shadow, col), ' OR '
                           ORDER BY place)
         FROM idgen_internal.plan_shadows(job, tbl)),
        (SELECT min(shadow::text) FROM idgen_internal.plan_shadows(job, tbl)),
        triggers, format('ALTER TABLE %s ', tbl),
        (SELECT string_agg(format('VALIDATE CONSTRAINT %I', name), ', ' ORDER BY name)
         FROM idgen_internal.plan_shadow_checks(job, tbl)),
        idgen_internal.plan_short_wait())),
        format('Fills the new columns of %s in short commits, and checks that no row was missed. '
               'It writes each row once, and fires none of your triggers.', tbl),
        CASE WHEN blocks THEN 'SHARE ROW EXCLUSIVE' ELSE 'SHARE UPDATE EXCLUSIVE' END);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_backfill IS
    'Internal: the step that fills a table''s shadows';

CREATE FUNCTION idgen_internal.plan_backfills(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step.*
    FROM (SELECT DISTINCT tbl FROM idgen_internal.plan_shadow_checks(job)
          WHERE is_valid IS NOT TRUE) AS unfilled,
         idgen_internal.plan_backfill(job, tbl) AS step
    ORDER BY tbl <> (job.key).tbl, tbl::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_backfills IS
    'Internal: the remaining steps that fill shadows';
