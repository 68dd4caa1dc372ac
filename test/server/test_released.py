"""What a released version wrote, and what its tests expected, still hold under this one."""

import re

import pytest
from harness.fake_clock import FakeClock
from harness.process import ROOT, run, scratch_folder
from releases import UPDATE, each_release
from support import Session, assert_carries_on, pg_upgrade, restore, with_table

pytestmark = [each_release, pytest.mark.builds_release]

VERSIONS = (
    "SELECT installed_version, default_version FROM pg_available_extensions WHERE name = 'idgen'"
)
OWNER = "CREATE ROLE owner LOGIN; CREATE ROLE reader; CREATE DATABASE app OWNER owner"
APPLICATION = """
CREATE SCHEMA "Id Gen";
CREATE EXTENSION idgen SCHEMA "Id Gen";
SET search_path = public, "Id Gen";
CREATE TABLE keys (
    a uuid PRIMARY KEY DEFAULT idgen_uuidv7(),
    b ulid UNIQUE DEFAULT idgen_ulid(),
    c bigint UNIQUE DEFAULT idgen_snowflake(3, 'js53'),
    at timestamptz GENERATED ALWAYS AS (idgen_timestamp(b)) STORED);
INSERT INTO keys SELECT FROM generate_series(1, 1000);
INSERT INTO keys VALUES (idgen_uuidv7_at('2025-02-01Z'), idgen_ulid_at('2025-02-01Z'), 1);
CREATE INDEX early_a ON keys (at) WHERE idgen_within(a, '(,2025-03-01Z)');
CREATE INDEX early_b ON keys (at) WHERE idgen_within(b, '(,2025-03-01Z)');
CREATE INDEX early_c ON keys (at) WHERE idgen_within(c, '(,2025-03-01Z)', 'js53');
CREATE TABLE logs (id ulid PRIMARY KEY DEFAULT idgen_ulid()) PARTITION BY RANGE (id);
SELECT sql FROM idgen_partition_plan('logs', '1 month', '2025-01-01Z', '2025-03-01Z')
ORDER BY step \\gexec
INSERT INTO logs SELECT min(b) FROM keys;

CREATE VIEW decoded AS SELECT idgen_typeid('key', a), idgen_timestamp(a), i.kind, i.uuid,
                              idgen_snowflake_node(c, 'js53')
    FROM keys, idgen_inspect(b::text) AS i;
CREATE VIEW joined AS SELECT max(id) FROM keys JOIN logs ON b OPERATOR("Id Gen".=) id;
CREATE VIEW spans AS SELECT partition::text, since, until FROM idgen_partitions('logs');
CREATE VIEW expired AS SELECT sql FROM idgen_retention_plan('logs', '2025-02-01Z');
CREATE VIEW missing AS
    SELECT sql FROM idgen_partition_plan('logs', '1 month', '2025-01-01Z', '2025-04-01Z');
CREATE VIEW done AS SELECT count(*) FROM idgen_migration_plan('keys', 'a', 'uuidv7');
CREATE VIEW node AS SELECT node FROM idgen_status();
"""
RELATIONS = "keys logs decoded joined spans expired missing done node".split()


def connect(server):
    db = Session(server, "app", "owner")
    db.run('SET search_path = public, "Id Gen"')
    return db


def contents(db):
    return {name: sorted(db.rows(f"TABLE {name}")) for name in RELATIONS}


def application(blank_server, release, postgres):
    """The application on the released library, as its owner, who is no superuser."""
    server = blank_server(of=release.beside(postgres))
    server.init().configure({"idgen.node_id": 1}).start().psql(OWNER)
    server.psql(APPLICATION, "-Uowner", database="app")
    db = connect(server)
    assert db.one(VERSIONS) == (release.version, release.version)
    with_table(db)
    return db


@pytest.fixture
def source(blank_server, installation, oldest, release):
    builds = installation.major <= release.newest_major
    return application(blank_server, release, installation if builds else oldest)


