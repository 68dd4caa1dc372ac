"""The lease among transactions, roles and databases."""

import psycopg
import pytest
from support import (
    WAITING,
    Session,
    assert_carries_on,
    crash_onto_slow_clock,
    force_parallel,
    in_background,
    increasing,
    with_table,
)

pytestmark = pytest.mark.every_version

LOCKS = "SELECT count(*) FROM pg_locks WHERE pid = %s AND locktype <> 'virtualxid'"


def test_renewal_in_a_subtransaction_that_aborts(new_server):
    server = new_server(clock="-10")
    db = Session(server)
    with_table(db)
    server.clock.set("+0")
    db.run("BEGIN; SAVEPOINT s")
    assert db.error("SELECT 1 / (idgen_snowflake() * 0)").sqlstate == "22012"
    db.run("ROLLBACK TO s")
    seen = db.one("SELECT idgen_last_snowflake()")
    assert Session(server).one("SELECT idgen_snowflake()") > seen
    assert_carries_on(crash_onto_slow_clock(server), seen)


def test_an_error_inside_the_renewal_leaves_no_lock_or_setting_behind(db):
    db.run("ALTER TABLE idgen_internal.lease RENAME TO moved")
    reader = db.another("reader")
    reader.run("SET lock_timeout = '5s'")
    reader.run("BEGIN; SAVEPOINT s")
    assert "must keep its name" in reader.error("SELECT idgen_snowflake()").message_hint
    reader.run("ROLLBACK TO s")
    assert db.one(LOCKS, reader.pid) == 0
    db.run("ALTER TABLE idgen_internal.moved RENAME TO lease")
    assert increasing(reader.ids("idgen_snowflake()", 2) + db.ids("idgen_snowflake()", 2))
    assert reader.one("SHOW lock_timeout") == "5s"


def test_a_renewal_keeps_no_lock_and_takes_no_transaction_id(db):
    writer = db.another()
    writer.run("BEGIN; SELECT idgen_snowflake()")
    assert db.one(LOCKS, writer.pid) == 0
    assert writer.one("SELECT pg_current_xact_id_if_assigned()") is None


def test_cancel_while_the_lease_is_locked(db):
    holder, waiter = db.another(), db.another()
    waiter.run("SELECT idgen_status()")
    holder.run("BEGIN; LOCK idgen_internal.lease")
    with in_background(lambda: waiter.ids("idgen_snowflake()")) as call:
        db.wait_for("SELECT pg_blocking_pids(%s) <> '{}'", waiter.pid)
        db.run("SELECT pg_cancel_backend(%s)", waiter.pid)
        with pytest.raises(psycopg.errors.QueryCanceled):
            call.result()
    holder.run("COMMIT")
    assert increasing(waiter.ids("idgen_snowflake()", 2) + db.ids("idgen_snowflake()", 2))


def test_an_open_transaction_blocks_no_renewal(new_server):
    server = new_server(clock="-10")
    first, second = Session(server), Session(server)
    first.run("BEGIN")
    ids = first.ids("idgen_snowflake()")
    server.clock.set("+0")
    assert increasing(ids + second.ids("idgen_snowflake()") + first.ids("idgen_snowflake()"))


def test_two_databases_have_a_lease_each(new_server):
    server = new_server(clock="+0")
    server.psql("CREATE DATABASE second")
    server.psql("CREATE EXTENSION idgen", database="second")
    stored = {name: with_table(Session(server, name)) for name in ("postgres", "second")}
    crash_onto_slow_clock(server)
    for name in stored:
        assert_carries_on(Session(server, name), stored[name])


def test_more_databases_than_slots(new_server):
    few = {"max_connections": 5, "max_wal_senders": 0, "max_worker_processes": 0, "fsync": "off"}
    # The table of locks shrinks with the connections, and CREATE EXTENSION locks each function.
    few["max_locks_per_transaction"] = 512
    server = new_server({**few, "autovacuum_max_workers": 1}, clock="+0")
    if server.installation.major >= 18:
        server.configure({"autovacuum_worker_slots": 1}).restart()
    names = [f"d{n}" for n in range(12)]
    stored = {}
    for name in names:
        server.psql(f"CREATE DATABASE {name} TEMPLATE postgres", database="template1")
        db = Session(server, name)
        stored[name] = with_table(db, 10)
        db.close()
    server.clock.set("-1h")
    for name in names:
        db = Session(server, name)
        assert_carries_on(db, stored[name])
        db.close()


