"""Re-keyed rows keep their order, get random bits, and keep their time if they can."""

import random
from datetime import datetime, timezone

import pytest
from support import run_plan

MISDATED = "SELECT id_old FROM t WHERE idgen_timestamp(id) IS DISTINCT FROM at ORDER BY id"


def rekey(db, table="t", target="uuidv7"):
    plan = run_plan(db, f"idgen_migration_plan('{table}', 'id', '{target}', 'at')")
    order = db.column(f"SELECT id_old FROM {table} ORDER BY id")
    assert order == sorted(order)
    return plan


def in_order(db, rows):
    db.run(
        "CREATE TABLE t AS SELECT id, timestamptz '2015-01-01Z' + id * interval '10 min' AS at "
        f"FROM generate_series(1, {rows}) AS id"
    )


@pytest.mark.parametrize("target", ["uuidv7", "ulid"])
def test_twin_tables_get_distinct_random_keys(db, target):
    # The first thousand rows share one time.
    in_order(db, 2000)
    db.run("UPDATE t SET at = '2015-01-01Z' WHERE id <= 1000; CREATE TABLE twin AS TABLE t")
    for table in ("t", "twin"):
        rekey(db, table, target)
    assert db.column(MISDATED) == db.notices == []
    assert db.one("SELECT count(*) FROM t JOIN twin USING (id)") == 0

    keys = [key.int for key in db.column("SELECT id::uuid FROM t ORDER BY id")]
    for group, bits in [(keys[:1000], 52), (keys[1000:], 62)]:
        assert all(400 < sum(key >> bit & 1 for key in group) < 600 for bit in range(bits))


@pytest.mark.parametrize(
    "rows, late, early",
    [(1000, [1], []), (1000, [*range(1, 301), 999], [500, 1000]), (120_000, [1, 2, 7], [9000])],
)
def test_only_stray_rows_are_misdated(db, rows, late, early):
    in_order(db, rows)
    db.run("UPDATE t SET at = current_date - 1 WHERE id = ANY (%s)", late)
    db.run("UPDATE t SET at = '2001-01-01Z' WHERE id = ANY (%s::int[])", early)
    plan = rekey(db)
    # Row 999 keeps its late time, since no row after it is in order.
    strays = sorted({*late, *early} - {999})
    assert db.column(MISDATED) == strays
    *warnings, count = db.notices
    assert count == f"{len(strays)} of the rows of public.t could not be dated from at"
    if rows == 1000:
        assert warnings[0].startswith(f"{len(strays)} row") and warnings[0] in plan[0][4]


def test_a_plan_counts_the_strays_in_a_sample_of_a_large_table(db):
    in_order(db, 50_000)
    db.run("ALTER TABLE t ALTER at TYPE timestamptz USING CASE WHEN id % 100 > 0 THEN at END")
    rekey(db)
    warning, *_, count = db.notices
    assert " rows of a sample of public.t cannot be dated" in warning
    assert count.startswith("500 of the rows")


def test_as_many_rows_as_possible_keep_their_time(db):
    for seed in range(10):
        days = random.Random(seed).choices(range(20), k=60)
        db.run("DROP TABLE IF EXISTS t")
        db.run(
            "CREATE TABLE t AS SELECT id, timestamptz '2020-01-01Z' + day * interval '24 h' AS at "
            f"FROM unnest(ARRAY{days}) WITH ORDINALITY AS days (day, id)"
        )
        rekey(db)
        longest = []
        for day in days:
            longest.append(1 + max((n for n, d in zip(longest, days) if d <= day), default=0))
        assert len(db.rows(MISDATED)) == len(days) - max(longest)


def test_a_time_without_a_zone_is_read_in_the_planners(db):
    db.run("CREATE TABLE t (id bigint, at timestamp); INSERT INTO t VALUES (-5, '2024-01-01')")
    db.run("INSERT INTO t VALUES (9223372036854775807, NULL), (NULL, NULL)")
    db.run("SET TimeZone = 'Asia/Tokyo'")
    plan = db.column(
        "SELECT sql FROM idgen_migration_plan('t', 'id', 'uuidv7', 'at') ORDER BY step"
    )
    db.run("SET TimeZone = 'UTC';" + ";".join(plan))
    expected = datetime(2023, 12, 31, 15, tzinfo=timezone.utc)
    rows = db.rows("SELECT id_old, idgen_timestamp(id) FROM t ORDER BY id")
    assert rows == [(-5, expected), (2**63 - 1, expected), (None, None)]


@pytest.mark.parametrize("planner", ["idgen_migration_plan", "idgen_online_migration_plan"])
@pytest.mark.needs_module
def test_a_concealed_key_does_not_show_the_old_one(db, planner):
    db.run("CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 1000)")
    for sql in db.column(f"SELECT sql FROM {planner}('t', 'id', 'uuidv7') ORDER BY step"):
        db.run(sql)
    assert db.column("SELECT id_old FROM t ORDER BY id") == list(range(1, 1001))
    assert db.one("SELECT bool_and(now() - idgen_timestamp(id) BETWEEN '0' AND '1 min') FROM t")

    # By chance one row is in its place, and the correlation has a standard deviation of 0.03.
    public = "idgen_conceal(id, '0123456789abcdef')::text"
    for visible in (f"substr({public}, 15)", f"substr({public}, 20)", public):
        hits, correlation = db.one(
            "SELECT count(*) FILTER (WHERE place = id_old), corr(place, id_old) FROM "
            f"(SELECT id_old, rank() OVER (ORDER BY {visible}) AS place FROM t) AS guesses"
        )
        assert hits < 15 and abs(correlation) < 0.2
