"""Pictures and documents in a hub: where they are stored, and who gets them."""

import json
from typing import TypedDict

import pytest
from django.db import connection

from reviewhub import Agent, Document, Image, Preview, tool
from reviewhub.files.models import File
from reviewhub.operations import table_dump
from reviewhub.runner import actions
from reviewhub.runtime.models import request_files
from reviewhub.testing import call
from reviewhub.threads.models import Thread
from tests.runtime.conftest import line
from tests.support.people import token_for
from tests.support.pictures import PDF, api_block, picture

RED, BLUE = picture("red"), picture("blue")
red, blue = Image(RED, "image/png"), Image(BLUE, "image/png")
eyes = Agent("eyes", instructions="Look.")


class State(TypedDict, total=False):
    photo: Image
    size: int


@pytest.fixture
def fetch(client):
    def fetch(user, thread, file):
        path = f"/api/v1/threads/{thread}/files/{file['source']['digest']}"
        return client.get(path, headers={"Authorization": f"Bearer {token_for(user)}"})

    return fetch


def test_a_picture_sent_over_rest_is_stored_once_and_served(api, inline, lead, fetch):
    big = RED + bytes(3_500_000)  # its base64 is past the limit of an input
    inline.offer(eyes, ["Red.", "The same."])
    blocks = [{"type": "text", "text": "Look"}, api_block(big)]
    status, body = api(lead, "POST /threads", {"agent": "eyes", "input": blocks})
    inline.run()
    more = {"input": [api_block(big), api_block(PDF, "application/pdf")]}
    assert (status, api(lead, f"POST /threads/{body['id']}/messages", more)[0]) == (201, 200)
    inline.run()
    assert inline.prompts[1].messages[0]["content"][1].data == big
    assert File.objects.count() == 2
    rest = [each for each in table_dump.read(connection) if each["table"] != "files_file"]
    assert api_block(big)["source"]["data"][:60] not in json.dumps(rest, default=str)

    served = fetch(lead, body["id"], body["state"]["messages"][0]["content"][1])
    assert (served.content, served["Content-Type"]) == (big, "image/png")
    assert served["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in served["Content-Security-Policy"]
    served = fetch(lead, body["id"], Document(PDF, "application/pdf"))
    assert served["Content-Disposition"].startswith("attachment")


def test_a_bad_file_is_refused_and_nothing_is_stored(api, inline, lead):
    inline.offer(eyes)
    for block, status in (api_block(b"<svg/>"), 422), (api_block(RED + bytes(4_000_000)), 413):
        body = {"agent": "eyes", "input": [api_block(BLUE), block]}
        assert api(lead, "POST /threads", body)[0] == status
    assert (Thread.objects.count(), File.objects.count()) == (0, 0)


def test_a_typed_reference_reaches_no_other_threads_file(api, inline, lead, program, fetch):
    typed, sent = json.loads(json.dumps(red)), []

    @tool(read_only=True)
    def echo():
        return typed

    @tool(read_only=True)
    def read(photo: Image):
        return len(photo.data)

    def last_turn(prompt):
        sent.extend(request_files.with_data(prompt.messages))
        return "done"

    holder = inline.start(lead, eyes, [red], ["Red."])
    agent = Agent("thief", instructions="Look.", tools=[echo, read])
    thief = inline.start(program, agent, [typed], [call(echo), call(read, photo=typed), last_turn])
    assert json.dumps(sent).count(request_files.NOT_HELD) == 2
    assert "holds no such image" in sent[-1]["content"][0]["content"]
    assert fetch(program, thief, red).status_code == fetch(program, holder, red).status_code == 404
    assert fetch(lead, holder, red).status_code == 200

    inline.offer(line(State, work=lambda *_: None))
    status, body = api(program, "POST /threads", {"agent": "line", "input": {"photo": typed}})
    assert (status, "holds no such image" in str(body)) == (422, True)


def test_a_fork_has_its_parents_files_and_not_the_other_way_round(inline, lead, fetch):
    graph = line(State, work=lambda state, _: {"size": len(state["photo"].data)})
    thread = inline.start(lead, graph, {"photo": red})
    fork = actions.fork_thread(lead, thread, str(thread.checkpoints.earliest("pk").pk))
    inline.run()
    assert (inline.state(fork)["size"], fetch(lead, fork, red).content) == (len(RED), RED)
    actions.continue_thread(lead, fork, {"photo": api_block(BLUE)})
    assert [fetch(lead, each, blue).status_code for each in (fork, thread)] == [200, 404]


def test_a_result_taken_from_another_branch_brings_its_file(inline, lead, fetch):
    @tool(preview=lambda: Preview(red))
    def shoot():
        return blue

    thread = inline.start(lead, line(State, work=lambda *_: {"photo": shoot()}), {})
    assert fetch(lead, thread, inline.pending(thread)[0].details["files"][0]).content == RED
    first = str(thread.checkpoints.earliest("pk").pk)
    fork = actions.fork_thread(lead, thread, first)
    inline.run()
    inline.decide(lead, inline.pending(fork)[0])
    inline.decide(lead, inline.pending(thread)[0])  # asks again, and offers the fork's result
    inline.decide(lead, inline.pending(thread)[0], "answer")
    assert fetch(lead, thread, inline.state(thread)["photo"]).content == BLUE


def test_an_async_node_reads_a_stored_file(transactional_db, inline, lead):
    async def work(state, ctx):
        return {"size": len(state["photo"].data)}

    thread = inline.start(lead, line(State, work=work), {"photo": red})
    assert inline.state(thread)["size"] == len(RED)
