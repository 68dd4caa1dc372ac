import contextlib
import functools
import itertools
import os
import re
from pathlib import Path

import pytest
from harness.fake_clock import FakeClock
from harness.installation import Installation, build_idgen
from harness.process import scratch_folder
from harness.server import throwaway_server
from harness.slow_disk import SlowDisk

pytest.register_assert_rewrite("saas", "support")
from installing import FILE, INSTALL, PORTABLE, USER  # noqa: E402
from online import FAMILY  # noqa: E402
from releases import RELEASES  # noqa: E402
from support import Session  # noqa: E402

_names = itertools.count()
ROLES = "CREATE ROLE owner LOGIN; CREATE ROLE reader LOGIN"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that also run without the module: the planners', but for ULIDs."""
    for item in items:
        if re.match(r"test_(migrat|online|keys|maintenance|.*partition)", item.path.name):
            if "ulid" not in item.name.lower() and not item.get_closest_marker("needs_module"):
                item.add_marker("portable")


@pytest.fixture(scope="session")
def stock():
    """PostgreSQL with no idgen in it."""
    with scratch_folder() as folder:
        yield Installation(os.environ.get("PG_CONFIG", "pg_config"), folder).create()


@pytest.fixture(scope="session")
def installation(request):
    """The one that scripts/test built, or else a new one."""
    if PORTABLE:
        yield request.getfixturevalue("stock")
    elif "IDGEN_BUILT" in os.environ:
        yield Installation(os.environ["PG_CONFIG"], Path(os.environ["IDGEN_BUILT"]))
    else:
        with scratch_folder() as folder:
            yield build_idgen(folder)


@pytest.fixture(scope="session")
def oldest(installation):
    """The first PostgreSQL that scripts/test ran, if that is older than this one. Else this one."""
    if "IDGEN_OLDER_BUILT" not in os.environ:
        return installation
    return Installation(os.environ["OLDER_PG_CONFIG"], Path(os.environ["IDGEN_OLDER_BUILT"]))


@pytest.fixture(scope="session")
def shared_server(installation):
    with throwaway_server(installation) as server:
        server.init().configure({"idgen.node_id": 1, "fsync": "off", "wal_level": "logical"})
        server.start().psql(ROLES)
        yield server


@pytest.fixture
def new_database(shared_server, request):
    """Makes empty databases on the shared server. Their owner is no superuser."""
    sessions = []
    default = "postgres" if request.node.get_closest_marker("needs_superuser") else USER

    def make(user=default, options=""):
        name = f"test_{next(_names)}"
        shared_server.psql(f"CREATE DATABASE {name} OWNER owner {options}")
        sessions.append(Session(shared_server, name, user))
        return sessions[-1]

    yield make
    for session in sessions:
        # DROP DATABASE sleeps for 100 ms when it has to end a session.
        session.close()
        shared_server.psql(f"DROP DATABASE {session.database} WITH (FORCE)")


@pytest.fixture(scope="session")
def installed_by(shared_server):
    """Names a template in which a role has installed idgen. A copy is quicker than an install."""

    @functools.cache
    def template(role):
        name = f"installed_by_{role}"
        shared_server.psql(f"CREATE DATABASE {name} OWNER owner")
        with contextlib.closing(Session(shared_server, name, role)) as session:
            session.run(INSTALL)
        return name

    return template


@pytest.fixture
def db(new_database, installed_by):
    return new_database(options=f"TEMPLATE {installed_by(USER)}")


@pytest.fixture
def family(new_database, installed_by):
    """300 parents with a child each, as their owner."""
    db = new_database("owner", f"TEMPLATE {installed_by('owner')}")
    db.run(FAMILY)
    return db


@pytest.fixture
def blank_server(installation):
    """Makes servers that have no data yet."""
    with contextlib.ExitStack() as stack:

        def make(port=5432, of=installation):
            server = stack.enter_context(throwaway_server(of, port))
            # A crash here ends processes, and loses the same writes with fsync as without it. With
            # it, each recovery would first sync every file of the cluster.
            server.defaults["fsync"] = "off"
            return server

        yield make


@pytest.fixture
def new_server(blank_server):
    """Makes running servers with idgen installed. With `clock`, server.clock sets their time.
    With `slow_disk`, server.disk sets how long their flushes take."""

    def make(settings=None, clock=None, node=1, slow_disk=False, **where):
        server = blank_server(**where).init().configure(settings or {})
        if node is not None:
            server.configure({"idgen.node_id": node})
        if clock is not None:
            server.clock = FakeClock(server, clock)
        if slow_disk:
            server.disk = SlowDisk(server.configure({"fsync": "on"}))
        server.start().psql(INSTALL)
        return server

    return make


@pytest.fixture
def owned_database(blank_server, stock):
    """Makes servers with an empty database, and gives its owner's session. server.clock sets their
    time. Unless `of` says otherwise, they have no idgen to install."""

    def make(of=stock, settings=None):
        server = blank_server(of=of).init().configure(settings or {})
        server.clock = FakeClock(server)
        server.start().psql(f"{ROLES}; CREATE DATABASE app OWNER owner")
        return Session(server, "app", "owner")

    return make


@pytest.fixture(scope="session")
def old_file(tmp_path_factory):
    """The plain SQL file of 0.2.0."""
    (release,) = (release for release in RELEASES if release.version == "0.2.0")
    return (release.tree(tmp_path_factory.mktemp("old")) / "sql/portable/idgen.sql").read_text()


@pytest.fixture
def portable(owned_database):
    db = owned_database()
    assert db.rows("SELECT FROM pg_available_extensions WHERE name = 'idgen'") == []
    db.run(FILE)
    return db


@pytest.fixture
def new_copy(blank_server):
    """Makes base backups, not yet started: standbys, or the start of a recovery."""

    def make(primary, standby=True, clock=None, port=5432):
        copy = blank_server(port).base_backup(primary, standby)
        if clock is not None:
            copy.clock = FakeClock(copy, clock)
        return copy

    return make
