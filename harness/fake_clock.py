"""A wall clock for one server alone, by libfaketime. The machine's clock is never touched."""

from pathlib import Path

from harness.process import HarnessError, replace_text
from harness.server import Server


def _library() -> Path:
    for pattern in ("lib/*/faketime", "lib*/faketime", "local/lib/faketime"):
        for library in Path("/usr").glob(f"{pattern}/libfaketime.so.1"):
            return library
    raise HarnessError("libfaketime is not installed")


class FakeClock:
    """Takes effect when the server next starts. Under it, pg_sleep and timeouts are unreliable."""

    def __init__(self, server: Server, setting: str = "+0") -> None:
        self._file = server.folder / "clock"
        self.set(setting)
        server.preload(_library())
        server.variables.update(
            FAKETIME_TIMESTAMP_FILE=str(self._file),
            FAKETIME_NO_CACHE="1",
            FAKETIME_DONT_FAKE_MONOTONIC="1",
            TZ="UTC",
        )

    def set(self, setting: str) -> None:
        """An offset such as "-1h" or "+365d", one with a pace such as "+0 x10", or a UTC date and
        time to freeze at."""
        replace_text(self._file, setting + "\n")
