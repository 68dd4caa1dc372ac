-- The steps that carry an identity over to a recreated table, or online to a shadow. Its sequence
-- cannot outlive the old column, so a new one takes its name and its position.

-- Returns the identities to carry over.
CREATE FUNCTION idgen_plan.kept_identities(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, col name, sequence regclass)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT attrelid::regclass, attname, objid::regclass
    FROM pg_attribute
    JOIN pg_depend ON (classid, refclassid, refobjid, refobjsubid, deptype)
        = ('pg_class'::regclass, 'pg_class'::regclass, attrelid, attnum, 'i')
    JOIN pg_sequence ON seqrelid = objid
    WHERE attrelid IN (SELECT idgen_plan.changed_tables(job))
        AND CASE WHEN job.tag IS NULL
            THEN attrelid IN (SELECT p.tbl::oid FROM idgen_plan.changed_parents(job) AS p)
            ELSE (attrelid, attname) IN (SELECT c.tbl::oid, c.col FROM unnest(job.columns) AS c) END
        AND (attrelid, attname) NOT IN (
            SELECT c.tbl::oid, c.col FROM unnest(job.related) AS c WHERE loses_default)
$$;

-- Returns the options of a sequence. An end that is only that of its type is left out, so that it
-- widens with the column.
CREATE FUNCTION idgen_plan.sequence_options(sequence regclass) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT concat_ws(' ', 'START', seqstart, 'INCREMENT', seqincrement, 'CACHE', seqcache,
        CASE WHEN seqincrement > 0 OR seqmin <> -largest - 1 THEN 'MINVALUE ' || seqmin END,
        CASE WHEN seqincrement < 0 OR seqmax <> largest THEN 'MAXVALUE ' || seqmax END,
        CASE WHEN seqcycle THEN 'CYCLE' END)
    FROM pg_sequence JOIN pg_type ON oid = seqtypid,
         CAST(2::numeric ^ (8 * typlen - 1) - 1 AS bigint) AS largest
    WHERE seqrelid = sequence
$$;

-- Returns the temporary table that holds a sequence's position meanwhile.
CREATE FUNCTION idgen_plan.position_holder(sequence regclass) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT format('pg_temp.idgen_position_%s', sequence::oid)
$$;

-- Returns steps that save the identities' positions.
CREATE FUNCTION idgen_plan.save_identities(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(
        format('CREATE TEMPORARY TABLE %s AS SELECT last_value, is_called FROM %s',
               idgen_plan.position_holder(sequence), sequence),
        'Saves the position of an identity, whose sequence goes with its column.', 'ACCESS SHARE')
    FROM idgen_plan.kept_identities(job) ORDER BY sequence::text
$$;

-- Returns steps that restore the identities. One step adds each and sets its position, so that no
-- session can take a value twice.
CREATE FUNCTION idgen_plan.restore_identities(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step
    FROM idgen_plan.kept_identities(job) JOIN pg_class AS s ON s.oid = sequence
    JOIN pg_attribute ON (attrelid, attname) = (tbl, col),
    LATERAL (
        SELECT 1, 0, idgen_plan.exclusive_step(idgen_plan.atomic_block(ARRAY[
            format('ALTER TABLE %s ALTER COLUMN %I ADD GENERATED %s AS IDENTITY '
                   '(SEQUENCE NAME %s %s)', tbl, col,
                   CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END,
                   sequence, idgen_plan.sequence_options(sequence)),
            CASE relpersistence WHEN 'u'
                THEN format('ALTER SEQUENCE %s SET UNLOGGED', sequence) END,
            format('SELECT pg_catalog.setval(%L::pg_catalog.regclass, last_value, is_called) '
                   'FROM %s', sequence, idgen_plan.position_holder(sequence)),
            'DROP TABLE ' || idgen_plan.position_holder(sequence)]),
            'The identity as it was. It goes on from its last value.')
        UNION ALL
        SELECT 2, ordinality, ROW(sql, lock, rewrites, note)::idgen_plan.step
        FROM idgen_plan.restore_grants(sequence) WITH ORDINALITY
        UNION ALL
        SELECT 3, 0, idgen_plan.restore_comments('pg_class'::regclass, sequence)
    ) AS steps (turn, place, step)
    ORDER BY sequence::text, turn, place
$$;
