-- The steps that carry row security over. Even if each step commits on its own, no table is ever
-- without its policies.

CREATE FUNCTION idgen_internal.plan_policy_clauses(policy oid, closed boolean) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT string_agg(format(' %s (%s)', clause, CASE WHEN closed THEN 'false'
                          ELSE pg_get_expr(expression, polrelid) END), '' ORDER BY clause)
    FROM pg_policy,
         LATERAL (VALUES ('USING', polqual), ('WITH CHECK', polwithcheck)) AS c (clause, expression)
    WHERE oid = policy AND expression IS NOT NULL
$$;
COMMENT ON FUNCTION idgen_internal.plan_policy_clauses IS
    'Internal: a policy''s conditions, or ones that no row meets';

-- To drop a restrictive policy would open the table. A closed one depends on no column. They
-- change in one step, because one policy may let a row through when another hides a row.
CREATE FUNCTION idgen_internal.plan_alter_policies(job idgen_internal.plan_job, closed boolean)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_internal.plan_exclusive(
        string_agg(format('ALTER POLICY %I ON %s%s', polname, polrelid::regclass, clauses), E';\n'
                   ORDER BY polrelid::regclass::text, polname),
        CASE WHEN closed THEN 'Lets no row through until the policies are restored below.'
            ELSE 'The policies as they were.' END)
    FROM pg_policy, idgen_internal.plan_policy_clauses(oid, closed) AS clauses
    WHERE oid IN (SELECT idgen_internal.plan_dependents_in(job, 'pg_policy'))
        AND clauses IS NOT NULL
    HAVING count(*) > 0
$$;
COMMENT ON FUNCTION idgen_internal.plan_alter_policies IS
    'Internal: the step that closes policies, or restores them';

CREATE FUNCTION idgen_internal.plan_secure(tbl regclass)
    RETURNS SETOF idgen_internal.plan_step LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT step.*
    FROM pg_class,
         LATERAL (VALUES ('ENABLE', relrowsecurity), ('FORCE', relforcerowsecurity))
             AS s (verb, is_on),
         idgen_internal.plan_exclusive(
             format('ALTER TABLE %s %s ROW LEVEL SECURITY', tbl, verb), 'As it was.') AS step
    WHERE oid = tbl AND is_on
    ORDER BY verb;

    RETURN QUERY SELECT (step).*
    FROM pg_policy,
    LATERAL (
        SELECT 1, idgen_internal.plan_exclusive(
            format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s', polname, tbl,
                CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                    WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                array_to_string(ARRAY(SELECT idgen_internal.plan_grantee(unnest(polroles))), ', '),
                idgen_internal.plan_policy_clauses(oid, true)),
            'Lets no row through until it is restored below.')
        UNION ALL
        SELECT 2, idgen_internal.plan_comment('pg_policy'::regclass, oid)
    ) AS steps (place, step)
    WHERE polrelid = tbl
    ORDER BY polname, place;
END
$$;
COMMENT ON FUNCTION idgen_internal.plan_secure IS
    'Internal: steps that give a remade table its row security, with its policies closed';

-- FORCE ROW LEVEL SECURITY hides rows from their owner, even when the server checks a foreign key.
-- The statements of one step commit together, so no other session finds it lifted.
CREATE FUNCTION idgen_internal.plan_seeing_all(step idgen_internal.plan_step, tables regclass[])
    RETURNS idgen_internal.plan_step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT concat(
               string_agg(format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY; ', member), ''),
               step.sql,
               string_agg(format('; ALTER TABLE %s FORCE ROW LEVEL SECURITY', member), '')),
           CASE WHEN count(*) = 0 THEN step.lock ELSE 'ACCESS EXCLUSIVE' END,
           step.rewrites, step.note
    FROM (
        SELECT DISTINCT member
        FROM unnest(tables) AS tbl, idgen_internal.plan_tree(tbl) JOIN pg_class ON oid = member
        WHERE relforcerowsecurity AND pg_has_role(relowner, 'USAGE')
        ORDER BY member
    ) AS forced
$$;
COMMENT ON FUNCTION idgen_internal.plan_seeing_all IS
    'Internal: a step, made to see every row of some tables';

CREATE FUNCTION idgen_internal.plan_can_read(tbl regclass) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT has_table_privilege(tbl, 'SELECT') AND NOT row_security_active(tbl)
$$;
COMMENT ON FUNCTION idgen_internal.plan_can_read IS
    'Internal: whether the planner itself sees every row of a table';
