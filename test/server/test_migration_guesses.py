"""A likely reference stops a plan until the user decides. Few other columns are named."""

import re

import pytest
from specs import accepted, migrate, plan, refusal, spec, spec_in, type_of, when
from support import SPY, WAITING, held_up

TABLES = """
    CREATE TABLE users (id serial PRIMARY KEY, name text);
    CREATE TABLE colours (id serial PRIMARY KEY);
    INSERT INTO users (name) SELECT 'u' || n FROM generate_series(1, 50) AS n;
    INSERT INTO colours SELECT FROM generate_series(1, 50);
"""


@pytest.fixture
def app(db):
    owner = db.another("owner")
    owner.run(TABLES)
    return owner


def draft(db, target="uuidv7", tables=None):
    return db.one("SELECT idgen_migration_spec(%s, %s::regclass[])", target, tables)


def guesses(db, table="users", target="uuidv7"):
    """The likely references of a table's key, and then the possible ones."""
    found = accepted(draft(db, target, [table]))
    likely = [r if isinstance(r, str) else r["column"] for r in found["keys"][0]["references"]]
    found["keys"][0]["references"] = []
    db.notices.clear()
    plan(db, {**found, "ignore": likely})
    warnings = [n.split(" may refer to ")[0] for n in db.notices if " may refer to " in n]
    assert len(warnings) <= 1
    possible = [name for warning in warnings for name in warning.split(", ")]
    return [{name.removeprefix("public.") for name in names} for names in (likely, possible)]


NAMED = """"user" users_id last_user_id "userId" userid id_user fan_id fan_ids created_by_id
    deleted_by author_id last_editor_id featured_user1_id watcher_ids create_uid""".split()
UNNAMED = "abuser_id user_count users sort_by colour_id power_user_id parent_id".split()


@pytest.mark.parametrize("target", ["bigint", "snowflake", "uuidv7"])
def test_names(app, target):
    columns = [f"{name} int{'[]' * name.endswith('ids')}" for name in NAMED + UNNAMED]
    app.run(
        "CREATE TABLE likes (fan_id int REFERENCES users); ALTER TABLE users ADD parent_id int;"
        "CREATE TABLE power_users (id serial PRIMARY KEY);"
        f"CREATE TABLE t (id serial PRIMARY KEY, {', '.join(columns)}, old_user int,"
        "wide_user_id bigint, other_user_id int REFERENCES colours)"
    )
    wide = {"t.wide_user_id"} if target == "uuidv7" else set()
    likely = {f"t.{name}" for name in NAMED} | {"users.parent_id"} | wide
    assert guesses(app, target=target) == [likely, {"t.old_user"}]


def test_the_nearest_table_of_a_name_is_meant(app):
    app.run(
        "CREATE SCHEMA b; CREATE TABLE b.users (id serial PRIMARY KEY);"
        "CREATE TABLE b.t (user_id int); CREATE TABLE poll_votes (option_id int, category_id int);"
        "CREATE TABLE poll_options (id serial PRIMARY KEY);"
        "CREATE TABLE site_options (id serial PRIMARY KEY);"
        "CREATE TABLE shop_categories (id serial PRIMARY KEY)"
    )
    assert guesses(app) == [set(), {"b.t.user_id"}]
    assert guesses(app, "b.users") == [{"b.t.user_id"}, set()]
    assert guesses(app, "poll_options") == [{"poll_votes.option_id"}, set()]
    assert guesses(app, "site_options") == [set(), set()]
    assert guesses(app, "shop_categories") == [{"poll_votes.category_id"}, set()]


def test_a_table_whose_key_is_a_reference_passes_it_on(app):
    app.run(
        "CREATE TABLE profiles (user_id int PRIMARY KEY); CREATE TABLE avatars (profile_id int);"
        "INSERT INTO profiles VALUES (7); INSERT INTO avatars VALUES (7)"
    )
    migrate(app, accepted(draft(app)))
    assert app.one("SELECT name FROM avatars JOIN users ON id = profile_id") == "u7"


