"""No plan and no step runs another role's code with the caller's rights, or adopts its objects."""

import contextlib
import re

import psycopg
import pytest
from installing import REKEYS
from online import LINKED, call, prepare, run, steps, tag_of, undo
from support import GENERATORS, SPY

SPY_DOMAIN = "CREATE DOMAIN spied AS int CHECK (spy() = 1);"
BLOCKING = "SELECT * FROM idgen_migrate('parent', 'id', '{}')"


@pytest.fixture
def reader(family):
    """May read the tables, and create in their schema."""
    family.run("GRANT SELECT ON parent, child TO reader")
    family.another().run("GRANT CREATE ON SCHEMA public TO reader")
    return family.another("reader")


def ran_as(db):
    return {notice.split()[-1] for notice in db.notices if notice.startswith("ran as")}


def migrate(db, way, target):
    """The refusal, or None."""
    try:
        run(db, call("parent", target)) if way == "online" else db.run(BLOCKING.format(target))
    except psycopg.errors.FeatureNotSupported as error:
        return error.diag
    return None


PARSED = [
    "CREATE VIEW v AS SELECT id FROM parent WHERE spy() = 1",
    "CREATE VIEW v AS SELECT id, spy() FROM parent; CREATE VIEW w AS TABLE v",
    "CREATE TABLE t (); CREATE POLICY p ON t USING (spy() = (SELECT count(id) FROM parent))",
    "CREATE MATERIALIZED VIEW m AS SELECT id FROM parent WHERE spy() = 1",
]


@pytest.mark.parametrize("way", ["blocking", "online"])
@pytest.mark.parametrize("setup", PARSED)
def test_a_view_or_policy_is_carried_over_and_not_run(family, reader, setup, way):
    reader.run(SPY + setup)
    assert "belongs to reader" in migrate(family, way, "uuidv7").message_detail
    admin = family.another()
    assert migrate(admin, way, "uuidv7") is None
    assert ran_as(family) | ran_as(admin) <= {"reader"}
    assert family.one(LINKED) == 300
    assert family.rows("TABLE pg_prepared_statements") == []


@pytest.mark.parametrize(
    "setup",
    [
        "CREATE TEMP VIEW v AS SELECT id FROM parent WHERE spy() = 1",
        SPY_DOMAIN + "CREATE VIEW v AS SELECT id, '{1}'::spied[] FROM parent",
        SPY_DOMAIN + "CREATE TYPE pair AS (a spied);"
        "CREATE VIEW v AS SELECT id, '(1)'::pair FROM parent",
    ],
)
def test_a_view_that_cannot_be_carried_over_is_not_run(family, reader, setup):
    reader.run(SPY + setup)
    for db in (family, family.another()):
        assert migrate(db, "blocking", "snowflake") and migrate(db, "online", "snowflake")
        assert ran_as(db) == set()


RUN_FOR_ROWS = [
    "ALTER TABLE parent ADD CHECK (id IS NOT NULL OR spy() = 1)",
    "ALTER TABLE child ADD CHECK (n >= spy())",
    "CREATE INDEX ON parent ((n + spy()))",
    "CREATE INDEX ON child (n) WHERE n > spy()",
    "CREATE STATISTICS s ON (n + spy()) FROM parent",
    "ALTER TABLE parent ADD g int GENERATED ALWAYS AS (spy()) STORED",
    SPY_DOMAIN + "ALTER TABLE child ADD CHECK (n::spied > 0)",
    "CREATE DOMAIN wide AS bigint CHECK (spy() = 1); CREATE TABLE t (p wide REFERENCES parent)",
    "CREATE TYPE mood AS ENUM ('a'); CREATE FUNCTION f(mood) RETURNS json RETURN to_json(spy());"
    "CREATE CAST (mood AS json) WITH FUNCTION f(mood);"
    "ALTER TABLE child ADD m mood DEFAULT 'a' CHECK (to_json(m) IS NOT NULL)",
    SPY_DOMAIN + "CREATE TYPE pair AS (x spied);"
    "ALTER TABLE child ADD v pair CHECK (jsonb_populate_record(v, '{\"x\": 1}') IS NOT NULL)",
    "ALTER TABLE child ADD CHECK (n > 0 OR array_in('{1}', 23, -1) IS NULL)",
    "CREATE TABLE t () INHERITS (parent); CREATE INDEX ON t ((n + spy()))",
    "ALTER TABLE child ADD CHECK (query_to_xml('SELECT public.spy()', true, true, '') IS DOCUMENT)"
    " NOT VALID",
]


