"""Work that ran side by side: the order to read it in, and what to call each branch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from reviewhub.runtime.execution.caller import BRANCH
from reviewhub.runtime.storage import records
from reviewhub.threads.models import Call, Checkpoint

Place = tuple[int, str]  # a checkpoint, and a path in the ledger under it


def prefixes(path: str) -> Iterator[str]:
    """The paths of what a call is inside of, the outermost first, and then its own."""
    steps = path.split("/")
    return ("/".join(steps[: n + 1]) for n in range(len(steps)))


def _item_number(path: str) -> int | None:
    """From 1, if the path is that of one item's branch in a `parallel`."""
    step = path.rpartition("/")[2]
    return int(step.removeprefix(BRANCH)) + 1 if step.startswith(BRANCH) else None


def in_reading_order(calls: Sequence[records.Call]) -> list[records.Call]:
    """Each call after the one that it is inside of, and branches in the order they were given in.

    Otherwise they are in the order in which they were stored, which for branches is a race.
    """
    first: dict[Place, int] = {}  # the oldest call at or under each place
    racing: dict[Place, list[tuple[int, Place]]] = defaultdict(list)  # by the place around them
    overlapped = {(call.checkpoint, call.path) for call in calls if call.notes.side_by_side}
    for call in sorted(calls, key=lambda call: call.id):
        for path in prefixes(call.path):
            if (place := (call.checkpoint, path)) in first:
                continue
            first[place] = call.id
            around, _, step = path.rpartition("/")
            number = int(step) if place in overlapped and step.isdecimal() else _item_number(path)
            if number is not None:
                racing[call.checkpoint, around].append((number, place))
    for rivals in racing.values():
        ids = sorted(first[place] for _, place in rivals)
        first.update(zip((place for _, place in sorted(rivals)), ids, strict=True))
    return sorted(calls, key=lambda c: [first[c.checkpoint, path] for path in prefixes(c.path)])


@dataclass(frozen=True, order=True)
class Branch:
    """One of several things that ran at once. Those of one fan-out have the same `origin`."""

    origin: Place
    number: int
    name: str = ""  # of a tool call; a branch of `parallel` has none


def branches_along(checkpoint: int, path: str, overlapped: dict[Place, str]) -> list[Branch]:
    """Those that a path lies in, the outermost first. `overlapped` names such tool calls."""
    found, in_parallel = [], False
    for prefix in prefixes(path):
        around, _, step = prefix.rpartition("/")
        number, name = _item_number(prefix), overlapped.get((checkpoint, prefix))
        if number:
            found.append(Branch((checkpoint, around), number))
        elif name and step.isdecimal() and not in_parallel:  # a branch's own calls take turns
            found.append(Branch((checkpoint, around), int(step) + 1, name))
        in_parallel = bool(number)
    return found


def label_of(branches: Iterable[Branch]) -> str:
    words = (f"call {b.number}, {b.name}" if b.name else f"branch {b.number}" for b in branches)
    return f"Side by side: {text}" if (text := " › ".join(words)) else ""


def branches_of(checkpoints: Iterable[Checkpoint]) -> dict[int, list[Branch]]:
    """By id, the branches that each of these checkpoints was made in. Not masked."""
    # Each checkpoint's way in: where its subgraph was entered, and where that place's own was.
    ways: dict[int, list[Place]] = {c.pk: [(c.anchor, c.slot)] for c in checkpoints if c.anchor}
    anchors = {way[0][0] for way in ways.values()}
    while anchors:
        rows = Checkpoint.objects.filter(pk__in=anchors).values_list("pk", "anchor", "slot")
        outer = {pk: (anchor, slot) for pk, anchor, slot in rows if anchor}
        for way in ways.values():
            way[:0] = [outer[way[0][0]]] if way[0][0] in outer else []
        anchors = {anchor for anchor, _ in outer.values()}
    places = {(at, path) for way in ways.values() for at, slot in way for path in prefixes(slot)}
    around = Call.objects.filter(
        thread__in=Checkpoint.objects.filter(pk__in={at for at, _ in places}).values("thread"),
        checkpoint__in={at for at, _ in places},
        path__in={path for _, path in places},
    ).values_list("checkpoint", "path", "name", "notes")
    overlapped = {(at, path): name for at, path, name, notes in around if notes.get("side_by_side")}
    return {
        pk: [each for at, slot in way for each in branches_along(at, slot, overlapped)]
        for pk, way in ways.items()
    }
