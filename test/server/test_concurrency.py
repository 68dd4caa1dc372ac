"""Many sessions and workers at once."""

import re

import pytest
from support import GENERATORS, Session, in_parallel, increasing


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind, ordering",
    [(kind, "backend") for kind in GENERATORS] + [("uuidv7", "cluster"), ("ulid", "cluster")],
)
def test_eight_clients_make_two_million_ids(db, kind, ordering):
    db.run(f"CREATE UNLOGGED TABLE made (client int, n int, id {GENERATORS[kind]})")

    def client(number):
        session = db.another()
        session.run(f"SET idgen.ordering = {ordering}")
        session.run(f"INSERT INTO made SELECT {number}, generate_series(1, 250000), idgen_{kind}()")

    in_parallel(client, range(8))
    db.run("SET work_mem = '256MB'")
    assert db.one("SELECT count(*), count(DISTINCT id) FROM made") == (2_000_000, 2_000_000)
    steps_back = """SELECT count(*) FROM (
        SELECT id <= lag(id) OVER (PARTITION BY client ORDER BY n) AS back FROM made) s
        WHERE back"""
    assert db.one(steps_back) == 0


@pytest.mark.parametrize("call", ["idgen_uuidv7()", "idgen_ulid()", "idgen_snowflake()"])
def test_order_across_sessions(db, call):
    sessions = [db.another() for _ in range(4)]
    for session in sessions:
        session.run("SET idgen.ordering = cluster")
    # A burst takes the stream ahead of the clock, so the clock alone cannot keep the order.
    burst = f'SELECT max(id::text COLLATE "C") FROM (SELECT {call} AS id FROM {{}}) s'
    ids = []
    for session in sessions * 5:
        ids.append(session.one(f"SELECT {call}::text"))
        ids.append(session.one(burst.format("generate_series(1, 50000)")))
    assert increasing(ids)


def test_two_tables_on_one_node_share_no_snowflake(db):
    def fill(table):
        session = db.another()
        session.run(f"CREATE TABLE {table} (id bigint PRIMARY KEY DEFAULT idgen_snowflake(1))")
        session.run(f"INSERT INTO {table} SELECT FROM generate_series(1, 100000)")

    in_parallel(fill, "ab")
    assert db.one("SELECT count(*) FROM (TABLE a UNION TABLE b) s") == 200_000


@pytest.mark.parametrize("preload", ["", "idgen"])
def test_no_random_bytes_are_shared(new_server, preload):
    server = new_server({"shared_preload_libraries": preload})
    db = Session(server)
    db.run("CREATE TABLE source WITH (parallel_workers = 3) AS SELECT generate_series(1, 60000)")
    ids = [id for _ in range(6) for id in Session(server).ids("idgen_uuidv4()", 3000)]

    # The leader's pool is part used when its workers start.
    ids += db.ids("idgen_uuidv4()", 3)
    db.run("SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0")
    query = "SELECT idgen_uuidv4(), idgen_uuidv7(), idgen_ulid() FROM source"
    plan = "\n".join(db.column(f"EXPLAIN (ANALYZE, VERBOSE) {query}"))
    assert re.search(r"Workers Launched: [1-9]", plan)
    assert re.search(r"Parallel Seq Scan.*\n.*idgen_uuidv4", plan)
    rows = db.rows(query)
    ids += [row[0] for row in rows]

    words = [id.bytes[:6] + id.bytes[7:8] for id in ids] + [id.bytes[9:] for id in ids]
    words += [row[1].bytes[9:] for row in rows]
    assert len(set(words)) == len(words)
    assert len({row[2] for row in rows}) == len(rows)
