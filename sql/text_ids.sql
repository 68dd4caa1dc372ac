SELECT count(DISTINCT id), bool_and(id ~ '^[A-Za-z0-9_-]{21}$') AS shape
FROM (SELECT idgen_nanoid() FROM generate_series(1, 1000)) AS ids (id);

-- The arguments may change from row to row. A size counts characters, not bytes.
SELECT size, length(alphabet) AS letters, length(id), translate(id, alphabet, '') = '' AS from_alphabet
FROM (VALUES (1, 'ab'), (1024, 'ab'), (1024, 'aé€😀'), (10, 'xyz'),
             (1024, (SELECT string_agg(chr(n), '') FROM generate_series(128512, 128767) AS n)))
     AS given (size, alphabet), idgen_nanoid(size, alphabet) AS id;

-- Each letter is as likely as any other, at each place. Chance fails this less than once in 10^8.
SELECT letters, count(*) = letters * 3 AS all_occur,
       sum((seen - 100) ^ 2 / 100) < 3 * letters + 6 * sqrt(6 * letters) + 30 AS even
FROM (
    SELECT letters, count(*) AS seen
    FROM unnest('{3, 10, 36, 65, 129}'::integer[]) AS letters,
         LATERAL (SELECT string_agg(chr(n + 64), '') FROM generate_series(1, letters) AS n) AS a (text),
         LATERAL (SELECT idgen_nanoid(3, text) FROM generate_series(1, letters * 100)) AS ids (id),
         string_to_table(id, NULL) WITH ORDINALITY AS drawn (letter, place)
    GROUP BY letters, letter, place
) AS counts GROUP BY letters ORDER BY letters;

SELECT idgen_nanoid(0);
SELECT idgen_nanoid(1025);
\echo :SQLSTATE
SELECT idgen_nanoid(alphabet => '');
SELECT idgen_nanoid(alphabet => 'é');
SELECT idgen_nanoid(alphabet => 'aébé');
SELECT idgen_nanoid(1, string_agg(chr(n), '')) FROM generate_series(256, 512) AS n;
\echo :SQLSTATE

SELECT count(DISTINCT id), bool_and(id ~ '^[0-9A-Za-z]{27}$') AS shape,
       bool_and(idgen_timestamp(id) BETWEEN date_trunc('second', now()) AND clock_timestamp()) AS dated
FROM (SELECT idgen_ksuid() FROM generate_series(1, 1000)) AS ids (id);
