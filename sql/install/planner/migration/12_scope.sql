-- What a migration touches: the columns that change, and what has to make way for that.

-- Returns the tag of the online migration that made an object, or NULL.
CREATE FUNCTION idgen_plan.tag_of(name name) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT substring(name::text FROM 'idgen_[0-9a-f]{6}$')
$$;

-- Returns a name for something that an online migration makes. A name that has to be cut gets a
-- hash, so that it stays distinct.
CREATE FUNCTION idgen_plan.tagged_name(tag text, base text) RETURNS name
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE WHEN whole::name::text = whole THEN whole
        ELSE idgen_plan.truncated_name(base, concat('_', left(md5(base), 6), '_', tag)) END
    FROM concat(base, '_', tag) AS whole
$$;

-- Returns whether a type is one of the integers.
CREATE FUNCTION idgen_plan.is_integer(type regtype) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT type = ANY ('{smallint, integer, bigint}'::regtype[])
$$;

-- Returns the method that takes a type to a kind, or NULL if there is none.
CREATE FUNCTION idgen_plan.migration_method(type regtype, kind idgen_plan.kind) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE
        WHEN idgen_plan.is_integer(type) THEN
            CASE WHEN kind.rekeyer IS NULL THEN 'widen' ELSE 'rekey' END
        WHEN type = kind.type THEN 'keep'
        WHEN type = ANY (kind.converts) THEN 'convert'
    END
$$;

-- Returns the one of some methods that changes the most.
CREATE FUNCTION idgen_plan.chief_method(methods text[]) RETURNS text
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT ('{rekey, convert, widen, keep}'::text[])[
        min(array_position('{rekey, convert, widen, keep}', method))]
    FROM unnest(methods) AS method
$$;

-- Returns a type and, if it is a domain, the types under it.
CREATE FUNCTION idgen_plan.type_and_bases(type regtype) RETURNS SETOF regtype
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
    WITH RECURSIVE layers (layer) AS (
        SELECT type
        UNION ALL
        SELECT typbasetype::regtype FROM layers JOIN pg_type ON oid = layer AND typtype = 'd'
    )
    TABLE layers
$$;

-- Returns a column by its name.
CREATE FUNCTION idgen_plan.column_of(tbl regclass, col name)
    RETURNS idgen_plan.table_column LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT tbl, attname, attnum, atttypid::regtype, layer
    FROM pg_attribute, idgen_plan.type_and_bases(atttypid) AS layer, pg_type AS t
    WHERE attrelid = tbl AND attname = col AND attnum > 0 AND t.oid = layer AND typtype <> 'd'
$$;

