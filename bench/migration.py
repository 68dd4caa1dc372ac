"""How long a migration takes beside its floor, and how long it takes to plan."""

import time
from collections.abc import Iterator

from bench.measure import Bench, Table

MIGRATIONS = {
    "snowflake": "'parent', 'id', 'snowflake'",
    "uuidv7": "'parent', 'id', 'uuidv7', 'at'",
}
SCHEMA = """
    CREATE TABLE parent (id serial PRIMARY KEY, at timestamptz DEFAULT clock_timestamp());
    INSERT INTO parent SELECT FROM generate_series(1, {rows});
    CREATE TABLE child AS SELECT id FROM parent ORDER BY random();
    ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent; CREATE INDEX ON child (id);
    VACUUM ANALYZE parent, child; CHECKPOINT
"""
# A migrated key no longer owns its sequence.
CLEAN_UP = "DROP TABLE child, parent; DROP SEQUENCE IF EXISTS parent_id_seq"
# The floors compute each new key from the old one, so they need no map.
NEW_KEYS = {
    "snowflake": {"type": "bigint", "value": "id"},
    "uuidv7": {"type": "uuid", "value": "lpad(to_hex(id), 32, '0')::uuid"},
}
WAYS = {
    "Blocking": {
        "floor": """
            BEGIN;
            ALTER TABLE child DROP CONSTRAINT child_id_fkey, ALTER id TYPE {type} USING {value};
            ALTER TABLE parent ALTER id DROP DEFAULT, ALTER id TYPE {type} USING {value};
            ALTER TABLE child ADD FOREIGN KEY (id) REFERENCES parent;
            ANALYZE parent, child;
            COMMIT""",
        "idgen": "SELECT FROM idgen_migrate({arguments})",
    },
    "Online": {
        "floor": """
            ALTER TABLE parent ADD new {type}; UPDATE parent SET new = {value};
            ALTER TABLE child ADD new {type}; UPDATE child SET new = {value};
            CREATE UNIQUE INDEX ON parent (new); CREATE INDEX ON child (new);
            ALTER TABLE child ADD FOREIGN KEY (new) REFERENCES parent (new)""",
        "idgen": "SELECT sql FROM idgen_online_migration_plan({arguments}) ORDER BY step \\gexec",
    },
}
# No foreign key proves these references, so only their rows can.
NOTES = """;
    CREATE TABLE notes AS SELECT 'Parent' AS owner_type, id AS owner_id FROM child;
    VACUUM ANALYZE notes
"""
SPEC = """'{"target": "uuidv7", "keys": [{"key": "parent.id", "created_at": "at",
    "references": [{"column": "notes.owner_id", "when": {"owner_type": "Parent"}}]}]}'"""
PREPARE = f"""SELECT sql FROM idgen_online_migration_plan({SPEC})
    WHERE phase = 'prepare' ORDER BY step \\gexec"""


def beside_floor(bench: Bench, way: str, target: str) -> Table:
    rows = bench.share(10)

    def measure(_name: str, script: str) -> float:
        bench.server.psql(SCHEMA.format(rows=rows))
        started = time.monotonic()
        bench.server.psql(script.format(arguments=MIGRATIONS[target], **NEW_KEYS[target]))
        seconds = time.monotonic() - started
        bench.server.psql(CLEAN_UP)
        return seconds

    table = Table(f"{way}: {rows:,} parents and as many children to {target}", "s", "floor")
    return table.fill(bench.rounds, WAYS[way], measure)


def migration(bench: Bench) -> Iterator[Table]:
    yield from (beside_floor(bench, way, target) for way in WAYS for target in MIGRATIONS)


def planning(bench: Bench) -> Iterator[Table]:
    rows = bench.share(25)
    databases = {f"{count:,} rows": f"plan_{count}" for count in (rows, rows * 10)}
    for count, database in zip((rows, rows * 10), databases.values()):
        bench.server.psql(f"CREATE DATABASE {database}")
        schema = "CREATE EXTENSION idgen;" + SCHEMA.format(rows=count) + NOTES
        bench.server.psql(schema, database=database)

    def plans(title: str, planner: str) -> Table:
        def measure(_name: str, database: str) -> float:
            session = Bench(bench.server, bench.rows, bench.rounds, database)
            return session.seconds(f"SELECT count(*) FROM {planner}({SPEC})")[0]

        table = Table(f"Planning a re-key: {title}", "s", next(iter(databases)))
        return table.fill(bench.rounds, databases, measure)

    yield plans("blocking", "idgen_migration_plan")
    yield plans("online", "idgen_online_migration_plan")
    for database in databases.values():
        bench.server.psql(PREPARE, database=database)
    yield plans("online, once prepared", "idgen_online_migration_plan")
    bench.server.psql("".join(f"DROP DATABASE {database};" for database in databases.values()))
