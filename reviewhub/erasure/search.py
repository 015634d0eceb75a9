"""Looking for a text in every table but the trail's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.db import transaction

from reviewhub.core import db
from reviewhub.erasure.plan import ErasureRequest, Plan, batches, some_of
from reviewhub.erasure.reading import Progress, Row, as_text, pages, readable
from reviewhub.erasure.tables import STATE, TABLES, Fate, Table
from reviewhub.erasure.text import Text
from reviewhub.insights.models import Position, Rollup
from reviewhub.integrations.langgraph.models import (
    SavedCheckpoint,
    SavedPiece,
    SavedValue,
    SavedWrite,
)
from reviewhub.integrations.outside.masking import mask_beside
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.operations import pruning
from reviewhub.runtime.basics import codec
from reviewhub.threads import history
from reviewhub.threads.models import Checkpoint, Definition, Thread

_SAVED = (SavedCheckpoint, SavedValue, SavedWrite, SavedPiece)


@dataclass
class Search:
    """Adds to `plan` what goes by itself, and gathers the threads and calls that go whole."""

    erasure: ErasureRequest
    text: Text
    plan: Plan
    progress: Progress
    # By each thread's key, the kinds of place in it that hold the text.
    threads: dict[int, list[str]] = field(default_factory=dict)
    calls: set[str] = field(default_factory=set)

    def run(self) -> None:
        for table in TABLES:
            found = self._rows_in(table)
            match table.fate:
                case Fate.WITH_TARGET:
                    for row in found:
                        self._note_target(table, row)
                case Fate.DELETE:
                    self.plan.add(table.noun, _teams_of(table, found), partial(_delete, table))
                case Fate.REWORD:
                    reword = partial(self._reword, table)
                    self.plan.add(table.noun, _teams_of(table, found), reword)
                case Fate.KEEP:
                    self._keep(table, list(dict.fromkeys(row[0] for row in found)))
        found_in = Thread.objects.filter(pk__in=db.value_list(self.threads, "bigint"))
        for pk, public_id in found_in.values_list("pk", "public_id"):
            self.plan.places[public_id] = self.threads[pk]

    def _rows_in(self, table: Table) -> Iterator[Row]:
        columns = [*table.columns, *(table.secret if self.erasure.teams is None else ())]
        rows = self.erasure.within(table.model._default_manager.all(), table.team)
        end, named = 1 + len(columns), 0
        for page in pages(rows, [*columns, *table.report_only], self.progress):
            # Nearly every page is without it, and one long search is quicker than many short ones.
            if self.text.is_in(as_text([value for row in page for value in row[1:]])):
                yield from (row[:end] for row in page if self.text.is_in(as_text(row[1:end])))
                named += sum(self.text.is_in(as_text(row[end:])) for row in page)
            if table.model is Checkpoint:
                for row in page:
                    self._check_appended(row[0], row[1 + columns.index("change")])
        if named:
            self.plan.kept.append(
                f"The name of an account, a group, an agent or a rule, in {named:,} of the "
                f"{table.model._meta.verbose_name_plural}. It goes when they are pruned or erased."
            )

    def _check_appended(self, checkpoint: int, change: str) -> None:
        """A step that lengthens a string stores only the new part, which can begin mid-word."""
        appended = codec.decode(change).get("append", {}) if '"append":' in change else {}
        if any(isinstance(each, str) and self.text.may_end_in(each) for each in appended.values()):
            thread = Thread.objects.filter(checkpoints=checkpoint).first()
            if thread and STATE not in self.threads.get(thread.pk, ()):
                state = history.state_of(thread, checkpoint)
                is_found = self.text.is_in(as_text([state]))
                if is_found and not self._is_only_in_a_secret((checkpoint, state), thread.pk, None):
                    self.threads.setdefault(thread.pk, []).append(STATE)

    def _note_target(self, table: Table, row: Row) -> None:
        rows = self.erasure.within(table.model._default_manager.all(), table.team).filter(pk=row[0])
        for links in rows.values(*filter(None, (table.thread, table.call))):
            thread, call = links.get(table.thread), links.get(table.call)
            is_noted = thread and table.noun in self.threads.get(thread, ())
            if is_noted or self._is_only_in_a_secret(row, thread, call):
                continue
            if thread:
                self.threads.setdefault(thread, []).append(table.noun)
            elif call:
                self.calls.add(str(call))
            elif table.model in _SAVED:  # a graph that ran outside the hub, with its checkpointer
                ids = dict.fromkeys(rows.values_list("thread_id", flat=True), "")
                self.plan.add("Threads of the LangGraph checkpointer", ids, _delete_saved)
            else:
                self.plan.add("Files", {row[0]: ""}, lambda _: pruning.delete_unheld_files())

    def _is_only_in_a_secret(self, row: Row, thread: int | None, call: Any) -> bool:
        """A team's admin finds a secret only whole, or dry runs would spell it out for them."""
        if self.erasure.teams is None:
            return False
        masks = [each.mask for each in Thread.objects.filter(pk=thread or 0)]
        if call and not thread:
            outside = OutsideCall.objects.filter(public_id=call)
            masks = [partial(mask_beside, each.arguments) for each in outside]
        values, typed = list(map(readable, row[1:])), self.text.typed
        return any(m(typed) == typed and not self.text.is_in(as_text(m(values))) for m in masks)

    @transaction.atomic
    def _reword(self, table: Table, keys: Sequence[Any]) -> None:
        rows = table.model._default_manager.filter(pk__in=keys)
        if table.model is Rollup:
            list(Position.objects.select_for_update())  # whoever adds to a rollup holds this lock
            for pk, sums in rows.values_list("pk", "breakdown"):
                others = {key: n for key, n in sums.items() if not self.text.is_in(key)}
                rows.filter(pk=pk).update(breakdown=others)
            return
        for row in rows.values("pk", *table.columns):
            hidden = {name: self.text.hide(row[name]) for name in table.columns}
            rows.filter(pk=row["pk"]).update(**hidden)

    def _keep(self, table: Table, keys: list[Any]) -> None:
        if keys and table.model is Definition:
            used: set[str] = set()
            for page in pages(Thread.objects.all(), ["definitions"], self.progress):
                used.update(digest for _, frozen in page for digest in frozen.values())
            unused = {key: "" for key in keys if key not in used}
            self.plan.add("Prompts that no thread uses", unused, partial(_delete, table))
            keys = [key for key in keys if key in used]
        if keys:
            rows = table.model._default_manager.in_bulk(keys)
            names = [f"{key} ({self.text.hide(str(row))})" for key, row in rows.items()]
            self.plan.kept.append(f"{table.noun}: {self.text.hide(some_of(names))}. {table.advice}")


def _teams_of(table: Table, found: Iterator[Row]) -> dict[Any, str]:
    teams = dict.fromkeys((row[0] for row in found), "")
    slug = table.team if table.model is Rollup else f"{table.team}__slug"
    for keys in batches(list(teams)) if table.team else ():
        rows = table.model._default_manager.filter(pk__in=keys)
        teams |= {key: team or "" for key, team in rows.values_list("pk", slug)}
    return teams


def _delete(table: Table, keys: Sequence[Any]) -> None:
    table.model._default_manager.filter(pk__in=keys).delete()


@transaction.atomic
def _delete_saved(thread_ids: Sequence[str]) -> None:
    for model in _SAVED:
        model.objects.filter(owner=None, thread_id__in=thread_ids).delete()
