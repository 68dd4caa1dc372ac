SET TimeZone = 'UTC';
SET DateStyle = ISO;
SELECT id, idgen_timestamp(id), id::uuid
FROM unnest('{01gzg7pcspvhf0s44w7g5re071, " 01ARZ3NDEKTSV4RRFFQ69G5FAV ", 7ZZZZZZZZZZZZZZZZZZZZZZZZZ,
              017F22E2-79B0-7CC3-98C4-DC0C0C07398F}'::ulid[]) AS id;
SELECT id::bytea, pg_column_size(id), id::bytea::ulid
FROM CAST('01GV5PA9EQG7D82Q3Y4PKBZSYV' AS ulid) AS id;

SELECT '80000000000000000000000000'::text::ulid;
\echo :SQLSTATE
SELECT '01ARZ3NDEITSV4RRFFQ69G5FAV'::text::ulid;
\echo :SQLSTATE
SELECT '01ARZ3NDEKTSV4RRFFQ69G5FA'::text::ulid;
SELECT ' 01ARZ3NDÉKTSV4RRFFQ69G5FAV'::text::ulid;
SELECT '017f22e2-79b0-7cc3-98c4-dc0c0c07398'::text::ulid;
SELECT repeat('0', 10000000)::ulid;
SELECT '\x00'::bytea::ulid;

-- As a default, for each column type.
CREATE TEMP TABLE defaults (a ulid DEFAULT idgen_ulid(), b uuid DEFAULT idgen_ulid(),
                            c text DEFAULT idgen_ulid(), d char(26) DEFAULT idgen_ulid());
INSERT INTO defaults DEFAULT VALUES;
SELECT a < b::ulid AND b::ulid < c::ulid AND c::ulid < d::ulid AS increasing FROM defaults;

-- Going from uuid keeps the heap.
SELECT pg_relation_filenode('defaults') AS heap \gset
ALTER TABLE defaults ALTER b TYPE ulid;
SELECT pg_relation_filenode('defaults') = :heap AS same_heap;

-- A mixed comparison asks for a cast, but JDBC's varchar needs none.
\set VERBOSITY sqlstate
SELECT idgen_ulid() = idgen_uuidv7();
SELECT idgen_ulid() = 'x'::text;
SELECT idgen_ulid() > '01ARZ3NDEKTSV4RRFFQ69G5FAV'::varchar AS later;
