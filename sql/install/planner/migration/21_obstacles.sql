-- What a migration cannot carry over. Each function lists objects, with the reason.

CREATE TYPE idgen_internal.plan_obstacle AS (
    catalog regclass, object oid, attnum integer, reason text);
COMMENT ON TYPE idgen_internal.plan_obstacle IS 'Internal: an object that stops a migration';

CREATE FUNCTION idgen_internal.plan_table_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT obstacle.*
    FROM idgen_internal.plan_tables(job) AS t JOIN pg_class AS c ON c.oid = t,
    LATERAL (
        SELECT 'pg_trigger'::regclass, oid, 0, 'may rely on the old type'
        FROM pg_trigger WHERE tgrelid = t AND NOT tgisinternal AND tgparentid = 0
        UNION ALL
        SELECT 'pg_policy', oid, 0, 'may rely on the old type' FROM pg_policy WHERE polrelid = t
        UNION ALL
        SELECT 'pg_publication', p.oid, 0, format('would not send the change of %s', t::regclass)
        FROM pg_publication AS p JOIN pg_publication_tables USING (pubname)
        WHERE format('%I.%I', schemaname, tablename) = t::regclass::text
        UNION ALL
        SELECT 'pg_class', t, 0, 'is filled by a subscription' FROM pg_subscription_rel
        WHERE srrelid = t
        UNION ALL
        SELECT 'pg_class', indexrelid, 0, 'is not valid'
        FROM pg_index WHERE indrelid = t AND NOT indisvalid
        UNION ALL
        SELECT 'pg_class', t, 0, 'is a foreign table' WHERE c.relkind = 'f'
        UNION ALL
        SELECT 'pg_class', t, 0, 'takes its columns from a type' WHERE c.reloftype <> 0
        UNION ALL
        SELECT 'pg_class', t, 0, 'hides rows from its owner' WHERE c.relforcerowsecurity
        UNION ALL
        SELECT 'pg_class', heir.oid, 0, format('inherits from %s', inhparent::regclass)
        FROM pg_inherits JOIN pg_class AS heir ON heir.oid = inhrelid
        WHERE t IN (inhrelid, inhparent) AND NOT heir.relispartition
        UNION ALL
        SELECT 'pg_class', attrelid, attnum, format('holds whole rows of %s', t::regclass)
        FROM pg_type AS row_type
        JOIN pg_attribute ON atttypid IN (row_type.oid, row_type.typarray)
        JOIN pg_class AS holder ON holder.oid = attrelid AND holder.relkind <> 'v'
        WHERE row_type.oid = c.reltype
    ) AS obstacle
$$;
COMMENT ON FUNCTION idgen_internal.plan_table_obstacles IS
    'Internal: what stops a table from changing';

CREATE FUNCTION idgen_internal.plan_column_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, c.tbl::oid, c.attnum::integer, reason
    FROM unnest(job.columns) AS c
    JOIN pg_attribute AS a ON a.attrelid = c.tbl AND a.attnum = c.attnum,
    LATERAL (
        SELECT format('has type %s, which this migration does not convert', c.type)
        WHERE idgen_internal.plan_method(c.base, job.kind) IS DISTINCT FROM job.method
        UNION ALL
        SELECT 'is generated' WHERE a.attgenerated <> ''
        UNION ALL
        SELECT 'has a default of the old type'
        WHERE CASE WHEN a.atthasdef OR a.attidentity <> '' THEN job.method <> 'widen'
                   ELSE (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = c.type) END
            AND NOT (c.col = (job.key).col AND c.tbl IN (
                SELECT member FROM idgen_internal.plan_tree((job.key).tbl)))
        UNION ALL
        SELECT 'is in a partition key whose bounds would lose their meaning'
        FROM pg_depend
        WHERE (classid, objid, objsubid) = ('pg_class'::regclass, c.tbl, c.attnum)
            AND (refobjid, refobjsubid, deptype) = (c.tbl, 0, 'i')
            AND c.tbl NOT IN (SELECT tbl FROM idgen_internal.plan_parents(job)
                              WHERE keeps_values OR strategy = 'h')
        UNION ALL
        SELECT 'has a foreign key that the rest of its partitioned table lacks'
        FROM pg_inherits JOIN pg_class ON oid = inhrelid AND relispartition
        WHERE inhrelid = c.tbl
            AND (inhparent, c.col) NOT IN (SELECT tbl, col FROM unnest(job.columns))
    ) AS reasons (reason)
