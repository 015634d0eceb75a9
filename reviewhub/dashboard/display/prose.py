"""Markdown from a model. No images: fetching one would send data to an address that it chose.

A few kilobytes can keep a parser busy for seconds, or make a table of a million empty cells. So
the parser's steps are counted, and a text that takes too many is shown as plain text.
"""

import re
from dataclasses import dataclass
from typing import Any

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_core import StateCore
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from reviewhub.dashboard.display import budget, folds
from reviewhub.dashboard.display.text import long_text, plain, revealer_for

# Anything longer stays plain text, which can be folded.
LONGEST_MARKDOWN = 50_000
_MOST_STEPS = 30_000
_STEPS_PER_CHARACTER = 3
_STEPS_FOR_ANY_TEXT = 200
_CHARACTERS_PER_STEP = 10  # plain words cost no steps to parse, and still have to be cleaned
_DEEPEST = 40  # elements inside one another. At 100, the parser would silently drop the text


class _TooCostly(Exception):
    pass


@dataclass
class _Meter:
    allowed: int
    spent: int = 0

    def spend(self, steps: int = 1) -> None:
        self.spent += steps
        if self.spent > self.allowed:
            raise _TooCostly


class _CountedTokens(list[Token]):
    """One rule makes a whole table, so its cells can be counted only as they are added."""

    def __init__(self, meter: _Meter) -> None:
        self.meter = meter

    def append(self, token: Token) -> None:
        self.meter.spend()
        if token.level > _DEEPEST:
            raise _TooCostly
        super().append(token)


# These four are rules of the parser. They match nothing.
def _count_tokens(state: StateCore) -> None:
    state.tokens = _CountedTokens(state.env["meter"])


def _count_block(state: StateBlock, *_: Any) -> bool:
    state.env["meter"].spend()
    return False


def _count_inline(state: StateInline, silent: bool) -> bool:
    # A run of emphasis is taken in one go, and makes a token of each mark. Text inside open
    # brackets is read again for each of them.
    run = _EMPHASIS.match(state.src, state.pos)
    state.env["meter"].spend((len(run[0]) if run else 1) + state.level)
    return False


def _check_depth(state: StateCore) -> None:
    inline = (child for token in state.tokens for child in token.children or ())
    if any(token.level > _DEEPEST for token in inline):
        raise _TooCostly


def _parser() -> MarkdownIt:
    # Link definitions are left as text, because they would otherwise vanish from the page.
    parser = MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference"])
    parser.core.ruler.before("block", "count_tokens", _count_tokens)
    parser.core.ruler.after("inline", "check_depth", _check_depth)
    # With `alt`, it is also asked at each line that might end one of these.
    ends = ["paragraph", "blockquote", "list"]
    parser.block.ruler.before("table", "count_block", _count_block, {"alt": ends})
    parser.inline.ruler.before("text", "count_inline", _count_inline)
    return parser


_MARKDOWN = _parser()
_CLEANER = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"img"},
    url_schemes={"http", "https", "mailto"},
    link_rel="noopener noreferrer nofollow",
)
_EMPHASIS = re.compile(r"\*+|_+|~+")
_UNPARSABLE = re.compile(r"[\x00\ud800-\udfff]")
_TAG = re.compile(r"(<[^>]*>)")


def markdown(text: str) -> SafeString:
    # Markdown has no folds. If one is wanted, it is of this text as it was shown when plain.
    if len(text) > LONGEST_MARKDOWN or folds.is_looking():
        return long_text(text)
    page = budget.current()
    for_its_size = _STEPS_FOR_ANY_TEXT + _STEPS_PER_CHARACTER * len(text)
    meter = _Meter(min(for_its_size, _MOST_STEPS, page.markdown_steps))
    try:
        return _formatted(text, meter)
    except _TooCostly:
        return long_text(text)
    finally:
        page.markdown_steps -= min(meter.spent, meter.allowed)


def _formatted(text: str, meter: _Meter) -> SafeString:
    meter.spend(len(text) // _CHARACTERS_PER_STEP + text.count("\n") + 1)
    source = _UNPARSABLE.sub(lambda match: plain(match[0]), text)
    html = _CLEANER.clean(_MARKDOWN.render(source, {"meter": meter}))
    parts = _TAG.split(html)
    words = [part.replace("&nbsp;", "\xa0") for part in parts[::2]]
    parts[::2] = map(revealer_for("".join(words)), words)
    html = "".join(parts)
    meter.spend(len(html) // _CHARACTERS_PER_STEP)
    return format_html('<div class="prose">{}</div>', mark_safe(html))
