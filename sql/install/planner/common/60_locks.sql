-- The step that takes all of a plan's locks before anything changes.
--
-- Writers lock tables in any order, so no order of ours is safe. Instead an attempt gives all its
-- locks back before a writer that waits for one would look for a deadlock. The attempts differ:
-- * The lock that stopped one comes first in the next.
-- * Their length is random. Short ones find a gap between writers, and long ones outlast queries.
-- * Every other one blocks writes first. That lets a transaction that has written go on to read, or
--   to check a foreign key, but traps one that has read and goes on to write.
--
-- An attempt ends at once if the holder of the next lock already waits for us. pg_locks is slow to
-- read, so only the first ten locks are tested, and the busy ones soon gather there.

CREATE FUNCTION idgen_internal.plan_lock(relations regclass[])
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive('DO ' || idgen_internal.plan_quote_body(format($body$
DECLARE
    wanted regclass[] := ARRAY[%s];
    timeout constant text := current_setting('lock_timeout');
    deadline constant timestamptz := clock_timestamp() + nullif(timeout::interval, '0');
    longest constant interval := least(current_setting('deadlock_timeout')::interval, '1 s') / 2;
    holder_waits constant text := 'SELECT count(*) > 0 FROM pg_locks WHERE relation = $1 '
        'AND granted AND pg_backend_pid() = ANY (pg_blocking_pids(pid))';
    writes_first boolean := false;
    trapped boolean;
    started timestamptz;
    stop timestamptz;
    next record;
BEGIN
    LOOP
        BEGIN
            started := NULL;
            -- Pass 0 blocks no reader or writer, and waits long enough to stop an autovacuum.
            -- What LOCK cannot take alone, such as a view, is given to the owner that it has.
            FOR next IN
                SELECT rel, pass, place,
                       format(CASE WHEN lockable THEN 'LOCK ONLY %%s IN %%s MODE'
                                  ELSE 'ALTER TABLE %%s OWNER TO %%3$s' END,
                              rel, mode, relowner::regrole) AS statement
                FROM unnest(wanted) WITH ORDINALITY AS w (rel, place) JOIN pg_class ON oid = rel,
                     CAST(relkind IN ('r', 'p') AND has_table_privilege(rel, 'UPDATE, DELETE')
                          AS boolean) AS lockable,
                     (VALUES (0, 'SHARE UPDATE EXCLUSIVE'), (1, 'SHARE'), (2, 'ACCESS EXCLUSIVE'))
                         AS modes (pass, mode)
                WHERE pass = 2 OR (lockable AND (pass = 0 OR writes_first))
                ORDER BY pass, pass * place, rel
            LOOP
                IF next.pass > 0 THEN
                    IF started IS NULL THEN
                        started := clock_timestamp();
                        stop := least(started + longest / 500 ^ random(), deadline);
                    ELSIF next.place <= 10 THEN
                        EXECUTE holder_waits INTO trapped USING next.rel;
                        IF trapped THEN RAISE lock_not_available; END IF;
                    END IF;
                    PERFORM set_config('lock_timeout',
                        greatest(extract(epoch FROM stop - clock_timestamp()) * 1000, 1)::text,
                        true);
                END IF;
                EXECUTE next.statement;
            END LOOP;
            PERFORM set_config('lock_timeout', timeout, true);
            RETURN;
        EXCEPTION WHEN lock_not_available OR undefined_table THEN
            EXECUTE holder_waits INTO trapped USING next.rel;
            IF trapped THEN
                RAISE 'a transaction that uses %% waits for this one', next.rel
                    USING ERRCODE = 'lock_not_available',
                        HINT = 'Run this first in its transaction, or in one of its own.';
            ELSIF clock_timestamp() >= deadline THEN
                RAISE 'could not lock %% within lock_timeout', next.rel
                    USING ERRCODE = 'lock_not_available',
                        HINT = 'Look in pg_locks for a long transaction, or try at a quieter time.';
            END IF;
            wanted := next.rel || array_remove(wanted, next.rel);
            writes_first := NOT writes_first;
            PERFORM pg_sleep_for(clock_timestamp() - started);
        END;
    END LOOP;
END$body$, string_agg(quote_literal(oid::regclass), ', '
                      ORDER BY relkind IN ('r', 'p'), oid::regclass::text))),
        'Takes every lock. While others hold one, it gives the rest back and tries again.')
    FROM pg_class
    WHERE oid = ANY (relations) AND (pg_has_role(relowner, 'USAGE')
        OR (relkind IN ('r', 'p') AND has_table_privilege(oid, 'UPDATE, DELETE')))
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_lock IS
    'Internal: the step that locks those of some relations that the caller may lock';
