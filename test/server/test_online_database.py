"""One \\gexec moves a whole database, as its owner, while pgbench writes to all of it."""

import re
import threading

import pytest
from installing import INSTALL
from online import call_with, in_any_column_order, prepare, steps
from saas import SAAS, check_links, check_moved, draft_of
from specs import migrate
from support import in_background, schema_of, slow


@pytest.fixture
def saas(new_database):
    db = new_database("owner")
    db.run(INSTALL + SAAS)
    return db


@pytest.mark.every_version
@pytest.mark.parametrize("target", ["bigint", *slow("snowflake", "uuidv7")])
def test_a_whole_database_under_load(saas, target, tmp_path):
    draft, done = draft_of(saas, target), threading.Event()
    (tmp_path / "work.sql").write_text("SELECT work()")
    options = ["-Uowner", "-n", "-c3", "-R20", "-T2", "-f", tmp_path / "work.sql", saas.database]

    def load():
        while not done.is_set():
            report = saas.server.client("pgbench", *options)
            assert not re.search("aborted|failed transactions: [1-9]", report)

    plan = "idgen_migration_spec('bigint')"
    plan = f"idgen_online_migration_plan({plan})" if target == "bigint" else call_with(draft)
    with in_background(load) as pgbench:
        try:
            saas.wait_for("SELECT count(*) > 105 FROM tenants")
            script = f"SELECT sql FROM {plan} ORDER BY step \\gexec"
            saas.server.psql(script, "-Uowner", database=saas.database)
        finally:
            done.set()
    pgbench.result()
    check_moved(saas, draft)
    assert steps(saas, call_with(draft)) == []

    # work() updates no row, so the updates are those of the backfills.
    updates = "SELECT n_tup_upd, n_tup_ins FROM pg_stat_user_tables WHERE schemaname = 'public'"
    saas.wait_for(f"SELECT count(*) = 31 FROM ({updates}) AS t WHERE n_tup_upd > 0")
    assert all(updated <= inserted for updated, inserted in saas.rows(updates))


@pytest.mark.slow
@pytest.mark.parametrize("target", ["bigint", "uuidv7"])
def test_a_whole_database_is_undone(saas, target):
    draft, before = draft_of(saas, target), schema_of(saas)
    prepare(saas, call_with(draft))
    for sql in steps(saas, call_with(draft, "undo")):
        saas.run("SELECT work()")
        saas.run(sql)
    assert schema_of(saas) == before and check_links(saas) > 4000


@pytest.mark.slow
def test_it_works_after_the_swap_of_each_table(saas, new_database):
    draft, holder = draft_of(saas, "bigint"), saas.another()
    prepare(saas, call_with(draft))
    at_once, *rest = steps(saas, call_with(draft))
    holder.run("BEGIN; SELECT FROM users")
    saas.run("SET lock_timeout = '100ms'")
    saas.run(at_once)
    assert "could not lock all tables at once" in saas.notices[-1]
    holder.run("COMMIT")
    saas.run("RESET lock_timeout")
    for sql in rest:
        saas.run(sql)
        holder.run("SELECT work(); TABLE workload")
    assert check_links(saas, "int8") > 4000

    blocking = new_database("owner")
    blocking.run(INSTALL + SAAS)
    migrate(blocking, draft)
    assert in_any_column_order(schema_of(saas)) == in_any_column_order(schema_of(blocking))
