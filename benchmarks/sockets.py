"""From a committed request to its card on the last of 1,000 sockets"""

import json
import resource
import secrets
import selectors
import socket
import time
from contextlib import closing

from websockets.client import ClientProtocol
from websockets.frames import Frame, Opcode
from websockets.uri import parse_uri

from benchmarks import floor
from benchmarks.report import figure, interleaved, ratio
from benchmarks.workload import prose
from tests.support.hub import Hub
from tests.support.postgres import execute
from tests.support.waiting import free_port

SOCKETS = 1000
ACK_EVERY = 16  # as in static/js/live.js


class Tab:
    """An open inbox. It does no more than it must, so that the server is what gets timed."""

    def __init__(self, server, session):
        address = parse_uri(f"ws://127.0.0.1:{server.port}/ws/live/?cards=1")
        self.protocol = ClientProtocol(address, origin=server.url)
        self.socket = socket.create_connection(("127.0.0.1", server.port), timeout=60)
        self.received = 0
        request = self.protocol.connect()
        request.headers["Cookie"] = f"reviewhub_session={session}"
        self.protocol.send_request(request)
        self._flush()

    def read(self):
        data = self.socket.recv(2**16)
        assert data, f"The socket closed: {self.protocol.close_rcvd or self.protocol.handshake_exc}"
        self.protocol.receive_data(data)
        messages = []
        for event in self.protocol.events_received():
            if isinstance(event, Frame) and event.opcode is Opcode.TEXT:
                messages.append(event.data)
                self.received += 1
                if self.received % ACK_EVERY == 0:
                    self.protocol.send_text(b'{"ack":%d}' % self.received)
        self._flush()
        return messages

    def _flush(self):
        for data in self.protocol.data_to_send():
            self.socket.sendall(data)


class Crowd:
    def __init__(self):
        self.selector = selectors.DefaultSelector()
        self.tabs = []

    def join(self, server, sessions):
        tabs = [Tab(server, session) for session in sessions]
        for tab in tabs:
            self.selector.register(tab.socket, selectors.EVENT_READ, tab)
        self.tabs += tabs
        self.wait(b'"type":"sync"', tabs)
        return tabs

    def wait(self, marker, tabs):
        """Read every socket until these have all had the marker. Returns its last message."""
        waiting, deadline = set(tabs), time.monotonic() + 60
        while waiting:
            assert time.monotonic() < deadline, f"{len(waiting)} sockets never had {marker}"
            for key, _ in self.selector.select(1):
                for message in key.data.read():
                    if marker in message:
                        waiting.discard(key.data)
                        last = message
        return bytes(last).decode()

    def close(self):
        self.selector.close()
        for tab in self.tabs:
            tab.socket.close()


def measure(server, rounds):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 8 * SOCKETS), most))
    with Hub(database=server.url()) as hub, closing(Crowd()) as crowd:
        hub.add_user("coder", "program")
        sessions = hub.call(sign_in, SOCKETS)
        execute(hub.database_url, floor.TABLE)
        port = free_port()
        daphne = ["-m", "daphne", "-b", "127.0.0.1", "-p", port, "benchmarks.floor:application"]
        bare = hub.spawn("floor", *daphne, port=port).start()
        hub.start(runners=0)
        tabs = {hub.web: [], bare: []}
        for web, joined in tabs.items():
            for start in range(0, SOCKETS, 25):  # daphne's backlog of connections is 50
                joined += crowd.join(web, sessions[start : start + 25])
        cards = []

        def timed(web, commit, *arguments):
            marker = secrets.token_hex(8)
            time.sleep(0.15)  # so that the last round's acknowledgements are not in the way
            committed = hub.call(commit, marker, *arguments)
            card = crowd.wait(marker.encode(), tabs[web])
            taken = 1000 * (time.time() - committed)
            cards.append(card.replace(marker, "MARKER"))
            return taken

        taken = interleaved(
            6 * rounds,
            ours=lambda: timed(hub.web, ask),
            floor=lambda: timed(bare, feed, cards[-1]),
        )
    assert "Allow once" in json.loads(cards[0])["html"]
    yield figure(
        f"ReviewHub, {SOCKETS:,} people, a card of {len(cards[0]):,} bytes", taken["ours"], "ms"
    )
    yield figure("A bare tail-and-send of the same bytes", taken["floor"], "ms")
    yield ratio("Over the floor", taken["ours"], taken["floor"], at_most=1.46)


# The rest runs through `hub.call`.


def sign_in(count):
    """Each socket has a person and a session of its own, whose rights are checked for each card."""
    from reviewhub.accounts.models import Membership, Team, User
    from tests.dashboard.seeds import session_for

    team = Team.objects.get()
    people = User.objects.bulk_create(User(username=f"person{n}") for n in range(count))
    Membership.objects.bulk_create(Membership(user=p, team=team, role="reviewer") for p in people)
    return [session_for(person.username) for person in people]


def ask(marker):
    from tests.dashboard.seeds import outside

    outside("coder", arguments={"command": f"deploy {marker}"}, agent_reason=prose()[:200])
    return time.time()


def feed(marker, card):
    from django.db import connection

    with connection.cursor() as cursor:
        message = card.replace("MARKER", marker)
        cursor.execute("INSERT INTO feed (message) VALUES (%s); NOTIFY feed", [message])
    return time.time()
