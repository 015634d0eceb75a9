"""How much one page may spend on formatting.

It counts work and not time, so a busy server renders the same page as an idle one.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property


@dataclass
class Budget:
    markdown_steps: int = 100_000  # of the parser; 4 KB of a usual reply takes about 1,500
    html_characters: int = 1_000_000  # of values and diffs

    @cached_property
    def for_cards(self) -> "Budget":
        """A page's cards share one of their own, which a long transcript cannot use up."""
        return Budget()


_current: ContextVar[Budget | None] = ContextVar("budget", default=None)


def current() -> Budget:
    """Outside a page, each text has a whole budget to itself."""
    return _current.get() or Budget()


@contextmanager
def spending(budget: Budget) -> Iterator[None]:
    token = _current.set(budget)
    try:
        yield
    finally:
        _current.reset(token)
