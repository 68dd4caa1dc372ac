"""What a migration cannot carry over, it refuses before any step, by name."""

import pytest
from installing import REKEYS

TABLES = """
    CREATE TABLE p (id serial PRIMARY KEY, name text);
    CREATE TABLE c (p int REFERENCES p, n int);
    CREATE VIEW v AS SELECT id FROM p;
"""
TRIGGER = "EXECUTE FUNCTION suppress_redundant_updates_trigger()"

# Each makes an object called "culprit".
ALWAYS = [
    "CREATE POLICY culprit ON p FOR INSERT WITH CHECK (chr(id) > '')",
    f"CREATE TRIGGER culprit BEFORE UPDATE ON c FOR EACH ROW WHEN (chr(new.p) > '') {TRIGGER}",
    "CREATE MATERIALIZED VIEW culprit AS SELECT chr(id) FROM v",
    "CREATE MATERIALIZED VIEW m AS TABLE v; CREATE INDEX culprit ON m (chr(id))",
    "CREATE MATERIALIZED VIEW m AS TABLE v;"
    "CREATE INDEX culprit ON m USING brin (id int4_bloom_ops)",
    "CREATE RULE culprit AS ON DELETE TO p DO ALSO DELETE FROM c WHERE c.p = old.id",
    "CREATE FUNCTION culprit() RETURNS int RETURN (SELECT max(id) FROM p)",
    "CREATE FUNCTION culprit() RETURNS SETOF v BEGIN ATOMIC TABLE v; END",
    "CREATE TABLE o (p int); CREATE TABLE culprit () INHERITS (c, o)",
    "CREATE TABLE culprit (whole p)",
    "CREATE TABLE o (p int REFERENCES p) PARTITION BY HASH (p);"
    "ALTER TABLE o ADD CONSTRAINT culprit CHECK (p IS NOT NULL) NOT VALID",
    "CREATE TABLE o (p int REFERENCES p, n int) PARTITION BY LIST (n);"
    "CREATE TABLE o1 PARTITION OF o DEFAULT; CREATE INDEX culprit ON ONLY o (p)",
    "ALTER TABLE p ADD culprit int GENERATED ALWAYS AS (id + 1) STORED",
    "CREATE INDEX culprit ON p USING brin (id int4_bloom_ops)",
    "CREATE STATISTICS culprit ON (chr(id)), name FROM p",
    "CREATE VIEW culprit AS SELECT chr(id) FROM v",
    "CREATE DOMAIN d AS int DEFAULT 1; CREATE TABLE o (culprit d REFERENCES p)",
    "CREATE TABLE culprit (p int REFERENCES p) PARTITION BY RANGE ((p + 1))",
]
WHEN_REKEYING = [
    "CREATE PUBLICATION culprit FOR TABLE c",
    "CREATE PUBLICATION culprit FOR ALL TABLES",
    "CREATE POLICY culprit ON p USING (id = current_setting('app.user')::int)",
    "CREATE TABLE o (n int); CREATE POLICY culprit ON o USING (n IN (SELECT id FROM v))",
    "CREATE POLICY culprit ON c USING (EXISTS (SELECT FROM p WHERE id = n))",
    f"CREATE TRIGGER culprit BEFORE UPDATE ON c FOR EACH ROW WHEN (new.p > old.n) {TRIGGER}",
    "CREATE TABLE o (p int REFERENCES p, n int) PARTITION BY LIST (n);"
    "CREATE TABLE o1 PARTITION OF o DEFAULT PARTITION BY HASH (p);"
    "CREATE RULE culprit AS ON DELETE TO o DO ALSO NOTIFY gone",
    "ALTER TABLE p ADD CONSTRAINT culprit CHECK (id > 1)",
    "CREATE INDEX culprit ON p ((id % 10))",
    "CREATE INDEX culprit ON c (n) WHERE p > 100",
    "CREATE VIEW culprit AS SELECT sum(id) FROM v",
    "CREATE VIEW a AS SELECT id, name FROM p GROUP BY id;"
    "CREATE VIEW culprit AS SELECT sum(id) FROM v",
    "CREATE SCHEMA old; CREATE TABLE old.p (id int REFERENCES p);"
    "CREATE VIEW culprit AS SELECT sum(id) FROM old.p",
    "CREATE VIEW culprit AS SELECT name FROM p JOIN c ON c.n < p.id",
    "ALTER TABLE c ADD culprit int DEFAULT 1 REFERENCES p",
    "CREATE TABLE o AS SELECT 404 AS culprit;"
    "ALTER TABLE o ADD FOREIGN KEY (culprit) REFERENCES p NOT VALID",
    "CREATE TABLE o (p int, n int) PARTITION BY LIST (n);"
    "CREATE TABLE o1 PARTITION OF o (FOREIGN KEY (p) REFERENCES p) FOR VALUES IN (1);"
    "CREATE TABLE culprit PARTITION OF o DEFAULT; INSERT INTO o VALUES (404, 2)",
    "ALTER TABLE p ADD UNIQUE (id, name); CREATE TABLE culprit AS SELECT 404 AS p, NULL AS name;"
    "ALTER TABLE culprit ADD FOREIGN KEY (p, name) REFERENCES p (id, name)",
    "CREATE TABLE o (id int PRIMARY KEY);"
    "ALTER TABLE c ADD CONSTRAINT culprit FOREIGN KEY (p) REFERENCES o",
]


