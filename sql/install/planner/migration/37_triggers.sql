-- The steps that carry triggers over. A change of type fires none.

-- Returns the triggers that users have created.
CREATE FUNCTION idgen_plan.user_triggers() RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_trigger
    WHERE NOT tgisinternal AND tgparentid = 0 AND idgen_plan.tag_of(tgname) IS NULL
$$;

-- Returns the triggers to drop and create again. A partition loses its copies of its parent's
-- triggers when it is detached, and rows that change partition would fire them. So those of a
-- partitioned table all make way.
--
-- A session compiles a PL/pgSQL function once for each trigger, and keeps the types of NEW's
-- fields. A new trigger makes it compile again, whoever owns the function.
CREATE FUNCTION idgen_plan.recreated_triggers(job idgen_plan.job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT t.oid FROM idgen_plan.user_triggers() AS t JOIN pg_class AS c ON c.oid = tgrelid
    JOIN pg_proc AS f ON f.oid = tgfoid JOIN pg_language AS l ON l.oid = prolang
    WHERE t.oid IN (SELECT idgen_plan.dependents_in(job, 'pg_trigger'))
        OR c.oid IN (SELECT idgen_plan.changed_tables(job)) AND (
            c.relkind = 'p' OR c.relispartition
            OR lanname = 'plpgsql' AND idgen_plan.uses_fields(
                prosrc, ARRAY(SELECT col FROM unnest(job.columns) WHERE tbl = c.oid)))
$$;

-- Returns a trigger's WHEN condition, or NULL. pg_get_expr cannot print an expression over both OLD
-- and NEW.
CREATE FUNCTION idgen_plan.trigger_condition(trigger oid) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT substr(printed, length(parts[1]) + 1, length(parts[2]))
    FROM pg_get_triggerdef(trigger) AS printed,
         regexp_match(idgen_plan.mask_quoted(printed),
                      '^(.* FOR EACH \w+ WHEN )(.*) EXECUTE FUNCTION ') AS parts
$$;

-- Returns steps that drop triggers.
CREATE FUNCTION idgen_plan.drop_triggers(triggers oid[])
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass), 'Created again below.')
    FROM pg_trigger WHERE oid = ANY (triggers)
    ORDER BY tgrelid::regclass::text, tgname
$$;

-- Returns the statement that says when a trigger fires, if that is not as usual.
CREATE FUNCTION idgen_plan.set_trigger_enabled(tbl text, trigger name, enabled "char") RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT format('ALTER TABLE ONLY %s %s TRIGGER %I', tbl, CASE enabled
        WHEN 'D' THEN 'DISABLE' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE ALWAYS' END, trigger)
$$;

-- Returns steps that create triggers. A trigger's copies and its constraint come back under its
-- name, which a rename may not have given them.
CREATE FUNCTION idgen_plan.create_triggers(triggers oid[])
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE copies (original, name, copy) AS (
        SELECT oid, tgname, oid FROM pg_trigger
        WHERE oid = ANY (triggers)
        UNION ALL
        SELECT original, name, oid FROM copies JOIN pg_trigger ON tgparentid = copy
    )
    SELECT step
    FROM copies JOIN pg_trigger ON oid = copy,
    LATERAL (
        SELECT 1, idgen_plan.step(
            pg_get_triggerdef(oid), 'The trigger as it was.', 'SHARE ROW EXCLUSIVE')
        WHERE copy = original
        UNION ALL
        SELECT 2, idgen_plan.step(
            idgen_plan.set_trigger_enabled(tgrelid::regclass::text, name, tgenabled),
            'Restores when it fires.', 'SHARE ROW EXCLUSIVE')
        WHERE tgenabled <> 'O'
        UNION ALL
        SELECT 3, idgen_plan.step(
            format('COMMENT ON %s %I ON %s IS %L', kind, name, tgrelid::regclass, comment),
            'Restores a comment.', 'ACCESS SHARE')
        FROM (VALUES ('TRIGGER', obj_description(oid, 'pg_trigger')),
                     ('CONSTRAINT', obj_description(tgconstraint, 'pg_constraint')))
            AS comments (kind, comment)
        WHERE comment IS NOT NULL
    ) AS steps (place, step)
    ORDER BY original, place, copy
$$;
