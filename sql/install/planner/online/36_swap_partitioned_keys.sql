-- The foreign keys of partitioned tables, which cannot be NOT VALID before PostgreSQL 18.
--
-- There the swap gives each partition that stores rows a foreign key of its own. Once those are
-- validated, the parent's is added again, and adopts them without a scan.

-- Returns the partitions' copies that stand in for a foreign key until then. Most need none.
CREATE FUNCTION idgen_plan.stand_in_keys(original oid) RETURNS SETOF pg_constraint
    LANGUAGE sql STABLE STRICT PARALLEL SAFE ROWS 1 AS $$
    SELECT k.* FROM idgen_plan.foreign_key_copies(original) JOIN pg_constraint AS k ON oid = fk
    WHERE idgen_plan.takes_not_valid(conrelid) AND NOT idgen_plan.takes_not_valid(
        (SELECT conrelid FROM pg_constraint WHERE oid = original))
$$;

-- Returns the foreign keys that the swap adds.
CREATE FUNCTION idgen_plan.swapped_foreign_keys(job idgen_plan.job) RETURNS SETOF oid
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(k.oid, original) FROM idgen_plan.changed_foreign_keys(job) AS original
    LEFT JOIN idgen_plan.stand_in_keys(original) AS k ON true
$$;

-- Returns the others for the saved state, each before that of its table's parent. A definition is
-- read from a stand-in when it is needed: the state's owner may be another role than the caller, so
-- the state holds no SQL.
CREATE FUNCTION idgen_plan.postponed_foreign_keys(job idgen_plan.job) RETURNS jsonb
    LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_object(
               'table', conrelid::regclass::text, 'name', conname,
               'depth', idgen_plan.inheritance_depth(conrelid),
               'comment', obj_description(fk, 'pg_constraint'), 'copies', copies)
               ORDER BY original, depth DESC, fk), '[]')
    FROM idgen_plan.changed_foreign_keys(job) AS original, idgen_plan.foreign_key_copies(original)
    JOIN pg_constraint ON oid = fk,
    LATERAL (SELECT jsonb_agg(jsonb_build_array(conrelid::regclass::text, conname) ORDER BY oid)
             FROM idgen_plan.stand_in_keys(fk)) AS stand_ins (copies)
    WHERE copies IS NOT NULL
$$;

-- Returns the remaining steps that add them. A table that has been renamed is found from a
-- stand-in.
CREATE FUNCTION idgen_plan.adopt_foreign_keys(
    job idgen_plan.job, postponed jsonb, is_swapped boolean)
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    k record;
    col name;
BEGIN
    FOR k IN
        SELECT tbl, name, element ->> 'comment' AS comment, definition, confrelid::regclass
        FROM jsonb_array_elements(postponed) WITH ORDINALITY AS keys (element, place)
        LEFT JOIN LATERAL (
            SELECT regexp_replace(pg_get_constraintdef(oid), ' NOT VALID$', ''), confrelid, relid
            FROM jsonb_array_elements(element -> 'copies') AS copy JOIN pg_constraint
                ON (conrelid, conname, contype) = (to_regclass(copy ->> 0), copy ->> 1, 'f')
            LEFT JOIN pg_partition_ancestors(conrelid) AS relid ON relid <> conrelid
                AND idgen_plan.inheritance_depth(relid) = (element ->> 'depth')::integer
            ORDER BY relid IS NULL, oid LIMIT 1
        ) AS stand_in (definition, confrelid, parent) ON true,
        coalesce(parent, to_regclass(element ->> 'table')) AS tbl,
        CAST(element ->> 'name' AS name) AS name
        WHERE tbl IS NOT NULL AND NOT (is_swapped AND EXISTS (
            SELECT FROM pg_constraint WHERE (conrelid, conname) = (tbl, name)))
        ORDER BY place
    LOOP
        IF k.definition IS NULL THEN
            RAISE WARNING 'foreign key % of % is gone with the partitions that had it',
                quote_ident(k.name), k.tbl USING HINT = 'Add it again.';
            CONTINUE;
        END IF;
        -- Midway through a swap, the stand-in references shadows.
        FOR col IN SELECT c.col FROM unnest(job.columns) AS c WHERE c.tbl = k.confrelid LOOP
            k.definition := replace(
                k.definition, quote_ident(idgen_plan.tagged_name(job.tag, col)), quote_ident(col));
        END LOOP;
        PERFORM idgen_plan.check_trust(job, ARRAY(
            SELECT problem FROM idgen_plan.untrusted_code(ARRAY[k.tbl, k.confrelid])));
        RETURN NEXT idgen_plan.guarded_step(idgen_plan.next_step_condition(job),
            ARRAY[format('ALTER TABLE %s ADD CONSTRAINT %I %s', k.tbl, k.name, k.definition),
                  format('COMMENT ON CONSTRAINT %I ON %s IS %L', k.name, k.tbl, k.comment)],
            format('Gives %s its foreign key %I again, which its partitions already have.',
                   k.tbl, k.name),
            idgen_plan.with_partitions(ARRAY[k.tbl, k.confrelid]));
    END LOOP;
END
$$;
