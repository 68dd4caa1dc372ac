"""COPY inserts rows in batches when a default calls a generator, and nothing else changes."""

import psycopg
import pytest
from support import COPIED_ROWS, GENERATORS, copy_rows, copy_table, increasing, was_batched

pytestmark = pytest.mark.every_version

CALLS = [(type, f"idgen_{kind}()") for kind, type in GENERATORS.items()]
each_kind = pytest.mark.parametrize("type, call", CALLS)


def distinct(db, column="id", table="t"):
    return db.one(f"SELECT count(DISTINCT {column}) FROM {table}")


def ids_in_file_order(db):
    return db.column("SELECT id FROM t ORDER BY n")


@pytest.mark.parametrize(
    "key",
    [
        *(f"{type} DEFAULT {call}" for type, call in CALLS),
        "uuid DEFAULT idgen_uuidv7(interval '1 day')",
        "uuid DEFAULT idgen_uuidv6()",
        "bigint DEFAULT idgen_snowflake(layout => 'js53')",
        "bigint DEFAULT idgen_snowflake(5, 'discord')",
        "text DEFAULT idgen_typeid('user')",
        "uuid DEFAULT idgen_ulid()",
        "ulid DEFAULT idgen_uuidv7()",
        "text DEFAULT idgen_ulid()",
        "text DEFAULT 'order_' || idgen_uuidv7()::text",
        "numeric DEFAULT idgen_snowflake()",
    ],
)
def test_rows_are_batched_and_ids_follow_the_file(db, key):
    copy_table(db, key)
    copy_rows(db)
    assert was_batched(db)
    assert increasing(ids_in_file_order(db))


@pytest.mark.parametrize(
    "key",
    [
        "text DEFAULT idgen_nanoid()",
        "text DEFAULT idgen_ksuid()",
        "uuid DEFAULT idgen_uuidv4()",
        "uuid DEFAULT idgen_uuidv1()",
        "uuid DEFAULT idgen_uuidv7_at(now())",
        "ulid DEFAULT idgen_ulid_at('2020-01-01Z')",
    ],
)
def test_unordered_ids_are_batched_too(db, key):
    copy_table(db, key)
    copy_rows(db)
    assert was_batched(db) and distinct(db) == COPIED_ROWS


@each_kind
def test_order_holds_across_many_batches_and_statements(db, type, call):
    db.run(f"CREATE TABLE t (id {type} PRIMARY KEY DEFAULT {call}, n int)")
    copy_rows(db, range(20_000))
    db.run("INSERT INTO t (n) VALUES (20000)")
    copy_rows(db, range(20_001, 25_000))
    ids = ids_in_file_order(db)
    assert len(ids) == 25_000 and increasing(ids)
    if type == "bigint":
        assert db.one("SELECT idgen_last_snowflake()") == ids[-1]


@each_kind
def test_a_domains_default(db, type, call):
    db.run(f"CREATE DOMAIN key AS {type} DEFAULT {call} CHECK (VALUE IS NOT NULL)")
    copy_table(db, "key")
    copy_rows(db)
    assert was_batched(db) and increasing(db.column(f"SELECT id::{type} FROM t ORDER BY n"))


@each_kind
@pytest.mark.parametrize("target", ["t", "t_0"])
def test_a_table_partitioned_by_its_key(db, type, call, target):
    copy_table(db, f"{type} DEFAULT {call}", "PARTITION BY RANGE (id)")
    db.run("CREATE TABLE t_0 PARTITION OF t DEFAULT")
    copy_rows(db, table=target)
    assert was_batched(db) and increasing(ids_in_file_order(db))


def test_copy_from_a_function_with_no_activity_tracking(db):
    copy_table(db, "uuid DEFAULT idgen_uuidv7()")
    db.run("SET track_activities = off")
    db.run(f"DO $$ BEGIN COPY t (n) FROM PROGRAM 'seq {COPIED_ROWS}'; END $$")
    assert was_batched(db) and increasing(ids_in_file_order(db))


