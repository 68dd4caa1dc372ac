"""Partition and retention plans."""

from datetime import datetime, timedelta, timezone

import pytest
from installing import PORTABLE, install_in
from support import GENERATORS, PGEDGE, SPY, run_plan

NEW_YORK = "America/New_York"


def partitioned(db, kind, name="t"):
    db.run(
        f"CREATE TABLE {name} (id {GENERATORS[kind]} PRIMARY KEY DEFAULT idgen_{kind}()) "
        "PARTITION BY RANGE (id)"
    )


def add(db, every, since, until, zone="UTC", layout="twitter"):
    arguments = f"'t', '{every}', '{since}', '{until}', '{zone}', '{layout}'"
    return run_plan(db, f"idgen_partition_plan({arguments})")


def spans(db, layout="twitter"):
    """The partitions' bounds, having checked that each begins where the last ends."""
    rows = db.rows("SELECT since, until FROM idgen_partitions('t', %s)", layout)
    keys = db.rows(
        "SELECT low, high FROM idgen_plan.partition_bounds('t') "
        "ORDER BY idgen_plan.sort_key(low)"
    )
    assert all(a[1] == b[0] for a, b in zip(keys, keys[1:]))
    return rows


def utc(*fields):
    return datetime(*fields, tzinfo=timezone.utc)


@pytest.mark.parametrize("kind", GENERATORS)
def test_months_then_retention(db, kind):
    partitioned(db, kind)
    db.run("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY'")
    assert len(add(db, "1 month", "2024-01-15Z", "2024-04-01Z")) == 3
    assert db.one("SHOW TimeZone") == "Asia/Tokyo"
    assert spans(db) == [(utc(2024, m, 1), utc(2024, m + 1, 1)) for m in (1, 2, 3)]
    assert add(db, "1 month", "2024-01-01Z", "2024-04-01Z") == []

    db.run(f"INSERT INTO t VALUES (idgen_{kind}_max('2024-01-31 23:59:59.999Z'))")
    db.run(f"INSERT INTO t VALUES (idgen_{kind}_min('2024-02-01Z'))")
    assert db.column("SELECT tableoid::regclass::text FROM t") == ["t_p20240101", "t_p20240201"]

    assert run_plan(db, "idgen_retention_plan('t', '2024-01-31 23:59:59.999999Z')") == []
    (step,) = run_plan(db, "idgen_retention_plan('t', '2024-02-01Z')")
    assert step[1] == "ALTER TABLE public.t DETACH PARTITION public.t_p20240101"
    assert db.one("SELECT count(*) FROM t_p20240101") == 1
    assert run_plan(db, "idgen_retention_plan('t', '2024-02-29Z')") == []


@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize(
    "every, since, until, zone, hours",
    [
        ("1 day", "2024-03-09 05:00Z", "2024-03-12 04:00Z", NEW_YORK, [24, 23, 24]),
        ("1 day", "2024-11-02 04:00Z", "2024-11-05 05:00Z", NEW_YORK, [24, 25, 24]),
        ("1 hour", "2024-03-10 06:00Z", "2024-03-10 09:00Z", NEW_YORK, [1] * 3),
        ("1 hour", "2024-11-03 04:10Z", "2024-11-03 08:00Z", NEW_YORK, [1] * 4),
        ("2 hours", "2024-03-10 05:00Z", "2024-03-10 10:00Z", NEW_YORK, [2, 1, 2]),
        ("90 minutes", "2024-11-03 05:45Z", "2024-11-03 08:00Z", NEW_YORK, [2.5, 1.5]),
        # Midnight did not exist on this day, and the next zone skipped a whole day.
        ("1 day", "2018-11-03 03:00Z", "2018-11-06 02:00Z", "America/Sao_Paulo", [24, 23, 24]),
        ("1 day", "2011-12-29 10:00Z", "2011-12-31 10:00Z", "Pacific/Apia", [24, 24]),
        ("1 week", "2024-01-03Z", "2024-01-09Z", "UTC", [168, 168]),
        ("3 months", "2024-02-01Z", "2024-05-01Z", "UTC", [91 * 24, 91 * 24]),
    ],
)
def test_calendar(db, kind, every, since, until, zone, hours):
    partitioned(db, kind)
    add(db, every, since, until, zone)
    assert [(end - start) / timedelta(hours=1) for start, end in spans(db)] == hours
    assert add(db, every, since, until, zone) == []


