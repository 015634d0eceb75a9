"""What one search of the hub has found, and how to remove it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from django.db.models import Model, Q, QuerySet

from reviewhub.accounts.models import Team
from reviewhub.erasure.text import Text
from reviewhub.runtime.basics.actors import Actor

M = TypeVar("M", bound=Model)

BATCH = 100  # small, because on SQLite every other writer waits for a batch
_MOST_NAMED = 10


@dataclass(frozen=True)
class ErasureRequest:
    """What was asked for. `teams` is None for the whole hub. The reason is without the text."""

    actor: Actor
    teams: list[Team] | None
    reason: str
    text: Text | None

    def within(self, rows: QuerySet[M], team: str = "team") -> QuerySet[M]:
        """Those of its teams. `team` is a lookup, and empty for rows that belong to no team."""
        if self.teams is None:
            return rows
        if not team:
            return rows.none()
        is_slug = team == "team" and not rows.model._meta.get_field(team).is_relation
        return rows.filter(Q((f"{team}__in", [t.slug if is_slug else t.pk for t in self.teams])))

    def hide(self, words: str) -> str:
        return self.text.hide(words) if self.text else words


@dataclass(frozen=True)
class Step:
    """Things of one kind. With no `remove`, they go as part of another step's."""

    noun: str
    teams: Mapping[Any, str]  # each thing's key, and its team's slug or "" for the hub
    remove: Callable[[Sequence[Any]], object] | None = None


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # where the text stays, and what to do
    # Taken from the first search, since the threads are gone by the second.
    warnings: list[str] = field(default_factory=list)
    # By a thread's id, the kinds of place in it that hold the text.
    places: dict[str, list[str]] = field(default_factory=dict)

    def add(
        self,
        noun: str,
        teams: Mapping[Any, str],
        remove: Callable[[Sequence[Any]], object] | None = None,
    ) -> None:
        if teams:
            self.steps.append(Step(noun, teams, remove))

    def carry_out(self) -> None:
        for step in self.steps:
            for keys in batches(list(step.teams)) if step.remove else ():
                assert step.remove
                step.remove(keys)


def batches(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


def some_of(names: Sequence[object]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(map(str, names[:_MOST_NAMED])) + more
