-- Turns a planner's arguments into a job.

-- Refuses a column that is no key.
CREATE FUNCTION idgen_plan.check_key(tbl regclass, col name, created_at name) RETURNS void
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key constant idgen_plan.table_column := idgen_plan.column_of(tbl, col);
    source record;
BEGIN
    PERFORM idgen_plan.require(
        (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = tbl),
        format('%s is not a table', tbl));
    PERFORM idgen_plan.require(coalesce(pg_partition_root(tbl), tbl) = tbl,
        format('%s is a partition', tbl), format('Migrate %s.', pg_partition_root(tbl)));
    PERFORM idgen_plan.require(key.attnum IS NOT NULL, format('%s has no column %I', tbl, col));
    PERFORM idgen_plan.require(
        (SELECT attgenerated = '' FROM pg_attribute WHERE attrelid = tbl AND attnum = key.attnum),
        format('column %I of %s is generated', col, tbl));

    -- The last column in a chain of foreign keys.
    WITH RECURSIVE chain (rel, attnum, depth) AS (
        SELECT member, (idgen_plan.column_of(member, col)).attnum, 0
        FROM idgen_plan.partition_tree(tbl)
        UNION ALL
        SELECT parent, parent_att, depth + 1
        FROM chain JOIN idgen_plan.foreign_key_columns() ON (child, child_att) = (rel, attnum)
    ) CYCLE rel, attnum SET is_cycle USING path
    SELECT rel, attname INTO source
    FROM chain JOIN pg_attribute AS a ON (attrelid, a.attnum) = (rel, chain.attnum)
    WHERE depth > 0 ORDER BY depth DESC, rel LIMIT 1;
    PERFORM idgen_plan.require(NOT FOUND,
        format('column %I of %s references %s', col, tbl, source.rel),
        format('Migrate column %s of %s, and this column will follow.',
               quote_ident(source.attname), source.rel));

    IF created_at IS NOT NULL THEN
        PERFORM idgen_plan.require(
            (idgen_plan.column_of(tbl, created_at)).base
                = ANY ('{timestamptz, timestamp, date}'::regtype[]),
            format('%s has no column %I of type timestamptz, timestamp or date', tbl, created_at));
    END IF;
END
$$;

-- Returns a job, with the columns and views that follow from its key.
CREATE FUNCTION idgen_plan.with_scope(job idgen_plan.job)
    RETURNS idgen_plan.job LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    job.related := ARRAY(SELECT idgen_plan.related_columns(job.key));
    job.columns := ARRAY(SELECT c FROM unnest(job.related) AS c WHERE c.base <> (job.kind).type);
    job.views := idgen_plan.dependent_views(
        job.columns, ARRAY(SELECT p.tbl FROM idgen_plan.changed_parents(job) AS p));
    RETURN job;
END
$$;

-- Checks a planner's arguments, and returns them as a job.
CREATE FUNCTION idgen_plan.read_job(
    tbl regclass, col name, target text, created_at name, layout text)
    RETURNS idgen_plan.job LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    job idgen_plan.job;
BEGIN
    PERFORM idgen_plan.require(num_nulls(tbl, col, target, layout) = 0,
        'only created_at may be NULL');
    PERFORM idgen_plan.require(bool_or(name = target),
        format('unknown target %L', left(target, 100)),
        format('The targets are %s.', string_agg(name, ', ' ORDER BY name)))
    FROM idgen_plan.kinds(layout);
    PERFORM idgen_plan.check_key(tbl, col, created_at);

    job.key := idgen_plan.column_of(tbl, col);
    job.kind := (SELECT kind FROM idgen_plan.kinds(layout) AS kind WHERE name = target);
    PERFORM idgen_plan.check_layout(job.kind, layout);
    job.created_at := created_at;
    job.method := idgen_plan.migration_method((job.key).base, job.kind);
    IF job.method IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot migrate column %I of type %s to %s',
                             col, (job.key).type, target),
            HINT = format('That target takes a column of one of these types: %s.', (
                SELECT string_agg(oid::regtype::text, ', ' ORDER BY oid) FROM pg_type
                WHERE typtype = 'b' AND typelem = 0
                    AND idgen_plan.migration_method(oid, job.kind) IS NOT NULL));
    END IF;

    -- Whoever wrote a layout into a default of idgen's may also change it.
    PERFORM idgen_plan.check_default_layout(tbl, col, job.kind)
    FROM idgen_plan.default_layout(tbl, col, job.kind) WHERE NOT is_ours;

    -- A default of ulid values can already be there on a text or uuid column.
    job.sets_default := (job.key).base <> (job.kind).type
        OR NOT idgen_plan.default_generates(tbl, col, job.kind);
    job.keeps_values := job.method = 'widen' OR (job.key).base = 'uuid'::regtype;
    job := idgen_plan.with_scope(job);
    -- Once a re-key is done its key has the new type, and the same call must still work.
    PERFORM idgen_plan.require(
        created_at IS NULL OR job.method = 'rekey'
            OR ((job.kind).rekeyer IS NOT NULL AND NOT job.sets_default AND job.columns = '{}'),
        format('created_at would have no effect, because the keys of %s keep their values', tbl),
        'Leave it out. It dates the new keys when an integer key moves to uuidv7 or ulid.');
    RETURN job;
END
$$;
