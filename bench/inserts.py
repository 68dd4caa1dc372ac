"""One statement that fills a table with a primary key."""

from collections.abc import Iterator

from bench.keys import PEER, key_columns, new_table, with_bigserial
from bench.measure import Bench, Table
from bench.paths import loads


def fill_tables(bench: Bench, title: str, statement: str, rounds: int) -> Table:
    table = Table(title, "s", PEER)

    def measure(name: str, column: str) -> float:
        new_table(bench, column)
        start = bench.server.psql("SELECT pg_current_wal_insert_lsn()")
        (seconds,) = bench.seconds(statement)
        table.note("index MB", name, bench.megabytes("pg_indexes_size('t')"))
        table.note("WAL MB", name, bench.megabytes(f"pg_current_wal_insert_lsn() - '{start}'"))
        return seconds

    return with_bigserial(table.fill(rounds, key_columns(bench), measure))


def insert_statement(bench: Bench) -> str:
    return f"INSERT INTO t (n) SELECT generate_series(1, {bench.rows})"


def insert(bench: Bench) -> Iterator[Table]:
    title = f"INSERT of {bench.rows:,} rows"
    yield fill_tables(bench, title, insert_statement(bench), bench.rounds)


def copy(bench: Bench) -> Iterator[Table]:
    statement, rows = loads(bench.server.folder, bench.share(5))["COPY"]
    yield fill_tables(bench, f"COPY of {rows:,} rows", statement, bench.rounds * 3)


def small_cache(bench: Bench) -> Iterator[Table]:
    # The smallest of the tables, serial's, takes 58 bytes a row with its index.
    megabytes = max(bench.rows * 58 // 10 // 2**20, 1)
    title = f"INSERT of {bench.rows:,} rows with {megabytes} MB of shared_buffers"
    with bench.settings({"shared_buffers": f"{megabytes}MB"}):
        yield fill_tables(bench, title, insert_statement(bench), min(bench.rounds, 3))
