-- The shadows, checks and triggers that a migration needs, and whether each is there yet.

-- A re-keyed table has a second shadow, which keeps the old key. So the swap can drop every old
-- column, and whatever hangs on it.
CREATE FUNCTION idgen_internal.plan_shadows(
    job idgen_internal.plan_job, of_table regclass DEFAULT NULL)
    RETURNS TABLE (tbl regclass, col name, attnum smallint, shadow name, type regtype,
                   is_copy boolean, is_mapped boolean, is_required boolean, is_there boolean,
                   place bigint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT c.tbl, c.col, c.attnum, shadow, CASE WHEN is_copy THEN c.base ELSE (job.kind).type END,
           is_copy, job.method = 'rekey' AND NOT is_copy,
           NOT is_copy AND (attnotnull OR EXISTS (
               SELECT FROM pg_type
               WHERE typnotnull AND oid IN (SELECT idgen_internal.plan_type_layers(c.type)))),
           (idgen_internal.plan_column_of(c.tbl, shadow)).attnum IS NOT NULL,
           row_number() OVER (ORDER BY c.tbl <> (job.key).tbl, c.tbl::text, NOT is_copy,
                                       c = job.key, c.attnum)
    FROM unnest(job.columns) AS c
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (c.tbl, c.attnum),
    (VALUES (false, ''), (true, '_old')) AS kinds (is_copy, suffix),
    idgen_internal.plan_tagged(job, c.col || suffix) AS shadow
    WHERE c.tbl = coalesce(of_table, c.tbl)
        AND (NOT is_copy OR (job.method = 'rekey' AND c = job.key))
$$;
COMMENT ON FUNCTION idgen_internal.plan_shadows IS
    'Internal: the shadow of each changing column, with the key''s table first';

-- The first check stops a write that got round the trigger, and is valid once the backfill is
-- complete. The second outlasts the old columns, and lets the swap set NOT NULL without a scan.
--
-- Each uses all of its table's shadows. So a DROP COLUMN ... CASCADE, which takes the trigger
-- along, leaves no check behind that would reject every row. A name holds a hash of the columns, so
-- a check cannot pass for one on other columns.
CREATE FUNCTION idgen_internal.plan_shadow_checks(
    job idgen_internal.plan_job, of_table regclass DEFAULT NULL)
    RETURNS TABLE (tbl regclass, name name, condition text, is_valid boolean, outlasts boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, name, condition,
           (SELECT convalidated FROM pg_constraint
            WHERE (conrelid, conname) = (tbl, name) AND tbl <> ALL (coalesce(job.stale, '{}'))),
           outlasts
    FROM (
        SELECT tbl,
               string_agg(format(CASE WHEN is_mapped THEN '(%I IS NULL) = (%I IS NULL)'
                                     ELSE '%I IS NOT DISTINCT FROM %I' END, shadow, col),
                          ' AND ' ORDER BY place),
               string_agg(format('%I IS NOT NULL AND ', shadow), '' ORDER BY place)
                   FILTER (WHERE is_required)
               || '(' || string_agg(format('%I IS NOT NULL', shadow), ' OR ' ORDER BY place) || ')'
        FROM idgen_internal.plan_shadows(job, of_table) GROUP BY tbl
    ) AS tables (tbl, in_step, not_null),
    LATERAL (VALUES ('in_step_', in_step, false), ('not_null_', not_null, true))
        AS checks (label, condition, outlasts),
    idgen_internal.plan_tagged(job, label || left(md5(condition), 6)) AS name
    WHERE condition IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_shadow_checks IS
    'Internal: the checks on the shadows; is_valid is NULL for one that has to be added';

CREATE FUNCTION idgen_internal.plan_before_triggers(tbl regclass) RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    -- The bits are ROW and BEFORE, then INSERT and UPDATE.
    SELECT * FROM pg_trigger WHERE tgrelid = tbl AND tgtype & 3 = 3 AND tgtype & 20 <> 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_before_triggers IS
    'Internal: the triggers that can change a row before it is stored';

-- Triggers fire in the order of their names, and the user's may set the column. So ours is last.
CREATE FUNCTION idgen_internal.plan_sync_trigger(
    job idgen_internal.plan_job, tbl regclass, OUT name name, OUT function text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(
               min(tgname::text) FILTER (WHERE is_ours)::name,
               idgen_internal.plan_tagged(
                   job, concat(max(tgname::text) FILTER (WHERE tgname > '~'), '~sync'))),
           coalesce(min(tgfoid::regprocedure::text) FILTER (WHERE is_ours),
                    idgen_internal.plan_scaffold(job, 'sync_' || tbl::oid) || '()')
    FROM (SELECT *, oid IN (SELECT oid FROM idgen_internal.plan_own_triggers(job)) AS is_ours
          FROM idgen_internal.plan_before_triggers(tbl)) AS triggers
$$;
COMMENT ON FUNCTION idgen_internal.plan_sync_trigger IS
    'Internal: the trigger that keeps a table''s shadows in step';

-- PL/pgSQL reserves words that %I leaves bare, such as "by".
CREATE FUNCTION idgen_internal.plan_field(col name) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT '"' || replace(col, '"', '""') || '"'
$$;
COMMENT ON FUNCTION idgen_internal.plan_field IS 'Internal: a column''s name, for use after NEW';

CREATE FUNCTION idgen_internal.plan_own_functions(job idgen_internal.plan_job)
    RETURNS SETOF pg_proc LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_proc
    WHERE right(proname, length(job.tag)) = job.tag
        AND proowner = (SELECT relowner FROM pg_class WHERE oid = (job.key).tbl)
$$;
COMMENT ON FUNCTION idgen_internal.plan_own_functions IS
    'Internal: the functions that a migration has made so far';

CREATE FUNCTION idgen_internal.plan_own_triggers(job idgen_internal.plan_job)
    RETURNS SETOF pg_trigger LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_trigger
    WHERE right(tgname, length(job.tag)) = job.tag
        AND tgfoid IN (SELECT oid FROM idgen_internal.plan_own_functions(job))
$$;
COMMENT ON FUNCTION idgen_internal.plan_own_triggers IS
    'Internal: the triggers that a migration has made so far';

-- A copy of a table, as by CREATE TABLE ... LIKE, may have columns of the same names. It has no
-- trigger of ours.
CREATE FUNCTION idgen_internal.plan_own_columns(job idgen_internal.plan_job)
    RETURNS TABLE (tbl regclass, shadow name, attnum smallint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT attrelid::regclass, attname, attnum FROM pg_attribute
    WHERE idgen_internal.plan_tag_of(attname) = job.tag AND attrelid IN (
        SELECT tgrelid FROM idgen_internal.plan_own_triggers(job)
        UNION SELECT tbl FROM unnest(job.family))
$$;
COMMENT ON FUNCTION idgen_internal.plan_own_columns IS
    'Internal: the shadows that a migration has made so far';

CREATE FUNCTION idgen_internal.plan_index_is_valid(index text) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(index)
$$;
COMMENT ON FUNCTION idgen_internal.plan_index_is_valid IS
    'Internal: whether an index is built, or NULL if there is none of that name';
