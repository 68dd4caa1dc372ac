"""Scripts that go over all of a database's sequences, tables or views leave the lease alone."""

import re

import pytest
from support import (
    SECOND,
    Session,
    assert_carries_on,
    await_clock,
    crash_onto_slow_clock,
    lead,
    with_table,
)

SEQUENCES = "SELECT format('%I.%I', schemaname, sequencename) AS name, last_value FROM pg_sequences"
LEASE = "idgen_internal.lease"


def set_all(value):
    return f"SELECT setval(name, {value}) FROM ({SEQUENCES}) AS s"


SCRIPTS = {
    "tomorrow": set_all("(extract(epoch FROM now() + '1 day') * 1000)::int8"),
    "far ahead": set_all(5_000_000_000_000),
    "restart": f"SELECT format('ALTER SEQUENCE %s RESTART', name) FROM ({SEQUENCES}) AS s \\gexec",
    "vacuum": f"VACUUM FULL {LEASE}; VACUUM FREEZE {LEASE}; ANALYZE {LEASE}",
    "add a column": f"ALTER TABLE {LEASE} ADD IF NOT EXISTS noise float DEFAULT random()",
}


def owned_database(server, version=None):
    server.psql("CREATE ROLE owner LOGIN; CREATE DATABASE app OWNER owner")
    db = Session(server, "app", "owner")
    db.run("CREATE EXTENSION idgen" + (f" VERSION '{version}'" if version else ""))
    return db


def run_as_owner(server, script):
    server.psql(script, "-Uowner", database="app")


@pytest.mark.parametrize("version", [None, "0.1.0"], ids=["installed", "updated"])
def test_no_script_moves_id_time_or_lets_an_id_repeat(new_server, version):
    server = new_server(clock="+0")
    db = owned_database(server, version)
    with_table(db)
    db.run("ALTER EXTENSION idgen UPDATE")
    for name, script in SCRIPTS.items():
        run_as_owner(server, script)
        server.restart("immediate")
        db = Session(server, "app")
        assert lead(db, "idgen_snowflake()") < 60 * SECOND and db.notices == [], name

    stored = with_table(db)
    run_as_owner(server, ";".join(SCRIPTS.values()).replace("gexec;", "gexec\n"))
    assert_carries_on(crash_onto_slow_clock(server, "app"), stored)


@pytest.mark.parametrize("value", [1000, 5_000_000_000_000, 2**63 - 1])
def test_a_new_database_ignores_a_value_that_is_no_plausible_time(db, value):
    db.run(set_all(value))
    assert db.one("SELECT lease_until FROM idgen_status()") is None
    assert lead(db, "idgen_snowflake()") <= SECOND * 0
    assert db.notices == []


def test_before_the_update_a_scripts_value_does_not_become_the_lease(new_server):
    server = new_server()
    db = owned_database(server, "0.2.0")
    with_table(db)
    db.run(set_all("(extract(epoch FROM now() + '1 day') * 1000)::int8"))
    server.restart()
    db = db.another()
    db.run("ALTER EXTENSION idgen UPDATE")
    assert lead(db, "idgen_snowflake()") < 60 * SECOND


@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK", "COMMIT; SELECT idgen_reset_clock()"])
def test_before_the_update_a_long_refresh_holds_up_no_snowflake(new_server, end):
    server = new_server(clock="+0")
    db = owned_database(server, "0.2.0")
    with_table(db)
    tool = db.another()
    tool.run(f"BEGIN; REFRESH MATERIALIZED VIEW {LEASE}")
    server.clock.set("+1d")
    assert lead(db, "idgen_snowflake()") <= SECOND * 0
    stored = with_table(db)
    server.clock.set("+0")
    tool.run(end)
    above = crash_onto_slow_clock(server, "app").one("SELECT idgen_snowflake()") > stored
    assert above == ("reset" not in end)


def test_a_standby_reads_past_an_unlogged_table(new_server, new_copy):
    primary = new_server()
    primary.psql(f"SELECT idgen_snowflake(); ALTER TABLE {LEASE} SET UNLOGGED")
    assert Session(new_copy(primary).start()).one("SELECT lease_until FROM idgen_status()") is None


def test_an_unlogged_table_is_refused_until_the_hint_is_followed(db):
    db.run(f"ALTER TABLE {LEASE} SET UNLOGGED")
    for call in ("idgen_snowflake()", "idgen_settled(idgen_uuidv7())"):
        error = db.error(f"SELECT {call}")
        assert error.sqlstate == "55000"
    db.another("owner").run(error.message_hint.partition("run: ")[2])
    assert db.one("SELECT idgen_snowflake() > 0")


def test_an_open_script_holds_up_no_snowflake(new_server):
    server = new_server(clock="+0")
    db = owned_database(server)
    with_table(db)
    db.another("owner").run(
        "BEGIN; ALTER SEQUENCE idgen_lease RESTART; ALTER SEQUENCE idgen_lease RENAME TO moved;"
        f"ALTER TABLE {LEASE} DISABLE TRIGGER ALL"
    )
    server.clock.set("+10")
    stored = with_table(db)
    assert crash_onto_slow_clock(server, "app").one("SELECT idgen_snowflake()") > stored


@pytest.mark.parametrize(
    "command", ["TRUNCATE {}", "DELETE FROM {}", "UPDATE {} SET until = now()"]
)
def test_emptying_the_table_is_refused(db, command):
    statement = command.format(LEASE)
    for role in ("origin", "replica"):
        db.run(f"SET session_replication_role = {role}")
        assert db.error(statement).sqlstate == "0A000"
    disabled = f"ALTER TABLE {LEASE} DISABLE TRIGGER ALL; {statement}"
    assert db.another("owner").error(disabled).sqlstate == "42501"


def test_a_table_that_a_superuser_has_emptied_gets_its_row_back(new_server):
    server = new_server(clock="-10")
    db = Session(server)
    with_table(db)
    db.run(f"ALTER TABLE {LEASE} DISABLE TRIGGER ALL; TRUNCATE {LEASE}")
    assert re.search(rf"^COPY {LEASE} .*\n2", server.client("pg_dump", "postgres"), re.M)
    server.clock.set("+0")
    db.run("BEGIN")
    seen = db.one("SELECT idgen_snowflake()")
    db.run("ROLLBACK")
    assert_carries_on(crash_onto_slow_clock(server), seen)


def test_a_table_of_another_shape_is_not_written(db):
    db.another("owner").run(f"ALTER TABLE {LEASE} ALTER clock TYPE text USING 'mine'")
    assert "has been altered" in db.error("SELECT idgen_snowflake()").message_primary
    assert db.one(f"SELECT clock FROM {LEASE}") == "mine"


def test_another_roles_table_does_not_pass_for_the_lease(new_server):
    db = owned_database(new_server(), "0.1.0")
    db.run(f"CREATE SCHEMA idgen_internal; CREATE TABLE {LEASE} AS SELECT 1::int8 a, 2::int8 b")
    assert lead(db, "idgen_snowflake()") <= SECOND * 0
    assert db.one(f"TABLE {LEASE}") == (1, 2)


def test_altering_the_database_does_not_move_id_time(db):
    await_clock(db)
    for limit in range(10, 20):
        db.server.psql(f"ALTER DATABASE {db.database} CONNECTION LIMIT {limit}")
        dated_now = "SELECT idgen_timestamp(idgen_snowflake()) <= clock_timestamp()"
        assert db.server.psql(dated_now, database=db.database) == "t"
