"""The text that both sides store: a turn is 1 KB from the model and 1 KB from a tool."""

import itertools
import random
from pydoc_data.topics import topics

TURN_BYTES = 2048

# Python's own manual is English that every machine has. Its words are drawn at random, so no two
# turns share a phrase for a compressor to find.
_WORDS = [w for text in topics.values() for w in text.split() if w.isascii() and w.isalpha()]
_rng = random.Random(1)
_TEXTS = itertools.cycle([" ".join(_rng.choices(_WORDS, k=320))[:1024] for _ in range(2100)])


def prose():
    return next(_TEXTS)
