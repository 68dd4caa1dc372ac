-- What a migration touches: the columns that change type, and what has to make way for that.

-- The base is the type under any domains.
CREATE TYPE idgen_internal.plan_column AS (
    tbl regclass, col name, attnum smallint, type regtype, base regtype);
COMMENT ON TYPE idgen_internal.plan_column IS 'Internal: a column in a migration';

-- The types are by column number. They are NULL for a view that could not be probed, and the error
-- says why if the view does not fit.
CREATE TYPE idgen_internal.plan_shape AS (rel regclass, types regtype[], error text);
COMMENT ON TYPE idgen_internal.plan_shape IS 'Internal: the types that a relation will have';

CREATE TYPE idgen_internal.plan_job AS (
    key idgen_internal.plan_column,
    kind idgen_internal.plan_kind,
    -- widen keeps integer values, rekey replaces them, convert casts them, keep does nothing.
    method text,
    -- Whether the key gets a new default.
    swaps boolean,
    -- A value that is widened, or goes from uuid to ulid, keeps its hash and its place in a range.
    keeps_values boolean,
    -- The key and all that references it, partitions included, and those of them that change type.
    family idgen_internal.plan_column[],
    columns idgen_internal.plan_column[],
    -- The views to drop and create again, each after those that it uses.
    views regclass[],
    -- One for each table that changes, and one for each of those views. Probing takes locks, so
    -- these are added once the steps are wanted.
    shapes idgen_internal.plan_shape[],
    created_at name,
    -- NULL unless the migration is online. Then it ends the name of all that is made for the work.
    tag text,
    -- Online: the tables whose backfill is complete, but has to be done again.
    stale regclass[]
);
COMMENT ON TYPE idgen_internal.plan_job IS 'Internal: one migration';

CREATE FUNCTION idgen_internal.plan_tag_of(name name) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT substring(name::text FROM 'idgen_[0-9a-f]{6}$')
$$;
COMMENT ON FUNCTION idgen_internal.plan_tag_of IS
    'Internal: the online migration that made an object, or NULL';

CREATE FUNCTION idgen_internal.plan_method(type regtype, kind idgen_internal.plan_kind) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE
        WHEN type = ANY ('{smallint, integer, bigint}'::regtype[]) THEN
            CASE WHEN kind.rekeyer IS NULL THEN 'widen' ELSE 'rekey' END
        WHEN type = kind.type THEN 'keep'
        WHEN type = ANY (kind.converts) THEN 'convert'
    END
$$;
COMMENT ON FUNCTION idgen_internal.plan_method IS
    'Internal: how a type gets to a kind, or NULL if it cannot';

CREATE FUNCTION idgen_internal.plan_type_layers(type regtype) RETURNS SETOF regtype
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
    WITH RECURSIVE layers (layer) AS (
        SELECT type
        UNION ALL
        SELECT typbasetype::regtype FROM layers JOIN pg_type ON oid = layer AND typtype = 'd'
    )
    TABLE layers
$$;
COMMENT ON FUNCTION idgen_internal.plan_type_layers IS
    'Internal: a type and, if it is a domain, the types under it';

CREATE FUNCTION idgen_internal.plan_column_of(tbl regclass, col name)
    RETURNS idgen_internal.plan_column LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT tbl, attname, attnum, atttypid::regtype, layer
    FROM pg_attribute, idgen_internal.plan_type_layers(atttypid) AS layer, pg_type AS t
    WHERE attrelid = tbl AND attname = col AND attnum > 0 AND t.oid = layer AND typtype <> 'd'
$$;
COMMENT ON FUNCTION idgen_internal.plan_column_of IS 'Internal: a column by its name';

-- The copies of a foreign key that the server keeps for partitions are left out.
CREATE FUNCTION idgen_internal.plan_links()
    RETURNS TABLE (fk oid, child regclass, child_att smallint, parent regclass, parent_att smallint)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT oid, conrelid::regclass, child_att, confrelid::regclass, parent_att
    FROM pg_constraint, unnest(conkey, confkey) AS pair (child_att, parent_att)
    WHERE contype = 'f' AND conparentid = 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_links IS 'Internal: each pair of columns in a foreign key';

