"""A session that is open across a migration, and prepares nothing, goes on working."""

import psycopg
import pytest
from online import WRITE, call, run
from support import GENERATORS, WAITING, held_up

AUDIT = """
    CREATE TABLE audit (key text); GRANT ALL ON audit TO PUBLIC;
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF TG_TABLE_NAME = 'parent' THEN INSERT INTO audit VALUES (NEW.id::text);
        ELSE INSERT INTO audit VALUES (NEW.parent::text); END IF;
        RETURN NEW;
    END $$
"""
TRIGGERS = """
    CREATE TRIGGER audit AFTER INSERT ON parent FOR EACH ROW EXECUTE FUNCTION audit();
    CREATE TRIGGER audit BEFORE INSERT ON child FOR EACH ROW EXECUTE FUNCTION audit()
"""
NEWEST = "FROM parent ORDER BY id DESC LIMIT 1"
# Each gives the newest key as text.
FUNCTIONS = {
    "by_record()": f"DECLARE r record; BEGIN SELECT * INTO r {NEWEST}; RETURN r.id::text; END",
    "by_rowtype()": f"DECLARE r parent%ROWTYPE; BEGIN SELECT * INTO r {NEWEST}; "
    "RETURN r.id::text; END",
    "by_type()": f"DECLARE k parent.id%TYPE; BEGIN k := (SELECT id {NEWEST}); RETURN k::text; END",
    "by_view()": "DECLARE r keys; BEGIN SELECT * INTO r FROM keys; RETURN r.id::text; END",
    "by_text(q text)": "DECLARE r record; BEGIN EXECUTE q INTO r; RETURN r.k::text; END",
    "by_array()": "DECLARE r record; BEGIN SELECT * INTO r FROM unnest(in_array()); "
    "RETURN r.id::text; END",
    "by_alias(r anyelement)": "BEGIN RETURN r.k::text; END",
    "by_call()": "DECLARE r record; BEGIN r := newest(); RETURN r.id::text; END",
    "by_row(r parent)": "BEGIN RETURN r.id::text; END",
    "by_any(r anyelement)": "BEGIN RETURN r.id::text; END",
}
CALLS = (
    f"SELECT by_record(), by_rowtype(), by_type(), by_view(), by_text('SELECT id AS k {NEWEST}'), "
    "by_array(), (SELECT by_alias(r) FROM (SELECT id AS k) AS r), "
    f"by_call(), by_row(parent), by_any(parent) {NEWEST}"
)


def migrate(db, way, target):
    if way == "online":
        run(db, call("parent", target))
    else:
        db.run(f"SELECT idgen_migrate('parent', 'id', '{target}')")


@pytest.mark.every_version
@pytest.mark.parametrize("way", ["blocking", "online"])
@pytest.mark.parametrize("target", GENERATORS)
def test_triggers_and_functions_take_the_new_type(family, way, target):
    # The trigger's function belongs to another role, so the migration cannot alter it.
    family.another().run(AUDIT)
    family.run(f"{TRIGGERS}; CREATE VIEW keys AS SELECT id {NEWEST}")
    family.run(f"CREATE FUNCTION newest() RETURNS parent LANGUAGE sql AS 'SELECT * {NEWEST}'")
    family.run(
        "CREATE FUNCTION in_array() RETURNS parent[] LANGUAGE sql AS 'SELECT ARRAY[newest()]'"
    )
    family.run("CREATE PROCEDURE other() LANGUAGE plpgsql AS 'DECLARE r record; BEGIN END'")
    for signature in FUNCTIONS:
        create(family, signature)
    family.run(
        "CREATE PROCEDURE copy_newest() LANGUAGE plpgsql AS $$DECLARE r record; "
        f"BEGIN SELECT * INTO r {NEWEST}; INSERT INTO child (parent) VALUES (r.id); END$$"
    )
    app = family.another("owner")

    def work():
        key = app.one(f"{WRITE} RETURNING parent::text")
        app.run("CALL copy_newest()")
        assert set(app.one(CALLS)) == {key}
        assert app.one("SELECT count(*) FROM audit WHERE key = %s", key) == 3

    for _ in range(7):
        work()
    version = "SELECT xmin::text FROM pg_proc WHERE proname = 'other'"
    before = family.one(version)
    migrate(family, way, target)
    work()
    assert family.one(version) == before
    assert not any("may keep the old type" in notice for notice in family.notices)


