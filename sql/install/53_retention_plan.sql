-- idgen_retention_plan.

-- Serial values decode as the format's first moments, so a key of its first day counts as timeless.
-- A ULID has no version, but random UUIDs that were cast to ULIDs give themselves away: 99% of them
-- are dated far in the future.
CREATE FUNCTION idgen_plan_timeless_test(tbl regclass, col name, kind text, layout text)
    RETURNS text LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT format('%I OPERATOR(%s.<) %L', col,
                  CASE kind WHEN 'ulid' THEN '@extschema@' ELSE 'pg_catalog' END,
                  @extschema@.idgen_plan_key_at(kind, epoch + interval '24 hours', layout))
        || CASE kind
            WHEN 'uuidv7' THEN format(' OR NOT %s.idgen_is_uuidv7(%I)', '@extschema@', col)
            WHEN 'ulid' THEN format(
                ' OR %4$s.idgen_uuid_version(%1$I::uuid) = 4'
                ' AND EXISTS (SELECT FROM %2$s WHERE %1$I OPERATOR(%4$s.>) %3$L)',
                col, tbl, @extschema@.idgen_ulid_min(now() + interval '10 years'), '@extschema@')
            ELSE ''
        END
    FROM @extschema@.idgen_plan_key_time(
        kind, @extschema@.idgen_plan_key_at(kind, '-infinity', layout), layout) AS epoch
$$;
COMMENT ON FUNCTION idgen_plan_timeless_test(regclass, name, text, text) IS
    'Internal: a condition that finds keys with no real time in them';

CREATE FUNCTION idgen_retention_plan(
    tbl regclass,
    before timestamptz,
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET row_security = off AS $$
DECLARE
    key record;
    cutoff bytea;
    old record;
    timeless text;
BEGIN
    PERFORM @extschema@.idgen_plan_require(
        num_nulls(tbl, before, layout) = 0, 'no argument may be NULL');
    key := @extschema@.idgen_plan_range_key(tbl, layout);
    cutoff := @extschema@.idgen_plan_key_rank(
        @extschema@.idgen_plan_key_at(key.kind, before, layout));

    step := 0;
    FOR old IN
        SELECT * FROM @extschema@.idgen_plan_bounds(tbl) AS b
        WHERE @extschema@.idgen_plan_key_rank(b.high) <= cutoff
        ORDER BY @extschema@.idgen_plan_key_rank(b.low)
    LOOP
        EXECUTE format('SELECT %I::text FROM %s WHERE %s LIMIT 1', key.col, old.partition,
                       @extschema@.idgen_plan_timeless_test(tbl, key.col, key.kind, layout))
        INTO timeless;
        IF timeless IS NOT NULL THEN
            RAISE feature_not_supported USING
                MESSAGE = format('partition %s holds keys with no real time in them',
                    old.partition),
                DETAIL = format('Key %s is a serial value or a random UUID, so its row may be of '
                                'any age.', timeless),
                HINT = 'Move those rows, or detach the partition yourself.';
        END IF;

        step := step + 1;
        sql := format('ALTER TABLE %s DETACH PARTITION %s', tbl, old.partition);
        lock := 'ACCESS EXCLUSIVE';
        rewrites := false;
        note := format('Holds %s up to %s. It stays as a table, for you to archive or drop.',
                       @extschema@.idgen_plan_key_time(key.kind, old.low, layout),
                       @extschema@.idgen_plan_key_time(key.kind, old.high, layout));
        IF EXISTS (SELECT FROM pg_constraint WHERE confrelid = tbl) THEN
            note := note || ' Fails while a foreign key references one of its rows.';
        END IF;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_retention_plan(regclass, timestamptz, text) IS
    'the SQL that detaches the partitions wholly older than a time';
