"""New files are installed under a running server, and old and new sessions work side by side."""

import contextlib
import itertools
import threading

import psycopg
import pytest
from harness.installation import Installation
from harness.process import ROOT, scratch_folder, wait_until
from releases import UPDATE, each_release, each_release_from
from support import (
    GENERATORS,
    SECOND,
    TABLES,
    Session,
    assert_carries_on,
    await_clock,
    copy_rows,
    copy_table,
    crash_onto_slow_clock,
    in_background,
    increasing,
    lead,
    was_batched,
    with_table,
)

pytestmark = pytest.mark.builds_release

CALLS = [f"idgen_{kind}()" for kind in GENERATORS]
# Ten streams, so that some share a counter.
CALLS += [f"idgen_snowflake({node}, 'js53')" for node in range(9)]
PLAN = "SELECT count(*) FROM idgen_migration_plan('t_ulid', 'n', 'snowflake') WHERE rewrites"
VERSION = "SELECT extversion FROM pg_extension WHERE extname = 'idgen'"


@pytest.fixture
def files(installation, release):
    """A PostgreSQL of its own, with the release in it."""
    with scratch_folder() as folder:
        copy = Installation(installation.pg_config, folder).create()
        release.install(installation, into=copy)
        yield copy


@pytest.fixture
def install_new_files(installation, files):
    return lambda: files.make(installation.build_folder(ROOT), "install")


@pytest.fixture
def start(files, new_server):
    def start(**settings):
        server = new_server({"idgen.ordering": "cluster", **settings}, clock="+0", of=files)
        server.psql(TABLES)
        return server

    return start


def loaded(server):
    db = Session(server)
    db.run("LOAD 'idgen'")
    return db


def runs_replaced_library(db):
    return "idgen.so (deleted)" in db.one("SELECT pg_read_file('/proc/self/maps')")


class Load:
    """Sessions that insert without a pause. Each new key must exceed every committed one."""

    def __init__(self, stack):
        self.stack = stack
        self.done = threading.Event()
        self.rounds = {}
        self.writers = []

    def add(self, db):
        self.rounds[db] = 0
        self.writers.append(self.stack.enter_context(in_background(lambda: self.write(db))))
        self.stack.callback(self.done.set)

    def write(self, db):
        while not self.done.is_set():
            for kind in GENERATORS:
                stored = db.column(f"SELECT id FROM t_{kind} ORDER BY id DESC LIMIT 1")
                new = db.column(
                    f"INSERT INTO t_{kind} SELECT FROM generate_series(1, 200) RETURNING id"
                )
                assert increasing(stored + new)
            self.rounds[db] += 1

    def let_each_run(self, rounds=20):
        start = dict(self.rounds)

        def all_have_run():
            for writer in self.writers:
                assert not writer.done(), writer.result()
            return all(self.rounds[db] >= start[db] + rounds for db in start)

        wait_until(all_have_run, "the load", 300)

    def finish(self):
        self.done.set()
        for writer in self.writers:
            writer.result()
        return 200 * sum(self.rounds.values())


@each_release
def test_install_and_update_under_load(start, install_new_files, release):
    server = start()
    old = [loaded(server) for _ in range(3)]
    steps = old[2].one(PLAN)

    with contextlib.ExitStack() as stack:
        old_load, load = Load(stack), Load(stack)
        for db in old[:2]:
            old_load.add(db)
        old_load.let_each_run()
        install_new_files()
        new = [loaded(server) for _ in range(3)]
        for db in new[:2]:
            load.add(db)
        # On the slow clock, only shared state can keep the order.
        for clock in ("+0", "-1h"):
            server.clock.set(clock)
            load.let_each_run()
            old_load.let_each_run()
        rows = old_load.finish()

        assert new[2].one(VERSION) == release.version
        new[2].run(UPDATE)
        assert new[2].one(VERSION) != release.version
        load.let_each_run()
        server.clock.set("+10")
        load.let_each_run()
        rows += load.finish()

    assert all(map(runs_replaced_library, old))
    assert not any(map(runs_replaced_library, new))
    assert new[2].one(PLAN) == steps == 1
    for kind in GENERATORS:
        assert new[2].one(f"SELECT count(DISTINCT id) FROM t_{kind}") == rows
    assert "ERROR" not in server.log() and "lease" not in server.log()

    stored = new[2].one("SELECT max(id) FROM t_snowflake")
    assert crash_onto_slow_clock(server).one("SELECT idgen_snowflake()") > stored


