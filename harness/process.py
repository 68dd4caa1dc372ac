"""Running programs, and cleaning up after them."""

import contextlib
import fcntl
import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

ROOT = Path(__file__).resolve().parents[1]

Command = Sequence[str | Path]


class HarnessError(Exception):
    """A failure that needs no traceback."""


def server_account() -> dict[str, Any]:
    """The arguments that make subprocess run a server, which refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def give_to_server(path: Path) -> None:
    if account := server_account():
        os.chown(path, account["user"], account["group"])


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's variables, less those that could point at the user's own servers."""
    dropped = ("PG", "MAKE", "MFLAGS", "LC_", "LANG")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return {**kept, "LC_ALL": "C.UTF-8", **(extra or {})}


def run(command: Command, env: Mapping[str, str] | None = None, **options: Any) -> str:
    """Returns what the command printed, or raises with it."""
    done = subprocess.run(
        command, env=environment(env), capture_output=True, text=True, check=False, **options
    )
    if done.returncode != 0:
        words = " ".join(map(str, command))
        raise HarnessError(f"{words} failed:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


def replace_text(file: Path, text: str) -> None:
    """Writes a file that a server reads, so that the server never sees half of it."""
    draft = file.with_suffix(".new")
    draft.write_text(text)
    draft.chmod(0o644)
    draft.replace(file)


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise HarnessError(f"gave up waiting for {what}")
        time.sleep(0.02)


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder that servers can read."""
    folder = Path(tempfile.mkdtemp(prefix="idgen-"))
    try:
        folder.chmod(0o755)
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes a folder, and keeps other test workers out of it for the length of the block."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def run_main(main: Callable[[], int]) -> NoReturn:
    """Runs a script so that Ctrl-C, a hang-up or a kill unwinds it, and so stops its servers."""
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

    def unwind(number: int, _frame: object) -> None:
        for ending in endings:
            signal.signal(ending, signal.SIG_IGN)
        sys.exit(128 + number)

    for ending in endings:
        signal.signal(ending, unwind)
    os.umask(0o022)
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(str(error))