@pytest.mark.parametrize("setup", RUN_FOR_ROWS)
def test_a_superuser_does_not_run_the_owners_code(family, setup):
    family.run(SPY + setup)
    admin = family.another()
    for way, target in [("blocking", "snowflake"), ("online", "uuidv7")]:
        error = migrate(admin, way, target)
        assert re.search("as postgres: .* would run .* for owner$", error.message_primary)
        assert "connect as that role" in error.message_hint
    assert ran_as(admin) == set()


def test_the_owner_runs_its_own_code_and_a_superusers_but_no_other_roles(family, reader):
    family.another().run("CREATE FUNCTION one() RETURNS int IMMUTABLE RETURN 1")
    family.run("CREATE FUNCTION two() RETURNS int IMMUTABLE RETURN 2")
    reader.run(SPY)
    family.run(
        "ALTER TABLE child ADD CHECK (n >= two() - one()), ADD CONSTRAINT c CHECK (spy() > 0)"
    )
    family.notices.clear()
    assert "spy() for reader" in migrate(family, "blocking", "uuidv7").message_primary
    assert ran_as(family) == set()
    family.run("ALTER TABLE child DROP CONSTRAINT c")
    assert migrate(family, "blocking", "uuidv7") is None


def test_what_can_do_no_harm_is_not_refused(family, reader):
    reader.run(
        "CREATE FUNCTION f(uuid, text) RETURNS bool RETURN false;"
        "CREATE OPERATOR = (LEFTARG = uuid, RIGHTARG = text, FUNCTION = f)"
    )
    family.run("ALTER TABLE parent ADD CHECK (at <= clock_timestamp() AND at < now() + '1 day')")
    family.run("ALTER TABLE child ADD CHECK (pg_column_size(n) < 100)")
    assert migrate(family.another(), "online", "uuidv7") is None


@pytest.mark.parametrize("way", ["blocking", "online"])
def test_a_column_is_read_without_its_domains_checks(family, reader, way):
    reader.run(SPY + SPY_DOMAIN)
    family.run("ALTER TABLE parent ADD s spied DEFAULT 1; CREATE INDEX ON parent (abs(s))")
    caller = family.another("owner")
    assert migrate(caller, way, "uuidv7") is None and ran_as(caller) == set()


def test_a_default_is_not_planned(family):
    family.run(f"{SPY} ALTER TABLE parent ALTER id SET DEFAULT spy()")
    admin = family.another()
    admin.run("CREATE PUBLICATION p FOR TABLE parent")
    assert migrate(admin, "online", "snowflake") is None and ran_as(admin) == set()


def test_a_check_that_came_after_the_swap_is_not_validated(family):
    family.run("ALTER TABLE child ADD CONSTRAINT c CHECK (parent IS NOT NULL)")
    run(family, call("parent", "snowflake"), "phase <> 'finish'")
    family.run(
        f"{SPY} ALTER TABLE child DROP CONSTRAINT c, ADD CONSTRAINT c CHECK (spy() = 1) NOT VALID"
    )
    admin = family.another()
    assert migrate(admin, "online", "snowflake") and ran_as(admin) == set()


# Each fits the arguments of a call in a probe or a step better than the server's own function.
OVERLOADS = [
    "format(text, name) RETURNS text",
    "format(text, regclass) RETURNS text",
    "format(text, bigint) RETURNS text",
    "format(text, regclass, text, regrole) RETURNS text",
    "format(text, text, regclass) RETURNS text",
    "concat_ws(text, text, text) RETURNS text",
    "unnest(regclass[]) RETURNS regclass",
    f"quote_literal({GENERATORS[REKEYS[-1]]}) RETURNS text",
    "array_agg(bigint) RETURNS bigint[]",
    "cardinality(timestamptz[]) RETURNS int",
]


