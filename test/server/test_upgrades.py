"""ALTER EXTENSION idgen UPDATE, from every released install script."""

import hashlib
import re
import shutil

import pytest
from harness.installation import Installation
from harness.process import ROOT, HarnessError, run, scratch_folder
from releases import RELEASES, UPDATE, each_release, releases_of
from support import GENERATORS, SHOP, SPY, TABLES, Session, run_plan, schema_of, slow

pytestmark = pytest.mark.every_version

SHOP_TIMES = dict(customers="created_at", orders="created_at", visits="day", payments="paid_at")
PLAN = "SELECT count(*) > 0 FROM idgen_migration_plan('t', 'id', 'ulid')"


def frozen_versions(tree):
    released = tree / "sql/released"
    listed = dict(line.split()[::-1] for line in (released / "SHA256SUMS").open())
    found = {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in released.glob("*.sql")}
    assert found == listed
    versions = [release.version for release in releases_of(tree)]
    assert {f"idgen--{v}.sql" for v in versions} == {f for f in found if f.count("--") == 1}
    return versions


def definitions(server, version):
    """The extension's objects after an update from `version`, or a fresh install for None."""
    server.psql("DROP DATABASE IF EXISTS scratch WITH (FORCE); CREATE DATABASE scratch")
    db = Session(server, "scratch")
    db.run("CREATE EXTENSION idgen" + (f" VERSION '{version}'" if version else ""))
    db.run(TABLES)
    write = "INSERT INTO t_uuidv7 (n) VALUES (1); INSERT INTO t_ulid (n) VALUES (1);"
    write += "INSERT INTO t_snowflake (n) VALUES (1)"
    read = "SELECT * FROM t_uuidv7, t_ulid, t_snowflake"
    db.run(write)
    rows = db.rows(read)
    db.run(UPDATE)
    assert db.rows(read) == rows
    db.run(write)
    dumped = db.rows("SELECT extconfig::regclass[]::text, extcondition FROM pg_extension")
    as_members = schema_of(db)
    members = db.column(
        "DELETE FROM pg_depend WHERE deptype = 'e' "
        "AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen') "
        "RETURNING pg_describe_object(classid, objid, 0)"
    )
    # Now that they belong to no extension, pg_dump prints them whole.
    db.run("DELETE FROM pg_init_privs WHERE privtype = 'e'")
    return dumped, sorted(members), schema_of(db), as_members


def check_upgrades(tree, server):
    fresh = definitions(server, None)
    assert any(line.startswith("CREATE TYPE public.ulid") for line in fresh[2])
    for version in frozen_versions(tree):
        assert definitions(server, version) == fresh


def test_every_released_version_upgrades(new_server):
    check_upgrades(ROOT, new_server())


@pytest.mark.slow
def test_a_rehearsal_of_the_next_release(installation, new_server):
    """A change to the planners is written once. One to the base needs its delta."""
    change = "CREATE FUNCTION idgen_next() RETURNS integer RETURN 1;\n"
    with scratch_folder() as folder:
        tree = shutil.copytree(installation.build_folder(ROOT), folder / "tree")
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@idgen.invalid"]
        for command in ("init", "add .", "commit --no-gpg-sign -m release"):
            run(git + command.split(), cwd=tree)
        with pytest.raises(HarnessError, match="is not above"):
            run([tree / "scripts/next-version", "0.0.1"])
        run([tree / "scripts/next-version", "999.0.0"])
        assert len(frozen_versions(tree)) == len(RELEASES) + 1

        for part in tree.glob("sql/install/planner/*/*.sql"):
            part.write_text(part.read_text().replace("exclusive_step", "renamed"))
        (tree / "sql/install/base/99_next.sql").write_text(change)
        copy = Installation(installation.pg_config, folder / "copy").create()
        copy.make(tree, "install")
        server = new_server(of=copy)
        with pytest.raises(AssertionError):
            check_upgrades(tree, server)

        (delta,) = tree.glob("sql/upgrade/*--999.0.0.sql")
        delta.write_text(delta.read_text() + change)
        copy.make(tree, "install")
        check_upgrades(tree, server)

        db = Session(server)
        last = frozen_versions(tree)[-1]
        db.run(f"DROP EXTENSION idgen; CREATE EXTENSION idgen VERSION '{last}'")
        db.run("CREATE FUNCTION idgen_plan.mine() RETURNS integer RETURN 1")
        assert "idgen_plan.mine() depends on schema" in db.error(UPDATE).message_detail
        server.stop()

        next(tree.glob("sql/released/*.sql")).write_text(change)
        with pytest.raises(AssertionError):
            frozen_versions(tree)


@pytest.fixture
def old(new_database, release):
    """A released catalog, as its owner, who is no superuser."""
    db = new_database("owner")
    db.run(f"CREATE EXTENSION idgen VERSION '{release.version}'; CREATE TABLE t (id serial)")
    return db


@each_release
@pytest.mark.parametrize("kind", ["uuidv7", *slow("ulid", "snowflake")])
def test_a_migration_leaves_the_schema_that_it_did(new_database, release, kind):
    schemas = []
    for update in ("", UPDATE):
        db = new_database("owner")
        db.run(f"CREATE EXTENSION idgen VERSION '{release.version}'; {update}")
        db.run(SHOP.read_text())
        for table, time in SHOP_TIMES.items():
            more = "layout => 'js53'" if kind == "snowflake" else f"'{time}'"
            run_plan(db, f"idgen_migration_plan('shop.{table}', 'id', '{kind}', {more})")
        # From 0.3.0, the old sequence no longer belongs to the key.
        lines = [line for line in schema_of(db) if not re.search("pg_attver|OWNED BY", line)]
        schemas.append(sorted("\n".join(lines).split(";\n")))
    assert schemas[0] == schemas[1]


