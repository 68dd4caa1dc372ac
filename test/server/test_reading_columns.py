"""A query that would misread a column is refused, and one that would not never is."""

import re

import pytest
from releases import UPDATE
from support import PGEDGE, SPY, restore

pytestmark = pytest.mark.every_version

HOUR = "tstzrange(now() - interval '1 hour', now() + interval '1 hour')"
JS53 = "idgen_snowflake(layout => 'js53')"
KEYS = f"""
    CREATE TABLE js (id bigint PRIMARY KEY DEFAULT {JS53}, n int DEFAULT 1);
    CREATE TABLE tw (id bigint PRIMARY KEY DEFAULT idgen_snowflake(), n int DEFAULT 1);
    CREATE TABLE ul (id uuid PRIMARY KEY DEFAULT idgen_ulid());
    INSERT INTO js DEFAULT VALUES; INSERT INTO tw DEFAULT VALUES;
    INSERT INTO ul SELECT FROM generate_series(1, 1000)
"""
# Each reads the key of {t}. {other} is a table of the other layout, with the same columns.
PATHS = [
    "SELECT idgen_timestamp(a.id) FROM {other}, {t} AS a",
    "SELECT idgen_timestamp(id => id) FROM {t}",
    "SELECT idgen_timestamp(id) FROM {t}_view",
    "SELECT idgen_timestamp(id) FROM {t}_barrier",
    "SELECT * FROM {t}_reader",
    "SELECT idgen_timestamp(id) FROM (SELECT n, id FROM {t} LIMIT 1) AS s",
    "SELECT idgen_timestamp(id) FROM (SELECT id FROM {t} GROUP BY id) AS s",
    "SELECT idgen_timestamp(id) FROM {t} GROUP BY ROLLUP (id)",
    "SELECT idgen_timestamp(max(id)) FROM {t}",
    "SELECT idgen_timestamp(min(id) OVER ()) FROM {t}",
    "SELECT idgen_timestamp((SELECT max(id) FROM {t})) FROM {other}",
    "SELECT idgen_timestamp(id) FROM (SELECT 1 AS id UNION ALL SELECT id FROM {t}) AS s",
    "SELECT idgen_timestamp(id) FROM (TABLE {t} EXCEPT TABLE {other}) AS s",
    "WITH c AS MATERIALIZED (TABLE {t}) SELECT (SELECT idgen_timestamp(id) FROM c) FROM {other}",
    "WITH c AS (INSERT INTO {t} (n) VALUES (2) RETURNING n, id) SELECT idgen_timestamp(id) FROM c",
    "WITH RECURSIVE c AS (TABLE {t} UNION TABLE c) SELECT idgen_timestamp(id) FROM c",
    "SELECT idgen_timestamp(id) FROM {t} FULL JOIN {t} AS b USING (id)",
    "SELECT idgen_timestamp(id) FROM (SELECT j.* FROM ({t} JOIN {t} b USING (id)) j LIMIT 1) AS s",
    "SELECT idgen_timestamp(x) FROM {other} "
    "LEFT JOIN (SELECT coalesce(id, 0) AS x FROM {t}) AS s ON false",
    "SELECT (SELECT idgen_timestamp(a.id) FROM {other} LIMIT 1) FROM {t} AS a",
    "SELECT idgen_timestamp(x) FROM {t} AS a, LATERAL (SELECT a.id AS x FROM {other} LIMIT 1) AS s",
    "SELECT idgen_timestamp(id::key) FROM {t}",
    "SELECT FROM {t}, idgen_timestamp(id)",
    "UPDATE {t} SET n = 1 WHERE idgen_timestamp(id) < now()",
    # In these the server simplifies the call with another query's range table at hand.
    "SELECT EXISTS (SELECT FROM {t} WHERE n = o.n AND idgen_timestamp(id) < now()) FROM {other} o",
    "SELECT (SELECT at FROM {t} AS a, LATERAL (SELECT * FROM idgen_timestamp(a.id) AS at) AS s "
    "LIMIT 1) FROM {other}",
]


@pytest.fixture
def keys(db):
    db.run(KEYS)
    return db


def refusal(db, query):
    error = db.error(query)
    assert error.sqlstate == "22023", query
    return f"{error.message_primary}. {error.message_hint}"


def hinted_call(db, query):
    return re.search(r"as in (.*)\.$", refusal(db, query))[1].replace("during", HOUR)


