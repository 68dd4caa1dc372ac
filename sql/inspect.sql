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

-- KSUIDs, xids and ObjectIds, up to the last of each.
SELECT id, i.*, created_at = idgen_timestamp(id) AS agrees FROM unnest(ARRAY[
    '0ujtsYcgvSTl8PAuAdqWYSMnLOv', '000000000000000000000000000', 'aWgEPTl1tmebfsQzFP4bxwgy80V',
    '9m4e2mr0ui3e8a215n4g', '"9M4E2MR0UI3E8A215N4G",', 'vvvvvvvvvvvvvvvvvvvg',
    '507f1f77bcf86cd799439011', 'ObjectId("507F1F77BCF86CD799439011")', '507212345678901234567890',
    'ffffffffffffffffffffffff']) AS id, idgen_inspect(id) AS i;
SELECT idgen_timestamp('aWgEPTl1tmebfsQzFP4bxwgy80W');
\echo :SQLSTATE
SELECT idgen_timestamp('0ujtsYcgvSTl8PAuAdqWYSMn-Ov');
SELECT idgen_timestamp('9m4e2mr0ui3e8a215n4h');
SELECT idgen_timestamp('9m4e2mr0ui3e8a215nwg');
SELECT idgen_timestamp('507f1f77bcf86cd79943901g');
