-- What stops the swap of an online migration.

-- Returns what would not survive the swap.
CREATE FUNCTION idgen_plan.unsupported_for_swap(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT 'pg_constraint'::regclass, k.oid, 0,
           format('is %s, which cannot be built online',
                  CASE WHEN indisexclusion THEN 'an exclusion constraint' ELSE 'deferrable' END)
    FROM idgen_plan.shadow_indexes(job) AS t JOIN pg_index ON indexrelid = t.index
    JOIN pg_constraint AS k ON k.oid = t.key
    WHERE indisexclusion OR condeferrable
    UNION ALL
    SELECT 'pg_class', c.tbl, c.attnum, reason
    FROM unnest(job.columns) AS c JOIN pg_class AS t ON t.oid = c.tbl
    JOIN pg_attribute AS a ON (attrelid, a.attnum) = (c.tbl, c.attnum),
    LATERAL (
        SELECT format('has a grant made by %s, not by its owner', grantor::regrole)
        FROM aclexplode(attacl) WHERE grantor <> relowner
        UNION ALL
        SELECT 'has a security label' FROM pg_seclabel
        WHERE (classoid, objoid, objsubid) = (t.tableoid, t.oid, c.attnum)
    ) AS reasons (reason)
    UNION ALL
    -- A concurrent build cannot set a search path.
    SELECT 'pg_class', index, 0, 'would compare ULIDs with IS DISTINCT FROM or NULLIF'
    FROM idgen_plan.shadow_indexes(job)
    WHERE (job.kind).name = 'ulid'
        AND definition ~ format('%1$s"? IS DISTINCT FROM|NULLIF\([^()]*%1$s', job.tag)
    UNION ALL
    -- Stored rows are checked only after the swap, so a check must hold for any new keys. Even
    -- their order is not sure: keys that come meanwhile are in the order of their arrival. But
    -- each lies above the nil value.
    SELECT 'pg_constraint', oid, 0, 'tests more of a key than whether it is NULL or equals another'
    FROM idgen_plan.column_constraints(job)
    LEFT JOIN idgen_plan.nil_objects(job) ON (catalog, object) = ('pg_constraint'::regclass, oid),
         format('(?:\w+%1$s|"(?:[^"]|"")*%1$s")', job.tag) AS key
    WHERE job.method = 'rekey' AND contype = 'c' AND strpos(regexp_replace(
        idgen_plan.with_shadow_names(job, conrelid::regclass,
            idgen_plan.with_nil(pg_get_expr(conbin, conrelid), columns, (job.kind).type)),
        format('%1$s (IS (NOT )?NULL|(OPERATOR\([^()]*\.(=|<>)\)|IS DISTINCT FROM) %1$s)'
               '|(num_(non)?nulls|cardinality|array_length)\([^()]*\)'
               '|%1$s %3$s %2$s|%2$s(uuid|[^()]+\.ulid) %3$s %1$s',
               key, '''[0-]{26,}''::', '([<>=]+|OPERATOR\([^()]*\))'),
        '', 'g'), job.tag) > 0
$$;

-- Returns the views, rules and policies that rely on the order of a table's columns. The server
-- prints a list of columns, as in FROM t AS alias (a, b), where the user wrote one. It also adds
-- one to a function that returns a table's rows, and may to a join that has an alias.
CREATE FUNCTION idgen_plan.column_order_dependents(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH parsed (catalog, object, tree, printed) AS (
        SELECT 'pg_rewrite'::regclass, oid, ev_action::text,
               CASE WHEN ev_class = ANY (job.views) THEN pg_get_viewdef(ev_class) END
        -- The server's own views have lower OIDs.
        FROM pg_rewrite WHERE oid >= 16384
        UNION ALL
        SELECT 'pg_policy', oid, concat(polqual, polwithcheck),
               CASE WHEN oid IN (SELECT idgen_plan.dependents_in(job, 'pg_policy'))
                   THEN idgen_plan.policy_clauses(oid, false) END
        FROM pg_policy
    )
    SELECT catalog, object, 0, 'takes columns by their place, which the swap changes'
    FROM parsed
    WHERE tree ~ (
            SELECT format('(:funcexpr \{FUNCEXPR :funcid \d+ :funcresulttype|:row_typeid) (%s) ',
                          string_agg(reltype::text, '|'))
            FROM pg_class WHERE oid IN (SELECT idgen_plan.changed_tables(job)) HAVING count(*) > 0)
        OR printed IS NOT NULL AND (
            tree ~ ':alias \{[^{}]*\} :eref \{[^{}]*\} :rtekind 2 ' OR EXISTS (
                SELECT FROM idgen_plan.changed_tables(job) AS t,
                    string_to_table(printed, t::regclass::text) WITH ORDINALITY AS parts (rest, n)
                WHERE n > 1 AND rest ~ '^ (\w+|("[^"]*")+)\('))
$$;

-- Returns what has happened to the scaffolding since it was made. After any of these, the shadows
-- can no longer be trusted.
CREATE FUNCTION idgen_plan.damaged_scaffolding(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH users AS MATERIALIZED (
        SELECT classid, objid, objsubid, tbl, shadow FROM idgen_plan.own_columns(job)
        JOIN pg_depend ON (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, tbl, attnum)
    )
    SELECT catalog, object, attnum, reason || ', so the migration has to be undone'
    FROM (
        -- A backfill runs these, and their owner may be another role than the caller.
        SELECT 'pg_proc'::regclass, f.oid, 0, 'has been changed'
        FROM (
            SELECT (idgen_plan.sync_trigger(job, tbl)).function,
                   idgen_plan.sync_body(job, tbl), job.method = 'rekey'
            FROM (SELECT DISTINCT coalesce(pg_partition_root(tbl), tbl)
                  FROM idgen_plan.shadow_checks(job)
                  WHERE is_valid IS NOT NULL AND NOT survives_swap) AS synced (tbl)
            UNION ALL
            SELECT idgen_plan.new_key_signature(job, key), idgen_plan.new_key_body(job, key), false
            FROM idgen_plan.replaced_keys(job) AS key
        ) AS written (signature, body, is_definer)
        JOIN pg_proc AS f ON f.oid = to_regprocedure(signature)
        WHERE (prosrc, prosecdef) <> (body, is_definer)
        UNION ALL
        SELECT 'pg_class', tbl, attnum, 'has lost its map of keys'
        FROM idgen_plan.replaced_keys(job) AS key, idgen_plan.map_tables(job, key) AS map
        WHERE to_regclass(map) IS NULL
            AND to_regprocedure(idgen_plan.new_key_signature(job, key)) IS NOT NULL
    ) AS damage (catalog, object, attnum, reason)
    UNION ALL
    SELECT classid, objid, objsubid,
           format('uses column %I of %s, which only the migration may use', shadow, tbl)
    FROM users
    WHERE strpos((pg_identify_object(classid, objid, 0)).identity, job.tag) = 0
        -- The swap of one table points its foreign keys at the shadows of others.
        AND NOT EXISTS (
            SELECT FROM pg_constraint WHERE (tableoid, oid, confrelid) = (classid, objid, tbl)
                AND (SELECT idgen_plan.saved_work(job)) IS NOT NULL)
$$;
