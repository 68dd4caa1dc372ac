"""Steps that the tests of specs share."""

import json

from psycopg.types.json import Jsonb


def spec(target, *keys, **fields):
    """A key is a name, or a name and its references."""
    entries = [
        {"key": key} if isinstance(key, str) else {"key": key[0], "references": list(key[1:])}
        for key in keys
    ]
    return {"target": target, "keys": entries, **fields}


def when(column, **conditions):
    return {"column": column, "when": conditions}


def plan(db, spec, planner="migration_plan"):
    return db.rows(f"SELECT * FROM idgen_{planner}(%s) ORDER BY step", Jsonb(spec))


def migrate(db, spec):
    steps = plan(db, spec, "migrate")
    assert plan(db, spec) == []
    return steps


def migrate_online(db, spec):
    for step in plan(db, spec, "online_migration_plan"):
        db.run(step[1])
    assert plan(db, spec, "online_migration_plan") == plan(db, spec) == []


def refusal(db, spec, planner="migration_plan"):
    return db.error(f"SELECT * FROM idgen_{planner}(%s)", Jsonb(spec))


def spec_in(hint):
    return json.loads(hint[hint.index("{") :])


def accepted(draft):
    """The draft of a user who agrees with every guess."""
    for key in draft["keys"]:
        key["references"] = key.get("references", []) + key.pop("unsure", [])
    return draft


def type_of(db, table, column):
    return db.one(
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute "
        "WHERE (attrelid, attname) = (%s::regclass, %s)",
        table,
        column,
    )
