from hypothesis import given, settings
from hypothesis import strategies as st

from reviewhub.runtime.basics.secrets import MASK, Secrets
from reviewhub.runtime.models.streaming import MaskedStream


def streamed(secrets, pieces, *, whole=True):
    sent = []
    stream = MaskedStream(secrets, lambda text, offset: sent.append((offset, text)))
    for piece in pieces:
        stream.add(piece)
    if whole:
        stream.finish()
    return sent


def test_only_a_tail_that_could_start_a_secret_is_held_back():
    pieces = ["Use hun", "ter2 to hun", "t, hu"]
    sent = [(0, "Use "), (4, f"{MASK} to "), (14, "hunt, "), (20, "hu")]
    assert streamed(Secrets([["key", "hunter2"]]), pieces) == sent
    assert streamed(Secrets([["key", "hunter2"]]), pieces, whole=False) == sent[:-1]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.text("ab", min_size=4, max_size=6), max_size=3),
    st.lists(st.text("ab ", max_size=7), max_size=8),
)
def test_the_pieces_add_up_to_the_masked_text_however_secrets_overlap(values, pieces):
    secrets, text = Secrets(["key", value] for value in values), ""
    for offset, piece in streamed(secrets, pieces):
        assert offset == len(text)
        text += piece
    assert text == secrets.mask("".join(pieces))
