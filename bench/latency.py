"""How long the slowest inserts take on a slow disk."""

import statistics
from collections import defaultdict
from collections.abc import Iterator

from harness.process import scratch_folder
from harness.slow_disk import SlowDisk

from bench.keys import key_columns, new_table
from bench.measure import Bench, Table

FLUSH_MS = 20
RATE = 2000


def latencies(bench: Bench) -> list[float]:
    """In ms. Inserts arrive at a fixed rate, so a stall counts against all that it holds up."""
    seconds = 10 if bench.rows >= 1_000_000 else 1
    options = f"-n -f - -M prepared -c 4 -R {RATE} -T {1 + seconds} --log postgres"
    with scratch_folder() as folder:
        statement = "INSERT INTO t (n) VALUES (1)"
        bench.server.client("pgbench", *options.split(), input=statement, cwd=folder)
        (log,) = folder.iterdir()
        # The first second is left out: an idle database's first Snowflake waits for a flush.
        return [int(line.split()[2]) / 1000 for line in log.read_text().splitlines()[RATE:]]


def slow_disk(bench: Bench) -> Iterator[Table]:
    server = bench.server
    variables = dict(server.variables)
    SlowDisk(server, FLUSH_MS)
    server.restart()
    server.psql("ALTER DATABASE postgres SET synchronous_commit = off")
    medians: dict[str, list[float]] = defaultdict(list)

    def measure(name: str, column: str) -> float:
        new_table(bench, column)
        times = latencies(bench)
        medians[name].append(statistics.median(times))
        table.note("typical insert, ms", name, statistics.median(medians[name]))
        return statistics.quantiles(times, n=1000)[-1]

    columns = key_columns(bench)
    table = Table(f"99.9th percentile of inserts, {FLUSH_MS} ms flush", "ms", "bigserial")
    keys = {name: columns[name] for name in ("bigserial", "idgen_snowflake()")}
    yield table.fill(bench.rounds * 2, keys, measure)

    server.psql("ALTER DATABASE postgres RESET synchronous_commit")
    server.variables = variables
    server.restart()
