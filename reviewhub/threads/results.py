"""A finished graph's result: the fields that its nodes wrote since its last input."""

from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.storage.frames import state_at
from reviewhub.runtime.storage.state import visible
from reviewhub.threads import history
from reviewhub.threads.models import Status, Thread
from reviewhub.threads.steps import as_messages
from reviewhub.threads.store import ThreadStore

_STEPS_READ = 50  # to put the fields in order


def result_of(thread: Thread, secrets: Secrets) -> dict[str, Any] | None:
    """Masked, the last written first, and without a transcript. None until the thread is done."""
    if thread.status != Status.DONE:
        return None
    store, start = ThreadStore(thread), _last_input(thread)
    given, final = (visible(state_at(store, each)) for each in (start, thread.head))
    written = _keys_written(thread, start, ["node"])
    by_people = _keys_written(thread, start, ["edit", "fork"])
    changed = [key for key in final if key not in given or not codec.same(given[key], final[key])]
    changed = [key for key in changed if key not in by_people]
    result = {key: final[key] for key in (*written, *changed) if key in final}
    if as_messages(result.get("messages")):
        del result["messages"]
    return dict(secrets.mask(result))


def _keys_written(thread: Thread, after: int, kinds: list[str]) -> list[str]:
    """By the last checkpoints of these kinds, the newest first."""
    keys: list[str] = []
    for rows in history.querysets_of(thread, after=after):
        newest_first = rows.filter(anchor=None, kind__in=kinds).order_by("-pk")
        for change in newest_first.values_list("change", flat=True)[:_STEPS_READ]:
            keys += codec.decode(change).get("writes", ())
    return keys


def _last_input(thread: Thread) -> int:
    for rows in history.querysets_of(thread):
        if found := rows.filter(kind="input").order_by("pk").values_list("pk", flat=True).last():
            return found
    return thread.head
