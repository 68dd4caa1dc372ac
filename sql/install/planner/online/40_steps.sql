-- The order of an online migration's steps.

CREATE FUNCTION idgen_internal.plan_online_review(job idgen_internal.plan_job, is_begun boolean)
    RETURNS text LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    next_key constant text := idgen_internal.plan_next_key(job);
    warnings text;
BEGIN
    IF job.method NOT IN ('widen', 'rekey') AND job.columns <> '{}' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s online: its type, %s, is no integer',
                             idgen_internal.plan_key_name(job), (job.key).type),
            HINT = 'Use idgen_migrate(), which blocks the tables while it converts them.';
    END IF;
    -- To count the rows that cannot be dated reads them all, and several steps plan again.
    job.created_at := CASE WHEN NOT is_begun THEN job.created_at END;
    warnings := idgen_internal.plan_review(job, next_key, ARRAY(
        SELECT idgen_internal.plan_backfill_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_published_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_swap_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_position_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_online_privilege_obstacles(job)
        UNION ALL SELECT idgen_internal.plan_scaffolding_obstacles(job)));
    -- This gives a step only if row security hides keys, and then the step would need the same
    -- locks as the swap.
    IF EXISTS (SELECT FROM idgen_internal.plan_check_above(job, next_key)
               WHERE job.swaps AND job.method = 'widen') THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s online: %I cannot read all its rows',
                             idgen_internal.plan_key_name(job), current_user),
            HINT = 'Use a role that has BYPASSRLS, or use idgen_migrate().';
    END IF;
    RETURN warnings
        || idgen_internal.plan_warn(ARRAY(SELECT idgen_internal.plan_online_warnings(job)));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_review IS
    'Internal: checks an online migration, and warns';

CREATE FUNCTION idgen_internal.plan_prepare(job idgen_internal.plan_job, is_begun boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    -- A plan that is run twice must not write over what the swap recorded.
    RETURN QUERY SELECT * FROM idgen_internal.plan_light(
        idgen_internal.plan_atomic(ARRAY[idgen_internal.plan_write_record(
            job, idgen_internal.plan_request(job), replaces => false)]),
        'Records that the migration has begun, and with which arguments.')
    WHERE NOT is_begun;
    RETURN QUERY SELECT * FROM idgen_internal.plan_online_key_map(job) WHERE job.method = 'rekey';
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_stray_checks(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_add_shadows(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_backfills(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_build_twins(job);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_prepare IS 'Internal: the remaining steps before the swap';

CREATE FUNCTION idgen_internal.plan_online_steps(job idgen_internal.plan_job)
    RETURNS TABLE (sql text, lock text, rewrites boolean, note text, phase text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    fields constant jsonb := (
        SELECT r.fields FROM idgen_internal.plan_record((job.key).tbl, (job.key).col) AS r);
    is_swapped constant boolean :=
        coalesce(fields ? 'swapped', false) OR NOT (job.swaps OR job.columns <> '{}');
    leftovers jsonb := fields -> 'swapped';
    steps idgen_internal.plan_step[];
    warnings text;
BEGIN
    job := idgen_internal.plan_take_up(job);
    IF NOT is_swapped THEN
        PERFORM idgen_internal.plan_check_trust(job, ARRAY(
            SELECT idgen_internal.plan_untrusted(job)
            UNION ALL SELECT idgen_internal.plan_untrusted_scaffolding(job)));
        job.shapes := idgen_internal.plan_shapes(job);
        warnings := idgen_internal.plan_online_review(job, fields IS NOT NULL);
        leftovers := idgen_internal.plan_leftovers(job);
        job.stale := idgen_internal.plan_stale(job);
        steps := ARRAY(SELECT idgen_internal.plan_prepare(job, fields IS NOT NULL));
        steps := steps || ARRAY(SELECT idgen_internal.plan_end_snapshots(job, steps <> '{}'));
        FOR sql, lock, rewrites, note, phase IN SELECT *, 'prepare' FROM unnest(steps) LOOP
            note := note || warnings;
            warnings := '';
            RETURN NEXT;
        END LOOP;
        RETURN QUERY SELECT s.sql, s.lock, s.rewrites, s.note || warnings, 'swap'
        FROM idgen_internal.plan_swap(job, leftovers) AS s;
    END IF;
    RETURN QUERY SELECT *, 'finish' FROM idgen_internal.plan_finish(job, leftovers, is_swapped)
    WHERE fields IS NOT NULL OR NOT is_swapped;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_online_steps IS
    'Internal: an online migration''s remaining steps, in order';