-- Returns each pair of columns in a foreign key. The copies of a foreign key that the server keeps
-- for partitions are left out. Midway through an online swap one may reference a shadow, which
-- counts as its column.
CREATE FUNCTION idgen_plan.foreign_key_columns()
    RETURNS TABLE (fk oid, child regclass, child_att smallint, parent regclass, parent_att smallint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT oid, conrelid::regclass, child_att, confrelid::regclass, coalesce(
        CASE WHEN tag IS NOT NULL THEN (
            SELECT min(attnum) FROM pg_attribute
            WHERE attrelid = confrelid AND idgen_plan.tagged_name(tag, attname) = p.attname) END,
        parent_att)
    FROM pg_constraint, unnest(conkey, confkey) AS pair (child_att, parent_att),
         pg_attribute AS p, idgen_plan.tag_of(p.attname) AS tag
    WHERE contype = 'f' AND conparentid = 0 AND (p.attrelid, p.attnum) = (confrelid, parent_att)
$$;

-- Returns a job, with all that follows from its keys and its links.
CREATE FUNCTION idgen_plan.with_scope(job idgen_plan.job)
    RETURNS idgen_plan.job LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    SELECT idgen_plan.chief_method(array_agg(method)), count(*) FILTER (WHERE sets_default) > 0
    INTO job.method, job.sets_default FROM unnest(job.keys);
    job.related := ARRAY(SELECT idgen_plan.linked_columns(job));
    job.columns := ARRAY(SELECT c FROM unnest(job.related) AS c WHERE method IS NOT NULL);
    job.keeps_values := NOT EXISTS (
        SELECT FROM unnest(job.columns)
        WHERE method = 'rekey' OR (method = 'convert' AND element <> 'uuid'::regtype));
    job.sequences := ARRAY(SELECT idgen_plan.narrow_sequences(job));
    job.views := idgen_plan.dependent_views(
        job.columns, ARRAY(SELECT p.tbl FROM idgen_plan.changed_parents(job) AS p));
    RETURN job;
END
$$;

-- Returns whether any of a job's work is left.
CREATE FUNCTION idgen_plan.has_work(job idgen_plan.job) RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT job.sets_default OR cardinality(job.columns) + cardinality(job.sequences) > 0
$$;

-- Returns the tables that change.
CREATE FUNCTION idgen_plan.changed_tables(job idgen_plan.job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT tbl::oid FROM unnest(job.columns)
$$;

-- Returns the columns that change besides the keys themselves.
CREATE FUNCTION idgen_plan.changed_references(job idgen_plan.job)
    RETURNS SETOF idgen_plan.linked_column LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM unnest(job.columns) WHERE NOT is_key
$$;

-- Returns the keys that get new values.
CREATE FUNCTION idgen_plan.replaced_keys(job idgen_plan.job)
    RETURNS SETOF idgen_plan.key LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM unnest(job.keys) WHERE method = 'rekey'
$$;

-- Returns the tables whose partition key changes type.
CREATE FUNCTION idgen_plan.changed_parents(job idgen_plan.job)
    RETURNS TABLE (tbl regclass, strategy "char") LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT c.tbl, partstrat
    FROM unnest(job.columns) AS c
    JOIN pg_partitioned_table ON partrelid = c.tbl AND c.attnum = ANY (partattrs)
    WHERE partexprs IS NULL
$$;

-- Returns the tables whose rows change partition. New values hash to other partitions, so the rows
-- leave and come back through the root. They wait in an ordinary table, which would outlive a
-- session that broke off.
CREATE FUNCTION idgen_plan.repartitioned_tables(job idgen_plan.job)
    RETURNS TABLE (root regclass, holder text) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT root, idgen_plan.free_name(root, '_moving_' || root::oid, 1::bigint)
    FROM (SELECT DISTINCT pg_partition_root(tbl) FROM idgen_plan.changed_parents(job)
          WHERE NOT job.keeps_values) AS roots (root)
$$;

-- Returns the foreign keys to drop and add again. A blocking migration detaches partitions, which
-- takes all of their table's foreign keys away. A foreign key also goes with its unique index,
-- which may only INCLUDE a changing column. The swap of one table also takes those that it can
-- point at another's shadows.
CREATE FUNCTION idgen_plan.changed_foreign_keys(job idgen_plan.job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT fk
    FROM (SELECT oid, conrelid::regclass, confrelid::regclass, conkey, conindid FROM pg_constraint
          WHERE contype = 'f' AND conparentid = 0
              AND (conrelid IN (SELECT tbl::oid FROM unnest(job.links))
                   OR confrelid IN (SELECT tbl::oid FROM unnest(job.links)))
    ) AS k (fk, child, parent)
    JOIN pg_index ON indexrelid = conindid, unnest(conkey) AS child_att, unnest(indkey) AS indexed
    WHERE (child, child_att) IN (SELECT tbl, attnum FROM unnest(job.columns))
        OR (parent, indexed) IN (SELECT tbl, attnum FROM unnest(job.columns))
        OR child IN (SELECT tbl FROM unnest(job.links)) AND (parent, indexed) IN (
            SELECT tbl, attnum FROM unnest(job.pending)
            JOIN pg_class ON oid = tbl AND relkind = 'r')
        OR job.tag IS NULL AND ARRAY[child, parent] && ARRAY(
            SELECT tbl FROM unnest(job.columns) JOIN pg_partitioned_table ON partrelid = tbl)
$$;

-- Returns the tables that change, and both ends of each foreign key that does.
CREATE FUNCTION idgen_plan.linked_tables(job idgen_plan.job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.changed_tables(job)
    UNION
    SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint
    WHERE oid IN (SELECT idgen_plan.changed_foreign_keys(job))
$$;
