-- Turns a spec into a job.

-- Returns the kind of key that a migration's target names. bigint has no generator, because the
-- key keeps its own.
CREATE FUNCTION idgen_plan.target_kind(target text, layout text) RETURNS idgen_plan.kind
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    kind idgen_plan.kind;
BEGIN
    SELECT * INTO kind FROM idgen_plan.kinds(coalesce(layout, 'twitter')) WHERE name = target;
    IF target = 'bigint' THEN
        SELECT target, 'bigint' INTO kind.name, kind.type;
    END IF;
    PERFORM idgen_plan.require(kind.name IS NOT NULL,
        format('unknown target %L', left(target, 100)),
        format('The targets are bigint, %s.', string_agg(name, ', ' ORDER BY name)))
    FROM idgen_plan.kinds('twitter');
    PERFORM idgen_plan.check_layout(kind, layout, implied => NULL);
    RETURN kind;
END
$$;

-- Refuses a relation that a spec cannot name.
CREATE FUNCTION idgen_plan.check_table(tbl regclass) RETURNS void
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.require((SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = tbl),
        format('%s is not a table', coalesce(tbl::text, 'NULL')));
    SELECT idgen_plan.require(coalesce(pg_partition_root(tbl), tbl) = tbl,
        format('%s is a partition', tbl), format('Name %s in its place.', pg_partition_root(tbl)))
$$;

-- Refuses a column that a spec cannot name, as a key or as a reference. An inherited one cannot
-- change its type alone, but a key that `keeps_type` needs only a default.
CREATE FUNCTION idgen_plan.check_column(tbl regclass, col name, keeps_type boolean DEFAULT false)
    RETURNS void LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.check_table(tbl),
           idgen_plan.require(attinhcount = 0 OR keeps_type,
                              format('column %I of %s is inherited', col, tbl),
                              'Name the column of the parent, and this one will follow.'),
           idgen_plan.require(attgenerated = '', format('column %I of %s is generated', col, tbl))
    FROM pg_attribute WHERE (attrelid, attname) = (tbl, col)
$$;

-- Refuses a key that is a foreign key, and names the last column in their chain.
CREATE FUNCTION idgen_plan.check_not_foreign(tbl regclass, col name) RETURNS void
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE chain (rel, attnum, depth) AS (
        SELECT member, (idgen_plan.column_of(member, col)).attnum, 0
        FROM idgen_plan.partition_tree(tbl)
        UNION ALL
        SELECT parent, parent_att, depth + 1
        FROM chain JOIN idgen_plan.foreign_key_columns() ON (child, child_att) = (rel, attnum)
    ) CYCLE rel, attnum SET is_cycle USING path
    SELECT idgen_plan.require(false, format('column %I of %s references %s', col, tbl, rel),
        format('Migrate column %I of %s, and this column will follow.', attname, rel))
    FROM (SELECT rel, attname
          FROM chain JOIN pg_attribute AS a ON (attrelid, a.attnum) = (rel, chain.attnum)
          WHERE depth > 0 ORDER BY depth DESC, rel LIMIT 1) AS source
$$;

-- Checks one entry of a spec's keys, and returns it. The server would plan its queries anew for
-- each key, which takes longer than to run them.
CREATE FUNCTION idgen_plan.read_key(entry jsonb, number integer, kind idgen_plan.kind)
    RETURNS idgen_plan.key LANGUAGE plpgsql STABLE PARALLEL SAFE
    SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    key idgen_plan.key;
BEGIN
    SELECT c.*, number INTO key
    FROM idgen_plan.split_name(entry ->> 'key') AS s, idgen_plan.column_of(s.tbl, s.col) AS c;
    PERFORM idgen_plan.check_column(key.tbl, key.col, key.base = kind.type);
    PERFORM idgen_plan.check_not_foreign(key.tbl, key.col) WHERE EXISTS (
        SELECT FROM idgen_plan.partition_tree(key.tbl) JOIN pg_constraint ON conrelid = member
        JOIN pg_attribute ON (attrelid, attname) = (conrelid, key.col)
        WHERE contype = 'f' AND attnum = ANY (conkey));

    key.created_at := idgen_plan.column_named(key.tbl, entry ->> 'created_at');
    PERFORM idgen_plan.require(
        key.created_at IS NULL OR (idgen_plan.column_of(key.tbl, key.created_at)).base
            = ANY ('{timestamptz, timestamp, date}'::regtype[]),
        format('%s has no column %s of type timestamptz, timestamp or date',
               key.tbl, quote_ident(key.created_at)));

    key.method := idgen_plan.migration_method(key.base, kind);
    IF key.method IS NULL THEN
        RAISE invalid_parameter_value USING
            MESSAGE = format('cannot migrate %s of type %s to %s',
                             entry ->> 'key', key.type, kind.name),
            HINT = format('That target takes a column of one of these types: %s.', (
                SELECT string_agg(oid::regtype::text, ', ' ORDER BY oid) FROM pg_type
                WHERE typtype = 'b' AND typelem = 0
                    AND idgen_plan.migration_method(oid, kind) IS NOT NULL));
    END IF;

    -- Whoever wrote a layout into a default of idgen's may also change it.
    PERFORM idgen_plan.check_default_layout(key.tbl, key.col, kind)
    FROM idgen_plan.default_layout(key.tbl, key.col, kind) WHERE NOT is_ours;

    -- A default of ulid values can already be there on a text or uuid column.
    key.sets_default := kind.generator IS NOT NULL
        AND (key.base <> kind.type OR NOT idgen_plan.default_generates(key.tbl, key.col, kind));
    -- Once a re-key is done its key has the new type, and the same call must still work.
    PERFORM idgen_plan.require(
        key.created_at IS NULL OR key.method = 'rekey'
            OR (kind.rekeyer IS NOT NULL AND NOT key.sets_default),
        format('created_at would have no effect, because the keys of %s keep their values',
               key.tbl),
        'Leave it out. It dates the new keys when an integer key moves to uuidv7 or ulid.');
    RETURN key;
