-- The proof that a swap is safe. The swap plans again before it takes its locks, so it runs only if
-- none of this has work left. All of it happens while writers go on.
--
-- 1. Every shadow fits its column. For a copy, a valid check says so. For a new key, each row is
--    compared with the map, and a table that has a wrong one is filled again.
-- 2. No snapshot can still see a row as it was before its backfill, or read a shadow index that
--    is newer than itself. A step waits for those that this server knows of.
-- 3. A standby that sends no feedback may have one too. VACUUM FREEZE writes a recovery conflict
--    for it, so the standby ends that snapshot before it replays the swap. The table's relfrozenxid
--    then shows that 2 and 3 are done.

-- Returns the filled tables in which a shadow does not hold its column's new key.
CREATE FUNCTION idgen_plan.stale_tables(job idgen_plan.job) RETURNS regclass[]
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    t record;
    is_stale boolean;
    stale regclass[] := '{}';
BEGIN
    FOR t IN
        WITH filled AS MATERIALIZED (
            SELECT tbl FROM idgen_plan.shadow_checks(job) WHERE is_valid AND NOT survives_swap)
        SELECT tbl, col, idgen_plan.tagged_name(job.tag, col) AS shadow, value,
               plain_key IS NOT NULL AS is_plain, (job.keys[plain_key]).label,
               plain_key IS NOT NULL AND idgen_plan.reads_all(tbl) AS joins
        FROM idgen_plan.shadow_values(job, NULL, 't', makes => false) WHERE tbl IN (TABLE filled)
    LOOP
        -- A join reads a whole table sooner than the backfill's lookups would.
        EXECUTE format(
            'SELECT count(*) > 0 FROM ONLY %s %s WHERE %s', idgen_plan.checked_rows(t.tbl),
            CASE WHEN t.joins THEN format(
                'LEFT JOIN %2$s AS o ON o.old_key = t.%1$I '
                'LEFT JOIN %3$s AS n ON n.old_key = t.%1$I',
                t.col, idgen_plan.scaffolding_name(job, 'old_rows', t.label),
                idgen_plan.scaffolding_name(job, 'new_rows', t.label)) END,
            idgen_plan.stale_condition(t.shadow, t.col,
                CASE WHEN t.joins THEN 'coalesce(o.new_key, n.new_key)' ELSE t.value END,
                t.is_plain))
        INTO is_stale;
        IF is_stale THEN stale := stale || t.tbl; END IF;
    END LOOP;
    RETURN stale;
END
$$;

-- Returns the tables that no VACUUM has frozen since their scaffolding was completed. `latest` is
-- the transaction that last validated a check or built a shadow index. A catalog row keeps its xmin
-- when it is frozen, so one that seems to lie far in the future has wrapped around.
CREATE FUNCTION idgen_plan.unfrozen_tables(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, latest xid) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT ON (t.oid) t.oid::regclass, made.xmin
    FROM pg_class AS t,
    LATERAL (
        SELECT xmin, conname FROM pg_constraint WHERE conrelid = t.oid
        UNION ALL
        SELECT i.xmin, relname FROM pg_index AS i JOIN pg_class ON oid = indexrelid
        WHERE indrelid = t.oid
    ) AS made (xmin, name)
    WHERE t.oid IN (SELECT idgen_plan.changed_tables(job)) AND idgen_plan.tag_of(name) = job.tag
        AND age(made.xmin) BETWEEN -100000000 AND age(relfrozenxid)
    ORDER BY t.oid, age(made.xmin)
$$;

