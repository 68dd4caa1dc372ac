-- The indexes, expressions and views that do not fit the new type.

-- Returns the indexes that cannot be rebuilt.
CREATE FUNCTION idgen_plan.mismatched_indexes(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, i.indexrelid, 0,
           format('has an operator class or a collation that does not suit type %s',
                  types[k.attnum])
    FROM unnest(job.row_types) JOIN pg_index AS i ON i.indrelid = rel,
    unnest(i.indkey::smallint[], i.indclass::oid[], i.indcollation::oid[])
        AS k (attnum, class, coll)
    JOIN pg_opclass AS old ON old.oid = k.class,
    pg_attribute AS a
    WHERE (a.attrelid, a.attnum) = (rel, k.attnum) AND types[k.attnum] <> a.atttypid
        AND old.opcintype NOT IN (types[k.attnum], 'anyarray'::regtype)
        AND NOT (old.opcdefault AND k.coll = a.attcollation AND EXISTS (
            SELECT FROM pg_opclass
            WHERE opcmethod = old.opcmethod AND opcintype = types[k.attnum] AND opcdefault))
$$;

-- Returns the expressions and views that rely on the old type.
CREATE FUNCTION idgen_plan.mismatched_expressions(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    WITH nil AS MATERIALIZED (SELECT * FROM idgen_plan.nil_objects(job))
    SELECT catalog, object, 0, 'relies on the old type: ' || error
    FROM (
        SELECT catalog, object, idgen_plan.expression_error(row_type,
            idgen_plan.with_nil(pg_get_expr(expression, rel), columns, (job.kind).type),
            'idgen_stub')
        FROM unnest(job.row_types) AS row_type
        CROSS JOIN LATERAL (
            SELECT 'pg_constraint'::regclass, oid, conbin FROM pg_constraint
            WHERE conrelid = rel AND idgen_plan.tag_of(conname) IS NULL
            UNION ALL
            SELECT 'pg_class', indexrelid, indexprs FROM pg_index WHERE indrelid = rel
            UNION ALL
            SELECT 'pg_class', indexrelid, indpred FROM pg_index WHERE indrelid = rel
            UNION ALL
            SELECT 'pg_statistic_ext', oid, stxexprs FROM pg_statistic_ext WHERE stxrelid = rel
        ) AS e (catalog, object, expression)
        LEFT JOIN nil USING (catalog, object)
        WHERE expression IS NOT NULL
        UNION ALL
        SELECT 'pg_trigger', oid, idgen_plan.expression_error(
            row_type, idgen_plan.trigger_condition(oid), 'idgen_stub AS old, idgen_stub AS new')
        FROM unnest(job.row_types) AS row_type JOIN pg_trigger ON tgrelid = rel
        WHERE tgqual IS NOT NULL AND tgparentid = 0 AND idgen_plan.tag_of(tgname) IS NULL
        UNION ALL
        SELECT 'pg_policy', policy, idgen_plan.policy_error(policy, job.row_types)
        FROM idgen_plan.dependents_in(job, 'pg_policy') AS policy
        UNION ALL
        SELECT 'pg_class', rel::oid, (fit).error FROM unnest(job.row_types)
    ) AS probed (catalog, object, error)
    WHERE error IS NOT NULL
$$;
