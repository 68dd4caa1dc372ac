"""A published table can be widened, and its subscriber misses nothing."""

import pytest
from support import Session, run_plan

pytestmark = pytest.mark.every_version

TABLES = """
    CREATE TABLE p (id serial PRIMARY KEY, n int) PARTITION BY HASH (id);
    CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE TABLE c (p int PRIMARY KEY REFERENCES p, n int, private text);
"""
WRITE = (
    "WITH new AS (INSERT INTO p (n) VALUES (1) RETURNING *) INSERT INTO c TABLE new;"
    "UPDATE p SET n = n + 1; UPDATE c SET n = n + 1"
)
PLAN = "idgen_migration_plan('p', 'id', '{}')"


def test_the_subscriber_first_and_then_the_publisher(new_server):
    source, copy = (Session(new_server({"wal_level": "logical"}, node=n)) for n in (1, 2))
    narrowed = " (p, n) WHERE (p > 0)" if source.server.installation.major >= 15 else ""
    source.run(f"{TABLES} CREATE PUBLICATION everything FOR TABLE p, c{narrowed}; {WRITE}")
    copy.run(TABLES)
    conninfo = source.server.conninfo()
    copy.run(f"CREATE SUBSCRIPTION s CONNECTION '{conninfo}' PUBLICATION everything")
    copy.wait_for("SELECT bool_and(srsubstate IN ('s', 'r')) FROM pg_subscription_rel")
    published = "SELECT * FROM pg_publication_tables ORDER BY tablename"
    before = source.rows(published)

    assert "filled by a subscription" in str(
        copy.error(f"SELECT * FROM {PLAN.format('uuidv7')}").message_detail
    )
    for db in (copy, source):
        source.run(WRITE)
        run_plan(db, PLAN.format("snowflake"))
    source.run(WRITE)

    rows = "SELECT array_agg((id, p.n, c.n) ORDER BY id)::text FROM p JOIN c ON c.p = id"
    copy.wait_for(f"SELECT ({rows}) = %s", source.one(rows))
    assert copy.one("SELECT count(*), max(id) > 1e12 FROM p") == (4, True)
    assert source.rows(published) == before
    assert "publication everything will send keys of type bigint" in source.notices


def test_a_column_that_is_not_published_may_be_rekeyed(db):
    if db.server.installation.major < 15:
        pytest.skip("column lists came with PostgreSQL 15")
    db.run("CREATE TABLE p (id serial PRIMARY KEY); CREATE TABLE c (n int, p int REFERENCES p)")
    db.run("CREATE PUBLICATION numbers FOR TABLE c (n) WHERE (p IS NULL)")
    assert "row filter" in db.error(f"SELECT * FROM {PLAN.format('uuidv7')}").message_primary
    db.run("ALTER PUBLICATION numbers SET TABLE c (n) WHERE (n > 0)")
    assert run_plan(db, PLAN.format("uuidv7"))
