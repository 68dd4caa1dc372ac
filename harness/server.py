"""A throwaway server. It listens only on a socket in a private folder, unless told otherwise."""

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.installation import Installation
from harness.process import (
    Command,
    HarnessError,
    environment,
    give_to_server,
    locked,
    run,
    server_account,
    wait_until,
)

STOP_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}


class Server:
    def __init__(self, installation: Installation, folder: Path, port: int = 5432) -> None:
        self.installation = installation
        self.folder = folder
        self.data = folder / "data"
        self.log_file = folder / "server.log"
        self.port = port
        # What init() writes into postgresql.conf.
        self.defaults = {"listen_addresses": "", "timezone": "UTC"}
        # What the postmaster is started with: variables, and a program to run it under.
        self.variables: dict[str, str] = {}
        self.wrapper: Sequence[str] = ()
        self._process: subprocess.Popen[bytes] | None = None

    @property
    def client_env(self) -> dict[str, str]:
        return {"PGHOST": str(self.folder), "PGPORT": str(self.port), "PGUSER": "postgres"}

    def conninfo(self, database: str = "postgres", user: str = "postgres") -> str:
        return f"host={self.folder} port={self.port} dbname={database} user={user}"

    def client(self, program: str, *arguments: str | Path, **options: Any) -> str:
        """Runs one of the installation's programs against this server."""
        return run([self.installation.bindir / program, *arguments], self.client_env, **options)

    def as_owner(self, program: str, *arguments: str | Path) -> str:
        """The same, as the account that owns the data."""
        return self.client(program, *arguments, cwd=self.folder, **server_account())

    def psql(self, script: str, *options: str, database: str = "postgres") -> str:
        flags = ("-X", "-q", "-v", "ON_ERROR_STOP=1", "-d", database, *(options or ["-At"]))
        return self.client("psql", *flags, input=script).rstrip("\n")

    def init(self, *options: str) -> "Server":
        """Runs initdb, or copies what it made for an earlier server, in a tenth of the time."""
        first = self.installation.folder / "initdb" / "".join(["data", *options])
        with locked(first.parent):
            if not first.exists():
                self.as_owner(
                    "initdb",
                    *("-D", self.data, "-U", "postgres", "--no-sync", "--no-locale", "-E", "UTF8"),
                    *("--auth-local=trust", "--auth-host=scram-sha-256", *options),
                )
                run(["mv", self.data, first])
        run(["cp", "-a", first, self.data])
        return self.configure(self.defaults)

    def configure(self, settings: Mapping[str, object]) -> "Server":
        """Takes effect at the next start or reload."""
        with (self.data / "postgresql.conf").open("a") as conf:
            conf.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        return self

    def preload(self, library: Path) -> None:
        """Has the dynamic linker load a library, from the next start on."""
        self.variables["LD_PRELOAD"] = f"{self.variables.get('LD_PRELOAD', '')} {library}".strip()

    def base_backup(self, primary: "Server", standby: bool = True) -> "Server":
        """Takes the place of init()."""
        self.as_owner(
            "pg_basebackup",
            *("-d", primary.conninfo(), "-D", self.data, "--checkpoint=fast", "--no-sync"),
            *(["-R"] if standby else []),
        )
        return self

    def start(self) -> "Server":
        command: Command = [
            *self.wrapper,
            self.installation.bindir / "postgres",
            *("-D", self.data, "-k", self.folder, "-p", str(self.port)),
        ]
        with self.log_file.open("ab") as log:
            # In a session of its own, so that Ctrl-C reaches the script and not the server.
            self._process = subprocess.Popen(
                command,
                env=environment(self.variables),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **server_account(),
            )
        self.wait_until_ready()
        return self

    def wait_until_ready(self) -> None:
        wait_until(self._is_ready, "the server to accept connections", 300)

    def _is_ready(self) -> bool:
        if self._process is None or self._process.poll() is not None:
            raise HarnessError(f"the server is not running:\n{self.log()[-4000:]}")
        try:
            self.client("pg_isready", "-d", "template1")
        except HarnessError:
            return False
        return True

    def stop(self, mode: str = "fast") -> None:
        if self._process is not None:
            self._process.send_signal(STOP_SIGNALS[mode])
            self._process.wait()
            self._process = None

    def restart(self, mode: str = "fast") -> None:
        self.stop(mode)
        self.start()

    def kill_backend(self, pid: int) -> None:
        """Kills one of this server's backends, and waits for the crash recovery that follows."""
        crashes = self.log().count("reinitializing")
        os.kill(pid, signal.SIGKILL)
        wait_until(lambda: self.log().count("reinitializing") > crashes, "crash recovery")
        self.wait_until_ready()

    def log(self) -> str:
        return self.log_file.read_text(errors="replace")


@contextlib.contextmanager
def throwaway_server(installation: Installation, port: int = 5432) -> Iterator[Server]:
    """A server with no data yet. Leaving the block stops it and deletes it."""
    server = Server(installation, Path(tempfile.mkdtemp(prefix="idgen-")), port)
    try:
        give_to_server(server.folder)
        yield server
    finally:
        server.stop("immediate")
        shutil.rmtree(server.folder, ignore_errors=True)
