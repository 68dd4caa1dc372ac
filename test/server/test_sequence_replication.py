"""Replication that copies every sequence, from a server whose lease is not the subscriber's."""

import contextlib
import re

import psycopg
import pytest
from harness.process import wait_until
from support import GUIDE, NEAR, SECOND, Session, lead, needs_extension, with_table

pytestmark = pytest.mark.every_version

VALUES = "SELECT array_agg(last_value ORDER BY sequencename) FROM pg_sequences"


@pytest.fixture
def pglogical(installation, new_server):
    needs_extension(installation, "pglogical")

    def make(node, clock):
        settings = {"wal_level": "logical", "shared_preload_libraries": "pglogical"}
        server = new_server(settings, node=node, clock=clock)
        db = Session(server)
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
    with_table(one)
    for db in (one, two):
        # The margin that pglogical grows to within minutes.
        beside_the_manager(db, "UPDATE pglogical.sequence_state SET cache_size = 1000000")
    for turn in range(10):
        for provider, subscriber in [(one, two), (two, one)]:
            synchronize(provider, subscriber)
            # In the other turns the value goes back and forth, and its margins add up.
            if turn % 3 == 0:
                assert lead(subscriber, "idgen_snowflake()") <= SECOND * 0


def test_the_guide_takes_the_sequences_out_of_pglogical(pglogical):
    db = pglogical(1, "+0")
    (recipe,) = re.findall(r"^SELECT pglogical\.[^;]*;", GUIDE, re.M)
    listed = "SELECT count(*) FROM pglogical.replication_set_seq"
    assert db.one(listed) == 2
    beside_the_manager(db, recipe)
    assert db.one(listed) == 0


def assert_outlives(copy, subscriber):
    """The subscriber's clock is an hour ahead of the provider's, and then falls back to it."""
    stored = with_table(subscriber, 200_000)
    copy()
    subscriber.server.clock.set("+0")
    subscriber.server.restart()
    assert Session(subscriber.server).one("SELECT idgen_snowflake()") > stored


def test_pglogical_does_not_lower_the_subscribers_lease(pglogical):
    provider, subscriber = pglogical(1, "+0"), pglogical(2, "+1h")
    subscribe(subscriber, provider)
    with_table(provider)
    assert_outlives(lambda: synchronize(provider, subscriber), subscriber)


@pytest.fixture
def all_sequences(installation, new_server):
    if installation.major < 19:
        pytest.skip("a publication can hold sequences from PostgreSQL 19")

    def make(provider_clock, subscriber_clock):
        provider = Session(new_server({"wal_level": "logical"}, clock=provider_clock))
        subscriber = Session(new_server(node=2, clock=subscriber_clock))
        with_table(provider)
        provider.run("CREATE PUBLICATION everything FOR ALL SEQUENCES")

        def copy():
            subscriber.run(
                f"CREATE SUBSCRIPTION s CONNECTION '{provider.server.conninfo()}' "
                "PUBLICATION everything"
            )
            wait_until(lambda: subscriber.one(VALUES) == provider.one(VALUES), "the sequences")

        return copy, subscriber

    return make


def test_for_all_sequences_does_not_lower_the_subscribers_lease(all_sequences):
    assert_outlives(*all_sequences("+0", "+1h"))


def test_for_all_sequences_does_not_raise_it(all_sequences):
    copy, subscriber = all_sequences("+1h", "+0")
    with_table(subscriber)
    copy()
    assert lead(subscriber, "idgen_snowflake()") < NEAR


def test_for_all_tables_needs_no_idgen_on_the_subscriber(new_server, blank_server):
    provider = Session(new_server({"wal_level": "logical"}))
    subscriber = Session(blank_server().init().start())
    subscriber.run("CREATE TABLE t (id bigint PRIMARY KEY)")
    with_table(provider)
    provider.run("CREATE PUBLICATION everything FOR ALL TABLES")
    conninfo = provider.server.conninfo()
    subscriber.run(f"CREATE SUBSCRIPTION s CONNECTION '{conninfo}' PUBLICATION everything")
    subscriber.wait_for("SELECT max(id) = %s FROM t", with_table(provider))
