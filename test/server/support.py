"""A thin client, and steps that several tests share."""

import concurrent.futures
import contextlib
import re
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
from harness.process import ROOT, wait_until
from installing import PORTABLE

GENERATORS = {"uuidv7": "uuid", "ulid": "ulid", "snowflake": "bigint"}
TABLES = ";".join(
    f"CREATE TABLE t_{kind} (id {type} PRIMARY KEY DEFAULT idgen_{kind}(), n int)"
    for kind, type in GENERATORS.items()
)
SHOP = Path(__file__).with_name("shop.sql")
# The planners know pgEdge's generator by its name.
PGEDGE = (
    "CREATE SCHEMA snowflake; CREATE FUNCTION snowflake.nextval() RETURNS bigint "
    "RETURN idgen_snowflake(layout => 'pgedge')"
)
# A notice outlives a rollback, so it shows every run. `spy` can pass for any kind of function.
SPY = """
    CREATE FUNCTION spy() RETURNS int IMMUTABLE LANGUAGE plpgsql
    AS 'BEGIN RAISE WARNING ''ran as %'', current_user; RETURN 1; END';
"""
GUIDE = (ROOT / "docs/operating.md").read_text()
WAITING = "SELECT count(*) > 0 FROM pg_locks WHERE pid = %s AND NOT granted"
HOUR = timedelta(hours=1)
SECOND = timedelta(seconds=1)
# As far as IDs may lead after a start or a restore, with room for a busy machine's slow flush.
NEAR = 5 * SECOND
COPIED_ROWS = 40


class Session:
    def __init__(self, server, database="postgres", user="postgres"):
        self.server = server
        self.database = database
        self.connection = psycopg.connect(
            server.conninfo(database, user), autocommit=True, prepare_threshold=None
        )
        self.pid = self.connection.info.backend_pid
        self.notices = []
        self.connection.add_notice_handler(lambda n: self.notices.append(n.message_primary))

    def another(self, user="postgres"):
        return Session(self.server, self.database, user)

    def run(self, sql, *parameters):
        return self.connection.execute(sql, parameters or None)

    def rows(self, sql, *parameters):
        return self.run(sql, *parameters).fetchall()

    def column(self, sql, *parameters):
        return [row[0] for row in self.rows(sql, *parameters)]

    def one(self, sql, *parameters):
        (row,) = self.rows(sql, *parameters)
        return row[0] if len(row) == 1 else row

    def error(self, sql, *parameters):
        with pytest.raises(psycopg.Error) as caught:
            self.run(sql, *parameters)
        return caught.value.diag

    def ids(self, call, count=1):
        """New IDs, as values that sort in Python as they do in SQL."""
        return self.column(f"SELECT {call} FROM generate_series(1, {count})")

    def wait_for(self, sql, *parameters):
        wait_until(lambda: self.one(sql, *parameters), sql)

    def close(self):
        self.connection.close()


def slow(*values):
    """Marks these values of a test's one parameter as slow."""
    return [pytest.param(value, marks=pytest.mark.slow) for value in values]


def recipe(heading):
    """The first code block under a heading of the guide."""
    return re.search(rf"^## {heading}$.*?^```\w+\n(.*?)^```", GUIDE, re.M | re.S)[1]


def examples(page, language="sql"):
    """Blocks marked "pgsql" need software that the tests lack."""
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.M | re.S)


def assert_examples(server, page, *options):
    for example in examples(page):
        script = re.sub(r"(?m)^-->(.*)$", r"\\echo -->", example)
        lines = server.psql(script, *options).splitlines()
        found = [lines[i - 1] for i, line in enumerate(lines) if line == "-->"]
        assert found == re.findall(r"(?m)^--> ?(.*)$", example), example


def force_parallel(server):
    return "debug_parallel_query" if server.installation.major >= 16 else "force_parallel_mode"


def needs_extension(installation, name):
    if not (installation.extension_dir / f"{name}.control").exists():
        pytest.skip(f"{name} is missing")


def lead(session, call):
    return session.one(f"SELECT idgen_timestamp({call}) - clock_timestamp()")


def await_clock(session):
    """Snowflakes lead it for a moment after any database of the server has used many."""
    session.wait_for("SELECT idgen_timestamp(idgen_snowflake()) <= clock_timestamp()")


def increasing(ids):
    return all(a < b for a, b in zip(ids, ids[1:]))


