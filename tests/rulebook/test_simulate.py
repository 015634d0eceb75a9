import io
import json

import pytest
from django.core.management import CommandError, call_command

from reviewhub.approvals.actions import import_rules
from reviewhub.approvals.models import Rule
from reviewhub.audit import trail
from reviewhub.runtime.basics.actors import COMMAND_LINE
from tests.approvals.conftest import add_rule

REJECTED = "The user doesn't want to proceed with this tool use."


def rules(*arguments):
    out, err = io.StringIO(), io.StringIO()
    call_command("rules", *map(str, arguments), stdout=out, stderr=err)
    return out.getvalue(), err.getvalue()


def transcript(session, *commands, refused=()):
    lines = [{"type": "summary", "summary": "Fixing"}, {"message": {"content": "Fix it"}}]
    for number, command in enumerate(commands):
        id, place = f"{session}-{number}", {"sessionId": session, "cwd": "/home/ann/site"}
        use = {"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}
        told = REJECTED if command in refused else "Exit code 1"
        result = {"type": "tool_result", "tool_use_id": id, "is_error": True, "content": told}
        lines += [{**place, "message": {"content": [block]}} for block in (use, result)]
    return "".join(json.dumps(line) + "\n" for line in lines)


@pytest.fixture
def history(tmp_path):
    commands = ("git log -5", "pytest", "pytest -x", "make", "git push", "git push")
    (tmp_path / "a.jsonl").write_text(transcript("a", *commands))
    (tmp_path / "a-resumed.jsonl").write_text(transcript("a", *commands))
    (tmp_path / "b.jsonl").write_text(transcript("b", "pytest", "make"))
    (tmp_path / "c.jsonl").write_text(transcript("c", "pytest", "make", refused=["make"]))
    return tmp_path


def test_transcripts_give_a_count_of_cards_and_rules_that_import(history, team):
    before = trail.head()
    out, err = rules("simulate", history)
    assert "# Calls: 10. Sessions: 3." in out and "8 cards, 80.0 per 100" in out
    assert "#   2 for publish" in out and err == ""
    assert (trail.head(), Rule.objects.count()) == (before, 0)
    added = import_rules(COMMAND_LINE, out.encode(), team).added
    assert [spec.name for spec in added] == ["Let claude-code run pytest"]


def test_each_session_is_replayed_with_what_the_others_suggest(history):
    assert "suggest for each: 4 cards" in rules("simulate", history)[0]


def test_a_teams_own_rules_count_too(history, team):
    add_rule("deny", 'effects.exists(e, e.kind == "publish")')
    out, _ = rules("simulate", history, "--team", team.slug, "--agent", "coder")
    assert "Denied by rules: 2." in out and "team: default" in out and "agent: coder" in out


def test_a_trace_as_windows_saves_it_reads_the_same_and_a_cut_line_is_named(tmp_path):
    line = {"session": "s", "cwd": "C:\\site", "tool": "Edit", "input": {"file_path": "a"}}
    file = tmp_path / "trace.jsonl"
    file.write_text(f"{json.dumps(line)}\r\n\r\n" * 2 + '{"sess', encoding="utf-8-sig", newline="")
    out, err = rules("simulate", file)
    assert "Calls: 2." in out and "1 for edit" in out and out.endswith("rules: []\n")
    assert "trace.jsonl, line 5: it is not JSON" in err


@pytest.mark.parametrize(
    ("content", "said"),
    [(None, "cannot be read"), (b"", "No tool call"), ("{}".encode("utf-16"), "not UTF-8")],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, content, said):
    if content is not None:
        (tmp_path / "x").write_bytes(content)
    with pytest.raises(CommandError, match=said):
        rules("simulate", tmp_path / "x")


def test_the_starter_rules_import(team):
    assert import_rules(COMMAND_LINE, rules("starter", "claude-code")[0].encode(), team).added
