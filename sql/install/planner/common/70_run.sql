-- Running a plan.

-- This keeps the caller's search_path, as a script would. The user's own functions may need it.
CREATE FUNCTION idgen_internal.plan_run(steps idgen_internal.plan_step[])
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE SET standard_conforming_strings = on AS $$
BEGIN
    FOR sql, lock, rewrites, note, step IN
        SELECT * FROM pg_catalog.unnest(steps) WITH ORDINALITY
    LOOP
        EXECUTE sql;
        RETURN NEXT;
    END LOOP;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_run IS 'Internal: runs steps, and returns them numbered';
