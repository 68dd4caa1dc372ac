-- A shop with every trap that a key migration has met: identity and serial keys, views on views,
-- chains, a self-reference, partitions, another schema, awkward names, and untidy times.
CREATE SCHEMA shop;
CREATE SCHEMA "Back Office";
GRANT USAGE ON SCHEMA shop TO reader;

CREATE TABLE shop.customers (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    referrer integer REFERENCES shop.customers ON DELETE SET NULL CHECK (referrer <> id),
    name text NOT NULL UNIQUE,
    created_at timestamptz
);
COMMENT ON COLUMN shop.customers.id IS 'the customer''s key';
COMMENT ON INDEX shop.customers_pkey IS 'a comment on an index';
GRANT SELECT (id, name) ON shop.customers TO reader;
CREATE INDEX founders ON shop.customers (name) WHERE referrer IS NULL;
CREATE INDEX by_initial ON shop.customers (left(name, 1), id);
ALTER INDEX shop.by_initial ALTER COLUMN 1 SET STATISTICS 500;
CREATE STATISTICS shop.customer_stats ON id, referrer FROM shop.customers;
ALTER STATISTICS shop.customer_stats SET STATISTICS 300;

-- A chain: the profile's key is the customer's, and avatars reference the profile.
CREATE TABLE shop.profiles (customer integer PRIMARY KEY REFERENCES shop.customers, bio text);
CREATE TABLE shop.avatars (profile smallint NOT NULL REFERENCES shop.profiles, url text);

CREATE TABLE shop.orders (
    id serial PRIMARY KEY,
    customer integer NOT NULL,
    code text NOT NULL,
    created_at timestamp,
    CONSTRAINT "placed by" FOREIGN KEY (customer) REFERENCES shop.customers
        ON DELETE CASCADE ON UPDATE RESTRICT DEFERRABLE INITIALLY DEFERRED
);
CREATE INDEX orders_by_customer ON shop.orders (customer DESC) INCLUDE (code)
    WITH (fillfactor = 80);
COMMENT ON CONSTRAINT "placed by" ON shop.orders IS 'a comment on a foreign key';
ALTER TABLE shop.orders CLUSTER ON orders_by_customer;

CREATE TABLE "Back Office"."Order ""Lines""; --" (
    "Order %s" bigint REFERENCES shop.orders ON DELETE CASCADE,
    line integer,
    item text,
    PRIMARY KEY ("Order %s", line)
);

CREATE TABLE shop.visits (
    id serial,
    customer integer REFERENCES shop.customers ON DELETE CASCADE,
    day date NOT NULL,
    page text NOT NULL,
    PRIMARY KEY (id, day)
) PARTITION BY RANGE (day);
CREATE INDEX ON shop.visits (customer);
CREATE TABLE shop.visits_2023 PARTITION OF shop.visits
    FOR VALUES FROM ('2023-01-01') TO ('2024-01-01') PARTITION BY RANGE (day);
CREATE TABLE shop.visits_2023_a PARTITION OF shop.visits_2023
    FOR VALUES FROM ('2023-01-01') TO ('2023-07-01');
CREATE TABLE shop.visits_2023_b PARTITION OF shop.visits_2023 DEFAULT;
CREATE TABLE "Back Office".other_visits (page text NOT NULL, day date NOT NULL, customer integer,
                                         id integer NOT NULL);
ALTER TABLE shop.visits ATTACH PARTITION "Back Office".other_visits DEFAULT;
ALTER TABLE "Back Office".other_visits ALTER id SET DEFAULT nextval('shop.visits_id_seq');
ALTER INDEX shop.visits_2023_a_customer_idx RENAME TO a_name_of_its_own;
COMMENT ON INDEX shop.a_name_of_its_own IS 'a comment on a partition''s index';
CREATE TABLE shop.clicks (visit integer, day date, button text,
                          FOREIGN KEY (visit, day) REFERENCES shop.visits);

