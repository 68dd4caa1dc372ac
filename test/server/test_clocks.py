"""Clocks that step back, stand still and jump ahead."""

import threading
from datetime import datetime, timezone

import psycopg
import pytest
from harness.process import wait_until
from support import HOUR, SECOND, Session, in_background, in_parallel, increasing, lead

CALLS = ["idgen_uuidv7()", "idgen_ulid()", "idgen_uuidv6()", "idgen_snowflake()"]
WARNING = "the system clock has stepped back"
FROZEN = "2030-01-01 00:00:00"
# Two IDs a second, so that a few calls use up the borrowed second.
SLOW = "idgen_snowflake(0, 'epoch=2020-01-01, time=41, node=1, sequence=1, tick=1s')"


@pytest.mark.parametrize("call", CALLS)
def test_back_and_forth_with_one_warning_per_episode(new_server, call):
    server = new_server(clock="+0")
    db = Session(server)
    ids = []
    for setting, warnings in [("+0", 0), ("-1h", 1), ("-2h", 1), ("+0", 1), ("-1h", 2)]:
        server.clock.set(setting)
        ids += db.ids(call, 5000) + db.ids(call)
        assert db.notices == [WARNING] * warnings
    assert increasing(ids)
    assert server.log().count(WARNING) == 2


@pytest.mark.parametrize("ordering", ["backend", "cluster"])
def test_no_warning_if_a_millisecond_ends_within_a_call(new_server, ordering):
    server = new_server(clock="+0")
    db = Session(server)
    db.run(f"SET idgen.ordering = {ordering}")
    # At this pace no two readings fall in one millisecond.
    server.clock.set("+0 x5000")
    for call in CALLS * 5:
        db.ids(call)
    assert db.notices == []


def test_step_back_under_load(new_server):
    server = new_server(clock="+0")
    Session(server).run("CREATE TABLE t (id bigint PRIMARY KEY DEFAULT idgen_snowflake())")
    halfway = threading.Barrier(4, action=lambda: server.clock.set("-1h"))

    def client(number):
        session, ids = Session(server), []
        for batch in range(20):
            if batch == 10 and number < 4:
                halfway.wait()
            stored = session.one("SELECT coalesce(max(id), 0) FROM t")
            new = session.column("INSERT INTO t SELECT FROM generate_series(1, 500) RETURNING id")
            assert new[0] > stored
            ids += new
        return ids

    assert all(increasing(ids) for ids in in_parallel(client, range(6)))
    assert lead(Session(server), "idgen_snowflake()") > HOUR * 0.9
    assert server.log().count(WARNING) == 1


def test_frozen_clock(new_server):
    db = Session(new_server(clock=FROZEN))
    for call in CALLS:
        assert increasing(db.ids(call, 4097))
    # Past the borrowed second, the monotonic clock sets the pace.
    assert increasing(db.ids(SLOW, 5))
    assert db.notices == []


def test_borrowing_stops_at_one_second_and_spares_others(db, new_database):
    other = new_database()
    other.run("CREATE EXTENSION idgen")
    # js53 has 256 IDs a millisecond, so this is two seconds' worth.
    most = db.one(
        "SELECT max(idgen_timestamp(idgen_snowflake(1, 'js53'), 'js53') - clock_timestamp()) "
        "FROM generate_series(1, 512000)"
    )
    assert SECOND / 2 < most <= SECOND * 1.002
    assert lead(db, "idgen_snowflake(1)") <= SECOND * 0
    assert lead(other, "idgen_snowflake(1)") <= SECOND * 0
    spare_node = "SELECT idgen_timestamp(idgen_snowflake(2, 'js53'), 'js53') <= clock_timestamp()"
    assert db.one(spare_node)


def test_cluster_ordering_borrows_one_second_at_most(new_server):
    db = Session(new_server())
    # A session that leaves the shared ULID stream goes on in the next millisecond. So each row
    # gains one, and 2,000 would lead by well over a second even on a very slow machine.
    most = db.one(
        """SELECT max(idgen_timestamp(id) - at) FROM (
            SELECT set_config('idgen.ordering', 'backend', false), idgen_ulid(),
                   set_config('idgen.ordering', 'cluster', false), idgen_ulid() AS id,
                   clock_timestamp() AS at
            FROM generate_series(1, 2000)) AS ids"""
    )
    assert SECOND * 0.9 < most <= SECOND * 1.002


@pytest.mark.parametrize("call", CALLS[:2])
def test_switching_the_ordering_on_a_slow_clock(new_server, call):
    server = new_server(clock="+0")
    sessions = [Session(server), Session(server)]
    ids = [session.ids(call) for session in sessions]
    server.clock.set("-1h")
    for ordering in ["cluster", "backend", "cluster", "backend"]:
        for session, own in zip(sessions, ids):
            session.run(f"SET idgen.ordering = {ordering}")
            own += session.ids(call, 10)
    assert all(increasing(own) for own in ids)
    assert not set(ids[0]) & set(ids[1])