def plan(target, table="p", column="id"):
    return f"SELECT * FROM idgen_migration_plan('{table}', '{column}', '{target}')"


@pytest.mark.parametrize("obstacle", ALWAYS + WHEN_REKEYING)
def test_obstacle(db, obstacle):
    db.run(TABLES)
    (db.another() if "FOR ALL TABLES" in obstacle else db).run(obstacle)
    for target in [*REKEYS, "snowflake"]:
        if target == "snowflake" and obstacle in WHEN_REKEYING:
            db.run(";".join(row[1] for row in db.rows(plan(target))))
            continue
        error = db.error(plan(target))
        assert error.sqlstate == "0A000"
        assert "culprit" in error.message_primary


def test_every_obstacle_is_listed_once(db):
    db.run(TABLES + "ALTER TABLE p ADD CONSTRAINT small CHECK (id < 1000000)")
    db.run("ALTER TABLE c ADD CONSTRAINT tiny CHECK (p < 1000)")
    message = db.error(plan("snowflake")).message_primary
    assert "constraint small" in message and "constraint tiny" in message

    db.run("CREATE POLICY one ON p USING (chr(id) > '')")
    db.run("CREATE MATERIALIZED VIEW two AS SELECT chr(p) FROM c")
    names = ["policy one", "materialized view public.two", "constraint small", "constraint tiny"]
    for target in ("snowflake", "uuidv7"):
        detail = db.error(plan(target)).message_detail
        assert [detail.count(name) for name in names] == [1] * 4


def test_the_hint_lists_the_types_that_a_target_takes(db):
    db.run(TABLES)
    hint = db.error(plan("snowflake", column="name")).message_hint
    assert hint.endswith("types: bigint, smallint, integer.")


def test_a_key_that_is_a_foreign_key_points_to_the_end_of_its_chain(db):
    db.run(
        TABLES + "CREATE TABLE a (p int PRIMARY KEY REFERENCES p);"
        "CREATE TABLE b (id int PRIMARY KEY REFERENCES a)"
    )
    assert db.error(plan("uuidv7", "b")).message_hint.startswith("Migrate column id of public.p,")
    db.run("ALTER TABLE p ADD FOREIGN KEY (id) REFERENCES b")
    assert "references" in db.error(plan("uuidv7", "b")).message_primary


