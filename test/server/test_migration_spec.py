"""A spec moves many keys at once, with the references that it declares."""

import psycopg
import pytest
from installing import INSTALL
from specs import migrate, migrate_online, plan, refusal, spec, type_of, when
from support import GENERATORS, schema_of, slow

TABLES = """
    CREATE TABLE users (id serial PRIMARY KEY, name text, at timestamptz DEFAULT '2020-01-01Z');
    CREATE TABLE orders (id serial PRIMARY KEY, name text, buyer int REFERENCES users);
    INSERT INTO users (name) VALUES ('ann'), ('bob'), ('cy');
    INSERT INTO orders (name, buyer) VALUES ('tea', 2), ('jam', 1);
"""
NOTES = "CREATE TABLE notes (kind text, about {});"
BOTH = [
    ("users.id", when("notes.about", kind="User")),
    ("orders.id", when("notes.about", kind="Order")),
]
ABOUT = """SELECT coalesce(u.name, o.name, about::text) FROM notes
    LEFT JOIN users u ON kind = 'User' AND u.id::text = about::text
    LEFT JOIN orders o ON kind = 'Order' AND o.id::text = about::text ORDER BY 1"""
TARGETS = ["bigint", *GENERATORS]


@pytest.fixture
def shop(new_database):
    db = new_database("owner")
    db.run(INSTALL + TABLES)
    return db


@pytest.fixture(params=[migrate, *slow(migrate_online)])
def move(request):
    return request.param


@pytest.mark.every_version
@pytest.mark.parametrize("target", TARGETS)
def test_each_kind_of_reference_follows_in_one_rewrite(shop, move, target):
    shop.run(
        "CREATE TABLE notes (kind text, about int, a smallint DEFAULT 3, b int[] DEFAULT '{}', "
        "c varchar(5) COLLATE \"C\", d varchar(40) DEFAULT '1', e text[], "
        "f int[] DEFAULT ARRAY[1, 2]); CREATE INDEX ON notes USING gin (b);"
        "CREATE INDEX ON notes (c varchar_pattern_ops); CREATE VIEW v AS TABLE notes;"
        "INSERT INTO notes VALUES ('User', 1, 2, '{3,1}', '2', ' 3 ', '{1}'), "
        "('Order', 1, NULL, NULL, NULL, NULL, NULL), ('Other', NULL, 1, '{}', '1', '1', '{}')"
    )
    shop.another().run(
        "CREATE TABLE rewrites (name text); GRANT ALL ON rewrites TO owner;"
        "CREATE FUNCTION note() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO "
        "rewrites VALUES (pg_event_trigger_table_rewrite_oid()::regclass); END';"
        "CREATE EVENT TRIGGER note ON table_rewrite EXECUTE FUNCTION note()"
    )

    def names(column):
        values = f"unnest({column})" if column in "bef" else column
        return shop.column(
            f"SELECT (SELECT name FROM users WHERE id::text = trim(x::text)) "
            f"FROM (SELECT kind, {values} FROM v) AS s (kind, x) ORDER BY kind, 1"
        )

    before = {column: names(column) for column in "abcdef"}
    move(shop, spec(target, BOTH[0] + tuple(f"notes.{c}" for c in before), BOTH[1]))
    assert {column: names(column) for column in before} == before
    assert shop.column(ABOUT) == ["ann", "tea", None]
    rewritten = ["notes", "orders", "users"] if move is migrate else []
    assert sorted(shop.column("TABLE rewrites")) == rewritten

    new = GENERATORS.get(target, target)
    types = [type_of(shop, "notes", column) for column in "abcde"]
    assert types == [new, f"{new}[]", "text", "character varying(40)", "text[]"]
    assert shop.one("SELECT pg_collation_for(c) FROM notes LIMIT 1") == '"C"'
    shop.run("TRUNCATE notes; INSERT INTO notes DEFAULT VALUES")
    assert [names(column) for column in "abdf"] == [["cy"], [], ["ann"], ["ann", "bob"]]


def test_an_array_keeps_its_shape_and_its_nulls(shop, move):
    shop.run("INSERT INTO users VALUES (-1); CREATE TABLE t (a bigint[])")
    shop.run("INSERT INTO t VALUES ('[-1:0][2:3]={{1,NULL},{-1,1}}')")
    move(shop, spec("uuidv7", ("users.id", "t.a")))
    new = dict(shop.rows("SELECT id_old, id FROM users"))
    assert shop.one("SELECT array_dims(a), a FROM t") == (
        "[-1:0][2:3]",
        [[new[1], None], [new[-1], new[1]]],
    )