VIEWED = """
    CREATE TABLE "T" ("X y" int, z int); CREATE TABLE likes ("X y" int REFERENCES users);
    CREATE VIEW near AS SELECT name, id AS "1 {a", id + 1 AS next FROM users GROUP BY id
        HAVING count(*) IN (SELECT id FROM colours);
    CREATE MATERIALIZED VIEW far AS SELECT (SELECT z AS n FROM "T"), "1 {a" AS m FROM near;
    ALTER TABLE far RENAME m TO who;
    CREATE VIEW aside AS SELECT "X y" AS x FROM "T";
    CREATE VIEW v AS
"""


@pytest.mark.every_version
@pytest.mark.parametrize(
    "query",
    [
        'SELECT name FROM users JOIN "T" ON id = "X y"',
        'SELECT name FROM "T" a, users AS "B b" WHERE a."X y"::bigint = "B b".id AND z > 0',
        'SELECT z FROM "T" t WHERE EXISTS (SELECT FROM likes l WHERE l."X y" = t."X y")',
        'SELECT z FROM "T" JOIN likes USING ("X y")',
        'SELECT z FROM "T" WHERE (z, "X y") IN (SELECT 1, id FROM users)',
        'SELECT z FROM "T" WHERE "X y"::text = ANY (ARRAY(SELECT id::text FROM users))',
        "SELECT x FROM far, aside WHERE who = x",
        "WITH a (n) AS (SELECT id FROM users), b AS (SELECT id FROM colours) "
        "SELECT (SELECT x FROM a, aside, b WHERE n = x)",
        "WITH RECURSIVE r AS (SELECT id FROM users UNION SELECT u.id FROM users u, r) "
        "SELECT x FROM r JOIN aside ON id = x",
        "SELECT x FROM (SELECT id::bigint FROM users) u JOIN aside a (id) USING (id), aside "
        "WHERE id IS NOT DISTINCT FROM x",
    ],
)
def test_a_views_join(app, query):
    app.run(VIEWED + query)
    (guess,) = spec_in(refusal(app, spec("uuidv7", "users.id")).message_hint)["keys"][0]["unsure"]
    assert guess == {"column": 'public."T"."X y"', "why": "view public.v joins it to the key"}


@pytest.mark.every_version
@pytest.mark.parametrize(
    "query",
    [
        'SELECT z FROM "T" JOIN near ON next = z, users WHERE id > z',
        'SELECT u.id FROM users u, "T" JOIN generate_series(1, 9) AS g (id) ON g.id = z',
        'SELECT z FROM "T", (SELECT id FROM users UNION SELECT id FROM colours) s WHERE id = z',
        'SELECT z FROM "T" t (x, id) JOIN colours USING (id), users, "T"',
    ],
)
def test_a_view_that_only_seems_to_join_the_key(app, query):
    app.run(VIEWED + query)
    (key,) = draft(app, tables=["users"])["keys"]
    assert [guess["column"] for guess in key["unsure"]] == ['public."T"."X y"']


def test_values(app):
    app.run(
        "INSERT INTO users SELECT generate_series(20001, 20050);"
        "CREATE TABLE t AS SELECT n * 3 AS user_id, 900 + n AS stripe_user_id, 0 AS new_user_id,"
        "n::text AS text_user_id, 'cus_' || n AS remote_user_id, 20000 + n AS handler_id,"
        "n AS slot_id, 30000 + n AS ticket_id, n AS amount FROM generate_series(1, 40) AS n"
    )
    assert guesses(app) == [
        {"t.user_id", "t.new_user_id", "t.text_user_id", "t.handler_id"},
        {"t.stripe_user_id", "t.slot_id"},
    ]


DJANGO = (
    "CREATE TABLE django_content_type (id serial PRIMARY KEY, app_label text, model text);"
    "INSERT INTO django_content_type VALUES (8, 'auth', 'user'), (9, 'shop', 'order');"
)