-- Partitioned by the key itself, and by a column that references one.
CREATE TABLE shop.payments (
    id serial PRIMARY KEY WITH (fillfactor = 70),
    "Order %s" integer NOT NULL REFERENCES shop.orders ON DELETE CASCADE,
    reference text CHECK (reference <> ''),
    size integer GENERATED ALWAYS AS (length(reference)) STORED,
    paid_at timestamptz DEFAULT '2024-01-01Z'
) PARTITION BY HASH (id);
CREATE INDEX payments_by_reference ON shop.payments (reference) WHERE size > 3;
CREATE TABLE shop.payments_0 PARTITION OF shop.payments FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE shop.payments_1 PARTITION OF shop.payments FOR VALUES WITH (MODULUS 2, REMAINDER 1);
ALTER TABLE ONLY shop.payments ALTER reference SET STATISTICS 50,
    ALTER reference SET (n_distinct = 5);
COMMENT ON TABLE shop.payments IS 'a comment on a partitioned table';
COMMENT ON INDEX shop.payments_by_reference IS 'a comment on its index';
COMMENT ON CONSTRAINT payments_pkey ON shop.payments IS 'a comment on its key';
GRANT SELECT, UPDATE (reference) ON shop.payments TO reader;
CREATE TABLE shop.refunds (payment integer REFERENCES shop.payments, reason text)
    PARTITION BY HASH (payment);
CREATE TABLE shop.refunds_0 PARTITION OF shop.refunds FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE shop.refunds_1 PARTITION OF shop.refunds FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE VIEW shop.reasons AS SELECT DISTINCT reason FROM shop.refunds;

CREATE VIEW shop.order_list WITH (security_barrier) AS
    SELECT o.id, o.customer, c.name, o.code
    FROM shop.orders AS o JOIN shop.customers AS c ON c.id = o.customer;
CREATE VIEW "Back Office"."Big Spenders" AS
    SELECT customer, count(*) AS orders FROM shop.order_list GROUP BY customer;
CREATE VIEW shop.names AS
    SELECT c.id, c.name FROM shop.customers AS c GROUP BY c.id;
CREATE VIEW shop.recent AS SELECT id, customer FROM shop.visits WHERE day > '2023-03-04'
    WITH CHECK OPTION;
CREATE VIEW shop.queue AS SELECT id FROM shop.orders FOR UPDATE SKIP LOCKED;
COMMENT ON VIEW shop.order_list IS 'a comment on a view';
COMMENT ON COLUMN shop.order_list.code IS 'a comment on a view''s column \';
GRANT SELECT ON shop.order_list TO reader WITH GRANT OPTION;
GRANT SELECT (name) ON shop.names TO PUBLIC;
ALTER DEFAULT PRIVILEGES IN SCHEMA "Back Office" GRANT SELECT ON TABLES TO reader;

-- Times with ties, disorder, NULLs at the start and later, and values that cannot be real.
INSERT INTO shop.customers (name, created_at)
SELECT 'customer ' || n, CASE
    WHEN n <= 2 OR n % 17 = 0 THEN NULL
    WHEN n = 50 THEN 'infinity'
    WHEN n = 51 THEN '2999-01-01Z'
    WHEN n = 52 THEN '1900-01-01Z'
    WHEN n % 13 = 0 THEN timestamptz '2020-01-01Z'
    ELSE timestamptz '2023-01-01Z' + n / 10 * interval '1 day'
END
FROM generate_series(1, 300) AS n;
UPDATE shop.customers SET referrer = id / 2 WHERE id % 3 = 0;
INSERT INTO shop.profiles SELECT id, 'bio of ' || name FROM shop.customers WHERE id % 2 = 0;
INSERT INTO shop.avatars SELECT customer, 'avatar for ' || bio FROM shop.profiles;
INSERT INTO shop.orders (customer, code, created_at)
SELECT n * 7 % 300 + 1, 'order ' || n, timestamp '2023-06-01' + n / 100 * interval '1 hour'
FROM generate_series(1, 1000) AS n;
INSERT INTO "Back Office"."Order ""Lines""; --"
SELECT id, line, code || ' item ' || line FROM shop.orders, generate_series(1, 2) AS line;
INSERT INTO shop.visits (customer, day, page)
SELECT nullif(n % 300, 0), date '2023-01-01' + n, 'page ' || n FROM generate_series(1, 600) AS n;
INSERT INTO shop.clicks SELECT id, day, 'button on ' || page FROM shop.visits WHERE id % 5 = 0;
INSERT INTO shop.payments ("Order %s", reference) SELECT id, 'payment of ' || code FROM shop.orders;
INSERT INTO shop.refunds SELECT id, 'refund of ' || reference FROM shop.payments WHERE id % 7 = 0;
