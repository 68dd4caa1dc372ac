"""Work on a table that is already full: querying it by time, and migrating it."""

import statistics
from collections.abc import Iterator

from bench.measure import Bench, Table

MIGRATIONS = {
    "snowflake": "'parent', 'id', 'snowflake'",
    "uuidv7": "'parent', 'id', 'uuidv7', 'at'",
}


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


def migration(bench: Bench) -> Iterator[Table]:
    def measure(_name: str, job: tuple[str, int]) -> float:
        target, rows = job
        bench.server.psql(
            "CREATE TABLE parent (id serial PRIMARY KEY, at timestamptz DEFAULT clock_timestamp());"
            f"INSERT INTO parent SELECT FROM generate_series(1, {rows});"
            "CREATE TABLE child AS SELECT id FROM parent ORDER BY random();"
            "ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent; CREATE INDEX ON child (id);"
            "VACUUM ANALYZE parent, child; CHECKPOINT"
        )
        (seconds,) = bench.seconds(f"SELECT FROM idgen_migrate({MIGRATIONS[target]})")
        bench.server.psql("DROP TABLE child, parent; DROP SEQUENCE parent_id_seq")
        return seconds / rows * 1e6

    for target in ("snowflake", "uuidv7"):
        jobs = {f"{rows:,} rows": (target, rows) for rows in map(bench.share, (50, 15, 5))}
        table = Table(f"Migrating a parent and a child to {target}", "µs/row", next(iter(jobs)))
        yield table.fill(min(bench.rounds, 3), jobs, measure)
