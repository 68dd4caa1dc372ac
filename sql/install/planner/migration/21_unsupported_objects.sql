-- What a migration cannot carry over. Each function lists objects, with the reason.

-- An object that stops a migration.
CREATE TYPE idgen_plan.unsupported_object AS (
    catalog regclass, object oid, attnum integer, reason text);

-- Returns what stops a table from changing.
CREATE FUNCTION idgen_plan.unsupported_tables(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT unsupported.*
    FROM idgen_plan.changed_tables(job) AS t JOIN pg_class AS c ON c.oid = t,
    LATERAL (
        SELECT 'pg_class'::regclass, indexrelid, 0, 'is not valid'
        FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid
        WHERE indrelid = t AND NOT indisvalid AND idgen_plan.tag_of(i.relname) IS NULL
        UNION ALL
        SELECT 'pg_class', t, 0,
               format('is in an online migration of the key of %s, which must be finished or '
                      'undone first', min(s.tbl::text))
        FROM pg_trigger JOIN pg_proc AS f ON f.oid = tgfoid, idgen_plan.tag_of(tgname) AS tag,
             idgen_plan.saved_states(tag, proowner::regrole) AS s
        WHERE tgrelid = t AND tag <> coalesce(job.tag, '')
        GROUP BY tag
        UNION ALL
        SELECT 'pg_class', t, 0, 'is a foreign table' WHERE c.relkind = 'f'
        UNION ALL
        SELECT 'pg_class', t, 0, 'takes its columns from a type' WHERE c.reloftype <> 0
        UNION ALL
        SELECT 'pg_class', objid, objsubid, format('holds whole rows of %s', t::regclass)
        FROM pg_type AS row_type
        JOIN pg_depend ON refclassid = row_type.tableoid AND refobjid IN (row_type.oid, typarray)
        JOIN pg_class AS holder ON (holder.tableoid, holder.oid) = (classid, objid)
        WHERE row_type.oid = c.reltype AND holder.relkind <> 'v' AND holder.oid <> ALL (job.views)
    ) AS unsupported
$$;

-- Returns the tables whose rows are on other servers.
CREATE FUNCTION idgen_plan.citus_tables(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    IF to_regclass('pg_catalog.pg_dist_partition') IS NOT NULL THEN
        RETURN QUERY SELECT 'pg_class'::regclass, logicalrelid::oid, 0, 'is a Citus table'::text
        FROM pg_dist_partition WHERE logicalrelid IN (SELECT idgen_plan.altered_relations(job));
    END IF;
END
$$;

-- Returns what stops a column from changing type.
CREATE FUNCTION idgen_plan.unsupported_columns(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, c.tbl::oid, c.attnum::integer, reason
    FROM unnest(job.columns) AS c
    JOIN pg_attribute AS a ON a.attrelid = c.tbl AND a.attnum = c.attnum,
    LATERAL (
        SELECT 'is inherited from several tables' WHERE a.attinhcount > 1
        UNION ALL
        SELECT 'is generated' WHERE a.attgenerated <> ''
        UNION ALL
        SELECT 'is in a partition key whose bounds would lose their meaning'
        FROM pg_depend
        WHERE (classid, objid, objsubid) = ('pg_class'::regclass, c.tbl, c.attnum)
            AND (refobjid, refobjsubid, deptype) = (c.tbl, 0, 'i')
            AND c.tbl NOT IN (SELECT tbl FROM idgen_plan.changed_parents(job)
                              WHERE job.keeps_values OR strategy = 'h')
    ) AS reasons (reason)
    UNION ALL
    SELECT users.*, format('uses sequence %s, which goes with the identity', i.objid::regclass)
    FROM pg_depend AS i,
    LATERAL (
        SELECT classid, objid, objsubid FROM pg_depend
        WHERE (refclassid, refobjid, deptype) = (i.classid, i.objid, 'n')
        UNION
        SELECT tableoid, oid, 0 FROM pg_attrdef WHERE i.objid::regclass IN (
            SELECT idgen_plan.sequences_in(tableoid, oid, pg_get_expr(adbin, adrelid)))
    ) AS users
    WHERE (i.refclassid, i.deptype) = ('pg_class'::regclass, 'i') AND (i.refobjid, i.refobjsubid)
        IN (SELECT tbl::oid, attnum FROM unnest(job.related) WHERE loses_default
            UNION ALL
            SELECT attrelid, attnum FROM idgen_plan.kept_identities(job)
            JOIN pg_attribute ON (attrelid, attname) = (tbl, col))
    UNION ALL
    SELECT 'pg_class', c.tbl, c.attnum, 'has a default of the old type'
    FROM unnest(job.columns) AS c
    JOIN pg_attribute AS a ON a.attrelid = c.tbl AND a.attnum = c.attnum
    WHERE NOT loses_default
        AND (NOT stays_text OR idgen_plan.column_default(c.tbl, c.col) ~ '^\W*\d+\W')
        AND CASE WHEN a.atthasdef OR a.attidentity <> '' THEN method <> 'widen'
            AND (c.tbl, c.col) NOT IN (SELECT tbl, col FROM idgen_plan.constant_defaults(job))
        ELSE (SELECT typdefault IS NOT NULL FROM pg_type WHERE oid = c.type) END
    UNION ALL
    SELECT 'pg_class', view, attnum, 'has a default of the old type'
    FROM idgen_plan.view_defaults(job) WHERE expression IS NULL
$$;

-- Returns what stops the change of a partition key.
CREATE FUNCTION idgen_plan.unsupported_for_repartition(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH moving AS MATERIALIZED (
        SELECT member, depth
        FROM idgen_plan.repartitioned_tables(job), idgen_plan.partition_tree(root)
    )
    SELECT 'pg_constraint'::regclass, oid, 0, 'is not valid, and its table has to be made anew'
    FROM pg_constraint
    WHERE NOT convalidated AND contype <> 'f' AND conrelid IN (
        SELECT member FROM moving UNION SELECT tbl FROM idgen_plan.changed_parents(job))
    UNION ALL
    SELECT 'pg_rewrite', oid, 0, 'would fire for the rows that move'
    FROM pg_rewrite WHERE ev_class IN (SELECT member FROM moving WHERE depth = 0)
    UNION ALL
    SELECT 'pg_constraint', oid, 0, 'involves a single partition, whose rows will move'
    FROM pg_constraint
    WHERE contype = 'f' AND conparentid = 0
        AND ARRAY[conrelid, confrelid] && ARRAY(SELECT member::oid FROM moving WHERE depth > 0)
$$;

-- Returns what depends on a change and is not of a kind known to survive it. What is part of a
-- recreated relation, such as an index, comes back with it.
CREATE FUNCTION idgen_plan.unsupported_dependents(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT catalog, object, d.attnum,
           CASE WHEN col IS NULL THEN format('depends on %s, which has to be made anew', rel)
               ELSE format('depends on column %I of %s', col, rel) END
    FROM idgen_plan.dependents(job) AS d
    WHERE CASE catalog
        WHEN 'pg_trigger'::regclass THEN true
        WHEN 'pg_policy'::regclass THEN true
        WHEN 'pg_publication_rel'::regclass THEN true
        WHEN 'pg_statistic_ext'::regclass THEN true
        WHEN 'pg_constraint'::regclass THEN col IS NOT NULL
            OR (SELECT rel IN (conrelid, confrelid) FROM pg_constraint WHERE oid = object)
        WHEN 'pg_class'::regclass THEN object = ANY (job.views) OR (
            SELECT relkind IN ('i', 'I') OR (relkind = 'S' AND rel <> ALL (job.views))
                OR (relispartition AND d.attnum = 0)
                -- On 14 a generated column depends on its own table.
                OR (oid = rel AND col IS NULL)
            FROM pg_class WHERE oid = object)
        WHEN 'pg_attrdef'::regclass THEN (
            SELECT adrelid = rel AND coalesce(col = attname, true)
            FROM pg_attrdef JOIN pg_attribute AS a ON (attrelid, a.attnum) = (adrelid, adnum)
            WHERE oid = object)
        WHEN 'pg_proc'::regclass THEN rel = ANY (job.views)
            AND (SELECT prosqlbody IS NULL FROM pg_proc WHERE oid = object)
        WHEN 'pg_rewrite'::regclass THEN (
            SELECT rulename = '_RETURN' AND ev_class = ANY (job.views)
            FROM pg_rewrite WHERE oid = object)
    END IS NOT TRUE
$$;

-- Returns what stops a relation from being dropped and created again.
CREATE FUNCTION idgen_plan.unsupported_for_recreate(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_class'::regclass, v.oid, unsupported.*
    FROM (SELECT idgen_plan.recreated_relations(job)
          UNION ALL SELECT sequence FROM idgen_plan.kept_identities(job)) AS recreated (rel)
    JOIN pg_class AS v ON v.oid = rel,
    LATERAL (
        SELECT 0, format('does not give %I the SELECT privilege', current_user)
        WHERE v.relkind = 'S' AND NOT has_table_privilege(v.oid, 'SELECT')
        UNION ALL
        SELECT 0, format('has a grant made by %s, not by its owner', grantor::regrole)
        FROM (SELECT v.relacl UNION ALL SELECT attacl FROM pg_attribute WHERE attrelid = v.oid)
            AS lists (acl), aclexplode(acl)
        WHERE grantor <> v.relowner
        UNION ALL
        SELECT 0, 'has a security label'
        FROM pg_seclabel WHERE classoid = 'pg_class'::regclass AND objoid = v.oid
        UNION ALL
        SELECT 0, 'is temporary' WHERE v.relpersistence = 't'
    ) AS unsupported
$$;
