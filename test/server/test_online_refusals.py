"""What an online plan refuses or warns of, beyond what the blocking plan does."""

import contextlib

import psycopg
import pytest
from installing import REKEYS
from online import LINKED, call, prepare, run, steps, tag_of, undo
from support import schema_of

NOTHING = "CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';"
OBSTACLES = {
    "CREATE TABLE t (p int REFERENCES parent) PARTITION BY HASH (p)": "in the partition key",
    "ALTER TABLE child ADD UNIQUE (parent, n) DEFERRABLE": "is deferrable",
    "ALTER TABLE child ADD EXCLUDE (parent WITH =)": "is an exclusion constraint",
    "ALTER TABLE child ADD CHECK (n > 5) NOT VALID": "the backfill could fail on it",
    "CREATE RULE r AS ON UPDATE TO child DO ALSO NOTIFY x": "would apply to the backfill",
    "CREATE PUBLICATION p FOR TABLE child": "has no key for a replica identity",
    "CREATE PUBLICATION p FOR TABLE child; ALTER TABLE child REPLICA IDENTITY FULL": "has no key",
    "CREATE TABLE t (k int PRIMARY KEY, p int REFERENCES parent) PARTITION BY LIST (k);"
    "CREATE TABLE t0 PARTITION OF t DEFAULT; ALTER TABLE t0 REPLICA IDENTITY NOTHING;"
    "CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root)": "t0 has no key",
    "ALTER TABLE child ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY": "lacks BYPASSRLS",
    "CREATE VIEW v AS SELECT a FROM parent AS p (a, b)": "takes columns by their place",
    "CREATE FUNCTION f() RETURNS SETOF parent LANGUAGE sql AS 'TABLE parent';"
    "CREATE POLICY p ON child USING (parent IN (SELECT id FROM f()))": "by their place",
    "CREATE VIEW v AS SELECT id FROM jsonb_populate_record(NULL::parent, '{}')": "by their place",
    "CREATE VIEW v AS SELECT to_jsonb(ROW(1, 2)::child)": "by their place",
    "CREATE VIEW v AS SELECT id FROM (parent JOIN child USING (n)) AS j": "by their place",
    "CREATE POLICY p ON child USING (n IN (SELECT a FROM parent AS p (a)))": "by their place",
    "REVOKE UPDATE ON child FROM owner": "does not give owner the UPDATE privilege",
    f'{NOTHING} CREATE TRIGGER "{"é" * 31}" BEFORE INSERT ON child FOR EACH ROW '
    "EXECUTE FUNCTION nothing()": "sorts after",
}


@pytest.mark.parametrize("setup", OBSTACLES)
def test_refused_online(family, setup):
    family.run(setup)
    error = family.error(f"SELECT * FROM {call('parent', 'snowflake')}")
    assert error.sqlstate == "0A000"
    assert OBSTACLES[setup] in error.message_detail


def test_a_publication_that_forbids_updates(family):
    if family.server.installation.major < 15:
        pytest.skip("row filters need PostgreSQL 15")
    family.run("CREATE PUBLICATION p FOR TABLE parent WHERE (n > 0)")
    error = family.error(f"SELECT * FROM {call('parent', 'snowflake')}")
    assert "parent cannot be updated. Column used in the publication" in error.message_detail


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("ALTER TABLE child ADD CHECK (parent < other)", "tests more of a key"),
        ("ALTER TABLE child ADD CHECK (parent::text <> n || '.')", "tests more of a key"),
        ("CREATE INDEX ON child (n) WHERE parent IS DISTINCT FROM other", "would compare ULIDs"),
        ("ALTER TABLE child ADD CHECK (parent <> other AND n > 0 OR other IS NULL)", None),
        ("ALTER TABLE child ADD CHECK (num_nonnulls(parent, other) = 1)", None),
    ],
)
def test_a_rule_must_hold_for_any_new_keys(family, rule, reason):
    family.run(f"ALTER TABLE child ADD other int REFERENCES parent; {rule}")
    if reason:
        assert reason in family.error(f"SELECT * FROM {call('parent', REKEYS[-1])}").message_detail
    else:
        run(family, call("parent", REKEYS[-1]))
        assert family.one(LINKED) == 300


