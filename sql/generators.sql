\set VERBOSITY sqlstate
SELECT idgen_uuid_version(idgen_uuidv1()) AS v1, idgen_uuid_version(idgen_uuidv4()) AS v4,
       idgen_uuid_version(idgen_uuidv6()) AS v6, idgen_uuid_version(idgen_uuidv7()) AS v7;

-- No ID predates the transaction or lies in the future, and two that are 10 ms apart show it.
BEGIN;
CREATE TEMP VIEW times AS
SELECT idgen_timestamp(idgen_uuidv7()) AS v7, idgen_timestamp(idgen_ulid()) AS ulid,
       idgen_timestamp(idgen_uuidv1()) AS v1, idgen_timestamp(idgen_snowflake(7)) AS snowflake;
CREATE TEMP TABLE earlier AS TABLE times;
SELECT least(v7, ulid, v1, snowflake) >= date_trunc('millisecond', now()) AS not_early,
       greatest(v7, ulid, v1, snowflake) <= clock_timestamp() + '1.1 s' AS not_late
FROM earlier;
-- Just after a restart, Snowflakes start up to a second ahead.
DO $$ BEGIN PERFORM pg_sleep_until(snowflake) FROM earlier; PERFORM pg_sleep(0.01); END $$;
SELECT least(t.v7 - e.v7, t.ulid - e.ulid, t.v1 - e.v1, t.snowflake - e.snowflake) >= '10 ms' AS apart
FROM times AS t, earlier AS e;
COMMIT;

-- 100,000 IDs in one statement, each above the one before.
SELECT bool_and(v7 > v7_0) AS v7, bool_and(v6 > v6_0) AS v6, bool_and(ulid > ulid_0) AS ulid,
       bool_and(snowflake > snowflake_0) AS snowflake, bool_and(shifted > shifted_0) AS shifted
FROM (
    SELECT *, lag(v7) OVER w AS v7_0, lag(v6) OVER w AS v6_0, lag(ulid) OVER w AS ulid_0,
           lag(snowflake) OVER w AS snowflake_0, lag(shifted) OVER w AS shifted_0
    FROM (SELECT n, idgen_uuidv7() AS v7, idgen_uuidv6() AS v6, idgen_ulid() AS ulid,
                 idgen_snowflake(1) AS snowflake, idgen_uuidv7('-90.0005 seconds') AS shifted
          FROM generate_series(1, 100000) AS n) AS ids
    WINDOW w AS (ORDER BY n)
) AS pairs;

-- Each of v7's last 62 bits is random, and v6's node is random with the multicast bit set.
CREATE FUNCTION pg_temp.tail(id uuid) RETURNS bit(64)
    RETURN ('x' || right(replace(id::text, '-', ''), 16))::bit(64);
SELECT bit_and(pg_temp.tail(id)) AS always, bit_or(pg_temp.tail(id)) AS sometimes
FROM (SELECT idgen_uuidv7() FROM generate_series(1, 200)) AS ids (id)
UNION ALL
SELECT bit_and(pg_temp.tail(id)), bit_or(pg_temp.tail(id))
FROM (SELECT idgen_uuidv6() FROM generate_series(1, 200)) AS ids (id);

-- A shift or a given time leaves the live stream alone.
CREATE FUNCTION pg_temp.hours_ahead(at timestamptz) RETURNS numeric
    RETURN round(extract(epoch FROM at - now()) / 3600);
SELECT pg_temp.hours_ahead(idgen_timestamp(idgen_uuidv7('240 hours'))) AS shifted,
       idgen_timestamp(idgen_uuidv7_at('3000-01-01Z')) = '3000-01-01Z' AS v7_at,
       idgen_timestamp(idgen_ulid_at('3000-01-01Z')) = '3000-01-01Z' AS ulid_at,
       pg_temp.hours_ahead(idgen_timestamp(idgen_uuidv7())) AS v7,
       pg_temp.hours_ahead(idgen_timestamp(idgen_ulid())) AS ulid;
SELECT left(idgen_uuidv7_at('2023-11-15 23:17:12.814624Z')::text, 13);
SELECT idgen_uuidv7('-1000 years');
SELECT idgen_uuidv7('100000 years');
SELECT idgen_uuidv7_at('1960-01-01Z');
SELECT idgen_uuidv7_at('11000-01-01Z');
SELECT idgen_uuidv7_at('infinity');
SELECT idgen_ulid_at('-infinity');
SELECT idgen_ulid_at('294276-12-31Z');

CREATE TEMP TABLE t AS SELECT generate_series(1, 100);
ALTER TABLE t ADD id uuid DEFAULT idgen_uuidv7_at('2020-01-01Z'), ADD u ulid DEFAULT idgen_ulid(),
    ADD s bigint DEFAULT idgen_snowflake(1);
SELECT count(DISTINCT id), count(DISTINCT u), count(DISTINCT s) FROM t;
