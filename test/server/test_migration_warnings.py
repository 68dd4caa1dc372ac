"""A plan names what it cannot prove, and the statement that it offers mends it."""

import re

import pytest
from support import run_plan

USERS = """
    CREATE TABLE users (id {} PRIMARY KEY, name text, updated_at timestamptz);
    CREATE TABLE likes (fan_id {} REFERENCES users);
    INSERT INTO users VALUES (1, 'first');
"""
TRIGGER = """
    CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN {}; RETURN NEW; END';
    CREATE TRIGGER culprit BEFORE INSERT ON users FOR EACH ROW EXECUTE FUNCTION f({})
"""


def warnings(db, setup, target="snowflake", type="int"):
    """Each warning's hint, by its message. All are in the plan's notes too."""
    db.run(USERS.format(type, type.replace("serial", "int")) + setup)
    found = {}
    db.connection.add_notice_handler(lambda n: found.update({n.message_primary: n.message_hint}))
    notes = " ".join(db.column(f"SELECT note FROM idgen_migration_plan('users', 'id', '{target}')"))
    assert all(message in notes and hint in notes for message, hint in found.items())
    return dict(found)


def mend(db, hint):
    db.run(re.search(r"(?s)(DO|ALTER|DROP|REFRESH) .*;$", hint)[0])


def migrate(db, target="snowflake"):
    run_plan(db, f"idgen_migration_plan('users', 'id', '{target}')")


ALWAYS = [
    "CREATE FUNCTION culprit(int) RETURNS text LANGUAGE sql "
    "AS 'SELECT name FROM users WHERE id = $1'",
    "CREATE FUNCTION culprit(p_user_id int) RETURNS int LANGUAGE sql AS 'SELECT 1'",
    "CREATE FUNCTION culprit() RETURNS int LANGUAGE sql AS 'SELECT max(fan_id) FROM \"likes\"'",
    "CREATE FUNCTION culprit(int) RETURNS int LANGUAGE sql AS 'SELECT $1';"
    "CREATE FUNCTION g() RETURNS text LANGUAGE sql AS 'SELECT culprit(id)::text FROM users'",
    TRIGGER.format("INSERT INTO audit VALUES (NEW.id)", ""),
    TRIGGER.format("INSERT INTO history SELECT NEW.*", ""),
    TRIGGER.format("PERFORM TG_ARGV[1]", "'name', 'id'"),
]
VIEW = "CREATE VIEW culprit AS SELECT {} AS x FROM users"
ME = "current_setting('app.me')::int"
WHEN_WIDENING = [
    *map(VIEW.format, ["lpad(id::text, 8)", "id::varchar(10)", "id::numeric(10)", "id * 1000"]),
    f"CREATE POLICY culprit ON users USING (id = CASE WHEN name = '' THEN NULL ELSE {ME} END)",
    f"CREATE FUNCTION culprit() RETURNS int RETURN {ME};"
    "CREATE POLICY mine ON likes USING (fan_id = culprit())",
    f"CREATE TABLE culprit (u int REFERENCES users DEFAULT {ME})",
    "CREATE SEQUENCE culprit; CREATE DOMAIN d AS int DEFAULT nextval('culprit');"
    "ALTER TABLE users ALTER id TYPE d",
]
BY_TARGET = [
    *(("snowflake", "int", setup) for setup in WHEN_WIDENING),
    ("snowflake", "bigint", "CREATE VIEW culprit AS SELECT id::integer FROM users"),
    ("snowflake", "int", "CREATE VIEW culprit AS SELECT id::smallint FROM users"),
    (
        "snowflake",
        "int",
        'CREATE VIEW v AS SELECT id AS "My Key" FROM users;'
        'CREATE VIEW culprit AS SELECT "My Key"::real FROM v',
    ),
    (
        "snowflake",
        "bigint",
        "CREATE VIEW v AS SELECT id AS key FROM users;"
        "CREATE MATERIALIZED VIEW culprit AS SELECT (key + 1)::int FROM v",
    ),
    ("uuidv7", "int", "CREATE VIEW culprit AS SELECT '/users/' || id AS path FROM users"),
    ("uuidv7", "int", "CREATE VIEW culprit AS SELECT json_build_object('k', id) FROM users"),
    ("uuidv7", "int", "CREATE POLICY culprit ON users USING (id::text = current_user)"),
    (
        "uuidv7",
        "int",
        "CREATE FUNCTION culprit() RETURNS SETOF users LANGUAGE sql AS 'TABLE users'",
    ),
    ("ulid", "int", "CREATE VIEW culprit AS SELECT id IS DISTINCT FROM fan_id FROM users, likes"),
    (
        "ulid",
        "int",
        "CREATE DOMAIN culprit AS int CHECK (VALUE > 0);"
        "CREATE TABLE t (u culprit REFERENCES users)",
    ),
    (
        "ulid",
        "int",
        "CREATE TABLE t (u int, n int) PARTITION BY LIST (n);"
        "CREATE TABLE t1 PARTITION OF t (FOREIGN KEY (u) REFERENCES users) FOR VALUES IN (1);"
        "CREATE TABLE culprit PARTITION OF t DEFAULT",
    ),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    "target, type, setup",
    [(target, "int", setup) for setup in ALWAYS for target in ("snowflake", "uuidv7")] + BY_TARGET,
)
def test_code_that_will_meet_the_new_keys(db, target, type, setup):
    assert any("culprit" in message for message in warnings(db, setup, target, type))
    migrate(db, target)


