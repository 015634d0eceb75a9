"""Who has which card open. Web processes tell each other over the bus, and forget in time."""

import json
import time
from dataclasses import dataclass

from reviewhub.core import bus
from reviewhub.dashboard.live.open_pages import OpenPage

KIND = "viewing"
REPEAT_SECONDS = 5
FORGET_SECONDS = 3 * REPEAT_SECONDS


@dataclass(frozen=True)
class Viewing:
    request: str
    team: int
    user: int
    name: str


class Presence:
    def __init__(self) -> None:
        self._ours: dict[str, Viewing] = {}
        self._heard: dict[str, tuple[Viewing, float]] = {}
        self._repeat_at = 0.0

    def look(self, page: OpenPage, request: str, team: int) -> None:
        self._ours[page.id] = Viewing(request, team, page.reader.id, page.reader.name)
        self._tell(page.id)

    def look_away(self, page: OpenPage) -> None:
        if self._ours.pop(page.id, None):
            self._tell(page.id)

    def _tell(self, page_id: str) -> None:
        viewing = self._ours.get(page_id)
        bus.hint(page_id, KIND, json.dumps(viewing and vars(viewing), ensure_ascii=False))

    def hear(self, hint: bus.Hint) -> set[int]:
        """Record what a process said of one page. Returns the teams whose viewers changed."""
        fields = json.loads(hint.text)
        before, _ = self._heard.pop(hint.thread, (None, 0))
        after = Viewing(**fields) if fields else None
        if after:
            self._heard[hint.thread] = (after, time.monotonic() + FORGET_SECONDS)
        return set() if before == after else {each.team for each in (before, after) if each}

    def tick(self) -> set[int]:
        """Repeat our viewers, and forget those of silent processes. Returns their teams."""
        now = time.monotonic()
        if now >= self._repeat_at:
            self._repeat_at = now + REPEAT_SECONDS
            for page_id in self._ours:
                self._tell(page_id)
        stale = [page for page, (_, until) in self._heard.items() if until < now]
        return {self._heard.pop(page)[0].team for page in stale}

    def in_team(self, team: int) -> dict[str, dict[int, str]]:
        """For each open card, the names of its viewers by their ids."""
        viewers: dict[str, dict[int, str]] = {}
        for viewing, _ in self._heard.values():
            if viewing.team == team:
                viewers.setdefault(viewing.request, {})[viewing.user] = viewing.name
        return viewers
