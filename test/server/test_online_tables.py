"""Partitioned tables and child tables move online, and end as the blocking plan leaves them."""

import psycopg
import pytest
from installing import INSTALL
from online import call, call_with, in_any_column_order, is_wait, prepare, run, steps
from specs import migrate, spec
from support import schema_of

FIRED = """
    CREATE TABLE fired (n int);
    CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO fired VALUES (NEW.n); RETURN NEW; END';
"""
PLAIN = "CREATE TABLE p (id serial PRIMARY KEY, d int, n int, UNIQUE (id, d));"
PARTITIONED = """
    CREATE TABLE p (id int GENERATED ALWAYS AS IDENTITY, d int, n int, PRIMARY KEY (id, d))
        PARTITION BY LIST (d);
    CREATE TABLE p0 PARTITION OF p FOR VALUES IN (0);
    CREATE TABLE p1 PARTITION OF p DEFAULT;
"""
PLAIN_CHILD = "CREATE TABLE c (p int, d int, n int, FOREIGN KEY (p, d) REFERENCES p (id, d));"
PARTITIONED_CHILD = """
    CREATE TABLE c (p int NOT NULL CHECK (p > 0), d int, n int) PARTITION BY LIST (d);
    CREATE TABLE c0 (n int, gone int, d int, p int NOT NULL CONSTRAINT c_p_check CHECK (p > 0),
        CONSTRAINT own_name FOREIGN KEY (p, d) REFERENCES p (id, d) ON DELETE CASCADE);
    ALTER TABLE c0 DROP gone;
    CREATE INDEX own_index ON c0 (p) WITH (fillfactor = 70);
    ALTER TABLE c ATTACH PARTITION c0 FOR VALUES IN (0);
    CREATE TABLE c1 PARTITION OF c FOR VALUES IN (1) PARTITION BY HASH (n);
    CREATE TABLE c10 PARTITION OF c1 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE c11 PARTITION OF c1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    CREATE TABLE c9 PARTITION OF c FOR VALUES IN (9) PARTITION BY HASH (n);
    ALTER TABLE c ADD CONSTRAINT link FOREIGN KEY (p, d) REFERENCES p (id, d) ON DELETE CASCADE,
        ADD UNIQUE (p, d, n);
    CREATE INDEX by_p ON c (p);
    CREATE INDEX ON c (n) WHERE p IS NOT NULL;
    CREATE INDEX ON c11 (n, p);
    COMMENT ON CONSTRAINT link ON c IS 'a'; COMMENT ON CONSTRAINT link ON c1 IS 'b';
    COMMENT ON CONSTRAINT c_p_check ON c10 IS 'c'; COMMENT ON INDEX by_p IS 'd';
    COMMENT ON COLUMN c10.p IS 'e'; GRANT SELECT (p) ON c, c11 TO reader;
    CREATE TRIGGER fire AFTER UPDATE ON c FOR EACH ROW EXECUTE FUNCTION fire();
    CREATE TRIGGER "~z" BEFORE UPDATE ON c10 FOR EACH ROW EXECUTE FUNCTION fire();
    CREATE VIEW v AS SELECT c.p, c.n FROM c JOIN c0 USING (p);
"""
SHAPES = {
    "partitioned key": PARTITIONED + PLAIN_CHILD,
    "partitioned reference": PLAIN + PARTITIONED_CHILD,
    "both": PARTITIONED + PARTITIONED_CHILD,
    "own parent": PARTITIONED + PLAIN_CHILD + "ALTER TABLE p ADD up int, "
    "ADD FOREIGN KEY (up, d) REFERENCES p (id, d)",
    "no partitions": PLAIN + PLAIN_CHILD + "CREATE TABLE e (p int REFERENCES p, d int, "
    "UNIQUE (p, d)) PARTITION BY LIST (d)",
    "children": PLAIN
    + PLAIN_CHILD
    + """
        ALTER TABLE c ALTER p SET NOT NULL, ADD CHECK (p > 0);
        CREATE TABLE heir (p int DEFAULT NULL, other int REFERENCES p, UNIQUE (p)) INHERITS (c);
        CREATE TABLE late () INHERITS (heir);
        CREATE TABLE kin (UNIQUE (id)) INHERITS (p);
        CREATE TRIGGER fire AFTER UPDATE ON late FOR EACH ROW EXECUTE FUNCTION fire()
    """,
}
ROWS = """
    WITH new AS (INSERT INTO p (d, n) SELECT n % 2, n FROM generate_series({}, {}) n RETURNING *)
    INSERT INTO {} (p, d, n) SELECT id, d, n FROM new
"""
LINKED = "SELECT count(*) FROM c JOIN p ON (p.id, p.n) = (c.p, c.n)"
FOREIGN_KEY_TRIGGERS = (
    "SELECT tgrelid::regclass::text, tgfoid::regproc::text FROM pg_trigger ORDER BY 1, 2"
)
KEY = {target: spec(target, "p.id") for target in ("bigint", "uuidv7", "ulid")}


