"""A thread's history: the timeline, forking, the tree of forks, and two threads side by side."""

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from django.http import HttpResponse
from django.views.decorators.http import require_http_methods, require_safe

from reviewhub.accounts import access
from reviewhub.accounts.models import Role
from reviewhub.dashboard.display.diffs import BoundedMatcher
from reviewhub.dashboard.pages import PageRequest, cursor, is_partial, page
from reviewhub.dashboard.threads import checkpoints, drawing, entries, forking, side_by_side
from reviewhub.dashboard.threads.calls import Line, Lines, glance, status_words, verdict_words
from reviewhub.dashboard.threads.forms import new_id
from reviewhub.dashboard.threads.results import fields_of_result
from reviewhub.dashboard.threads.sent import sent_in, unanswered
from reviewhub.dashboard.threads.thread_page import ThreadPage, go_to, title_of
from reviewhub.runner.actions import fork_thread
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.storage.records import Call
from reviewhub.threads import history
from reviewhub.threads.access import thread_for
from reviewhub.threads.compare import compare
from reviewhub.threads.models import Checkpoint, Status, Thread
from reviewhub.threads.steps import Step, steps_at, words_of

PAGE_SIZE = 40
_MOST_FORKS = 200


@page
@require_safe
def timeline(request: PageRequest, id: str, checkpoint: str = "") -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    thread = viewed.thread
    before = cursor(request, "before")
    if not checkpoint:
        nearest = history.checkpoints_of(thread, before=before or None, limit=1, changes=False)
        checkpoint = str(nearest[0].pk if nearest else thread.tip)
    at = history.checkpoint_of(thread, checkpoint)
    # With `before`, the list keeps its place. Without it, it centres on the chosen checkpoint.
    after = before - 1 if before else at.pk
    later = history.checkpoints_after(thread, after, limit=PAGE_SIZE, changes=False)
    if not before:
        centred = len(later) == PAGE_SIZE
        before = later[PAGE_SIZE // 2].pk if centred else thread.tip + 1
        later = later[PAGE_SIZE // 2 :] if centred else []
    found = history.checkpoints_of(thread, before=before, limit=PAGE_SIZE + 1, changes=False)
    (step,) = steps_at(thread, [at])
    state, whole = checkpoints.whole_state(thread, at), "whole" in request.GET
    stopped = thread.status in (Status.FAILED, Status.CANCELLED) or bool(thread.wake_at)
    open_calls = history.calls_under_way(thread) if at.pk == thread.tip and stopped else []
    branches = side_by_side.branches_of([at, *found])
    return viewed.render(
        "timeline",
        at=at,
        label=checkpoints.label_of(at),
        checkpoints=_list_items(thread, found[:PAGE_SIZE], branches),
        branch_label=thread.mask(side_by_side.label_of(branches.get(at.pk, ()))),
        before=before,
        whole=whole,
        older=found[PAGE_SIZE - 1].pk if len(found) > PAGE_SIZE else None,
        newer=later[-1].pk + 1 if later else None,
        changes=checkpoints.changes_in(thread, step),
        lines=Lines(step.calls, thread.secrets).of(step.calls),
        sent=sent_in(thread, step, state, whole=whole),
        sent_next=unanswered(thread, open_calls, whole=whole),
        fields=checkpoints.fields_of(thread, state, whole=whole),
        drawings=drawing.drawings(thread, viewed.agent, at),
    )


def _list_items(
    thread: Thread, listed: list[Checkpoint], branches: dict[int, list[side_by_side.Branch]]
) -> list[dict[str, Any]]:
    """Only a line is kept of each step, so that a list of large ones takes little memory."""
    steps = (step for batch in history.with_changes(listed) for step in steps_at(thread, batch))
    items = {step.checkpoint.pk: _list_item(thread, step, branches) for step in steps}
    return [{"checkpoint": each, **items[each.pk]} for each in listed if each.pk in items]


def _list_item(
    thread: Thread, step: Step, branches: dict[int, list[side_by_side.Branch]]
) -> dict[str, Any]:
    tools = [call for call in step.calls if call.kind == "tool"]
    said = next(filter(None, map(words_of, reversed(step.messages))), "")
    blocks = (b for m in step.messages if isinstance(m["content"], list) for b in m["content"])
    uses = ", ".join(block["name"] for block in blocks if block["type"] == "tool_use")
    written = (key for name, part in step.change.items() if name != "drop" for key in part)
    keys = ", ".join(dict.fromkeys(written))
    summary = ", ".join(call.name for call in tools) or said or (uses and f"Calls {uses}") or keys
    return {
        "label": checkpoints.label_of(step.checkpoint),
        "depth": entries.depth_of(step.checkpoint),
        "branch_label": thread.mask(side_by_side.label_of(branches.get(step.checkpoint.pk, ()))),
        "fans_out": any(call.notes.side_by_side for call in step.calls),
        "summary": glance(thread.mask(summary)),
        "trouble": next((c.status for c in step.calls if _went_wrong(c)), ""),
    }


def _went_wrong(call: Call) -> bool:
    return call.status in ("failed", "denied") and call.kind != "signal"  # a time-out is expected


@page
@require_http_methods(["GET", "HEAD", "POST"])
def fork(request: PageRequest, id: str, checkpoint: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    thread = viewed.thread
    access.require(request.user, thread.team, Role.LEAD)
    at = history.checkpoint_of(thread, checkpoint)
    if request.method == "POST":
        start, update, replace = forking.read(viewed, at, request.POST)
        id_asked = new_id(request.POST)
        return go_to(request, fork_thread(request.user, thread, start, update, replace, id_asked))
    chosen = request.GET["way"] if request.GET.get("way") in forking.WAYS else "replay"
    fields = forking.fields_for(viewed, at, chosen)
    if is_partial(request):
        return viewed.render("fork_fields", way=chosen, **fields)
    here, elsewhere = forking.decisions(thread, at)
    return viewed.render(
        "fork",
        at=at,
        label=checkpoints.label_of(at),
        # The end of a subgraph is followed by the rest of the graph around it.
        at_end=not at.next and at.anchor is None,
        ways=forking.WAYS,
        chosen=chosen,
        effects=forking.effects(thread, at),
        decided_here=here,
        decided_elsewhere=elsewhere,
        **fields,
    )


@dataclass
class Branch:
    thread: Thread
    left_at: str = ""
    rails: list[bool] = field(default_factory=list)  # per level: whether a later sibling follows

    @property
    def title(self) -> str:
        return title_of(self.thread)


@page
@require_safe
def forks(request: PageRequest, id: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    threads = Thread.objects.filter(family=viewed.thread.family).select_related("starter")
    family = list(threads.order_by("pk")[: _MOST_FORKS + 1])
    shown = family[:_MOST_FORKS]
    points = Checkpoint.objects.defer("change", "snapshot").in_bulk(
        [thread.forked_at for thread in shown if thread.forked_at]
    )
    children = defaultdict(list)
    for thread in shown:
        left_at = checkpoints.label_of(points[thread.forked_at]) if thread.forked_at else ""
        children[thread.forked_from_id].append(Branch(thread, left_at))
    branches, to_visit = [], children[None]
    while to_visit:
        branches.append(branch := to_visit.pop(0))
        below = children[branch.thread.pk]
        for child in below:
            child.rails = [*branch.rails, child is not below[-1]]
        to_visit[:0] = below
    return viewed.render("forks", branches=branches, cut=len(family) > len(shown))


@page
@require_safe
def comparison(request: PageRequest, id: str, other: str) -> HttpResponse:
    viewed = ThreadPage.of(request, id)
    found = compare(viewed.thread, thread_for(request.user, other))
    sides = [found["a"], found["b"]]
    for side in sides:
        side["answer_is_text"] = isinstance(side["answer"], str)
        side["result"] = fields_of_result(side["result"] or {})
        side["decisions"] = [_decision_line(decision) for decision in side["decisions"]]
    for difference in found["state"]:
        difference["sides"] = [
            (found[name]["id"], name in difference, value, checkpoints.laid_out(value))
            for name in "ab"
            for value in [difference.get(name)]
        ]
    calls = [
        (differs, [(side["id"], line) for side, line in zip(sides, lines, strict=True)])
        for differs, lines in _paired(sides[0]["calls"], sides[1]["calls"])
    ]
    return viewed.render("compare", found=found, sides=sides, calls=calls)


def _paired(a: list[dict[str, Any]], b: list[dict[str, Any]]) -> list[tuple[bool, list[Any]]]:
    """Two threads' calls, paired by tool name, and whether the two of each pair differ."""

    def gist(call: dict[str, Any] | None) -> Any:
        return call and codec.digest([call[k] for k in ("name", "arguments", "status", "result")])

    ours, theirs = ([call["name"] for call in side] for side in (a, b))
    return [
        (gist(left) != gist(right), [call and _call_line(call) for call in (left, right)])
        for _, i, j, k, m in BoundedMatcher(ours, theirs, autojunk=False).get_opcodes()
        for left, right in zip_longest(a[i:j], b[k:m])
    ]


def _call_line(call: dict[str, Any]) -> Line:
    line = Line("", call["name"], glance=glance(call["arguments"]))
    line.status, line.tone = status_words(call["status"])
    line.reason = "" if call["result"] is None else glance(call["result"])
    line.parts = [("Arguments", call["arguments"]), ("Result", call["result"])]
    return line


def _decision_line(decision: dict[str, Any]) -> dict[str, Any]:
    how = " with edits" if decision["edited"] else ""
    words = verdict_words(decision["verdict"], Actor(**decision["author"]), how)
    return {**decision, "words": words}
