"""From the model's first text to a client of the event stream, with 500 streams open"""

import selectors
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from pathlib import Path
from statistics import quantiles

from benchmarks.report import figure, target
from benchmarks.workload import prose
from tests.support.anthropic_server import AnthropicServer
from tests.support.hub import Hub

STREAMS = 500
REPLIES_A_SECOND = 10
_WAITING, _TEXT = b'"status":"waiting"', b"event: text"


class Clients:
    """Bare sockets, so that the hub is what gets timed."""

    def __init__(self, hub, token):
        self.hub, self.token = hub, token
        self.selector = selectors.DefaultSelector()

    def open(self, thread):
        client = socket.create_connection(("127.0.0.1", self.hub.port), timeout=60)
        client.sendall(
            f"GET /api/v1/threads/{thread}/events HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Authorization: Bearer {self.token}\r\n\r\n".encode()
        )
        self.selector.register(client, selectors.EVENT_READ, thread)

    def first(self, marker, threads):
        """When each of these threads' streams next had the marker."""
        heard, deadline = {}, time.monotonic() + 120
        while len(heard) < len(threads):
            assert time.monotonic() < deadline, f"Some streams never had {marker}"
            for key, _ in self.selector.select(1):
                data = key.fileobj.recv(2**16)
                assert data, f"The stream of {key.data} closed"
                if marker in data and key.data in threads:
                    heard.setdefault(key.data, time.monotonic())
        return heard

    def close(self):
        for key in list(self.selector.get_map().values()):
            key.fileobj.close()
        self.selector.close()


def measure(server, rounds):
    for name, database in (("PostgreSQL", server.url()), ("SQLite", "sqlite")):
        taken = _first_texts(database, 20 * rounds)
        yield figure(f"{name}, {REPLIES_A_SECOND} replies a second", taken, "ms")
        yield target(f"{name}, 95th percentile, ms", quantiles(taken, n=20)[-1], at_most=100)


def _first_texts(database, replies):
    spoke = {}

    def model(body):
        """It answers at once, which leaves the hub no time to catch up with the step before."""
        content = body["messages"][0]["content"]
        spoke[content if isinstance(content, str) else content[0]["text"]] = time.monotonic()
        return prose()[:400]

    with AnthropicServer(model, record=False) as claude:
        env = {**claude.env, "REVIEWHUB_THREADS_PER_MINUTE": 20_000}
        with Hub(Path(__file__).parent / "agents", database=database, env=env) as hub:
            app = hub.add_user("app", "program")
            hub.start()
            with closing(Clients(hub, app.token)) as clients, ThreadPoolExecutor(1) as sender:
                threads = [f"chat-{number}" for number in range(STREAMS)]
                for thread in threads:
                    app.api.start("chat", {}, id=thread, context={"name": thread})
                    clients.open(thread)
                    clients.first(_WAITING, {thread})

                def signal(some):
                    for thread, due in zip(
                        some, count(time.monotonic(), 1 / REPLIES_A_SECOND), strict=False
                    ):
                        time.sleep(max(0, due - time.monotonic()))
                        app.api.ok("POST", f"/threads/{thread}/signals/speak", {})

                # The first reply is not counted: the runner has yet to import the SDK.
                for some in (threads[:1], threads[1 : replies + 1]):
                    sending = sender.submit(signal, some)
                    heard = clients.first(_TEXT, set(some))
                    sending.result()
    return [1000 * (at - spoke[thread]) for thread, at in heard.items()]
