"""The change feed and the standby recipe of docs/polling.md. The table itself is the oracle: a copy
that the feed fills must come to equal it. A plain poller runs beside each, and must go wrong."""

import random
import time

import psycopg
import pytest
from harness.process import ROOT, wait_until
from support import WAITING, Session, await_clock, examples, held_up, in_background, in_parallel

PAGE = ROOT / "docs/polling.md"
FEED, SETTLED = examples(PAGE)[1:3]
PLAIN = "SELECT * FROM product_changes WHERE rev > %s ORDER BY rev LIMIT 100"
RECIPE = {}
exec("\n".join(examples(PAGE, "python")), RECIPE)


class Copy:
    """A search index, as far as a feed is concerned."""

    def __init__(self, changes):
        self.changes, self.last_rev, self.names = changes, 0, {}

    def poll(self):
        batch = self.changes(self.last_rev)
        for self.last_rev, id, deleted, name in batch:
            if deleted:
                self.names.pop(id, None)
            else:
                self.names[id] = name
        return len(batch)

    def catch_up(self, db):
        """Gives the number of wrong documents, once the newest change has arrived."""
        newest = db.one("SELECT max(rev) FROM product_changes")
        wait_until(lambda: not self.poll() and self.last_rev >= newest, "the feed's last change")
        truth = dict(db.rows("SELECT id, name FROM products"))
        return sum(truth.get(id) != self.names.get(id) for id in {*truth, *self.names})


def feed_copy(db):
    return Copy(lambda last_rev: RECIPE["changes"](db.connection, last_rev))


def plain_copy(db):
    return Copy(lambda last_rev: db.rows(PLAIN, last_rev))


