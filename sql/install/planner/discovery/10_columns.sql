-- The columns that are keys, and those that could hold one. 40_guesses.sql has the algorithm.

-- A column of a user's table, but for one that is inherited.
CREATE TYPE idgen_plan.user_column AS (
    tbl regclass, col name, attnum smallint, base regtype, element regtype, schema oid,
    -- Its name and its table's, in snake case.
    words text, table_words text,
    -- Whether a sequence or a generator makes its values. For a primary key, any function is one.
    is_generated boolean,
    -- Whether it tells its table's rows apart, as far as the catalog shows.
    names_rows boolean,
    has_foreign_key boolean,
    -- How many foreign keys reference it.
    referenced bigint,
    -- Whether it could take new keys: it is stored here, is not numeric, and no check lists its
    -- values.
    can_follow boolean
);

-- Returns a name in lower case, with nothing but underscores between its words.
CREATE FUNCTION idgen_plan.snake_case(name text) RETURNS text
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT lower(regexp_replace(regexp_replace(name, '([[:lower:]\d])([[:upper:]])', '\1_\2', 'g'),
                                '\W', '_', 'g'))
$$;

-- Returns the columns of the users' tables. It prints no expression for its table, which would wait
-- for any lock on that.
CREATE FUNCTION idgen_plan.user_columns() RETURNS idgen_plan.user_column[]
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH tables AS MATERIALIZED (
        SELECT t.oid, relnamespace, relkind, idgen_plan.snake_case(relname) AS table_words, conkey
        FROM pg_class AS t LEFT JOIN pg_constraint ON (conrelid, contype) = (t.oid, 'p')
        WHERE relkind IN ('r', 'p', 'f') AND NOT relispartition
            AND idgen_plan.is_user_object(t.tableoid, t.oid, relnamespace)
            AND idgen_plan.tag_of(relname) IS NULL
    ), columns AS MATERIALIZED (
        SELECT t.*, attname, attnum, atttypid, attidentity, attgenerated,
               coalesce(attnum = ANY (conkey), false) AS in_primary_key,
               idgen_plan.snake_case(attname) AS words
        FROM tables AS t JOIN pg_attribute ON attrelid = oid
        WHERE attnum > 0 AND NOT attisdropped AND attinhcount = 0
            AND idgen_plan.tag_of(attname) IS NULL
    ), types AS MATERIALIZED (
        SELECT atttypid, base, idgen_plan.element_type(base) AS element
        FROM (SELECT DISTINCT atttypid FROM columns) AS used,
             idgen_plan.type_and_bases(atttypid) AS base
        JOIN pg_type ON oid = base AND typtype <> 'd'
    ), foreign_keys AS MATERIALIZED (
        SELECT * FROM idgen_plan.foreign_key_columns()
    )
    SELECT array_agg(ROW(
        oid, attname, attnum, base, element, relnamespace, words, table_words, is_generated,
        is_generated AND (in_primary_key OR conkey IS NULL) OR conkey = ARRAY[attnum] IS TRUE
            OR in_primary_key AND words = 'id',
        (oid, attname) IN (
            SELECT coalesce(pg_partition_root(child), child)::oid, attname FROM foreign_keys
            JOIN pg_attribute ON (attrelid, attnum) = (child, child_att)),
        coalesce(referenced, 0),
        relkind <> 'f' AND attgenerated = '' AND element <> 'numeric'::regtype
        AND (oid, attnum) NOT IN (
            SELECT conrelid, k.conkey[1] FROM pg_constraint AS k
            WHERE contype = 'c' AND conrelid <> 0 AND cardinality(k.conkey) = 1
                AND conbin::text ~ '^\{SCALARARRAYOPEXPR [^{]*:useOr true')
    )::idgen_plan.user_column)
    FROM columns JOIN types USING (atttypid)
    LEFT JOIN (SELECT parent::oid AS oid, parent_att AS attnum, count(*) AS referenced
               FROM foreign_keys GROUP BY 1, 2) AS uses USING (oid, attnum),
    LATERAL (
        SELECT attidentity <> '' OR EXISTS (
            SELECT FROM pg_attrdef
            WHERE (adrelid, adnum) = (columns.oid, attnum) AND CASE WHEN attgenerated = ''
                THEN pg_get_expr(adbin, 0) ~ CASE WHEN conkey = ARRAY[attnum] THEN '\w\('
                    ELSE '\m(nextval|idgen_(snowflake|ulid)|gen_random_uuid|\w*uuid\w*v\d\w*)\(' END
                END)
        OFFSET 0) AS made (is_generated)
$$;