@pytest.mark.parametrize("phases", ["'prepare'", "'prepare', 'swap'"])
def test_a_new_owner_is_told_how_to_take_over(family, phases):
    plan, admin = call("parent", "uuidv7"), family.another()
    run(family, plan, f"phase IN ({phases})")
    admin.run("ALTER TABLE parent OWNER TO postgres")
    assert admin.error("SELECT * FROM idgen_online_undo_plan('parent', 'id')").sqlstate == "55000"
    admin.run(admin.error(f"SELECT * FROM {plan}").message_hint.split("run: ")[1])
    run(admin, plan)
    assert admin.one(LINKED) == 300
    assert not any("_idgen_" in line or "NOT VALID" in line for line in schema_of(admin))


def test_the_blocking_plans_obstacles_are_named_too(family):
    family.run("ALTER TABLE parent ADD CHECK (id % 1 = 0), ADD UNIQUE (id) DEFERRABLE")
    detail = family.error(f"SELECT * FROM {call('parent', 'uuidv7')}").message_detail
    assert "relies on the old type" in detail and "is deferrable" in detail


def test_a_role_that_bypasses_row_security_keeps_it_forced(family):
    family.run(
        "ALTER TABLE parent ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
        "CREATE POLICY few ON parent USING (n < 10)"
    )
    admin, plan = family.another(), call("parent", "uuidv7")
    prepare(admin, plan)
    family.run("INSERT INTO child VALUES (200, 200)")
    run(admin, plan)
    assert (admin.one(LINKED), family.one(LINKED)) == (301, 9)


def test_only_an_integer_key_is_moved(db):
    db.run("CREATE TABLE t (id text PRIMARY KEY); CREATE TABLE u (id uuid PRIMARY KEY)")
    error = db.error(f"SELECT * FROM {call('t', 'uuidv7')}")
    assert error.sqlstate == "0A000" and "idgen_migrate" in error.message_hint
    run(db, call("u", "uuidv7"))
    assert db.one("INSERT INTO u DEFAULT VALUES RETURNING idgen_within(id, '(,)')")


def test_stored_keys_must_be_below_the_next_snowflake(db):
    db.run(f"CREATE TABLE t (id bigserial PRIMARY KEY); INSERT INTO t VALUES ({2**63 - 1})")
    assert "would not exceed" in db.error(f"SELECT * FROM {call('t', 'snowflake')}").message_primary


@pytest.mark.parametrize(
    "other", [pytest.param(("ulid", "at"), id="ulid"), ("snowflake",), ("uuidv7", "other")]
)
def test_it_goes_on_only_with_the_same_arguments(family, other):
    family.run("ALTER TABLE parent ADD other date")
    family.run(steps(family, call("parent", "uuidv7", "at"))[0])
    error = family.error(f"SELECT * FROM {call('parent', *other)}")
    assert error.sqlstate == "22023"
    assert "target => 'uuidv7', created_at => 'at'" in error.message_hint


def test_a_table_is_in_one_migration_at_a_time(family):
    family.run("ALTER TABLE child ADD id serial PRIMARY KEY")
    prepare(family, call("parent", "snowflake"))
    for other in (call("child", "snowflake"), "idgen_migrate('parent', 'id', 'snowflake')"):
        detail = family.error(f"SELECT * FROM {other}").message_detail
        assert "child is in an online migration of the key of public.parent" in detail
    run(family, call("parent", "snowflake"))
    run(family, call("child", "snowflake"))
    assert family.one("SELECT count(*) FROM child JOIN parent p ON p.id = parent") == 300


@pytest.mark.parametrize(
    "damage",
    [
        "ALTER TABLE child DROP CONSTRAINT child_parent_fkey",
        "DROP TABLE old_rows_{tag} CASCADE",
    ],
)
def test_damaged_scaffolding_is_never_swapped_in(family, damage):
    plan = call("parent", "uuidv7")
    (swap,) = steps(family, plan, "phase = 'swap'")
    prepare(family, plan)
    tag = tag_of(family)
    family.run(damage.format(tag=tag))
    cause = "looks like a reference" if "fkey" in damage else "has to be undone"
    assert cause in family.error(swap).message_primary
    undo(family, "parent")
    assert "id_old" not in (schema := "".join(schema_of(family))) and tag not in schema
    assert family.one(LINKED) == 300


