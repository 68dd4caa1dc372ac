-- The swap of a large widening, one table at a time.
--
-- To lock many tables at once takes a moment at which no transaction holds one and needs another.
-- A busy database may never have one. A widening keeps every value, and integers of any width
-- compare, so each table can swap alone. It then locks those that it references. It locks those
-- that reference it only in a circle, or if it is partitioned and so has no shadow index for them.
-- A re-key cannot go by table: its references must change with their key.
--
-- The first step tries all at once, for a few seconds. Then comes a step for each table, and one
-- for what is left. What those have to run depends on the steps before them. So each names its
-- table in the setting idgen_plan.swap_table, plans again, and runs the first step of that plan.
--
-- Inside a user's transaction, each would keep its locks while the next one plans. So a step leaves
-- a mark in idgen_plan.swap_state, which lasts as long as the transaction. One that finds the mark
-- swaps all that is left, or does nothing if that is done.

-- Returns the tables that can swap alone, each after those that reference it. An array must change
-- with the key that it holds, because arrays of two widths do not compare.
CREATE FUNCTION idgen_plan.separable_tables(job idgen_plan.job) RETURNS SETOF regclass
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE altered (tbl) AS MATERIALIZED (
        SELECT tbl FROM unnest(job.related)
        WHERE method IS NOT NULL OR loses_default
            OR job.sequences && ARRAY(SELECT idgen_plan.column_sequences(tbl, attnum))
        UNION
        SELECT conrelid FROM pg_constraint
        WHERE oid IN (SELECT idgen_plan.changed_foreign_keys(job))
    ), heirs AS MATERIALIZED (
        SELECT inhrelid::regclass AS tbl, count(*) AS parents FROM pg_inherits
        WHERE inhparent::regclass IN (TABLE altered) GROUP BY inhrelid
    ), roots (root) AS (
        TABLE altered EXCEPT SELECT tbl FROM heirs
    ), edges (parent, child) AS MATERIALIZED (
        SELECT k.tbl, l.tbl FROM unnest(job.links) AS l JOIN unnest(job.keys) AS k ON number = key
        UNION SELECT parent, child FROM idgen_plan.foreign_key_columns()
    ), reached (root, child) AS (
        SELECT root, root FROM roots
        UNION SELECT root, e.child FROM reached AS r JOIN edges AS e ON parent = r.child
    ), bound AS MATERIALIZED (
        SELECT unnest(ARRAY[c.tbl, k.tbl])
        FROM unnest(job.columns) AS c JOIN unnest(job.links) USING (tbl, col)
        JOIN unnest(job.keys) AS k ON number = key
        WHERE element <> c.base AND NOT stays_text
        UNION SELECT tbl FROM heirs WHERE parents > 1
    )
    SELECT root FROM reached GROUP BY root
    HAVING NOT EXISTS (SELECT FROM idgen_plan.descendants(root) AS t WHERE t IN (TABLE bound))
    ORDER BY count(*), (SELECT count(*) FROM edges WHERE parent = root), root::text
$$;

-- Returns the table that a step of the swap has named, "all", or NULL.
CREATE FUNCTION idgen_plan.swap_table() RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT nullif(current_setting('idgen_plan.swap_table', true), '')
$$;

-- Returns the part of a job that concerns that table and its partitions or children. There is none
-- if its work is done, or if a view or a policy would not fit while it alone is wide. A key gets
-- its new default only once all of its references are wide.
CREATE FUNCTION idgen_plan.named_part(job idgen_plan.job)
    RETURNS SETOF idgen_plan.job LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    tables constant regclass[] := ARRAY(
        SELECT idgen_plan.descendants(t) FROM idgen_plan.separable_tables(job) AS t
        WHERE t::text = idgen_plan.swap_table() AND job.method = 'widen');
    waiting integer[];
    key idgen_plan.key;
BEGIN
    job.pending := ARRAY(SELECT c FROM unnest(job.columns) AS c WHERE tbl <> ALL (tables));
    waiting := ARRAY(
        SELECT l.key FROM unnest(job.pending) JOIN unnest(job.links) AS l USING (tbl, col));
    FOREACH key IN ARRAY job.keys LOOP
        key.sets_default :=
            key.sets_default AND key.tbl = ANY (tables) AND key.number <> ALL (waiting);
        job.keys[key.number] := key;
    END LOOP;
    job.links := ARRAY(SELECT l FROM unnest(job.links) AS l WHERE tbl = ANY (tables));
    job := idgen_plan.with_scope(job);
    job.reference_warnings := '{}';
    PERFORM idgen_plan.check_trust(job, ARRAY(SELECT idgen_plan.untrusted_migration_code(job)));
    job.row_types := idgen_plan.new_row_types(job);
    IF (idgen_plan.has_work(job) OR EXISTS (SELECT FROM idgen_plan.changed_foreign_keys(job)))
        AND NOT EXISTS (SELECT FROM idgen_plan.mismatched_expressions(job))
    THEN
        RETURN NEXT job;
    END IF;
