-- The steps that add the shadows, and the trigger that keeps them in step.

-- Returns the body of the trigger function that sets a table's shadows. Whatever a statement writes
-- into a shadow is ignored, but it makes the trigger look the new key up again. If the map has been
-- dropped, the migration can only be undone. Until then any key will do, so that writes go on.
CREATE FUNCTION idgen_plan.sync_body(job idgen_plan.job, tbl regclass)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format(E'\nBEGIN\n%s    RETURN NEW;\nEND', string_agg(format(CASE WHEN is_mapped
        THEN E'    NEW.%1$I := coalesce(CASE WHEN NEW.%2$s = OLD.%2$s AND NEW.%1$I::uuid = '
            'OLD.%1$I::uuid THEN OLD.%1$I END, CASE WHEN %4$s THEN %3$s(NEW.%2$s) '
            'WHEN NEW.%2$s IS NOT NULL THEN gen_random_uuid()::%5$s END);\n'
        ELSE E'    NEW.%1$I := NEW.%2$s;\n' END,
        shadow, idgen_plan.quote_field(col), idgen_plan.scaffolding_name(job, 'new_key'),
        (SELECT string_agg(format('to_regclass(%L) IS NOT NULL', map), ' AND ' ORDER BY map)
         FROM idgen_plan.map_tables(job) AS map), type), '' ORDER BY place))
    FROM idgen_plan.shadows(job, tbl)
$$;

-- Returns the remaining steps that add shadows. The trigger's condition spares it the rows that
-- need nothing. It also makes the trigger depend on the columns, so that the server refuses to drop
-- one from under it.
CREATE FUNCTION idgen_plan.add_shadows(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH checks AS (
        SELECT tbl, string_agg(format('ADD CONSTRAINT %I CHECK (%s) NOT VALID', name, condition),
                               ', ' ORDER BY name) AS checks
        FROM idgen_plan.shadow_checks(job) WHERE is_valid IS NULL GROUP BY tbl
    ), shadows AS (
        SELECT tbl, min(place) AS place,
               string_agg(format('ADD COLUMN %I %s, ', shadow, type), '' ORDER BY place)
                   FILTER (WHERE NOT is_there) AS columns,
               string_agg(format(CASE WHEN is_mapped THEN 'NEW.%I IS NOT NULL OR NEW.%I IS NOT NULL'
                                     ELSE 'NEW.%I IS DISTINCT FROM NEW.%I' END, shadow, col),
                          ' OR ' ORDER BY place) AS has_work
        FROM idgen_plan.shadows(job) GROUP BY tbl
    )
    SELECT idgen_plan.guarded_step((SELECT idgen_plan.preparing_condition(job)),
        ARRAY[format('ALTER TABLE %s %s%s', tbl, columns, checks),
              idgen_plan.create_trigger_function(
                  job, sync.function, idgen_plan.sync_body(job, tbl))]
        || idgen_plan.create_trigger(tbl, sync.name, 'BEFORE INSERT OR UPDATE',
            format('FOR EACH ROW WHEN (%s)', has_work), sync.function),
        format('Adds columns of the new type to %s, and a trigger that fills them at each write. '
               'SELECT * shows them from here on.', tbl),
        ARRAY[tbl])
    FROM shadows JOIN checks USING (tbl), idgen_plan.sync_trigger(job, tbl) AS sync
    ORDER BY place
$$;

-- Returns the step that drops checks that are no longer wanted, as after DROP NOT NULL, or when a
-- backfill has to be done again.
CREATE FUNCTION idgen_plan.drop_outdated_checks(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.guarded_step(idgen_plan.next_step_condition(job),
        array_agg(format('ALTER TABLE %s DROP CONSTRAINT %I', tbl, name) ORDER BY tbl, name),
        'Drops checks on the new columns that are out of date.', array_agg(tbl))
    FROM (
        SELECT conrelid::regclass, conname FROM pg_constraint
        WHERE conrelid IN (SELECT idgen_plan.changed_tables(job)) AND contype = 'c'
            AND idgen_plan.tag_of(conname) = job.tag
        EXCEPT
        SELECT tbl, name FROM idgen_plan.shadow_checks(job) WHERE is_valid IS NOT NULL
    ) AS outdated (tbl, name)
    HAVING count(*) > 0
$$;
