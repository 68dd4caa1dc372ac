"""An online migration of many keys, and of references that have no foreign key."""

import pytest
from installing import INSTALL
from online import call_with, prepare, run, steps
from specs import migrate_online, spec, when
from support import WAITING, held_up, schema_of, slow

TABLES = """
    CREATE TABLE users (id serial PRIMARY KEY, name text, at timestamptz DEFAULT '2020-01-01Z');
    CREATE TABLE orders (id serial PRIMARY KEY, name text, buyer int REFERENCES users);
    CREATE TABLE notes (kind text, about int, as_text text, many int[], UNIQUE (kind, about));
    INSERT INTO users (name) VALUES ('ann'), ('bob'), ('cy');
    INSERT INTO orders (name, buyer) VALUES ('tea', 2), ('jam', 1);
    INSERT INTO notes VALUES ('User', 1, '1', '{1,2}')
"""
USERS = ("users.id", *(when(f"notes.{c}", kind="User") for c in ("about", "as_text")), "notes.many")
ORDERS = ("orders.id", *(when(f"notes.{c}", kind="Order") for c in ("about", "as_text")))
BOTH = spec("uuidv7", USERS, ORDERS)
NAMES = """
    WITH named AS (SELECT id::text, 'User', name FROM users
                   UNION ALL SELECT id::text, 'Order', name FROM orders)
    SELECT (SELECT name FROM named n (id, kind) WHERE (id, n.kind) = (about::text, notes.kind)),
           coalesce((SELECT name FROM named n (id, kind)
                     WHERE (id, n.kind) = (as_text, notes.kind)), as_text),
           ARRAY(SELECT name FROM unnest(many) AS m JOIN users ON id = m ORDER BY 1)
    FROM notes ORDER BY 1, 2
"""


@pytest.fixture
def shop(new_database):
    db = new_database("owner")
    db.run(INSTALL + TABLES)
    return db


@pytest.mark.parametrize("target", ["uuidv7", *slow("bigint", "ulid")])
def test_references_that_are_written_meanwhile(shop, target):
    shop.run("GRANT ALL ON notes TO reader")
    app, both = shop.another("reader"), spec(target, USERS, ORDERS)
    app.run("SET standard_conforming_strings = off")
    prepare(shop, call_with(both))
    app.run(
        "UPDATE notes SET kind = 'Order'; INSERT INTO notes VALUES ('User', 3, '2', '{3,NULL}'), "
        "('Page', NULL, '1', '{}'), ('User', 2, 'soon', NULL);"
        "UPDATE notes SET as_text = '3', many = '{2}' WHERE as_text = 'soon'"
    )
    before = shop.rows(NAMES)
    shop.notices.clear()
    migrate_online(shop, both)
    assert shop.rows(NAMES) == before and before[2] == ("tea", "tea", ["ann", "bob"])
    assert not any(notice.startswith("filled") for notice in shop.notices)


def test_a_change_that_a_collation_hides(shop):
    if shop.server.installation.major < 16:
        pytest.skip("a default build has ICU from PostgreSQL 16")
    shop.run(
        "CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', "
        "deterministic = false); ALTER TABLE notes ALTER as_text TYPE varchar(5) COLLATE any_case;"
        "INSERT INTO notes (kind, as_text) VALUES ('Page', 'a')"
    )
    for target, value in [("bigint", "A"), ("uuidv7", "a")]:
        prepare(shop, call_with(spec(target, USERS, ORDERS)))
        shop.run("UPDATE notes SET as_text = %s WHERE kind = 'Page'", value)
        migrate_online(shop, spec(target, USERS, ORDERS))
        assert shop.one("SELECT as_text FROM notes WHERE kind = 'Page'") == value


