"""Querying a table by time."""

import statistics
from collections.abc import Iterator

from bench.measure import Bench, Table


def last_hour(bench: Bench) -> Iterator[Table]:
    rows = bench.share(2)
    source = (
        f"SELECT now() - interval '30 days' * (1 - n / {rows}.0) AS at, n "
        f"FROM generate_series(1, {rows}) AS n"
    )
    bench.server.psql(
        f"CREATE TABLE by_key AS SELECT idgen_uuidv7_at(at) AS id, n FROM ({source}) AS s;"
        "CREATE TABLE by_column AS SELECT id, idgen_timestamp(id) AS created_at, n FROM by_key;"
        "ALTER TABLE by_key ADD PRIMARY KEY (id); ALTER TABLE by_column ADD PRIMARY KEY (id);"
        "CREATE INDEX ON by_column (created_at); VACUUM ANALYZE by_key, by_column"
    )
    since = "now() - interval '1 hour'"
    queries = {
        "indexed created_at": ("by_column", f"created_at >= {since}"),
        "idgen_within": ("by_key", f"idgen_within(id, tstzrange({since}, NULL))"),
    }
    table = Table(f"The last hour of {rows:,} rows over 30 days", "µs", "indexed created_at")

    def measure(name: str, query: tuple[str, str]) -> float:
        table.note(
            "table and index MB",
            name,
            bench.megabytes(f"pg_table_size('{query[0]}') + " f"pg_indexes_size('{query[0]}')"),
        )
        times = bench.seconds(*[f"SELECT sum(n) FROM {query[0]} WHERE {query[1]}"] * 50)
        return statistics.median(times) * 1e6

    yield table.fill(bench.rounds * 3, queries, measure)
    bench.server.psql("DROP TABLE by_key, by_column")
