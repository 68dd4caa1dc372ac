-- idgen_migration_plan: reads the request, and puts the steps in order.

CREATE FUNCTION idgen_plan_check_key(tbl regclass, col name, created_at name) RETURNS void
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key constant @extschema@.idgen_plan_column := @extschema@.idgen_plan_column_of(tbl, col);
    source regclass;
BEGIN
    PERFORM @extschema@.idgen_plan_require(
        (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = tbl),
        format('%s is not a table', tbl));
    PERFORM @extschema@.idgen_plan_require(coalesce(pg_partition_root(tbl), tbl) = tbl,
        format('%s is a partition', tbl), format('Migrate %s.', pg_partition_root(tbl)));
    PERFORM @extschema@.idgen_plan_require(key.attnum IS NOT NULL,
        format('%s has no column %I', tbl, col));
    PERFORM @extschema@.idgen_plan_require(
        (SELECT attgenerated = '' FROM pg_attribute WHERE attrelid = tbl AND attnum = key.attnum),
        format('column %I of %s is generated', col, tbl));

    SELECT parent INTO source FROM @extschema@.idgen_plan_links()
    WHERE child = tbl AND child_att = key.attnum;
    PERFORM @extschema@.idgen_plan_require(source IS NULL,
        format('column %I of %s references %s', col, tbl, source),
        'Migrate the key that it references, and this column will follow.');

    IF created_at IS NOT NULL THEN
        PERFORM @extschema@.idgen_plan_require(
            (@extschema@.idgen_plan_column_of(tbl, created_at)).type
                = ANY ('{timestamptz, timestamp, date}'::regtype[]),
            format('%s has no column %I of type timestamptz, timestamp or date', tbl, created_at));
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_plan_check_key(regclass, name, name) IS
    'Internal: refuses a column that is no key';

CREATE FUNCTION idgen_plan_read_job(tbl regclass, col name, target text, created_at name,
    layout text)
    RETURNS idgen_plan_job LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    job @extschema@.idgen_plan_job;
BEGIN
    PERFORM @extschema@.idgen_plan_require(num_nulls(tbl, col, target, layout) = 0,
        'only created_at may be NULL');
    job.new_type := CASE target
        WHEN 'snowflake' THEN 'bigint'::regtype
        WHEN 'uuidv7' THEN 'uuid'::regtype
        WHEN 'ulid' THEN '@extschema@.ulid'::regtype
    END;
    PERFORM @extschema@.idgen_plan_require(job.new_type IS NOT NULL,
        format('unknown target %L', left(target, 100)),
            'The targets are snowflake, uuidv7 and ulid.');
    PERFORM @extschema@.idgen_plan_check_key(tbl, col, created_at);
    PERFORM @extschema@.idgen_snowflake_min('epoch', layout);

    job.key := @extschema@.idgen_plan_column_of(tbl, col);
    job.target := target;
    job.created_at := created_at;
    job.layout := layout;
    job.method := @extschema@.idgen_plan_method((job.key).type, target);
    PERFORM @extschema@.idgen_plan_require(job.method IS NOT NULL,
        format('cannot migrate column %I of type %s to %s', col, (job.key).type, target),
        'Integers go to any target, uuid to uuidv7 or ulid, and text to ulid.');

    job.family := ARRAY(SELECT @extschema@.idgen_plan_family(job.key));
    job.columns := ARRAY(SELECT c FROM unnest(job.family) AS c JOIN pg_type AS t ON t.oid = c.type
                         WHERE job.new_type NOT IN (t.oid, t.typbasetype));
    RETURN job;
END
$$;
COMMENT ON FUNCTION idgen_plan_read_job(regclass, name, text, name, text) IS
    'Internal: checks a request and works out its scope';

CREATE FUNCTION idgen_plan_migration_steps(job idgen_plan_job) RETURNS SETOF idgen_plan_step
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    retypes constant boolean := cardinality(job.columns) > 0;
    rekeys constant boolean := job.method = 'rekey';
    needs_path constant boolean := retypes AND job.target = 'ulid';
    -- A default of ulid values can already be there on a text or uuid column.
    swaps constant boolean := NOT @extschema@.idgen_plan_has_default(job)
        OR (job.key).type <> job.new_type;
    next_key constant text
        := @extschema@.idgen_plan_key_at(job.target, clock_timestamp(), job.layout);
BEGIN
    IF NOT (retypes OR swaps) THEN
        RETURN;
    END IF;
    PERFORM @extschema@.idgen_plan_refuse_obstacles(job);
    IF swaps THEN
        PERFORM @extschema@.idgen_plan_check_snowflakes(job) WHERE job.target = 'snowflake';
        PERFORM @extschema@.idgen_plan_check_ulids(job)
            WHERE job.method = 'convert' AND (job.key).type <> 'uuid'::regtype;
        PERFORM @extschema@.idgen_plan_check_room(job, next_key);
        PERFORM @extschema@.idgen_plan_check_accepted(job, next_key);
        RETURN QUERY SELECT * FROM @extschema@.idgen_plan_drop_default(job);
    END IF;

    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_search_path(true) WHERE needs_path;
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_drop_views(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_drop_foreign_keys(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_make_key_map(job) WHERE rekeys;
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_move_out(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_detach(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_remake_parents(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_alter_types(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_attach(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_move_in(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_restore_settings(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_drop_key_map() WHERE rekeys;
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_set_default(job) WHERE swaps;
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_add_foreign_keys(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_create_views(job);
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_search_path(false) WHERE needs_path;
    RETURN QUERY SELECT * FROM @extschema@.idgen_plan_analyze(job);
END
$$;
COMMENT ON FUNCTION idgen_plan_migration_steps(idgen_plan_job) IS
    'Internal: a migration''s steps, in order';

-- The settings make printed constants mean the same in whichever session runs the plan. With
-- row_security off, a policy that would hide rows from a check raises an error.
CREATE FUNCTION idgen_migration_plan(
    tbl regclass,
    col name,
    target text,
    created_at name DEFAULT NULL,
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET IntervalStyle = postgres
    SET extra_float_digits = 3 SET row_security = off SET jit = off AS $$
    SELECT s.ordinality::integer, s.sql, s.lock, s.rewrites, s.note
    FROM @extschema@.idgen_plan_migration_steps(
        @extschema@.idgen_plan_read_job(tbl, col, target, created_at, layout)) WITH ORDINALITY AS s
$$;
COMMENT ON FUNCTION idgen_migration_plan(regclass, name, text, name, text) IS
    'the SQL that moves a key column to Snowflake, UUIDv7 or ULID';
