"""The command line, and the summary."""

import argparse
import random
import time

from harness.installation import build_idgen
from harness.process import run_main, scratch_folder
from harness.server import throwaway_server

import soak
from soak.faults import Faults
from soak.ledger import Tally
from soak.load import create_databases
from soak.runs import Runs

# The first part of the time leaves clocks and disks alone, so that the databases can be compared.
SOUND_SHARE = 0.25


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description=soak.__doc__)
    parser.add_argument("--seconds", type=int, default=600, help="default: 600, at most 3600")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    if not 1 <= options.seconds <= 3600:
        parser.error("--seconds takes 1 to 3600: every ID is kept in memory")

    tally = Tally()
    with scratch_folder() as folder:
        installation = build_idgen(folder)
        with throwaway_server(installation) as first, throwaway_server(installation) as second:
            faults = Faults(first, second, random.Random(options.seed))
            create_databases(first)
            runs = Runs(faults, tally, folder)
            print(f"Soaking for {options.seconds} s with seed {options.seed}")
            start = time.monotonic()
            # However slow the machine, at least one run has all the faults.
            while (elapsed := time.monotonic() - start) < options.seconds or faults.clock_is_sound:
                faults.clock_is_sound = elapsed < options.seconds * SOUND_SHARE
                runs.run()
            runs.finish()

    for heading, counts in [
        ("Done to the servers", faults.counts),
        ("Checked", tally.checked),
        ("Found wrong", tally.faults),
    ]:
        print(heading)
        for name, count in sorted(counts.items()):
            print(f"{count:>12,}  {name}")
    return 1 if tally.faults.total() else 0


run_main(main)
