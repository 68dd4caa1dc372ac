"""A poller on `id > $last AND idgen_settled(id)` gets every row exactly once, and soon."""

import re
import time
from datetime import datetime, timezone
from pathlib import Path

import pytest
from support import (
    GENERATORS,
    SECOND,
    TABLES,
    WAITING,
    Session,
    await_clock,
    crash_onto_slow_clock,
    force_parallel,
    held_up,
    in_background,
    lead,
    restore,
)

pytestmark = pytest.mark.every_version

each_kind = pytest.mark.parametrize("kind", GENERATORS)
SETTINGS = {"max_prepared_transactions": 16, "fsync": "off"}
LOWEST = {"uuidv7": "0" * 32, "ulid": "0" * 26, "snowflake": "0"}
GATE = "SELECT pg_advisory_xact_lock(1)"
# As a condition, it makes a statement wait at the gate after its snapshot and before its scan.
AT_GATE = "(SELECT pg_advisory_xact_lock_shared(1)) IS NOT NULL"


class Poller:
    def __init__(self, db, kind, condition="idgen_settled(id)"):
        self.db, self.kind, self.condition = db, kind, condition
        self.last = LOWEST[kind]

    def poll(self, also="true"):
        """The column n of the new rows."""
        # A row may take 2 ms to settle.
        time.sleep(0.003)
        rows = self.db.rows(
            f"SELECT id::text AS key, n FROM t_{self.kind} "
            f"WHERE id > '{self.last}' AND {self.condition} AND {also} ORDER BY id"
        )
        self.last = rows[-1][0] if rows else self.last
        return [n for _, n in rows]


def insert(db, kind, n):
    # Rows that share a millisecond settle together.
    time.sleep(0.003)
    db.run(f"INSERT INTO t_{kind} (n) VALUES ({n})")


def overtake(db, kind):
    """Row 1 is committed, row 2 is not, and row 3 is. Returns the session of row 2."""
    slow = db.another()
    insert(db, kind, 1)
    slow.run("BEGIN")
    insert(slow, kind, 2)
    insert(db, kind, 3)
    return slow


def poll_around(poller, action, also=AT_GATE):
    """Runs the action while the poll waits at the gate."""
    holder = poller.db.another()
    with held_up(holder, GATE, lambda: poller.poll(also)) as rows:
        holder.wait_for(WAITING, poller.db.pid)
        action()
    return rows.result()


@pytest.fixture
def app(db):
    db.run(TABLES)
    await_clock(db)
    return db


@pytest.fixture
def own_server(new_server):
    server = new_server(SETTINGS, clock="+0")
    server.psql(TABLES)
    return server


LOAD = r"""\set luck random(1, 20)
\set pause random(0, 30000)
BEGIN;
INSERT INTO t_KIND (n) SELECT nextval('s') FROM generate_series(1, 20);
SAVEPOINT a;
INSERT INTO t_KIND (n) SELECT nextval('s') FROM generate_series(1, 20);
\if :luck % 4 = 0
ROLLBACK TO a;
\endif
\sleep :pause us
\if :luck <= 2
ROLLBACK;
\elif :luck <= 6
PREPARE TRANSACTION 'client :client_id';
\sleep :pause us
COMMIT PREPARED 'client :client_id';
\else
COMMIT;
\endif
"""


@pytest.mark.slow
def test_sixteen_writers(new_server):
    server = new_server(SETTINGS)
    db = Session(server)
    db.run(f"{TABLES}; CREATE SEQUENCE s")
    for kind in GENERATORS:
        seen = {Poller(db, kind): [], Poller(db, kind, "true"): []}
        options = "-n -f - -c 16 -t 220 postgres".split()
        script = LOAD.replace("KIND", kind)
        with in_background(lambda: server.client("pgbench", *options, input=script)) as load:
            while not load.done():
                for poller, rows in seen.items():
                    rows += poller.poll()
        load.result()
        careful, naive = seen.items()
        stored = db.column(f"SELECT n FROM t_{kind} ORDER BY id")
        assert len(stored) >= 100_000 and careful[1]
        assert careful[1] + careful[0].poll() == stored
        assert len(naive[1] + naive[0].poll()) < len(stored)