def test_a_reference_to_a_row_that_is_deleted_meanwhile(shop):
    """It goes on naming no row. A value that cannot be a serial key is still refused."""
    plan = call_with(BOTH)
    stored = steps(shop, plan, "phase = 'prepare'")
    shop.run("DELETE FROM users WHERE id = 3")
    for sql in stored:
        shop.run(sql)
    shop.run("INSERT INTO users (name) VALUES ('di'); UPDATE notes SET many = '{3,4,3,0}'")
    shop.run("DELETE FROM users WHERE id > 2")
    assert "1 value that no row" in shop.error(f"SELECT * FROM {plan}").message_primary
    shop.run("UPDATE notes SET many = '{3,4,3,1}'")
    run(shop, plan)
    cy, di, again, ann = shop.one("SELECT many FROM notes")
    assert cy == again and len({cy, di, ann}) == 3
    assert shop.rows(NAMES) == [("ann", "ann", ["ann"])]


@pytest.mark.slow
def test_a_row_that_no_when_covers_is_never_swapped_in(shop):
    """It is written while the swap waits for its locks. Then its key joins the migration."""
    plan = call_with(spec("uuidv7", USERS))
    prepare(shop, plan)
    (swap,) = steps(shop, plan, "phase = 'swap'")
    writer, write = shop.another(), "INSERT INTO notes VALUES ('Order', 1), ('Order', 2)"
    with held_up(writer, write, lambda: shop.error(swap)) as step:
        shop.another().wait_for(WAITING, shop.pid)
    assert step.result().sqlstate == "0A000"
    migrate_online(shop, spec("uuidv7", ORDERS, USERS))
    assert [row[0] for row in shop.rows(NAMES)] == ["ann", "jam", "tea"]
    assert not any("_idgen_" in line for line in schema_of(shop))


def test_each_key_keeps_its_map_and_its_dates_in_any_order(shop):
    dated = spec("uuidv7", ORDERS, USERS)
    dated["keys"][1]["created_at"] = "at"
    run(shop, call_with(dated), "step <= 2")
    run(shop, call_with(BOTH), "phase <> 'finish'")
    run(shop, call_with(spec("uuidv7", USERS)))
    assert shop.rows(NAMES) == [("ann", "ann", ["ann", "bob"])]
    assert shop.one("SELECT bool_and(idgen_timestamp(id) = at) FROM users")
    assert not any("_idgen_" in line or "NOT VALID" in line for line in schema_of(shop))


@pytest.mark.parametrize(
    "undo", [call_with(BOTH, "undo"), "idgen_online_undo_plan('orders', 'id')"]
)
def test_undo_takes_back_every_key(shop, undo):
    before = schema_of(shop)
    prepare(shop, call_with(BOTH))
    remaining = steps(shop, undo)
    assert len(remaining) == 3
    while remaining:
        shop.run(remaining.pop(0))
        assert steps(shop, undo) == remaining
    assert schema_of(shop) == before


def test_a_migration_goes_on_after_half_an_undo(shop):
    prepare(shop, call_with(BOTH))
    run(shop, call_with(BOTH, "undo"), "step < 3")
    shop.run("INSERT INTO orders (name) VALUES ('ink'); INSERT INTO notes VALUES ('Order', 3)")
    migrate_online(shop, BOTH)
    assert [row[0] for row in shop.rows(NAMES)] == ["ann", "ink"]


def test_no_key_leaves_and_one_joins_after_the_swap(shop):
    shop.run("CREATE TABLE tags (id serial PRIMARY KEY)")
    prepare(shop, call_with(BOTH))
    error = shop.error(f"SELECT * FROM {call_with(spec('uuidv7', USERS))}")
    assert error.message_primary == "the online migration has begun with public.orders.id too"
    run(shop, call_with(BOTH), "phase = 'swap'")
    migrate_online(shop, spec("uuidv7", "tags.id", USERS, ORDERS))
    assert not any("_idgen_" in line or "NOT VALID" in line for line in schema_of(shop))


