from hypothesis import given, settings
from hypothesis import strategies as st

from reviewhub.runtime.basics import codec
from reviewhub.runtime.storage import changes

small = st.sampled_from([None, True, 1, 1.0, 0, "", "a", "a" * 70, "a" * 70 + "\0"])
values = st.recursive(
    small,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("xyz"), inner),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.dictionaries(st.sampled_from("ab"), values), min_size=1, max_size=4))
def test_folding_the_changes_gives_back_each_state_exactly(states):
    stored, last = [], {}
    for state in states:
        stored.append(codec.encode(changes.difference(last, state)))
        last = changes.fold(None, stored)
        assert last.keys() == state.keys()
        assert all(codec.same(last[key], state[key]) for key in state)
