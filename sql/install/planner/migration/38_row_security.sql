-- The steps that carry row security over. Even if each step commits on its own, no table is ever
-- without its policies.

-- Returns a policy's conditions, or ones that no row meets.
CREATE FUNCTION idgen_plan.policy_clauses(policy oid, closed boolean) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT string_agg(format(' %s (%s)', clause, CASE WHEN closed THEN 'false'
                          ELSE pg_get_expr(expression, polrelid) END), '' ORDER BY clause)
    FROM pg_policy,
         LATERAL (VALUES ('USING', polqual), ('WITH CHECK', polwithcheck)) AS c (clause, expression)
    WHERE oid = policy AND expression IS NOT NULL
$$;

-- Returns the step that closes policies, or restores them. To drop a restrictive policy would open
-- the table. A closed one depends on no column. They change in one step, because one policy may let
-- a row through when another hides a row.
CREATE FUNCTION idgen_plan.alter_policies(job idgen_plan.job, closed boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.exclusive_step(
        string_agg(format('ALTER POLICY %I ON %s%s', polname, polrelid::regclass, clauses), E';\n'
                   ORDER BY polrelid::regclass::text, polname),
        CASE WHEN closed THEN 'Lets no row through until the policies are restored below.'
            ELSE 'The policies as they were.' END)
    FROM pg_policy, idgen_plan.policy_clauses(oid, closed) AS clauses
    WHERE oid IN (SELECT idgen_plan.dependents_in(job, 'pg_policy')) AND clauses IS NOT NULL
    HAVING count(*) > 0
$$;

-- Returns steps that give a recreated table its row security, with its policies closed.
CREATE FUNCTION idgen_plan.restore_row_security(tbl regclass)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN QUERY SELECT step.*
    FROM pg_class,
         LATERAL (VALUES ('ENABLE', relrowsecurity), ('FORCE', relforcerowsecurity))
             AS s (verb, is_on),
         idgen_plan.exclusive_step(
             format('ALTER TABLE %s %s ROW LEVEL SECURITY', tbl, verb), 'As it was.') AS step
    WHERE oid = tbl AND is_on
    ORDER BY verb;

    RETURN QUERY SELECT (step).*
    FROM pg_policy,
    LATERAL (
        SELECT 1, idgen_plan.exclusive_step(
            format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s', polname, tbl,
                CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                    WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                array_to_string(ARRAY(SELECT idgen_plan.grantee_name(unnest(polroles))), ', '),
                idgen_plan.policy_clauses(oid, true)),
            'Lets no row through until it is restored below.')
        UNION ALL
        SELECT 2, idgen_plan.restore_comments('pg_policy'::regclass, oid)
    ) AS steps (place, step)
    WHERE polrelid = tbl
    ORDER BY polname, place;
END
$$;

-- Returns a step, made to see every row of some tables. FORCE ROW LEVEL SECURITY hides rows from
-- their owner, even when the server checks a foreign key. The statements of one step commit
-- together, so no other session finds it lifted.
CREATE FUNCTION idgen_plan.without_forced_rls(step idgen_plan.step, tables regclass[])
    RETURNS idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT concat(
               string_agg(format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY; ', member), ''),
               step.sql,
               string_agg(format('; ALTER TABLE %s FORCE ROW LEVEL SECURITY', member), '')),
           CASE WHEN count(*) = 0 THEN step.lock ELSE 'ACCESS EXCLUSIVE' END,
           step.rewrites, step.note
    FROM (
        SELECT DISTINCT member
        FROM unnest(tables) AS tbl, idgen_plan.partition_tree(tbl) JOIN pg_class ON oid = member
        WHERE relforcerowsecurity AND pg_has_role(relowner, 'USAGE')
        ORDER BY member
    ) AS forced
$$;

-- Returns whether the planner itself sees every row of a table.
CREATE FUNCTION idgen_plan.can_read(tbl regclass) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT has_table_privilege(tbl, 'SELECT') AND NOT row_security_active(tbl)
$$;
