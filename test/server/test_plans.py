"""idgen_within uses the key's index and prunes partitions, with idgen off the search path."""

import pytest
from support import GENERATORS, run_plan

PERIODS = {
    "constant": "'[2024-02-01Z, 2024-03-01Z)'",
    "relative": "tstzrange(now() - (now() - '2024-02-01Z'), now() - (now() - '2024-03-01Z'))",
    "parameter": "$1",
    "two parameters": "tstzrange(lower($1), upper($1))",
}


def nodes(plan):
    yield plan
    for child in plan.get("Plans", []):
        yield from nodes(child)


@pytest.fixture(params=GENERATORS)
def table(request, new_database):
    kind = request.param
    db = new_database()
    db.run("CREATE SCHEMA hidden; CREATE EXTENSION idgen SCHEMA hidden")
    type = "hidden.ulid" if kind == "ulid" else GENERATORS[kind]
    db.run(f"CREATE TABLE t (id {type} PRIMARY KEY, pad text) PARTITION BY RANGE (id)")
    run_plan(db, "hidden.idgen_partition_plan('t', '1 month', '2024-01-01Z', '2024-04-01Z')")
    db.run(
        f"INSERT INTO t SELECT hidden.idgen_{kind}_max(at), 'x' FROM generate_series("
        "timestamptz '2024-01-01Z', '2024-03-31 23:59Z', '5 minutes') AS at; ANALYZE t"
    )
    db.run("SET plan_cache_mode = force_generic_plan")
    return db


def scans(db, period, value):
    db.run(f"PREPARE q (tstzrange) AS SELECT * FROM t WHERE hidden.idgen_within(id, {period})")
    plan = db.one(f"EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE q('{value}')")[0]["Plan"]
    db.run("DEALLOCATE q")
    return plan, [node for node in nodes(plan) if "Relation Name" in node]


def test_one_month_is_one_partition(table):
    for period in PERIODS.values():
        plan, tables = scans(table, period, "[2024-02-01Z, 2024-03-01Z)")
        assert [node["Relation Name"] for node in tables] == ["t_p20240201"], period
        assert plan["Actual Rows"] == 29 * 288


def test_the_version_test_does_not_spoil_the_estimate(table):
    plan, _ = scans(table, PERIODS["constant"], "empty")
    assert plan["Plan Rows"] == pytest.approx(plan["Actual Rows"], rel=0.05)


def test_one_hour_uses_the_index(table):
    hour = "[2024-02-01 00:00Z, 2024-02-01 01:00Z)"
    since = "now() - (now() - '2024-02-01Z')"
    for period in [f"'{hour}'", f"tstzrange({since}, '2024-02-01 01:00Z')", "$1"]:
        plan, _ = scans(table, period, hour)
        conditions = [node["Index Cond"] for node in nodes(plan) if "Index Cond" in node]
        assert len(conditions) == 1 and ">=" in conditions[0] and "<=" in conditions[0], period
        assert plan["Actual Rows"] == 12


def test_the_last_hour_prunes_every_old_partition(table):
    assert scans(table, "tstzrange(now() - interval '1 hour', NULL)", "empty")[1] == []
