import json
import unicodedata

import pytest

from reviewhub.dashboard.display import diffs, prose, text, times, values
from tests.dashboard.markup import Markup


@pytest.mark.parametrize("character", "\x00\x1b\r\xa0\u200b\u202e\u2066\ud800\ufeff\U000e0041")
def test_hidden_characters_show_in_every_kind_of_text(character):
    sample = f"a{character}b"
    shown = [text.visible(sample), text.plain(sample), values.lay_out({sample: [sample]})]
    shown.append(diffs.colour(f"+{sample}"))
    if character != "\r":  # in Markdown it is a line break
        shown.append(prose.markdown(sample))
    for html in shown:
        assert character not in html
        assert f"U+{ord(character):04X}" in html
    assert json.loads(text.escape_hidden(values.as_json(sample))) == sample


def test_every_control_and_bidi_character_counts_as_hidden():
    for character in map(chr, range(0x3000)):
        control = unicodedata.category(character) == "Cc" and character not in "\t\n"
        steers = unicodedata.bidirectional(character) in {"LRE", "RLE", "LRO", "RLO", "PDF", "PDI"}
        if control or steers:
            assert text.count_hidden(character) == 1


def test_ordinary_text_in_any_script_is_left_alone():
    assert text.visible("西湖　饭店, café, שלום ❤️") == "西湖　饭店, café, שלום ❤️"


@pytest.mark.parametrize("long", ["x" * 5000 + "end", "\n" * 300 + "end", "a line\n" * 25])
def test_folding_is_flagged_and_cuts_nothing(long):
    page = Markup(text.long_text(long))
    before, _, rest = page.text.partition("Folded: ")
    summary = text.long_text(long).split("<summary>")[1].split("</summary>")[0]
    assert before + rest.removeprefix(summary.removeprefix("Folded: ")) == long


def test_text_that_looks_like_another_type_is_quoted():
    assert "quoted" in values.lay_out("false")
    assert "quoted" in values.lay_out("rm ")
    assert "quoted" not in values.lay_out(False)


def test_long_and_deep_values_keep_every_item():
    deep = "core"
    for _ in range(30):
        deep = {"in": deep}
    shown = Markup(values.lay_out([*(f"item{n};" for n in range(100)), deep])).text
    assert all(f"item{n};" in shown for n in range(100))
    assert "core" in shown


def test_a_removed_sql_comment_is_not_taken_for_a_diff_header():
    html = diffs.colour("--- a\n+++ b\n@@ -1 +1 @@\n--- note\n+select 1")
    kinds = [each["class"] for each in Markup(html).find("div")]
    assert kinds == ["diff", "diff-file", "diff-hunk", "diff-del", "diff-add"]


def test_a_long_diff_says_what_its_fold_holds():
    html = diffs.colour("\n".join(["+new"] * 100 + ["-old"] * 100))
    assert "160 more lines, 80 added and 80 removed" in html
    assert html.count("+new") == html.count("-old") == 100


def test_markdown_has_no_images_scripts_or_script_links():
    source = "**hi** ![x](http://127.0.0.1/x.png) <script>1</script> [a](javascript:1) &#x202E;"
    page = Markup(prose.markdown(source))
    assert {each["tag"] for each in page.elements} == {"div", "p", "strong", "a", "span"}
    assert [link["href"] for link in page.find("a")] == ["http://127.0.0.1/x.png"]
    assert "U+202E" in page.text


def test_durations_are_short():
    lengths = [-3, 59, 60, 3720, 90_000]
    assert [times.duration(each) for each in lengths] == ["0s", "59s", "1m", "1h 2m", "1d 1h"]