@each_kind
def test_a_commit_between_the_snapshot_and_the_call(app, kind):
    slow, poller = overtake(app, kind), Poller(app, kind)
    assert poll_around(poller, lambda: slow.run("COMMIT")) == [1]
    assert poller.poll() == [2, 3]


@pytest.mark.parametrize("level", ["REPEATABLE READ", "SERIALIZABLE"])
def test_an_old_snapshot_holds_back_only_itself(app, level):
    slow, poller = overtake(app, "snowflake"), Poller(app.another(), "snowflake")
    poller.db.run(f"BEGIN ISOLATION LEVEL {level} READ ONLY; SELECT 1")
    slow.run("COMMIT")
    # Later transactions and sessions use the same slot.
    slow.run(
        "DO $$BEGIN FOR i IN 1..5000 LOOP PERFORM idgen_snowflake(), txid_current(); "
        "COMMIT; END LOOP; END$$"
    )
    slow.close()
    insert(app.another(), "snowflake", 4)
    assert set(poller.poll()) <= {1} and Poller(app, "snowflake").poll() == [1, 2, 3, 4]
    poller.db.run("COMMIT")
    assert poller.poll()[-3:] == [2, 3, 4]


@each_kind
def test_savepoints_and_a_generic_plan(app, kind):
    app.run(
        f"SET plan_cache_mode = force_generic_plan; PREPARE poll ({GENERATORS[kind]}) AS "
        f"SELECT n FROM t_{kind} WHERE id > $1 AND idgen_settled(id) ORDER BY id"
    )

    def poll():
        time.sleep(0.003)
        return app.column(f"EXECUTE poll ('{LOWEST[kind]}')")

    assert poll() == []
    slow = app.another()
    slow.run(f"BEGIN; SAVEPOINT a; INSERT INTO t_{kind} (n) VALUES (0); ROLLBACK TO a")
    slow.run(f"SAVEPOINT b; INSERT INTO t_{kind} (n) VALUES (1); RELEASE b; SAVEPOINT c")
    slow.error("SELECT 1 / 0")
    insert(app, kind, 2)
    assert poll() == []
    slow.run("ROLLBACK TO c; COMMIT")
    assert poll() == [1, 2]


def test_every_partition_gets_the_same_time(app):
    app.run(
        "DROP TABLE t_snowflake;"
        "CREATE TABLE t_snowflake (id bigint DEFAULT idgen_snowflake(), n int) "
        "PARTITION BY LIST (n);"
        "CREATE TABLE early PARTITION OF t_snowflake FOR VALUES IN (1, 2, 3);"
        "CREATE TABLE late PARTITION OF t_snowflake FOR VALUES IN (4);"
        "CREATE INDEX ON t_snowflake (id)"
    )
    slow, poller = overtake(app, "snowflake"), Poller(app, "snowflake")
    insert(app, "snowflake", 4)
    # The first partition has its bound when the poll stops at row 1. The second has none yet.
    app.run("SET enable_seqscan = off; SET enable_indexscan = off")
    at_first_row = "pg_advisory_xact_lock_shared(n) IS NOT NULL"
    assert poll_around(poller, lambda: slow.run("ROLLBACK"), at_first_row) == [1]
    assert poller.poll() == [3, 4]


@each_kind
def test_it_prunes_partitions(app, kind):
    app.run(f"CREATE TABLE p (LIKE t_{kind} INCLUDING ALL) PARTITION BY RANGE (id)")
    app.run("SELECT idgen_maintain_partitions('p', '1 day', ahead => '5 days')")
    plan = "\n".join(app.column("EXPLAIN SELECT * FROM p WHERE idgen_settled(id)"))
    assert int(re.search(r"Subplans Removed: (\d+)", plan)[1]) >= 4


