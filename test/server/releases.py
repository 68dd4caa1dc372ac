"""The released versions of idgen, and their libraries, built from git history."""

import re
from dataclasses import dataclass

import pytest
from harness.installation import Installation
from harness.process import ROOT, HarnessError, locked, run

UPDATE = "ALTER EXTENSION idgen UPDATE"


@dataclass(frozen=True)
class Release:
    version: str
    commit: str
    newest_major: int

    def tree(self, folder):
        """Its source, unpacked under `folder`. Skips the test if git does not have it."""
        try:
            run(["git", "cat-file", "-e", self.commit], cwd=ROOT)
        except HarnessError:
            pytest.skip("git history is missing")
        tree = folder / "released"
        tree.mkdir(exist_ok=True)
        run(["git", "archive", "-o", folder / "released.tar", self.commit], cwd=ROOT)
        run(["tar", "-xf", folder / "released.tar", "-C", tree])
        return tree

    def beside(self, installation):
        """A copy of the same PostgreSQL with this release in it, built once for all workers."""
        if installation.major > self.newest_major:
            pytest.skip(f"{self.version} builds up to PostgreSQL {self.newest_major}")
        copy = Installation(installation.pg_config, installation.folder / self.version)
        with locked(copy.folder):
            if not (copy.libdir / "idgen.so").exists():
                tree = self.tree(copy.folder)
                copy.create().make(tree, "install")
        return copy

    def install(self, installation, into):
        """Puts the files that beside() built into another copy of the same PostgreSQL."""
        into.make(self.beside(installation).folder / "released", "install")

    def lacks_functions_of(self, installation):
        """Whether the installation's library has a C function that this release's does not."""
        return bool(c_functions(installation) - c_functions(self.beside(installation)))


def c_functions(installation):
    names = set(re.findall(rb"pg_finfo_(\w+)", (installation.libdir / "idgen.so").read_bytes()))
    assert b"idgen_snowflake" in names
    return names


def releases_of(tree):
    rows = [line.split() for line in (tree / "sql/released/COMMITS").open() if line[0] != "#"]
    return [Release(version, commit, int(newest)) for version, commit, newest in rows]


RELEASES = releases_of(ROOT)
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.version)
