import json
import random
from itertools import combinations

import pytest

from reviewhub import END, START
from reviewhub.dashboard.threads import forking
from reviewhub.dashboard.threads.drawing import draw
from reviewhub.runner import actions
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.testing import call
from reviewhub.threads import history
from reviewhub.threads.compare import compare
from reviewhub.threads.models import Thread
from reviewhub.threads.steps import words_of
from tests.dashboard.agents import worker
from tests.dashboard.threads import agents
from tests.dashboard.threads.conftest import HTMX, filled, words


def past(thread):
    return history.checkpoints_after(thread, 0, limit=100)


def address(thread, checkpoint):
    return f"/threads/{thread.public_id}/timeline/{checkpoint.pk}/"


@pytest.fixture
def fork(as_lead, inline):
    def post(thread, checkpoint, id="fork", **data):
        url = f"{address(thread, checkpoint)}fork/"
        response = as_lead.post(url, {"id": id, **data}, headers=HTMX)
        if response.status_code != 204:
            return response.json()["message"]
        inline.run()
        return Thread.objects.get(public_id=id)

    return post


def test_a_checkpoint_shows_what_the_model_had_been_sent(as_lead, inline, deployed):
    response = as_lead.get(address(deployed, past(deployed)[3]))
    (sent,) = response.context["sent"]
    prompt = inline.prompts[1]
    assert (sent.system, sent.tools) == (prompt.system, prompt.tools)
    assert sent.messages.value == prompt.messages
    assert "Next tools" in words(response)
    assert "Added to messages" in words(response)


def test_a_node_shows_its_prompt_and_its_writes(as_lead, held):
    text = words(as_lead.get(address(held, past(held)[1])))
    assert "Set summary In short" in text
    assert "Messages User Summarize: Dear all" in text


def test_the_timeline_pages_both_ways(as_lead, held, monkeypatch):
    monkeypatch.setattr("reviewhub.dashboard.threads.history_pages.PAGE_SIZE", 2)
    url, pages = f"/threads/{held.public_id}/timeline/", []
    for way in ("older", "newer"):
        context, seen = pages[-1] if pages else as_lead.get(url).context, set()
        while True:
            seen |= {row["checkpoint"] for row in context["checkpoints"]}
            if not context[way]:
                break
            pages.append(context := as_lead.get(url, {"before": context[way]}).context)
        assert seen == set(past(held))


def test_the_drawing_marks_the_path_and_the_current_node_in_both_graphs(as_lead, held):
    at = next(c for c in past(held) if c.node == "review/spell")
    outer, inner = as_lead.get(address(held, at)).context["drawings"]
    assert [box.state for box in outer.boxes] == ["taken", "taken", "current", "idle", "idle"]
    assert [box.name for box in inner.boxes if box.state == "current"] == ["tone"]
    assert [arrow.taken for arrow in inner.arrows].count(True) == 2


def test_any_graph_is_drawn_whole_with_no_boxes_overlapping():
    chance = random.Random(3)
    for _ in range(100):
        names = [f"n{'x' * chance.randrange(30)}{n}" for n in range(chance.randint(1, 8))]
        edges = [
            {"source": source, "target": chance.choice([*names, END, None]), "conditional": True}
            for source in [START, *names] * 2
        ]
        outline = {"name": "g", "nodes": [{"name": n, "graph": None} for n in names]}
        drawn = draw({**outline, "edges": edges}, "", [], names[0])
        assert len(drawn.boxes) == len(names) + 2
        assert all(0 <= b.x <= drawn.width - b.width and b.y < drawn.height for b in drawn.boxes)
        for a, b in combinations(drawn.boxes, 2):
            assert a.y != b.y or a.x + a.width < b.x


def test_effects_are_listed_by_where_they_stand_to_the_checkpoint(as_lead, fork, deployed):
    def listed(thread, at):
        groups = as_lead.get(f"{address(thread, at)}fork/").context["effects"]
        return {group.heading.split()[0]: [line.name for line in group.lines] for group in groups}

    at = past(deployed)[3]
    assert listed(deployed, at) == {"After": ["push"], "Before": ["announce"]}
    assert listed(fork(deployed, at, way="replay"), at) == {"On": ["push"], "Before": ["announce"]}


def test_a_decision_is_taken_again_and_the_branches_compared(as_lead, lead, inline, fork, deployed):
    offered = as_lead.get(f"{address(deployed, past(deployed)[-1])}fork/").context
    ((checkpoint, line),) = offered["decided_elsewhere"]
    assert (line.name, offered["decided_here"]) == ("push", [])
    other = fork(deployed, history.checkpoint_of(deployed, checkpoint), way="decision")
    inline.decide(lead, inline.pending(other)[0], "deny", reason="Not today")
    other.refresh_from_db()

    found = compare(deployed, other)
    assert "hunter2" not in json.dumps(found)
    assert found["parted_at"]["id"] == str(checkpoint)
    a, b = found["a"], found["b"]
    assert [c["status"] for c in a["calls"] + b["calls"]] == ["done", "denied"]
    assert [(d["verdict"], d["author"]["name"]) for d in a["decisions"] + b["decisions"]] == [
        ("allowed", "reviewer"),
        ("denied", "lead"),
    ]
    assert b["usage"]["input_tokens"] == other.input_tokens
    assert 0 < a["usage"]["input_tokens"] < deployed.input_tokens
    assert "pushed web" in a["answer"]
    assert "Not today" in b["answer"]
    assert [(each["field"], each["shared_items"]) for each in found["state"]] == [("messages", 4)]
    assert "Denied by lead: Not today" in words(as_lead.get("/threads/new/compare/fork/"))


