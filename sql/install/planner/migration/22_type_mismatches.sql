-- The obstacles that do not fit the new type.

CREATE FUNCTION idgen_internal.plan_index_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, i.indexrelid, 0,
           format('has an operator class or a collation that does not suit type %s',
                  types[k.attnum])
    FROM unnest(job.shapes) JOIN pg_index AS i ON i.indrelid = rel,
    unnest(i.indkey::smallint[], i.indclass::oid[], i.indcollation::oid[])
        AS k (attnum, class, coll)
    JOIN pg_opclass AS old ON old.oid = k.class,
    pg_attribute AS a
    WHERE (a.attrelid, a.attnum) = (rel, k.attnum) AND types[k.attnum] <> a.atttypid
        AND NOT (old.opcdefault AND k.coll = a.attcollation AND EXISTS (
            SELECT FROM pg_opclass
            WHERE opcmethod = old.opcmethod AND opcintype = types[k.attnum] AND opcdefault))
$$;
COMMENT ON FUNCTION idgen_internal.plan_index_obstacles IS
    'Internal: the indexes that cannot be rebuilt';

CREATE FUNCTION idgen_internal.plan_expression_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT catalog, object, 0, 'relies on the old type: ' || error
    FROM (
        SELECT catalog, object,
               idgen_internal.plan_expression_error(shape, pg_get_expr(expression, rel), 'stand_in')
        FROM unnest(job.shapes) AS shape,
        LATERAL (
            SELECT 'pg_constraint'::regclass, oid, conbin FROM pg_constraint
            WHERE conrelid = rel AND idgen_internal.plan_tag_of(conname) IS NULL
            UNION ALL
            SELECT 'pg_class', indexrelid, indexprs FROM pg_index WHERE indrelid = rel
            UNION ALL
            SELECT 'pg_class', indexrelid, indpred FROM pg_index WHERE indrelid = rel
            UNION ALL
            SELECT 'pg_statistic_ext', oid, stxexprs FROM pg_statistic_ext WHERE stxrelid = rel
        ) AS e (catalog, object, expression)
        WHERE expression IS NOT NULL
        UNION ALL
        SELECT 'pg_trigger', oid, idgen_internal.plan_expression_error(
            shape, idgen_internal.plan_trigger_condition(oid), 'stand_in AS old, stand_in AS new')
        FROM unnest(job.shapes) AS shape JOIN pg_trigger ON tgrelid = rel
        WHERE tgqual IS NOT NULL AND tgparentid = 0 AND idgen_internal.plan_tag_of(tgname) IS NULL
        UNION ALL
        SELECT 'pg_policy', policy, idgen_internal.plan_policy_error(policy, job.shapes)
        FROM idgen_internal.plan_dependents_in(job, 'pg_policy') AS policy
        UNION ALL
        SELECT 'pg_class', rel::oid, error FROM unnest(job.shapes)
    ) AS probed (catalog, object, error)
    WHERE error IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_expression_obstacles IS
    'Internal: the expressions and views that rely on the old type';
