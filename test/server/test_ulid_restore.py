"""The comparisons of ulid that a dump cannot spell, and what the guide says to do about them."""

import re

import pytest
from harness.process import ROOT, run
from support import GUIDE, restore

pytestmark = pytest.mark.every_version

HEADING = "Keep `ulid` comparisons restorable"
SECTION = GUIDE.partition(f"## {HEADING}")[2].partition("\n## ")[0]
SPELLINGS = re.findall(r"(?m)^\| `(.*)` \| `(.*)` \|$", SECTION)
FINDER = (ROOT / re.search(r"`psql -f (\S+)`", SECTION)[1]).read_text()
(RESCUE,) = re.findall(r"(?m)^(sed .*) app.sql", SECTION)
TABLES = """
CREATE TABLE t AS SELECT a, n FROM unnest(ARRAY[idgen_ulid(), idgen_ulid(), NULL]) AS a,
                                   generate_series(1, 2) AS n;
CREATE TABLE u AS SELECT a, a AS b, n AS m FROM t WHERE n = 1 OR a = (SELECT min(a) FROM t);
CREATE TABLE pairs AS SELECT t.a, n, b, m FROM t, u;
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
CREATE VIEW sound AS
    SELECT greatest(t.a, b), t IS DISTINCT FROM t AS whole, n IS DISTINCT FROM m AS other,
           CASE n WHEN m THEN t.a = b END, (n, t.a) = (m, b) AS equal, t.a NOT IN (b, u.a) AS listed
    FROM t JOIN u ON t.a = u.a JOIN (SELECT 1 AS n) AS one USING (n)
    WHERE (n, m) IN (SELECT n, m FROM pairs WHERE a = b) AND b IN (SELECT a FROM t)
"""
# Each kind of object that stores an expression, by how the finder names it.
HOLDERS = {
    "trigger x": "CREATE TRIGGER x BEFORE UPDATE ON pairs FOR EACH ROW WHEN ({new}) "
    "EXECUTE FUNCTION nothing()",
    "constraint x": "CREATE TABLE c (a ulid, b ulid, CONSTRAINT x CHECK ({it}))",
    "default value": "CREATE TABLE g (a ulid, b ulid, x bool GENERATED ALWAYS AS ({it}) STORED)",
    "policy x": "CREATE POLICY x ON pairs USING ({it})",
    "function x": "CREATE FUNCTION x(a ulid, b ulid) RETURNS bool RETURN {it}",
    "function y": "CREATE FUNCTION y(x bool DEFAULT {new_ids}) RETURNS bool RETURN x",
    "type d": "CREATE DOMAIN d AS bool DEFAULT ({new_ids})",
    "statistics object": "CREATE STATISTICS x ON ({it}) FROM pairs",
    "index x": "CREATE INDEX x ON pairs (n) WHERE {it}",
    "table p": "CREATE TABLE p (a ulid, b ulid) PARTITION BY LIST (({it}))",
}


def query(spelling):
    if " JOIN " in spelling:
        return f"SELECT n, m FROM {spelling}"
    if "FROM u" in spelling:
        return f"SELECT n, a FROM t WHERE {spelling}"
    return f"SELECT {spelling} FROM pairs"


def create_all(db, side):
    """`side` is the column of the guide's table."""
    db.run(TABLES)
    for n, pair in enumerate(SPELLINGS):
        db.run(f"CREATE VIEW v{n} AS {query(pair[side])}")
    it = SPELLINGS[0][side]
    new, new_ids = (re.sub(r"\b[ab]\b", id, it) for id in (r"NEW.\g<0>", "idgen_ulid()"))
    for statement in HOLDERS.values():
        db.run(statement.format(it=it, new=new, new_ids=new_ids))


def test_the_query_finds_just_what_fails_to_restore(db, new_database):
    create_all(db, 0)
    db.run(
        "CREATE DOMAIN key AS ulid CHECK (VALUE IS NOT NULL);"
        "CREATE VIEW v6 AS SELECT CASE a::key WHEN b THEN 1 END FROM pairs;"
        "CREATE VIEW v7 AS SELECT ((SELECT 1), a) IN (SELECT m, b FROM u) FROM t"
    )
    expected = [*HOLDERS, *(f"rule _RETURN on view v{n}" for n in range(8))]
    found = db.column(FINDER)
    assert len(found) == len(expected)
    assert all(any(line.startswith(name) for line in found) for name in expected), found

    dump = db.server.client("pg_dump", db.database)
    target = new_database()
    log = len(db.server.log())
    db.server.client("psql", "-Xq", target.database, input=dump)
    assert db.server.log()[log:].count("ERROR:  operator does not exist: public.") == len(found)
    assert target.column("SELECT viewname FROM pg_views WHERE schemaname = 'public'") == ["sound"]

    target = new_database()
    db.server.psql(run(["sh", "-c", RESCUE], input=dump), database=target.database)
    assert sorted(target.column(FINDER)) == sorted(found)


@pytest.mark.parametrize("format", ["plain", "custom"])
def test_the_other_spellings_restore_and_mean_the_same(db, new_database, format):
    create_all(db, 1)
    assert db.column(FINDER) == []
    target = new_database()
    restore(db, target, format, "postgres")
    for n, (before, _) in enumerate(SPELLINGS):
        rows = sorted(db.rows(query(before)), key=str)
        assert len(set(rows)) > 1 and sorted(target.rows(f"TABLE v{n}"), key=str) == rows, before
