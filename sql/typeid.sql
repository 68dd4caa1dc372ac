SELECT id, idgen_typeid_prefix(id), idgen_typeid_uuid(id)
FROM unnest('{user, sales_order, ""}'::text[]) AS prefix,
     idgen_typeid(prefix, '017f22e2-79b0-7cc3-98c4-dc0c0c07398f') AS id;
SELECT id ~ '^user_0[0-9a-z]{25}$' AS shape, idgen_uuid_version(idgen_typeid_uuid(id))
FROM idgen_typeid('user') AS id;

SELECT idgen_typeid('User');
SELECT idgen_typeid('user_');
SELECT idgen_typeid(repeat('a', 64));
\echo :SQLSTATE
SELECT idgen_typeid_uuid('user_01FWHE4YDGFK1SHH6W1G60EECF');
SELECT idgen_typeid_uuid('user_01fwhe4ydgfk1shh6w1g60eecf ');
SELECT idgen_typeid_prefix('_01fwhe4ydgfk1shh6w1g60eecf');
\echo :SQLSTATE

-- An invoice's ID does not pass for a customer's.
SELECT idgen_typeid_uuid('customer_01fwhe4ydgfk1shh6w1g60eecf', 'customer'),
       idgen_typeid_uuid('01fwhe4ydgfk1shh6w1g60eecf', '');
SELECT idgen_typeid_uuid('invoice_01fwhe4ydgfk1shh6w1g60eecf', 'customer');
\echo :SQLSTATE
SELECT left(id, 40) AS id, idgen_typeid_is_valid(id) AS any, idgen_typeid_is_valid(id, 'user') AS user,
       idgen_typeid_is_valid(id, '') AS bare
FROM unnest(ARRAY['user_01fwhe4ydgfk1shh6w1g60eecf', 'user_group_01fwhe4ydgfk1shh6w1g60eecf',
                  '01fwhe4ydgfk1shh6w1g60eecf', 'USER_01FWHE4YDGFK1SHH6W1G60EECF',
                  'user_81fwhe4ydgfk1shh6w1g60eecf', 'user_', '', repeat('é', 5000000), NULL]) AS id;

-- ULIDs with a prefix, whose random bits spell each version in turn. None gets a wrong time.
SELECT count(*) AS ids, count(idgen_timestamp(id)) AS dated,
       count(*) FILTER (WHERE idgen_timestamp(id) <> idgen_timestamp(plain)) AS wrong,
       count(*) FILTER (WHERE idgen_within(id, '(,)')) AS within,
       count((idgen_inspect(id)).created_at) AS inspected
FROM generate_series(0, 15) AS version,
     CAST(format('018b2426-26e1-%sdc2-8fc0-1f1a4a7f051b', to_hex(version)) AS ulid) AS plain,
     lower('item_' || plain) AS id;
