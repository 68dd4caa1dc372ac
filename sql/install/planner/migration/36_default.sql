-- The steps that replace the key's default, and the defaults that name a row.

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

-- Returns steps that detach the key from its serial sequence. Tools set the sequence that a key
-- owns to the largest key, which would no longer fit.
CREATE FUNCTION idgen_plan.disown_sequences(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(format('ALTER SEQUENCE %s OWNED BY NONE', sequence),
        'The sequence stays, but no longer belongs to the key.', 'SHARE ROW EXCLUSIVE')
    FROM idgen_plan.partition_tree((job.key).tbl), idgen_plan.owned_sequences(member)
    WHERE col = (job.key).col
    ORDER BY sequence
$$;

-- Returns the step that drops the old default.
CREATE FUNCTION idgen_plan.drop_default(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE %s ALTER COLUMN %I DROP %s', attrelid::regclass, attname,
               CASE WHEN attidentity = '' THEN 'DEFAULT' ELSE 'IDENTITY' END),
        CASE WHEN attidentity = ''
            THEN format('It was %s.', idgen_plan.column_default(attrelid::regclass, attname))
            ELSE format('Drops sequence %s. An INSERT may then give its own key, and '
                        'lastval() no longer tells the new one.', sequence)
        END)
    FROM pg_attribute, pg_get_serial_sequence((job.key).tbl::text, (job.key).col::text) AS sequence
    WHERE attrelid = (job.key).tbl AND attnum = (job.key).attnum
        AND (atthasdef OR attidentity <> '')
$$;

-- Returns a condition that fails on a server where the new default would. NULL if it cannot.
CREATE FUNCTION idgen_plan.can_generate(job idgen_plan.job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format((job.kind).can_generate, idgen_plan.extension_schema(), (job.kind).layout)
    WHERE job.sets_default
$$;

-- Returns the step that sets the new default.
CREATE FUNCTION idgen_plan.set_default(job idgen_plan.job)
    RETURNS idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s',
               (job.key).tbl, (job.key).col, idgen_plan.generator_call(job.kind)),
        coalesce(CASE WHEN job.method <> 'rekey' THEN (job.kind).caution END,
                 'New keys follow the old ones.'))
$$;

-- Returns the references whose default is a key that will be replaced.
CREATE FUNCTION idgen_plan.constant_defaults(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, col name, attnum smallint, old_key bigint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, col, attnum, number::bigint
    FROM idgen_plan.changed_references(job),
         substring(translate(idgen_plan.column_default(tbl, col), '''()', '')
                   FROM '^(-?\d{1,18})(?:::(?:smallint|integer|bigint))*$') AS number
    WHERE job.method = 'rekey' AND number IS NOT NULL
$$;

-- Returns steps that drop the defaults that name a row.
CREATE FUNCTION idgen_plan.drop_constant_defaults(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE ONLY %s ALTER COLUMN %I DROP DEFAULT', tbl, col), 'Set again below.')
    FROM idgen_plan.constant_defaults(job) ORDER BY tbl::text, col
$$;

-- Returns steps that point defaults at their rows' new keys.
CREATE FUNCTION idgen_plan.set_constant_defaults(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        idgen_plan.do_each(format('SELECT %L || quote_literal(%s)',
            format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT ', tbl, col),
            CASE WHEN job.tag IS NULL THEN format('pg_temp.idgen_new_key(%s)', old_key)
                ELSE idgen_plan.map_lookup(job, old_key::text) END)),
        format('The default was %s. It names the same row by its new key.', old_key))
    FROM idgen_plan.constant_defaults(job) ORDER BY tbl::text, col
$$;
