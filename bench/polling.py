"""How long a committed row takes to reach a poller, with idgen_settled and the usual recipe."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from bench.measure import Bench, Table

RATE = 500
PAUSE_S = 0.001
# The recipe orders rows by transaction, and reads those below the oldest one that is running.
POLLS = {
    "pg_snapshot_xmin": "xid > last_xid AND xid < pg_snapshot_xmin(pg_current_snapshot())",
    "idgen_settled": "id > last_id AND idgen_settled(id)",
}
# A row is stamped by its transaction's only statement, and commits do not wait for the disk.
TABLE = """DROP TABLE IF EXISTS t;
CREATE TABLE t (
    id bigint PRIMARY KEY DEFAULT idgen_snowflake(),
    xid xid8 DEFAULT pg_current_xact_id(),
    made timestamptz DEFAULT clock_timestamp());
CREATE INDEX ON t (xid)"""
POLLER = """SET enable_seqscan = off;
CREATE FUNCTION pg_temp.delays() RETURNS SETOF float8 LANGUAGE plpgsql AS $$
DECLARE
    last_id bigint := 0;
    last_xid xid8 := '0';
    pending boolean := true;
    stop timestamptz := clock_timestamp() + interval '{seconds} s';
    found record;
BEGIN
    WHILE pending OR clock_timestamp() < stop LOOP
        FOR found IN SELECT * FROM t WHERE {condition} LOOP
            last_id := greatest(last_id, found.id);
            last_xid := greatest(last_xid, found.xid);
            pending := false;
            RETURN NEXT extract(epoch FROM clock_timestamp() - found.made) * 1000;
        END LOOP;
        PERFORM pg_sleep({pause});
    END LOOP;
END $$;
SELECT pg_temp.delays()"""
# What runs beside the writers, and where.
BYSTANDERS = {
    "nothing else": ("SELECT", "postgres"),
    "a long transaction with no ID": ("SELECT pg_current_xact_id(), pg_sleep({})", "postgres"),
    "one in another database": (
        "SELECT pg_current_xact_id(), idgen_snowflake(), pg_sleep({})",
        "other",
    ),
}


def delays(bench: Bench, condition: str, bystander: str, database: str) -> list[float]:
    """In ms, for the rows of one burst of writes. The bystander lasts as long as the burst."""
    server, seconds = bench.server, 2 if bench.rows >= 1_000_000 else 0.1
    server.psql(TABLE)
    options = f"-n -f - -M prepared -c 4 -R {RATE} -t {int(RATE * seconds / 4)} postgres"
    poller = POLLER.format(condition=condition, seconds=seconds * 1.25, pause=PAUSE_S)
    with ThreadPoolExecutor() as pool:
        beside = pool.submit(server.psql, bystander.format(seconds), database=database)
        polled = pool.submit(server.psql, poller)
        server.client("pgbench", *options.split(), input="INSERT INTO t DEFAULT VALUES")
    beside.result()
    return [float(line) for line in polled.result().split()]


def one_table(bench: Bench, beside: str) -> Table:
    table = Table(f"Median delay from commit to delivery, beside {beside}", "ms", next(iter(POLLS)))
    tails: dict[str, list[float]] = defaultdict(list)

    def measure(name: str, condition: str) -> float:
        times = sorted(delays(bench, condition, *BYSTANDERS[beside]))
        tails[name].append(times[len(times) * 99 // 100])
        table.note("99th percentile, ms", name, statistics.median(tails[name]))
        return statistics.median(times)

    return table.fill(bench.rounds, POLLS, measure)


def polling(bench: Bench) -> Iterator[Table]:
    bench.server.psql("CREATE DATABASE other")
    bench.server.psql("CREATE EXTENSION idgen", database="other")
    with bench.settings({"synchronous_commit": "off"}):
        yield from (one_table(bench, beside) for beside in BYSTANDERS)
    bench.server.psql("DROP DATABASE other; DROP TABLE t")
