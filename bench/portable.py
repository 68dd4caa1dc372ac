"""What keys cost without the module."""

from collections.abc import Iterator
from dataclasses import replace

from harness.process import ROOT

from bench.costs import NEXTVAL, by_name, net_costs
from bench.keys import PEER
from bench.measure import Bench, Table
from bench.paths import time_paths

GENERATORS = {"idgen_uuidv7()": "uuid", "idgen_snowflake()": "bigint"}


def portable(bench: Bench) -> Iterator[Table]:
    bench.server.psql("CREATE DATABASE portable")
    script = (ROOT / "sql/portable/idgen.sql").read_text()
    bench.server.psql(f"{script} CREATE SEQUENCE s", database="portable")
    # These generators are slow enough to time in fewer rows.
    plain = replace(bench, database="portable", rows=bench.rows // 20)
    yield net_costs(plain, "Net cost without the module", by_name(NEXTVAL, *GENERATORS))

    columns = {PEER: PEER} | {call: f"{type} DEFAULT {call}" for call, type in GENERATORS.items()}
    yield from time_paths(plain, columns, plain.share(25), bench.rounds * 6)
    bench.server.psql("DROP DATABASE portable")
