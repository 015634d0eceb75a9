"""Agents, threads and their checkpoints."""

from datetime import datetime
from typing import Any, Literal

from django.http import HttpResponse
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from reviewhub.api.audit import Moment
from reviewhub.api.common import Body, Caller, Listing, Lookup, Paging, answers, listing, page_of
from reviewhub.api.live.waiting import LONGEST_WAIT, put_off
from reviewhub.core.downloads import download
from reviewhub.operations import exporting
from reviewhub.runner import actions
from reviewhub.runner.breakpoint_cards import once_routed
from reviewhub.runner.catalog import catalog
from reviewhub.runner.engines import engine_for
from reviewhub.runtime.basics.file_types import EXTENSIONS
from reviewhub.threads import history
from reviewhub.threads.access import thread_for, threads_for
from reviewhub.threads.compare import compare
from reviewhub.threads.file_response import file_response
from reviewhub.threads.models import Checkpoint, Thread
from reviewhub.threads.words import words_in

router = Router(tags=["threads"])

ThreadStatus = Literal["queued", "running", "waiting", "done", "failed", "cancelled"]
Input = str | list[str | dict[str, Any]] | dict[str, Any]  # a list may hold pictures and documents
_FILE: dict[str, Any] = {"responses": {200: {"content": {kind: {} for kind in EXTENSIONS}}}}


class AgentOut(BaseModel):
    name: str
    description: str
    input: Literal["text", "object"]
    version: str


class Tokens(BaseModel):
    input_tokens: int = Field(description="Including those read from and written to the cache.")
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    cost: float | None = Field(description="In US dollars. Null if a model's price is not known.")


class ThreadOut(BaseModel):
    id: str
    title: str = Field(description="What it is about, made from its input.")
    agent: str
    status: ThreadStatus
    state: dict[str, Any] | None = Field(description="Null in a list asked for with state=false.")
    next: list[str]
    error: str | None = Field(description="Why it failed or was cancelled.")
    note: str | None = Field(description="What it is waiting for, other than a person.")
    team: str
    starter: str
    on_behalf_of: str | None
    context: dict[str, Any]
    scripted: bool
    forked_from: str | None
    usage: Tokens
    created_at: datetime
    updated_at: datetime


class CheckpointOut(BaseModel):
    id: str
    parent: str | None
    kind: Literal["input", "node", "enter", "route", "fork", "edit", "close"]
    node: str
    next: list[str]
    created_at: datetime


class CheckpointDetail(CheckpointOut):
    state: dict[str, Any]
    writes: dict[str, Any]


class Comparison(BaseModel):
    parted_at: dict[str, Any] | None = Field(description="The last checkpoint that they share.")
    a: dict[str, Any] = Field(description="The first one's calls, decisions, usage and answer.")
    b: dict[str, Any]
    state: list[dict[str, Any]] = Field(description="The fields that differ.")


class NewThread(Body):
    agent: str
    input: Input
    id: str | None = None
    team: str | None = None
    context: dict[str, Any] | None = Field(None, description="For code, reviewers and rules.")
    secrets: dict[str, Any] | None = Field(None, description="For code alone. Never shown.")
    on_behalf_of: str | None = Field(None, description="A username. They count as a starter.")


class NextInput(Body):
    input: Input


class StateChange(Body):
    update: dict[str, Any] | None = Field(None, description="Passes through the reducers.")
    replace: dict[str, Any] | None = Field(None, description="Does not.")


class NewFork(StateChange):
    checkpoint: str
    id: str | None = None


class WaitQuery(BaseModel):
    wait: float = Field(
        0, ge=0, le=LONGEST_WAIT, description="Seconds to hold on until the thread waits or ends."
    )


class ThreadFilters(Paging):
    search: Lookup = Field("", description="Words of the title, input and context, in any case.")
    since: Moment | None = Field(None, description="Started at or after this.")
    until: Moment | None = Field(None, description="Started before this.")
    prefix: Lookup = ""
    status: ThreadStatus | Literal[""] = ""
    agent: Lookup = ""
    starter: Lookup = ""
    forked_from: Lookup = ""
    state: bool = Field(True, description="Whether to include each thread's state.")


def show_thread(thread: Thread, *, state: bool = True) -> dict[str, Any]:
    return {
        "id": thread.public_id,
        "title": thread.mask(thread.title),
        "state": history.state_of(thread) if state else None,
        "next": Checkpoint.objects.values_list("next", flat=True).get(pk=thread.head),
        "error": thread.error or None,
        "note": thread.note or None,
        "team": thread.team.slug,
        "starter": thread.starter.username,
        "on_behalf_of": thread.on_behalf_of or None,
        "context": thread.mask(thread.context),
        "forked_from": thread.forked_from.public_id if thread.forked_from else None,
        "usage": {name: getattr(thread.usage, name) for name in Tokens.model_fields},
        **{
            n: getattr(thread, n)
            for n in ("agent", "status", "scripted", "created_at", "updated_at")
        },
    }


def show_checkpoint(checkpoint: Checkpoint) -> dict[str, Any]:
    return {
        "id": str(checkpoint.pk),
        "parent": str(checkpoint.parent) if checkpoint.parent else None,
        "kind": checkpoint.kind,
        "node": checkpoint.node,
        "next": checkpoint.next_paths,
        "created_at": checkpoint.created_at,
    }


