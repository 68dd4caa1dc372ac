"""sql/portable/idgen.sql, on a server that has no idgen, as an owner who is no superuser."""

import os
import random
import uuid
from datetime import timedelta

import pytest
from harness.fake_clock import FakeClock
from installing import FILE, SET_NODE
from support import HOUR, NEAR, SECOND, Session, assert_carries_on, in_parallel, increasing, lead
from support import with_table


@pytest.mark.every_version
class TestConformance:
    """Each query has the same answer from the file as from the module, or the same SQLSTATE."""

    ATTEMPT = """CREATE FUNCTION pg_temp.attempt(call text) RETURNS text LANGUAGE plpgsql AS $$
        BEGIN EXECUTE 'SELECT ' || call INTO call; RETURN call;
        EXCEPTION WHEN data_exception THEN RETURN SQLSTATE; END $$"""
    FUNCTIONS = """SELECT oid::regprocedure::text, pg_get_function_arguments(oid),
            pg_get_function_result(oid), provolatile, proisstrict
        FROM pg_proc WHERE pronamespace = 'public'::regnamespace ORDER BY 1"""
    # The first and the last time of a format, a time of today, and the times around each.
    EDGES = """SELECT at + us * interval '1 us' AS at
        FROM (VALUES ({first}), ({last}), ('2025-06-01 12:00Z')) AS ends (at),
             unnest('{{-10000, -1, 0, 1, 999, 1000, 9999, 10000}}'::int[]) AS us
        UNION ALL
        SELECT unnest('{{-infinity, infinity, 4713-01-01Z BC, 294276-12-31Z, NULL}}'::timestamptz[])
    """

    @pytest.fixture
    def same(self, db, portable):
        # No result may depend on these.
        portable.run("SET TimeZone = 'Asia/Kathmandu'; SET IntervalStyle = sql_standard")
        db.run("SET TimeZone = 'Asia/Kathmandu'")
        for session in (db, portable):
            session.run(f"SET jit = off; {self.ATTEMPT}")

        def compare(query, *parameters):
            as_text = f"SELECT r::text FROM ({query}) AS r ORDER BY 1"
            expected = db.column(as_text, *parameters)
            assert portable.column(as_text, *parameters) == expected
            return len(expected)

        return compare

    def formats(self, db):
        """The name in the bounds' functions, and the layout argument."""
        layouts = db.column("SELECT name FROM idgen_snowflake_layouts()")
        return [("uuidv7", ""), *(("snowflake", f", '{name}'") for name in layouts)]

    def test_signatures(self, db, portable):
        ours = portable.rows(self.FUNCTIONS)
        assert len(ours) == 14 and set(ours) < set(db.rows(self.FUNCTIONS))
        uncommented = "SELECT proname FROM pg_proc WHERE obj_description(oid, 'pg_proc') IS NULL"
        assert portable.rows(f"{uncommented} AND proowner = 'owner'::regrole") == []

    def test_seeded_values(self, db, same):
        seeded = random.Random(os.environ.get("IDGEN_SEED", 9562))
        # A quarter have the RFC's variant, and three of their sixteen versions have a time.
        ids = [uuid.UUID(int=seeded.getrandbits(128)) for _ in range(10_000)]
        ends = [uuid.UUID(int=bits, version=v) for bits in (0, 2**128 - 1) for v in (1, 4)]
        ids += [uuid.UUID(f"{id.hex[:12]}{v}{id.hex[13:]}") for id in ends for v in (1, 6, 7)]
        reading = "SELECT id, idgen_timestamp(id), idgen_within(id, '[1990-01-01Z, 6000-01-01Z)')"
        assert same(f"{reading} FROM unnest(%s) AS id", ids) == len(ids)

        # Microseconds of every magnitude, up to the year 11100.
        us = [seeded.getrandbits(seeded.randint(49, 58)) for _ in range(1000)]
        for kind, layout in self.formats(db):
            assert same(
                f"SELECT at, low, high, idgen_timestamp(low{layout}), "
                f"idgen_timestamp(high{layout}), idgen_within(high, tstzrange(at, NULL){layout}) "
                "FROM unnest(%s::bigint[]) AS us, "
                "coalesce(to_timestamp(us / 1000000) + mod(us, 1000000) * interval '1 us') AS at, "
                f"idgen_{kind}_min(at{layout}) AS low, idgen_{kind}_max(at{layout}) AS high",
                us,
            ) == len(us)

    def test_boundaries(self, db, same):
        for kind, layout in self.formats(db):
            low, high = (f"idgen_{kind}_{end}({{}}{layout})".format for end in ("min", "max"))
            first, last = (
                f"idgen_timestamp({low(repr(end))}{layout})" for end in ("-infinity", "infinity")
            )
            edges = f"WITH edges AS ({self.EDGES.format(first=first, last=last)})"
            assert same(f"{edges} SELECT at, {low('at')}, {high('at')} FROM edges") == 29
            # Each end of a range is worked out alone. So each edge meets both kinds of bound, with
            # no other end, and with one in the same tick.
            assert 3000 < same(
                f"{edges}, ids AS (SELECT DISTINCT unnest(ARRAY[{low('at')}, {high('at')}]) AS id "
                "FROM edges), periods AS (SELECT unnest(ARRAY[tstzrange(at, NULL, b), "
                "tstzrange(NULL, at, b), tstzrange(at, at + '1 us', b), 'empty', NULL]) AS during "
                "FROM edges, unnest('{[], ()}'::text[]) AS b) "
                f"SELECT id, during, idgen_within(id, during{layout}) FROM ids, periods"
            )

    def test_ids_from_their_fields(self, db, same):
        seeded = random.Random(os.environ.get("IDGEN_SEED", 9562))
        us = [seeded.getrandbits(seeded.randint(49, 58)) for _ in range(100)]
        for kind, layout in self.formats(db):
            first, last = (
                f"idgen_timestamp(idgen_{kind}_min('{end}'{layout}){layout})"
                for end in ("-infinity", "infinity")
            )
            fields = ["0, 0", "-1, 0", "0, -1", "0, 255", "15, 256", "1023, 4095", "1024, 4096"]
            if kind == "uuidv7":
                fields = [-1, 0, seeded.getrandbits(62), 2**62 - 1, 2**62]
            assert same(
                "SELECT at, f, pg_temp.attempt(format(%s::text, at, f)) "
                "FROM unnest(%s::text[]) AS f, "
                f"({self.EDGES.format(first=first, last=last)} UNION ALL "
                "SELECT to_timestamp(us / 1000000) + mod(us, 1000000) * interval '1 us' "
                "FROM unnest(%s::bigint[]) AS us) AS times",
                f"idgen_{kind}_from(%L, %s{layout})",
                [f"{field}" for field in fields],
                us,
            ) == 129 * len(fields)

    def test_errors(self, db, same):
        calls = ["idgen_snowflake(NULL)", "idgen_snowflake(0, NULL)"]
        for _, layout in [*self.formats(db)[1:], (0, ", 'JS53'"), (0, ", 'x'"), (0, ", ''")]:
            ids = (-(2**63), -1, 0, 2**53 - 1, 2**53, 2**63 - 1)
            calls += [f"idgen_timestamp({id}::numeric::bigint{layout})" for id in ids]
            calls += [f"idgen_within({id}::numeric::bigint, '(,)'{layout})" for id in ids]
            nodes = (-1, 0, 1, 15, 16, 1023, 1024, 8191, 8192, 65535, 65536)
            calls += [f"idgen_snowflake({node}{layout}) > 0" for node in nodes]
        assert same("SELECT c, pg_temp.attempt(c) FROM unnest(%s::text[]) AS c", calls) > 200

    def test_the_module_reads_what_the_file_makes(self, db, portable):
        for name, node in db.rows("SELECT name, 2 ^ node_bits - 1 FROM idgen_snowflake_layouts()"):
            start = portable.one("SELECT clock_timestamp()")
            ids = portable.ids(f"idgen_snowflake({node:.0f}, '{name}')", 600)
            assert increasing(ids)
            for id in (ids[0], ids[-1]):
                at, found = db.one(
                    "SELECT created_at, node FROM idgen_inspect(%s, %s)", f"{id}", name
                )
                assert found == node and -timedelta(milliseconds=10) < at - start < HOUR / 60
        before, id, after = portable.one("SELECT now(), idgen_uuidv7(), clock_timestamp()")
        # PostgreSQL 18 reads the clock more finely than clock_timestamp() does.
        after += timedelta(microseconds=1)
        assert before <= db.one("SELECT idgen_timestamp_us(%s)", id) <= after


