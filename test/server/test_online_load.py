"""Online plans under writers, held locks, killed clients and crashes."""

import contextlib
import itertools
import random
import subprocess
import threading

import psycopg
import pytest
from harness.process import environment, wait_until
from installing import INSTALL
from online import LINKED, call, call_with, is_wait, prepare, run, steps, undo
from specs import spec
from support import GENERATORS, WAITING, Session, held_up, in_background, schema_of, slow

# Each write also changes the ledger, which has no foreign key, and so tells what the rows must be.
SCHEMA = """
    CREATE TABLE parent (id serial PRIMARY KEY, n int UNIQUE, writes int DEFAULT 0,
                         stamps int DEFAULT 0, at timestamptz DEFAULT clock_timestamp());
    {child};
    CREATE INDEX ON child (parent);
    CREATE VIEW pairs AS
        SELECT c.n AS child, p.n AS parent FROM child c JOIN parent p ON p.id = c.parent;
    CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN NEW.stamps := NEW.stamps + 1; RETURN NEW; END';
    CREATE TRIGGER stamp BEFORE UPDATE ON parent FOR EACH ROW EXECUTE FUNCTION stamp();
    INSERT INTO parent (n) SELECT generate_series(1, {rows});
    INSERT INTO child SELECT id, n FROM parent;
    CREATE TABLE audit (key text, n int);
    CREATE FUNCTION audit_parent() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO audit VALUES (NEW.id::text, NEW.n); RETURN NULL; END';
    CREATE FUNCTION audit_child() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN INSERT INTO audit VALUES (NEW.parent::text); RETURN NULL; END';
    CREATE TRIGGER audit AFTER UPDATE ON parent FOR EACH ROW EXECUTE FUNCTION audit_parent();
    CREATE TRIGGER audit AFTER INSERT OR UPDATE ON child
        FOR EACH ROW EXECUTE FUNCTION audit_child();
    CREATE TABLE ledger (child, parent_n) AS TABLE pairs;
    CREATE INDEX ON ledger (child);
    CREATE INDEX ON ledger (parent_n)
"""
CHILD = "CREATE TABLE child (parent int NOT NULL REFERENCES parent ON DELETE CASCADE, n int UNIQUE)"
# A second key, in a partitioned table that also has an array.
RICH_CHILD = f"""
    {CHILD} PARTITION BY HASH (n);
    CREATE TABLE child0 PARTITION OF child FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE child1 PARTITION OF child FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    ALTER TABLE child ADD id serial, ADD also int[];
    CREATE FUNCTION also() RETURNS trigger LANGUAGE plpgsql AS
        'BEGIN NEW.also := ARRAY[NEW.parent]; RETURN NEW; END';
    CREATE TRIGGER also BEFORE INSERT OR UPDATE ON child FOR EACH ROW EXECUTE FUNCTION also()
"""
WRITES = [
    [
        "INSERT INTO parent (n) VALUES ({new})",
        "INSERT INTO child (parent, n) SELECT id, n FROM parent WHERE n = {new}",
        "INSERT INTO ledger VALUES ({new}, {new})",
    ],
    ["UPDATE parent SET writes = writes + 1 WHERE n = {a}"],
    [
        "UPDATE child SET parent = p.id FROM parent p WHERE p.n = {b} AND child.n = {a}",
        "UPDATE ledger SET parent_n = p.n FROM parent p WHERE p.n = {b} AND child = {a}",
    ],
    # The odd rows stay, or a long run would leave none to update.
    [
        "DELETE FROM parent WHERE n = {a} AND mod(n, 2) = 0",
        "DELETE FROM ledger WHERE parent_n = {a} AND mod(parent_n, 2) = 0",
    ],
    ["SELECT parent FROM pairs WHERE child = {a}"],
]
WRITERS = 3
# Holds a step in its middle, once it has changed the catalog.
PAUSE = """
    CREATE FUNCTION pause() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN
        PERFORM pg_sleep(100) WHERE current_setting('application_name') = 'doomed';
    END $$;
    CREATE EVENT TRIGGER pause ON ddl_command_end EXECUTE FUNCTION pause()
"""
DOOMED = "FROM pg_stat_activity WHERE application_name = 'doomed'"


