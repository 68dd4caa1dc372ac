"""A poll holds back if its plan or its snapshot cannot see all the rows of its tables."""

import time

import pytest
from support import GENERATORS, WAITING, held_up

pytestmark = pytest.mark.every_version

AT_GATE = "pg_advisory_xact_lock_shared(1)"
POLLS = [
    "SELECT count(*) FROM t WHERE idgen_settled(id)",
    "SELECT count(*) FROM (SELECT FROM t WHERE idgen_settled(id) ORDER BY id LIMIT 500) AS s",
    "WITH u AS MATERIALIZED (SELECT idgen_settled_until() AS at) "
    "SELECT count(*) FROM t, u WHERE idgen_timestamp(id) < at",
    "SELECT (SELECT count(*) FROM t WHERE idgen_timestamp(id) < at) "
    "FROM (SELECT idgen_settled_until() AS at OFFSET 0) AS u",
    "SELECT count(*) FROM (SELECT FROM t0 WHERE idgen_settled(id) "
    "UNION ALL SELECT FROM t1 WHERE idgen_settled(id)) AS s",
]


def partitioned(db, kind, method, *bounds):
    key = f"{GENERATORS[kind]} DEFAULT idgen_{kind}()"
    db.run(f"CREATE TABLE t (id {key}, n int) PARTITION BY {method}")
    for n, bound in enumerate(bounds):
        db.run(f"CREATE TABLE t{n} PARTITION OF t {bound}")


def hundred_rows(db, kind):
    halves = [f"FOR VALUES WITH (MODULUS 2, REMAINDER {n})" for n in (0, 1)]
    partitioned(db, kind, "HASH (id)", *halves)
    db.run("INSERT INTO t SELECT FROM generate_series(1, 100)")
    for poll in POLLS:
        db.wait_for(f"SELECT ({poll}) = 100")


@pytest.mark.parametrize("kind", GENERATORS)
def test_a_partition_is_rewritten_after_the_snapshot(db, kind):
    hundred_rows(db, kind)
    poller = db.another()
    poller.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db.run("ALTER TABLE t1 SET UNLOGGED")
    assert 0 < poller.one("SELECT count(*) FROM t") < 100
    assert [poller.one(poll) for poll in POLLS] == [0] * len(POLLS)
    poller.run("COMMIT")
    assert [poller.one(poll) for poll in POLLS] == [100] * len(POLLS)


def test_it_is_rewritten_while_a_stable_function_waits_for_it(db):
    hundred_rows(db, "snowflake")
    db.run(
        "CREATE FUNCTION poll() RETURNS bigint STABLE LANGUAGE plpgsql "
        f"AS 'BEGIN RETURN ({POLLS[0]}); END'"
    )
    poller = db.another()
    for persistence in ("UNLOGGED", "LOGGED"):
        with held_up(
            db, f"ALTER TABLE t1 SET {persistence}", lambda: poller.one("SELECT poll()")
        ) as rows:
            db.wait_for(WAITING, poller.pid)
        assert rows.result() == 0
        assert poller.one("SELECT poll()") == 100


@pytest.mark.parametrize("prepared", [False, True])
@pytest.mark.parametrize("parent", ["t", "t1"])
def test_a_partition_is_attached_after_the_plan(db, parent, prepared):
    partitioned(
        db,
        "uuidv7",
        "RANGE (n)",
        "FOR VALUES FROM (0) TO (10)",
        "FOR VALUES FROM (10) TO (20) PARTITION BY RANGE (n)",
    )
    n = 15 if parent == "t1" else 25
    # The planner calls `gate` once it has expanded the partitions, to estimate the condition.
    db.run(
        "CREATE TABLE late (LIKE t); CREATE FUNCTION gate() RETURNS int STABLE LANGUAGE plpgsql "
        f"AS 'BEGIN PERFORM {AT_GATE}; RETURN -1; END'"
    )
    poller = db.another()
    poll = "SELECT n FROM t WHERE idgen_settled(id) AND n + 0 > gate() ORDER BY id"
    if prepared:
        poller.run(f"SET plan_cache_mode = force_generic_plan; PREPARE poll AS {poll}")
        poll = "EXECUTE poll"
    with held_up(
        db.another(), "SELECT pg_advisory_xact_lock(1)", lambda: poller.column(poll)
    ) as rows:
        db.wait_for(WAITING, poller.pid)
        db.run(f"ALTER TABLE {parent} ATTACH PARTITION late FOR VALUES FROM ({n}) TO ({n + 1})")
        db.run(f"INSERT INTO t (n) VALUES ({n}), (1)")
        time.sleep(0.003)
    assert rows.result() in ([], [n, 1])
    assert (poller.column(poll) or poller.column(poll)) == [n, 1]


def test_a_kept_plan_goes_on_after_a_change_to_what_it_has_pruned(db):
    partitioned(
        db, "uuidv7", "LIST (n)", "FOR VALUES IN (0)", "FOR VALUES IN (1) PARTITION BY LIST (n)"
    )
    db.run("INSERT INTO t (n) VALUES (0)")
    db.run(f"SET plan_cache_mode = force_generic_plan; PREPARE poll AS {POLLS[0]} AND n = 0")
    db.wait_for("EXECUTE poll")
    db.another().run("CREATE TABLE late PARTITION OF t1 DEFAULT")
    assert db.one("EXECUTE poll") == 1


def test_the_pollers_own_changes_hold_nothing_back(db):
    hundred_rows(db, "uuidv7")
    db.run("BEGIN; SAVEPOINT a; ALTER TABLE t1 SET UNLOGGED; RELEASE a")
    assert db.one(POLLS[0]) == 100
