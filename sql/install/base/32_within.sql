-- idgen_within. It is inlined, which leaves two plain comparisons for indexes and partition
-- pruning. STRICT would stop the server from doing that. A RETURN body binds its names here, so it
-- works under any search_path.

CREATE FUNCTION idgen_uuidv7_first(during tstzrange) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_uuidv7_first(tstzrange) IS 'Internal: the first UUIDv7 of a period';

CREATE FUNCTION idgen_uuidv7_last(during tstzrange) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_uuidv7_last(tstzrange) IS 'Internal: the last UUIDv7 of a period';

CREATE FUNCTION idgen_ulid_first(during tstzrange) RETURNS ulid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_ulid_first(tstzrange) IS 'Internal: the first ULID of a period';

CREATE FUNCTION idgen_ulid_last(during tstzrange) RETURNS ulid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_ulid_last(tstzrange) IS 'Internal: the last ULID of a period';

CREATE FUNCTION idgen_snowflake_first(during tstzrange, layout text) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_snowflake_first(tstzrange, text) IS
    'Internal: the first Snowflake of a period';

CREATE FUNCTION idgen_snowflake_last(during tstzrange, layout text) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_snowflake_last(tstzrange, text) IS
    'Internal: the last Snowflake of a period';

CREATE FUNCTION idgen_is_uuidv7_support(request internal) RETURNS internal
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_is_uuidv7_support(internal) IS
    'Internal: the selectivity of idgen_is_uuidv7';

CREATE FUNCTION idgen_is_uuidv7(id uuid) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE SUPPORT idgen_is_uuidv7_support AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_is_uuidv7(uuid) IS 'Internal: whether a UUID is of version 7';

CREATE FUNCTION idgen_within(id uuid, during tstzrange) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN id >= idgen_uuidv7_first(during) AND id <= idgen_uuidv7_last(during)
        AND idgen_is_uuidv7(id);
COMMENT ON FUNCTION idgen_within(uuid, tstzrange) IS
    'whether a UUID is of version 7 and dated within a period';

CREATE FUNCTION idgen_within(id ulid, during tstzrange) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN id >= idgen_ulid_first(during) AND id <= idgen_ulid_last(during);
COMMENT ON FUNCTION idgen_within(ulid, tstzrange) IS 'whether a ULID is dated within a period';

CREATE FUNCTION idgen_within(id bigint, during tstzrange, layout text DEFAULT 'twitter')
    RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN id >= idgen_snowflake_first(during, layout)
        AND id <= idgen_snowflake_last(during, layout);
COMMENT ON FUNCTION idgen_within(bigint, tstzrange, text) IS
    'whether a Snowflake is dated within a period';

-- No index can serve this one, because the text may be of any kind and spelling.
CREATE FUNCTION idgen_within(id text, during tstzrange) RETURNS boolean
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_text_within';
COMMENT ON FUNCTION idgen_within(text, tstzrange) IS
    'whether an ID held as text is dated within a period';
