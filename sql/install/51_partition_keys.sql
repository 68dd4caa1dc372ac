-- The key and the bounds of a table that is partitioned by ranges of IDs. Keys travel as text here,
-- so that one set of functions serves uuid, ulid and bigint.

CREATE FUNCTION idgen_plan_range_key(tbl regclass, layout text, OUT col name, OUT kind text)
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    SELECT a.attname,
           CASE a.atttypid
               WHEN 'uuid'::regtype THEN 'uuidv7'
               WHEN '@extschema@.ulid'::regtype THEN 'ulid'
               WHEN 'bigint'::regtype THEN 'snowflake'
           END
    INTO col, kind
    FROM pg_partitioned_table AS p
    JOIN pg_attribute AS a ON a.attrelid = p.partrelid AND a.attnum = p.partattrs[0]
    WHERE p.partrelid = tbl AND p.partstrat = 'r' AND p.partnatts = 1;

    PERFORM @extschema@.idgen_plan_require(kind IS NOT NULL,
        format('%s is not partitioned by ranges of an ID', tbl),
        'It needs PARTITION BY RANGE on one column of type uuid, ulid or bigint.');
    PERFORM @extschema@.idgen_snowflake_min('epoch', layout);
    -- In another layout, today's keys could pass for years old.
    PERFORM @extschema@.idgen_plan_require(
        @extschema@.idgen_plan_default_has_layout(tbl, col, layout) IS NOT FALSE,
        format('the keys of %s do not have layout %L', tbl, layout),
        format('Pass the layout of their default, %s.', @extschema@.idgen_plan_default(tbl, col)));
END
$$;
COMMENT ON FUNCTION idgen_plan_range_key(regclass, text) IS
    'Internal: a range-partitioned table''s key';

CREATE FUNCTION idgen_plan_key_at(kind text, at timestamptz, layout text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE kind
        WHEN 'uuidv7' THEN @extschema@.idgen_uuidv7_min(at)::text
        WHEN 'ulid' THEN @extschema@.idgen_ulid_min(at)::text
        ELSE @extschema@.idgen_snowflake_min(at, layout)::text
    END
$$;
COMMENT ON FUNCTION idgen_plan_key_at(text, timestamptz, text) IS 'Internal: a time''s first key';

-- Reads a UUID as a ULID: other tools leave the version out of their bounds.
CREATE FUNCTION idgen_plan_key_time(kind text, key text, layout text) RETURNS timestamptz
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE
        WHEN key = 'MINVALUE' OR key LIKE '-%' THEN '-infinity'
        WHEN key = 'MAXVALUE' THEN 'infinity'
        WHEN kind <> 'snowflake' THEN @extschema@.idgen_timestamp(key::@extschema@.ulid)
        WHEN key::bigint > @extschema@.idgen_snowflake_max('infinity', layout) THEN 'infinity'
        ELSE @extschema@.idgen_timestamp(key::bigint, layout)
    END
$$;
COMMENT ON FUNCTION idgen_plan_key_time(text, text, text) IS 'Internal: the time of a bound';

CREATE FUNCTION idgen_plan_key_rank(key text) RETURNS bytea
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT convert_to(CASE
        WHEN key = 'MINVALUE' OR key LIKE '-%' THEN ''
        WHEN key = 'MAXVALUE' THEN '~'
        ELSE lpad(key, 36, '0')
    END, 'UTF8')
$$;
COMMENT ON FUNCTION idgen_plan_key_rank(text) IS 'Internal: sorts as bounds of one type do';

CREATE FUNCTION idgen_plan_bounds(tbl regclass)
    RETURNS TABLE (partition regclass, low text, high text)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT c.oid::regclass, bounds[1], bounds[2]
    FROM pg_inherits AS i
    JOIN pg_class AS c ON c.oid = i.inhrelid,
    regexp_match(translate(pg_get_expr(c.relpartbound, c.oid), '''', ''),
                 '^FOR VALUES FROM \((.*)\) TO \((.*)\)$') AS bounds
    WHERE i.inhparent = tbl
$$;
COMMENT ON FUNCTION idgen_plan_bounds(regclass) IS
    'Internal: the bounds of each partition, NULL for the default one';

CREATE FUNCTION idgen_partitions(tbl regclass, layout text DEFAULT 'twitter')
    RETURNS TABLE (partition regclass, since timestamptz, until timestamptz)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off AS $$
    -- Checked apart from the query, which a table with no partitions would cut short.
    SELECT * FROM @extschema@.idgen_plan_range_key(tbl, layout);

    SELECT b.partition,
           @extschema@.idgen_plan_key_time(k.kind, b.low, layout),
           @extschema@.idgen_plan_key_time(k.kind, b.high, layout)
    FROM @extschema@.idgen_plan_range_key(tbl, layout) AS k,
         @extschema@.idgen_plan_bounds(tbl) AS b
    ORDER BY @extschema@.idgen_plan_key_rank(b.low)
$$;
COMMENT ON FUNCTION idgen_partitions(regclass, text) IS
    'the bounds of a table''s partitions, as times';
