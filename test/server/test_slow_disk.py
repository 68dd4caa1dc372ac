"""Who flushes the lease, and how often. These count flushes, and time nothing."""

from datetime import datetime, timedelta

from support import Session, in_background, in_parallel, increasing

TABLE = "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT idgen_snowflake())"
ROW_POSITION = "SELECT lsn FROM page_header(get_raw_page('idgen_internal.lease', 0))"
FOR_EVER = 10**9


def test_a_flush_longer_than_the_lease_is_not_repeated_for_each_id(new_server):
    server = new_server(slow_disk=True)
    db = Session(server)
    db.run(TABLE)
    before = server.disk.flushes_by(db.pid)
    server.disk.set(1050)
    db.run("INSERT INTO t SELECT FROM generate_series(1, 20)")
    # Two for the lease, of which the first shows how slow the disk is, and one for the commit.
    assert 1 <= server.disk.flushes_by(db.pid) - before <= 3


def test_lock_timeout_cancels_no_generator(new_server):
    server = new_server({"synchronous_commit": "off", "lock_timeout": "50ms"}, slow_disk=True)
    writers = [Session(server) for _ in range(4)]
    for db in writers:
        # A table each, so that only the lease could make one wait for another.
        db.run(TABLE.replace("TABLE", "TEMP TABLE"))
    server.disk.set(100)

    def write(db):
        for _ in range(400):
            db.run("INSERT INTO t DEFAULT VALUES; SELECT pg_sleep(0.005)")
        return db.one("SELECT count(*) FROM t")

    assert in_parallel(write, writers) == [400] * 4


def test_lock_timeout_spares_a_wait_for_a_tool_too(db):
    tool, writer = db.another(), db.another()
    writer.run("SET lock_timeout = '10ms'; SELECT idgen_status()")
    tool.run("BEGIN; LOCK idgen_internal.lease")
    with in_background(lambda: writer.ids("idgen_snowflake()")) as call:
        waited = "SELECT now() - min(waitstart) > '0.2 s' FROM pg_locks WHERE pid = %s"
        db.wait_for(waited, writer.pid)
        tool.run("COMMIT")
        assert call.result()
    assert writer.one("SHOW lock_timeout") == "10ms"


class Stopwatch:
    """Moves a frozen clock by hand, so that a slow machine changes nothing."""

    def __init__(self, server):
        self.server, self.time = server, datetime(2030, 1, 1)
        self.add(0)

    def add(self, milliseconds):
        self.time += timedelta(milliseconds=milliseconds)
        self.server.clock.set(f"{self.time:%Y-%m-%d %H:%M:%S.%f}")


def test_steady_writers_leave_the_flush_to_the_wal_writer(new_server):
    eager = {"wal_writer_delay": "10ms", "wal_writer_flush_after": 0, "autovacuum": "off"}
    server = new_server(eager, clock="+0", slow_disk=True)
    server.psql("CREATE EXTENSION pageinspect")
    clock, db = Stopwatch(server), Session(server)
    # A commit would tell the WAL writer too.
    db.run("BEGIN")
    ids = db.ids("idgen_snowflake()")
    before = server.disk.flushes_by(db.pid)
    for _ in range(40):
        clock.add(100)
        ids += db.ids("idgen_snowflake()")
        db.wait_for("SELECT pg_current_wal_flush_lsn() >= %s", db.one(ROW_POSITION))
    assert increasing(ids)
    assert server.disk.flushes_by(db.pid) == before


def test_while_one_caller_flushes_the_others_go_on(new_server):
    lazy = {"wal_writer_delay": "10s", "wal_writer_flush_after": "1GB", "autovacuum": "off"}
    server = new_server(lazy, clock="+0", slow_disk=True)
    clock, unlucky, other = Stopwatch(server), Session(server), Session(server)
    ids = other.ids("idgen_snowflake()")
    server.disk.set(FOR_EVER)
    clock.add(340)
    ids += other.ids("idgen_snowflake()")

    clock.add(340)
    with in_background(lambda: unlucky.ids("idgen_snowflake()")) as call:
        try:
            other.wait_for(
                "SELECT wait_event ILIKE 'wal%%' FROM pg_stat_activity WHERE pid = %s", unlucky.pid
            )
            for _ in range(4):
                clock.add(50)
                ids += other.ids("idgen_snowflake()", 100)
            assert not call.done()
        finally:
            server.disk.set(0)
        assert ids[1] < call.result()[0] < ids[2]
    assert increasing(ids)
