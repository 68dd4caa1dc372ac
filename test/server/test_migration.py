"""Migration plans run, keep every row and link, and change the schema only as intended."""

import contextlib
import re
from datetime import datetime, timezone

import psycopg
import pytest
from installing import INSTALL, install_in
from support import GENERATORS, PGEDGE, SHOP, Session, increasing, key_arguments, run_plan
from support import schema_of

LINES = '"Back Office"."Order ""Lines""; --"'
# Every link in the shop, told by columns that no plan changes.
LINKS = [
    "SELECT c.name, r.name FROM shop.customers c LEFT JOIN shop.customers r ON r.id = c.referrer",
    "SELECT name, bio, url FROM shop.customers c JOIN shop.profiles p ON p.customer = c.id "
    "JOIN shop.avatars ON profile = p.customer",
    "SELECT name, code FROM shop.order_list",
    f'SELECT code, item FROM shop.orders JOIN {LINES} ON "Order %s" = id',
    "SELECT page, name, v.tableoid::regclass::text FROM shop.visits v "
    "LEFT JOIN shop.customers c ON c.id = customer",
    "SELECT page, button FROM shop.visits JOIN shop.clicks ON visit = id",
    "SELECT code, reference, size, reason FROM shop.orders o JOIN shop.payments p "
    'ON "Order %s" = o.id LEFT JOIN shop.refunds ON payment = p.id',
    'SELECT name, orders FROM "Back Office"."Big Spenders" JOIN shop.names ON id = customer',
    "SELECT name, orders FROM shop.mailing JOIN shop.totals USING (customer)",
    "SELECT matviewname, ispopulated FROM pg_matviews",
]
# Each key, the column that tells its rows apart, its time, and the columns that follow it.
KEYS = {
    "shop.customers": ("name", "created_at", ["referrer", "customer", "profile"]),
    "shop.orders": ("code", "created_at", ['"Order %s"']),
    "shop.visits": ("page", "day", ["visit"]),
    "shop.payments": ("reference", "paid_at", ["payment"]),
}


@pytest.fixture
def shop(new_database):
    """As its owner, who is no superuser, with the extension off the search path."""
    db = new_database("owner")
    db.run(install_in('"Id %Gen"'))
    db.run(SHOP.read_text())
    db.run(SHOP.with_stem("shop_in_use").read_text())
    return db


def links(db):
    with db.connection.transaction():
        db.run('SET LOCAL search_path = "Id %Gen"')
        return [sorted(db.rows(query), key=str) for query in LINKS]


def without_intended_changes(lines, columns, table=None):
    """The dump, less the listed columns' types, what made the keys, and the column for old keys."""
    text = "\n".join(lines)
    text = re.sub(r"ALTER TABLE \S+ ALTER COLUMN id ADD GENERATED [^;]*;\n", "", text)
    text = re.sub(r"ALTER TABLE ONLY .* ALTER COLUMN id SET DEFAULT .*;\n", "", text)
    text = re.sub(
        r' DEFAULT ("Id %Gen".idgen_\w+\(\)|public.idgen_\w+\(\)|nextval\(\S+\))', "", text
    )
    text = re.sub(rf"ALTER SEQUENCE \S+ OWNED BY {table}.id;\n", "", text)
    text = re.sub(r",\n    \w+_old \w+", "", text)
    names = "|".join(map(re.escape, columns))
    text = re.sub(rf'(?m)^(    (?:{names})) (?:\w*int\w*|uuid|"Id %Gen".ulid)', r"\1 KEY", text)
    text = re.sub(r"NULL::.* AS id,", "NULL::KEY AS id,", text)
    # pg_dump orders statements by their dependencies, which change.
    return sorted(re.sub(r'OPERATOR\("Id %Gen"\.(\S+)\)', r"\1", text).split(";\n"))


def assert_dumps_and_restores(db, copy):
    dump = db.server.client("pg_dump", "-U", "owner", db.database)
    db.server.client("psql", "-Xq", "-vON_ERROR_STOP=1", "-Uowner", copy.database, input=dump)
    assert schema_of(copy) == schema_of(db)


