"""The views, indexes, checks, functions and identities that a migration has to write anew."""

import pytest
from installing import INSTALL, REKEYS
from online import call, run
from specs import type_of
from support import SPY, run_plan, schema_of

pytestmark = pytest.mark.every_version

WAYS = [("blocking", "uuidv7"), ("online", "ulid")]
TYPES = {"uuidv7": "uuid", "ulid": "ulid", "bigint": "bigint", "snowflake": "bigint"}
TREE = """
    CREATE TABLE t (id serial PRIMARY KEY, parent int REFERENCES t, name text, n int);
    INSERT INTO t (parent, name, n) VALUES (NULL, 'a', 1), (1, 'b', 2), (1, 'c', 3);
"""


@pytest.fixture
def owner(new_database):
    db = new_database("owner")
    db.run(INSTALL + TREE)
    return db


def migrate(db, way, target, table="t"):
    if way == "online":
        run(db, call(table, target))
    else:
        db.run(f"SELECT idgen_migrate('{table}', 'id', '{target}')")


def refusal(db, target="uuidv7", planner="migration_plan", table="t"):
    return db.error(f"SELECT * FROM idgen_{planner}('{table}', 'id', '{target}')")


# In each, the columns k and l hold keys, and x and y do not.
NULLS = [
    "SELECT id AS k, NULL::int AS x FROM t UNION ALL SELECT NULL, NULL",
    "SELECT CASE WHEN n > 1 THEN id END AS k, CASE WHEN n > 1 THEN n END AS x, NULL::int AS y, "
    "'NULL::integer' AS \"NULL::integer\" FROM t",
    "SELECT NULL::int AS k, NULL::int AS l, NULL::int AS x, NULL::bigint AS y "
    "UNION ALL SELECT NULL, NULL, NULL, NULL UNION ALL SELECT id, parent, n, NULL FROM t",
    "SELECT n AS x FROM t WHERE id IN (SELECT parent FROM t UNION SELECT NULL)",
    "SELECT k, x FROM (SELECT NULL::int AS k, NULL::int AS x) AS s UNION SELECT id, n FROM t",
    "WITH RECURSIVE r AS (SELECT id AS k, NULL::int AS l, NULL::int AS x FROM t UNION ALL "
    "SELECT id, k, n FROM r JOIN t ON parent = k) TABLE r",
    "SELECT k, NULL::int AS x FROM v0 UNION ALL SELECT NULL, 1",
    "SELECT ARRAY[id] AS ids, NULL::int[] AS xs FROM t UNION ALL SELECT NULL, NULL",
]


@pytest.mark.parametrize("way, target", WAYS)
def test_only_the_nulls_beside_a_key_change_type(owner, way, target):
    def views():
        return [
            (
                owner.one(f"SELECT count(*) FROM v{n}"),
                {c.name: type_of(owner, f"v{n}", c.name) for c in columns},
            )
            for n in range(len(NULLS))
            for columns in [owner.run(f"TABLE v{n}").description]
        ]

    for n, query in enumerate(NULLS):
        owner.run(f"CREATE VIEW v{n} AS {query}")
    new = {"k": TYPES[target], "l": TYPES[target], "ids": TYPES[target] + "[]"}
    expected = [(rows, {c: new.get(c, types[c]) for c in types}) for rows, types in views()]
    migrate(owner, way, target)
    assert views() == expected
    assert owner.column('SELECT DISTINCT "NULL::integer" FROM v1') == ["NULL::integer"]


def test_a_view_that_needs_more_than_its_nulls_is_refused(owner):
    owner.run("CREATE VIEW culprit AS SELECT id FROM t UNION SELECT NULL UNION SELECT 0")
    assert "culprit relies on the old type" in refusal(owner).message_primary


def definitions(db):
    """Each index and check, by name, with all that it has to keep."""
    return db.rows(
        """
        SELECT relname, indisunique, indisvalid, indisclustered, relispartition, reloptions,
               obj_description(oid, 'pg_class')
        FROM pg_index JOIN pg_class ON oid = indexrelid WHERE relnamespace = 'public'::regnamespace
        UNION ALL
        SELECT conrelid::regclass || conname, conislocal, convalidated, connoinherit,
               coninhcount > 0, NULL, obj_description(oid, 'pg_constraint')
        FROM pg_constraint WHERE contype = 'c' AND connamespace = 'public'::regnamespace
        ORDER BY 1"""
    )