def test_nested_statements_and_cursors_each_keep_their_own_time(app):
    app.run(
        "CREATE FUNCTION later() RETURNS timestamptz LANGUAGE plpgsql "
        "AS 'BEGIN PERFORM pg_sleep(0.005); RETURN idgen_settled_until(); END'"
    )
    query = (
        "SELECT idgen_settled_until(), later(), idgen_settled_until() FROM generate_series(1, 2)"
    )
    app.run(f"BEGIN; DECLARE a CURSOR FOR {query}")
    first = app.one("FETCH a")
    app.run(f"DECLARE b CURSOR FOR {query}")
    other, second = app.one("FETCH b"), app.one("FETCH a")
    assert first[0] == first[2] == second[0] == second[2] < first[1] <= other[0] < second[1]


def test_a_parallel_scan(app):
    app.run("INSERT INTO t_snowflake (n) SELECT 0 FROM generate_series(1, 20000); ANALYZE")
    slow = overtake(app, "snowflake")
    app.run(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET enable_indexscan = off;"
        "SET enable_bitmapscan = off; SET min_parallel_table_scan_size = 0;"
        "CREATE FUNCTION costly(int) RETURNS bool LANGUAGE plpgsql PARALLEL SAFE COST 1000 "
        "AS 'BEGIN RETURN $1 > 0; END'"
    )
    for condition in [
        "idgen_settled(id)",
        "id < (SELECT idgen_snowflake_min(idgen_settled_until()))",
        "id < (SELECT idgen_snowflake_min(idgen_settled_until('twitter')))",
    ]:
        assert Poller(app, "snowflake", condition).poll("costly(n)") == [1]
    plan = app.column(f"EXPLAIN ANALYZE SELECT * FROM t_snowflake WHERE {condition} AND costly(n)")
    assert "Parallel Seq Scan" in "".join(plan)
    slow.run("COMMIT")

    app.run(
        "CREATE FUNCTION mislabelled() RETURNS timestamptz LANGUAGE plpgsql PARALLEL SAFE "
        f"AS 'BEGIN RETURN idgen_settled_until(); END'; SET {force_parallel(app.server)} = on"
    )
    assert app.error("SELECT mislabelled()").sqlstate == "25000"


@each_kind
def test_only_this_databases_ids_hold_it_back(app, new_database, kind):
    elsewhere, idle = new_database(), app.another()
    elsewhere.run(f"CREATE EXTENSION idgen; {TABLES}")
    elsewhere.run("BEGIN")
    insert(elsewhere, kind, 0)
    insert(idle, kind, 1)
    idle.run(f"BEGIN; UPDATE t_{kind} SET n = 0")
    insert(app, kind, 2)
    assert Poller(app, kind).poll() == [1, 2]


def test_a_call_that_fails_holds_nothing_back(app):
    failed = app.another()
    failed.run("BEGIN; SAVEPOINT a")
    assert failed.error("SELECT idgen_snowflake(1, 'js53, epoch=2100-01-01')").sqlstate == "22008"
    failed.run("ROLLBACK TO a")
    insert(app, "snowflake", 1)
    assert Poller(app, "snowflake").poll() == [1]


def test_each_node_and_layout_is_covered(app):
    """Ten streams, so that some share a word."""
    calls = [f"idgen_snowflake({node})" for node in range(9)] + ["idgen_snowflake(0, 'sonyflake')"]
    slow = app.another()
    for call in calls:
        slow.run("BEGIN")
        id = slow.one(f"SELECT {call}")
        settled = f"SELECT idgen_settled({id}, '{'sonyflake' if 'sony' in call else 'twitter'}')"
        time.sleep(0.02)
        assert not app.one(settled)
        slow.run("COMMIT")
        app.wait_for(settled)


