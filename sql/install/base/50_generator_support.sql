-- Lets COPY batch rows whose keys come from a generator, and makes idgen_snowflake() cheaper to set
-- up.
CREATE FUNCTION idgen_internal.generator_support(request internal) RETURNS internal
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_generator_support';

-- COPY calls a generator through this. The planner passes the generator's arguments and its OID.
CREATE FUNCTION idgen_internal.call_generator(arguments internal) RETURNS internal
    LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_call_generator';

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
