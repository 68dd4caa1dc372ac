"""Shows the README on a throwaway server: a first table, and the five reasons to choose idgen."""

from concurrent.futures import ThreadPoolExecutor

from harness.installation import build_idgen
from harness.process import run_main, scratch_folder
from harness.server import Server, throwaway_server

from bench.inserts import insert
from bench.measure import Bench
from bench.report import markdown

FIRST_TABLE = """CREATE EXTENSION idgen;
CREATE TABLE users (id uuid PRIMARY KEY DEFAULT idgen_uuidv7(), name text);
INSERT INTO users (name) VALUES ('Ada') RETURNING id, idgen_timestamp(id);
SELECT name FROM users WHERE idgen_within(id, tstzrange(now() - interval '1 hour', NULL));
SELECT idgen_ulid(), idgen_snowflake();"""
EVENTS = "CREATE TABLE events (id bigint PRIMARY KEY DEFAULT idgen_snowflake());"
NEW_EVENTS = "INSERT INTO events SELECT FROM generate_series(1, 100000) RETURNING id;"
INVOICES = """CREATE TABLE invoices (id serial PRIMARY KEY);
CREATE TABLE payments (invoice_id integer NOT NULL REFERENCES invoices);
INSERT INTO invoices SELECT FROM generate_series(1, 20000);
INSERT INTO payments SELECT id FROM invoices;"""
NEW_INVOICE = """WITH new AS (INSERT INTO invoices DEFAULT VALUES RETURNING id)
INSERT INTO payments (invoice_id) SELECT id FROM new"""
MIGRATE = r"""SELECT idgen_migration_spec('uuidv7', '{invoices}') AS spec \gset
SELECT sql FROM idgen_online_migration_plan(:'spec') ORDER BY step \gexec"""
MIGRATED = """SELECT count(*) AS paid_invoices, pg_typeof(id) AS key_type
FROM invoices JOIN payments ON invoice_id = id GROUP BY 2;"""
# A prepared transaction stands in for a slow writer, so that one session can show it all.
POLLING = r"""CREATE TABLE outbox (id bigint PRIMARY KEY DEFAULT idgen_snowflake(), note text);
BEGIN;
INSERT INTO outbox (note) VALUES ('first ID, slow to commit');
PREPARE TRANSACTION 'slow';
INSERT INTO outbox (note) VALUES ('second ID, committed at once');
SELECT note, idgen_settled(id) FROM outbox;
COMMIT PREPARED 'slow';
\! sleep 0.01
SELECT note FROM outbox WHERE id > 0 AND idgen_settled(id) ORDER BY id;"""
PUBLIC_IDS = r"""CREATE TABLE secret AS SELECT ARRAY[uuid_send(gen_random_uuid())] AS keys;
SELECT idgen_public_id(id, 'usr', keys) AS shown FROM users, secret \gset
SELECT name FROM users, secret WHERE id = idgen_public_id_uuid(:'shown', 'usr', keys);"""


def show(server: Server, script: str) -> None:
    print(server.psql(script, "--echo-queries"))


def speed(server: Server) -> None:
    print(*map(markdown, insert(Bench(server, rows=100_000, rounds=7))), end="")


def failover(primary: Server) -> None:
    stored = max(map(int, primary.psql(EVENTS + NEW_EVENTS).split()))
    with throwaway_server(primary.installation) as standby, ThreadPoolExecutor() as pool:
        standby.base_backup(primary).start().psql("SELECT pg_promote()")
        old, new = pool.map(lambda s: {*map(int, s.psql(NEW_EVENTS).split())}, (primary, standby))
    print("A standby was promoted, and its old primary went on writing with the same node.")
    print(f"They made {len(old):,} and {len(new):,} Snowflakes, and share {len(old & new)}.")
    print(f"Of the standby's, {sum(id > stored for id in new):,} exceed every key that it had.")


def migration(server: Server) -> None:
    show(server, INVOICES)
    print(MIGRATE)
    written = 0
    with ThreadPoolExecutor() as pool:
        migrating = pool.submit(server.psql, MIGRATE)
        while not migrating.done():
            server.psql(NEW_INVOICE)
            written += 1
        migrating.result()
    print(f"Meanwhile another client added {written} invoices, each with a payment.")
    show(server, MIGRATED)


def main() -> int:
    with scratch_folder() as folder, throwaway_server(build_idgen(folder)) as server:
        server.init().configure(
            {"idgen.node_id": 1, "jit": "off", "max_prepared_transactions": 1}
        ).start()
        print(f"Started a throwaway server in {server.folder}, with idgen.node_id = 1\n")
        show(server, FIRST_TABLE)
        print("\n== Cheaper than a sequence\n")
        speed(server)
        print("\n== Safe through failovers\n")
        failover(server)
        print("\n== A live database migrated in two statements\n")
        migration(server)
        print("\n== Polling that misses no row\n")
        show(server, POLLING)
        print("\n== Public IDs\n")
        show(server, PUBLIC_IDS)
    print("\nThe servers and their files are gone. `make bench` runs the full comparison.")
    return 0


run_main(main)
