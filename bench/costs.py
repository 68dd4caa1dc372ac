"""What one call costs."""

import statistics
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import ascii_lowercase, digits

from bench.keys import core_uuid
from bench.measure import Bench, Table

PAIRS = 3
# IDs a second: the half of twitter's sequence numbers that a server with idgen.node_id uses.
# A cluster stream has twice as many, so a pause that is enough for Snowflakes serves it too.
SNOWFLAKE_RATE = 2_048_000
# Each statement counts this share of --rows.
SHARE = 50
NEXTVAL = "nextval('s')"
SPELLED_OUT = "'epoch=2020-01-01, time=41, node=10, sequence=12'"
KEY = r"'\x00112233445566778899aabbccddeeff'"
FLOORS = {"counter": "counter", "clock": "counter and clock", "swap": "clock and compare-and-swap"}


def net_costs(
    bench: Bench, title: str, calls: Mapping[str, str], source: str = "", base: str = "g"
) -> Table:
    """Nanoseconds per row that count(call) takes beyond count(base). The first call is the peer.

    A sample is the median of several short statements, each less the mean of its two neighbours,
    because a machine's speed can change within a second.
    """
    rows = bench.share(SHARE)
    source = source or f"(SELECT generate_series(1, {rows}) AS g) AS s"

    def measure(name: str, call: str) -> float:
        ordering = "cluster" if "cluster" in name else "backend"
        times = bench.seconds(
            *(
                f"SELECT count({counted}) FROM {source}"
                for counted in [base, *[call, base] * PAIRS]
            ),
            setup=f"SET idgen.ordering = {ordering}; SELECT {call} FROM {source} LIMIT 1",
        )
        # Each burst starts with nothing borrowed.
        if "snowflake(" in call or ordering == "cluster":
            time.sleep(max(rows * PAIRS / SNOWFLAKE_RATE - sum(times), 0))
        net = [times[i] - (times[i - 1] + times[i + 1]) / 2 for i in range(1, len(times), 2)]
        return statistics.median(net) / rows * 1e9

    return Table(title, "ns", next(iter(calls))).fill(bench.rounds * 10, calls, measure)


def by_name(*calls: str) -> dict[str, str]:
    return {call: call for call in calls}


def floors(bench: Bench, result: str, *kinds: str) -> dict[str, str]:
    for kind in kinds:
        bench.server.psql(
            f"CREATE FUNCTION {kind}_{result}() RETURNS {result} LANGUAGE c AS 'idgen_floors'"
        )
    return {f"floor: {FLOORS[kind]}": f"{kind}_{result}()" for kind in kinds}


def per_id(bench: Bench) -> Iterator[Table]:
    bench.server.installation.install_module(Path(__file__).with_name("floors.cpp"))
    ours = ("idgen_uuidv7()", "idgen_ulid()")
    uuids = by_name(core_uuid(bench), "gen_random_uuid()", "idgen_uuidv4()", *ours)
    uuids |= {f"{call}, cluster": call for call in ours} | floors(bench, "uuid", "counter", "clock")
    yield net_costs(bench, "Net cost of a 128-bit ID", uuids)

    numbers = by_name(NEXTVAL, "idgen_snowflake()") | floors(bench, "bigint", *FLOORS)
    numbers["idgen_snowflake(), layout spelled out"] = f"idgen_snowflake(layout => {SPELLED_OUT})"
    yield net_costs(bench, "Net cost of a 64-bit ID, in a burst", numbers)


def text_ids(bench: Bench) -> Iterator[Table]:
    calls = by_name("gen_random_uuid()::text", "idgen_nanoid()", "idgen_ksuid()")
    # Just over a power of two, so nearly half of all draws are thrown away.
    calls["idgen_nanoid(), 36 letters"] = f"idgen_nanoid(21, '{digits}{ascii_lowercase}')"
    yield net_costs(bench, "Net cost of an ID as text", calls)


