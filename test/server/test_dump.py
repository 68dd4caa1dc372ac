"""pg_dump carries the lease to a server whose clock is an hour slow."""

import pytest
from support import (
    SECOND,
    Session,
    assert_carries_on,
    crash_onto_slow_clock,
    lead,
    restore,
    with_table,
)

RESTORED = "the restored Snowflake lease is ahead of this server's time"


@pytest.fixture
def target(new_server):
    server = new_server(clock="-1h")
    server.psql("CREATE ROLE owner LOGIN; CREATE DATABASE target OWNER owner")
    return server


@pytest.mark.every_version
@pytest.mark.parametrize("user", ["postgres", "owner"])
@pytest.mark.parametrize("format", ["plain", "custom"])
def test_restore_into_a_new_database(new_database, target, format, user):
    source = new_database(user)
    source.run("CREATE EXTENSION idgen")
    stored = with_table(source)
    source.run("CREATE TABLE u AS SELECT idgen_ulid() AS id FROM generate_series(1, 100)")
    db = Session(target, "target", user)
    restore(source, db, format, user)
    assert_carries_on(db, stored)
    assert db.notices == [RESTORED]
    assert db.column("TABLE u") == source.column("TABLE u")
    # That moved no other database's clock.
    assert Session(target).one("SELECT idgen_timestamp(idgen_snowflake()) <= clock_timestamp()")


@pytest.mark.parametrize("format", ["plain", "custom"])
def test_restore_under_a_session_that_is_making_ids(db, target, format):
    stored = with_table(db)
    # Frozen, so that no lease runs out and only the restore itself can be noticed.
    target.clock.set(db.one("SELECT to_char(now() - interval '1h', 'YYYY-MM-DD HH24:MI:SS')"))
    busy = Session(target)
    with_table(busy)
    busy.run("BEGIN")
    busy.run("SELECT idgen_snowflake()")
    restore(db, busy, format, "postgres", "--data-only")
    assert_carries_on(busy, stored)


def test_restore_under_a_plpgsql_function_that_has_run(db, target):
    stored = with_table(db)
    target.clock.set(db.one("SELECT to_char(now() - interval '1h', 'YYYY-MM-DD HH24:MI:SS')"))
    busy = Session(target)
    with_table(busy)
    busy.run(
        "CREATE FUNCTION f() RETURNS bigint LANGUAGE plpgsql "
        "AS 'BEGIN RETURN idgen_snowflake(); END'"
    )
    busy.run("BEGIN")
    assert busy.ids("f()", 3)[-1] < stored
    restore(db, busy, "plain", "postgres", "--data-only")
    assert busy.one("SELECT f()") > stored


@pytest.mark.parametrize("by", ["the same session", "another session"])
@pytest.mark.parametrize(
    "change", ["ALTER SEQUENCE idgen_lease CACHE 1", "UPDATE large SET n = n + 1"]
)
def test_a_restore_is_seen_after_the_sequences_page_has_moved(db, new_server, change, by):
    """The first change gives the sequence a new file. The second pushes it out of its buffer."""
    stored = with_table(db)
    busy = Session(new_server({"shared_buffers": "4MB"}, clock="2020-01-01 00:00:00"))
    busy.run("CREATE TABLE large AS SELECT generate_series(1, 100000) AS n")
    busy.run("BEGIN")
    busy.ids("idgen_snowflake()", 3)
    actor = busy if by == "the same session" else busy.another()
    actor.run(change)
    actor.run("SELECT setval('idgen_lease', %s)", db.one("SELECT last_value FROM idgen_lease"))
    assert busy.one("SELECT idgen_snowflake()") > stored


def test_a_script_adds_a_margin_between_the_restore_and_the_first_snowflake(db, target):
    stored = with_table(db)
    owner = Session(target, "target", "owner")
    restore(db, owner, "plain", "postgres")
    owner.run("SELECT setval(sequencename::text, last_value + 10000000) FROM pg_sequences")
    assert_carries_on(owner.another(), stored)


def test_a_restored_lead_is_never_blamed_on_the_clock(db, target):
    stored = with_table(db)
    restore(db, Session(target, "target"), "plain", "postgres")
    for _ in range(2):
        assert Session(target, "target").ids("idgen_snowflake()", 3)[0] > stored
        target.restart("immediate")
    assert target.log().count("WARNING") == target.log().count(RESTORED) == 1


@pytest.mark.parametrize(
    "tool", ["SELECT setval('idgen_lease', 1)", "ALTER SEQUENCE idgen_lease RESTART"]
)
def test_a_dump_of_a_lease_that_a_tool_has_lowered_is_reported(db, target, tool):
    stored = with_table(db)
    db.run(tool)
    restored = Session(target, "target")
    restore(db, restored, "plain", "postgres")
    assert restored.one("SELECT idgen_snowflake()") < stored
    assert restored.notices == ["the Snowflake lease is unusable"]

    # One more Snowflake puts the sequence right.
    db.run("SELECT idgen_snowflake()")
    restore(db, restored, "plain", "postgres", "--table=idgen_lease")
    assert_carries_on(restored, stored)


def test_a_database_that_gets_a_dropped_ones_oid_starts_afresh(new_server):
    server = new_server(clock="+1h")
    if server.installation.major < 15:
        pytest.skip("CREATE DATABASE takes an OID from PostgreSQL 15")
    for clock in ("+1h", "+0"):
        server.clock.set(clock)
        server.psql("DROP DATABASE IF EXISTS again; CREATE DATABASE again OID 50000")
        db = Session(server, "again")
        db.run("CREATE EXTENSION idgen")
        assert lead(db, "idgen_snowflake()") <= SECOND * 0
        assert db.notices == []
        db.close()


def test_restoring_an_old_lease_lowers_nothing(new_server):
    server = new_server(clock="+0")
    db = Session(server)
    stored = with_table(db)
    db.run("SELECT setval('idgen_lease', 5)")
    assert_carries_on(crash_onto_slow_clock(server), stored)


def test_an_owner_moves_only_its_own_database(db, new_database):
    other = new_database()
    other.run("CREATE EXTENSION idgen")
    owner = db.another("owner")
    owner.run("SELECT setval('idgen_lease', 281474976710655)")
    assert owner.error("SELECT idgen_snowflake()").sqlstate == "22008"
    assert other.one("SELECT idgen_timestamp(idgen_snowflake()) <= clock_timestamp()")
    assert db.another("reader").error("SELECT setval('idgen_lease', 1)").sqlstate == "42501"
    db.run("SELECT idgen_reset_clock()")
    assert owner.one("SELECT idgen_timestamp(idgen_snowflake()) - now()") < 2 * SECOND
