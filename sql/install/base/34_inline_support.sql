-- Has these conditions inlined whatever their arguments cost, and also through a cast from uuid.
CREATE FUNCTION idgen_internal.inline_support(request internal) RETURNS internal
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_inline_support';

ALTER FUNCTION idgen_within(uuid, tstzrange) SUPPORT idgen_internal.inline_support;
ALTER FUNCTION idgen_within(ulid, tstzrange) SUPPORT idgen_internal.inline_support;
ALTER FUNCTION idgen_within(bigint, tstzrange, text) SUPPORT idgen_internal.inline_support;
ALTER FUNCTION idgen_settled(ulid) SUPPORT idgen_internal.inline_support;