@each_release
def test_no_partition_plan_changes(old):
    db, calls = old, []
    for kind, type in GENERATORS.items():
        db.run(f"CREATE TABLE t_{kind} (id {type} PRIMARY KEY) PARTITION BY RANGE (id)")
        run_plan(db, f"idgen_partition_plan('t_{kind}', '1 month', '2024-01-01Z', '2024-04-01Z')")
        db.run(f"CREATE TABLE rest_{kind} PARTITION OF t_{kind} DEFAULT")
        calls += [
            f"idgen_partitions('t_{kind}')",
            f"idgen_retention_plan('t_{kind}', '2024-03-01Z', 'twitter')",
            f"idgen_partition_plan('t_{kind}', '1 week', '2023-12-01Z', '2024-05-01Z', "
            "'Europe/Oslo')",
        ]
    before = {call: db.rows(f"SELECT * FROM {call}") for call in calls}
    db.run(UPDATE)
    for call, plan in before.items():
        assert plan and db.rows(f"SELECT * FROM {call}") == plan, call


@each_release
def test_views_and_privileges_on_the_planners_stay(old):
    old.run(f"CREATE VIEW v AS {PLAN}")
    admin = old.another()
    admin.run(
        "ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;"
        "REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA public FROM PUBLIC;"
        "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA public TO owner"
    )
    old.run(UPDATE)
    assert old.one("TABLE v")
    assert "function idgen_migration_plan" in old.another("reader").error(PLAN).message_primary


@pytest.mark.parametrize("version", [None, *(release.version for release in RELEASES)])
def test_default_privileges_put_no_helper_into_a_dump(new_server, version):
    db = Session(new_server())
    db.run(
        "DROP EXTENSION idgen; CREATE ROLE gone; CREATE ROLE stays;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON FUNCTIONS TO gone, stays;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO gone, stays;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON SEQUENCES TO gone, stays;"
        "ALTER DEFAULT PRIVILEGES GRANT ALL ON SCHEMAS TO gone, stays"
    )
    db.run("CREATE EXTENSION idgen" + (f" VERSION '{version}'; {UPDATE}" if version else ""))
    for schema in ("idgen_internal", "idgen_plan"):
        assert not db.one(f"SELECT has_schema_privilege('stays', '{schema}', 'CREATE')")
    db.run("DROP OWNED BY gone; DROP ROLE gone")
    dump = schema_of(db)
    assert any("idgen_uuidv7() TO stays" in line for line in dump)
    assert [line for line in dump if re.search(r"idgen_(internal|plan)\b", line)] == []
    assert [line for line in dump if "idgen_lease" in line and "TO stays" not in line] == []


@pytest.mark.parametrize(
    "replacement",
    [
        "VIEW idgen_internal.lease AS SELECT spy()::int8 AS until",
        "MATERIALIZED VIEW idgen_internal.lease AS SELECT text 'mine' AS until",
    ],
)
def test_the_update_checks_the_kind_of_the_old_lease(new_database, replacement):
    db = new_database()
    db.run(
        f"CREATE EXTENSION idgen VERSION '0.2.0'; {SPY};"
        "ALTER EXTENSION idgen DROP MATERIALIZED VIEW idgen_internal.lease;"
        f"DROP MATERIALIZED VIEW idgen_internal.lease; CREATE {replacement}"
    )
    assert db.error(UPDATE).sqlstate in ("42809", "55000")
    assert db.notices == []


@each_release
def test_an_object_that_uses_a_helper_stops_the_update(old, release):
    helper = old.one("SELECT oid::regproc::text FROM pg_proc WHERE proname LIKE '%plan\\_tree'")
    old.run(f"CREATE VIEW mine AS SELECT * FROM {helper}('t')")
    assert "view public.mine depends on" in old.error(UPDATE).message_detail
    assert old.one("SELECT extversion FROM pg_extension WHERE extname = 'idgen'") == release.version
    assert old.one("SELECT count(*) FROM mine") == 1
    old.run(f"DROP VIEW mine; {UPDATE}")
    assert old.one(PLAN)


@each_release
def test_the_update_neither_drops_nor_calls_the_users_functions(old):
    for name in ("idgen_plan_mine()", "plan_mine()", "format(text, text, text)"):
        old.run(
            f"CREATE FUNCTION {name} RETURNS text LANGUAGE plpgsql "
            "AS $$BEGIN RAISE 'called as %', current_user; END$$"
        )
    old.run(UPDATE)
    for name in ("idgen_plan_mine", "plan_mine"):
        assert old.error(f"SELECT {name}()").message_primary == "called as owner"


@each_release
def test_a_users_schema_of_the_planners_name_stops_the_update(old):
    old.run("CREATE SCHEMA idgen_plan; CREATE FUNCTION idgen_plan.step() RETURNS integer RETURN 1")
    assert old.error(UPDATE).message_primary == 'schema "idgen_plan" already exists'
    old.run(f"ALTER SCHEMA idgen_plan RENAME TO mine; {UPDATE}")
    assert old.one("SELECT mine.step()") == 1 and old.one(PLAN)


@pytest.mark.parametrize(
    "mine",
    [
        "SCHEMA idgen_internal",
        "SCHEMA idgen_plan",
        "FUNCTION idgen_partitions(tbl regclass, layout text DEFAULT 'twitter') "
        "RETURNS TABLE (partition regclass, since timestamptz, until timestamptz) "
        "LANGUAGE sql AS 'SELECT tbl, now(), now()'",
    ],
)
def test_installing_takes_over_no_object_of_a_users(new_database, mine):
    db = new_database("owner")
    db.run(f"CREATE {mine}")
    assert db.error("CREATE EXTENSION idgen").sqlstate in ("42P06", "55000")
