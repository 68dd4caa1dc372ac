"""Snowflakes carry on after shared memory is lost, on a clock that is an hour slow."""

import pytest
from harness.fake_clock import FakeClock
from harness.process import give_to_server
from support import SECOND, Session, assert_carries_on, lead, pg_upgrade, with_table

pytestmark = pytest.mark.every_version

# Nothing but the lease's own flush will then put it on disk in time.
LAZY_WAL = {"wal_writer_delay": "10s", "wal_writer_flush_after": "1GB", "autovacuum": "off"}


def test_clean_restart(new_server):
    server = new_server(clock="+0")
    stored = with_table(Session(server))
    server.clock.set("-1h")
    server.restart()
    db = Session(server)
    assert db.one("SELECT clock_lead FROM idgen_status()").seconds > 3500
    assert_carries_on(db, stored)
    assert db.notices == ["the system clock has stepped back"]


@pytest.mark.parametrize("preload", ["", "idgen"])
@pytest.mark.parametrize("crash", ["immediate stop", "kill -9"])
def test_crash_with_uncommitted_ids(new_server, crash, preload):
    server = new_server({**LAZY_WAL, "shared_preload_libraries": preload}, clock="-10")
    db = Session(server)
    with_table(db)
    # Ten seconds on, these need a new lease, in a transaction that never commits.
    server.clock.set("+0")
    db.run("BEGIN")
    seen = db.ids("idgen_snowflake()", 5000)[-1]
    server.clock.set("-1h")
    if crash == "kill -9":
        server.kill_backend(db.pid)
    else:
        server.restart("immediate")
    assert_carries_on(Session(server), seen)


def test_restarts_do_not_add_up_to_a_lead(new_server):
    server = new_server()
    for _ in range(8):
        assert lead(Session(server), "idgen_snowflake()") < SECOND * 1.5
        server.restart("immediate")


def test_promotion(new_server, new_copy):
    primary = new_server()
    standby = new_copy(primary, clock="-1h").start()
    stored = with_table(Session(primary))
    db = Session(standby)
    db.wait_for("SELECT to_regclass('t') IS NOT NULL")
    db.wait_for("SELECT count(*) = 5000 FROM t")
    assert db.one("SELECT lease_until >= idgen_timestamp(%s) FROM idgen_status()", stored)
    primary.stop("immediate")
    db.run("SELECT pg_promote(wait => false)")
    db.wait_for("SELECT NOT pg_is_in_recovery()")
    assert_carries_on(db, stored)


def test_point_in_time_recovery(new_server, new_copy):
    primary = new_server({"archive_mode": "on", "archive_command": "cp %p ../archive/%f"})
    archive = primary.folder / "archive"
    archive.mkdir()
    give_to_server(archive)
    copy = new_copy(primary, standby=False, clock="-1h")

    db = Session(primary)
    stored = with_table(db)
    db.run("SELECT pg_create_restore_point('here')")
    with_table(db)
    segment = db.one("SELECT pg_walfile_name(pg_switch_wal())")
    db.wait_for("SELECT last_archived_wal >= %s FROM pg_stat_archiver", segment)

    (copy.data / "recovery.signal").touch()
    copy.configure(
        {
            "archive_mode": "off",
            "restore_command": f"cp {archive}/%f %p",
            "recovery_target_name": "here",
            "recovery_target_action": "promote",
        }
    )
    db = Session(copy.start())
    db.wait_for("SELECT NOT pg_is_in_recovery()")
    assert db.one("SELECT max(id) FROM t") == stored
    assert_carries_on(db, stored)


def test_pg_upgrade(oldest, new_server, blank_server):
    old = new_server(of=oldest)
    db = Session(old)
    stored = with_table(db)
    db.run("CREATE TABLE u (id ulid PRIMARY KEY DEFAULT idgen_ulid())")
    ulids = db.column("INSERT INTO u SELECT FROM generate_series(1, 1000) RETURNING id")
    new = pg_upgrade(old, blank_server())
    FakeClock(new, "-1h")
    db = Session(new.start())
    assert_carries_on(db, stored)
    assert db.column("SELECT id FROM u ORDER BY id") == ulids
    assert db.column("SELECT sql FROM idgen_migration_plan('t', 'id', 'snowflake')") == []
    assert "COPY idgen_internal.lease" in new.client("pg_dump", "postgres")
    assert db.error("TRUNCATE idgen_internal.lease").sqlstate == "0A000"