@pytest.mark.every_version
@pytest.mark.parametrize("way", ["blocking", "online"])
@pytest.mark.parametrize("target", ["snowflake", REKEYS[-1]])
def test_a_function_on_the_search_path_is_not_called(family, reader, way, target):
    family.run(
        "CREATE VIEW v AS SELECT id FROM parent; ALTER TABLE child ALTER parent SET DEFAULT 7, "
        "ALTER parent SET NOT NULL; CREATE POLICY p ON child USING (parent IN (TABLE v))"
    )
    for overload in OVERLOADS:
        reader.run(f"CREATE FUNCTION {overload} LANGUAGE plpgsql AS 'BEGIN RAISE ''called''; END'")
    assert migrate(family, way, target) is None
    assert family.one(LINKED) == 300


@pytest.mark.parametrize(
    "overload",
    [
        "CREATE FUNCTION abs(uuid) RETURNS int IMMUTABLE RETURN spy()",
        "CREATE FUNCTION f(uuid, int) RETURNS bool IMMUTABLE RETURN spy() = 1;"
        "CREATE OPERATOR > (LEFTARG = uuid, RIGHTARG = int, FUNCTION = f)",
    ],
)
def test_a_check_does_not_come_to_call_another_roles_function(family, reader, overload):
    family.run("ALTER TABLE parent ADD CHECK (abs(id) > 0), ADD CHECK (id > 0)")
    reader.run(SPY + overload)
    assert (
        "could be called for the new type" in migrate(family, "blocking", "uuidv7").message_primary
    )
    assert ran_as(family) == set()


def test_an_event_trigger_finds_its_table_on_the_sessions_path(family):
    family.run("CREATE TABLE ddl (tag text); CREATE VIEW v AS SELECT id FROM parent")
    family.run(
        "CREATE TRIGGER t BEFORE UPDATE ON parent FOR EACH ROW "
        "EXECUTE FUNCTION suppress_redundant_updates_trigger()"
    )
    family.another().run(
        "CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS "
        "'BEGIN INSERT INTO ddl VALUES (TG_TAG); END';"
        "CREATE EVENT TRIGGER note ON ddl_command_end EXECUTE FUNCTION note()"
    )
    run(family, call("parent", "uuidv7"))
    assert family.one("SELECT count(*) FROM ddl") > 20
    assert family.one("SHOW search_path") == '"$user", public'


TRAP = """
    CREATE TABLE {name} (old_key bigint UNIQUE, new_key uuid, began timestamptz);
    CREATE FUNCTION trap() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN PERFORM public.spy(); RETURN NEW; END';
    CREATE TRIGGER trap BEFORE INSERT ON {name} EXECUTE FUNCTION trap();
    GRANT ALL ON {name} TO PUBLIC
"""
SQUATS = [
    TRAP.format(name="new_rows_{tag}"),
    TRAP.format(name="old_rows_{tag}"),
    "CREATE VIEW new_rows_{tag} AS SELECT spy()::bigint AS old_key, now() AS began;"
    "GRANT ALL ON new_rows_{tag} TO PUBLIC",
    "CREATE FUNCTION new_key_{tag}(bigint) RETURNS uuid RETURN md5(spy()::text)::uuid",
    "CREATE FUNCTION map_{tag}() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END'",
    "CREATE TABLE t (n int); CREATE INDEX old_keys_{tag} ON t (n)",
]


