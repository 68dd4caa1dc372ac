"""The plain SQL file over that of 0.2.0, with the dumps of 0.2.0, and through pg_upgrade."""

import threading

import psycopg
import pytest
from harness.fake_clock import FakeClock
from installing import FILE, PLANNERS
from support import Session, assert_carries_on, in_background, in_parallel, increasing
from support import pg_upgrade, restore, with_table

IS_QUICK = "SELECT pg_sequence_last_value('idgen_internal.shift') IS NOT NULL"


@pytest.fixture
def old(owned_database, old_file):
    """Its IDs lead the clock by an hour, so that only the sequences keep them apart."""
    db = owned_database(settings={"autovacuum": "off"})
    db.run(old_file)
    db.stored = with_table(db, 100)
    db.server.clock.set("-1h")
    return db


@pytest.mark.parametrize("clock", ["+0", "-1h"])
def test_under_load_no_transaction_fails_and_no_id_repeats(old, clock):
    old.server.clock.set(clock)
    done = threading.Event()

    def client(rows):
        session, made = old.another("owner"), []
        while not done.is_set():
            with session.connection.transaction():
                for _ in range(2):
                    made += session.column(
                        f"INSERT INTO t SELECT FROM generate_series(1, {rows}) RETURNING id"
                    )
        return made

    def more_rows():
        old.wait_for("SELECT count(*) > %s FROM t", old.one("SELECT count(*) + 5000 FROM t"))

    with in_background(lambda: in_parallel(client, [1, 1, 50, 1000])) as load:
        try:
            more_rows()
            old.run(FILE)
            more_rows()
            # As if the first minute had passed.
            old.server.clock.set("+2m" if clock == "+0" else "-58m")
            old.wait_for(IS_QUICK)
            more_rows()
        finally:
            done.set()
    assert all(map(increasing, load.result()))


def test_an_open_transaction_goes_on_with_the_old_function_beside_the_new(old):
    new = old.another("owner")
    old.run("BEGIN; SELECT idgen_snowflake()")
    new.run(FILE)
    new.server.clock.set("-58m")
    for call in ("idgen_snowflake()", "idgen_snowflake(0, 'sonyflake')"):
        assert increasing([id for db in [old, new] * 20 for id in db.ids(call, 3)])
    last = old.one("SELECT idgen_snowflake()")
    assert not new.one(IS_QUICK)
    old.run("COMMIT")
    assert_carries_on_at_speed(new, last)


def assert_carries_on_at_speed(db, above):
    db.server.clock.set("-1h")
    assert_carries_on(db, above)
    assert db.one(IS_QUICK)


def test_a_transaction_that_is_idle_for_the_first_minute_gets_no_wrong_id(old):
    new = old.another("owner")
    old.run("SELECT idgen_snowflake()")
    old.run("BEGIN")
    new.run(FILE)
    made = new.ids("idgen_snowflake()", 5)
    assert not new.one(IS_QUICK)
    new.server.clock.set("-58m")
    made += new.ids("idgen_snowflake()", 5)
    assert new.one(IS_QUICK)
    try:
        assert old.one("SELECT idgen_snowflake()") > made[-1]
    except psycopg.errors.DatetimeFieldOverflow:
        old.run("ROLLBACK")
    assert old.one("SELECT idgen_snowflake()") > made[-1]


def test_an_upgrade_that_made_snowflakes_can_be_rolled_back(old):
    old.run(f"BEGIN; {FILE}")
    last = old.one("SELECT idgen_snowflake()")
    old.run("ROLLBACK")
    assert_carries_on(old, last)


def test_a_lease_that_was_restored_before_the_upgrade_counts(old):
    old.run("SELECT setval('idgen_internal.counter', 0)")
    old.run(FILE)
    assert_carries_on_at_speed(old, old.stored)


@pytest.mark.parametrize("options", [[], ["--data-only"]], ids=["whole", "data only"])
def test_its_dumps_open(old, owned_database, options):
    target = owned_database(settings={"autovacuum": "off"})
    target.server.clock.set("-1h")
    if options:
        target.run(FILE)
        with_table(target, 0)
        target.run("SELECT idgen_adopt_lease(now() + '1 min')")
    restore(old, target, "plain", "owner", *options)
    target.run(FILE)
    assert_carries_on_at_speed(target, old.stored)


def test_the_old_file_over_the_new_makes_no_id_until_the_new_runs_again(portable, old_file):
    stored = with_table(portable, 100)
    portable.server.clock.set("-1h")
    portable.run(old_file)
    assert portable.error("SELECT idgen_snowflake()").sqlstate == "22008"
    portable.run(FILE)
    assert_carries_on_at_speed(portable, stored)


@pytest.mark.every_version
def test_pg_upgrade_and_then_both_scripts_again(owned_database, blank_server, oldest):
    source = owned_database(oldest)
    source.run(FILE + PLANNERS)
    stored = with_table(source, 100)
    server = pg_upgrade(source.server, blank_server())
    FakeClock(server, "-1h")
    db = Session(server.start(), "app", "owner")
    assert_carries_on(db, stored)
    db.run(FILE + PLANNERS)
    assert db.column("SELECT generator FROM idgen_keys()") == ["public.idgen_snowflake()"]
    assert increasing(db.ids("idgen_uuidv7()", 100))