def test_text_that_no_when_covers_stays(shop, move):
    shop.run(NOTES.format("text") + "INSERT INTO notes VALUES ('User', '2'), ('Page', 'home')")
    move(shop, spec("uuidv7", BOTH[0]))
    assert shop.column(ABOUT) == ["bob", "home"]


@pytest.mark.parametrize(
    "type, user, order",
    [
        ("mood", "a", "b"),
        ("char(6)", "a", "it's"),
        ("boolean", True, None),
        ("regclass", "public.users", "public.orders"),
        ("int REFERENCES kinds", 1, 2),
    ],
)
def test_when_compares_a_column_in_its_own_type(shop, move, type, user, order):
    shop.run(
        "CREATE TYPE mood AS ENUM ('a', 'b'); CREATE TABLE kinds (id serial PRIMARY KEY);"
        f'INSERT INTO kinds VALUES (1), (2); CREATE TABLE t ("Kind" {type}, about int, name text)'
    )
    shop.run("INSERT INTO t VALUES (%s, 1, 'ann'), (%s, 1, 'tea')", user, order)
    keys = [
        (key, {"column": "t.about", "when": {'"Kind"': value}})
        for key, value in [("users.id", user), ("orders.id", order)]
    ]
    move(shop, spec("uuidv7", "kinds.id", *keys))
    both = "SELECT id, name FROM users UNION ALL SELECT id, name FROM orders"
    assert (
        shop.one(f"SELECT count(*) FROM t JOIN ({both}) k ON id = about AND k.name = t.name") == 2
    )


