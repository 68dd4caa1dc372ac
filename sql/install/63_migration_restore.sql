-- The steps that give an object that was made anew its old owner, privileges and comments.

CREATE FUNCTION idgen_plan_comment(catalog regclass, object oid) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_light(
        format('COMMENT ON %s %s IS %L',
               CASE WHEN objsubid > 0 THEN 'COLUMN' ELSE upper(substring(o.type FROM '\w+$') COLLATE "C") END,
               o.identity, description),
        'Restores a comment.',
        CASE WHEN catalog = 'pg_class'::regclass THEN 'SHARE UPDATE EXCLUSIVE' ELSE 'ACCESS SHARE' END)
    FROM pg_description, pg_identify_object(classoid, objoid, objsubid) AS o
    WHERE classoid = catalog AND objoid = object
    ORDER BY objsubid
$$;
COMMENT ON FUNCTION idgen_plan_comment(regclass, oid) IS
    'Internal: steps that restore the comments on an object and its columns';

CREATE FUNCTION idgen_plan_grantee(role oid) RETURNS text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END
$$;
COMMENT ON FUNCTION idgen_plan_grantee(oid) IS 'Internal: a role as GRANT names it';

-- A new relation gets the creator's default privileges, which the old one may not have had. So unless
-- both have the built-in ones, it starts from nothing.
CREATE FUNCTION idgen_plan_grants(rel regclass) RETURNS SETOF text
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    WITH v AS (
        SELECT relowner, relacl, ARRAY(
            SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl
            WHERE defaclobjtype = 'r' AND defaclnamespace IN (0, relnamespace)) AS by_default
        FROM pg_class WHERE oid = rel
    ), lists (attnum, columns, acl) AS (
        SELECT 0, '', coalesce(relacl, acldefault('r', relowner))
        FROM v WHERE relacl IS NOT NULL OR by_default <> '{}'
        UNION ALL
        SELECT attnum, format(' (%I)', attname), attacl FROM pg_attribute WHERE attrelid = rel
    )
    SELECT sql FROM (
        SELECT -1, 0, format('REVOKE ALL ON %s FROM %s', rel,
                             string_agg(DISTINCT @extschema@.idgen_plan_grantee(role), ', '))
        FROM v, unnest(relowner || by_default) AS role
        HAVING EXISTS (SELECT FROM lists WHERE attnum = 0)
        UNION ALL
        SELECT attnum, min(place), format('GRANT %s ON %s TO %s%s',
            string_agg(privilege || columns, ', ' ORDER BY place), rel,
            @extschema@.idgen_plan_grantee(grantee),
            CASE WHEN grantable THEN ' WITH GRANT OPTION' END)
        FROM lists, aclexplode(acl) WITH ORDINALITY AS g (grantor, grantee, privilege, grantable, place)
        GROUP BY attnum, grantee, grantable
    ) AS statements (attnum, place, sql)
    ORDER BY attnum, place
$$;
COMMENT ON FUNCTION idgen_plan_grants(regclass) IS 'Internal: statements that restore privileges';

CREATE FUNCTION idgen_plan_restore_relation(rel regclass) RETURNS SETOF idgen_plan_step
    LANGUAGE sql STABLE STRICT PARALLEL SAFE AS $$
    SELECT @extschema@.idgen_plan_exclusive(
        format('ALTER %s %s OWNER TO %s', CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END,
               rel, relowner::regrole),
        'Restores its owner.')
    FROM pg_class WHERE oid = rel
    UNION ALL
    SELECT @extschema@.idgen_plan_light(sql, 'Restores its privileges.', 'ACCESS SHARE')
    FROM @extschema@.idgen_plan_grants(rel) AS sql
    UNION ALL
    SELECT @extschema@.idgen_plan_comment('pg_class'::regclass, rel::oid)
$$;
COMMENT ON FUNCTION idgen_plan_restore_relation(regclass) IS
    'Internal: steps that restore an owner, privileges and comments';
