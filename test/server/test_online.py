"""An online plan ends where the blocking one does, and can be resumed or undone on the way."""

import contextlib
import re
from datetime import datetime, timezone

import psycopg
import pytest
from harness.process import wait_until
from installing import INSTALL, REKEYS, install_in
from online import FAMILY, LINKED, WRITE, call, in_any_column_order, is_wait, prepare, run, steps
from online import undo
from support import GENERATORS, SHOP, Session, increasing, key_arguments, schema_of, slow

HOME = '"Id %Gen"'
LINKS = [
    "SELECT c.name, r.name FROM shop.customers c LEFT JOIN shop.customers r ON r.id = c.referrer",
    "SELECT name, bio, url FROM shop.customers c JOIN shop.profiles p ON p.customer = c.id "
    "JOIN shop.avatars ON profile = p.customer",
    "SELECT name, code FROM shop.order_list",
    'SELECT code, item FROM shop.orders JOIN "Back Office"."Order ""Lines""; --" '
    'ON "Order %s" = id',
    "SELECT name, orders FROM shop.mailing JOIN shop.totals USING (customer)",
    "SELECT name, note FROM shop.gifts JOIN shop.customers ON id = zone",
    "TABLE shop.fired",
]
INDEX_COLUMNS = (
    "SELECT indexrelid::regclass::text, attnum, attname FROM pg_index JOIN pg_attribute "
    "ON attrelid = indexrelid WHERE indexrelid::regclass::text !~ '^pg_' ORDER BY 1, 2"
)
TRACES = (
    "SELECT * FROM (SELECT relname FROM pg_class UNION ALL SELECT attname FROM pg_attribute "
    "UNION ALL SELECT conname FROM pg_constraint UNION ALL SELECT tgname FROM pg_trigger "
    "UNION ALL SELECT proname FROM pg_proc) AS names WHERE relname ~ 'idgen_[0-9a-f]{6}'"
)


def new_shop(new_database):
    """As its owner, who is no superuser, with the extension off the search path."""
    db = new_database("owner")
    db.run(install_in(HOME))
    for part in ("shop", "shop_in_use", "shop_online"):
        db.run(SHOP.with_stem(part).read_text())
    return db


def links(db):
    with db.connection.transaction():
        db.run(f"SET LOCAL search_path = {HOME}")
        return [sorted(db.rows(query), key=str) for query in LINKS]


@pytest.mark.every_version
@pytest.mark.parametrize("target", ["uuidv7", *slow("ulid", "snowflake")])
def test_the_shop_ends_as_the_blocking_plan_leaves_it(new_database, target):
    online, blocking = new_shop(new_database), new_shop(new_database)
    old_links = links(online)
    for table, label in [("shop.customers", "name"), ("shop.orders", "code")]:
        plan = call(table, target, "created_at", home=HOME)
        online.run("BEGIN READ ONLY")
        rows = online.rows(f"SELECT * FROM {plan}")
        online.run("COMMIT")
        assert [row[0] for row in rows] == list(range(1, len(rows) + 1))
        assert all(None not in row for row in rows)
        phases = [row[-1] for row in rows]
        assert phases == sorted(phases, key=["prepare", "swap", "finish"].index)
        assert phases.count("swap") == 1

        script = f"SELECT sql FROM {plan} ORDER BY step \\gexec"
        online.server.psql(script, "-Uowner", database=online.database)
        blocking.run(f"SELECT {HOME}.idgen_migrate({key_arguments(table, target, 'created_at')})")
        assert steps(online, plan) == []
        old_key = "id" if target == "snowflake" else "id_old"
        keys = f"SELECT {old_key}, {label}, {HOME}.idgen_timestamp(id) FROM {table} ORDER BY id"
        assert online.rows(keys) == blocking.rows(keys)

    assert links(online) == old_links
    assert in_any_column_order(schema_of(online)) == in_any_column_order(schema_of(blocking))
    assert online.run("TABLE shop.customers").description[-1].name == "id"
    # A dump does not show these names, but \d does, and LIKE makes new ones from them.
    assert online.rows(INDEX_COLUMNS) == blocking.rows(INDEX_COLUMNS)
    assert online.rows(TRACES) == []


@pytest.mark.parametrize("target", ["snowflake", "ulid"])
def test_undo_leaves_the_shop_as_it_was(new_database, target):
    db = new_shop(new_database)
    before = schema_of(db), links(db)
    prepare(db, call("shop.customers", target, home=HOME))
    assert links(db) == before[1]
    undo(db, "shop.customers", home=HOME)
    assert (schema_of(db), links(db)) == before
    assert steps(db, f"{HOME}.idgen_online_undo_plan('shop.customers', 'id')") == []


