-- Finding other roles' code, which must never run with the caller's rights.
--
-- The server runs code sooner than one expects. To plan any query of a table, it simplifies the
-- table's checks and index expressions, and calls their IMMUTABLE functions. To parse a constant
-- of an array or a composite type, it runs the checks of the domains in it.

-- Returns whether a role has all of the caller's rights already, as a superuser does.
CREATE FUNCTION idgen_plan.trusts_role(role oid) RETURNS boolean
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT pg_has_role(role, current_user, 'USAGE')
$$;

-- Returns the OIDs in some fields of a pg_node_tree. pg_depend leaves out the server's own
-- functions, so this reads the stored expression.
CREATE FUNCTION idgen_plan.node_oids(tree text, fields text) RETURNS SETOF oid
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE ROWS 1 AS $$
    SELECT DISTINCT found[1]::oid
    FROM regexp_matches(tree, format(' :(?:%s) (\d+)', fields), 'g') AS found
$$;

-- Returns the stored expressions that belong to a relation. `runs` is true of those that the server
-- works out when it reads or writes the relation's rows. The others are only printed and parsed
-- again.
CREATE FUNCTION idgen_plan.stored_expressions(rel oid)
    RETURNS TABLE (catalog regclass, object oid, tree text, runs boolean)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
    SELECT tableoid::regclass, oid, conbin::text, true FROM pg_constraint WHERE conrelid = rel
    UNION ALL
    SELECT 'pg_class', indexrelid, concat(indexprs, indpred), true
    FROM pg_index WHERE indrelid = rel
    UNION ALL
    -- A partition's bounds are constants of the key's types.
    SELECT 'pg_class', rel, concat(partexprs, (
        SELECT string_agg(' :consttype ' || atttypid, '') FROM pg_attribute
        WHERE attrelid = rel AND attnum = ANY (partattrs))), true
    FROM pg_partitioned_table WHERE partrelid = rel
    UNION ALL
    SELECT tableoid, oid, stxexprs::text, true FROM pg_statistic_ext WHERE stxrelid = rel
    UNION ALL
    SELECT d.tableoid, oid, adbin::text, attgenerated <> ''
    FROM pg_attrdef AS d JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE adrelid = rel
    UNION ALL
    -- No step fires a user's trigger, but a backfill fires the migration's own.
    SELECT tableoid, oid, tgqual::text, idgen_plan.tag_of(tgname) IS NOT NULL
    FROM pg_trigger WHERE tgrelid = rel
    UNION ALL
    SELECT tableoid, oid, concat(polqual, polwithcheck), false FROM pg_policy WHERE polrelid = rel
    UNION ALL
    SELECT tableoid, oid, ev_action::text, false FROM pg_rewrite WHERE ev_class = rel
$$;

-- Returns whether a function does more than compute a value. Such a function can change something,
-- or run a query or a domain's check that its caller names. So an expression that calls one is its
-- author's code, whoever owns the function.
CREATE FUNCTION idgen_plan.is_unsafe_function(name name, volatility "char") RETURNS boolean
    LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE volatility
        WHEN 'v' THEN name <> ALL ('{clock_timestamp, random, gen_random_uuid}')
        WHEN 's' THEN name ~ '_to_xml|^pg_input_|_in$'
        ELSE false END
$$;

-- Returns the objects through which another role's code would run. `used` are the relations whose
-- rows are read or written, and `parsed` those whose definitions are only parsed. `types` are types
-- to which a value is cast.
CREATE FUNCTION idgen_plan.untrusted_code(
    used regclass[], parsed regclass[] DEFAULT '{}', types regtype[] DEFAULT '{}')
    RETURNS TABLE (catalog regclass, object oid, problem text)
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH RECURSIVE touched (rel) AS (
        SELECT unnest(used)::oid
        UNION
        SELECT inhrelid FROM touched JOIN pg_inherits ON inhparent = rel
    ), reached (catalog, object, author, tree, runs) AS (
        SELECT e.catalog, e.object, relowner, tree COLLATE "C", runs AND rel IN (TABLE touched)
        FROM (TABLE touched UNION SELECT unnest(parsed)) AS relations JOIN pg_class ON oid = rel,
             idgen_plan.stored_expressions(rel) AS e
        WHERE tree <> ''
        UNION
        SELECT 'pg_type', type, 0, ' :consttype ' || type::oid, false FROM unnest(types) AS type
        UNION
        SELECT r.catalog, r.object, typowner, part, true
        FROM reached AS r,
        -- A value that is made gets its domain's checks. One that is read from a column does not.
        LATERAL (VALUES ('consttype', CASE WHEN runs THEN '(?!var)[a-z]+type|[a-z]+_typeid'
                                          ELSE 'consttype' END),
                        ('vartype', CASE WHEN runs THEN 'vartype' END)) AS uses (field, pattern),
        idgen_plan.node_oids(tree, pattern) AS type
        JOIN pg_type AS t ON t.oid = type,
        LATERAL (
            SELECT conbin::text FROM pg_constraint WHERE contypid = type AND field = 'consttype'
            UNION ALL
            SELECT format(' :%s %s :%1$s %3$s', field, typelem, typbasetype)
            UNION ALL
            SELECT format(' :%s %s', field, atttypid) FROM pg_attribute WHERE attrelid = typrelid
            UNION ALL
            -- to_json() looks for such a cast.
            SELECT ' :funcid ' || castfunc FROM pg_cast
            WHERE (castsource, casttarget) = (type, 'json'::regtype)
            UNION ALL
            SELECT format(' :%s %s :funcid %s', field, rngsubtype, rngsubdiff::oid)
            FROM pg_range WHERE type IN (rngtypid, rngmultitypid)
        ) AS parts (part)
        -- The server's own types have lower OIDs.
        WHERE type >= 16384
    )
    SELECT DISTINCT r.catalog, r.object,
           format('%s would run %s for %s', idgen_plan.describe_object(r.catalog, r.object, 0),
                  f.oid::regprocedure, role::regrole)
    FROM reached AS r, idgen_plan.node_oids(tree, 'funcid|opfuncid') AS called
    JOIN pg_proc AS f ON f.oid = called,
    -- The caller runs idgen's own code anyway. Without the module, its owner is no superuser.
    LATERAL (SELECT proowner WHERE NOT idgen_plan.is_idgen_function(f.oid)
             UNION ALL SELECT author WHERE idgen_plan.is_unsafe_function(proname, provolatile))
        AS roles (role)
    WHERE runs AND NOT idgen_plan.trusts_role(role)
$$;

-- Refuses a job that would run or rely on what belongs to another role.
CREATE FUNCTION idgen_plan.refuse_untrusted(job text, problems text[]) RETURNS void
    LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    problems := ARRAY(SELECT DISTINCT unnest(problems) COLLATE "C" ORDER BY 1);
    IF problems <> '{}' THEN
        RAISE feature_not_supported USING
            MESSAGE = format('cannot %s as %I: %s', job, current_user, problems[1]),
            DETAIL = E'Other roles would gain your rights:\n' || array_to_string(problems, E'\n'),
            HINT = 'If the role that is named owns the tables, connect as that role. Otherwise '
                'drop its object, or use one of your own in its place.';
    END IF;
END
$$;
