"""The three ways to write rows, timed in many short rounds."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.keys import PEER, create_table, key_columns, with_bigserial
from bench.measure import Bench, Table


class Load(NamedTuple):
    statement: str
    rows: int


def loads(folder: Path, rows: int, with_keys: bool = False) -> dict[str, Load]:
    """A statement for each path. `with_keys` supplies the keys, so that no default runs."""
    columns = ["id", "n"] if with_keys else ["n"]
    target, values = f"t ({', '.join(columns)})", ", ".join("m" for _ in columns)
    series = f"SELECT {values} FROM (SELECT generate_series(1, {rows}) AS m) AS s"
    file = folder / "rows.txt"
    with file.open("w") as lines:
        lines.writelines("\t".join([str(m)] * len(columns)) + "\n" for m in range(1, rows + 1))
    # A row with a commit of its own takes several times as long.
    few = rows // 10
    loop = f"FOR m IN 1..{few} LOOP INSERT INTO {target} VALUES ({values}); COMMIT; END LOOP"
    return {
        "INSERT ... SELECT": Load(f"INSERT INTO {target} {series}", rows),
        "COPY": Load(f"COPY {target} FROM '{file}'", rows),
        "single rows": Load(f"DO $$ BEGIN {loop}; END $$", few),
    }


def fresh_table(column: str) -> str:
    """Leaves the session with the library loaded and the table's catalog entries cached."""
    return f"{create_table(column)}; INSERT INTO t (id) VALUES (DEFAULT); TRUNCATE t"


def time_path(bench: Bench, path: str, load: Load, columns: dict[str, str], rounds: int) -> Table:
    def measure(_name: str, column: str) -> float:
        return bench.seconds(load.statement, setup=fresh_table(column))[0] / load.rows * 1e6

    table = Table(f"{path}, in rounds of {load.rows:,} rows", "µs/row", PEER, label=path)
    return table.fill(rounds, columns, measure)


def time_paths(bench: Bench, columns: dict[str, str], rows: int, rounds: int) -> Iterator[Table]:
    # The disk, and memory that is touched for the first time, would add noise and nothing else.
    with bench.settings({"fsync": "off", "shared_buffers": "16MB"}):
        for path, load in loads(bench.server.folder, rows).items():
            yield time_path(bench, path, load, columns, rounds)


def paths(bench: Bench) -> Iterator[Table]:
    # The same work twice shows how small a difference the rounds can tell.
    columns = {PEER: PEER, f"{PEER}, again": PEER} | key_columns(bench)
    yield from map(with_bigserial, time_paths(bench, columns, bench.share(250), bench.rounds * 30))
