"""A migration sees every row, and at no moment does anyone else see more than before."""

import contextlib

import pytest
from psycopg.errors import InsufficientPrivilege, UndefinedTable
from support import GENERATORS, key_arguments, schema_of

TENANTS = """
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader;
CREATE TABLE p (id serial PRIMARY KEY, secret bool, at timestamptz DEFAULT now()) {};
CREATE TABLE c (p int REFERENCES p, secret bool);
INSERT INTO p (secret) SELECT n % 2 = 0 FROM generate_series(1, 20) AS n;
INSERT INTO c SELECT id, id % 3 = 0 FROM p;
CREATE POLICY anyone ON p USING (true);
CREATE POLICY discreet ON p AS RESTRICTIVE USING (NOT secret AND id IS NOT NULL);
CREATE POLICY anyone ON c USING (true);
CREATE POLICY discreet ON c AS RESTRICTIVE
    USING (NOT secret AND EXISTS (SELECT FROM p WHERE id = p));
ALTER TABLE p ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
ALTER TABLE c ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
"""
HASHED = """PARTITION BY HASH (id);
CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0);
ALTER TABLE p0 ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"""
ALL = "SELECT p.secret, c.secret, count(*) FROM p JOIN c ON c.p = p.id GROUP BY 1, 2 ORDER BY 1, 2"


def secrets_seen(session, tables):
    seen = 0
    for table in tables:
        with contextlib.suppress(UndefinedTable, InsufficientPrivilege):
            seen += session.one(f"SELECT count(*) FROM {table} WHERE secret")
    return seen


@pytest.mark.parametrize("target", GENERATORS)
@pytest.mark.parametrize("clause", ["", HASHED], ids=["plain", "hashed"])
@pytest.mark.needs_superuser
def test_each_step_committed_on_its_own(db, clause, target):
    runner, owner, reader = db.another("owner"), db.another("owner"), db.another("reader")
    runner.run(TENANTS.format(clause))
    rows, visible = db.rows(ALL), reader.rows(ALL)
    security = sorted(
        line for line in schema_of(db) if "ROW LEVEL" in line or "POLICY" in line[:14]
    )

    plan = f"SELECT sql FROM idgen_migration_plan({key_arguments('p', target, 'at')}) ORDER BY step"
    for sql in runner.column(plan):
        runner.run(sql)
        tables = db.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
        assert secrets_seen(reader, tables) + secrets_seen(owner, ["p", "p0", "c"]) == 0, sql

    assert len(rows) == 4 and db.rows(ALL) == rows
    assert len(visible) == 1 and reader.rows(ALL) == owner.rows(ALL) == visible
    assert len(security) >= 8 and set(security) < set(schema_of(db))


def test_a_hidden_key_that_is_too_large_stops_the_plan(db):
    owner = db.another("owner")
    owner.run("CREATE TABLE t AS SELECT 9000000000000000000 AS id")
    owner.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    plan = owner.column(
        "SELECT sql FROM idgen_migration_plan('t', 'id', 'snowflake') ORDER BY step"
    )
    assert "would not exceed 9000000000000000000" in owner.error(";".join(plan)).message_primary
