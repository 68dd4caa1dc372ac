-- An online migration's *saved state*, which is what the catalog cannot tell of its progress, and
-- the names of its scaffolding. 40_steps.sql has the algorithm.
--
-- Each key has a state, which is kept as a function of its table's row type, whose body is a JSON
-- constant. A function is dumped, follows its table through a rename, and is in no publication. It
-- is read, never run. Its name is the tag, after "key" and the key's label if it has one.
--
-- A migration may begin under one version of idgen and end under a later one. So the state's
-- fields and the names of the scaffolding are a stored format.

-- Returns whether a function's name is that of a saved state.
CREATE FUNCTION idgen_plan.is_state_name(name name) RETURNS boolean
    LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
    SELECT name ~ '^(key\d{1,9}_)?idgen_[0-9a-f]{6}$'
$$;

-- Returns the saved states of one migration.
CREATE FUNCTION idgen_plan.saved_states(tag text, owner regrole)
    RETURNS TABLE (tbl regclass, col name, label integer, schema regnamespace, fields jsonb)
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 10 AS $$
    SELECT typrelid::regclass, (fields ->> 'col')::name,
           substring(proname FROM '^key(\d+)')::integer, pronamespace::regnamespace, fields
    FROM (SELECT * FROM pg_proc
          WHERE proowner = owner AND right(proname, length(tag)) = tag
              AND idgen_plan.is_state_name(proname) OFFSET 0) AS f
    JOIN pg_type AS t ON t.oid = proargtypes[0],
    CAST(substring(prosrc FROM '\{.*\}') AS jsonb) AS fields
$$;

-- Returns the tag of a key's online migration, if one has begun. Any role could create a function
-- like a saved state, so it counts only if it belongs to the table's owner.
CREATE FUNCTION idgen_plan.saved_tag(tbl regclass, col name) RETURNS text
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    f record;
BEGIN
    SELECT p.oid, idgen_plan.tag_of(proname) AS tag, pronamespace, proowner, relowner INTO f
    FROM pg_class AS t
    JOIN pg_depend ON (classid, refclassid, refobjid)
        = ('pg_proc'::regclass, 'pg_type'::regclass, reltype)
    JOIN pg_proc AS p ON p.oid = objid
    WHERE t.oid = tbl AND idgen_plan.is_state_name(proname)
        AND strpos(prosrc, format('"col": %s', to_jsonb(col))) > 0
    ORDER BY proowner <> relowner LIMIT 1;
    IF f.proowner <> f.relowner THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('the online migration of %s.%I belongs to %s, which does not own the '
                             'table', tbl, col, f.proowner::regrole),
            DETAIL = format('If %s never owned the table, function %s is no record of a migration. '
                            'Have it dropped.', f.proowner::regrole, f.oid::regprocedure),
            HINT = 'Only if that role owned the table when the migration began, run: ' || (
                SELECT string_agg(format('ALTER %s OWNER TO %s;', object, f.relowner::regrole), ' ')
                FROM (SELECT 'FUNCTION ' || oid::regprocedure, proname, pronamespace FROM pg_proc
                      UNION ALL
                      SELECT 'TABLE ' || oid::regclass, relname, relnamespace FROM pg_class
                      WHERE relkind = 'r') AS objects (object, name, namespace)
                WHERE namespace = f.pronamespace AND idgen_plan.tag_of(name) = f.tag);
    END IF;
    RETURN f.tag;
END
$$;

-- Returns what the swap has left for the finish phase, or NULL before it. One key's state has that.
CREATE FUNCTION idgen_plan.saved_work(job idgen_plan.job) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT fields -> 'swapped' FROM idgen_plan.saved_states(job.tag, job.owner)
    WHERE fields ? 'swapped' ORDER BY label NULLS FIRST LIMIT 1
$$;

-- Returns a key's arguments, as its saved state holds them.
CREATE FUNCTION idgen_plan.key_arguments(kind idgen_plan.kind, key idgen_plan.key) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT jsonb_build_object('col', key.col, 'target', kind.name, 'layout', kind.layout,
                              'created_at', key.created_at)
$$;

-- Returns the full name of a table or function of the scaffolding. One key's has its label.
CREATE FUNCTION idgen_plan.scaffolding_name(
    job idgen_plan.job, base text, label integer DEFAULT NULL)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s.%I', job.schema, concat(base, label, '_', job.tag))
$$;

-- Returns the roles that could get privileges on a new table or function of the scaffolding.
-- Whoever runs a step, what it creates goes to the keys' owner, who can then carry on. But default
-- privileges may have opened it to other roles.
CREATE FUNCTION idgen_plan.default_grantees(job idgen_plan.job, kind "char")
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT concat_ws(', ', 'PUBLIC', string_agg(DISTINCT grantee::regrole::text, ', '))
    FROM pg_default_acl, aclexplode(defaclacl)
    WHERE defaclobjtype = kind AND grantee NOT IN (0, job.owner::oid)
        AND defaclnamespace IN (0, job.schema::oid)
$$;

-- Returns statements that create a function of the scaffolding, for the keys' owner alone. It
-- replaces only a function that is known to be the migration's own.
CREATE FUNCTION idgen_plan.create_function(
    job idgen_plan.job, signature text, options text, body text, replaces boolean DEFAULT NULL)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format(E'CREATE %sFUNCTION %s %s AS %s;\nALTER FUNCTION %2$s OWNER TO %5$s;\n'
                  'REVOKE ALL ON FUNCTION %2$s FROM %6$s',
                  CASE WHEN coalesce(replaces, to_regprocedure(signature) IS NOT NULL)
                      THEN 'OR REPLACE ' END,
                  signature, options, idgen_plan.quote_body(body), job.owner,
                  idgen_plan.default_grantees(job, 'f'))
$$;

-- Returns the signature of the function that holds a key's saved state.
CREATE FUNCTION idgen_plan.state_signature(job idgen_plan.job, key idgen_plan.key) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s.%I(%s)', job.schema, concat('key' || key.label || '_', job.tag),
                  reltype::regtype)
    FROM pg_class WHERE oid = key.tbl
$$;

-- Returns statements that write a key's saved state. With `swapped` they replace it.
CREATE FUNCTION idgen_plan.save_state(
    job idgen_plan.job, key idgen_plan.key, swapped jsonb DEFAULT NULL)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.create_function(
        job, idgen_plan.state_signature(job, key), 'RETURNS jsonb LANGUAGE sql',
        format('SELECT %s::jsonb', idgen_plan.quote_body((
            idgen_plan.key_arguments(job.kind, key) || CASE WHEN swapped IS NULL THEN '{}'
                ELSE jsonb_build_object('swapped', swapped) END)::text)),
        replaces => swapped IS NOT NULL)
$$;
