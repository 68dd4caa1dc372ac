-- The steps that swap the key's default, and the checks that new keys will fit in.

-- A default that names its own node counts, provided that the layout is the same.
CREATE FUNCTION idgen_plan_has_default(job idgen_plan_job) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE job.target
        WHEN 'snowflake' THEN
            @extschema@.idgen_plan_default_has_layout((job.key).tbl, (job.key).col, job.layout)
        ELSE @extschema@.idgen_plan_default((job.key).tbl, (job.key).col)
            = '@extschema@.idgen_' || job.target || '()'
    END IS TRUE
$$;
COMMENT ON FUNCTION idgen_plan_has_default(idgen_plan_job) IS
    'Internal: whether the key''s default is the target already';

CREATE FUNCTION idgen_plan_drop_default(job idgen_plan_job) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_exclusive(
        format('ALTER TABLE %s ALTER COLUMN %I DROP %s', attrelid::regclass, attname,
               CASE WHEN attidentity = '' THEN 'DEFAULT' ELSE 'IDENTITY' END),
        CASE WHEN attidentity = ''
            THEN format('It was %s.', @extschema@.idgen_plan_default(attrelid::regclass, attname))
                || coalesce(' Sequence ' || sequence || ' stays, for you to drop.', '')
            ELSE format('Drops sequence %s. An INSERT may then give its own key.', sequence)
        END)
    FROM pg_attribute, pg_get_serial_sequence((job.key).tbl::text, (job.key).col::text) AS sequence
    WHERE attrelid = (job.key).tbl AND attnum = (job.key).attnum
        AND (atthasdef OR attidentity <> '')
$$;
COMMENT ON FUNCTION idgen_plan_drop_default(idgen_plan_job) IS
    'Internal: the step that drops the old default';

CREATE FUNCTION idgen_plan_set_default(job idgen_plan_job) RETURNS idgen_plan_step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_exclusive(
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s.idgen_%s(%s)',
               (job.key).tbl, (job.key).col, '@extschema@', job.target,
               CASE WHEN job.target = 'snowflake' AND job.layout <> 'twitter'
                    THEN format('layout => %L', job.layout) END),
        CASE
            WHEN job.target = 'snowflake' THEN
                'New keys will exceed every stored one. Old serial values carry no time.'
            WHEN job.target = 'uuidv7' AND job.method = 'keep' THEN
                'Old rows keep their keys. Those of version 4 carry no time: idgen_timestamp gives '
                'NULL for them, idgen_within leaves them out, and they sort among the new keys.'
            ELSE 'New keys follow the old ones.'
        END)
$$;
COMMENT ON FUNCTION idgen_plan_set_default(idgen_plan_job) IS
    'Internal: the step that sets the new default';

CREATE FUNCTION idgen_plan_check_snowflakes(job idgen_plan_job) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    -- Fails if this server has no node, or if the node or the date does not fit the layout.
    next_id constant bigint := @extschema@.idgen_snowflake_from(
        clock_timestamp(), @extschema@.idgen_node_id(), 0, job.layout);
    largest bigint;
BEGIN
    EXECUTE format('SELECT max(%I) FROM %s', (job.key).col, (job.key).tbl) INTO largest;
    PERFORM @extschema@.idgen_plan_require(largest IS NULL OR largest < next_id,
        format('the next Snowflake, about %s, would not exceed %s, the largest key in %s',
               next_id, largest, (job.key).tbl),
        'Choose the layout that made those keys, or one with an earlier epoch.');
END
$$;
COMMENT ON FUNCTION idgen_plan_check_snowflakes(idgen_plan_job) IS
    'Internal: refuses Snowflakes that would not exceed the stored keys';

-- Below a table that is itself split by ranges of the key, most partitions get no new keys.
CREATE FUNCTION idgen_plan_check_room(job idgen_plan_job, next_key text) RETURNS void
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH split AS (
        SELECT tbl, partstrat, partdefid
        FROM unnest(job.family) JOIN pg_partitioned_table ON partrelid = tbl
        WHERE partnatts = 1 AND partattrs[0] = attnum AND partstrat <> 'h'
    )
    SELECT @extschema@.idgen_plan_require(count(*) = 0,
        format('no partition of %s would take the new keys', min(tbl::text)),
        'Add a default partition first, or use idgen_partition_plan().')
    FROM split AS s, @extschema@.idgen_plan_key_rank(next_key) AS rank
    WHERE partdefid = 0
        AND NOT EXISTS (SELECT FROM pg_partition_ancestors(s.tbl) JOIN split ON split.tbl = relid
                        WHERE relid <> s.tbl)
        AND NOT EXISTS (SELECT FROM @extschema@.idgen_plan_bounds(s.tbl)
                        WHERE rank >= @extschema@.idgen_plan_key_rank(low)
                            AND rank < @extschema@.idgen_plan_key_rank(high))
$$;
COMMENT ON FUNCTION idgen_plan_check_room(idgen_plan_job, text) IS
    'Internal: refuses new keys that no partition would take';

CREATE FUNCTION idgen_plan_check_accepted(job idgen_plan_job, next_key text) RETURNS void
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT @extschema@.idgen_plan_require(count(*) = 0,
        format('%s would reject a new key such as %s', min(description), next_key),
        'Drop or change it first.')
    FROM unnest(job.family) AS c,
    LATERAL (
        SELECT pg_describe_object('pg_constraint'::regclass, oid, 0), conbin, true
        FROM pg_constraint WHERE conrelid = c.tbl AND contype = 'c' AND conkey = ARRAY[c.attnum]
        UNION ALL
        SELECT pg_describe_object('pg_class'::regclass, indexrelid, 0), indexprs, false
        FROM pg_index WHERE indrelid = c.tbl AND indexprs IS NOT NULL
        UNION ALL
        SELECT format('domain %s', c.type), NULL, false
        FROM pg_type WHERE oid = c.type AND typtype = 'd'
    ) AS tests (description, expression, is_check)
    WHERE @extschema@.idgen_plan_rejects(
        ROW(c.tbl, c.col, c.attnum,
            CASE WHEN c = ANY (job.columns) THEN job.new_type ELSE c.type END)
            ::@extschema@.idgen_plan_column,
        next_key, expression, is_check)
$$;
COMMENT ON FUNCTION idgen_plan_check_accepted(idgen_plan_job, text) IS
    'Internal: refuses new keys that a check, an index or a domain would reject';

CREATE FUNCTION idgen_plan_check_ulids(job idgen_plan_job) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    twice text;
BEGIN
    -- The cast fails for a value that is no ULID, and names it.
    EXECUTE format('SELECT min(%1$I::text) FROM %2$s GROUP BY %1$I::%3$s '
                   'HAVING count(DISTINCT %1$I) > 1 LIMIT 1',
                   (job.key).col, (job.key).tbl, job.new_type)
    INTO twice;
    PERFORM @extschema@.idgen_plan_require(twice IS NULL,
        format('%s holds the ULID %L in two spellings', (job.key).tbl, twice));
END
$$;
COMMENT ON FUNCTION idgen_plan_check_ulids(idgen_plan_job) IS
    'Internal: refuses text that would not convert to distinct ULIDs';