@pytest.mark.slow
@pytest.mark.parametrize("target", GENERATORS)
@pytest.mark.parametrize("table", KEYS)
def test_shop(shop, new_database, table, target):
    label, time, followers = KEYS[table]
    call = f'"Id %Gen".idgen_migration_plan({key_arguments(table, target, time)})'
    old_links, old_schema = links(shop), schema_of(shop)
    old_keys = shop.rows(f"SELECT id, {label} FROM {table} ORDER BY id")

    shop.run("BEGIN READ ONLY")
    assert shop.rows(f"SELECT * FROM {call}")
    shop.run("COMMIT")
    plan = run_plan(shop, call)

    assert [step[0] for step in plan] == list(range(1, len(plan) + 1))
    assert all(None not in step for step in plan)
    assert not any(re.search(r"^DROP .*CASCADE|pg_catalog\.pg_", step[1]) for step in plan)
    assert shop.one("SHOW search_path") == '"$user", public'

    old_key = "id" if target == "snowflake" else "id_old"
    assert shop.rows(f"SELECT {old_key}, {label} FROM {table} ORDER BY id") == old_keys
    assert links(shop) == old_links
    assert shop.rows("TABLE shop.fired") == []
    columns = ["id", *followers]
    new_schema = without_intended_changes(schema_of(shop), columns)
    assert new_schema == without_intended_changes(old_schema, columns, table)
    assert shop.rows(f"SELECT * FROM {call}") == []

    copy = new_database("owner")
    assert_dumps_and_restores(shop, copy)
    assert links(copy) == old_links


@pytest.mark.every_version
@pytest.mark.parametrize("target", GENERATORS)
def test_whole_shop_through_gexec(shop, target):
    old_links = links(shop)
    script = "".join(
        f"SELECT sql FROM \"Id %Gen\".idgen_migration_plan('{table}', 'id', '{target}') "
        "ORDER BY step \\gexec\n"
        for table in KEYS
    )
    shop.server.psql(script, "-Uowner", database=shop.database)
    assert links(shop) == old_links

    new = shop.one("INSERT INTO shop.customers (name) VALUES ('new') RETURNING id")
    assert shop.one("SELECT name FROM shop.customers ORDER BY id DESC LIMIT 1") == "new"
    shop.run("INSERT INTO shop.profiles VALUES (%s)", new)
    shop.run("INSERT INTO shop.avatars VALUES (%s)", new)
    shop.run(
        "INSERT INTO shop.visits_2023_a (customer, day, page) VALUES (%s, '2023-02-02', '')", new
    )
    assert shop.column("TABLE shop.fired") == ["touched", "visited"]
    assert shop.error("DELETE FROM shop.profiles").sqlstate == "23503"


def test_new_keys_are_dated_from_created_at(shop):
    run_plan(
        shop, "\"Id %Gen\".idgen_migration_plan('shop.customers', 'id', 'uuidv7', 'created_at')"
    )
    times = dict(shop.rows('SELECT id_old, "Id %Gen".idgen_timestamp(id) FROM shop.customers'))
    days = {1: 1, 3: 1, 10: 2, 13: 2, 17: 2, 49: 5, 50: 5, 51: 5, 52: 5, 53: 6, 300: 31}
    for old, day in days.items():
        assert times[old] == datetime(2023, 1, day, tzinfo=timezone.utc)


