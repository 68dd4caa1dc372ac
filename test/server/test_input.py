"""IDs as people save them, through COPY, and input that depends on the server or the database."""

import json
import os
import uuid
from pathlib import Path

import psycopg
import pytest

pytestmark = pytest.mark.every_version

ULID = "01ARZ3NDEKTSV4RRFFQ69G5FAV"


def copy_in(db, type, data, options="FORMAT csv"):
    db.run(f"DROP TABLE IF EXISTS t; CREATE TABLE t (id {type})")
    with db.connection.cursor().copy(f"COPY t FROM STDIN ({options})") as copy:
        copy.write(data)


def test_saved_ulids_load_clean(db):
    for line in [
        f"{ULID.lower()}\n",
        f"{ULID}\r\n",
        f'"{ULID}"\r\n',
        f"  {ULID}\t \n",
        f'" {ULID}\r\n"\n',
        f"{ULID}{' ' * 300}",
        "01563E3A-B5D3-D676-4C61-EFB99302BD5B\n",
    ]:
        copy_in(db, "ulid", line)
        assert db.column("TABLE t") == [ULID], line


@pytest.mark.parametrize(
    "line, options, cause",
    [
        (f'"{ULID}"\n', "FORMAT text", 'Character """ at position 1'),
        (f"'{ULID}'\n", "FORMAT csv", 'Character "\'" at position 1'),
        (f"\ufeff{ULID}\n", "FORMAT csv", "a byte order mark"),
        (f"{ULID}\u00a0\n", "FORMAT csv", "0xc2a0 at position 27"),
        (f"{ULID[1:]}\n", "FORMAT csv", "Expected 26 characters, but found 25"),
        (f"O{ULID[1:]}\n", "FORMAT csv", 'Character "O" at position 1'),
        ("0" * 50_000_000, "FORMAT csv", "the limit is 256"),
    ],
    ids=range(7),
)
def test_damaged_ulids_name_the_cause(db, line, options, cause):
    with pytest.raises(psycopg.errors.InvalidTextRepresentation) as caught:
        copy_in(db, "ulid", line, options)
    assert cause in caught.value.diag.message_detail
    assert len(str(caught.value)) < 600


def test_saved_ids_of_any_kind_through_inspect(db):
    lines = [
        "\ufeff1541815603606036480",
        '"=""1541815603606036480"""',
        "'1541815603606036480",
        "  1541815603606036480\u00a0",
    ]
    copy_in(db, "text", "\r\n".join(lines))
    assert db.column("SELECT node FROM t, idgen_inspect(id)") == [378] * 4
    copy_in(db, "text", "1.54182E+18\r\n")
    assert "spreadsheet" in db.error("SELECT idgen_inspect(id) FROM t").message_detail


def test_binary_copy(db):
    header, trailer = b"PGCOPY\n\xff\r\n\0" + bytes(8), b"\xff\xff"
    sixteen = bytes.fromhex("0186cb6525d781da815c7e25a6bfe7db")
    data = header + b"\0\1\0\0\0\x10" + sixteen + trailer
    copy_in(db, "ulid", data, "FORMAT binary")
    assert db.column("TABLE t") == ["01GV5PA9EQG7D82Q3Y4PKBZSYV"]
    with db.connection.cursor().copy("COPY t TO STDOUT (FORMAT binary)") as copy:
        assert b"".join(copy) == data
    for field in (b"\x0f" + sixteen[:15], b"\x11" + sixteen + b"!"):
        with pytest.raises(psycopg.Error):
            copy_in(db, "ulid", header + b"\0\1\0\0\0" + field + trailer, "FORMAT binary")


def test_errors_are_soft_where_the_server_allows(db, installation):
    if installation.major < 16:
        pytest.skip("soft errors came with PostgreSQL 16")
    valid = "SELECT pg_input_is_valid(%s, 'ulid')"
    assert [db.one(valid, text) for text in (ULID, "8" + ULID[1:], "", "x" * 999)] == [1, 0, 0, 0]
    assert "position 2" in db.one("SELECT detail FROM pg_input_error_info('0U', 'ulid')")
    if installation.major >= 17:
        copy_in(db, "ulid", f"nonsense\n{ULID}\n", "ON_ERROR ignore")
        assert db.column("TABLE t") == [ULID]


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1"])
def test_a_name_gives_the_same_uuid_in_any_encoding(new_database, encoding):
    db = new_database(options=f"TEMPLATE template0 ENCODING {encoding}")
    db.run("CREATE EXTENSION idgen")
    for name in ["", "café", "é" * 100_000]:
        assert db.one(
            "SELECT idgen_uuidv3(n, t), idgen_uuidv5(n, t) "
            "FROM idgen_uuid_namespace('url') AS n, CAST(%s AS text) AS t",
            name,
        ) == (uuid.uuid3(uuid.NAMESPACE_URL, name), uuid.uuid5(uuid.NAMESPACE_URL, name))


def test_agrees_with_the_servers_own_functions(db, installation):
    if installation.major < 18:
        pytest.skip("uuidv7() came with PostgreSQL 18")
    assert db.one(
        """SELECT bool_and(idgen_uuid_version(id) IS NOT DISTINCT FROM uuid_extract_version(id)
            AND (idgen_uuid_version(id) = 6
                 OR idgen_timestamp(id) IS NOT DISTINCT FROM uuid_extract_timestamp(id)))
        FROM (SELECT md5(n::text)::uuid FROM generate_series(1, 100000) AS n) AS ids (id)"""
    )
    db.run("SET TimeZone = 'America/New_York'")
    for shift in ["5 months", "-3 years 2 days", "0.5 ms"]:
        apart = "SELECT idgen_timestamp(idgen_uuidv7(s)) - idgen_timestamp(uuidv7(s))"
        assert abs(db.one(f"{apart} FROM CAST(%s AS interval) AS s", shift).total_seconds()) < 5


@pytest.mark.skipif("TYPEID_SPEC" not in os.environ, reason="TYPEID_SPEC is missing")
def test_the_typeid_specifications_own_cases(db):
    """TYPEID_SPEC names a folder that holds the specification's valid.json and invalid.json."""
    valid, invalid = (
        json.loads(Path(os.environ["TYPEID_SPEC"], f"{name}.json").read_text())
        for name in ("valid", "invalid")
    )
    assert valid and invalid
    for case in valid:
        text, parts = case["typeid"], (case["prefix"], uuid.UUID(case["uuid"]))
        assert db.one("SELECT idgen_typeid_prefix(%s), idgen_typeid_uuid(%s)", text, text) == parts
        assert db.one("SELECT idgen_typeid(%s, %s)", *parts) == text
    for case in invalid:
        for function in ("idgen_typeid_uuid", "idgen_typeid_prefix"):
            assert db.error(f"SELECT {function}(%s)", case["typeid"]).sqlstate == "22P02"
