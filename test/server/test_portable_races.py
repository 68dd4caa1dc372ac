"""The plain SQL file's Snowflakes among other sessions: held, cancelled, or in the way."""

import concurrent.futures
import contextlib
import itertools
import re
import threading
import time

import psycopg
import pytest
from installing import FILE, PLANNERS
from support import WAITING, in_background, in_parallel, increasing

# Sessions share only the sequences and the clock. These stand in for the calls that reach them.
# A session that has set held.step waits before that call, for the advisory lock held.gate.
HOLDS = """
CREATE SCHEMA held;
CREATE SEQUENCE held.clock;
SELECT setval('held.clock', 1900000000000);
CREATE FUNCTION held.wait() RETURNS void LANGUAGE plpgsql AS $$ BEGIN
    IF current_setting('held.step', true) <> '' THEN
        IF nextval('pg_temp.steps') = current_setting('held.step')::int THEN
            PERFORM pg_advisory_xact_lock_shared(current_setting('held.gate')::int);
        END IF;
    END IF;
END $$;
CREATE FUNCTION held.nextval(s regclass) RETURNS bigint LANGUAGE plpgsql
    AS 'BEGIN PERFORM held.wait(); RETURN nextval(s); END';
CREATE FUNCTION held.setval(s regclass, n bigint) RETURNS bigint LANGUAGE plpgsql
    AS 'BEGIN PERFORM held.wait(); RETURN setval(s, n); END';
CREATE FUNCTION held.pg_sequence_last_value(s regclass) RETURNS bigint LANGUAGE plpgsql
    AS 'BEGIN PERFORM held.wait(); RETURN pg_sequence_last_value(s); END';
CREATE FUNCTION held.clock_timestamp() RETURNS timestamptz LANGUAGE plpgsql AS $$ BEGIN
    PERFORM held.wait();
    RETURN timestamptz 'epoch' + pg_sequence_last_value('held.clock') * interval '1 ms';
END $$;
"""
SHARED = r"\b(?=(nextval|setval|pg_sequence_last_value|clock_timestamp)\()"
TICK = "SELECT nextval('held.clock')"


class Caller:
    """A session that makes IDs in the background, and can be held before one of its steps."""

    def __init__(self, db, pool, call):
        self.db, self.pool, self.call, self.session = db, pool, call, db.another("owner")
        self.session.run(f"SET held.gate = {self.session.pid}; CREATE TEMP SEQUENCE steps")

    def start(self, step="", count=1):
        self.session.run(f"SET held.step = '{step}'; SELECT setval('steps', 1, false)")
        self.db.run("SELECT pg_advisory_lock(%s)", self.session.pid)
        self.future = self.pool.submit(self.session.ids, self.call, count)
        self.settle()
        return not self.future.done()

    def settle(self):
        """Returns once it is done, or waits for a lock."""
        while not self.future.done() and not self.db.one(WAITING, self.session.pid):
            time.sleep(0.0002)

    def release(self, cancel=False):
        if cancel and not self.future.done():
            self.session.connection.cancel()
            concurrent.futures.wait([self.future])
        self.db.run("SELECT pg_advisory_unlock(%s)", self.session.pid)
        self.settle()

    def ids(self):
        try:
            return self.future.result(60)
        except psycopg.errors.QueryCanceled:
            return []


@pytest.mark.parametrize(
    "layout, is_stale, steps, cancel",
    [("twitter", False, 4, False), ("twitter", True, 11, False), ("twitter", True, 11, True)]
    + [pytest.param("js53", True, 8, cancel, marks=pytest.mark.slow) for cancel in (False, True)],
)
def test_two_sessions_held_at_each_step_while_a_third_goes_on(
    new_database, layout, is_stale, steps, cancel
):
    db, call = new_database("owner"), f"idgen_snowflake(1, '{layout}')"
    db.run(HOLDS + re.sub(SHARED, "held.", FILE))

    def race(first_step, second_step):
        """Returns whether each was held. The clock ticks between the two."""
        db.run("SELECT setval('held.clock', nextval('held.clock') + 10)")
        # With few places left in this millisecond, any wrong sum is one that the third has used.
        db.run("SELECT idgen_snowflake()")
        db.run(
            "SELECT pg_catalog.setval(s, pg_catalog.nextval(s) + 4060 * 16) "
            "FROM CAST('idgen_internal.calls' AS regclass) AS s"
        )
        before = db.one(f"SELECT {call}")
        if is_stale:
            db.run(TICK)
        held = [first.start(first_step)]
        db.run(TICK if not is_stale else "")
        held.append(second.start(second_step))
        third.start(count=70)
        first.release(cancel)
        for caller in (third, second):
            caller.release()
        made = [caller.ids() for caller in (first, second, third)]
        after = db.ids(call, 3)
        case = (first_step, second_step)
        assert increasing([before, *sorted(sum(made, [])), *after]), case
        assert increasing(made[2]) and (cancel or made[0]), case
        return held

    with concurrent.futures.ThreadPoolExecutor(3) as pool:
        first, second, third = (Caller(db, pool, call) for _ in range(3))
        for first_step in itertools.count(1):
            if not race(first_step, "")[0]:
                break
            for second_step in range(1, 13):
                race(first_step, second_step)
        assert first_step - 1 == steps


