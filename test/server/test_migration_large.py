"""A planner reads only a sample of a large table, and no migration relies on that sample."""

import psycopg
import pytest
from online import call_with, run, steps
from specs import plan, refusal, spec, when
from support import schema_of

BLOCKING, ONLINE = "migration_plan", "online_migration_plan"
# Few rows fill many pages. Only the composite key has an index on users.id.
TABLES = """
    CREATE TABLE users (org int DEFAULT 1, id serial, at timestamptz, code text, pad text,
                        PRIMARY KEY (org, id)) WITH (fillfactor = 10);
    CREATE INDEX users_id_idx ON users (org) WHERE id > 0;
    CREATE TABLE orders (id serial PRIMARY KEY, pad text) WITH (fillfactor = 10);
    CREATE TABLE notes (n int, owner_type text, owner_id int, order_ids int[], pad text)
        WITH (fillfactor = 10);
    INSERT INTO users (at, code, pad) SELECT now(), lpad(to_hex(n), 32, '0'), repeat('x', {width})
    FROM generate_series(1, {rows}) AS n;
    INSERT INTO orders (pad) SELECT pad FROM users;
    INSERT INTO notes SELECT id, 'Order', id, ARRAY[id], pad FROM orders;
    ANALYZE users, orders, notes
"""
OWNER = when("notes.owner_id", owner_type="Order")
ORDERS = spec("uuidv7", ("orders.id", OWNER, "notes.order_ids"))
LINKED = """
    SELECT count(*) FROM notes JOIN orders ON id = owner_id AND id = order_ids[1] AND id_old = n
"""


@pytest.fixture
def large(db):
    db.run(TABLES.format(rows=3000, width=100))
    return db


def change_unsampled_row(db, table, assignment):
    sample = db.one("SELECT idgen_plan.checked_rows(%s)", table)
    db.run(
        f"UPDATE {table} SET {assignment} WHERE ctid = "
        f"(SELECT max(ctid) FROM {table} WHERE ctid NOT IN (SELECT ctid FROM {sample}))"
    )


def check_step(db, wanted, planner=BLOCKING):
    """It comes before any change, and in a blocking plan after the locks."""
    step = plan(db, wanted, planner)[planner == BLOCKING]
    assert step[4].startswith("Checks every row")
    return step[1]


@pytest.mark.slow
def test_no_plan_reads_a_whole_table(db):
    db.run(TABLES.format(rows=4000, width=500))
    most = "SELECT max(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables"

    def assert_reads_little(wanted, planner):
        session = db.another()
        with session.connection.transaction():
            assert plan(session, wanted, planner)
            assert session.one(most) < 3500

    users = spec("uuidv7", "users.id")
    users["keys"][0]["created_at"] = "at"
    assert_reads_little(spec("uuidv7", "users.code"), BLOCKING)
    for wanted in (users, spec("snowflake", "users.id"), ORDERS):
        assert_reads_little(wanted, BLOCKING)
        assert_reads_little(wanted, ONLINE)
    run(db, call_with(ORDERS), "phase = 'prepare'")
    assert_reads_little(ORDERS, ONLINE)


FAULTS = {
    "an orphan": ("notes", "order_ids = '{-7}'", ORDERS, "holds 1 value that no row"),
    "no when": ("notes", "owner_type = 'Cart'", ORDERS, 'holds 1 value in rows that no "when"'),
    "a repeated key": ("users", "org = 2, id = 5", spec("uuidv7", "users.id"), "is not unique"),
    "a key below the nil value": ("users", "id = -1", spec("uuidv7", "users.id"), "id_idx"),
    "two spellings": (
        "users",
        "code = upper(lpad('a', 32, '0'))",
        spec("uuidv7", "users.code"),
        "two spellings",
    ),
}


@pytest.mark.parametrize(
    "fault, planner",
    [(fault, BLOCKING) for fault in FAULTS] + [("an orphan", ONLINE), ("a repeated key", ONLINE)],
)
def test_a_step_finds_what_the_sample_missed(large, fault, planner):
    table, assignment, wanted, message = FAULTS[fault]
    change_unsampled_row(large, table, assignment)
    schema = schema_of(large)
    error = large.error(check_step(large, wanted, planner))
    assert message in error.message_primary and "CREATE" not in error.context
    assert message in refusal(large, wanted, "migrate").message_primary
    assert schema_of(large) == schema