@pytest.mark.every_version
@pytest.mark.parametrize(
    "selector, column, user, order",
    [
        ("owner_type text", "owner_id int", "User", "Shop::Order"),
        ("owner_type kind", "owner_id bigint", "user", "order"),
        ('"itemType" varchar(30)', '"itemId" int', "App\\Models\\User", "App\\Models\\ShopOrder"),
        ("content_type_id int REFERENCES django_content_type", "object_id text", 8, 9),
        ("res_model varchar", "res_id int", "users", "shop.order"),
        ("table_name name", "row_id int", "public.users", "shop_order"),
        ("relid regclass", "row_id int", "public.users", "public.shop_order"),
    ],
)
def test_a_polymorphic_pair(app, selector, column, user, order):
    app.run(
        f"{DJANGO} CREATE TYPE kind AS ENUM ('user', 'order');"
        "CREATE TABLE shop_order (id serial PRIMARY KEY, name text);"
        "INSERT INTO shop_order VALUES (1, 'tea'), (2, 'jam');"
        f"CREATE TABLE t ({selector}, {column}, name text)"
    )
    app.run("INSERT INTO t VALUES (%s, 2, 'u2'), (%s, 2, 'jam')", user, order)
    assert guesses(app, "colours") == [set(), set()]

    (guess,) = draft(app, tables=["users"])["keys"][0]["unsure"]
    selector, column = selector.split()[0], column.split()[0]
    assert (guess["column"], guess["when"]) == (f"public.t.{column}", {selector: user})
    migrate(app, accepted(draft(app)))
    rows = "SELECT id, name FROM users UNION ALL SELECT id, name FROM shop_order"
    linked = f"SELECT count(*) FROM t JOIN ({rows}) k USING (name) WHERE id::text = {column}::text"
    assert app.one(linked) == 2


def test_each_key_of_a_pair_has_to_be_decided(app):
    app.run("CREATE TABLE t (owner_type text, owner_id text)")
    app.run("ALTER TABLE t ADD pad text DEFAULT repeat('x', 900), SET (fillfactor = 10)")
    app.run("INSERT INTO t SELECT 'User', '1' FROM generate_series(1, 10000)")
    app.run("INSERT INTO t VALUES ('Colour', '1')")
    half = spec("uuidv7", ("users.id", when("t.owner_id", owner_type="User")), "colours.id")
    # The planner's sample lacks that row, so it is a step that stops.
    hint = refusal(app, half, "migrate").message_hint
    assert app.error(plan(app, half)[1][1]).message_hint == hint
    assert app.error(plan(app, half, "online_migration_plan")[0][1]).message_hint == hint
    (guess,) = spec_in(hint)["keys"][1]["unsure"]
    migrate(app, {**half, "ignore": [guess]})
    assert app.one("SELECT owner_id FROM t WHERE owner_type = 'Colour'") == "1"


def test_a_row_for_another_table_that_commits_while_it_waits_for_its_locks(app, db):
    app.run("CREATE TABLE t AS SELECT 'Colour' AS thing_type, 1 AS thing_id")
    wanted = spec("uuidv7", ("colours.id", "t.thing_id"))
    insert = "INSERT INTO t VALUES ('User', 5)"
    with held_up(db, insert, lambda: refusal(app, wanted, "migrate")) as error:
        db.wait_for(WAITING, app.pid)
    assert "name public.users" in error.result().message_primary


def test_a_first_row_for_another_key_that_enters_text_while_it_waits_for_its_locks(app, db):
    app.run("CREATE TABLE t AS SELECT 'Colour' AS thing_type, '1' AS thing_id")
    wanted = spec("uuidv7", ("colours.id", when("t.thing_id", thing_type="Colour")), "users.id")
    insert = "INSERT INTO t VALUES ('User', '5')"
    with held_up(db, insert, lambda: refusal(app, wanted, "migrate")) as error:
        db.wait_for(WAITING, app.pid)
    assert "t.thing_id looks like a reference" in error.result().message_primary