END
$$;

-- Returns why a "when" cannot be compared, or NULL. Only a built-in operator will do.
CREATE FUNCTION idgen_plan.conditions_error(tbl regclass, conditions jsonb) RETURNS text
    LANGUAGE sql VOLATILE STRICT PARALLEL UNSAFE AS $$
    SELECT coalesce(
        (SELECT min(format('%I has type %s', col, c.type))
         FROM jsonb_object_keys(conditions) AS name, idgen_plan.column_of($1, name::name) AS c
         JOIN pg_type ON oid = base
         WHERE typtype NOT IN ('b', 'e') OR typcategory = 'A'),
        idgen_plan.expression_error(
            (SELECT ROW(tbl, array_agg(atttypid::regtype ORDER BY attnum), NULL)
                 ::idgen_plan.row_type
             FROM pg_attribute WHERE attrelid = tbl AND attnum > 0),
            idgen_plan.link_condition(tbl, conditions), 'idgen_stub'))
$$;

-- Refuses a spec that says two things of one column, or leaves one open.
CREATE FUNCTION idgen_plan.check_listed_columns(job idgen_plan.job) RETURNS void
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    unsure constant text := (
        SELECT string_agg(DISTINCT idgen_plan.column_name(tbl, col), ', ')
        FROM idgen_plan.elements(job.spec, 'keys'),
             idgen_plan.listed_references(element, 'unsure'));
BEGIN
    PERFORM idgen_plan.require(count(*) = 1,
        format('the spec names the key %s twice', idgen_plan.column_name(tbl, col)),
        'List a key once, and not among the references.')
    FROM unnest(job.links) GROUP BY tbl, col HAVING bool_or(is_key);

    PERFORM idgen_plan.require(false,
        format('%s cannot be ignored, because it follows a key', idgen_plan.column_name(tbl, col)),
        CASE WHEN (tbl, col) IN (SELECT tbl, col FROM unnest(job.declared))
            THEN 'It is under "references" too. Keep it in one of the two lists.'
            ELSE 'It is a key, or has a foreign key to one. Take it out of "ignore".' END)
    FROM idgen_plan.listed_references(job.spec, 'ignore') AS i
    JOIN unnest(job.links) AS l USING (tbl, col)
    WHERE idgen_plan.conditions_overlap(i.conditions, l.conditions);

    IF unsure IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('the spec is still unsure of %s', unsure),
            HINT = 'Move each entry of "unsure" into its key''s "references" if the column holds '
                'that key, and into the spec''s "ignore" if it does not.';
    END IF;
END
$$;

-- Checks a spec, and returns it as a job. `schemas` is the caller's search path.
CREATE FUNCTION idgen_plan.read_job(spec jsonb, schemas name[])
    RETURNS idgen_plan.job LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    job idgen_plan.job;
BEGIN
    job.spec := idgen_plan.qualified_spec(spec, schemas);
    job.kind := idgen_plan.target_kind(spec ->> 'target', spec ->> 'layout');
    job.keys := ARRAY(SELECT idgen_plan.read_key(element, place::integer, job.kind)
                      FROM idgen_plan.elements(job.spec, 'keys') ORDER BY place);

    job.declared := ARRAY(
        SELECT ROW(tbl, col, place, conditions, false)::idgen_plan.link
        FROM idgen_plan.elements(job.spec, 'keys'),
             idgen_plan.listed_references(element, 'references'));
    PERFORM idgen_plan.check_column(tbl, col) FROM unnest(job.declared);
    -- A finished re-key may have changed the type of a column that "when" names.
    PERFORM idgen_plan.require(error IS NULL,
        format('"when" cannot compare the rows of %s with %s: %s', l.tbl, conditions, error))
    FROM unnest(job.declared) AS l JOIN unnest(job.keys) AS k ON number = key,
         idgen_plan.conditions_error(l.tbl, CASE WHEN method <> 'keep' THEN conditions END)
             AS error;

    job.links := ARRAY(
        SELECT idgen_plan.follow_links(idgen_plan.own_links(job.keys) || job.declared));
    job := idgen_plan.with_scope(job);
    PERFORM idgen_plan.check_listed_columns(job);
    RETURN job;
END
$$;