def create(db, signature):
    db.run(
        f"CREATE FUNCTION {signature} RETURNS text LANGUAGE plpgsql AS $${FUNCTIONS[signature]}$$"
    )


@pytest.mark.parametrize(
    "signature, query",
    [
        ("by_record()", "SELECT by_record()"),
        ("by_any(r anyelement)", f"SELECT by_any(parent) {NEWEST}"),
    ],
)
def test_another_roles_function_is_named_with_what_mends_it(family, signature, query):
    admin, app = family.another(), family.another("owner")
    create(admin, signature)
    app.run(query)
    hints = {}
    family.connection.add_notice_handler(
        lambda n: hints.update({n.message_primary: n.message_hint})
    )
    migrate(family, "blocking", "snowflake")
    (hint,) = [hint for message, hint in hints.items() if "may keep the old type" in message]
    assert app.error(query).sqlstate == "42804"
    admin.run(hint.split("run: ")[1])
    assert app.one(query) == "300"


@pytest.mark.parametrize("way", ["blocking", "online"])
def test_a_trigger_that_the_owner_could_not_create(family, way):
    """It is in the way only if sessions would keep the old type."""
    admin, app = family.another(), family.another("owner")
    function = (
        "CREATE OR REPLACE FUNCTION dba.audit() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN PERFORM {}; RETURN NULL; END'"
    )
    admin.run(f"CREATE SCHEMA dba; {function.format('NEW.id::text')}")
    admin.run("CREATE TRIGGER t AFTER INSERT ON parent FOR EACH ROW EXECUTE FUNCTION dba.audit()")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="USAGE privilege on schema dba"):
        migrate(family, way, "uuidv7")
    admin.run(function.format("to_jsonb(NEW)"))
    app.run(WRITE)
    migrate(family, way, "uuidv7")
    app.run(WRITE)


@pytest.mark.parametrize("way", ["blocking", "online"])
@pytest.mark.parametrize("author", ["owner", "postgres"])
def test_a_trigger_that_is_told_its_column(family, way, author):
    family.another(author).run(
        "CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$DECLARE r record; BEGIN "
        "EXECUTE format('SELECT ($1).%I AS k', TG_ARGV[0]) INTO r USING NEW; "
        "RAISE NOTICE '%', r.k::text; RETURN NULL; END$$"
    )
    family.run("CREATE TRIGGER t AFTER INSERT ON parent FOR EACH ROW EXECUTE FUNCTION audit('id')")
    app = family.another("owner")
    app.run(WRITE)
    migrate(family, way, "snowflake")
    assert app.one(f"{WRITE} RETURNING parent::text") == app.notices[-1]


def test_two_migrations_that_share_a_function(family):
    create(family, "by_any(r anyelement)")
    family.run("CREATE TABLE other (id serial PRIMARY KEY)")
    second, first = family.another("owner"), "SELECT idgen_migrate('other', 'id', 'uuidv7')"
    with held_up(family, first, lambda: migrate(second, "blocking", "uuidv7")) as migration:
        family.wait_for(WAITING, second.pid)
    migration.result()


@pytest.mark.parametrize("way", ["blocking", "online"])
def test_a_tool_finds_no_sequence_to_set(family, way):
    """This is what Django's loaddata runs."""
    migrate(family, way, "snowflake")
    family.run(WRITE)
    reset = "SELECT setval(pg_get_serial_sequence('parent', 'id'), max(id)) FROM parent"
    assert family.one(reset) is None
    assert family.one("SELECT last_value FROM parent_id_seq") == 300
