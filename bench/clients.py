"""Short statements, from new connections and from many clients."""

import re
from collections.abc import Iterator

from bench.costs import NEXTVAL, by_name
from bench.keys import PEER, core_uuid, create_table, key_columns
from bench.measure import Bench, Table


def transactions_per_second(bench: Bench, clients: int, statement: str, length: str) -> float:
    options = f"-n -f - -M prepared -c {clients} -j {min(clients, 2)} {length} postgres"
    output = bench.server.client("pgbench", *options.split(), input=statement)
    return float(re.findall(r"^tps = ([\d.]+)", output, re.M)[0])


def single_rows(bench: Bench, clients: int) -> Table:
    def measure(_name: str, column: str) -> float:
        bench.server.psql(create_table(column))
        length = f"-t {bench.share(2500)}"
        return transactions_per_second(bench, clients, "INSERT INTO t (n) VALUES (1)", length)

    label = f"clients: {clients}"
    table = Table(f"pgbench, single-row inserts, {label}", "rows/s", PEER, label)
    return table.fill(bench.rounds * 6, key_columns(bench), measure)


def pgbench(bench: Bench) -> Iterator[Table]:
    # Otherwise every kind of key would measure the same thing: the disk.
    with bench.settings({"synchronous_commit": "off"}):
        yield from (single_rows(bench, clients) for clients in (1, 4, 16))


def contention(bench: Bench) -> Iterator[Table]:
    def measure(_name: str, call: str) -> float:
        query = f"SELECT count({call}) FROM (SELECT generate_series(1, 10000)) AS s"
        length = f"-T {2 if bench.rows >= 1_000_000 else 1}"
        return transactions_per_second(bench, 16, query, length) / 100

    calls = by_name(NEXTVAL, "idgen_snowflake()", "idgen_snowflake(0, 'mastodon')")
    table = Table("16 sessions on one node", "million IDs/s", NEXTVAL)
    yield table.fill(bench.rounds, calls, measure)


def first_id(bench: Bench) -> Iterator[Table]:
    def measure(_name: str, call: str) -> float:
        return bench.seconds(f"SELECT {call}", setup="SELECT abs(1)")[0] * 1e6

    calls = by_name(
        core_uuid(bench), NEXTVAL, "idgen_uuidv7()", "idgen_ulid()", "idgen_snowflake()"
    )
    for preload, remark in [("idgen", ", preloaded"), ("", "")]:
        with bench.settings({"shared_preload_libraries": preload}):
            table = Table(f"First ID of a new connection{remark}", "µs", core_uuid(bench))
            yield table.fill(bench.rounds * 10, calls, measure)
