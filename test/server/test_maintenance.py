"""idgen_maintain_partitions, called by hand and by pg_cron."""

import re

import pytest
from harness.process import ROOT, wait_until
from support import GENERATORS, WAITING, Session, held_up, in_parallel, needs_extension
from support import in_background, run_plan

MAINTAIN = "SELECT * FROM idgen_maintain_partitions('events', '1 day', {})"
SPAN = (
    "SELECT extract(day FROM now() - min(since)), extract(day FROM max(until) - now()) "
    "FROM idgen_partitions('events')"
)


def events(db, kind="uuidv7", days=10):
    db.run(
        f"CREATE TABLE events (id {GENERATORS[kind]} PRIMARY KEY DEFAULT idgen_{kind}()) "
        "PARTITION BY RANGE (id)"
    )
    past = f"now() - interval '{days} days', now() - interval '1 day'"
    run_plan(db, f"idgen_partition_plan('events', '1 day', {past})")


@pytest.mark.parametrize("kind", GENERATORS)
def test_it_creates_and_detaches(db, kind):
    db = db.another("owner")
    # In one transaction, so that midnight cannot pass.
    db.run("BEGIN")
    events(db, kind)
    steps = db.rows(MAINTAIN.format("'2 days'"))
    assert [step[0] for step in steps] == [1, 2, 3] and db.one(SPAN) == (10, 2)
    db.run("INSERT INTO events DEFAULT VALUES")

    call = MAINTAIN.format("'3 days', keep => '8 days'")
    assert [step[1].split()[0] for step in db.rows(call)] == ["CREATE", "ALTER", "ALTER"]
    assert db.one(SPAN) == (8, 3) and db.rows(call) == []


def test_a_time_zone_and_a_layout(db):
    db.run("CREATE TABLE events (id bigint) PARTITION BY RANGE (id)")
    db.run(MAINTAIN.format("'1 day', time_zone => 'Asia/Tokyo', layout => 'discord'"))
    assert db.one("SHOW TimeZone") == "UTC"
    hours = "SELECT extract(hour FROM since) FROM idgen_partitions('events', 'discord')"
    assert db.column(hours) == [15, 15]


@pytest.mark.parametrize("arguments", ["'-1 day'", "'1 day', '-1 day'", "NULL", "'100 years'"])
def test_bad_arguments(db, arguments):
    events(db)
    assert db.error(MAINTAIN.format(arguments)).sqlstate == "22023"


def test_no_time_ahead_is_today(db):
    events(db)
    db.run("BEGIN;" + MAINTAIN.format("'0 days'"))
    assert db.one(SPAN) == (10, 0)
    db.run("INSERT INTO events VALUES (idgen_uuidv7_max(now()))")


def test_a_partition_of_serial_keys_stays(db):
    db.run("BEGIN")
    events(db, "snowflake")
    db.run(
        "CREATE TABLE legacy PARTITION OF events FOR VALUES FROM (MINVALUE) TO (1000);"
        "INSERT INTO events VALUES (42)"
    )
    steps = db.rows(MAINTAIN.format("'2 days', '8 days'"))
    assert [(step[0], step[1].split()[0]) for step in steps] == [
        *enumerate(["CREATE"] * 3 + ["ALTER"] * 2, 1)
    ]
    assert db.notices == [
        "partition public.legacy holds keys with no real time in them, so it stays"
    ]
    assert db.column("TABLE events") == [42]


REFERENCE = "CREATE TABLE notes (event bigint REFERENCES events);"
OLD_ROW = "INSERT INTO events VALUES (idgen_snowflake_min(now() - interval '10 days'));"
SLOW = (
    "CREATE FUNCTION slow() RETURNS event_trigger LANGUAGE plpgsql "
    "AS 'BEGIN PERFORM pg_sleep(60); END';"
    "CREATE EVENT TRIGGER slow ON ddl_command_end WHEN TAG IN ('ALTER TABLE') "
    "EXECUTE FUNCTION slow();"
)


@pytest.mark.parametrize(
    "setup, holding, warning",
    [
        ("ALTER TABLE events ALTER id DROP DEFAULT", "", "cannot tell the layout"),
        (f"{REFERENCE} {OLD_ROW} INSERT INTO notes TABLE events", "", "violates foreign key"),
        (f"{REFERENCE} SET lock_timeout = 300", "TABLE notes", "could not lock public.notes"),
        (f"{REFERENCE} SET statement_timeout = 2000", "TABLE notes", "statement timeout"),
        (f"{SLOW} SET statement_timeout = 2000", "", "statement timeout"),
    ],
)
@pytest.mark.needs_superuser
def test_partitions_are_created_whatever_stops_retention(db, setup, holding, warning):
    events(db, "snowflake")
    db.run(setup)
    holder = db.another()
    holder.run(f"BEGIN; {holding}")
    assert len(db.rows(MAINTAIN.format("'2 days', '5 days'"))) >= 3
    assert warning in db.notices[0]
    assert db.one(SPAN) in [(10, 2), (11, 2)]
    db.run("INSERT INTO events VALUES (idgen_snowflake())")


@pytest.mark.needs_superuser
def test_a_cancel_still_cancels(db):
    events(db)
    db.run(SLOW)
    keeper = db.another()
    with in_background(lambda: keeper.error(MAINTAIN.format("'2 days', '5 days'"))) as error:
        db.wait_for(
            "SELECT wait_event = 'PgSleep' FROM pg_stat_activity WHERE pid = %s", keeper.pid
        )
        db.run("SELECT pg_cancel_backend(%s)", keeper.pid)
    assert error.result().sqlstate == "57014"


