"""The kinds of primary key that are compared."""

from bench.measure import Bench, Table

PEER = "serial"


def core_uuid(bench: Bench) -> str:
    """The server's own nearest function."""
    return "uuidv7()" if bench.server.installation.major >= 18 else "gen_random_uuid()"


def key_columns(bench: Bench) -> dict[str, str]:
    uuids = dict.fromkeys(["gen_random_uuid()", core_uuid(bench), "idgen_uuidv7()"])
    return {
        PEER: "serial",
        "bigserial": "bigserial",
        **{call: f"uuid DEFAULT {call}" for call in uuids},
        "idgen_ulid()": "ulid DEFAULT idgen_ulid()",
        "idgen_snowflake()": "bigint DEFAULT idgen_snowflake()",
    }


def create_table(column: str) -> str:
    return f"DROP TABLE IF EXISTS t; CREATE TABLE t (id {column} PRIMARY KEY, n integer)"


def new_table(bench: Bench, column: str) -> None:
    bench.server.psql(f"{create_table(column)}; CHECKPOINT")


def with_bigserial(table: Table) -> Table:
    """Adds the ratio to the other key that people compare with."""
    for name in table.samples:
        table.note("ratio to bigserial", name, table.ratio(name, "bigserial"))
    return table
