import pytest

from reviewhub.runtime.models.claude import Claude
from reviewhub.testing import run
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


@pytest.fixture
def play(server, claude):
    """Runs a graph against a script, and fails the test if the API would have refused a request."""

    def play(graph, *script, input="go", **options):
        server.reset(script)
        return run(graph, input, model=claude, **options)

    yield play
    assert [why for why in server.refused if "too long" not in why] == []
