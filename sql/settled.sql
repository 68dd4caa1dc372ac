-- What one session can show. test/server/test_polling.py has the rest.
CREATE TABLE outbox (id bigint PRIMARY KEY DEFAULT idgen_snowflake(7));
CREATE TABLE jobs (a uuid UNIQUE DEFAULT idgen_uuidv7(), b ulid UNIQUE DEFAULT idgen_ulid());

INSERT INTO outbox SELECT FROM generate_series(1, 3);
SELECT pg_sleep(0.01);
SELECT count(*) FROM outbox WHERE idgen_settled(id);

-- An open transaction holds its own rows back, and a rollback lets go.
BEGIN;
INSERT INTO outbox DEFAULT VALUES;
SELECT pg_sleep(0.01);
SELECT count(*) FROM outbox WHERE idgen_settled(id);
SELECT idgen_settled_until('twitter') = idgen_timestamp(idgen_last_snowflake()) AS held;
ROLLBACK;
SELECT idgen_settled(idgen_last_snowflake());

-- A statement gets one time, and a transaction that may not write gets it too.
BEGIN READ ONLY;
SELECT count(DISTINCT idgen_settled_until()) FROM generate_series(1, 5) AS n
WHERE pg_sleep(n * 0.001) IS NOT NULL;
COMMIT;

SELECT idgen_settled(1, 'js53') AS old, idgen_settled(9007199254740991, 'js53') AS future,
       idgen_settled(NULL::bigint) AS unknown;
SELECT idgen_settled(1, 'mine');

INSERT INTO jobs SELECT FROM generate_series(1, 3);
SELECT pg_sleep(0.01);
BEGIN;
INSERT INTO jobs DEFAULT VALUES;
SELECT idgen_settled(a), idgen_settled(b), count(*) FROM jobs GROUP BY 1, 2 ORDER BY 1;
COMMIT;

SET enable_seqscan = off;
SET enable_bitmapscan = off;
-- A plan holds the OIDs of its tables.
CREATE FUNCTION pg_temp.plan_of(query text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    line text;
BEGIN
    FOR line IN EXECUTE 'EXPLAIN (COSTS OFF) ' || query LOOP
        RETURN NEXT regexp_replace(line, '''[0-9 ]+''::oidvector', 'tables');
    END LOOP;
END
$$;
SELECT pg_temp.plan_of('SELECT id FROM outbox WHERE id > 5 AND idgen_settled(id) ORDER BY id');
SELECT pg_temp.plan_of('SELECT a FROM jobs WHERE idgen_settled(a)');
SELECT pg_temp.plan_of('SELECT b FROM jobs WHERE idgen_settled(b)');

DROP TABLE outbox, jobs;
