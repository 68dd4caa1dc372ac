"""Each trap that docs/frameworks.md names is real, and the way around it works."""

import json
import re

import pytest
from harness.process import HarnessError
from projects import NAMES, Django, Drizzle, Rails, SQLAlchemy


def test_sqlalchemy_inserts_row_by_row_without_the_flag(new_project):
    project = new_project(SQLAlchemy)
    project.edit("monotonic=True", "")
    project.migrate()
    for model in ("user", "order", "event"):
        assert project.insert(model)[0] == len(NAMES)


def test_sqlalchemy_2_0_inserts_in_bulk_without_the_flag(new_project):
    project = new_project(SQLAlchemy)
    project.older, project.bulk_insert = True, project.unflagged_insert
    with pytest.raises(HarnessError, match="unexpected keyword argument 'monotonic'"):
        project.migrate()
    project.edit("monotonic=True", "")
    project.migrate()
    for model in ("user", "order", "event"):
        inserts, returned, _ = project.insert(model)
        assert (inserts, sorted(returned)) == (1, sorted(project.stored(model)))


def test_sqlalchemy_mixes_up_random_keys_with_the_flag(new_project):
    project = new_project(SQLAlchemy)
    project.edit("idgen_uuidv7", "idgen_uuidv4")
    project.migrate()
    returned, stored = dict(project.insert("user")[1]), dict(project.stored("user"))
    assert returned.keys() == stored.keys() and returned != stored


def test_alembic_needs_the_spelling_that_postgresql_prints(new_project):
    project = new_project(SQLAlchemy)
    project.edit("BigInteger, func", "BigInteger, Uuid, func, text")
    project.edit("func.idgen_snowflake(monotonic=True)", project.js53)
    project.migrate()
    assert project.changes() == ""
    inserts, returned, _ = project.insert("event")
    assert inserts == 1 and int(returned[-1][0]) < 2**53

    project.edit("::text", "")
    project.edit("idgen_ulid(monotonic=True)", "idgen_ulid().cast(Uuid)")
    project.db.run(
        "ALTER TABLE events ALTER id SET DEFAULT idgen_snowflake(layout => 'js53');"
        "ALTER TABLE orders ALTER id SET DEFAULT CAST(idgen_ulid() AS UUID)"
    )
    assert sorted(re.findall(r"modify_default (\w+)", project.changes())) == ["events", "orders"]


def test_alembic_cannot_compare_a_ulid_default_with_a_uuid_one(new_project):
    project = new_project(SQLAlchemy)
    project.migrate()
    project.db.run("ALTER TABLE orders ALTER id SET DEFAULT gen_random_uuid()")
    with pytest.raises(HarnessError, match="operator does not exist: uuid = ulid"):
        project.changes()
    project.run(f"revise({project.new_default!r})")
    assert project.changes() == ""


def test_django_gives_a_new_object_a_placeholder(new_project):
    project = new_project(Django)
    project.migrate()
    code = """
for row in User(), Order(), Event():
    print(row.pk is None, row._state.adding)
    row.save()
    print(row._state.adding)
"""
    assert project.run(code) == "False True\nFalse\n" * 3


def test_django_5_2_leaves_the_placeholder_after_a_bulk_insert(new_project):
    project = new_project(Django)
    project.older = True
    project.migrate()
    for model in ("user", "order", "event"):
        inserts, returned, read = project.insert(model)
        assert (inserts, read) == (1, project.stored(model))
        assert all("DatabaseDefault" in key for key, _ in returned)
    assert project.run("print(type(User.objects.create().id).__name__)") == "UUID\n"


def test_django_prefers_default_to_db_default(new_project):
    project = new_project(Django)
    project.edit("from django.db import", "import uuid\nfrom django.db import")
    project.edit("UUIDField(", "UUIDField(default=uuid.uuid4,")
    project.migrate()
    assert project.run("print(User.objects.create().id.version)") == "4\n"


def test_rails_cuts_a_uuid_down_to_fit_a_plain_reference(new_project):
    right, wrong = new_project(Rails), new_project(Rails)
    wrong.edit(", type: :uuid", "")
    key = "019b6a2e-0000-7000-8000-000000000000"
    for project, stored in ((right, key), (wrong, "19")):
        project.migrate()
        project.run(f"Order.create!(user: User.create!(id: '{key}'))")
        assert project.db.one("SELECT user_id::text FROM orders") == stored


def test_rails_leaves_a_table_with_a_ulid_column_out_of_its_dump(new_project):
    project = new_project(Rails)
    project.edit(":orders, id: :uuid", ":orders, id: :ulid")
    project.migrate()
    assert '# Could not dump table "orders"' in project.read("schema.rb")
    assert 'create_table "orders"' not in project.read("schema.rb")


def test_drizzle_migrates_but_cannot_push_with_idgen_in_public(new_project):
    project = new_project(Drizzle)
    project.extension = "CREATE EXTENSION idgen"
    project.edit("idgen.", "")
    project.migrate()
    assert project.insert("event")[0] == 1
    assert "cannot drop sequence idgen_lease" in project.changes()


def test_drizzle_sees_false_changes_with_idgen_on_the_search_path(new_project):
    project = new_project(Drizzle)
    project.migrate()
    project.db.run(f"ALTER DATABASE {project.db.database} SET search_path = public, idgen")
    for _ in range(2):
        assert project.changes().count("SET DEFAULT") == 3


def test_drizzle_needs_the_spelling_that_postgresql_prints(new_project):
    project = new_project(Drizzle)
    project.edit("sql`idgen.idgen_snowflake()`", project.js53)
    project.migrate()
    assert project.changes() == ""
    project.edit("::text", "")
    project.edit("idgen_ulid()", "idgen_ulid()::uuid")
    for _ in range(2):
        assert project.changes().count("SET DEFAULT") == 2


def test_drizzle_rounds_a_snowflake_in_nested_rows_and_as_a_number(new_project):
    project = new_project(Drizzle)
    project.migrate()
    key = 2**60 + 1
    project.db.run(f"INSERT INTO events VALUES ({key}, 'a'); INSERT INTO users (name) VALUES ('a')")
    code = """
const nested = await db.query.users.findFirst({ with: { event: true } });
const [joined] = await db.select().from(users).innerJoin(events, eq(users.name, events.name));
show([nested.event, joined.events]);
"""

    def exact():
        return [int(id) == key for id, _ in json.loads(project.run(code))]

    assert exact() == [False, True]
    project.edit('mode: "bigint"', 'mode: "number"')
    assert exact() == [False, False]
