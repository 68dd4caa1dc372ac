"""The recipes of docs/operating.md that take more than one session."""

import re
import shlex
import shutil
import subprocess

import psycopg
import pytest
from harness.process import server_account, wait_until
from support import GUIDE, Session, assert_carries_on, increasing, recipe, with_table

pytestmark = pytest.mark.every_version

PGBOUNCER = """[databases]
{database} = host={server.folder} port={server.port} user=owner
[pgbouncer]
unix_socket_dir = {server.folder}
listen_port = 6432
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
"""


def order_across_sessions(db):
    script = recipe("Order IDs across sessions").replace("shop", db.database)
    db.server.psql(script, "-Uowner", database=db.database)


def test_an_owner_can_order_ids_across_sessions(db):
    order_across_sessions(db)
    assert db.another("reader").one("SELECT ordering FROM idgen_status()") == "cluster"


@pytest.mark.parametrize("line", [0, 1], ids=["schema", "table"])
def test_a_partial_dump_carries_the_lease(db, new_server, line):
    db.run("CREATE SCHEMA app; SET search_path = app, public")
    stored = with_table(db)
    db.run("ALTER TABLE t RENAME TO orders")
    program, *options, _ = shlex.split(
        recipe("Dump a part of a database").splitlines()[line].split(">")[0]
    )
    dump = db.server.client(program, *options, db.database)

    target = Session(new_server(clock="-1h"))
    target.run(["DROP EXTENSION idgen", "CREATE SCHEMA app"][line])
    target.server.psql(dump)
    target.run("ALTER TABLE app.orders RENAME TO t; SET search_path = app, public")
    assert target.one("SELECT max(id) FROM t") == stored
    assert_carries_on(target, stored)


@pytest.mark.parametrize("layout", ["twitter", "js53, tick=1s"])
def test_adopting_a_lease(db, new_server, layout):
    call = f"idgen_snowflake(1, '{layout}')"
    stored = db.ids(call, 200)[-1]
    target = Session(new_server(clock="-1h"))
    target.run(f"CREATE TABLE invoices AS SELECT {call} AS id UNION SELECT {stored}")
    target.run(recipe("Adopt a lease").replace("twitter", layout))
    assert target.one(f"SELECT {call}") > stored


def test_a_broken_map_shows_before_the_reload(new_server):
    server = new_server()
    (check,) = re.findall(r"^SELECT .*pg_file_settings.*;", GUIDE, re.M)
    server.configure({"idgen.node_map": "db1=1, db2=1"})
    assert "idgen.node_map" in server.psql(f"LOAD 'idgen'; {check}")


def test_the_alerts_fire(new_server):
    server = new_server({"synchronous_commit": "local"}, clock="2079-01-01 00:00:00")
    server.psql("SELECT idgen_snowflake(); CREATE ROLE monitor LOGIN IN ROLE pg_monitor")
    server.clock.set("2078-01-01 00:00:00")
    server.configure({"idgen.node_id": -1, "synchronous_standby_names": "*"}).restart()
    with psycopg.connect(server.conninfo(), options="-c synchronous_commit=on") as waiter:
        waiter.pgconn.send_query(b"SELECT idgen_snowflake(1)")
        Session(server).wait_for("SELECT bool_or(wait_event = 'SyncRep') FROM pg_stat_activity")
        server.clock.set("2078-01-01 00:01:00")
        assert server.psql(recipe("Alert"), "-At", "-Umonitor").split() == ["t"] * 4
        waiter.close()


@pytest.fixture
def pooled(db):
    """Connects through PgBouncer, which hands out its two sessions in turn."""
    program = shutil.which("pgbouncer", path="/usr/sbin:/usr/bin:/usr/local/bin")
    if program is None:
        pytest.skip("pgbouncer is missing")
    order_across_sessions(db)
    settings = db.server.folder / "pgbouncer.ini"
    settings.write_text(PGBOUNCER.format(server=db.server, database=db.database))
    with subprocess.Popen([program, "-q", settings], **server_account()) as pool:
        try:
            wait_until((db.server.folder / ".s.PGSQL.6432").exists, "PgBouncer")
            address = f"{db.server.conninfo(db.database, 'owner')} port=6432"
            yield lambda: psycopg.connect(address, autocommit=True, prepare_threshold=None)
        finally:
            pool.terminate()


def test_pgbouncer_in_transaction_mode(pooled):
    def one(client, call):
        return client.execute(f"SELECT {call}").fetchone()[0]

    with pooled() as client, pooled() as other:
        with client.transaction(), other.transaction():
            mine, theirs = one(client, "idgen_snowflake()"), one(other, "idgen_snowflake()")
            assert one(client, "idgen_last_snowflake()") == mine
        assert {one(client, "idgen_last_snowflake()") for _ in range(2)} == {mine, theirs}
        assert increasing([one(client, "idgen_ulid()") for _ in range(1000)])
