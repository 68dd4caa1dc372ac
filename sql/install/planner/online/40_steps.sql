-- The order of an online migration's steps. The numbers in brackets are those of this folder's
-- files. It has the job and the checks of a blocking migration, and checks of its own (19 to 22).
--
-- Prepare, while writers go on:
-- 1. Save the arguments (10). If the keys get new values, map each old key to a new one (31).
-- 2. Give each changing column a *shadow* of the new type, which a trigger keeps in step (32).
-- 3. *Backfill* the shadows of the stored rows, in short transactions (33).
-- 4. Build a *shadow index* on the shadows for each index on the changing columns (34).
-- 5. Wait for older snapshots, and vacuum. That makes the swap safe (35).
--
-- *Swap*, in one short transaction:
-- 6. Drop the old columns, and give the shadows and their indexes the old names (36). A large
--    widening that cannot get all its locks at once goes table by table (37).
--
-- Finish:
-- 7. Refresh views, validate constraints, and drop the rest of the *scaffolding*, which is all that
--    the migration made for itself (38).
--
-- Each step leaves a mark in the catalog, so a plan holds only the steps that remain.

-- Checks an online migration, and warns.
CREATE FUNCTION idgen_plan.check_and_warn_online(job idgen_plan.job, is_begun boolean)
    RETURNS text LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    next_key constant text := idgen_plan.next_key(job);
    key idgen_plan.key;
    warnings text;
BEGIN
    SELECT k.* INTO key
    FROM unnest(job.columns) AS c JOIN unnest(job.links) AS l USING (tbl, col)
    JOIN unnest(job.keys) AS k ON number = l.key
    WHERE c.method NOT IN ('widen', 'rekey') ORDER BY number;
    IF FOUND THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s online: its type, %s, is no integer',
                             idgen_plan.column_name(key.tbl, key.col), key.type),
            HINT = 'Use idgen_migrate(), which blocks the tables while it converts them.';
    END IF;
    -- A row that comes after the start is not dated from its column.
    FOREACH key IN ARRAY job.keys LOOP
        key.created_at := CASE WHEN NOT is_begun THEN key.created_at END;
        job.keys[key.number] := key;
    END LOOP;
    warnings := idgen_plan.check_and_warn(job, next_key, ARRAY(
        SELECT idgen_plan.unsupported_for_backfill(job)
        UNION ALL SELECT idgen_plan.unsupported_published_tables(job)
        UNION ALL SELECT idgen_plan.unsupported_for_swap(job)
        UNION ALL SELECT idgen_plan.column_order_dependents(job)
        UNION ALL SELECT idgen_plan.missing_online_privileges(job)
        UNION ALL SELECT idgen_plan.damaged_scaffolding(job)));
    -- This gives a step only if row security hides keys, and then the step would need the same
    -- locks as the swap.
    IF EXISTS (SELECT FROM idgen_plan.check_keys(job, next_key)) THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s online: %I cannot read all its rows',
                             idgen_plan.key_name(job), current_user),
            HINT = 'Use a role that has BYPASSRLS, or use idgen_migrate().';
    END IF;
    RETURN warnings || idgen_plan.raise_warnings(ARRAY(SELECT idgen_plan.online_warnings(job)));
END
$$;

