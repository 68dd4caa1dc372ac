"""A private copy of a PostgreSQL installation, so that idgen is never installed into the real one.

PostgreSQL finds its libraries and extensions relative to its own programs. So the copy holds those
programs, and links to everything else.
"""

import os
import shutil
from pathlib import Path

from harness.process import ROOT, HarnessError, locked, run

# These look for their own location, and would follow a link back to the original.
COPIED = ("postgres", "initdb", "pg_ctl", "pg_upgrade")


class Installation:
    def __init__(self, pg_config: str, folder: Path) -> None:
        """Describes the copy in `folder`. create() makes it."""
        self.pg_config = Path(shutil.which(pg_config) or pg_config).absolute()
        self.folder = folder
        self.version = self._ask("--version")
        self.major = int("".join(c if c.isdigit() else " " for c in self.version).split()[0])
        self.bindir = self.copy_of("--bindir")
        self.libdir = self.copy_of("--pkglibdir")
        self.extension_dir = self.copy_of("--sharedir") / "extension"

    def _ask(self, option: str) -> str:
        return run([self.pg_config, option]).strip()

    def copy_of(self, option: str) -> Path:
        return self.folder / "root" / self._ask(option).lstrip("/")

    @property
    def from_conda(self) -> bool:
        return Path(self._ask("--bindir"), "../conda-meta").exists()

    @property
    def build_env(self) -> dict[str, str]:
        """conda-forge keeps the compiler that its PGXS names beside pg_config."""
        return {"PATH": f"{self._ask('--bindir')}{os.pathsep}{os.environ['PATH']}"}

    def create(self) -> "Installation":
        if self.major < 14:
            raise HarnessError(f"idgen needs PostgreSQL 14 or later, and this is {self.version}")
        if not Path(self._ask("--bindir"), "postgres").exists():
            raise HarnessError(f"{self.pg_config} has no server beside it")
        share = Path(self._ask("--sharedir"))
        _link_entries(share / "extension", self.extension_dir)
        for option in ("--sharedir", "--pkglibdir", "--bindir"):
            _link_entries(Path(self._ask(option)), self.copy_of(option))
        # Some builds find libpq and others relative to their programs too.
        if not self.copy_of("--libdir").exists():
            _link_entries(Path(self._ask("--libdir")), self.copy_of("--libdir"))
        for name in COPIED:
            original = (self.bindir / name).resolve()
            (self.bindir / name).unlink()
            shutil.copy(original, self.bindir / name)
        self._rewrite_padded_paths()
        return self

    def _rewrite_padded_paths(self) -> None:
        """conda relocates a program by rewriting paths that it pads with zeros, which defeats
        PostgreSQL's own way. So this rewrites them again."""
        server = self.bindir / "postgres"
        if not self.from_conda:
            return
        program = server.read_bytes()
        for option in ("--sharedir", "--pkglibdir"):
            new = b"\0" + os.fsencode(self.copy_of(option)) + b"\0"
            old = b"\0" + os.fsencode(self._ask(option))
            program = program.replace(old.ljust(len(new), b"\0"), new)
        server.write_bytes(program)

    def make(self, build: Path, *arguments: str, env: dict[str, str] | None = None) -> str:
        """Runs the PGXS Makefile in `build`. It installs into this copy."""
        return run(
            ["make", "-s", f"-j{os.cpu_count()}", f"PG_CONFIG={self.pg_config}"]
            + [f"DESTDIR={self.folder / 'root'}", *arguments],
            env={**self.build_env, **(env or {})},
            cwd=build,
        )

    def install(self, source: Path, *arguments: str) -> "Installation":
        """Builds from a copy, so that objects of different versions never meet."""
        build = self.build_folder(source)
        leftovers = shutil.ignore_patterns("*.o", "*.so", ".*", "build", "node_modules", "results")
        shutil.copytree(source, build, ignore=leftovers, dirs_exist_ok=True)
        self.make(build, "install", *arguments)
        return self

    def install_module(self, source: Path) -> None:
        """Installs a one-file module that a test or the benchmark needs, once."""
        build = self.build_folder(source)
        with locked(build):
            if (self.libdir / f"idgen_{source.stem}.so").exists():
                return
            shutil.copy(source, build)
            shutil.copy(Path(__file__).with_name("module.mk"), build / "Makefile")
            self.make(
                build, "install", f"IDGEN_MODULE={source.stem}", f"IDGEN_SOURCE={ROOT / 'src'}"
            )

    def shared_library(self, source: Path) -> Path:
        """Builds a one-file library for Server.preload(), once."""
        library = self.build_folder(source) / f"{source.stem}.so"
        with locked(library.parent):
            if not library.exists():
                run(["g++", "-std=c++17", "-O1", "-shared", "-fPIC", "-o", library, source])
        return library

    def build_folder(self, source: Path) -> Path:
        return self.folder / "build" / source.name


def _link_entries(original: Path, copy: Path) -> None:
    copy.mkdir(parents=True, exist_ok=True)
    for entry in original.iterdir():
        # Installing over a link would write to the real installation.
        if not entry.name.startswith("idgen") and not os.path.lexists(copy / entry.name):
            (copy / entry.name).symlink_to(entry)


def build_idgen(folder: Path) -> Installation:
    """idgen in a copy of the installation that PG_CONFIG names."""
    installation = Installation(os.environ.get("PG_CONFIG", "pg_config"), folder)
    print(f"Building idgen for {installation.version}")
    return installation.create().install(ROOT)