$$;
COMMENT ON FUNCTION idgen_internal.plan_column_obstacles IS
    'Internal: what stops a column from changing type';

CREATE FUNCTION idgen_internal.plan_key_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_constraint'::regclass, k.oid, 0, reason
    FROM idgen_internal.plan_links() AS l JOIN pg_constraint AS k ON k.oid = l.fk,
    LATERAL (
        SELECT format('takes the column''s values from %s', l.parent)
        WHERE NOT idgen_internal.plan_changes(job, l.parent::oid, l.parent_att::integer)
        UNION ALL
        SELECT 'is not validated, so some rows may have no key to follow'
        WHERE job.method = 'rekey' AND NOT k.convalidated
    ) AS reasons (reason)
    WHERE job.method <> 'widen'
        AND (l.child, l.child_att) IN (SELECT tbl, attnum FROM unnest(job.columns))
    UNION ALL
    -- PostgreSQL forces the partition key into every primary key, so that much does not count.
    SELECT 'pg_constraint', k.oid, 0, 'is a composite key'
    FROM pg_constraint AS k
    WHERE job.method = 'rekey' AND k.conrelid = (job.key).tbl AND k.contype = 'p'
        AND (job.key).attnum = ANY (k.conkey)
        AND NOT k.conkey <@ ((job.key).attnum || ARRAY(
            SELECT a.attnum
            FROM idgen_internal.plan_tree(k.conrelid::regclass)
            JOIN pg_partitioned_table ON partrelid = member
            JOIN pg_attribute AS part ON part.attrelid = member AND part.attnum = ANY (partattrs)
            JOIN pg_attribute AS a ON a.attrelid = k.conrelid AND a.attname = part.attname))
$$;
COMMENT ON FUNCTION idgen_internal.plan_key_obstacles IS 'Internal: the keys that cannot follow';

CREATE FUNCTION idgen_internal.plan_constraint_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH moving AS MATERIALIZED (
        SELECT member, depth
        FROM idgen_internal.plan_moves(job), idgen_internal.plan_tree(root)
    )
    SELECT 'pg_constraint'::regclass, oid, 0, 'is not valid, and its table has to be made anew'
    FROM pg_constraint
    WHERE NOT convalidated AND contype <> 'f' AND conrelid IN (
        SELECT member FROM moving UNION SELECT tbl FROM idgen_internal.plan_parents(job))
    UNION ALL
    SELECT 'pg_constraint', oid, 0, 'involves a single partition, whose rows will move'
    FROM pg_constraint
    WHERE contype = 'f' AND conparentid = 0
        AND ARRAY[conrelid, confrelid] && ARRAY(SELECT member::oid FROM moving WHERE depth > 0)
    UNION ALL
    SELECT 'pg_constraint', oid, 0,
        format('needs the REFERENCES privilege on %s', confrelid::regclass)
    FROM pg_constraint, unnest(confkey) AS attnum
    WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
        AND NOT has_column_privilege(confrelid, attnum, 'REFERENCES')
$$;
COMMENT ON FUNCTION idgen_internal.plan_constraint_obstacles IS
    'Internal: the constraints that could not be put back';

-- Whatever depends on a changing column stops the plan, unless it is of a kind known to survive.
CREATE FUNCTION idgen_internal.plan_dependent_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN r.rulename = '_RETURN' THEN 'pg_class' ELSE d.classid::regclass END,
           CASE WHEN r.rulename = '_RETURN' THEN r.ev_class ELSE d.objid END,
           d.objsubid, format('depends on column %I of %s', c.col, c.tbl)
    FROM unnest(job.columns) AS c
    JOIN pg_depend AS d
        ON (d.refclassid, d.refobjid, d.refobjsubid) = ('pg_class'::regclass, c.tbl, c.attnum)
    LEFT JOIN pg_rewrite AS r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
    WHERE NOT CASE d.classid
        WHEN 'pg_constraint'::regclass THEN true
        WHEN 'pg_class'::regclass THEN
            (SELECT relkind IN ('i', 'I', 'S') FROM pg_class WHERE oid = d.objid)
        WHEN 'pg_attrdef'::regclass
            THEN (SELECT adnum = c.attnum FROM pg_attrdef WHERE oid = d.objid)
        WHEN 'pg_statistic_ext'::regclass THEN
            (SELECT stxexprs IS NULL FROM pg_statistic_ext WHERE oid = d.objid)
        WHEN 'pg_rewrite'::regclass THEN
            r.rulename = '_RETURN' AND (SELECT relkind = 'v' FROM pg_class WHERE oid = r.ev_class)
        ELSE false
    END
