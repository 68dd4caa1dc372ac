"""Several writers, on PostgreSQL's own replication."""

import socket

import pytest
from support import GENERATORS, TABLES, Session, in_parallel

pytestmark = pytest.mark.every_version

ROWS = 10_000


def write(session, writer):
    for kind in GENERATORS:
        session.run(f"INSERT INTO t_{kind} (n) SELECT {writer} FROM generate_series(1, {ROWS})")


@pytest.mark.parametrize("binary", ["false", "true"])
def test_two_servers_write_to_each_other(new_server, installation, binary):
    sessions = {n: Session(new_server({"wal_level": "logical"}, node=n)) for n in (1, 2)}
    for n, db in sessions.items():
        # Each sends only its own rows. Before 16 that takes a partition per writer.
        for kind, type in GENERATORS.items():
            columns = f"id {type} DEFAULT idgen_{kind}(), n int"
            if installation.major >= 16:
                db.run(f"CREATE TABLE t_{kind} ({columns}, PRIMARY KEY (id))")
                continue
            db.run(f"CREATE TABLE t_{kind} ({columns}) PARTITION BY LIST (n)")
            for w in sessions:
                db.run(f"CREATE TABLE t_{kind}{w} PARTITION OF t_{kind} FOR VALUES IN ({w})")
        own = "" if installation.major >= 16 else n
        db.run("CREATE PUBLICATION own FOR TABLE " + ", ".join(f"t_{k}{own}" for k in GENERATORS))
    for n, db in sessions.items():
        origin = ", origin = none" if installation.major >= 16 else ""
        db.run(
            f"CREATE SUBSCRIPTION other CONNECTION '{sessions[3 - n].server.conninfo()}' "
            f"PUBLICATION own WITH (binary = {binary}, copy_data = false{origin})"
        )

    in_parallel(lambda n: write(sessions[n], n), sessions)
    for kind in GENERATORS:
        for db in sessions.values():
            db.wait_for(f"SELECT count(DISTINCT id) = {2 * ROWS} FROM t_{kind}")
        everything = f"SELECT * FROM t_{kind} ORDER BY id"
        assert sessions[1].rows(everything) == sessions[2].rows(everything)
    assert not any("ERROR" in db.server.log() for db in sessions.values())


@pytest.mark.parametrize("node_map", [True, False])
def test_two_primaries_after_a_bad_failover(new_server, new_copy, node_map):
    host = socket.gethostname()
    settings = {"idgen.node_map": f"{host}:5432=1, {host}:5433=2"} if node_map else {}
    primary = new_server(settings, clock="+0")
    primary.psql(TABLES)
    standby = new_copy(primary, port=5433, clock="+0").start()
    sessions = [Session(primary), Session(standby)]
    sessions[1].run("SELECT pg_promote()")

    # The worst case: both write in the same millisecond.
    for db in sessions:
        db.server.clock.set("2030-01-01 00:00:00")
    in_parallel(lambda n: write(sessions[n], n), [0, 1])

    def collisions(kind):
        primary.psql(f"CREATE TABLE other_{kind} (LIKE t_{kind})")
        rows = standby.psql(f"COPY t_{kind} TO STDOUT")
        primary.psql(f"COPY other_{kind} FROM STDIN;\n{rows}\n\\.\n")
        merge = f"INSERT INTO t_{kind} TABLE other_{kind} ON CONFLICT DO NOTHING"
        return ROWS - sessions[0].run(merge).rowcount

    assert [collisions(kind) for kind in GENERATORS] == [0, 0, 0]