@pytest.mark.every_version
@pytest.mark.parametrize("first", ["lines", "events"])
def test_retention_on_a_child_and_its_parent(db, first):
    db = db.another("owner")
    events(db)
    db.run(
        "CREATE TABLE users (id int PRIMARY KEY); CREATE TABLE lines ("
        "event uuid REFERENCES events, by int REFERENCES users) PARTITION BY RANGE (event)"
    )
    run_plan(db, "idgen_partition_plan('lines', '1 day', now() - interval '10 days', now())")
    db.run("INSERT INTO events SELECT idgen_uuidv7_max(now() - interval '9 days')")
    db.run("INSERT INTO lines (event) TABLE events")
    # If the parent comes first, its partition has to wait for the next call.
    for table in [first, "lines", "events"]:
        db.run(f"SELECT idgen_maintain_partitions('{table}', '1 day', '1 day', '5 days')")
    assert sum(notice.startswith("skipped") for notice in db.notices) == (first == "events")
    assert db.rows("TABLE events") == db.rows("TABLE lines") == []
    assert db.column(
        "SELECT DISTINCT confrelid::regclass::text FROM pg_constraint JOIN pg_class AS t "
        "ON t.oid = conrelid WHERE contype = 'f' AND relkind = 'r' AND NOT relispartition"
    ) == ["users"]


def test_several_at_once(db):
    events(db)
    call = MAINTAIN.format("'20 days', '5 days'")
    runs = in_parallel(lambda _: db.another().rows(call), range(4))
    steps = [step[1] for ran in runs for step in ran]
    assert len(set(steps)) == len(steps) >= 26


def test_it_makes_way_for_a_writer(db):
    events(db)
    db.run("CREATE TABLE users (id int PRIMARY KEY)")
    db.run("ALTER TABLE events ADD by int REFERENCES users")
    keeper = db.another()
    maintain = MAINTAIN.format("'1 day', '5 days'")
    with held_up(db, "INSERT INTO users VALUES (1)", lambda: keeper.rows(maintain)) as steps:
        db.wait_for(WAITING, keeper.pid)
        db.run("INSERT INTO events VALUES (idgen_uuidv7_max(now() - interval '2 days'), 1)")
    assert steps.result()


def test_no_writer_queues_for_long_behind_it(db):
    """A migration's waits grow for as long as a reader is in the way, and its third is 4.5 s."""
    events(db)
    keeper, writer = db.another(), db.another()
    writer.run("SET lock_timeout = '3s'")
    with held_up(db, "TABLE events", lambda: keeper.rows(MAINTAIN.format("'1 day'"))) as steps:

        def write():
            writer.run("INSERT INTO events VALUES (idgen_uuidv7_max(now() - interval '2 days'))")
            return "waiting to lock public.events" in keeper.notices

        wait_until(write, "the notice")
    assert steps.result()


@pytest.mark.needs_superuser
def test_no_writer_queues_for_long_behind_a_table_that_it_may_not_lock(db):
    keeper, writer = db.another("owner"), db.another()
    events(keeper)
    db.run("CREATE TABLE users (id int PRIMARY KEY); GRANT REFERENCES ON users TO owner")
    keeper.run("ALTER TABLE events ADD u int REFERENCES users")
    writer.run("SET lock_timeout = '3s'")
    maintain = MAINTAIN.format("'1 day'")
    with held_up(db, "INSERT INTO users VALUES (1)", lambda: keeper.rows(maintain)) as steps:

        def write():
            writer.run("INSERT INTO events VALUES (idgen_uuidv7_max(now() - interval '2 days'))")
            return keeper.notices

        wait_until(write, "the notice")
    assert len(steps.result()) == 2

    db.run("BEGIN; INSERT INTO users VALUES (2)")
    keeper.run("SET lock_timeout = 200")
    error = keeper.error(MAINTAIN.format("'2 days'"))
    assert error.sqlstate == "55P03" and "that public.events references" in error.message_primary


def test_it_leaves_lock_timeout_as_it_was(db):
    events(db)
    db.run("BEGIN;" + MAINTAIN.format("'1 day', '5 days'"))
    assert db.one("SHOW lock_timeout") == "0"


def test_a_reader_of_a_referenced_table_is_not_in_the_way(db):
    events(db)
    db.run("CREATE TABLE users (id int PRIMARY KEY); ALTER TABLE events ADD u int REFERENCES users")
    keeper = db.another()
    keeper.run("SET lock_timeout = '5s'")
    db.run("BEGIN; TABLE users")
    assert keeper.rows(MAINTAIN.format("'1 day', '5 days'"))


@pytest.mark.every_version
def test_the_manuals_job_under_pg_cron(installation, new_server):
    needs_extension(installation, "pg_cron")
    # Background workers need no connection. A job for "@reboot" saves waiting for the next minute.
    server = new_server(
        {"shared_preload_libraries": "pg_cron", "cron.use_background_workers": "on"}
    )
    server.psql("CREATE EXTENSION pg_cron; CREATE ROLE owner LOGIN")
    server.psql("GRANT USAGE ON SCHEMA cron TO owner; GRANT CREATE ON SCHEMA public TO owner")
    db = Session(server, user="owner")
    events(db, days=40)
    (job,) = re.findall(r"^SELECT cron[^;]*;", (ROOT / "docs/partitioning.md").read_text(), re.M)
    db.run(job.replace("0 * * * *", "@reboot"))
    server.restart()

    db = Session(server, user="owner")
    db.wait_for("SELECT count(*) > 0 FROM cron.job_run_details WHERE end_time IS NOT NULL")
    assert db.column("SELECT DISTINCT status FROM cron.job_run_details") == ["succeeded"]
    assert db.one(SPAN) in [(30, 7), (31, 6)]
