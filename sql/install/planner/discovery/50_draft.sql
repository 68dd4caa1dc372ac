-- Drafting a spec, and stopping a plan whose spec leaves a likely reference out.

-- Returns a spec with the likely ones of some guesses under their keys. If the job only widens,
-- which harms nothing, those that the caller can alter are references. All others are unsure.
CREATE FUNCTION idgen_plan.spec_with_guesses(job idgen_plan.job, guesses idgen_plan.guess[])
    RETURNS jsonb LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH entries AS (
        SELECT key, CASE WHEN is_sure THEN 'references' ELSE 'unsure' END AS field,
               jsonb_agg(CASE
                   WHEN NOT is_sure THEN entry || jsonb_build_object('why', concat(why,
                       CASE WHEN NOT is_own THEN ', but it belongs to ' || relowner::regrole END))
                   WHEN conditions IS NULL THEN entry -> 'column' ELSE entry END
                   ORDER BY name COLLATE "C", conditions::text COLLATE "C") AS list
        FROM unnest(guesses) JOIN pg_class ON oid = tbl, idgen_plan.column_name(tbl, col) AS name,
             pg_has_role(relowner, 'USAGE') AS is_own,
             CAST(job.method = 'widen' AND is_own AS boolean) AS is_sure,
             jsonb_strip_nulls(jsonb_build_object('column', name, 'when', (
                 SELECT jsonb_object_agg(quote_ident(key), CASE
                     WHEN idgen_plan.is_integer((idgen_plan.column_of(tbl, key::name)).base)
                     THEN to_jsonb(value::bigint) ELSE to_jsonb(value) END)
                 FROM jsonb_each_text(conditions)))) AS entry
        WHERE is_likely GROUP BY key, field
    ), keys AS (
        SELECT place, element || coalesce(
            jsonb_object_agg(field, coalesce(element -> field, '[]') || list)
                FILTER (WHERE field IS NOT NULL), '{}') AS entry
        FROM idgen_plan.elements(job.spec, 'keys') LEFT JOIN entries ON key = place
        GROUP BY place, element
    )
    SELECT job.spec - ARRAY(SELECT 'ignore' WHERE job.spec -> 'ignore' = '[]')
        || jsonb_build_object('keys', ARRAY(SELECT entry FROM keys ORDER BY place))
$$;

-- Refuses a job that would leave a likely reference behind. It returns one warning of the mere
-- possibilities, one of the partitions that follow a key with no foreign key of their own, and
-- those of check_declared_references().
--
-- With only_declared it reads no view, and no column that the spec does not name.
CREATE FUNCTION idgen_plan.check_references(job idgen_plan.job, only_declared boolean DEFAULT false)
    RETURNS SETOF idgen_plan.warning LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    -- A key that keeps its type and its values leaves no column behind.
    columns constant idgen_plan.user_column[] :=
        CASE WHEN job.method <> 'keep' THEN idgen_plan.user_columns() END;
    from_names constant idgen_plan.clue[] := idgen_plan.name_clues(columns);
    from_views constant idgen_plan.clue[] :=
        CASE WHEN only_declared THEN '{}' ELSE idgen_plan.view_clues(job.links) END;
    guesses constant idgen_plan.guess[] := ARRAY(
        SELECT idgen_plan.guesses(job, columns, from_names || from_views, only_declared));
    harm constant text := CASE job.method WHEN 'widen' THEN 'be too narrow for the new keys'
        WHEN 'rekey' THEN 'keep the old keys' ELSE 'keep the old type' END;
    likely record;
BEGIN
    SELECT string_agg(DISTINCT name, ', ') AS names, count(DISTINCT name) > 1 AS are_many,
           string_agg(
               format('%s may hold %s: %s.', name, idgen_plan.column_name(k.tbl, k.col), why),
               E'\n' ORDER BY name, number, why) AS reasons
    INTO likely
    FROM unnest(guesses) AS g JOIN unnest(job.keys) AS k ON number = key,
         idgen_plan.column_name(g.tbl, g.col) AS name
    WHERE is_likely;
    IF likely.names IS NOT NULL THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s: %s %s, and would %s', idgen_plan.key_name(job),
                             likely.names, CASE WHEN likely.are_many THEN 'look like references'
                                 ELSE 'looks like a reference' END, harm),
            DETAIL = likely.reasons,
            HINT = format('%s: %s', CASE job.method
                WHEN 'widen' THEN 'To widen those too, pass this spec as the only argument. If a '
                    'column holds no key, you can move it to a list "ignore" beside "keys"'
                ELSE 'Pass this spec as the only argument. First move each entry of "unsure" to '
                    'its key''s "references", or to a list "ignore" beside "keys"' END,
                idgen_plan.spec_with_guesses(job, guesses));
    END IF;

    PERFORM idgen_plan.check_joined_keys(job, from_views);
    RETURN QUERY SELECT * FROM idgen_plan.check_declared_references(job, columns, from_names);
    RETURN QUERY
    SELECT format('%s may refer to %s, and would %s',
                  string_agg(DISTINCT idgen_plan.column_name(tbl, col), ', '),
                  idgen_plan.key_name(job), harm),
           'List a column that holds a key under its "references" in a spec, and any other under '
           '"ignore".'
    FROM unnest(guesses) HAVING count(*) > 0
    UNION ALL
    SELECT format('%s will get new keys with the rest of their tables, and have no foreign key',
                  string_agg(idgen_plan.column_name(tbl, col), ', ' ORDER BY tbl::text, col)),
           'If one is no reference, first take it out of its parent.'
    FROM idgen_plan.changed_references(job) AS c JOIN pg_class ON oid = tbl AND relkind = 'r'
    WHERE method = 'rekey' AND NOT EXISTS (
            SELECT FROM pg_constraint
            WHERE (conrelid, contype) = (tbl, 'f') AND attnum = ANY (conkey))
        AND (tbl, col) NOT IN (
            SELECT idgen_plan.descendants(r.tbl), r.col FROM unnest(job.declared) AS r)
    HAVING count(*) > 0;
