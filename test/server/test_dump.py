"""pg_dump carries the lease to a server whose clock is an hour slow."""

import os

import pytest
from support import (
    NEAR,
    SECOND,
    Session,
    assert_carries_on,
    await_clock,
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
    assert db.notices == [] and target.log().count(RESTORED) == 1
    assert db.one("SELECT count(*) FROM idgen_internal.lease") == 1
    assert db.column("TABLE u") == source.column("TABLE u")
    # That moved no other database's clock.
    assert Session(target).one("SELECT idgen_timestamp(idgen_snowflake()) <= clock_timestamp()")


@pytest.mark.slow
@pytest.mark.parametrize("user", ["postgres", "owner"])
@pytest.mark.parametrize(
    "options", ["-j 2", "-1 --disable-triggers", "--disable-triggers", "--inserts"]
)
def test_restore_under_a_session_that_is_making_ids(db, target, options, user):
    stored = with_table(db)
    # Frozen, so that no lease runs out and only the restore itself can be noticed.
    target.clock.set(db.one("SELECT to_char(now() - interval '1h', 'YYYY-MM-DD HH24:MI:SS')"))
    busy = Session(target, "target", "owner")
    busy.run("CREATE EXTENSION idgen")
    with_table(busy)
    busy.run("BEGIN; SELECT idgen_snowflake()")
    dump = target.folder / "dump"
    dumping, restoring = ([options], []) if options == "--inserts" else ([], options.split())
    db.server.client("pg_dump", "-Fc", "-f", dump, *dumping, db.database)
    target.client("pg_restore", "-ae", "-U", user, "-d", "target", *restoring, dump)
    assert_carries_on(busy, stored)

    # Whatever rows the table has now, a reset reaches them all.
    busy.run("COMMIT")
    target.psql("SELECT idgen_reset_clock()", database="target")
    target.restart("immediate")
    assert lead(Session(target, "target"), "idgen_snowflake()") < NEAR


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


@pytest.mark.parametrize("value", ["1", "(extract(epoch FROM now() + '1 day') * 1000)::int8"])
def test_a_script_before_the_dump_or_after_the_restore_changes_nothing(db, target, value):
    stored = with_table(db)
    script = f"SELECT setval('idgen_lease', {value})"
    db.run(script)
    restored = Session(target, "target")
    assert "setval" not in db.server.client("pg_dump", db.database)
    restore(db, restored, "plain", "postgres")
    restored.run(script)
    assert_carries_on(restored, stored)


def test_a_dump_from_a_standby_has_the_lease(new_server, new_copy, target):
    primary = new_server()
    standby = Session(new_copy(primary).start())
    stored = with_table(Session(primary))
    standby.wait_for("SELECT to_regclass('t') IS NOT NULL")
    standby.wait_for("SELECT count(*) > 0 FROM t")
    restore(standby, Session(target, "target"), "plain", "postgres")
    assert_carries_on(Session(target, "target"), stored)


def test_a_restored_lead_is_never_blamed_on_the_clock(db, target):
    stored = with_table(db)
    restore(db, Session(target, "target"), "plain", "postgres")
    for _ in range(2):
        assert Session(target, "target").ids("idgen_snowflake()", 3)[0] > stored
        target.restart("immediate")
    assert target.log().count("WARNING") == target.log().count(RESTORED) == 1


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


def test_a_database_that_gets_the_oid_within_the_second_keeps_its_own_lease(new_server):
    server = new_server()
    if server.installation.major < 15:
        pytest.skip("CREATE DATABASE takes an OID from PostgreSQL 15")
    server.psql("CREATE DATABASE ahead TEMPLATE postgres", database="template1")
    server.psql("SELECT idgen_adopt_lease(now() + '1 h')", database="ahead")
    for template in ("postgres", "ahead"):
        create = (
            f"DROP DATABASE IF EXISTS again; CREATE DATABASE again OID 50000 TEMPLATE {template}"
        )
        server.psql(create, database="template1")
        os.utime(server.data / "base/50000/PG_VERSION", (0, 0))
        dated = "SELECT idgen_timestamp(idgen_snowflake()) > now() + '50 min'"
        assert server.psql(dated, database="again") == "ft"[template == "ahead"]


def test_restoring_an_older_lease_lowers_nothing(db, new_server, target):
    with_table(db)
    ahead = Session(new_server(clock="+1h"))
    stored = with_table(ahead)
    ahead.server.clock.set("+0")
    restore(db, ahead, "plain", "postgres", "--table=idgen_internal.lease")
    target.clock.set("+0")
    restore(ahead, Session(target, "target"), "plain", "postgres")
    assert_carries_on(Session(target, "target"), stored)
    ahead.server.restart("immediate")
    assert_carries_on(ahead.another(), stored)


@pytest.mark.parametrize("layout", ["twitter", "sonyflake", "js53, tick=1s"])
def test_an_adopted_lease_outlives_a_rollback_and_a_crash(new_server, layout):
    server = new_server(clock="+0")
    db = Session(server)
    until = db.one("SELECT date_trunc('second', now()) + '1 day'")
    db.run("BEGIN")
    db.run("SELECT idgen_adopt_lease(%s), idgen_adopt_lease(now())", until)
    db.run("ROLLBACK")
    dated = f"SELECT idgen_timestamp(idgen_snowflake(1, '{layout}'), '{layout}')"
    assert until < crash_onto_slow_clock(server).one(dated) <= until + SECOND


@pytest.mark.parametrize(
    "raising", ["SELECT idgen_adopt_lease({})", "INSERT INTO idgen_internal.lease VALUES ({})"]
)
def test_an_owner_moves_only_its_own_database(db, new_database, raising):
    other = new_database()
    other.run("CREATE EXTENSION idgen")
    await_clock(other)
    owner, far = db.another("owner"), raising.format("'9999-01-01Z'")
    assert db.another("reader").error(far).sqlstate == "42501"
    assert db.another().error(f"SET TRANSACTION READ ONLY; {far}").sqlstate == "25006"
    for time in ("'infinity'", "'1969-12-31Z'", "'20000-01-01Z'"):
        assert owner.error(raising.format(time)).sqlstate == "22008"
    assert lead(owner, "idgen_snowflake()") <= SECOND * 0

    owner.run(far)
    assert owner.error("SELECT idgen_snowflake()").sqlstate == "22008"
    assert lead(other, "idgen_snowflake()") <= SECOND * 0
    db.run("SELECT idgen_reset_clock()")
    assert lead(owner, "idgen_snowflake()") < 2 * SECOND


def test_no_other_role_can_call_what_a_restore_does(db):
    error = db.another("reader").error("SELECT idgen_internal.restore_lease(now(), now())")
    assert error.sqlstate == "42501"
    assert (
        db.error("SET ROLE pg_write_all_data; SELECT idgen_adopt_lease(now())").sqlstate == "42501"
    )