@pytest.mark.parametrize(
    "kind, layout",
    [("ulid", "twitter"), ("snowflake", "twitter")]
    + [pytest.param("snowflake", "twitter,tick=7ms", marks=pytest.mark.needs_module)],
)
def test_plans_from_two_time_zones_leave_no_gap(db, kind, layout):
    partitioned(db, kind)
    db.run("ALTER TABLE t ALTER id DROP DEFAULT")
    add(db, "1 month", "2024-02-10Z", "2024-02-11Z", "UTC", layout)
    add(db, "1 month", "2024-01-10Z", "2024-03-11Z", NEW_YORK, layout)
    edges = [utc(2024, 1, 1, 5), utc(2024, 2, 1), utc(2024, 3, 1), utc(2024, 3, 1, 5)]
    starts = [start for start, _ in spans(db, layout)]
    assert len(starts) == 4
    assert all(timedelta(0) <= e - s < timedelta(milliseconds=7) for e, s in zip(edges, starts))
    assert add(db, "1 month", "2024-01-10Z", "2024-03-11Z", NEW_YORK, layout) == []


@pytest.mark.parametrize("default", ["idgen_ulid()", "idgen_ulid()::uuid"])
def test_ulids_in_a_uuid_column(db, default):
    db.run(f"CREATE TABLE t (id uuid PRIMARY KEY DEFAULT {default}) PARTITION BY RANGE (id)")
    add(db, "1 month", "2024-01-01Z", "2024-03-01Z")
    assert spans(db) == [(utc(2024, m, 1), utc(2024, m + 1, 1)) for m in (1, 2)]
    db.run("INSERT INTO t VALUES (idgen_ulid_max('2024-01-31 23:59:59.999Z'))")
    db.run("INSERT INTO t VALUES (idgen_ulid_min('2024-02-01Z'))")
    assert db.column("SELECT tableoid::regclass::text FROM t") == ["t_p20240101", "t_p20240201"]
    assert len(run_plan(db, "idgen_retention_plan('t', '2024-02-01Z')")) == 1

    to_ulid = "idgen_migration_plan('t', 'id', 'ulid')"
    assert "no partition of public.t" in db.error(f"SELECT * FROM {to_ulid}").message_primary
    run_plan(db, "idgen_partition_plan('t', '1 month', now(), now() + '1 day')")
    run_plan(db, to_ulid)
    new = db.one("INSERT INTO t DEFAULT VALUES RETURNING id")
    assert db.column("TABLE t") == [db.one("SELECT idgen_ulid_min('2024-02-01Z')"), new]


def test_beside_partitions_made_by_other_tools(db):
    partitioned(db, "uuidv7")
    db.run(
        "CREATE TABLE t_p20240101 (taken int);"
        "CREATE TABLE february PARTITION OF t FOR VALUES "
        "FROM ('018d61f7-1800-0000-0000-000000000000') TO ('018df74f-8400-0000-0000-000000000000')"
    )
    add(db, "1 month", "2024-01-01Z", "2024-04-01Z")
    assert len(spans(db)) == 3
    db.run("CREATE TABLE rest PARTITION OF t DEFAULT")
    names = db.column("SELECT partition::text FROM idgen_partitions('t') WHERE since IS NOT NULL")
    assert names == ["t_p20240101_2", "february", "t_p20240301"]
    assert len(run_plan(db, "idgen_retention_plan('t', 'infinity')")) == 3


def test_quoted_names_as_an_owner(new_database):
    db = new_database("owner")
    table = '"a %b"."%s"";\'' + "x" * 58 + '"'
    db.run(install_in('"a %b"'))
    type = "uuid" if PORTABLE else '"a %b".ulid'
    db.run(f'CREATE TABLE {table} ("%I" {type}) PARTITION BY RANGE ("%I")')
    literal = table.replace("'", "''")
    calendar = f"\"a %b\".idgen_partition_plan('{literal}', '1 day', '2024-01-01Z', '2024-01-04Z')"
    assert len(run_plan(db, calendar)) == 3
    assert len(run_plan(db, f"\"a %b\".idgen_retention_plan('{literal}', '2024-01-03Z')")) == 2


@pytest.mark.parametrize(
    "kind, keys",
    [
        ("snowflake", "(42)"),
        ("snowflake", "(-1)"),
        ("uuidv7", "('010e8400-e29b-41d4-a716-446655440000')"),
        ("ulid", "('00000000000000000000000042')"),
        (
            "ulid",
            "('010e8400-e29b-41d4-a716-446655440000'), ('f50e8400-e29b-41d4-a716-446655440000')",
        ),
    ],
)
def test_retention_refuses_keys_with_no_time(db, kind, keys):
    partitioned(db, kind)
    db.run(
        "CREATE TABLE legacy PARTITION OF t FOR VALUES "
        f"FROM (MINVALUE) TO (idgen_{kind}_min('2024-01-01Z'));"
        f"CREATE TABLE rest PARTITION OF t DEFAULT; INSERT INTO t VALUES {keys}"
    )
    error = db.error("SELECT * FROM idgen_retention_plan('t', '2025-01-01Z')")
    assert error.message_primary == "partition public.legacy holds keys with no real time in them"
    db.run("TRUNCATE legacy")
    assert len(run_plan(db, "idgen_retention_plan('t', '2025-01-01Z')")) == 1


