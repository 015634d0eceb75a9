"""The protocol's requests, through the unmodified SDK, whose parser is strict."""

import json
from decimal import Decimal

import pytest
from agentapprovalprotocol import Call, ConflictError, CredentialRefused, Gate, NotFound

from reviewhub.accounts import actions as accounts
from reviewhub.accounts.models import User
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.basics.secrets import MASK


def conflict(fn, *args):
    with pytest.raises(ConflictError) as caught:
        fn(*args)
    return caught.value.code


def test_a_call_waits_for_a_person_and_reports_how_it_went(desk):
    call = Call("c1", "refund", {"amount": 4.9}, server="pay", reasoning="Charged twice.")
    checking = desk.threads.submit(Gate(desk.client).check, call)
    card = desk.api.wait_for_request()
    assert (card["thread"], card["tool"], card["arguments"]) == (None, "refund", {"amount": 4.9})
    assert card["details"] == {"server": "pay"}
    desk.api.decide(card)
    assert checking.result().report("succeeded", "Refunded.")
    assert desk.told() == [
        ("request.raised", "program"),
        ("request.allowed", "person"),
        ("call.started", "person"),
        ("call.finished", "program"),
    ]
    assert desk.story()[-1]["detail"]["result"] == "Refunded."
    assert Gate(desk.client).check(call).status == "consumed"


def test_a_card_offers_only_what_the_protocol_can_carry(desk):
    path = f"/requests/{desk.ask(session=None).id}/decision"
    for decision in (
        {"decision": "allow_once", "arguments": {"amount": 1}},
        {"decision": "answer", "answer": "Done."},
        {"decision": "allow_session"},
    ):
        assert desk.api.post(path, json=decision).status_code == 422


def test_a_denial_a_deadline_and_a_cancellation_each_end_a_poll(desk):
    denied, late, dropped = desk.ask(), desk.ask(timeout="1s"), desk.ask()
    polls = [desk.threads.submit(desk.client.get, r.id, wait=30) for r in (denied, late, dropped)]
    desk.decide(denied, "deny", reason="Too much.")
    assert desk.client.cancel(dropped.id) == desk.client.cancel(dropped.id)
    ends = [poll.result() for poll in polls]
    assert [end.status for end in ends] == ["denied", "expired", "cancelled"]
    assert ends[0].decision.note == "Too much."
    assert desk.api.pending() == []
    assert conflict(desk.client.cancel, denied.id) == "already_terminal"
    assert {conflict(desk.client.consume, end.id, "k") for end in ends} == {"not_approved"}


def test_a_key_makes_one_request_and_an_approval_is_used_once(desk):
    body = {"tool": "refund", "arguments": {"a": 1, "b": 2}, "timeout": "5m"}
    posts = desk.threads.map(
        lambda _: desk.send("POST", "/v1/requests", key="k", json=body), "abcd"
    )
    assert sorted(post.status_code for post in posts) == [200, 200, 200, 201]
    request = desk.client.create(body, "k")
    assert conflict(desk.client.create, body | {"timeout": "6m"}, "k") == "idempotency_conflict"
    desk.decide(request)
    assert conflict(desk.client.report_outcome, request.id, "failed") == "not_consumed"

    path = f"/v1/requests/{request.id}/consume"
    tries = desk.threads.map(
        lambda key: (desk.send("POST", path, key=key).status_code, key), "abcd"
    )
    (won, key), *lost = sorted(tries)
    assert (won, [status for status, _ in lost]) == (200, [409] * 3)
    assert desk.client.consume(request.id, key).consumption
    for _ in range(2):
        assert desk.client.report_outcome(request.id, "failed").consumption.outcome
    assert conflict(desk.client.report_outcome, request.id, "succeeded") == "outcome_conflict"
    assert [action for action, _ in desk.told()][2:] == ["call.started", "call.failed"]


def test_a_grant_covers_one_session_of_one_program(desk):
    first, sibling = desk.ask(), desk.ask(arguments={"amount": 1})
    desk.decide(first, "allow_session")
    assert desk.client.get(sibling.id).status == "approved"
    later = desk.ask()
    assert later.status == "approved"
    other = desk.sdk(desk.add("other", "program").token)
    uncovered = desk.ask("two"), desk.ask(None), desk.ask(server="x"), desk.ask(client=other)
    assert {request.status for request in uncovered} == {"pending"}
    with pytest.raises(NotFound):
        other.consume(later.id, "k")

    [grant] = desk.api.items("/grants")
    desk.api.ok("DELETE", f"/grants/{grant['id']}")
    assert conflict(desk.client.consume, later.id, "k") == "not_approved"
    assert desk.told(later.id) == [("call.allowed", "grant"), ("call.denied", "system")]