@pytest.mark.slow
@pytest.mark.parametrize("target", GENERATORS)
def test_each_plan_is_the_rest_of_the_one_before(family, target):
    family.run("CREATE MATERIALIZED VIEW ids AS SELECT id FROM parent")
    plan = call("parent", target, "at")
    remaining = steps(family, plan)
    while remaining:
        family.another("owner").run(remaining.pop(0))
        # The wait for older snapshots is left out once there is none.
        waits = remaining and is_wait(remaining[0])
        assert steps(family, plan) in [remaining, *([remaining[1:]] if waits else [])]
    assert family.one(LINKED) == family.one("SELECT count(*) FROM ids") == 300


@pytest.mark.parametrize("target", GENERATORS)
def test_statements_work_as_before_until_the_swap(family, target):
    family.run(
        "CREATE FUNCTION adopt() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN NEW.parent := (SELECT id FROM parent WHERE n = NEW.n); RETURN NEW; END';"
        'CREATE TRIGGER "ünsorted" BEFORE INSERT ON child FOR EACH ROW WHEN (NEW.n < 100) '
        "EXECUTE FUNCTION adopt();"
        "GRANT ALL ON parent, child, parent_id_seq TO reader"
    )
    app, replica = family.another("reader"), family.another()
    replica.run("SET session_replication_role = replica")
    plan = call("parent", target, "at")
    for n, sql in enumerate(steps(family, plan, "phase = 'prepare'"), 1):
        family.run(sql)
        new = 1000 * n
        with app.connection.transaction():
            id = app.one("SELECT nextval('parent_id_seq')")
            app.run(f"INSERT INTO child VALUES ({id}, {new})")
            app.run(f"INSERT INTO parent VALUES ({id}, {new})")
        with app.connection.transaction():
            app.run(f"DELETE FROM parent WHERE id = {n}")
            app.run(f"INSERT INTO parent VALUES ({n}, {n})")
        app.run(f"UPDATE parent SET id = -id WHERE id = {20 + n}")
        app.run(f"UPDATE child SET parent = {id}, n = {new} WHERE n = {40 + n}")
        app.run(f"INSERT INTO child VALUES (0, {60 + n}), (NULL, NULL)")
        app.run(f"INSERT INTO parent VALUES ({80 + n}) ON CONFLICT (id) DO UPDATE SET n = parent.n")
        replica.run(f"INSERT INTO child VALUES ({100 + n}, {100 + n})")
        assert app.error("INSERT INTO parent VALUES (1)").constraint_name == "parent_pkey"
        assert app.error("INSERT INTO child VALUES (999)").constraint_name == "child_parent_fkey"
    run(family, plan)
    assert family.one(LINKED) == 300 + 3 * n


@pytest.mark.parametrize("target", ["uuidv7", "ulid"])
@pytest.mark.parametrize("dating", [["at"], []])
def test_rows_that_come_meanwhile_keep_their_order_and_time(family, target, dating):
    for sql in steps(family, call("parent", target, *dating)):
        family.run(sql)
        family.run("SELECT pg_sleep(0.002); INSERT INTO parent (n) SELECT max(n) + 1 FROM parent")
    assert increasing(family.column("SELECT n FROM parent ORDER BY id"))
    assert family.one(
        "SELECT bool_and(idgen_timestamp(id) - at BETWEEN '-1 ms' AND '1 s') FROM parent "
        f"WHERE n > {0 if dating else 301}"
    )
    tails = family.column("SELECT right(id::uuid::text, 10) FROM parent")
    assert len(set(tails)) == len(tails)


def test_a_default_that_names_a_row_follows_it(family):
    family.run("ALTER TABLE child ALTER parent SET DEFAULT 7")
    for target in ("snowflake", "uuidv7"):
        run(family, call("parent", target))
        family.run("INSERT INTO child (n) VALUES (7)")
    assert family.one(LINKED) == 302


def test_a_key_that_is_wide_enough_gets_only_a_default(db):
    db.run("CREATE TABLE t (id bigserial PRIMARY KEY, n int); INSERT INTO t (n) VALUES (1)")
    run(db, call("t", "snowflake"))
    assert db.one("INSERT INTO t (n) VALUES (2) RETURNING *")[0] > 2**60
    assert steps(db, call("t", "snowflake")) == []


