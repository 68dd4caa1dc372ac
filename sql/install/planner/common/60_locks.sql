-- The step that takes all of a plan's locks before anything changes.
--
-- Writers lock tables in any order, so no order of ours is safe. Instead an attempt that holds a
-- lock ends, and releases it, before a writer that waits for it would look for a deadlock.
-- * The lock that stopped an attempt comes first in the next. We hold nothing while we wait for the
--   first, so that wait may grow until it outlasts slow queries and stops an autovacuum.
-- * The time for the other locks is random. Short attempts find a gap between writers sooner.
-- * Every other attempt blocks writes first. That lets a transaction that has written go on to
--   read, or to check a foreign key, but traps one that has read and goes on to write. It polls
--   for the stronger locks. If it queued, the server would at once fail such a one for a deadlock.
-- * An attempt ends at once if the holder of the next lock already waits for us. pg_locks is slow
--   to read, so only the first ten locks are tested, and the busy ones soon gather there.
-- * Once the first wait is as long as it may get, the pause after it grows instead.

-- Returns PL/pgSQL that locks those of some relations that the caller may lock. Those in `readable`
-- stay open to readers. `longest` is an expression for the longest wait. `before` and `work` are
-- PL/pgSQL to run in each attempt, before the locks and under them. A timeout in either also ends
-- the attempt.
CREATE FUNCTION idgen_plan.lock_loop(
    relations regclass[], readable regclass[], longest text, before text, work text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format($body$
DECLARE
    wanted regclass[] := ARRAY[%s];
    readable constant regclass[] := %L;
    timeout constant text := current_setting('lock_timeout');
    deadline timestamptz := clock_timestamp() + nullif(timeout::interval, '0');
    longest constant interval := %s;
    safe constant interval :=
        least(current_setting('deadlock_timeout')::interval, '1 s', longest) / 2;
    first_wait interval := safe;
    pause interval := '0';
    holder_waits constant text := 'SELECT count(*) > 0 FROM pg_locks WHERE relation = $1 '
        'AND granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))';
    writes_first boolean := false;
    locking boolean := false;
    trapped boolean;
    started timestamptz;
    stop timestamptz;
    next record;
BEGIN
    LOOP
        BEGIN
            started := clock_timestamp();%s
            stop := clock_timestamp() + first_wait;
            -- What LOCK cannot take alone, such as a view, is given to the owner that it has.
            FOR next IN
                SELECT rel, place, row_number() OVER (ORDER BY pass * writes_first::integer, place)
                           = 1 AS is_first,
                       CASE WHEN NOT lockable THEN pg_class.xmin END AS version, polls,
                       format(CASE WHEN polls THEN 'LOCK ONLY %%s IN %%s MODE NOWAIT'
                                  WHEN lockable THEN 'LOCK ONLY %%s IN %%s MODE'
                                  ELSE 'ALTER TABLE %%s OWNER TO %%3$s' END,
                              rel, mode, relowner::regrole) AS statement
                FROM unnest(wanted) WITH ORDINALITY AS w (rel, place) JOIN pg_class ON oid = rel,
                     CAST(relkind IN ('r', 'p') AND has_table_privilege(rel, 'UPDATE, DELETE')
                          AS boolean) AS lockable,
                     (VALUES (1, 'SHARE ROW EXCLUSIVE'), (2, 'ACCESS EXCLUSIVE')) AS m (pass, mode),
                     CAST(lockable AND writes_first AND pass = 2 AS boolean) AS polls
                WHERE CASE WHEN rel = ANY (readable) THEN pass = 1
                          ELSE pass = 2 OR (lockable AND writes_first) END
                ORDER BY pass * writes_first::integer, place
            LOOP
                IF next.place <= 10 THEN
                    EXECUTE holder_waits INTO trapped USING next.rel;
                    IF trapped THEN RAISE lock_not_available; END IF;
                END IF;
                PERFORM set_config('lock_timeout', greatest(1, 1000 * extract(
                    epoch FROM least(stop, deadline) - clock_timestamp()))::text, true);
                locking := true;
                LOOP
                    BEGIN
%s;
                        EXIT;
                    EXCEPTION WHEN lock_not_available THEN
                        IF NOT next.polls OR clock_timestamp() > stop THEN RAISE; END IF;
                        PERFORM pg_sleep(0.0005);
                    END;
                END LOOP;
                locking := false;
                -- Its owner may have changed while we waited.
                IF next.version <> (SELECT xmin FROM pg_class WHERE oid = next.rel) THEN
                    RAISE lock_not_available;
                ELSIF next.is_first THEN
                    stop := clock_timestamp() + safe / 500 ^ random();
                END IF;
            END LOOP;%s
            PERFORM set_config('lock_timeout', timeout, true);
            EXIT;
        EXCEPTION WHEN lock_not_available OR deadlock_detected OR undefined_table THEN
            -- A relation may be renamed while we wait for it.
            IF SQLSTATE = '42P01' AND NOT locking THEN RAISE; END IF;
            locking := false;
            EXECUTE holder_waits INTO trapped USING next.rel;
            IF trapped THEN
                RAISE 'a transaction that uses %% waits for this one', next.rel
                    USING ERRCODE = 'lock_not_available',
                        HINT = 'Run this first in its transaction. Or begin that with a LOCK of '
                            'the tables that others write.';
            ELSIF clock_timestamp() >= deadline THEN
                RAISE 'could not lock %% within lock_timeout', next.rel
                    USING ERRCODE = 'lock_not_available',
                        HINT = 'Look in pg_locks for a long transaction, or try at a quieter time.';
            ELSIF NOT next.is_first OR clock_timestamp() < stop THEN
                pause := '0';
            ELSIF first_wait < longest THEN
                first_wait := least(first_wait * 3, longest);
            ELSE
                IF pause = '0' THEN RAISE NOTICE 'waiting to lock %%', next.rel; END IF;
                pause := least(pause + longest, longest * 10);
            END IF;
            wanted := next.rel || array_remove(wanted, next.rel);
            writes_first := NOT writes_first;
            PERFORM pg_sleep_for(
                least(clock_timestamp() - started + pause, deadline - clock_timestamp()));
        END;
    END LOOP;
END$body$, string_agg(quote_literal(oid::regclass), ', '
                      ORDER BY relkind IN ('r', 'p'), oid::regclass::text),
           ARRAY(SELECT unnest(readable) EXCEPT SELECT unnest(relations) ORDER BY 1), longest,
           before, idgen_plan.on_session_path('EXECUTE next.statement'), work)
    FROM pg_class
    WHERE oid = ANY (relations || readable) AND (pg_has_role(relowner, 'USAGE')
        OR (relkind IN ('r', 'p') AND has_table_privilege(oid, 'UPDATE, DELETE')))
    HAVING count(*) > 0
$$;

-- Returns an expression for the longest wait for a lock that blocks others.
CREATE FUNCTION idgen_plan.max_lock_wait(usual text DEFAULT '100 ms') RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT format('coalesce(nullif(current_setting(''idgen_plan.lock_wait'', true), ''''), %L)',
                  usual)
$$;

-- Returns PL/pgSQL for the start of an attempt that waits only briefly. A short wait never stops an
-- autovacuum. So an attempt can begin with a lock that blocks no reader or writer, and wait long
-- enough for that.
CREATE FUNCTION idgen_plan.wait_for_autovacuum() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT $before$
            PERFORM set_config('lock_timeout', greatest(1, 1000 * extract(epoch FROM least(
                current_setting('deadlock_timeout')::interval + '1 s', deadline - started)))::text,
                true);
            FOR next IN
                SELECT rel, true AS is_first FROM unnest(wanted) AS rel JOIN pg_class ON oid = rel
                WHERE relkind IN ('r', 'p') AND has_table_privilege(rel, 'UPDATE, DELETE')
            LOOP
                EXECUTE format('LOCK ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', next.rel);
            END LOOP;
            PERFORM set_config('lock_timeout', timeout, true);$before$
$$;

-- Returns the step that takes a plan's locks. It first evaluates `test`, for the error that it may
-- raise, unless that is NULL.
CREATE FUNCTION idgen_plan.lock_step(relations regclass[], test text)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(idgen_plan.do_block($if$
IF current_setting('transaction_isolation') ~ '^(repeat|serial)' THEN
    RAISE 'cannot migrate at isolation level %', current_setting('transaction_isolation')
        USING ERRCODE = 'feature_not_supported',
            HINT = 'It would miss what others commit while it waits for its locks. Begin the '
                'transaction with ISOLATION LEVEL READ COMMITTED.';
END IF;$if$ || block),
        'Takes every lock. While others hold one, it releases the rest and tries again.')
    FROM idgen_plan.lock_loop(relations, '{}', '''1 hour''',
                              E'\n            PERFORM ' || test || ';', '') AS block
    WHERE block IS NOT NULL
$$;

-- Returns the step that takes the locks for a table's maintenance, which nobody watches. Writers
-- queue behind each wait, so no wait grows past a second.
CREATE FUNCTION idgen_plan.brief_lock_step(relations regclass[], readable regclass[] DEFAULT '{}')
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(idgen_plan.do_block(block), 'Takes every lock.')
    FROM idgen_plan.lock_loop(relations, readable, idgen_plan.max_lock_wait('1 s'),
                              idgen_plan.wait_for_autovacuum(), '') AS block
    WHERE block IS NOT NULL
$$;
