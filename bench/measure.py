"""Shuffled rounds, and the tables that they fill."""

import contextlib
import math
import random
import re
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from harness.server import Server

Candidate = TypeVar("Candidate")


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\033[K{text}", end="", file=sys.stderr, flush=True)


def repay_borrowed_second() -> None:
    """Snowflakes lead the clock by a second after a start, or after a long burst. Until the clock
    has caught up, the next burst would wait for it."""
    time.sleep(1)


@dataclass
class Table:
    title: str
    unit: str
    # The row that each ratio is taken against.
    peer: str
    # Heads the table's column where a part's tables are shown side by side.
    label: str = ""
    # By row, and then by round.
    samples: dict[str, list[float]] = field(default_factory=dict)
    # Further columns, by heading and then by row.
    facts: dict[str, dict[str, float]] = field(default_factory=dict)

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])

    def _ratios(self, name: str, peer: str) -> list[float]:
        """Each is taken within one round, so that it does not depend on how the machine drifts."""
        pairs = zip(self.samples[name], self.samples[peer])
        return sorted(own / other if other else math.inf for own, other in pairs)

    def ratio(self, name: str, peer: str = "") -> float:
        return statistics.median(self._ratios(name, peer or self.peer))

    def interval(self, name: str) -> tuple[float, float]:
        """The 95% confidence interval of ratio(). Up to eight rounds give their whole range.

        Of n rounds, the number below the true median is binomial, with a deviation of sqrt(n) / 2.
        """
        ratios = self._ratios(name, self.peer)
        outside = max(int((len(ratios) - 1.96 * math.sqrt(len(ratios)) - 1) / 2), 0)
        return ratios[outside], ratios[-1 - outside]

    def note(self, heading: str, name: str, value: float) -> None:
        self.facts.setdefault(heading, {})[name] = value

    def fill(
        self,
        rounds: int,
        candidates: Mapping[str, Candidate],
        measure: Callable[[str, Candidate], float],
    ) -> "Table":
        """Each round has an order of its own, so that no candidate always follows the same one."""
        self.samples = {name: [] for name in candidates}
        for done in range(rounds):
            show_progress(f"{self.title}: round {done + 1} of {rounds}")
            for name in random.sample(list(candidates), len(candidates)):
                self.samples[name].append(measure(name, candidates[name]))
        show_progress("")
        return self


@dataclass(frozen=True)
class Bench:
    server: Server
    rows: int
    rounds: int
    database: str = "postgres"

    def seconds(self, *statements: str, setup: str = "") -> list[float]:
        """The time of each statement, in one new session."""
        script = "".join(f"{statement};\n" for statement in statements)
        output = self.server.psql(f"{setup};\n\\timing on\n{script}", database=self.database)
        return [float(ms) / 1000 for ms in re.findall(r"^Time: ([\d.]+) ms", output, re.M)]

    def megabytes(self, expression: str) -> float:
        return float(self.server.psql(f"SELECT {expression}")) / 2**20

    def share(self, divisor: int) -> int:
        return max(self.rows // divisor, 1000)

    @contextlib.contextmanager
    def settings(self, settings: Mapping[str, str]) -> Iterator[None]:
        """Restarts the server with these, for the length of the block."""
        usual = {name: self.server.psql(f"SHOW {name}") for name in settings}
        self.server.configure(settings).restart()
        repay_borrowed_second()
        yield
        self.server.configure(usual).restart()
