"""A plan that ends in Snowflakes can be read with no node, and runs only with one."""

import pytest
from online import FAMILY, call, prepare, run, steps
from support import Session, schema_of

pytestmark = pytest.mark.needs_module

BLOCKING = "idgen_migration_plan('parent', 'id', 'snowflake')"
ONLINE = call("parent", "snowflake")
NEW_NODE = "INSERT INTO parent DEFAULT VALUES RETURNING idgen_snowflake_node(id)"


@pytest.fixture
def db(new_server):
    session = Session(new_server(node=None))
    session.run(f"LOAD 'idgen'; {FAMILY}")
    return session


def set_node(db, node):
    db.run(f"ALTER SYSTEM SET idgen.node_id = {node}")
    db.run("SELECT pg_reload_conf()")
    db.wait_for("SELECT current_setting('idgen.node_id')::int = %s", node)


def assert_lacks_node(db, sql):
    before = schema_of(db)
    error = db.error(sql)
    assert error.sqlstate == "55000" and "node" in error.message_primary
    assert schema_of(db) == before


@pytest.mark.parametrize("plan", [BLOCKING, ONLINE], ids=["blocking", "online"])
def test_the_first_step_needs_a_node(db, plan):
    saved = steps(db, plan)
    assert_lacks_node(db, saved[0])
    set_node(db, 7)
    assert steps(db, plan) == saved
    for sql in saved:
        db.run(sql)
    assert db.one(NEW_NODE) == 7


def test_one_statement_needs_a_node_only_for_snowflakes(db):
    assert_lacks_node(db, "SELECT idgen_migrate('parent', 'id', 'snowflake')")
    db.run("SELECT idgen_migrate('parent', 'id', 'uuidv7')")


def test_a_saved_plan_needs_a_node_that_fits_its_layout(db):
    first = steps(db, "idgen_migration_plan('parent', 'id', 'snowflake', layout => 'js53')")[0]
    set_node(db, 16)
    assert db.error(first).sqlstate == "22023"


def test_the_swap_needs_a_node(db):
    set_node(db, 7)
    prepare(db, ONLINE)
    (swap,) = steps(db, ONLINE, "phase = 'swap'")
    set_node(db, -1)
    assert_lacks_node(db, swap)
    resumed = steps(db, ONLINE)
    assert_lacks_node(db, resumed[0])
    set_node(db, 8)
    db.run(resumed[0])
    db.run(resumed[1])
    run(db, ONLINE)
    assert db.one(NEW_NODE) == 8