-- Returns a query for what may still need the rows as they were before a transaction, and so holds
-- VACUUM back. A transaction that has written in any database holds back every new snapshot. A
-- standby's feedback shows in its slot, or in a backend that has no database.
CREATE FUNCTION idgen_plan.xmin_holder_query(transaction_id text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT format($query$SELECT holder FROM (
        SELECT format('process %%s in database %%I', pid, coalesce(datname, '')), age(backend_xid)
        FROM pg_stat_activity WHERE pid <> pg_backend_pid()
        UNION ALL
        SELECT CASE WHEN datname IS NULL THEN 'the standby that is served by process '
                   ELSE 'process ' END || pid, age(backend_xmin)
        FROM pg_stat_activity
        WHERE pid <> pg_backend_pid() AND coalesce(datname = current_database(), true)
            AND pid NOT IN (SELECT pid FROM pg_stat_progress_vacuum)
        UNION ALL
        SELECT 'prepared transaction ' || quote_literal(gid), age(transaction)
        FROM pg_prepared_xacts
        UNION ALL
        SELECT 'replication slot ' || slot_name, age(xmin) FROM pg_replication_slots
        UNION ALL
        SELECT 'any standby that vacuum_defer_cleanup_age protects', 0
    ) AS holders (holder, oldest)
    WHERE age(%s)
        <= oldest + coalesce(current_setting('vacuum_defer_cleanup_age', true)::integer, 0)
    ORDER BY oldest DESC LIMIT 1$query$, transaction_id)
$$;

-- Returns the step that waits for every snapshot that is older than itself.
CREATE FUNCTION idgen_plan.wait_for_snapshots() RETURNS idgen_plan.step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(idgen_plan.do_block(format($body$
DECLARE
    latest constant xid := pg_current_xact_id()::xid;
    started constant timestamptz := clock_timestamp();
    timeout constant interval := nullif(current_setting('lock_timeout')::interval, '0');
    waited_for text;
    reported text;
BEGIN
    LOOP
        %s;
        waited_for := (%s);
        EXIT WHEN waited_for IS NULL;
        IF clock_timestamp() > started + timeout THEN
            RAISE 'the snapshot of %% did not end within lock_timeout', waited_for
                USING ERRCODE = 'lock_not_available', HINT = 'Let it end. Then plan again.';
        ELSIF clock_timestamp() > started + '2 s' AND waited_for IS DISTINCT FROM reported THEN
            RAISE NOTICE 'waiting for the snapshot of %%', waited_for;
            reported := waited_for;
        END IF;
        PERFORM pg_sleep_for(least(clock_timestamp() - started, '200 ms'));
    END LOOP;
END$body$, idgen_plan.commit_and_begin(), idgen_plan.xmin_holder_query('latest'))),
        'Waits for older snapshots, which after the swap would read rows with no keys.')
$$;

-- Returns the remaining steps that leave no snapshot which the swap could mislead. `has_earlier`
-- says that other steps come first, which may add to the scaffolding.
CREATE FUNCTION idgen_plan.end_snapshots(job idgen_plan.job, has_earlier boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    latest constant xid := (
        SELECT u.latest FROM idgen_plan.unfrozen_tables(job) AS u ORDER BY age(u.latest) LIMIT 1);
    tables constant text := (
        SELECT string_agg(oid::regclass::text, ', ' ORDER BY oid::regclass::text) FROM pg_class
        WHERE oid IN (SELECT idgen_plan.changed_tables(job)) AND relkind = 'r');
    holder text;
BEGIN
    IF tables IS NULL OR (latest IS NULL AND NOT has_earlier) THEN
        RETURN;
    END IF;
    PERFORM pg_stat_clear_snapshot();
    EXECUTE idgen_plan.xmin_holder_query('$1') INTO holder USING latest;
    RETURN QUERY SELECT * FROM idgen_plan.wait_for_snapshots()
    WHERE has_earlier OR holder IS NOT NULL;
    RETURN NEXT idgen_plan.step(
        'VACUUM (FREEZE, INDEX_CLEANUP off, PROCESS_TOAST off, TRUNCATE off) ' || tables,
        'Removes the rows that the backfill replaced, so that no standby can read them either.',
        'SHARE UPDATE EXCLUSIVE');
END
$$;
