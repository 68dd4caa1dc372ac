"""The script of scripts/portable-planners. The planners' own tests run against it too."""

import os
import re

import pytest
from harness.process import ROOT, run
from installing import FILE, GUIDE, PLANNERS
from online import FAMILY, LINKED, WRITE, call, steps
from support import assert_examples, schema_of, slow

(UNINSTALL,) = re.findall(r"CALL idgen_plan\.\w+\(\)", GUIDE)
ROUTINES = """SELECT oid::regprocedure::text, pg_get_functiondef(oid), obj_description(oid)
    FROM pg_proc WHERE pronamespace = 'idgen_plan'::regnamespace
        OR pronamespace = 'public'::regnamespace AND prosrc ~ 'idgen_plan\\.'"""


@pytest.fixture
def planners(portable):
    portable.run(PLANNERS)
    return portable


@pytest.mark.every_version
def test_it_has_the_extensions_planners(db, planners):
    theirs, ours = (set(session.rows(ROUTINES)) for session in (db, planners))
    own = "extension_schema ulid_type is_idgen_function public_functions uninstall"
    assert {re.split(r"[.(]", name)[1] for name, *_ in ours ^ theirs} == set(own.split())
    assert sum(not name.startswith("idgen_plan.") for name, *_ in ours) == 14


def test_the_guide_from_its_install_to_its_example(owned_database, tmp_path):
    db = owned_database()
    db.run(FAMILY)
    commands = re.search(r"```sh\n(.*?)```", GUIDE, re.S)[1]
    for folder in ("sql", "scripts"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    path = f"{db.server.installation.bindir}:{os.environ['PATH']}"
    env = {**db.server.client_env, "PGUSER": "owner", "PATH": path}
    run(["sh", "-ec", commands], env, cwd=tmp_path)
    db.server.psql(re.search(r"```pgsql\n(.*?)```", GUIDE, re.S)[1], "-Uowner", database="app")
    assert db.one(f"{WRITE} RETURNING pg_typeof(parent)::text") == "bigint"


@pytest.mark.parametrize("page", ["migrating", "online", "partitioning"])
def test_the_examples_of_their_guides(planners, page):
    assert_examples(planners.server, ROOT / f"docs/{page}.md", "-Uowner", "-dapp", "-At")


def test_default_privileges_close_no_function_and_a_revoke_lasts(owned_database):
    db = owned_database()
    db.run(f"ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC; {FILE} {PLANNERS}")
    closed = "SELECT proname FROM pg_proc WHERE proowner = 'owner'::regrole AND NOT "
    closed += "has_function_privilege('reader', oid, 'EXECUTE') ORDER BY 1"
    assert db.column(closed) == []
    db.run(f"REVOKE EXECUTE ON FUNCTION idgen_keys, idgen_snowflake FROM PUBLIC; {FILE} {PLANNERS}")
    assert db.column(closed) == ["idgen_keys", "idgen_snowflake"]


def test_it_needs_only_a_posix_shell_in_any_folder_and_locale(tmp_path):
    script = ROOT / "scripts/portable-planners"
    assert run(["dash", script], {"LC_ALL": "C.UTF-8", "CDPATH": "/"}, cwd=tmp_path) == PLANNERS


def test_it_says_what_it_needs(db, owned_database):
    assert "has the idgen extension" in db.error(PLANNERS).message_primary
    empty = owned_database()
    assert empty.error(PLANNERS).message_hint == "First run sql/portable/idgen.sql."
    empty.run(FILE)
    assert "belongs to owner" in empty.another().error(PLANNERS).message_primary
    empty.another().run("CREATE SCHEMA idgen_plan AUTHORIZATION reader")
    assert "idgen_plan belongs to reader" in empty.error(PLANNERS).message_primary


def test_it_follows_the_files_schema_and_leaves_the_settings(owned_database):
    db, settings = owned_database(), "SELECT name, setting FROM pg_settings"
    db.run(f'CREATE SCHEMA "a $$b"; SET search_path = "a $$b"; {FILE} RESET search_path; BEGIN')
    before = db.rows(settings)
    db.run(PLANNERS)
    assert db.rows(settings) == before
    assert db.rows('SELECT FROM "a $$b".idgen_keys()') == []


def test_ulids_are_refused_even_beside_a_type_of_that_name(planners):
    planners.run(f"CREATE DOMAIN ulid AS uuid; {FAMILY}")
    refusal = planners.error("SELECT idgen_migrate('parent', 'id', 'ulid')")
    assert refusal.message_hint == "The targets are bigint, snowflake, uuidv7."


@pytest.mark.parametrize("target", ["snowflake", *slow("uuidv7")])
def test_running_both_again_after_each_step_of_an_online_migration(planners, target):
    planners.run(f"{FAMILY}; CREATE VIEW keys AS SELECT * FROM idgen_keys()")
    upgrader, plan = planners.another("owner"), steps(planners, call("parent", target))
    for number, sql in enumerate(plan):
        planners.run(sql)
        if number % 3 == 0:
            upgrader.run(FILE + PLANNERS)
        planners.run(WRITE)
    assert planners.one(LINKED) == 300 + len(plan) and not steps(planners, call("parent", target))
    assert planners.one("SELECT generator FROM keys").startswith(f"public.idgen_{target}(")


def test_one_statement_removes_it_and_nothing_else(portable):
    portable.run("CREATE FUNCTION idgen_keys(mine int) RETURNS int RETURN 1")
    before = schema_of(portable)
    portable.run(f"{PLANNERS} CREATE VIEW keys AS SELECT * FROM idgen_keys()")
    assert "view public.keys" in portable.error(UNINSTALL).message_detail
    portable.run("DROP VIEW keys")
    portable.run(UNINSTALL)
    assert schema_of(portable) == before


def test_the_owners_overload_is_no_part_of_idgen(planners):
    planners.run(
        f"{FAMILY}; CREATE FUNCTION idgen_timestamp(int, int) RETURNS int LANGUAGE plpgsql "
        "AS 'DECLARE n int; BEGIN SELECT id INTO n FROM parent; RETURN n; END';"
        "SELECT idgen_migration_plan('parent', 'id', 'uuidv7')"
    )
    assert any("idgen_timestamp(integer,integer)" in notice for notice in planners.notices)


def test_another_role_plans_its_own_tables_and_idgen_is_no_strangers_code(planners):
    planners.run("CREATE SCHEMA own; GRANT ALL ON SCHEMA own TO reader")
    reader = planners.another("reader")
    # The planners' own code has the names of this table and its key.
    reader.run(
        "CREATE TABLE own.step (sql serial PRIMARY KEY, "
        "other uuid CHECK (idgen_timestamp(other) > '2020-01-01Z'));"
        "SELECT idgen_migrate('own.step', 'sql', 'uuidv7')"
    )
    assert not [notice for notice in reader.notices if "idgen" in notice]
    assert reader.error(UNINSTALL).message_primary == "must be owner of schema idgen_plan"
