import io

import pytest
from django.core.management import CommandError, call_command

from reviewhub.accounts.models import User
from reviewhub.approvals.actions import import_rules
from reviewhub.approvals.models import Rule
from reviewhub.operations import doctor
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.spec import Spec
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


def load(*rules, team=None, by=COMMAND_LINE, **options):
    text = "rules:\n" + "".join(f"  - {rule}\n" for rule in rules).replace("; ", "\n    ")
    return import_rules(by, text.encode(), team, **options)


def stored():
    return sorted((rule.spec.team, rule.name) for rule in Rule.objects.all())


def test_a_value_that_a_comment_cuts_short_is_named(team):
    result = load("name: Fix #1; effect: deny #x; message: See ticket #123 first")
    assert [warning.split(": ", 1)[1][:35] for warning in result.warnings] == [
        "name: YAML drops '#1' as a comment.",
        "message: YAML drops '#123 first' as",
    ]
    assert not load("name: a  # ours; effect: deny; message: 'See #1' #2").warnings
    assert Rule.objects.get(name="a").message == "See #1"
    for value in ('condition: args.to == "the #ops room"', "message: #ops knows"):
        with pytest.raises(Invalid, match="YAML drops '#ops"):
            load(f"name: b; effect: deny; outside: true; {value}")


@pytest.mark.parametrize(
    "name",
    ["Café\xa0rule", "Café  rule", "Cafe\u0301 rule", "Ca\u200bfé\u2009rule", "Café\u200d rule"],
)
def test_a_name_that_looks_like_another_is_that_name(team, name):
    load("name: Café rule; effect: ask")
    assert len(load(f"name: {name}; effect: deny").changed) == 1
    assert stored() == [("", "Café rule")]
    with pytest.raises(Conflict, match="already a rule"):
        add_rule("deny", name=name, team="")
    with pytest.raises(Invalid, match="same name"):
        load("name: Café rule; effect: ask", f"name: {name}; effect: ask", team=team)


def test_look_alikes_that_are_already_stored_survive_export_and_are_named(team):
    for name in ("a b", "a\xa0b"):
        Rule.objects.create(name=name, effect="ask")
    result = import_rules(COMMAND_LINE, manage("export").encode(), prune=True)
    assert len(result.unchanged) == 2
    assert "looks the same" in "".join(result.warnings)
    assert load("name: c\xa0d; effect: ask").added[0].name == "c d"


@pytest.mark.parametrize("marked", [True, False])
def test_an_export_imported_into_a_team_leaves_the_hubs_rules_as_they_are(team, team_admin, marked):
    for slug, name in [("", "Hub's"), ("", "Both"), ("default", "Both"), ("default", "Ours")]:
        add_rule("deny", team=slug, name=name)
    before, text = stored(), manage("export")
    text = text if marked else text.replace("    team: '*'\n", "")
    result = import_rules(team_admin, text.encode(), team, prune=True)
    assert (len(result.unchanged), len(result.warnings)) == (4, 0 if marked else 2)
    assert stored() == before
    edited = text.replace("deny", "ask").encode()
    with pytest.raises(Invalid, match="superuser" if marked else "different rule of this name"):
        import_rules(team_admin, edited, team)
    Rule.objects.all().delete()
    import_rules(COMMAND_LINE, text.encode(), team if marked else None)
    assert stored() == before


def test_a_plain_file_goes_to_the_chosen_team_with_a_warning_where_that_is_in_doubt(team):
    add_rule("deny", team="", name="b")
    assert not load("name: a; effect: ask", team=team).warnings
    assert "stays in force" in load("name: b; effect: ask", team=team).warnings[0]
    mixed = load("name: c; effect: ask", "name: d; effect: ask; team: default", team=team)
    assert "may be meant for the whole hub" in mixed.warnings[0]
    assert stored() == [("", "b"), *[("default", name) for name in "abcd"]]


def test_aliases_work_and_cannot_multiply_a_file():
    text = "- {name: a, effect: &e deny, tool: &t [x, y]}\n- {name: b, effect: *e, tool: *t}"
    assert files.load(text.encode())[1].spec == Spec("b", effect="deny", tool="x, y")
    levels = [f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(12)]
    nested = f"? [&a0 x, {', '.join(levels)}]\n: 1"
    wide = f"- {{name: &n {'x' * 100_000}, effect: deny, tool: [{'*n, ' * 1000}]}}"
    for text in (nested, wide):
        with pytest.raises(Invalid, match="aliases stand for more than"):
            files.load(text.encode())
    with pytest.raises(Invalid, match="one key at the top"):
        files.load(b"? &a [*a]\n: 1")


def test_terms_that_a_team_cannot_meet_are_warned_of(team, reviewer, lead, program, tmp_path):
    def warned(terms):
        result = load(f"name: r; effect: ask; {terms}", team=team, pretend=True)
        return "".join(result.warnings).removeprefix("Line 2, in the rule 'r': ")

    assert warned("approvals: 9") == (
        "It needs 9 approvers, and the team default has 2, so its calls cannot be allowed."
    )
    assert "1 approver with the admin role, and the team default has none" in warned("role: admin")
    assert warned("approvals: 2") == warned("approvals: 9; enabled: false") == ""
    team.allow_self_approval = False
    assert "Self-approval is off" in warned("approvals: 2")
    User.objects.create_superuser("root")
    assert warned("approvals: 2") == ""
    (path := tmp_path / "rules.yaml").write_text("- {name: r, effect: ask, approvals: 9}")
    assert "warning: Line 1, in the rule 'r': It needs 9" in manage("import", path)
    with pytest.raises(doctor.Doubt, match=r"“r” \(whole hub\): It needs 9"):
        doctor.rules()
