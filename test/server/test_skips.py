"""scripts/test fails on a skip that it does not expect."""

import os
import sys

import pytest
import skips
from run_tests import run_suite

LACKING = ["citus", "TYPEID_SPEC", "pglogical", "pg_cron", "pgbouncer", "git history"]


@pytest.mark.parametrize(
    "reason, majors",
    [
        ("soft errors came with PostgreSQL 16", [14, 15]),
        ("0.1.0 builds up to PostgreSQL 17", [18, 19]),
        ("PostgreSQL 16 is flaky", []),
        ("redis is missing", []),
        ("", []),
    ],
)
def test_a_version_excuses_a_skip_on_one_side_of_it(reason, majors):
    assert [n for n in range(14, 20) if skips.is_expected(reason, n, set(LACKING))] == majors


@pytest.mark.parametrize(
    "strict, from_conda, shallow, required",
    [
        (False, False, False, []),
        (True, False, False, ["pglogical", "pg_cron", "pgbouncer", "git history"]),
        (True, True, False, ["pgbouncer", "git history"]),
        (True, False, True, ["pglogical", "pg_cron", "pgbouncer"]),
    ],
)
def test_what_a_run_may_not_lack(strict, from_conda, shallow, required):
    may_lack = skips.optional(strict, from_conda, shallow)
    refused = [x for x in LACKING if not skips.is_expected(f"{x} is missing", 15, may_lack)]
    assert refused == required


def test_every_way_to_skip_is_judged(tmp_path, capsys):
    (tmp_path / "test_module.py").write_text("import pytest; pytest.importorskip('no_such_module')")
    (tmp_path / "test_each.py").write_text(
        """import pytest
@pytest.fixture
def absent(): pytest.skip("no")
def test_passes(): pass
def test_excused(): pytest.skip("yes")
@pytest.mark.skip(reason="yes")
def test_excused_by_mark(): pass
def test_call(): pytest.skip("no")
def test_fixture(absent): pass
@pytest.mark.skip
def test_mark(): pass
@pytest.mark.xfail
def test_xfail(): assert False
@pytest.mark.parametrize("case", [])
def test_no_cases(case): pass
"""
    )
    report = tmp_path / "report.xml"
    options = ["-c", os.devnull, f"--rootdir={tmp_path}", f"--junitxml={report}", tmp_path]
    command = [sys.executable, "-m", "pytest", *options]
    counts = run_suite(command, report, {"PYTEST_ADDOPTS": ""}, lambda reason: reason == "yes")
    assert counts == {"passed": 1, "skipped": 2, "failed": 6}
    assert "UNEXPECTED SKIP test_each.test_fixture: no" in capsys.readouterr().out
