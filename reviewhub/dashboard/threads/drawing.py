"""A graph in rows, top to bottom, with the path that a thread took. The template draws it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from django.db.models import Count

from reviewhub.runner.engines import engine_for
from reviewhub.runtime.definitions import structure
from reviewhub.runtime.definitions.graph import END, START
from reviewhub.runtime.definitions.loader import OWN_ENGINES, Offered
from reviewhub.runtime.execution import history_edits
from reviewhub.threads import history
from reviewhub.threads.models import Checkpoint, Thread

_HEIGHT, _ROW, _GAP, _LANE, _MARGIN = 28, 58, 18, 14, 6
_LETTER, _LONGEST = 7.3, 22

Link = tuple[str, str]


@dataclass
class Box:
    name: str
    label: str
    state: str  # "current", "taken" or "idle"
    runs: int
    nested: bool
    width: int
    x: int = 0
    y: int = 0
    height: int = _HEIGHT

    @property
    def terminal(self) -> bool:
        return self.name in (START, END)

    @property
    def centre(self) -> int:
        return self.x + self.width // 2

    @property
    def middle(self) -> int:
        return self.y + _HEIGHT // 2


@dataclass
class Arrow:
    line: str
    head: str
    taken: bool
    conditional: bool


@dataclass
class Drawing:
    name: str
    boxes: list[Box]
    arrows: list[Arrow]
    width: int
    height: int

    @property
    def description(self) -> str:
        ran = ", ".join(box.name for box in self.boxes if box.runs) or "nothing"
        now = ", ".join(box.name.strip("_") for box in self.boxes if box.state == "current")
        return f"The graph {self.name}. Has run: {ran}. Now at: {now or 'no node'}."


def drawings(thread: Thread, agent: Offered | None, at: Checkpoint) -> list[Drawing]:
    """The outermost graph as it stood at a checkpoint, and then the subgraph that this is in."""
    if agent is None:
        return []
    moves_made = [
        row
        for rows in history.querysets_of(thread, before=at.pk + 1)
        for row in rows.values_list("node", "next", "kind").annotate(times=Count("pk"))
    ]
    outline = engine_for(agent).outline(agent)
    current = at.next[0] if at.next else "" if at.kind == "close" else END
    if not at.prefix:
        return [draw(outline, "", moves_made, current)]
    found = [draw(outline, "", moves_made, at.prefix.partition("/")[0])]
    graph = history_edits.graph_at(agent.target, at) if agent.engine in OWN_ENGINES else None  # type: ignore[arg-type]
    if graph:
        found.append(draw(structure.outline(graph), at.prefix, moves_made, current))
    return found


def draw(outline: dict[str, Any], prefix: str, moves_made: list[Any], current: str) -> Drawing:
    runs: Counter[str] = Counter()
    went: set[Link] = set()
    for path, following, kind, times in moves_made:
        name = path.removeprefix(prefix)
        if path.startswith(prefix) and "/" not in name and kind != "close":
            runs[name] += times if kind == "node" else 0
            went |= {(name, target) for target in following or [END]}
    inner = {node["name"]: bool(node["graph"]) for node in outline["nodes"]}
    links = _links(outline, [START, *inner, END], went)
    reached = {START, current, *(name for name in inner if runs[name])}
    taken = {link for link in went & links.keys() if link[1] in reached or link[1] == END}
    reached |= {target for _, target in taken}

    def box(name: str) -> Box:
        label = name.strip("_") if name in (START, END) else name
        label = label if len(label) <= _LONGEST else f"{label[: _LONGEST - 1]}…"
        label += f" ×{runs[name]}" if runs[name] > 1 else ""
        state = "current" if name == current else "taken" if name in reached else "idle"
        letters = sum(2 if ord(letter) > 0x2E7F else 1 for letter in label)
        width = 2 * int(letters * _LETTER / 2 + 14)
        return Box(name, label, state, runs[name], inner.get(name, False), width)

    rows = [[box(name) for name in row] for row in _rows([START, *inner], list(links))]
    return _place(outline["name"], rows, links, taken)


def _links(outline: dict[str, Any], names: list[str], went: set[Link]) -> dict[Link, bool]:
    """Each edge, and whether it is conditional.

    A router that may go anywhere is drawn to where it has gone, and to what nothing else reaches.
    """
    edges = outline["edges"]
    links = {(e["source"], e["target"]): e["conditional"] for e in edges if e["target"] in names}
    stranded = set(names[1:]) - {target for _, target in links}
    for source in (edge["source"] for edge in edges if edge["target"] is None):
        for target in names[1:]:
            if (source, target) in went or (target in stranded and target != source):
                links.setdefault((source, target), True)
    return {link: conditional for link, conditional in links.items() if link[0] in names}


def _rows(names: list[str], links: list[Link]) -> list[list[str]]:
    """Each node goes below every node that leads to it. Edges that close a loop are ignored."""
    targets: dict[str, list[str]] = defaultdict(list)
    for source, target in links:
        targets[source] += [] if target == END else [target]
    finished: list[str] = []
    seen: set[str] = set()
    for root in names:
        trail = [] if root in seen else [root]
        while trail:
            seen.add(trail[-1])
            ahead = next((name for name in targets[trail[-1]] if name not in seen), None)
            if ahead is None:
                finished.append(trail.pop())
            else:
                trail.append(ahead)
    order = {name: place for place, name in enumerate(reversed(finished))}
    level = {name: int(name != START) for name in names}
    for source in order:
        for target in targets[source]:
            if order[target] > order[source]:
                level[target] = max(level[target], level[source] + 1)
    rows = [[name for name in names if level[name] == n] for n in sorted(set(level.values()))]
    return [*rows, [END]]


def _place(name: str, rows: list[list[Box]], links: dict[Link, bool], taken: set[Link]) -> Drawing:
    """Arrows to the next row are straight. Longer ones go down the left side or up the right."""
    level = {box.name: n for n, row in enumerate(rows) for box in row}
    detours = sorted(links, key=lambda link: abs(level[link[1]] - level[link[0]]))
    down = [link for link in detours if level[link[1]] > level[link[0]] + 1]
    up = [link for link in detours if level[link[1]] <= level[link[0]]]
    widths = [sum(box.width + _GAP for box in row) - _GAP for row in rows]
    side = _MARGIN + _LANE * (max(len(down), len(up)) + 1)
    for n, row in enumerate(rows):
        x = side + (max(widths) - widths[n]) // 2
        for box in row:
            box.x, box.y, x = x, _MARGIN + n * _ROW, x + box.width + _GAP
    boxes = {box.name: box for row in rows for box in row}
    arrows = []
    for link, conditional in links.items():
        source, target = boxes[link[0]], boxes[link[1]]
        out, into = source.y + _HEIGHT, target.y - 1
        if link in down or link in up:
            left = link in down
            offset = _LANE * ((down if left else up).index(link) + 1)
            lane, edge = (side - offset, 0) if left else (side + max(widths) + offset, -1)
            points = _detour(
                source, target, lane, rows[level[link[0]]][edge], rows[level[link[1]]][edge]
            )
            line, head = _rounded(points), _head(*points[-2:])
        else:
            bend = (out + into) // 2
            a, b = source.centre, target.centre
            line = f"M{a} {out}C{a} {bend} {b} {bend - 6} {b} {into - 5}"
            head = _head((b, into - 5), (b, into))
        arrows.append(Arrow(line, head, link in taken, conditional))
    arrows.sort(key=lambda arrow: arrow.taken)  # drawn last, so on top
    height = 2 * _MARGIN + (len(rows) - 1) * _ROW + _HEIGHT
    return Drawing(name, list(boxes.values()), arrows, max(widths) + 2 * side, height)


Point = tuple[int, int]


def _detour(source: Box, target: Box, lane: int, first: Box, last: Box) -> list[Point]:
    """An arrow that runs along a side `lane`, from the source's row to the target's.

    `first` and `last` are the boxes nearest the lane in those rows. It passes behind any others.
    """

    def beside(box: Box, outermost: Box, sign: int) -> list[Point]:
        if box is outermost:
            x, y = box.x if lane < box.x else box.x + box.width, box.middle + 5 * sign
            return [(x, y), (lane, y)]
        x, y = box.centre + (12 if lane > box.x else -12), box.middle + sign * _HEIGHT // 2
        return [(x, y), (x, y + 12 * sign), (lane, y + 12 * sign)]

    return beside(source, first, 1) + beside(target, last, -1)[::-1]


def _rounded(points: list[Point]) -> str:
    def near(corner: Point, other: Point) -> str:
        x, y = (at + max(-5, min(5, to - at)) for at, to in zip(corner, other, strict=True))
        return f"{x} {y}"

    corners = (
        f"L{near(corner, before)}Q{corner[0]} {corner[1]} {near(corner, after)}"
        for (before, corner), (_, after) in pairwise(pairwise(points))
    )
    return f"M{points[0][0]} {points[0][1]}{''.join(corners)}L{near(points[-1], points[-2])}"


def _head(before: Point, tip: Point) -> str:
    dx, dy = ((to > at) - (to < at) for at, to in zip(before, tip, strict=True))
    return f"M{tip[0]} {tip[1]}l{-6 * dx + 3 * dy} {-6 * dy + 3 * dx}l{-6 * dy} {-6 * dx}Z"
