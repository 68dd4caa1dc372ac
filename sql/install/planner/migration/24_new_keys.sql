-- The checks that the new keys will fit in.

-- Runs PL/pgSQL that checks the stored keys. Where row security hides keys from the planner, it
-- returns the check as a step instead.
CREATE FUNCTION idgen_plan.check_stored_keys(key idgen_plan.key, block text)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    IF idgen_plan.can_read(key.tbl) THEN
        EXECUTE idgen_plan.do_block(block);
    ELSE
        RETURN NEXT idgen_plan.without_forced_rls(idgen_plan.step(
            idgen_plan.do_block(block),
            'Checks the stored keys, which row security hid from the planner.', 'ACCESS SHARE'),
            ARRAY[key.tbl]);
    END IF;
END
$$;

-- Refuses new keys that would not exceed the stored integers.
CREATE FUNCTION idgen_plan.check_keys_increase(key idgen_plan.key, next_id text)
    RETURNS SETOF idgen_plan.step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.check_stored_keys(key, format($body$
DECLARE
    largest constant bigint := (SELECT max(t.%1$I) FROM %4$s);
BEGIN
    IF largest >= %3$s THEN
        RAISE 'the next Snowflake, about %3$s, would not exceed %%, the largest key in %%',
            largest, %2$L
            USING ERRCODE = 'invalid_parameter_value',
                HINT = 'Choose the layout that made those keys, or one with an earlier epoch.';
    END IF;
END$body$, key.col, key.tbl, next_id, idgen_plan.rows_for_extremes(key)))
    WHERE key.method = 'widen' AND key.sets_default
$$;

