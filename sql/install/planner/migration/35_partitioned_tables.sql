-- The steps for a table whose partition key changes type, which ALTER TABLE refuses. Once its
-- partitions are detached it is an empty shell, and is made anew.

-- One step, so that even a runner that goes on after errors cannot drop rows.
CREATE FUNCTION idgen_internal.plan_drop_if_empty(tbl text, note text)
    RETURNS idgen_internal.plan_step LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        format('ALTER TABLE %1$s ADD CONSTRAINT idgen_is_empty CHECK (false); DROP TABLE %1$s',
            tbl),
        note || ' Fails if it holds a row.')
$$;
COMMENT ON FUNCTION idgen_internal.plan_drop_if_empty IS 'Internal: a step that drops a table';

CREATE FUNCTION idgen_internal.plan_owned_sequences(tbl regclass)
    RETURNS TABLE (sequence regclass, col name) LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT s.oid::regclass, attname
    FROM pg_depend
    JOIN pg_class AS s ON s.oid = objid AND s.relkind = 'S'
    JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid
    WHERE (classid, refclassid, refobjid, deptype)
        = ('pg_class'::regclass, 'pg_class'::regclass, tbl, 'a')
$$;
COMMENT ON FUNCTION idgen_internal.plan_owned_sequences IS 'Internal: a table''s serial sequences';

CREATE FUNCTION idgen_internal.plan_kept_sequences(job idgen_internal.plan_job, tbl regclass)
    RETURNS TABLE (sequence regclass, col name) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM idgen_internal.plan_owned_sequences(tbl)
    WHERE NOT (job.swaps AND idgen_internal.plan_is_key(job, tbl, col))
$$;
COMMENT ON FUNCTION idgen_internal.plan_kept_sequences IS
    'Internal: those that the table still owns after a migration';

CREATE FUNCTION idgen_internal.plan_remake_parent(job idgen_internal.plan_job, parent regclass)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_internal.plan_light(
        format('CREATE TEMPORARY TABLE idgen_template '
               '(LIKE %s INCLUDING ALL EXCLUDING INDEXES EXCLUDING STATISTICS)', parent),
        'A partition key cannot change type, so its table is made anew from a copy.',
        'ACCESS SHARE');
    RETURN NEXT idgen_internal.plan_light(
        'ALTER TABLE pg_temp.idgen_template '
            || (SELECT changes FROM idgen_internal.plan_type_changes(job) WHERE tbl = parent),
        'The copy is empty.');
    RETURN QUERY SELECT step.*
    FROM idgen_internal.plan_kept_sequences(job, parent),
         idgen_internal.plan_light(format('ALTER SEQUENCE %s OWNED BY NONE', sequence),
                                   'So that it outlives the table.', 'SHARE ROW EXCLUSIVE') AS step
    ORDER BY sequence;

    RETURN NEXT idgen_internal.plan_drop_if_empty(parent::text, 'Created again below.');
    RETURN NEXT idgen_internal.plan_exclusive(
        format('CREATE TABLE %s (LIKE pg_temp.idgen_template INCLUDING ALL) PARTITION BY %s%s',
               parent, pg_get_partkeydef(parent), idgen_internal.plan_storage(parent)),
        'The table as it was, with the new type.');
    RETURN NEXT idgen_internal.plan_light('DROP TABLE pg_temp.idgen_template', 'Made above.');

    RETURN QUERY SELECT * FROM idgen_internal.plan_secure(parent);
    RETURN QUERY SELECT * FROM idgen_internal.plan_restore_relation(parent);
    RETURN QUERY SELECT step.*
    FROM idgen_internal.plan_kept_sequences(job, parent),
         idgen_internal.plan_light(
             format('ALTER SEQUENCE %s OWNED BY %s.%I', sequence, parent, col),
             'As it was.', 'SHARE ROW EXCLUSIVE') AS step
    ORDER BY sequence;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_remake_parent IS
    'Internal: steps that make one partitioned table anew';

CREATE FUNCTION idgen_internal.plan_remake_parents(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT s.sql, s.lock, s.rewrites, s.note
    FROM idgen_internal.plan_parents(job) AS p,
         idgen_internal.plan_remake_parent(job, p.tbl) WITH ORDINALITY AS s
    ORDER BY p.tbl::text, ordinality
$$;
COMMENT ON FUNCTION idgen_internal.plan_remake_parents IS
    'Internal: steps that make partitioned tables anew';

CREATE FUNCTION idgen_internal.plan_move_out(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_seeing_all(idgen_internal.plan_exclusive(
        format('CREATE TABLE %1$s AS WITH moved AS (DELETE FROM %2$s RETURNING *) TABLE moved; '
               'ALTER TABLE %1$s ENABLE ROW LEVEL SECURITY', holder, root),
        'The rows will belong in other partitions. They wait here, hidden from other roles.', true),
        ARRAY[root])
    FROM idgen_internal.plan_moves(job)
    ORDER BY root::text
$$;
COMMENT ON FUNCTION idgen_internal.plan_move_out IS 'Internal: steps that take rows out';

CREATE FUNCTION idgen_internal.plan_move_in(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step
    FROM idgen_internal.plan_moves(job),
    LATERAL (
        SELECT string_agg(quote_ident(col), ', ' ORDER BY attnum NULLS LAST),
               string_agg(value, ', ' ORDER BY attnum NULLS LAST)
        FROM (
            SELECT attnum, attname::text, CASE
                WHEN idgen_internal.plan_changes(job, attrelid, attnum::integer)
                THEN idgen_internal.plan_new_value(job, attname) ELSE quote_ident(attname) END
            FROM pg_attribute
            WHERE attrelid = root AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
            UNION ALL
            SELECT NULL, idgen_internal.plan_old_key_name(job.key), quote_ident((job.key).col)
            WHERE job.method = 'rekey' AND root = (job.key).tbl
        ) AS pairs (attnum, col, value)
    ) AS lists (columns, row_values),
    LATERAL (VALUES
        (1, idgen_internal.plan_seeing_all(ROW(
            format('WITH moved AS (DELETE FROM %s RETURNING *) INSERT INTO %s (%s) '
                   'OVERRIDING SYSTEM VALUE SELECT %s FROM moved',
                   holder, root, columns, row_values),
            'ROW EXCLUSIVE', true, 'Brings the rows back, with their new keys.'), ARRAY[root])),
        (2, idgen_internal.plan_drop_if_empty(holder, 'Made above.'))
    ) AS steps (place, step)
    ORDER BY root::text, place
$$;
COMMENT ON FUNCTION idgen_internal.plan_move_in IS 'Internal: steps that bring rows back';
