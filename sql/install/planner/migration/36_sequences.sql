-- The sequences that make a column's values, and the steps that widen them or let them go.

-- Returns the sequences that a default uses. The catalog records no dependency for a name that is
-- looked up at each call, as in nextval('s'::text). That one is taken to be in any schema, unless
-- it names its own.
CREATE FUNCTION idgen_plan.sequences_in(catalog regclass, object oid, printed text)
    RETURNS SETOF regclass LANGUAGE sql STABLE PARALLEL SAFE ROWS 1 AS $$
    SELECT s.oid::regclass
    FROM pg_depend JOIN pg_class AS s ON (s.tableoid, s.oid) = (refclassid, refobjid)
    WHERE (classid, objid, relkind) = (catalog, object, 'S')
    UNION
    SELECT s.oid
    FROM regexp_matches(
             printed, '(?:next|curr)val\(\(+''((?:\w[\w$]*|"[^"'']+")'
             '(?:\.(?:\w[\w$]*|"[^"'']+"))?)''::',
             'g') AS found,
         parse_ident(regexp_replace(found[1], '(^|\.)(\d[\w$]*)', '\1"\2"', 'g')) AS name,
         pg_class AS s JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE relkind = 'S' AND name IN (ARRAY[relname::text], ARRAY[nspname, relname]::text[])
$$;

-- Returns the sequences that make a column's values: by its identity, its default or its domain's.
-- A column with no default may own one that the application calls. Of several that a name could
-- mean, the nearest is taken.
CREATE FUNCTION idgen_plan.column_sequences(tbl regclass, attnum smallint)
    RETURNS SETOF regclass LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
    SELECT DISTINCT ON (s.relname) s.oid::regclass
    FROM pg_attribute AS a JOIN pg_class AS t ON t.oid = attrelid,
    LATERAL (
        SELECT objid FROM pg_depend
        WHERE (classid, refclassid, refobjid, refobjsubid)
                = (t.tableoid, t.tableoid, t.oid, a.attnum)
            AND deptype IN ('i', 'a') AND NOT atthasdef
        UNION ALL
        SELECT idgen_plan.sequences_in(tableoid, oid, pg_get_expr(adbin, adrelid))
        FROM pg_attrdef WHERE (adrelid, adnum) = (attrelid, a.attnum)
        UNION ALL
        SELECT idgen_plan.sequences_in(tableoid, oid, pg_get_expr(typdefaultbin, 0))
        FROM pg_type WHERE oid = atttypid AND NOT atthasdef AND typdefaultbin IS NOT NULL
    ) AS used (sequence)
    JOIN pg_class AS s ON (s.oid, s.relkind) = (sequence, 'S')
    WHERE (attrelid, a.attnum) = ($1, $2)
    ORDER BY s.relname, s.relnamespace <> t.relnamespace, s.relowner <> t.relowner, s.oid
$$;

-- Returns the clauses that give a sequence the range of bigint, or NULL if it has that. A bound
-- that is not that of a narrower type was chosen, and stays.
CREATE FUNCTION idgen_plan.widening_clauses(sequence regclass) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT nullif(concat(
        CASE WHEN seqtypid <> 'bigint'::regtype THEN ' AS bigint' END,
        CASE WHEN seqincrement > 0 AND seqmax IN (32767, 2147483647) THEN ' NO MAXVALUE' END,
        CASE WHEN seqincrement < 0 AND seqmin IN (-32768, -2147483648) THEN ' NO MINVALUE' END), '')
    FROM pg_sequence WHERE seqrelid = sequence
$$;

-- Returns the sequences that go on making keys, and are too narrow.
CREATE FUNCTION idgen_plan.narrow_sequences(job idgen_plan.job)
    RETURNS SETOF regclass LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT sequence
    FROM unnest(job.related), idgen_plan.column_sequences(tbl, attnum) AS sequence
    WHERE (job.kind).generator IS NULL AND idgen_plan.widening_clauses(sequence) IS NOT NULL
    ORDER BY sequence
$$;

-- Returns steps that widen sequences.
CREATE FUNCTION idgen_plan.widen_sequences(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(
        format('ALTER SEQUENCE %s%s', sequence, idgen_plan.widening_clauses(sequence)),
        'It goes on from its last value.', 'SHARE ROW EXCLUSIVE')
    FROM unnest(job.sequences) AS sequence ORDER BY sequence::text
$$;

-- Returns steps that detach columns from the serial sequences that they no longer use. Tools set
-- the sequence that a key owns to the largest key, which would no longer fit.
CREATE FUNCTION idgen_plan.disown_sequences(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(format('ALTER SEQUENCE %s OWNED BY NONE', sequence),
        'The sequence stays, but no longer belongs to the key.', 'SHARE ROW EXCLUSIVE')
    FROM unnest(job.related) AS c, idgen_plan.owned_sequences(c.tbl) AS s
    WHERE loses_default AND s.col = c.col
    ORDER BY sequence
$$;
