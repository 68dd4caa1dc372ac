"""Scripts that go over all of a database's sequences, tables or views leave the lease alone."""

import re

import pytest
from support import (
    NEAR,
    SECOND,
    Session,
    assert_carries_on,
    crash_onto_slow_clock,
    in_background,
    lead,
    with_table,
)

SEQUENCES = "SELECT format('%I.%I', schemaname, sequencename) AS name, last_value FROM pg_sequences"
TABLES = (
    "SELECT format('%I.%I', schemaname, tablename) AS name FROM pg_tables "
    "WHERE schemaname NOT IN ('pg_catalog', 'information_schema') AND tablename <> 't'"
)
VIEWS = "SELECT format('%I.%I', schemaname, matviewname) AS name FROM pg_matviews"


def over(objects, command):
    return f"SELECT format($${command}$$, name) FROM ({objects}) AS o \\gexec\n"


SCRIPTS = {
    "add": f"SELECT setval(name, last_value + 10000000) FROM ({SEQUENCES}) AS s",
    "add a sealed margin": f"SELECT setval(name, last_value + 103000) FROM ({SEQUENCES}) AS s",
    "double": f"SELECT setval(name, last_value * 2) FROM ({SEQUENCES}) AS s",
    "add too much": f"SELECT setval(name, last_value + 10000000000000) FROM ({SEQUENCES}) AS s",
    "multiply": f"SELECT setval(name, last_value * 1000000) FROM ({SEQUENCES}) AS s",
    "set to 1": f"SELECT setval(name, 1, false) FROM ({SEQUENCES}) AS s",
    "nextval": f"SELECT nextval(name) FROM ({SEQUENCES}) AS s",
    "restart": over(SEQUENCES, "ALTER SEQUENCE %s RESTART"),
    "restart with": over(SEQUENCES, "ALTER SEQUENCE %s RESTART WITH 2000000000000"),
    "unlogged": over(SEQUENCES, "ALTER SEQUENCE %s SET UNLOGGED"),
    "truncate": over(TABLES, "TRUNCATE %s RESTART IDENTITY"),
    "refresh": over(VIEWS, "REFRESH MATERIALIZED VIEW %s"),
    "refresh concurrently": over(VIEWS, "REFRESH MATERIALIZED VIEW CONCURRENTLY %s"),
    "vacuum": "VACUUM FULL idgen_internal.lease; VACUUM FREEZE idgen_internal.lease",
}


def owned_database(server, version=None):
    server.psql("CREATE ROLE owner LOGIN; CREATE DATABASE app OWNER owner")
    db = Session(server, "app", "owner")
    db.run("CREATE EXTENSION idgen" + (f" VERSION '{version}'" if version else ""))
    db.run("CREATE TABLE other (n bigserial); INSERT INTO other DEFAULT VALUES")
    return db


def run_as_owner(server, script):
    server.psql(script, "-Uowner", database="app")


@pytest.fixture
def server(new_server):
    server = new_server(clock="+0")
    server.stored = with_table(owned_database(server))
    return server


@pytest.mark.slow
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_neither_moves_id_time_nor_lets_an_id_repeat(server, name):
    if name == "unlogged" and server.installation.major < 15:
        pytest.skip("sequences can be unlogged from PostgreSQL 15")
    db = Session(server, "app")
    run_as_owner(server, SCRIPTS[name])
    assert db.one("SELECT clock_lead FROM idgen_status()") < SECOND
    assert lead(db, "idgen_snowflake()") <= SECOND * 0
    assert "the system clock has stepped back" not in db.notices

    # This time only the disk remembers, and no sequence on it is right.
    stored = with_table(db)
    run_as_owner(server, SCRIPTS[name])
    if SEQUENCES not in SCRIPTS[name]:
        run_as_owner(server, SCRIPTS["restart"])
    assert_carries_on(crash_onto_slow_clock(server, "app"), stored)


def test_scripts_run_beside_steady_writers(server):
    server.psql("DROP TABLE other", database="app")
    db = Session(server, "app")
    db.run("SET lock_timeout = '1ms'")
    ids = [server.stored]
    backwards = over(SEQUENCES + " ORDER BY sequencename DESC", "ALTER SEQUENCE %s RESTART")
    scripts = [SCRIPTS[name] for name in ("add", "restart", "refresh", "double", "vacuum")]
    scripts.append(f"BEGIN;\n{SCRIPTS['refresh']}\n{backwards}\nCOMMIT")
    with in_background(lambda: run_as_owner(server, ";\n".join(scripts * 40))) as tools:
        while not tools.done():
            ids.append(db.one("SELECT idgen_snowflake()"))
    tools.result()
    assert len(ids) > 100 and ids == sorted(set(ids))
    assert lead(db, "idgen_snowflake()") < NEAR


