"""Plain text, with the characters that a browser would hide spelt out."""

import json
import re
import unicodedata
from collections.abc import Callable

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from reviewhub.dashboard.display import folds

# Controls, format characters, odd spaces, fillers, variation selectors, surrogates and tags.
# The selector that makes a symbol an emoji is left alone: it changes only how that symbol looks.
_HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f"
    r"\u2000-\u200f\u2028-\u202f\u205f-\u206f\u2800\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0"
    r"\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
    r"(?<![\u2100-\u2bff\U0001f000-\U0001faff]\ufe0f)"
)
FOLD_LINES = 24
FOLD_CHARACTERS = 2000
# A mark takes 80 characters. A text with more hidden characters has them spelt out unmarked.
MOST_MARKED = 100
_SPELLING = len("[U+200B]")


def _spell(match: re.Match[str]) -> str:
    name = unicodedata.name(match[0], "control character").lower()
    return f'<span class="hidden-char" title="Hidden: {name}">U+{ord(match[0]):04X}</span>'


def _marked(html: str) -> str:
    return _HIDDEN.sub(_spell, html)


def revealer_for(whole: str) -> Callable[[str], str]:
    """What spells out the hidden characters in pieces of this text, once they are escaped."""
    return _marked if count_hidden(whole) <= MOST_MARKED else plain


def visible(text: object) -> SafeString:
    html = escape(text)
    return mark_safe(revealer_for(html)(html))


def plain(text: object) -> str:
    """Spell out hidden characters without markup, for attributes and titles. Not yet escaped."""
    return _HIDDEN.sub(lambda match: f"[U+{ord(match[0]):04X}]", str(text))


def escape_hidden(document: str) -> str:
    """Write hidden characters as JSON escapes, which a person can see and edit without loss."""
    return _HIDDEN.sub(lambda match: json.dumps(match[0])[1:-1], document)


def count_hidden(text: str) -> int:
    return _HIDDEN.subn("", text)[1]


def shown_size(text: str) -> int:
    """Its length with the hidden characters spelt out."""
    return len(text) + (_SPELLING - 1) * count_hidden(text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def long_text(text: str) -> SafeString:
    """All of the text. A long one folds in the middle, so that nothing can hide at its end."""
    if not _is_long(text):
        return format_html('<div class="text">{}</div>', visible(text))
    lines, characters = FOLD_LINES // 3, FOLD_CHARACTERS // 3
    head = "".join(text[:characters].splitlines(keepends=True)[:lines])
    tail = "".join(text[-characters:].splitlines(keepends=True)[-lines:])
    middle = text[len(head) : len(text) - len(tail)]
    small = len(middle) <= folds.LARGEST_INLINE and shown_size(middle) <= folds.LARGEST_INLINE
    return format_html(
        '<div class="text">{}{}{}</div>',
        visible(head),
        folds.Fold(middle, _describe, _first_piece).render(small=small),
        visible(tail),
    )


def _is_long(text: str) -> bool:
    return len(text) > FOLD_CHARACTERS or len(text.splitlines()) > FOLD_LINES


def _describe(folded: str) -> str:
    summary = counted(len(folded), "more character")
    if breaks := folded.count("\n"):
        summary += f" on {counted(breaks, 'line')}"
    if hidden := count_hidden(folded):
        summary += f", {hidden:,} of them hidden"
    return summary


def _first_piece(folded: str) -> tuple[SafeString, int]:
    piece = folded[: folds.LARGEST_PIECE]
    if shown_size(piece) > 2 * folds.LARGEST_PIECE:
        piece = piece[: folds.LARGEST_PIECE // _SPELLING]
    return visible(piece), len(piece)


def marked_text(text: str, parts: list[str]) -> SafeString:
    """The text with these parts of it highlighted. One that is long enough to fold has none."""
    parts = sorted(set(filter(None, parts)), key=len, reverse=True)
    if not parts or _is_long(text) or count_hidden(text) > MOST_MARKED:
        return long_text(text)
    either = "|".join(map(re.escape, parts))
    pieces = re.split(rf"(?<![\w./-])({either})(?![\w./-])", text)
    marked = (
        format_html("<mark>{}</mark>", visible(piece)) if at % 2 else visible(piece)
        for at, piece in enumerate(pieces)
    )
    return format_html('<div class="text">{}</div>', mark_safe("".join(marked)))
