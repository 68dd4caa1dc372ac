-- What shop.sql gains in production, and 0.1.0 could not carry over.

-- Every trigger leaves a row here when it fires.
CREATE TABLE shop.fired (trigger name);
CREATE FUNCTION shop.note() RETURNS trigger LANGUAGE plpgsql AS
    'BEGIN INSERT INTO shop.fired VALUES (TG_NAME); RETURN coalesce(NEW, OLD); END';

CREATE TRIGGER touched BEFORE INSERT OR UPDATE OR DELETE ON shop.customers
    FOR EACH ROW EXECUTE FUNCTION shop.note();
CREATE TRIGGER "odd FOR EACH ROW WHEN (" AFTER UPDATE OF referrer, name ON shop.customers
    FOR EACH ROW WHEN (new.referrer <> old.referrer AND new.name <> ') EXECUTE FUNCTION ')
    EXECUTE FUNCTION shop.note(') EXECUTE FUNCTION ');
COMMENT ON TRIGGER "odd FOR EACH ROW WHEN (" ON shop.customers IS 'a comment on a trigger';
CREATE CONSTRAINT TRIGGER late AFTER UPDATE OF id, customer ON shop.orders FROM shop.payments
    INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION shop.note();
COMMENT ON CONSTRAINT late ON shop.orders IS 'a comment on a constraint trigger';
ALTER TABLE shop.orders ENABLE ALWAYS TRIGGER late;
CREATE TRIGGER through INSTEAD OF INSERT ON shop.order_list
    FOR EACH ROW EXECUTE FUNCTION shop.note();
CREATE TRIGGER visited AFTER INSERT OR DELETE ON shop.visits
    FOR EACH ROW EXECUTE FUNCTION shop.note();
COMMENT ON TRIGGER visited ON shop.visits_2023_b IS 'a comment on a partition''s copy';
CREATE TRIGGER paid BEFORE INSERT OR DELETE ON shop.payments
    FOR EACH ROW EXECUTE FUNCTION shop.note();
CREATE TRIGGER in_bulk AFTER DELETE ON shop.payments REFERENCING OLD TABLE AS gone
    FOR EACH STATEMENT EXECUTE FUNCTION shop.note();
CREATE TRIGGER own BEFORE INSERT OR DELETE ON shop.refunds_0
    FOR EACH ROW EXECUTE FUNCTION shop.note();
CREATE TRIGGER resting BEFORE INSERT ON shop.refunds_1 FOR EACH ROW EXECUTE FUNCTION shop.note();
ALTER TABLE shop.refunds_1 DISABLE TRIGGER resting;

ALTER TABLE shop.orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY of_others ON shop.orders FOR UPDATE TO reader
    USING (EXISTS (SELECT FROM shop.names WHERE id = customer)) WITH CHECK (id IS NOT NULL);
CREATE POLICY on_another_column ON shop.orders USING (code <> '');
ALTER TABLE shop.payments ENABLE ROW LEVEL SECURITY;
CREATE POLICY bare ON shop.payments;
CREATE POLICY ordered ON shop.payments AS RESTRICTIVE FOR INSERT TO reader, owner
    WITH CHECK (EXISTS (SELECT FROM shop.orders WHERE id = "Order %s"));
COMMENT ON POLICY ordered ON shop.payments IS 'a comment on a policy';
CREATE POLICY elsewhere ON shop.fired USING (EXISTS (SELECT FROM shop.recent));

CREATE MATERIALIZED VIEW shop.totals WITH (fillfactor = 90, toast.autovacuum_enabled = off) AS
    SELECT customer, name, count(*) AS orders FROM shop.order_list GROUP BY 1, 2;
CREATE UNIQUE INDEX totals_key ON shop.totals (customer);
CREATE INDEX totals_by_name ON shop.totals (lower(name)) WHERE customer IS NOT NULL;
ALTER INDEX shop.totals_by_name ALTER COLUMN 1 SET STATISTICS 20;
ALTER MATERIALIZED VIEW shop.totals CLUSTER ON totals_key, ALTER name SET STORAGE EXTERNAL,
    ALTER name SET COMPRESSION pglz, ALTER orders SET STATISTICS 7;
COMMENT ON MATERIALIZED VIEW shop.totals IS 'a comment on a materialized view';
COMMENT ON COLUMN shop.totals.orders IS 'a comment on its column';
GRANT SELECT ON shop.totals TO reader;
CREATE VIEW shop.regulars AS SELECT customer FROM shop.totals WHERE orders > 3;
CREATE MATERIALIZED VIEW shop.mailing AS TABLE shop.regulars;
CREATE MATERIALIZED VIEW shop.unfilled AS SELECT id FROM shop.payments WITH NO DATA;

CREATE STATISTICS shop.totals_stats (ndistinct) ON customer, orders FROM shop.totals;
CREATE STATISTICS shop.order_stats ON (customer IS NULL), code FROM shop.orders;
CREATE STATISTICS shop.payment_stats ON reference, size FROM shop.payments;
ALTER STATISTICS shop.order_stats SET STATISTICS 40;
ALTER STATISTICS shop.payment_stats SET STATISTICS 30;
COMMENT ON STATISTICS shop.order_stats IS 'a comment on statistics';
COMMENT ON STATISTICS shop.payment_stats IS 'a comment on those of a partitioned table';

ALTER TABLE shop.orders REPLICA IDENTITY USING INDEX orders_pkey;
ALTER TABLE shop.payments REPLICA IDENTITY USING INDEX payments_pkey;
ALTER TABLE shop.refunds REPLICA IDENTITY FULL;
