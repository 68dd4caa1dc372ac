"""Interleaved rounds, and the tables that they fill."""

import re
import statistics
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from harness.server import Server

Candidate = TypeVar("Candidate")


@dataclass
class Table:
    title: str
    unit: str
    # The row that each ratio is taken against.
    peer: str
    samples: dict[str, list[float]] = field(default_factory=dict)
    # Further columns, by heading and then by row.
    facts: dict[str, dict[str, float]] = field(default_factory=dict)

    def median(self, name: str) -> float:
        return statistics.median(self.samples[name])

    def ratio(self, name: str) -> float:
        return self.median(name) / self.median(self.peer)

    def note(self, heading: str, name: str, value: float) -> None:
        self.facts.setdefault(heading, {})[name] = value

    def fill(
        self,
        rounds: int,
        candidates: Mapping[str, Candidate],
        measure: Callable[[str, Candidate], float],
    ) -> "Table":
        """Each round starts one candidate later, so that a drifting machine favours none."""
        self.samples = {name: [] for name in candidates}
        names = list(candidates)
        for done in range(rounds):
            print(f"{self.title}: round {done + 1} of {rounds} ", end="", file=sys.stderr)
            for name in names[done % len(names) :] + names[: done % len(names)]:
                self.samples[name].append(measure(name, candidates[name]))
                print(".", end="", file=sys.stderr, flush=True)
            print(end="\r\033[K" if sys.stderr.isatty() else "\n", file=sys.stderr)
        return self


@dataclass(frozen=True)
class Bench:
    server: Server
    rows: int
    rounds: int

    def seconds(self, *statements: str, setup: str = "") -> list[float]:
        """The time of each statement, in one new session."""
        script = "".join(f"{statement};\n" for statement in statements)
        output = self.server.psql(f"{setup};\n\\timing on\n{script}")
        return [float(ms) / 1000 for ms in re.findall(r"^Time: ([\d.]+) ms", output, re.M)]

    def megabytes(self, expression: str) -> float:
        return float(self.server.psql(f"SELECT {expression}")) / 2**20

    def share(self, divisor: int) -> int:
        return max(self.rows // divisor, 1000)
