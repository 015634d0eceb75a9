import pytest

from reviewhub import Agent
from reviewhub.audit import actions, query, search, trail
from reviewhub.audit.query import Filters
from reviewhub.runner.actions import continue_thread, start_thread
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.threads.models import SEARCH_INDEX, Thread
from reviewhub.threads.words import words_in
from tests.audit.conftest import PERSON

DETAILS = {
    40: {"arguments": {"command": "rm  -rf\nbuild", "deep": [{"city": "İSTANBUL"}]}},
    75: {"reason": "请删除张伟的订单"},
    110: {"result": "Die GRÖSSE der Straße", "arguments": {"command": "confirm"}},
    150: {"error": 'Said "100%" in C:\\temp'},
}


def found(text, **paging):
    return [event.seq for event in query.find(Filters(search=text), None, **paging).rows]


@pytest.fixture
def events(db):
    with trail.action():
        for seq in range(1, 171):
            action = "request.denied" if seq == 75 else "request.allowed"
            trail.record(PERSON, action, tool="push", detail=DETAILS.get(seq, {"n": seq}))


def test_the_index_changes_no_answer_and_spares_the_other_blocks(events):
    wanted = {
        "command: rm": [40],
        "RM -RF BUILD": [40],
        "city: istanbul": [40],
        "张伟": [75],
        "删": [75],
        "除张伟的": [75],
        "ZOË denied push": [75],
        "größe der strasse": [110],
        '"100%" in c:\\': [150],
        "n: 169": [169],
        "denied allowed": [],
        "\0\ud800 OR *": [],
    }
    assert {text: found(text) for text in wanted} == wanted
    assert search.INDEX.catch_up(2) == 3
    assert {text: found(text) for text in wanted} == wanted
    assert search.INDEX.catch_up() == 0
    assert {text: found(text) for text in wanted} == wanted
    assert search.INDEX.candidates(["张伟"]) == [2, 5]  # the newest block is always read
    assert query.find(Filters(search="张伟"), None, seconds=-1) == ([], 170)
    assert found("push", cursor=34, limit=4) == [33, 32, 31, 30]
    assert found("push", cursor=62, limit=3, newest_first=False) == [63, 64, 65]


def test_an_erased_text_leaves_the_index(events):
    search.INDEX.catch_up()
    actions.erase_detail(COMMAND_LINE, 75, "Asked to")
    assert (found("张伟"), found("detail was erased")) == ([], [75])
    search.INDEX.catch_up()
    assert (search.INDEX.candidates(["张伟"]), found("detail was erased")) == ([5], [75])


def test_threads_are_found_through_their_index_and_after_a_follow_up(inline, reviewer):
    def find(text):
        return list(Thread.objects.with_words(words_in(text), or_id=True))

    agent = Agent("chat", instructions="Chat.")
    first = inline.start(reviewer, agent, "Refund 张伟 in KÖLN", model=["Yes.", "No."])
    for number in range(33):
        start_thread(reviewer, "chat", f"Order {number}")
    Thread.objects.filter(status="queued").update(status="done")
    SEARCH_INDEX.catch_up()
    assert find("köln 张伟") == find(first.public_id[:9]) == [first]
    assert first.pk // 32 not in SEARCH_INDEX.candidates(["zanzibar"])
    continue_thread(reviewer, first, "Now in Zanzibar")
    inline.run()
    assert find("zanzibar köln") == [first]
    SEARCH_INDEX.catch_up()
    assert (find("zanzibar köln"), find("zanzibar order")) == ([first], [])