def test_the_fork_page_reads_the_state_only_for_a_way_that_needs_it(as_lead, held, monkeypatch):
    url = f"{address(held, past(held)[-1])}fork/"
    assert "holds no messages" in words(as_lead.get(url, {"way": "message"}, headers=HTMX))
    assert "Dear all" in words(as_lead.get(url, {"way": "state"}, headers=HTMX))
    monkeypatch.delattr(forking, "whole_state")
    assert "Replay as it was" in words(as_lead.get(url))


def test_a_fork_inside_a_subgraph_changes_its_state(as_lead, inline, fork, held):
    at = next(c for c in past(held) if c.node == "review/tone")
    form = as_lead.get(f"{address(held, at)}fork/?way=state").context["form"]
    assert "copies: Enter a whole number" in fork(
        held, at, way="state", **filled(form, copies="1.5")
    )
    other = fork(held, at, way="state", **filled(form, copies="3", json='{"log": ["mine"]}'))
    assert inline.state(other)["log"] == ["spell", "tone", "mine", "sign"]
    differences = {each["field"]: (each["a"], each["b"]) for each in compare(held, other)["state"]}
    assert differences == {"log": (["sign"], ["mine", "sign"]), "copies": (1, 3)}


@pytest.mark.parametrize(
    ("checkpoint", "message", "said"),
    [
        (0, "0", ["Other"]),
        (3, "0", ["Other"]),
        (2, "2", ["One", "A", "Other"]),
        (3, "new", ["One", "A", "Two", "B", "Other"]),
    ],
)
def test_a_message_is_replaced_or_added(lead, inline, fork, checkpoint, message, said):
    thread = inline.start(lead, agents.deployer, "One", ["A", "B", "C"])
    actions.continue_thread(lead, thread, "Two")
    inline.run()
    fork(
        thread,
        past(thread)[checkpoint],
        way="message",
        message=message,
        **{f"text-{message}": "Other"},
    )
    assert [words_of(message) for message in inline.prompts[-1].messages] == said


def test_editing_around_a_secret_keeps_it_and_never_stores_the_mask(
    as_lead, inline, fork, deployed
):
    at = past(deployed)[3]
    form = as_lead.get(f"{address(deployed, at)}fork/?way=state").context["form"]
    shown = form.by_key[0].value()
    spoiled = filled(form, messages=shown.replace('"web"', f'"web", "copy": "{MASK}"'))
    assert "holds a secret" in fork(deployed, at, way="state", **spoiled)
    other = fork(deployed, at, way="state", **filled(form, messages=shown.replace('"web"', '"db"')))
    assert history.calls_under_way(other)[0].arguments == {
        "service": "db",
        "token": "hunter2-secret",
    }


def test_the_tree_nests_forks_and_cousins_part_where_the_first_left(as_lead, fork, deployed):
    early, late = past(deployed)[3], past(deployed)[5]
    child = fork(deployed, late, "child", way="replay")
    sibling = fork(deployed, early, "sibling", way="replay")
    grandchild = fork(child, past(child)[-1], "grandchild", way="replay")
    branches = as_lead.get("/threads/child/forks/").context["branches"]
    assert [(b.thread.public_id, len(b.rails)) for b in branches] == [
        ("new", 0),
        ("child", 1),
        ("grandchild", 2),
        ("sibling", 1),
    ]
    found = compare(grandchild, sibling)
    assert found["parted_at"]["id"] == str(early.pk)
    assert [c["status"] for c in found["a"]["calls"] + found["b"]["calls"]] == ["done", "waiting"]


def test_unrelated_threads_are_compared_from_the_start_under_both_masks(lead, inline, deployed):
    script = [call("look", service="hunter2-secret"), "Seen."]
    found = compare(deployed, inline.start(lead, agents.deployer, "Look", script))
    assert found["parted_at"] is None
    assert [each["name"] for each in found["a"]["calls"]] == ["look", "announce", "push"]
    assert "hunter2" not in json.dumps(found)


def test_the_fork_page_does_not_say_that_a_tool_which_asked_does_not_ask(inline, lead):
    thread = inline.start(lead, worker, {"steps": [["book", {"nights": 2}]]})
    inline.decide(lead, inline.pending(thread)[0])
    (group,) = forking.effects(thread, past(thread)[0])
    assert [(line.name, line.verdict) for line in group.lines] == [("book", "")]