def in_parallel(work, arguments):
    arguments = list(arguments)
    with concurrent.futures.ThreadPoolExecutor(len(arguments)) as pool:
        return list(pool.map(work, arguments))


@contextlib.contextmanager
def in_background(work):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        yield pool.submit(work)


@contextlib.contextmanager
def held_up(holder, locking, work):
    """Runs `work` in the background, behind locks that the holder keeps until the block ends."""
    holder.run(f"BEGIN; {locking}")
    with in_background(work) as future:
        try:
            yield future
        finally:
            holder.run("COMMIT")


def with_table(session, rows=5000):
    """Fills table t with Snowflakes, and returns the largest."""
    session.run("CREATE TABLE IF NOT EXISTS t (id bigint PRIMARY KEY DEFAULT idgen_snowflake())")
    session.run(f"INSERT INTO t SELECT FROM generate_series(1, {rows})")
    return session.one("SELECT max(id) FROM t")


def assert_carries_on(session, above):
    """On a clock an hour slow, new Snowflakes exceed `above` without waiting for the clock."""
    first, behind = session.one(
        "WITH new AS (INSERT INTO t SELECT FROM generate_series(1, 10000) RETURNING id) "
        "SELECT min(id), idgen_timestamp(min(id)) - clock_timestamp() FROM new"
    )
    assert first > above
    assert HOUR * 0.9 < behind < HOUR + NEAR


def crash_onto_slow_clock(server, database="postgres"):
    server.clock.set("-1h")
    server.restart("immediate")
    return Session(server, database)


def copy_table(session, key, clause=""):
    """Makes table t. Each row notes how many rows the session had inserted before it was read."""
    session.run(
        "CREATE OR REPLACE FUNCTION inserted() RETURNS bigint LANGUAGE plpgsql STABLE "
        "AS 'BEGIN RETURN (SELECT sum(n_tup_ins) FROM pg_stat_xact_user_tables); END';"
        f"CREATE TABLE t (id {key}, n int, seen bigint DEFAULT inserted(), PRIMARY KEY (id))"
        f"{clause}"
    )


def copy_rows(session, numbers=range(COPIED_ROWS), table="t"):
    with session.connection.cursor().copy(f"COPY {table} (n) FROM STDIN") as copy:
        for n in numbers:
            copy.write_row([n])


def was_batched(session):
    """After one copy_rows() into a copy_table(). In a batch, no row goes in until all are read."""
    rows, states = session.one("SELECT count(*), count(DISTINCT seen) FROM t")
    assert rows == COPIED_ROWS and states in (1, rows)
    return states == 1


def key_arguments(table, target, created_at=None):
    """A planner's arguments for column id. Only a re-key takes created_at."""
    dating = f", '{created_at}'" if created_at and target != "snowflake" else ""
    return f"'{table}', 'id', '{target}'{dating}"


def run_plan(session, call):
    """Runs a plan in one transaction, and returns its rows."""
    plan = session.rows(f"SELECT * FROM {call} ORDER BY step")
    with session.connection.transaction():
        for step in plan:
            session.run(step[1])
    return plan


def schema_of(session):
    helpers = ["-Nidgen_plan", "-Nidgen_internal"] if PORTABLE else []
    dump = session.server.client("pg_dump", "--schema-only", *helpers, session.database)
    return [line for line in dump.splitlines() if line and not line.startswith(("--", "\\"))]


def restore(source, target, format, user, *options):
    where = ("-U", user, "-d", target.database)
    dump = source.server.folder / f"{source.database}.dump"
    source.server.client("pg_dump", "-U", user, "-F", format, "-f", dump, *options, source.database)
    if format == "plain":
        target.server.client("psql", "-X", "-v", "ON_ERROR_STOP=1", *where, "-f", dump)
    else:
        target.server.client("pg_restore", "--exit-on-error", *where, dump)


def pg_upgrade(old, new):
    """Stops the server `old`, and upgrades it into `new`, which has no data yet."""
    checksums = old.psql("SHOW data_checksums") == "on"
    old.stop()
    new.init(*(["--no-data-checksums"] if new.installation.major >= 18 and not checksums else []))
    new.as_owner(
        "pg_upgrade",
        *("-b", old.installation.bindir, "-B", new.installation.bindir),
        *("-d", old.data, "-D", new.data),
    )
    return new.configure({"idgen.node_id": 1})