@pytest.fixture
def target(blank_server):
    server = blank_server().init().configure({"idgen.node_id": 1})
    FakeClock(server, "-1h")
    server.start().psql(OWNER)
    return connect(server)


def assert_whole(db, expected):
    assert contents(db) == expected
    assert_carries_on(db, db.one("SELECT max(id) FROM t"))
    assert db.one("SELECT idgen_snowflake(3, 'js53') > max(c) FROM keys")
    db.run("SET enable_seqscan = off")
    for column, layout in [("a", ""), ("b", ""), ("c", ", 'js53'")]:
        early = f"idgen_within({column}, '(,2025-03-01Z)'{layout})"
        query = f"SELECT at FROM keys WHERE {early} ORDER BY at"
        assert f"early_{column}" in "".join(db.column(f"EXPLAIN {query}"))
        assert len(db.rows(query)) == 1


@pytest.mark.parametrize("format", ["plain", "custom"])
def test_a_dump_restores(source, target, format):
    restore(source, target, format, "owner")
    installed, default = target.one(VERSIONS)
    assert installed == default
    assert_whole(target, contents(source))


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--quote-all-identifiers"]], ids=["plain", "quoted"])
def test_a_dump_with_grants_restores_as_the_manual_says(source, target, release, options):
    Session(source.server, "app").run(
        'GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA "Id Gen" TO reader;'
        'GRANT ALL ON ALL SEQUENCES IN SCHEMA "Id Gen" TO reader'
    )
    dump = source.server.client("pg_dump", *options, "app")
    assert re.search(r"^GRANT .*idgen_lease_own.* TO .?reader", dump, re.M)
    (edit,) = re.findall(r"^sed -E '.*'", (ROOT / "CHANGELOG.md").read_text(), re.M)
    edit = edit.replace("0.2.0", release.version)
    target.server.psql(run(["sh", "-c", edit], input=dump), database="app")
    target.server.psql(UPDATE, database="app")
    installed, default = target.one(VERSIONS)
    assert installed == default
    assert_whole(target, contents(source))


def test_a_second_dump_passes_the_lease_on(source, target):
    """No Snowflake is made between the restore and that dump."""
    target.server.psql("CREATE DATABASE between_them OWNER owner")
    between = Session(target.server, "between_them")
    restore(source, between, "plain", "owner")
    restore(between, target, "plain", "owner")
    assert_whole(target, contents(source))


@pytest.mark.parametrize(
    "then",
    ["SELECT idgen_adopt_lease(now())", "INSERT INTO idgen_internal.lease VALUES (now())"],
    ids=["as the manual says", "an older lease"],
)
def test_raising_the_lease_takes_up_the_dumps_first(source, target, then):
    restore(source, target, "plain", "owner")
    target.run(f"{then}; ALTER SEQUENCE idgen_lease RESTART")
    assert_whole(target, contents(source))


def test_a_dump_restores_over_a_database_that_has_made_snowflakes(source, target):
    target.server.psql(APPLICATION, "-Uowner", database="app")
    with_table(target)
    target.run("DROP OWNED BY owner CASCADE")
    restore(source, target, "plain", "owner")
    assert_whole(target, contents(source))


@pytest.mark.parametrize("update", ["first", "after more IDs"])
def test_the_data_folder_opens(installation, blank_server, release, update):
    source = application(blank_server, release, installation)
    expected, server = contents(source), source.server
    server.stop("immediate")
    server.installation = installation
    FakeClock(server, "-1h")
    db = connect(server.start())
    assert db.one(VERSIONS)[0] == release.version
    if update == "after more IDs":
        assert_whole(db, expected)
    db.run(UPDATE)
    server.restart("immediate")
    assert_whole(connect(server), expected)


def test_a_database_that_was_not_updated_dumps_its_lease(new_database, target, release):
    source = new_database()
    source.run(f"CREATE EXTENSION idgen VERSION '{release.version}'")
    stored = with_table(source)
    # The plain SQL file of 0.2.0 ignores a sequence that was never called.
    assert source.one("SELECT is_called FROM idgen_lease")
    restore(source, target, "plain", "postgres")
    assert_carries_on(target.another(), stored)


