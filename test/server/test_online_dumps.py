"""A dump that overlaps a step restores."""

import pytest
from harness.process import wait_until
from installing import INSTALL
from online import FAMILY, LINKED, call, run, steps
from support import in_background

DUMP_WAITS = "SELECT count(*) > 0 FROM pg_locks JOIN pg_stat_activity USING (pid) "
DUMP_WAITS += "WHERE NOT granted AND relation = 'held'::regclass"


@pytest.mark.slow
@pytest.mark.parametrize("target", ["snowflake", "uuidv7"])
@pytest.mark.parametrize("phase", ["swap", "finish"])
@pytest.mark.parametrize("name", ["pg_dump", "another"])
def test_a_step_waits_for_a_dump(new_database, target, phase, name):
    """pg_dump locks the tables in the order of their OIDs. Under its own name it is held up before
    it has locked those of the migration, and under another name after that."""
    db, plan = new_database("owner"), call("parent", target)
    tables = ["CREATE TABLE held ()", FAMILY]
    db.run(";".join([INSTALL, *tables[:: 1 if name == "pg_dump" else -1]]))
    *earlier, step = steps(db, plan, "phase <> 'finish'" if phase == "swap" else "true")
    for sql in earlier:
        db.run(sql)
    holder = db.another()
    holder.run("BEGIN; LOCK held")
    source = f"dbname={db.database} user=owner application_name={name}"
    with in_background(lambda: db.server.client("pg_dump", source)) as dump:
        db.wait_for(DUMP_WAITS)
        with in_background(lambda: db.run(step)) as change:
            try:
                waiting = "waiting for pg_dump" if name == "pg_dump" else "waiting to lock"
                wait_until(lambda: change.done() or waiting in "".join(db.notices), "the step")
            finally:
                holder.run("COMMIT")
    change.result()

    copy = new_database("owner")
    db.server.psql(dump.result(), "-Uowner", database=copy.database)
    run(copy, plan)
    assert copy.one(LINKED) == 300
