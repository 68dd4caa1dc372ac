"""The swap happens only once every shadow is right, and no older snapshot can be misled."""

import psycopg
import pytest
from harness.process import wait_until
from online import FAMILY, LINKED, call, is_wait, prepare, run, steps, tag_of
from support import Session, in_background

OLD_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT"
# No index is built for this reference, so no concurrent build waits after its backfill.
LATE = """
    CREATE TABLE late AS SELECT id AS parent, n FROM parent;
    ALTER TABLE late ADD FOREIGN KEY (parent) REFERENCES parent
"""
LATE_LINKED = LINKED.replace("child", "late")
REDIRECT = """
    CREATE FUNCTION redirect() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN NEW.parent := NEW.n; RETURN NEW; END';
    CREATE TRIGGER überleiten BEFORE INSERT ON child FOR EACH ROW EXECUTE FUNCTION redirect()
"""


def wait_for_notice(db, words):
    wait_until(lambda: any(words in notice for notice in db.notices), words)


@pytest.mark.every_version
@pytest.mark.parametrize("target", ["snowflake", "uuidv7"])
def test_the_swap_waits_for_an_older_snapshot(family, target):
    plan, reader = call("parent", target), family.another()
    prepare(family, plan)
    family.run(LATE)
    reader.run(OLD_SNAPSHOT)
    family.run("SET lock_timeout = '300ms'")
    for sql in steps(family, plan, "phase <> 'finish'"):
        if is_wait(sql):
            assert f"process {reader.pid} did not end" in family.error(sql).message_primary
        elif "swapped" in sql:
            assert family.error(sql).sqlstate == "55000"
        else:
            family.run(sql)
    assert reader.one(LATE_LINKED) == 300

    family.run("RESET lock_timeout")
    with in_background(lambda: run(family, plan)) as migration:
        reader.another().wait_for(
            "SELECT wait_event = 'PgSleep' FROM pg_stat_activity WHERE pid = %s", family.pid
        )
        reader.run("COMMIT")
    migration.result()
    assert reader.one(LATE_LINKED) == 300


@pytest.mark.every_version
@pytest.mark.parametrize("feedback", ["off", "on", "slot"])
def test_no_snapshot_on_a_standby_is_misled(new_server, new_copy, feedback):
    primary = new_server({"fsync": "off", "autovacuum": "off"})
    db, plan = Session(primary), call("parent", "uuidv7")
    db.run(FAMILY)
    prepare(db, plan)
    db.run(LATE)
    settings = {"max_standby_streaming_delay": 0, "hot_standby_feedback": feedback != "off"}
    if feedback == "slot":
        db.run("SELECT pg_create_physical_replication_slot('standby')")
        settings["primary_slot_name"] = "standby"
    standby = new_copy(primary).configure({"wal_receiver_status_interval": 1, **settings}).start()
    reader, watcher = Session(standby), Session(standby)
    reader.run(OLD_SNAPSHOT)

    def replay(sql):
        db.run(sql)
        lsn = db.one("SELECT pg_logical_emit_message(true, '', '')")
        watcher.wait_for("SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn", lsn)

    if feedback == "off":
        # While the primary has a snapshot too, nothing is pruned that would end the reader by luck.
        holder = Session(primary)
        holder.run(OLD_SNAPSHOT)
        *earlier, _wait, vacuum, swap = steps(db, plan, "phase <> 'finish'")
        for sql in earlier:
            replay(sql)
        assert db.error(swap).sqlstate == "55000"
        assert reader.one("SELECT count(*) FROM parent") == 300
        holder.run("COMMIT")
        replay(vacuum)
        with pytest.raises(psycopg.OperationalError):
            reader.one(LATE_LINKED)
        assert "conflict with recovery" in standby.log()
        replay(swap)
        assert watcher.one(LATE_LINKED) == 300
        return

    db.wait_for(
        "SELECT count(backend_xmin) + (SELECT count(xmin) FROM pg_replication_slots) > 0 "
        "FROM pg_stat_replication"
    )
    with in_background(lambda: run(db, plan)) as migration:
        wait_for_notice(db, "slot standby" if feedback == "slot" else "the snapshot of the standby")
        assert reader.one(LATE_LINKED) == 300
        reader.run("COMMIT")
    migration.result()


