"""scripts/move-database, between the module and the plain SQL file with its planners."""

import os

import pytest
from harness.process import ROOT, HarnessError, run
from installing import FILE, PLANNERS, SET_NODE
from support import assert_carries_on, slow, with_table

MODULE = "CREATE EXTENSION idgen"
APPLICATION = """
CREATE TABLE keys (
    a uuid PRIMARY KEY DEFAULT idgen_uuidv7(),
    b bigint UNIQUE DEFAULT idgen_snowflake(layout => 'sonyflake'),
    at timestamptz GENERATED ALWAYS AS (idgen_timestamp(a)) STORED);
CREATE INDEX ON keys (at) WHERE idgen_within(b, '(2020-01-01Z,)', 'sonyflake');
CREATE VIEW recent AS SELECT a, at, idgen_timestamp(b, 'sonyflake') FROM keys
    WHERE idgen_within(a, '(2020-01-01Z,)') AND b > idgen_snowflake_min('2020-01-01Z', 'sonyflake');
CREATE VIEW generators AS SELECT tbl::text, col, generator FROM idgen_keys()
"""


def move(source, target, *options):
    databases = (db.server.conninfo("app", "owner") for db in (source, target))
    path = f"{source.server.installation.bindir}:{os.environ['PATH']}"
    run([ROOT / "scripts/move-database", *databases, *options], {"PATH": path, "LC_ALL": "C.UTF-8"})


def definitions(db):
    return db.rows(
        "SELECT column_default FROM information_schema.columns WHERE table_schema = 'public' UNION "
        "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public' UNION "
        "SELECT pg_get_viewdef('recent') ORDER BY 1"
    )


@pytest.fixture
def database(owned_database, installation, stock):
    def make(install, schema="public", node=0):
        db = owned_database(installation if install == MODULE else stock, {"idgen.node_id": node})
        db.run(f"CREATE SCHEMA IF NOT EXISTS {schema}; SET search_path = {schema}; {install}")
        db.run(f"SET search_path = public, {schema}")
        return db

    return make


@pytest.mark.parametrize("schema", ['"Id gen"', *slow("public")])
def test_from_the_module_to_the_file_and_back(database, schema):
    # Each has a lower node than the one before, and a clock that is an hour behind the IDs.
    source = database(MODULE, schema, 9)
    source.run(APPLICATION)
    with_table(source)
    source.run(f"CREATE FUNCTION {schema}.idgen_mine() RETURNS int RETURN 1")
    source.another().run(f"GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA {schema} TO reader")
    # A script's value, which must not reach the new database.
    source.run("SELECT setval('idgen_lease', 5000000000000)")
    for number, target in enumerate(
        [
            database(FILE + PLANNERS + SET_NODE.splitlines()[0].replace("public", schema), schema),
            database(MODULE, schema, 1),
        ]
    ):
        source.run("INSERT INTO keys SELECT FROM generate_series(1, 10)")
        source.run(f"CREATE TABLE serial_{number} (id serial PRIMARY KEY)")
        source.run(f"SELECT idgen_migrate('serial_{number}', 'id', 'uuidv7')")
        target.server.clock.set("-1h")
        target.run("SELECT idgen_snowflake()")
        move(source, target)
        assert definitions(target) == definitions(source)
        for view in ("recent", "generators"):
            assert sorted(target.rows(f"TABLE {view}")) == sorted(source.rows(f"TABLE {view}"))
        last = source.one("SELECT max(b) FROM keys")
        assert target.one("INSERT INTO keys DEFAULT VALUES RETURNING b") > last
        assert_carries_on(target, source.one("SELECT max(id) FROM t"))
        source = target
    assert source.one("SELECT count(*), idgen_mine() FROM recent") == (22, 1)


def test_from_the_file_of_0_2_0_to_the_module(database, old_file):
    source, target = database(old_file), database(MODULE)
    stored = with_table(source, 100)
    target.server.clock.set("-1h")
    move(source, target)
    assert_carries_on(target, stored)


def test_what_stands_in_the_way_is_named_and_nothing_is_restored(database):
    source, target = database(MODULE), database("")
    with_table(source, 1)
    source.another().run("CREATE PUBLICATION everything FOR ALL TABLES")
    source.run("CREATE TABLE ulids (id ulid)")
    for message, db, remedy in [
        ("first install idgen in the target, in schema public", target, FILE),
        ('type "public.ulid" does not exist', source, "ALTER TABLE ulids ALTER id TYPE uuid"),
        ("must be superuser", source, ""),
    ]:
        with pytest.raises(HarnessError, match=message):
            move(source, target)
        assert target.one("SELECT to_regclass('t')") is None
        db.run(remedy)
    move(source, target, "--no-publications")
    assert target.rows("TABLE t") == source.rows("TABLE t")
    with pytest.raises(HarnessError, match="neither has the extension"):
        move(target, target)


@pytest.mark.parametrize("first, second", [(MODULE, FILE), (FILE, MODULE)], ids=["out", "in"])
def test_no_object_is_taken_for_idgens_and_each_keeps_its_owner(database, first, second):
    source, target = database(first), database(second)
    for db in (source, target):
        db.server.psql(
            "DROP DATABASE app WITH (FORCE); GRANT reader TO owner;"
            "CREATE DATABASE app OWNER owner ENCODING LATIN1 TEMPLATE template0"
        )
    source, target = source.another("owner"), target.another("owner")
    source.run(
        f"""{first}; CREATE SCHEMA "APP" AUTHORIZATION reader; CREATE TABLE "größe" (n int);
        CREATE TABLE "APP".idgen_plan (); ALTER TABLE "APP".idgen_plan OWNER TO reader;
        CREATE SEQUENCE "APP".idgen_lease;
        CREATE FUNCTION idgen_snowflake(uuid) RETURNS int RETURN 1;
        COMMENT ON FUNCTION idgen_snowflake(uuid) IS 'mine';
        ALTER DATABASE app SET default_transaction_read_only = on"""
    )
    target.run(second)
    move(source, target)
    assert (
        target.one(
            """SELECT obj_description('idgen_snowflake(uuid)'::regprocedure),
            nextval('"APP".idgen_lease'), (SELECT count(*) FROM "größe"), tableowner
        FROM pg_tables WHERE tablename = 'idgen_plan'"""
        )
        == ("mine", 1, 0, "reader")
    )
