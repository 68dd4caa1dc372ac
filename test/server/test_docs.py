"""The SQL in the README and the docs runs, page by page, and gives the results that they show.

A line that starts with "-->" is the last row of the statement before it, as `psql -At` prints it.
"""

import re

import pytest
from harness.process import ROOT
from support import assert_examples, await_clock, examples

pytestmark = pytest.mark.every_version

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples(blank_server, page):
    server = blank_server().init()
    # The README starts from a stock server. The other pages start where it ends.
    if page.name == "README.md":
        server.start()
    else:
        server.configure({"idgen.node_id": 1}).start()
        server.psql("CREATE EXTENSION idgen; CREATE DATABASE shop")
    assert_examples(server, page)


@pytest.mark.parametrize(
    ("key", "start"),
    [
        ("bigint PRIMARY KEY DEFAULT idgen_snowflake()", "0"),
        ("uuid PRIMARY KEY DEFAULT idgen_uuidv7()", "idgen_uuid_nil()"),
        ("ulid PRIMARY KEY DEFAULT idgen_ulid()", "idgen_uuid_nil()"),
    ],
)
def test_the_outbox_consumer(db, key, start):
    page, program, sent = ROOT / "docs/polling.md", {}, []
    exec(examples(page, "python")[0], program)
    tables = re.sub(r"bigint PRIMARY .*\(\)", key, examples(page)[0])
    db.run(tables.replace("bigint", key.split()[0]).replace(", 0)", f", {start})"))
    slow = db.another()
    await_clock(db)

    def write(session, body):
        session.run("INSERT INTO outbox (body) VALUES (%s)", body)
        session.run("SELECT pg_sleep(0.003)")

    def consume():
        return program["consume"](db.connection, "mailer", sent.append)

    write(db, "first")
    slow.run("BEGIN")
    write(slow, "second")
    write(db, "third")
    assert consume() == 1
    slow.run("COMMIT")
    assert (consume(), consume(), sent) == (2, 0, ["first", "second", "third"])


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) < 16_000


def test_the_reference_has_an_example_of_everything(db):
    names = db.column(
        "SELECT DISTINCT proname || '(' FROM pg_proc WHERE proname LIKE 'idgen%' "
        "AND obj_description(oid, 'pg_proc') NOT LIKE 'Internal:%'"
    )
    db.run("LOAD 'idgen'")
    names += db.column("SELECT name FROM pg_settings WHERE name LIKE 'idgen.%'")
    text = "".join(examples(ROOT / "docs/reference.md"))
    assert len(names) > 40
    assert [name for name in names if name not in text] == []


@pytest.mark.parametrize("page", sorted({*PAGES, *ROOT.glob("*.md")}), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
