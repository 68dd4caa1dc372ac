"""An online migration that 0.2.0 began can be finished or undone after the update."""

import pytest
from online import FAMILY, LINKED, WRITE, call, run, steps, undo
from releases import UPDATE
from support import restore, schema_of

pytestmark = pytest.mark.needs_module

# The number of steps in 0.2.0's plan, and of those before its swap.
STEPS = {"snowflake": (10, 7), "uuidv7": (13, 10)}
MOMENTS = [(target, done) for target, (total, _) in STEPS.items() for done in range(1, total)]


def begun(new_database, target, done):
    """The database after some steps, and the steps that its user still has in a file."""
    db = new_database("owner")
    db.run(f"CREATE EXTENSION idgen VERSION '0.2.0'; {FAMILY}")
    db.run("ALTER TABLE child ALTER parent SET NOT NULL; UPDATE parent SET at = '2020-01-01Z'")
    db.before = schema_of(db)
    plan = steps(db, call("parent", target, "at"))
    assert len(plan) == STEPS[target][0]
    for sql in plan[:done]:
        db.run(sql)
    db.run(WRITE)
    return db, plan[done:]


def assert_finishes(db, target):
    run(db, call("parent", target, "at"))
    db.run(WRITE)
    assert db.one(LINKED) == 302 and steps(db, call("parent", target)) == []
    assert not any("_idgen_" in line or "NOT VALID" in line for line in schema_of(db))
    if target == "uuidv7":
        assert (
            db.one("SELECT count(*) FROM parent WHERE idgen_timestamp(id) = '2020-01-01Z'") == 300
        )


@pytest.mark.slow
@pytest.mark.parametrize("target, done", MOMENTS)
def test_it_is_finished(new_database, target, done):
    db, _ = begun(new_database, target, done)
    db.run(UPDATE)
    assert_finishes(db, target)


@pytest.mark.parametrize("target, done", [("snowflake", 3), ("uuidv7", 2), ("uuidv7", 10)])
def test_it_is_undone(new_database, target, done):
    db, _ = begun(new_database, target, done)
    db.run(UPDATE)
    undo(db, "parent")
    assert schema_of(db) == db.before and db.one(LINKED) == 301


@pytest.mark.parametrize("target", STEPS)
def test_its_stored_swap_is_not_taken_on_trust(new_database, target):
    db, rest = begun(new_database, target, STEPS[target][1])
    db.run(UPDATE)
    assert db.error(rest[0]).sqlstate == "55000"
    assert_finishes(db, target)


@pytest.mark.every_version
@pytest.mark.parametrize("target", STEPS)
def test_its_dump_is_finished_or_undone(new_database, target):
    db, _ = begun(new_database, target, STEPS[target][1])
    finished, undone = new_database("owner"), new_database("owner")
    for copy in (finished, undone):
        restore(db, copy, "plain", "owner")
    assert_finishes(finished, target)
    undo(undone, "parent")
    assert schema_of(undone) == db.before
