-- Checking the references that a spec declares against the same evidence. Small serial keys
-- overlap, so a reference under the wrong key may well name rows, and a re-key would hide that.

-- Refuses to re-key all rows of a pair alike, if some name another table and its own name does not
-- tell. It returns warnings of what else speaks against the spec, and of text that it leaves
-- as it is.
CREATE FUNCTION idgen_plan.check_declared_references(
    job idgen_plan.job, columns idgen_plan.user_column[], clues idgen_plan.clue[])
    RETURNS SETOF idgen_plan.warning LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    declared constant idgen_plan.link[] := ARRAY(
        SELECT l FROM unnest(job.declared) AS l
        JOIN idgen_plan.replaced_keys(job) ON number = key);
    doubt record;
BEGIN
    IF declared = '{}' THEN RETURN; END IF;
    FOR doubt IN
        WITH pairs AS MATERIALIZED (
            SELECT *, jsonb_build_object(selector, value) AS selected
            FROM idgen_plan.pair_targets(columns, ARRAY(
                SELECT c FROM unnest(columns) AS c
                WHERE (tbl, col) IN (SELECT tbl, col FROM unnest(declared))), declared)
            WHERE value IS NOT NULL
        ), named AS MATERIALIZED (
            SELECT * FROM unnest(clues) WHERE rank = 1
        ), evidence AS MATERIALIZED (
            SELECT tbl, col, target_tbl, target_col, selected,
                   format('its rows where %I is %L name %s', selector, value, target_tbl) AS why
            FROM pairs WHERE target_tbl IS NOT NULL
            UNION ALL
            SELECT tbl, col, target_tbl, target_col, NULL, why
            FROM named WHERE (tbl, col) NOT IN (SELECT tbl, col FROM pairs)
        )
        SELECT format('the spec says that %s holds %s, but %s',
                      idgen_plan.column_name(l.tbl, l.col),
                      idgen_plan.column_name(k.tbl, k.col), why) AS message,
               'Check that it is under the right key, with the right "when".' AS hint,
               conditions IS NULL AND selected IS NOT NULL
                   AND (l.tbl, l.col) NOT IN (SELECT tbl, col FROM named) AS is_wrong
        FROM unnest(declared) AS l JOIN evidence AS e USING (tbl, col)
        JOIN unnest(job.keys) AS k ON number = key
        WHERE (conditions IS NULL OR conditions @> selected) AND (target_tbl, target_col, key)
            NOT IN (SELECT tbl, col, key FROM unnest(job.links))
        UNION ALL
        SELECT format('%s will stay as it is where %I is %s', idgen_plan.column_name(tbl, col),
                      selector, string_agg(quote_literal(value), ' or ' ORDER BY value)),
               'No table has such a name. If one stands for a key of the spec, as a subclass does, '
               'list it under "references" with its own "when". Otherwise list it under "ignore".',
               false
        FROM pairs AS p JOIN unnest(job.columns) USING (tbl, col)
        WHERE stays_text AND target_tbl IS NULL AND NOT EXISTS (
            SELECT FROM (SELECT tbl, col, conditions FROM unnest(job.links) UNION ALL
                         SELECT * FROM idgen_plan.listed_references(job.spec, 'ignore')) AS l
            WHERE (l.tbl, l.col) = (p.tbl, p.col)
                AND idgen_plan.conditions_overlap(conditions, selected))
        GROUP BY tbl, col, selector
        ORDER BY 1
    LOOP
        IF doubt.is_wrong THEN
            RAISE feature_not_supported USING MESSAGE = doubt.message,
                HINT = 'Give the reference a "when" for each kind of row that holds this key.';
        END IF;
        RETURN NEXT ROW(doubt.message, doubt.hint);
    END LOOP;
END
$$;

-- Refuses a reference that still holds integers, though its key does not. An earlier re-key left it
-- out. That may have changed a column in "when" too, and then the spec is just a finished one.
CREATE FUNCTION idgen_plan.check_left_behind(job idgen_plan.job) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    r record;
BEGIN
    FOR r IN
        SELECT c.*, conditions, k.tbl AS key_tbl, k.col AS key_col
        FROM unnest(job.declared) AS l JOIN unnest(job.related) AS c USING (tbl, col)
        JOIN unnest(job.keys) AS k ON number = key
        WHERE k.method = 'keep'
    LOOP
        IF idgen_plan.is_integer(r.element) OR (CASE
            WHEN r.stays_text AND idgen_plan.conditions_error(r.tbl, r.conditions) IS NULL
            THEN cardinality(idgen_plan.read_briefly(idgen_plan.values_query(
                idgen_plan.sample_source(
                    r.tbl, idgen_plan.readable_pages(r.tbl), idgen_plan.sample_pages()),
                r.col, r.element <> r.base, idgen_plan.link_condition(r.tbl, r.conditions))
                || ' AND ' || idgen_plan.integer_value(r.element)
                || ' IS NOT NULL LIMIT 1')) > 0 END)
        THEN
            RAISE feature_not_supported USING
                MESSAGE = format('%s holds integers, but %s no longer does',
                                 idgen_plan.column_name(r.tbl, r.col),
                                 idgen_plan.column_name(r.key_tbl, r.key_col)),
                HINT = format('A reference can follow only while its key moves. Update it '
                              'yourself, by a join to the old keys in %s.',
                              idgen_plan.column_name(r.key_tbl, (r.key_col || '_old')::name));
        END IF;
    END LOOP;
END
$$;

-- Refuses to give unrelated new keys to two columns that a view joins.
CREATE FUNCTION idgen_plan.check_joined_keys(job idgen_plan.job, from_views idgen_plan.clue[])
    RETURNS void LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    joined record;
BEGIN
    WITH links AS MATERIALIZED (
        SELECT l.* FROM unnest(job.links) AS l JOIN idgen_plan.replaced_keys(job) ON number = key
        WHERE conditions IS NULL
    )
    SELECT idgen_plan.column_name(a.tbl, a.col) AS one,
           idgen_plan.column_name(b.tbl, b.col) AS other
    INTO joined
    FROM unnest(from_views) AS c JOIN links AS a USING (tbl, col)
    JOIN links AS b ON (b.tbl, b.col) = (target_tbl, target_col)
    WHERE a.key < b.key ORDER BY 1, 2 LIMIT 1;
    IF FOUND THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot give unrelated new keys to %s and %s, which a view joins',
                             joined.one, joined.other),
            HINT = 'Keep one of the two keys, and list the other under its "references".';
    END IF;
END
$$;
