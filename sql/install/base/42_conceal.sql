-- An ID as another of the same type, which shows no time.

CREATE FUNCTION idgen_conceal(id uuid, key bytea) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_conceal_uuid';
COMMENT ON FUNCTION idgen_conceal(uuid, bytea) IS 'a UUIDv7 as a version 4 that shows no time';

CREATE FUNCTION idgen_reveal(id uuid, key bytea) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_reveal_uuid';
COMMENT ON FUNCTION idgen_reveal(uuid, bytea) IS 'the reverse of idgen_conceal';

CREATE FUNCTION idgen_conceal(id bigint, key bytea) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_conceal_bigint';
COMMENT ON FUNCTION idgen_conceal(bigint, bytea) IS
    'a Snowflake or serial key as a number that shows no time or order';

CREATE FUNCTION idgen_reveal(id bigint, key bytea) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_reveal_bigint';
COMMENT ON FUNCTION idgen_reveal(bigint, bytea) IS 'the reverse of idgen_conceal';
