"""Results as a Markdown table and as JSON."""

import os
import platform
import re
from pathlib import Path
from typing import Any

from bench.measure import Table


def hardware() -> str:
    info = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    processor = models[0] if models else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {gigabytes:.0f} GB, {platform.system()}"


def figure(value: float) -> str:
    """About three significant digits."""
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def ratio_text(ratio: float) -> str:
    return f"1/{1 / ratio:.1f}" if 0 < ratio < 0.3 else f"{ratio:.2f}"


def markdown(table: Table) -> str:
    names = list(table.samples)
    rounds = len(table.samples[table.peer])
    value = f"median, {table.unit}" if rounds > 1 else table.unit
    columns = {
        "": names,
        value: [figure(table.median(n)) for n in names],
        "ratio": [ratio_text(table.ratio(n)) for n in names],
    }
    if rounds > 1:
        # The whole range of five rounds holds the true median only 94% of the time.
        heading = "95% interval" if rounds > 5 else "range"
        columns[heading] = [" to ".join(map(ratio_text, table.interval(n))) for n in names]
    columns |= {heading: [figure(fact[n]) for n in names] for heading, fact in table.facts.items()}
    return grid(table.title, columns)


def side_by_side(tables: list[Table]) -> str:
    """The ratios of tables that have the same rows."""
    names = list(tables[0].samples)
    ratios = {table.label: [ratio_text(table.ratio(n)) for n in names] for table in tables}
    return grid(f"Side by side: {tables[0].unit}, as a ratio", {"": names} | ratios)


def grid(title: str, columns: dict[str, list[str]]) -> str:
    rows = [list(columns), *(list(row) for row in zip(*columns.values()))]
    first, *widths = (max(map(len, column)) for column in zip(*rows))
    rows.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    lines = (" | ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows)
    return f"### {title}\n\n" + "".join(f"| {line} |\n" for line in lines)


def as_json(table: Table) -> dict[str, Any]:
    rows = {
        name: {
            "median": table.median(name),
            "ratio": table.ratio(name),
            "interval": table.interval(name),
            "samples": samples,
            **{heading: column[name] for heading, column in table.facts.items()},
        }
        for name, samples in table.samples.items()
    }
    return {"title": table.title, "unit": table.unit, "peer": table.peer, "rows": rows}
