"""The released versions of idgen, and their libraries, built from git history."""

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


def releases_of(tree):
    rows = [line.split() for line in (tree / "sql/released/COMMITS").open() if line[0] != "#"]
    return [Release(version, commit, int(newest)) for version, commit, newest in rows]


RELEASES = releases_of(ROOT)


def each_release_from(version):
    versions = [release.version for release in RELEASES]
    later = RELEASES[versions.index(version) :]
    return pytest.mark.parametrize("release", later, ids=lambda release: release.version)


each_release = each_release_from("0.1.0")
