SET TimeZone = 'UTC';
SET DateStyle = ISO;
SELECT i.* FROM (VALUES
    ('"{017F22E2-79B0-7CC3-98C4-DC0C0C07398F}",'),
    ('urn:uuid:c232ab00941411ecb3c89f6bdeced846'),
    ('550e8400-e29b-41d4-a716-446655440000'),
    (E' 01arz3ndektsv4rrffq69g5fav\r\n'),
    ('''USER_01FWHE4YDGFK1SHH6W1G60EECF'''),
    ('1541815603606036480')) AS pasted (id), idgen_inspect(id) AS i;
SELECT created_at, node, sequence, layout FROM idgen_inspect('175928847299117063', 'discord');

SELECT idgen_inspect('1.54182E+18');
\echo :SQLSTATE
SELECT idgen_inspect('1,541,815,603,606,030,000');
SELECT idgen_inspect('99999999999999999999');
SELECT idgen_inspect('order 17');
SELECT idgen_inspect('');
SELECT idgen_inspect(repeat('é', 5000000));
SELECT idgen_timestamp('1541815603606036480');
