-- The steps that replace the keys' defaults, and the defaults that name a row.

-- Returns steps that drop the old defaults. A partition's identity goes with its parent's.
CREATE FUNCTION idgen_plan.drop_defaults(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE %s ALTER COLUMN %I DROP %s', attrelid::regclass, attname,
               CASE WHEN attidentity = '' THEN 'DEFAULT' ELSE 'IDENTITY' END),
        CASE WHEN attidentity = ''
            THEN format('It was %s.', idgen_plan.column_default(attrelid::regclass, attname))
            ELSE format('Drops sequence %s. An INSERT may then give its own key, and '
                        'lastval() no longer tells the new one.', sequence)
        END)
    FROM unnest(job.related) AS c JOIN pg_attribute AS a ON (attrelid, a.attnum) = (tbl, c.attnum),
         pg_get_serial_sequence(tbl::text, col::text) AS sequence
    WHERE loses_default AND (atthasdef OR attidentity <> '')
        AND (attinhcount = 0 OR (atthasdef AND NOT is_key)
             OR (tbl, col) IN (SELECT tbl, col FROM unnest(job.keys)))
    ORDER BY tbl::text, col
$$;

-- Returns a condition that fails on a server where the new default would. NULL if it cannot.
CREATE FUNCTION idgen_plan.can_generate(job idgen_plan.job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format((job.kind).can_generate, idgen_plan.extension_schema(), (job.kind).layout)
    WHERE job.sets_default
$$;

-- Returns steps that set the new defaults.
CREATE FUNCTION idgen_plan.set_defaults(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s',
               tbl, col, idgen_plan.generator_call(job.kind)),
        coalesce(CASE WHEN method <> 'rekey' THEN (job.kind).caution END,
                 'New keys follow the old ones.'))
    FROM unnest(job.keys) WHERE sets_default ORDER BY number
$$;

-- Returns the references whose default is a key that will be replaced, or an array of such keys. A
-- link with conditions cannot tell which row a default names, so there only an empty array will do.
CREATE FUNCTION idgen_plan.constant_defaults(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, col name, attnum smallint, key integer, literal text,
                   old_keys bigint[])
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, col, attnum, min(key), literal,
           format(CASE WHEN literal ~ '^\{' THEN '%s' ELSE '{%s}' END, literal)::bigint[]
    FROM idgen_plan.changed_references(job) JOIN unnest(job.links) USING (tbl, col),
         translate(idgen_plan.column_default(tbl, col), '''() ', '') AS printed,
         substring(regexp_replace(printed, '^ARRAY\[(.*?)\]', '{\1}')
                   FROM '^(-?\d{1,18}|\{(?:-?\d{1,18}(?:,-?\d{1,18})*)?\})(?:::[a-z]+(?:\[\])?)*$')
             AS literal
    WHERE method = 'rekey' AND literal IS NOT NULL AND (conditions IS NULL OR literal = '{}')
    GROUP BY tbl, col, attnum, literal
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
            CASE WHEN job.tag IS NULL
                THEN idgen_plan.new_key_call(key, quote_literal(literal), literal ~ '^\{')
                ELSE idgen_plan.mapped_value(job, job.keys[key], quote_literal(literal) || CASE
                    WHEN literal ~ '^\{' THEN '::bigint[]' ELSE '::bigint' END,
                    'bigint', literal ~ '^\{', makes => false) END)),
        format('The default was %s. It names the same rows by their new keys.', literal))
    FROM idgen_plan.constant_defaults(job) ORDER BY tbl::text, col
$$;
