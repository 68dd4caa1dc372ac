"""The load, and the command line."""

import argparse
import random
import subprocess
import time
from pathlib import Path

from harness.installation import build_idgen
from harness.process import environment, run_main, scratch_folder, wait_until
from harness.server import throwaway_server

import soak
from soak.faults import Faults
from soak.ledger import Ledger

CLIENTS = 4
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


def one_run(faults: Faults, folder: Path) -> str:
    server = faults.primary.server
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
            wait_until(lambda: "NOTICE" in record.read_text(), "the first ID", 30)
            for _ in range(faults.chance.randint(1, 5)):
                time.sleep(faults.chance.uniform(0.3, 1.2))
                faults.disturb()
            time.sleep(faults.chance.uniform(0, 1.2))
            faults.end_run()
            load.wait()
        finally:
            load.kill()
    return record.read_text()


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description=soak.__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="default: 600, at most 3600")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    if not 1 <= options.seconds <= 3600:
        parser.error("--seconds takes 1 to 3600: every ID is kept in memory")

    ledger = Ledger()
    with scratch_folder() as folder:
        installation = build_idgen(folder)
        with throwaway_server(installation) as first, throwaway_server(installation) as second:
            faults = Faults(first, second, random.Random(options.seed))
            first.psql(TABLE)
            print(f"Soaking for {options.seconds} s with seed {options.seed}")
            deadline = time.monotonic() + options.seconds
            while time.monotonic() < deadline:
                ledger.check_run(one_run(faults, folder), time.time() + faults.drift)

    seen = {f"{kind} IDs checked": len(ids) for kind, ids in ledger.seen.items()}
    for name, count in {**dict(sorted(faults.counts.items())), **seen, **ledger.faults}.items():
        print(f"{count:>12,}  {name}")
    return 1 if ledger.faults.total() else 0


run_main(main)
