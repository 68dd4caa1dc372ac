-- Rules that hold for every object of the extension.
CREATE TEMP VIEW members AS
SELECT p.*, pronamespace = ANY ('{idgen_internal, idgen_plan}'::regnamespace[]) AS hidden
FROM pg_proc AS p
JOIN pg_depend AS d ON d.classid = 'pg_proc'::regclass AND d.objid = p.oid AND d.deptype = 'e'
WHERE d.refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen');

-- Only the aggregates lack the prefix. None lacks a comment or an argument's name.
SELECT proname FROM members WHERE proname NOT LIKE 'idgen\_%' AND NOT hidden ORDER BY 1;
SELECT proname FROM members
WHERE obj_description(oid, 'pg_proc') IS NULL
    OR (pronargs > 0 AND (proargnames IS NULL OR '' = ANY (proargnames)));

-- The user's schema holds few internal functions, and the internal schemas hold nothing else.
SELECT count(*) FILTER (WHERE internal AND NOT hidden) <= 30 AS few_in_sight,
       count(*) FILTER (WHERE hidden AND NOT internal) AS public_but_hidden
FROM (SELECT obj_description(oid, 'pg_proc') LIKE 'Internal:%' AS internal, hidden
      FROM members) AS f;

-- The public interface. A released line never changes.
\pset format unaligned
SELECT format('%s(%s) %s', proname, pg_get_function_arguments(oid), prorettype::regtype) AS function,
       provolatile AS volatility, proisstrict AS strict, proparallel AS parallel
FROM members WHERE obj_description(oid, 'pg_proc') NOT LIKE 'Internal:%'
ORDER BY format('%s(%s)', proname, pg_get_function_arguments(oid)) COLLATE "C";
\pset format aligned

-- These volatile functions are no generators. All the others let COPY insert in batches.
SELECT proname FROM members
WHERE provolatile = 'v' AND prosupport = 0 AND obj_description(oid, 'pg_proc') NOT LIKE 'Internal:%'
ORDER BY 1;

SELECT opcname, amname, amvalidate(c.oid) FROM pg_opclass AS c JOIN pg_am AS a ON a.oid = opcmethod
WHERE opcintype = 'ulid'::regtype ORDER BY 1, 2;

-- Whatever support uuid's operator classes have on this server, ulid's have too.
SELECT opfmethod, amprocnum FROM pg_amproc JOIN pg_opfamily AS f ON f.oid = amprocfamily
WHERE amproclefttype = 'uuid'::regtype
EXCEPT
SELECT opfmethod, amprocnum FROM pg_amproc JOIN pg_opfamily AS f ON f.oid = amprocfamily
WHERE amproclefttype = 'ulid'::regtype;
SELECT bool_and(proleakproof) FROM pg_operator JOIN pg_proc AS p ON p.oid = oprcode
WHERE oprleft = 'ulid'::regtype;

-- Queries that were there before mean what they did.
SELECT max('b'::varchar), pg_typeof(min('a')), 'a'::varchar < 'b', 'a'::varchar = 'a '::char(2);
