-- A session keeps the library that it loaded first. An older one lacks the newest symbol, and the
-- server's own error would not say what to do.
DO $$
BEGIN
    CREATE FUNCTION idgen_internal.probe() RETURNS void
        LANGUAGE c AS 'MODULE_PATHNAME', 'idgen_public_id_uuid';
    DROP FUNCTION idgen_internal.probe();
EXCEPTION WHEN undefined_function THEN
    RAISE object_not_in_prerequisite_state USING
        MESSAGE = 'this session has an older version of the idgen library',
        HINT = 'Connect again. If shared_preload_libraries lists idgen, restart the server first.';
END
$$;
