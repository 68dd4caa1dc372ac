-- What a planner knows of a migration. 40_steps.sql has the algorithm.

-- A column. The base is the type under any domains.
CREATE TYPE idgen_plan.table_column AS (
    tbl regclass, col name, attnum smallint, type regtype, base regtype);

-- A key of a spec.
CREATE TYPE idgen_plan.key AS (
    tbl regclass, col name, attnum smallint, type regtype, base regtype,
    -- Its place in the spec.
    number integer,
    -- widen keeps integer values, rekey replaces them, convert casts them, keep does nothing.
    method text,
    -- Whether it gets a new default.
    sets_default boolean,
    created_at name,
    -- Online: what sets the names of its scaffolding apart from those of other keys. One has none.
    label integer
);

-- A *link* says that a column holds the key of that number: in every row, or in those that meet
-- the conditions. is_key is true of the key's own column, also in a partition or a child table.
CREATE TYPE idgen_plan.link AS (
    tbl regclass, col name, key integer, conditions jsonb, is_key boolean);

-- A column that has links, and what becomes of it.
CREATE TYPE idgen_plan.linked_column AS (
    tbl regclass, col name, attnum smallint, type regtype, base regtype,
    -- The base type of an array's elements. For any other column, its own base.
    element regtype,
    new_type regtype,
    -- Whether it goes on holding keys as text.
    stays_text boolean,
    -- The method of its key. NULL if the column stays as it is.
    method text,
    is_key boolean,
    loses_default boolean
);

-- What the probe of a view found: why it does not fit, or the casts that its NULLs need to fit.
CREATE TYPE idgen_plan.view_fit AS (error text, null_casts text[]);

-- The types that a relation will have, by column number. They are NULL for a view that could not be
-- probed, or does not fit.
CREATE TYPE idgen_plan.row_type AS (rel regclass, types regtype[], fit idgen_plan.view_fit);

-- Something to check, and how to mend it.
CREATE TYPE idgen_plan.warning AS (message text, hint text);

-- One migration: its spec, and all that it changes.
CREATE TYPE idgen_plan.job AS (
    spec jsonb,
    kind idgen_plan.kind,
    keys idgen_plan.key[],
    -- The method that changes the most, among those of the keys.
    method text,
    -- Whether any key gets a new default.
    sets_default boolean,
    -- A value that is widened, or goes from uuid to ulid, keeps its hash and its place in a range.
    keeps_values boolean,
    -- The links that the spec lists as references, and all links.
    declared idgen_plan.link[],
    links idgen_plan.link[],
    -- The keys and all that references them, partitions included, and those of them that change.
    related idgen_plan.linked_column[],
    columns idgen_plan.linked_column[],
    -- The sequences that go on making keys, and have to be widened.
    sequences regclass[],
    -- The views to drop and create again, each after those that it uses.
    views regclass[],
    -- One for each table that changes, and one for each of those views. Probing takes locks, so
    -- these are added once the steps are wanted.
    row_types idgen_plan.row_type[],
    -- What check_references() gave, if that has run already.
    reference_warnings idgen_plan.warning[],
    -- NULL unless the migration is online. Then it ends the name of all that is made for the work.
    tag text,
    -- Online: who owns the keys, and the schema for the migration's own tables and functions.
    owner regrole,
    schema regnamespace,
    -- Online: the tables whose backfill is complete, but has to be done again.
    stale regclass[],
    -- Online, in the swap of one table: the columns of other tables that have yet to change.
    pending idgen_plan.linked_column[]
);