@pytest.mark.slow
@pytest.mark.parametrize("target", ["snowflake", "uuidv7"])
@pytest.mark.parametrize(
    "loss",
    [
        'DROP TRIGGER "~sync_{tag}" ON child',
        "ALTER TABLE child DISABLE TRIGGER USER",
        "ALTER TABLE child DROP COLUMN parent_{tag} CASCADE",
    ],
)
def test_a_lost_trigger_or_shadow_is_made_again(family, target, loss):
    plan = call("parent", target)
    (swap,) = steps(family, plan, "phase = 'swap'")
    prepare(family, plan)
    family.run(loss.format(tag=tag_of(family)))
    with contextlib.suppress(psycopg.errors.CheckViolation):
        family.run("UPDATE child SET parent = 1, n = 1")
    assert family.error(swap).sqlstate == "55000"
    run(family, plan)
    assert family.one(LINKED) == 300


@pytest.mark.parametrize("target", ["snowflake", "uuidv7"])
def test_a_column_that_is_no_longer_a_reference_loses_its_shadow(family, target):
    family.run("ALTER TABLE child ADD x int DEFAULT 7 REFERENCES parent; CREATE INDEX ON child (x)")
    prepare(family, call("parent", target))
    family.run("ALTER TABLE child DROP CONSTRAINT child_x_fkey")
    run(family, call("parent", target))
    assert family.one(LINKED) == 300 and family.column("SELECT DISTINCT x FROM child") == [7]
    assert not any("_idgen_" in line for line in schema_of(family))


def test_a_view_of_the_new_columns_is_named(family):
    plan = call("parent", "snowflake")
    prepare(family, plan)
    family.run("CREATE VIEW v AS TABLE child")
    assert "view public.v uses column" in family.error(f"SELECT * FROM {plan}").message_primary


def test_undo_spares_a_copy_of_the_table(family):
    prepare(family, call("parent", "snowflake"))
    family.run("CREATE TABLE backup AS TABLE child")
    undo(family, "parent")
    assert [len(family.run(f"TABLE {t}").description) for t in ("child", "backup")] == [2, 3]


def test_there_is_no_undo_after_the_swap(family):
    plan, undo_plan = call("parent", "uuidv7"), "idgen_online_undo_plan('parent', 'id')"
    prepare(family, plan)
    stored = steps(family, undo_plan)
    run(family, plan, "phase = 'swap'")
    assert family.error(f"SELECT * FROM {undo_plan}").sqlstate == "55000"
    assert {family.error(sql).sqlstate for sql in stored} == {"55000"}
    run(family, plan)
    assert steps(family, undo_plan) == []


@pytest.mark.parametrize("arguments", ["'parent', 'none'", "NULL, 'id'", "'parent', NULL"])
def test_undo_needs_a_column(family, arguments):
    assert family.error(f"SELECT * FROM idgen_online_undo_plan({arguments})").sqlstate == "22023"


def test_what_writers_will_feel_is_named(family):
    family.run("ALTER TABLE parent ADD UNIQUE (n); ALTER TABLE child ADD UNIQUE (parent, n)")
    note = family.one(f"SELECT note FROM {call('parent', 'snowflake')} WHERE step = 1")
    assert "updates of public.parent will take a stronger row lock" in note
    assert "until the swap, on public.child_parent_n_key" in note


def test_code_that_counts_on_the_columns_is_named(family):
    family.run(
        "CREATE TABLE history (a bigint, b int);"
        "CREATE FUNCTION keep() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN INSERT INTO history SELECT NEW.*; RETURN NEW; END';"
        "CREATE TRIGGER keep AFTER INSERT ON child FOR EACH ROW EXECUTE FUNCTION keep();"
        "CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS "
        "'BEGIN PERFORM to_jsonb(NEW); RETURN NEW; END';"
        "CREATE TRIGGER log AFTER INSERT ON child FOR EACH ROW EXECUTE FUNCTION log();"
        "CREATE FUNCTION by_place() RETURNS void LANGUAGE sql AS 'INSERT INTO child VALUES (1, 1)';"
        "CREATE FUNCTION copy() RETURNS void LANGUAGE sql AS "
        "'INSERT INTO history SELECT * FROM child';"
        "CREATE FUNCTION by_name() RETURNS bigint LANGUAGE sql AS "
        "'INSERT INTO child (n) VALUES (1); SELECT count(*) FROM child';"
        "CREATE MATERIALIZED VIEW ids AS SELECT id FROM parent"
    )
    note = family.one(f"SELECT note FROM {call('parent', 'snowflake')} WHERE step = 1")
    named = [n.split()[1] for n in family.notices if "number or order of the columns" in n]
    assert named == ["public.by_place()", "public.copy()", "public.keep()", "public.log()"]
    assert "public.keep() may rely" in note and "view public.ids will be empty" in note
