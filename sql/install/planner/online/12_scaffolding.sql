-- The shadows, checks and triggers that a migration needs, and whether each is there yet.

-- Returns the shadow of each changing column, with the keys' tables first. A re-keyed table has a
-- second shadow, which keeps the old key. So the swap can drop every old column, and whatever hangs
-- on it. A shadow is inherited as its column is, and is_local says that its table declares it.
CREATE FUNCTION idgen_plan.shadows(job idgen_plan.job, of_table regclass DEFAULT NULL)
    RETURNS TABLE (tbl regclass, col name, attnum smallint, shadow name, type regtype,
                   definition text, is_copy boolean, is_mapped boolean, is_required boolean,
                   is_local boolean, is_inherited boolean, is_there boolean, place bigint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT c.tbl, c.col, c.attnum, shadow, shadow_type,
           concat(format_type(shadow_type, CASE new_type WHEN c.type THEN atttypmod ELSE -1 END),
                  CASE WHEN stays_text THEN ' COLLATE ' || attcollation::regcollation END),
           is_copy, method = 'rekey' AND NOT is_copy,
           NOT is_copy AND (attnotnull OR c.type <> base AND EXISTS (
               SELECT FROM pg_type
               WHERE typnotnull AND oid IN (SELECT idgen_plan.type_and_bases(c.type)))),
           attinhcount = 0 OR attislocal AND NOT is_copy, attinhcount > 0,
           EXISTS (SELECT FROM pg_attribute WHERE (attrelid, attname) = (c.tbl, shadow)),
           row_number() OVER (
               ORDER BY NOT has_key, c.tbl::text, NOT is_copy, c.is_key, c.attnum)
    FROM (SELECT *, bool_or(is_key) OVER (PARTITION BY tbl) AS has_key
          FROM unnest(job.columns) WHERE tbl = coalesce(of_table, tbl)) AS c
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (c.tbl, c.attnum)
    JOIN (VALUES (false, ''), (true, '_old')) AS kinds (is_copy, suffix)
        ON NOT is_copy OR (method = 'rekey' AND c.is_key),
    idgen_plan.tagged_name(job.tag, c.col || suffix) AS shadow,
    CAST(CASE WHEN is_copy THEN c.base ELSE new_type END AS regtype) AS shadow_type
$$;

-- Returns a column's value, as a shadow that keeps values must hold it. Text is compared by bytes.
CREATE FUNCTION idgen_plan.kept_value(alias text, col name, type regtype) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.field(alias, col) || CASE WHEN idgen_plan.is_integer(type) THEN ''
        ELSE concat('::', format_type(type, -1), CASE
            WHEN idgen_plan.is_text(idgen_plan.element_type(type)) THEN ' COLLATE pg_catalog."C"'
        END) END
$$;

-- Returns the checks on the shadows; is_valid is NULL for one that has to be added. The first check
-- stops a write that got round the trigger, and is valid once the backfill is complete. The second
-- outlives the old columns, and lets the swap set NOT NULL without a scan.
--
-- Each uses all of its table's shadows. So a DROP COLUMN ... CASCADE, which takes the trigger
-- along, leaves no check behind that would reject every row. A name holds a hash of the columns, so
-- a check cannot pass for one on other columns, or for other links.
--
-- Each table that stores rows has checks of its own, which no child inherits. So a partition or a
-- child that is made meanwhile takes rows, and lacks a valid check until it has been filled.
CREATE FUNCTION idgen_plan.shadow_checks(job idgen_plan.job, of_table regclass DEFAULT NULL)
    RETURNS TABLE (tbl regclass, name name, condition text, is_valid boolean, survives_swap boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, name, condition,
           (SELECT convalidated FROM pg_constraint
            WHERE (conrelid, conname) = (tbl, name) AND tbl <> ALL (coalesce(job.stale, '{}'))),
           survives_swap
    FROM (
        SELECT tbl,
               string_agg(CASE
                   WHEN is_mapped THEN format('(%I IS NULL) = (%I IS NULL)', shadow, col)
                   ELSE format('%I IS NOT DISTINCT FROM %s',
                               shadow, idgen_plan.kept_value(NULL, col, type))
               END, ' AND ' ORDER BY place),
               string_agg(format('%I IS NOT NULL AND ', shadow), '' ORDER BY place)
                   FILTER (WHERE is_required)
               || '(' || string_agg(format('%I IS NOT NULL', shadow), ' OR ' ORDER BY place) || ')'
        FROM idgen_plan.shadows(job, of_table) JOIN pg_class ON oid = tbl AND relkind = 'r'
        GROUP BY tbl
    ) AS tables (tbl, in_step, not_null)
    LEFT JOIN (
        SELECT l.tbl, string_agg(link, ' ' ORDER BY link COLLATE "C")
        FROM unnest(job.links) AS l JOIN idgen_plan.replaced_keys(job) ON number = key,
             concat_ws(' ', l.col, label, conditions) AS link
        WHERE l.tbl = coalesce(of_table, l.tbl) GROUP BY l.tbl
    ) AS mapped (tbl, links) USING (tbl),
    LATERAL (VALUES ('in_step_', in_step, false), ('not_null_', not_null, true))
        AS checks (label, condition, survives_swap),
    idgen_plan.tagged_name(job.tag, label || left(md5(concat(condition, links)), 6)) AS name
    WHERE condition IS NOT NULL
$$;

-- Returns the triggers that can change a row of a table or its partitions before it is stored.
CREATE FUNCTION idgen_plan.before_triggers(tbl regclass) RETURNS SETOF pg_trigger
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT t.* FROM idgen_plan.partition_tree(tbl) JOIN pg_trigger AS t ON tgrelid = member
    -- The bits are ROW and BEFORE, then INSERT and UPDATE.
    WHERE tgtype & 3 = 3 AND tgtype & 20 <> 0
$$;

-- Returns the tables that need a trigger for their shadows. A partition gets its parent's.
CREATE FUNCTION idgen_plan.synced_tables(job idgen_plan.job) RETURNS SETOF regclass
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT oid::regclass FROM pg_class
    WHERE oid IN (SELECT idgen_plan.changed_tables(job)) AND NOT relispartition
$$;

-- Returns the trigger that keeps a table's shadows in step. Triggers fire in the order of their
-- names, and the user's may set the column. So ours is last. It is in force unless it is gone or
-- has been disabled. ENABLE TRIGGER ALL gives itself away, because it does not say ALWAYS.
CREATE FUNCTION idgen_plan.sync_trigger(
    job idgen_plan.job, tbl regclass, OUT name name, OUT function text, OUT in_force boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(
               min(tgname::text) FILTER (WHERE is_ours)::name,
               idgen_plan.tagged_name(
                   job.tag, concat(max(tgname::text) FILTER (WHERE tgname > '~'), '~sync'))),
           coalesce(min(tgfoid::regprocedure::text) FILTER (WHERE is_ours),
                    idgen_plan.scaffolding_name(job, 'sync_' || tbl::oid) || '()'),
           coalesce(bool_and(tgenabled = 'A') FILTER (WHERE is_ours), false)
    FROM idgen_plan.before_triggers(tbl) AS t JOIN pg_proc AS f ON f.oid = tgfoid,
         CAST(idgen_plan.tag_of(tgname) = job.tag AND idgen_plan.tag_of(proname) = job.tag
              AND proowner = job.owner AS boolean) AS is_ours
$$;

-- Returns the functions that a migration has made so far.
CREATE FUNCTION idgen_plan.own_functions(job idgen_plan.job)
    RETURNS SETOF pg_proc LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_proc WHERE proowner = job.owner AND right(proname, length(job.tag)) = job.tag
$$;

-- Returns the triggers that a migration has made so far.
CREATE FUNCTION idgen_plan.own_triggers(job idgen_plan.job)
    RETURNS SETOF pg_trigger LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM pg_trigger
    WHERE right(tgname, length(job.tag)) = job.tag
        AND tgfoid IN (SELECT oid FROM idgen_plan.own_functions(job))
$$;

-- Returns the shadows that a migration has made so far. A copy of a table may have columns of the
-- same names. It counts only if it has our checks too, as a detached partition has, because those
-- would reject its rows for ever.
CREATE FUNCTION idgen_plan.own_columns(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, shadow name, attnum smallint, is_local boolean)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT attrelid::regclass, attname, attnum, attislocal FROM pg_attribute
    WHERE idgen_plan.tag_of(attname) = job.tag AND attrelid IN (
        SELECT idgen_plan.descendants(tgrelid::regclass) FROM idgen_plan.own_triggers(job)
        UNION SELECT tbl FROM unnest(job.links)
        UNION SELECT conrelid FROM pg_constraint JOIN pg_class AS t ON t.oid = conrelid
              WHERE (contype, relowner) = ('c', job.owner) AND relpersistence <> 't'
                  AND idgen_plan.tag_of(conname) = job.tag)
$$;

-- Returns the statements that drop those triggers and shadows, and the turn of each. A statement is
-- NULL where a table loses the object with its parent. `shadow` is NULL for a trigger.
CREATE FUNCTION idgen_plan.scaffolding_drops(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, shadow name, is_sync boolean, turn integer, statement text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tgrelid::regclass, NULL::name, tgtype & 2 <> 0, -1,
           CASE WHEN tgparentid = 0
               THEN format('DROP TRIGGER %I ON %s', tgname, tgrelid::regclass) END
    FROM idgen_plan.own_triggers(job)
    UNION ALL
    SELECT tbl, shadow, false, idgen_plan.inheritance_depth(tbl),
           CASE WHEN is_local THEN format('ALTER TABLE %s DROP COLUMN %I', tbl, shadow) END
    FROM idgen_plan.own_columns(job)
$$;

-- Returns whether an index is built, or NULL if there is none of that name.
CREATE FUNCTION idgen_plan.index_is_valid(index text) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(index)
$$;
