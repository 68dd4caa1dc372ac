"""Runs every suite on each PostgreSQL given, and adds up the results."""

import argparse
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import skips
from harness.installation import Installation
from harness.process import ROOT, Command, HarnessError, run, run_main, scratch_folder
from harness.server import throwaway_server

WERROR = ["WERROR=1"] if os.environ.get("CI") else []


def run_suite(
    command: Command,
    report: Path,
    env: dict[str, str] | None = None,
    may_skip: Callable[[str], bool] = lambda reason: False,
) -> Counter[str]:
    """Runs a suite that writes a JUnit report. One that dies counts as a failure, and so does each
    skip whose reason `may_skip` refuses."""
    with subprocess.Popen(command, cwd=ROOT, env={**os.environ, **(env or {})}) as suite:
        try:
            suite.wait()
        except SystemExit:
            # On Ctrl-C the suite has the signal too. Let it stop its own servers.
            suite.wait()
            raise
    counts: Counter[str] = Counter()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else []:
        skip = case.find("skipped")
        if {child.tag for child in case} & {"failure", "error"}:
            counts["failed"] += 1
        elif skip is None:
            counts["passed"] += 1
        elif may_skip(reason := skip.get("message", "")):
            counts["skipped"] += 1
        else:
            print(f"UNEXPECTED SKIP {case.get('classname')}.{case.get('name')}: {reason}")
            counts["failed"] += 1
    if suite.returncode != 0 and not counts["failed"]:
        counts["failed"] = 1
    return counts


def unit_tests(folder: Path) -> Counter[str]:
    print("== GoogleTest, under ASan and UBSan, then under TSan")
    run(["make", f"-j{os.cpu_count()}", "-f", ROOT / "test/unit/Makefile", *WERROR], cwd=folder)
    counts: Counter[str] = Counter()
    for program in (folder / "unit_tests", folder / "thread_tests"):
        report = program.with_suffix(".xml")
        counts += run_suite([program, "--gtest_brief=1", f"--gtest_output=xml:{report}"], report)
    return counts


def regression_tests(installation: Installation, valgrind: bool) -> Counter[str]:
    print(f"== pg_regress on {installation.version}" + (", under valgrind" if valgrind else ""))
    build = installation.build_folder(ROOT)
    with throwaway_server(installation) as server:
        if valgrind:
            suppressions = server.folder / "valgrind.supp"
            suppressions.write_text((ROOT / "test/valgrind.supp").read_text())
            server.wrapper = ["valgrind", "--quiet", f"--suppressions={suppressions}"]
        server.init().configure({"jit": "off"} if valgrind else {}).start()
        try:
            print(installation.make(build, "installcheck", env=server.client_env))
            failed = 0
        except HarnessError as error:
            diffs = build / "regression.diffs"
            text = diffs.read_text() if diffs.exists() else ""
            print(error, text)
            failed = max(text.count("\n+++ "), 1)
        server.stop()
        complaints = [line for line in server.log().splitlines() if line.startswith("==")]
    if complaints:
        print("\n".join(complaints))
    tests = len(list((ROOT / "sql").glob("*.sql")))
    return Counter(passed=tests - failed, failed=failed + bool(complaints))


def markers_for(number: int, versions: int, run_all: bool) -> tuple[str, str]:
    """Which server tests a version runs, by its place among those given: with the module, and then
    without it. The planners are the same either way, so no version runs all their tests twice."""
    release = "" if run_all else " and not builds_release"
    if number == versions - 1:
        return ("", "portable and every_version") if run_all else ("not slow" + release, "")
    if number == 0:
        others = "not portable and not slow and (every_version or not builds_release)"
        return others + release, "portable and not slow"
    return "every_version and not slow" + release, ""


def is_shallow_clone() -> bool:
    return run(["git", "rev-parse", "--is-shallow-repository"], cwd=ROOT).strip() == "true"


def server_tests(
    installation: Installation,
    older: Installation | None,
    strict: bool,
    *selection: str,
    portable: bool = False,
) -> Counter[str]:
    print(f"== pytest on {installation.version}" + (", without the module" if portable else ""))
    env = {"PG_CONFIG": str(installation.pg_config), "IDGEN_BUILT": str(installation.folder)}
    if portable:
        env["IDGEN_PORTABLE"] = "1"
    if older is not None and older.major < installation.major:
        env |= {"OLDER_PG_CONFIG": str(older.pg_config), "IDGEN_OLDER_BUILT": str(older.folder)}
    report = installation.folder / ("portable.xml" if portable else "pytest.xml")
    options = ["-q", "-ra", "--tb=short", "--durations=10", "-n", "3", f"--junitxml={report}"]
    may_lack = skips.optional(strict, installation.from_conda, strict and is_shallow_clone())
    return run_suite(
        [sys.executable, "-m", "pytest", *options, *selection],
        report,
        env,
        lambda reason: skips.is_expected(reason, installation.major, may_lack),
    )


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--strict", action="store_true")
    alone = parser.add_mutually_exclusive_group()
    alone.add_argument("--valgrind", action="store_true")
    alone.add_argument("--frameworks", action="store_true")
    alone.add_argument("--portable", action="store_true")
    parser.add_argument("pg_config", nargs="+")
    options = parser.parse_args()

    counts: Counter[str] = Counter()
    with scratch_folder() as folder:
        try:
            if not (options.valgrind or options.frameworks or options.portable):
                counts += unit_tests(folder)
            older = None
            for number, pg_config in enumerate(options.pg_config):
                installation = Installation(pg_config, folder / str(number))
                without_module = partial(
                    server_tests, installation.create(), None, options.strict, "-m", portable=True
                )
                if options.portable:
                    counts += without_module("portable")
                    continue
                installation.install(ROOT, *WERROR)
                if options.frameworks:
                    counts += server_tests(installation, None, options.strict, "test/frameworks")
                    continue
                counts += regression_tests(installation, options.valgrind)
                if not options.valgrind:
                    markers, portable = markers_for(number, len(options.pg_config), options.all)
                    counts += server_tests(installation, older, options.strict, "-m", markers)
                    if portable:
                        counts += without_module(portable)
                # pg_upgrade starts from the first, not from the one before: a recent minor release
                # can dump settings that an earlier build of the next major does not know.
                older = older or installation
        except HarnessError as error:
            print(error)
            counts["failed"] += 1

    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    run_main(main)