def test_the_hint_names_a_call_that_reads_the_layout(keys):
    keys.run("SELECT pg_sleep(0.01)")
    for call, test in {
        "idgen_timestamp(id)": f"<@ {HOUR}",
        f"idgen_within(id, {HOUR})": "",
        "idgen_settled(id)": "",
        "idgen_snowflake_node(id)": "= 1",
        "idgen_snowflake_sequence(id)": "= id % 256",
    }.items():
        right = hinted_call(keys, f"SELECT {call} FROM js")
        assert "'js53'" in right and keys.one(f"SELECT {right} {test} FROM js")
        assert keys.one(f"SELECT {call} IS NOT NULL FROM tw")
    assert keys.one("SELECT idgen_timestamp(id, 'twitter') < '2012-01-01Z' FROM js")
    assert keys.one("SELECT idgen_timestamp(id + 0) < '2012-01-01Z' FROM js")
    mixed = "SELECT idgen_timestamp(id) FROM (TABLE js UNION TABLE tw) AS s"
    assert "its own layout. That of tw.id differs" in refusal(keys, mixed)


@pytest.mark.parametrize("path, schema", [("public", ""), ("pg_catalog", "public.")])
def test_the_hint_names_a_call_that_reads_ulids(keys, path, schema):
    keys.run(f"SET search_path = {path}; SET idgen.ordering = cluster")
    for call, test in {
        "idgen_timestamp(id)": f"<@ {HOUR}",
        "idgen_timestamp_us(id)": f"<@ {HOUR}",
        f"idgen_within(id, {HOUR})": "",
    }.items():
        right = hinted_call(keys, f"SELECT public.{call} FROM public.ul")
        assert f"id::{schema}ulid" in right
        assert keys.one(f"SELECT count(*) FROM public.ul WHERE {right} {test}") == 1000
    keys.run("SELECT public.idgen_settled(id) FROM public.ul")


def test_the_column_is_found_however_a_query_reaches_it(keys):
    keys.run("CREATE DOMAIN key AS bigint CHECK (idgen_timestamp(VALUE) > '2000-01-01Z')")
    for t in ("js", "tw"):
        keys.run(
            f"CREATE VIEW {t}_view AS SELECT n, id FROM {t};"
            f"CREATE VIEW {t}_barrier WITH (security_barrier) AS TABLE {t}_view;"
            f"CREATE VIEW {t}_reader AS SELECT idgen_timestamp(id) FROM {t};"
            f"CREATE VIEW {t}_believed AS SELECT idgen_timestamp(id, 'twitter') FROM {t}"
        )
    for path in PATHS:
        keys.run(path.format(t="tw", other="js"))
        assert "'js53'" in refusal(keys, path.format(t="js", other="tw"))
    keys.run("TABLE js_believed")


def test_what_a_default_says_of_the_layout(db):
    db.run(
        f"{PGEDGE}; {SPY}; CREATE DOMAIN key AS bigint DEFAULT {JS53};"
        "CREATE FUNCTION snowflake.nextval(regclass) RETURNS bigint LANGUAGE sql AS 'SELECT 1';"
        f"CREATE FUNCTION wrapped() RETURNS bigint BEGIN ATOMIC SELECT {JS53}; END"
    )
    for column, hint in {
        "key": "'js53'",
        "key DEFAULT idgen_snowflake()": None,
        "bigint DEFAULT wrapped()": "'js53'",
        "bigint DEFAULT idgen_snowflake(1, 'discord'::varchar)": "'discord'",
        "bigint DEFAULT idgen_snowflake(layout => 'discord', node => 1)": "'discord'",
        "bigint DEFAULT snowflake.nextval()": "'pgedge'",
        "bigint DEFAULT snowflake.nextval('pg_class')": "'pgedge'",
        "bigint DEFAULT idgen_snowflake(1, 'js5' || spy() + 2)": "computes",
        "bigint DEFAULT idgen_snowflake(1, 'twitter, node=9, sequence=13')": "node=9",
        "bigint DEFAULT idgen_snowflake(1, 'pgedge, epoch=1288834974657')": None,
        "bigint DEFAULT idgen_snowflake(node => 2)": None,
        "bigserial": None,
        "bigint": None,
    }.items():
        db.run(f"CREATE TABLE t (id {column})")
        db.notices.clear()
        if hint is None:
            db.run("SELECT idgen_timestamp(id) FROM t")
        else:
            assert hint in refusal(db, "SELECT idgen_timestamp(id) FROM t"), column
        assert db.notices == []
        db.run("DROP TABLE t")


