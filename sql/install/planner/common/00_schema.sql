-- The schema of the planners' helpers. An upgrade drops it whole, and creates it again.
--
-- These rules hold for all of them:
-- * A function that returns steps returns them in order: by ORDER BY, or by one RETURN after
--   another. A caller that joins them to other rows keeps that order by WITH ORDINALITY.
-- * They rely on the search_path that api.sql sets, under which the server prints every name with
--   its schema.
-- * None runs another role's code, and no step does. CONTRIBUTING.md has the rule.
-- * No step calls one of them, because users keep plans in files and run them under later versions.
-- * Their bodies are strings. A BEGIN ATOMIC body would be bound to this server version's catalogs,
--   and could stop pg_upgrade.

-- This fails if a user has a schema of that name, which must never be adopted.
CREATE SCHEMA idgen_plan;
COMMENT ON SCHEMA idgen_plan IS 'Internal: the helpers of idgen''s planners';

-- Marks the helpers of both schemas as internal. api.sql runs this once they all exist.
CREATE FUNCTION idgen_plan.mark_internal() RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    o record;
BEGIN
    FOR o IN
        SELECT type, identity FROM pg_depend, pg_identify_object(classid, objid, 0)
        WHERE refclassid = 'pg_namespace'::regclass AND (refobjid = 'idgen_plan'::regnamespace
            OR refobjid = 'idgen_internal'::regnamespace AND classid = 'pg_proc'::regclass)
    LOOP
        EXECUTE format('COMMENT ON %s %s IS ''Internal: a helper of idgen''', o.type, o.identity);
    END LOOP;
END
$$;