$$;
COMMENT ON FUNCTION idgen_internal.plan_dependent_obstacles IS
    'Internal: what depends on a changing column and would not survive';

CREATE FUNCTION idgen_internal.plan_index_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, i.indexrelid, 0,
           format('has an operator class or a collation that does not suit type %s',
                  (job.kind).type)
    FROM unnest(job.columns) AS c
    JOIN pg_attribute AS a ON a.attrelid = c.tbl AND a.attnum = c.attnum
    JOIN pg_index AS i ON i.indrelid = c.tbl,
    unnest(i.indkey::smallint[], i.indclass::oid[], i.indcollation::oid[])
        AS k (attnum, class, coll)
    JOIN pg_opclass AS old ON old.oid = k.class
    WHERE k.attnum = c.attnum AND NOT (old.opcdefault AND k.coll = a.attcollation AND EXISTS (
        SELECT FROM pg_opclass
        WHERE opcmethod = old.opcmethod AND opcintype = (job.kind).type AND opcdefault))
$$;
COMMENT ON FUNCTION idgen_internal.plan_index_obstacles IS
    'Internal: the indexes that cannot be rebuilt';

CREATE FUNCTION idgen_internal.plan_expression_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql VOLATILE PARALLEL UNSAFE AS $$
    SELECT catalog, object, 0, 'relies on the old type: ' || error
    FROM (
        SELECT catalog, object, idgen_internal.plan_expression_error(job, t, expression)
        FROM idgen_internal.plan_tables(job) AS t,
        LATERAL (
            SELECT 'pg_constraint'::regclass, oid, conbin FROM pg_constraint WHERE conrelid = t
            UNION ALL
            SELECT 'pg_class', indexrelid, indexprs FROM pg_index WHERE indrelid = t
            UNION ALL
            SELECT 'pg_class', indexrelid, indpred FROM pg_index WHERE indrelid = t
        ) AS e (catalog, object, expression)
        WHERE expression IS NOT NULL
        UNION ALL
        SELECT 'pg_class', view::oid, error FROM idgen_internal.plan_view_errors(job)
    ) AS probed (catalog, object, error)
    WHERE error IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_expression_obstacles IS
    'Internal: the checks, indexes and views that rely on the old type';

