-- Refuses a query that would misread a column, going by the column's default. inline_support does
-- the same for its functions. CREATE OR REPLACE takes a function's support away.
CREATE FUNCTION idgen_internal.column_support(request internal) RETURNS internal
    LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'idgen_column_support';

ALTER FUNCTION idgen_timestamp(uuid) SUPPORT idgen_internal.column_support;
ALTER FUNCTION idgen_timestamp_us(uuid) SUPPORT idgen_internal.column_support;
ALTER FUNCTION idgen_timestamp(bigint, text) SUPPORT idgen_internal.column_support;
ALTER FUNCTION idgen_snowflake_node(bigint, text) SUPPORT idgen_internal.column_support;
ALTER FUNCTION idgen_snowflake_sequence(bigint, text) SUPPORT idgen_internal.column_support;
ALTER FUNCTION idgen_snowflake_min(timestamptz, text) SUPPORT idgen_internal.column_support;
ALTER FUNCTION idgen_snowflake_max(timestamptz, text) SUPPORT idgen_internal.column_support;
ALTER FUNCTION idgen_settled(uuid) SUPPORT idgen_internal.column_support;
ALTER FUNCTION idgen_settled(bigint, text) SUPPORT idgen_internal.column_support;