@pytest.mark.parametrize("way", ["blocking", "online"])
@pytest.mark.parametrize("target", ["uuidv7", "ulid"])
def test_a_constant_for_no_key_becomes_nil(owner, way, target):
    owner.run(
        """
        CREATE UNIQUE INDEX siblings ON t (coalesce(parent, 0), name) WITH (fillfactor = 70);
        CREATE UNIQUE INDEX numbers ON t (n) WHERE parent > 0 AND n > 0 AND name <> '(id > 0)';
        ALTER TABLE t ADD CONSTRAINT positive CHECK (id > 0), CLUSTER ON siblings;
        COMMENT ON INDEX siblings IS 'one each'; COMMENT ON CONSTRAINT positive ON t IS 'real';
        CREATE TABLE c ("A b" smallint REFERENCES t CHECK (0 <> "A b"), big bigint REFERENCES t);
        CREATE UNIQUE INDEX ON c (coalesce("A b", -1), coalesce(big, -1)) WHERE big >= 0;
        CREATE INDEX ON c (coalesce(big, 0))"""
    )
    before = definitions(owner)
    migrate(owner, way, target)
    assert definitions(owner) == before
    assert any("unique index public.siblings will have the nil" in n for n in owner.notices)

    nil = f"'{'0' * (26 if target == 'ulid' else 32)}'"
    root = "INSERT INTO t (name) VALUES ('a')"
    assert owner.error(root).constraint_name == "siblings"
    owner.run(f"{root} ON CONFLICT (coalesce(parent, {nil}), name) DO NOTHING")
    owner.run("INSERT INTO t (name, n) VALUES ('b', 2)")
    twin = "INSERT INTO t (parent, name, n) SELECT id, 'd', 2 FROM t WHERE name = 'c'"
    assert owner.error(twin).constraint_name == "numbers"
    assert owner.error(f"INSERT INTO t (id) VALUES ({nil})").constraint_name == "positive"


FAMILIES = """
    CREATE TABLE l (p int REFERENCES t CHECK (p > {0}), n int) PARTITION BY LIST (n);
    CREATE TABLE l1 PARTITION OF l DEFAULT PARTITION BY HASH (p);
    CREATE TABLE l2 PARTITION OF l1 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    CREATE INDEX ON l (coalesce(p, {0})); ALTER INDEX l2_coalesce_idx RENAME TO own;
    CREATE TABLE a (p int REFERENCES t CONSTRAINT known CHECK (p > {0}));
    CREATE TABLE b () INHERITS (a); COMMENT ON CONSTRAINT known ON b IS 'inherited';
    CREATE TABLE c (CONSTRAINT known CHECK (p > {0})) INHERITS (b);
    INSERT INTO l VALUES (3, 1); INSERT INTO c VALUES (3);
"""


def test_nil_in_partitions_and_child_tables(owner):
    owner.run(FAMILIES.format(0))
    before = definitions(owner)
    migrate(owner, "blocking", REKEYS[-1])
    assert definitions(owner) == before
    assert owner.one("SELECT name FROM t JOIN l ON l.p = id JOIN a ON a.p = id") == "c"


CULPRIT = "CREATE UNIQUE INDEX culprit ON t (coalesce(parent, 0), name);"
EXCLUSION = "ALTER TABLE t ADD EXCLUDE (coalesce(parent, 0) WITH =, name WITH =)"


@pytest.mark.parametrize(
    "setup, way, target",
    [
        (CULPRIT + "INSERT INTO t (id) VALUES (0)", "blocking", "uuidv7"),
        (CULPRIT + "INSERT INTO t (id) VALUES (-5)", "online", "uuidv7"),
        (
            CULPRIT + "ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY",
            "blocking",
            "uuidv7",
        ),
        ("ALTER TABLE t ADD CHECK (coalesce(parent, 0) <> coalesce(id, -1))", "blocking", "ulid"),
        (FAMILIES.format(1) + EXCLUSION, "blocking", "uuidv7"),
        (
            "ALTER TABLE t ADD CHECK (id < 9); CREATE INDEX ON t ((id::smallint))",
            "blocking",
            "snowflake",
        ),
        ("ALTER TABLE t ADD CHECK (parent < id), ADD UNIQUE (id, n) DEFERRABLE", "online", "ulid"),
    ],
)
def test_the_hint_drops_the_indexes_and_checks_that_are_refused(owner, setup, way, target):
    owner.run(setup)
    planner = "online_migration_plan" if way == "online" else "migration_plan"
    owner.run(refusal(owner, target, planner).message_hint.split("run: ")[1])
    migrate(owner, way, target)
    assert type_of(owner, "t", "parent") == TYPES[target]


