-- The shop without its partitioned tables, and with more that hangs on the columns that change.
DROP TABLE shop.visits, shop.clicks, shop.payments, shop.refunds CASCADE;

CREATE DOMAIN shop.required AS integer NOT NULL;
CREATE TYPE shop.pair AS (customer integer, other integer);
CREATE FUNCTION shop.customer(customer text) RETURNS text IMMUTABLE RETURN customer;
CREATE TABLE shop.gifts (
    customer integer CONSTRAINT has_giver NOT NULL REFERENCES shop.customers,
    "a name that is long enough to be cut, like the next one: first" shop.required
        REFERENCES shop.customers,
    "a name that is long enough to be cut, like the next one: last" integer,
    zone bigint REFERENCES shop.customers ON UPDATE CASCADE,
    pair shop.pair,
    at timestamp,
    note text NOT NULL,
    CONSTRAINT one_each UNIQUE (customer, note) WITH (fillfactor = 60),
    CONSTRAINT by_note UNIQUE (note) INCLUDE (zone),
    CONSTRAINT not_to_oneself CHECK (customer <> zone)
);
COMMENT ON CONSTRAINT one_each ON shop.gifts IS 'a comment on a unique key';
COMMENT ON CONSTRAINT not_to_oneself ON shop.gifts IS 'a comment on a check';
ALTER TABLE shop.gifts ALTER customer SET STATISTICS 11, ALTER zone SET (n_distinct = 3),
    REPLICA IDENTITY USING INDEX one_each;
GRANT UPDATE (zone), INSERT (zone, note) ON shop.gifts TO reader WITH GRANT OPTION;
-- The columns' names stand here for much else too.
CREATE INDEX namesakes ON shop.gifts (
    zone, ((pair).customer), shop.customer(customer => note || 'customer'),
    (at::timestamp(3) AT TIME ZONE 'UTC' > '2020-01-01Z'::timestamptz(3)))
    WHERE customer <> zone;
CREATE TABLE shop.thanks (note text REFERENCES shop.gifts (note));

INSERT INTO shop.gifts SELECT id, id, id, id + 1, (id, id)::shop.pair, NULL, name || '''s gift'
FROM shop.customers WHERE id < 100;
INSERT INTO shop.thanks SELECT note FROM shop.gifts;
ALTER TABLE shop.gifts ADD FOREIGN KEY (
    "a name that is long enough to be cut, like the next one: last")
    REFERENCES shop.customers NOT VALID;
