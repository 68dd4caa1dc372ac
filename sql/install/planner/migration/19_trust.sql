-- What a migration must not run or adopt. This is checked before any probe, and before any row is
-- read.

-- Returns other roles' functions and operators that an expression could come to call. An expression
-- is parsed again for the new type, so a name in it can come to mean another role's function or
-- operator.
CREATE FUNCTION idgen_plan.untrusted_overloads(job idgen_plan.job, relations regclass[])
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH fitting (type) AS MATERIALIZED (
        SELECT (job.kind).type::oid
        UNION SELECT casttarget FROM pg_cast
              WHERE (castsource, castcontext) = ((job.kind).type, 'i')
        UNION SELECT oid FROM pg_type WHERE typtype = 'p'
        UNION SELECT new_type FROM unnest(job.columns) WHERE new_type <> type
        UNION SELECT type FROM unnest(job.columns) WHERE type <> base
    ), trees AS MATERIALIZED (
        -- The checks and triggers of an online migration are dropped, and never parsed again.
        SELECT tree FROM unnest(relations) AS rel, idgen_plan.stored_expressions(rel) AS e
        WHERE tree <> '' AND (e.catalog, e.object) NOT IN (
            SELECT tableoid, oid FROM pg_constraint
            WHERE conrelid = rel AND idgen_plan.tag_of(conname) = job.tag
            UNION ALL
            SELECT tableoid, oid FROM pg_trigger
            WHERE tgrelid = rel AND idgen_plan.tag_of(tgname) = job.tag)
    ), called AS MATERIALIZED (
        SELECT proname, pronamespace, proowner FROM pg_proc WHERE oid IN (
            SELECT idgen_plan.node_oids(tree, 'funcid|aggfnoid|winfnoid') FROM trees)
    ), operators AS MATERIALIZED (
        SELECT oprname FROM pg_operator
        WHERE oid IN (SELECT idgen_plan.node_oids(tree, 'opno') FROM trees)
        -- A shadow is compared with its column. pg_catalog has no exact match for a domain, an
        -- array or varchar.
        UNION SELECT '=' FROM unnest(job.columns)
              WHERE type <> base OR job.tag IS NOT NULL AND NOT idgen_plan.is_integer(type)
    )
    SELECT format('%s belongs to %s, and could be called for the new type',
                  pg_describe_object(catalog, object, 0), owner::regrole)
    FROM (
        SELECT f.tableoid, f.oid, f.proowner, f.pronamespace
        FROM called JOIN pg_proc AS f USING (proname)
        WHERE f.proowner <> called.proowner AND f.proargtypes::oid[] && ARRAY(TABLE fitting)
            AND called.pronamespace IN (f.pronamespace, 'pg_catalog'::regnamespace)
        UNION
        SELECT tableoid, oid, oprowner, oprnamespace FROM pg_operator
        WHERE ARRAY[oprleft, oprright] && ARRAY(TABLE fitting) AND oprname IN (TABLE operators)
    ) AS overloads (catalog, object, owner, schema)
    WHERE job.columns <> '{}' AND NOT idgen_plan.trusts_role(owner)
        AND has_schema_privilege(schema, 'USAGE') AND NOT pg_is_other_temp_schema(schema)
$$;

-- Returns the ways in which a migration would run another role's code.
CREATE FUNCTION idgen_plan.untrusted_migration_code(job idgen_plan.job)
    RETURNS SETOF text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH functions AS MATERIALIZED (
        SELECT function, proargdefaults, prolang
        FROM idgen_plan.view_functions(job) JOIN pg_proc ON oid = function
    )
    SELECT format('function %s would be checked by %s, which belongs to %s', function,
                  v.oid::regprocedure, proowner::regrole)
    FROM functions JOIN pg_language AS l ON l.oid = functions.prolang
    JOIN pg_proc AS v ON v.oid = lanvalidator
    WHERE NOT idgen_plan.trusts_role(proowner)
    UNION ALL
    SELECT problem
    FROM idgen_plan.locked_relations(job) AS parsed,
    LATERAL (
        SELECT problem FROM idgen_plan.untrusted_code(
            ARRAY(SELECT idgen_plan.linked_tables(job)::regclass
                  UNION SELECT tbl FROM unnest(job.related)) || job.views,
            parsed, ARRAY(SELECT type FROM unnest(job.related)
                          UNION SELECT idgen_plan.node_oids(proargdefaults::text, 'consttype')
                                FROM functions))
        UNION ALL
        SELECT idgen_plan.untrusted_overloads(job, parsed)
    ) AS problems
$$;

-- Refuses a migration for which any untrusted code was found.
CREATE FUNCTION idgen_plan.check_trust(job idgen_plan.job, problems text[])
    RETURNS void LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.refuse_untrusted('migrate ' || idgen_plan.key_name(job), problems)
$$;