def test_retention_reads_no_partition_twice(db):
    partitioned(db, "uuidv7")
    add(db, "1 month", "2020-01-01Z", "2022-01-01Z")
    db.run("CREATE TABLE rest PARTITION OF t DEFAULT")
    db.run(
        "INSERT INTO t SELECT idgen_uuidv7_min(at) "
        "FROM generate_series(timestamptz '2020-01-01Z', '2021-12-31Z', '1 hour') AS at"
    )
    db = db.another()
    with db.connection.transaction():
        assert len(db.rows("SELECT * FROM idgen_retention_plan('t', '2022-01-01Z')")) == 24
        assert db.one("SELECT max(seq_scan + idx_scan) FROM pg_stat_xact_user_tables") == 1


@pytest.mark.parametrize(
    "arguments, sqlstate, words",
    [
        ("'t', '1 second', '2020-01-01Z', '2070-01-01Z'", "22023", "the limit is 10000"),
        ("'t', '0', '2020-01-01Z', '2021-01-01Z'", "22023", "cannot partition every"),
        ("'t', '-1 day', '2020-01-01Z', '2021-01-01Z'", "22023", "cannot partition every"),
        ("'t', '1 mon 1 day', '2020-01-01Z', '2021-01-01Z'", "22023", "cannot partition every"),
        ("'t', '1 day', '2020-01-01Z', 'infinity'", "22023", "cannot partition from"),
        ("'t', '1 day', '2021-01-01Z', '2020-01-01Z'", "22023", "cannot partition from"),
        ("'t', '1 day', '2020-01-01Z', '2021-01-01Z', 'Mars'", "22023", "Mars"),
        ("'t', '1 day', '2020-01-01Z', NULL", "22023", "NULL"),
        ("'t', '1 year', '2001-01-01Z', '2021-01-01Z'", "22008", "out of range"),
        ("'pg_class', '1 day', '2020-01-01Z', '2021-01-01Z'", "22023", "not partitioned"),
    ],
)
def test_bad_calendar(db, arguments, sqlstate, words):
    partitioned(db, "snowflake")
    error = db.error(f"SELECT * FROM idgen_partition_plan({arguments})")
    assert (error.sqlstate, words in error.message_primary) == (sqlstate, True)


CALLS = [
    "idgen_partitions('t'{})",
    "idgen_retention_plan('t', now(){})",
    "idgen_partition_plan('t', '1 day', now(), now(){})",
]


@pytest.mark.parametrize(
    "default, layout, same",
    [
        ("idgen_snowflake(1, 'discord')", "discord", "katsubushi"),
        ("idgen_snowflake(layout => 'discord', node => 1)", "discord", "discord"),
        ("idgen_snowflake(layout => 'pgedge'::varchar)", "pgedge", "pgedge"),
        ("idgen_snowflake(greatest(1, length(', )')), 'pgedge'::name)", "pgedge", "pgedge"),
        ("coalesce(NULL, idgen_snowflake(layout => 'pgedge'), abs(1))", "pgedge", "pgedge"),
        ("snowflake.nextval()", "pgedge", "pgedge"),
    ],
)
def test_the_layout_must_be_the_defaults(db, default, layout, same):
    partitioned(db, "snowflake")
    db.run(f"{PGEDGE}; ALTER TABLE t ALTER id SET DEFAULT {default}")
    run_plan(db, f"idgen_partition_plan('t', '1 day', now(), now() + '1 s', layout => '{same}')")
    for call in CALLS:
        wrong = call.format(", layout => 'twitter'")
        assert db.error(f"SELECT * FROM {wrong}").message_hint == f"Pass layout => '{layout}'."
    assert db.one("SELECT since <= now() AND now() < until FROM idgen_partitions('t') LIMIT 1")
    assert run_plan(db, "idgen_retention_plan('t', now() - interval '1 day')") == []


def test_a_computed_layout_is_neither_run_nor_guessed(db):
    partitioned(db, "snowflake")
    db.run("CREATE FUNCTION mine(text) RETURNS text LANGUAGE plpgsql AS 'BEGIN RAISE $$run$$; END'")
    db.run("ALTER TABLE t ALTER id SET DEFAULT idgen_snowflake(1, mine('twitter'))")
    for call in CALLS:
        assert (
            "cannot tell the layout" in db.error("SELECT * FROM " + call.format("")).message_primary
        )
        assert db.rows("SELECT * FROM " + call.format(", layout => 'twitter'")) == []
    assert run_plan(db, "idgen_migration_plan('t', 'id', 'snowflake')") == []