@contextlib.contextmanager
def writing(db, rows, crashes=False, pause=0.004):
    """Fails if a transaction does. Each writer has rows of its own, so they cannot deadlock. It
    keeps its connection, and writes both before the block and after it."""
    stop = threading.Event()
    commits = [0] * WRITERS

    def write(writer):
        rng, session = random.Random(writer), None
        for new in itertools.count(rows * WRITERS + writer, WRITERS):
            if stop.wait(pause):
                return
            a, b = (rng.randrange(writer, rows, WRITERS) for _ in "ab")
            try:
                session = session or db.another("owner")
                with session.connection.transaction():
                    for sql in rng.choice(WRITES):
                        session.run(sql.format(new=new, a=a, b=b))
                commits[writer] += 1
            except psycopg.OperationalError:
                if not crashes or (session and not session.connection.closed):
                    raise
                session = None

    with contextlib.ExitStack() as stack:
        writers = [
            stack.enter_context(in_background(lambda writer=writer: write(writer)))
            for writer in range(WRITERS)
        ]
        stack.callback(stop.set)

        def let_each_write():
            goals = [count + 40 for count in commits]
            wait_until(
                lambda: any(writer.done() for writer in writers)
                or all(count >= goal for count, goal in zip(commits, goals)),
                "the writers",
            )

        let_each_write()
        yield
        let_each_write()
    for writer in writers:
        writer.result()


def assert_whole(db):
    assert sorted(db.rows("TABLE pairs")) == sorted(db.rows("TABLE ledger"))
    assert db.one("SELECT count(*) FROM child") == db.one("SELECT count(*) FROM ledger")
    assert db.one("SELECT sum(writes) FROM parent") > 0
    assert db.rows("SELECT n, writes, stamps FROM parent WHERE stamps <> writes") == []
    assert db.one(
        "SELECT bool_and(writes = coalesce(audited, 0)) FROM parent "
        "LEFT JOIN (SELECT n, count(*) AS audited FROM audit GROUP BY n) AS a USING (n)"
    )


@pytest.mark.parametrize("target", ["snowflake", *slow("uuidv7", "ulid")])
def test_writers_notice_nothing(new_database, target):
    db = new_database("owner")
    db.run(f"{INSTALL} {SCHEMA.format(rows=20000, child=CHILD)}")
    with writing(db, 20000):
        run(db, call("parent", target, "at"))
    assert_whole(db)
    assert db.one("SELECT pg_typeof(parent)::text FROM child LIMIT 1") == GENERATORS[target]


@pytest.fixture
def fragile(new_server):
    server = new_server({"fsync": "off", "client_connection_check_interval": "10ms"})
    server.psql("CREATE ROLE owner LOGIN; GRANT ALL ON SCHEMA public TO owner")
    server.psql(PAUSE)
    return Session(server, user="owner")


def build(db, target, is_rich):
    """Returns the call of the planner."""
    db.run(SCHEMA.format(rows=1500, child=RICH_CHILD if is_rich else CHILD))
    if is_rich:
        keys = ("parent.id", "child.also"), "child.id"
        return call_with(spec(target, *keys, ignore=["ledger.child"]))
    return call("parent", target, "at")


