"""The views, indexes, checks, functions and identities that a migration has to write anew."""

import pytest
from online import call, run
from specs import type_of

WAYS = [("blocking", "uuidv7"), ("online", "ulid")]
TYPES = {"uuidv7": "uuid", "ulid": "ulid", "bigint": "bigint", "snowflake": "bigint"}
TREE = """
    CREATE TABLE t (id serial PRIMARY KEY, parent int REFERENCES t, name text, n int);
    INSERT INTO t (parent, name, n) VALUES (NULL, 'a', 1), (1, 'b', 2), (1, 'c', 3);
"""


@pytest.fixture
def owner(new_database):
    db = new_database("owner")
    db.run(f"CREATE EXTENSION idgen; {TREE}")
    return db


def migrate(db, way, target, table="t"):
    if way == "online":
        run(db, call(table, target))
    else:
        db.run(f"SELECT idgen_migrate('{table}', 'id', '{target}')")


def refusal(db, target="uuidv7", planner="migration_plan", table="t"):
    return db.error(f"SELECT * FROM idgen_{planner}('{table}', 'id', '{target}')")


# In each, the columns k and l hold keys, and x and y do not.
NULLS = [
    "SELECT id AS k, NULL::int AS x FROM t UNION ALL SELECT NULL, NULL",
    "SELECT CASE WHEN n > 1 THEN id END AS k, CASE WHEN n > 1 THEN n END AS x, NULL::int AS y, "
    "'NULL::integer' AS \"NULL::integer\" FROM t",
    "SELECT NULL::int AS k, NULL::int AS l, NULL::int AS x, NULL::bigint AS y "
    "UNION ALL SELECT NULL, NULL, NULL, NULL UNION ALL SELECT id, parent, n, NULL FROM t",
    "SELECT n AS x FROM t WHERE id IN (SELECT parent FROM t UNION SELECT NULL)",
    "SELECT k, x FROM (SELECT NULL::int AS k, NULL::int AS x) AS s UNION SELECT id, n FROM t",
    "WITH RECURSIVE r AS (SELECT id AS k, NULL::int AS l, NULL::int AS x FROM t UNION ALL "
    "SELECT id, k, n FROM r JOIN t ON parent = k) TABLE r",
    "SELECT k, NULL::int AS x FROM v0 UNION ALL SELECT NULL, 1",
    "SELECT ARRAY[id] AS ids, NULL::int[] AS xs FROM t UNION ALL SELECT NULL, NULL",
]


@pytest.mark.parametrize("way, target", WAYS)
def test_only_the_nulls_beside_a_key_change_type(owner, way, target):
    def views():
        return [
            (
                owner.one(f"SELECT count(*) FROM v{n}"),
                {c.name: type_of(owner, f"v{n}", c.name) for c in columns},
            )
            for n in range(len(NULLS))
            for columns in [owner.run(f"TABLE v{n}").description]
        ]

    for n, query in enumerate(NULLS):
        owner.run(f"CREATE VIEW v{n} AS {query}")
    new = {"k": TYPES[target], "l": TYPES[target], "ids": TYPES[target] + "[]"}
    expected = [(rows, {c: new.get(c, types[c]) for c in types}) for rows, types in views()]
    migrate(owner, way, target)
    assert views() == expected
    assert owner.column('SELECT DISTINCT "NULL::integer" FROM v1') == ["NULL::integer"]


def test_a_view_that_needs_more_than_its_nulls_is_refused(owner):
    owner.run("CREATE VIEW culprit AS SELECT id FROM t UNION SELECT NULL UNION SELECT 0")
    assert "culprit relies on the old type" in refusal(owner).message_primary