def test_default_markers_among_supplied_keys(db, installation):
    if installation.major < 16:
        pytest.skip("COPY has its DEFAULT option from PostgreSQL 16")
    copy_table(db, "bigint DEFAULT idgen_snowflake()")
    with db.connection.cursor().copy("COPY t (id, n) FROM STDIN (DEFAULT 'new')") as copy:
        for n in range(COPIED_ROWS):
            copy.write_row([n if n % 2 else "new", n])
    ids = ids_in_file_order(db)
    assert was_batched(db)
    assert ids[1::2] == list(range(1, COPIED_ROWS, 2)) and increasing([COPIED_ROWS, *ids[::2]])


@pytest.mark.parametrize(
    "key",
    [
        "uuid DEFAULT idgen_uuidv7(), luck float DEFAULT random()",
        "text DEFAULT idgen_ulid()::text || random()",
        "uuid DEFAULT idgen_uuidv7_at(clock_timestamp())",
        "bigint DEFAULT idgen_snowflake((random() * 9)::int)",
    ],
)
def test_any_other_volatile_call_turns_batching_off(db, key):
    copy_table(db, key)
    copy_rows(db)
    assert not was_batched(db) and distinct(db) == COPIED_ROWS


def test_a_volatile_argument_sees_each_earlier_row(db):
    db.run(
        "CREATE FUNCTION next_node() RETURNS int LANGUAGE plpgsql "
        "AS 'BEGIN RETURN (SELECT count(*) FROM t); END'"
    )
    copy_table(db, "bigint DEFAULT idgen_snowflake(next_node())")
    copy_rows(db)
    assert db.one("SELECT bool_and(idgen_snowflake_node(id) = n) FROM t")


def test_arguments_are_evaluated_for_each_row(db):
    db.run("CREATE SEQUENCE s MINVALUE 0")
    copy_table(db, "bigint DEFAULT idgen_snowflake(nullif(nextval('s')::int, 7))")
    db.run("ALTER TABLE t DROP CONSTRAINT t_pkey, ALTER id DROP NOT NULL")
    copy_rows(db)
    nodes = db.column("SELECT idgen_snowflake_node(id) FROM t ORDER BY n")
    assert was_batched(db) and nodes == [None if n == 7 else n for n in range(COPIED_ROWS)]


def test_a_generator_as_the_cast_of_an_arrays_elements(db):
    db.run("CREATE CAST (timestamptz AS ulid) WITH FUNCTION idgen_ulid_at")
    copy_table(db, "ulid[] DEFAULT '{2020-01-01Z}'::timestamptz[]::ulid[]")
    copy_rows(db)
    assert db.one("SELECT count(*) FROM t WHERE idgen_timestamp(id[1]) = '2020-01-01Z'") == (
        COPIED_ROWS
    )


def test_a_generated_column_follows_the_key(db):
    copy_table(db, "uuid DEFAULT idgen_uuidv7()")
    db.run("ALTER TABLE t ADD made timestamptz GENERATED ALWAYS AS (idgen_timestamp(id)) STORED")
    copy_rows(db)
    assert was_batched(db)
    assert db.one("SELECT count(*) FROM t WHERE made = idgen_timestamp(id)") == COPIED_ROWS


@pytest.mark.parametrize("default", ["twice(idgen_ulid()::text)", "outer_twice()"])
def test_a_function_that_repeats_its_argument_gets_one_id(db, default):
    """The server inlines such a function unless the argument is volatile or dear."""
    db.run(
        "SET cpu_operator_cost = 0;"
        "CREATE FUNCTION twice(x text) RETURNS text LANGUAGE sql IMMUTABLE AS 'SELECT x || x';"
        "CREATE FUNCTION outer_twice() RETURNS text LANGUAGE sql "
        "AS 'SELECT twice(idgen_ulid()::text)'"
    )
    copy_table(db, f"text DEFAULT {default}")
    copy_rows(db)
    assert db.one("SELECT count(*) FROM t WHERE left(id, 26) = right(id, 26)") == COPIED_ROWS