@pytest.mark.slow
@pytest.mark.parametrize("target", GENERATORS)
def test_pgbench_schema(new_database, target):
    db = new_database("owner")
    db.run(INSTALL)
    db.server.client("pgbench", "-Uowner", "-iq", "--foreign-keys", db.database)
    db.server.client("pgbench", "-Uowner", "-t", "200", db.database)
    db.run("UPDATE pgbench_accounts SET filler = aid; UPDATE pgbench_tellers SET filler = tid")
    history = """SELECT mtime, a.filler, t.filler, bbalance FROM pgbench_history h
        JOIN pgbench_accounts a USING (aid) JOIN pgbench_tellers t USING (tid)
        JOIN pgbench_branches b ON b.bid = h.bid AND b.bid = a.bid AND b.bid = t.bid
        ORDER BY 1, 2"""
    old_history, old_schema = db.rows(history), schema_of(db)

    for table in ("accounts", "tellers", "branches"):
        call = f"idgen_migration_plan('pgbench_{table}', '{table[0]}id', '{target}')"
        assert run_plan(db, call)
        assert run_plan(db, call) == []

    assert len(old_history) == 200 and db.rows(history) == old_history
    order = db.column("SELECT filler::int FROM pgbench_accounts ORDER BY aid")
    assert order == list(range(1, 100_001))
    new_schema = [line.replace("public.ulid", "uuid") for line in schema_of(db)]
    columns = ["aid", "tid", "bid"]
    assert without_intended_changes(new_schema, columns) == without_intended_changes(
        old_schema, columns
    )
    assert_dumps_and_restores(db, new_database("owner"))


@pytest.mark.parametrize("target", GENERATORS)
@pytest.mark.parametrize("table", ["shop.customers", "shop.payments"])
def test_each_step_states_its_lock_and_rewrite(shop, table, target):
    strength = ["none", "ACCESS SHARE", "ROW SHARE", "ROW EXCLUSIVE", "SHARE UPDATE EXCLUSIVE"]
    strength += ["SHARE", "SHARE ROW EXCLUSIVE", "EXCLUSIVE", "ACCESS EXCLUSIVE"]
    modes = [name.title().replace(" ", "") + "Lock" for name in strength]
    own = "relnamespace IN ('shop'::regnamespace, '\"Back Office\"'::regnamespace)"
    files = f"SELECT oid, relfilenode FROM pg_class WHERE relkind IN ('r', 'm') AND {own}"
    relations = f"SELECT oid FROM pg_class WHERE relkind NOT IN ('i', 'I') AND {own}"
    held = "SELECT relation, mode FROM pg_locks WHERE pid = pg_backend_pid()"

    plan = f"SELECT * FROM \"Id %Gen\".idgen_migration_plan('{table}', 'id', '{target}')"
    for _, sql, lock, rewrites, _ in shop.rows(plan):
        old_files, watched = dict(shop.rows(files)), set(shop.column(relations))
        with shop.connection.transaction():
            shop.run(sql)
            watched |= set(shop.column(relations))
            taken = [modes.index(mode) for oid, mode in shop.rows(held) if oid in watched]
        # Whether GRANT keeps its weak lock depends on its form.
        strongest, stated = max([1, *taken]), max(1, strength.index(lock))
        # A lock on an index or on statistics is not among those watched.
        on_table = not re.match(r"(COMMENT ON|ALTER) (INDEX|STATISTICS)", sql)
        assert strongest == stated if on_table else strongest <= stated, sql
        rewritten = any(old_files.get(oid, file) != file for oid, file in shop.rows(files))
        assert (rewritten or "WITH moved" in sql) == rewrites, sql


@pytest.mark.needs_superuser
def test_a_failure_loses_nothing(db):
    db.run("CREATE TABLE p (id serial PRIMARY KEY); CREATE TABLE c (p int REFERENCES p)")
    db.run("SET session_replication_role = replica; INSERT INTO c VALUES (404)")
    schema = schema_of(db)
    with pytest.raises(psycopg.errors.ForeignKeyViolation, match="404"):
        run_plan(db, "idgen_migration_plan('p', 'id', 'uuidv7')")
    assert schema_of(db) == schema
    assert db.column("TABLE c") == [404]


def test_from_random_uuids(db):
    db.run("CREATE TABLE t (id uuid PRIMARY KEY DEFAULT gen_random_uuid())")
    old = db.one("INSERT INTO t DEFAULT VALUES RETURNING id")
    plan = run_plan(db, "idgen_migration_plan('t', 'id', 'uuidv7')")
    assert "carry no time" in plan[-1][4] and not any(step[3] for step in plan)
    assert db.one("INSERT INTO t DEFAULT VALUES RETURNING id").version == 7
    assert db.one("SELECT count(*) FROM t WHERE id = %s", old) == 1
    assert run_plan(db, "idgen_migration_plan('t', 'id', 'uuidv7')") == []


