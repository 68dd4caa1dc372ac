-- The steps that add the shadows, and the trigger that keeps them in step.

-- Returns the body of the trigger function that sets a table's shadows. Whatever a statement writes
-- into a shadow is ignored, but it makes the trigger look the new key up again.
CREATE FUNCTION idgen_plan.sync_body(job idgen_plan.job, tbl regclass)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format(E'\nBEGIN\n%s    RETURN NEW;\nEND', string_agg(format(CASE
        WHEN NOT is_mapped THEN E'    NEW.%1$I := %2$s;\n'
        WHEN plain_key IS NULL THEN E'    NEW.%1$I := %4$s;\n%5$s'
        ELSE E'    NEW.%1$I := coalesce(CASE WHEN %2$s = %3$s AND NEW.%1$I::uuid = OLD.%1$I::uuid '
            'THEN OLD.%1$I END, %4$s);\n' END,
        shadow, idgen_plan.field('NEW', col), idgen_plan.field('OLD', col), value,
        format(E'    IF %s THEN INSERT INTO ', uncovered) || tally
            || E' DEFAULT VALUES; END IF;\n'), '' ORDER BY place))
    FROM idgen_plan.shadows(job, tbl)
    LEFT JOIN idgen_plan.shadow_values(job, tbl, 'NEW', makes => true) USING (col)
$$;

-- Returns statements that add a table's own shadows. Its partitions and children inherit them. A
-- child that declares a column itself declares its shadow too, which must come first.
CREATE FUNCTION idgen_plan.add_columns(job idgen_plan.job, tbl regclass)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('ALTER TABLE %s %s', member, string_agg(
        format('ADD COLUMN %I %s', shadow, definition), ', ' ORDER BY place))
    FROM idgen_plan.descendants(tbl) AS member, idgen_plan.shadows(job, member)
    WHERE is_local AND NOT is_there
        AND shadow IN (SELECT shadow FROM idgen_plan.shadows(job, $2) WHERE NOT is_inherited)
    GROUP BY member ORDER BY idgen_plan.inheritance_depth(member) DESC, member::text
$$;

-- Returns the trigger's condition, which spares it the rows that need nothing. It also makes the
-- trigger depend on the columns that it reads, so that the server refuses to drop one.
--
-- The backfill looks new keys up itself, which is several times as fast, and says so in a setting.
-- That counts only for a role that could override the trigger with one of its own.
CREATE FUNCTION idgen_plan.sync_condition(job idgen_plan.job, tbl regclass)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT concat_ws(' OR ',
        string_agg(format('NEW.%I IS DISTINCT FROM %s', shadow,
                          idgen_plan.kept_value('NEW', col, type)), ' OR ' ORDER BY place)
            FILTER (WHERE NOT is_mapped),
        format('CASE WHEN pg_catalog.current_setting(''idgen_plan.backfill'', true) '
               'OPERATOR(pg_catalog.=) %L AND pg_catalog.has_table_privilege('
               '%L::pg_catalog.regclass::pg_catalog.oid, ''TRIGGER''::pg_catalog.text) THEN ',
               job.tag, $2)
        || string_agg(format('(NEW.%I IS NULL) OPERATOR(pg_catalog.<>) (NEW.%I IS NULL)',
                             shadow, col), ' OR ' ORDER BY place) FILTER (WHERE is_mapped)
        || ' ELSE '
        || string_agg(format('NEW.%I IS NOT NULL OR NEW.%I IS NOT NULL', shadow, col), ' OR '
                      ORDER BY place) FILTER (WHERE is_mapped) || ' END',
        (SELECT string_agg(DISTINCT format('(false AND NEW.%I IS NULL)', name), ' OR ')
         FROM unnest(job.links) AS l, jsonb_object_keys(conditions) AS name
         WHERE l.tbl = $2 AND job.method = 'rekey'))
    FROM idgen_plan.shadows(job, tbl)
$$;

