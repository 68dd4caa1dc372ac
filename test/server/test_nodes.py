"""Where a server's node comes from, and what keeps those apart that have the same one."""

import re
import socket
from pathlib import Path

import psycopg
import pytest
from harness.process import wait_until
from support import SECOND, Session, force_parallel, in_parallel, lead

HOST = socket.gethostname()
STATUS = "SELECT node, node_source FROM idgen_status()"


def test_the_hint_works_from_a_new_connection(new_server):
    server = new_server(node=None)
    db = Session(server)
    assert db.one("SELECT * FROM idgen_status()")[:3] == (None, None, "backend")
    error = db.error("SELECT idgen_snowflake()")
    assert error.sqlstate == "55000"

    fresh = Session(server)
    load, choose, reload = re.findall(r"(?:LOAD|ALTER|SELECT) [^;]*", error.message_hint)
    fresh.run(load)
    # Pasted unchanged into each of several servers, it must not give them all one node.
    assert fresh.error(choose).sqlstate == "22023"
    fresh.run(choose.replace("= N", "= 1"))
    fresh.run(reload)
    db.wait_for("SELECT node IS NOT NULL FROM idgen_status()")
    assert db.one(STATUS) == (1, "idgen.node_id")
    assert Session(server).one("SELECT idgen_snowflake_node(idgen_snowflake())") == 1

    fresh.run("ALTER SYSTEM SET idgen.node_id = 1024")
    fresh.run("SELECT pg_reload_conf()")
    db.wait_for("SELECT idgen_node_id() = 1024")
    assert db.error("SELECT idgen_snowflake()").sqlstate == "22023"


@pytest.mark.parametrize("setting", ["idgen.node_id = 7", "idgen.node_map = 'a=7'"])
def test_a_node_comes_from_the_configuration_only(db, setting):
    db.run("SELECT idgen_node_id()")
    assert db.error(f"SET {setting}").sqlstate == "55P02"
    assert db.error(f"ALTER DATABASE {db.database} SET {setting}").sqlstate == "55P02"
    # Before the library is loaded the server takes any name, but the value never counts.
    early = db.another()
    early.run(f"SET {setting}")
    assert early.one("SELECT idgen_node_id()") == 1


def test_the_map_wins_and_follows_reloads(new_server):
    server = new_server({"idgen.node_map": f"elsewhere=2, {HOST.upper()}=3"})
    db = Session(server)
    assert db.one(STATUS) == (3, "idgen.node_map")

    def reload(node_map):
        server.configure({"idgen.node_map": node_map}).psql("SELECT pg_reload_conf()")
        wait_until(lambda: db.one("SHOW idgen.node_map") == node_map, "the reload")

    reload(f"{HOST}:{server.port}=4, {HOST}=3, {HOST}:1=5")
    assert db.one("SELECT idgen_node_id()") == 4
    reload("elsewhere=2")
    error = db.error("SELECT idgen_snowflake()")
    assert error.sqlstate == "55000"
    assert HOST in error.message_detail
    assert db.one(STATUS) == (None, "idgen.node_map")
    assert "second server" in db.error("ALTER SYSTEM SET idgen.node_map = 'a=1,b=1'").message_detail


def test_one_map_serves_pods_that_come_and_go(installation, new_server):
    node_map = "orders-db-*=100, orders-db-9=7, other-*=110, other-1*=200"
    server = new_server({"idgen.node_map": node_map})
    server.preload(installation.shared_library(Path(__file__).with_name("host_name.cpp")))

    def pod(name):
        server.variables["HOST_NAME"] = name
        server.restart()
        return Session(server)

    for name, node in [("orders-db-0", 100), ("orders-db-3", 103), ("orders-db-9", 7)]:
        assert pod(name).one("SELECT idgen_snowflake_node(idgen_snowflake())") == node
    for name, reason in [("orders-db-10", "numbers 0 to 9"), ("other-12", "second pattern")]:
        db = pod(name)
        error = db.error("SELECT idgen_snowflake()")
        assert error.sqlstate == "55000"
        assert name in error.message_detail and reason in error.message_detail
        assert db.one(STATUS) == (None, "idgen.node_map")


