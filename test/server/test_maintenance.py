"""idgen_maintain_partitions, called by hand and by pg_cron."""

import re

import pytest
from harness.process import ROOT
from support import GENERATORS, WAITING, Session, held_up, in_parallel, needs_extension
from support import run_plan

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


def test_a_refusal_changes_nothing(db):
    events(db)
    db.run("INSERT INTO events VALUES (idgen_ulid_min(now() - interval '9 days'))")
    span = db.one(SPAN)
    assert db.error(MAINTAIN.format("'2 days', '5 days'")).sqlstate == "0A000"
    assert db.one(SPAN) == span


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
        db.run("INSERT INTO events VALUES (idgen_uuidv7_at(now() - interval '2 days'), 1)")
    assert steps.result()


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
