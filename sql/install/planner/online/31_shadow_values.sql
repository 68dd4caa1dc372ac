-- The value that a shadow must hold if its keys get new values. The trigger's expression *makes* a
-- new key that the map lacks. The one that tests a row only reads the map.

-- Returns an expression for the new key of an old one. If the map has been dropped, the migration
-- can only be undone. Until then any key will do, so that writes go on.
--
-- With no key it gives a stand-in, for a row that no "when" covers. The planner refuses to swap
-- such a row in. Its stand-in is as unique as its value, so it fits the shadow indexes.
CREATE FUNCTION idgen_plan.key_lookup(
    job idgen_plan.job, key idgen_plan.key, old_key text, makes boolean)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format(CASE
        WHEN key.number IS NULL THEN 'lpad(to_hex((%1$s)::bigint), 32, ''0'')::uuid::%2$s'
        WHEN makes THEN 'CASE WHEN to_regclass(%3$L) IS NOT NULL AND to_regclass(%4$L) IS NOT NULL '
            'THEN %5$s(%1$s) WHEN %1$s IS NOT NULL THEN gen_random_uuid()::%2$s END'
        ELSE 'coalesce((SELECT m.new_key FROM %3$s AS m WHERE m.old_key '
            'OPERATOR(pg_catalog.=) %1$s), (SELECT m.new_key FROM %4$s AS m WHERE m.old_key '
            'OPERATOR(pg_catalog.=) %1$s))' END,
        old_key, (job.kind).type, idgen_plan.scaffolding_name(job, 'old_rows', key.label),
        idgen_plan.scaffolding_name(job, 'new_rows', key.label),
        idgen_plan.scaffolding_name(job, 'new_key', key.label))
$$;

-- Returns an expression for a value with new keys. Text that is no number stays as it is.
CREATE FUNCTION idgen_plan.mapped_value(
    job idgen_plan.job, key idgen_plan.key, value text, element regtype, is_array boolean,
    makes boolean)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format(CASE
        WHEN NOT idgen_plan.is_text(element) THEN '(%2$s)'
        WHEN is_array THEN 'CASE WHEN EXISTS (SELECT FROM unnest(%1$s) AS v (value) WHERE '
            'v.value IS NOT NULL AND %4$s IS NULL) THEN %1$s::text[] ELSE (%2$s)::text[] END'
        ELSE 'CASE WHEN %3$s IS NULL THEN %1$s::text ELSE (%2$s)::text END' END,
        value,
        CASE WHEN is_array THEN idgen_plan.new_array_query(value,
                idgen_plan.key_lookup(job, key, 'p.part[2]::bigint', makes), (job.kind).type)
            ELSE idgen_plan.key_lookup(job, key, concat(
                value, CASE WHEN idgen_plan.is_text(element) THEN '::bigint' END), makes) END,
        idgen_plan.integer_value(element, value), idgen_plan.integer_value(element))
$$;

-- Returns that expression for each re-keyed column of a row. plain_key is the key's number if the
-- column is an integer that always holds it.
--
-- `uncovered` is the condition that an integer is in a row that no "when" covers. The trigger
-- counts each such write in the table `tally`, so that the swap sees one that came after its test.
CREATE FUNCTION idgen_plan.shadow_values(
    job idgen_plan.job, of_table regclass, alias text, makes boolean)
    RETURNS TABLE (tbl regclass, col name, value text, plain_key integer, uncovered text,
                   tally text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl, col,
           coalesce(always, format('CASE %s ELSE %s END', cases, CASE
               WHEN stays_text THEN concat(field, '::text', CASE WHEN is_array THEN '[]' END)
               ELSE idgen_plan.mapped_value(job, NULL, field, element, is_array, makes) END)),
           CASE WHEN NOT (stays_text OR is_array) THEN always_key END,
           format('%s IS NOT NULL AND (%s) IS NOT TRUE AND to_regclass(%L) IS NOT NULL',
                  field, covered, map),
           CASE WHEN always IS NULL AND NOT stays_text THEN map END
    FROM (
        SELECT c.tbl, c.col, field, element, is_array, stays_text,
               min(mapped) FILTER (WHERE conditions IS NULL) AS always,
               min(number) FILTER (WHERE conditions IS NULL) AS always_key,
               string_agg(format('WHEN %s THEN %s', condition, mapped), ' '
                          ORDER BY label, conditions) AS cases,
               string_agg(condition, ' OR ' ORDER BY label, conditions) AS covered,
               idgen_plan.scaffolding_name(job, 'new_rows', min(label)) AS map
        FROM unnest(job.columns) AS c JOIN unnest(job.links) USING (tbl, col)
        JOIN idgen_plan.replaced_keys(job) AS k ON number = key,
        idgen_plan.field(alias, c.col) AS field, CAST(element <> c.base AS boolean) AS is_array,
        idgen_plan.link_condition(c.tbl, conditions, alias) AS condition,
        idgen_plan.mapped_value(job, k, field, element, is_array, makes) AS mapped
        WHERE c.tbl = coalesce(of_table, c.tbl)
        GROUP BY c.tbl, c.col, field, element, is_array, stays_text
    ) AS columns
$$;