def test_keys_that_cannot_share_a_migration(shop):
    shop.run("CREATE TABLE a (id serial PRIMARY KEY); CREATE TABLE b (id serial PRIMARY KEY)")
    admin, both = shop.another(), spec("bigint", "a.id", "b.id")
    admin.run("CREATE TABLE theirs (id serial PRIMARY KEY)")
    mixed = call_with(spec("bigint", "a.id", "theirs.id"))
    assert "different owners" in admin.error(f"SELECT * FROM {mixed}").message_primary
    before = schema_of(shop.another())
    for key in ("a.id", "b.id"):
        prepare(shop, call_with(spec("bigint", key)))
    assert "of its own" in shop.error(f"SELECT * FROM {call_with(both)}").message_primary
    run(shop, call_with(both, "undo"))
    assert schema_of(shop.another()) == before


@pytest.mark.parametrize(
    "change, words",
    [
        ("CREATE DOMAIN d AS text; ALTER TABLE notes ALTER as_text TYPE d", "text in a domain"),
        ("ALTER TABLE notes DROP kind, ADD kind text GENERATED ALWAYS AS ('User') STORED", "when"),
    ],
)
def test_a_reference_that_no_shadow_can_follow(shop, change, words):
    shop.run(change)
    error = shop.error(f"SELECT * FROM {call_with(BOTH)}")
    assert error.sqlstate == "0A000" and words in error.message_primary


def test_the_column_in_a_when_cannot_be_dropped(shop):
    prepare(shop, call_with(BOTH))
    assert shop.error("ALTER TABLE notes DROP kind").sqlstate == "2BP01"


@pytest.mark.parametrize("target", ["uuidv7", "ulid"])
def test_a_reference_that_comes_to_name_no_row_keeps_its_number(shop, target):
    both = spec(target, USERS, ORDERS)
    shop.run("ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO reader")
    prepare(shop, call_with(both))
    shop.run(
        "INSERT INTO notes VALUES ('User', 70, '80', '{3,90}');"
        "INSERT INTO users (name) VALUES ('di'); DELETE FROM users WHERE name IN ('cy', 'di')"
    )
    run(shop, call_with(both), "phase = 'swap'")
    run(shop, call_with(spec(target, "orders.id")))
    assert "some references to public.users.id name no row" in shop.notices
    assert shop.column("SELECT old_key FROM users_id_orphans ORDER BY 1") == [3, 70, 80, 90]
    assert shop.one("SELECT old_key FROM notes JOIN users_id_orphans ON new_key = about") == 70
    assert shop.one("SELECT to_regclass('orders_id_orphans')") is None
    assert shop.another("reader").error("TABLE users_id_orphans").sqlstate == "42501"


def test_keys_whose_names_begin_alike_each_keep_their_orphans(shop):
    shop.run(
        "CREATE TABLE t (reference_number_a serial UNIQUE, reference_number_b serial UNIQUE);"
        "CREATE TABLE r (a int, b int)"
    )
    plan = call_with(spec("uuidv7", *((f"t.reference_number_{c}", f"r.{c}") for c in "ab")))
    prepare(shop, plan)
    shop.run("INSERT INTO r VALUES (70, 80)")
    run(shop, plan)
    kept = shop.column("SELECT tablename FROM pg_tables WHERE tablename ~ '_orphans'")
    assert sorted(shop.one(f"SELECT old_key FROM {table}") for table in kept) == [70, 80]


def test_a_table_that_takes_the_orphans_name_after_the_plan_loses_no_number(shop):
    prepare(shop, call_with(BOTH))
    shop.run("INSERT INTO notes VALUES ('User', 70)")
    *earlier, last = steps(shop, call_with(BOTH))
    for sql in earlier:
        shop.run(sql)
    shop.run("CREATE TABLE users_id_orphans (mine int)")
    assert shop.error(last).sqlstate == "42P07"
    run(shop, call_with(BOTH))
    assert shop.column("SELECT old_key FROM users_id_orphans_2") == [70]
