import pytest
from projects import Django, Drizzle, Rails, SQLAlchemy
from server.conftest import installation, new_database, shared_server  # noqa: F401


@pytest.fixture
def new_project(new_database, tmp_path_factory):  # noqa: F811
    """Makes projects, each with an empty database. Their user owns it, and is no superuser."""
    return lambda framework: framework(tmp_path_factory.mktemp("project"), new_database("owner"))


@pytest.fixture(params=[SQLAlchemy, Django, Rails, Drizzle], ids=lambda kind: kind.__name__)
def project(request, new_project):
    return new_project(request.param)
