\set key '''\\x00112233445566778899aabbccddeeff'''

SELECT id, public, idgen_reveal(public, :key) = id AS returns, idgen_timestamp(public)
FROM unnest('{017f22e2-79b0-7cc3-98c4-dc0c0c07398f, 00000000-0000-7000-8000-000000000000}'::uuid[])
    AS id, idgen_conceal(id, :key) AS public;

SELECT id, public, idgen_reveal(public, :key) = id AS returns
FROM unnest('{1, 1541815603606036480, 0, 9223372036854775807}'::bigint[]) AS id,
    idgen_conceal(id, :key) AS public;

-- A serial key is taken as it is, and each row may have a key of its own.
SELECT n, idgen_conceal(1, key)
FROM (VALUES (1, :key::bytea), (2, '\x00112233445566778899aabbccddeef0'),
             (3, '\xf0112233445566778899aabbccddeeff'), (4, :key)) AS keys (n, key);

SELECT idgen_conceal(1, NULL), idgen_reveal(NULL::uuid, :key);

SELECT idgen_conceal('550e8400-e29b-41d4-a716-446655440000'::uuid, :key);
SELECT idgen_reveal('017f22e2-79b0-7cc3-98c4-dc0c0c07398f'::uuid, :key);
SELECT idgen_conceal('017f22e2-79b0-7cc3-d8c4-dc0c0c07398f'::uuid, :key);
SELECT idgen_conceal(-1, :key);
SELECT idgen_reveal(-9223372036854775807 - 1, :key);
SELECT idgen_conceal(1, '');
SELECT idgen_reveal(idgen_uuidv4(), '00112233445566778899aabbccddeeff');
