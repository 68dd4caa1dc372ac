-- The steps that fill the shadows of the stored rows.

-- Returns a FROM clause for the user's triggers that the backfill would fire. The backfill sets
-- only shadows, so a trigger with a list of columns does not fire. But under a BEFORE trigger,
-- every generated column counts as set. PostgreSQL 14 marks a partition's copy as internal, so the
-- server's own triggers are told by their constraints.
CREATE FUNCTION idgen_plan.update_triggers(job idgen_plan.job, tbl regclass)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('FROM pg_trigger WHERE tgrelid = %L::regclass AND tgenabled <> ''D'' '
                  'AND tgtype & 16 <> 0 AND tgname <> %L AND NOT EXISTS (SELECT FROM pg_constraint '
                  'WHERE oid = tgconstraint AND contype <> ''t'') AND (tgattr = '''' OR '
                  'EXISTS (SELECT FROM pg_attribute WHERE attrelid = tgrelid '
                  'AND attnum = ANY (tgattr) AND attgenerated <> ''''))',
                  tbl, (idgen_plan.sync_trigger(job, coalesce(pg_partition_root(tbl), tbl))).name)
$$;

-- Returns the condition that a shadow of row t lacks `value`, which the map gives for its column.
-- No check can look into the map. A shadow can miss its new key if a user's trigger fired after
-- ours, or if a writer's snapshot was older than the map.
CREATE FUNCTION idgen_plan.stale_condition(shadow name, col name, value text, is_plain boolean)
    RETURNS text LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT format('(t.%1$I IS NULL) <> (t.%2$I IS NULL) OR '
                  't.%1$I::%4$s IS DISTINCT FROM (%3$s)::%4$s',
                  shadow, col, value, CASE WHEN is_plain THEN 'uuid' ELSE 'text COLLATE "C"' END)
$$;

-- Returns the condition that any shadow of row t is unfilled or wrong.
CREATE FUNCTION idgen_plan.backfill_condition(job idgen_plan.job, tbl regclass)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT string_agg(CASE WHEN is_mapped
        THEN idgen_plan.stale_condition(shadow, col, value, plain_key IS NOT NULL)
        ELSE format('t.%I IS DISTINCT FROM %s', shadow, idgen_plan.kept_value('t', col, type))
    END, ' OR ' ORDER BY place)
    FROM idgen_plan.shadows(job, tbl)
    LEFT JOIN idgen_plan.shadow_values(job, tbl, 't', makes => false) USING (col)
$$;

-- Returns the SET list that fills the shadows of row u. A NULL leaves a new key to the trigger, as
-- when the map has none yet. The trigger sets all shadows, so if one needs it, all are left to it.
CREATE FUNCTION idgen_plan.backfill_assignments(job idgen_plan.job, tbl regclass)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT string_agg(format('%I = %s', shadow, CASE WHEN NOT is_mapped THEN format('u.%I', col)
                                 WHEN are_plain THEN value ELSE 'NULL' END), ', ' ORDER BY place)
    FROM (
        SELECT *, every(plain_key IS NOT NULL) FILTER (WHERE is_mapped) OVER () AS are_plain
        FROM idgen_plan.shadows(job, tbl)
        LEFT JOIN idgen_plan.shadow_values(job, tbl, 'u', makes => false) USING (col)
    ) AS shadows
$$;

-- Returns the step that fills a table's shadows. The backfill walks the table's pages, so it needs
-- no index. It stops at the pages that were there at its start, because the trigger has filled all
-- that was written since. It skips a locked row and comes back to it, so it cannot deadlock with a
-- writer.
--
-- An owner cannot set session_replication_role. So a batch disables the user's triggers, and
-- enables them before it commits. No other session finds them off, but writers wait for the batch.
CREATE FUNCTION idgen_plan.backfill_step(job idgen_plan.job, tbl regclass)
    RETURNS idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    triggers constant text := idgen_plan.update_triggers(job, tbl);
    alter_table constant text := format('ALTER TABLE %s ', tbl);
    blocks boolean;
BEGIN
    EXECUTE 'SELECT count(*) > 0 ' || triggers INTO blocks;
    RETURN idgen_plan.step(idgen_plan.do_block(format($body$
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
    tids tid[];
    rows integer;
    disable text;
    enable text;
BEGIN
    WHILE page < pages LOOP
        %8$s;
        SET LOCAL row_security = off;
        SET LOCAL enable_seqscan = off;
        SET LOCAL jit = off;
        SET LOCAL idgen_plan.backfill = %9$L;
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
%5$s;
            END IF;
            started := clock_timestamp();
            tids := ARRAY(
                SELECT t.ctid FROM ONLY %1$s AS t WHERE t.ctid >= first AND t.ctid < last AND (%2$s)
                LIMIT batch FOR NO KEY UPDATE SKIP LOCKED);
%3$s;
        EXCEPTION WHEN lock_not_available OR deadlock_detected THEN
            rows := 0;
        END;
        %8$s;
        IF rows > 0 THEN
            filled := filled + rows;
            advanced := clock_timestamp();
            -- Writers may be waiting for a batch, so each should take about 20 ms.
            batch := CASE WHEN advanced - started > '20 ms' THEN greatest(batch / 2, 1)
                         ELSE least(batch + batch / 4 + 1, 10000) END;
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
    %8$s;
%6$s;
END$body$,
        tbl, idgen_plan.backfill_condition(job, tbl),
        idgen_plan.on_session_path(format(
            E'UPDATE ONLY %s AS u SET %s WHERE u.ctid = ANY (tids);\n'
            'GET DIAGNOSTICS rows = ROW_COUNT;\n'
            'IF enable IS NOT NULL THEN EXECUTE %L || enable; END IF', tbl,
            idgen_plan.backfill_assignments(job, tbl), alter_table)),
        triggers, idgen_plan.on_session_path(format('EXECUTE %L || disable', alter_table)),
        idgen_plan.on_session_path(format(E'%s%s;\nANALYZE %s', alter_table,
            (SELECT string_agg(format('VALIDATE CONSTRAINT %I', name), ', ' ORDER BY name)
             FROM idgen_plan.shadow_checks(job, tbl)), tbl)),
        idgen_plan.max_lock_wait(), idgen_plan.commit_and_begin(), job.tag)),
        format('Fills the new columns of %s in short commits, and checks that no row was missed. '
               'It writes each row once, and fires none of your triggers.', tbl),
        CASE WHEN blocks THEN 'SHARE ROW EXCLUSIVE' ELSE 'SHARE UPDATE EXCLUSIVE' END);
END
$$;

-- Returns the remaining steps that fill shadows.
CREATE FUNCTION idgen_plan.backfill_steps(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step.*
    FROM (SELECT DISTINCT tbl FROM idgen_plan.shadow_checks(job)
          WHERE is_valid IS NOT TRUE) AS unfilled,
         idgen_plan.backfill_step(job, tbl) AS step
    ORDER BY tbl NOT IN (SELECT tbl FROM unnest(job.columns) WHERE is_key), tbl::text
$$;