def test_a_killed_backend_lets_go(own_server):
    db = Session(own_server)
    poller, slow = Poller(db, "snowflake"), overtake(db, "snowflake")
    assert poller.poll() == [1]
    assert db.one("SELECT pg_terminate_backend(%s, 60000)", slow.pid)
    assert poller.poll() == [3]

    slow = overtake(db, "snowflake")
    own_server.clock.set("-1h")
    own_server.kill_backend(slow.pid)
    poller.db = Session(own_server)
    assert poller.poll() == [1, 3]
    insert(poller.db, "snowflake", 4)
    assert poller.poll() == [4]


def test_a_recovered_transaction_holds_back_only_its_own_family(own_server):
    db = Session(own_server)
    db.run("BEGIN; INSERT INTO t_uuidv7 DEFAULT VALUES; PREPARE TRANSACTION 'uuid'")
    own_server.restart("immediate")
    db = Session(own_server)
    for kind in GENERATORS:
        insert(db, kind, 1)
        assert Poller(db, kind).poll() == ([1] if kind == "snowflake" else [])


def test_transactions_prepared_before_a_restart(own_server, new_copy):
    db = Session(own_server)
    for kind in GENERATORS:
        overtake(db, kind).run(f"PREPARE TRANSACTION '{kind}'")
    db.run("BEGIN; CREATE TABLE no_ids (); PREPARE TRANSACTION 'no IDs'")
    standby = new_copy(own_server).start()
    error = Session(standby).error("SELECT idgen_settled_until()")
    assert (error.sqlstate, error.message_hint) == ("55000", "Poll the primary.")
    standby.psql("SELECT pg_promote()")
    own_server.restart("immediate")

    for server in (own_server, standby):
        db = Session(server)
        for kind in GENERATORS:
            poller = Poller(db, kind)
            assert poller.poll() == [1]
            assert poll_around(poller, lambda: server.psql(f"COMMIT PREPARED '{kind}'")) == []
            assert poller.poll() == [2, 3]


@pytest.mark.slow
def test_more_databases_than_there_are_slots(new_server):
    few = dict(max_connections=6, max_worker_processes=0, max_wal_senders=0, wal_level="minimal")
    few["max_locks_per_transaction"] = 512
    server = new_server({**few, "autovacuum_max_workers": 1, "fsync": "off"})
    if server.installation.major >= 18:
        server.configure({"autovacuum_worker_slots": 1}).restart()
    server.psql(f"{TABLES}; CREATE DATABASE other TEMPLATE postgres", database="postgres")
    db = Session(server)
    slow, poller = overtake(db, "snowflake"), Poller(db.another(), "snowflake")
    poller.db.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    slow.run("COMMIT")
    slow.close()
    for n in range(12):
        server.psql(f"CREATE DATABASE d{n} TEMPLATE other")
        server.psql("INSERT INTO t_snowflake DEFAULT VALUES", database=f"d{n}")
    assert poller.db.one("SELECT idgen_settled_until() = '-infinity'")
    assert poller.poll() == []
    poller.db.run("COMMIT")
    assert poller.poll() == [1, 2, 3]


@pytest.mark.parametrize("ordering", ["backend", "cluster"])
def test_a_clock_that_steps_back_or_stands_still(own_server, ordering):
    own_server.psql(f"ALTER DATABASE postgres SET idgen.ordering = {ordering}")
    db = Session(own_server)
    pollers = [Poller(db, kind) for kind in GENERATORS]
    frozen = f"{datetime.now(timezone.utc):%Y-%m-%d %H:%M:%S}"
    for clock in ("+0", "-1h", frozen, "+1h", "-2h"):
        # The IDs below do not fall behind what this poll is told.
        before = db.one("SELECT idgen_settled_until()")
        own_server.clock.set(clock)
        for poller in pollers:
            slow = overtake(db, poller.kind)
            early = poller.poll()
            slow.run("COMMIT")
            assert early in ([], [1]) and sorted(early + poller.poll()) == [1, 2, 3]
            assert slow.one(f"SELECT idgen_timestamp(idgen_{poller.kind}())") >= before

    own_server.clock.set("+0")
    db.run("SELECT idgen_reset_clock()")
    db.run("SELECT idgen_settled_until()")
    assert all(lead(db, f"idgen_{kind}()") < 2 * SECOND for kind in GENERATORS)


