-- The steps that give a recreated object its old owner, privileges, comments, indexes and settings.

-- Returns steps that restore the comments on an object and its columns. Here and in
-- restore_grants(), `columns` can limit the steps to some of a table's columns.
CREATE FUNCTION idgen_plan.restore_comments(
    catalog regclass, object oid, columns smallint[] DEFAULT NULL)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT idgen_plan.step(
        format('COMMENT ON %s %s IS %L',
               CASE WHEN objsubid > 0 THEN 'COLUMN'
                   ELSE upper(regexp_replace(o.type, '^(partitioned|table) | object$', '')
                              COLLATE "C") END,
               o.identity, description),
        'Restores a comment.',
        CASE WHEN catalog = 'pg_class'::regclass THEN 'SHARE UPDATE EXCLUSIVE'
            ELSE 'ACCESS SHARE' END)
    FROM pg_description, pg_identify_object(classoid, objoid, objsubid) AS o
    WHERE classoid = catalog AND objoid = object AND coalesce(objsubid = ANY (columns), true)
    ORDER BY objsubid
$$;

-- Returns a role as GRANT names it.
CREATE FUNCTION idgen_plan.grantee_name(role oid) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END
$$;

-- Returns steps that restore privileges. A new relation gets the creator's default privileges,
-- which the old one may not have had. So unless both have the built-in ones, it starts from
-- nothing.
CREATE FUNCTION idgen_plan.restore_grants(rel regclass, columns smallint[] DEFAULT NULL)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH v AS (
        SELECT relowner, relacl, relkind, ARRAY(
            SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl
            WHERE defaclobjtype = CASE relkind WHEN 'S' THEN relkind ELSE 'r' END
                AND defaclnamespace IN (0, relnamespace)) AS by_default
        FROM pg_class WHERE oid = rel
    ), lists (attnum, suffix, acl) AS (
        SELECT 0, '', coalesce(
            relacl, acldefault(CASE relkind WHEN 'S' THEN 's' ELSE 'r' END::"char", relowner))
        FROM v WHERE relacl IS NOT NULL OR by_default <> '{}'
        UNION ALL
        SELECT attnum, format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = rel
    )
    SELECT idgen_plan.step(sql, 'Restores its privileges.', 'ACCESS SHARE')
    FROM (
        SELECT -1, 0, format('REVOKE ALL ON %s FROM %s', rel,
                             string_agg(DISTINCT idgen_plan.grantee_name(role), ', '))
        FROM v, unnest(relowner || by_default) AS role
        HAVING EXISTS (SELECT FROM lists WHERE attnum = 0)
        UNION ALL
        SELECT attnum, min(place), format('GRANT %s ON %s TO %s%s',
            string_agg(privilege || suffix, ', ' ORDER BY place), rel,
            idgen_plan.grantee_name(grantee), CASE WHEN grantable THEN ' WITH GRANT OPTION' END)
        FROM lists, aclexplode(acl)
            WITH ORDINALITY AS g (grantor, grantee, privilege, grantable, place)
        GROUP BY attnum, grantee, grantable
    ) AS statements (attnum, place, sql)
    WHERE coalesce(attnum = ANY (columns), true)
    ORDER BY attnum, place
$$;

-- Returns the clauses for a relation's access method, options and tablespace.
CREATE FUNCTION idgen_plan.storage_clauses(rel regclass) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT concat(
        (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = c.relam),
        ' WITH (' || nullif(array_to_string(c.reloptions || ARRAY(
            SELECT 'toast.' || unnest(reloptions) FROM pg_class WHERE oid = c.reltoastrelid), ', '),
            '') || ')',
        (SELECT ' TABLESPACE ' || quote_ident(spcname)
         FROM pg_tablespace WHERE oid = reltablespace))
    FROM pg_class AS c WHERE c.oid = rel
$$;

