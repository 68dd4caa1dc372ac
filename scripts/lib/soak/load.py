"""The writers and pollers of one database, as pgbench runs them."""

import contextlib
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness.process import HarnessError, environment, wait_until
from harness.server import Server

DATABASES = ("postgres", "other")
POLLED_TYPES = {"snowflake": "bigint", "uuidv7": "uuid"}
# The rate bounds the ledger. It has a database use nearly a fifth of all milliseconds, so that two
# databases, or two primaries, often use the same one.
WRITERS = "-c 4 -R 200"
TABLE = """CREATE EXTENSION idgen;
CREATE TABLE t (
    snowflake bigint PRIMARY KEY DEFAULT idgen_snowflake(),
    uuidv7 uuid UNIQUE DEFAULT idgen_uuidv7(),
    ulid ulid UNIQUE DEFAULT idgen_ulid());
CREATE PROCEDURE add_rows(client integer) LANGUAGE plpgsql AS $$
DECLARE
    ids text;
BEGIN
    WITH new AS (INSERT INTO t SELECT FROM generate_series(1, 20) RETURNING *)
    SELECT string_agg(concat_ws(' ', snowflake, uuidv7, ulid), ' ') INTO ids FROM new;
    RAISE NOTICE '% %', client, ids;
END $$"""
POLLER = """CREATE FUNCTION new_{key}(last {type}) RETURNS SETOF {type} LANGUAGE sql
    AS 'SELECT {key} FROM t WHERE {key} > last AND idgen_settled({key}) ORDER BY 1';
CREATE FUNCTION poll_{key}(last {type}) RETURNS {type} LANGUAGE plpgsql AS $$
DECLARE
    ids {type}[] := ARRAY(SELECT new_{key}(last));
BEGIN
    RAISE NOTICE '%', array_to_string(ids, ' ');
    RETURN coalesce(ids[cardinality(ids)], last);
END $$"""
# pgbench prints each notice, before the commit. A third of the transactions roll back.
WRITE = r"""\set luck random(1, 3)
BEGIN;
CALL add_rows(:client_id);
\if :luck = 1
ROLLBACK;
\else
COMMIT;
\endif
"""
POLL = r"SELECT poll_{key}(':last') AS last \gset"


def create_databases(server: Server) -> None:
    for database in DATABASES[1:]:
        server.psql(f"CREATE DATABASE {database}")
    for database in DATABASES:
        server.psql(TABLE, database=database)
        for key, type in POLLED_TYPES.items():
            server.psql(POLLER.format(key=key, type=type), database=database)


def notices(record: Path) -> list[str]:
    return re.findall(r"(?m)^NOTICE: (.*)", record.read_text())


class Clients(contextlib.ExitStack):
    """Leaving the block waits until a fault or a time limit has ended each pgbench."""

    def __init__(self, server: Server, folder: Path, local_commits: bool = False) -> None:
        super().__init__()
        self._server = server
        self._folder = folder
        self._variables = {"PGOPTIONS": "-c synchronous_commit=local"} if local_commits else {}

    def write(self, database: str, seconds: int = 60) -> Path:
        """Returns the file that pgbench prints to."""
        options = f"{WRITERS} -T {seconds} {database}"
        return self.enter_context(self._pgbench(f"{database}-writers", WRITE, options))

    def poll(self, database: str, key: str, place: str) -> Path:
        options = f"-R 50 -T 60 -D last={place} {database}"
        return self.enter_context(self._pgbench(f"{database}-{key}", POLL.format(key=key), options))

    @contextlib.contextmanager
    def _pgbench(self, name: str, script: str, options: str) -> Iterator[Path]:
        """Enters at the first notice."""
        record = self._folder / f"{self._server.folder.name}-{name}.txt"
        file = record.with_suffix(".sql")
        file.write_text(script)
        with record.open("w") as out, subprocess.Popen(
            [self._server.installation.bindir / "pgbench", "-n", "-f", file, *options.split()],
            env=environment(self._server.client_env | self._variables),
            stdout=out,
            stderr=subprocess.STDOUT,
        ) as process:
            try:
                wait_until(lambda: process.poll() is not None or notices(record), name, 30)
                if not notices(record):
                    raise HarnessError(f"{name} failed:\n{record.read_text()}")
                yield record
                process.wait()
            finally:
                process.kill()