def test_a_writer_learns_of_a_jump_that_only_a_poll_saw(own_server):
    db = Session(own_server)
    db.run("SELECT idgen_snowflake()")
    own_server.clock.set("+1h")
    db.run("SELECT idgen_settled_until()")
    own_server.clock.set("+0")
    assert lead(db, "idgen_snowflake()") > 3500 * SECOND
    assert "clock has stepped back" in own_server.log()


def test_a_lead_stays_with_its_kind_and_its_database(new_server):
    server = new_server(SETTINGS)
    server.psql(TABLES)
    server.psql("CREATE DATABASE restored TEMPLATE postgres", database="template1")
    ahead, other = Session(server, "restored"), Session(server)
    ahead.run("SELECT idgen_adopt_lease(now() + '1 year')")
    for db in (ahead, other):
        for kind in GENERATORS:
            insert(db, kind, 1)
            assert Poller(db, kind).poll() == [1]
        assert db.one("SELECT idgen_settled_until() < now() + '1 s'")
    assert lead(ahead, "idgen_snowflake()") > 360 * 86400 * SECOND
    assert all(lead(other, f"idgen_{kind}()") < SECOND for kind in GENERATORS)
    # One statement has a time for each.
    assert ahead.one(
        "SELECT idgen_settled(s.id), idgen_settled(u.id), "
        "idgen_settled(idgen_ulid_at(now() + '1 h')) FROM t_snowflake AS s, t_ulid AS u"
    ) == (True, True, False)


@each_kind
def test_a_transaction_holds_back_only_its_own_family(app, kind):
    slow = overtake(app, kind)
    for other in GENERATORS.keys() - {kind}:
        insert(app, other, 1)
        same_family = "snowflake" not in (kind, other)
        assert Poller(app, other).poll() == ([] if same_family else [1])
    slow.run("COMMIT")


def test_a_poll_leaves_other_layouts_at_the_clock(own_server):
    db = Session(own_server)
    db.run("CREATE TABLE sony (id bigint DEFAULT idgen_snowflake(layout => 'sonyflake'))")
    for _ in range(3):
        db.run("INSERT INTO sony SELECT FROM generate_series(1, 8000)")
        db.wait_for("SELECT bool_and(idgen_settled(id, 'sonyflake')) FROM sony")
        db.run("SELECT idgen_settled_until(), idgen_settled(1)")
        assert lead(db, "idgen_snowflake()") <= 0 * SECOND
    assert db.one("SELECT clock_lead FROM idgen_status()") > 0.2 * SECOND


@pytest.mark.parametrize("event", ["crash", "failover", "dump"])
def test_no_row_is_skipped_after_a_move_onto_a_slow_clock(new_server, new_copy, event):
    """Each poller keeps its place outside the database, and polls in a read-only transaction."""
    server = new_server({"wal_writer_delay": "10s", "synchronous_commit": "local"}, clock="+0")
    server.psql(TABLES)
    db, reader = Session(server), Session(server)
    if event == "failover":
        standby = new_copy(server, clock="-1h").start()
        server.configure({"synchronous_standby_names": "*"}).psql("SELECT pg_reload_conf()")
        for session in (db, reader):
            session.run("SET synchronous_commit = on")
            session.wait_for("SELECT current_setting('synchronous_standby_names') = '*'")
    reader.run("SET default_transaction_read_only = on")
    pollers = [Poller(reader, kind) for kind in GENERATORS]
    for poller in pollers:
        insert(db, poller.kind, 1)
        assert poller.poll() == [1]

    if event == "crash":
        after = crash_onto_slow_clock(server)
    elif event == "failover":
        server.stop("immediate")
        after = Session(standby)
        after.run("SELECT pg_promote(wait => false)")
        after.wait_for("SELECT NOT pg_is_in_recovery()")
    else:
        after = Session(new_server(clock="-1h"))
        restore(db, after, "plain", "postgres")
    for poller in pollers:
        poller.db = after
        insert(after.another(), poller.kind, 2)
        assert poller.poll() == [2]


