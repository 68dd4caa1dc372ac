-- The form of a step that would do harm out of turn.
--
-- psql goes on after an error unless told otherwise, and a plan may be days old when it reaches its
-- swap. So such a step plans again, and runs only if the new plan begins with the same work.

CREATE FUNCTION idgen_internal.plan_short_wait() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 'coalesce(nullif(current_setting(''idgen_plan.lock_wait'', true), ''''), ''100 ms'')'
$$;
COMMENT ON FUNCTION idgen_internal.plan_short_wait IS
    'Internal: an expression for the longest wait for a lock that blocks others';

CREATE FUNCTION idgen_internal.plan_again(job idgen_internal.plan_job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s.idgen_online_migration_plan(%L::regclass, %L::name, %L::text, NULL::name, '
                  '%L::text)', idgen_internal.plan_home(), (job.key).tbl, (job.key).col,
                  (job.kind).name, coalesce((job.kind).layout, 'twitter'))
$$;
COMMENT ON FUNCTION idgen_internal.plan_again IS 'Internal: the call that plans a job again';

-- The first lock blocks no reader or writer, so the step can wait for it long enough to stop an
-- autovacuum. It also keeps the tables' definitions as they are while the planner reads them.
CREATE FUNCTION idgen_internal.plan_guarded(
    planner text, work text[], note text, relations regclass[] DEFAULT '{}',
    readable regclass[] DEFAULT '{}')
    RETURNS idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'DO ' || idgen_internal.plan_quote_body(format($body$
DECLARE
    work constant text := %s;
    messages constant text := current_setting('client_min_messages');
BEGIN%s
    SET LOCAL client_min_messages = error;
    IF NOT EXISTS (SELECT FROM %s
                   WHERE step = 1 AND strpos(sql, %L) > 0) THEN
        RAISE 'this step is not the next one of the migration'
            USING ERRCODE = 'object_not_in_prerequisite_state',
                DETAIL = 'It is done, an earlier step is not, or the schema has changed.',
                HINT = 'Plan again, and run the new plan.';
    END IF;
    PERFORM set_config('client_min_messages', messages, true);%s;
END$body$,
               idgen_internal.plan_quote_body(E'\n' || script || E';\n'),
               (SELECT E'\n    LOCK ' || string_agg('ONLY ' || rel, ', ' ORDER BY rel::text)
                           || ' IN SHARE UPDATE EXCLUSIVE MODE;'
                FROM unnest(relations || readable) AS rel JOIN pg_class ON oid = rel
                WHERE relkind IN ('r', 'p') AND has_table_privilege(rel, 'UPDATE, DELETE')),
               planner, md5(script),
               coalesce(idgen_internal.plan_lock_block(
                   relations, readable, idgen_internal.plan_short_wait(), $work$
            PERFORM set_config('lock_timeout', (1000 * extract(epoch FROM safe))::text, true);
            EXECUTE work;$work$), E'\n    EXECUTE work'))),
           CASE WHEN relations <> '{}' THEN 'ACCESS EXCLUSIVE'
               WHEN readable <> '{}' THEN 'SHARE ROW EXCLUSIVE' ELSE 'SHARE UPDATE EXCLUSIVE' END,
           false, note
    FROM array_to_string(work, E';\n') AS script
$$;
COMMENT ON FUNCTION idgen_internal.plan_guarded IS
    'Internal: a step that does some work in its turn, under locks that it waits briefly for';
