-- What a plan cannot prove, or cannot do for the user.

-- Raises warnings. It also returns them as lines for a note, since many clients show no warnings.
CREATE FUNCTION idgen_plan.raise_warnings(warnings idgen_plan.warning[]) RETURNS text
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    w record;
    lines text[] := '{}';
BEGIN
    FOR w IN SELECT DISTINCT message COLLATE "C", hint FROM unnest(warnings) ORDER BY 1 LOOP
        RAISE WARNING USING MESSAGE = w.message, HINT = w.hint;
        lines := lines || format(E'\nWarning: %s. %s', w.message, w.hint);
    END LOOP;
    RETURN array_to_string(lines, '');
END
$$;

-- Returns what a message calls a job's keys.
CREATE FUNCTION idgen_plan.key_name(job idgen_plan.job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE cardinality(job.keys)
        WHEN 1 THEN idgen_plan.column_name((job.keys[1]).tbl, (job.keys[1]).col)
        ELSE format('the spec''s %s keys', cardinality(job.keys)) END
$$;

-- Returns warnings of what is lost with the old default and the old type.
CREATE FUNCTION idgen_plan.default_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s %s will no longer make the keys of %s',
                  CASE count(DISTINCT sequence) WHEN 1 THEN 'sequence' ELSE 'sequences' END,
                  string_agg(DISTINCT sequence::text, ', '),
                  string_agg(DISTINCT idgen_plan.column_name(tbl, col), ', ')),
           format('Use INSERT ... RETURNING in place of currval() and lastval(), which would give '
                  'another row''s key. After you migrate, drop each sequence that nothing else '
                  'uses: DROP SEQUENCE %s;', string_agg(DISTINCT sequence::text, ', '))
    FROM unnest(job.related) AS c JOIN pg_attribute AS a ON (attrelid, a.attnum) = (tbl, c.attnum),
         idgen_plan.column_sequences(tbl, c.attnum) AS sequence
    WHERE loses_default AND attidentity = ''
        AND (attinhcount = 0 OR (tbl, col) IN (SELECT tbl, col FROM unnest(job.keys)))
    HAVING count(*) > 0
    UNION ALL
    SELECT format('the stored keys of %s have layout %L, and new ones will have %L',
                  tbl, layout, (job.kind).layout),
           format('To keep their times readable in one way, pass layout => %L.', layout)
    FROM unnest(job.keys), idgen_plan.default_layout(tbl, col, job.kind)
    WHERE NOT idgen_plan.has_layout(job.kind, layout)
    UNION ALL
    SELECT format('sequence %s will still stop at %s', sequence, seqmax),
           format('To lift that, run: ALTER SEQUENCE %s NO MAXVALUE;', sequence)
    FROM unnest(job.related) AS c, idgen_plan.column_sequences(tbl, attnum) AS sequence
    JOIN pg_sequence ON seqrelid = sequence
    WHERE is_key AND NOT loses_default AND seqincrement > 0 AND seqmax < 2147483647
        AND seqmax <> 32767
    UNION ALL
    SELECT format('column %I of %s will leave domain %s, whose checks will no longer apply',
                  col, tbl, type),
           'Add to the table those that still make sense.'
    FROM unnest(job.columns) JOIN pg_class ON oid = tbl AND NOT relispartition
    WHERE type NOT IN (base, new_type) AND EXISTS (
        SELECT FROM pg_constraint WHERE contype = 'c'
            AND contypid = ANY (ARRAY(SELECT idgen_plan.type_and_bases(type))))
$$;

-- Returns warnings of what subscribers have to change.
CREATE FUNCTION idgen_plan.subscriber_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('publication %I will send keys of type %s', pubname, (job.kind).type),
           'Its subscribers will stop until they have that type too. On each, first repeat what '
           'you did about the other warnings, and run the same migration.'
           || CASE WHEN job.method = 'widen' THEN ' If one lacks idgen, run: ' || string_agg(
               DISTINCT format('ALTER TABLE %s ALTER COLUMN %I TYPE %s;',
                               coalesce(pg_partition_root(tbl), tbl), col, new_type), ' ')
               ELSE '' END
    FROM idgen_plan.published_columns(job) JOIN pg_publication ON oid = publication
    JOIN unnest(job.columns) USING (tbl, col)
    GROUP BY pubname
$$;

-- Returns warnings of the materialized views whose rows may not be those that the user expects. A
-- view that reads whole rows, as to_json(t) does, depends on no column.
CREATE FUNCTION idgen_plan.refresh_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('materialized view %s may keep old keys, because it reads whole rows', view),
           format('After you migrate, run: REFRESH MATERIALIZED VIEW %s;', view)
    FROM (
        SELECT array_agg(ev_class::regclass) FROM pg_rewrite
        WHERE ev_class = ANY (idgen_plan.dependent_views(
                '{}', ARRAY(SELECT tbl FROM unnest(job.columns))))
            AND ev_action::text ~ ' :varattno 0 '
    ) AS whole (views), unnest(views || idgen_plan.dependent_views('{}', views)) AS view
    JOIN pg_class AS m ON m.oid = view AND relkind = 'm' AND relispopulated
    WHERE job.method <> 'widen' AND view <> ALL (job.views)
    UNION ALL
    SELECT format('materialized view %s will hold only the rows that row security lets %s see in '
                  'this session', view, relowner::regrole),
           'If a policy reads a setting, set it before you migrate.'
    FROM idgen_plan.recreated_views(job) JOIN pg_class AS m ON m.oid = view
    JOIN pg_roles AS r ON r.oid = relowner
    WHERE is_stored AND relispopulated AND NOT (rolsuper OR rolbypassrls)
        AND view = ANY (idgen_plan.dependent_views('{}', ARRAY(
            SELECT t.oid::regclass FROM pg_class AS t
            WHERE t.relrowsecurity
                AND (t.relforcerowsecurity OR NOT pg_has_role(r.oid, t.relowner, 'USAGE')))))
$$;

-- Returns a warning of how many rows cannot keep their own time. It never reads all of a large
-- table, because the step that dates the rows counts them too.
CREATE FUNCTION idgen_plan.row_time_warnings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.warning LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    key idgen_plan.key;
    pages bigint;
BEGIN
    FOR key IN
        SELECT * FROM idgen_plan.replaced_keys(job)
        WHERE created_at IS NOT NULL AND idgen_plan.can_read(tbl)
    LOOP
        pages := idgen_plan.table_pages(key.tbl);
        RETURN QUERY EXECUTE idgen_plan.row_times_cte(key, 'idgen_plan.keys_in_order',
            source => idgen_plan.sample_source(key.tbl, pages, idgen_plan.checked_pages()))
        || $sql$
            SELECT format('%s row%s of %s cannot be dated from %I, such as the one with key %s',
                          count(*), CASE WHEN count(*) > 1 THEN 's' END, $1, $2, min(old_key)),
                   'If a row''s time is missing, out of order, before 1970 or in the future, its '
                   'key takes the time of a neighbouring row. The column itself stays as it is.'
            FROM dated WHERE $sql$ || idgen_plan.is_misdated() || ' HAVING count(*) > 0'
        USING concat(CASE WHEN pages > idgen_plan.checked_pages() THEN 'a sample of ' END, key.tbl),
              key.created_at;
    END LOOP;
END
$$;
