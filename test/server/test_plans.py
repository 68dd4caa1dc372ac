"""idgen_within uses the key's index and prunes partitions, with idgen off the search path."""

import pytest
from support import run_plan

pytestmark = pytest.mark.every_version

PERIODS = {
    "constant": "'[2024-02-01Z, 2024-03-01Z)'",
    "relative": "tstzrange(now() - (now() - '2024-02-01Z'), now() - (now() - '2024-03-01Z'))",
    "parameter": "$1",
    "two parameters": "tstzrange(lower($1), upper($1))",
    "costly": "tstzrange(costly(lower($1)), upper($1))",
}
# The column's type, the kind of its IDs, and how a query names it.
KEYS = {
    "uuidv7": ("uuid", "uuidv7", "id"),
    "ulid": ("hidden.ulid", "ulid", "id"),
    "ulid in uuid": ("uuid DEFAULT hidden.idgen_ulid()", "ulid", "id::hidden.ulid"),
    "snowflake": ("bigint", "snowflake", "id"),
}
COSTLY = (
    "CREATE FUNCTION costly(at timestamptz) RETURNS timestamptz STABLE LANGUAGE plpgsql "
    "AS 'BEGIN RETURN at; END'"
)
SUBQUERIES = "tstzrange((SELECT lower($1) FROM pg_am LIMIT 1), (SELECT max(upper($1)) FROM pg_am))"
FIRST_HOUR = "tstzrange(to_timestamp(0), to_timestamp(3600), '[]')"


def nodes(plan):
    yield plan
    for child in plan.get("Plans", []):
        yield from nodes(child)


@pytest.fixture(params=KEYS)
def table(request, new_database):
    db = new_database()
    type, kind, db.key = KEYS[request.param]
    db.run(f"CREATE SCHEMA hidden; CREATE EXTENSION idgen SCHEMA hidden; {COSTLY}")
    db.run(f"CREATE TABLE t (id {type} PRIMARY KEY, pad text) PARTITION BY RANGE (id)")
    run_plan(db, "hidden.idgen_partition_plan('t', '1 month', '2024-01-01Z', '2024-04-01Z')")
    db.run(
        f"INSERT INTO t SELECT hidden.idgen_{kind}_max(at), 'x' FROM generate_series("
        "timestamptz '2024-01-01Z', '2024-03-31 23:59Z', '5 minutes') AS at; ANALYZE t"
    )
    db.run("SET plan_cache_mode = force_generic_plan")
    return db


def scans(db, period, value):
    db.run(
        f"PREPARE q (tstzrange) AS SELECT * FROM t WHERE hidden.idgen_within({db.key}, {period})"
    )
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
    for period in [
        f"'{hour}'",
        f"tstzrange({since}, '2024-02-01 01:00Z')",
        "$1",
        PERIODS["costly"],
    ]:
        plan, _ = scans(table, period, hour)
        conditions = [node["Index Cond"] for node in nodes(plan) if "Index Cond" in node]
        assert len(conditions) == 1 and ">=" in conditions[0] and "<=" in conditions[0], period
        assert plan["Actual Rows"] == 12


def test_the_last_hour_prunes_every_old_partition(table):
    assert scans(table, "tstzrange(now() - interval '1 hour', NULL)", "empty")[1] == []


def test_subqueries_for_the_ends_prune_as_the_query_runs(table):
    plan, tables = scans(table, SUBQUERIES, "[2024-02-01 00:00Z, 2024-02-01 01:00Z)")
    read = {node["Relation Name"] for node in tables if node["Actual Loops"]}
    assert read - {"pg_am"} == {"t_p20240201"} and plan["Actual Rows"] == 12


def test_a_subquery_for_the_whole_range_searches_each_partitions_index(table):
    plan, tables = scans(table, "(SELECT $1)", "[2024-02-01 00:00Z, 2024-02-01 01:00Z)")
    assert sum("Index Cond" in node for node in nodes(plan)) == len(tables) == 3
    assert plan["Actual Rows"] == 12 and plan["Plan Rows"] < 200


@pytest.fixture
def ulids(db):
    """A ULID for each minute from 1970 on, in a uuid column and in a domain's."""
    db.run(
        "CREATE DOMAIN key AS uuid CHECK (VALUE IS NOT NULL);"
        "CREATE TABLE t (id uuid PRIMARY KEY, other key UNIQUE, n int);"
        "INSERT INTO t SELECT id, id, n "
        "FROM generate_series(1, 5000) AS n, idgen_ulid_at(to_timestamp(n * 60)) AS id; ANALYZE t"
    )
    return db


def explain(db, query):
    return "\n".join(db.column(f"EXPLAIN {query}"))