@pytest.mark.parametrize(
    "type, target",
    [(type, "ulid") for type in ["text", "varchar(26)", "char(26)", "uuid", "bytea", "app.ulid"]]
    + [("varchar(36)", "uuidv7")],
)
def test_from_the_same_kind_in_another_type(db, type, target):
    db.run(
        "CREATE SCHEMA app; CREATE DOMAIN app.ulid AS text CHECK (length(VALUE) = 26);"
        f"CREATE TABLE p (id {type} PRIMARY KEY DEFAULT idgen_{target}()::{type});"
        f"CREATE TABLE c (p {type} NOT NULL REFERENCES p ON DELETE CASCADE);"
        "CREATE VIEW v AS SELECT id FROM p JOIN c ON c.p = p.id;"
        "INSERT INTO p SELECT FROM generate_series(1, 100); INSERT INTO c TABLE p"
    )
    keys = db.column(f"SELECT id::{GENERATORS[target]} FROM p ORDER BY 1")
    heap = db.one("SELECT pg_relation_filenode('p')")
    plan = run_plan(db, f"idgen_migration_plan('p', 'id', '{target}')")
    rewritten = db.one("SELECT pg_relation_filenode('p')") != heap
    assert rewritten == any(step[3] for step in plan) == (type != "uuid")
    assert db.column("SELECT id FROM v ORDER BY id") == keys
    assert db.column("SELECT DISTINCT pg_typeof(p)::text FROM c") == [GENERATORS[target]]
    assert increasing(keys + db.column("INSERT INTO p DEFAULT VALUES RETURNING id"))
    assert run_plan(db, f"idgen_migration_plan('p', 'id', '{target}')") == []


@pytest.mark.parametrize("target", GENERATORS)
def test_a_column_that_leaves_its_domain_stays_not_null(db, target):
    db.run(
        "CREATE DOMAIN required AS int NOT NULL; CREATE DOMAIN key AS required;"
        "CREATE TABLE p (id key PRIMARY KEY); CREATE TABLE c (p key REFERENCES p);"
        "INSERT INTO p VALUES (1); INSERT INTO c VALUES (1)"
    )
    run_plan(db, f"idgen_migration_plan('p', 'id', '{target}')")
    db.run("WITH new AS (INSERT INTO p DEFAULT VALUES RETURNING id) INSERT INTO c TABLE new")
    assert db.one("SELECT count(*) FROM p JOIN c ON c.p = p.id") == 2
    assert db.error("INSERT INTO c VALUES (NULL)").sqlstate == "23502"


def test_a_bigint_key_needs_no_rewrite(db):
    db.run(
        "CREATE TABLE t (id bigserial PRIMARY KEY) PARTITION BY HASH (id);"
        "CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0)"
    )
    call = "idgen_migration_plan('t', 'id', 'snowflake', layout => 'js53')"
    assert [step[3] for step in run_plan(db, call)] == [False] * 4
    assert 2**32 < db.one("INSERT INTO t DEFAULT VALUES RETURNING id") < 2**53
    assert run_plan(db, call) == []
    assert run_plan(db, "idgen_migration_plan('t', 'id', 'snowflake')")


def test_the_hint_for_a_range_partitioned_serial_key(db):
    db.run(
        "CREATE TABLE t (id serial) PARTITION BY RANGE (id);"
        "CREATE TABLE old PARTITION OF t FOR VALUES FROM (0) TO (1000)"
    )
    migrate = "SELECT idgen_migrate('t', 'id', 'snowflake')"
    assert "add a default one" in db.error(migrate).message_hint
    db.run("CREATE TABLE rest PARTITION OF t DEFAULT")
    db.run(f"{migrate}; SELECT idgen_maintain_partitions('t', '1 day', '2 days')")
    assert db.one("INSERT INTO t DEFAULT VALUES RETURNING tableoid::regclass::text ~ '^t_p'")


