"""The text to erase, and how to recognise it in the spellings that storing gives it."""

import html
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from urllib.parse import unquote

from reviewhub.core.folding import fold
from reviewhub.erasure import punctuation, vocabulary
from reviewhub.refusals import Invalid

FEWEST_LETTERS = 4
FEWEST_DIGITS = 6  # ids and times are full of shorter numbers
MOST_CHARACTERS = 1000
HIDDEN = "***"

# Any number of backslashes, because JSON is often stored inside JSON.
_CODE_POINTS = re.compile(r"(?:\\+u[0-9a-fA-F]{4})+")
_LINE_BREAK = re.compile(r"\\+[nrt]")
_SPELT_OUT = re.compile(r"\[U\+([0-9A-F]{4,5})\]|\\+x([0-9a-f]{2})")  # in notifications and logs
_BYTES = re.compile(r"(?:\\+x[0-9a-f]{2})+")  # UTF-8, as Python prints bytes
# A soft hyphen, spaces and joiners of no width, and marks of writing direction.
_INVISIBLE = r"\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff"
_ANY_INVISIBLE = re.compile(f"[{_INVISIBLE}]")
_TEXT_BLOCK = re.compile(r'"text": ?"((?:[^"\\]++|\\.)*+)"')
_ENTITY = re.compile(r"&#?\w{1,32};?")  # `html.unescape` raises an error on a very long number
_CUT_MARK = "[cut here"
_SHORTEST_REMNANT = 3


class Text:
    """Letter case, character width, escapes and the kind of white space make no difference."""

    def __init__(self, typed: str) -> None:
        self.typed = typed.strip()
        spellings = list(map(_tidy, _spellings(self.typed)))
        _check_length(self.typed, spellings[0])
        self._folded = spellings[0]
        self._structure = vocabulary.structure_around(punctuation.plain(self._folded))
        distinct = [each for each in dict.fromkeys(spellings) if each]
        self._patterns = [_pattern(each) for each in distinct]
        self._slow_patterns = [_pattern(each, _INVISIBLE) for each in distinct]

    def __repr__(self) -> str:
        return "<Text>"  # which keeps it out of tracebacks

    def is_in(self, stored: str) -> bool:
        """Not counting where it is only a piece of the hub's own words: Sage in `messages`."""
        if not self._occurs_in(stored):
            return False
        content = self._without_structure(stored)
        return content == stored or self._occurs_in(content)

    def _occurs_in(self, stored: str) -> bool:
        for each in _spellings(stored):
            has_invisible = not each.isascii() and _ANY_INVISIBLE.search(each)
            patterns = self._slow_patterns if has_invisible else self._patterns
            if any(one.search(each) for one in patterns):
                return True
        return False

    def _without_structure(self, stored: str) -> str:
        """At the same length, so that a place in one is the same place in the other."""
        if not self._structure:
            return stored
        return self._structure.sub(lambda found: "\1" * len(found[0]), stored)

    def is_cut_off_in(self, stored: str) -> bool:
        """Whether its start stands where a long value was shortened. Other texts start so too."""
        starts = tuple(self._folded[:n] for n in range(_SHORTEST_REMNANT, len(self._folded)))
        # The hub also cuts with an ellipsis. Folded, that would look like anyone's three dots.
        spellings = _spellings(stored.replace("…", _CUT_MARK))
        cut = (part for each in spellings for part in each.split(_CUT_MARK)[:-1])
        return any(_tidy(part).endswith(starts) for part in cut)

    def may_end_in(self, piece: str) -> bool:
        """Whether adding this piece to some other text could complete it."""
        start = _tidy(next(_spellings(piece[: 2 * MOST_CHARACTERS])))
        return any(start.startswith(self._folded[n:]) for n in range(1, len(self._folded)))

    def hide(self, stored: str, *, keep_size: bool = False) -> str:
        """With stars in its place. With `keep_size`, there is one for each of its bytes."""
        done, content = "", self._without_structure(stored)
        while self._occurs_in(content):
            start, end = self._first_place(content)
            content = content[end:]
            done += stored[:start] + self._starred(stored[start:end], keep_size)
            stored = stored[end:]
        return done + stored

    def _starred(self, found: str, keep_size: bool) -> str:
        """Where the text is split over a reply's blocks, what lies between those is left alone."""

        def stars(piece: str) -> str:
            return "*" * len(piece.encode(errors="surrogateescape")) if keep_size else HIDDEN

        def starred_block(block: re.Match[str]) -> str:
            return f'{found[block.start() : block.start(1)]}{stars(block[1])}"'

        rest, blocks = _TEXT_BLOCK.subn(starred_block, found)
        return rest if blocks > 1 and not self._occurs_in(rest) else stars(found)

    def _first_place(self, stored: str) -> tuple[int, int]:
        # Folding changes lengths, so the place is narrowed down in the text as it is stored.
        end = bisect_left(range(len(stored)), True, key=lambda n: self._occurs_in(stored[:n]))
        size = bisect_left(range(end), True, key=lambda n: self._occurs_in(stored[end - n : end]))
        start = end - size
        if stored[start] == "\\":  # with the other backslashes of its escape
            start = len(stored[:start].rstrip("\\"))
        return start, end


