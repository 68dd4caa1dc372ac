"""Rows that have reached the default partition move to their own, and nothing else changes."""

import pytest
from harness.process import wait_until
from support import GENERATORS, WAITING, Session, held_up, run_plan, schema_of

SCHEMA = """
    CREATE TABLE users (id int PRIMARY KEY); INSERT INTO users VALUES (1);
    CREATE TABLE events (
        id {type} PRIMARY KEY DEFAULT idgen_{kind}(),
        n int GENERATED ALWAYS AS IDENTITY,
        twice int GENERATED ALWAYS AS (n * 2) STORED,
        by int DEFAULT 1 REFERENCES users INITIALLY DEFERRED,
        cause {type} REFERENCES events ON DELETE SET NULL) PARTITION BY RANGE (id);
    CREATE TABLE rest PARTITION OF events DEFAULT;
    CREATE TABLE notes (event {type} REFERENCES events ON DELETE CASCADE);
    CREATE TABLE namesake (n int CONSTRAINT events_by_fkey REFERENCES users);
    COMMENT ON CONSTRAINT notes_event_fkey ON notes IS 'kept';
    CREATE TABLE lines (event {type} REFERENCES events) PARTITION BY RANGE (event);
    CREATE TABLE other_lines PARTITION OF lines DEFAULT;
    INSERT INTO events (id) SELECT idgen_{kind}_min(now() + days * interval '24 h')
    FROM unnest(ARRAY[-30, 0, 2]) AS days;
    UPDATE events SET cause = (SELECT id FROM events WHERE n = 2);
    INSERT INTO notes SELECT id FROM events; INSERT INTO lines TABLE notes;
"""
GUARDS = """
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''fired''; END';
    CREATE TRIGGER a BEFORE INSERT OR DELETE ON events FOR EACH ROW EXECUTE FUNCTION fail();
    CREATE TRIGGER b AFTER INSERT OR DELETE ON events EXECUTE FUNCTION fail();
    CREATE TRIGGER c AFTER DELETE ON rest EXECUTE FUNCTION fail();
    CREATE TRIGGER d AFTER DELETE ON notes EXECUTE FUNCTION fail();
"""
SAME = (
    "TRIGGER same BEFORE UPDATE ON events FOR EACH ROW {} "
    "EXECUTE FUNCTION suppress_redundant_updates_trigger()"
)
HIDE = ";".join(
    f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY"
    for table in ("events", "rest")
)
MAINTAIN = "SELECT * FROM idgen_maintain_partitions('{}', '1 day', '3 days')"
IN_DEFAULT = "SELECT n FROM rest ORDER BY n"


def rows(db):
    return [sorted(db.rows(f"TABLE {table}")) for table in ("events", "notes", "lines")]


@pytest.fixture
def owner(db):
    session = db.another("owner")
    session.run(SCHEMA.format(kind="uuidv7", type="uuid"))
    return session


@pytest.mark.every_version
@pytest.mark.parametrize("kind", GENERATORS)
@pytest.mark.parametrize("way", ["maintain", "plan"])
def test_rows_move_with_their_references(db, kind, way):
    owner = db.another("owner")
    owner.run(SCHEMA.format(kind=kind, type=GENERATORS[kind]))
    owner.run(GUARDS)
    before, schema = rows(owner), schema_of(owner)
    for table in ("events", "lines"):
        if way == "maintain":
            owner.run(MAINTAIN.format(table))
        else:
            run_plan(owner, f"idgen_partition_plan('{table}', '1 day', now(), now() + '72 h')")
        assert owner.one(f"SELECT count(since) FROM idgen_partitions('{table}')") == 4
    assert owner.notices == [] and rows(owner) == before
    assert owner.column(IN_DEFAULT) == [1] and len(owner.rows("TABLE other_lines")) == 1
    assert set(schema) <= set(schema_of(owner))
    assert owner.error("INSERT INTO events DEFAULT VALUES").message_primary == "fired"


