"""The socket, against real daphne processes."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import httpx2
import psycopg
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from reviewhub.dashboard.live.open_pages import ACK_EVERY, WINDOW
from tests.dashboard import seeds
from tests.dashboard.conftest import AGENTS
from tests.dashboard.markup import Markup

SOCKETS_PER_USER = 50
_numbers = count()


class Socket:
    """A page's end of the socket. It acknowledges only as it reads, as a page does."""

    def __init__(self, url, session, query, origin=None):
        self.connection = connect(
            f"{url.replace('http', 'ws')}/ws/live/?{query}",
            origin=origin or url,
            additional_headers={"Cookie": f"reviewhub_session={session}"},
            max_queue=None,
            proxy=None,
        )
        self.seen = []

    def until(self, kind, wanted=lambda message: True):
        while True:
            self.seen.append(message := json.loads(self.connection.recv(20)))
            if len(self.seen) % ACK_EVERY == 0:
                self.connection.send(json.dumps({"ack": len(self.seen)}))
            if message["type"] == kind and wanted(message):
                return message

    def card(self, id):
        return self.until("card", lambda message: message["request"]["id"] == id)

    def closing_code(self):
        with pytest.raises(ConnectionClosed) as closed:
            self.until("nothing")
        return closed.value.rcvd.code

    @property
    def cards(self):
        return [message["request"]["id"] for message in self.seen if message["type"] == "card"]


@pytest.fixture(scope="module")
def hub(make_module_hub):
    return make_module_hub(agents=AGENTS).start(webs=2, runners=0)


class Team:
    """A team of its own for one test, with a program that raises requests."""

    def __init__(self, hub, stack):
        self.hub, self.stack, self.slug = hub, stack, f"team{next(_numbers)}"
        self.bot = self.add("program")

    def add(self, role="reviewer"):
        return self.hub.add_user(f"user{next(_numbers)}", role, self.slug).name

    def session(self, name=None):
        return self.hub.call(seeds.session_for, name or self.add())

    def open(self, session=None, query="cards=1", web=0, greeted=True, **options):
        socket = Socket(self.hub.webs[web].url, session or self.session(), query, **options)
        self.stack.enter_context(socket.connection)
        if greeted:
            socket.until("sync")
        return socket

    def ask(self, **fields):
        return self.hub.call(seeds.outside, self.bot, **fields)


@pytest.fixture
def teams(hub):
    with ExitStack() as stack:
        yield lambda: Team(hub, stack)


@pytest.fixture
def ours(teams):
    return teams()


def test_a_card_reaches_its_team_on_every_web_process_and_no_other_team(ours, teams):
    theirs = teams()
    here, there, counting, stranger = (
        ours.open(),
        ours.open(web=1),
        ours.open(query=""),
        theirs.open(),
    )
    id = ours.ask()
    for socket in (here, there):
        message = socket.card(id)
        assert message["request"]["pending"]
        assert "Allow once" in message["html"]
        assert list(message["counts"].values()) == [1]
    assert "html" not in counting.card(id)
    marker = theirs.ask()
    stranger.card(marker)
    assert stranger.cards == [marker]


def test_each_audience_gets_the_card_that_is_true_for_it(ours):
    reviewer, lead = ours.open(), ours.open(ours.session(ours.add("lead")))
    id = ours.ask(terms={"role": "lead"})
    assert Markup(reviewer.card(id)["html"]).decisions == {"deny"}
    assert Markup(lead.card(id)["html"]).decisions == {"allow_once", "deny"}


def test_only_a_tab_that_notifies_is_nudged_and_only_for_what_its_reader_could_allow(ours):
    ours.add("lead")  # with nobody who could allow it, everyone would be told
    notifying, quiet = ours.open(), ours.open()
    notifying.connection.send(json.dumps({"notifies": True}))
    ours.ask(terms={"role": "lead"})
    id = ours.ask()
    assert notifying.until("nudge")["request"]["id"] == id
    quiet.card(ours.ask())
    assert "nudge" not in {message["type"] for message in quiet.seen}


def test_a_very_large_card_is_announced_and_not_pushed(ours):
    socket = ours.open()
    assert "data-fold" in socket.card(ours.ask(arguments={"command": "x" * 100_000}))["html"]
    wide = {f"field{number}": "x" * 1000 for number in range(60)}
    assert "html" not in socket.card(ours.ask(arguments=wide))


