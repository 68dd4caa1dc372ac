"""A slow disk for one server alone."""

from pathlib import Path

from harness.process import replace_text
from harness.server import Server


class SlowDisk:
    """Takes effect when the server next starts."""

    def __init__(self, server: Server, milliseconds: int = 0) -> None:
        self._time = server.folder / "flush_time"
        self._log = server.folder / "flushes"
        self.set(milliseconds)
        server.preload(server.installation.shared_library(Path(__file__).with_suffix(".cpp")))
        server.variables.update(SLOW_DISK_TIME=str(self._time), SLOW_DISK_LOG=str(self._log))

    def set(self, milliseconds: int) -> None:
        """The least time that a WAL flush takes, for one that is under way too."""
        replace_text(self._time, f"{milliseconds}\n")

    def flushes_by(self, pid: int) -> int:
        """How many flushes that process has begun."""
        return self._log.read_text().split().count(str(pid)) if self._log.exists() else 0
