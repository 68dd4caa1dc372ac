-- The kinds of ID. All that the planners know about a kind is its row in kinds().
--
-- Keys travel as text, so that one set of functions serves every type.

-- A kind of ID.
CREATE TYPE idgen_plan.kind AS (
    name text,
    type regtype,
    -- NULL for a kind that has no layouts.
    layout text,

    -- Functions in the extension's schema: the default, and the one that makes a key from a time
    -- and a number. The second is NULL if an integer key keeps its values.
    generator text,
    rekeyer text,
    -- Other types that can hold keys of this kind.
    converts regtype[],
    -- What to tell a user whose stored keys stay as they are. NULL if there is nothing to add.
    caution text,

    -- SQL expressions. In each, %1$s is the extension's schema, $1 the input and $2 the layout.
    first_key text,  -- the smallest key of a time, or the nearest key if none has that time
    last_key text,   -- the largest
    exact_key text,  -- any key of a time, or an error if none has it
    next_key text,   -- a key that the generator could make at a time, or the error that it gives
    key_time text,   -- the time of a partition's bound
    -- A condition for a step, which is true or raises the generator's error, as for a server with
    -- no node. %2$L is the layout. NULL if the generator needs nothing.
    can_generate text,

    -- A condition that finds rows whose key holds no real time, besides those dated near the epoch.
    -- %2$I is the column. If the second is not NULL, the condition counts only in a table that also
    -- has a key dated that far ahead.
    timeless text,
    timeless_beside interval
);

-- Returns this server's node, or NULL if it has none. A plan can be read without one.
CREATE FUNCTION idgen_plan.node() RETURNS integer LANGUAGE plpgsql STABLE PARALLEL UNSAFE AS $$
DECLARE
    node integer;
BEGIN
    EXECUTE format('SELECT %s.idgen_node_id()', idgen_plan.extension_schema()) INTO node;
    RETURN node;
EXCEPTION WHEN object_not_in_prerequisite_state THEN
    RETURN NULL;
END
$$;

-- Returns the table of kinds.
CREATE FUNCTION idgen_plan.kinds(layout text) RETURNS SETOF idgen_plan.kind
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 3 AS $$
    SELECT 'uuidv7' AS name,
           'uuid'::regtype AS type,
           NULL AS layout,
           'idgen_uuidv7' AS generator,
           'idgen_uuidv7_from' AS rekeyer,
           '{text, varchar, bpchar}'::regtype[] AS converts,
           'Old rows keep their keys. Those of version 4 carry no time: idgen_timestamp gives NULL '
           'for them, idgen_within leaves them out, and they sort among the new keys.' AS caution,
           '%1$s.idgen_uuidv7_min($1)' AS first_key,
           '%1$s.idgen_uuidv7_max($1)' AS last_key,
           '%1$s.idgen_uuidv7_from($1, 0::bigint)' AS exact_key,
           '%1$s.idgen_uuidv7_min($1)' AS next_key,
           -- Other tools leave the version out of their bounds.
           '%1$s.idgen_timestamp((left($1, 13) || ''-7000-8000-000000000000'')::uuid)' AS key_time,
           NULL AS can_generate,
           'NOT %1$s.idgen_within(%2$I, ''(,)''::tstzrange)' AS timeless,
           NULL::interval AS timeless_beside
    UNION ALL
    SELECT 'ulid' AS name,
           idgen_plan.ulid_type() AS type,
           NULL AS layout,
           'idgen_ulid' AS generator,
           'idgen_ulid_from' AS rekeyer,
           '{uuid, bytea, text, varchar, bpchar}' AS converts,
           'Old rows keep their keys.' AS caution,
           '%1$s.idgen_ulid_min($1)' AS first_key,
           '%1$s.idgen_ulid_max($1)' AS last_key,
           '%1$s.idgen_ulid_from($1, 0::bigint)' AS exact_key,
           '%1$s.idgen_ulid_min($1)' AS next_key,
           '%1$s.idgen_timestamp($1::%1$s.ulid)' AS key_time,
           NULL AS can_generate,
           -- A ULID has no version. But random UUIDs that were cast to ULIDs give themselves away,
           -- as 99% of them are dated far in the future.
           '%1$s.idgen_uuid_version(%2$I::uuid) = 4' AS timeless,
           '10 years' AS timeless_beside
    WHERE idgen_plan.ulid_type() IS NOT NULL
    UNION ALL
    SELECT 'snowflake' AS name,
           'bigint'::regtype AS type,
           layout,
           'idgen_snowflake' AS generator,
           NULL AS rekeyer,
           '{}' AS converts,
           'New keys will exceed every stored one. Old serial values carry no time.' AS caution,
           '%1$s.idgen_snowflake_min($1, $2)' AS first_key,
           '%1$s.idgen_snowflake_max($1, $2)' AS last_key,
           '%1$s.idgen_snowflake_from($1, 0, 0, $2)' AS exact_key,
           '%1$s.idgen_snowflake_from($1, coalesce(idgen_plan.node(), 0), 0, $2)' AS next_key,
           'CASE WHEN $1::bigint <= %1$s.idgen_snowflake_max(timestamptz ''infinity'', $2) '
           'THEN %1$s.idgen_timestamp($1::bigint, $2) ELSE ''infinity'' END' AS key_time,
           '%1$s.idgen_snowflake_from(pg_catalog.clock_timestamp(), %1$s.idgen_node_id(), 0, '
           '%2$L::pg_catalog.text) IS NOT NULL' AS can_generate,
           'false' AS timeless,
           NULL AS timeless_beside
