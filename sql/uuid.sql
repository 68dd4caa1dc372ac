-- The examples of RFC 9562.
SET TimeZone = 'UTC';
SET DateStyle = ISO;
SELECT id, idgen_uuid_version(id), idgen_timestamp(id)
FROM unnest(ARRAY[
    'c232ab00-9414-11ec-b3c8-9f6bdeced846',
    idgen_uuidv3(idgen_uuid_namespace('dns'), 'www.example.com'),
    '550e8400-e29b-41d4-a716-446655440000',
    idgen_uuidv5(idgen_uuid_namespace('dns'), 'www.example.com'),
    idgen_uuidv1_to_v6('c232ab00-9414-11ec-b3c8-9f6bdeced846'),
    '017f22e2-79b0-7cc3-98c4-dc0c0c07398f',
    idgen_uuidv8(idgen_uuid_namespace('dns'), 'www.example.com'),
    idgen_uuid_nil(),
    idgen_uuid_max()]) AS id;
SELECT idgen_uuidv6_to_v1('1ec9414c-232a-6b00-b3c8-9f6bdeced846');
SELECT name, idgen_uuid_namespace(name) FROM unnest('{dns, url, oid, X500}'::text[]) AS name;

-- The first and the last time of version 6.
SELECT idgen_timestamp('00000000-0000-6000-8000-000000000000'::uuid) AS first,
       idgen_timestamp('ffffffff-ffff-6fff-8000-000000000000'::uuid) AS last;

SELECT idgen_uuid_namespace('web');
SELECT idgen_uuidv1_to_v6('017f22e2-79b0-7cc3-98c4-dc0c0c07398f');
SELECT idgen_uuidv6_to_v1(idgen_uuid_nil());

SELECT id, idgen_timestamp_us(id) FROM unnest('{019a3bc4-07e0-7aa3-8000-000000000000,
    019a3bc4-07e0-7000-8000-000000000000, 019a3bc4-07e0-7fff-8000-000000000000,
    019a3bc4-07e0-7aa3-0000-000000000000, 1ec9414c-232a-6b00-b3c8-9f6bdeced846}'::uuid[]) AS id;
