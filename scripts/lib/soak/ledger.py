"""Checks the IDs that the writers of one database saw."""

from collections import Counter
from collections.abc import Iterable

KINDS = ("snowflake", "uuidv7", "ulid")
TWITTER_EPOCH = 1288834974.657
# A lease that was written during a long stall can be a minute ahead, and a start goes on from it.
LONGEST_LEAD = 70


def unix_time(snowflake: int) -> float:
    return TWITTER_EPOCH + (snowflake >> 22) / 1000


def common_ticks(some: Iterable[int], others: Iterable[int]) -> int:
    """The milliseconds that both use. Only there could a Snowflake repeat."""
    return len(set(map(unix_time, some)) & set(map(unix_time, others)))


class Tally:
    """What was checked, and what was wrong."""

    def __init__(self) -> None:
        self.checked: Counter[str] = Counter()
        self.faults: Counter[str] = Counter()


class Ledger:
    """Every ID seen so far. A run is one pgbench, which lasts until the next crash."""

    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.seen: set[str] = set()
        self.highest = 0
        # What the last primary made once it had been replaced.
        self.cut_off: set[int] = set()

    def check_run(self, output: str, latest_clock: float) -> set[int]:
        """Returns the Snowflakes. No clock has been later than the Unix time `latest_clock`."""
        snowflakes = self._check(output, latest_clock)
        self.tally.faults["Snowflakes that both primaries made"] += len(snowflakes & self.cut_off)
        self.highest = max(self.highest, max(snowflakes, default=0))
        return snowflakes

    def check_cut_off_run(self, output: str, latest_clock: float) -> set[int]:
        """The same for a replaced primary, whose Snowflakes the new one need not exceed."""
        self.cut_off = self._check(output, latest_clock)
        # They count against later Snowflakes only until the next promotion.
        self.seen -= {str(snowflake).zfill(20) for snowflake in self.cut_off}
        self.tally.checked["Snowflakes of replaced primaries"] += len(self.cut_off)
        return self.cut_off

    def note_promotion(self) -> None:
        """The new primary has the sequence numbers of the last but one, and never saw its lease."""
        self.cut_off = set()

    def _check(self, output: str, latest_clock: float) -> set[int]:
        faults = self.tally.faults
        last: dict[tuple[str, str], str] = {}
        snowflakes = set()
        for line in output.splitlines():
            faults["duplicate keys"] += "duplicate key" in line
            if not line.startswith("NOTICE:"):
                continue
            _, client, *ids = line.split()
            for position, value in enumerate(ids):
                kind = KINDS[position % len(KINDS)]
                value = value.zfill(20)
                self.tally.checked[f"{kind} IDs checked"] += 1
                faults["repeats"] += value in self.seen
                faults["steps back"] += value <= last.get((client, kind), "")
                self.seen.add(value)
                last[client, kind] = value
                if kind == "snowflake":
                    faults["Snowflakes below an earlier run's"] += int(value) <= self.highest
                    snowflakes.add(int(value))
        made_at = unix_time(max(snowflakes, default=0))
        faults["runs ahead of every clock"] += made_at > latest_clock + LONGEST_LEAD
        return snowflakes