@pytest.mark.parametrize("type", ["regclass", "text"])
def test_a_default_that_reads_the_identitys_sequence(db, type):
    db.run("CREATE TABLE p (id bigint GENERATED ALWAYS AS IDENTITY)")
    db.run(f"CREATE TABLE c (culprit bigint DEFAULT currval('p_id_seq'::{type}))")
    assert "culprit" in db.error(plan("snowflake")).message_primary


@pytest.mark.needs_superuser
def test_missing_privileges(db):
    db.run("CREATE TABLE theirs (id int PRIMARY KEY); GRANT REFERENCES ON theirs TO owner")
    owner = db.another("owner")
    owner.run(
        TABLES
        + "CREATE TABLE o (p int REFERENCES p, t int REFERENCES theirs) PARTITION BY LIST (t);"
        f"CREATE TRIGGER same BEFORE UPDATE OF p ON c FOR EACH ROW {TRIGGER}"
    )
    db.run("CREATE SCHEMA auth; CREATE FUNCTION auth.uid() RETURNS bool RETURN true")
    db.run("CREATE POLICY mine ON p USING (id IS NULL OR auth.uid())")
    db.run("REVOKE EXECUTE ON FUNCTION suppress_redundant_updates_trigger FROM PUBLIC")
    db.run(
        f"REVOKE ALL ON theirs FROM owner; REVOKE TEMP ON DATABASE {db.database} FROM owner, PUBLIC"
    )
    detail = owner.error(plan("uuidv7")).message_detail
    assert "REFERENCES privilege on public.theirs" in detail and "temporary tables" in detail
    assert "trigger same on table public.c needs the EXECUTE privilege" in detail
    assert "policy mine on table public.p needs the USAGE privilege on schema auth" in detail


@pytest.mark.needs_superuser
def test_objects_of_other_owners(db):
    owner = db.another("owner")
    owner.run(TABLES)
    db.run("CREATE VIEW culprit AS TABLE v")
    assert "culprit belongs to postgres" in owner.error(plan("snowflake")).message_primary
    # A superuser can, and the view goes back to its owner.
    db.run(";".join(row[1] for row in db.rows(plan("snowflake"))))
    assert db.one("SELECT viewowner FROM pg_views WHERE viewname = 'v'") == "owner"