END
$$;

-- Returns a swap that gives up if it does not get its locks soon. With no swap, it only leaves the
-- mark.
CREATE FUNCTION idgen_plan.brief_swap_step(swap idgen_plan.step)
    RETURNS idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(idgen_plan.do_block(format($body$
DECLARE
    timeout constant text := current_setting('lock_timeout');
BEGIN
    %s;
    SET LOCAL idgen_plan.swap_state = tried;
    BEGIN
        PERFORM set_config('lock_timeout', (1000 * extract(
            epoch FROM least(nullif(timeout::interval, '0'), '3 s')))::text, true);
%s;
        PERFORM set_config('lock_timeout', timeout, true);
    EXCEPTION WHEN lock_not_available OR object_in_use THEN
        RAISE NOTICE 'could not lock all tables at once, so the next steps will swap them';
    END;
END$body$, idgen_plan.begin_read_committed(),
        coalesce(idgen_plan.on_session_path('EXECUTE ' || idgen_plan.quote_body(swap.sql))
                     || '; SET LOCAL idgen_plan.swap_state = done', 'NULL'))),
        coalesce(
            swap.note || ' If the database is too busy for that, the next steps do the work.',
            'Changes nothing. The next steps swap one table each, or all if in one transaction.'))
$$;

-- Returns the step that swaps one table, or with "all" every one that is left.
CREATE FUNCTION idgen_plan.planning_swap_step(job idgen_plan.job, tbl text, note text)
    RETURNS idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(idgen_plan.do_block(format($body$
DECLARE
    state constant text := coalesce(current_setting('idgen_plan.swap_state', true), '');
    tbl constant text := CASE state WHEN '' THEN %2$L ELSE 'all' END;
    step_sql text;
    step_phase text;
BEGIN
    %1$s;
    PERFORM set_config('idgen_plan.swap_table', tbl, true);
    IF state <> 'done' THEN
        BEGIN
            SET LOCAL client_min_messages = error;
            SELECT sql, phase INTO step_sql, step_phase
            FROM %3$s.idgen_online_migration_plan(%4$L::jsonb) WHERE step = 1;
            -- This releases the locks.
            RAISE no_data_found;
        EXCEPTION WHEN no_data_found THEN
        END;
    END IF;
    IF step_phase = 'prepare' THEN
        %5$s;
    ELSIF step_phase = 'swap' THEN
%6$s;
        RAISE NOTICE 'swapped %%', coalesce(nullif(tbl, 'all'), 'the tables that were left');
    END IF;
    PERFORM set_config('idgen_plan.swap_table', '', true), set_config(
        'idgen_plan.swap_state', CASE tbl WHEN 'all' THEN 'done' ELSE 'tried' END, true);
END$body$, idgen_plan.begin_read_committed(), tbl, idgen_plan.extension_schema(), job.spec,
        idgen_plan.raise_out_of_turn(), idgen_plan.on_session_path('EXECUTE step_sql'))), note)
$$;

-- Returns the steps of the swap.
CREATE FUNCTION idgen_plan.swap_steps(job idgen_plan.job, after_swap jsonb)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    locked constant integer := (
        SELECT count(*) FROM pg_class
        WHERE oid = ANY (idgen_plan.locked_relations(job)) AND relkind IN ('r', 'p'));
BEGIN
    IF job.method <> 'widen' OR idgen_plan.swap_table() IS NOT NULL
        OR (locked <= 8 AND idgen_plan.saved_work(job) IS NULL)
    THEN
        RETURN NEXT idgen_plan.swap_step(job, after_swap);
    ELSE
        -- The swap takes a few milliseconds for each table, and all wait for the last.
        RETURN NEXT idgen_plan.brief_swap_step(
            CASE WHEN locked <= 50 THEN idgen_plan.swap_step(job, after_swap) END);
        RETURN QUERY SELECT step.*
        FROM idgen_plan.separable_tables(job) WITH ORDINALITY AS tables (t, place),
        idgen_plan.planning_swap_step(job, t::text, format(
            'Swaps %s alone, unless that is done. It cannot be undone. Any changed columns become '
            'its last, with type bigint.', t)) AS step
        ORDER BY place;
        RETURN NEXT idgen_plan.planning_swap_step(job, 'all', 'Swaps the tables that are left.');
    END IF;
END
$$;