-- A column has one type in a whole partitioned table, even if only one partition has the foreign
-- key.
CREATE FUNCTION idgen_internal.plan_family(key idgen_internal.plan_column)
    RETURNS SETOF idgen_internal.plan_column LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH RECURSIVE family (tbl, col) AS (
        SELECT key.tbl, key.col
        UNION
        SELECT next.*
        FROM family AS f,
        LATERAL (
            SELECT child, c.attname FROM idgen_internal.plan_links()
            JOIN pg_attribute AS c ON (c.attrelid, c.attnum) = (child, child_att)
            JOIN pg_attribute AS p ON (p.attrelid, p.attnum) = (parent, parent_att)
            WHERE parent = f.tbl AND p.attname = f.col
            UNION ALL
            SELECT unnest(ARRAY[inhrelid, inhparent])::regclass, f.col
            FROM pg_inherits JOIN pg_class AS c ON c.oid = inhrelid AND c.relispartition
            WHERE f.tbl IN (inhrelid, inhparent)
        ) AS next
    )
    SELECT c.* FROM family, idgen_internal.plan_column_of(tbl, col) AS c
$$;
COMMENT ON FUNCTION idgen_internal.plan_family IS
    'Internal: a key and every column that leads to it, in partitions too';

CREATE FUNCTION idgen_internal.plan_tables(job idgen_internal.plan_job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT tbl::oid FROM unnest(job.columns)
$$;
COMMENT ON FUNCTION idgen_internal.plan_tables IS 'Internal: the tables that change';

CREATE FUNCTION idgen_internal.plan_is_key(job idgen_internal.plan_job, tbl regclass, col name)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT (coalesce(pg_partition_root(tbl), tbl), col) = ((job.key).tbl, (job.key).col)
$$;
COMMENT ON FUNCTION idgen_internal.plan_is_key IS
    'Internal: whether a column is the key, in its table or in a partition';

CREATE FUNCTION idgen_internal.plan_followers(job idgen_internal.plan_job)
    RETURNS SETOF idgen_internal.plan_column LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT * FROM unnest(job.columns) WHERE NOT idgen_internal.plan_is_key(job, tbl, col)
$$;
COMMENT ON FUNCTION idgen_internal.plan_followers IS
    'Internal: the columns that change besides the key itself';

CREATE FUNCTION idgen_internal.plan_changes(job idgen_internal.plan_job, tbl oid, attnum integer)
    RETURNS boolean LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT EXISTS (SELECT FROM unnest(job.columns) AS c WHERE c.tbl = $2 AND c.attnum = $3)
$$;
COMMENT ON FUNCTION idgen_internal.plan_changes IS 'Internal: whether a column changes type';

CREATE FUNCTION idgen_internal.plan_parents(job idgen_internal.plan_job)
    RETURNS TABLE (tbl regclass, strategy "char") LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT c.tbl, partstrat
    FROM unnest(job.columns) AS c
    JOIN pg_partitioned_table ON partrelid = c.tbl AND c.attnum = ANY (partattrs)
    WHERE partexprs IS NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_parents IS
    'Internal: the tables whose partition key changes type';

-- New values hash to other partitions, so the rows leave and come back through the root. They wait
-- in an ordinary table, which would outlive a session that broke off.
CREATE FUNCTION idgen_internal.plan_moves(job idgen_internal.plan_job)
    RETURNS TABLE (root regclass, holder text) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT root, idgen_internal.plan_free_name(root, '_moving_' || root::oid, 1::bigint)
    FROM (SELECT DISTINCT pg_partition_root(tbl) FROM idgen_internal.plan_parents(job)
          WHERE NOT job.keeps_values) AS roots (root)
$$;
COMMENT ON FUNCTION idgen_internal.plan_moves IS 'Internal: the tables whose rows change partition';

-- Partitions are detached, which takes all of their table's foreign keys away. A foreign key also
-- goes with its unique index, which may only INCLUDE a changing column.
CREATE FUNCTION idgen_internal.plan_foreign_keys(job idgen_internal.plan_job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT DISTINCT fk FROM idgen_internal.plan_links()
    JOIN pg_constraint ON oid = fk JOIN pg_index ON indexrelid = conindid,
    unnest(indkey) AS indexed
    WHERE (child, child_att) IN (SELECT tbl, attnum FROM unnest(job.columns))
        OR (parent, indexed) IN (SELECT tbl, attnum FROM unnest(job.columns))
        OR ARRAY[child, parent] && ARRAY(
            SELECT tbl FROM unnest(job.columns) JOIN pg_partitioned_table ON partrelid = tbl)
$$;
COMMENT ON FUNCTION idgen_internal.plan_foreign_keys IS
    'Internal: the foreign keys to drop and add again';

CREATE FUNCTION idgen_internal.plan_linked_tables(job idgen_internal.plan_job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_tables(job)
    UNION
    SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint
    WHERE oid IN (SELECT idgen_internal.plan_foreign_keys(job))
$$;
COMMENT ON FUNCTION idgen_internal.plan_linked_tables IS
    'Internal: the tables that change, and both ends of each foreign key that does';
