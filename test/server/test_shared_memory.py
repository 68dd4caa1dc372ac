"""Shared memory: later segments, and a server with none to spare. Only 14 to 16 need any."""

from pathlib import Path

import pytest
from support import Session, increasing

pytestmark = pytest.mark.every_version


@pytest.fixture(scope="module")
def hog(installation):
    installation.install_module(Path(__file__).with_name("hog.cpp"))
    return (
        "CREATE FUNCTION hog_shared_memory() RETURNS void LANGUAGE c AS 'idgen_hog';"
        "SELECT hog_shared_memory()"
    )


def test_exhausted_shared_memory(new_server, hog):
    server = new_server(clock="+0")
    server.psql("DROP EXTENSION idgen")
    server.restart()
    db = Session(server)
    db.run(f"{hog}; CREATE EXTENSION idgen")
    ids = db.ids("idgen_uuidv7()")
    server.clock.set("-1h")
    assert increasing(ids + db.ids("idgen_uuidv7()", 10))

    if server.installation.major < 17:
        # Nothing tracks those UUIDs, so no poll may answer.
        for call in 2 * ["idgen_snowflake()", "idgen_settled(idgen_ulid())"]:
            error = db.error(f"SELECT {call}")
            assert error.sqlstate == "53200"
            assert "shared_preload_libraries" in error.message_hint
        server.configure({"shared_preload_libraries": "idgen"}).restart()
        db = Session(server)
        db.run("SELECT hog_shared_memory()")
    assert increasing(db.ids("idgen_snowflake()", 10))


def test_after_the_lock_table_overflowed(new_server):
    server = new_server()
    # CREATE EXTENSION has taken idgen's memory.
    server.restart()
    db = Session(server)
    flood = "SELECT count(pg_advisory_xact_lock(n)) FROM generate_series(1, 10000000) AS n"
    assert db.error(flood).sqlstate == "53200"
    assert increasing(db.ids("idgen_snowflake()", 10))


def test_in_preallocated_dynamic_memory(new_server):
    server = new_server({"min_dynamic_shared_memory": "8MB"})
    assert increasing([Session(server).one("SELECT idgen_snowflake()") for _ in range(3)])


def test_each_version_is_a_segment_of_its_own(installation, new_server):
    installation.install_module(Path(__file__).with_name("segments.cpp"))
    server = new_server()
    db = Session(server)
    db.run(
        "CREATE FUNCTION count_in_segment(version int, size int) RETURNS int "
        "LANGUAGE c AS 'idgen_segments'"
    )
    assert db.one("SELECT count_in_segment(90, 64)") == 101
    ids = db.ids("idgen_snowflake()")
    assert [Session(server).one("SELECT count_in_segment(91, 8)") for _ in range(2)] == [101, 102]
    assert Session(server).one("SELECT count_in_segment(90, 64)") == 102
    assert "size" in Session(server).error("SELECT count_in_segment(91, 100000)").message_primary
    assert increasing(ids + Session(server).ids("idgen_snowflake()"))