def test_only_idgens_generators_can_be_polled(db):
    db.run("SET idgen.ordering = cluster; CREATE SEQUENCE s")
    for name, body in {
        "next_id": "LANGUAGE plpgsql AS $$BEGIN RETURN nextval('s'); END$$",
        "counted": "RETURN nextval('s')",
        "as_text": "LANGUAGE plpgsql AS 'BEGIN RETURN IDGEN_SNOWFLAKE(); END'",
        "as_tree": "RETURN as_text()",
    }.items():
        db.run(f"CREATE FUNCTION {name}() RETURNS bigint {body}")
    for column, source in {
        "bigserial": "a sequence",
        "serial": "a sequence",
        "bigint GENERATED ALWAYS AS IDENTITY": "an identity",
        "bigint DEFAULT next_id()": "next_id()",
        "bigint DEFAULT counted()": "a sequence",
        "uuid DEFAULT gen_random_uuid()": "gen_random_uuid()",
        "uuid DEFAULT idgen_uuidv4()": "idgen_uuidv4()",
        "uuid DEFAULT idgen_uuidv6()": "idgen_uuidv6()",
        "uuid DEFAULT idgen_uuidv7('1 day')": "idgen_uuidv7(interval)",
        "ulid DEFAULT idgen_ulid_at(now())": "idgen_ulid_at(",
        "ulid DEFAULT idgen_uuidv7()": None,
        "bigint DEFAULT as_text()": None,
        "bigint DEFAULT as_tree()": None,
        "bigint DEFAULT 0": None,
    }.items():
        db.run(f"CREATE TABLE t (id {column})")
        layout = ", 'js53'" if "serial" in column else ""
        query = f"SELECT idgen_settled(id{layout}) FROM t"
        if source is None:
            db.run(query)
        else:
            assert f"t.id, whose values come from {source}" in refusal(db, query)
        db.run("DROP TABLE t")


def test_a_reference_holds_what_its_key_does(keys):
    keys.run(
        f"CREATE TABLE p (a bigint DEFAULT idgen_snowflake(), b bigint DEFAULT {JS53}, "
        "PRIMARY KEY (a, b)) PARTITION BY HASH (b);"
        "CREATE TABLE p0 (b bigint NOT NULL, a bigint NOT NULL);"
        "ALTER TABLE p ATTACH PARTITION p0 FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
        "CREATE TABLE c (y bigint DEFAULT 0 UNIQUE, x bigint, FOREIGN KEY (x, y) REFERENCES p);"
        "CREATE TABLE g (z int UNIQUE REFERENCES c (y), own bigint UNIQUE REFERENCES g (own));"
        "ALTER TABLE c ADD FOREIGN KEY (y) REFERENCES g (z)"
    )
    for column in ("b) FROM p", "b) FROM p0", "y) FROM c", "z) FROM g"):
        assert "in p.b" in refusal(keys, f"SELECT idgen_timestamp({column}")
    for column in ("a) FROM p0", "x) FROM c", "own) FROM g"):
        keys.run(f"SELECT idgen_timestamp({column}")


def test_a_key_is_not_locked_and_its_change_is_noticed(keys):
    keys.run("CREATE TABLE c (id bigint REFERENCES tw); SET lock_timeout = '1s'")
    other = keys.another()
    other.run(f"BEGIN; ALTER TABLE tw ALTER id SET DEFAULT {JS53}")
    keys.run("PREPARE q AS SELECT idgen_timestamp(id) FROM c; EXECUTE q")
    other.run("COMMIT")
    assert "'js53'" in refusal(keys, "EXECUTE q")


def test_an_old_database_works_until_the_update_and_restores_after_it(new_database):
    old, new = new_database(), new_database()
    old.run(
        f"CREATE EXTENSION idgen VERSION '0.2.0'; {KEYS};"
        "ALTER TABLE js ADD CHECK (idgen_timestamp(id) > '2000-01-01Z'), "
        "ADD at timestamptz GENERATED ALWAYS AS (idgen_timestamp(id)) STORED;"
        "CREATE INDEX ON js (idgen_timestamp(id)) WHERE idgen_within(id, '(,)');"
        "CREATE VIEW v AS SELECT idgen_timestamp(id) FROM js WHERE idgen_within(id, '(,)');"
        "CREATE MATERIALIZED VIEW m AS TABLE v"
    )
    rows = old.rows("TABLE v")
    old.run(UPDATE)
    restore(old, new, "plain", "postgres")
    for db in (old, new):
        assert "'js53'" in refusal(db, "TABLE v")
        assert db.rows("TABLE m") == rows
        db.run("INSERT INTO js DEFAULT VALUES; ANALYZE js; SET constraint_exclusion = on")
        assert db.one("SELECT count(*) FROM js WHERE n = 1") == 2


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM {t} WHERE id < idgen_snowflake_min(now() - interval '30 days'{layout})",
        "SELECT FROM {t} WHERE idgen_snowflake_max(current_date - 1{layout}) >= id",
        "SELECT FROM tw AS o, {t} AS t WHERE o.id > idgen_snowflake_min(current_date - 1) "
        "AND t.id BETWEEN 0 AND idgen_snowflake_max(current_date - 1{layout})",
        "SELECT FROM {t} WHERE id < (SELECT idgen_snowflake_min(now() - interval '1 day'{layout}))",
    ],
)
def test_a_bound_that_is_compared_with_a_column_needs_its_layout(keys, query):
    assert "(at, layout => 'js53')" in refusal(keys, query.format(t="js", layout=""))
    assert keys.run(query.format(t="js", layout=", layout => 'js53'")).rowcount == 0
    assert keys.run(query.format(t="tw", layout="")).rowcount == 0
