"""A checkpoint's change: how its state differs from its base's, and what was written.

A change is a JSON object. Every part is optional:

    drop     keys that are gone
    set      keys with a new value
    cut      lists shortened to this length, before `append`
    append   items added to a list, or text to a string
    merge    entries added to or replaced in a dict
    writes   what the node returned for each key: "=" (the key's new value), "+" (what was
             appended), or the list of values that went through the reducer
    replaced keys with a reducer that a person gave a value past it
    reroute  the edges to follow again, after a person changed the state
"""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from reviewhub.runtime.basics import codec
from reviewhub.runtime.storage.notes import Writes

Change = dict[str, Any]
State = dict[str, Any]

REPLACE = "__replace__"  # in writes: values that go past their reducers


def difference(old: State, new: State) -> Change:
    change: Change = {}
    if gone := [key for key in old if key not in new]:
        change["drop"] = gone
    for key, value in new.items():
        parts = _parts(old[key], value) if key in old else {"set": value}
        for part, content in parts.items():
            if part != "cut":
                codec.check(content, f"The state field {key!r}")
            change.setdefault(part, {})[key] = content
    return change


def _parts(old: Any, new: Any) -> dict[str, Any]:
    if old is new:
        return {}
    if type(old) is list and type(new) is list:
        kept = codec.shared_start(old, new)
        if kept == len(old):
            return {"append": new[kept:]} if len(new) > kept else {}
        if kept:
            return {"cut": kept, "append": new[kept:]}
    elif codec.same(old, new):
        return {}
    elif type(old) is str and type(new) is str and len(old) > 64 and new.startswith(old):
        return {"append": new[len(old) :]}
    elif type(old) is dict and type(new) is dict and old and list(new)[: len(old)] == list(old):
        return {"merge": {k: v for k, v in new.items() if not (k in old and codec.same(old[k], v))}}
    return {"set": new}


def note_writes(change: Change, writes: Iterable[Writes], reduced: Collection[str]) -> None:
    """Record the writes in the change, without storing any value a second time."""
    values: dict[str, list[Any]] = {}
    for write in writes:
        for key, value in write.items():
            if key == REPLACE:
                change.setdefault("replaced", []).extend(value)
            else:
                values.setdefault(key, []).append(value)
    for key, written in values.items():
        note: Any = written
        lists = all(type(value) is list for value in written) and key not in change.get("cut", ())
        appended = change.get("append", {}).get(key)
        if key not in reduced:
            note = "="
        elif lists and codec.same([item for value in written for item in value], appended):
            note = "+"
        change.setdefault("writes", {})[key] = note


def writes_in(change: Change, state: Callable[[], State]) -> list[Writes]:
    """The writes behind a change. `state`, the state after it, is called only if needed."""
    writes: list[Writes] = []
    for key, note in change.get("writes", {}).items():
        if note == "+":
            writes.append({key: change["append"][key]})
        elif note == "=":
            writes.append({key: (change["set"] if key in change.get("set", ()) else state())[key]})
        else:
            writes.extend({key: value} for value in note)
    return writes


def merged_writes(change: Change, state: Callable[[], State]) -> Writes:
    """The writes as one dict, for people to read. Of several to one key, lists are joined."""
    merged: Writes = {}
    for write in writes_in(change, state):
        for key, value in write.items():
            joined = type(value) is list and type(merged.get(key)) is list
            merged[key] = merged[key] + value if joined else value
    return merged


def fold(snapshot: str | None, changes: Iterable[str]) -> State:
    """The state after these changes, oldest first."""
    state: State = codec.decode(snapshot) if snapshot else {}
    # One document parses several times faster than thousands of small ones.
    for change in codec.decode(f"[{','.join(changes)}]"):
        for key in change.get("drop", ()):
            del state[key]
        state.update(change.get("set", ()))
        for key, length in change.get("cut", {}).items():
            del state[key][length:]
        for key, added in change.get("append", {}).items():
            state[key] += added
        for key, entries in change.get("merge", {}).items():
            state[key].update(entries)
    return state