@pytest.mark.slow
@pytest.mark.parametrize("forced", [False, True])
@pytest.mark.parametrize(
    "type, rows, words",
    [
        ("int", "('User', 7), ('User', 8), ('Order', 1)", "2 values that no row of public.users"),
        ("int", "('Order', 3)", "1 value that no row of public.orders has, such as 3"),
        ("int", "('Page', 1), (NULL, 1), ('Page', NULL)", '2 values in rows that no "when" covers'),
        ("int[]", "('User', '{1,7,8,9,NULL}')", "3 values that no row"),
        ("int[]", "('Page', '{1}')", '1 value in rows that no "when" covers'),
        ("text", f"('User', 'ann'), ('User', ''), ('User', '{'9' * 19}')", "3 values that no row"),
    ],
)
def test_a_value_that_cannot_follow(shop, type, rows, words, forced):
    shop.run(NOTES.format(type) + f"INSERT INTO notes VALUES {rows}")
    if forced:
        shop.run("ALTER TABLE notes ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    schema = schema_of(shop)
    error = refusal(shop, spec("uuidv7", *BOTH), "migrate")
    assert schema_of(shop) == schema
    if forced:
        assert error.sqlstate in ("23503", "22P02")
    else:
        assert error.sqlstate == "0A000" and words in error.message_primary
    # A wider column keeps every value.
    migrate(shop, spec("snowflake", *BOTH))


@pytest.mark.parametrize(
    "setup, keys, words",
    [
        (NOTES.format("int"), [("users.id", "notes.about"), BOTH[1]], 'no "when" tells them apart'),
        ("CREATE TABLE t (a int REFERENCES users REFERENCES orders)", None, "holds both"),
        (NOTES.format("uuid"), BOTH, "has type uuid"),
        (NOTES.format("numeric"), BOTH, "has type numeric"),
        (NOTES.format("text DEFAULT '1'"), BOTH, "has a default of the old type"),
        (
            NOTES.format("text") + "CREATE VIEW v AS TABLE notes;"
            "ALTER VIEW v ALTER about SET DEFAULT '1'",
            BOTH,
            "column about of view public.v has a default of the old type",
        ),
        (NOTES.format("int DEFAULT 1"), BOTH, "has a default of the old type"),
        (
            NOTES.format("int UNIQUE") + "CREATE TABLE t (a int REFERENCES notes (about))",
            BOTH[:1],
            "takes the column's values from public.notes",
        ),
    ],
)
def test_a_reference_that_cannot_follow(shop, setup, keys, words):
    shop.run(setup)
    error = refusal(shop, spec("uuidv7", *(keys or ["users.id", "orders.id"])))
    assert error.sqlstate == "0A000" and words in error.message_detail


def users(*references, **fields):
    return {"target": "uuidv7", "keys": [{"key": "users.id", "references": references, **fields}]}


@pytest.mark.parametrize(
    "bad, words",
    [
        (None, "must be a JSON object"),
        ([], "must be a JSON object"),
        ({"keys": []}, 'needs the field "target"'),
        ({"target": "uuidv7"}, 'needs the field "keys"'),
        ({"target": "uuidv7", "keys": {}}, "must be a JSON array"),
        ({"target": "uuidv7", "keys": ["users.id"]}, "must be a JSON object"),
        ({"target": "uuidv7", "keys": [{}]}, 'needs the field "key"'),
        (spec("uuidv7", ignored=[]), 'no field "ignored"'),
        (users(referencess=[]), 'no field "referencess"'),
        (users({"column": "notes.about", "if": {}}), 'no field "if"'),
        (spec("int8"), "unknown target 'int8'"),
        (spec("bigint", layout="twitter"), "layout would have no effect"),
        (spec("snowflake", layout="nope"), "nope"),
        (spec("uuidv7", "users"), "users names no column"),
        (spec("uuidv7", "user.id"), "user.id does not exist"),
        (spec("uuidv7", "other.users.id"), "other.users.id does not exist"),
        (spec("uuidv7", "users.id; DROP TABLE users"), "not a valid identifier"),
        (spec("uuidv7", "users.id", "USERS.ID"), "public.users.id twice"),
        (spec("uuidv7", ("users.id", "orders.id"), "orders.id"), "public.orders.id twice"),
        (spec("uuidv7", "users.id", ignore=["notes.nope"]), "no column nope"),
        (spec("uuidv7", "users.id", ignore=["orders.buyer"]), "cannot be ignored"),
        (users("notes.ctid"), "no column ctid"),
        (users(created_at="name"), "timestamptz"),
        (users(when("notes.about", nope=1)), "no column nope"),
        (users(when("notes.about", kind=["a"])), "cannot compare kind"),
        (users(when("notes.about", about="a")), 'type integer: "a"'),
        (users(7), "must be a JSON object, not 7"),
    ],
)
def test_a_bad_spec(shop, bad, words):
    shop.run(NOTES.format("int"))
    for planner in ("migration_plan", "migrate", "online_migration_plan"):
        error = refusal(shop, bad, planner)
        assert error.sqlstate == "22023" and words in error.message_primary


def test_a_spec_with_no_keys_has_no_steps(shop):
    for planner in ("migration_plan", "migrate", "online_migration_plan", "online_undo_plan"):
        assert plan(shop, spec("uuidv7"), planner) == []


def test_names_are_read_as_sql_reads_them(shop, move):
    shop.run(
        'CREATE SCHEMA "My.App"; CREATE TABLE "My.App".users ("I""d" serial, "At" date);'
        'INSERT INTO "My.App".users VALUES (1, \'2001-02-03\'); SET search_path = "My.App", public'
    )
    keys = [{"key": ' Users . "I""d"', "created_at": '"At"'}, {"key": "public.orders.id"}]
    move(shop, {"target": "uuidv7", "keys": keys})
    assert shop.one('SELECT idgen_timestamp("I""d") = "At" FROM users')
    assert [type_of(shop, f"public.{t}", "id") for t in ("users", "orders")] == ["integer", "uuid"]


def test_a_temporary_table_and_a_childs_own_key(shop):
    shop.run("CREATE TEMP TABLE t (id serial); CREATE TABLE base (id bigint)")
    shop.run("CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (base)")
    migrate(shop, spec("snowflake", "t.id", "heir.id"))
    ids = [shop.one(f"INSERT INTO {t} DEFAULT VALUES RETURNING id") for t in ("t", "heir", "base")]
    assert 2**32 < ids[0] < ids[1] and ids[2] is None


@pytest.mark.parametrize(
    "use", ["VIEW culprit AS SELECT FROM notes", "INDEX culprit ON notes (kind)"]
)
def test_an_old_key_in_text_is_warned_of(shop, use):
    shop.run(NOTES.format("text") + f"CREATE {use} WHERE about = '2'")
    plan(shop, spec("uuidv7", *BOTH))
    assert any("culprit compares a reference with an old key" in n for n in shop.notices)


def test_the_old_generator_of_a_childs_own_key(shop, move):
    shop.run(
        "CREATE TABLE base (id bigint NOT NULL); CREATE TABLE a () INHERITS (base);"
        "CREATE TABLE b () INHERITS (base);"
        "ALTER TABLE a ALTER id ADD GENERATED ALWAYS AS IDENTITY;"
        "CREATE SEQUENCE s; ALTER TABLE b ALTER id SET DEFAULT nextval('s')"
    )
    move(shop, spec("snowflake", "a.id", "b.id"))
    assert shop.one("INSERT INTO a DEFAULT VALUES RETURNING id") > 2**32
    assert "sequence public.s will no longer make the keys of public.b.id" in shop.notices


def test_keys_of_different_types_in_one_spec(shop):
    shop.run(
        "CREATE TABLE a (id text PRIMARY KEY); INSERT INTO a VALUES (upper(idgen_uuidv7()::text));"
        "CREATE TABLE b (id uuid PRIMARY KEY DEFAULT gen_random_uuid());"
        "CREATE TABLE t AS SELECT 'a' AS kind, id AS x, id AS y FROM a;"
        "INSERT INTO t VALUES ('u', '2', NULL)"
    )
    keys = [("a.id", when("t.x", kind="a"), "t.y"), ("users.id", when("t.x", kind="u")), "b.id"]
    migrate(shop, spec("uuidv7", *keys))
    assert shop.one("SELECT count(*) FROM t JOIN a ON y = id AND x = id::text") == 1
    assert shop.one("SELECT name FROM t JOIN users ON x = id::text") == "bob"
    assert shop.one("INSERT INTO b DEFAULT VALUES RETURNING id").version == 7


def test_a_reference_that_is_the_key_of_hash_partitions(shop):
    shop.run(
        "CREATE TABLE notes (kind text, about int) PARTITION BY HASH (about);"
        "CREATE TABLE n0 PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
        "CREATE TABLE n1 PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 1);"
        "INSERT INTO notes VALUES ('User', 1), ('Order', 1), ('User', 3)"
    )
    migrate(shop, spec("uuidv7", *BOTH))
    assert shop.column(ABOUT) == ["ann", "cy", "tea"]


@pytest.mark.parametrize("target", TARGETS)
def test_child_tables_follow_their_parents(shop, move, target):
    shop.run(
        "CREATE TABLE gifts (giver int REFERENCES users) INHERITS (orders);"
        "CREATE INDEX mine ON gifts (buyer); CREATE TABLE rare () INHERITS (gifts);"
        "INSERT INTO gifts (name, buyer, giver) VALUES ('pen', 3, 1)"
    )
    assert "is inherited" in refusal(shop, spec(target, "gifts.id")).message_primary
    move(shop, spec(target, "users.id", "orders.id"))
    bought = "SELECT o.name, u.name FROM orders o JOIN users u ON u.id = buyer ORDER BY o.id"
    shop.run("INSERT INTO rare (name, buyer) SELECT 'ink', giver FROM gifts")
    assert shop.rows(bought) == [("tea", "bob"), ("jam", "ann"), ("pen", "cy"), ("ink", "ann")]


@pytest.mark.parametrize("planner", ["migration_plan", "online_migration_plan"])
@pytest.mark.parametrize("columns", ["tenant, id", "id, tenant"])
def test_a_key_that_is_part_of_a_primary_key(shop, planner, columns):
    shop.run(
        f"CREATE TABLE p (tenant int, id serial, n int, PRIMARY KEY ({columns}));"
        "CREATE TABLE c (tenant int, p int, n int, "
        "FOREIGN KEY (tenant, p) REFERENCES p (tenant, id));"
        "INSERT INTO p VALUES (1, 1, 1), (2, 2, 2), (2, 1, 3); INSERT INTO c TABLE p"
    )
    error = refusal(shop, spec("uuidv7", "p.id"), planner)
    assert error.sqlstate == "0A000" and "several rows have the value 1" in error.message_primary
    shop.run("DELETE FROM c WHERE n = 3; DELETE FROM p WHERE n = 3")
    for step in plan(shop, spec("uuidv7", "p.id"), planner):
        shop.run(step[1])
    assert shop.one("SELECT count(*) FROM p JOIN c USING (tenant, n) WHERE c.p = p.id") == 2
    assert type_of(shop, "c", "p") == "uuid"


@pytest.mark.parametrize("planner", ["migration_plan", "online_migration_plan"])
@pytest.mark.parametrize("type", ["serial", "int GENERATED BY DEFAULT AS IDENTITY"])
def test_a_reference_that_is_serial_loses_that_default(shop, planner, type):
    shop.run(f"CREATE TABLE t (u {type} REFERENCES users); INSERT INTO t DEFAULT VALUES")
    for step in plan(shop, spec("uuidv7", "users.id"), planner):
        shop.run(step[1])
    assert shop.one("SELECT name FROM t JOIN users ON id = u") == "ann"
    assert shop.one("SELECT pg_get_serial_sequence('t', 'u')") is None
    with pytest.raises(psycopg.errors.NotNullViolation):
        shop.run("INSERT INTO t DEFAULT VALUES")
