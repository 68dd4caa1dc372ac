"""What the module needs: libraries and memory."""

import re
from pathlib import Path

import pytest
from harness.process import run


def test_the_module_needs_only_libc_and_the_server(installation):
    module = installation.libdir / "idgen.so"
    assert not re.findall(r" U (?:_Z|__cxa|__gxx|_Unwind)\S*", run(["nm", "-Du", module]))
    assert set(re.findall(r"NEEDED\s+(\S+)", run(["objdump", "-p", module]))) == {"libc.so.6"}


def test_state_is_under_12_kb(installation):
    sections = run(["size", "-A", installation.libdir / "idgen.so"])
    data, bss = map(int, re.findall(r"(?m)^\.(?:data|bss) +(\d+)", sections))
    assert data + bss < 12 * 1024


@pytest.mark.slow
def test_no_growth_over_fifty_million_ids(db):
    db.run("SET jit = off")

    def memory_after(count):
        db.run(
            "SELECT count(idgen_uuidv7()), count(idgen_ulid()), count(idgen_snowflake()) "
            f"FROM (SELECT generate_series(1, {count})) s"
        )
        status = Path(f"/proc/{db.pid}/status").read_text()
        contexts = db.one("SELECT sum(total_bytes) FROM pg_backend_memory_contexts")
        return contexts, int(re.search(r"RssAnon:\s+(\d+)", status)[1]) * 1024

    # Long enough for a lease renewal, which loads catalog entries.
    memory_after(1000)
    before = memory_after(5_000_000)
    after = memory_after(16_700_000)
    assert after[0] <= before[0]
    assert after[1] - before[1] < 64 * 1024
