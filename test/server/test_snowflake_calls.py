"""What a session keeps from one Snowflake statement to the next never changes a result."""

import itertools

import pytest
from support import SECOND, Session, increasing

PREPARE = "SET plan_cache_mode = force_generic_plan; PREPARE q AS SELECT idgen_snowflake()"
NODE = "SELECT idgen_snowflake_node(%s::bigint)"


def planned(db, call):
    plan = db.one(f"EXPLAIN (VERBOSE, FORMAT JSON) SELECT {call}")
    return plan[0]["Plan"]["Output"][0]


def test_each_statement_gets_its_own_node_and_layout(db):
    calls = [(1, "twitter"), (2, "twitter"), (2, "js53"), (1, "discord"), (5000, "twitter")]
    for earlier, later in itertools.product(calls, calls[:-1]):
        # The last of the calls fails, after it has parsed its layout.
        db.run(
            f"DO $$ BEGIN PERFORM idgen_snowflake{earlier}; "
            "EXCEPTION WHEN invalid_parameter_value THEN END $$"
        )
        node, lead = db.one(
            "SELECT idgen_snowflake_node(id, %s), idgen_timestamp(id, %s) - clock_timestamp() "
            f"FROM idgen_snowflake{later} AS id",
            *[later[1]] * 2,
        )
        assert node == later[0] and abs(lead) < 60 * SECOND, (earlier, later)


def test_a_varying_layout_after_a_constant_one(db):
    db.run("SELECT idgen_snowflake(1, 'twitter')")
    layouts = "unnest('{twitter, js53, twitter}'::text[]) AS layout"
    assert db.column(f"SELECT idgen_snowflake(1, layout) < 2^53 FROM {layouts}") == [0, 1, 0]


def test_only_the_default_arguments_are_planned_away(db):
    for call in ["idgen_snowflake()", "idgen_snowflake(idgen_node_id(), 'twitter')"]:
        assert planned(db, call) == "idgen_snowflake()"
    db.run("CREATE FUNCTION other_node() RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN 9; END'")
    assert db.one(NODE, db.one("SELECT idgen_snowflake(other_node())")) == 9
    assert db.one("SELECT idgen_snowflake(layout => 'js53')") < 2**53
    assert db.one("SELECT idgen_snowflake(layout => NULL)") is None


def test_every_spelling_draws_from_one_stream(db):
    ids = db.rows(
        "SELECT idgen_snowflake(), idgen_snowflake(1), "
        "idgen_snowflake(layout => 'epoch=2010-11-04T01:42:54.657Z, time=41, node=10, sequence=12')"
        "FROM generate_series(1, 5000)"
    )
    assert increasing([id for row in ids for id in row])


def test_a_prepared_statement_follows_a_new_node(new_server):
    server = new_server()
    db = Session(server)
    db.run(PREPARE)

    def after_reload(setting, value):
        server.configure({setting: value}).psql("SELECT pg_reload_conf()")
        db.wait_for("SELECT current_setting(%s) = %s", setting, str(value))

    assert db.one(NODE, db.one("EXECUTE q")) == 1
    after_reload("idgen.node_id", 2)
    assert db.one(NODE, db.one("EXECUTE q")) == 2
    after_reload("idgen.node_id", 1024)
    assert [db.error("EXECUTE q").sqlstate for _ in range(2)] == ["22023"] * 2
    after_reload("idgen.node_map", "elsewhere=2")
    assert [db.error("EXECUTE q").sqlstate for _ in range(2)] == ["55000"] * 2


@pytest.mark.parametrize("function", ["idgen_node_id", "idgen_snowflake"])
def test_a_prepared_statement_obeys_a_revoke(db, function):
    reader = db.another("reader")
    reader.run(PREPARE)
    reader.run("EXECUTE q")
    db.run(f"REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC")
    assert reader.error("EXECUTE q").message_primary == f"permission denied for function {function}"
    db.run(f"GRANT EXECUTE ON FUNCTION {function} TO reader")
    assert db.one(NODE, reader.one("EXECUTE q")) == 1