-- Returns the remaining steps that add shadows: one for a table and its partitions, and one for
-- each child after its parents. A trigger that is not in force is made again, since the checks and
-- stale_tables() prove what the shadows hold. is_checked says that an earlier step checks all rows.
CREATE FUNCTION idgen_plan.add_shadows(job idgen_plan.job, is_checked boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH checks (tbl, statements) AS (
        SELECT coalesce(pg_partition_root(tbl), tbl), array_agg(
            format('ALTER TABLE %s ADD CONSTRAINT %I CHECK (%s) NO INHERIT NOT VALID',
                   tbl, name, condition) ORDER BY tbl::text, name)
        FROM idgen_plan.shadow_checks(job) WHERE is_valid IS NULL GROUP BY 1
    ), tables AS (
        SELECT tbl, min(place) AS place, bool_and(is_there) AS has_shadows
        FROM idgen_plan.shadows(job) WHERE tbl IN (SELECT idgen_plan.synced_tables(job))
        GROUP BY tbl
    )
    SELECT idgen_plan.guarded_step(
        concat_ws(' AND ', idgen_plan.preparing_condition(job, tbl), (
            SELECT string_agg(DISTINCT idgen_plan.mapped_condition(job, k), ' AND ')
            FROM unnest(job.links) AS l JOIN idgen_plan.replaced_keys(job) AS k ON number = key
            WHERE l.tbl = tables.tbl),
            -- Once a reference has its shadow, a value that names no row passes.
            CASE WHEN NOT (is_checked OR has_shadows) AND ARRAY(SELECT idgen_plan.descendants(tbl))
                    && ARRAY(SELECT idgen_plan.unchecked_references(job))
                THEN idgen_plan.rows_pass_condition(job, tbl) END),
        ARRAY(SELECT idgen_plan.add_columns(job, tbl)) || statements
        || idgen_plan.create_trigger_function(job, sync.function, idgen_plan.sync_body(job, tbl))
        || idgen_plan.create_trigger(tbl, sync.name, 'BEFORE INSERT OR UPDATE',
            format('FOR EACH ROW WHEN (%s)', idgen_plan.sync_condition(job, tbl)), sync.function),
        format('Adds columns of the new type to %s, and a trigger that fills them at each write. '
               'SELECT * shows them from here on.', tbl),
        ARRAY(SELECT idgen_plan.descendants(tbl)))
    FROM tables LEFT JOIN checks USING (tbl), idgen_plan.sync_trigger(job, tbl) AS sync
    WHERE statements IS NOT NULL OR NOT (has_shadows AND sync.in_force)
    ORDER BY idgen_plan.inheritance_depth(tbl), place
$$;

-- Returns the step that drops what is no longer wanted. A check goes after DROP NOT NULL, or when a
-- backfill has to be done again. A shadow goes, with the trigger, if its column no longer leads to
-- a key.
CREATE FUNCTION idgen_plan.drop_outdated(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH drops AS MATERIALIZED (
        SELECT * FROM idgen_plan.scaffolding_drops(job)
    ), stray AS MATERIALIZED (
        SELECT * FROM drops
        WHERE shadow IS NOT NULL
            AND (tbl, shadow) NOT IN (SELECT s.tbl, s.shadow FROM idgen_plan.shadows(job) AS s)
            AND tbl NOT IN (SELECT c.tbl FROM unnest(job.pending) AS c)
    ), outdated (tbl, turn, statement) AS (
        SELECT tbl, -2, format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, name)
        FROM (
            SELECT conrelid::regclass, conname FROM pg_constraint
            WHERE conrelid IN (SELECT idgen_plan.changed_tables(job)) AND contype = 'c'
                AND idgen_plan.tag_of(conname) = job.tag
            EXCEPT
            SELECT tbl, name FROM idgen_plan.shadow_checks(job) WHERE is_valid IS NOT NULL
        ) AS checks (tbl, name)
        UNION ALL
        SELECT tbl, turn, statement FROM drops WHERE is_sync AND tbl IN (SELECT tbl FROM stray)
        UNION ALL
        SELECT tbl, turn, statement FROM stray
    )
    SELECT idgen_plan.guarded_step(idgen_plan.next_step_condition(job),
        array_agg(statement ORDER BY turn, statement),
        'Drops new columns, or checks on them, that are out of date.', array_agg(tbl))
    FROM outdated HAVING count(*) > 0
$$;
