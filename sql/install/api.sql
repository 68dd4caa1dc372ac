-- The public planners. An upgrade replaces each in place, so users' views and grants stay.
--
-- The planners' settings make printed names and constants mean the same in whichever session runs a
-- plan. With row_security off, a policy that would hide rows from a check raises an error.

DO $$ BEGIN PERFORM idgen_plan.mark_internal(), idgen_plan.set_privileges(); END $$;

CREATE OR REPLACE FUNCTION idgen_partitions(tbl regclass, layout text DEFAULT NULL)
    RETURNS TABLE (partition regclass, since timestamptz, until timestamptz)
    LANGUAGE sql STABLE PARALLEL SAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off AS $$
    SELECT partition, since, until
    FROM idgen_plan.partition_times(tbl, (idgen_plan.partition_key(tbl, layout)).kind)
    WHERE tbl IS NOT NULL
    ORDER BY idgen_plan.sort_key(low)
$$;
COMMENT ON FUNCTION idgen_partitions(regclass, text) IS
    'the bounds of a table''s partitions, as times';

CREATE OR REPLACE FUNCTION idgen_partition_plan(
    tbl regclass,
    every interval,
    since timestamptz,
    until timestamptz,
    time_zone text DEFAULT 'UTC',
    layout text DEFAULT NULL)
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET row_security = off SET jit = off AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note
    FROM idgen_plan.partition_steps(tbl, every, since, until, time_zone, layout) WITH ORDINALITY
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION idgen_partition_plan(regclass, interval, timestamptz, timestamptz, text, text)
    IS 'the SQL that creates the missing partitions of a table ranged by its ID';

CREATE OR REPLACE FUNCTION idgen_retention_plan(
    tbl regclass,
    before timestamptz,
    layout text DEFAULT NULL)
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE
    SET search_path = pg_catalog, pg_temp SET standard_conforming_strings = on
    SET quote_all_identifiers = off SET DateStyle = ISO SET row_security = off SET jit = off AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note
    FROM idgen_plan.retention_steps(tbl, before, layout, skips => false) WITH ORDINALITY
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION idgen_retention_plan(regclass, timestamptz, text) IS
    'the SQL that detaches the partitions wholly older than a time';

