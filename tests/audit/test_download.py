"""A download under real daphne, to a client that stops reading."""

import socket
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.http import HttpResponse
from django.urls import path

from reviewhub.core.downloads import download
from reviewhub.core.webserver import Paced
from tests.support.waiting import free_port, wait_until

PIECE, PIECES = b"x" * 65_536, 2_000
made = []


def _big(request):
    return download(request, (made.append(1) or PIECE for _ in range(PIECES)), "text/csv", "a.csv")


urlpatterns = [path("big", _big), path("made", lambda request: HttpResponse(str(len(made))))]


def serve(port):
    from daphne.server import Server

    settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"], SECRET_KEY="test")
    Server(Paced(get_asgi_application()), [f"tcp:port={port}:interface=127.0.0.1"]).run()


@pytest.fixture
def port():
    port = free_port()
    script = f"import {__name__} as module; module.serve({port})"
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2]) as server:
        try:
            wait_until(lambda: _listening(port))
            yield port
        finally:
            server.kill()


def _listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_download_is_made_only_as_fast_as_it_is_read(port):
    readings = []

    def has_stopped():
        with urlopen(f"http://127.0.0.1:{port}/made") as answer:
            readings.append(int(answer.read()))
        return readings[-1] and readings[-5:] == readings[-1:] * 5

    with urlopen(f"http://127.0.0.1:{port}/big") as response:
        wait_until(has_stopped)
        assert readings[-1] < PIECES / 4
        assert sum(map(len, iter(lambda: response.read(2**20), b""))) == PIECES * len(PIECE)
