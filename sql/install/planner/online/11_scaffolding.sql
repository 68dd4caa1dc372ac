-- The shadows, checks and triggers that a migration needs, and whether each is there yet.

-- Returns the shadow of each changing column, with the key's table first. A re-keyed table has a
-- second shadow, which keeps the old key. So the swap can drop every old column, and whatever hangs
-- on it.
CREATE FUNCTION idgen_plan.shadows(job idgen_plan.job, of_table regclass DEFAULT NULL)
    RETURNS TABLE (tbl regclass, col name, attnum smallint, shadow name, type regtype,
                   is_copy boolean, is_mapped boolean, is_required boolean, is_there boolean,
                   place bigint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT c.tbl, c.col, c.attnum, shadow, CASE WHEN is_copy THEN c.base ELSE (job.kind).type END,
           is_copy, job.method = 'rekey' AND NOT is_copy,
           NOT is_copy AND (attnotnull OR EXISTS (
               SELECT FROM pg_type
               WHERE typnotnull AND oid IN (SELECT idgen_plan.type_and_bases(c.type)))),
           (idgen_plan.column_of(c.tbl, shadow)).attnum IS NOT NULL,
           row_number() OVER (ORDER BY c.tbl <> (job.key).tbl, c.tbl::text, NOT is_copy,
                                       c.is_key, c.attnum)
    FROM unnest(job.columns) AS c
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (c.tbl, c.attnum),
    (VALUES (false, ''), (true, '_old')) AS kinds (is_copy, suffix),
    idgen_plan.tagged_name(job, c.col || suffix) AS shadow
    WHERE c.tbl = coalesce(of_table, c.tbl)
        AND (NOT is_copy OR (job.method = 'rekey' AND c.is_key))
$$;

-- Returns the checks on the shadows; is_valid is NULL for one that has to be added. The first check
-- stops a write that got round the trigger, and is valid once the backfill is complete. The second
-- outlives the old columns, and lets the swap set NOT NULL without a scan.
--
-- Each uses all of its table's shadows. So a DROP COLUMN ... CASCADE, which takes the trigger
-- along, leaves no check behind that would reject every row. A name holds a hash of the columns, so
-- a check cannot pass for one on other columns.
CREATE FUNCTION idgen_plan.shadow_checks(job idgen_plan.job, of_table regclass DEFAULT NULL)
    RETURNS TABLE (tbl regclass, name name, condition text, is_valid boolean, survives_swap boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, name, condition,
           (SELECT convalidated FROM pg_constraint
            WHERE (conrelid, conname) = (tbl, name) AND tbl <> ALL (coalesce(job.stale, '{}'))),
           survives_swap
    FROM (
        SELECT tbl,
               string_agg(format(CASE WHEN is_mapped THEN '(%I IS NULL) = (%I IS NULL)'
                                     ELSE '%I IS NOT DISTINCT FROM %I' END, shadow, col),
                          ' AND ' ORDER BY place),
               string_agg(format('%I IS NOT NULL AND ', shadow), '' ORDER BY place)
                   FILTER (WHERE is_required)
               || '(' || string_agg(format('%I IS NOT NULL', shadow), ' OR ' ORDER BY place) || ')'
        FROM idgen_plan.shadows(job, of_table) GROUP BY tbl
    ) AS tables (tbl, in_step, not_null),
    LATERAL (VALUES ('in_step_', in_step, false), ('not_null_', not_null, true))
        AS checks (label, condition, survives_swap),
    idgen_plan.tagged_name(job, label || left(md5(condition), 6)) AS name
    WHERE condition IS NOT NULL
$$;

-- Returns the triggers that can change a row before it is stored.
CREATE FUNCTION idgen_plan.before_triggers(tbl regclass) RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    -- The bits are ROW and BEFORE, then INSERT and UPDATE.
    SELECT * FROM pg_trigger WHERE tgrelid = tbl AND tgtype & 3 = 3 AND tgtype & 20 <> 0
$$;

-- Returns the trigger that keeps a table's shadows in step. Triggers fire in the order of their
-- names, and the user's may set the column. So ours is last.
CREATE FUNCTION idgen_plan.sync_trigger(
    job idgen_plan.job, tbl regclass, OUT name name, OUT function text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(
               min(tgname::text) FILTER (WHERE is_ours)::name,
               idgen_plan.tagged_name(
                   job, concat(max(tgname::text) FILTER (WHERE tgname > '~'), '~sync'))),
           coalesce(min(tgfoid::regprocedure::text) FILTER (WHERE is_ours),
                    idgen_plan.scaffolding_name(job, 'sync_' || tbl::oid) || '()')
    FROM (SELECT *, oid IN (SELECT oid FROM idgen_plan.own_triggers(job)) AS is_ours
          FROM idgen_plan.before_triggers(tbl)) AS triggers
$$;

-- Returns a column's name, for use after NEW. PL/pgSQL reserves words that %I leaves bare, such as
-- "by".
CREATE FUNCTION idgen_plan.quote_field(col name) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT '"' || replace(col, '"', '""') || '"'
$$;

-- Returns the functions that a migration has made so far.
CREATE FUNCTION idgen_plan.own_functions(job idgen_plan.job)
    RETURNS SETOF pg_proc LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_proc
    WHERE right(proname, length(job.tag)) = job.tag
        AND proowner = (SELECT relowner FROM pg_class WHERE oid = (job.key).tbl)
$$;

-- Returns the triggers that a migration has made so far.
CREATE FUNCTION idgen_plan.own_triggers(job idgen_plan.job)
    RETURNS SETOF pg_trigger LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_trigger
    WHERE right(tgname, length(job.tag)) = job.tag
        AND tgfoid IN (SELECT oid FROM idgen_plan.own_functions(job))
$$;

-- Returns the shadows that a migration has made so far. A copy of a table, as by CREATE TABLE ...
-- LIKE, may have columns of the same names. It has no trigger of ours.
CREATE FUNCTION idgen_plan.own_columns(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, shadow name, attnum smallint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT attrelid::regclass, attname, attnum FROM pg_attribute
    WHERE idgen_plan.tag_of(attname) = job.tag AND attrelid IN (
        SELECT tgrelid FROM idgen_plan.own_triggers(job)
        UNION SELECT tbl FROM unnest(job.links))
$$;

-- Returns whether an index is built, or NULL if there is none of that name.
CREATE FUNCTION idgen_plan.index_is_valid(index text) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(index)
$$;
