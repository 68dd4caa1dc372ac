"""Released install scripts are frozen, and an upgraded extension equals a fresh one."""

import hashlib
import shutil

import pytest
from harness.installation import Installation
from harness.process import ROOT, HarnessError, run, scratch_folder
from support import TABLES, Session, schema_of


def frozen_versions(tree):
    released = tree / "sql/released"
    sums = released / "SHA256SUMS"
    listed = dict(line.split()[::-1] for line in sums.open()) if sums.exists() else {}
    found = {f.name: hashlib.sha256(f.read_bytes()).hexdigest() for f in released.glob("*.sql")}
    assert found == listed
    return [name.removeprefix("idgen--").removesuffix(".sql") for name in found]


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
    db.run("ALTER EXTENSION idgen UPDATE")
    assert db.rows(read) == rows
    db.run(write)
    dumped = db.one("SELECT extconfig::regclass[]::text FROM pg_extension WHERE extname = 'idgen'")
    members = db.column(
        "DELETE FROM pg_depend WHERE deptype = 'e' "
        "AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'idgen') "
        "RETURNING pg_describe_object(classid, objid, 0)"
    )
    # Now that they belong to no extension, pg_dump prints them whole.
    db.run("DELETE FROM pg_init_privs WHERE privtype = 'e'")
    return dumped, sorted(members), schema_of(db)


def check_upgrades(tree, server):
    fresh = definitions(server, None)
    assert any(line.startswith("CREATE TYPE public.ulid") for line in fresh[2])
    for version in frozen_versions(tree):
        assert definitions(server, version) == fresh


def test_every_released_version_upgrades(new_server):
    check_upgrades(ROOT, new_server())


def test_a_rehearsal_of_the_next_release(installation, new_server):
    """The check catches a change that the upgrade script lacks, and an edit of a frozen script."""
    change = "CREATE FUNCTION idgen_next() RETURNS integer RETURN 1;\n"
    with scratch_folder() as folder:
        tree = shutil.copytree(installation.build_folder(ROOT), folder / "tree")
        with pytest.raises(HarnessError, match="is not above"):
            run([tree / "scripts/next-version", "0.0.1"])
        run([tree / "scripts/next-version", "999.0.0"])
        (upgrade,) = tree.glob("sql/upgrade/*--999.0.0.sql")
        (tree / "sql/install/99_next.sql").write_text(change)

        copy = Installation(installation.pg_config, folder / "copy").create()
        copy.make(tree, "install")
        server = new_server(of=copy)
        with pytest.raises(AssertionError):
            check_upgrades(tree, server)

        upgrade.write_text(upgrade.read_text() + change)
        copy.make(tree, "install")
        check_upgrades(tree, server)
        server.stop()

        next(tree.glob("sql/released/*.sql")).write_text(change)
        with pytest.raises(AssertionError):
            frozen_versions(tree)
