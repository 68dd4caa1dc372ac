-- The steps for a table whose partition key changes type, which ALTER TABLE refuses. Once its
-- partitions are detached it is an empty shell, and is recreated.

-- Returns a step that drops a table if it is empty. It is one step, so that even a runner that goes
-- on after errors cannot drop rows.
CREATE FUNCTION idgen_plan.drop_if_empty(tbl text, note text)
    RETURNS idgen_plan.step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE %1$s ADD CONSTRAINT idgen_is_empty CHECK (false); DROP TABLE %1$s',
            tbl),
        note || ' Fails if it holds a row.')
$$;

-- Returns a table's serial sequences.
CREATE FUNCTION idgen_plan.owned_sequences(tbl regclass)
    RETURNS TABLE (sequence regclass, col name) LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT s.oid::regclass, attname
    FROM pg_depend
    JOIN pg_class AS s ON s.oid = objid AND s.relkind = 'S'
    JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
    WHERE (classid, refclassid, refobjid, deptype)
        = ('pg_class'::regclass, 'pg_class'::regclass, tbl, 'a')
$$;

-- Returns the serial sequences that a table still owns after a migration.
CREATE FUNCTION idgen_plan.kept_sequences(job idgen_plan.job, tbl regclass)
    RETURNS TABLE (sequence regclass, col name) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM idgen_plan.owned_sequences(tbl)
    WHERE col NOT IN (SELECT c.col FROM unnest(job.related) AS c WHERE c.tbl = $2 AND loses_default)
$$;

-- Returns steps that recreate one partitioned table. Later steps create the skipped indexes.
CREATE FUNCTION idgen_plan.recreate_parent(job idgen_plan.job, parent regclass, skipped oid[])
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_plan.step(
        format('CREATE TEMPORARY TABLE idgen_template '
               '(LIKE %s INCLUDING ALL EXCLUDING IDENTITY EXCLUDING INDEXES EXCLUDING STATISTICS)',
               parent),
        'A partition key cannot change type, so its table is made anew from a copy.',
        'ACCESS SHARE');
    RETURN NEXT idgen_plan.step(
        'ALTER TABLE pg_temp.idgen_template '
            || (SELECT changes FROM idgen_plan.type_changes(job) WHERE tbl = parent),
        'The copy is empty.');
    RETURN QUERY SELECT step.*
    FROM idgen_plan.kept_sequences(job, parent),
         idgen_plan.step(format('ALTER SEQUENCE %s OWNED BY NONE', sequence),
                         'So that it outlives the table.', 'SHARE ROW EXCLUSIVE') AS step
    ORDER BY sequence;

    RETURN NEXT idgen_plan.drop_if_empty(parent::text, 'Created again below.');
    RETURN NEXT idgen_plan.exclusive_step(
        format('CREATE TABLE %s (LIKE pg_temp.idgen_template INCLUDING ALL) PARTITION BY %s%s',
               parent, pg_get_partkeydef(parent), idgen_plan.storage_clauses(parent)),
        'The table as it was, with the new type.');
    RETURN NEXT idgen_plan.step('DROP TABLE pg_temp.idgen_template', 'Made above.');

    RETURN QUERY SELECT * FROM idgen_plan.restore_row_security(parent);
    RETURN QUERY SELECT * FROM idgen_plan.restore_relation(parent, skipped);
    RETURN QUERY SELECT step.*
    FROM idgen_plan.kept_sequences(job, parent),
         idgen_plan.step(
             format('ALTER SEQUENCE %s OWNED BY %s.%I', sequence, parent, col),
             'As it was.', 'SHARE ROW EXCLUSIVE') AS step
    ORDER BY sequence;
END
$$;

-- Returns steps that recreate the partitioned tables whose partition key changes type.
CREATE FUNCTION idgen_plan.recreate_parents(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT s.sql, s.lock, s.rewrites, s.note
    FROM idgen_plan.changed_parents(job) AS p,
         idgen_plan.recreate_parent(job, p.tbl, (SELECT idgen_plan.nil_indexes(job)))
             WITH ORDINALITY AS s
    ORDER BY p.tbl::text, ordinality
$$;

-- Returns steps that take out the rows that will change partition.
CREATE FUNCTION idgen_plan.move_rows_out(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.without_forced_rls(idgen_plan.exclusive_step(
        format('CREATE TABLE %1$s AS WITH moved AS (DELETE FROM %2$s RETURNING *) TABLE moved; '
               'ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY', holder, root),
        'The rows will belong in other partitions. They wait here, hidden from other roles.', true),
        ARRAY[root])
    FROM idgen_plan.repartitioned_tables(job)
    ORDER BY root::text
$$;

-- Returns steps that insert those rows again, with their new keys.
CREATE FUNCTION idgen_plan.move_rows_in(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step
    FROM idgen_plan.repartitioned_tables(job),
    LATERAL (
        SELECT string_agg(quote_ident(col), ', ' ORDER BY attnum, col),
               string_agg(value, ', ' ORDER BY attnum, col)
        FROM (
            SELECT attnum, attname::text, coalesce(value, quote_ident(attname))
            FROM pg_attribute
            LEFT JOIN idgen_plan.new_values(job) ON (tbl::oid, col) = (attrelid, attname)
            WHERE attrelid = root AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            UNION ALL
            SELECT NULL, idgen_plan.old_key_name(key), quote_ident(key.col)
            FROM idgen_plan.replaced_keys(job) AS key WHERE key.tbl = root
        ) AS pairs (attnum, col, value)
    ) AS lists (columns, row_values),
    LATERAL (VALUES
        (1, idgen_plan.without_forced_rls(ROW(
            format('WITH moved AS (DELETE FROM %s RETURNING *) INSERT INTO %s (%s) '
                   'OVERRIDING SYSTEM VALUE SELECT %s FROM moved',
                   holder, root, columns, row_values),
            'ROW EXCLUSIVE', true, 'Brings the rows back, with their new keys.'), ARRAY[root])),
        (2, idgen_plan.drop_if_empty(holder, 'Made above.'))
    ) AS steps (place, step)
    ORDER BY root::text, place
$$;
