import io

import pytest
from django.core.management import CommandError, call_command

from reviewhub.approvals.actions import import_rules
from reviewhub.approvals.models import Rule
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.gate.rules import files
from tests.approvals.conftest import add_rule, events

SAMPLE = """\
rules:
  - name: Café pushes
    team: default
    effect: ask
    tool: push, login
    condition: |-
      args.replicas > 5 &&
      !(args.service in ["a", "b"])
    approvals: 2
    needs_reason: true
    deadline: 1h30m
  - name: 'no'
    team: default
    effect: deny
    tool: Bash
    outside: true
"""


def manage(*args):
    call_command("rules", *map(str, args), stdout=(out := io.StringIO()))
    return out.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        SAMPLE.encode("utf-8-sig"),
        SAMPLE.replace("\n", "\r\n").encode("utf-16"),
        f"\ufeff{SAMPLE}".encode("utf-16-be"),
        SAMPLE.replace("\n", " \t\r").encode(),
        SAMPLE.removeprefix("rules:\n").encode(),
        f"# Ours\n---\n{SAMPLE}---\n".encode(),
        SAMPLE.replace("'no'", "no").replace("true", "Yes").replace("1h30m", "90 minutes").encode(),
        SAMPLE.replace("push, login", "[push, login]").replace(": ask", ": ASK").encode(),
    ],
    ids=range(8),
)
def test_a_file_as_people_save_it_loads_the_same(content):
    assert files.dump(entry.spec for entry in files.load(content)) == SAMPLE


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("approvals", "aprovals", "Line 9, in the rule 'Café pushes': aprovals: .* 'approvals'"),
        ("  - name: 'no'", "    name: 'no'", "Line 12.*dash missing"),
        ("outside: true", "condition: ! has(args.x)", "Line 16: YAML reads ! as a tag"),
        ("outside: true", "condition: # later", "Line 16.*no value"),
        ("outside: true", "enabled: maybe", "true or false"),
        ("1h30m", "1:30", "not a time"),
        ("1h30m", "30", "not a time"),
        ("tool: Bash", "tool: *", "Line 15.*quotes"),
        ("    tool: Bash", "\ttool: Bash", "Line 15.*tabs"),
        ("    tool: Bash", "\xa0   tool: Bash", "Line 15.*no-break"),
        ("rules:", "rule:", "'rule'"),
        (SAMPLE, "", "empty"),
        (SAMPLE, "[" * 50, "nested"),
    ],
    ids=lambda text: text[:20],
)
def test_a_file_that_cannot_be_read_names_its_problem(old, new, named):
    with pytest.raises(Invalid, match=named):
        files.load(SAMPLE.replace(old, new).encode())


@pytest.mark.parametrize(
    ("encoding", "named"),
    [("cp1252", "Line 2: this is not UTF-8"), ("utf-32", r"U\+0000"), ("utf-16-le", "UTF-8")],
)
def test_a_file_in_another_encoding_is_not_guessed_at(encoding, named):
    with pytest.raises(Invalid, match=named):
        files.load(SAMPLE.encode(encoding))


def test_a_stored_rule_that_no_longer_works_survives_export_and_import(offered, team):
    add_rule("deny")
    Rule.objects.update(condition="read_only == 'true'")
    assert len(import_rules(COMMAND_LINE, manage("export").encode()).unchanged) == 1


def test_import_then_export_gives_the_file_back_and_again_changes_nothing(offered, team, tmp_path):
    (path := tmp_path / "rules.yaml").write_text(SAMPLE)
    assert "Nothing was saved" in manage("import", path, "--check")
    assert "2 added" in manage("import", path)
    assert manage("export") == SAMPLE
    assert "2 unchanged" in manage("import", path)
    assert len(events("rule.")) == 2


def test_one_bad_rule_changes_nothing_and_every_bad_rule_is_named(offered, team, tmp_path):
    add_rule("deny", name="old")
    more = "  - {name: a, effect: deny, tool: psuh}\n  - {name: b, effect: deny, team: ghost}\n"
    (path := tmp_path / "rules.yaml").write_text(SAMPLE + more + "  - {name: a, effect: ask}")
    with pytest.raises(CommandError, match=r"Line 17.*'psuh'.*\nLine 18.*'ghost'.*\n.*same name"):
        manage("import", path, "--prune")
    assert [rule.name for rule in Rule.objects.all()] == ["old"]


def test_prune_keeps_to_the_files_teams_and_keep_spares_local_changes(
    offered, team_admin, other_team
):
    for name, team in [("old", "default"), ("no", "default"), ("theirs", "other"), ("hub", "")]:
        add_rule("ask", name=name, team=team)
    import_rules(team_admin, SAMPLE.encode(), keep=True)
    assert Rule.objects.get(name="no").effect == "ask"
    result = import_rules(team_admin, SAMPLE.encode(), prune=True)
    assert str(result) == "0 added, 1 changed, 1 removed, 1 unchanged"
    assert {rule.name for rule in Rule.objects.all()} == {"Café pushes", "no", "theirs", "hub"}
    for team in ("team: other", "message: No team."):
        with pytest.raises(Invalid, match=r"admin role|superuser"):
            import_rules(team_admin, SAMPLE.replace("team: default", team).encode())
