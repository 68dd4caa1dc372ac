-- A help desk for many tenants, in 30 tables. Each row has a tag that no other row has. Beside each
-- reference, <column>_tag holds the tag of the row that it means, which no migration touches.
CREATE TABLE plans (id smallserial PRIMARY KEY, tag text);
CREATE TABLE tenants (id serial PRIMARY KEY, tag text, plan_id smallint REFERENCES plans,
    plan_id_tag text, created_at timestamptz DEFAULT now());
CREATE TABLE users (id serial PRIMARY KEY, tag text, tenant_id int NOT NULL REFERENCES tenants,
    tenant_id_tag text, invited_by int, invited_by_tag text, stripe_user_id bigint,
    created_at timestamptz DEFAULT now());
CREATE TABLE profiles (user_id int PRIMARY KEY REFERENCES users ON DELETE CASCADE,
    user_id_tag text, tag text);
CREATE TABLE sessions (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, tag text, user_id int,
    user_id_tag text);
CREATE TABLE api_tokens (id serial PRIMARY KEY, tag text, created_by_id int,
    created_by_id_tag text);
CREATE TABLE roles (id serial PRIMARY KEY, tag text);
CREATE TABLE user_roles (tag text, user_id int REFERENCES users, user_id_tag text,
    role_id int REFERENCES roles, role_id_tag text, UNIQUE (user_id, role_id, tag));
CREATE TABLE teams (id serial PRIMARY KEY, tag text, member_ids int[] NOT NULL DEFAULT '{}',
    member_ids_tag text[], parent_id int, parent_id_tag text);

CREATE TABLE projects (tenant_id int REFERENCES tenants, tenant_id_tag text, id serial, tag text,
    owner_id int, owner_id_tag text, PRIMARY KEY (tenant_id, id));
CREATE TABLE tickets (tenant_id int, tenant_id_tag text, id serial, tag text,
    project_id int NOT NULL, project_id_tag text, assignee_id int, assignee_id_tag text,
    watcher_ids int[] DEFAULT '{}', watcher_ids_tag text[], created_at timestamptz DEFAULT now(),
    PRIMARY KEY (tenant_id, id), FOREIGN KEY (tenant_id, project_id) REFERENCES projects);
CREATE INDEX ON tickets USING gin (watcher_ids);
CREATE TABLE replies (tenant_id int, tenant_id_tag text, id serial, tag text, ticket_id int,
    ticket_id_tag text, author_id int, author_id_tag text, PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, ticket_id) REFERENCES tickets ON DELETE CASCADE);
CREATE TABLE labels (id serial PRIMARY KEY, tag text);
CREATE TABLE filters (id serial PRIMARY KEY, tag text, label_ids int[], label_ids_tag text[]);
CREATE TABLE milestones (id serial PRIMARY KEY, tag text, project_id int, project_id_tag text);
CREATE TABLE time_entries (id serial PRIMARY KEY, tag text, ticket_id int, ticket_id_tag text,
    user_id int REFERENCES users, user_id_tag text);

CREATE TABLE customers (id serial PRIMARY KEY, tag text, team_id int REFERENCES teams,
    team_id_tag text);
CREATE TABLE products (id serial PRIMARY KEY, tag text);
CREATE TABLE prices (id serial PRIMARY KEY, tag text, product_id int REFERENCES products,
    product_id_tag text);
CREATE TABLE subscriptions (id serial PRIMARY KEY, tag text, price_id int REFERENCES prices,
    price_id_tag text, customer_id int REFERENCES customers, customer_id_tag text);
CREATE TABLE invoices (id bigserial PRIMARY KEY, tag text, no serial UNIQUE,
    customer_id int REFERENCES customers DEFERRABLE, customer_id_tag text);
CREATE TABLE invoice_lines (id serial PRIMARY KEY, tag text, invoice_id int REFERENCES invoices,
    invoice_id_tag text);
CREATE TABLE payments (id serial PRIMARY KEY, tag text, invoice_id int, invoice_id_tag text);
CREATE TABLE webhooks (id serial PRIMARY KEY, tag text, tenant_id int, tenant_id_tag text);
CREATE TABLE deliveries (id serial PRIMARY KEY, tag text, webhook_id int REFERENCES webhooks,
    webhook_id_tag text);

CREATE TABLE comments (id serial PRIMARY KEY, tag text, subject_type text, subject_id int,
    subject_id_tag text);
CREATE TABLE attachments (id serial PRIMARY KEY, tag text, record_type text, record_id bigint,
    record_id_tag text);
CREATE TABLE notifications (id serial PRIMARY KEY, tag text, recipient_id int,
    recipient_id_tag text);
CREATE TABLE events (id serial, tag text, day date NOT NULL DEFAULT current_date,
    user_id int REFERENCES users, user_id_tag text, PRIMARY KEY (id, day))
    PARTITION BY RANGE (day);
CREATE TABLE events_old PARTITION OF events FOR VALUES FROM (MINVALUE) TO ('2024-01-01');
CREATE TABLE events_new PARTITION OF events DEFAULT;
CREATE TABLE audit_log (id serial PRIMARY KEY, table_name text, row_id text, row_id_tag text);

CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit_log (table_name, row_id, row_id_tag) VALUES (TG_TABLE_NAME, NEW.id, NEW.tag);
    RETURN NULL;
END
$$;
CREATE TRIGGER audit AFTER INSERT OR UPDATE ON users FOR EACH ROW EXECUTE FUNCTION audit();
CREATE TRIGGER audit AFTER INSERT OR UPDATE ON tickets FOR EACH ROW EXECUTE FUNCTION audit();

ALTER TABLE tickets ENABLE ROW LEVEL SECURITY;
CREATE POLICY tenant ON tickets
    USING (tenant_id IN (SELECT id FROM tenants WHERE tag = current_setting('app.tenant')));
