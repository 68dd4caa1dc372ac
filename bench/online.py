"""How long a migration holds up writers."""

import contextlib
import re
import signal
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.process import HarnessError, environment, scratch_folder, wait_until

from bench.measure import Bench, Table
from bench.migration import MIGRATIONS

CLIENTS = 4
RATE = 200
SCHEMA = """
    CREATE TABLE parent (id serial PRIMARY KEY, n int, at timestamptz DEFAULT clock_timestamp(),
                         updated timestamptz);
    INSERT INTO parent (n) SELECT generate_series(1, {rows});
    CREATE TABLE child AS SELECT id AS parent, n FROM parent ORDER BY random();
    ALTER TABLE child ADD FOREIGN KEY (parent) REFERENCES parent ON DELETE CASCADE;
    CREATE INDEX ON parent (n); CREATE INDEX ON child (parent);
    CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN NEW.updated := now(); RETURN NEW; END';
    CREATE TRIGGER touch BEFORE UPDATE ON parent FOR EACH ROW EXECUTE FUNCTION touch();
    CREATE TABLE audit (key text);
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO audit VALUES (NEW.parent::text); RETURN NULL; END';
    CREATE TRIGGER audit AFTER INSERT ON child FOR EACH ROW EXECUTE FUNCTION audit();
    VACUUM ANALYZE parent, child; CHECKPOINT
"""
# A migrated key no longer owns its sequence.
CLEAN_UP = """
    DROP TABLE child, parent, audit; DROP FUNCTION touch, audit;
    DROP SEQUENCE IF EXISTS parent_id_seq
"""
# No statement names the key's type. Each client has rows of its own, so none waits for another.
WRITES = r"""
    \set new random(0, {share}) * {clients} + :client_id
    \set changed random(0, {share}) * {clients} + :client_id
    \set gone random(0, {share}) * {clients} + :client_id
    BEGIN;
    WITH p AS (INSERT INTO parent (n) VALUES (:new) RETURNING id, n)
        INSERT INTO child (parent, n) SELECT id, n FROM p;
    UPDATE parent SET n = n WHERE n = :changed;
    UPDATE child SET n = p.n FROM parent AS p WHERE p.n = :changed AND parent = p.id;
    DELETE FROM parent WHERE n = :gone;
    COMMIT;
"""
# A sort may fill maintenance_work_mem, which would hide any other growth.
ONLINE = """SET maintenance_work_mem = '2MB';
    SELECT sql FROM idgen_online_migration_plan({arguments}) ORDER BY step \\gexec
"""
FSYNC = "ALTER SYSTEM SET fsync = {}; SELECT pg_reload_conf();"
WAYS = {
    "idgen_migrate": "SELECT FROM idgen_migrate({arguments})",
    "online plan": ONLINE,
    # With no wait for the disk, what is left is the wait for locks.
    "online plan, no fsync": FSYNC.format("off") + ONLINE + FSYNC.format("DEFAULT"),
    "no migration": "SELECT pg_sleep({rows} / 1e5)",
}


@contextlib.contextmanager
def writers(bench: Bench, rows: int) -> Iterator[list[float]]:
    """Runs pgbench for the length of the block. Then the list holds each transaction's ms."""
    server = bench.server
    times: list[float] = []
    with scratch_folder() as folder:
        (folder / "writes").write_text(WRITES.format(share=rows // CLIENTS, clients=CLIENTS))
        options = f"-n -f writes -c {CLIENTS} -R {RATE} -T 86400 --log postgres"
        with subprocess.Popen(
            [server.installation.bindir / "pgbench", *options.split()],
            env=environment(server.client_env),
            cwd=folder,
            stdout=subprocess.DEVNULL,
        ) as pgbench:
            try:
                begun = f"SELECT last_value > {rows + 20} FROM parent_id_seq"
                wait_until(lambda: server.psql(begun) == "t", "pgbench to write")
                yield times
            finally:
                # This is how pgbench learns that its time is up.
                pgbench.send_signal(signal.SIGALRM)
        (log,) = folder.glob("pgbench_log.*")
        lines = [line.split() for line in log.read_text().splitlines()]
    if pgbench.returncode != 0 or any(line[2] == "failed" for line in lines):
        raise HarnessError("a writer's transaction failed")
    # The time in the log includes the last field, which is how late the transaction began.
    times.extend((int(line[2]) - int(line[-1])) / 1000 for line in lines)


def peak_megabytes(bench: Bench, script: str) -> float:
    """Runs a script, and watches the private memory of its backend."""
    peak = 0
    with scratch_folder() as folder, ThreadPoolExecutor() as pool:
        pid = folder / "pid"
        done = pool.submit(bench.server.psql, f"SELECT pg_backend_pid() \\g {pid}\n{script}")
        while not done.done():
            with contextlib.suppress(OSError):
                status = Path("/proc", pid.read_text().strip(), "status").read_text()
                peak = max([peak, *map(int, re.findall(r"RssAnon:\s*(\d+)", status))])
            time.sleep(0.01)
        done.result()
    return peak / 1024


def stalls(bench: Bench, target: str, rows: int) -> Table:
    table = Table(f"The slowest write while {rows:,} rows move to {target}", "ms", "idgen_migrate")
    runs: dict[str, list[tuple[float, float, float]]] = defaultdict(list)

    def measure(name: str, script: str) -> float:
        bench.server.psql(SCHEMA.format(rows=rows))
        with writers(bench, rows) as times:
            started = time.monotonic()
            megabytes = peak_megabytes(
                bench, script.format(arguments=MIGRATIONS[target], rows=rows)
            )
            seconds = time.monotonic() - started
        bench.server.psql(CLEAN_UP)
        runs[name].append((max(times), seconds, megabytes))
        slowest, lengths, peaks = zip(*runs[name])
        table.note("worst round, ms", name, max(slowest))
        table.note("whole job, s", name, statistics.median(lengths))
        table.note("peak memory, MB", name, max(peaks))
        return max(times)

    return table.fill(min(bench.rounds, 3), WAYS, measure)


def online(bench: Bench) -> Iterator[Table]:
    # A server that has been in use has WAL files to recycle. To create one holds up every commit.
    with bench.settings({"min_wal_size": "4GB"}):
        switch = "SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal();"
        bench.server.psql(switch * (bench.share(5) // 8000))
        for target in MIGRATIONS:
            yield from (stalls(bench, target, bench.share(divisor)) for divisor in (50, 5))