@pytest.mark.parametrize("rows", ["", "('U', 1)", "('Staff', 1)", "('Colour', 1), ('Staff', 1)"])
def test_a_pair_whose_rows_do_not_tell_is_possible(app, rows):
    app.run("CREATE TABLE t (thing_type text, thing_id int)")
    app.run(rows and f"INSERT INTO t VALUES {rows}")
    assert guesses(app) == [set(), {"t.thing_id"}]


def test_rows_that_say_user_where_no_table_has_that_name(app):
    app.run("ALTER TABLE users RENAME TO people")
    app.run("CREATE TABLE t AS SELECT 'User' AS owner_type, 1 AS owner_id")
    assert guesses(app, "people") == [set(), {"t.owner_id"}]
    assert guesses(app, "colours") == [set(), set()]


def test_a_rare_row_of_a_large_pair(app):
    app.run(
        "CREATE TABLE t (thing_type text, thing_id int, pad text) WITH (fillfactor = 10);"
        "INSERT INTO t SELECT 'User', 1, repeat('x', 900) FROM generate_series(1, 2000)"
    )
    assert guesses(app, "colours") == [set(), {"t.thing_id"}]
    app.run("CREATE INDEX ON t (thing_type, thing_id)")
    assert guesses(app, "colours") == [set(), set()]
    app.run("INSERT INTO t VALUES ('Colour', 1)")
    assert guesses(app, "colours") == [{"t.thing_id"}, set()]


def test_a_column_whose_values_a_check_lists_is_not_likely(app):
    app.run("CREATE TABLE t (colour int CHECK (colour IN (1, 2, 3)))")
    assert guesses(app, "colours") == [set(), {"t.colour"}]


def test_a_pair_that_row_security_hides_is_left_to_the_user(app):
    app.run("CREATE TABLE t AS SELECT 'User' AS thing_type, 1 AS thing_id")
    app.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    assert guesses(app) == [{"t.thing_id"}, set()]
    migrate(app, draft(app, "bigint"))
    assert type_of(app, "t", "thing_id") == "bigint"


@pytest.mark.parametrize("planner", ["migration_plan", "migrate", "online_migration_plan"])
@pytest.mark.parametrize("target", ["bigint", "snowflake", "uuidv7"])
def test_the_hint_holds_the_spec_to_complete(app, planner, target):
    app.run("CREATE TABLE posts AS SELECT 7 AS user_id; CREATE VIEW v AS TABLE posts")
    error = app.error(f"SELECT * FROM idgen_{planner}('users', 'id', '{target}')")
    assert error.sqlstate == "0A000" and "public.posts.user_id looks like" in error.message_primary
    hinted = spec_in(error.message_hint)
    if target == "uuidv7":
        error = refusal(app, hinted, planner)
        assert error.sqlstate == "0A000" and "unsure of public.posts" in error.message_primary
    for step in plan(app, accepted(hinted), planner):
        if planner != "migrate":
            app.run(step[1])
    assert app.one("SELECT name FROM v JOIN users ON id = user_id") == "u7"
    assert type_of(app, "posts", "user_id") == type_of(app, "users", "id") != "integer"


def test_a_key_that_is_bigint_already_is_not_done_while_a_reference_is_narrow(app):
    app.run("SELECT idgen_migrate('users', 'id', 'bigint'); CREATE TABLE posts (user_id int)")
    migrate(app, spec_in(refusal(app, spec("bigint", "users.id")).message_hint))
    assert type_of(app, "posts", "user_id") == "bigint"


def test_a_key_with_no_default_may_be_another_tables(app):
    app.run(
        "CREATE TABLE user_profiles (id int PRIMARY KEY); CREATE TABLE users_archive (LIKE users);"
        "CREATE TABLE historicaluser (history_id serial PRIMARY KEY, id int);"
        "CREATE TABLE admins (user_ptr_id int PRIMARY KEY);"
        "CREATE TABLE repos (id int PRIMARY KEY);"
        "CREATE TABLE user_keys (id int PRIMARY KEY, user_id int REFERENCES users);"
        'CREATE TABLE "_ColourToUser" ("A" int, "B" int)'
    )
    shared = {f"{table}.id" for table in ("user_profiles", "users_archive", "historicaluser")}
    assert guesses(app) == [shared | {"admins.user_ptr_id", '"_ColourToUser"."B"'}, set()]
    assert guesses(app, "colours") == [{'"_ColourToUser"."A"'}, set()]
    keys = [key["key"].split(".")[1] for key in draft(app)["keys"]]
    assert keys == ["colours", "historicaluser", "users"]


