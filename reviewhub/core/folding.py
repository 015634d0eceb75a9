"""Text as a search compares it. Neither database can be relied on for letter case outside ASCII."""

import unicodedata

from reviewhub.runtime.basics import codec


def fold(text: str) -> str:
    """The same for texts that differ only in letter case, width or how accents are composed."""
    folded = unicodedata.normalize("NFKC", codec.column_text(text)).casefold()
    # Turkish has a dotted and a dotless i, whose capitals other languages pair differently.
    return folded.replace("i\u0307", "i").replace("\u0131", "i")
