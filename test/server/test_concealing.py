"""Concealed IDs find their rows through the index, and no error gives a secret key away."""

import pytest
from support import GENERATORS, TABLES, Session

SECRET = "00112233445566778899aabbccddeeff"
KEY = f"'\\x{SECRET}'"


@pytest.mark.parametrize("kind", ["uuidv7", "snowflake"])
def test_a_public_id_finds_its_row_by_the_primary_key(db, kind):
    db.run(f"{TABLES}; INSERT INTO t_{kind} (n) SELECT generate_series(1, 20000); ANALYZE")
    assert db.one(
        f"SELECT count(DISTINCT public), bool_and(idgen_reveal(public, {KEY}) = id), "
        "abs(corr(n, place)) < 0.05 FROM (SELECT *, rank() OVER (ORDER BY public) AS place "
        f"FROM t_{kind}, idgen_conceal(id, {KEY}) AS public) AS ranked"
    ) == (20000, True, True)

    db.run(f"CREATE TABLE keys AS SELECT {KEY}::bytea AS key")
    db.run("SET plan_cache_mode = force_generic_plan")
    public = db.one(f"SELECT idgen_conceal(id, {KEY}) FROM t_{kind} WHERE n = 77")
    for key in (KEY, "(TABLE keys)"):
        db.run(
            f"DEALLOCATE ALL; PREPARE find ({GENERATORS[kind]}) AS "
            f"SELECT n FROM t_{kind} WHERE id = idgen_reveal($1, {key})"
        )
        assert db.one(f"EXECUTE find ('{public}')") == 77
        assert f"t_{kind}_pkey" in db.column(f"EXPLAIN EXECUTE find ('{public}')")[0]


def test_no_error_or_log_line_shows_the_key(new_server):
    server = new_server({"log_parameter_max_length_on_error": -1})
    db = Session(server)
    for call in [
        f"idgen_conceal(-1, {KEY})",
        f"idgen_reveal(idgen_uuidv7(), {KEY})",
        f"idgen_conceal(1, '{SECRET}')",
        f"idgen_conceal(idgen_uuidv7(), '\\x{SECRET}00')",
        f"idgen_public_id(1, 'Ord', ARRAY[{KEY}::bytea])",
        f"idgen_public_id(1, 'ord', ARRAY[{KEY}::bytea, NULL])",
        f"idgen_public_id(1, 'ord', ARRAY[[{KEY}::bytea]])",
        f"idgen_public_id_uuid('', 'ord', array_fill({KEY}::bytea, '{{63}}'))",
        f"idgen_public_id_bigint('', 'ord', ARRAY['{SECRET}'::bytea])",
    ]:
        for statement in (f"SELECT {call}", f"DO $$BEGIN PERFORM {call}; END$$"):
            error = db.error(statement)
            assert error.sqlstate == "22023" and error.context is None
            assert (
                SECRET not in f"{error.message_primary} {error.message_detail} {error.message_hint}"
            )
    assert db.error("SELECT idgen_reveal(-1, %t)", bytes.fromhex(SECRET)).context is None
    assert server.log().count("ERROR") == 19 and SECRET not in server.log()

    # Other errors keep their context, also after one of ours was caught.
    caught = f"BEGIN PERFORM idgen_conceal(-1, {KEY}); EXCEPTION WHEN OTHERS THEN END"
    assert "line 1 at RAISE" in db.error(f"DO $$BEGIN {caught}; RAISE 'mine'; END$$").context