$$;

-- Returns a kind, as a uuid column holds it.
CREATE FUNCTION idgen_plan.as_uuid(kind idgen_plan.kind)
    RETURNS idgen_plan.kind LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    kind.type := 'uuid';
    kind.first_key := kind.first_key || '::uuid';
    kind.last_key := kind.last_key || '::uuid';
    kind.exact_key := kind.exact_key || '::uuid';
    kind.next_key := kind.next_key || '::uuid';
    RETURN kind;
END
$$;

-- Returns a key for a time, by one of a kind's four expressions for a key.
CREATE FUNCTION idgen_plan.key_at(expression text, at timestamptz, layout text)
    RETURNS text LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key text;
BEGIN
    EXECUTE 'SELECT ' || format(expression, idgen_plan.extension_schema())
    INTO key USING at, layout;
    RETURN key;
END
$$;

-- Returns a time's first key.
CREATE FUNCTION idgen_plan.first_key(kind idgen_plan.kind, at timestamptz)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.key_at(kind.first_key, at, kind.layout)
$$;

-- Returns the time of a bound.
CREATE FUNCTION idgen_plan.key_time(kind idgen_plan.kind, key text)
    RETURNS timestamptz LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    at timestamptz;
BEGIN
    IF key = 'MINVALUE' OR key LIKE '-%' THEN
        RETURN '-infinity';
    ELSIF key = 'MAXVALUE' THEN
        RETURN 'infinity';
    END IF;
    EXECUTE 'SELECT ' || format(kind.key_time, idgen_plan.extension_schema())
    INTO at USING key, kind.layout;
    RETURN at;
END
$$;

-- Refuses a bad layout. `implied` is one that counts as left out.
CREATE FUNCTION idgen_plan.check_layout(
    kind idgen_plan.kind, layout text, implied text DEFAULT 'twitter')
    RETURNS void LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF nullif(layout, implied) IS NOT NULL THEN
        PERFORM idgen_plan.require(kind.layout IS NOT NULL,
            format('layout would have no effect on keys of kind %s', kind.name),
            'Leave it out. Only Snowflakes have a layout.');
        PERFORM idgen_plan.key_at(kind.first_key, 'epoch', layout);
    END IF;
END
$$;
