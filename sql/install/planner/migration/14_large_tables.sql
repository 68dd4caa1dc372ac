-- How much of a table the planner reads to check its rows.
--
-- A plan must not take longer as tables grow, so it checks a sample of a large one. No migration
-- relies on a sample, though. idgen_migrate reads every row, and so do an early step of a plan and
-- an online swap. Each plans again with the setting idgen_plan.read_all on. A step that needs only
-- one table names it in idgen_plan.read_table.

-- Returns the most pages that a check reads. They hold up to some 20,000 rows.
CREATE FUNCTION idgen_plan.checked_pages() RETURNS integer
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 100
$$;

-- Returns how many pages a table has, with its partitions or children.
CREATE FUNCTION idgen_plan.table_pages(tbl regclass) RETURNS bigint
    LANGUAGE sql VOLATILE STRICT PARALLEL SAFE AS $$
    SELECT sum(pg_relation_size(member))::bigint / current_setting('block_size')::integer
    FROM idgen_plan.descendants(tbl) AS member
$$;

-- Returns whether the planner has been told to read all tables, or all of this one.
CREATE FUNCTION idgen_plan.reads_all(tbl regclass DEFAULT NULL) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT nullif(current_setting('idgen_plan.read_all', true), '')::boolean IS TRUE
        OR (tbl IN (SELECT idgen_plan.descendants(
            to_regclass(nullif(current_setting('idgen_plan.read_table', true), ''))))) IS TRUE
$$;

-- Returns whether the planner checks only a sample of a table.
CREATE FUNCTION idgen_plan.is_sampled(tbl regclass) RETURNS boolean
    LANGUAGE sql VOLATILE STRICT PARALLEL SAFE AS $$
    SELECT NOT idgen_plan.reads_all(tbl) AND idgen_plan.can_read(tbl)
        AND idgen_plan.table_pages(tbl) > idgen_plan.checked_pages()
$$;

-- Returns a FROM item, named t, for the rows that the planner checks.
CREATE FUNCTION idgen_plan.checked_rows(tbl regclass) RETURNS text
    LANGUAGE sql VOLATILE STRICT PARALLEL SAFE AS $$
    SELECT CASE WHEN idgen_plan.is_sampled(tbl)
        THEN idgen_plan.sample_source(tbl, idgen_plan.table_pages(tbl), idgen_plan.checked_pages())
        ELSE format('%s AS t', tbl) END
$$;

-- Returns one for the smallest or the largest key, which an index gives at once.
CREATE FUNCTION idgen_plan.rows_for_extremes(key idgen_plan.key) RETURNS text
    LANGUAGE sql VOLATILE PARALLEL SAFE AS $$
    SELECT CASE WHEN idgen_plan.is_indexed(key.tbl, key.col) THEN format('%s AS t', key.tbl)
        ELSE idgen_plan.checked_rows(key.tbl) END
$$;

-- Returns the tables that have re-keyed references which no foreign key proves, and their keys'.
CREATE FUNCTION idgen_plan.unproven_references(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, key_tbl regclass) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT c.tbl, k.tbl
    FROM idgen_plan.changed_references(job) AS c JOIN unnest(job.links) USING (tbl, col)
    JOIN idgen_plan.replaced_keys(job) AS k ON number = key
    WHERE NOT idgen_plan.is_proven(c.tbl, c.attnum)
$$;

-- Returns those whose rows the planner has not all checked.
CREATE FUNCTION idgen_plan.unchecked_references(job idgen_plan.job) RETURNS SETOF regclass
    LANGUAGE sql VOLATILE PARALLEL SAFE AS $$
    SELECT tbl FROM idgen_plan.unproven_references(job)
    WHERE idgen_plan.is_sampled(tbl) OR idgen_plan.is_sampled(key_tbl)
$$;

-- Returns whether a job has checks that have to read every row of a table.
CREATE FUNCTION idgen_plan.checks_every_row(job idgen_plan.job) RETURNS boolean
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (SELECT FROM idgen_plan.unproven_references(job)) OR EXISTS (
        SELECT FROM unnest(job.keys) AS key
        WHERE method = 'convert' OR method = 'rekey' AND idgen_plan.may_repeat(key)
            OR method <> 'keep' AND sets_default AND NOT idgen_plan.is_indexed(tbl, col))
$$;

-- Returns a condition that evaluates another while the planner reads all tables, or all of one.
CREATE FUNCTION idgen_plan.reading_all(condition text, tbl regclass DEFAULT NULL) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('CASE WHEN set_config(%L, %L, true) IS NOT NULL THEN %s END',
                  CASE WHEN tbl IS NULL THEN 'idgen_plan.read_all' ELSE 'idgen_plan.read_table' END,
                  coalesce(tbl::text, 'on'), condition)
$$;

-- Returns a condition that is true, or raises what a plan would that read all rows.
CREATE FUNCTION idgen_plan.rows_pass_condition(job idgen_plan.job, tbl regclass DEFAULT NULL)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.reading_all(format('(SELECT count(*) >= 0 FROM %s.%s(%L::jsonb))',
        idgen_plan.extension_schema(),
        CASE WHEN job.tag IS NULL THEN 'idgen_migration_plan'
            ELSE 'idgen_online_migration_plan' END, job.spec), tbl)
$$;

-- Returns the step that makes those checks, if there are any. A small table needs it too, because a
-- plan may be kept, and run on other rows.
CREATE FUNCTION idgen_plan.check_rows_step(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(
        idgen_plan.do_block(E'\nPERFORM ' || idgen_plan.rows_pass_condition(job)),
        'Checks every row. The planner reads only a sample of a large table.', 'ACCESS SHARE')
    WHERE idgen_plan.checks_every_row(job)
$$;
