import pytest

from reviewhub.runtime.models.claude import Claude
from tests.support.anthropic_server import KEY, AnthropicServer


@pytest.fixture(scope="package")
def shared_server():
    with AnthropicServer() as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.reset()
    return shared_server


@pytest.fixture
def claude(server):
    return Claude(api_key=KEY, base_url=server.url)
