"""Compares idgen with PostgreSQL's own keys on a throwaway server."""

import argparse
import json
from pathlib import Path

from harness.installation import build_idgen
from harness.process import ROOT, run_main, scratch_folder
from harness.server import throwaway_server

from bench import clients, costs, index_size, inserts, instructions, last_hour, latency
from bench import migration, online, paths, polling, portable
from bench.chart import chart
from bench.measure import Bench, Table, repay_borrowed_second
from bench.report import as_json, hardware, markdown, side_by_side

PARTS = {
    "paths": paths.paths,
    "insert": inserts.insert,
    "copy": inserts.copy,
    "index-size": index_size.index_size,
    "instructions": instructions.instructions,
    "per-id": costs.per_id,
    "text-ids": costs.text_ids,
    "sustained": costs.sustained,
    "contention": clients.contention,
    "pgbench": clients.pgbench,
    "slow-disk": latency.slow_disk,
    "first-id": clients.first_id,
    "small-cache": inserts.small_cache,
    "conversions": costs.conversions,
    "concealing": costs.concealing,
    "polling": polling.polling,
    "portable": portable.portable,
    "last-hour": last_hour.last_hour,
    "migration": migration.migration,
    "planning": migration.planning,
    "online": online.online,
}
# No checkpoint, vacuum, compilation or worker falls inside a measurement.
SETTINGS = {
    "idgen.node_id": 1,
    "shared_buffers": "1GB",
    "max_wal_size": "16GB",
    "checkpoint_timeout": "1h",
    "autovacuum": "off",
    "jit": "off",
    "max_parallel_workers_per_gather": 0,
}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000, help="default: 5000000")
    parser.add_argument("--rounds", type=int, default=5, help="default: 5; short tests run more")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--out", type=Path, default=ROOT / "build/bench", help="for the results")
    options = parser.parse_args()
    if not 1000 <= options.rows <= 1_000_000_000 or options.rounds < 1:
        parser.error("--rows takes 1000 to 1000000000, and --rounds at least 1")
    return options


def report(part: list[Table]) -> str:
    summary = [side_by_side(part)] if part and part[0].label else []
    return "".join(f"{section}\n" for section in [*map(markdown, part), *summary])


def save(parts: list[list[Table]], caption: str, out: Path) -> None:
    (out / "results.md").write_text("".join([f"{caption}\n\n", *map(report, parts)]))
    results = [table for part in parts for table in part]
    document = {"machine": caption, "settings": SETTINGS, "tables": list(map(as_json, results))}
    (out / "results.json").write_text(json.dumps(document, indent=1) + "\n")


def main() -> int:
    options = arguments()
    options.out.mkdir(parents=True, exist_ok=True)
    results: list[list[Table]] = []
    with scratch_folder() as folder, throwaway_server(build_idgen(folder)) as server:
        server.init().configure(SETTINGS).start().psql("CREATE EXTENSION idgen; CREATE SEQUENCE s")
        caption = f"{server.installation.version}; {hardware()}"
        for part in dict.fromkeys(options.only):
            repay_borrowed_second()
            results.append(list(PARTS[part](Bench(server, options.rows, options.rounds))))
            print(report(results[-1]), end="")
            save(results, caption, options.out)
            if part == "insert":
                (options.out / "insert.svg").write_text(chart(results[-1][0], caption))
    print(f"The results are in {options.out}")
    return 0


run_main(main)
