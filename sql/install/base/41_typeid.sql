-- TypeID 0.3.

CREATE FUNCTION idgen_typeid(prefix text) RETURNS text
    LANGUAGE c VOLATILE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_typeid(text) IS 'a new TypeID over a UUIDv7';

CREATE FUNCTION idgen_typeid(prefix text, id uuid) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_typeid_of';
COMMENT ON FUNCTION idgen_typeid(text, uuid) IS 'a UUID as a TypeID';

CREATE FUNCTION idgen_typeid_uuid(id text) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_typeid_uuid(text) IS 'the UUID in a TypeID';

CREATE FUNCTION idgen_typeid_prefix(id text) RETURNS text
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_typeid_prefix(text) IS 'the prefix of a TypeID';

CREATE FUNCTION idgen_typeid_uuid(id text, prefix text) RETURNS uuid
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_typeid_uuid_of_type';
COMMENT ON FUNCTION idgen_typeid_uuid(text, text) IS
    'the UUID in a TypeID, or an error if it has another prefix';

CREATE FUNCTION idgen_typeid_is_valid(id text, prefix text DEFAULT NULL) RETURNS boolean
    LANGUAGE c IMMUTABLE PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_typeid_is_valid(text, text) IS
    'whether text is a TypeID, and has the prefix if one is given';
