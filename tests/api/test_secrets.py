"""Secrets through edits and forks, and states that a route must not choke on."""

import json
from typing import TypedDict

import pytest

from reviewhub import Agent, UnknownOutcome, tool
from reviewhub.runtime.basics.secrets import MASK, Secrets
from reviewhub.testing import call
from tests.runtime.conftest import line

FIRST, SECOND = "hunter2-first", "hunter2-second"


class Account(TypedDict):
    key: str
    messages: list


@pytest.fixture
def login(runs):
    @tool(secret=["password"])
    def login(user: str, password: str) -> str:
        runs.append((user, password))
        return "in"

    return login


@pytest.fixture
def start(inline, lead, login):
    def start(password=FIRST):
        agent = Agent("door", instructions="", tools=[login])
        turns = [call(login, user="ada", password=password), "done", "done"]
        return inline.start(lead, agent, "go", turns, public_id="t")

    return start


@pytest.fixture
def fork(api, inline, lead):
    def fork(**change):
        newest = api(lead, "GET /threads/t/checkpoints")[1]["items"][0]["id"]
        reply = api(lead, "POST /threads/t/fork", {"checkpoint": newest, "id": "f", **change})
        inline.run()
        return reply

    return fork


def allow(api, inline, lead):
    (request,) = api(lead, "GET /requests?status=pending&thread=f")[1]["items"]
    api(lead, f"POST /requests/{request['id']}/decision", {"decision": "allow_once"})
    inline.run()


def messages_of(api, lead):
    return api(lead, "GET /threads/t")[1]["state"]["messages"]


def test_a_new_secret_in_a_forks_message_runs_and_shows_nowhere(
    api, inline, lead, start, fork, runs
):
    start()
    messages = messages_of(api, lead)
    messages[1]["content"][0]["input"]["password"] = SECOND
    reply = fork(replace={"messages": messages})
    allow(api, inline, lead)
    assert runs == [("ada", SECOND)]
    assert "hunter2" not in json.dumps([reply, api(lead, "GET /audit")])


def test_a_call_that_a_fork_adds_keeps_its_secret_from_the_trail(api, lead, start, fork):
    start(password="")
    arguments = {"user": "bo", "password": SECOND}
    use = {"type": "tool_use", "id": "mine", "name": "login", "input": arguments}
    reply = fork(update={"messages": [{"role": "assistant", "content": [use]}]})
    assert reply[0] == 201
    assert "hunter2" not in json.dumps([reply, api(lead, "GET /audit")])


def test_what_takes_a_secrets_place_in_the_state_is_secret(api, inline, lead, login, fork):
    graph = line(Account, a=lambda s: login("ada", s["key"]))
    inline.start(lead, graph, {"key": FIRST}, public_id="t")
    assert "hunter2" not in json.dumps([fork(update={"key": SECOND}), api(lead, "GET /audit")])


def test_a_secret_survives_a_message_being_put_ahead_of_it(api, inline, lead, start, fork, runs):
    start()
    fork(replace={"messages": [{"role": "user", "content": "First"}, *messages_of(api, lead)]})
    allow(api, inline, lead)
    assert runs == [("ada", FIRST)]


def test_a_mask_that_stands_for_nothing_is_refused_and_never_runs(api, lead, start, fork):
    start()
    arguments = {"user": "bo", "password": MASK}
    use = {"type": "tool_use", "id": "mine", "name": "login", "input": arguments}
    status, error = fork(update={"messages": [{"role": "assistant", "content": [use]}]})
    assert (status, MASK in error["message"]) == (422, True)


@pytest.mark.parametrize("password", ["password", "string"])
def test_a_secret_that_is_an_ordinary_word_leaves_the_card_editable(
    api, inline, lead, start, runs, password
):
    (request,) = inline.pending(start(password))
    assert request.arguments == {"user": "ada", "password": MASK}
    body = {"decision": "allow_once", "arguments": {"user": "bo", "password": MASK}}
    assert api(lead, f"POST /requests/{request.public_id}/decision", body)[0] == 200
    inline.run()
    assert runs == [("bo", password)]


def test_a_mounted_agent_refuses_messages_that_are_none_and_every_checkpoint_forks(
    api, inline, lead, fork
):
    graph = line(Account, chat=Agent("chat", instructions=""))
    inline.scripts["chat"] = ["hello"]
    thread = inline.start(lead, graph, {"messages": ["hi"]}, public_id="t")
    assert "must have a role and content" in thread.error
    assert fork(update={"messages": [{"role": "user", "content": "hi"}]})[0] == 201


def test_a_keyed_call_asks_after_one_was_given_up(inline, lead, runs):
    @tool(ask=False, key=["hotel"])
    def book(hotel: str) -> None:
        runs.append(hotel)
        raise UnknownOutcome("The line went dead.")

    agent = Agent("travel", instructions="", tools=[book])
    thread = inline.start(lead, agent, "go", [call(book, hotel="a")] * 2)
    inline.decide(lead, inline.pending(thread)[0], "deny")
    assert (runs, inline.pending(thread)[0].kind) == (["a"], "approval")


def test_a_secret_is_known_as_pythons_json_spells_it():
    secrets = Secrets([["password", "Pässword-99"]])
    assert secrets.mask(json.dumps({"p": "Pässword-99"})) == f'{{"p": "{MASK}"}}'
