"""What cannot be told of a call. The gate asks about it."""

from collections.abc import Callable, Iterable
from typing import Any


class Unsure(Exception):
    """A condition or a command cannot be worked out.

    The message is shown, so it never quotes an argument.
    """


def any_true(test: Callable[[Any], bool], items: Iterable[Any]) -> bool:
    """Like `any`, but an Unsure about one item is raised only if no other item passes the test."""
    doubt = None
    for item in items:
        try:
            if test(item):
                return True
        except Unsure as unsure:
            doubt = unsure
    if doubt:
        raise doubt
    return False


def all_true(test: Callable[[Any], bool], items: Iterable[Any]) -> bool:
    return not any_true(lambda item: not test(item), items)
