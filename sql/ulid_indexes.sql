CREATE TEMP TABLE t AS
SELECT idgen_ulid_from(timestamptz '2024-01-01Z' + n * interval '1 s', n) AS id, n
FROM generate_series(1, 10000) AS n ORDER BY md5(n::text);
ANALYZE t;
SELECT id AS some FROM t WHERE n = 5000 \gset

-- The kinds of node in a query's plan, and its result.
CREATE FUNCTION pg_temp.try(query text, OUT nodes text, OUT result text) LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (FORMAT JSON) ' || query INTO plan;
    SELECT string_agg(DISTINCT node #>> '{}', ', ') INTO nodes
    FROM jsonb_path_query(plan, 'strict $.**."Node Type"') AS node;
    EXECUTE query INTO result;
END
$$;
\set equal 'SELECT n FROM t WHERE id = ''' :some ''''
\set below 'SELECT count(*) FROM t WHERE id <= ''' :some ''''

SELECT array_agg(n ORDER BY id) = array_agg(n ORDER BY n) AS by_id,
       array_agg(n ORDER BY id::text COLLATE "C") = array_agg(n ORDER BY n) AS by_text,
       min(id), max(id), count(*) FILTER (WHERE id <> :'some' AND id > :'some') AS above
FROM t;

SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT * FROM pg_temp.try('SELECT count(*) FROM t AS a JOIN t AS b USING (id)');
RESET enable_mergejoin;
SET enable_hashjoin = off;
SELECT * FROM pg_temp.try('SELECT count(*) FROM t AS a JOIN t AS b USING (id)');
RESET enable_nestloop;

SET enable_seqscan = off;
CREATE UNIQUE INDEX i ON t (id);
SELECT * FROM pg_temp.try(:'equal');
SELECT * FROM pg_temp.try('SELECT max(id) FROM t');
DROP INDEX i;
CREATE INDEX i ON t USING hash (id);
SELECT * FROM pg_temp.try(:'equal');
DROP INDEX i;
CREATE INDEX i ON t USING brin (id) WITH (pages_per_range = 1);
SELECT * FROM pg_temp.try(:'below');
DROP INDEX i;
CREATE INDEX i ON t USING brin (id ulid_minmax_multi_ops) WITH (pages_per_range = 1);
SELECT * FROM pg_temp.try(:'below');
DROP INDEX i;
CREATE INDEX i ON t USING brin (id ulid_bloom_ops) WITH (pages_per_range = 1);
SELECT * FROM pg_temp.try(:'equal');
RESET enable_seqscan;

-- Deduplication, and a scan that skips over the first column where the server can.
CREATE TEMP TABLE repeated AS SELECT id, g FROM t, generate_series(1, 2000) AS g WHERE n <= 5;
CREATE INDEX plain ON repeated (id) WITH (deduplicate_items = off);
CREATE INDEX packed ON repeated (id);
CREATE INDEX pair ON repeated (id, g);
SELECT pg_relation_size('packed') * 2 < pg_relation_size('plain') AS deduplicated;
SET enable_seqscan = off;
SELECT count(*) FROM repeated WHERE g = 77;
RESET enable_seqscan;

CREATE TEMP TABLE hashed (id ulid) PARTITION BY HASH (id);
CREATE TEMP TABLE h0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TEMP TABLE h1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO hashed SELECT id FROM t;
SELECT count(*) BETWEEN 4500 AND 5500 AS spread FROM h0;
SELECT * FROM pg_temp.try(format('SELECT count(*) FROM hashed WHERE id = %L', :'some'));