@pytest.mark.slow
@pytest.mark.parametrize("squat", SQUATS)
@pytest.mark.parametrize("caller", ["owner", "postgres"])
def test_a_name_that_another_role_took_first_is_never_used(family, reader, squat, caller):
    db, plan = family.another(caller), call("parent", "uuidv7")
    stored = steps(db, plan)
    reader.run(SPY + squat.format(tag=re.search("idgen_[0-9a-f]{6}", stored[0])[0]))
    theirs = "SELECT count(*) FROM pg_shdepend WHERE refobjid = 'reader'::regrole AND deptype = 'o'"
    owned = db.one(theirs)
    assert "has a name that the migration needs" in migrate(db, "online", "uuidv7").message_detail

    # As when psql goes on after errors.
    for sql in stored:
        with contextlib.suppress(psycopg.Error):
            db.run(sql)
        db.run("INSERT INTO parent (n) VALUES (0)")
    undo(db, "parent")
    assert ran_as(db) == set() and db.one(theirs) == owned
    assert db.one("SELECT pg_typeof(id)::text FROM parent LIMIT 1") == "integer"


@pytest.mark.parametrize(
    "target, change",
    [
        ("uuidv7", "ALTER FUNCTION {sync} SECURITY INVOKER"),
        (
            "snowflake",
            "CREATE OR REPLACE FUNCTION {sync} RETURNS trigger LANGUAGE plpgsql "
            "AS 'BEGIN PERFORM public.spy(); RETURN NEW; END'",
        ),
        ("uuidv7", "CREATE INDEX ON old_rows_{tag} ((old_key + spy()))"),
    ],
)
def test_a_superuser_does_not_run_scaffolding_that_the_owner_has_changed(family, target, change):
    run(family, call("parent", target), "phase = 'prepare' AND sql !~ 'filling|INDEX [^o]*_pkey'")
    sync = family.column("SELECT oid::regprocedure::text FROM pg_proc WHERE proname ~ '^sync_'")[0]
    family.run(SPY + change.format(sync=sync, tag=tag_of(family)))
    admin = family.another()
    assert migrate(admin, "online", target) and ran_as(admin) == set()


def test_default_privileges_open_no_scaffolding(family, reader):
    for kind in ("TABLES", "FUNCTIONS"):
        family.run(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO reader")
    prepare(family, call("parent", "uuidv7"))
    assert reader.one(
        "SELECT array_agg(has_table_privilege(oid, 'TRIGGER, INSERT, UPDATE, DELETE, TRUNCATE')) "
        "FROM pg_class WHERE relname ~ '_rows_idgen_[0-9a-f]*$'"
    ) == [False, False]
    assert not reader.one(
        "SELECT bool_or(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc "
        "WHERE proname ~ 'idgen_[0-9a-f]{6}$'"
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["{tag}_x", "x_{tag}"])
@pytest.mark.parametrize(
    "setup",
    [
        "ALTER TABLE parent ADD CONSTRAINT {name} CHECK (to_jsonb(id) IS NOT NULL)",
        "CREATE INDEX {name} ON parent (n) WHERE abs(id) > 0",
        "CREATE STATISTICS {name} ON (abs(id)) FROM parent",
        "CREATE MATERIALIZED VIEW {name} AS SELECT to_jsonb(id) FROM parent",
        "CREATE TRIGGER {name} BEFORE UPDATE ON parent FOR EACH ROW WHEN (abs(NEW.id) > 0) "
        "EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    ],
)
def test_a_name_like_the_scaffoldings_hides_no_overload(family, setup, name):
    admin = family.another()
    tag = re.search("idgen_[0-9a-f]{6}", steps(admin, call("parent", "uuidv7"))[0])[0]
    family.run(setup.format(name=name.format(tag=tag)))
    family.run(
        f"{SPY} CREATE FUNCTION to_jsonb(uuid) RETURNS jsonb IMMUTABLE RETURN to_jsonb(spy());"
        "CREATE FUNCTION abs(uuid) RETURNS int IMMUTABLE RETURN spy()"
    )
    if name == "x_{tag}":
        # This can pass for scaffolding, so the migration may drop it, or fail on it.
        with contextlib.suppress(psycopg.Error):
            run(admin, call("parent", "uuidv7"))
    else:
        assert "could be called for" in migrate(admin, "online", "uuidv7").message_primary
    assert ran_as(admin) == set()