def test_the_hint_drops_no_primary_key(owner):
    owner.run("CREATE TABLE p (id serial PRIMARY KEY DEFERRABLE)")
    assert "DROP" not in refusal(owner, "ulid", "online_migration_plan", "p").message_hint


VIEW = """
    CREATE VIEW v AS SELECT id, name, n FROM t;
    CREATE FUNCTION above(lowest int DEFAULT 0) RETURNS SETOF v LANGUAGE sql STABLE
        AS 'SELECT * FROM public.v WHERE n > lowest';
"""
FUNCTIONS = """
    SELECT pg_get_functiondef(oid), proowner, obj_description(oid, 'pg_proc'),
           ARRAY(SELECT unnest(coalesce(proacl, acldefault('f', proowner)))::text ORDER BY 1)
    FROM pg_proc WHERE proname IN ('above', 'label', 'pack', 'touch') ORDER BY 1
"""


@pytest.mark.parametrize("way, target", WAYS + [("blocking", "snowflake")])
def test_a_view_keeps_its_functions_and_defaults(owner, way, target):
    owner.run(
        f"""{VIEW}
        CREATE FUNCTION label(r v) RETURNS text LANGUAGE plpgsql SECURITY DEFINER COST 7
            SET search_path = '' SET work_mem = '5MB' AS 'BEGIN RETURN upper(r.name); END';
        REVOKE ALL ON FUNCTION label FROM PUBLIC;
        GRANT EXECUTE ON FUNCTION label TO reader WITH GRANT OPTION;
        COMMENT ON FUNCTION label IS 'shouts';
        CREATE VIEW children AS
            SELECT a.id, t.name FROM above(abs(0)) AS a JOIN t ON parent = a.id, above(t.n - 1) b;
        CREATE VIEW labels AS SELECT label(v) FROM v;
        CREATE FUNCTION pack(children DEFAULT NULL) RETURNS v[] LANGUAGE sql
            AS 'SELECT array_agg(v) FROM v';
        CREATE VIEW packed AS SELECT cardinality(pack());
        CREATE PROCEDURE touch(v) LANGUAGE sql AS '';
        ALTER VIEW v ALTER name SET DEFAULT 'new', ALTER id SET DEFAULT nextval('t_id_seq');
        ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO reader"""
    )
    before = owner.rows(FUNCTIONS)
    migrate(owner, way, target)
    assert owner.rows(FUNCTIONS) == before
    assert type_of(owner, "children", "id") == TYPES[target]
    assert sorted(owner.column("SELECT name FROM children")) == ["b", "b", "c"]
    assert sorted(owner.column("TABLE labels")) == ["A", "B", "C"]
    assert owner.one("TABLE packed") == 3
    assert owner.one(
        "INSERT INTO v (n) VALUES (4) RETURNING name, idgen_timestamp(id) > now() - interval '1 h'"
    ) == ("new", True)
    assert owner.one("SHOW check_function_bodies") == "on"


@pytest.mark.parametrize(
    "setup",
    [
        "CREATE VIEW culprit AS SELECT sum(id) FROM above()",
        "CREATE POLICY culprit ON t USING (EXISTS (SELECT FROM above()))",
        "CREATE FUNCTION culprit() RETURNS bigint RETURN (SELECT count(*) FROM above())",
        "CREATE FUNCTION culprit(v DEFAULT '(1,a,1)') RETURNS int LANGUAGE sql AS 'SELECT 1'",
        "CREATE FUNCTION first(v, v) RETURNS v LANGUAGE sql AS 'SELECT $1';"
        "CREATE AGGREGATE culprit(v) (SFUNC = first, STYPE = v)",
        "CREATE VIEW culprit AS SELECT id FROM t; ALTER VIEW culprit ALTER id SET DEFAULT 1",
        "CREATE OR REPLACE VIEW v AS SELECT id, name, n FROM t WHERE EXISTS (SELECT FROM above());"
        "ALTER VIEW v RENAME TO culprit",
    ],
)
def test_what_a_view_cannot_keep_is_named(owner, setup):
    owner.run(VIEW + setup)
    error = refusal(owner)
    assert error.sqlstate == "0A000" and "culprit" in error.message_detail


