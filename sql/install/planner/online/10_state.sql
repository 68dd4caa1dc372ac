-- An online migration's *saved state*, which is what the catalog cannot tell of its progress, and
-- the names of its scaffolding. 40_steps.sql has the algorithm.
--
-- A migration may begin under one version of idgen and end under a later one. So the state's
-- fields and the names of the scaffolding are a stored format.

-- Returns the saved state of a key's online migration, if one has begun. The state is kept as a
-- function of the table's row type, whose body is a JSON constant. A function is dumped, follows
-- its table through a rename, and is in no publication. It is read, never run. Any role could
-- create one like it, so it counts only if it belongs to the table's owner.
CREATE FUNCTION idgen_plan.saved_state(tbl regclass, col name)
    RETURNS TABLE (tag text, schema regnamespace, fields jsonb)
    LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
DECLARE
    f record;
BEGIN
    SELECT p.oid, proname, pronamespace, prosrc, proowner, relowner INTO f
    FROM pg_class AS t
    JOIN pg_depend ON (classid, refclassid, refobjid)
        = ('pg_proc'::regclass, 'pg_type'::regclass, reltype)
    JOIN pg_proc AS p ON p.oid = objid
    WHERE t.oid = tbl AND proname = idgen_plan.tag_of(proname)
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
                WHERE namespace = f.pronamespace AND idgen_plan.tag_of(name) = f.proname);
    END IF;
    RETURN QUERY SELECT f.proname::text, f.pronamespace::regnamespace,
                        substring(f.prosrc FROM '\{.*\}')::jsonb
    WHERE f.proname IS NOT NULL;
END
$$;

-- Returns a job's arguments, as its saved state holds them.
CREATE FUNCTION idgen_plan.job_arguments(job idgen_plan.job) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT jsonb_build_object('col', (job.key).col, 'target', (job.kind).name,
                              'layout', (job.kind).layout, 'created_at', (job.key).created_at)
$$;

-- Returns a name for a piece of scaffolding. A name that has to be cut gets a hash, so that it
-- stays distinct.
CREATE FUNCTION idgen_plan.tagged_name(job idgen_plan.job, base text) RETURNS name
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.truncated_name(base, concat(
        CASE WHEN whole::name::text <> whole THEN '_' || left(md5(base), 6) END, '_', job.tag))
    FROM concat(base, '_', job.tag) AS whole
$$;

-- Returns the schema for a migration's own tables and functions.
CREATE FUNCTION idgen_plan.work_schema(job idgen_plan.job) RETURNS regnamespace
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce((SELECT schema FROM idgen_plan.saved_state((job.key).tbl, (job.key).col)),
                    relnamespace::regnamespace)
    FROM pg_class WHERE oid = (job.key).tbl
$$;

-- Returns the full name of a table or function of the scaffolding.
CREATE FUNCTION idgen_plan.scaffolding_name(job idgen_plan.job, base text) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s.%I', idgen_plan.work_schema(job), idgen_plan.tagged_name(job, base))
$$;

-- Returns the roles that could get privileges on a new table or function of the scaffolding.
-- Whoever runs a step, what it creates goes to the key's owner, who can then carry on. But default
-- privileges may have opened it to other roles.
CREATE FUNCTION idgen_plan.default_grantees(job idgen_plan.job, kind "char")
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT concat_ws(', ', 'PUBLIC', string_agg(DISTINCT grantee::regrole::text, ', '))
    FROM pg_default_acl, aclexplode(defaclacl), pg_class AS key
    WHERE key.oid = (job.key).tbl AND defaclobjtype = kind AND grantee NOT IN (0, relowner)
        AND defaclnamespace IN (0, (SELECT idgen_plan.work_schema(job)))
$$;

-- Returns statements that create a function of the scaffolding, for the key's owner alone. It
-- replaces only a function that is known to be the migration's own.
CREATE FUNCTION idgen_plan.create_function(
    job idgen_plan.job, signature text, options text, body text, replaces boolean DEFAULT NULL)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format(E'CREATE %sFUNCTION %s %s AS %s;\nALTER FUNCTION %2$s OWNER TO %5$s;\n'
                  'REVOKE ALL ON FUNCTION %2$s FROM %6$s',
                  CASE WHEN coalesce(replaces, to_regprocedure(signature) IS NOT NULL)
                      THEN 'OR REPLACE ' END,
                  signature, options, idgen_plan.quote_body(body), relowner::regrole,
                  idgen_plan.default_grantees(job, 'f'))
    FROM pg_class WHERE oid = (job.key).tbl
$$;

-- Returns the signature of the function that holds the saved state.
CREATE FUNCTION idgen_plan.state_signature(job idgen_plan.job) RETURNS text
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT format('%s.%I(%s)', idgen_plan.work_schema(job), job.tag, reltype::regtype)
    FROM pg_class WHERE oid = (job.key).tbl
$$;

-- Returns statements that write the saved state.
CREATE FUNCTION idgen_plan.save_state(job idgen_plan.job, fields jsonb, replaces boolean)
    RETURNS text LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.create_function(
        job, idgen_plan.state_signature(job), 'RETURNS jsonb LANGUAGE sql',
        format('SELECT %s::jsonb', idgen_plan.quote_body(fields::text)), replaces)
$$;

-- Returns a job with its tag, and with the saved arguments if the migration has begun. To go on
-- with other arguments would mix two kinds of key. created_at need not be repeated.
CREATE FUNCTION idgen_plan.resume_job(job idgen_plan.job)
    RETURNS idgen_plan.job LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    key idgen_plan.key := job.key;
    begun record;
BEGIN
    SELECT * INTO begun FROM idgen_plan.saved_state((job.key).tbl, (job.key).col);
    job.tag := coalesce(
        begun.tag, 'idgen_' || left(md5((job.key).tbl::oid || (job.key).col::text), 6));
    key.created_at := coalesce(key.created_at, begun.fields ->> 'created_at');
    job.key := key;
    PERFORM idgen_plan.require(
        begun.tag IS NULL OR begun.fields @> idgen_plan.job_arguments(job),
        format('an online migration of %s has begun with other arguments',
               idgen_plan.key_name(job)),
        format('To go on, pass %s. To start again before the swap, run idgen_online_undo_plan().',
               string_agg(format('%s => %L', f.key, value), ', ')))
    FROM jsonb_each_text(jsonb_strip_nulls(begun.fields)) AS f
    WHERE f.key IN ('target', 'created_at', 'layout');
    RETURN job;
END
$$;