def test_a_parallel_poll_that_waits_for_a_standby_loses_no_reload(own_server):
    db, poller = Session(own_server), Session(own_server)
    db.run("INSERT INTO t_uuidv7 SELECT FROM generate_series(1, 20000); ANALYZE")
    poller.run(
        "SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET enable_indexscan = off;"
        "SET enable_bitmapscan = off; SET min_parallel_table_scan_size = 0"
    )
    own_server.configure({"synchronous_standby_names": "gone"}).psql("SELECT pg_reload_conf()")
    poller.wait_for("SELECT current_setting('synchronous_standby_names') = 'gone'")
    poll = (
        "SELECT count(n) FROM t_uuidv7 WHERE id < (SELECT idgen_uuidv7_min(idgen_settled_until()))"
    )
    with in_background(lambda: poller.error(poll)) as error:
        db.wait_for(
            "SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = %s", poller.pid
        )
        own_server.configure({"synchronous_standby_names": "", "idgen.node_id": 9})
        db.run("SELECT pg_reload_conf()")
    assert error.result().sqlstate == "40001"
    assert poller.one("SELECT idgen_node_id()") == 9 and poller.one(poll) == 0


@pytest.mark.parametrize("version", ["VERSION '0.2.0'", ""])
def test_a_long_tick_is_closed_on_a_slow_clock(new_server, version):
    server = new_server(clock="+0")
    db = Session(server)
    db.run(f"DROP EXTENSION idgen; CREATE EXTENSION idgen {version}")
    db.run("SELECT idgen_snowflake(layout => 'sonyflake')")
    server.clock.set("-1h")
    id = db.one("SELECT idgen_snowflake(layout => 'sonyflake')")
    db.wait_for(f"SELECT idgen_settled({id}, 'sonyflake')")


def test_only_a_polled_database_dates_uuids_ahead_of_a_slow_clock(own_server):
    own_server.psql("CREATE DATABASE unpolled TEMPLATE postgres", database="template1")
    Session(own_server, "unpolled").run("INSERT INTO t_uuidv7 DEFAULT VALUES")
    Poller(Session(own_server), "uuidv7").db.run("SELECT idgen_settled(idgen_uuid_nil())")
    db = crash_onto_slow_clock(own_server)
    assert db.one("SELECT clock_lead FROM idgen_status()") > 3500 * SECOND
    assert lead(db, "idgen_uuidv7()") > 3500 * SECOND
    assert db.notices == ["the system clock has stepped back"]
    assert lead(Session(own_server, "unpolled"), "idgen_uuidv7()") <= 0 * SECOND

    db.run("SELECT idgen_reset_clock()")
    assert lead(db, "idgen_uuidv7()") <= 0 * SECOND
    own_server.restart("immediate")
    assert lead(Session(own_server), "idgen_uuidv7()") <= SECOND


@pytest.mark.every_version
@pytest.mark.parametrize("count", [12345, 2**31])
def test_a_snapshot_field_that_is_not_clear_fails_the_poll(installation, db, count):
    installation.install_module(Path(__file__).with_name("dirty_snapshot.cpp"))
    db.run(
        "CREATE FUNCTION dirty_snapshot(bigint) RETURNS void LANGUAGE c AS 'idgen_dirty_snapshot'"
    )
    assert db.one("SELECT idgen_settled_until() <= clock_timestamp()")
    error = db.error(f"SELECT dirty_snapshot({count}), idgen_settled_until()")
    assert "did not put there" in error.message_primary