@pytest.mark.parametrize("target", ["snowflake", "uuidv7", "ulid"])
def test_code_that_does_not_care_gets_no_warning(db, target):
    setup = TRIGGER.format("NEW.updated_at := now()", "") + (
        ";CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';"
        "CREATE FUNCTION names() RETURNS SETOF text LANGUAGE sql AS 'SELECT name FROM users';"
        "CREATE VIEW v AS SELECT id, length(name)::smallint, name || '!' FROM users;"
        "CREATE POLICY p ON users USING (name = current_user AND id IS NOT NULL)"
    )
    assert warnings(db, setup, target) == {}


def test_a_policy_that_casts_a_setting_to_integer(db):
    setup = "ALTER TABLE users ENABLE ROW LEVEL SECURITY; GRANT SELECT ON users TO reader;"
    setup += "CREATE POLICY mine ON users USING (id = current_setting('app.me')::int)"
    (hint,) = warnings(db, setup).values()
    mend(db, hint)
    migrate(db)
    new = db.one("INSERT INTO users DEFAULT VALUES RETURNING id")
    reader = db.another("reader")
    reader.run(f"SET app.me = {new}")
    assert reader.column("SELECT id FROM users") == [new]


def test_no_statement_is_offered_that_could_do_harm(db):
    setup = f"CREATE POLICY mine ON users USING (id = {ME} OR updated_at::date - {ME} < now());"
    (hint,) = warnings(db, setup).values()
    assert "ALTER" not in hint


def test_a_materialized_view_of_whole_rows(db):
    setup = "CREATE VIEW v AS SELECT to_json(users) AS card FROM users;"
    found = warnings(db, setup + "CREATE MATERIALIZED VIEW m AS TABLE v", "uuidv7")
    migrate(db, "uuidv7")
    mend(db, *found.values())
    assert db.one("SELECT card ->> 'id' = id::text FROM m, users")


def test_a_materialized_view_under_row_security(db):
    setup = "ALTER TABLE users ENABLE ROW LEVEL SECURITY;"
    setup += "CREATE MATERIALIZED VIEW m AS TABLE users"
    owner = db.another("owner")
    assert warnings(owner, setup) == {}
    owner.run("ALTER TABLE users FORCE ROW LEVEL SECURITY")
    migrate(owner)
    assert "public.m will hold only the rows" in owner.notices[0]


def test_currval(db):
    ((message, hint),) = warnings(db, "SELECT nextval('users_id_seq')", type="serial").items()
    assert "public.users_id_seq" in message and "currval" in hint
    migrate(db)
    mend(db, hint)
    assert db.error("SELECT currval('users_id_seq')").sqlstate == "42P01"


def test_a_change_of_layout(db):
    setup = "ALTER TABLE users ALTER id SET DEFAULT idgen_snowflake(1, 'js53')"
    (hint,) = warnings(db, setup, type="bigint").values()
    assert hint.endswith("pass layout => 'js53'.")


@pytest.mark.parametrize("name", ["'S$1'::text", """'public."s$1"'::text""", "'s$1'::varchar"])
def test_a_sequence_that_the_default_looks_up_at_each_call(db, name):
    setup = f"CREATE SEQUENCE s$1; ALTER TABLE users ALTER id SET DEFAULT nextval({name})"
    ((message, hint),) = warnings(db, setup).items()
    assert message == 'sequence public."s$1" will no longer make the keys of public.users.id'