@router.get("/agents", response=answers(Listing[AgentOut]))
def list_agents(request: Caller) -> Any:
    items = [
        {
            "name": agent.name,
            "description": agent.description,
            "input": "text" if engine_for(agent).takes_text(agent) else "object",
            "version": agent.version,
        }
        for agent in catalog().agents.values()
    ]
    return {"items": items, "next": None}


@router.post("/threads", response=answers(ThreadOut, 201))
def start_thread(request: Caller, body: NewThread) -> Any:
    """The same body with the same id returns the same thread."""
    thread = actions.start_thread(
        *(request.auth, body.agent, body.input, body.team, body.id),
        context=body.context,
        secrets=body.secrets,
        on_behalf_of=body.on_behalf_of,
    )
    return Status(201, show_thread(thread))


@router.get("/threads", response=answers(Listing[ThreadOut]))
def list_threads(request: Caller, filters: Query[ThreadFilters]) -> Any:
    """Newest first."""
    wanted = {
        "status": filters.status,
        "agent": filters.agent,
        "starter__username": filters.starter,
        "forked_from__public_id": filters.forked_from,
        "created_at__gte": filters.since,
        "created_at__lt": filters.until,
    }
    found = threads_for(request.auth).filter(**{k: v for k, v in wanted.items() if v})
    found = found.with_prefix(filters.prefix).with_words(words_in(filters.search))
    found = found.select_related("team", "starter", "forked_from")
    return listing(found, filters, lambda t: show_thread(t, state=filters.state), newest_first=True)


@router.get("/threads/{id}", response=answers(ThreadOut))
def get_thread(request: Caller, id: str, query: Query[WaitQuery]) -> Any:
    thread = thread_for(request.auth, id)
    return HttpResponse() if put_off(request, thread, query.wait) else show_thread(thread)


@router.post("/threads/{id}/messages", response=answers(ThreadOut))
def continue_thread(request: Caller, id: str, body: NextInput) -> Any:
    """Starts a thread that has ended again, on its state."""
    thread = thread_for(request.auth, id)
    return show_thread(actions.continue_thread(request.auth, thread, body.input))


@router.post("/threads/{id}/cancel", response=answers(ThreadOut))
def cancel_thread(request: Caller, id: str) -> Any:
    return show_thread(actions.cancel_thread(request.auth, thread_for(request.auth, id)))


@router.post("/threads/{id}/pause", response=answers(ThreadOut))
def pause_thread(request: Caller, id: str) -> Any:
    """Stops the thread at a breakpoint before its next node."""
    return show_thread(actions.pause_thread(request.auth, thread_for(request.auth, id)))


@router.post("/threads/{id}/retry", response=answers(ThreadOut))
def retry_thread(request: Caller, id: str) -> Any:
    """Runs a failed thread's node again, keeping the calls that it had finished."""
    return show_thread(actions.retry_thread(request.auth, thread_for(request.auth, id)))


@router.post("/threads/{id}/state", response=answers(ThreadOut))
def edit_state(request: Caller, id: str, body: StateChange) -> Any:
    """Changes the state of a thread that stands at a breakpoint. Leads only."""
    thread = thread_for(request.auth, id)
    edited = actions.edit_state(request.auth, thread, body.update, body.replace)
    # A program expects the thread to be waiting still, and `next` to be what will run.
    return show_thread(once_routed(edited))


@router.post("/threads/{id}/fork", response=answers(ThreadOut, 201))
def fork_thread(request: Caller, id: str, body: NewFork) -> Any:
    """Starts a new thread from a checkpoint. Leads only."""
    user, source = request.auth, thread_for(request.auth, id)
    fork = actions.fork_thread(user, source, body.checkpoint, body.update, body.replace, body.id)
    return Status(201, show_thread(fork))


@router.get("/threads/{id}/checkpoints", response=answers(Listing[CheckpointOut]))
def list_checkpoints(request: Caller, id: str, paging: Query[Paging]) -> Any:
    """Newest first, with those inside subgraphs and those that a fork shares."""
    thread = thread_for(request.auth, id)
    found = history.checkpoints_of(
        thread, before=paging.position, limit=paging.limit + 1, changes=False
    )
    return page_of(found, paging, show_checkpoint)


@router.get("/threads/{id}/checkpoints/{checkpoint}", response=answers(CheckpointDetail))
def get_checkpoint(request: Caller, id: str, checkpoint: str) -> Any:
    thread = thread_for(request.auth, id)
    found = history.checkpoint_of(thread, checkpoint)
    state, writes = history.state_of(thread, found.pk), history.writes_of(thread, found)
    return {**show_checkpoint(found), "state": state, "writes": writes}


@router.get("/threads/{id}/compare/{other}", response=answers(Comparison))
def compare_threads(request: Caller, id: str, other: str) -> Any:
    return compare(thread_for(request.auth, id), thread_for(request.auth, other))


@router.get("/threads/{id}/files/{digest}", response=answers(bytes), openapi_extra=_FILE)
def get_file(request: Caller, id: str, digest: str) -> Any:
    """A picture or document of the thread, by the digest in the block that refers to it."""
    return file_response(thread_for(request.auth, id), digest)


@router.get("/threads/{id}/export", response=answers(dict[str, Any]))
def export_thread(request: Caller, id: str) -> Any:
    thread = thread_for(request.auth, id)
    pieces = exporting.export_thread(thread)
    return download(request, pieces, "application/json", exporting.file_name(thread))
