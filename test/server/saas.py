"""The schema of a whole database, and an oracle for its links."""

from pathlib import Path

from specs import accepted, plan

SAAS = Path(__file__).with_name("saas.sql").read_text()


def draft_of(db, target):
    draft = accepted(db.one("SELECT idgen_migration_spec(%s)", target))
    if target == "uuidv7":
        draft["ignore"] = ["users.stripe_user_id"]
    return draft


def check_links(db, type=None):
    """The oracle knows only the tags. Returns how many links it has followed."""
    columns = db.rows(
        "SELECT table_name, column_name, udt_name FROM information_schema.columns "
        "WHERE table_schema = 'public' AND table_name !~ '^events_|revenue'"
    )
    names = {(table, column) for table, column, _ in columns}
    keys = {
        tag: key
        for table, column in names
        if column == "id" and (table, "tag") in names
        for tag, key in db.rows(f"SELECT tag, id::text FROM {table} WHERE tag IS NOT NULL")
    }
    followed = 0
    for table, column, udt in columns:
        if type and (column == "id" or (table, f"{column}_tag") in names):
            assert udt.lstrip("_") == ("text" if column == "row_id" else type), (table, column)
        if (table, f"{column}_tag") in names:
            each = "unnest" if udt.startswith("_") else ""
            links = db.rows(f"SELECT {each}({column})::text, {each}({column}_tag) FROM {table}")
            assert links and all(value == keys.get(tag) for value, tag in links), (table, column)
            followed += len(links)
    return followed


def check_moved(db, draft):
    target = draft["target"]
    if target == "bigint":
        db.run(
            "SELECT setval(oid, 3e9::bigint) FROM pg_class WHERE relkind = 'S' "
            "AND relnamespace = 'public'::regnamespace AND relname !~ '^idgen'"
        )
    db.run("SELECT work()")
    assert check_links(db, "uuid" if target == "uuidv7" else "int8") > 4000
    assert plan(db, draft) == []
    if target == "uuidv7":
        assert db.one("SELECT count(*) FROM users JOIN teams USING (id)") == 0
    if target == "snowflake":
        others = "SELECT col FROM idgen_keys() WHERE generator !~ 'idgen_snowflake'"
        assert db.column(others) == ["no"]
        assert db.one("SELECT now() - idgen_timestamp(max(id)) < '10 min' FROM tickets")
    else:
        assert db.one("SELECT coalesce(max(used), 0) < 0.01 FROM idgen_keys()")
    assert db.one("SELECT sum(count) FROM workload") == db.one("SELECT count(*) FROM tickets")

    reader = db.another("reader")
    tenant = db.one("SELECT min(tag) FROM tenants")
    reader.run("SELECT set_config('app.tenant', %s, false)", tenant)
    assert reader.column("SELECT tenant_id_tag FROM tickets") == [tenant]