@pytest.mark.slow
@pytest.mark.parametrize("target", ["snowflake", "uuidv7"])
def test_steps_out_of_turn_do_no_harm(family, target):
    """As when psql goes on after an error, or a stored plan is run twice."""
    plan = call("parent", target)
    stored = steps(family, plan)

    def try_all(statements):
        for sql in statements:
            with contextlib.suppress(psycopg.Error):
                family.run(sql)
        family.run(WRITE)

    while remaining := steps(family, plan, "phase <> 'finish'"):
        try_all(sql for sql in stored if sql != remaining[0])
        assert steps(family, plan)[0] == remaining[0]
        family.run(remaining[0])
    for _ in range(2):
        try_all(stored)
        run(family, plan)
    assert family.one(LINKED) == family.one("SELECT count(*) FROM child")
    assert not any("_idgen_" in line for line in schema_of(family))


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        "CREATE INDEX late ON child (n, parent)",
        "DROP INDEX child_parent_idx; CREATE INDEX child_parent_idx ON child (parent DESC)",
        "ALTER TABLE child ADD CHECK (parent IS NOT NULL)",
        "ALTER TABLE child ALTER parent SET NOT NULL",
        "ALTER TABLE child ADD other int REFERENCES parent; UPDATE child SET other = parent",
        "CREATE TABLE late AS SELECT id FROM parent; "
        "ALTER TABLE late ADD FOREIGN KEY (id) REFERENCES parent",
        "CREATE OR REPLACE VIEW v AS SELECT id FROM parent WHERE n > 5",
        "REVOKE SELECT ON v FROM reader",
        "ALTER TABLE child RENAME TO heir",
        "ALTER TABLE child RENAME TO heir; CREATE TABLE child (other int REFERENCES parent)",
        "ALTER TABLE parent DROP CONSTRAINT parent_pkey CASCADE, ADD UNIQUE (id);"
        "ALTER TABLE child ADD FOREIGN KEY (parent) REFERENCES parent (id);"
        "ALTER TABLE parent ALTER id DROP NOT NULL",
        "DROP TABLE child",
    ],
)
def test_a_change_of_schema_needs_a_new_plan(family, new_database, change):
    blocking = new_database("owner")
    view = "CREATE VIEW v AS SELECT id FROM parent; GRANT SELECT ON v TO reader"
    blocking.run(INSTALL + FAMILY)
    blocking.run(f"{view}; {change}")
    blocking.run("SELECT idgen_migrate('parent', 'id', 'uuidv7')")

    family.run(view)
    plan = call("parent", "uuidv7")
    (swap,) = steps(family, plan, "phase = 'swap'")
    prepare(family, plan)
    family.run(change)
    assert family.error(swap).sqlstate in ("55000", "42P01")
    run(family, plan)
    assert in_any_column_order(schema_of(family)) == in_any_column_order(schema_of(blocking))


def test_the_plan_is_the_same_in_another_time_zone(family):
    family.run(
        "CREATE INDEX ON parent (id) WHERE at > '2020-01-01Z';"
        "CREATE VIEW v AS SELECT id FROM parent WHERE at > '2020-01-01Z'"
    )
    plan = call("parent", "snowflake")
    prepare(family, plan)
    remaining = steps(family, plan)
    family.run("SET TimeZone = 'Europe/Paris'")
    assert steps(family, plan) == remaining


@pytest.mark.parametrize("target", ["snowflake", "uuidv7"])
def test_names_that_only_plpgsql_reserves(db, target):
    words = ["by", "begin", "declare", "execute", "foreach", "if", "loop", "strict", "while"]
    columns = ", ".join(f"{word} int DEFAULT 1 REFERENCES loop" for word in words)
    db.run(f"CREATE TABLE loop (by serial PRIMARY KEY); CREATE TABLE begin ({columns})")
    db.run("INSERT INTO loop DEFAULT VALUES")
    for sql in steps(db, f"idgen_online_migration_plan('loop', 'by', '{target}')"):
        db.run("INSERT INTO loop DEFAULT VALUES; INSERT INTO begin DEFAULT VALUES")
        db.run(sql)
    (row,) = db.rows("SELECT DISTINCT * FROM begin")
    assert set(row) == {db.one("SELECT by FROM loop ORDER BY 1 LIMIT 1")}


