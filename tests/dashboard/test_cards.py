"""What each kind of card shows, and what its form does."""

import pytest

from reviewhub import Agent
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.runner.actions import fork_thread
from reviewhub.testing import call
from reviewhub.threads.models import Call
from tests.dashboard import agents, seeds
from tests.dashboard.markup import Markup


@pytest.fixture
def card(as_, second_reviewer):
    def read(request, user=second_reviewer):
        id = getattr(request, "public_id", request)
        return Markup(as_(user).get("/requests/cards/", {"id": id}))

    return read


@pytest.fixture
def result(inline):
    return lambda request: inline.state(request.thread)["results"][0]


def test_a_card_shows_everything_needed_to_decide(inline, reviewer, card):
    turn = ["Traffic is up.", call("push", service="web")]
    agent = Agent("ops", instructions="Operate.", tools=[agents.push])
    (request,) = inline.pending(inline.start(reviewer, agent, "scale", model=[turn, "done"]))
    page = card(request)
    for words in ("push", "replicas", "High risk", "Restarts web.", "Push the old file."):
        assert words in page.text
    for words in ("agent’s own words", "Traffic is up.", "Started by reviewer", "Waiting"):
        assert words in page.text
    assert "lasts 24 hours, in this thread only" in page.text
    assert page.find("div", **{"class": "diff-add"})
    assert page.decisions == {"allow_once", "allow_session", "deny", "stop"}
    assert "Scripted" not in page.text
    ApprovalRequest.objects.update(scripted=True)
    assert "own words (scripted)" in card(request).text


def test_5000_characters_are_readable_inert_and_flagged(asked, card):
    text = (
        "ls\n"
        + "\n" * 200
        + "<img src=x onerror=alert(1)>\u202e\u200b"
        + "word " * 960
        + "rm -rf /"
    )
    page = card(asked("note", text=text))
    assert not page.find("img")
    assert "<img src=x onerror=alert(1)>U+202EU+200B" in page.text
    assert page.text.count("word") >= 959
    assert "Folded: " in page.text
    assert "2 of them hidden" in page.text
    assert "rm -rf /" in page.source.partition("</details>")[2]  # the end is never folded


def test_the_outcome_of_an_allowed_call_shows_on_its_card(asked, click, card):
    request = asked("push", service="web")
    assert "Allowed once by second" in Markup(click(request, "allow_once")).text
    page = card(request)
    assert "The call finished" in page.text
    assert "web has 2 replicas" in page.text
    assert not page.decisions


def test_a_denial_carries_its_reason(asked, click, result):
    request = asked("push", service="web")
    click(request, "deny", reason="Not on a Friday")
    assert result(request) == "denied: Not on a Friday"


def test_the_loser_is_told_who_decided(asked, click, lead):
    request = asked("ask", question="Which?", mode="single", options=["a", "b"])
    click(request, "deny")
    response = click(request, "answer", by=lead)
    assert response.status_code == 409
    assert "denied by second" in response.json()["message"]


@pytest.mark.parametrize("decision", [None, "", "false", "1", "answer"])
def test_a_decision_that_is_not_on_offer_is_refused(asked, click, decision):
    assert click(asked("note", text="a"), decision).status_code == 422
    assert ApprovalRequest.objects.get().pending


def test_a_confirm_shows_its_details_and_offers_no_session_or_edit(asked, card):
    page = card(asked("book", nights=2))
    assert "西湖饭店" in page.text
    assert "800" in page.text
    assert page.decisions == {"allow_once", "deny", "stop"}
    assert "Edit" not in page.text


@pytest.mark.parametrize(
    ("mode", "form", "answer"),
    [
        ("single", {"choice": "1", "written": "ignored"}, "b"),
        ("single", {"choice": "other", "written": "c"}, "c"),
        ("multiple", {"choice": ["0", "other"], "written": "c"}, ["a", "c"]),
        ("single", {}, None),
        ("single", {"choice": "9"}, None),
        ("single", {"choice": "other", "written": " "}, None),
        ("multiple", {}, None),
    ],
)
def test_choices_become_the_answer_or_are_refused(asked, click, result, mode, form, answer):
    request = asked("ask", question="Which?", mode=mode, options=["a", "b"], other=True)
    response = click(request, "answer", **form)
    assert response.status_code == (422 if answer is None else 200)
    assert answer is None or result(request) == answer


