import pytest

from tests.support.anthropic_server import AnthropicServer
from tests.support.postgres import Postgres


@pytest.fixture(scope="session")
def postgres(pytestconfig):
    """A server that these tests may restart, or None on SQLite."""
    if pytestconfig.getoption("database") == "sqlite":
        yield None
        return
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def database(postgres):
    return postgres.url() if postgres else "sqlite"


@pytest.fixture(scope="module")
def model():
    with AnthropicServer() as server:
        yield server
