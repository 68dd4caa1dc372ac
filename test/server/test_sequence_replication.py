"""Replication that copies every sequence or table from a server with another lease."""

import contextlib
import re

import psycopg
import pytest
from harness.process import ROOT, wait_until
from releases import UPDATE
from support import (
    SECOND,
    Session,
    crash_onto_slow_clock,
    lead,
    needs_extension,
    recipe,
    with_table,
)

pytestmark = pytest.mark.every_version

VALUES = "SELECT array_agg(last_value ORDER BY sequencename) FROM pg_sequences"


@pytest.fixture
def pglogical(installation, new_server):
    needs_extension(installation, "pglogical")

    def make(node, clock, version=None):
        settings = {"wal_level": "logical", "shared_preload_libraries": "pglogical"}
        server = new_server(settings, node=node, clock=clock)
        db = Session(server)
        if version:
            db.run(f"DROP EXTENSION idgen; CREATE EXTENSION idgen VERSION '{version}'")
        # Recent minor releases load only the output plugins that are listed.
        if db.one("SELECT current_setting('output_plugin_libraries', true)") is not None:
            server.configure({"output_plugin_libraries": "pglogical_output"})
            db.run("SELECT pg_reload_conf()")
        db.run("CREATE EXTENSION pglogical")
        db.run("SELECT pglogical.create_node(%s, %s)", f"n{node}", server.conninfo())
        db.run("SELECT pglogical.replication_set_add_all_sequences('default', '{public}')")
        return db

    return make


def subscribe(db, provider):
    db.run(
        "SELECT pglogical.create_subscription('other', %s, synchronize_data => false, "
        "forward_origins => '{}')",
        provider.server.conninfo(),
    )
    db.wait_for("SELECT status = 'replicating' FROM pglogical.show_subscription_status()")


def beside_the_manager(db, statement):
    """pglogical's manager updates the same rows with no lock, and then a statement may fail."""

    def succeeds():
        with contextlib.suppress(psycopg.errors.InternalError_):
            return db.run(statement)

    wait_until(succeeds, statement)


def synchronize(provider, subscriber):
    """What the manager does by itself every few minutes."""
    state = "FROM pglogical.sequence_state"
    beside_the_manager(provider, f"SELECT pglogical.synchronize_sequence(seqoid) {state}")
    sent = f"SELECT array_agg(last_value ORDER BY seqoid::regclass::text) {state}"
    wait_until(lambda: subscriber.one(VALUES) == provider.one(sent), "the sequences")


def test_pglogical_both_ways_keeps_ids_dated_now(pglogical):
    one, two = pglogical(1, "+0"), pglogical(2, "+0")
    subscribe(one, two)
    subscribe(two, one)
    for db in (one, two):
        with_table(db)
        # The margin that pglogical grows to within minutes.
        beside_the_manager(db, "UPDATE pglogical.sequence_state SET cache_size = 1000000")
    for turn in range(10):
        for provider, subscriber in [(one, two), (two, one)]:
            synchronize(provider, subscriber)
            # In the other turns the value goes back and forth, and its margins add up.
            if turn % 3 == 0:
                assert lead(subscriber, "idgen_snowflake()") <= SECOND * 0
    stored = with_table(two)
    synchronize(one, two)
    assert crash_onto_slow_clock(two.server).one("SELECT idgen_snowflake()") > stored


def test_the_changelog_takes_the_old_sequence_out_of_pglogical(pglogical):
    db = pglogical(1, "+0", "0.2.0")
    assert "idgen_lease_own" in db.error(UPDATE).message_primary
    (step,) = re.findall(r"`(SELECT pglogical\..*?)`", (ROOT / "CHANGELOG.md").read_text())
    beside_the_manager(db, f"{step}; {UPDATE}")
    assert lead(db, "idgen_snowflake()") <= SECOND * 0


def subscribe_to_all_tables(subscriber, provider):
    subscriber.run("CREATE TABLE t (id bigint PRIMARY KEY)")
    with_table(provider)
    provider.run("CREATE PUBLICATION everything FOR ALL TABLES")
    conninfo = provider.server.conninfo()
    subscriber.run(f"CREATE SUBSCRIPTION s CONNECTION '{conninfo}' PUBLICATION everything")
    assert_replicates(subscriber, provider)


def assert_replicates(subscriber, provider):
    subscriber.wait_for("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel")
    subscriber.wait_for("SELECT max(id) = %s FROM t", with_table(provider))
    assert "ERROR" not in subscriber.server.log()


@pytest.mark.parametrize("clock", ["-1h", "+1h"])
def test_for_all_tables_can_only_raise_the_subscribers_lease(new_server, clock):
    provider = Session(new_server({"wal_level": "logical"}))
    subscriber = Session(new_server(node=2, clock=clock))
    made = [db.one("SELECT idgen_snowflake()") for db in (provider, subscriber)]
    subscribe_to_all_tables(subscriber, provider)
    assert subscriber.one("SELECT count(*) FROM idgen_internal.lease") == 1
    assert crash_onto_slow_clock(subscriber.server).one("SELECT idgen_snowflake()") > max(made)


def test_for_all_tables_works_without_idgen_as_the_guide_says(new_server, blank_server):
    subscriber = Session(blank_server().init().start())
    subscriber.run(recipe("Replicate logically"))
    subscribe_to_all_tables(subscriber, Session(new_server({"wal_level": "logical"})))


def test_neither_an_update_nor_an_install_stops_a_subscriber(new_server, blank_server):
    provider = Session(new_server({"wal_level": "logical"}))
    provider.run("DROP EXTENSION idgen; CREATE EXTENSION idgen VERSION '0.2.0'")
    subscriber = Session(blank_server().init().start())
    subscribe_to_all_tables(subscriber, provider)
    provider.run(f"{UPDATE}; SELECT idgen_adopt_lease(now())")
    provider.run("DROP EXTENSION idgen CASCADE; CREATE EXTENSION idgen")
    provider.run("ALTER TABLE t ALTER id SET DEFAULT idgen_snowflake()")
    assert_replicates(subscriber, provider)
