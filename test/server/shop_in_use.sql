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
