-- What depends on the columns that change, or on the relations that have to be recreated.

-- Returns the columns that each view uses. A view over a function that returns a table's rows uses
-- every column. PostgreSQL 14 omits that. A view also uses the views whose rows its functions take
-- or return, because those functions go with them.
CREATE FUNCTION idgen_plan.view_dependencies() RETURNS TABLE (view oid, used oid, attnum integer)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT v.oid, used, attnum
    FROM pg_class AS v
    JOIN pg_rewrite AS r ON r.ev_class = v.oid AND r.rulename = '_RETURN'
    JOIN pg_depend AS d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid,
    LATERAL (
        SELECT d.refobjid, d.refobjsubid WHERE d.refclassid = 'pg_class'::regclass
        UNION ALL
        SELECT attrelid, attnum
        FROM pg_proc AS f JOIN pg_type AS t ON t.oid = prorettype
        JOIN pg_attribute ON attrelid = typrelid
        WHERE d.refclassid = 'pg_proc'::regclass AND f.oid = d.refobjid
        UNION ALL
        SELECT other.oid, 0
        FROM pg_depend AS f JOIN pg_type AS t ON (t.tableoid, t.oid) = (f.refclassid, f.refobjid)
        JOIN pg_type AS e ON e.oid = CASE t.typelem WHEN 0 THEN t.oid ELSE t.typelem END
        JOIN pg_class AS other ON other.oid = e.typrelid AND other.relkind IN ('v', 'm')
        WHERE d.refclassid = 'pg_proc'::regclass
            AND (f.classid, f.objid) = (d.refclassid, d.refobjid)
    ) AS uses (used, attnum)
    WHERE used <> v.oid
$$;

-- Returns the views that lead to some columns or tables, each after those that it uses.
CREATE FUNCTION idgen_plan.dependent_views(columns idgen_plan.linked_column[], tables regclass[])
    RETURNS regclass[] LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE uses AS MATERIALIZED (
        SELECT * FROM idgen_plan.view_dependencies()
    ), found (view, depth) AS (
        SELECT view, 1 FROM uses
        WHERE (used, attnum) IN (SELECT tbl::oid, attnum FROM unnest(columns))
            OR used = ANY (tables)
        UNION
        -- The limit ends the search if views refer to each other in a circle.
        SELECT uses.view, depth + 1 FROM found JOIN uses ON used = found.view WHERE depth < 1000
    )
    SELECT ARRAY(SELECT found.view::regclass FROM found GROUP BY 1 ORDER BY max(depth), 1)
$$;

-- Returns the relations to drop and create again.
CREATE FUNCTION idgen_plan.recreated_relations(job idgen_plan.job) RETURNS SETOF regclass
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT unnest(job.views) UNION ALL SELECT tbl FROM idgen_plan.changed_parents(job)
$$;

-- Returns the objects that depend on what a migration changes. Each object depends on column `col`
-- of `rel`, or on a recreated relation if `col` is NULL.
CREATE FUNCTION idgen_plan.dependents(job idgen_plan.job)
    RETURNS TABLE (catalog regclass, object oid, attnum integer, rel regclass, col name)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT classid::regclass, objid, objsubid, c.tbl, c.col
    FROM unnest(job.columns) AS c
    JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, c.tbl, c.attnum)
    UNION
    SELECT classid::regclass, objid, objsubid, rel, NULL
    FROM idgen_plan.recreated_relations(job) AS rel JOIN pg_class AS c ON c.oid = rel
    JOIN pg_type AS t ON t.oid = c.reltype,
    LATERAL (VALUES (c.tableoid, c.oid), (t.tableoid, t.oid), (t.tableoid, t.typarray))
        AS used (catalog, object)
    JOIN pg_depend ON (refclassid, refobjid) = (used.catalog, used.object)
    WHERE deptype <> 'i'
$$;

-- Returns the dependents that are in one catalog.
CREATE FUNCTION idgen_plan.dependents_in(job idgen_plan.job, catalog regclass)
    RETURNS SETOF oid LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT object FROM idgen_plan.dependents(job) AS d WHERE d.catalog = $2
$$;

-- Returns an object as its user knows it. The catalog records a view's dependencies under its rule.
CREATE FUNCTION idgen_plan.describe_object(catalog regclass, object oid, attnum integer)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(
        (SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite
         WHERE (tableoid, oid, rulename) = (catalog, object, '_RETURN')),
        pg_describe_object(catalog, object, attnum))
$$;

-- Returns the tables, views and sequences that a migration alters in any way.
CREATE FUNCTION idgen_plan.altered_relations(job idgen_plan.job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT tbl::oid FROM unnest(job.related) WHERE loses_default
    UNION SELECT unnest(job.sequences)
    UNION SELECT idgen_plan.changed_tables(job)
    UNION SELECT unnest(job.views)::oid
    UNION SELECT conrelid FROM pg_constraint
          WHERE oid IN (SELECT idgen_plan.changed_foreign_keys(job))
    UNION SELECT tgrelid FROM pg_trigger WHERE oid IN (SELECT idgen_plan.recreated_triggers(job))
    UNION SELECT polrelid FROM pg_policy
          WHERE oid IN (SELECT idgen_plan.dependents_in(job, 'pg_policy'))
$$;
