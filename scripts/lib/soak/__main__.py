"""The load, and the command line."""

import argparse
import contextlib
import random
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from harness.installation import build_idgen
from harness.process import environment, run_main, scratch_folder, wait_until
from harness.server import Server, throwaway_server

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
END $$;
CREATE FUNCTION new_rows(last bigint) RETURNS SETOF bigint LANGUAGE sql
    AS 'SELECT snowflake FROM t WHERE snowflake > last AND idgen_settled(snowflake) ORDER BY 1';
CREATE FUNCTION poll(last bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[] := ARRAY(SELECT new_rows(last));
BEGIN
    RAISE NOTICE '%', array_to_string(ids, ' ');
    RETURN coalesce(ids[cardinality(ids)], last);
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
POLL = r"SELECT poll(:last) AS last \gset"


@contextlib.contextmanager
def pgbench(server: Server, script: str, options: str, record: Path) -> Iterator[None]:
    """Runs from the first notice until a fault in the block ends it."""
    file = record.with_suffix(".sql")
    file.write_text(script)
    # The time limit bounds a pgbench that the fault somehow missed.
    with record.open("w") as out, subprocess.Popen(
        [
            server.installation.bindir / "pgbench",
            "-f",
            file,
            *f"-n -T 60 {options} postgres".split(),
        ],
        env=environment(server.client_env),
        stdout=out,
        stderr=subprocess.STDOUT,
    ) as process:
        try:
            wait_until(lambda: "NOTICE" in record.read_text(), f"a notice in {record.name}", 30)
            yield
            process.wait()
        finally:
            process.kill()


def one_run(faults: Faults, ledger: Ledger, folder: Path) -> None:
    server, made, polled = faults.primary.server, folder / "made.txt", folder / "polled.txt"
    # The rate bounds the ledger.
    with pgbench(server, LOAD, f"-c {CLIENTS} -R 400", made):
        with pgbench(server, POLL, f"-R 100 -D last={ledger.last_polled}", polled):
            for _ in range(faults.chance.randint(1, 5)):
                time.sleep(faults.chance.uniform(0.3, 1.2))
                faults.disturb()
            time.sleep(faults.chance.uniform(0, 1.2))
            faults.end_run()
    ledger.check_run(made.read_text(), time.time() + faults.drift)
    ledger.note_polled(" ".join(re.findall(r"(?m)^NOTICE: (.*)", polled.read_text())))
    # With no writer left, the server that is now the primary must deliver the rest at once.
    ledger.note_polled(faults.run_locally(f"SELECT new_rows({ledger.last_polled})"))
    ledger.check_stored(faults.run_locally("SELECT snowflake FROM t"))
    # The ledger has every ID, and a new standby is quicker to make without them.
    faults.run_locally("TRUNCATE t")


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
                one_run(faults, ledger, folder)

    seen = {f"{kind} IDs checked": len(ids) for kind, ids in ledger.seen.items()}
    seen["rows polled"] = len(ledger.polled)
    for name, count in {**dict(sorted(faults.counts.items())), **seen, **ledger.faults}.items():
        print(f"{count:>12,}  {name}")
    return 1 if ledger.faults.total() else 0


run_main(main)