-- Returns steps that create an index as it was, or with another definition. On a partitioned table
-- it has no partitions yet.
CREATE FUNCTION idgen_plan.create_index(index regclass, definition text DEFAULT NULL)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT step
    FROM pg_index
    LEFT JOIN pg_constraint AS k ON (conrelid, conindid) = (indrelid, indexrelid)
        AND contype <> 'f',
    LATERAL (
        SELECT 1, CASE WHEN k.oid IS NULL
            THEN idgen_plan.step(
                coalesce(definition, pg_get_indexdef(indexrelid)), 'As it was.', 'SHARE')
            -- The printed form of a key leaves out its index's options.
            ELSE idgen_plan.exclusive_step(format('ALTER TABLE ONLY %s ADD CONSTRAINT %I %s',
                indrelid::regclass, conname,
                regexp_replace(pg_get_constraintdef(k.oid), '( DEFERRABLE[A-Z ]*)?$',
                    concat((SELECT ' WITH (' || array_to_string(reloptions, ', ') || ')'
                            FROM pg_class WHERE oid = indexrelid AND contype <> 'x'), '\1'))),
                'As it was.')
        END
        UNION ALL
        SELECT 2, idgen_plan.restore_comments('pg_class'::regclass, indexrelid)
        UNION ALL
        SELECT 3, idgen_plan.restore_comments('pg_constraint'::regclass, k.oid)
    ) AS steps (place, step)
    WHERE indexrelid = index
    ORDER BY place
$$;

-- Returns steps that create extended statistics.
CREATE FUNCTION idgen_plan.create_statistics(statistics oid[])
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT step
    FROM unnest(statistics) AS oid,
    LATERAL (
        SELECT 1, idgen_plan.step(
            pg_get_statisticsobjdef(oid), 'As it was.', 'SHARE UPDATE EXCLUSIVE')
        UNION ALL
        SELECT 2, idgen_plan.restore_comments('pg_statistic_ext'::regclass, oid)
    ) AS steps (place, step)
    ORDER BY oid, place
$$;

-- Returns steps that restore what belongs to a recreated relation, but for some indexes.
CREATE FUNCTION idgen_plan.restore_relation(rel regclass, skipped oid[] DEFAULT '{}')
    RETURNS SETOF idgen_plan.step LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN NEXT idgen_plan.exclusive_step(
        (SELECT format('ALTER %s %s OWNER TO %s',
                       CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END, rel, relowner::regrole)
         FROM pg_class WHERE oid = rel),
        'Restores its owner.');
    RETURN QUERY SELECT * FROM idgen_plan.restore_grants(rel);
    RETURN QUERY SELECT * FROM idgen_plan.restore_comments('pg_class'::regclass, rel);
    -- In the order in which they were made, so that each partition's indexes find their parents.
    RETURN QUERY SELECT sql, lock, rewrites, note
    FROM pg_index, idgen_plan.create_index(indexrelid::regclass) WITH ORDINALITY
    WHERE indrelid = rel AND indexrelid <> ALL (skipped)
    ORDER BY indexrelid, ordinality;
    RETURN QUERY SELECT * FROM idgen_plan.create_statistics(
        ARRAY(SELECT oid FROM pg_statistic_ext WHERE stxrelid = rel));
END
$$;