@each_kind
@pytest.mark.parametrize("tracking", ["on", "off"])
@pytest.mark.parametrize(
    "caller",
    [
        "",
        "CREATE TRIGGER add BEFORE INSERT ON t EXECUTE FUNCTION add_in_trigger()",
        "CREATE TRIGGER add AFTER INSERT ON t FOR EACH ROW EXECUTE FUNCTION add_in_trigger()",
        "ALTER TABLE t ADD added int DEFAULT add_in_plpgsql()",
        "ALTER TABLE t ADD added int DEFAULT add_in_sql()",
        # COPY runs this one while it plans its defaults.
        "ALTER TABLE t ADD added int DEFAULT add_while_planning()",
        "ALTER TABLE t ADD CHECK (add_in_sql() = 1)",
    ],
)
def test_a_new_column_gives_every_row_its_own_id(db, type, call, tracking, caller):
    add = f"ALTER TABLE other ADD COLUMN id {type} DEFAULT {call}"
    db.run(
        "CREATE TABLE other AS SELECT generate_series(1, 100) AS n;"
        f"CREATE TABLE t (id {type} DEFAULT {call}, n int);"
        f"CREATE FUNCTION add_in_sql() RETURNS int LANGUAGE sql AS '{add}; SELECT 1';"
        "CREATE FUNCTION add_in_plpgsql() RETURNS int LANGUAGE plpgsql "
        f"AS 'BEGIN {add}; RETURN 1; END';"
        "CREATE FUNCTION add_in_trigger() RETURNS trigger LANGUAGE plpgsql "
        f"AS 'BEGIN {add}; RETURN NULL; END';"
        "CREATE FUNCTION add_while_planning() RETURNS int LANGUAGE sql IMMUTABLE "
        "AS 'SELECT add_in_sql()';"
        f"{caller}"
    )
    # Adding the default to t has run it once already.
    db.run(f"ALTER TABLE other DROP COLUMN IF EXISTS id; SET track_activities = {tracking}")
    copy_rows(db, [1])
    if not caller:
        db.run(add)
    assert distinct(db, table="other") == 100


@pytest.mark.parametrize("copy", ["t FROM PROGRAM 'seq 3'", "(SELECT 1::checked) TO '/dev/null'"])
def test_a_domains_check_outlives_the_copy_that_planned_it(db, copy):
    """The server keeps such a check for the whole session. From 19, it holds a stand-in."""
    db.run(
        "CREATE DOMAIN checked AS int CHECK (idgen_ulid() <> idgen_ulid());"
        "CREATE TABLE t (n checked); GRANT ALL ON t TO reader"
    )
    later = db.another()
    later.run(f"COPY {copy}")
    later.run("INSERT INTO t SELECT generate_series(1, 100)")
    db.run("REVOKE EXECUTE ON FUNCTION idgen_ulid FROM PUBLIC")
    later.run("SET ROLE reader")
    assert later.error("INSERT INTO t VALUES (1)").sqlstate == "42501"


@pytest.mark.parametrize(
    "table",
    [
        "CREATE TABLE t (id uuid); CREATE UNIQUE INDEX ON t (id) WHERE idgen_is_uuidv7(id)",
        "CREATE TABLE t (id uuid) PARTITION BY LIST (idgen_is_uuidv7(id));"
        "CREATE TABLE t_7 PARTITION OF t FOR VALUES IN (true); CREATE UNIQUE INDEX ON t_7 (id)",
    ],
)
def test_a_tables_own_expressions_outlive_the_copy_that_planned_them(db, table):
    db.run(table)
    later = db.another()
    later.run("COPY (SELECT * FROM t) TO '/dev/null'")
    later.run("INSERT INTO t SELECT idgen_uuidv7() FROM generate_series(1, 100)")
    assert later.error("INSERT INTO t TABLE t").sqlstate == "23505"
    later.run("SET enable_seqscan = off")
    plan = later.column("EXPLAIN SELECT id FROM t WHERE idgen_is_uuidv7(id) ORDER BY id")
    assert "_id_idx" in "".join(plan)