def test_an_interrupts_form_is_checked_against_its_schema(asked, click, result):
    request = asked("trip")
    form = {"answer-0": "杭州", "answer-1": "0", "answer-2": "1", "answer-3": "1", "answer-4": "1"}
    assert "Nights: Enter 1 or more." in click(request, "answer", **form).json()["message"]
    click(request, "answer", **form | {"answer-1": "2"})
    assert result(request) == {
        "city": "杭州",
        "nights": 2,
        "room": "double",
        "breakfast": False,
        "extras": ["parking"],
        "remark": None,
    }


def test_a_breakpoint_continues(inline, reviewer, card, click):
    thread = inline.start(reviewer, agents.careful, {"steps": []})
    (request,) = inline.pending(thread)
    assert "Stopped before work." in card(request).text
    assert "Continued by second" in Markup(click(request, "allow_once")).text
    assert inline.status(thread) == "done"


def test_an_unknown_outcome_offers_the_late_result(inline, asked, click, card, result):
    first = asked("pay", payee="acme")
    inline.decide(first.requester, first)
    thread = first.thread
    # As a runner leaves things when it dies inside the tool.
    thread.checkpoints.filter(pk__gt=first.call.checkpoint).delete()
    Call.objects.update(status="running", result="null", finished_after=None)
    place = {"head": first.call.checkpoint, "tip": first.call.checkpoint}
    type(thread).objects.update(status="queued", **place)
    inline.run()
    (request,) = inline.pending(thread)
    assert "Run it again" in card(request).text
    Call.objects.update(late={"attempt": 1, "result": "receipt 17"})
    assert "receipt 17" in card(request).text
    assert click(request, "answer", late=2).status_code == 409
    click(request, "answer", late=1)
    assert result(request) == "receipt 17"


def test_a_forks_repeated_call_offers_the_earlier_result(inline, asked, click, card, lead, result):
    first = asked("pay", payee="acme")
    click(first, "allow_once")
    fork = fork_thread(lead, first.thread, first.call.checkpoint)
    inline.run()
    (request,) = inline.pending(fork)
    assert "paid acme" in card(request).text
    assert "Earlier result reused" in Markup(click(request, "answer")).text
    assert result(request) == "paid acme"


def test_claude_codes_commands_and_edits_read_as_such(program, card):
    bash = card(seeds.outside("program", "Bash", {"command": "ls -l", "timeout": 5}))
    assert bash.find("div", **{"class": "code command"})
    assert "timeout" in bash.text
    edit = {"old_string": "a\nb", "new_string": "a\nc", "replace_all": True}
    for tool, arguments in [("Edit", edit), ("MultiEdit", {"edits": [edit]})]:
        shown = card(seeds.outside("program", tool, arguments)).text
        assert " a\n-b\n+c\n" in shown
        assert "replace_all" in shown


@pytest.mark.parametrize(
    "arguments",
    [
        {"path": "a.py", "old_str": "a\nb", "new_str": "a\nc"},
        {"path": "a.py", "edits": [{"oldText": "a\nb", "newText": "a\nc"}], "dryRun": False},
        {"file": "a.py", "old": "a\nb", "new": "a\nc"},
        {"input": "*** Begin Patch\n*** Update File: a.py\n a\n-b\n+c\n*** End Patch"},
    ],
)
def test_any_tools_edit_of_a_file_is_a_diff(program, card, arguments):
    page = card(seeds.outside("program", "change", arguments))
    assert " a\n-b\n+c\n" in page.text
    assert "a.py" in page.text
    assert page.find("div", **{"class": "diff-del"})


def test_old_and_new_with_no_file_keep_their_names(program, card):
    page = card(seeds.outside("program", "rename", {"old": "ann", "new": "anne"}))
    assert "oldann" in page.text
    assert not page.find("div", **{"class": "diff"})


def test_a_description_is_markdown_that_loads_nothing(program, card):
    details = {
        "description": "# Mail\n**To** ann ![x](https://example.com/x.png) <script>1</script>"
    }
    page = card(seeds.outside("program", "send", details=details))
    assert page.find("h1") and page.find("strong")
    assert not page.find("img") and not page.find("script")


def test_a_card_offers_only_what_its_request_does(program, card):
    assert card(seeds.outside("program", offers=("deny",))).decisions == {"deny"}


def test_someone_who_may_not_allow_is_told_why(asked, card, team, reviewer):
    team.allow_self_approval = False
    team.save()
    page = card(asked("note", text="a"), reviewer)
    assert page.decisions == {"deny", "stop"}
    assert "does not let people approve" in page.text