def test_a_pgedge_key_keeps_its_layout(db):
    db.run(f"{PGEDGE}; CREATE TABLE t (id bigint PRIMARY KEY DEFAULT snowflake.nextval())")
    db.run("INSERT INTO t DEFAULT VALUES")
    error = db.error("SELECT * FROM idgen_migration_plan('t', 'id', 'snowflake')")
    assert "have layout 'pgedge'" in error.message_primary
    run_plan(db, "idgen_migration_plan('t', 'id', 'snowflake', layout => 'pgedge')")
    db.run("DROP FUNCTION snowflake.nextval; INSERT INTO t DEFAULT VALUES")
    ages = "SELECT abs(extract(epoch FROM now() - idgen_timestamp(id, 'pgedge'))) < 600 FROM t"
    assert db.column(ages) == [True, True]


def test_an_integer_key_partitioned_by_range(db):
    db.run(
        "CREATE TABLE t (id int GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY) "
        "PARTITION BY RANGE (id);"
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (MINVALUE) TO (3);"
        "CREATE TABLE high PARTITION OF t FOR VALUES FROM (3) TO (MAXVALUE);"
        "INSERT INTO t SELECT FROM generate_series(1, 3)"
    )
    error = db.error("SELECT * FROM idgen_migration_plan('t', 'id', 'uuidv7')")
    assert "column id of table public.t is in a partition key" in error.message_detail
    run_plan(db, "idgen_migration_plan('t', 'id', 'snowflake')")
    new = db.one("INSERT INTO t DEFAULT VALUES RETURNING id")
    rows = db.rows("SELECT id, tableoid::regclass::text FROM t ORDER BY id")
    assert rows == [(1, "low"), (2, "low"), (3, "high"), (new, "high")]


@pytest.mark.parametrize("target", ["uuidv7", "snowflake"])
def test_no_row_is_lost_if_one_step_fails_and_the_rest_go_on(db, target):
    setup = """CREATE TABLE t (id serial PRIMARY KEY, n int) PARTITION BY HASH (id);
        CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO t (n) VALUES (7)"""
    tables = "SELECT oid::regclass::text FROM pg_class WHERE relname ~ '^t(0|_moving.*)$'"
    db.run("BEGIN")
    db.run(setup)
    plan = db.column(f"SELECT sql FROM idgen_migration_plan('t', 'id', '{target}') ORDER BY step")
    for skipped in plan:
        with db.connection.transaction(force_rollback=True):
            for sql in (sql for sql in plan if sql != skipped):
                with contextlib.suppress(psycopg.Error), db.connection.transaction():
                    db.run(sql)
            assert [n for t in db.column(tables) for n in db.column(f"SELECT n FROM {t}")] == [7]


def test_a_partitions_own_foreign_key_keeps_its_name_and_comment(db):
    db.run(
        "CREATE TABLE t (id serial PRIMARY KEY);"
        "CREATE TABLE c (id int REFERENCES t, d int) PARTITION BY RANGE (d);"
        "CREATE TABLE c1 (id int CONSTRAINT mine REFERENCES t, d int);"
        "COMMENT ON CONSTRAINT mine ON c1 IS 'kept'; ALTER TABLE c ATTACH PARTITION c1 DEFAULT"
    )
    run_plan(db, "idgen_migration_plan('t', 'id', 'snowflake')")
    keys = "SELECT conname, obj_description(oid), conparentid <> 0 FROM pg_constraint"
    assert db.rows(f"{keys} WHERE conrelid = 'c1'::regclass") == [("mine", "kept", True)]


