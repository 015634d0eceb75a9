"""Pages stay small however much they have to show, and all of it can still be read."""

import re
from html import unescape

import pytest

from reviewhub.dashboard.display import budget, diffs, folds, prose, text, values
from reviewhub.threads import history
from tests.dashboard import agents, seeds
from tests.dashboard.markup import Markup

WORDS = [f"w{number};" for number in range(6000)]
LONG = "\n".join(WORDS)
_BAR = re.compile(r'<details class="fold" data-fold="([^"]+)"><summary>[^<]*</summary></details>')


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(folds, "LARGEST_PIECE", 20_000)
    monkeypatch.setattr(values, "ROOM", 5000)


def get(client, url):
    response = client.get(url)
    assert response.status_code == 200, (url, response.text[:300])
    return response.text


def unfolded(client, html):
    return _BAR.sub(lambda bar: unfolded(client, get(client, unescape(bar[1]))), html)


def assert_folded_and_readable(client, url):
    page = get(client, url)
    assert WORDS[3000] not in page, url
    assert "".join(WORDS) in "".join(re.findall(r"w\d+;", Markup(unfolded(client, page)).text)), url


@pytest.mark.parametrize(
    "arguments",
    [
        {"command": LONG},
        {"file_path": "a.txt", "content": LONG},
        {"rows": [*range(12), {"cells": WORDS[:500], "more": "\n".join(WORDS[500:])}]},
        {
            "named": {
                word: "".join(WORDS[at + 1 : at + 20]) for at, word in list(enumerate(WORDS))[::20]
            }
        },
    ],
    ids=["text", "diff", "nested", "fields"],
)
def test_all_of_a_large_card_can_be_read(as_, reviewer, program, small_pieces, arguments):
    id = seeds.outside(program.username, "Tool", arguments)
    assert_folded_and_readable(as_(reviewer), f"/requests/cards/?id={id}")


def test_every_page_of_a_call_loads_its_folds(as_, lead, inline, asked, click):
    request = asked("note", text=LONG)
    click(request, "allow_once")
    thread, client = request.thread, as_(lead)
    other = asked("note", text="short").thread.public_id
    base = f"/threads/{thread.public_id}/"
    for page in ("", "news/", "state/", "timeline/", "timeline/?whole", f"compare/{other}/"):
        assert_folded_and_readable(client, base + page)
    assert_folded_and_readable(client, f"/audit/calls/{request.story}/")


def test_a_session_loads_its_folds(as_, reviewer, program):
    id = seeds.outside(program.username, arguments={"command": LONG}, session="a&b é")
    client = as_(reviewer)
    page = client.get(f"/requests/{id}/session/", follow=True).text
    line, card = (unescape(url) for url in _BAR.findall(page))
    assert "from=" in line
    assert get(client, line) == get(client, card)


def test_a_page_past_its_budget_folds_whole_values(as_, reviewer, program, monkeypatch):
    spent = budget.Budget(html_characters=0)
    id = seeds.outside(program.username, "Tool", {"first": "in sight", "then": LONG})
    client = as_(reviewer)
    with monkeypatch.context() as patch:
        patch.setattr(budget, "current", lambda: spent)
        page = get(client, f"/requests/cards/?id={id}")
    assert "in sight" not in page
    assert LONG in Markup(unfolded(client, page)).text


def test_the_fold_of_a_whole_value_counts_its_hidden_characters():
    long = "x" * 400
    with budget.spending(budget.Budget(html_characters=0)), folds.fetched_from("/page/"):
        assert "Folded: 400 characters<" in values.lay_out(long)
        assert "Folded: 402 characters, 1 of them hidden<" in diffs.colour(f"+{long}\u202e")
        assert ", 3 of them hidden<" in values.lay_out({"to\u200b": [long, "\x1b\U000e0041"]})


def test_a_fold_opens_only_for_its_readers_and_on_what_was_folded(as_, reviewer, stranger, program):
    id = seeds.outside(program.username, arguments={"command": LONG})
    url = _BAR.search(get(as_(reviewer), f"/requests/{id}/"))[1]
    assert as_(stranger).get(url).status_code == 404
    changed = as_(reviewer, script=True).get(f"/requests/{id}/?fold={'0' * 32}-0")
    assert (changed.status_code, "Reload" in changed.json()["message"]) == (409, True)
    assert as_(reviewer).get(f"/requests/{id}/?fold=x").status_code == 422


def test_a_transcript_of_large_steps_comes_in_short_stretches(as_, reviewer, inline, monkeypatch):
    monkeypatch.setattr(history, "_CHECKPOINT_BATCH_BYTES", 1000)
    thread = inline.start(reviewer, agents.worker, {"steps": [], "results": [LONG]})
    client, base = as_(reviewer), f"/threads/{thread.public_id}/"
    newest = get(client, base)
    assert WORDS[-1] not in newest
    before = re.search(r'data-earlier="(\d+)"', newest)[1]
    assert_folded_and_readable(client, f"{base}steps/?before={before}")
    assert f'data-later="{before}"' in get(client, f"{base}?from=1")


@pytest.mark.parametrize(
    "awkward",
    [
        "|a" * 300 + "\n" + "|-" * 300 + "\n" + "a\n" * 300,
        "[" * 3000,
        "*a " * 300 + "b" + " a*" * 300,
        ">" * 150 + " deep",
        "- " * 60 + "deep",
    ],
    ids=["sparse table", "brackets", "emphasis", "quotes", "lists"],
)
def test_awkward_markdown_is_shown_as_plain_text(awkward):
    assert prose.markdown(awkward) == text.long_text(awkward)


def test_a_full_table_is_still_a_table():
    assert prose.markdown("|a|b|c|\n|-|-|-|\n" + "|1|2|3|\n" * 300).count("<td>") == 900


def test_the_texts_of_a_page_share_a_budget():
    with budget.spending(budget.Budget(markdown_steps=500)):
        shown = [prose.markdown("A **bold** word. " * 10) for _ in range(20)]
    assert "<strong>" in shown[0]
    assert "**bold**" in shown[-1]


@pytest.mark.parametrize("show", [text.visible, prose.markdown, diffs.colour, values.lay_out])
def test_many_hidden_characters_are_spelt_out_without_markup(show):
    html = show("a\u200b" * 900)
    assert html.count("U+200B") == 900
    assert len(html) < 10_000


def test_a_diff_that_ran_out_of_comparisons_is_still_right():
    old = [str(number) for number in range(1500)]
    new = [line if int(line) % 2 else f"x{line}" for line in old]
    lines = diffs.between("\n".join(old), "\n".join(new)).split("\n")
    assert [line[1:] for line in lines if line[0] != "+"] == old
    assert [line[1:] for line in lines if line[0] != "-"] == new
    assert 0 < sum(line[0] == " " for line in lines) < 750
