SET TimeZone = 'UTC';
SET DateStyle = ISO;
SET IntervalStyle = postgres;
SELECT idgen_last_snowflake();
SELECT idgen_snowflake(5) = idgen_last_snowflake() AS is_last, idgen_snowflake_node(idgen_last_snowflake());
SELECT idgen_snowflake(1024);
SELECT idgen_snowflake(-1);
SELECT idgen_snowflake(1, 'mastodon');

SELECT * FROM idgen_snowflake_layouts();

-- Published IDs, with a layout that differs in each row.
SELECT layout, idgen_timestamp(id, layout), node, sequence,
       idgen_snowflake_from(idgen_timestamp(id, layout), node, sequence, layout) = id AS round_trip
FROM (VALUES ('twitter', 1541815603606036480), ('discord', 175928847299117063),
             ('instagram', 1671372309237077023), ('mastodon', 103270115826048975),
             ('sonyflake', 133591991580950539), ('katsubushi', 354101311794212865),
             ('pgedge', 136169504773242881)) AS published (layout, id),
     idgen_snowflake_node(id, layout) AS node, idgen_snowflake_sequence(id, layout) AS sequence;

-- Generating with a layout and a node that differ in each row.
SELECT bool_and(idgen_snowflake_node(id, name) = node) AS node,
       bool_and(idgen_timestamp(id, name) BETWEEN now() - interval '10 ms' AND now() + '1 min') AS time,
       count(DISTINCT (id, name))
FROM (SELECT name, node, idgen_snowflake(node, name) AS id
      FROM generate_series(1, 1000) AS n, idgen_snowflake_layouts(), mod(n, 1 << node_bits) AS node) AS ids;

-- A PL/pgSQL variable is no constant.
DO $$
DECLARE
    layout text;
BEGIN
    FOREACH layout IN ARRAY '{twitter, discord}'::text[] LOOP
        RAISE NOTICE '%', idgen_timestamp(0, layout);
    END LOOP;
END
$$;

-- A layout means the same under any setting.
SET TimeZone = 'Asia/Tokyo';
SET DateStyle = 'SQL, DMY';
SELECT idgen_snowflake_from('2024-01-02 00:00:01Z', 3, 5, 'twitter, epoch=2024-01-02'),
       idgen_snowflake_from('2024-01-02 00:00:01.999Z', 3, 5,
                            'epoch=1704153600000, time=30, sequence=4, node=4, tick=1s');
SET TimeZone = 'UTC';
SET DateStyle = ISO;

SELECT idgen_snowflake_from('2080-07-11Z', 0, 0);
SELECT idgen_snowflake_from('2024-01-01Z', 0, 4096);
SELECT idgen_timestamp(-1);
SELECT idgen_timestamp(1541815603606036480, 'js53');
SELECT idgen_timestamp(1, 'twiter');
SELECT idgen_timestamp(1, 'twitter, time=50');
SELECT idgen_timestamp(1, 'twitter, epoch=01/02/2024');
SELECT idgen_timestamp(1, 'epoch=2024-01-01, time=41');
SELECT idgen_timestamp(1, repeat('x', 10000000));

\set VERBOSITY sqlstate
SELECT idgen_snowflake(1024);
SELECT idgen_snowflake(1, 'twitter, epoch=2500-01-01');
SELECT idgen_snowflake(1, 'twitter, time=30');
SELECT idgen_snowflake(1, 'nonesuch');
