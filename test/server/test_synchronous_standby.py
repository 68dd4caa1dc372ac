"""Where commits wait for a standby, so does the lease."""

from pathlib import Path

import psycopg
import pytest
from support import Session, assert_carries_on, in_background, increasing, lead, with_table

pytestmark = pytest.mark.every_version

WAITS = "SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = %s"


@pytest.fixture
def pair(new_server, new_copy):
    """A primary whose standby has stopped, and whose lease has run out since."""
    primary = new_server(clock="-10")
    db = Session(primary)
    with_table(db)
    standby = new_copy(primary, clock="-1h").start()
    primary.configure({"synchronous_standby_names": "*"})
    db.run("SELECT pg_reload_conf()")
    db.wait_for("SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'")
    primary.seen = db.one("SELECT idgen_snowflake()")
    standby.stop()
    primary.clock.set("+0")
    return primary, standby


def promote(primary, standby):
    primary.stop("immediate")
    standby.configure({"synchronous_standby_names": ""}).start().psql("SELECT pg_promote(false)")
    db = Session(standby)
    db.wait_for("SELECT NOT pg_is_in_recovery()")
    return db


@pytest.mark.parametrize("renewed_by", ["nobody", "a local session"])
def test_no_client_gets_an_id_that_the_standby_could_repeat(pair, renewed_by):
    primary, standby = pair
    db, admin = Session(primary), Session(primary)
    if renewed_by == "a local session":
        admin.run("SET synchronous_commit = local")
        assert increasing(admin.ids("idgen_snowflake()", 40))
    for _ in range(3):
        with in_background(lambda: db.ids("idgen_snowflake()")) as call:
            admin.wait_for(WAITS, db.pid)
            admin.run("SELECT pg_cancel_backend(%s)", db.pid)
            with pytest.raises(psycopg.errors.QueryCanceled):
                call.result()
    # In particular, nothing told the client that its transaction had committed.
    assert db.notices == []
    assert_carries_on(promote(primary, standby), primary.seen)


@pytest.mark.parametrize(
    "raising", ["SELECT idgen_adopt_lease({})", "INSERT INTO idgen_internal.lease VALUES ({})"]
)
def test_a_raised_lease_reaches_the_standby_before_the_call_returns(pair, raising):
    primary, standby = pair
    db = Session(primary)
    db.run("BEGIN")
    with in_background(lambda: db.run(raising.format("now() + '1 day'"))) as call:
        Session(primary).wait_for(WAITS, db.pid)
        standby.start()
        call.result()
    standby.stop("immediate")
    assert lead(promote(primary, standby), "idgen_snowflake()").days == 1


def test_the_wait_ends_when_the_standby_is_back(pair):
    primary, standby = pair
    db = Session(primary)
    db.run("BEGIN")
    with in_background(lambda: db.ids("idgen_snowflake()", 40)) as call:
        Session(primary).wait_for(WAITS, db.pid)
        standby.start()
        seen = call.result()[-1]
    standby.stop("immediate")
    assert promote(primary, standby).one("SELECT idgen_snowflake()") > seen


def test_it_waits_on_an_earlier_minor_release_than_it_was_built_for(installation, pair):
    installation.install_module(Path(__file__).with_name("old_standby_flag.cpp"))
    db, admin = Session(pair[0]), Session(pair[0])
    admin.run(
        "SET synchronous_commit = local; CREATE FUNCTION set_old_standby_flag() RETURNS void "
        "LANGUAGE c AS 'idgen_old_standby_flag'; SELECT set_old_standby_flag()"
    )
    with in_background(lambda: db.error("SELECT idgen_snowflake()")) as call:
        admin.wait_for(WAITS, db.pid)
        admin.run("SELECT pg_cancel_backend(%s)", db.pid)
        assert call.result().sqlstate == "57014"


def test_the_wait_ends_when_no_standby_is_asked_for(pair):
    primary, _ = pair
    db, admin = Session(primary), Session(primary)
    with in_background(lambda: db.ids("idgen_snowflake()")) as call:
        admin.wait_for(WAITS, db.pid)
        primary.configure({"synchronous_standby_names": ""})
        admin.run("SELECT pg_reload_conf()")
        assert call.result()[0] > primary.seen


def test_a_logical_subscriber_can_be_the_synchronous_standby(new_server):
    primary = Session(new_server({"wal_level": "logical"}))
    subscriber = Session(new_server(node=2))
    primary.run("CREATE PUBLICATION nothing")
    conninfo = primary.server.conninfo()
    subscriber.run(f"CREATE SUBSCRIPTION s CONNECTION '{conninfo}' PUBLICATION nothing")
    primary.server.configure({"synchronous_standby_names": "s"})
    primary.run("SELECT pg_reload_conf()")
    primary.wait_for("SELECT count(*) = 1 FROM pg_stat_replication WHERE sync_state = 'sync'")
    assert increasing(primary.ids("idgen_snowflake()", 40))
