"""The target bigint widens a key, its references and its sequence, which goes on making keys."""

import pytest
from specs import migrate, plan, refusal, spec, type_of
from support import schema_of

LAST = 2**31 - 1
WIDEN = spec("bigint", "p.id")
CHILD = "CREATE TABLE c (p int REFERENCES p); CREATE VIEW v AS SELECT id FROM p JOIN c ON c.p = id"
KEYS = {
    "serial": "CREATE TABLE p (id serial PRIMARY KEY)",
    "identity": "CREATE TABLE p (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY)",
    "widened by hand": "CREATE TABLE p (id serial PRIMARY KEY); ALTER TABLE p ALTER id TYPE bigint",
    "from before typed sequences": f"CREATE SEQUENCE p_id_seq MAXVALUE {LAST};"
    "CREATE TABLE p (id int PRIMARY KEY DEFAULT nextval('p_id_seq'::text))",
    "partitioned": "CREATE TABLE p (id serial PRIMARY KEY) PARTITION BY RANGE (id);"
    "CREATE TABLE p0 PARTITION OF p DEFAULT",
}
WAYS = [("migration_plan", key) for key in KEYS]
WAYS += [("online_migration_plan", key) for key in KEYS if key != "partitioned"]


@pytest.fixture
def owner(db):
    return db.another("owner")


@pytest.mark.every_version
@pytest.mark.parametrize("planner, key", WAYS)
def test_the_sequence_goes_on_past_the_old_limit(owner, planner, key):
    owner.run(f"{KEYS[key]}; {CHILD}; SELECT setval('p_id_seq', {LAST - 1})")
    write = "WITH new AS (INSERT INTO p DEFAULT VALUES RETURNING id) INSERT INTO c TABLE new"
    owner.run(write)
    owned = owner.one("SELECT pg_get_serial_sequence('p', 'id')")
    for step in plan(owner, WIDEN, planner):
        owner.run(step[1])
    owner.run(write)
    assert owner.column("TABLE v ORDER BY id") == [LAST, LAST + 1]
    assert owner.one("SELECT pg_get_serial_sequence('p', 'id')") == owned
    assert (
        owner.one("SELECT seqmax FROM pg_sequence WHERE seqrelid = 'p_id_seq'::regclass") > 2**62
    )
    assert plan(owner, WIDEN, planner) == []
    assert not any("sequence" in notice for notice in owner.notices)


def test_nothing_but_the_types_changes(owner):
    owner.run(
        "CREATE TABLE p (id smallint GENERATED ALWAYS AS IDENTITY (START 5 INCREMENT 2) "
        f"PRIMARY KEY CHECK (id > 0)); {CHILD}; GRANT USAGE ON p_id_seq TO reader"
    )
    before = "\n".join(schema_of(owner))
    assert owner.rows("SELECT * FROM idgen_migrate('p', 'id', 'bigint')")
    after = "\n".join(schema_of(owner))
    assert after == before.replace("id smallint", "id bigint").replace(" p integer", " p bigint")


def test_it_needs_no_node(new_server):
    server = new_server(node=None)
    server.psql(f"{KEYS['serial']}; SELECT idgen_migrate('p', 'id', 'bigint')")
    assert server.psql("SELECT pg_typeof(max(id)) FROM p") == "bigint"


def test_only_the_sequence_is_left(owner):
    owner.run(KEYS["widened by hand"])
    assert [step[1] for step in migrate(owner, WIDEN)][1:] == [
        "ALTER SEQUENCE public.p_id_seq AS bigint NO MAXVALUE"
    ]


def test_a_sequence_that_the_application_calls(db, owner):
    db.run("CREATE SCHEMA other; CREATE SEQUENCE other.t AS smallint")
    owner.run("CREATE TABLE p (id int); CREATE SEQUENCE s AS int OWNED BY p.id")
    owner.run("CREATE SEQUENCE t AS int; CREATE TABLE q (id int DEFAULT nextval('t'::text))")
    steps = migrate(owner, spec("bigint", "p.id", "q.id"))
    widened = [step[1].split()[2] for step in steps if step[1].startswith("ALTER SEQUENCE")]
    assert widened == ["public.s", "public.t"]


def test_a_descending_sequence_and_a_chosen_limit(owner):
    owner.run(
        "CREATE TABLE p (id int GENERATED ALWAYS AS IDENTITY (INCREMENT -1));"
        "CREATE TABLE q (id int GENERATED ALWAYS AS IDENTITY (MAXVALUE 999999));"
        f"SELECT setval('p_id_seq', {-LAST - 1})"
    )
    migrate(owner, spec("bigint", "p.id", "q.id"))
    assert owner.one("INSERT INTO p DEFAULT VALUES RETURNING id") == -LAST - 2
    assert owner.notices == ["sequence public.q_id_seq will still stop at 999999"]
    assert type_of(owner, "q", "id") == "bigint"


def test_a_default_that_narrows_the_key_again(owner):
    owner.run("CREATE SEQUENCE s; CREATE TABLE p (id int DEFAULT nextval('s')::integer)")
    migrate(owner, WIDEN)
    assert "default value for column id of table public.p may leave no room" in owner.notices[0]


@pytest.mark.needs_superuser
def test_what_would_lose_or_outgrow_the_sequence_is_refused(db, owner):
    db.run("CREATE SEQUENCE s AS int; GRANT USAGE ON s TO owner")
    owner.run("CREATE TABLE p (id int DEFAULT nextval('s'))")
    assert "sequence public.s belongs to postgres" in refusal(owner, WIDEN).message_primary
    owner.run("CREATE DOMAIN d AS int DEFAULT nextval('s'); DROP TABLE p; CREATE TABLE p (id d)")
    assert "has a default of the old type" in refusal(db, WIDEN).message_primary