def test_rules_decide_at_once_and_have_the_last_word(desk):
    desk.rule("allow", tool="look")
    desk.rule("ask", tool="wire", deadline=60, approvals=2)
    looked, wired = desk.ask(tool="look"), desk.ask(tool="wire")
    assert desk.client.consume(looked.id, "k").consumption
    assert desk.told(looked.id) == [("call.allowed", "rule"), ("call.started", "rule")]
    assert (wired.deadline_at - wired.created_at).total_seconds() < 90
    desk.decide(wired)
    assert desk.client.get(wired.id).status == "pending"

    told, waiting = desk.ask(), desk.ask()
    desk.decide(told)
    assert desk.client.get(told.id).status == "approved"
    desk.rule("deny", tool="refund", message="No refunds today.")
    desk.decide(waiting)
    for request in (desk.client.get(waiting.id), desk.ask()):
        assert request.status == "denied" and "No refunds today." in request.decision.note
    assert conflict(desk.client.consume, told.id, "k") == "not_approved"
    assert desk.told(told.id)[-1] == desk.told(waiting.id)[-1] == ("call.denied", "rule")


def test_a_halt_holds_a_yes_until_it_is_lifted(desk):
    desk.rule("allow", tool="look")
    before = desk.ask(tool="look")
    desk.halt()
    assert conflict(desk.client.consume, before.id, "k") == "not_approved"
    asked, ruled, dropped = desk.ask(), desk.ask(tool="look"), desk.ask(tool="look")
    late = desk.ask(tool="look", timeout="1s")
    desk.decide(asked)
    polls = [desk.threads.submit(desk.client.get, r.id, wait=30) for r in (asked, ruled)]
    assert desk.client.cancel(dropped.id).status == "cancelled"
    assert desk.client.get(late.id, wait=30).status == "expired"
    assert not any(poll.done() for poll in polls)
    desk.halt(on=False)
    assert [poll.result().status for poll in polls] == ["approved", "approved"]


def deactivate(name):
    accounts.deactivate(COMMAND_LINE, User.objects.get(username=name))


def test_only_a_live_program_may_ask(desk):
    for token in ("rh_unknown", desk.admin.token):
        with pytest.raises(CredentialRefused):
            desk.ask(client=desk.sdk(token))
    poll = desk.threads.submit(desk.client.get, desk.ask().id, wait=30)
    desk.hub.call(deactivate, desk.program.name)
    assert isinstance(poll.exception(), CredentialRefused)
    assert desk.api.pending() == []


def test_arguments_come_back_exactly_and_secrets_are_shown_nowhere(desk):
    key = "sk-" + "a1" * 16
    arguments = {"command": f"deploy {key}", "password": "deploy", "text": "é\0\u202e", "n": 7}
    body = {"tool": "run", "arguments": arguments, "timeout": "9999999999999h"}
    text = json.dumps(body | {"agent_reasoning": f"With {key}\0"})
    digits = "0.12345678901234567890123"
    sent = desk.send("POST", "/v1/requests", content=text.replace('"n": 7', f'"n": {digits}'))
    request = desk.client.get(sent.json()["id"])
    assert request.arguments == arguments | {"n": Decimal(digits)}
    assert (request.deadline_at - request.created_at).days == 7
    shown = {"command": f"deploy sk-{MASK}", "password": MASK, "n": digits}
    assert desk.decide(request)["arguments"] == arguments | shown
    desk.client.consume(request.id, "k")
    desk.client.report_outcome(request.id, "failed", f"Refused {key}")
    assert key not in json.dumps(desk.story()) + desk.hub.logs(10_000)


def test_bad_input_gets_the_protocols_error(desk):
    good = {"tool": "t", "arguments": {}, "timeout": "1m"}
    changes = [
        *({"tool": tool} for tool in ("", "a\0", "x" * 257, 1, None)),
        *({"timeout": timeout} for timeout in ("0s", "1d", "1m\n", 60)),
        *({"arguments": bad} for bad in ([], {"a": "\ud800"}, {"\ud800": 1}, {"a": float("nan")})),
        *({name: None} for name in ("server", "context", "agent_reasoning", "surprise")),
    ]
    bodies = [json.dumps(good | change) for change in changes]
    bodies += ["", "[]", "{", b"\xff", "[" * 100_000, '{"tool": "a", "tool": "b"}']
    for inner in ("[" * 99 + "]" * 99, "1e9" + "9" * 30, "9" * 5000):
        bodies.append(json.dumps(good).replace("{}", f'{{"a": {inner}}}'))
    answers = [(400, desk.send("POST", "/v1/requests", content=body)) for body in bodies]
    huge = good | {"arguments": {"a": "x" * 5_000_000}}
    answers += [
        (413, desk.send("POST", "/v1/requests", json=huge)),
        (400, desk.send("POST", "/v1/requests", key="", json=good)),
        (400, desk.send("GET", f"/v1/requests/{desk.ask().id}?wait=soon")),
        (404, desk.send("GET", "/v1/requests/%00")),
        (404, desk.send("GET", "/v2")),
        (405, desk.send("PUT", "/v1/requests")),
    ]
    for status, answer in answers:
        assert answer.status_code == status, answer.request.content[:200]
        error = answer.json()["error"]
        assert set(error) == {"type", "code", "message", "request_id"}
        assert error["request_id"] == answer.headers["X-Request-ID"]
    assert len(desk.api.pending()) == 1
