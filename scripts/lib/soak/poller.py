"""Checks that one poller gets every stored row, once and in order."""

from soak.ledger import Tally

FIRST_PLACES = {"snowflake": "0" * 20, "uuidv7": "00000000-0000-0000-0000-000000000000"}


def sortable(keys: str) -> list[str]:
    return [key.zfill(20) for key in keys.split()]


class Poller:
    def __init__(self, key: str, tally: Tally) -> None:
        self.key = key
        self.tally = tally
        self.place = FIRST_PLACES[key]
        # The rows that it got, and those that have been counted as missed.
        self.known: set[str] = set()

    def note_polled(self, keys: str) -> None:
        for value in sortable(keys):
            self.tally.checked[f"{self.key} rows polled"] += 1
            self.tally.faults["rows polled twice or out of order"] += value <= self.place
            self.known.add(value)
            self.place = value

    def check_stored(self, keys: str, may_hold_back: bool) -> None:
        """A row above the poller's place can still come. One below it never will."""
        absent = set(sortable(keys)) - self.known
        missed = {value for value in absent if value <= self.place or not may_hold_back}
        self.tally.faults[f"{self.key} rows that the poller missed"] += len(missed)
        if may_hold_back:
            self.tally.checked[f"{self.key} rows held back past a run"] += len(absent - missed)
        self.known |= missed
