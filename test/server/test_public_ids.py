"""The recipe of docs/concealing.md, and the Python and JavaScript versions against the module."""

import json
import random
import re
import string
from uuid import UUID

import psycopg
import pytest
from harness.process import ROOT, run
from support import GENERATORS, Session, examples

from examples import public_id as python

SECRET, FUNCTIONS, USE, VIEW, ROTATE, RETIRE = examples(ROOT / "docs/concealing.md")
# What each version gives for a bad prefix or bad keys.
REFUSED = "refused"
JAVASCRIPT = """
import { readFileSync } from 'node:fs';
import * as ids from './examples/public_id.mjs';
const names = { public_id: 'publicId', public_id_bigint: 'publicIdBigint',
                public_id_uuid: 'publicIdUuid' };
console.log(JSON.stringify(JSON.parse(readFileSync(0)).map(([name, value, prefix, keys]) => {
  try {
    return ids[names[name]](value, prefix, keys.map((key) => key && Buffer.from(key, 'hex')));
  } catch (error) {
    if (error instanceof RangeError) return 'refused';
    throw error;
  }
})));
"""


@pytest.mark.every_version
@pytest.mark.parametrize("kind", GENERATORS)
def test_the_recipe_keeps_row_security_uses_the_index_and_rotates(new_server, kind):
    type = GENERATORS[kind]
    # The pair for this type stands beside the page's own, under other names.
    script = (FUNCTIONS + USE + VIEW).replace("bigint", type).replace("snowflake", kind)
    script = re.sub(r"\b(public|real)_id\b", r"\1_key", script).replace("_id_ulid", "_id_uuid")
    db = Session(new_server())
    db.server.psql(SECRET + FUNCTIONS + script)
    db.run(
        "INSERT INTO orders (item) SELECT n FROM generate_series(1, 5000) AS n; ANALYZE orders;"
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY;"
        "CREATE POLICY few ON orders USING (item = '7')"
    )
    old = dict(db.rows("SELECT item, id FROM public_orders"))
    web = db.another()
    web.run("SET ROLE web; SET plan_cache_mode = force_generic_plan")
    web.run("PREPARE find AS SELECT item FROM orders WHERE id = real_key($1, 'ord')")

    def find(*texts):
        return [web.column(f"EXECUTE find ('{text}')") for text in texts]

    assert web.rows("SELECT item, id FROM public_orders") == [("7", old["7"])]
    assert find(old["7"], old["8"], "7", old["7"].replace("ord", "inv", 1)) == [["7"], [], [], []]
    assert "orders_pkey" in web.column(f"EXPLAIN EXECUTE find ('{old['7']}')")[0]
    assert web.error("TABLE secret.keys").sqlstate == "42501"

    db.run(ROTATE)
    new = web.one("SELECT id FROM public_orders")
    assert new[:5] == "ord_1" and new[5:] != old["7"][5:]
    assert find(old["7"], new) == [["7"], ["7"]]
    db.run(RETIRE)
    assert find(old["7"], new) == [[], ["7"]]

    web.run("RESET ROLE; CREATE ROLE stranger; SET ROLE stranger")
    for call in (f"real_key('{new}', 'ord')", "public_id(1, 'ord')", "real_id('', 'ord')"):
        assert web.error(f"SELECT {call}").sqlstate == "42501"


def test_the_recipe_survives_a_widening_and_one_rotation_too_many(new_server):
    db = Session(new_server())
    narrow = re.sub(r"bigint PRI.*\(\)", "integer PRIMARY KEY GENERATED ALWAYS AS IDENTITY", USE)
    db.server.psql(SECRET + FUNCTIONS + narrow + VIEW)
    shown = db.one("SELECT id FROM public_orders")
    db.run("SELECT idgen_migrate('orders', 'id', 'snowflake')")
    assert db.one("SELECT id FROM public_orders") == shown

    db.run(ROTATE * 61)
    assert db.error(ROTATE).sqlstate == "22023"
    assert db.one("SELECT real_id(%s, 'ord')", shown) == 1


def cases():
    """Calls as (function, value, prefix, keys): sound ones, damaged texts and bad arguments."""
    draw = random.Random(62)
    for _ in range(300):
        size = draw.choice([0, 1, 3, 14, 15, 63, draw.randrange(64)])
        prefix = "".join(
            draw.choice(string.ascii_lowercase + "___" * (0 < i < size - 1)) for i in range(size)
        )
        older = [draw.choice([None, draw.randbytes(16)]) for _ in range(draw.choice([0, 1, 61]))]
        keys = [*older, draw.randbytes(16)]
        number = draw.choice(
            [0, -1, 2**63 - 1, -(2**63), *[draw.getrandbits(64) - 2**63] * 8]
        )
        id = draw.choice([number, UUID(int=draw.getrandbits(draw.choice([8, 128, 128])))])
        yield "public_id", id, prefix, keys

        text = python.public_id(id, prefix, keys)
        at = draw.randrange(len(text))
        damaged = text[:at] + draw.choice(["", "z", "0", "00", "_", " ", "é", "٣"]) + text[at + 1 :]
        around = draw.choice(" \t\n\v\f\r\"'`\xa0\x1c")
        for given in (text, damaged, around + text + around, text.upper()):
            yield "public_id_bigint", given, prefix, keys
            yield "public_id_uuid", given, prefix, keys
    key = bytes(16)
    yield from ((name, None, "ord", [key]) for name in ("public_id_bigint", "public_id_uuid"))
    for name, value in [("public_id", 1), ("public_id_uuid", "")]:
        for prefix in ["Ord", "_a", "a_", "a1", "a\n", "é", "a" * 64]:
            yield name, value, prefix, [key]
        for keys in [[], [key] * 63, [bytes(15), key], [key, None]]:
            yield name, value, "ord", keys


def test_python_and_javascript_agree_with_the_module(db):
    def answer(call, *arguments):
        try:
            result = call(*arguments)
        except (ValueError, psycopg.errors.InvalidParameterValue):
            return REFUSED
        return None if result is None else str(result)

    calls = list(cases())
    module = [answer(db.one, f"SELECT idgen_{name}(%s, %s, %s)", *rest) for name, *rest in calls]
    assert module.count(None) > 1000 and module.count(REFUSED) == 21
    assert len(set(module)) > 600
    assert [answer(getattr(python, name), *rest) for name, *rest in calls] == module

    given = [(name, v, p, [key and key.hex() for key in keys]) for name, v, p, keys in calls]
    given = [(name, v if v is None else str(v), *rest) for name, v, *rest in given]
    node = ["node", "--input-type=module", "-e", JAVASCRIPT]
    assert json.loads(run(node, cwd=ROOT, input=json.dumps(given))) == module


def test_neither_version_wraps_or_rounds_an_id():
    for id in (2**63, -(2**63) - 1, 1.0, "1"):
        with pytest.raises(ValueError):
            python.public_id(id, "ord", [bytes(16)])
    ids = [2**53 - 1, 2**53 + 1, 1.5, str(2**63), "", "0x10", True, None]
    given = json.dumps([("public_id", id, "ord", ["00" * 16]) for id in ids])
    found = run(["node", "--input-type=module", "-e", JAVASCRIPT], cwd=ROOT, input=given)
    assert json.loads(found) == [python.public_id(ids[0], "ord", [bytes(16)]), *[REFUSED] * 6, None]
    assert python.public_id(None, "ord", [bytes(16)]) is None