def _check_length(typed: str, folded: str) -> None:
    if len(typed) > MOST_CHARACTERS:
        raise Invalid(f"The text may have {MOST_CHARACTERS:,} characters. Give a part of it.")
    signs = [each for each in folded if unicodedata.category(each)[0] in "LMN"]
    size = sum(1 + (unicodedata.east_asian_width(each) == "W") for each in signs)
    if size < (FEWEST_DIGITS if "".join(signs).isdecimal() else FEWEST_LETTERS):
        raise Invalid(
            f"So short a text would match nearly everything. Give at least {FEWEST_LETTERS} "
            f"letters, {FEWEST_DIGITS} digits, or {FEWEST_LETTERS // 2} Chinese, Japanese or "
            "Korean characters."
        )


def _tidy(folded: str) -> str:
    return " ".join(_ANY_INVISIBLE.sub("", folded).split())


def _pattern(folded: str, ignored: str = "") -> re.Pattern[str]:
    """The `ignored` characters may stand between any two letters, or in place of a space."""
    gap = f"[{ignored}]*" if ignored else ""
    words = (gap.join(map(punctuation.pattern_for, word)) for word in folded.split())
    # An address in an access log has a plus for each space.
    return re.compile(rf"[\s+{ignored}]+".join(words))


def _spellings(stored: str) -> Iterator[str]:
    """Folded as it stands, and again with its escapes read: a backslash and an n can be either."""
    if '"text":' in stored:  # a model's reply can come in several blocks
        stored += "\0" + "".join(_TEXT_BLOCK.findall(stored))
    if "\\" in stored:
        stored = _CODE_POINTS.sub(_from_code_points, stored)
    yield _folded(stored)
    for each in (stored, _BYTES.sub(_from_bytes, stored)) if "\\x" in stored else (stored,):
        read = _SPELT_OUT.sub(lambda found: chr(int(found[1] or found[2], 16)), each)
        read = unquote(_LINE_BREAK.sub(" ", read))
        read = _ENTITY.sub(lambda found: html.unescape(found[0]), read)
        if read != stored:
            yield _folded(read)


def _folded(text: str) -> str:
    # People type an acute accent for an apostrophe, and folding would make a space of it.
    return fold(text.replace("\\", "").replace("\xb4", "'"))


def _from_bytes(found: re.Match[str]) -> str:
    return bytes.fromhex(re.sub(r"\\+x", "", found[0])).decode(errors="replace")


def _from_code_points(found: re.Match[str]) -> str:
    return bytes.fromhex(re.sub(r"\\+u", "", found[0])).decode("utf-16-be", errors="replace")
