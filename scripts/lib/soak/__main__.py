"""Makes IDs under pgbench load and random faults, and checks every ID that a client saw."""

import argparse
import random
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from harness.fake_clock import FakeClock
from harness.installation import build_idgen
from harness.process import HarnessError, environment, run_main, scratch_folder
from harness.server import Server, throwaway_server

CLIENTS = 4
KINDS = ("snowflake", "uuidv7", "ulid")
TABLE = """CREATE EXTENSION idgen;
CREATE TABLE t (
    snowflake bigint PRIMARY KEY DEFAULT idgen_snowflake(),
    uuidv7 uuid UNIQUE DEFAULT idgen_uuidv7(),
    ulid ulid UNIQUE DEFAULT idgen_ulid());
CREATE PROCEDURE add_rows(client integer) LANGUAGE plpgsql AS $$
DECLARE
    ids text;
BEGIN
    WITH new AS (INSERT INTO t SELECT FROM generate_series(1, 20) RETURNING *)
    SELECT string_agg(concat_ws(' ', snowflake, uuidv7, ulid), ' ') INTO ids FROM new;
    RAISE NOTICE '% %', client, ids;
END $$"""
# pgbench prints each notice, before the commit. A third of the transactions roll back.
LOAD = r"""\set luck random(1, 3)
BEGIN;
CALL add_rows(:client_id);
\if :luck = 1
ROLLBACK;
\else
COMMIT;
\endif
"""


class Ledger:
    """Every ID seen so far. A run is one pgbench, which lasts until the next crash."""

    def __init__(self) -> None:
        self.seen: dict[str, set[str]] = {kind: set() for kind in KINDS}
        self.highest = 0
        self.faults: Counter[str] = Counter()

    def check_run(self, output: str) -> None:
        last: dict[tuple[str, str], str] = {}
        floor = self.highest
        for line in output.splitlines():
            self.faults["duplicate keys"] += "duplicate key" in line
            if not line.startswith("NOTICE:"):
                continue
            _, client, *ids = line.split()
            for position, value in enumerate(ids):
                kind = KINDS[position % len(KINDS)]
                value = value.zfill(20)
                self.faults["repeats"] += value in self.seen[kind]
                self.faults["steps back"] += value <= last.get((client, kind), "")
                self.seen[kind].add(value)
                last[client, kind] = value
                if kind == "snowflake":
                    self.faults["Snowflakes below an earlier run's"] += int(value) <= floor
                    self.highest = max(self.highest, int(value))


class Faults:
    def __init__(self, server: Server, chance: random.Random) -> None:
        self.server, self.chance = server, chance
        self.clock = FakeClock(server)
        self.counts: Counter[str] = Counter()

    def strike(self, choices: dict[str, Callable[[], object]]) -> None:
        name = self.chance.choice(list(choices))
        choices[name]()
        self.counts[name] += 1

    def disturb_clock(self) -> None:
        # Later and later in the mean, so that the clock often passes its old high again.
        drift = 60 * self.counts.total()
        moment = time.gmtime(time.time() + drift)
        self.strike(
            {
                "clock steps": lambda: self.clock.set(f"{drift + self.chance.randint(-3, 3):+}"),
                "clock an hour back": lambda: self.clock.set(f"{drift - 3600:+}"),
                "clock frozen": lambda: self.clock.set(time.strftime("%Y-%m-%d %H:%M:%S", moment)),
            }
        )

    def end_run(self) -> None:
        self.strike(
            {
                "clean restarts": lambda: self.server.restart("fast"),
                "immediate stops": lambda: self.server.restart("immediate"),
                "backends killed": self.kill_backend,
            }
        )

    def kill_backend(self) -> None:
        pid = self.server.psql(
            "SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'pgbench'"
        )
        if not pid:
            raise HarnessError(f"the load has stopped:\n{self.server.log()[-2000:]}")
        self.server.kill_backend(int(pid))


def one_run(server: Server, faults: Faults, folder: Path) -> str:
    script, record = folder / "load.sql", folder / "seen.txt"
    script.write_text(LOAD)
    # The rate bounds the ledger. The time limit bounds a pgbench that the fault somehow missed.
    options = f"-n -c {CLIENTS} -R 400 -T 60 postgres".split()
    with record.open("w") as out, subprocess.Popen(
        [server.installation.bindir / "pgbench", "-f", script, *options],
        env=environment(server.client_env),
        stdout=out,
        stderr=subprocess.STDOUT,
    ) as load:
        try:
            for _ in range(faults.chance.randint(1, 4)):
                time.sleep(faults.chance.uniform(0.3, 1.2))
                faults.disturb_clock()
            faults.end_run()
            load.wait()
        finally:
            load.kill()
    return record.read_text()


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="default: 600, at most 3600")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    if not 1 <= options.seconds <= 3600:
        parser.error("--seconds takes 1 to 3600: every ID is kept in memory")

    ledger = Ledger()
    with scratch_folder() as folder, throwaway_server(build_idgen(folder)) as server:
        faults = Faults(server, random.Random(options.seed))
        server.init().configure({"idgen.node_id": 1, "max_wal_size": "64MB"}).start().psql(TABLE)
        print(f"Soaking for {options.seconds} s with seed {options.seed}")
        deadline = time.monotonic() + options.seconds
        while time.monotonic() < deadline:
            before = len(ledger.seen["snowflake"])
            ledger.check_run(one_run(server, faults, folder))
            ledger.faults["runs with no new ID"] += len(ledger.seen["snowflake"]) == before

    seen = {f"{kind} IDs checked": len(ids) for kind, ids in ledger.seen.items()}
    for name, count in {**dict(sorted(faults.counts.items())), **seen, **ledger.faults}.items():
        print(f"{count:>12,}  {name}")
    return 1 if ledger.faults.total() else 0


run_main(main)
