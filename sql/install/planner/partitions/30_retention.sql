-- The steps that detach old partitions.

-- Returns a condition that finds keys with no real time in them. Serial values decode as the
-- format's first moments, so a key of its first day counts as timeless.
CREATE FUNCTION idgen_plan.timeless_condition(tbl regclass, col name, kind idgen_plan.kind)
    RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    schema constant text := (SELECT typnamespace::regnamespace FROM pg_type WHERE oid = kind.type);
    epoch constant timestamptz
        := idgen_plan.key_time(kind, idgen_plan.first_key(kind, '-infinity'));
    counts boolean := true;
BEGIN
    IF kind.timeless_beside IS NOT NULL THEN
        EXECUTE format('SELECT true FROM %s WHERE %I OPERATOR(%s.>) %L LIMIT 1', tbl, col, schema,
                       idgen_plan.first_key(kind, now() + kind.timeless_beside))
        INTO counts;
    END IF;
    RETURN format('%I OPERATOR(%s.<) %L OR %s', col, schema,
        idgen_plan.first_key(kind, epoch + interval '24 hours'),
        CASE WHEN counts THEN format(kind.timeless, idgen_plan.extension_schema(), col)
            ELSE 'false' END);
END
$$;

-- Refuses a partition whose rows may be of any age.
CREATE FUNCTION idgen_plan.refuse_timeless(partition regclass, col name, is_timeless text)
    RETURNS void LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    timeless text;
BEGIN
    EXECUTE format('SELECT %I::text FROM %s WHERE %s LIMIT 1', col, partition, is_timeless)
    INTO timeless;
    IF timeless IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('partition %s holds keys with no real time in them', partition),
            DETAIL = format('Key %s is a serial value or a random UUID, so its row may be of any '
                            'age.', timeless),
            HINT = 'Move those rows, or detach the partition yourself.';
    END IF;
END
$$;

-- Returns the foreign keys to drop from a partition that is detached, which would otherwise keep
-- them. One to a table that is itself partitioned by ranges would keep that table's old partitions
-- from being detached.
CREATE FUNCTION idgen_plan.blocking_foreign_keys(partition regclass) RETURNS SETOF pg_constraint
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT k.* FROM pg_constraint AS k JOIN pg_partitioned_table ON partrelid = confrelid
    WHERE (conrelid, contype, partstrat) = (partition, 'f', 'r') AND NOT EXISTS (
        SELECT FROM pg_constraint WHERE (oid, conrelid) = (k.conparentid, partition))
$$;

-- Returns steps that detach old partitions. With `skips`, a partition that cannot be dated is left
-- out, with a warning.
CREATE FUNCTION idgen_plan.retention_steps(
    tbl regclass, before timestamptz, layout text, skips boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    key record;
    cutoff bytea;
    is_timeless text;
    referencing constant regclass[] := ARRAY(
        SELECT conrelid::regclass FROM pg_constraint WHERE confrelid = tbl AND conparentid = 0);
    old record;
BEGIN
    PERFORM idgen_plan.require(num_nulls(tbl, before) = 0, 'only layout may be NULL');
    key := idgen_plan.partition_key(tbl, layout);
    PERFORM idgen_plan.require(NOT key.is_guess,
        format('cannot tell the layout of the keys of %s, and so how old they are', tbl),
        'Pass the layout that made them, such as layout => ''twitter''.');
    cutoff := idgen_plan.sort_key(idgen_plan.first_key(key.kind, before));

    FOR old IN
        SELECT * FROM idgen_plan.partition_bounds(tbl)
        WHERE idgen_plan.sort_key(high) <= cutoff
        ORDER BY idgen_plan.sort_key(low)
    LOOP
        IF is_timeless IS NULL THEN
            PERFORM idgen_plan.refuse_untrusted('detach partitions of ' || tbl, ARRAY(
                SELECT problem FROM idgen_plan.untrusted_code(tbl || referencing)));
            is_timeless := idgen_plan.timeless_condition(tbl, key.col, key.kind);
        END IF;
        BEGIN
            PERFORM idgen_plan.refuse_timeless(old.partition, key.col, is_timeless);
        EXCEPTION WHEN feature_not_supported THEN
            IF NOT skips THEN RAISE; END IF;
            RAISE WARNING '%, so it stays', SQLERRM
                USING HINT = 'Its rows may be of any age. Move them, or detach it yourself.';
            CONTINUE;
        END;

        RETURN QUERY SELECT step.*
        -- Some minor releases drop such a key themselves.
        FROM (SELECT string_agg(format('; ALTER TABLE %s DROP CONSTRAINT IF EXISTS %I',
                                       old.partition, conname), '' ORDER BY conname),
                     string_agg(confrelid::regclass::text, ', ' ORDER BY conname)
              FROM idgen_plan.blocking_foreign_keys(old.partition)) AS dropped (drops, referenced),
        idgen_plan.exclusive_step(
            format('ALTER TABLE %s DETACH PARTITION %s%s', tbl, old.partition, drops),
            format('Holds %s up to %s. It stays as a table, for you to archive or drop.%s%s',
                   idgen_plan.key_time(key.kind, old.low), idgen_plan.key_time(key.kind, old.high),
                   ' It loses its foreign key to ' || referenced || '.',
                   CASE WHEN referencing <> '{}'
                       THEN ' Fails while a foreign key references one of its rows.' END)) AS step;
    END LOOP;
END
$$;