CREATE OR REPLACE FUNCTION idgen_keys()
    RETURNS TABLE (tbl regclass, col name, type regtype, generator text, used numeric,
                   limited_by text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT * FROM idgen_plan.key_usage()
$$;
COMMENT ON FUNCTION idgen_keys() IS
    'the keys in this database, and how much of its range each has used';

CREATE OR REPLACE FUNCTION idgen_migration_spec(target text, tables regclass[] DEFAULT NULL)
    RETURNS jsonb LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT idgen_plan.draft_spec(target, tables)
$$;
COMMENT ON FUNCTION idgen_migration_spec(text, regclass[]) IS
    'a draft spec for the integer keys of some tables, or of all that the caller owns';

CREATE OR REPLACE FUNCTION idgen_migration_plan(
    tbl regclass,
    col name,
    target text,
    created_at name DEFAULT NULL,
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT * FROM idgen_plan.plan_migration(
        idgen_plan.short_spec(tbl, col, target, created_at, layout), '{}')
$$;
COMMENT ON FUNCTION idgen_migration_plan(regclass, name, text, name, text) IS
    'the SQL that moves a key column to bigint, Snowflake, UUIDv7 or ULID';

CREATE OR REPLACE FUNCTION idgen_migration_plan(spec jsonb)
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT * FROM idgen_plan.plan_migration(spec, pg_catalog.current_schemas(true))
$$;
COMMENT ON FUNCTION idgen_migration_plan(jsonb) IS 'the SQL that moves the keys of a spec';

CREATE OR REPLACE FUNCTION idgen_migrate(
    tbl regclass,
    col name,
    target text,
    created_at name DEFAULT NULL,
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    RETURN QUERY SELECT * FROM idgen_plan.run_steps(idgen_plan.lock_and_plan_migration(
        idgen_plan.short_spec(tbl, col, target, created_at, layout), '{}'));
END
$$;
COMMENT ON FUNCTION idgen_migrate(regclass, name, text, name, text) IS
    'moves a key column to bigint, Snowflake, UUIDv7 or ULID, and returns the steps that it ran';

CREATE OR REPLACE FUNCTION idgen_migrate(spec jsonb)
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
BEGIN
    RETURN QUERY SELECT * FROM idgen_plan.run_steps(
        idgen_plan.lock_and_plan_migration(spec, pg_catalog.current_schemas(true)));
END
$$;
COMMENT ON FUNCTION idgen_migrate(jsonb) IS
    'moves the keys of a spec, and returns the steps that it ran';

CREATE OR REPLACE FUNCTION idgen_online_migration_plan(
    tbl regclass,
    col name,
    target text,
    created_at name DEFAULT NULL,
    layout text DEFAULT 'twitter')
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text, phase text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT * FROM idgen_plan.plan_online(
        idgen_plan.short_spec(tbl, col, target, created_at, layout), '{}')
$$;
COMMENT ON FUNCTION idgen_online_migration_plan(regclass, name, text, name, text) IS
    'the remaining steps that move an integer key while it is in use';

CREATE OR REPLACE FUNCTION idgen_online_migration_plan(spec jsonb)
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text, phase text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT * FROM idgen_plan.plan_online(spec, pg_catalog.current_schemas(true))
$$;
COMMENT ON FUNCTION idgen_online_migration_plan(jsonb) IS
    'the remaining steps that move the keys of a spec while they are in use';

CREATE OR REPLACE FUNCTION idgen_online_undo_plan(tbl regclass, col name)
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note
    FROM idgen_plan.undo_steps(tbl, col) WITH ORDINALITY
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION idgen_online_undo_plan(regclass, name) IS
    'the SQL that takes an online migration back, before its swap';

CREATE OR REPLACE FUNCTION idgen_online_undo_plan(spec jsonb)
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT * FROM idgen_plan.plan_undo(spec, pg_catalog.current_schemas(true))
$$;
COMMENT ON FUNCTION idgen_online_undo_plan(jsonb) IS
    'the SQL that takes the online migration of a spec back, before its swap';

-- All that plans a migration has the same settings. A public function that takes a spec has none,
-- because the names in it are looked up on the caller's search path.
DO $$
DECLARE
    planner pg_catalog.regprocedure;
BEGIN
    FOREACH planner IN ARRAY ARRAY[
        'idgen_keys()',
        'idgen_migration_spec(text, regclass[])',
        'idgen_online_undo_plan(regclass, name)',
        'idgen_plan.short_spec(regclass, name, text, name, text)',
        'idgen_plan.plan_migration(jsonb, name[])',
        'idgen_plan.lock_and_plan_migration(jsonb, name[])',
        'idgen_plan.plan_online(jsonb, name[])',
        'idgen_plan.plan_undo(jsonb, name[])']
    LOOP
        EXECUTE pg_catalog.format(
            'ALTER FUNCTION %s SET search_path = pg_catalog, pg_temp '
            'SET standard_conforming_strings = on SET quote_all_identifiers = off '
            'SET DateStyle = ISO SET IntervalStyle = postgres SET extra_float_digits = 3 '
            'SET row_security = off SET jit = off', planner);
    END LOOP;
END
$$;

CREATE OR REPLACE FUNCTION idgen_maintain_partitions(
    tbl regclass,
    every interval,
    ahead interval,
    keep interval DEFAULT NULL,
    time_zone text DEFAULT 'UTC',
    layout text DEFAULT NULL)
    RETURNS TABLE (step integer, sql text, lock text, rewrites boolean, note text)
    LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT ordinality::integer, sql, lock, rewrites, note
    FROM idgen_plan.maintain_partitions(tbl, every, ahead, keep, time_zone, layout) WITH ORDINALITY
    ORDER BY ordinality
$$;
COMMENT ON FUNCTION idgen_maintain_partitions(regclass, interval, interval, interval, text, text) IS
    'creates coming partitions, detaches old ones, and returns the steps that it ran';