@each_release
@pytest.mark.parametrize("first", ["old", "new"])
def test_old_and_new_sessions_share_all_state(start, install_new_files, first):
    """Whichever of them makes the shared memory, they take turns and obey each other's resets."""
    server = start()
    sessions = {"old": loaded(server)}
    install_new_files()
    sessions["new"] = loaded(server)
    assert [runs_replaced_library(db) for db in sessions.values()] == [True, False]
    pair = [sessions.pop(first), *sessions.values()]

    for resetter in pair:
        server.clock.set("2050-01-01 00:00:00")
        for call in CALLS:
            turns = itertools.islice(itertools.cycle(pair), 6)
            assert increasing([id for db in turns for id in db.ids(call, 3)]), call
        server.clock.set("+0")
        resetter.run("SELECT idgen_reset_clock()")
        for db, call in itertools.product(pair, CALLS[:3]):
            assert lead(db, call) < 2 * SECOND


@each_release
@pytest.mark.parametrize("update", ["COMMIT", "ROLLBACK"])
def test_a_statement_that_stays_through_the_update_repeats_no_id(start, install_new_files, update):
    """It was planned before the update, so nothing but the lease can stop it."""
    server = start()
    old = loaded(server)
    install_new_files()
    new = loaded(server)
    ids = new.ids("idgen_snowflake()")
    # 0.1.0 would hold locks that the update waits for, so the cursor makes no ID before it.
    old.run("BEGIN; DECLARE c CURSOR FOR SELECT idgen_snowflake() FROM generate_series(1, 100)")
    new.run(f"BEGIN; {UPDATE}")
    server.clock.set("+10")
    ids += new.ids("idgen_snowflake()")
    new.run(update)

    with contextlib.suppress(psycopg.errors.UndefinedTable):
        for clock in ("+10", "+20", "+30"):
            server.clock.set(clock)
            ids += new.ids("idgen_snowflake()") if clock == "+10" else []
            ids += old.column("FETCH 10 FROM c")
    assert (len(ids) == 33) == (update == "ROLLBACK")
    assert increasing(ids + crash_onto_slow_clock(server).ids("idgen_snowflake()"))


@each_release
@pytest.mark.parametrize("kind", GENERATORS)
def test_copy_works_in_every_session(start, install_new_files, release, kind):
    """It batches where the library and the catalog are of one version, from 0.2.0."""
    server = start()
    old = loaded(server)
    copy_table(old, f"{GENERATORS[kind]} DEFAULT idgen_{kind}()")
    install_new_files()
    new = loaded(server)

    def batches(db):
        db.run("TRUNCATE t")
        copy_rows(db)
        return was_batched(db)

    assert (batches(old), batches(new)) == (release.version != "0.1.0", False)
    new.run(UPDATE)
    assert batches(new)


@each_release
def test_a_preloaded_library_serves_until_the_restart(start, install_new_files, release):
    server = start(shared_preload_libraries="idgen")
    install_new_files()
    server.psql("CREATE DATABASE later")
    db, later = Session(server), Session(server, "later")
    assert runs_replaced_library(db)
    for error in (db.error(UPDATE), later.error("CREATE EXTENSION idgen")):
        assert error.sqlstate == "55000" and "restart the server" in error.message_hint
    later.run(f"CREATE EXTENSION idgen VERSION '{release.version}'")
    stored = {session.database: with_table(session) for session in (db, later)}

    server.clock.set("-1h")
    server.restart()
    for database, highest in stored.items():
        db = Session(server, database)
        db.run(UPDATE)
        assert_carries_on(db, highest)


@each_release_from("0.2.0")
@pytest.mark.parametrize("kind", GENERATORS)
def test_old_and_new_sessions_poll_each_others_rows(start, install_new_files, kind):
    server = start()
    old = loaded(server)
    insert = f"INSERT INTO t_{kind} DEFAULT VALUES RETURNING format('%L::{GENERATORS[kind]}', id)"
    old.run(insert)
    install_new_files()
    new = loaded(server)
    for writer, poller in [(old, new), (new, old)]:
        writer.run("BEGIN")
        pending, later = writer.one(insert), poller.one(insert)
        poller.wait_for(f"SELECT idgen_timestamp({later}) < clock_timestamp() - interval '10 ms'")
        settled = f"SELECT idgen_settled({pending}), idgen_settled({later})"
        assert poller.one(settled) == (False, False)
        writer.run("COMMIT")
        assert poller.one(settled) == (True, True)


@each_release
def test_renewing_early_does_not_push_old_sessions_ahead(start, install_new_files):
    server = start()
    old = loaded(server)
    install_new_files()
    new = loaded(server)
    await_clock(new)
    leases = set()
    while len(leases) < 5:
        assert max(lead(db, "idgen_snowflake()") for db in (new, old)) <= SECOND * 0
        leases.add(new.one("SELECT lease_until FROM idgen_status()"))
    assert old.notices == new.notices == []


@each_release
def test_no_session_can_see_half_a_library(files, install_new_files):
    library = files.libdir / "idgen.so"
    install_new_files()
    sizes = {library.stat().st_size}
    with in_background(lambda: [install_new_files() for _ in range(10)]) as installs:
        while not installs.done():
            sizes.add(library.stat().st_size)
    assert installs.result() and len(sizes) == 1
