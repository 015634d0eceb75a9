import copy
import random

import pytest

from reviewhub.runtime.models.sendable import sendable
from tests.support import anthropic_rules as rules


def text(words):
    return {"type": "text", "text": words}


def call(id):
    return {"type": "tool_use", "id": id, "name": "pay", "input": {}}


def result(id, content="ok", **more):
    return {"type": "tool_result", "tool_use_id": id, "content": content, **more}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def check(messages):
    body = {"model": "m", "max_tokens": 1, "messages": messages}
    rules.check(body, [rules.COMPACTION_BETA])


def test_neighbouring_user_messages_become_one_with_results_first():
    start = [user(text("Go")), assistant(call("a"), call("b"))]
    stored = [*start, user(text("Hurry")), user(result("b")), assistant(), user(result("a"))]
    assert sendable(stored) == [*start, user(result("a"), result("b"), text("Hurry"))]


@pytest.mark.parametrize(
    "stored",
    [
        [user(text("Go"), text(" \n"))],
        [user(text("Go")), assistant(), user(text("Well?"))],
        [user(text("Go")), assistant(call("a"))],
        [user(text("Go")), assistant(call("a")), user(text("Never mind"))],
        [user(text("Go")), assistant(call("a")), user(text("First"), result("a"))],
        [user(text("Go")), assistant(call("a")), user(result("a", "", is_error=True))],
        [user(text("Go")), assistant(call("a")), user(result("a", [text("")]))],
        [user(result("gone"))],
        [{**user(text("Go")), "id": 7}],
        [user(text("Go")), assistant({"type": "compaction", "content": None}), user(text("On"))],
    ],
)
def test_what_the_api_would_refuse_is_repaired(stored):
    with pytest.raises(rules.Invalid):
        check(stored)
    check(sendable(stored))


def test_any_transcript_is_sent_valid_unchanged_in_store_and_with_a_stable_prefix():
    for seed in range(200):
        pick = random.Random(seed).choice
        stored = [user(text("Go"))]
        for n in range(12):
            options = [user(text(pick(["", "hi"]))), user(result(f"c{n - pick([1, 2])}"))]
            stored.append(pick([*options, assistant(), assistant(text("x"), call(f"c{n}"))]))
        stored.append(user(text("End")))
        before = copy.deepcopy(stored)
        sent = sendable(stored)
        check(sent)
        assert stored == before
        assert sendable([*stored, assistant(text("a")), user(text("b"))])[:-2] == sent
