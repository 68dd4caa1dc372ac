"""What a session keeps from one Snowflake statement to the next never changes a result."""

import itertools

from support import SECOND


def test_each_statement_gets_its_own_node_and_layout(db):
    calls = [(1, "twitter"), (2, "twitter"), (2, "js53"), (1, "discord"), (5000, "twitter")]
    for earlier, later in itertools.product(calls, calls[:-1]):
        # The last of the calls fails, after it has parsed its layout.
        db.run(
            f"DO $$ BEGIN PERFORM idgen_snowflake{earlier}; "
            "EXCEPTION WHEN invalid_parameter_value THEN END $$"
        )
        node, lead = db.one(
            "SELECT idgen_snowflake_node(id, %s), idgen_timestamp(id, %s) - clock_timestamp() "
            f"FROM idgen_snowflake{later} AS id",
            *[later[1]] * 2,
        )
        assert node == later[0] and abs(lead) < 60 * SECOND, (earlier, later)


def test_a_varying_layout_after_a_constant_one(db):
    db.run("SELECT idgen_snowflake(1, 'twitter')")
    layouts = "unnest('{twitter, js53, twitter}'::text[]) AS layout"
    assert db.column(f"SELECT idgen_snowflake(1, layout) < 2^53 FROM {layouts}") == [0, 1, 0]
