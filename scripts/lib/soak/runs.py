"""One run after another: load, faults until every session has ended, and then the checks."""

import time
from pathlib import Path

from harness.server import Server

from soak.across import AcrossDatabases
from soak.faults import Faults
from soak.ledger import LONGEST_LEAD, Ledger, Tally, common_ticks
from soak.load import DATABASES, POLLED_TYPES, Clients, notices
from soak.poller import Poller

# A promoted standby starts about a second ahead of the clock, and the old primary must get there.
SPLIT_SECONDS = 2


class Runs:
    def __init__(self, faults: Faults, tally: Tally, folder: Path) -> None:
        self.faults, self.tally, self.folder = faults, tally, folder
        self.ledgers = {database: Ledger(tally) for database in DATABASES}
        self.across = AcrossDatabases(tally)
        self.pollers = {(db, key): Poller(key, tally) for db in DATABASES for key in POLLED_TYPES}

    def run(self) -> None:
        faults, server = self.faults, self.faults.primary.server
        with Clients(server, self.folder) as clients:
            written = [clients.write(database) for database in DATABASES]
            polled = {p: clients.poll(db, key, p.place) for (db, key), p in self.pollers.items()}
            for _ in range(faults.chance.randint(1, 5)):
                time.sleep(faults.chance.uniform(0.3, 1.2))
                faults.disturb()
            time.sleep(faults.chance.uniform(0, 1.2))
            ended_at = time.time()
            faults.end_run()
        self.check_written(written, ended_at)
        for poller, record in polled.items():
            self.tally.faults["polls that failed"] += record.read_text().count("ERROR:")
            poller.note_polled(" ".join(notices(record)))
        if faults.primary.server is not server:
            for ledger in self.ledgers.values():
                ledger.note_promotion()
        if faults.is_split:
            self.write_on_both(old=server, new=faults.primary.server)
        faults.restore_standby()
        # To move the clock past the UUIDv7s here would spare the next run its slow clock.
        self.check_pollers(may_hold_back="uuidv7")

    def finish(self) -> None:
        """Once the clock has passed every row, none may be held back."""
        self.faults.primary.clock.set(f"{self.faults.drift + 2 * LONGEST_LEAD:+}")
        self.check_pollers()

    def write_on_both(self, old: Server, new: Server) -> None:
        with Clients(old, self.folder, local_commits=True) as on_old:
            with Clients(new, self.folder, local_commits=True) as on_new:
                by_new = [on_new.write(database, SPLIT_SECONDS) for database in DATABASES]
                by_old = [on_old.write(database, SPLIT_SECONDS) for database in DATABASES]
        cut_off = [
            ledger.check_cut_off_run(record.read_text(), time.time() + self.faults.drift)
            for ledger, record in zip(self.ledgers.values(), by_old)
        ]
        if self.faults.clock_is_sound:
            self.across.compare(cut_off)
        made = self.check_written(by_new, time.time())
        ticks = sum(map(common_ticks, cut_off, made))
        self.tally.checked["milliseconds that both primaries used"] += ticks

    def check_written(self, records: list[Path], ended_at: float) -> list[set[int]]:
        made = [
            ledger.check_run(record.read_text(), time.time() + self.faults.drift)
            for ledger, record in zip(self.ledgers.values(), records)
        ]
        if self.faults.clock_is_sound:
            self.across.compare(made)
            self.across.remember(made, ended_at)
        return made

    def check_pollers(self, may_hold_back: str = "") -> None:
        """With no writer left, the primary must deliver the rest at once, but for that key."""
        psql = self.faults.primary.server.psql
        for (db, key), poller in self.pollers.items():
            poller.note_polled(psql(f"SELECT new_{key}('{poller.place}')", database=db))
            poller.check_stored(psql(f"SELECT {key} FROM t", database=db), key == may_hold_back)
        # A new standby is quicker to make without the rows that have been checked.
        for db in DATABASES:
            place = self.pollers[db, "uuidv7"].place
            psql(f"DELETE FROM t WHERE uuidv7 <= '{place}'; VACUUM t", database=db)