def test_what_it_lacks_is_an_error(portable):
    for call, sqlstate in [
        ("idgen_snowflake(0, 'twitter, epoch=2024-01-01')", "22023"),
        ("idgen_timestamp(1, 'sonyflake, epoch=2025-01-01')", "22023"),
        ("idgen_timestamp('01ARZ3NDEKTSV4RRFFQ69G5FAV')", "42725"),
        ("idgen_uuidv7('1 day')", "42883"),
    ]:
        assert portable.error(f"SELECT {call}").sqlstate == sqlstate
    portable.run("SET default_transaction_read_only = on; SELECT idgen_uuidv7()")
    assert portable.error("SELECT idgen_snowflake()").sqlstate == "25006"


def test_it_refuses_a_database_that_has_the_extension(db):
    assert db.error(FILE).sqlstate == "55000"


def test_running_it_again_keeps_the_node_and_the_order(portable):
    portable.run(SET_NODE)
    stored = with_table(portable, 100)
    portable.run("CREATE VIEW v AS SELECT idgen_timestamp(id) FROM t WHERE idgen_within(id, '(,)')")
    portable.server.clock.set("-1h")
    portable.run(FILE)
    assert_carries_on(portable, stored)
    assert portable.column("SELECT DISTINCT id >> 12 & 1023 FROM t") == [7]


def test_it_refuses_a_second_schema(portable):
    portable.run("CREATE SCHEMA tenant; SET search_path = tenant, public")
    assert "in schema public already" in portable.error(FILE).message_primary


