"""Shows each kind of ID, polling and concealing on a throwaway server, and compares speeds."""

from harness.installation import build_idgen
from harness.process import run_main, scratch_folder
from harness.server import throwaway_server

from bench.costs import NEXTVAL, by_name, net_costs
from bench.inserts import insert
from bench.keys import core_uuid
from bench.measure import Bench
from bench.report import markdown

TABLES = {
    "users": ("uuid", "uuidv7"),
    "orders": ("ulid", "ulid"),
    "events": ("bigint", "snowflake"),
}
# A prepared transaction stands in for a slow writer, so that one session can show it all.
POLLING = r"""\echo '-- Polling: no row is delivered while one with a lower ID can still appear.'
CREATE TABLE outbox (id bigint PRIMARY KEY DEFAULT idgen_snowflake(), note text);
BEGIN;
INSERT INTO outbox (note) VALUES ('first ID, slow to commit');
PREPARE TRANSACTION 'slow';
INSERT INTO outbox (note) VALUES ('second ID, committed at once');
SELECT note, idgen_settled(id) FROM outbox;
COMMIT PREPARED 'slow';
\! sleep 0.01
SELECT note FROM outbox WHERE id > 0 AND idgen_settled(id) ORDER BY id;"""
CONCEALING = r"""\echo '-- Concealing: a public ID shows no time, and finds its row by the key.'
CREATE TABLE secret AS SELECT uuid_send(gen_random_uuid()) AS key;
SELECT id, idgen_conceal(id, key) AS public_id FROM users, secret ORDER BY id LIMIT 3;
SELECT idgen_conceal(id, key) AS public_id FROM users, secret WHERE n = 7 \gset
SELECT n FROM users, secret WHERE id = idgen_reveal(:'public_id'::uuid, key);"""


def tour() -> str:
    lines = [
        "CREATE EXTENSION idgen;",
        "SELECT extversion FROM pg_extension WHERE extname = 'idgen';",
    ]
    for table, (column, kind) in TABLES.items():
        lines += [
            f"CREATE TABLE {table} (id {column} PRIMARY KEY DEFAULT idgen_{kind}(), n integer);",
            f"INSERT INTO {table} (n) SELECT generate_series(1, 1000);",
            f"SELECT *, idgen_timestamp(id) FROM {table} ORDER BY id LIMIT 3;",
        ]
    last_hour = "idgen_within(id, tstzrange(now() - interval '1 hour', NULL))"
    lines += [f"SELECT count(*) FROM events WHERE {last_hour};"]
    return "\n".join([*lines, POLLING, CONCEALING])


def main() -> int:
    with scratch_folder() as folder, throwaway_server(build_idgen(folder)) as server:
        server.init().configure(
            {"idgen.node_id": 1, "jit": "off", "max_prepared_transactions": 1}
        ).start()
        print(f"Started a throwaway server in {server.folder}, with idgen.node_id = 1\n")
        print(server.psql(tour(), "--echo-queries"), end="\n\n")
        server.psql("CREATE SEQUENCE s")
        bench = Bench(server, rows=1_000_000, rounds=1)
        calls = by_name(NEXTVAL, core_uuid(bench), *(f"idgen_{k}()" for _, k in TABLES.values()))
        print(markdown(net_costs(bench, "Net cost of an ID", calls)))
        print(*map(markdown, insert(Bench(server, rows=100_000, rounds=7))))
    print("The server and its files are gone. `make bench` runs the full comparison.")
    return 0


run_main(main)
