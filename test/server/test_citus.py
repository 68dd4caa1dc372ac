"""A Citus coordinator and two workers. These run only where Citus is installed."""

import contextlib
import re

import pytest
from harness.server import throwaway_server
from support import GENERATORS, GUIDE, Session, copy_rows, in_parallel, needs_extension
from support import run_plan

pytestmark = pytest.mark.every_version

ROWS = 200_000
SETTINGS = {"shared_preload_libraries": "citus", "wal_level": "logical", "citus.shard_count": 8}
# No usage reports, and no connection but to the servers' own sockets.
SETTINGS |= {"citus.enable_statistics_collection": "off", "citus.node_conninfo": "sslmode=disable"}


@pytest.fixture(scope="module")
def cluster(installation):
    """Sessions on the coordinator, which has node 1, and on the workers, which have 2 and 3."""
    needs_extension(installation, "citus")
    with contextlib.ExitStack() as stack:
        sessions = []
        for node in (1, 2, 3):
            server = stack.enter_context(throwaway_server(installation, 5430 + node)).init()
            own = {"idgen.node_id": node, "citus.local_hostname": server.folder}
            server.configure(SETTINGS | own).start().psql("CREATE EXTENSION citus")
            sessions.append(Session(server))
        coordinator, *workers = sessions
        coordinator.run("SELECT citus_set_coordinator_host(%s, %s)", *address(coordinator))
        for worker in workers:
            coordinator.run("SELECT citus_add_node(%s, %s)", *address(worker))
        coordinator.run("CREATE EXTENSION idgen")
        coordinator.run("CREATE TABLE source (n int PRIMARY KEY)")
        coordinator.run("SELECT create_distributed_table('source', 'n')")
        coordinator.run(f"INSERT INTO source SELECT generate_series(1, {ROWS})")
        yield sessions


@pytest.fixture
def db(cluster):
    yield cluster[0]
    cluster[0].run("DROP TABLE IF EXISTS t")


def address(db):
    return str(db.server.folder), db.server.port


def distribute(db, type, default, by):
    db.run(f"CREATE TABLE t (id {type} DEFAULT {default}, n int, PRIMARY KEY (id, n))")
    db.run("SELECT create_distributed_table('t', %s)", by)


def assert_distinct(db, rows):
    ids = db.column("SELECT id::text FROM t")
    assert len(set(ids)) == len(ids) == rows


@pytest.mark.parametrize("by", ["id", "n"])
@pytest.mark.parametrize("kind", GENERATORS)
def test_every_way_to_write_and_a_shard_move(cluster, db, kind, by):
    distribute(db, GENERATORS[kind], f"idgen_{kind}()", by)
    db.run("INSERT INTO t (n) SELECT n FROM source")
    # Each server takes writes of its own, all at once.
    in_parallel(lambda session: copy_rows(session, range(10_000)), cluster)
    keys = [session.one("INSERT INTO t (n) VALUES (-1) RETURNING id") for session in cluster]

    shard = (
        "SELECT min(shardid) FROM citus_shards WHERE table_name = 't'::regclass AND nodeport = %s"
    )
    source, target = map(address, cluster[1:])
    db.run(
        "SELECT citus_move_shard_placement(%s, %s, %s, %s, %s)",
        *(db.one(shard, source[1]), *source, *target),
    )
    copy_rows(db, range(10_000))
    assert_distinct(db, ROWS + 40_003)
    assert [db.one("SELECT n FROM t WHERE id = %s", key) for key in keys] == [-1] * 3


def test_a_default_with_an_offset_to_the_node(db):
    distribute(db, "bigint", "idgen_snowflake(idgen_node_id() + 512)", "n")
    db.run("INSERT INTO t (n) SELECT n FROM source")
    assert_distinct(db, ROWS)
    assert sorted(db.column("SELECT DISTINCT idgen_snowflake_node(id) FROM t")) == [514, 515]


def test_the_guides_query_finds_a_shared_or_missing_node(cluster, db):
    (query,) = re.findall(r"^SELECT [^;]*run_command_on_all_nodes[^;]*;", GUIDE, re.M)
    assert db.rows(query) == []
    for node, rows in [(2, 1), (3, 0), (-1, 1), (3, 0)]:
        cluster[2].server.configure({"idgen.node_id": node}).psql("SELECT pg_reload_conf()")
        db.wait_for(f"SELECT count(*) = {rows} FROM ({query[:-1]}) AS shared")


def test_retention_of_ulids(db):
    db.run("CREATE TABLE t (id ulid, n int) PARTITION BY RANGE (id)")
    db.run("SELECT create_distributed_table('t', 'n')")
    run_plan(db, "idgen_partition_plan('t', '1 month', '2024-01-01Z', '2024-03-01Z')")
    db.run("INSERT INTO t SELECT idgen_ulid_at('2024-01-05Z'), generate_series(1, 1000)")
    assert len(run_plan(db, "idgen_retention_plan('t', '2024-02-01Z')")) == 1
    assert db.one("SELECT count(*) FROM t_p20240101") == 1000
    db.run("DROP TABLE t_p20240101")


@pytest.mark.parametrize("target", GENERATORS)
@pytest.mark.parametrize("type", ["serial", "bigserial"])
def test_a_migration_is_refused(db, type, target):
    db.run(f"CREATE TABLE t (id {type} PRIMARY KEY); SELECT create_distributed_table('t', 'id')")
    error = db.error(f"SELECT * FROM idgen_migration_plan('t', 'id', '{target}')")
    assert error.sqlstate == "0A000" and "public.t is a Citus table" in error.message_primary
