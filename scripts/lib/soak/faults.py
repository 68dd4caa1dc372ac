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

# Both have the same node, so only the lease keeps a failover from repeating a Snowflake.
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
        first.init().configure(SETTINGS).start()
        self.make_standby()

    @property
    def drift(self) -> int:
        """How many seconds ahead the clock is in the mean. It grows, so that the clock often passes
        its old high again."""
        return 60 * self.counts.total()

    def strike(self, choices: dict[str, Callable[[], object]]) -> None:
        name = self.chance.choice(list(choices))
        choices[name]()
        self.counts[name] += 1

    def disturb(self) -> None:
        clock, chance, drift = self.primary.clock, self.chance, self.drift
        moment = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + drift))
        self.strike(
            {
                "clock steps": lambda: clock.set(f"{drift + chance.randint(-3, 3):+}"),
                "clock an hour back": lambda: clock.set(f"{drift - 3600:+}"),
                "clock frozen": lambda: clock.set(moment),
                "slow flushes": lambda: self.primary.disk.set(chance.choice([20, 300, 1100])),
                "slow standbys": lambda: self.standby.disk.set(chance.choice([20, 300, 1100])),
                "standbys stopped": self.stop_standby,
                "scripts": lambda: self.run_locally(chance.choice(TOOLS)),
            }
        )

    def end_run(self) -> None:
        """Ends every session, and leaves both servers running on fast disks."""
        self.strike(
            {
                "clean restarts": lambda: self.restart("fast"),
                "immediate stops": lambda: self.restart("immediate"),
                "backends killed": self.kill_backend,
                "failovers": self.fail_over,
            }
        )
        self.speed_up()
        self.standby.server.restart()

    def run_locally(self, script: str) -> str:
        return self.primary.server.psql(f"SET synchronous_commit = local; {script}")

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

    def fail_over(self) -> None:
        """Onto a clock that is an hour slow."""
        self.primary.server.stop("immediate")
        self.speed_up()
        self.primary, self.standby = self.standby, self.primary
        self.primary.clock.set(f"{self.drift - 3600:+}")
        server = self.primary.server
        server.restart()
        server.psql("SELECT pg_promote(wait => false)")
        wait_until(lambda: server.psql("SELECT pg_is_in_recovery()") == "f", "the promotion")
        shutil.rmtree(self.standby.server.data)
        self.make_standby()

    def make_standby(self) -> None:
        self.standby.server.base_backup(self.primary.server).start()