def test_drop_then_create_extension(new_server):
    server = new_server(clock="+0")
    db = Session(server)
    stored = with_table(db)
    server.clock.set("-1h")
    Session(server).run(
        "DROP EXTENSION idgen CASCADE; CREATE EXTENSION idgen;"
        "ALTER TABLE t ALTER id SET DEFAULT idgen_snowflake()"
    )
    assert_carries_on(db, stored)
    stored = db.one("SELECT max(id) FROM t")
    assert_carries_on(crash_onto_slow_clock(server), stored)


@pytest.mark.parametrize(
    "change",
    [
        "DROP EXTENSION idgen CASCADE; CREATE EXTENSION idgen",
        "ALTER TABLE idgen_internal.lease ADD noise float DEFAULT random()",
    ],
    ids=["created again", "rewritten"],
)
def test_no_other_session_relies_on_a_table_that_is_rolled_back(new_server, change):
    server = new_server(clock="2030-01-01 00:00:00")
    db, other = Session(server), Session(server)
    other.run("CREATE TABLE t (id bigint PRIMARY KEY); BEGIN")
    other.run("INSERT INTO t VALUES (idgen_snowflake())")
    # The statement is planned, and stops here until the lease has moved.
    db.run("SELECT pg_advisory_lock(1)")
    insert = "INSERT INTO t SELECT idgen_snowflake() FROM pg_advisory_xact_lock(1) RETURNING id"
    with in_background(lambda: other.one(insert)) as call:
        db.wait_for(WAITING, other.pid)
        db.run(f"BEGIN; {change}")
        server.clock.set("2030-01-01 00:00:10")
        seen = db.ids("idgen_snowflake()", 10)[-1]
        db.run("SELECT pg_advisory_unlock(1)")
        try:
            db.wait_for(
                "SELECT count(*) > 0 FROM pg_locks "
                "WHERE pid = %s AND NOT granted AND locktype = 'relation'",
                other.pid,
            )
        finally:
            db.run("ROLLBACK")
        stored = call.result()
    other.run("COMMIT")
    assert crash_onto_slow_clock(server).one("SELECT idgen_snowflake()") > stored > seen


def test_a_role_that_may_only_insert(db):
    db.run(
        "CREATE TABLE t (id bigint DEFAULT idgen_snowflake(), n serial);"
        "REVOKE ALL ON idgen_lease, idgen_internal.lease FROM PUBLIC;"
        "GRANT INSERT ON t TO reader; GRANT USAGE ON t_n_seq TO reader"
    )
    reader = db.another("reader")
    reader.run("SELECT nextval('t_n_seq')")
    reader.run("INSERT INTO t (n) VALUES (0)")
    assert reader.one("SELECT idgen_last_snowflake(), lastval()") == (db.one("SELECT id FROM t"), 1)


def test_standby_read_only_and_parallel_use(new_server, new_copy):
    primary = new_server()
    db = Session(primary)
    db.run(
        "CREATE FUNCTION mislabelled() RETURNS bigint PARALLEL SAFE LANGUAGE plpgsql "
        "AS 'BEGIN RETURN idgen_snowflake(); END'"
    )
    standby = Session(new_copy(primary).start())
    read_only, parallel = Session(primary), Session(primary)
    # Each has a valid lease in hand, so only the rule can stop it.
    for session in (read_only, parallel):
        session.run("SELECT mislabelled()")
    read_only.run("SET default_transaction_read_only = on")
    parallel.run(f"SET {force_parallel(primary)} = on")

    for session, sqlstate in [(standby, "25006"), (read_only, "25006"), (parallel, "25000")]:
        for _ in range(3):
            error = session.error("SELECT mislabelled()")
            assert error.sqlstate == sqlstate
            assert "idgen_uuidv7() and idgen_ulid() work here" in error.message_hint
        for ordering in ("backend", "cluster"):
            session.run(f"SET idgen.ordering = {ordering}")
            assert increasing(session.ids("idgen_uuidv7()", 100))
            assert increasing(session.ids("idgen_ulid()", 100))