@pytest.mark.parametrize("target", GENERATORS)
def test_references_that_no_foreign_key_proves_and_a_default_row(db, target):
    db.run(
        "CREATE TABLE t (id serial PRIMARY KEY, n int); INSERT INTO t VALUES (-1, -1), (2, 2);"
        "CREATE TABLE c (id int DEFAULT -1, n int) PARTITION BY LIST (n);"
        "CREATE TABLE c1 PARTITION OF c (CONSTRAINT mine FOREIGN KEY (id) REFERENCES t) DEFAULT;"
        "CREATE TABLE c2 PARTITION OF c FOR VALUES IN (2); ALTER TABLE c2 ALTER id SET DEFAULT 2;"
        "INSERT INTO c TABLE t; CREATE TABLE d AS TABLE t;"
        "ALTER TABLE d ADD FOREIGN KEY (id) REFERENCES t NOT VALID"
    )
    keys = "SELECT conname, conrelid::regclass, convalidated FROM pg_constraint WHERE contype = 'f'"
    before = sorted(db.rows(keys))
    run_plan(db, f"idgen_migration_plan('t', 'id', '{target}')")
    db.run("INSERT INTO c (n) VALUES (-1); INSERT INTO c2 (n) VALUES (2)")
    linked = "SELECT n FROM t JOIN (TABLE c UNION ALL TABLE d) AS r USING (id, n) ORDER BY n"
    assert db.column(linked) == [-1] * 3 + [2] * 3
    assert len(before) == 2 and sorted(db.rows(keys)) == before


def test_a_partitions_copy_of_a_trigger_keeps_its_own_state(db):
    db.run(
        "CREATE TABLE t (id serial) PARTITION BY HASH (id);"
        "CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);"
        "CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);"
        "CREATE TRIGGER same BEFORE UPDATE ON t FOR EACH ROW "
        "EXECUTE FUNCTION suppress_redundant_updates_trigger();"
        "ALTER TABLE ONLY t DISABLE TRIGGER same; ALTER TABLE t1 ENABLE REPLICA TRIGGER same;"
        "ALTER TRIGGER same ON t RENAME TO renamed"
    )
    run_plan(db, "idgen_migration_plan('t', 'id', 'snowflake')")
    states = "SELECT tgenabled FROM pg_trigger WHERE tgname IN ('same', 'renamed')"
    assert db.column(f"{states} ORDER BY tgrelid::regclass::text") == ["D", "O", "R"]


def test_a_renamed_constraint_trigger_and_expressions_that_fail_on_null(db):
    db.run(
        "CREATE TABLE t (id serial, n int CHECK (n IS NULL OR 100 / coalesce(n, 0) > id));"
        "CREATE VIEW v AS SELECT id, CASE WHEN n <> 0 THEN 100 / coalesce(n, 0) END FROM t;"
        "CREATE CONSTRAINT TRIGGER a AFTER UPDATE OF id ON t FOR EACH ROW "
        "EXECUTE FUNCTION suppress_redundant_updates_trigger();"
        "COMMENT ON CONSTRAINT a ON t IS 'kept'; ALTER TRIGGER a ON t RENAME TO b"
    )
    run_plan(db, "idgen_migration_plan('t', 'id', 'snowflake')")
    assert db.one("SELECT obj_description(oid) FROM pg_constraint WHERE conname = 'b'") == "kept"


def test_a_foreign_key_whose_index_only_includes_the_key(db):
    db.run(
        "CREATE TABLE t (id serial PRIMARY KEY, code text, UNIQUE (code) INCLUDE (id));"
        "CREATE TABLE u (code text REFERENCES t (code));"
        "SELECT idgen_migrate('t', 'id', 'snowflake')"
    )
    assert db.error("INSERT INTO u VALUES ('none')").constraint_name == "u_code_fkey"


@pytest.mark.needs_superuser
def test_statistics_of_another_owner(db):
    owner = db.another("owner")
    owner.run("CREATE TABLE t (id serial, n int)")
    db.run("CREATE STATISTICS s ON id, n FROM t")
    # Older minor releases would give them to the caller, so there the plan fails at a step.
    with contextlib.suppress(psycopg.errors.InsufficientPrivilege):
        run_plan(owner, "idgen_migration_plan('t', 'id', 'snowflake')")
    assert db.one("SELECT stxowner::regrole::text FROM pg_statistic_ext") == "postgres"