def write(db, seed):
    """Transactions of random changes to a few keys, some of which commit late, or never."""
    draw = random.Random(seed)
    for turn in range(120):
        # The keys move on, so that a later change seldom mends one that a poller missed.
        id, other = (turn // 2 * 8 + draw.randrange(8) for _ in range(2))
        changes = [
            f"INSERT INTO products VALUES ({id}, '{seed} {turn}') "
            "ON CONFLICT (id) DO UPDATE SET name = excluded.name",
            f"INSERT INTO products VALUES ({id}, 'its own revision', 1) ON CONFLICT DO NOTHING",
            f"UPDATE products SET name = name || '+' WHERE id = {id}",
            f"UPDATE products SET id = {other} WHERE id = {id}",
            f"DELETE FROM products WHERE id = {id}",
            f"SAVEPOINT s; DELETE FROM products WHERE id = {other}; ROLLBACK TO s",
        ]
        try:
            db.run(f"BEGIN; {'; '.join(draw.choices(changes, [4, 1, 2, 2, 2, 1], k=3))}")
            time.sleep(draw.choice([0, 0, 0.02]))
            db.run(draw.choice(["COMMIT"] * 9 + ["ROLLBACK"]))
        except (psycopg.errors.UniqueViolation, psycopg.errors.DeadlockDetected):
            db.run("ROLLBACK")


def poll_under_writers(db, *copies):
    writers = [db.another() for _ in range(6)]
    for writer in writers:
        writer.run("SET deadlock_timeout = 20; SET synchronous_commit = off; SET ROLE writer")
    with in_background(lambda: in_parallel(lambda n: write(writers[n], n), range(6))) as writing:
        while not writing.done():
            for copy in copies:
                copy.poll()
    writing.result()
    return [copy.catch_up(db) for copy in copies]


@pytest.fixture
def primary(new_server):
    db = Session(new_server())
    db.run(f"{FEED} {SETTLED} CREATE ROLE writer; GRANT ALL ON products TO writer")
    await_clock(db)
    return db


@pytest.mark.every_version
def test_the_feed_keeps_a_copy_right(primary):
    feed, plain = poll_under_writers(primary, feed_copy(primary), plain_copy(primary))
    assert feed == 0 and plain > 0
    assert primary.one("SELECT count(*) FROM deleted_products") > 50
    assert feed_copy(primary).catch_up(primary) == 0


@pytest.mark.every_version
def test_the_feed_keeps_a_copy_right_from_a_standby(primary, new_copy):
    standby = Session(new_copy(primary.server).start())
    recipe = RECIPE["changes_on_standby"]
    copy = Copy(lambda last_rev: recipe(primary.connection, standby.connection, last_rev))
    feed, plain = poll_under_writers(primary, copy, plain_copy(standby))
    assert feed == 0 and plain > 0


def test_a_standby_that_lags_skips_nothing(primary, new_copy):
    standby, slow = Session(new_copy(primary.server).start()), primary.another()
    recipe = RECIPE["changes_on_standby"]
    copy = Copy(lambda last_rev: recipe(primary.connection, standby.connection, last_rev))
    slow.run("BEGIN; INSERT INTO products VALUES (1, 'slow')")
    primary.run("INSERT INTO products VALUES (2, 'quick')")
    standby.wait_for("SELECT count(*) = 1 FROM products")
    standby.run("SELECT pg_wal_replay_pause()")
    standby.wait_for("SELECT pg_get_wal_replay_pause_state() = 'paused'")
    slow.run("COMMIT")
    primary.wait_for("SELECT bool_and(idgen_settled(rev)) FROM products")
    assert (copy.poll(), copy.poll()) == (0, 0)
    standby.run("SELECT pg_wal_replay_resume()")
    assert copy.catch_up(primary) == 0 and len(copy.names) == 2


def test_a_delete_with_a_later_revision_spares_the_row_that_took_its_key(primary):
    deleter, inserter = primary.another(), primary.another()
    primary.run("INSERT INTO products VALUES (1, 'old')")
    # The insert takes its revision, and then waits for the transaction that has changed the key.
    with held_up(
        deleter,
        "UPDATE products SET name = 'older'",
        lambda: inserter.run("INSERT INTO products VALUES (1, 'new')"),
    ) as inserting:
        primary.wait_for(WAITING, inserter.pid)
        deleter.run("DELETE FROM products")
    inserting.result()
    assert primary.one("SELECT d.rev > p.rev FROM deleted_products AS d, products AS p")
    assert feed_copy(primary).catch_up(primary) == 0


def test_a_bound_from_before_a_reset_of_the_clock_comes_down(primary):
    slow = primary.another()
    primary.run("INSERT INTO products VALUES (1, 'settled')")
    primary.wait_for("SELECT idgen_settled(rev) FROM products")
    primary.run("UPDATE settled SET rev = idgen_snowflake_min(now() + '1 year')")
    slow.run("BEGIN; INSERT INTO products VALUES (2, 'slow')")
    primary.run("INSERT INTO products VALUES (3, 'quick')")
    batch = RECIPE["changes_on_standby"](primary.connection, primary.connection, 0)
    assert [name for *_, name in batch] == ["settled"]


def test_the_feed_takes_a_ulid_key(db):
    db.run(FEED.replace("id bigint", "id ulid"))
    db.run("INSERT INTO products VALUES (idgen_ulid(), 'a'); UPDATE products SET id = idgen_ulid()")
    assert db.one("SELECT count(*) FROM deleted_products") == 1
    assert feed_copy(db).catch_up(db) == 0


def test_the_feed_refuses_truncate_and_reads_only_its_batch(primary):
    primary.run("INSERT INTO products SELECT generate_series(1, 20000)")
    primary.run("DELETE FROM products WHERE id % 2 = 0; ANALYZE")
    assert "use DELETE" in primary.error("TRUNCATE products").message_primary
    primary.wait_for("SELECT bool_and(idgen_settled(rev)) FROM product_changes")
    read = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_xact_user_tables"
    with primary.connection.transaction():
        before = primary.one(read)
        assert len(RECIPE["changes_on_standby"](primary.connection, primary.connection, 0)) == 100
        assert feed_copy(primary).poll() == 100
        assert primary.one(read) - before < 1000