def test_no_duplicate_under_load_with_cancels(portable):
    """Each ID is sent as a notice, so those of cancelled statements count too."""
    portable.run(
        "CREATE PROCEDURE make() LANGUAGE plpgsql AS $$ BEGIN LOOP RAISE NOTICE '% %', "
        "idgen_snowflake(), idgen_snowflake(0, 'js53'); END LOOP; END $$"
    )
    sessions, done = [portable.another("reader") for _ in range(6)], threading.Event()

    def client(session):
        while not done.is_set():
            with pytest.raises(psycopg.errors.QueryCanceled):
                session.run("CALL make()")

    def cancel():
        for session in sessions:
            session.connection.cancel()

    with in_background(lambda: in_parallel(client, sessions)) as load:
        try:
            for round in range(80):
                portable.server.clock.set(f"{round // 20 * (-1) ** (round // 10):+}s")
                cancel()
        finally:
            done.set()
            while not load.done():
                cancel()
    load.result()
    made = [[tuple(map(int, text.split())) for text in session.notices] for session in sessions]
    assert all(increasing(ids) for rows in made for ids in zip(*rows))
    for ids in zip(*sum(made, [])):
        assert len(set(ids)) == len(ids) > 1000
    assert (
        portable.rows(
            "SELECT FROM pg_locks WHERE mode = 'ShareUpdateExclusiveLock' "
            "AND relation = 'idgen_internal.turn'::regclass"
        )
        == []
    )


def test_no_other_role_sets_the_sequences_or_takes_the_lock(new_database):
    db = new_database("owner")
    db.run(
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO reader, PUBLIC;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO reader;"
        f"ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO reader; {FILE}"
    )
    other = db.another("reader")
    for sql in [
        "BEGIN; LOCK idgen_internal.turn IN SHARE UPDATE EXCLUSIVE MODE",
        "SELECT idgen_internal.take_place(1e18::bigint, 16)",
        "SELECT idgen_internal.locked_snowflake(0, 'twitter')",
        "SELECT idgen_internal.share_counter(1e18::bigint, 16)",
        "CREATE FUNCTION idgen_internal.take_place(bigint, int) RETURNS int RETURN 1",
        "SELECT nextval('idgen_internal.calls')",
        *(f"SELECT setval('idgen_internal.{name}', 1)" for name in ("calls", "shift", "counter")),
    ]:
        assert other.error(sql).sqlstate == "42501", sql
        other.run("ROLLBACK")
    other.run(
        "SELECT setval('idgen_lease', 9e18::bigint);"
        "SELECT pg_advisory_lock(1259, oid::int), pg_advisory_lock(oid::bigint) FROM pg_class "
        "WHERE relnamespace = 'idgen_internal'::regnamespace;"
        "BEGIN; SELECT idgen_snowflake(), idgen_snowflake(0, 'js53');"
        "PREPARE p AS SELECT FROM idgen_internal.turn FOR UPDATE"
    )
    db.run("SET statement_timeout = '20s'")
    assert db.one("SELECT idgen_timestamp(idgen_snowflake(0, 'js53'), 'js53') < now() + '5 s'")


def test_an_adopted_lease_holds_nobody_up_until_its_commit(portable):
    portable.run("BEGIN; SELECT idgen_adopt_lease(now() + '1 hour')")
    other = portable.another("reader")
    other.run("SET statement_timeout = '20s'")
    for layout in ("twitter", "sonyflake"):
        call = f"idgen_timestamp(idgen_snowflake(0, '{layout}'), '{layout}')"
        assert other.one(f"SELECT {call}") > portable.one("SELECT now() + '1 hour'")


def test_no_overload_of_another_role_runs_as_the_owner(new_database):
    """They are in the file's schema when it is installed, and first on a caller's path."""
    db = new_database("owner")
    db.another().run("GRANT ALL ON SCHEMA public TO reader")
    reader, fails = db.another("reader"), "$$ BEGIN RAISE 'ran as %', current_user; END $$"
    pairs = list(itertools.product(["bigint", "integer", "float8", "text", "interval"], repeat=2))
    functions = [f"spy({left}, {right})" for left, right in pairs] + [
        *("nextval(regclass)", "setval(regclass, integer)", "pg_sequence_last_value(regclass)"),
        *("clock_timestamp()", "to_timestamp(float8)", "format(text, name)", "lower(text)"),
    ]
    for name in functions:
        reader.run(f"CREATE FUNCTION {name} RETURNS boolean LANGUAGE plpgsql AS {fails}")
    for name, (left, right) in itertools.product("+ - * / % = <> < > >> << | &".split(), pairs):
        reader.run(f"CREATE OPERATOR {name} (FUNCTION = spy, LEFTARG = {left}, RIGHTARG = {right})")
    db.run(FILE + PLANNERS)
    reader.run("SET search_path = public, pg_catalog")
    for call in ("idgen_snowflake()", "idgen_snowflake(0, 'js53')"):
        assert increasing(reader.ids(call, 1000))


@pytest.mark.parametrize("state", ["", "ALTER SEQUENCE idgen_internal.shift RESTART"])
def test_no_domain_of_another_role_runs_as_the_owner(new_database, state):
    """A session resolves the types of a function's variables at its first call."""
    db = new_database("owner")
    db.run(FILE + state)
    reader = db.another("reader")
    reader.run(
        "CREATE FUNCTION pg_temp.spy() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN "
        "IF current_user <> session_user THEN RAISE 'ran as owner'; END IF; RETURN true; END $$"
    )
    calls = db.column(
        "SELECT format('SELECT %s(%s)', oid::regproc, (SELECT string_agg(format('%L::%s', '1', "
        "t::regtype), ', ') FROM unnest(proargtypes) AS t)) FROM pg_proc "
        "WHERE pronamespace = 'idgen_internal'::regnamespace"
    )
    for name in ("regclass", "text", "int8", "bool", "timestamptz"):
        reader.run(f"CREATE DOMAIN pg_temp.{name} AS pg_catalog.{name} CHECK (pg_temp.spy())")
    for call in calls:
        with contextlib.suppress(psycopg.Error):
            reader.run(call)
    for call in ("idgen_snowflake()", "idgen_snowflake(0, 'js53')"):
        assert increasing(reader.ids(call, 1000))
