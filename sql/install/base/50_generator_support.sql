-- Lets COPY batch rows whose keys come from a generator, and makes idgen_snowflake() cheaper to set
-- up. COPY also runs the generator through it, which is why it is STABLE. Its symbol is one that
-- the library of 0.1.0 has too.
CREATE FUNCTION idgen_internal.generator_support(request internal) RETURNS internal
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_is_uuidv7_support';
COMMENT ON FUNCTION idgen_internal.generator_support(internal) IS
    'Internal: plans a call to a generator';

ALTER FUNCTION idgen_uuidv7() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv7(interval) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv7_at(timestamptz) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_ulid() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_ulid_at(timestamptz) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_snowflake(integer, text) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv1() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv4() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_uuidv6() SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_typeid(text) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_nanoid(integer, text) SUPPORT idgen_internal.generator_support;
ALTER FUNCTION idgen_ksuid() SUPPORT idgen_internal.generator_support;