def build(new_database, shape):
    db = new_database("owner")
    db.run(f"{INSTALL} {FIRED} {SHAPES[shape]}; {ROWS.format(1, 50, 'c')}")
    if shape == "children":
        db.run(f"{ROWS.format(51, 60, 'late')}; INSERT INTO kin (n) VALUES (0)")
    return db


@pytest.mark.parametrize(
    "shape, target",
    [
        *(pytest.param(shape, "bigint", marks=pytest.mark.slow) for shape in SHAPES),
        pytest.param("both", "ulid", marks=pytest.mark.every_version),
        pytest.param("children", "ulid", marks=pytest.mark.slow),
    ],
)
def test_it_ends_as_the_blocking_plan_does(new_database, shape, target):
    db, blocking = build(new_database, shape), build(new_database, shape)
    plan, before, rows = call_with(KEY[target]), schema_of(db), db.one(LINKED)
    prepare(db, plan)
    run(db, call_with(KEY[target], "undo"))
    assert schema_of(db) == before

    db.run("SET client_min_messages = debug1")
    planned = db.rows(f"SELECT sql, phase, lock FROM {plan} ORDER BY step")
    for n, (sql, phase, lock) in enumerate(planned, 100):
        db.notices.clear()
        db.run(sql)
        if lock == "ACCESS EXCLUSIVE":
            work = ("verifying", "rewriting", "validating", "building index")
            assert [
                n for n in db.notices if n.startswith(work) and "pg_toast" not in n
            ] == [], phase
        db.run(ROWS.format(n, n, "late" if shape == "children" and n % 2 else "c"))
    assert db.one(LINKED) == rows + len(planned) and db.rows("TABLE fired") == []
    assert steps(db, plan) == []
    migrate(blocking, KEY[target])
    assert db.rows(FOREIGN_KEY_TRIGGERS) == blocking.rows(FOREIGN_KEY_TRIGGERS)
    assert in_any_column_order(schema_of(db)) == in_any_column_order(schema_of(blocking))


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["both", "children"])
def test_each_plan_is_the_rest_of_the_one_before(new_database, shape):
    db, plan = build(new_database, shape), call_with(KEY["uuidv7"])
    remaining = [sql for sql in steps(db, plan) if not is_wait(sql)]
    while remaining:
        db.run(remaining.pop(0))
        assert [sql for sql in steps(db, plan) if not is_wait(sql)] == remaining


@pytest.mark.slow
@pytest.mark.parametrize("target", ["bigint", "uuidv7"])
def test_partitions_come_and_go_meanwhile(new_database, target):
    db, plan = build(new_database, "partitioned reference"), call_with(KEY[target])
    swap = steps(db, plan, "phase = 'swap'")[0]
    prepare(db, plan)
    db.run(
        "CREATE TABLE c2 PARTITION OF c FOR VALUES IN (2);"
        "CREATE TABLE c3 (LIKE c0 INCLUDING ALL); ALTER TABLE c ATTACH PARTITION c3 DEFAULT;"
        "INSERT INTO p (d, n) VALUES (2, 102), (3, 103), (2, 99);"
        "INSERT INTO c (p, d, n) SELECT id, d, n FROM p WHERE n > 100;"
        "UPDATE c SET (p, d, n) = (SELECT id, d, n FROM p WHERE n = 99) WHERE n = 2;"
        "ALTER TABLE c1 DETACH PARTITION c11; DROP TABLE c10"
    )
    # A copy of a shadow index whose name does not tell.
    db.run(db.error(f"SELECT * FROM {plan}").message_hint.split("run: ")[1])
    detached = LINKED.replace("FROM c", "FROM c11 AS c")
    rows = db.one(LINKED), db.one(detached)
    assert db.error(swap).sqlstate in ("55000", "42P01")
    run(db, plan, "phase <> 'finish'")
    db.run("CREATE TABLE c4 PARTITION OF c FOR VALUES IN (4)")
    run(db, plan)
    assert (db.one(LINKED), db.one(detached)) == rows and min(rows) > 0
    assert db.error("INSERT INTO c (p, d) SELECT id, 4 FROM p").sqlstate == "23503"
    assert not any("_idgen_" in line or "NOT VALID" in line for line in schema_of(db))


