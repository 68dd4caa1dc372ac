-- The steps that swap the key's default, and the checks that new keys will fit in.

CREATE FUNCTION idgen_plan_default(key idgen_plan_column) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE adrelid = key.tbl AND adnum = key.attnum
$$;
COMMENT ON FUNCTION idgen_plan_default(idgen_plan_column) IS 'Internal: a column''s default';

-- A default that names its own node counts, provided that the layout is the same.
CREATE FUNCTION idgen_plan_has_default(job idgen_plan_job) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(
        starts_with(expression, format('@extschema@.idgen_%s(', job.target))
        AND (job.target <> 'snowflake'
             OR coalesce(substring(expression FROM '''([^'']*)''::text\)$'), 'twitter') = job.layout),
        false)
    FROM @extschema@.idgen_plan_default(job.key) AS expression
$$;
COMMENT ON FUNCTION idgen_plan_has_default(idgen_plan_job) IS
    'Internal: whether the key''s default is the target already';

CREATE FUNCTION idgen_plan_drop_default(job idgen_plan_job) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_exclusive(
        format('ALTER TABLE %s ALTER COLUMN %I DROP %s', attrelid::regclass, attname,
               CASE WHEN attidentity = '' THEN 'DEFAULT' ELSE 'IDENTITY' END),
        CASE WHEN attidentity = ''
            THEN format('It was %s.', @extschema@.idgen_plan_default(job.key))
                || coalesce(' Sequence ' || sequence || ' stays, for you to drop.', '')
            ELSE format('Drops sequence %s. An INSERT may then give its own key.', sequence)
        END)
    FROM pg_attribute, pg_get_serial_sequence((job.key).tbl::text, (job.key).col::text) AS sequence
    WHERE attrelid = (job.key).tbl AND attnum = (job.key).attnum AND (atthasdef OR attidentity <> '')
$$;
COMMENT ON FUNCTION idgen_plan_drop_default(idgen_plan_job) IS
    'Internal: the step that drops the old default';

CREATE FUNCTION idgen_plan_set_default(job idgen_plan_job) RETURNS idgen_plan_step
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_exclusive(
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT @extschema@.idgen_%s(%s)',
               (job.key).tbl, (job.key).col, job.target,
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

CREATE FUNCTION idgen_plan_check_room(job idgen_plan_job) RETURNS void
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT @extschema@.idgen_plan_require(
        partstrat = 'r' AND EXISTS (
            SELECT FROM @extschema@.idgen_plan_bounds(partrelid::regclass)
            WHERE next_key >= @extschema@.idgen_plan_key_rank(low)
                AND next_key < @extschema@.idgen_plan_key_rank(high)),
        format('no partition of %s would take the new keys', partrelid::regclass),
        'Add a default partition first, or use idgen_partition_plan().')
    FROM pg_partitioned_table, @extschema@.idgen_plan_key_rank(
        @extschema@.idgen_plan_key_at(job.target, clock_timestamp(), job.layout)) AS next_key
    WHERE partrelid = (job.key).tbl AND partnatts = 1 AND partattrs[0] = (job.key).attnum
        AND partstrat <> 'h' AND partdefid = 0
$$;
COMMENT ON FUNCTION idgen_plan_check_room(idgen_plan_job) IS
    'Internal: refuses new keys that no partition would take';

CREATE FUNCTION idgen_plan_check_ulids(job idgen_plan_job) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    twice text;
BEGIN
    -- The cast fails for a value that is no ULID, and names it.
    EXECUTE format('SELECT min(%1$I::text) FROM %2$s GROUP BY %1$I::@extschema@.ulid '
                   'HAVING count(DISTINCT %1$I) > 1 LIMIT 1', (job.key).col, (job.key).tbl)
    INTO twice;
    PERFORM @extschema@.idgen_plan_require(twice IS NULL,
        format('%s holds the ULID %L in two spellings', (job.key).tbl, twice));
END
$$;
COMMENT ON FUNCTION idgen_plan_check_ulids(idgen_plan_job) IS
    'Internal: refuses text that would not convert to distinct ULIDs';