def test_a_serial_column_with_another_tables_name(app):
    app.run(
        "CREATE TABLE prefs (user_id serial PRIMARY KEY);"
        "CREATE TABLE old_users (user_id serial PRIMARY KEY)"
    )
    assert guesses(app) == [{"prefs.user_id"}, set()]
    assert "public.prefs.user_id" not in [key["key"] for key in draft(app)["keys"]]
    assert "prefs" in app.column("SELECT tbl::text FROM idgen_keys()")


def test_a_name_counts_beside_a_column_that_looks_like_a_selector(app):
    app.run("CREATE TABLE logins AS SELECT 1 AS user_id, 'colour' AS user_type, 1 AS admin")
    assert guesses(app) == [{"logins.user_id"}, set()]
    migrate(app, spec("uuidv7", ("users.id", "logins.user_id")))


def test_two_keys_that_a_view_joins(app):
    app.run("CREATE VIEW v AS SELECT name FROM users JOIN colours USING (id)")
    assert "which a view joins" in refusal(app, draft(app)).message_primary
    migrate(app, spec("uuidv7", ("users.id", "colours.id")))
    assert app.one("SELECT count(*) FROM v") == 50


def test_each_branch_of_a_union_has_its_own_aliases(app):
    app.run(
        "CREATE TABLE a (r int); CREATE TABLE b (r int); CREATE VIEW v AS "
        "SELECT x.r FROM users k JOIN a x ON k.id = x.r UNION ALL "
        "SELECT x.r FROM b x WHERE x.r IN (SELECT k.id FROM colours k)"
    )
    assert [guesses(app, table, "bigint")[0] for table in ("users", "colours")] == [
        {"a.r"},
        {"b.r"},
    ]


def test_a_draft_leaves_snowflakes_in_their_layout(app):
    app.run("CREATE TABLE t (id bigint PRIMARY KEY DEFAULT idgen_snowflake(layout => 'js53'))")
    app.run("CREATE TABLE u (id bigint PRIMARY KEY DEFAULT idgen_snowflake(layout => 'nope'))")
    assert draft(app, "snowflake") == spec("snowflake", "public.colours.id", "public.users.id")
    assert len(app.rows("SELECT * FROM idgen_keys()")) == 4


def test_what_cannot_follow_is_possible(app):
    app.run("CREATE TABLE t AS SELECT 1::numeric AS user_id, '1,2' AS user_ids")
    assert guesses(app) == [set(), {"t.user_id", "t.user_ids"}]


@pytest.mark.needs_superuser
def test_another_roles_column_is_left_to_the_user(db, app):
    db.run("CREATE TABLE report (user_id int)")
    found = draft(app, "bigint")
    (guess,) = found["keys"][1].pop("unsure")
    assert guess["why"].endswith("but it belongs to postgres")
    migrate(app, {**found, "ignore": [guess]})


def test_a_spec_that_the_evidence_speaks_against(app):
    app.run("CREATE TABLE t (owner_type text, owner_id text, colour_id int)")
    app.run("INSERT INTO t VALUES ('User', 1, 1), ('Colour', 1, 1), ('Admin', 1, 1)")
    error = refusal(app, spec("uuidv7", ("users.id", "t.owner_id")))
    assert error.sqlstate == "0A000" and "'Colour' name public.colours" in error.message_primary

    swapped = when("t.owner_id", owner_type="Colour"), "t.colour_id"
    app.notices.clear()
    plan(app, spec("uuidv7", ("users.id", when("t.owner_id", owner_type="User"), *swapped)))
    assert [notice.split(", but ")[-1] for notice in app.notices[:3]] == [
        "public.t.owner_id will stay as it is where owner_type is 'Admin'",
        "its name is that of public.colours",
        "its rows where owner_type is 'Colour' name public.colours",
    ]


