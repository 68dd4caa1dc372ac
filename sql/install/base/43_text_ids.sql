-- NanoIDs and KSUIDs, which are kept as text.

CREATE FUNCTION idgen_nanoid(
    size integer DEFAULT 21,
    alphabet text DEFAULT 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-')
    RETURNS text
    LANGUAGE c VOLATILE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_nanoid(integer, text) IS 'a new NanoID: random characters, and no time';

CREATE FUNCTION idgen_ksuid() RETURNS text
    LANGUAGE c VOLATILE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME';
COMMENT ON FUNCTION idgen_ksuid() IS 'a new KSUID, dated to the second';
