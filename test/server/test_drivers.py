"""Real clients insert with RETURNING, and look up by parameter and by array."""

import os
import secrets
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from harness.process import run
from support import GENERATORS, TABLES

CLIENTS = Path(__file__).parent / "drivers"


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("kind", GENERATORS)
def test_psycopg(db, kind, binary):
    db.run(TABLES)
    cursor = db.connection.cursor(binary=binary)

    def column(sql, *parameters):
        return [row[0] for row in cursor.execute(sql, parameters)]

    ids = column(f"INSERT INTO t_{kind} (n) VALUES (1), (2) RETURNING id")
    one, many = ("%b", "%b") if binary else ("%t", "%t")
    if kind == "ulid" and binary:
        # A type that the driver does not know arrives as its 16 bytes.
        assert [len(id) for id in ids] == [16, 16]
        one, many = "%b::ulid", "%b::ulid[]"
    assert column(f"SELECT n FROM t_{kind} WHERE id = {one}", ids[1]) == [2]
    assert column(f"SELECT id FROM t_{kind} WHERE id = ANY ({many}) ORDER BY id", ids) == ids


def test_node_postgres_and_the_npm_libraries(db, tmp_path):
    db.run(TABLES)
    folder = shutil.copytree(CLIENTS, tmp_path / "node")
    subprocess.run(["npm", "ci", "--silent", "--prefer-offline"], cwd=folder, check=True)
    env = {**db.server.client_env, "PGDATABASE": db.database}
    assert run(["node", "client.js"], env, cwd=folder) == "ok\n"


def test_jdbc(new_server):
    # JDBC needs TCP, so this server has a password.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    password = secrets.token_hex()
    server = new_server({"listen_addresses": "127.0.0.1"}, port=port)
    server.psql(f"ALTER ROLE postgres PASSWORD '{password}'; {TABLES}")
    url = f"jdbc:postgresql://127.0.0.1:{port}/postgres?user=postgres&password={password}"
    driver = os.environ.get("JDBC_JAR", "/usr/share/java/postgresql.jar")
    assert run(["java", "-cp", driver, CLIENTS / "Client.java", url]) == "ok\n"
