-- Running a plan.

-- Runs steps, and returns them numbered. This keeps the caller's search_path, as a script would.
-- The user's own functions may need it.
CREATE FUNCTION idgen_plan.run_steps(steps idgen_plan.step[])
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

-- Runs the step that takes locks. The error is raised anew, or its context would be the whole text
-- of the step.
CREATE FUNCTION idgen_plan.run_lock_step(step idgen_plan.step[]) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    hint text;
BEGIN
    PERFORM idgen_plan.run_steps(step);
EXCEPTION WHEN lock_not_available OR feature_not_supported THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RAISE USING ERRCODE = SQLSTATE, MESSAGE = SQLERRM, HINT = hint;
END
$$;
