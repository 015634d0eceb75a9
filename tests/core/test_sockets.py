import asyncio

import pytest

from reviewhub.core.sockets import SameOrigin


def admitted(origin, host):
    reached = []

    async def note(*arguments):
        reached.append(True)

    async def ignore(*arguments):
        pass

    headers = [(b"host", host.encode())] + ([(b"origin", origin.encode())] if origin else [])
    asyncio.run(SameOrigin(note)({"headers": headers}, ignore, ignore))
    return bool(reached)


@pytest.mark.parametrize(
    ("origin", "host", "expected"),
    [
        ("http://localhost:8123", "localhost:8123", True),
        ("http://127.0.0.1:8000", "backend:9000", True),
        ("http://localhost:3000", "localhost:8123", False),
        ("http://other.example", "localhost:8123", False),
        ("http://rebound.example:8123", "rebound.example:8123", False),
        ("null", "localhost:8123", False),
        (None, "localhost:8123", False),
    ],
)
def test_only_the_hubs_own_pages_may_open_a_socket(origin, host, expected):
    assert admitted(origin, host) is expected


def test_a_plain_http_page_may_not_open_a_socket_to_a_hub_behind_tls(settings):
    settings.REVIEWHUB_URL, settings.ALLOWED_HOSTS = "https://hub.example", ["hub.example"]
    assert admitted("https://hub.example", "hub.example")
    assert not admitted("http://hub.example", "hub.example")
