-- What a migration touches: the columns that change type, and what has to make way for that.
-- 40_steps.sql has the algorithm.

-- A column in a migration. The base is the type under any domains.
CREATE TYPE idgen_plan.table_column AS (
    tbl regclass, col name, attnum smallint, type regtype, base regtype);

-- The types that a relation will have, by column number. They are NULL for a view that could not be
-- probed, and the error says why if the view does not fit.
CREATE TYPE idgen_plan.row_type AS (rel regclass, types regtype[], error text);

-- One migration: its arguments, and all that it changes.
CREATE TYPE idgen_plan.job AS (
    key idgen_plan.table_column,
    kind idgen_plan.kind,
    -- widen keeps integer values, rekey replaces them, convert casts them, keep does nothing.
    method text,
    -- Whether the key gets a new default.
    sets_default boolean,
    -- A value that is widened, or goes from uuid to ulid, keeps its hash and its place in a range.
    keeps_values boolean,
    -- The key and all that references it, partitions included, and those of them that change type.
    related idgen_plan.table_column[],
    columns idgen_plan.table_column[],
    -- The views to drop and create again, each after those that it uses.
    views regclass[],
    -- One for each table that changes, and one for each of those views. Probing takes locks, so
    -- these are added once the steps are wanted.
    row_types idgen_plan.row_type[],
    created_at name,
    -- NULL unless the migration is online. Then it ends the name of all that is made for the work.
    tag text,
    -- Online: the tables whose backfill is complete, but has to be done again.
    stale regclass[]
);

-- Returns the tag of the online migration that made an object, or NULL.
CREATE FUNCTION idgen_plan.tag_of(name name) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT substring(name::text FROM 'idgen_[0-9a-f]{6}$')
$$;

-- Returns the method that takes a type to a kind, or NULL if there is none.
CREATE FUNCTION idgen_plan.migration_method(type regtype, kind idgen_plan.kind) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE
        WHEN type = ANY ('{smallint, integer, bigint}'::regtype[]) THEN
            CASE WHEN kind.rekeyer IS NULL THEN 'widen' ELSE 'rekey' END
        WHEN type = kind.type THEN 'keep'
        WHEN type = ANY (kind.converts) THEN 'convert'
    END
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
-- for partitions are left out.
CREATE FUNCTION idgen_plan.foreign_key_columns()
    RETURNS TABLE (fk oid, child regclass, child_att smallint, parent regclass, parent_att smallint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT oid, conrelid::regclass, child_att, confrelid::regclass, parent_att
    FROM pg_constraint, unnest(conkey, confkey) AS pair (child_att, parent_att)
    WHERE contype = 'f' AND conparentid = 0
$$;

-- Returns a key and every column that leads to it, in partitions too. A column has one type in a
-- whole partitioned table, even if only one partition has the foreign key.
CREATE FUNCTION idgen_plan.related_columns(key idgen_plan.table_column)
    RETURNS SETOF idgen_plan.table_column LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH RECURSIVE related (tbl, col) AS (
        SELECT key.tbl, key.col
        UNION
        SELECT next.*
        FROM related AS f,
        LATERAL (
            SELECT child, c.attname FROM idgen_plan.foreign_key_columns()
            JOIN pg_attribute AS c ON (c.attrelid, c.attnum) = (child, child_att)
            JOIN pg_attribute AS p ON (p.attrelid, p.attnum) = (parent, parent_att)
            WHERE parent = f.tbl AND p.attname = f.col
            UNION ALL
            SELECT unnest(ARRAY[inhrelid, inhparent])::regclass, f.col
            FROM pg_inherits JOIN pg_class AS c ON c.oid = inhrelid AND c.relispartition
            WHERE f.tbl IN (inhrelid, inhparent)
        ) AS next
    )
    SELECT c.* FROM related, idgen_plan.column_of(tbl, col) AS c
$$;

-- Returns the tables that change.
CREATE FUNCTION idgen_plan.changed_tables(job idgen_plan.job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT tbl::oid FROM unnest(job.columns)
$$;

-- Returns whether a column is the key, in its table or in a partition.
CREATE FUNCTION idgen_plan.is_key(job idgen_plan.job, tbl regclass, col name)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT (coalesce(pg_partition_root(tbl), tbl), col) = ((job.key).tbl, (job.key).col)
$$;

-- Returns the columns that change besides the key itself.
CREATE FUNCTION idgen_plan.changed_references(job idgen_plan.job)
    RETURNS SETOF idgen_plan.table_column LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM unnest(job.columns) WHERE NOT idgen_plan.is_key(job, tbl, col)
$$;

-- Returns whether a column changes type.
CREATE FUNCTION idgen_plan.is_changed_column(job idgen_plan.job, tbl oid, attnum integer)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (SELECT FROM unnest(job.columns) AS c WHERE c.tbl = $2 AND c.attnum = $3)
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

-- Returns the foreign keys to drop and add again. Partitions are detached, which takes all of their
-- table's foreign keys away. A foreign key also goes with its unique index, which may only INCLUDE
-- a changing column.
CREATE FUNCTION idgen_plan.changed_foreign_keys(job idgen_plan.job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT fk FROM idgen_plan.foreign_key_columns()
    JOIN pg_constraint ON oid = fk JOIN pg_index ON indexrelid = conindid,
    unnest(indkey) AS indexed
    WHERE (child, child_att) IN (SELECT tbl, attnum FROM unnest(job.columns))
        OR (parent, indexed) IN (SELECT tbl, attnum FROM unnest(job.columns))
        OR ARRAY[child, parent] && ARRAY(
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