@pytest.mark.parametrize(
    "key, default, dated",
    [
        ("bigint", "idgen_snowflake(layout => 'discord')", "idgen_timestamp(id, 'discord')"),
        ("uuid", "idgen_ulid()", "idgen_timestamp(id::ulid)"),
    ],
)
def test_a_child_holds_what_the_key_that_it_references_does(db, key, default, dated):
    db.run(
        f"CREATE TABLE p (id {key} PRIMARY KEY DEFAULT {default});"
        f"CREATE TABLE c (n int, p {key} REFERENCES p, PRIMARY KEY (n, p));"
        f"CREATE TABLE t (id {key}, n int, FOREIGN KEY (n, id) REFERENCES c) "
        "PARTITION BY RANGE (id)"
    )
    run_plan(db, "idgen_partition_plan('t', '1 day', now() - '72 h'::interval, now() + '24 h')")
    db.run("INSERT INTO p DEFAULT VALUES; INSERT INTO c SELECT 1, id FROM p")
    db.run("INSERT INTO t SELECT p, n FROM c")
    assert (
        len(run_plan(db, "idgen_retention_plan('t', date_trunc('day', now() - '24 h'::interval))"))
        == 2
    )
    assert db.one(
        f"SELECT {dated} <@ tstzrange(since, until) FROM t "
        "JOIN idgen_partitions('t') ON partition = t.tableoid"
    )


def test_retention_does_not_guess_a_layout(db):
    db.run("CREATE TABLE t (id bigint) PARTITION BY RANGE (id)")
    add(db, "1 day", "2024-01-01Z", "2024-01-04Z", layout="discord")
    error = db.error("SELECT * FROM idgen_retention_plan('t', '2024-01-02Z')")
    assert error.sqlstate == "22023" and "layout => 'twitter'" in error.message_hint
    for layout, detached in [("discord", 1), ("twitter", 3)]:
        assert (
            len(db.rows(f"SELECT idgen_retention_plan('t', '2024-01-02Z', '{layout}')")) == detached
        )


def test_only_snowflakes_have_a_layout(db):
    partitioned(db, "uuidv7")
    for call in CALLS:
        error = db.error("SELECT * FROM " + call.format(", layout => 'js53'"))
        assert error.sqlstate == "22023" and "no effect" in error.message_primary


@pytest.mark.every_version
@pytest.mark.parametrize("identity", ["FULL", "NOTHING", "USING INDEX by_n"])
def test_new_partitions_take_the_replica_identity(db, identity):
    db.run(
        "CREATE TABLE t (id uuid NOT NULL DEFAULT idgen_uuidv7(), n int NOT NULL) "
        "PARTITION BY RANGE (id); CREATE UNIQUE INDEX ON t (id);"
        "CREATE UNIQUE INDEX by_n ON t (n, id);"
        f"ALTER TABLE t REPLICA IDENTITY {identity}; CREATE PUBLICATION p FOR TABLE t"
    )
    db.run("SELECT idgen_maintain_partitions('t', '1 day', '1 day'); INSERT INTO t (n) VALUES (1)")
    identities = db.rows(
        "SELECT relreplident, (SELECT indkey::text FROM pg_index WHERE indrelid = oid AND "
        "indisreplident) FROM pg_partition_tree('t') JOIN pg_class ON oid = relid"
    )
    assert len(identities) == 3 and len(set(identities)) == 1
    if identity != "NOTHING":
        assert db.run("UPDATE t SET n = 2").rowcount == 1


@pytest.mark.needs_superuser
def test_a_superuser_does_not_run_the_owners_code(db):
    owner = db.another("owner")
    partitioned(owner, "uuidv7")
    add(owner, "1 day", "2024-01-01Z", "2024-01-02Z")
    owner.run(f"{SPY} CREATE INDEX ON t ((id::text || spy()))")
    for call in (
        "idgen_retention_plan('t', now())",
        "idgen_partition_plan('t', '1 day', now(), now() + '1 s')",
        "idgen_maintain_partitions('t', '1 day', '1 day', '1 day')",
    ):
        assert "spy() for owner" in db.error(f"SELECT * FROM {call}").message_primary
        assert owner.rows(f"SELECT * FROM {call}")
    assert db.notices == []


def test_the_largest_plan(db):
    partitioned(db, "uuidv7")
    plan = "idgen_partition_plan('t', '1 day', '2000-01-01Z', date '2000-01-01' + 10000)"
    assert db.one(f"SELECT count(DISTINCT sql) FROM {plan}") == 10_000
