-- The steps that detach old partitions.

-- Serial values decode as the format's first moments, so a key of its first day counts as timeless.
CREATE FUNCTION idgen_internal.plan_timeless_test(
    tbl regclass, col name, kind idgen_internal.plan_kind)
    RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    schema constant text := (SELECT typnamespace::regnamespace FROM pg_type WHERE oid = kind.type);
    epoch constant timestamptz
        := idgen_internal.plan_key_time(kind, idgen_internal.plan_first_key(kind, '-infinity'));
    counts boolean := true;
BEGIN
    IF kind.timeless_beside IS NOT NULL THEN
        EXECUTE format('SELECT true FROM %s WHERE %I OPERATOR(%s.>) %L LIMIT 1', tbl, col, schema,
                       idgen_internal.plan_first_key(kind, now() + kind.timeless_beside))
        INTO counts;
    END IF;
    RETURN format('%I OPERATOR(%s.<) %L OR %s', col, schema,
        idgen_internal.plan_first_key(kind, epoch + interval '24 hours'),
        CASE WHEN counts THEN format(kind.timeless, idgen_internal.plan_home(), col)
            ELSE 'false' END);
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_timeless_test IS
    'Internal: a condition that finds keys with no real time in them';

CREATE FUNCTION idgen_internal.plan_retention_steps(tbl regclass, before timestamptz, layout text)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    key record;
    cutoff bytea;
    is_timeless text;
    caution text := '';
    old record;
    timeless text;
BEGIN
    PERFORM idgen_internal.plan_require(
        num_nulls(tbl, before, layout) = 0, 'no argument may be NULL');
    key := idgen_internal.plan_range_key(tbl, layout);
    cutoff := idgen_internal.plan_key_rank(idgen_internal.plan_first_key(key.kind, before));
    is_timeless := idgen_internal.plan_timeless_test(tbl, key.col, key.kind);
    IF EXISTS (SELECT FROM pg_constraint WHERE confrelid = tbl) THEN
        caution := ' Fails while a foreign key references one of its rows.';
    END IF;

    FOR old IN
        SELECT * FROM idgen_internal.plan_bounds(tbl)
        WHERE idgen_internal.plan_key_rank(high) <= cutoff
        ORDER BY idgen_internal.plan_key_rank(low)
    LOOP
        EXECUTE format('SELECT %I::text FROM %s WHERE %s LIMIT 1',
                       key.col, old.partition, is_timeless)
        INTO timeless;
        IF timeless IS NOT NULL THEN
            RAISE feature_not_supported USING
                MESSAGE = format('partition %s holds keys with no real time in them',
                    old.partition),
                DETAIL = format('Key %s is a serial value or a random UUID, so its row may be of '
                                'any age.', timeless),
                HINT = 'Move those rows, or detach the partition yourself.';
        END IF;

        RETURN NEXT idgen_internal.plan_exclusive(
            format('ALTER TABLE %s DETACH PARTITION %s', tbl, old.partition),
            format('Holds %s up to %s. It stays as a table, for you to archive or drop.%s',
                   idgen_internal.plan_key_time(key.kind, old.low),
                   idgen_internal.plan_key_time(key.kind, old.high), caution));
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_retention_steps IS
    'Internal: steps that detach old partitions';