def test_the_cast_is_seen_through_in_other_spellings(ulids):
    ulids.run("CREATE VIEW v AS SELECT id::ulid, n FROM t; SET idgen.ordering = cluster")
    for query in [
        f"t WHERE idgen_within(other::ulid, {FIRST_HOUR})",
        f"v WHERE idgen_within(id, {FIRST_HOUR})",
        f"t WHERE idgen_within(during => {FIRST_HOUR}, id => id::ulid)",
        "t WHERE idgen_settled(id::ulid) AND id <= idgen_ulid_max(to_timestamp(3600))::uuid",
    ]:
        assert ulids.column(f"SELECT n FROM {query} ORDER BY n") == list(range(1, 61)), query
        plan = explain(ulids, f"SELECT n FROM {query}")
        assert "Index Cond" in plan and "Filter" not in plan, plan


def test_a_partial_index_on_the_condition_still_serves_it(ulids):
    condition = f"idgen_within(id::ulid, {FIRST_HOUR})"
    ulids.run(f"CREATE INDEX early ON t (n) WHERE {condition}")
    assert "early" in explain(ulids, f"SELECT n FROM t WHERE {condition} AND n = 7")


def test_a_range_from_another_table_uses_the_index(ulids):
    ulids.run(f"{COSTLY}; CREATE TABLE hours AS SELECT to_timestamp(3600) AS at; ANALYZE hours")
    for since in ["costly(at)", "(SELECT at FROM pg_am LIMIT 1)"]:
        query = (
            "SELECT count(n) FROM hours LEFT JOIN t "
            f"ON idgen_within(id::ulid, tstzrange({since}, at + interval '1 hour'))"
        )
        assert ulids.one(query) == 60
        assert "Index Cond" in explain(ulids, query)


def test_what_could_differ_the_second_time_runs_once(ulids):
    ulids.run("CREATE SEQUENCE s")
    for calls, arguments in enumerate(
        [
            "id::ulid, tstzrange(to_timestamp(nextval('s')), NULL)",
            "id::ulid, (SELECT tstzrange(to_timestamp(nextval('s')), NULL))",
            "idgen_ulid_max(to_timestamp(nextval('s'))), '(,)'",
        ],
        start=1,
    ):
        assert ulids.one(f"SELECT idgen_within({arguments}) FROM t WHERE n = 1")
        assert ulids.one("SELECT currval('s')") == calls


def test_a_subquery_that_picks_a_row_runs_once_and_still_uses_the_index(ulids):
    """Run twice, it could give the start of one range and the end of another."""
    ulids.run(f"CREATE TABLE jobs AS SELECT {FIRST_HOUR} AS during; ANALYZE jobs")
    for period in [
        "(SELECT during FROM jobs LIMIT 1)",
        "(ARRAY(TABLE jobs))[1]",
        "(SELECT during * tstzrange(NULL, clock_timestamp()) FROM jobs)",
        "tstzrange(NULL, (SELECT upper(during) FROM jobs FOR UPDATE SKIP LOCKED), '[]')",
    ]:
        query = f"SELECT n FROM t WHERE idgen_within(id::ulid, {period})"
        plan = explain(ulids, query)
        assert plan.count(" on jobs") == 1 and "Index Cond" in plan, plan
        assert sorted(ulids.column(query)) == list(range(1, 61))
    # No index can serve a range that comes from the row itself.
    own = "(SELECT during FROM jobs LIMIT 1) * tstzrange(NULL, to_timestamp(n * 60), '[]')"
    assert ulids.one(f"SELECT count(*) FROM t WHERE idgen_within(id::ulid, {own})") == 60


def test_the_total_row_of_a_grouping_set_has_no_id(ulids):
    first = "FROM t WHERE n = 1 GROUP BY ROLLUP (id::ulid) ORDER BY id::ulid"
    assert ulids.column(f"SELECT idgen_within(id::ulid, '(,)') {first}") == [True, None]
    report = (
        f"SELECT count(*) FROM t WHERE idgen_within(id::ulid, {FIRST_HOUR}) GROUP BY ROLLUP (n)"
    )
    assert "Index Cond" in explain(ulids, report)


def test_a_revoke_reaches_a_cached_plan(ulids):
    ulids.run("GRANT SELECT ON t TO reader")
    reader = ulids.another("reader")
    reader.run(f"PREPARE q AS SELECT count(*) FROM t WHERE idgen_within(id::ulid, {FIRST_HOUR})")
    assert reader.one("EXECUTE q") == 60
    ulids.run("REVOKE EXECUTE ON FUNCTION idgen_within(ulid, tstzrange) FROM PUBLIC")
    assert reader.error("EXECUTE q").sqlstate == "42501"


def test_a_volatile_subquery_runs_once_a_row_in_a_partition_too(table):
    table.run("CREATE SEQUENCE s")
    period = "(SELECT tstzrange(to_timestamp(nextval('s') + length(pad)), NULL))"
    plan, _ = scans(table, period, "empty")
    assert table.one("SELECT currval('s')") == plan["Actual Rows"]
