"""A primary and its synchronous standby, and what can go wrong with them."""

import random
import shutil
import time
from collections import Counter
from collections.abc import Callable

from harness.fake_clock import FakeClock
from harness.process import HarnessError, wait_until
from harness.server import Server
from harness.slow_disk import SlowDisk

from soak.load import DATABASES

# Both have the same node, so it is up to idgen to keep their Snowflakes apart.
SETTINGS = {
    "idgen.node_id": 1,
    "synchronous_standby_names": "*",
    "max_wal_size": "64MB",
    "wal_keep_size": "256MB",
    # A step of the clock must not pass for a dead connection.
    "wal_sender_timeout": 0,
    "wal_receiver_timeout": 0,
    "wal_retrieve_retry_interval": "100ms",
}
TOOLS = (
    "SELECT setval(sequencename::text, last_value + 10000000) FROM pg_sequences",
    "SELECT setval(sequencename::text, last_value * 2) FROM pg_sequences",
    "SELECT format('ALTER SEQUENCE %I RESTART', sequencename) FROM pg_sequences \\gexec",
    "VACUUM FULL idgen_internal.lease",
    # As the restore of an older dump does.
    "INSERT INTO idgen_internal.lease VALUES (now() - interval '1 day')",
)


class Machine:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.clock = FakeClock(server)
        self.disk = SlowDisk(server)


class Faults:
    def __init__(self, first: Server, second: Server, chance: random.Random) -> None:
        self.primary, self.standby = Machine(first), Machine(second)
        self.chance = chance
        self.counts: Counter[str] = Counter()
        # While this holds, no fault touches a clock or a disk. It must not come back.
        self.clock_is_sound = True
        # How many seconds ahead the clock is in the mean. It grows, so that the clock often passes
        # its old high again.
        self.drift = 0
        # Whether the machine in the standby's place is the old primary, and still runs as one.
        self.is_split = False
        first.init().configure(SETTINGS).start()
        self.restore_standby()

    def strike(self, name: str, fault: Callable[[], object]) -> None:
        fault()
        self.counts[name] += 1
        if not self.clock_is_sound:
            self.drift += 60

    def disturb(self) -> None:
        clock, chance, drift = self.primary.clock, self.chance, self.drift
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + drift))
        choices: dict[str, Callable[[], object]] = {
            "standbys stopped": self.stop_standby,
            "scripts": lambda: self.run_locally(chance.choice(TOOLS), chance.choice(DATABASES)),
        }
        if not self.clock_is_sound:
            choices |= {
                "clock steps": lambda: clock.set(f"{drift + chance.randint(-3, 3):+}"),
                "clock an hour back": lambda: clock.set(f"{drift - 3600:+}"),
                "clock frozen": lambda: clock.set(moment),
                "slow flushes": lambda: self.primary.disk.set(chance.choice([20, 300, 1100])),
                "slow standbys": lambda: self.standby.disk.set(chance.choice([20, 300, 1100])),
            }
        self.strike(*chance.choice(list(choices.items())))

    def end_run(self) -> None:
        """Ends every session, and leaves the primary running on a fast disk."""
        lag = 0 if self.clock_is_sound else 3600
        choices: dict[str, Callable[[], object]] = {
            "promotions beside a running primary": self.split,
            "failovers onto a slow clock" if lag else "failovers": lambda: self.fail_over(lag),
            "immediate stops": lambda: self.restart("immediate"),
            "backends killed": self.kill_backend,
            "clean restarts": lambda: self.restart("fast"),
        }
        # Each comes once in this order, so that even a short soak has the first few.
        untried = [name for name in choices if name not in self.counts]
        name = untried[0] if untried else self.chance.choice(list(choices))
        self.strike(name, choices[name])
        self.speed_up()

    def restore_standby(self) -> None:
        """Leaves the primary with a running standby again."""
        server = self.standby.server
        server.stop("immediate" if self.is_split else "fast")
        self.is_split = False
        if not (server.data / "standby.signal").exists():
            shutil.rmtree(server.data, ignore_errors=True)
            server.base_backup(self.primary.server)
        server.start()

    def run_locally(self, script: str, database: str = "postgres") -> str:
        local = f"SET synchronous_commit = local; {script}"
        return self.primary.server.psql(local, database=database)

    def speed_up(self) -> None:
        self.primary.disk.set(0)
        self.standby.disk.set(0)

    def stop_standby(self) -> None:
        self.standby.server.stop("immediate")

    def restart(self, mode: str) -> None:
        self.primary.server.stop(mode)
        self.speed_up()
        self.primary.server.start()

    def kill_backend(self) -> None:
        pid = self.run_locally(
            "SELECT min(pid) FROM pg_stat_activity WHERE application_name = 'pgbench'"
        )
        if not pid:
            raise HarnessError(f"the load has stopped:\n{self.primary.server.log()[-2000:]}")
        self.primary.server.kill_backend(int(pid))

    def fail_over(self, lag: int) -> None:
        self.primary.server.stop("immediate")
        self.promote(lag)

    def split(self) -> None:
        """Both get the same clock, so that they go on to use the same milliseconds."""
        old = self.primary
        old.clock.set(f"{self.drift:+}")
        self.promote(lag=0)
        old.server.psql(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE application_name = 'pgbench'"
        )
        self.is_split = True

    def promote(self, lag: int) -> None:
        """Onto a clock that is so many seconds slow."""
        self.speed_up()
        self.primary, self.standby = self.standby, self.primary
        self.primary.clock.set(f"{self.drift - lag:+}")
        server = self.primary.server
        server.restart()
        server.psql("SELECT pg_promote(wait => false)")
        wait_until(lambda: server.psql("SELECT pg_is_in_recovery()") == "f", "the promotion")
