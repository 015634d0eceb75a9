"""Names: several as a list, help with one that was mistyped, and what a signal may be called."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from reviewhub.refusals import Invalid

_SIGNAL = re.compile(r"\w[\w.:@+=~-]{0,127}")  # it appears in a URL


def listed(names: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def suggest(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest known one, or all of them."""
    known = list(known)
    if close := get_close_matches(str(name), known, n=1):
        return f"Did you mean {close[0]!r}?"
    return f"Known: {', '.join(known)}." if known else "There are none."


def check_signal_name(name: object) -> None:
    if not (isinstance(name, str) and _SIGNAL.fullmatch(name)):
        raise Invalid(
            "A signal's name is up to 128 letters, digits and _ . : @ + = ~ -, and begins with a "
            f"letter or digit. {repr(name)[:140]} is not one."
        )