@pytest.mark.parametrize("preload", ["", "idgen"])
def test_a_broken_map_does_not_fall_back_to_node_id(new_server, preload):
    server = new_server({"idgen.node_map": f"{HOST} 3", "shared_preload_libraries": preload})
    db = Session(server)
    assert db.error("SELECT idgen_snowflake()").sqlstate == "22023"
    db.run(f"SET {force_parallel(server)} = on")
    assert db.one("SELECT idgen_uuid_version(idgen_uuidv7())") == 7


def test_a_client_cannot_hide_the_map(new_server):
    server = new_server({"idgen.node_map": f"{HOST}=7"})
    with psycopg.connect(server.conninfo(), options="-c idgen.node_map=") as client:
        with pytest.raises(psycopg.errors.ObjectNotInPrerequisiteState, match="outside"):
            client.execute("SELECT idgen_node_id()")
    assert Session(server).one("SELECT idgen_node_id()") == 7


KEYS = (
    "CREATE TABLE t (id bigint PRIMARY KEY DEFAULT idgen_snowflake(), "
    "long_tick bigint DEFAULT idgen_snowflake(1, 'twitter, sequence=15, node=7, tick=10ms'))"
)


def fill_at_once(sessions, rows=300_000):
    """The IDs that each session made."""
    insert = f"INSERT INTO t SELECT FROM generate_series(1, {rows}) RETURNING id, long_tick"
    return in_parallel(lambda db: {id for row in db.rows(insert) for id in row}, sessions)


@pytest.mark.every_version
def test_a_promoted_standby_and_its_old_primary_both_write(new_server, new_copy):
    old = Session(new_server())
    old.run(KEYS)
    for rows in (300_000, 50_000):
        new = Session(new_copy(old.server).start())
        new.run("SELECT pg_promote()")
        ours, theirs = fill_at_once([old, new], rows)
        assert len(ours) == len(theirs) == 2 * rows and not ours & theirs
        old = new


def test_only_a_node_from_the_map_has_every_sequence_number(new_server):
    server = new_server({"idgen.node_map": f"{HOST}=1"})
    db = Session(server)

    def numbers(node="idgen_node_id()"):
        layout = "'js53, sequence=2'"
        call = f"idgen_snowflake_sequence(idgen_snowflake({node}, {layout}), {layout})"
        return set(db.ids(call, 200))

    assert numbers("2") == {0, 1} and numbers() == {0, 1, 2, 3}
    server.configure({"idgen.node_map": ""}).psql("SELECT pg_reload_conf()")
    db.wait_for("SELECT node_source = 'idgen.node_id' FROM idgen_status()")
    assert numbers() == {0, 1}


@pytest.fixture
def two_databases(new_server):
    server = new_server()
    server.psql(KEYS)
    server.psql("CREATE DATABASE other TEMPLATE postgres", database="template1")
    return Session(server), Session(server, "other")


@pytest.mark.parametrize("ahead", ["-1 s", "20 s", "1 year"])
def test_two_databases_of_one_server(two_databases, ahead):
    until = two_databases[0].one(f"SELECT now() + '{ahead}'")
    for db in two_databases:
        db.run("SELECT idgen_adopt_lease(%s)", until)
    ours, theirs = fill_at_once(two_databases, 300_000 if ahead == "-1 s" else 20_000)
    assert len(ours) == len(theirs) and not ours & theirs


def test_a_new_servers_first_snowflake_is_not_ahead(two_databases):
    assert all(lead(db, "idgen_snowflake()") <= 0 * SECOND for db in two_databases)


def test_one_databases_lease_is_not_the_others(two_databases):
    ahead, other = two_databases
    for adopted in (10 * SECOND, 3600 * SECOND):
        ahead.run("SELECT idgen_adopt_lease(now() + %s)", adopted)
        assert lead(ahead, "idgen_snowflake()") > adopted * 0.7
        assert lead(other, "idgen_snowflake()") <= 0 * SECOND


@pytest.mark.every_version
@pytest.mark.parametrize("crash", ["restart", "kill -9"])
def test_what_one_database_borrowed_stays_taken_after_a_start(two_databases, crash):
    one, other = two_databases
    call = "idgen_snowflake(1, 'js53, sequence=2')"
    borrowed = one.ids(call, 4000)
    one.server.restart() if crash == "restart" else one.server.kill_backend(other.pid)
    assert Session(one.server, "other").ids(call)[0] > max(borrowed)