@pytest.mark.parametrize(
    "mend",
    ["ALTER TRIGGER überleiten ON child RENAME TO first", "DROP TRIGGER überleiten ON child"],
)
def test_a_trigger_that_fired_after_ours(family, mend):
    plan = call("parent", "uuidv7")
    prepare(family, plan)
    (swap,) = steps(family, plan, "phase = 'swap'")
    family.run(f"{REDIRECT}; INSERT INTO child (parent, n) VALUES (1, 2)")
    assert "sorts after" in family.error(f"SELECT * FROM {plan}").message_primary
    family.run(mend)
    assert family.error(swap).sqlstate == "55000"

    # The row that is mended needs a new wait for older snapshots.
    reader = family.another()
    reader.run(OLD_SNAPSHOT)
    family.run("SET lock_timeout = '300ms'")
    with pytest.raises(psycopg.errors.LockNotAvailable, match="snapshot"):
        run(family, plan)
    reader.run("COMMIT")
    run(family, plan)
    assert "filled public.child: 1 rows" in family.notices
    assert family.one(LINKED) == 301


@pytest.mark.every_version
def test_only_the_backfill_gets_past_the_trigger(family):
    plan, admin = call("parent", "uuidv7"), family.another()
    admin.run("SET track_functions = 'pl'")
    prepare(admin, plan)
    calls = "SELECT coalesce(sum(calls), 0) FROM pg_stat_user_functions WHERE funcname ~ '^sync'"
    admin.run("INSERT INTO child (parent, n) VALUES (1, 1)")
    admin.close()
    family.wait_for(f"SELECT ({calls}) > 0")
    assert family.one(calls) == 1

    tag, writer = tag_of(family), family.another("reader")
    family.run("GRANT SELECT, UPDATE ON child TO reader")
    writer.run(f"SET idgen_plan.backfill = {tag}")
    writer.run(f"UPDATE child SET parent_{tag} = gen_random_uuid()")
    assert steps(family, plan, "phase = 'prepare'") == []
    run(family, plan)
    assert family.one(LINKED) == 301


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_writer_that_imported_a_snapshot_from_before_the_map(family, moment):
    """It writes before the child's backfill, or after it."""
    plan, exporter, writer = call("parent", "uuidv7"), family.another(), family.another()
    run(family, plan, "step <= 2")
    exporter.run(OLD_SNAPSHOT)
    snapshot = exporter.one("SELECT pg_export_snapshot()")
    fill, index = steps(family, plan)[:2]
    family.run(fill)
    with in_background(lambda: family.run(index)) as build:
        writer.wait_for(
            "SELECT count(*) > 0 FROM pg_stat_progress_create_index "
            "WHERE phase = 'waiting for old snapshots' AND current_locker_pid <> 0"
        )
        writer.run(f"BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '{snapshot}'")
        exporter.run("COMMIT")
    build.result()
    # The parent's row stays as the old snapshot sees it, so that the writer can lock it.
    run(family, plan, "note ~ '^Adds columns'")
    if moment == "after":
        run(family, plan, "note ~ '^Fills the new columns of public.child'")
    writer.run("INSERT INTO child (parent, n) VALUES (5, 5); COMMIT")
    assert family.one(f"SELECT count(old_key) FROM new_rows_{tag_of(family)}") == 1
    run(family, plan)
    assert family.one(LINKED) == 301
    assert family.one("SELECT convalidated FROM pg_constraint WHERE conname = 'child_parent_fkey'")


def test_the_wait_outlasts_deferred_cleanup(installation, new_server):
    if installation.major >= 16:
        pytest.skip("vacuum_defer_cleanup_age exists up to PostgreSQL 15")
    db = Session(new_server({"vacuum_defer_cleanup_age": 200}))
    db.run(FAMILY)
    other = db.another()
    with in_background(lambda: run(db, call("parent", "snowflake"))) as migration:
        wait_for_notice(db, "vacuum_defer_cleanup_age")
        for _ in range(200):
            other.run("SELECT pg_current_xact_id()")
    migration.result()