@pytest.mark.parametrize("type", ["int", "text"])
def test_a_reference_cannot_follow_afterwards(app, type):
    app.run(f"CREATE TABLE t AS SELECT 7::{type} AS who")
    migrate(app, spec("uuidv7", "users.id"))
    error = refusal(app, spec("uuidv7", ("users.id", "t.who")))
    assert error.sqlstate == "0A000" and "public.users.id_old" in error.message_hint


@pytest.mark.needs_superuser
def test_which_keys_a_draft_takes(db, app):
    db.run("CREATE TABLE theirs (id serial PRIMARY KEY)")
    app.run(
        "CREATE TABLE schema_migrations (version int PRIMARY KEY);"
        'CREATE TABLE invoices (tenant int, id serial, no serial, "createdAt" timestamp, '
        "PRIMARY KEY (tenant, id)); CREATE TABLE profiles (id int PRIMARY KEY REFERENCES users);"
        "CREATE TABLE files (id uuid PRIMARY KEY); CREATE VIEW v AS TABLE files;"
        "ALTER TABLE colours ALTER id SET DEFAULT pg_backend_pid()"
    )
    keys = ["colours.id", "invoices.id", "invoices.no", "schema_migrations.version", "users.id"]
    assert draft(app, "bigint") == spec("bigint", *(f"public.{key}" for key in keys))
    assert draft(app)["keys"] == [
        {"key": "public.colours.id"},
        {"key": "public.invoices.id", "created_at": '"createdAt"'},
        {"key": "public.users.id"},
    ]
    assert draft(app, tables=[]) == draft(app, tables=["files"]) == spec("uuidv7")
    for arguments in ["'int8'", "NULL", "'uuidv7', '{v}'", "'uuidv7', '{NULL}'"]:
        assert app.error(f"SELECT idgen_migration_spec({arguments})").sqlstate == "22023"


@pytest.mark.needs_superuser
def test_a_sample_runs_no_other_roles_code(db, app):
    app.run(
        f"{SPY} CREATE TABLE t AS SELECT 1 AS user_id, 'User' AS item_type, 1 AS item_id;"
        "CREATE INDEX ON t ((user_id + spy())); CREATE INDEX ON colours ((id + spy()))"
    )
    assert draft(db, "bigint")["keys"][1]["references"] == ["public.t.user_id"]
    assert len(db.rows("SELECT * FROM idgen_keys()")) == 2
    assert db.notices == []


def test_a_sample_is_bounded(app):
    app.run(
        "CREATE TABLE t (user_id int, item_type text, item_id int, pad text) WITH (fillfactor=10);"
        "INSERT INTO t SELECT 1, 'User', 1, repeat('x', 900) FROM generate_series(1, 10000)"
    )
    read = "SELECT pg_stat_get_xact_blocks_fetched('t'::regclass)"
    with app.connection.transaction():
        before = app.one(read)
        assert re.findall(r"t\.\w+", str(draft(app, "bigint"))) == ["t.item_id", "t.user_id"]
        assert 500 < app.one(read) - before < 1500


def test_the_search_holds_up_no_writer(db, app):
    app.run("CREATE TABLE t (item_type text, item_id int)")
    app.run("CREATE TABLE other (id serial CHECK (id > 0))")
    db.run("SET lock_timeout = '5s'")
    bystander = db.another()
    bystander.run("BEGIN; LOCK other")
    with held_up(db.another(), "LOCK t", lambda: migrate(app, spec("uuidv7", "users.id"))) as moved:
        db.wait_for(WAITING, app.pid)
        db.run("INSERT INTO users DEFAULT VALUES")
    assert moved.result()
    bystander.close()
