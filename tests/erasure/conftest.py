"""A name planted wherever text can reach, and a search for it that shares no code with erasure."""

import base64
import gzip
import re
import zlib
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import TypedDict

import pytest
from django.apps import apps
from django.core.mail import send_mail
from langgraph.config import get_store
from langgraph.types import interrupt

from reviewhub import Agent, Document, Preview, Toolbox, tool
from reviewhub.approvals import actions as approvals
from reviewhub.insights import rollups
from reviewhub.integrations.toolboxes import calls as toolbox_calls
from reviewhub.notifications import dispatcher, outbox
from reviewhub.notifications.actions import add_endpoint
from reviewhub.notifications.models import Preference, SlackMessage
from reviewhub.runner import actions as runner
from reviewhub.runtime.definitions.loader import Offered
from reviewhub.testing import call
from reviewhub.threads.models import StopNotice
from tests.integrations.langgraph.graphs import chain, host
from tests.runtime.conftest import line

NAME = 'Zoë "Quixley" 王'
# In every spelling of the name, and in what is left where one is cut. With fewer letters it
# would turn up by chance, in the base64 of a backup's hashes and salts.
TRACE = "quixley"


def has_trace(data):
    """Also inside base64, as a backup's bytes and some mail are."""
    spellings = [data]
    for run in re.findall(rb"[A-Za-z0-9+/\n]{16,}={0,2}", data):
        with suppress(ValueError):
            spellings.append(base64.b64decode(run))
    return any(TRACE.encode() in each.lower().replace(b"=\n", b"") for each in spellings)


def files_with_trace(*places):
    files = [each for place in map(Path, places) for each in (place, *place.rglob("*"))]
    read = {each: each.read_bytes() for each in files if each.is_file()}
    unpacked = {f: gzip.decompress(data) if f.suffix == ".gz" else data for f, data in read.items()}
    return sorted(file.name for file, data in unpacked.items() if has_trace(data))


def tables_with_trace():
    def stored(model):
        rows = model._default_manager.values_list()
        return repr([bytes(v) if isinstance(v, memoryview) else v for row in rows for v in row])

    models = [model for model in apps.get_models() if not model._meta.proxy]
    return {model._meta.label for model in models if TRACE in stored(model).lower()}


def pdf_of(text):
    """One page, compressed as a word processor would write it."""
    page = zlib.compress(f"BT /F 12 Tf ({text}) Tj ET".encode("cp1252"))
    font = (
        b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica/Encoding/WinAnsiEncoding>>>>>>"
    )
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]/Contents 4 0 R/Resources%s>>" % font,
        b"<</Length %d/Filter/FlateDecode>>stream\n%s\nendstream" % (len(page), page),
    ]
    pdf, index = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += b"%010d 00000 n \n" % len(pdf)
        pdf += b"%d 0 obj\n%s\nendobj\n" % (number, body)
    return pdf + index + b"trailer<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % len(pdf)


def write_mail():
    """Queue every delivery, and send only the mail."""
    outbox.fill()
    dispatcher.drain("email")


class State(TypedDict):
    text: str


@pytest.fixture
def home(settings, tmp_path):
    settings.REVIEWHUB_HOME, settings.EMAIL_FILE_PATH = tmp_path, tmp_path / "mail"
    settings.EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
    return tmp_path


@pytest.fixture
def shop(inline, home, reviewer):
    """Starts threads that wait to refund whoever their input names."""
    refunded = []

    @tool(session_scope=["customer"], preview=lambda customer: Preview(f"Pays {customer}"))
    def refund(customer: str) -> str:
        refunded.append(customer)
        return "paid"

    def start(customer, user=reviewer, **options):
        turns = [lambda prompt: call(refund, customer=prompt.messages[0]["content"]), "done"]
        return inline.start(
            user, Agent("shop", instructions="Help.", tools=[refund]), customer, turns, **options
        )

    return SimpleNamespace(start=start, refund=refund, refunded=refunded)


@pytest.fixture
def box(inline, program, shop):
    """Sends one call to a toolbox, as an MCP client does."""
    offered = Offered("box", "toolbox", Toolbox("box", tools=[shop.refund]), "", "", "")
    inline.catalog.toolboxes["box"] = offered

    def send(customer):
        client = toolbox_calls.Client(program, offered, "one")
        request, _ = toolbox_calls.begin(client, "refund", {"customer": customer})
        inline.run()
        return request.call.thread

    return send


@pytest.fixture
def planted(transactional_db, inline, home, shop, box, team, lead, team_admin):
    """The ids of threads that have the name in every kind of row, mail and log that they make."""
    told = ["request.raised", "request.settled", "thread.ended"]
    add_endpoint(team_admin, team, "webhook", "https://example.com/", told)
    Preference.objects.create(user=lead, channel="email", occasions=["request.raised"])

    @tool(ask=False)
    def write_to(subject: str, body: str) -> list:
        send_mail(subject, body, None, ["someone@example.com"])
        # The trail's copy of this result is cut off within the name.
        return ["x" * 3985 + NAME, Document(f"For {NAME}".encode(), "text/plain", NAME)]

    turns = [
        call(write_to, subject=f"To {NAME}", body="é" * 600 + NAME),  # too long for a plain line
        call(shop.refund, customer=NAME.upper()),
        call(shop.refund, customer="x" * 147 + NAME),  # which a mail cuts off
        f"Done for {NAME}",
    ]
    agent = Agent("support", instructions="Help.", tools=[write_to, shop.refund])
    given = {"context": {"customer": NAME}, "secrets": {"pin": f"pin of {NAME}"}}
    first = inline.start(lead, agent, f"{'word ' * 22}{NAME}", turns, **given)
    (request,) = inline.pending(first)
    approvals.comment(lead, request, f"I know {NAME}")
    approvals.preview_edit(lead, request, {"customer": f"Dr {NAME}"})
    inline.run()
    inline.decide(team_admin, request, "allow_session", reason=NAME, note=NAME)
    SlackMessage.objects.create(request=request, conversation="C1", ts="1", headline=NAME)
    StopNotice.objects.create(thread=first, checkpoint=first.head, reason=NAME)
    runner.send_signal(lead, first, "paid", {NAME: 1})

    inner = line(State, name="inner", a=lambda state: {"text": NAME.lower()})
    nested = inline.start(lead, line(State, sub=inner), {"text": "hello"}, context={"who": NAME})
    fork = runner.fork_thread(lead, nested, nested.head, {"text": f"Fork for {NAME}"})
    inline.run()
    runner.continue_thread(lead, nested, {"text": NAME + " and more" * 300})
    inline.run()

    def remember(state):
        get_store().put(("customers", NAME), NAME, {"name": NAME})
        return {"log": [f"A note that is long enough to be stored as a piece, about {NAME}"]}

    graph = chain(remember, ("ask", lambda state: interrupt({"about": NAME})))
    hosted = host(inline, lead, graph, {"topic": NAME, "log": []})

    ids = [first.public_id, fork.public_id, hosted.public_id, box(NAME).public_id]
    write_mail()
    rollups.catch_up()
    (home / "hub.log").write_text(
        '{"level": "info", "message": "Started"}\n'
        f'{{"message": "Zo\\u00eb \\"Quixley\\" \\u738b", "thread": "{ids[0]}", "agent": "a"}}\n'
        f"10:00:00 ERROR It failed thread={ids[2]} agent=a\nTraceback\n  KeyError: {NAME}\n"
        "10:00:01 INFO Stopped\n"
    )
    return ids
