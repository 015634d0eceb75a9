"""How far a long command has come, on standard error: a bar on a terminal, lines in a log."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.core.management.base import BaseCommand
from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TimeElapsedColumn

T = TypeVar("T")

LINE_SECONDS = 2.0
_BAR_SECONDS = 0.1


class Meter:
    """Counts what is done, and now and then passes the count to `show`."""

    def __init__(self, show: Callable[[int], None], every: float) -> None:
        self._show, self._every = show, every
        self.done, self._due = 0, time.monotonic() + every

    def reach(self, done: int) -> None:
        self.done = done
        if (now := time.monotonic()) >= self._due:
            self._due = now + self._every
            self._show(done)

    def add(self, more: int) -> None:
        self.reach(self.done + more)

    def watch(self, items: Iterable[T], size: Callable[[T], int] = lambda _: 1) -> Iterator[T]:
        for item in items:
            yield item
            self.add(size(item))


class LongCommand(BaseCommand):
    quiet = False

    def execute(self, *args: Any, **options: Any) -> Any:
        self.quiet = options["verbosity"] == 0
        return super().execute(*args, **options)

    @contextmanager
    def progress(self, doing: str, unit: str = "", total: int | None = None) -> Iterator[Meter]:
        """The bar is gone when the block ends, so print results after it."""

        def words(done: int) -> str:
            of = f" of {max(total, done):,}" if total else ""
            return f"{doing}: {done:,}{of} {unit}"

        console = Console(file=self.stderr._out)
        if self.quiet:
            yield Meter(lambda _: None, LINE_SECONDS)
        elif not (self.stderr.isatty() and console.is_interactive):
            yield Meter(lambda done: self.stderr.write(words(done), style_func=str), LINE_SECONDS)
        else:
            share = [BarColumn(24)] if total else []
            columns: list[Any] = [
                SpinnerColumn(),
                "{task.description}",
                *share,
                TimeElapsedColumn(),
            ]
            # Left to itself, rich would send standard output through the bar's stream as well.
            with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
                task = bar.add_task(doing, total=total)
                yield Meter(
                    lambda done: bar.update(task, completed=done, description=words(done)),
                    _BAR_SECONDS,
                )
