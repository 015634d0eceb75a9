"""What reviewhub/core/webserver.py relies on inside daphne and Twisted.

tests/operations/test_webserver.py and tests/audit/test_download.py check the results on a real
server. These say which assumption an upgrade broke.
"""

import subprocess
import sys

from daphne import access, http_protocol
from twisted.internet.testing import StringTransport

CHANGED = "daphne or Twisted has changed, so update reviewhub/core/webserver.py: "


class Server:
    """As much of daphne's server as a request needs until its body is complete."""

    def protocol_connected(self, request):
        pass


def test_daphne_shows_our_request_class_each_piece_of_a_body(monkeypatch):
    seen = []

    class Spy(http_protocol.WebRequest):
        def gotLength(self, length):
            super().gotLength(length)
            seen.append((length, getattr(self.channel, "_path", None), hasattr(self, "content")))

        def handleContentChunk(self, data):
            seen.append(data)

        def requestReceived(self, *line):
            seen.append("complete")

    monkeypatch.setattr(http_protocol, "WebRequest", Spy)
    factory = http_protocol.HTTPFactory(Server())
    factory.timeOut = None
    channel = factory.buildProtocol(None)
    channel.makeConnection(StringTransport())
    channel.dataReceived(b"POST /a?b HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nhi")
    assert seen, CHANGED + "replacing http_protocol.WebRequest no longer has any effect."
    assert seen == [(2, b"/a?b", True), b"hi", "complete"], (
        CHANGED + "BoundedRequest needs the length, the channel's _path and then the body."
    )


# In a process of its own, because importing daphne.server installs Twisted's reactor.
SEND = """
from daphne.server import Server, twisted_loop
import asyncio

async def application(scope, receive, send):
    print(type(send).__name__, getattr(send, "args", None))

asyncio.set_event_loop(twisted_loop)
server = Server(application, ["unused"])
server.connections = {"the request": {}}
server.create_application("the request", {})
twisted_loop.run_until_complete(server.connections["the request"]["application_instance"])
"""


def test_send_leads_to_the_request():
    done = subprocess.run([sys.executable, "-c", SEND], capture_output=True, text=True)
    assert done.stdout == "partial ('the request',)\n", (
        CHANGED + f"Paced cannot find the request in `send`, so downloads pile up. {done.stderr}"
    )


def test_a_request_can_be_paced():
    for name in ("registerProducer", "unregisterProducer", "producer"):
        assert hasattr(http_protocol.WebRequest, name), CHANGED + f"Paced needs request.{name}."


def test_the_access_log_is_written_by_the_method_that_we_wrap(monkeypatch):
    entries = []
    monkeypatch.setattr(
        access.AccessLogGenerator, "write_entry", lambda log, **entry: entries.append(entry)
    )
    details = {"client": "here", "method": "GET", "path": "/a", "status": 200, "size": 0}
    access.AccessLogGenerator(None)("http", "complete", details)
    assert [entry.get("request") for entry in entries] == ["GET /a"], (
        CHANGED + "the access log would show secrets, as it bypasses write_entry(request=...)."
    )
