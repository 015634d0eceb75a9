"""Sends a feed's events as they come, until its thread ends."""

import time
from collections.abc import AsyncGenerator
from contextlib import suppress

from django.db import InterfaceError, OperationalError

from reviewhub.accounts import tokens
from reviewhub.accounts.models import User
from reviewhub.api.live.feed import Feed
from reviewhub.api.live.watcher import in_worker, watcher
from reviewhub.core import bus
from reviewhub.refusals import Forbidden, Refusal
from reviewhub.threads.access import require_member

KEEP_ALIVE_SECONDS = 15
_KEEP_ALIVE = b": keep-alive\n\n"


async def stream(user: User, token: str, feed: Feed) -> AsyncGenerator[bytes]:
    """If the right or the database is lost it just ends. Connecting again tells the client why."""
    thread = feed.thread.public_id
    lost = suppress(Refusal, OperationalError, InterfaceError)
    with watcher.watching(user, thread) as watch, lost:
        yield _KEEP_ALIVE  # the headers leave only with some of the body
        reply, sent_at = None, time.monotonic()
        while True:
            events, latest = "", _name_of(watcher.text_of(thread))
            # What came before a new reply must be sent before it, so that is read first.
            if watch.moved or feed.has_more or latest != reply:
                watch.moved, reply = False, latest
                events = await in_worker(_read_if_allowed, token, feed)
            so_far = watcher.text_of(thread)
            if so_far and _name_of(so_far) == reply and not (feed.has_more or feed.ended):
                events += feed.streamed(so_far)
            if events or time.monotonic() >= sent_at + KEEP_ALIVE_SECONDS:
                yield events.encode() or _KEEP_ALIVE
                sent_at = time.monotonic()
            if feed.ended:
                return
            if not feed.has_more:
                await watch.wait(sent_at + KEEP_ALIVE_SECONDS - time.monotonic())


def _name_of(reply: bus.Hint | None) -> tuple[int, str] | None:
    return (reply.after, reply.call) if reply else None


def _read_if_allowed(token: str, feed: Feed) -> str:
    user = tokens.authenticate(token)
    if user is None:
        raise Forbidden("The token is no longer valid.")
    require_member(user, feed.thread)
    return feed.read()
