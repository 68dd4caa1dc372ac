"""Checks that two databases share no Snowflake. That is promised only under a sound clock."""

from collections.abc import Sequence

from soak.ledger import Tally, common_ticks, unix_time

# A server that starts does not know of another database's IDs that lead the clock by more seconds.
LEAD_AT_RESTART = 1


class AcrossDatabases:
    def __init__(self, tally: Tally) -> None:
        self.tally = tally
        self.earlier: tuple[set[int], set[int]] = (set(), set())

    def compare(self, made: Sequence[set[int]]) -> None:
        """Takes each database's Snowflakes of one run."""
        first, second = made
        shared = first & second | first & self.earlier[1] | second & self.earlier[0]
        self.tally.faults["Snowflakes that both databases made"] += len(shared)
        self.tally.checked["Snowflakes compared across databases"] += len(first) + len(second)
        self.tally.checked["milliseconds that both databases used"] += common_ticks(first, second)

    def remember(self, made: Sequence[set[int]], ended_at: float) -> None:
        """Has later runs compared with this one, which was still going at that Unix time."""
        for earlier, snowflakes in zip(self.earlier, made):
            earlier.update(s for s in snowflakes if unix_time(s) <= ended_at + LEAD_AT_RESTART)
