"""What passes between an application and a running thread: its events, and signals to it."""

from functools import partial
from typing import Any

from django.http import HttpResponse
from ninja import Router
from pydantic import Field

from reviewhub.api.common import Body, Caller, answers
from reviewhub.api.live.deferred import deferred_reply_of
from reviewhub.api.live.feed import Feed, before_latest_input
from reviewhub.api.live.position import Position
from reviewhub.api.live.stream import stream
from reviewhub.api.live.watcher import watcher
from reviewhub.api.threads import ThreadOut, show_thread
from reviewhub.runner import actions
from reviewhub.threads.access import thread_for

router = Router(tags=["threads"])

_EVENT_STREAM = "text/event-stream"
_DESCRIBED = {
    "parameters": [{"in": "header", "name": "Last-Event-ID", "schema": {"type": "string"}}],
    "responses": {
        200: {"content": {_EVENT_STREAM: {"schema": {"type": "string"}}}},
        204: {"description": "The thread has ended, and nothing follows Last-Event-ID."},
    },
}


class SignalIn(Body):
    value: Any = Field(None, description="What `wait_for` returns.")


@router.post("/threads/{id}/signals/{name}", response=answers(ThreadOut))
def send_signal(request: Caller, id: str, name: str, body: SignalIn | None = None) -> Any:
    """Ends a `wait_for` of this name. If none is waiting yet, the signal is kept for the next."""
    thread = thread_for(request.auth, id)
    return show_thread(actions.send_signal(request.auth, thread, name, body and body.value))


@router.get("/threads/{id}/events", response=answers(None), openapi_extra=_DESCRIBED)
def stream_events(request: Caller, id: str) -> Any:
    """Server-sent events: `text`, `step`, `request` and `status`, until the thread ends.

    They begin after `Last-Event-ID`, or else at the thread's latest input.
    """
    thread = thread_for(request.auth, id)
    last = request.headers.get("Last-Event-ID")
    feed = Feed(thread, Position.read(last) if last else before_latest_input(thread))
    # Without the second header, nginx would keep events back until its buffer was full.
    headers = {"Cache-Control": "no-store, no-transform", "X-Accel-Buffering": "no"}
    response = HttpResponse(content_type=f"{_EVENT_STREAM}; charset=utf-8", headers=headers)
    if last and not thread.active and Feed(thread, Position.read(last)).is_used_up():
        response.status_code = 204  # which tells an EventSource to stop reconnecting
    elif deferred := deferred_reply_of(request):
        watcher.require_room(request.auth)
        token = request.headers["Authorization"].partition(" ")[2]
        deferred.body = partial(stream, request.auth, token, feed)
    else:
        while feed.has_more:
            response.write(feed.read())
    return response
