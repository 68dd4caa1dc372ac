-- The order of a migration's steps.

CREATE FUNCTION idgen_internal.plan_migration_steps(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    retypes constant boolean := cardinality(job.columns) > 0;
    rekeys constant boolean := job.method = 'rekey';
    -- A default of ulid values can already be there on a text or uuid column.
    swaps constant boolean := (job.key).base <> (job.kind).type
        OR NOT idgen_internal.plan_default_makes((job.key).tbl, (job.key).col, job.kind);
    next_key text;
BEGIN
    IF NOT (retypes OR swaps) THEN
        RETURN;
    END IF;
    IF swaps THEN
        next_key := idgen_internal.plan_key_at(
            (job.kind).next_key, clock_timestamp(), (job.kind).layout);
    END IF;
    PERFORM idgen_internal.plan_refuse_obstacles(job, next_key);
    IF swaps THEN
        IF job.method = 'widen' THEN
            RETURN QUERY SELECT * FROM idgen_internal.plan_check_above(job, next_key::bigint);
        ELSIF job.method = 'convert' AND NOT job.keeps_values
            AND idgen_internal.plan_can_read((job.key).tbl) THEN
            PERFORM idgen_internal.plan_check_spellings(job);
        END IF;
        RETURN QUERY SELECT * FROM idgen_internal.plan_drop_default(job);
    END IF;

    RETURN QUERY SELECT * FROM idgen_internal.plan_search_path(job.kind, true) WHERE retypes;
    RETURN QUERY SELECT * FROM idgen_internal.plan_alter_policies(job, closed => true);
    RETURN QUERY SELECT * FROM idgen_internal.plan_unpublish(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_triggers(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_views(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_foreign_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_default_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_make_key_map(job) WHERE rekeys;
    RETURN QUERY SELECT * FROM idgen_internal.plan_move_out(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_detach(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_remake_parents(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_alter_types(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_attach(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_move_in(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_set_default_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_drop_key_map() WHERE rekeys;
    RETURN QUERY SELECT * FROM idgen_internal.plan_set_default(job) WHERE swaps;
    RETURN QUERY SELECT * FROM idgen_internal.plan_add_foreign_keys(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_create_views(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_restore_settings(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_create_triggers(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_publish(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_alter_policies(job, closed => false);
    RETURN QUERY SELECT * FROM idgen_internal.plan_search_path(job.kind, false) WHERE retypes;
    RETURN QUERY SELECT * FROM idgen_internal.plan_analyze(job, '{r, p}');
    RETURN QUERY SELECT * FROM idgen_internal.plan_refresh_views(job);
    RETURN QUERY SELECT * FROM idgen_internal.plan_analyze(job, '{m}');
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_migration_steps IS
    'Internal: a migration''s steps, in order';