def interrupt(db, sql, fault):
    """Stops a step in its middle, and returns a new session."""
    psql = [db.server.installation.bindir / "psql", "-Xq", db.server.conninfo(user="owner")]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # Two steps change no catalog. One waits for this snapshot, and the other for this lock.
    holder = db.another("owner")
    if is_wait(sql):
        holder.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    elif sql.startswith("VACUUM"):
        holder.run("BEGIN; LOCK parent IN SHARE UPDATE EXCLUSIVE MODE")
    with subprocess.Popen(
        [*psql, "-c", sql], env=environment({"PGAPPNAME": "doomed"}), **quiet
    ) as p:
        waits = "relation" if sql.startswith("VACUUM") else "PgSleep"
        db.wait_for(f"SELECT count(*) > 0 {DOOMED} AND wait_event = '{waits}'")
        if fault == "crash":
            db.server.restart("immediate")
        p.kill()
    db = db.another("owner")
    db.wait_for(f"SELECT count(*) = 0 {DOOMED}")
    holder.close()
    return db


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "fault", "is_rich"),
    [
        ("snowflake", "crash", False),
        ("uuidv7", "crash", True),
        ("ulid", "kill", False),
        ("bigint", "kill", True),
    ],
)
def test_planning_again_finishes_the_job(fragile, target, fault, is_rich):
    db, plan = fragile, build(fragile, target, is_rich)
    with writing(db, 1500, crashes=fault == "crash"):
        for sql in steps(db, plan):
            db = interrupt(db, sql, fault)
            remaining = steps(db, plan)
            # The wait for older snapshots is in a plan only while there is one.
            mends = [] if is_wait(sql) else remaining[: remaining.index(sql)]
            assert all(mend.startswith("DROP INDEX") or is_wait(mend) for mend in mends)
            for step in [*mends, sql]:
                db.run(step)
    assert steps(db, plan) == []
    assert_whole(db)
    assert not is_rich or db.one("SELECT bool_and(also = ARRAY[parent]) FROM child")
    assert not any("_idgen_" in line or "NOT VALID" in line for line in schema_of(db))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "fault", "is_rich"), [("snowflake", "kill", False), ("uuidv7", "crash", True)]
)
def test_undo_restores_the_schema_from_any_step(fragile, target, fault, is_rich):
    db, plan = fragile, build(fragile, target, is_rich)
    before, stored = schema_of(db), steps(db, plan, "phase <> 'finish'")
    # Each round fills the tables anew, so they must grow slowly.
    with writing(db, 1500, crashes=fault == "crash", pause=0.04):
        for done, doomed in enumerate(stored):
            for sql in stored[:done]:
                db.run(sql)
            db = interrupt(db, doomed, fault)
            undo(db, "parent")
            assert schema_of(db) == before
    assert_whole(db)


def test_a_backfill_keeps_what_it_has_committed(family):
    """A locked row holds it up, and nobody else."""
    plan, holder = call("parent", "snowflake"), family.another()
    *earlier, backfill = steps(family, plan)[:4]
    for sql in earlier:
        family.run(sql)
    filled = "SELECT count(*) FROM parent AS p WHERE p IS NOT NULL"
    with holder.connection.transaction():
        holder.run("SELECT FROM parent WHERE id = 150 FOR UPDATE")
        family.run("SET lock_timeout = '300ms'")
        assert family.error(backfill).sqlstate == "55P03"
        assert holder.one(filled) == 299
    run(family, plan)
    assert "filled public.parent: 1 rows" in family.notices
    assert family.one(LINKED) == 300


@pytest.mark.parametrize("target", ["snowflake", "uuidv7"])
def test_no_writer_queues_behind_a_step_that_waits(family, target):
    """The holder's transaction is open until a writer has got past the waiting step."""
    family.run(
        "CREATE TRIGGER t BEFORE UPDATE ON parent FOR EACH ROW "
        "EXECUTE FUNCTION suppress_redundant_updates_trigger()"
    )
    holder, writer = family.another(), family.another()
    writer.run("SET lock_timeout = '10s'")
    blocking = "lock IN ('ACCESS EXCLUSIVE', 'SHARE ROW EXCLUSIVE')"
    plan = family.rows(f"SELECT sql, {blocking} FROM {call('parent', target)} ORDER BY step")
    for sql, blocks in plan:
        if not blocks:
            family.run(sql)
            continue
        locking = "LOCK parent, child IN ROW EXCLUSIVE MODE"
        with held_up(holder, locking, lambda sql=sql: family.run(sql)) as step:
            writer.wait_for(WAITING, family.pid)
            writer.run("UPDATE parent SET at = now() WHERE n = 1; DELETE FROM child WHERE false")
            assert not step.done()
        step.result()
    assert sum(blocks for _, blocks in plan) >= 4
    assert family.one(LINKED) == 300