def test_a_request_that_rolls_back_makes_no_card(hub, ours):
    socket = ours.open()
    hub.call(seeds.outside_rolled_back, ours.bot)
    socket.card(marker := ours.ask())
    assert socket.cards == [marker]


def test_the_handshake_is_refused_to_those_with_no_right(hub, ours, teams):
    thread = hub.call(seeds.start, teams().add())
    for options in (
        {"session": "signed-out"},
        {"session": ours.session(ours.bot)},
        {"origin": "http://127.0.0.1:1"},
        {"query": f"thread={thread}"},
        {"query": "thread=%00"},
    ):
        with pytest.raises(InvalidStatus, match="403"):
            ours.open(**options)


def test_streaming_text_reaches_only_the_pages_of_that_thread(hub, ours):
    thread = hub.call(seeds.start, ours.add())
    watching, inbox = ours.open(query=f"thread={thread}"), ours.open()
    hub.call(seeds.stream, thread, "Hello")
    assert watching.until("text")["text"] == "Hello"
    inbox.card(ours.ask())
    assert "text" not in [message["type"] for message in inbox.seen]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (None, 4401),
        ({"is_active": False}, 4401),
        ({"role": "reviewer"}, 4403),
        ({"password": "!"}, 4000),
    ],
    ids=["signed out", "deactivated", "demoted", "new password"],
)
def test_a_socket_closes_with_its_rights_and_hears_no_more(hub, ours, change, code):
    name = ours.add("lead")
    socket = ours.open(session := ours.session(name))
    if change:
        hub.call(seeds.change, name, **change)
    else:
        hub.call(seeds.sign_out, session)
    ours.ask()
    assert socket.closing_code() == code
    assert socket.cards == []


def test_a_slow_client_is_sent_a_bounded_number_and_then_reads_again(hub, ours):
    slow = ours.open()
    hub.call(seeds.flood, ours.bot, 250)
    ours.open().card(id := ours.ask())  # once a quick client has it, the slow one has missed it
    slow.until("sync", lambda message: sum(message["counts"].values()) == 1)
    assert len(slow.cards) <= WINDOW
    page = httpx2.get(
        hub.url, cookies={"reviewhub_session": ours.session()}, trust_env=False, timeout=60
    )
    assert id in page.text
    assert slow.card(ours.ask())["request"]["pending"]


def test_who_has_a_card_open_shows_across_web_processes(ours):
    id, name = ours.ask(), ours.add()
    watcher, viewer = ours.open(), ours.open(ours.session(name), web=1)
    viewer.connection.send(json.dumps({"viewing": id}))
    (by_card,) = watcher.until("viewers")["viewers"].values()
    assert list(by_card[id].values()) == [name]
    viewer.connection.close()
    assert list(watcher.until("viewers")["viewers"].values()) == [{}]


def test_rubbish_closes_only_the_socket_that_sent_it(ours):
    rude, other = ours.open(), ours.open()
    rude.connection.send('{"viewing": "not an id"}')
    assert rude.closing_code() == 4000
    assert other.card(ours.ask())["request"]["pending"]


def test_one_person_has_a_limited_number_of_sockets(ours):
    session = ours.session()
    for _ in range(SOCKETS_PER_USER):
        ours.open(session)
    assert ours.open(session, greeted=False).closing_code() == 4429
    assert ours.open().card(ours.ask())["request"]["pending"]


@pytest.mark.postgres
def test_200_page_loads_and_50_sockets_stay_under_the_connection_cap(hub, ours):
    def connections():
        query = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
        return watcher.execute(query).fetchone()[0]

    session = ours.session()
    with (
        psycopg.connect(hub.database_url, autocommit=True) as watcher,
        httpx2.Client(
            cookies={"reviewhub_session": session}, trust_env=False, timeout=60
        ) as client,
        ThreadPoolExecutor(20) as pool,
    ):
        before = most = connections()
        sockets = [ours.open(session) for _ in range(50)]
        for page in pool.map(client.get, [hub.url] * 200):
            assert page.status_code == 200
            most = max(most, connections())
    assert most - before <= 13  # one web process's pool, and its listener
    assert sockets[-1].card(ours.ask())["request"]["pending"]
