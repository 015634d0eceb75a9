"""Plain text, with the characters that a browser would hide spelt out."""

import json
import re
import unicodedata

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

# Controls, format characters, odd spaces, fillers, variation selectors, surrogates and tags.
# The selector that makes a symbol an emoji is left alone: it changes only how that symbol looks.
_HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\xa0\xad\u034f\u061c\u115f\u1160\u1680\u17b4\u17b5\u180b-\u180f"
    r"\u2000-\u200f\u2028-\u202f\u205f-\u206f\u2800\u3164\ud800-\udfff\ufe00-\ufe0e\ufeff\uffa0"
    r"\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
    r"|(?<![\u2100-\u2bff\U0001f000-\U0001faff])\ufe0f"
)
FOLD_LINES = 24
FOLD_CHARACTERS = 2000


def _spell(match: re.Match[str]) -> str:
    name = unicodedata.name(match[0], "control character").lower()
    return f'<span class="hidden-char" title="Hidden: {name}">U+{ord(match[0]):04X}</span>'


def reveal(html: str) -> str:
    """Spell out the hidden characters of text that is already escaped and holds no tags."""
    return _HIDDEN.sub(_spell, html)


def visible(text: object) -> SafeString:
    return mark_safe(reveal(escape(text)))


def plain(text: object) -> str:
    """Spell out hidden characters without markup, for attributes and titles. Not yet escaped."""
    return _HIDDEN.sub(lambda match: f"[U+{ord(match[0]):04X}]", str(text))


def escape_hidden(document: str) -> str:
    """Write hidden characters as JSON escapes, which a person can see and edit without loss."""
    return _HIDDEN.sub(lambda match: json.dumps(match[0])[1:-1], document)


def count_hidden(text: str) -> int:
    return len(_HIDDEN.findall(text))


def fold(summary: str, content: str) -> SafeString:
    return format_html('<details class="fold"><summary>{}</summary>{}</details>', summary, content)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def long_text(text: str) -> SafeString:
    """All of the text. A long one folds in the middle, so that nothing can hide at its end."""
    lines = text.splitlines(keepends=True)
    if len(lines) <= FOLD_LINES and len(text) <= FOLD_CHARACTERS:
        return format_html('<div class="text">{}</div>', visible(text))
    head = "".join(lines[: FOLD_LINES // 3])[: FOLD_CHARACTERS // 3]
    tail = "".join(lines[-FOLD_LINES // 3 :])[-FOLD_CHARACTERS // 3 :]
    middle = text[len(head) : len(text) - len(tail)]
    summary = f"Folded: {counted(len(middle), 'more character')}"
    if breaks := middle.count("\n"):
        summary += f" on {counted(breaks, 'line')}"
    if hidden := count_hidden(middle):
        summary += f", {hidden:,} of them hidden"
    return format_html(
        '<div class="text">{}{}{}</div>',
        visible(head),
        fold(summary, visible(middle)),
        visible(tail),
    )


def marked_text(text: str, parts: list[str]) -> SafeString:
    """The text with these parts of it highlighted. One that is long enough to fold has none."""
    parts = sorted(set(filter(None, parts)), key=len, reverse=True)
    if not parts or len(text.splitlines()) > FOLD_LINES or len(text) > FOLD_CHARACTERS:
        return long_text(text)
    either = "|".join(map(re.escape, parts))
    pieces = re.split(rf"(?<![\w./-])({either})(?![\w./-])", text)
    marked = (
        format_html("<mark>{}</mark>", visible(piece)) if at % 2 else visible(piece)
        for at, piece in enumerate(pieces)
    )
    return format_html('<div class="text">{}</div>', mark_safe("".join(marked)))
