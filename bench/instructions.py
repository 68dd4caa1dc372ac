"""Instructions per row on each path. Unlike times, they barely change from run to run."""

import re
import shutil
import sys
from collections.abc import Iterator

from harness.process import run, server_account
from harness.server import throwaway_server

from bench.keys import key_columns
from bench.measure import Bench, Table
from bench.paths import fresh_table, loads

FLOOR = "keys supplied"
# The keys are integers. So the floor includes one function call, their cast to bigint.
FLOORS = {FLOOR: "bigint DEFAULT 0", f"{FLOOR}, no cast": "integer DEFAULT 0"}
# Each call of this function ends one count and starts the next.
MARK = "pg_backend_pid"


def count(bench: Bench, column: str, with_keys: bool = False) -> dict[str, float]:
    """By path. A server of its own keeps one key's counts from depending on what ran before."""
    with throwaway_server(bench.server.installation) as server:
        server.init().configure({"idgen.node_id": 1, "fsync": "off", "exit_on_error": "on"})
        work = loads(server.folder, bench.share(250), with_keys)
        script = ["CREATE EXTENSION idgen", "DO $$ BEGIN END $$"]
        for load in work.values():
            script += [fresh_table(column), f"SELECT {MARK}()", load.statement, f"SELECT {MARK}()"]
        run(
            ["valgrind", "--tool=callgrind", f"--dump-before={MARK}", "--callgrind-out-file=count"]
            + [str(server.installation.bindir / "postgres"), "--single", "-D", "data", "postgres"],
            input="\n".join(script) + "\n",
            cwd=server.folder,
            **server_account(),
        )

        def total(number: int) -> int:
            dump = (server.folder / f"count.{number}").read_text()
            return int(re.findall(r"^totals: (\d+)", dump, re.M)[0])

        return {path: total(2 * n) / work[path].rows for n, path in enumerate(work, 1)}


def instructions(bench: Bench) -> Iterator[Table]:
    if not shutil.which("valgrind"):
        print("Skipped the instruction counts, which need valgrind", file=sys.stderr)
        return
    counts = {name: count(bench, column, with_keys=True) for name, column in FLOORS.items()}
    counts |= {name: count(bench, column) for name, column in key_columns(bench).items()}
    for path, floor in counts[FLOOR].items():
        table = Table(f"Instructions per row: {path}", "beyond the floor", "bigserial")
        for name, by_path in counts.items():
            table.samples[name] = [by_path[path] - floor]
            table.note("in all", name, by_path[path])
        yield table