@pytest.mark.slow
@pytest.mark.parametrize("end", ["undo", "migration"])
def test_a_retired_partition_loses_its_shadows(new_database, end):
    db = build(new_database, "partitioned reference")
    prepare(db, call_with(KEY["uuidv7"]))
    db.run("ALTER TABLE c1 DETACH PARTITION c11; ALTER TABLE c11 DROP CONSTRAINT link")
    run(db, call_with({**KEY["uuidv7"], "ignore": ["c11.p"]}, end))
    assert db.one("INSERT INTO c11 VALUES (1, 2, 3) RETURNING *") == (1, 2, 3)


def test_a_table_that_is_renamed_after_the_swap_keeps_its_foreign_key(new_database):
    db, plan = build(new_database, "partitioned reference"), call_with(KEY["uuidv7"])
    run(db, plan, "phase <> 'finish'")
    db.run("ALTER TABLE c RENAME TO events")
    run(db, plan)
    db.run("CREATE TABLE c4 PARTITION OF events FOR VALUES IN (4)")
    assert db.error("INSERT INTO events (p, d) SELECT id, 4 FROM p").sqlstate == "23503"


@pytest.mark.every_version
@pytest.mark.parametrize("shape, table", [("children", "c"), ("partitioned reference", "c10")])
def test_a_table_that_is_renamed_after_the_swap_is_validated(new_database, shape, table):
    db = build(new_database, shape)
    run(db, call("p", "uuidv7"), "phase <> 'finish'")
    db.run(f"ALTER TABLE {table} RENAME TO events")
    run(db, call("p", "uuidv7"))
    assert db.column("SELECT conname FROM pg_constraint WHERE NOT convalidated") == []


def test_a_namesake_of_a_dropped_tables_constraint_stays_not_valid(family):
    family.run(
        "CREATE TABLE other AS SELECT 7777 AS parent; ALTER TABLE other ADD CONSTRAINT "
        "child_parent_fkey FOREIGN KEY (parent) REFERENCES parent NOT VALID"
    )
    run(family, call("parent", "bigint"), "phase <> 'finish'")
    family.run("DROP TABLE child")
    run(family, call("parent", "bigint"))
    assert family.column("SELECT convalidated FROM pg_constraint WHERE contype = 'f'") == [False]


@pytest.mark.every_version
def test_a_partition_that_is_made_after_the_swap_keeps_no_orphan(new_database):
    """Before PostgreSQL 18 it takes the row, and then the finish phase fails."""
    db = build(new_database, "partitioned reference")
    run(db, call("p", "bigint"), "phase <> 'finish'")
    db.run("CREATE TABLE c2 PARTITION OF c FOR VALUES IN (2)")
    with pytest.raises(psycopg.errors.ForeignKeyViolation):
        db.run("INSERT INTO c (p, d) VALUES (7777, 2)")
        run(db, call("p", "bigint"))
    db.run("DELETE FROM c2")
    run(db, call("p", "bigint"))
    assert db.error("INSERT INTO c (p, d) VALUES (7777, 2)").sqlstate == "23503"


def test_a_child_that_is_made_meanwhile(new_database):
    db, plan = build(new_database, "children"), call("p", "uuidv7")
    prepare(db, plan)
    db.run(f"CREATE TABLE newest () INHERITS (c); {ROWS.format(61, 70, 'newest')}")
    db.run("CREATE TABLE own (PRIMARY KEY (id)) INHERITS (p); INSERT INTO own (n) VALUES (71)")
    run(db, plan)
    assert db.one(LINKED) == 70
    assert db.one("SELECT n FROM p ORDER BY id DESC LIMIT 1") == 71


def test_a_partitioned_reference_that_is_wide_already(family):
    family.run(
        "CREATE TABLE t (p bigint REFERENCES parent) PARTITION BY HASH (p);"
        "CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0)"
    )
    for sql in steps(family, call("parent", "bigint")):
        family.run(sql)
        assert family.error("INSERT INTO t VALUES (0)").sqlstate == "23503"
    assert "parent" in family.one(
        "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 't'::regclass"
    )