-- Returns steps that restore the settings of columns, indexes and statistics, which a change of
-- type or a recreated relation would lose. Online, columns and indexes are recreated, so all of
-- their table's settings are stated again.
CREATE FUNCTION idgen_plan.restore_settings(job idgen_plan.job)
    RETURNS SETOF idgen_plan.step LANGUAGE sql STABLE PARALLEL SAFE AS $$
    WITH relations AS (
        SELECT rel, types, relkind, relreplident,
               job.tag IS NOT NULL OR rel IN (SELECT idgen_plan.recreated_relations(job))
                   AS is_recreated
        FROM unnest(job.row_types) JOIN pg_class ON oid = rel
    ), rebuilt AS MATERIALIZED (
        SELECT idgen_plan.dependents_in(job, 'pg_statistic_ext')
    ), nil AS MATERIALIZED (
        SELECT unnest(idgen_plan.nil_indexes(job))
    )
    SELECT idgen_plan.step(sql, 'Restores a setting.', lock)
    FROM relations,
    LATERAL (
        SELECT format('ALTER TABLE ONLY %s ALTER COLUMN %I SET %s', rel, attname, setting), lock
        FROM pg_attribute JOIN pg_type AS t ON t.oid = atttypid,
        LATERAL (
            SELECT 'STATISTICS ' || nullif(attstattarget, -1), 'SHARE UPDATE EXCLUSIVE'
            UNION ALL
            -- The server keeps options of its own here too.
            SELECT format('(%s)', option), 'SHARE UPDATE EXCLUSIVE'
            FROM unnest(attoptions) AS option WHERE option ~ '^n_distinct'
            UNION ALL
            SELECT unnest(ARRAY[
                'STORAGE ' || CASE nullif(attstorage, typstorage) WHEN 'p' THEN 'PLAIN'
                    WHEN 'm' THEN 'MAIN' WHEN 'e' THEN 'EXTERNAL' WHEN 'x' THEN 'EXTENDED' END,
                'COMPRESSION ' || CASE attcompression WHEN 'p' THEN 'pglz' WHEN 'l' THEN 'lz4' END
            ]), 'ACCESS EXCLUSIVE'
            WHERE relkind = 'm' AND coalesce(types[attnum] = atttypid, true)
        ) AS columns (setting, lock)
        WHERE is_recreated AND attrelid = rel AND attnum > 0 AND setting IS NOT NULL
        UNION ALL
        SELECT format('ALTER INDEX %s ALTER COLUMN %s SET STATISTICS %s',
                      indexrelid::regclass, attnum, attstattarget), 'SHARE UPDATE EXCLUSIVE'
        FROM pg_index JOIN pg_attribute ON attrelid = indexrelid
        WHERE indrelid = rel AND attstattarget >= 0
        UNION ALL
        SELECT format('ALTER INDEX %s SET TABLESPACE %I', indexrelid::regclass, spcname),
               'ACCESS EXCLUSIVE'
        FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid
        JOIN pg_tablespace AS s ON s.oid = i.reltablespace
        WHERE (is_recreated OR indexrelid IN (TABLE nil)) AND indrelid = rel
            AND idgen_plan.tag_of(i.relname) IS NULL
        UNION ALL
        SELECT format('ALTER TABLE %s CLUSTER ON %I', rel, relname), 'SHARE UPDATE EXCLUSIVE'
        FROM pg_index JOIN pg_class ON oid = indexrelid
        WHERE (is_recreated OR indexrelid IN (TABLE nil)) AND indrelid = rel AND indisclustered
        UNION ALL
        SELECT format('ALTER TABLE ONLY %s REPLICA IDENTITY %s', rel, identity), 'ACCESS EXCLUSIVE'
        FROM coalesce(CASE relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' END, (
            SELECT format('USING INDEX %I', relname) FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE indrelid = rel AND indisreplident)) AS identity
        WHERE is_recreated AND relkind <> 'v' AND identity IS NOT NULL
        UNION ALL
        SELECT format('ALTER STATISTICS %s.%I %s', stxnamespace::regnamespace, stxname, setting),
               'SHARE UPDATE EXCLUSIVE'
        FROM pg_statistic_ext, unnest(ARRAY['SET STATISTICS ' || nullif(stxstattarget, -1),
                                            'OWNER TO ' || stxowner::regrole]) AS setting
        WHERE stxrelid = rel AND oid IN (TABLE rebuilt) AND setting IS NOT NULL
    ) AS settings (sql, lock)
    -- An index passes its setting down to its partitions, so theirs come later.
    ORDER BY (SELECT count(*) FROM pg_partition_ancestors(rel)), sql
$$;
