"""A draft moves a whole database, as its owner, and leaves every link as it was."""

import json

import pytest
from installing import INSTALL
from saas import SAAS, check_moved, draft_of
from specs import plan
from support import in_background, slow

pytestmark = pytest.mark.every_version


@pytest.fixture
def saas(new_database):
    db = new_database("owner")
    db.run(INSTALL + SAAS)
    return db


def test_the_key_at_risk_comes_first(saas):
    first = saas.one("SELECT tbl::text, round(used, 2)::float FROM idgen_keys() LIMIT 1")
    assert first == ("tickets", 0.85)


@pytest.mark.parametrize("target", ["uuidv7", *slow("bigint")])
def test_a_whole_database_under_load(saas, target, tmp_path):
    draft = draft_of(saas, target)
    steps = plan(saas, draft)
    rewritten = [step[1].split()[2] for step in steps if step[3] and "ALTER TABLE" in step[1]]
    assert len(rewritten) == len(set(rewritten)) == 31

    (tmp_path / "work.sql").write_text("SELECT work()")
    load = ["-Uowner", "-n", "-c3", "-R20", "-T4", "-f", tmp_path / "work.sql", saas.database]
    with in_background(lambda: saas.server.client("pgbench", *load)) as pgbench:
        saas.wait_for("SELECT count(*) > 105 FROM tenants")
        saas.run("SELECT idgen_migrate(%s::jsonb)", json.dumps(draft))
        assert "aborted" not in pgbench.result()

    check_moved(saas, draft)