-- A partitioned table that is made anew gets back its constraints, indexes, defaults, partitions
-- and serial sequences. A view gets back nothing but other views.
CREATE FUNCTION idgen_internal.plan_remake_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH views AS MATERIALIZED (SELECT view FROM idgen_internal.plan_views(job))
    SELECT obstacle.*
    FROM (TABLE views UNION ALL SELECT tbl FROM idgen_internal.plan_parents(job)) AS remade (rel)
    JOIN pg_class AS v ON v.oid = rel JOIN pg_type AS t ON t.oid = v.reltype,
    LATERAL (
        SELECT CASE WHEN r.rulename = '_RETURN' THEN 'pg_class' ELSE d.classid::regclass END,
               CASE WHEN r.rulename = '_RETURN' THEN r.ev_class ELSE d.objid END,
               d.objsubid, format('depends on %s, which has to be made anew', rel)
        FROM pg_depend AS d
        LEFT JOIN pg_rewrite AS r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
        WHERE (d.refclassid, d.refobjid) IN (
                ('pg_class'::regclass, v.oid), ('pg_type'::regclass, t.oid),
                ('pg_type'::regclass, t.typarray))
            AND d.deptype <> 'i'
            AND (r.rulename = '_RETURN' AND r.ev_class IN (SELECT view FROM views)) IS NOT TRUE
            AND NOT (d.classid = 'pg_class'::regclass AND d.objid IN (SELECT view FROM views))
            AND NOT (v.relkind = 'p' AND d.refobjid = v.oid
                     AND d.classid = ANY ('{pg_class, pg_constraint, pg_attrdef}'::regclass[]))
        UNION ALL
        SELECT 'pg_class', v.oid, attnum,
            'is an identity column of a table that has to be made anew'
        FROM pg_attribute
        WHERE attrelid = v.oid AND attidentity <> '' AND NOT v.relispartition
            AND (attrelid, attnum) <> ((job.key).tbl, (job.key).attnum)
        UNION ALL
        SELECT 'pg_class', v.oid, 0, 'has row security, a replica identity or an access method set'
        WHERE v.relkind = 'p' AND (v.relrowsecurity OR v.relreplident <> 'd' OR v.relam <> 0)
        UNION ALL
        SELECT 'pg_class', v.oid, 0,
            format('has a grant made by %s, not by its owner', grantor::regrole)
        FROM (SELECT v.relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = v.oid)
            AS lists (acl), aclexplode(acl)
        WHERE grantor <> v.relowner
        UNION ALL
        SELECT 'pg_class', v.oid, 0, 'has a security label'
        FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = v.oid
        UNION ALL
        SELECT 'pg_class', v.oid, 0, 'is temporary' WHERE v.relpersistence = 't'
        UNION ALL
        SELECT 'pg_class', v.oid, 0, 'is in a schema where its owner cannot create it again'
        WHERE NOT has_schema_privilege(v.relowner, v.relnamespace, 'CREATE')
            AND NOT current_setting('is_superuser')::boolean
    ) AS obstacle
$$;
COMMENT ON FUNCTION idgen_internal.plan_remake_obstacles IS
    'Internal: what stops a relation from being dropped and created again';

CREATE FUNCTION idgen_internal.plan_owner_obstacles(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_obstacle LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, c.oid, 0, reason
    FROM pg_class AS c,
    LATERAL (
        SELECT format('belongs to %s, and %I cannot alter it', c.relowner::regrole, current_user)
        WHERE NOT pg_has_role(c.relowner, 'USAGE')
        UNION ALL
        SELECT 'belongs to an extension' FROM pg_depend
        WHERE (classid, objid, deptype) = ('pg_class'::regclass, c.oid, 'e')
    ) AS reasons (reason)
    WHERE c.oid IN (
        SELECT member::oid FROM idgen_internal.plan_tree((job.key).tbl)
        UNION SELECT idgen_internal.plan_tables(job)
        UNION SELECT view::oid FROM idgen_internal.plan_views(job)
        UNION SELECT conrelid FROM pg_constraint
              WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job)))
    UNION ALL
    SELECT 'pg_database', oid, 0, format('does not let %I create temporary tables', current_user)
    FROM pg_database
    WHERE datname = current_database() AND NOT has_database_privilege(oid, 'TEMPORARY')
        AND (job.method = 'rekey' OR EXISTS (SELECT FROM idgen_internal.plan_parents(job)))
$$;
COMMENT ON FUNCTION idgen_internal.plan_owner_obstacles IS
    'Internal: what the caller has no right to do';

CREATE FUNCTION idgen_internal.plan_refuse_obstacles(job idgen_internal.plan_job) RETURNS void
    LANGUAGE plpgsql VOLATILE PARALLEL UNSAFE AS $$
DECLARE
    problems constant text[] := ARRAY(
        SELECT DISTINCT (pg_describe_object(catalog, object, attnum) || ' ' || reason) COLLATE "C"
        FROM (
            SELECT * FROM idgen_internal.plan_owner_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_table_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_column_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_key_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_constraint_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_dependent_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_index_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_expression_obstacles(job)
            UNION ALL SELECT * FROM idgen_internal.plan_remake_obstacles(job)
        ) AS obstacles
        ORDER BY 1);
BEGIN
    IF cardinality(problems) > 0 THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot migrate %s.%I: %s', (job.key).tbl, (job.key).col, problems[1]),
            DETAIL = E'In the way:\n' || array_to_string(problems, E'\n'),
            HINT = 'Drop or change these, plan again, and put them back once the plan has run.';
    END IF;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_refuse_obstacles IS
    'Internal: refuses a migration, naming all that is in its way';
