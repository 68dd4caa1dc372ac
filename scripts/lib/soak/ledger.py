"""Checks the IDs that clients saw."""

from collections import Counter

KINDS = ("snowflake", "uuidv7", "ulid")
TWITTER_EPOCH = 1288834974.657
# A lease that was written during a long stall can be a minute ahead, and a start goes on from it.
LONGEST_LEAD = 70


class Ledger:
    """Every ID seen so far. A run is one pgbench, which lasts until the next crash."""

    def __init__(self) -> None:
        self.seen: dict[str, set[str]] = {kind: set() for kind in KINDS}
        self.highest = 0
        self.polled: set[int] = set()
        self.last_polled = 0
        self.faults: Counter[str] = Counter()

    def check_run(self, output: str, latest_clock: float) -> None:
        """No server's clock has been later than the Unix time `latest_clock`."""
        last: dict[tuple[str, str], str] = {}
        floor = self.highest
        for line in output.splitlines():
            self.faults["duplicate keys"] += "duplicate key" in line
            if not line.startswith("NOTICE:"):
                continue
            _, client, *ids = line.split()
            for position, value in enumerate(ids):
                kind = KINDS[position % len(KINDS)]
                value = value.zfill(20)
                self.faults["repeats"] += value in self.seen[kind]
                self.faults["steps back"] += value <= last.get((client, kind), "")
                self.seen[kind].add(value)
                last[client, kind] = value
                if kind == "snowflake":
                    self.faults["Snowflakes below an earlier run's"] += int(value) <= floor
                    self.highest = max(self.highest, int(value))
        made_at = TWITTER_EPOCH + (self.highest >> 22) / 1000
        self.faults["runs ahead of every clock"] += made_at > latest_clock + LONGEST_LEAD

    def note_polled(self, snowflakes: str) -> None:
        for value in map(int, snowflakes.split()):
            self.faults["rows polled twice or out of order"] += value <= self.last_polled
            self.polled.add(value)
            self.last_polled = value

    def check_stored(self, snowflakes: str) -> None:
        missed = set(map(int, snowflakes.split())) - self.polled
        self.faults["rows that the poller missed"] += len(missed)