def test_a_dump_of_half_the_work_can_be_finished(family, new_database):
    plan = call("parent", REKEYS[-1], "at")
    for sql in steps(family, plan)[:7]:
        family.run(sql)
    copy = new_database("owner")
    dump = family.server.client("pg_dump", "-U", "owner", family.database)
    family.server.client("psql", "-Xq", "-vON_ERROR_STOP=1", "-Uowner", copy.database, input=dump)
    assert len(steps(copy, plan)) == len(steps(family, plan))
    run(copy, plan)
    assert copy.one(LINKED) == 300


def test_the_owner_can_finish_what_a_superuser_began(family):
    family.run("UPDATE parent SET at = '2020-01-01Z'")
    family.run("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO reader")
    for sql in steps(family, call("parent", "uuidv7", "at"))[:2]:
        family.another().run(sql)
    prepare(family, call("parent", "uuidv7"))
    (map,) = family.column("SELECT tablename FROM pg_tables WHERE tablename LIKE 'old_rows%'")
    assert family.another("reader").error(f"TABLE {map}").sqlstate == "42501"
    run(family, call("parent", "uuidv7"))
    assert family.column("SELECT DISTINCT idgen_timestamp(id) FROM parent") == [
        datetime(2020, 1, 1, tzinfo=timezone.utc)
    ]


def test_the_backfill_reports_and_leaves_triggers_as_they_were(family):
    family.run(
        "CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''fired''; END'"
    )
    for name, mode in enumerate(["ENABLE", "ENABLE ALWAYS", "ENABLE REPLICA", "DISABLE"]):
        for level in ("ROW", "STATEMENT"):
            family.run(
                f"CREATE TRIGGER {level}{name} AFTER UPDATE ON parent FOR EACH {level} "
                f"EXECUTE FUNCTION fail(); ALTER TABLE parent {mode} TRIGGER {level}{name}"
            )
    family.run(
        "ALTER TABLE parent ADD g int GENERATED ALWAYS AS (n * 2) STORED;"
        "CREATE TRIGGER g AFTER UPDATE OF g ON parent FOR EACH ROW EXECUTE FUNCTION fail()"
    )
    modes = "SELECT tgname, tgenabled FROM pg_trigger WHERE tgfoid = 'fail'::regproc ORDER BY 1"
    before = family.rows(modes)
    family.run("SET default_transaction_isolation = serializable")
    prepare(family, call("parent", "snowflake"))
    assert family.rows(modes) == before
    assert "filled public.parent: 300 rows" in family.notices
    assert family.one("SELECT count(DISTINCT xmin::text) FROM parent") > 1


@pytest.mark.parametrize("target", GENERATORS)
def test_the_swap_reads_no_row(family, target):
    family.run("ALTER TABLE child ALTER parent SET NOT NULL, ADD CHECK (parent IS NOT NULL)")
    plan = call("parent", target)
    prepare(family, plan)
    (swap,) = steps(family, plan, "phase = 'swap'")
    family.run("SET client_min_messages = debug1")
    family.run(swap)
    assert any("sufficient to prove" in notice for notice in family.notices)
    work = ("verifying", "rewriting", "validating", "building index")
    assert [notice for notice in family.notices if notice.startswith(work)] == []


def test_a_subscriber_that_follows_the_warning_keeps_up(new_server):
    source, sink = new_server({"wal_level": "logical"}), new_server(node=2)
    publisher, subscriber = Session(source), Session(sink)
    for db in (publisher, subscriber):
        db.run(FAMILY)
        db.run("ALTER TABLE child ADD key serial PRIMARY KEY, REPLICA IDENTITY FULL")
    publisher.run("CREATE PUBLICATION all_of_it FOR ALL TABLES")
    subscriber.run("TRUNCATE parent, child")
    subscriber.run(f"CREATE SUBSCRIPTION s CONNECTION '{source.conninfo()}' PUBLICATION all_of_it")
    subscriber.wait_for("SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel")

    plan = call("parent", "snowflake")
    run(subscriber, plan)
    note = publisher.one(f"SELECT note FROM {plan} WHERE step = 1")
    subscriber.run(re.search(r"run there: (.*;)", note)[1])
    for sql in steps(publisher, plan):
        publisher.run(sql)
        publisher.run("UPDATE parent SET n = n + 1; UPDATE child SET n = n + 1")
        publisher.run("INSERT INTO parent (n) VALUES (0)")
    rows = "SELECT id, p.n, c.n FROM parent p LEFT JOIN child c ON parent = id ORDER BY id"
    wait_until(lambda: subscriber.rows(rows) == publisher.rows(rows), "the subscriber")
    assert subscriber.one("SELECT max(id) FROM parent") > 2**60