@pytest.mark.parametrize(
    "setup, call, words",
    [
        ("", plan("uuidv4"), "unknown target"),
        ("", plan("uuidv7", column="x; DROP"), 'no column "x; DROP"'),
        ("", plan("uuidv7", table="v"), "not a table"),
        ("", plan("uuidv7", table="c", column="p"), "references public.p"),
        ("", plan("snowflake", column="name"), "of type text"),
        ("", "SELECT * FROM idgen_migration_plan('p', 'id', 'uuidv7', 'name')", "timestamptz"),
        ("", "SELECT * FROM idgen_migration_plan('p', 'id', NULL)", "NULL"),
        ("", "SELECT * FROM idgen_migration_plan('p', 'id', 'uuidv7', NULL, 'x')", "layout"),
        (
            "CREATE TABLE t (id bigint); INSERT INTO t VALUES (9000000000000000000)",
            plan("snowflake", "t"),
            "would not exceed 9000000000000000000",
        ),
        (
            "CREATE TABLE t (id bigserial) PARTITION BY RANGE (id);"
            "CREATE TABLE t0 PARTITION OF t FOR VALUES FROM (0) TO (1000000)",
            plan("snowflake", "t"),
            "no partition of public.t",
        ),
        (
            "CREATE TABLE t (id int) PARTITION BY LIST (id);"
            "CREATE TABLE t0 PARTITION OF t DEFAULT",
            plan("snowflake", "t0"),
            "is a partition",
        ),
        (
            "CREATE TABLE o (p int REFERENCES p) PARTITION BY RANGE (p);"
            "CREATE TABLE o1 PARTITION OF o FOR VALUES FROM (0) TO (1000000)",
            plan("snowflake"),
            "no partition of public.o",
        ),
        (
            "ALTER TABLE c ADD CONSTRAINT small CHECK (p < 1000000)",
            plan("snowflake"),
            "constraint small on table public.c would reject",
        ),
        (
            "ALTER TABLE p ADD CONSTRAINT elsewhere CHECK (id::bigint >> 12 & 1023 = 7)",
            plan("snowflake"),
            "constraint elsewhere on table public.p would reject",
        ),
        ("CREATE INDEX i ON p ((id::smallint))", plan("snowflake"), "index public.i would reject"),
        (
            "CREATE DOMAIN d AS bigint CHECK (VALUE < 9); CREATE TABLE o (p d REFERENCES p)",
            plan("snowflake"),
            "domain public.d would reject",
        ),
        (
            "CREATE TABLE t (id text); INSERT INTO t VALUES ('order-17')",
            plan("ulid", "t"),
            'type ulid: "order-17"',
        ),
        ("CREATE TABLE t AS SELECT 'order-17' AS id", plan("uuidv7", "t"), 'uuid: "order-17"'),
        ("CREATE TABLE t AS SELECT 'short'::bytea AS id", plan("ulid", "t"), "input length"),
        (
            "CREATE TABLE t AS SELECT unnest(ARRAY[id, lower(id)]) AS id "
            "FROM CAST('01ARZ3NDEKTSV4RRFFQ69G5FAV' AS text) AS id",
            plan("ulid", "t"),
            "two spellings",
        ),
    ],
)
def test_bad_request(db, setup, call, words):
    db.run(TABLES + setup)
    error = db.error(call)
    assert error.sqlstate in ("22023", "22P02", "22P03")
    assert words in error.message_primary


@pytest.mark.parametrize("planner", ["migration_plan", "migrate", "online_migration_plan"])
@pytest.mark.parametrize(
    "type, arguments",
    [
        ("serial", "'snowflake', created_at => 'at'"),
        ("uuid", "'uuidv7', created_at => 'at'"),
        ("uuid", "'ulid', created_at => 'at'"),
        ("serial", "'uuidv7', layout => 'js53'"),
    ],
)
def test_an_argument_that_would_have_no_effect(db, planner, type, arguments):
    db.run(f"CREATE TABLE t (id {type} PRIMARY KEY, at timestamptz)")
    error = db.error(f"SELECT * FROM idgen_{planner}('t', 'id', {arguments})")
    assert error.sqlstate == "22023"
    assert error.message_primary.startswith(f"{arguments.split()[1]} would have no effect")


@pytest.mark.parametrize("forced", [False, True])
@pytest.mark.parametrize(
    "key",
    ["gen_random_uuid()", "gen_random_uuid()::text", "idgen_uuidv5(idgen_uuid_nil(), n::text)"],
)
def test_random_uuids_do_not_become_ulids(db, key, forced):
    owner = db.another("owner")
    owner.run(f"CREATE TABLE t AS SELECT {key} AS id FROM generate_series(1, 20) AS n")
    if forced:
        owner.run("ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY")
    error = owner.error("SELECT idgen_migrate('t', 'id', 'ulid')")
    assert error.sqlstate == "0A000" and "do not begin with a time" in error.message_primary
    assert owner.rows("SELECT idgen_migrate('t', 'id', 'uuidv7')")


def test_ulids_that_look_like_uuids_do(db):
    """One ULID in 64 has the bits of version 4."""
    db.run(
        "CREATE TABLE t AS SELECT idgen_ulid_at(now())::uuid AS id FROM generate_series(1, 2000)"
    )
    db.run("INSERT INTO t VALUES (idgen_ulid_max('infinity')), (idgen_uuidv7_at('2200-01-01Z'))")
    assert db.rows("SELECT idgen_migrate('t', 'id', 'ulid')")
