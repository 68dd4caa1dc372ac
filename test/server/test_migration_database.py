"""A draft moves a whole database, as its owner, and leaves every link as it was."""

import json
from pathlib import Path

import pytest
from specs import accepted, plan
from support import in_background

pytestmark = pytest.mark.every_version


@pytest.fixture
def saas(new_database):
    db = new_database("owner")
    db.run("CREATE EXTENSION idgen;" + Path(__file__).with_name("saas.sql").read_text())
    return db


def check_links(db, type):
    """The oracle knows only the tags. Returns how many links it has followed."""
    columns = db.rows(
        "SELECT table_name, column_name, udt_name FROM information_schema.columns "
        "WHERE table_schema = 'public' AND table_name !~ '^events_|revenue'"
    )
    names = {(table, column) for table, column, _ in columns}
    keys = {
        tag: key
        for table, column in names
        if column == "id" and (table, "tag") in names
        for tag, key in db.rows(f"SELECT tag, id::text FROM {table} WHERE tag IS NOT NULL")
    }
    followed = 0
    for table, column, udt in columns:
        if column == "id" or (table, f"{column}_tag") in names:
            assert udt.lstrip("_") == ("text" if column == "row_id" else type), (table, column)
        if (table, f"{column}_tag") in names:
            each = "unnest" if udt.startswith("_") else ""
            links = db.rows(f"SELECT {each}({column})::text, {each}({column}_tag) FROM {table}")
            assert links and all(value == keys.get(tag) for value, tag in links), (table, column)
            followed += len(links)
    return followed


def test_the_key_at_risk_comes_first(saas):
    first = saas.one("SELECT tbl::text, round(used, 2)::float FROM idgen_keys() LIMIT 1")
    assert first == ("tickets", 0.85)


@pytest.mark.parametrize("target, type", [("bigint", "int8"), ("uuidv7", "uuid")])
def test_a_whole_database_under_load(saas, target, type, tmp_path):
    draft = accepted(saas.one("SELECT idgen_migration_spec(%s)", target))
    if target == "uuidv7":
        draft["ignore"] = ["users.stripe_user_id"]
    steps = plan(saas, draft)
    rewritten = [step[1].split()[2] for step in steps if step[3] and "ALTER TABLE" in step[1]]
    assert len(rewritten) == len(set(rewritten)) == 31

    (tmp_path / "work.sql").write_text("SELECT work()")
    load = ["-Uowner", "-n", "-c3", "-R20", "-T4", "-f", tmp_path / "work.sql", saas.database]
    with in_background(lambda: saas.server.client("pgbench", *load)) as pgbench:
        saas.wait_for("SELECT count(*) > 105 FROM tenants")
        saas.run("SELECT idgen_migrate(%s::jsonb)", json.dumps(draft))
        assert "aborted" not in pgbench.result()

    if target == "bigint":
        saas.run(
            "SELECT setval(oid, 3e9::bigint) FROM pg_class WHERE relkind = 'S' "
            "AND relnamespace = 'public'::regnamespace AND relname !~ '^idgen'"
        )
    saas.run("SELECT work()")
    assert check_links(saas, type) > 4000
    assert plan(saas, draft) == []
    if target == "uuidv7":
        assert saas.one("SELECT count(*) FROM users JOIN teams USING (id)") == 0
    assert saas.one("SELECT coalesce(max(used), 0) < 0.01 FROM idgen_keys()")
    assert saas.one("SELECT sum(count) FROM workload") == saas.one("SELECT count(*) FROM tickets")

    reader = saas.another("reader")
    tenant = saas.one("SELECT min(tag) FROM tenants")
    reader.run("SELECT set_config('app.tenant', %s, false)", tenant)
    assert reader.column("SELECT tenant_id_tag FROM tickets") == [tenant]
