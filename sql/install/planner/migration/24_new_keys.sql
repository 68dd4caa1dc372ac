-- The checks that the new keys will fit in.

-- Runs PL/pgSQL that checks the stored keys. Where row security hides keys from the planner, it
-- returns the check as a step instead.
CREATE FUNCTION idgen_plan.check_stored_keys(job idgen_plan.job, block text)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    IF idgen_plan.can_read((job.key).tbl) THEN
        EXECUTE idgen_plan.do_block(block);
    ELSE
        RETURN NEXT idgen_plan.without_forced_rls(idgen_plan.step(
            idgen_plan.do_block(block),
            'Checks the stored keys, which row security hid from the planner.', 'ACCESS SHARE'),
            ARRAY[(job.key).tbl]);
    END IF;
END
$$;

-- Refuses new keys that would not exceed the stored integers.
CREATE FUNCTION idgen_plan.check_keys_increase(job idgen_plan.job, next_id text)
    RETURNS SETOF idgen_plan.step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.check_stored_keys(job, format($body$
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

-- Refuses to turn random UUIDs into ULIDs. A ULID has no version. But a UUID that does not begin
-- with its time gives itself away, because as a ULID it is dated far ahead in 99 cases of 100.
CREATE FUNCTION idgen_plan.check_no_random_uuids(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.check_stored_keys(job, format($body$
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
END$body$, (job.key).col, (job.key).tbl, idgen_plan.extension_schema(), (job.kind).timeless_beside,
        idgen_plan.key_name(job)))
    WHERE job.method = 'convert' AND (job.kind).timeless_beside IS NOT NULL
$$;

-- Returns the tables that have no partition for the new keys. Below a table that is itself split by
-- ranges of the key, most partitions get no new keys.
CREATE FUNCTION idgen_plan.lacking_partition(job idgen_plan.job)
    RETURNS SETOF regclass LANGUAGE sql STABLE PARALLEL UNSAFE AS $$
    WITH split AS (
        SELECT tbl, partdefid, CASE WHEN base = 'uuid'::regtype
            THEN idgen_plan.as_uuid(job.kind) ELSE job.kind END AS kind
        FROM unnest(job.related) JOIN pg_partitioned_table ON partrelid = tbl
        WHERE partnatts = 1 AND partattrs[0] = attnum AND partstrat <> 'h'
    )
    SELECT s.tbl
    FROM split AS s, idgen_plan.sort_key(
        idgen_plan.key_at((s.kind).next_key, now(), (s.kind).layout)) AS rank
    WHERE partdefid = 0
        AND NOT EXISTS (SELECT FROM pg_partition_ancestors(s.tbl) JOIN split ON split.tbl = relid
                        WHERE relid <> s.tbl)
        AND NOT EXISTS (SELECT FROM idgen_plan.partition_bounds(s.tbl)
                        WHERE rank >= idgen_plan.sort_key(low) AND rank < idgen_plan.sort_key(high))
$$;

-- Returns the checks, indexes and domains that would reject a new key.
CREATE FUNCTION idgen_plan.objects_rejecting_key(job idgen_plan.job, next_key text)
    RETURNS SETOF text LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT DISTINCT description
    FROM unnest(job.related) AS c,
    LATERAL (
        SELECT pg_describe_object('pg_constraint'::regclass, oid, 0), conbin, true
        FROM pg_constraint WHERE conrelid = c.tbl AND contype = 'c' AND conkey = ARRAY[c.attnum]
            AND idgen_plan.tag_of(conname) IS NULL
        UNION ALL
        SELECT pg_describe_object('pg_class'::regclass, indexrelid, 0), indexprs, false
        FROM pg_index WHERE indrelid = c.tbl AND indexprs IS NOT NULL
        UNION ALL
        SELECT format('domain %s', c.type), NULL, false
        FROM pg_type WHERE oid = c.type AND typtype = 'd'
    ) AS tests (description, expression, is_check)
    WHERE idgen_plan.rejects_key(
        c, CASE WHEN c = ANY (job.columns) THEN (job.kind).type ELSE c.type END,
        next_key, expression, is_check)
$$;

-- Refuses text that would not convert to distinct keys.
CREATE FUNCTION idgen_plan.check_distinct_keys(job idgen_plan.job) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    twice text;
BEGIN
    -- The cast fails for a value that is no key of the new type, and names it.
    EXECUTE format('SELECT min(%1$I::text) FROM %2$s GROUP BY %1$I::%3$s '
                   'HAVING count(DISTINCT %1$I) > 1 LIMIT 1',
                   (job.key).col, (job.key).tbl, (job.kind).type)
    INTO twice;
    PERFORM idgen_plan.require(twice IS NULL,
        format('%s holds the key %L in two spellings', (job.key).tbl, twice));
END
$$;
