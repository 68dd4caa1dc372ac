-- The functions that take or return the rows of a recreated view. They go and come back with it.

-- Returns those functions, each with the place of the last view that it needs. A body that is not a
-- string is bound to the old types, so unsupported_dependents() refuses its function.
CREATE FUNCTION idgen_plan.view_functions(job idgen_plan.job)
    RETURNS TABLE (function regprocedure, place bigint) LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT f.oid::regprocedure, max(place)
    FROM idgen_plan.dependents(job) JOIN pg_proc AS f ON (f.tableoid, f.oid) = (catalog, object)
    JOIN unnest(job.views) WITH ORDINALITY AS views (view, place) ON view = rel
    WHERE prosqlbody IS NULL AND job.views <> '{}'
    GROUP BY f.oid
$$;

-- Returns what stops those functions from being dropped and created again.
CREATE FUNCTION idgen_plan.unsupported_view_functions(job idgen_plan.job)
    RETURNS SETOF idgen_plan.unsupported_object LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH functions AS MATERIALIZED (
        SELECT * FROM idgen_plan.view_functions(job)
    )
    SELECT classid::regclass, objid, objsubid,
           format('depends on function %s, which has to be made anew', function)
    FROM functions JOIN pg_depend ON (refclassid, refobjid) = ('pg_proc'::regclass, function)
    LEFT JOIN pg_rewrite AS r ON (r.tableoid, r.oid, rulename) = (classid, objid, '_RETURN')
    LEFT JOIN idgen_plan.recreated_views(job) AS v ON view = ev_class
    WHERE (v.place > functions.place) IS NOT TRUE
    UNION ALL
    SELECT f.tableoid, f.oid, 0, reason || ', and has to be made anew'
    FROM functions JOIN pg_proc AS f ON f.oid = function JOIN pg_language AS l ON l.oid = prolang,
    CAST(current_setting('is_superuser') AS boolean) AS is_superuser,
    LATERAL (
        SELECT 'is an aggregate' WHERE prokind = 'a'
        UNION ALL
        SELECT 'is temporary' FROM pg_namespace WHERE oid = pronamespace AND nspname ~ '^pg_temp_'
        UNION ALL
        SELECT format('has a default that holds a row of %s', view)
        FROM idgen_plan.node_oids(proargdefaults::text, 'consttype|row_typeid') AS type
        JOIN pg_type AS t ON t.oid = type JOIN pg_type AS e ON e.oid IN (t.oid, t.typelem),
        CAST(e.typrelid AS regclass) AS view
        WHERE view = ANY (job.views)
            AND strpos(replace(pg_get_expr(proargdefaults, 0), 'NULL::', ''), '::' || view) > 0
        UNION ALL
        SELECT format('has a grant made by %s, not by its owner', grantor::regrole)
        FROM aclexplode(proacl) WHERE grantor <> proowner
        UNION ALL
        SELECT 'has a security label' FROM pg_seclabel
        WHERE (classoid, objoid) = (f.tableoid, f.oid)
        UNION ALL
        SELECT 'depends on an extension' FROM pg_depend
        WHERE (classid, objid, deptype) = (f.tableoid, f.oid, 'x')
        UNION ALL
        SELECT format('is in a language that %I cannot use', current_user)
        WHERE NOT is_superuser AND NOT (lanpltrusted AND has_language_privilege(l.oid, 'USAGE'))
        UNION ALL
        SELECT 'has an attribute that only a superuser can give'
        WHERE NOT is_superuser AND (proleakproof OR prosupport <> 0)
        UNION ALL
        SELECT format('sets %s, which takes a superuser', name)
        FROM unnest(proconfig) AS setting, split_part(setting, '=', 1) AS name
        WHERE NOT is_superuser
            AND name NOT IN (SELECT s.name FROM pg_settings AS s WHERE context = 'user')
    ) AS reasons (reason)
$$;

-- Returns the statements that restore a function's privileges. As in restore_grants(), it starts
-- from nothing unless both the old and the new one have the built-in privileges.
CREATE FUNCTION idgen_plan.function_grants(function regprocedure) RETURNS text[]
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT format('REVOKE ALL ON ROUTINE %s FROM %s', function,
                  (SELECT string_agg(DISTINCT idgen_plan.grantee_name(role), ', ')
                   FROM unnest(ARRAY[0, proowner] || by_default) AS role))
        || ARRAY(
            SELECT format('GRANT EXECUTE ON ROUTINE %s TO %s%s', function,
                          idgen_plan.grantee_name(grantee),
                          CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)
            FROM aclexplode(coalesce(proacl, acldefault('f', proowner))))
    FROM pg_proc, CAST(ARRAY(
        SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl
        WHERE defaclobjtype = 'f' AND defaclnamespace IN (0, pronamespace)) AS oid[]) AS by_default
    WHERE oid = function AND (proacl IS NOT NULL OR by_default <> '{}')
$$;

-- Returns the step that creates a function again. It is one step, so that no session can call the
-- function while it has the caller's rights or the wrong privileges. Its body is not checked: to
-- parse it could run another role's code, and it may name a view that is not back yet.
CREATE FUNCTION idgen_plan.restore_function(function regprocedure)
    RETURNS idgen_plan.step LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT idgen_plan.step(idgen_plan.do_block(format($body$
DECLARE
    checks_bodies constant text := current_setting('check_function_bodies');
BEGIN
SET LOCAL check_function_bodies = off;
%s;
PERFORM set_config('check_function_bodies', checks_bodies, true);
END$body$, idgen_plan.on_session_path('EXECUTE ' || idgen_plan.quote_body(array_to_string(
            ARRAY[regexp_replace(pg_get_functiondef(oid), '^CREATE OR REPLACE', 'CREATE'),
                  format('ALTER ROUTINE %s OWNER TO %s', function, proowner::regrole)]
            || idgen_plan.function_grants(function)
            || ARRAY(SELECT sql FROM idgen_plan.restore_comments('pg_proc', oid)), E';\n'))))),
        'The function as it was, for the rows of the new view.')
    FROM pg_proc WHERE oid = function
$$;
