SET DateStyle = ISO;
SET TimeZone = 'America/St_Johns';
CREATE TEMP TABLE t (id uuid, at timestamptz GENERATED ALWAYS AS (idgen_timestamp(id)) STORED);
INSERT INTO t VALUES ('018570bb-4a7d-7c7e-8df4-6d47afd8c8fc');
SET TimeZone = 'UTC';
SELECT at, idgen_timestamp(id::text) AS as_text, idgen_timestamp(id::ulid::text) AS as_ulid,
       idgen_timestamp(idgen_typeid('a', id)) AS as_typeid
FROM t;

SELECT at, idgen_uuidv7_min(at), idgen_uuidv7_max(at), idgen_ulid_min(at), idgen_ulid_max(at),
       idgen_snowflake_min(at), idgen_snowflake_max(at)
FROM unnest('{-infinity, 1969-12-31Z, 2023-09-15 05:10:56.2819Z, 11000-01-01Z, infinity}'::timestamptz[]) AS at
\gx

SELECT idgen_uuidv7_from('2022-02-22 19:22:22.0005Z', 42), idgen_ulid_from('2022-02-22 19:22:22.0005Z', 42);
SELECT idgen_uuidv7_from('2022-02-22Z', 4611686018427387904);
SELECT idgen_ulid_from('1960-01-01Z', 1);

-- As pg_partman calls them: by name, with an untyped literal or NULL, and decoding from text.
SELECT idgen_uuidv7_min('2024-03-01 00:00:00+00'), idgen_uuidv7_min(NULL) IS NULL AS of_null,
       idgen_timestamp('018df74f-8400-7000-8000-000000000000'),
       idgen_timestamp(NULL) IS NULL AS of_null;
SELECT idgen_timestamp(idgen_uuidv7_min('2024-03-01 00:00:00+00')::text);

-- idgen_within equals containment, for every kind of bound, around a tick and at a format's ends.
CREATE TEMP TABLE edges AS
SELECT base + step * interval '1 microsecond' AS at
FROM unnest('{1970-01-01Z, 2025-06-01 12:00:00Z}'::timestamptz[]) AS base,
     unnest('{-1000, -1, 0, 1, 999, 1000, 1001, 10000}'::integer[]) AS step
UNION ALL VALUES ('-infinity'::timestamptz), ('infinity'), ('20000-01-01Z'), ('294276-12-31Z'), (NULL);
CREATE TEMP TABLE periods AS
SELECT tstzrange(a.at, b.at, bounds) AS during
FROM edges AS a, edges AS b, unnest(ARRAY['[]', '[)', '(]', '()']) AS bounds
WHERE (a.at > b.at) IS NOT TRUE
UNION ALL VALUES ('empty'::tstzrange), (NULL);

SELECT kind, count(*) FILTER (WHERE got IS DISTINCT FROM expected) AS wrong,
       bool_or(expected) AND bool_or(NOT expected) AS both_occur
FROM edges, periods,
LATERAL (
    SELECT 'uuidv7', idgen_within(id, during), idgen_timestamp(id) <@ during
    FROM (VALUES (idgen_uuidv7_min(at)), (idgen_uuidv7_max(at))) AS ids (id)
    UNION ALL
    SELECT 'ulid', idgen_within(id, during), idgen_timestamp(id) <@ during
    FROM (VALUES (idgen_ulid_min(at)), (idgen_ulid_max(at))) AS ids (id)
    UNION ALL
    SELECT 'ulid in uuid', idgen_within(id::ulid, during), idgen_timestamp(id::ulid) <@ during
    FROM unnest(ARRAY[idgen_ulid_min(at), idgen_ulid_max(at)]::uuid[]) AS id
    UNION ALL
    SELECT 'text', idgen_within(id, during), idgen_timestamp(id) <@ during
    FROM unnest(ARRAY[idgen_ulid_max(at), idgen_uuidv7_min(at)::text, '9m4e2mr0ui3e8a215n4g']::text[]) AS id
    UNION ALL
    SELECT name, idgen_within(id, during, name), idgen_timestamp(id, name) <@ during
    FROM idgen_snowflake_layouts(),
         LATERAL (VALUES (idgen_snowflake_min(at, name)), (idgen_snowflake_max(at, name))) AS ids (id)
) AS checks (kind, got, expected)
GROUP BY kind ORDER BY kind;

SELECT idgen_within('550e8400-e29b-41d4-a716-446655440000'::uuid, '(,)') AS v4,
       NOT idgen_within(idgen_uuidv6(), '(,)') AS not_v6, idgen_within(-5, '(,)') AS negative;

-- Text is read as its own kind, whichever string type holds it.
SELECT id, idgen_within(id, '[2030-01-01,)') AS later, idgen_within(id::varchar, '(,2030-01-01)') AS earlier,
       idgen_within(id::char(40), '(,)') AS ever
FROM unnest('{550e8400-e29b-41d4-a716-446655440000, 1ec9414c-232a-6b00-b3c8-9f6bdeced846,
    01ARZ3NDEKTSV4RRFFQ69G5FAV, user_01fwhe4ydgfk1shh6w1g60eecf, aWgEPTl1tmebfsQzFP4bxwgy80V}'::text[]) AS id;
SELECT idgen_within('550e8400-e29b-41d4-a716-446655440000'::varchar, '[2030-01-01,)');
SELECT idgen_within('1541815603606036480', '(,)');