def sustained(bench: Bench) -> Iterator[Table]:
    rows = bench.rows * 2

    def measure(_name: str, call: str) -> float:
        # The first statement uses up the borrowed second.
        query = f"SELECT count({call}) FROM (SELECT generate_series(1, {rows})) AS s"
        return rows / bench.seconds(query, setup="" if call == NEXTVAL else query)[0] / 1e6

    calls = by_name(NEXTVAL, "idgen_snowflake()", "idgen_snowflake(0, 'mastodon')")
    table = Table("Sustained rate of one session", "million IDs/s", NEXTVAL)
    yield table.fill(min(bench.rounds, 3), calls, measure)


def conversions(bench: Bench) -> Iterator[Table]:
    bench.server.psql(
        "CREATE TABLE ids AS SELECT id AS a, id::ulid AS b, id::text AS a_text, "
        "id::ulid::text AS b_text "
        f"FROM (SELECT idgen_uuidv7() FROM generate_series(1, {bench.share(SHARE)})) AS s (id);"
        "VACUUM FREEZE ids"
    )
    decoders = {"idgen_timestamp(uuid)": "idgen_timestamp(a)"}
    if bench.server.installation.major >= 17:
        decoders = {"uuid_extract_timestamp(uuid)": "uuid_extract_timestamp(a)", **decoders}
    decoders["idgen_timestamp(ulid)"] = "idgen_timestamp(b)"
    # One call is too cheap to tell from noise.
    decoders = {name: f"greatest({', '.join([call] * 10)})" for name, call in decoders.items()}
    for title, calls, base in [
        ("Text input", {"uuid": "a_text::uuid", "ulid": "b_text::ulid"}, "b_text"),
        ("Text output", {"uuid": "a::text", "ulid": "b::text"}, "b"),
        ("Reading the time of each value ten times", decoders, "b"),
    ]:
        yield net_costs(bench, title, calls, "ids", base)
    bench.server.psql("DROP TABLE ids")


def concealing(bench: Bench) -> Iterator[Table]:
    if not (bench.server.installation.extension_dir / "pgcrypto.control").exists():
        print("Skipped concealing, whose peer is pgcrypto", file=sys.stderr)
        return
    # As after two rotations.
    array = f"ARRAY[NULL, {KEY}, {KEY}]::bytea[]"
    keys = f"'ord', {array}"
    bench.server.psql(
        f"CREATE TABLE secret AS SELECT {array} AS keys; ANALYZE secret;"
        "CREATE FUNCTION public_id(id bigint, prefix text) RETURNS text STABLE SECURITY DEFINER "
        "RETURN idgen_public_id(id, prefix, (SELECT keys FROM secret))"
    )
    bench.server.psql(
        "CREATE EXTENSION pgcrypto; CREATE TABLE ids AS "
        f"SELECT v7, idgen_conceal(v7, {KEY}) AS v4, uuid_send(v7) AS bytes, snowflake, "
        f"idgen_public_id(v7, {keys}) AS long, idgen_public_id(snowflake, {keys}) AS short "
        "FROM (SELECT idgen_uuidv7(), idgen_snowflake() "
        f"FROM generate_series(1, {bench.share(SHARE)})) AS s (v7, snowflake); VACUUM FREEZE ids"
    )
    calls = {
        "encrypt, one AES block": f"encrypt(bytes, {KEY}, 'aes-ecb/pad:none')",
        "idgen_public_id(bigint)": f"idgen_public_id(snowflake, {keys})",
        "idgen_public_id_bigint": f"idgen_public_id_bigint(short, {keys})",
        "idgen_public_id(uuid)": f"idgen_public_id(v7, {keys})",
        "idgen_public_id_uuid": f"idgen_public_id_uuid(long, {keys})",
        "public_id(bigint), with the keys in a table": "public_id(snowflake, 'ord')",
        "idgen_conceal(uuid)": f"idgen_conceal(v7, {KEY})",
        "idgen_reveal(uuid)": f"idgen_reveal(v4, {KEY})",
        "idgen_conceal(bigint)": f"idgen_conceal(snowflake, {KEY})",
        "idgen_reveal(bigint)": f"idgen_reveal(snowflake, {KEY})",
    }
    yield net_costs(bench, "Concealing one value", calls, "ids", "v7")
    bench.server.psql("DROP FUNCTION public_id; DROP TABLE ids, secret; DROP EXTENSION pgcrypto")