def test_functions_of_whole_rows_and_a_wide_domain(db):
    db.run(
        "CREATE TABLE t (id serial PRIMARY KEY); INSERT INTO t DEFAULT VALUES;"
        "CREATE FUNCTION all_t() RETURNS SETOF t LANGUAGE sql AS 'TABLE t';"
        "CREATE FUNCTION label(t) RETURNS text LANGUAGE sql AS 'SELECT $1::text';"
        "CREATE VIEW v AS SELECT id FROM all_t(); CREATE VIEW w AS SELECT id, label(t) FROM t;"
        "CREATE DOMAIN wide AS bigint; CREATE TABLE c (id wide REFERENCES t)"
    )
    run_plan(db, "idgen_migration_plan('t', 'id', 'snowflake')")
    assert db.one("SELECT v.id, label FROM v, w") == (1, "(1)")


def test_a_rewrite_finds_functions_on_the_sessions_path(db):
    db.run(
        "CREATE SCHEMA app; SET search_path = app, public;"
        "CREATE FUNCTION twice(int) RETURNS int RETURN $1 * 2;"
        "CREATE FUNCTION ok(int) RETURNS bool LANGUAGE plpgsql "
        "AS 'BEGIN RETURN twice($1) > 0; END';"
        "CREATE TABLE t (id serial, n int CHECK (id IS NULL OR ok(n))); INSERT INTO t VALUES (1, 1)"
    )
    assert run_plan(db, "idgen_migration_plan('t', 'id', 'uuidv7')")


def test_a_remade_table_keeps_its_tablespaces(new_server):
    db = Session(new_server({"allow_in_place_tablespaces": "on"}))
    db.run("CREATE TABLESPACE ts LOCATION ''")
    db.run(
        "CREATE TABLE t (id serial PRIMARY KEY USING INDEX TABLESPACE ts, n int) "
        "PARTITION BY HASH (id) TABLESPACE ts; CREATE INDEX ON t (n) TABLESPACE ts;"
        "CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
        "CREATE MATERIALIZED VIEW tm TABLESPACE ts AS TABLE t; CREATE INDEX ON tm (n) TABLESPACE ts"
    )
    placed = "SELECT relname FROM pg_class WHERE reltablespace <> 0 AND relname ~ '^t' ORDER BY 1"
    before = db.column(placed)
    run_plan(db, "idgen_migration_plan('t', 'id', 'uuidv7')")
    assert len(before) == 8 and db.column(placed) == before


@pytest.mark.parametrize("target", GENERATORS)
def test_the_extensions_schema_may_be_renamed_to_anything(shop, target):
    home = '"it\'s ""%s"" $$ \\"'
    old_links = links(shop)
    shop.run(f'ALTER SCHEMA "Id %Gen" RENAME TO {home}')
    call = f"{home}.idgen_migration_plan('shop.customers', 'id', '{target}')"
    assert run_plan(shop, call)
    assert run_plan(shop, call) == []

    shop.run("CREATE TABLE t (LIKE shop.customers INCLUDING DEFAULTS) PARTITION BY RANGE (id)")
    assert run_plan(
        shop, f"{home}.idgen_partition_plan('t', '1 day', '2024-01-01Z', '2024-01-03Z')"
    )
    assert len(run_plan(shop, f"{home}.idgen_retention_plan('t', '2024-01-02Z')")) == 1
    shop.run(f'ALTER SCHEMA {home} RENAME TO "Id %Gen"')
    assert links(shop) == old_links


def test_long_and_clashing_names(db):
    name = "é" * 31
    db.run(f'CREATE TABLE "{name}" ("{name}" serial PRIMARY KEY, "{name[:29]}_old" text)')
    db.run(f'INSERT INTO "{name}" DEFAULT VALUES')
    run_plan(db, f"idgen_migration_plan('\"{name}\"', '{name}', 'uuidv7')")
    assert db.one(f'SELECT "{name[:29]}_old2" FROM "{name}"') == 1
