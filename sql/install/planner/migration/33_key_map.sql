-- The steps that give each row a new key, and map its old key to that.

-- Returns a free name for the column that keeps the old key. The series is read in its order. An
-- ORDER BY would try all 1,600 names.
CREATE FUNCTION idgen_plan.old_key_name(key idgen_plan.key) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT candidate
    FROM generate_series(1, 1600) AS n,
         idgen_plan.truncated_name(key.col::text, concat('_old', nullif(n, 1))) AS candidate
    WHERE idgen_plan.column_of(key.tbl, candidate::name) IS NULL
    LIMIT 1
$$;

-- Returns an expression for 62 random bits. The last 62 bits of a UUIDv4 are random.
CREATE FUNCTION idgen_plan.random_bits() RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT '((''x'' || encode(substr(uuid_send(gen_random_uuid()), 9), ''hex''))::bit(64) '
        '<< 2 >> 2)::bigint'
$$;

-- Returns the statement that gives a plan its own copy of keys_in_order().
CREATE FUNCTION idgen_plan.copy_keys_in_order() RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'CREATE FUNCTION pg_temp.idgen_in_order(keys bigint[], times timestamptz[]) '
        'RETURNS SETOF bigint LANGUAGE plpgsql STRICT AS ' || idgen_plan.quote_body(prosrc)
    FROM pg_proc WHERE oid = 'idgen_plan.keys_in_order'::regproc
$$;

-- Returns the statement that gives each old key its new one. Rows of the same microsecond share out
-- the 62 bits below the time: each gets an equal range, in the old order, and a random number in
-- it. A blocking migration's map has all keys, so a third column has the key's number.
CREATE FUNCTION idgen_plan.fill_key_map(
    job idgen_plan.job, key idgen_plan.key, map text, row_times text)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.do_block(format($sql$
DECLARE
    misdated constant text := %L;
    strays bigint;
BEGIN%s, made AS (
    INSERT INTO %s
    SELECT old_key, %s.%s(at, (place - 1) * width + random %% width) AS new_key%s
    FROM (
        SELECT old_key, at, row_number() OVER same_time AS place,
               (1::bigint << 62) / count(*) OVER same_time AS width,
               %s AS random
        FROM dated
        WINDOW same_time AS (PARTITION BY at ORDER BY old_key
                             ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    ) AS shared
)
SELECT count(*) INTO strays FROM dated WHERE misdated IS NOT NULL AND %s;
IF strays > 0 THEN
    RAISE NOTICE '%% of the rows of %%', strays, misdated;
END IF;
END$sql$,
        key.tbl || ' could not be dated from ' || quote_ident(key.created_at), row_times, map,
        idgen_plan.extension_schema(), (job.kind).rekeyer,
        CASE WHEN job.tag IS NULL THEN ', ' || key.number END, idgen_plan.random_bits(),
        idgen_plan.is_misdated()))
$$;

-- Returns the note for the statement of fill_key_map().
CREATE FUNCTION idgen_plan.new_keys_note(key idgen_plan.key) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('Gives each row a new key with random bits, in the old order, dated %s.',
                  coalesce('from ' || quote_ident(key.created_at),
                           'a millisecond apart, up to now'))
$$;

-- Returns a query for an array with new keys. `lookup` is an expression for the new key of
-- p.part[2]. The query works on the array's text, which has its shape, its bounds and its NULLs.
CREATE FUNCTION idgen_plan.new_array_query(old_keys text, lookup text, type regtype) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT format($sql$
SELECT string_agg(coalesce(p.part[1], (%s)::text, 'NULL'), '' ORDER BY p.place)::%s[]
FROM regexp_matches(%s::bigint[]::text, '(^.*=|[^-0-9]+)|([-0-9]+)', 'g')
    WITH ORDINALITY AS p (part, place)$sql$, lookup, type, old_keys)
$$;

-- Returns steps that map old keys to new ones.
CREATE FUNCTION idgen_plan.make_key_map(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key idgen_plan.key;
BEGIN
    RETURN NEXT idgen_plan.step(
        idgen_plan.copy_keys_in_order(), 'Finds the rows that can keep their own time.');
    RETURN NEXT idgen_plan.step(
        format('CREATE TEMPORARY TABLE idgen_key_map (old_key bigint, new_key %s, number integer)',
               (job.kind).type),
        'The map of old and new keys. It is private to this session.');

    FOR key IN SELECT * FROM idgen_plan.replaced_keys(job) LOOP
        RETURN NEXT idgen_plan.exclusive_step(
            format('ALTER TABLE %s ADD COLUMN %I %s',
                   key.tbl, idgen_plan.old_key_name(key), key.base),
            'Will keep the old key. New rows leave it NULL. Index it if you look rows up by it.');
        RETURN NEXT idgen_plan.without_forced_rls(idgen_plan.step(
            idgen_plan.fill_key_map(job, key, 'pg_temp.idgen_key_map',
                idgen_plan.row_times_cte(key, 'pg_temp.idgen_in_order')),
            idgen_plan.new_keys_note(key), 'ACCESS SHARE'), ARRAY[key.tbl]);
    END LOOP;

    RETURN NEXT idgen_plan.step(
        'ALTER TABLE pg_temp.idgen_key_map ADD PRIMARY KEY (old_key, number)', 'Indexes the map.');
    RETURN NEXT idgen_plan.step(
        'ANALYZE pg_temp.idgen_key_map (old_key, number)', 'For the joins to the map.');
    RETURN NEXT idgen_plan.step(format(
        'CREATE FUNCTION pg_temp.idgen_new_key(integer, bigint) RETURNS %s '
        'LANGUAGE plpgsql STABLE STRICT AS %s', (job.kind).type,
        idgen_plan.quote_body(format($body$
DECLARE
    found_key %s := (SELECT new_key FROM pg_temp.idgen_key_map WHERE number = $1 AND old_key = $2);
BEGIN
    IF found_key IS NULL THEN
        RAISE 'no row has the referenced key %%', $2 USING ERRCODE = 'foreign_key_violation';
    END IF;
    RETURN found_key;
END$body$, (job.kind).type))), 'Looks up a new key, and fails rather than lose a link.');

    RETURN NEXT idgen_plan.step(format(
        'CREATE FUNCTION pg_temp.idgen_new_keys(integer, bigint[]) RETURNS %s[] '
        'LANGUAGE sql STABLE STRICT SET search_path = pg_catalog, pg_temp AS %s', (job.kind).type,
        idgen_plan.quote_body(idgen_plan.new_array_query(
            '$2', 'pg_temp.idgen_new_key($1, p.part[2]::bigint)', (job.kind).type))),
        'Does the same for an array.');
    RETURN QUERY SELECT * FROM idgen_plan.make_cursor_functions(job);
END
$$;

-- Returns steps that drop the map of keys.
CREATE FUNCTION idgen_plan.drop_key_map() RETURNS SETOF idgen_plan.step
    LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_plan.step(
        'DROP FUNCTION pg_temp.idgen_next_key, pg_temp.idgen_list_keys, pg_temp.idgen_new_keys, '
        'pg_temp.idgen_new_key, pg_temp.idgen_in_order', 'Made above.');
    RETURN NEXT idgen_plan.step('DROP TABLE pg_temp.idgen_key_map', 'Made above.');
END
$$;
