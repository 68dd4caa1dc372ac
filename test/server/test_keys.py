"""idgen_keys() tells how full each key is, and what limits it."""

import pytest
from support import Session

LAST = 2**31 - 1
USERS = "CREATE TABLE users (id {} PRIMARY KEY);"
HALF = f"SELECT setval('users_id_seq', {2**30});"
KEYS = "SELECT tbl::text, col, type::text, generator, used::float, limited_by FROM idgen_keys()"


@pytest.mark.every_version
@pytest.mark.parametrize(
    "type, setup, used, limit",
    [
        ("serial", "", 0, "users.id"),
        ("serial", HALF, 0.5, "users.id"),
        ("serial", f"ALTER SEQUENCE users_id_seq RESTART {2**30}", 0.5, "users.id"),
        ("serial", f"INSERT INTO users VALUES ({LAST})", 1, "users.id"),
        ("smallint", "INSERT INTO users VALUES (8192)", 0.25, "users.id"),
        ("int GENERATED ALWAYS AS IDENTITY", HALF, 0.5, "users.id"),
        ("bigserial", HALF, 0, "users.id"),
        ("serial", HALF + "ALTER TABLE users ALTER id TYPE bigint", 0.5, "users_id_seq"),
        ("bigserial", HALF + "CREATE TABLE t (a int REFERENCES users)", 0.5, "t.a"),
        ("bigserial", HALF + "CREATE TABLE t (a smallint REFERENCES users)", 1, "t.a"),
        ("bigserial", HALF + "CREATE TABLE t (user_ids int[])", 0.5, "t.user_ids"),
        (
            "int GENERATED ALWAYS AS IDENTITY (MAXVALUE 1000)",
            "SELECT setval('users_id_seq', 900)",
            0.9,
            "users_id_seq",
        ),
        (
            "int GENERATED ALWAYS AS IDENTITY (INCREMENT -1)",
            f"SELECT setval('users_id_seq', {-(2**30)})",
            0.5,
            "users.id",
        ),
        ("bigint DEFAULT idgen_snowflake()", "CREATE TABLE t (a int REFERENCES users)", 1, "t.a"),
    ],
)
def test_used(db, type, setup, used, limit):
    owner = db.another("owner")
    owner.run(USERS.format(type) + setup)
    assert owner.one(KEYS)[4:] == (pytest.approx(used, abs=1e-4), f"public.{limit}")


def test_each_kind_of_key_with_the_fullest_first(db):
    db.run(
        "CREATE TABLE a (id uuid PRIMARY KEY DEFAULT idgen_uuidv7());"
        "CREATE TABLE b (tenant int, id int GENERATED ALWAYS AS IDENTITY, PRIMARY KEY (tenant, id))"
        "PARTITION BY HASH (id); CREATE TABLE b0 PARTITION OF b FOR VALUES WITH (MODULUS 1, "
        "REMAINDER 0); CREATE TABLE c (id bigint PRIMARY KEY DEFAULT idgen_snowflake(layout => "
        "'js53')); CREATE TABLE d (a uuid PRIMARY KEY REFERENCES a, code text UNIQUE)"
    )
    c, b, a = db.rows(KEYS)
    assert a == ("a", "id", "uuid", "public.idgen_uuidv7()", None, None)
    assert b == ("b", "id", "integer", "identity", 0, "public.b.id")
    assert c[5] == "layout js53"
    assert c[4] == pytest.approx(db.one("SELECT idgen_snowflake(layout => 'js53')") / 2**53)


def test_a_role_learns_only_what_it_may_read(db):
    db.run(USERS.format("serial") + HALF + "INSERT INTO users DEFAULT VALUES")
    reader = db.another("reader")
    assert reader.rows(KEYS) == []
    db.run("GRANT INSERT ON users TO reader")
    assert reader.one(KEYS)[4] is None
    db.run("GRANT SELECT ON users TO reader")
    assert reader.one(KEYS)[4] == pytest.approx(0.5)
    db.run("ALTER TABLE users ENABLE ROW LEVEL SECURITY")
    assert reader.one(KEYS)[4] is None
    db.run("GRANT USAGE ON users_id_seq TO reader")
    assert reader.one(KEYS)[4] == pytest.approx(0.5)


@pytest.mark.parametrize("key", ["id", "tenant, id"])
def test_no_large_table_is_read(db, key):
    db.run(
        f"CREATE TABLE t (tenant int, id serial, pad text, PRIMARY KEY ({key})) "
        "WITH (fillfactor = 10);"
        "INSERT INTO t (tenant, pad) SELECT 1, repeat('x', 900) FROM generate_series(1, 2000)"
    )
    read = "SELECT pg_stat_get_xact_blocks_fetched('t'::regclass)"
    with db.connection.transaction():
        before = db.one(read)
        assert db.one(KEYS)[4] == pytest.approx(2000 / LAST, rel=1e-3)
        assert db.one(read) - before < 10
        assert (
            db.rows("SELECT FROM pg_locks WHERE relation = 't'::regclass AND pid = %s", db.pid)
            == []
        )


def test_on_a_standby(new_server, new_copy):
    primary = new_server()
    primary.psql(USERS.format("serial") + HALF + "CREATE UNLOGGED TABLE u (id serial, user_id int)")
    assert Session(new_copy(primary).start()).rows(KEYS)[0][4] == pytest.approx(0.5)