CREATE VIEW workload AS
    SELECT u.tag, count(*) FROM users AS u JOIN tickets AS t ON t.assignee_id = u.id GROUP BY u.id;
CREATE MATERIALIZED VIEW revenue AS
    SELECT c.id, c.tag, count(*) FROM customers AS c JOIN invoices ON customer_id = c.id
    GROUP BY c.id;
GRANT SELECT ON tickets, tenants TO reader;

-- One of everything. It holds its keys in records and names its columns, so it works for any type
-- and any order of the columns.
CREATE FUNCTION work() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    n constant text := gen_random_uuid();
    a record; b record; c record; u record; p record; t record; tenant record;
BEGIN
    SELECT * INTO a FROM plans ORDER BY random() LIMIT 1;
    INSERT INTO tenants (tag, plan_id, plan_id_tag) VALUES ('tenant' || n, a.id, a.tag)
    RETURNING * INTO tenant;
    SELECT * INTO b FROM users ORDER BY random() LIMIT 1;
    INSERT INTO users (tag, tenant_id, tenant_id_tag, invited_by, invited_by_tag, stripe_user_id)
    VALUES ('user' || n, tenant.id, tenant.tag, b.id, b.tag, 7e12) RETURNING * INTO u;
    INSERT INTO profiles (user_id, user_id_tag) VALUES (u.id, u.tag);
    INSERT INTO sessions (user_id, user_id_tag) VALUES (u.id, u.tag);
    INSERT INTO api_tokens (created_by_id, created_by_id_tag) VALUES (u.id, u.tag);
    INSERT INTO notifications (recipient_id, recipient_id_tag) VALUES (u.id, u.tag);
    INSERT INTO events (day, user_id, user_id_tag)
    VALUES ('2020-01-01', u.id, u.tag), (DEFAULT, b.id, b.tag);
    WITH r AS (INSERT INTO roles (tag) VALUES ('role' || n) RETURNING *)
    INSERT INTO user_roles (tag, user_id, user_id_tag, role_id, role_id_tag)
    SELECT n, u.id, u.tag, id, tag FROM r;
    WITH l AS (INSERT INTO labels (tag) VALUES ('label' || n) RETURNING *)
    INSERT INTO filters (label_ids, label_ids_tag) SELECT ARRAY[id], ARRAY[tag] FROM l;
    WITH w AS (INSERT INTO webhooks (tag, tenant_id, tenant_id_tag)
               VALUES ('hook' || n, tenant.id, tenant.tag) RETURNING *)
    INSERT INTO deliveries (webhook_id, webhook_id_tag) SELECT id, tag FROM w;

    INSERT INTO projects (tenant_id, tenant_id_tag, tag, owner_id, owner_id_tag)
    VALUES (tenant.id, tenant.tag, 'project' || n, u.id, u.tag) RETURNING * INTO p;
    INSERT INTO tickets (tenant_id, tenant_id_tag, tag, project_id, project_id_tag, assignee_id,
                         assignee_id_tag, watcher_ids, watcher_ids_tag)
    VALUES (tenant.id, tenant.tag, 'ticket' || n, p.id, p.tag, u.id, u.tag,
            array_remove(ARRAY[b.id, u.id], NULL), array_remove(ARRAY[b.tag, u.tag], NULL))
    RETURNING * INTO t;
    INSERT INTO replies (tenant_id, tenant_id_tag, ticket_id, ticket_id_tag, author_id,
                         author_id_tag)
    VALUES (tenant.id, tenant.tag, t.id, t.tag, b.id, b.tag);
    INSERT INTO milestones (project_id, project_id_tag) VALUES (p.id, p.tag);
    INSERT INTO time_entries (ticket_id, ticket_id_tag, user_id, user_id_tag)
    VALUES (t.id, t.tag, u.id, u.tag);

    WITH team AS (
        INSERT INTO teams (tag, member_ids, member_ids_tag, parent_id, parent_id_tag)
        SELECT 'team' || n, ARRAY[u.id], ARRAY[u.tag], id, tag
        FROM (VALUES (1)) AS one LEFT JOIN (TABLE teams LIMIT 1) AS first ON true RETURNING *)
    INSERT INTO customers (tag, team_id, team_id_tag) SELECT 'customer' || n, id, tag FROM team
    RETURNING * INTO c;
    WITH product AS (INSERT INTO products (tag) VALUES ('product' || n) RETURNING *),
    price AS (INSERT INTO prices (tag, product_id, product_id_tag)
              SELECT 'price' || n, id, tag FROM product RETURNING *)
    INSERT INTO subscriptions (price_id, price_id_tag, customer_id, customer_id_tag)
    SELECT id, tag, c.id, c.tag FROM price;
    WITH i AS (INSERT INTO invoices (tag, customer_id, customer_id_tag)
               VALUES ('invoice' || n, c.id, c.tag) RETURNING *),
    line AS (INSERT INTO invoice_lines (invoice_id, invoice_id_tag) SELECT id, tag FROM i)
    INSERT INTO payments (invoice_id, invoice_id_tag) SELECT id, tag FROM i;

    INSERT INTO comments (subject_type, subject_id, subject_id_tag)
    VALUES ('Ticket', t.id, t.tag), ('Customer', c.id, c.tag);
    INSERT INTO attachments (record_type, record_id, record_id_tag)
    VALUES ('User', u.id, u.tag), ('Project', p.id, p.tag);
END
$$;

INSERT INTO plans (tag) VALUES ('free'), ('paid');
SELECT setval('tickets_id_seq', 1825000000);
SELECT work() FROM generate_series(1, 100);
REFRESH MATERIALIZED VIEW revenue;
