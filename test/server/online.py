"""Steps that the tests of online migrations share."""

import json
import re

from psycopg.sql import quote
from support import key_arguments

FAMILY = """
    CREATE TABLE parent (id serial PRIMARY KEY, n int, at timestamptz DEFAULT clock_timestamp());
    CREATE TABLE child (
        parent int REFERENCES parent ON UPDATE CASCADE DEFERRABLE INITIALLY DEFERRED, n int);
    CREATE INDEX ON child (parent);
    INSERT INTO parent (n) SELECT generate_series(1, 300);
    INSERT INTO child SELECT id, n FROM parent
"""
LINKED = "SELECT count(*) FILTER (WHERE p.n = c.n) FROM child c JOIN parent p ON id = parent"
WRITE = (
    "WITH p AS (INSERT INTO parent (n) VALUES (0) RETURNING id) "
    "INSERT INTO child (parent, n) SELECT id, 0 FROM p"
)


def call(table, target, created_at=None, home="public"):
    return f"{home}.idgen_online_migration_plan({key_arguments(table, target, created_at)})"


def call_with(spec, planner="migration"):
    return f"idgen_online_{planner}_plan({quote(json.dumps(spec))}::jsonb)"


def steps(db, plan, where="true"):
    return db.column(f"SELECT sql FROM {plan} WHERE {where} ORDER BY step")


def run(db, plan, where="true"):
    for sql in steps(db, plan, where):
        db.run(sql)


def is_wait(sql):
    return "waiting for the snapshot of" in sql


def tag_of(db):
    return db.one("SELECT proname FROM pg_proc WHERE proname ~ '^idgen_[0-9a-f]{6}$'")


def prepare(db, plan):
    run(db, plan, "phase = 'prepare'")


def undo(db, table, home="public"):
    run(db, f"{home}.idgen_online_undo_plan('{table}', 'id')")


def in_any_column_order(dump):
    """The statements of a dump, with the columns of each table and statistics object sorted."""
    text = re.sub(
        r"(?m)(?<=^CREATE STATISTICS )(.* ON )(.*)(?= FROM)",
        lambda match: match[1] + ", ".join(sorted(match[2].split(", "))),
        "\n".join(dump),
    )
    statements = re.sub(r"(?m),$", "", text).split(";\n")
    return sorted(
        "\n".join(sorted(s.splitlines())) if s.startswith("CREATE TABLE") else s for s in statements
    )
