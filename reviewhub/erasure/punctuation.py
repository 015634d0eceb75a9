"""Signs that keyboards and word processors swap for one another."""

import re

# The plain one first.
_ALIKE = ("'`\u2018\u2019\u02bb\u02bc", '"\u201c\u201d', "-\u2010\u2012\u2013\u2014\u2212")
_TO_PLAIN = {ord(sign): signs[0] for signs in _ALIKE for sign in signs}


def plain(text: str) -> str:
    return text.translate(_TO_PLAIN)


def pattern_for(character: str) -> str:
    """A regular expression for the character, and for any that may stand in its place."""
    return next((f"[{signs}]" for signs in _ALIKE if character in signs), re.escape(character))