@pytest.mark.parametrize("fault", FAULTS)
def test_a_plan_that_was_kept_checks_the_rows_that_it_meets(db, fault):
    table, assignment, wanted, message = FAULTS[fault]
    db.run(TABLES.format(rows=20, width=1))
    step = check_step(db, wanted)
    db.run(f"UPDATE {table} SET {assignment} WHERE ctid = '(0,1)'")
    assert message in db.error(step).message_primary


def test_a_key_with_no_index_that_snowflakes_would_not_exceed(large):
    large.run("ALTER TABLE users ALTER id TYPE bigint")
    change_unsampled_row(large, "users", "id = 9000000000000000000")
    step = check_step(large, spec("snowflake", "users.id"), ONLINE)
    assert "would not exceed" in large.error(step).message_primary


def test_a_rare_row_of_a_pair_that_names_another_table(db):
    db.run(TABLES.format(rows=3000, width=500))
    db.run("ALTER TABLE notes DROP order_ids")
    sample = db.one("SELECT idgen_plan.sample_source('notes', 3000, idgen_plan.sample_pages())")
    db.run(
        "UPDATE notes SET owner_type = 'User' "
        f"WHERE n = (SELECT max(n) FROM notes WHERE n NOT IN (SELECT n FROM {sample}))"
    )
    wanted = spec("uuidv7", ("orders.id", "notes.owner_id"))
    assert "name public.users" in db.error(check_step(db, wanted)).message_primary


def test_a_refusal_counts_every_row(large):
    large.run("UPDATE notes SET owner_id = -n WHERE n % 3 = 0")
    assert "holds 1000 values that no row" in refusal(large, ORDERS).message_primary
    assert large.one("SELECT idgen_plan.is_sampled('notes')")


@pytest.mark.parametrize("table", ["notes", "heir"])
def test_an_orphan_that_came_after_the_first_step(large, table):
    if table == "heir":
        large.run(
            "CREATE TABLE heir () INHERITS (notes) WITH (fillfactor = 10);"
            "WITH moved AS (DELETE FROM notes RETURNING *) INSERT INTO heir TABLE moved"
        )
    run(large, call_with(ORDERS), "step = 1")
    change_unsampled_row(large, table, "owner_id = 77777")
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="such as 77777"):
        run(large, call_with(ORDERS))
    large.run("UPDATE notes SET owner_id = n WHERE owner_id = 77777")
    run(large, call_with(ORDERS))
    assert large.one(LINKED) == 3000


@pytest.mark.every_version
def test_the_swap_finds_a_wrong_shadow_that_the_sample_missed(large):
    online = call_with(ORDERS)
    run(large, online, "phase = 'prepare'")
    large.run(
        "CREATE FUNCTION redirect() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN NEW.owner_id := NEW.n; RETURN NEW; END';"
        "CREATE TRIGGER über BEFORE UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION redirect()"
    )
    change_unsampled_row(large, "notes", "owner_id = 1")
    large.run("DROP TRIGGER über ON notes")
    error = large.error(steps(large, online)[0])
    assert error.sqlstate == "55000"
    planner = large.another()
    planner.run(error.message_hint[error.message_hint.index("SET") : -1])
    for sql in steps(planner, online):
        large.run(sql)
    assert "filled public.notes: 1 rows" in large.notices
    assert large.one(LINKED) == 3000


@pytest.mark.every_version
@pytest.mark.parametrize("disturbed", [False, True])
@pytest.mark.needs_superuser
def test_a_rewrite_looks_a_key_up_only_if_its_cursor_is_out_of_order(large, disturbed):
    large.run("UPDATE notes SET order_ids = NULL; UPDATE notes SET n = n WHERE n % 7 = 0")
    large.run("SET track_functions = 'pl'; BEGIN")
    for _, sql, *_ in plan(large, ORDERS):
        if sql.startswith("DROP FUNCTION pg_temp"):
            lookups = large.one(
                "SELECT coalesce(sum(calls), 0) FROM pg_stat_xact_user_functions "
                "WHERE funcname = 'idgen_new_key'"
            )
        large.run(sql.replace("MOVE ", "MOVE 2 FROM ") if disturbed else sql)
    large.run("COMMIT")
    assert lookups == 6000 * disturbed
    assert large.one(LINKED.replace("order_ids[1]", "id")) == 3000
    assert large.rows("SELECT FROM pg_cursors WHERE name ~ 'idgen'") == []
