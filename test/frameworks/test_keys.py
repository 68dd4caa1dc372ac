"""The lines of docs/frameworks.md work, in each framework and for each kind of key."""

from projects import NAMES, Drizzle, Rails, SQLAlchemy
from support import schema_of

# For each model: the type of its key, its generator, and the type that the generator returns.
KEYS = {
    "user": ("uuid", "idgen_uuidv7", "uuid"),
    "order": ("uuid", "idgen_ulid", "ulid"),
    "event": ("bigint", "idgen_snowflake", "bigint"),
}
COLUMN = (
    "SELECT data_type, replace(column_default, 'idgen.', '') FROM information_schema.columns "
    "JOIN information_schema.key_column_usage USING (table_name, column_name) WHERE table_name = %s"
)


def test_a_bulk_insert_is_one_statement_and_reads_back_exactly(project):
    project.migrate()
    for model, (type, generator, _) in KEYS.items():
        assert project.db.one(COLUMN, project.table(model)) == (type, f"{generator}()")
        inserts, returned, read = project.insert(model)
        assert inserts == 1, model
        assert returned == read == project.stored(model)
        assert [name for _, name in returned] == NAMES


def test_a_diff_finds_only_true_changes(project):
    project.migrate()
    assert project.changes() == ""
    # Each new function lands beside the generator that it replaces.
    project.db.run("SET search_path = idgen, public")
    for model, (_, generator, result) in KEYS.items():
        project.db.run(f"CREATE FUNCTION new_{model}_id() RETURNS {result} RETURN {generator}()")
        project.change_default(model, generator, f"new_{model}_id")
    changes = project.changes()
    assert all(f"new_{model}_id" in changes for model in KEYS), changes


def test_sqlalchemy_queries_ulids_in_a_uuid_column(new_project):
    project = new_project(SQLAlchemy)
    project.migrate()
    ulid = "01ARZ3NDEKTSV4RRFFQ69G5FAV"
    project.db.run(f"INSERT INTO orders VALUES ('{ulid}'::ulid, 'old'), (DEFAULT, 'new')")
    ask = "for test in has_key, in_july: print(session.query(as_ulid).filter(test).scalar())"
    assert project.run(project.ulids + ask).split() == [ulid, ulid]


def test_rails_loads_its_dump(new_project):
    first, second = new_project(Rails), new_project(Rails)
    first.migrate()
    second.run(first.read("schema.rb"))
    assert second.dump() == first.read("schema.rb")
    second.db.run("DROP TABLE schema_migrations, ar_internal_metadata")
    assert schema_of(second.db) == schema_of(first.db)


def test_drizzle_pushes_and_queries_with_idgen_in_its_own_schema(new_project):
    project = new_project(Drizzle)
    project.db.run(project.extension)
    assert "Changes applied" in project.changes()
    assert project.changes() == ""
    project.insert("order")
    recent = "idgen.idgen_within(id::idgen.ulid, tstzrange(now() - interval '1 hour', NULL))"
    assert project.run(f"console.log(await db.$count(orders, sql`{recent}`))") == "1000\n"