def test_it_refuses_another_role_whose_objects_the_generator_could_not_use(portable):
    assert "belongs to owner" in portable.another().error(FILE).message_primary


def test_any_role_makes_ids_but_cannot_move_them(portable):
    portable.run("REVOKE ALL ON ALL FUNCTIONS IN SCHEMA idgen_internal FROM PUBLIC;" + FILE)
    assert "idgen_lease" in portable.server.client("pg_dump", "-U", "reader", "app")
    reader = portable.another("reader")
    reader.run("SET search_path = ''; SELECT public.idgen_uuidv7(), public.idgen_snowflake()")
    assert reader.error("SELECT setval('public.idgen_lease', 1)").sqlstate == "42501"
    assert reader.error("SELECT public.idgen_adopt_lease(now())").sqlstate == "42501"
    assert portable.error("SELECT idgen_adopt_lease('infinity')").sqlstate == "22008"


def test_eight_clients_make_no_duplicate_while_the_clock_jumps(portable):
    portable.run("CREATE TABLE made (client int, n serial, a uuid UNIQUE, b bigint UNIQUE)")

    def client(number):
        session = portable.another("owner")
        for round in range(10):
            if number == 0:
                portable.server.clock.set(f"{round * (-1) ** round:+}s")
            session.run(
                f"INSERT INTO made (client, a, b) SELECT {number}, idgen_uuidv7(), "
                "idgen_snowflake() FROM generate_series(1, 500)"
            )

    in_parallel(client, range(8))
    for number in range(8):
        rows = portable.rows("SELECT a, b FROM made WHERE client = %s ORDER BY n", number)
        assert len(rows) == 5000 and all(map(increasing, zip(*rows)))


def test_ids_count_on_under_a_frozen_clock(portable):
    portable.server.clock.set("2030-01-01 00:00:00")
    for call in ("idgen_uuidv7()", "idgen_snowflake()", "idgen_snowflake(0, 'sonyflake')"):
        assert increasing(portable.ids(call, 5000) + portable.ids(call, 2)), call


@pytest.mark.parametrize("clock", ["2005-01-01 00:00:00", "2081-01-01 00:00:00"])
def test_nothing_wraps(portable, clock):
    portable.server.clock.set(clock)
    assert portable.error("SELECT idgen_snowflake()").sqlstate == "22008"
    portable.server.clock.set("+0")
    assert abs(lead(portable, "idgen_snowflake()")) < NEAR


def test_nothing_wraps_while_ids_lead_the_clock(portable):
    last = "idgen_timestamp(idgen_snowflake_max('infinity'))"
    portable.run(f"SELECT idgen_adopt_lease({last} - interval '1 s')")
    assert min(portable.ids("idgen_snowflake()", 4000)) > 2**63 - 2**22
    assert (
        portable.error("SELECT idgen_snowflake() FROM generate_series(1, 96)").sqlstate == "22008"
    )


def test_mixed_layouts_each_increase_and_keep_to_the_clock(portable):
    calls = [f"idgen_snowflake(0, '{name}')" for name in ("twitter", "sonyflake", "mastodon")]
    rows = portable.rows(f"SELECT {', '.join(calls)} FROM generate_series(1, 2000)")
    assert all(map(increasing, zip(*rows))) and lead(portable, "idgen_snowflake()") < SECOND


def test_snowflakes_carry_on_after_a_crash_and_a_promotion(portable, blank_server, stock):
    standby = blank_server(of=stock).base_backup(portable.server)
    FakeClock(standby, "-1h")
    standby.start()
    stored = with_table(portable, 1000)
    copy = Session(standby, "app")
    copy.wait_for(
        "SELECT pg_last_wal_replay_lsn() >= %s::pg_lsn",
        portable.one("SELECT pg_current_wal_flush_lsn()::text"),
    )
    copy.run("SELECT pg_promote()")
    assert_carries_on(copy, stored)

    portable.server.clock.set("-1h")
    portable.server.restart("immediate")
    assert_carries_on(portable.another("owner"), stored)


def test_within_uses_the_index_and_prunes(portable):
    hour = "tstzrange(now() - interval '1 hour', NULL)"
    for kind, type in [("uuidv7", "uuid"), ("snowflake", "bigint")]:
        portable.run(
            f"CREATE TABLE {kind} (id {type} PRIMARY KEY DEFAULT idgen_{kind}()) "
            f"PARTITION BY RANGE (id); CREATE TABLE {kind}_old PARTITION OF {kind} "
            f"FOR VALUES FROM (MINVALUE) TO (idgen_{kind}_min('2020-01-01Z'));"
            f"CREATE TABLE {kind}_new PARTITION OF {kind} "
            f"FOR VALUES FROM (idgen_{kind}_min('2020-01-01Z')) TO (MAXVALUE)"
        )
        query = f"EXPLAIN SELECT FROM {kind} WHERE idgen_within(id, {hour})"
        plan = "".join(portable.column(query))
        assert "Index Cond" in plan and "_old" not in plan
