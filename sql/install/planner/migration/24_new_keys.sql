-- The checks that the new keys will fit in.

-- Where row security hides keys from the planner, the check becomes a step.
CREATE FUNCTION idgen_internal.plan_check_stored(job idgen_internal.plan_job, block text)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    IF idgen_internal.plan_can_read((job.key).tbl) THEN
        EXECUTE idgen_internal.plan_do(block);
    ELSE
        RETURN NEXT idgen_internal.plan_seeing_all(idgen_internal.plan_light(
            idgen_internal.plan_do(block),
            'Checks the stored keys, which row security hid from the planner.', 'ACCESS SHARE'),
            ARRAY[(job.key).tbl]);
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_stored IS
    'Internal: runs PL/pgSQL that checks the stored keys, or gives the step that will';

CREATE FUNCTION idgen_internal.plan_check_above(job idgen_internal.plan_job, next_id text)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_internal.plan_check_stored(job, format($body$
DECLARE
    largest constant bigint := (SELECT max(t.%1$I) FROM %2$s AS t);
BEGIN
    IF largest >= %3$s THEN
        RAISE 'the next Snowflake, about %3$s, would not exceed %%, the largest key in %%',
            largest, %2$L
            USING ERRCODE = 'invalid_parameter_value',
                HINT = 'Choose the layout that made those keys, or one with an earlier epoch.';
    END IF;
END$body$, (job.key).col, (job.key).tbl, next_id))
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_above IS
    'Internal: refuses new keys that would not exceed the stored integers';

-- A ULID has no version. But a UUID that does not begin with its time gives itself away, because as
-- a ULID it is dated far ahead in 99 cases of 100.
CREATE FUNCTION idgen_internal.plan_check_dated(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_internal.plan_check_stored(job, format($body$
DECLARE
    far constant uuid := %3$s.idgen_ulid_min(now() + interval %4$L)::uuid;
    stray constant uuid := (
        SELECT key FROM (SELECT t.%1$I::%3$s.ulid::uuid FROM %2$s AS t) AS keys (key)
        WHERE key > far AND %3$s.idgen_uuid_version(key) IN (1, 2, 3, 4, 5, 6, 8) LIMIT 1);
BEGIN
    IF stray IS NOT NULL THEN
        RAISE 'cannot migrate %% to ulid: it holds UUIDs that do not begin with a time', %5$L
            USING ERRCODE = 'feature_not_supported',
                DETAIL = format('As a ULID, key %%s would be dated in the year %%s.', stray,
                                extract(year FROM %3$s.idgen_timestamp(stray::%3$s.ulid))),
                HINT = 'Keep them in a uuid column: there the target uuidv7 can tell them from its '
                    'own keys.';
    END IF;
END$body$, (job.key).col, (job.key).tbl, idgen_internal.plan_home(), (job.kind).timeless_beside,
        idgen_internal.plan_key_name(job)))
    WHERE job.method = 'convert' AND (job.kind).timeless_beside IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_dated IS
    'Internal: refuses to turn random UUIDs into ULIDs';

-- Below a table that is itself split by ranges of the key, most partitions get no new keys.
CREATE FUNCTION idgen_internal.plan_without_room(job idgen_internal.plan_job)
    RETURNS SETOF regclass LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH split AS (
        SELECT tbl, partdefid, CASE WHEN base = 'uuid'::regtype
            THEN idgen_internal.plan_in_uuid(job.kind) ELSE job.kind END AS kind
        FROM unnest(job.family) JOIN pg_partitioned_table ON partrelid = tbl
        WHERE partnatts = 1 AND partattrs[0] = attnum AND partstrat <> 'h'
    )
    SELECT s.tbl
    FROM split AS s, idgen_internal.plan_key_rank(
        idgen_internal.plan_key_at((s.kind).next_key, now(), (s.kind).layout)) AS rank
    WHERE partdefid = 0
        AND NOT EXISTS (SELECT FROM pg_partition_ancestors(s.tbl) JOIN split ON split.tbl = relid
                        WHERE relid <> s.tbl)
        AND NOT EXISTS (SELECT FROM idgen_internal.plan_bounds(s.tbl)
                        WHERE rank >= idgen_internal.plan_key_rank(low)
                            AND rank < idgen_internal.plan_key_rank(high))
$$;
COMMENT ON FUNCTION idgen_internal.plan_without_room IS
    'Internal: the tables that have no partition for the new keys';

CREATE FUNCTION idgen_internal.plan_rejecting(job idgen_internal.plan_job, next_key text)
    RETURNS SETOF text LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT DISTINCT description
    FROM unnest(job.family) AS c,
    LATERAL (
        SELECT pg_describe_object('pg_constraint'::regclass, oid, 0), conbin, true
        FROM pg_constraint WHERE conrelid = c.tbl AND contype = 'c' AND conkey = ARRAY[c.attnum]
            AND idgen_internal.plan_tag_of(conname) IS NULL
        UNION ALL
        SELECT pg_describe_object('pg_class'::regclass, indexrelid, 0), indexprs, false
        FROM pg_index WHERE indrelid = c.tbl AND indexprs IS NOT NULL
        UNION ALL
        SELECT format('domain %s', c.type), NULL, false
        FROM pg_type WHERE oid = c.type AND typtype = 'd'
    ) AS tests (description, expression, is_check)
    WHERE idgen_internal.plan_rejects(
        c, CASE WHEN c = ANY (job.columns) THEN (job.kind).type ELSE c.type END,
        next_key, expression, is_check)
$$;
COMMENT ON FUNCTION idgen_internal.plan_rejecting IS
    'Internal: the checks, indexes and domains that would reject a new key';

CREATE FUNCTION idgen_internal.plan_check_spellings(job idgen_internal.plan_job) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    twice text;
BEGIN
    -- The cast fails for a value that is no key of the new type, and names it.
    EXECUTE format('SELECT min(%1$I::text) FROM %2$s GROUP BY %1$I::%3$s '
                   'HAVING count(DISTINCT %1$I) > 1 LIMIT 1',
                   (job.key).col, (job.key).tbl, (job.kind).type)
    INTO twice;
    PERFORM idgen_internal.plan_require(twice IS NULL,
        format('%s holds the key %L in two spellings', (job.key).tbl, twice));
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_check_spellings IS
    'Internal: refuses text that would not convert to distinct keys';
