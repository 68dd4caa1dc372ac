"""What keys cost without the module."""

from collections.abc import Iterator
from dataclasses import replace

from harness.process import ROOT

from bench.costs import NEXTVAL, by_name, net_costs
from bench.keys import PEER, core_uuid, with_bigserial
from bench.measure import Bench, Table
from bench.paths import time_paths

OLDER_UUIDV7 = "uuidv7_before_18"
# js53 stands for the layouts that take the lock for each ID.
GENERATORS = {
    "idgen_uuidv7()": "uuid",
    f"{OLDER_UUIDV7}()": "uuid",
    "idgen_snowflake()": "bigint",
    "idgen_snowflake(0, 'js53')": "bigint",
}


def portable(bench: Bench) -> Iterator[Table]:
    bench.server.psql("CREATE DATABASE portable")
    script = (ROOT / "sql/portable/idgen.sql").read_text()
    # The file's own UUIDv7 is for servers that have none. This installs it under another name.
    before, after = script.split("to_regprocedure('pg_catalog.uuidv7()')")
    older = f"{before} NULL {after} ALTER FUNCTION idgen_uuidv7 RENAME TO {OLDER_UUIDV7};"
    bench.server.psql(f"{older} {script} CREATE SEQUENCE s", database="portable")
    # These generators are slow enough to time in fewer rows.
    plain = replace(bench, database="portable", rows=bench.rows // 20)
    yield net_costs(plain, "Net cost without the module", by_name(NEXTVAL, *GENERATORS))

    calls = {core_uuid(bench): "uuid"} | GENERATORS
    columns = {PEER: PEER, "bigserial": "bigserial"}
    columns |= {call: f"{type} DEFAULT {call}" for call, type in calls.items()}
    yield from map(with_bigserial, time_paths(plain, columns, bench.share(250), bench.rounds * 12))
    bench.server.psql("DROP DATABASE portable")
