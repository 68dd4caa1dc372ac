\set first '''\\x00112233445566778899aabbccddeeff'''
\set second '''\\xffeeddccbbaa99887766554433221100'''
\set keys 'ARRAY[' :first ']::bytea[]'
\set rotated 'ARRAY[' :first ', ' :second ']::bytea[]'
\set retired 'ARRAY[NULL, ' :second ']::bytea[]'
\pset null NULL

-- People keep these texts, so they can never change.
SELECT id, public, idgen_public_id_bigint(public, 'ord', :keys) = id AS returns
FROM unnest('{0, 1, -1, 9223372036854775807, -9223372036854775808}'::bigint[]) AS id,
    idgen_public_id(id, 'ord', :keys) AS public;

SELECT id, public, idgen_public_id_uuid(public, 'ord', :keys) = id AS returns,
    idgen_public_id(id::ulid, 'ord', :keys) = public AS same_as_ulid
FROM unnest(ARRAY[idgen_uuid_nil(), '550e8400-e29b-41d4-a716-446655440000', idgen_uuid_max()]) AS id,
    idgen_public_id(id, 'ord', :keys) AS public;

-- Each row may have a prefix and keys of its own. These lengths lie around the edges of a block.
SELECT length(prefix), right(public, 13), idgen_public_id_bigint(public, prefix, :keys)
FROM unnest('{0, 1, 14, 15, 30, 31, 62, 63}'::integer[]) AS size, repeat('a', size) AS prefix,
    idgen_public_id(1, prefix, :keys) AS public;

SELECT name, idgen_public_id(1, 'ord', keys) AS new,
    idgen_public_id_bigint(idgen_public_id(1, 'ord', :keys), 'ord', keys) AS under_first,
    idgen_public_id_bigint(idgen_public_id(1, 'ord', :rotated), 'ord', keys) AS under_second
FROM (VALUES ('one key', :keys), ('rotated', :rotated), ('retired', :retired),
             ('from 5', array_fill(:first::bytea, '{1}', '{5}')),
             ('62 keys', array_fill(:first::bytea, '{62}'))) AS given (name, keys);

SELECT idgen_public_id_bigint(public, 'ord', :rotated)
FROM (VALUES (idgen_public_id(1, 'ord', :keys)), (idgen_public_id(2, 'ord', :rotated)),
             (idgen_public_id(3, 'ord', :keys))) AS mixed (public);

-- Only white space and quotes may surround a public ID.
SELECT idgen_public_id(1, 'ord', :keys) AS public \gset
SELECT to_json(text), idgen_public_id_bigint(text, 'ord', :keys)
FROM unnest(ARRAY[
    E' \t' || :'public' || E'\r\n', '"' || :'public' || '"', quote_literal(:'public'),
    upper(:'public'), initcap(:'public'), :'public' || '0', left(:'public', -1), '', 'ord_',
    substr(:'public', 5), 'x_' || :'public', replace(:'public', '_', '-'),
    overlay(:'public' PLACING '-' FROM 5), overlay(:'public' PLACING 'é' FROM 15 FOR 2),
    idgen_public_id(1, 'inv', :keys), idgen_public_id(idgen_uuid_nil(), 'ord', :keys)]) AS text;

-- The largest blocks, and one more.
SELECT idgen_public_id_bigint('ord_0LygHa16AHYF', 'ord', :keys) IS NOT NULL AS largest,
    idgen_public_id_bigint('ord_0LygHa16AHYG', 'ord', :keys) AS above;
SELECT idgen_public_id_uuid('ord_07n42DGM5Tflk9n8mt7Fhc7', 'ord', :keys) IS NOT NULL AS largest,
    idgen_public_id_uuid('ord_07n42DGM5Tflk9n8mt7Fhc8', 'ord', :keys) AS above,
    idgen_public_id_uuid(:'public', 'ord', :keys) AS too_short;

SELECT idgen_public_id(NULL::bigint, 'ord', :keys), idgen_public_id(1, NULL, :keys),
    idgen_public_id_uuid(:'public', 'ord', NULL);

-- A bad prefix or key is an error in both directions, whatever the text is.
SELECT idgen_public_id(1, 'Ord', :keys);
SELECT idgen_public_id(1, 'ord_', :keys);
SELECT idgen_public_id_bigint('', repeat('a', 64), :keys);
SELECT idgen_public_id(1, 'ord', '{}');
SELECT idgen_public_id_uuid('', 'ord', array_fill(:first::bytea, '{63}'));
SELECT idgen_public_id(1, 'ord', ARRAY[:keys]);
SELECT idgen_public_id(1, 'ord', ARRAY['00112233445566778899aabbccddeeff', :first]::bytea[]);
SELECT idgen_public_id(1, 'ord', ARRAY[:first, NULL]::bytea[]);

-- PL/pgSQL keeps a call site over an error.
DO $$
DECLARE
    keys bytea[] := '{"0123456789abcdef"}';
    prefix text;
BEGIN
    FOREACH prefix IN ARRAY '{ord, Ord, Ord, ord, inv}'::text[] LOOP
        BEGIN
            RAISE NOTICE '%', idgen_public_id(1, prefix, keys);
        EXCEPTION WHEN invalid_parameter_value THEN
            RAISE NOTICE '%', SQLERRM;
        END;
    END LOOP;
END $$;