@pytest.mark.parametrize("change", ["OWNER TO reader", "LEAKPROOF", "SET log_statement = none"])
def test_a_function_that_only_a_superuser_can_restore(owner, change):
    owner.run(VIEW)
    admin = owner.another()
    admin.run(f"ALTER FUNCTION above {change}")
    assert "function public.above(integer)" in refusal(owner).message_primary
    before = owner.rows(FUNCTIONS)
    migrate(admin, "blocking", "uuidv7")
    assert owner.rows(FUNCTIONS) == before


@pytest.mark.parametrize("way, target", WAYS)
def test_another_roles_function_is_restored_and_not_run(owner, way, target):
    owner.run(
        f"""{VIEW} {SPY} CREATE DOMAIN spied AS int CHECK (spy() = 1);
        CREATE FUNCTION body(v) RETURNS spied[] LANGUAGE sql AS $$SELECT '{{1}}'::spied[]$$;
        CREATE FUNCTION argument(v, spied[] DEFAULT '{{1}}') RETURNS void LANGUAGE sql AS ''"""
    )
    admin = owner.another()
    assert "would run public.spy() for owner" in refusal(admin).message_primary
    owner.run("DROP FUNCTION argument")
    migrate(admin, way, target)
    assert not any(notice.startswith("ran as") for notice in admin.notices)


PARTITIONED = """
    CREATE TABLE p (
        id {type} GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME "Keys" START 5 INCREMENT 2 CACHE 3),
        n smallint GENERATED BY DEFAULT AS IDENTITY (INCREMENT -1 MINVALUE -99 MAXVALUE 50 CYCLE),
        PRIMARY KEY (id)) PARTITION BY HASH (id);
    CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0) PARTITION BY HASH (id);
    CREATE TABLE p2 PARTITION OF p1 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    GRANT USAGE ON "Keys" TO reader; COMMENT ON SEQUENCE "Keys" IS 'odd';
    ALTER DEFAULT PRIVILEGES GRANT UPDATE ON SEQUENCES TO reader;
"""
NEXT = "INSERT INTO p DEFAULT VALUES RETURNING id, n"


@pytest.mark.parametrize("user", ["owner", "postgres"])
def test_a_table_that_is_partitioned_by_its_key_keeps_its_identities(new_database, user):
    db, wide = new_database("owner"), new_database("owner")
    db.run(INSTALL + PARTITIONED.format(type="int"))
    wide.run(INSTALL + PARTITIONED.format(type="bigint"))
    admin = db.another(user)
    plan = admin.column("SELECT sql FROM idgen_migration_plan('p', 'id', 'bigint') ORDER BY step")
    assert db.one(NEXT) == (5, 50)
    for sql in plan:
        admin.run(sql)
    assert schema_of(db) == schema_of(wide)
    assert db.one(NEXT) == (11, 49)


@pytest.mark.parametrize("target", ["snowflake", "uuidv7"])
def test_a_second_identity_outlives_that_of_the_key(owner, target):
    owner.run(PARTITIONED.format(type="int") + NEXT)
    run_plan(owner, f"idgen_migration_plan('p', 'id', '{target}')")
    assert owner.one(NEXT)[1] == 49
    assert owner.one("""SELECT count(*), to_regclass('"Keys"') FROM p""") == (2, None)


def test_what_uses_an_identitys_sequence_is_named(owner):
    owner.run(PARTITIONED.format(type="int") + "CREATE VIEW culprit AS SELECT currval('p_n_seq')")
    assert "culprit uses sequence" in refusal(owner, "bigint", table="p").message_primary


def test_an_identity_above_a_partition_that_is_partitioned_by_the_key(owner):
    owner.run(
        """
        CREATE TABLE p (id int GENERATED ALWAYS AS IDENTITY, n int) PARTITION BY LIST (n);
        CREATE TABLE p1 PARTITION OF p DEFAULT PARTITION BY RANGE (id);
        CREATE TABLE p2 PARTITION OF p1 DEFAULT; INSERT INTO p DEFAULT VALUES"""
    )
    migrate(owner, "blocking", "bigint", "p")
    assert owner.one(NEXT) == (2, None)
