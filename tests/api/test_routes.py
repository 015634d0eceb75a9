import pytest

from tests.runner.conftest import ONE_PUSH, ops
from tests.runtime.conftest import line
from tests.runtime.execution.test_graphs import State, note


def test_a_program_starts_a_thread_a_reviewer_decides_and_a_lead_audits(
    api, inline, program, reviewer, lead, push, runs
):
    body = {"agent": inline.offer(ops(push), ONE_PUSH), "input": "deploy", "id": "user-7:chat"}
    status, thread = api(program, "POST /threads", body)
    assert (status, thread["status"], thread["next"]) == (201, "queued", ["model"])
    assert api(program, "POST /threads", body)[1]["id"] == "user-7:chat"
    inline.run()
    (request,) = api(program, "GET /requests?status=pending&thread=user-7:chat")[1]["items"]
    route = f"POST /requests/{request['id']}/decision"
    assert api(program, route, {"decision": "allow_once"})[0] == 403
    status, settled = api(reviewer, route, {"decision": "allow_session"})
    assert (status, settled["status"]) == (200, "allowed")
    assert api(lead, route, {"decision": "deny"}) == (
        409,
        {
            "error": "conflict",
            "message": f"This request was already allowed by {reviewer.username}.",
        },
    )
    inline.run()
    thread = api(program, "GET /threads/user-7:chat")[1]
    assert (thread["status"], thread["error"], len(thread["state"]["messages"])) == (
        "done",
        None,
        4,
    )
    assert api(reviewer, "GET /audit")[0] == 403
    events = api(lead, "GET /audit?thread=user-7:chat")[1]["items"]
    assert (events[2]["action"], events[2]["actor"]["name"]) == (
        "request.allowed",
        reviewer.username,
    )
    (grant,) = api(reviewer, "GET /grants?thread=user-7:chat")[1]["items"]
    assert api(reviewer, f"DELETE /grants/{grant['id']}") == (204, None)
    assert api(reviewer, "GET /grants")[1]["items"] == []


@pytest.mark.parametrize(
    "body",
    [
        *({"decision": word} for word in (None, "", "false", 1, {}, "yes")),
        {},
        {"decision": "allow_once", "argumnets": {"service": "web"}},
        {"decision": "allow_once", "arguments": {"service": 1}},
        {"decision": "answer", "answer": "x"},
    ],
    ids=str,
)
def test_a_malformed_decision_is_422_and_decides_nothing(api, inline, waiting, reviewer, body):
    (request,) = inline.pending(waiting)
    status, error = api(reviewer, f"POST /requests/{request.public_id}/decision", body)
    assert (status, error["error"], inline.pending(waiting)) == (422, "invalid", [request])


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        ("{", 400, "Expecting property name"),
        ("[]", 400, "JSON object"),
        ("[" * 100_000, 400, "nested too deeply"),
        ('{"agent": "line", "input": {"text": ' + "[" * 200 + "]" * 200 + "}}", 422, "nested"),
        ('{"agent": "line", "input": {"n": NaN}}', 422, "nan"),
        ({"agent": "line", "input": {"text": "x" * 5_000_000}}, 413, "4 MB"),
        ({"agent": "line", "input": {"text": "x" * 17_000_000}}, 413, "larger"),
        ({"agent": "line"}, 422, "input: Field required"),
    ],
    ids=range(8),
)
def test_a_bad_body_gets_an_error_that_names_the_cause(api, inline, reviewer, body, status, named):
    inline.offer(line(State, a=note("a")))
    got, error = api(reviewer, "POST /threads", body)
    assert (got, named in error["message"]) == (status, True), error


def test_lists_page_by_cursor_and_prefixes_are_exact(api, inline, reviewer):
    for id in ("u_1:a", "u_1:b", "u_1:c", "ux1:a", "U_1:a"):
        inline.start(reviewer, line(State, a=note("a")), {}, public_id=id)
    first = api(reviewer, "GET /threads?prefix=u_1&limit=2")[1]
    second = api(reviewer, f"GET /threads?prefix=u_1&limit=2&cursor={first['next']}")[1]
    assert [t["id"] for t in first["items"] + second["items"]] == ["u_1:c", "u_1:b", "u_1:a"]
    assert second["next"] is None
    assert api(reviewer, "GET /threads?prefix=%00")[1]["items"] == []


def test_checkpoints_and_forks(api, inline, lead):
    inline.start(lead, line(State, a=note("a"), b=note("b")), {}, public_id="t")
    last, middle, first = api(lead, "GET /threads/t/checkpoints")[1]["items"]
    assert (last["parent"], middle["next"], first["parent"]) == (middle["id"], ["b"], None)
    detail = api(lead, f"GET /threads/t/checkpoints/{last['id']}")[1]
    assert (detail["state"]["log"], detail["writes"]) == (["a", "b"], {"log": ["b"]})
    body = {"checkpoint": middle["id"], "update": {"log": ["x"]}, "id": "f"}
    assert api(lead, "POST /threads/t/fork", body)[0] == 201
    inline.run()
    (fork,) = api(lead, "GET /threads?forked_from=t")[1]["items"]
    assert (fork["id"], fork["state"]["log"]) == ("f", ["a", "x", "b"])
    compared = api(lead, "GET /threads/t/compare/f")[1]
    assert (compared["parted_at"]["id"], compared["state"][0]["field"]) == (middle["id"], "log")


def test_pause_edit_cancel_and_follow_up(api, inline, lead):
    body = {"agent": inline.offer(line(State, a=note("a"))), "input": {}, "id": "t"}
    api(lead, "POST /threads", body)
    assert api(lead, "POST /threads/t/pause")[0] == 200
    inline.run()
    assert api(lead, "POST /threads/t/state", {"replace": {"n": 3}})[1]["state"]["n"] == 3
    assert api(lead, "POST /threads/t/messages", {"input": {}})[0] == 409
    assert api(lead, "POST /threads/t/retry")[0] == 409
    assert api(lead, "POST /threads/t/cancel")[1]["status"] == "cancelled"
    assert api(lead, "POST /threads/t/messages", {"input": {}})[1]["status"] == "queued"


def test_no_token_and_no_route_are_errors_of_the_same_shape(api, db):
    assert api(None, "GET /threads")[1]["error"] == "unauthorized"
    assert api(None, "POST /nothing")[1]["error"] == "not_found"
    assert "/api/v1/threads" in api(None, "GET /openapi.json")[1]["paths"]
