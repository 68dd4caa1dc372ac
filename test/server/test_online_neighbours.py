"""While a migration is prepared, backups, schema tools and odd writes work as before."""

import pytest
from online import LINKED, WRITE, call, prepare, run, tag_of, undo
from support import slow


def dump(db, user):
    return db.server.client("pg_dump", "-U", user, db.database)


def restored(new_database, script):
    copy = new_database()
    copy.server.psql(script, database=copy.database)
    return copy


@pytest.mark.parametrize(
    "rights",
    [
        "GRANT pg_read_all_data TO backup",
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO backup;"
        "GRANT SELECT ON ALL SEQUENCES IN SCHEMA public TO backup",
    ],
)
@pytest.mark.needs_superuser
def test_a_role_that_could_dump_still_can(family, new_database, rights):
    admin, plan = family.another(), call("parent", "uuidv7")
    admin.run(f"CREATE ROLE backup LOGIN; {rights}")
    try:
        prepare(family, plan)
        copy = restored(new_database, dump(family, "backup"))
        run(copy, plan)
        assert copy.one(LINKED) == 300
        copy.run("DROP OWNED BY backup")
    finally:
        admin.run("DROP OWNED BY backup; DROP ROLE backup")


def test_the_map_shows_no_key_that_row_security_hides(family):
    family.run("GRANT SELECT ON parent TO reader; ALTER TABLE parent ENABLE ROW LEVEL SECURITY")
    prepare(family, call("parent", "uuidv7"))
    count = f"SELECT count(*) FROM old_rows_{tag_of(family)}"
    assert (family.one(count), family.another("reader").one(count)) == (300, 0)


@pytest.mark.parametrize("target", ["snowflake", "uuidv7"])
@pytest.mark.parametrize("cascade", ["", "CASCADE"])
def test_a_schema_tool_cannot_stop_the_writes(family, target, cascade):
    """It drops what it does not know. Each drop is refused, or leaves a table that takes rows."""
    prepare(family, call("parent", target))
    drops = family.column(
        "SELECT format('ALTER TABLE %s DROP COLUMN %I', attrelid::regclass, attname) "
        "FROM pg_attribute JOIN pg_class ON oid = attrelid "
        "WHERE attname ~ 'idgen' AND relkind = 'r' "
        "UNION ALL SELECT 'DROP TABLE ' || tablename FROM pg_tables WHERE tablename ~ 'idgen'"
    )
    assert len(drops) == {"snowflake": 2, "uuidv7": 5}[target]
    for drop in drops:
        if not cascade:
            assert family.error(drop).sqlstate == "2BP01"
            continue
        with family.connection.transaction(force_rollback=True):
            family.run(f"{drop} CASCADE; {WRITE}; UPDATE parent SET n = n; UPDATE child SET n = n")
            assert family.one(LINKED) == 301


def test_a_copy_of_a_table_does_not_hold_up_the_end(family):
    family.run("GRANT SELECT ON child TO reader")
    reader = family.another("reader")
    for end in (lambda: undo(family, "parent"), lambda: run(family, call("parent", "uuidv7"))):
        prepare(family, call("parent", "uuidv7"))
        reader.run("DROP TABLE IF EXISTS copy; CREATE TEMP TABLE copy (LIKE child INCLUDING ALL)")
        end()
        assert family.one("SELECT count(*) FROM pg_proc WHERE proname ~ 'idgen_[0-9a-f]{6}'") == 0


def test_a_dump_of_one_table_restores_its_rows(family, new_database):
    prepare(family, call("parent", "uuidv7"))
    options = ("-t", "parent", "--section=pre-data", "--section=data", family.database)
    copy = restored(new_database, family.server.client("pg_dump", *options))
    assert copy.one("SELECT count(*) FROM parent") == 300


@pytest.mark.parametrize("done", [2, 7, *slow(3, 4, 5, 6)])
def test_rows_after_a_truncate_are_dated_now(family, done):
    family.run("UPDATE parent SET at = '2020-01-01Z'; GRANT ALL ON parent, child TO reader")
    plan = call("parent", "uuidv7", "at")
    run(family, plan, f"step <= {done}")
    family.run(f"{WRITE}; SELECT pg_sleep(0.002)")
    truncated = family.one("SELECT date_trunc('milliseconds', clock_timestamp())")
    family.another("reader").run("TRUNCATE parent, child")
    family.run("TRUNCATE parent, child RESTART IDENTITY")
    family.run(";".join([WRITE] * 301))
    run(family, plan)
    assert family.one("SELECT min(idgen_timestamp(id)) FROM parent") >= truncated
    assert family.one(LINKED) == 301


def test_an_upsert_that_inserts_nothing_costs_one_row_of_the_map_until_the_end(family):
    family.run("ALTER TABLE parent ADD UNIQUE (n)")
    prepare(family, call("parent", "uuidv7"))
    family.run("INSERT INTO parent (n) SELECT generate_series(1, 300) ON CONFLICT DO NOTHING")
    assert family.one(f"SELECT count(old_key) FROM new_rows_{tag_of(family)}") == 300
    run(family, call("parent", "uuidv7"))
    assert family.one("SELECT count(*) FROM pg_class WHERE relname ~ 'idgen_[0-9a-f]{6}'") == 0