@pytest.mark.parametrize("version", [None, "0.1.0"])
def test_a_cut_over_copies_every_sequence_with_a_margin(new_database, new_server, version):
    """The target has made no Snowflake, and still can tell that this is no restore."""
    source, target = new_database(), Session(new_server(node=2))
    source.run("CREATE EXTENSION idgen" + (f" VERSION '{version}'" if version else ""))
    with_table(source, 1)
    for name, value in source.rows(SEQUENCES):
        target.run("SELECT setval(%s, %s)", name, value + 10_000_000)
    assert lead(target, "idgen_snowflake()") <= SECOND * 0


@pytest.mark.parametrize("how", ["", "CONCURRENTLY"])
def test_a_long_refresh_holds_up_no_snowflake(server, how):
    db, tool = Session(server, "app"), Session(server, "app", "owner")
    tool.run(f"BEGIN; REFRESH MATERIALIZED VIEW {how} idgen_internal.lease")
    server.clock.set("+10")
    stored = with_table(db)
    tool.run("COMMIT")
    assert crash_onto_slow_clock(server, "app").one("SELECT idgen_snowflake()") > stored


def test_altering_the_database_does_not_move_id_time(db):
    for limit in range(10, 20):
        db.server.psql(f"ALTER DATABASE {db.database} CONNECTION LIMIT {limit}")
        dated_now = "SELECT idgen_timestamp(idgen_snowflake()) <= clock_timestamp()"
        assert db.server.psql(dated_now, database=db.database) == "t"


def test_an_ignored_value_can_be_adopted_as_the_warning_says(server):
    db = Session(server, "app", "owner")
    hints = []
    db.connection.add_notice_handler(lambda notice: hints.append(notice.message_hint))
    # A round number, as a person would type it.
    db.run("SELECT setval('idgen_lease', 2000000000000)")
    assert lead(db, "idgen_snowflake()") <= SECOND * 0
    assert lead(db, "idgen_snowflake()") <= SECOND * 0
    assert db.notices == ["ignored a change to the Snowflake lease"]
    db.run(re.search(r"SELECT .*;", hints[0])[0])
    assert db.one("SELECT idgen_timestamp(idgen_snowflake()) > to_timestamp(2000000000)")


@pytest.mark.parametrize("then", ["", "; REFRESH MATERIALIZED VIEW idgen_internal.lease"])
def test_an_emptied_record_falls_back_on_the_sequence(server, then):
    run_as_owner(server, "REFRESH MATERIALIZED VIEW idgen_internal.lease WITH NO DATA" + then)
    db = crash_onto_slow_clock(server, "app")
    assert_carries_on(db, server.stored)
    stored = with_table(db)
    assert_carries_on(crash_onto_slow_clock(server, "app"), stored)


def test_a_refresh_that_is_rolled_back_takes_no_lease_with_it(server):
    db = Session(server, "app")
    server.clock.set("+10")
    db.run("BEGIN; REFRESH MATERIALIZED VIEW idgen_internal.lease")
    seen = db.one("SELECT idgen_snowflake()")
    db.run("ROLLBACK")
    assert crash_onto_slow_clock(server, "app").one("SELECT idgen_snowflake()") > seen


def test_a_catalog_that_was_not_updated_ignores_a_script_while_the_server_runs(new_server):
    server = new_server()
    db = owned_database(server, "0.1.0")
    with_table(db)
    server.psql(SCRIPTS["add"], database="app")
    assert lead(db, "idgen_snowflake()") <= SECOND * 0


def test_a_relation_under_the_records_name_is_not_written(new_server):
    db = owned_database(new_server(), "0.1.0")
    db.run(
        "CREATE SCHEMA idgen_internal;"
        "CREATE MATERIALIZED VIEW idgen_internal.lease AS SELECT text 'mine';"
        "ALTER EXTENSION idgen ADD MATERIALIZED VIEW idgen_internal.lease"
    )
    assert lead(db, "idgen_snowflake()") <= SECOND * 0
    assert db.one("TABLE idgen_internal.lease") == "mine"
