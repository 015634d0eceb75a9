"""Reads a request piece by piece, so that a script knows which words it has not understood."""

import re
import unicodedata

_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_ENGLISH = {word: value for value, word in enumerate(_SMALL.split())}
_ENGLISH |= {"twenty": 20, "thirty": 30}
_CHINESE = {digit: value for value, digit in enumerate("一二三四五六七八九", 1)} | {
    "两": 2,
    "兩": 2,
}
_DIGIT = f"[{''.join(_CHINESE)}]"

# No letter or digit comes just before or after. Unlike \b, these hold beside a Chinese character.
START, END = r"(?<![a-z0-9])", r"(?![a-z0-9])"
NUMBER = (
    r"(?:(?<![\d.,])\d{1,9}(?![.,]?\d)"
    rf"|{START}(?:(?:twenty|thirty)[ -])?(?:{'|'.join(_ENGLISH)}){END}"
    rf"|{_DIGIT}?十{_DIGIT}?|{_DIGIT})"
)


def number(text: str) -> int:
    """The value of what NUMBER matched."""
    if text.isdecimal():
        return int(text)
    if text.isascii():
        return sum(_ENGLISH[word] for word in re.split("[ -]", text))
    tens, ten, ones = text.rpartition("十")
    return (10 * _CHINESE.get(tens, 1) if ten else 0) + _CHINESE.get(ones, 0)


class Reading:
    def __init__(self, request: str) -> None:
        self.rest = unicodedata.normalize("NFKC", request).lower().replace("\u2019", "'")
        self.whole = self.rest

    def take(self, pattern: str) -> list[re.Match[str]]:
        """Every match, which from then on counts as understood."""
        found = list(re.finditer(pattern, self.rest))
        self.rest = re.sub(pattern, " ; ", self.rest)
        return found

    def take_words(self, words: str) -> list[str]:
        """As `take`, for patterns that are set apart by spaces. An English one is a whole word."""
        longest_first = sorted(words.split(), key=len, reverse=True)
        patterns = (f"{START}{word}{END}" if word.isascii() else word for word in longest_first)
        return [found[0] for found in self.take("|".join(patterns))]

    @property
    def unread(self) -> str:
        return " ".join(re.findall(r"[-+]?\w+(?:[-'./:]\w+)*%?", self.rest))[:200]
