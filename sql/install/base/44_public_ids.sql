-- Prefixed text that shows no bit of an ID.

CREATE FUNCTION idgen_public_id(id bigint, prefix text, keys bytea[]) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_public_id_of_bigint';
COMMENT ON FUNCTION idgen_public_id(bigint, text, bytea[]) IS
    'a Snowflake or serial key as prefixed text, enciphered with the last of the secret keys';

CREATE FUNCTION idgen_public_id(id uuid, prefix text, keys bytea[]) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_public_id_of_uuid';
COMMENT ON FUNCTION idgen_public_id(uuid, text, bytea[]) IS
    'a UUID as prefixed text, enciphered with the last of the secret keys';

CREATE FUNCTION idgen_public_id(id ulid, prefix text, keys bytea[]) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_public_id_of_uuid';
COMMENT ON FUNCTION idgen_public_id(ulid, text, bytea[]) IS
    'a ULID as prefixed text, enciphered with the last of the secret keys';

CREATE FUNCTION idgen_public_id_bigint(public_id text, prefix text, keys bytea[]) RETURNS bigint
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_public_id_bigint';
COMMENT ON FUNCTION idgen_public_id_bigint(text, text, bytea[]) IS
    'the bigint behind a public ID, or NULL for any other text';

CREATE FUNCTION idgen_public_id_uuid(public_id text, prefix text, keys bytea[]) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_public_id_uuid';
COMMENT ON FUNCTION idgen_public_id_uuid(text, text, bytea[]) IS
    'the UUID or ULID behind a public ID, or NULL for any other text';