-- Returns the remaining steps before the swap.
CREATE FUNCTION idgen_plan.prepare_steps(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    states constant text[] := ARRAY(
        SELECT idgen_plan.save_state(job, key) FROM unnest(job.keys) AS key
        WHERE idgen_plan.saved_tag(tbl, col) IS NULL ORDER BY number);
    checking idgen_plan.step;
BEGIN
    IF states <> '{}' THEN
        SELECT * INTO checking FROM idgen_plan.check_rows_step(job);
        RETURN NEXT idgen_plan.step(
            idgen_plan.do_block(E'\n' || concat_ws(E';\n',
                'PERFORM ' || idgen_plan.can_generate(job), checking.sql,
                idgen_plan.on_session_path(idgen_plan.atomic_block(states)))),
            concat_ws(' ', checking.note,
                      'Records that the migration has begun, and with which arguments.'),
            coalesce(checking.lock, 'none'));
    END IF;
    RETURN QUERY SELECT * FROM idgen_plan.key_map_steps(job);
    RETURN QUERY SELECT * FROM idgen_plan.drop_outdated(job);
    RETURN QUERY SELECT * FROM idgen_plan.add_shadows(job, is_checked => states <> '{}');
    RETURN QUERY SELECT * FROM idgen_plan.backfill_steps(job);
    RETURN QUERY SELECT * FROM idgen_plan.build_shadow_indexes(job);
END
$$;

-- Returns a step that fails until the server has a node, if it needs one and has none now. It is
-- for a migration that has begun, whose next step may be one that can hold no test.
CREATE FUNCTION idgen_plan.node_step(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.step(idgen_plan.atomic_block(ARRAY['SELECT ' || test]),
                           'Fails until this server has a node.')
    FROM idgen_plan.can_generate(job) AS test
    WHERE test IS NOT NULL AND idgen_plan.node() IS NULL
$$;

-- Returns an online migration's remaining steps, in order.
CREATE FUNCTION idgen_plan.online_steps(job idgen_plan.job)
    RETURNS TABLE (sql text, lock text, rewrites boolean, note text, phase text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    is_begun constant boolean := EXISTS (SELECT FROM idgen_plan.saved_states(job.tag, job.owner));
    after_swap jsonb := idgen_plan.saved_work(job);
    is_swapped constant boolean := NOT idgen_plan.has_work(job);
    part idgen_plan.job;
    steps idgen_plan.step[];
    warnings text;
BEGIN
    IF idgen_plan.swap_table() <> 'all' THEN
        SELECT * INTO part FROM idgen_plan.named_part(job);
        IF NOT FOUND THEN RETURN; END IF;
        -- Before the first table swaps, all of them are checked.
        IF after_swap IS NOT NULL THEN job := part; END IF;
    END IF;
    PERFORM idgen_plan.check_finished(job) WHERE is_swapped AND NOT is_begun;
    IF NOT is_swapped THEN
        PERFORM idgen_plan.check_trust(job, ARRAY(
            SELECT idgen_plan.untrusted_migration_code(job)
            UNION ALL SELECT idgen_plan.untrusted_scaffolding(job)));
        job.row_types := idgen_plan.new_row_types(job);
        warnings := idgen_plan.check_and_warn_online(job, is_begun);
        after_swap := idgen_plan.all_work_after_swap(job);
        job.stale := idgen_plan.stale_tables(job);
        steps := ARRAY(SELECT idgen_plan.prepare_steps(job));
        steps := steps || ARRAY(SELECT idgen_plan.end_snapshots(job, steps <> '{}'));
        steps := ARRAY(SELECT idgen_plan.node_step(job) WHERE is_begun) || steps;
        FOR sql, lock, rewrites, note, phase IN
            SELECT *, 'prepare' FROM unnest(steps)
            UNION ALL
            SELECT *, 'swap' FROM idgen_plan.swap_steps(
                CASE WHEN part.tag IS NULL THEN job ELSE part END, after_swap)
        LOOP
            note := note || warnings;
            warnings := '';
            RETURN NEXT;
        END LOOP;
    END IF;
    RETURN QUERY SELECT *, 'finish' FROM idgen_plan.finish_steps(job, after_swap, is_swapped)
    WHERE (is_begun OR NOT is_swapped) AND part.tag IS NULL;
END
$$;

-- Returns the remaining steps for a spec. api.sql gives this the planners' settings.
CREATE FUNCTION idgen_plan.plan_online(spec jsonb, schemas name[])
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text, phase text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    job constant idgen_plan.job := idgen_plan.read_job(spec, schemas);
BEGIN
    IF cardinality(job.keys) = 0 THEN RETURN; END IF;
    RETURN QUERY SELECT ordinality::integer, s.sql, s.lock, s.rewrites, s.note, s.phase
    FROM idgen_plan.online_steps(idgen_plan.resume_job(job)) WITH ORDINALITY AS s
    ORDER BY ordinality;
END
$$;