def test_a_default_outside_copy_gets_no_stand_in(db):
    """Another extension may print a planned expression as SQL, and a stand-in has no valid SQL."""
    db.run("CREATE TABLE t AS SELECT generate_series(1, 100) AS n; SET track_functions = 'all'")
    with db.connection.transaction():
        db.run("ALTER TABLE t ADD id ulid DEFAULT idgen_ulid()")
        calls = db.rows("SELECT funcname, calls FROM pg_stat_xact_user_functions")
    assert calls == [("idgen_ulid", 100)]


@each_kind
def test_other_parts_of_copy_still_take_a_generator_as_volatile(db, type, call):
    db.run(f"CREATE TABLE t (id {type}, n int)")
    query = f"COPY (SELECT {call} FROM generate_series(1, 100)) TO STDOUT"
    with db.connection.cursor().copy(query) as copy:
        assert len(set(copy.rows())) == 100

    db.run("DROP TABLE t")
    copy_table(db, "serial")
    db.run(f"COPY t (n) FROM PROGRAM 'seq {COPIED_ROWS}' WHERE {call} IS NOT NULL")
    assert not was_batched(db)


@pytest.mark.parametrize(
    "key, function",
    [
        *((f"{type} DEFAULT {call}", call.rstrip("()")) for type, call in CALLS[1:]),
        ("uuid DEFAULT idgen_uuidv7()", "idgen_uuidv7()"),
        ("bigint DEFAULT idgen_snowflake()", "idgen_node_id"),
    ],
)
def test_the_right_to_execute_is_checked(db, key, function):
    copy_table(db, key)
    db.run(f"GRANT ALL ON t TO reader; REVOKE EXECUTE ON FUNCTION {function} FROM PUBLIC")
    reader = db.another("reader")
    for numbers in ([], [1]):
        with pytest.raises(psycopg.errors.InsufficientPrivilege, match=function.rstrip("()")):
            copy_rows(reader, numbers)

    db.run(f"GRANT EXECUTE ON FUNCTION {function} TO reader")
    copy_rows(reader)
    assert was_batched(db)


def test_a_role_needs_no_right_to_the_support_function(db):
    copy_table(db, "uuid DEFAULT idgen_uuidv7()")
    db.run(
        "GRANT ALL ON t TO reader; REVOKE ALL ON SCHEMA idgen_internal FROM PUBLIC;"
        "REVOKE ALL ON ALL FUNCTIONS IN SCHEMA idgen_internal FROM PUBLIC"
    )
    copy_rows(db.another("reader"))
    assert distinct(db) == COPIED_ROWS

    db.run("TRUNCATE t")
    copy_rows(db)
    assert was_batched(db)


def test_a_setting_on_the_generator_applies(db):
    # The server takes this value now, and refuses it when the function is called.
    db.run("ALTER FUNCTION idgen_ulid() SET default_text_search_config = missing")
    copy_table(db, "ulid DEFAULT idgen_ulid()")
    with pytest.raises(psycopg.DataError, match="default_text_search_config"):
        copy_rows(db)


def test_a_generators_error_stops_the_copy(db):
    copy_table(db, "bigint DEFAULT idgen_snowflake(5000)")
    with pytest.raises(psycopg.DataError, match="node"):
        copy_rows(db)
    db.run("ALTER TABLE t ALTER id SET DEFAULT idgen_snowflake()")
    copy_rows(db)
    assert was_batched(db)