END
$$;

-- Returns the columns that are keys. One that has the name of a reference is none, as
-- user_stats.user_id is not. With `all_serials` it is, if it has a sequence that could run out.
CREATE FUNCTION idgen_plan.key_columns(
    columns idgen_plan.user_column[], clues idgen_plan.clue[], all_serials boolean)
    RETURNS SETOF idgen_plan.user_column LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM unnest(columns)
    WHERE can_follow AND NOT has_foreign_key
        AND (names_rows OR is_generated AND (referenced > 0 OR idgen_plan.is_integer(base)))
        AND (is_generated AND all_serials
             OR (tbl, col) NOT IN (SELECT tbl, col FROM unnest(clues) WHERE rank <= 3))
$$;

-- Returns a job for some integer keys. created_at is filled in where a column has a usual name for
-- it.
CREATE FUNCTION idgen_plan.draft_job(kind idgen_plan.kind, keys idgen_plan.user_column[])
    RETURNS idgen_plan.job LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    job idgen_plan.job;
BEGIN
    job.kind := kind;
    job.method := idgen_plan.migration_method('integer', kind);
    job.keys := ARRAY(
        SELECT ROW(tbl, col, attnum, base, base,
                   row_number() OVER (ORDER BY tbl::text COLLATE "C", col), job.method, NULL, (
            SELECT min(attname::text) FROM pg_attribute
            WHERE attrelid = tbl AND job.method = 'rekey'
                AND atttypid = ANY ('{timestamptz, timestamp, date}'::regtype[])
                AND attname ~* '^((created?|inserted|creation)_?(at|on|date|time)?|date_created)$'
        ), NULL)::idgen_plan.key
        FROM unnest(keys));
    job.spec := jsonb_strip_nulls(jsonb_build_object('target', kind.name, 'keys', ARRAY(
        SELECT jsonb_build_object('key', idgen_plan.column_name(tbl, col),
                                  'created_at', quote_ident(created_at))
        FROM unnest(job.keys) ORDER BY number)));
    job.links := ARRAY(SELECT idgen_plan.follow_links(idgen_plan.own_links(job.keys)));
    RETURN job;
END
$$;

-- Returns a draft for the integer keys of some tables, or of all that the caller owns. Any such key
-- can be widened. But a new default does not suit a number that people read, such as invoice_no,
-- nor one that the application chooses, such as another system's ID. Snowflakes keep their layout.
CREATE FUNCTION idgen_plan.draft_spec(target text, tables regclass[]) RETURNS jsonb
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    kind constant idgen_plan.kind := idgen_plan.target_kind(target, NULL);
    columns constant idgen_plan.user_column[] := idgen_plan.user_columns();
    clues constant idgen_plan.clue[] := idgen_plan.name_clues(columns);
    job idgen_plan.job;
BEGIN
    PERFORM idgen_plan.check_table(tbl) FROM unnest(tables) AS tbl;
    job := idgen_plan.draft_job(kind, ARRAY(
        SELECT k FROM idgen_plan.key_columns(columns, clues, kind.generator IS NULL) AS k
        JOIN pg_class ON oid = tbl
        WHERE idgen_plan.is_integer(base)
            AND NOT EXISTS (SELECT FROM idgen_plan.default_layout(tbl, col, kind) AS d
                            WHERE kind.layout IS NOT NULL AND d.layout IS DISTINCT FROM kind.layout)
            AND coalesce(tbl = ANY (tables), pg_has_role(relowner, 'USAGE'))
            AND (kind.generator IS NULL OR referenced > 0
                 OR names_rows AND (is_generated OR tables IS NOT NULL))));
    IF cardinality(job.keys) = 0 THEN
        RAISE NOTICE 'found no integer key that is not itself a reference';
    END IF;
    RETURN idgen_plan.spec_with_guesses(job, ARRAY(
        SELECT idgen_plan.guesses(job, columns, clues || idgen_plan.view_clues(job.links))));
END
$$;