def test_cancel_a_waiting_call(db):
    waiter = db.another()
    waiter.ids(SLOW)
    with in_background(lambda: waiter.ids(SLOW, 100000)) as call:
        db.wait_for(
            "SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = %s", waiter.pid
        )
        # The waiter holds no lock that would stop another stream.
        assert increasing(db.ids("idgen_snowflake()", 10))
        db.run("SELECT pg_cancel_backend(%s)", waiter.pid)
        with pytest.raises(psycopg.errors.QueryCanceled):
            call.result()
    assert waiter.one("SELECT idgen_last_snowflake()") < waiter.one(f"SELECT {SLOW}")


@pytest.mark.parametrize("ordering", ["backend", "cluster"])
def test_a_year_forward_and_the_way_back(new_server, ordering):
    server = new_server({"idgen.ordering": ordering}, clock="+0")
    db = Session(server)
    before = {call: db.ids(call, 100) for call in CALLS}
    server.clock.set("+365d")
    ahead = {call: db.ids(call, 100) for call in CALLS}
    server.clock.set("+0")
    late = Session(server)
    for call in CALLS:
        assert increasing(before[call] + ahead[call] + db.ids(call))
        late.ids(call)
    assert db.one("SELECT clock_lead FROM idgen_status()").days == 364

    Session(server).run("SELECT idgen_reset_clock()")
    for session in (db, late):
        for call in CALLS:
            assert lead(session, call) < 2 * SECOND
            assert session.ids(call)[0] > before[call][-1]
        assert session.one("SELECT clock_lead FROM idgen_status()") < 2 * SECOND
    server.restart("immediate")
    assert lead(Session(server), "idgen_snowflake()") < 2 * SECOND


@pytest.mark.parametrize("ordering", ["backend", "cluster"])
def test_an_old_reset_does_not_apply_to_a_later_step_back(new_server, ordering):
    server = new_server({"idgen.ordering": ordering}, clock="+0")
    db = Session(server)
    ids = {call: db.ids(call) for call in CALLS}
    Session(server).run("SELECT idgen_reset_clock()")
    server.clock.set("-1h")
    assert all(increasing(ids[call] + db.ids(call)) for call in CALLS)


def test_reset_under_load_in_cluster_ordering(new_server):
    server = new_server({"idgen.ordering": "cluster"}, clock="+0")
    db = Session(server)
    done = threading.Event()
    busy = [Session(server) for _ in range(3)]
    statements = [0] * len(busy)

    def load(n):
        while not done.is_set():
            busy[n].run("SELECT count(idgen_uuidv7()) FROM generate_series(1, 500)")
            statements[n] += 1

    def let_each_run():
        start = list(statements)
        wait_until(lambda: all(b > a + 1 for a, b in zip(start, statements)), "the load")

    with in_background(lambda: in_parallel(load, range(len(busy)))):
        try:
            for _ in range(20):
                for setting in ("+365d", "+0"):
                    server.clock.set(setting)
                    let_each_run()
                db.run("SELECT idgen_reset_clock()")
                let_each_run()
                assert lead(db, "idgen_uuidv7()") < 3 * SECOND
        finally:
            done.set()


def test_reset_on_a_sound_clock_repeats_nothing(db):
    last = db.one("SELECT max(idgen_snowflake(1, 'js53')) FROM generate_series(1, 200000)")
    db.run("SELECT idgen_reset_clock()")
    assert db.one("SELECT idgen_snowflake(1, 'js53')") > last
    assert db.another("owner").error("SELECT idgen_reset_clock()").sqlstate == "42501"


@pytest.mark.parametrize("ordering", ["backend", "cluster"])
def test_max_clock_lead(new_server, ordering):
    server = new_server({"idgen.max_clock_lead": "1min", "idgen.ordering": ordering}, clock="+0")
    db = Session(server)
    ids = {call: db.ids(call) for call in CALLS}
    server.clock.set("-1h")
    for call in CALLS:
        error = db.error(f"SELECT {call}")
        assert error.sqlstate == "22008"
        assert error.message_detail == "idgen.max_clock_lead allows 60000 ms."
    server.clock.set("-30")
    for call in CALLS:
        assert increasing(ids[call] + db.ids(call, 10))


def test_the_layouts_last_day(new_server):
    server = new_server(clock="2080-07-10 17:30:30")
    db = Session(server)
    # The layout has 209 ms left, and the clock stands still.
    assert db.one("SELECT count(idgen_snowflake()) FROM generate_series(1, 209 * 2048)") == 428032
    last = db.one("SELECT idgen_last_snowflake(), idgen_timestamp(idgen_last_snowflake())")
    assert last == (
        (2**41 - 1 << 22) + (1 << 12) + 2047,
        datetime(2080, 7, 10, 17, 30, 30, 208000, timezone.utc),
    )
    assert db.error("SELECT idgen_snowflake()").sqlstate == "22008"
    server.clock.set("2080-07-11 00:00:00")
    assert db.error("SELECT idgen_snowflake(2)").sqlstate == "22008"
    assert db.one("SELECT idgen_snowflake(1, 'js53')") > 0


def test_a_refused_call_moves_nothing(new_server):
    server = new_server(clock="2090-01-01 00:00:00")
    db = Session(server)
    assert db.error("SELECT idgen_snowflake()").sqlstate == "22008"
    server.clock.set("+0")
    assert lead(db, "idgen_snowflake()") <= SECOND * 0
