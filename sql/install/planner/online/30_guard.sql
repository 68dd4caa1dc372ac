-- The form of a step that would do harm out of turn.
--
-- psql goes on after an error unless told otherwise, and a plan may be days old when it reaches its
-- swap. So such a step first tests a condition. Most plan again, and run only if the new plan
-- begins with the same work.

-- Returns the condition that a new plan begins with a step's work.
CREATE FUNCTION idgen_plan.first_step_condition(planner text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('EXISTS (SELECT FROM %s.%s WHERE step = 1 AND strpos(sql, digest) > 0)',
                  idgen_plan.extension_schema(), planner)
$$;

-- Returns first_step_condition() for a migration's own plan. The new plan reads all rows if this
-- one does, or with read_all.
CREATE FUNCTION idgen_plan.next_step_condition(job idgen_plan.job, read_all boolean DEFAULT false)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN read_all OR idgen_plan.reads_all() THEN idgen_plan.reading_all(condition)
        ELSE condition END
    FROM idgen_plan.first_step_condition(
        format('idgen_online_migration_plan(%L::jsonb)', job.spec)) AS condition
$$;

-- Returns the condition that a migration has begun, and that a table still has its old type. If its
-- types stay, another stands in for it. To plan again for each of many tables would take time in
-- the square of their number.
CREATE FUNCTION idgen_plan.preparing_condition(job idgen_plan.job, tbl regclass) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('EXISTS (SELECT FROM pg_attribute WHERE (SELECT substring(prosrc, ''[{].*[}]'') '
                  'FROM pg_proc WHERE oid = to_regprocedure(%L) AND proowner = %L::regrole)::jsonb '
                  '@> %L AND attrelid = to_regclass(%L) AND attname = %L '
                  'AND atttypid = to_regtype(%L))',
                  idgen_plan.state_signature(job, k), job.owner,
                  idgen_plan.key_arguments(job.kind, k), c.tbl, c.col, c.type)
    FROM unnest(job.columns) AS c JOIN unnest(job.links) USING (tbl, col)
    JOIN unnest(job.keys) AS k ON number = key
    ORDER BY new_type = c.type, c.tbl <> $2, c.tbl::text, c.col, label
    LIMIT 1
$$;

-- Returns PL/pgSQL that tests a step, and does its work under locks that it waits briefly for.
-- Planning is too slow to do under the locks that block others. So it is done before them, and
-- again whenever the catalog's rows about the relations have changed.
--
-- pg_dump takes its snapshot before its locks, and then prints definitions as they are now. So a
-- change that commits in between would spoil its dump, and the last test is that none has begun.
CREATE FUNCTION idgen_plan.guarded_lock_loop(relations regclass[], readable regclass[], test text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.lock_loop(relations, readable, idgen_plan.max_lock_wait(),
        format($before$
            IF %s THEN
                RAISE NOTICE 'waiting for pg_dump to end';
                WHILE %1$s LOOP
                    IF clock_timestamp() >= deadline THEN
                        RAISE 'pg_dump did not end within lock_timeout'
                            USING ERRCODE = 'object_in_use', HINT = 'Let it end. Then plan again.';
                    END IF;
                    PERFORM pg_sleep(0.1);
                END LOOP;
                started := clock_timestamp();
            END IF;%3$s
            EXECUTE state_query INTO state USING wanted::oid[];
            IF state IS DISTINCT FROM tested THEN
                testing := clock_timestamp();%2$s
                tested := state;
                -- The test may have read whole tables, which is no time spent waiting.
                deadline := deadline + (clock_timestamp() - testing);
                started := started + (clock_timestamp() - testing);
            END IF;$before$, is_dumping, test, idgen_plan.wait_for_autovacuum()),
        format($work$
            EXECUTE state_query INTO state USING wanted::oid[];
            IF state <> tested THEN RAISE lock_not_available; END IF;
            PERFORM set_config('lock_timeout', (1000 * extract(epoch FROM safe))::text, true);
%s;
            IF %s THEN RAISE lock_not_available; END IF;$work$,
            idgen_plan.on_session_path('EXECUTE work'), is_dumping))
    FROM concat(
        '(SELECT pg_stat_clear_snapshot()) IS NOT NULL AND EXISTS (SELECT FROM pg_stat_activity '
        'WHERE (application_name, datname) = (''pg_dump'', current_database()) '
        'AND backend_xmin IS NOT NULL)') AS is_dumping
$$;

-- Returns PL/pgSQL that refuses to go on with a step.
CREATE FUNCTION idgen_plan.raise_out_of_turn() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT $raise$RAISE 'this step is not the next one of the migration'
            USING ERRCODE = 'object_not_in_prerequisite_state',
                DETAIL = 'It is done, an earlier step is not, or the schema has changed.',
                HINT = 'Plan again, and run the new plan. If that is the same, a row that the '
                    'planner has not read is wrong: first SET idgen_plan.read_all = on.'$raise$
$$;

-- Returns PL/pgSQL that leaves a transaction which would miss what others commit.
CREATE FUNCTION idgen_plan.begin_read_committed() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT format($if$IF current_setting('transaction_isolation') ~ '^(repeat|serial)' THEN
        %s;
    END IF$if$, idgen_plan.commit_and_begin())
$$;

-- Returns a step that does some work if a condition holds. `first` is a statement that is harmless
-- out of turn, and is committed before the rest. `watched` is a query for the xmin of rows that the
-- condition rests on, besides the catalog's.
CREATE FUNCTION idgen_plan.guarded_step(
    condition text, work text[], note text, relations regclass[] DEFAULT '{}',
    readable regclass[] DEFAULT '{}', first text DEFAULT NULL, watched text DEFAULT NULL)
    RETURNS idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.do_block(format($body$
DECLARE
    work constant text := %s;
    digest constant text := %L;
    messages constant text := current_setting('client_min_messages');
    state_query constant text := 'SELECT sum(hashtextextended(xmin::text, 0)) FROM ('
        'SELECT xmin FROM pg_class WHERE oid = ANY ($1) '
        'UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid = ANY ($1) '
        'UNION ALL SELECT xmin FROM pg_trigger WHERE tgrelid = ANY ($1) '
        'UNION ALL SELECT xmin FROM pg_description WHERE objoid = ANY ($1) '
        'UNION ALL SELECT xmin FROM pg_depend '
        'WHERE refclassid = ''pg_class''::regclass AND refobjid = ANY ($1)%s) AS catalog';
    state numeric;
    tested numeric;
    testing timestamptz;
BEGIN
    %s;%s%s;
END$body$,
               idgen_plan.quote_body(E'\n' || script || E';\n'), md5(script),
               replace(' UNION ALL ' || watched, '''', ''''''),
               idgen_plan.begin_read_committed(),
               E'\n' || idgen_plan.on_session_path(first) || E';\n'
                   || idgen_plan.commit_and_begin() || ';',
               coalesce(idgen_plan.guarded_lock_loop(relations, readable, test),
                        test || E'\n' || idgen_plan.on_session_path('EXECUTE work')))),
           CASE WHEN relations <> '{}' THEN 'ACCESS EXCLUSIVE'
               WHEN readable <> '{}' THEN 'SHARE ROW EXCLUSIVE' ELSE 'SHARE UPDATE EXCLUSIVE' END,
           false, note
    FROM array_to_string(work, E';\n') AS script, format($test$
    SET LOCAL client_min_messages = error;
    IF NOT (%s) THEN
        %s;
    END IF;
    PERFORM set_config('client_min_messages', messages, true);$test$,
        condition, idgen_plan.raise_out_of_turn()) AS test
$$;
