"""How large a primary key's index grows while many sessions fill it."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from bench.clients import transactions_per_second
from bench.keys import key_columns, new_table
from bench.measure import Bench, Table

SESSIONS = 16
BATCH = 200


def index_size(bench: Bench) -> Iterator[Table]:
    server = bench.server
    batches = max(bench.share(5) // (SESSIONS * BATCH), 1)
    rows = batches * SESSIONS * BATCH
    has_pgstattuple = (server.installation.extension_dir / "pgstattuple.control").exists()
    if has_pgstattuple:
        server.psql("CREATE EXTENSION pgstattuple")
    title = f"Index of {rows:,} rows from {SESSIONS} sessions, {BATCH} at a time"
    table = Table(title, "bytes/row", "bigserial")
    densities: dict[str, list[float]] = defaultdict(list)

    def measure(name: str, column: str) -> float:
        new_table(bench, column)
        statement = f"INSERT INTO t (n) SELECT generate_series(1, {BATCH})"
        transactions_per_second(bench, SESSIONS, statement, f"-t {batches}")
        if has_pgstattuple:
            density = server.psql("SELECT avg_leaf_density FROM pgstatindex('t_pkey')")
            densities[name].append(float(density))
            table.note("leaf pages, % full", name, statistics.median(densities[name]))
        return int(server.psql("SELECT pg_relation_size('t_pkey')")) / rows

    yield table.fill(min(bench.rounds, 3), key_columns(bench), measure)
    server.psql("DROP TABLE t; DROP EXTENSION IF EXISTS pgstattuple")