-- Refuses to turn random UUIDs into ULIDs. A ULID has no version. But a UUID that does not begin
-- with its time gives itself away, because as a ULID it is dated far ahead in 99 cases of 100.
CREATE FUNCTION idgen_plan.check_no_random_uuids(key idgen_plan.key, kind idgen_plan.kind)
    RETURNS SETOF idgen_plan.step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.check_stored_keys(key, format($body$
DECLARE
    far constant uuid := %3$s.idgen_ulid_min(now() + interval %4$L)::uuid;
    stray constant uuid := (
        SELECT key FROM (SELECT t.%1$I::%3$s.ulid::uuid FROM %2$s) AS keys (key)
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
END$body$, key.col, idgen_plan.checked_rows(key.tbl), idgen_plan.extension_schema(),
        kind.timeless_beside, idgen_plan.column_name(key.tbl, key.col)))
    WHERE key.method = 'convert' AND kind.timeless_beside IS NOT NULL
$$;

-- Returns whether a key is unique only with other columns, or is shared with child tables.
CREATE FUNCTION idgen_plan.may_repeat(key idgen_plan.key) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (
        SELECT FROM pg_constraint
        WHERE conrelid = key.tbl AND contype IN ('p', 'u') AND key.attnum = ANY (conkey)
        HAVING min(cardinality(conkey)) > 1
        UNION ALL
        SELECT FROM pg_inherits JOIN pg_class ON oid = inhrelid AND NOT relispartition
        WHERE inhparent = key.tbl)
$$;

-- Refuses to re-key such a column if two rows have the same value. They would share their new key.
CREATE FUNCTION idgen_plan.check_unique_keys(key idgen_plan.key)
    RETURNS SETOF idgen_plan.step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.check_stored_keys(key, format($body$
DECLARE
    twice constant bigint := (
        SELECT t.%1$I FROM %2$s WHERE t.%1$I IS NOT NULL GROUP BY 1 HAVING count(*) > 1 LIMIT 1);
BEGIN
    IF twice IS NOT NULL THEN
        RAISE 'cannot migrate %%: it is not unique, and several rows have the value %%', %3$L, twice
            USING ERRCODE = 'feature_not_supported',
                HINT = 'Give those rows different values, or migrate to bigint or snowflake.';
    END IF;
END$body$, key.col, idgen_plan.checked_rows(key.tbl), idgen_plan.column_name(key.tbl, key.col)))
    WHERE key.method = 'rekey' AND idgen_plan.may_repeat(key)
$$;

-- Checks the stored values of every key. It returns the checks that it could not make, as steps.
CREATE FUNCTION idgen_plan.check_keys(job idgen_plan.job, next_key text)
    RETURNS SETOF idgen_plan.step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT step.* FROM unnest(job.keys) AS key,
    LATERAL (
        SELECT * FROM idgen_plan.check_keys_increase(key, next_key)
        UNION ALL SELECT * FROM idgen_plan.check_no_random_uuids(key, job.kind)
        UNION ALL SELECT * FROM idgen_plan.check_unique_keys(key)
    ) AS step
$$;

-- Returns the columns that will get keys from a new default.
CREATE FUNCTION idgen_plan.columns_for_new_keys(job idgen_plan.job)
    RETURNS SETOF idgen_plan.linked_column LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM unnest(job.related) WHERE (tbl, col) IN (
        SELECT l.tbl, l.col FROM unnest(job.links) AS l JOIN unnest(job.keys) ON number = key
        WHERE sets_default)
$$;

-- Returns the tables that have no partition for the new keys. Below a table that is itself split by
-- ranges of the key, most partitions get no new keys.
CREATE FUNCTION idgen_plan.lacking_partition(job idgen_plan.job)
    RETURNS SETOF regclass LANGUAGE sql STABLE PARALLEL UNSAFE AS $$
    WITH split AS (
        SELECT tbl, partdefid, CASE WHEN base = 'uuid'::regtype
            THEN idgen_plan.as_uuid(job.kind) ELSE job.kind END AS kind
        FROM idgen_plan.columns_for_new_keys(job) JOIN pg_partitioned_table ON partrelid = tbl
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
    RETURNS TABLE (catalog regclass, object oid, description text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH nil AS MATERIALIZED (SELECT * FROM idgen_plan.nil_objects(job))
    SELECT DISTINCT catalog, object, CASE catalog
        WHEN 'pg_type'::regclass THEN format('domain %s', c.type)
        ELSE pg_describe_object(catalog, object, 0) END
    FROM idgen_plan.columns_for_new_keys(job) AS c
    CROSS JOIN LATERAL (
        SELECT 'pg_constraint'::regclass, oid, conbin, true
        FROM pg_constraint WHERE conrelid = c.tbl AND contype = 'c' AND conkey = ARRAY[c.attnum]
            AND idgen_plan.tag_of(conname) IS NULL
        UNION ALL
        SELECT 'pg_class', indexrelid, indexprs, false
        FROM pg_index WHERE indrelid = c.tbl AND indexprs IS NOT NULL
        UNION ALL
        SELECT 'pg_type', oid, NULL, false
        FROM pg_type WHERE oid = c.type AND typtype = 'd'
    ) AS tests (catalog, object, expression, is_check)
    LEFT JOIN nil USING (catalog, object)
    WHERE idgen_plan.rejects_key(c, next_key,
        idgen_plan.with_nil(pg_get_expr(expression, c.tbl), columns, (job.kind).type), is_check)
$$;

-- Refuses text that would not convert to distinct keys.
CREATE FUNCTION idgen_plan.check_distinct_keys(key idgen_plan.key, kind idgen_plan.kind)
    RETURNS void LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    twice text;
BEGIN
    -- The cast fails for a value that is no key of the new type, and names it.
    EXECUTE format('SELECT min(%1$I::text) FROM %2$s GROUP BY %1$I::%3$s '
                   'HAVING count(DISTINCT %1$I) > 1 LIMIT 1',
                   key.col, idgen_plan.checked_rows(key.tbl), kind.type)
    INTO twice;
    PERFORM idgen_plan.require(twice IS NULL,
        format('%s holds the key %L in two spellings', key.tbl, twice));
END
$$;