@pytest.mark.every_version
def test_pg_upgrade(blank_server, oldest, release):
    source = application(blank_server, release, oldest)
    expected = contents(source)
    server = pg_upgrade(source.server, blank_server())
    FakeClock(server, "-1h")
    db = connect(server.start())
    assert db.one(VERSIONS)[0] == release.version
    assert_whole(db, expected)
    # pg_upgrade gives every extension to the superuser that ran it.
    server.psql(UPDATE, database="app")
    assert_whole(db, expected)


@pytest.mark.every_version
def test_pg_upgrade_after_a_refresh(blank_server, oldest, release):
    """While a refresh has its view locked, 0.2.0 keeps the lease in a sequence."""
    source = application(blank_server, release, oldest)
    clock = FakeClock(source.server, "+0")
    source.server.restart()
    db, tool = connect(source.server), connect(source.server)
    with_table(db)
    tool.run("BEGIN")
    for view in tool.column("SELECT schemaname || '.' || matviewname FROM pg_matviews"):
        tool.run(f"REFRESH MATERIALIZED VIEW {view}")
    clock.set("+10")
    stored = with_table(db)
    tool.run("COMMIT")
    server = pg_upgrade(source.server, blank_server())
    FakeClock(server, "-1h")
    server.start().psql(UPDATE, database="app")
    assert connect(server).one("SELECT idgen_snowflake()") > stored


def results(text):
    """pg_regress's output, less the hints, which a release may reword."""
    return [line for line in text.splitlines() if not line.startswith("HINT:")]


def as_changed(line):
    """From 0.3.0, a partition function with no layout takes the key's own."""
    if not re.match(r"idgen_(\w*partition\w*|retention_plan)\(", line):
        return line
    return line.replace("DEFAULT 'twitter'", "DEFAULT NULL").replace("|s|t|s", "|s|f|s")


def without_old_polling(lines):
    """From 0.3.0, a poll of UUIDs needs no setting, and a plan shows other internal calls."""
    refusals = lines.index(r"\set VERBOSITY terse")
    rest = lines.index(r"\set VERBOSITY default")
    return lines[:refusals] + lines[rest : lines.index("SET enable_seqscan = off;")]


@pytest.mark.parametrize("update", [False, True], ids=["old catalog", "updated"])
def test_the_released_regression_suite(installation, blank_server, release, update):
    with scratch_folder() as folder:
        tree = release.tree(folder)
        server = blank_server().init().start()
        server.psql("CREATE DATABASE released")
        setup = f"CREATE EXTENSION idgen VERSION '{release.version}';" + UPDATE * update
        server.psql(setup, database="released")
        # From 0.3.0, the planners' helpers are in an internal schema of their own.
        for file in (tree / "sql/catalog.sql", tree / "expected/catalog.out"):
            both = "::regnamespace::text IN ('idgen_internal', 'idgen_plan')"
            file.write_text(file.read_text().replace(" = 'idgen_internal'::regnamespace", both))
        # The outputs are compared below, so that a hint or the catalog's listing may differ.
        options = f"REGRESS_OPTS=--inputdir={tree} --use-existing --dbname=released"
        installation.make(tree, "--ignore-errors", "installcheck", options, env=server.client_env)

        expected_files = sorted(tree.glob("expected/*.out"))
        assert len(expected_files) >= 9
        for file in expected_files:
            expected = results(file.read_text())
            found = results((tree / "results" / file.name).read_text())
            if update and file.stem == "settled":
                expected, found = map(without_old_polling, (expected, found))
            if update and file.stem == "catalog":
                # The catalog may have grown, but every line that the release listed is still there.
                listed = [
                    line.strip() for line in expected if not re.match(r"\(\d+ rows?\)|-+$", line)
                ]
                listed = [*map(as_changed, listed)]
                remaining = map(str.strip, found)
                assert [line for line in listed if line not in remaining] == []
            else:
                assert found == expected, file.name