@pytest.mark.parametrize("tables", [["rest"], ["events", "rest", "notes"]])
@pytest.mark.needs_superuser
def test_forced_row_security_hides_no_row_from_the_move(db, owner, tables):
    for table in tables:
        owner.run(f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    before = rows(db)
    owner.run(MAINTAIN.format("events"))
    assert owner.notices == [] and rows(db) == before and db.column(IN_DEFAULT) == [1]
    assert all(owner.rows(f"TABLE {table}") == [] for table in tables)

    # With no row to move, the foreign keys are left alone.
    keys = "SELECT oid FROM pg_constraint WHERE conname = 'notes_event_fkey'"
    before = db.one(keys)
    assert owner.rows(MAINTAIN.format("events").replace("3 days", "4 days"))
    assert db.one(keys) == before


@pytest.mark.parametrize(
    "change",
    [
        "CREATE TABLE late AS SELECT id FROM events;"
        "ALTER TABLE late ADD FOREIGN KEY (id) REFERENCES events ON DELETE CASCADE",
        "ALTER TABLE events ADD late int; UPDATE events SET late = n",
        GUARDS,
        "ALTER TABLE events DETACH PARTITION rest",
        "ALTER TABLE rest FORCE ROW LEVEL SECURITY",
        "ALTER TABLE rest DISABLE TRIGGER same",
        f"CREATE OR REPLACE {SAME.format('WHEN (NEW.n > 1)')}",
        "ALTER TABLE notes ALTER CONSTRAINT notes_event_fkey DEFERRABLE",
    ],
)
def test_a_move_that_is_out_of_date_does_nothing(owner, change):
    owner.run(f"TRUNCATE notes, lines; UPDATE events SET cause = NULL; CREATE {SAME.format('')}")
    move = owner.one(
        "SELECT sql FROM idgen_partition_plan('events', '1 day', now(), now() + '1 s')"
    )
    owner.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert owner.error(move).sqlstate == "0A000"
    owner.run(f"ROLLBACK; {change}")
    assert owner.error(move).sqlstate == "55000"


def test_a_disabled_trigger_stays_so(db, owner):
    db.run(GUARDS)
    db.run("ALTER TABLE events DISABLE TRIGGER a, DISABLE TRIGGER b")
    db.run(MAINTAIN.format("events"))
    assert db.column("SELECT DISTINCT tgenabled FROM pg_trigger WHERE tgname = 'a'") == ["D"]


@pytest.mark.parametrize(
    "obstacle, warning",
    [
        ("ALTER TABLE notes OWNER TO postgres", "public.notes belongs to postgres"),
        (
            f"{GUARDS} DROP TRIGGER a ON events; REVOKE ALL ON FUNCTION fail FROM PUBLIC",
            "needs privileges on public.fail()",
        ),
        ("CREATE RULE r AS ON DELETE TO rest DO INSTEAD NOTHING", "would apply"),
        ("CREATE PUBLICATION p FOR TABLE events WITH (publish = 'insert')", "only half"),
        (
            "ALTER TABLE notes ADD CONSTRAINT only_there FOREIGN KEY (event) REFERENCES rest",
            "only_there",
        ),
    ],
)
@pytest.mark.needs_superuser
def test_rows_that_cannot_move_stay_and_the_other_partitions_are_made(db, owner, obstacle, warning):
    db.run(obstacle)
    before = rows(db)
    assert len(owner.rows(MAINTAIN.format("events"))) == 2
    (notice,) = owner.notices
    assert warning in notice
    assert rows(db) == before and db.column(IN_DEFAULT) == [1, 2, 3]


@pytest.mark.parametrize(
    "obstacle",
    ["CREATE RULE r AS ON DELETE TO rest DO INSTEAD NOTHING", "BEGIN ISOLATION LEVEL SERIALIZABLE"],
)
def test_hidden_rows_that_cannot_move_stop_no_other_partition(owner, obstacle):
    owner.run(HIDE)
    owner.run(obstacle)
    assert len(owner.rows(MAINTAIN.format("events"))) == 2
    assert owner.notices[0].startswith("skipped part of the upkeep")


@pytest.mark.needs_superuser
def test_a_move_of_hidden_rows_does_not_outwait_a_reader(db, owner):
    owner.run(f"{HIDE}; SET statement_timeout = '30s'")
    db.run("BEGIN; TABLE notes")
    assert len(owner.rows(MAINTAIN.format("events"))) == 2
    assert "could not lock public.notes" in owner.notices[0]
    db.run("COMMIT")
    owner.run(MAINTAIN.format("events"))
    assert db.column(IN_DEFAULT) == [1]


def test_a_move_in_a_subpartition_locks_the_root_first(db):
    db.run(
        "CREATE TABLE root (t int, id uuid DEFAULT idgen_uuidv7()) PARTITION BY LIST (t);"
        "CREATE TABLE one PARTITION OF root FOR VALUES IN (1) PARTITION BY RANGE (id);"
        "CREATE TABLE two PARTITION OF root FOR VALUES IN (2);"
        "CREATE TABLE rest PARTITION OF one DEFAULT; INSERT INTO root VALUES (1)"
    )
    keeper = db.another()
    with held_up(db, "SELECT FROM root WHERE t = 2", lambda: keeper.run(MAINTAIN.format("one"))):
        wait_until(lambda: keeper.notices, "the notice")
    assert keeper.notices == ["waiting to lock public.root"] and db.rows("TABLE rest") == []


def test_a_row_that_commits_while_the_job_waits(db, owner):
    owner.run("TRUNCATE events CASCADE")
    insert = "INSERT INTO events DEFAULT VALUES"
    with held_up(db, insert, lambda: owner.rows(MAINTAIN.format("events"))) as steps:
        db.wait_for(WAITING, owner.pid)
    assert len(steps.result()) == 4
    assert db.rows(IN_DEFAULT) == [] and len(db.rows("TABLE events")) == 1


def test_a_subscriber_keeps_the_rows(new_server):
    source = new_server({"wal_level": "logical"})
    publisher, subscriber = Session(source), Session(new_server(node=2))
    table = "CREATE TABLE events (id uuid PRIMARY KEY DEFAULT idgen_uuidv7(), n int)"
    publisher.run(f"{table} PARTITION BY RANGE (id); CREATE TABLE rest PARTITION OF events DEFAULT")
    publisher.run("CREATE PUBLICATION p FOR ALL TABLES WITH (publish_via_partition_root)")
    subscriber.run(table)
    subscriber.run(f"CREATE SUBSCRIPTION s CONNECTION '{source.conninfo()}' PUBLICATION p")
    subscriber.wait_for("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel")
    publisher.run("INSERT INTO events (n) VALUES (1)")
    publisher.run(MAINTAIN.format("events"))
    publisher.run("INSERT INTO events (n) VALUES (2)")
    assert publisher.rows(IN_DEFAULT) == []
    wait_until(lambda: sorted(subscriber.column("SELECT n FROM events")) == [1, 2], "both rows")