def test_a_transaction_that_reads_and_then_writes_never_fails(family):
    plan, holder, writer = call("parent", "snowflake"), family.another(), family.another()
    prepare(family, plan)
    with held_up(holder, "SELECT FROM child", lambda: run(family, plan)) as migration:
        writer.wait_for(WAITING, family.pid)
        family_locks = "SELECT mode FROM pg_locks WHERE pid = %s AND relation = 'child'::regclass"
        for _ in range(10):
            with writer.connection.transaction():
                writer.run("SELECT FROM child")
                while "ShareRowExclusiveLock" not in writer.column(family_locks, family.pid):
                    pass
                writer.run("UPDATE child SET n = n WHERE n = 1")
    migration.result()


def test_lock_timeout_ends_the_waiting(family):
    plan, holder = call("parent", "snowflake"), family.another()
    prepare(family, plan)
    holder.run("BEGIN; SELECT FROM child")
    family.run("SET lock_timeout = '1s'")
    error = family.error(steps(family, plan)[0])
    assert error.message_primary == "could not lock public.child within lock_timeout"


def test_a_step_says_what_it_waits_for(family):
    plan, holder = call("parent", "snowflake"), family.another()
    prepare(family, plan)
    with held_up(holder, "SELECT FROM child", lambda: run(family, plan)) as migration:
        wait_until(lambda: "waiting to lock public.child" in family.notices, "the notice")
    migration.result()
    assert family.one(LINKED) == 300


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        "REVOKE SELECT ON v FROM reader",
        "CREATE OR REPLACE VIEW v AS SELECT id FROM parent WHERE n > 5",
        "TRUNCATE child; COMMENT ON COLUMN child.parent IS 'new'",
        "ALTER TABLE child RENAME TO heir",
    ],
)
@pytest.mark.parametrize("isolation", ["read committed", "repeatable read"])
def test_a_waiting_swap_neither_holds_up_nor_reverts_a_change(family, change, isolation):
    family.run("CREATE VIEW v AS SELECT id FROM parent; GRANT SELECT ON v TO reader")
    family.run(f"SET default_transaction_isolation = '{isolation}'")
    plan, holder, admin = call("parent", "snowflake"), family.another(), family.another()
    prepare(family, plan)
    swap = steps(family, plan)[0]
    with held_up(holder, "SELECT FROM parent", lambda: family.error(swap)) as step:
        admin.wait_for(WAITING, family.pid)
        admin.run(f"SET lock_timeout = '10s'; {change}")
    assert step.result().sqlstate == "55000"


def test_the_swap_refuses_a_transaction_that_would_miss_a_change(family):
    plan = call("parent", "snowflake")
    prepare(family, plan)
    family.run("BEGIN ISOLATION LEVEL SERIALIZABLE")
    assert family.error(steps(family, plan)[0]).message_primary == "invalid transaction termination"


def test_a_longer_wait_can_be_chosen(family):
    plan, holder, admin = call("parent", "snowflake"), family.another(), family.another()
    prepare(family, plan)
    admin.run("SET idgen_plan.lock_wait = '1 min'")
    with held_up(holder, "SELECT FROM child", lambda: run(admin, plan)) as migration:
        family.wait_for(f"{WAITING} AND waitstart < now() - interval '1 s'", admin.pid)
    migration.result()


def test_it_gets_past_an_autovacuum(new_server):
    """A short wait alone never would: the server cancels one only after deadlock_timeout."""
    db = Session(new_server({"autovacuum_naptime": 1, "deadlock_timeout": "300ms"}))
    db.run(
        "CREATE TABLE parent (id serial PRIMARY KEY) WITH (autovacuum_vacuum_cost_delay = 100, "
        "autovacuum_vacuum_cost_limit = 1); INSERT INTO parent SELECT generate_series(1, 100000)"
    )
    db.close()
    db = db.another()
    db.wait_for("SELECT count(*) > 0 FROM pg_stat_progress_vacuum WHERE relid = 'parent'::regclass")
    db.run("SET lock_timeout = '20s'")
    run(db, call("parent", "snowflake"), "step <= 2")
    wait_until(lambda: "canceling autovacuum task" in db.server.log(), "the cancel")
