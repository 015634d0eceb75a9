"""A rule that can never match is refused, or understood. A guess never widens an allow rule."""

import json
import re

import pytest

from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules.checks import check, problem_with, wording_warnings
from reviewhub.runtime.gate.rules.conditions import Facts
from reviewhub.runtime.gate.rules.inventory import Inventory, KnownTool
from reviewhub.runtime.gate.rules.ruling import ActiveRule, rule_on
from reviewhub.runtime.gate.rules.spec import BadRule, Spec

HUB = Inventory({"ops": [KnownTool(name, None, "low", False, True) for name in ("push", "login")]})
SITE = Place("/home/ann/site")


def rule(effect, condition="", **fields):
    return Spec("r", "", effect, condition=condition, **{"outside": True, **fields})


def verdict(spec, tool="Bash", agent="claude-code", place=SITE, **args):
    facts = Facts(args, agent, tool, "default", "low", False, place)
    ruling = rule_on([ActiveRule(1, 1, spec)], facts)
    return ruling and ruling.effect


@pytest.mark.parametrize(
    ("written", "right", "tool"),
    [
        *[
            (written, "Edit, Write", "Write")
            for written in (
                *("Edit|Write", "Edit | Write", "Edit Write", "Edit;Write", "Edit or Write"),
                *("Edit/Write", "^(Edit|Write)$", "{Edit,Write}", "[Edit, Write]"),
                *('"Edit", "Write"', "Edit\xa0Write", "Edit\uff0cWrite"),
            )
        ],
        ("^Bash$", "Bash", "Bash"),
        ("Ba\xadsh", "Bash", "Bash"),
        ("(Multi)?Edit", "MultiEdit, Edit", "Edit"),
        ("Notebook.*", "Notebook*", "NotebookEdit"),
        ("mcp__.*", "mcp__*", "mcp__github__merge"),
        (r"mcp__\w+__delete.*", "mcp__*__delete*", "mcp__db__delete_row"),
        ("send_mail issue_refund", "send_mail, issue_refund", "issue_refund"),
    ],
)
def test_another_notation_for_names_stops_calls_and_never_allows_them(written, right, tool):
    for effect in ("deny", "ask"):
        check(spec := rule(effect, tool=written), HUB)
        assert (verdict(spec, tool), verdict(spec, "Read")) == (effect, None)
    allow = rule("allow", tool=written)
    assert verdict(allow, tool) is None
    assert problem_with(allow, HUB).endswith(f"Write: {right}")


def test_agents_are_read_in_the_same_way():
    for written in ("ci|claude-code", "Claude-Code", "Claude Code", "^claude.*"):
        assert verdict(rule("deny", agent=written)) == "deny"
        assert verdict(allow := rule("allow", agent=written)) is None
        assert problem_with(allow, HUB) or wording_warnings(allow, HUB)


@pytest.mark.parametrize(
    ("written", "tool"),
    [("bash", "Bash"), ("web fetch", "WebFetch"), ("mcp__github", "mcp__github__merge")],
)
def test_a_name_that_another_agent_may_really_have_is_only_warned_of(written, tool):
    assert verdict(rule("deny", tool=written), tool) == "deny"
    check(allow := rule("allow", tool=written), HUB)
    assert (verdict(allow, tool), verdict(allow, written)) == (None, "allow")
    assert "does not cover Claude Code's" in wording_warnings(allow, HUB)[0]
    assert wording_warnings(rule("allow", tool=written, agent="other"), HUB) == []


def test_a_phrase_stays_one_name():
    for effect in ("allow", "deny"):
        check(spec := rule(effect, tool="Read customer record (EU), github.*"), HUB)
        tools = ("Read customer record (EU)", "github.merge", "Read", "record")
        assert [verdict(spec, tool) for tool in tools] == [effect, effect, None, None]
    assert "is read as one tool" in wording_warnings(rule("deny", tool="refund cancel"), HUB)[0]
    assert problem_with(rule("deny", tool="push login"), HUB).endswith("names: push, login.")


def test_a_rule_for_the_hubs_own_tools_is_read_as_written():
    assert verdict(rule("deny", tool="read", outside=False), "Read") is None
    spec = rule("deny", tool="push|login", outside=False)
    assert problem_with(spec, HUB).endswith("Write: push, login")


@pytest.mark.parametrize(
    ("written", "fix", "tool", "name", "hit", "miss"),
    [
        ("Bash(git push:*)", '["git push"]', "Bash", "command", "git push -f", "git log"),
        ("Read(./.env)", '"./.env"', "Read", "file_path", ".env", "README"),
        ("Edit(//etc/**)", '"/etc/**"', "Write", "file_path", "/etc/hosts", "etc/hosts"),
        ("WebFetch(domain:a.io)", "a[.]io", "WebFetch", "url", "https://a.io/x", "https://a.iot"),
    ],
)
def test_claude_codes_permission_syntax_is_refused_and_a_stored_deny_bites(
    written, fix, tool, name, hit, miss
):
    deny = rule("deny", tool=f"{written}, Glob")
    assert fix in problem_with(deny, HUB)
    assert [verdict(deny, tool, **{name: value}) for value in (hit, miss)] == ["deny", None]
    assert verdict(deny, "Glob") == "deny"
    assert verdict(rule("allow", tool=written), tool, **{name: hit}) is None


def test_a_name_in_a_condition_is_read_as_one_in_a_field_is():
    deny, allow = (rule(effect, "tool == 'bash' // shells") for effect in ("deny", "allow"))
    assert [verdict(deny, tool) for tool in ("Bash", "bash", "Read")] == ["deny", "deny", None]
    assert [verdict(allow, tool) for tool in ("Bash", "bash")] == [None, "allow"]
    assert "Write Bash" in wording_warnings(allow, HUB)[0]
    assert verdict(rule("deny", "tool != 'bash'")) == "deny"
    joined = rule("deny", "tool == 'Edit|Write'")
    assert problem_with(joined, HUB).endswith('Write tool in ["Edit", "Write"].')
    assert verdict(joined, "Write") == "deny"
    assert "wildcards" in problem_with(rule("deny", "tool == 'mcp__*'"), HUB)


@pytest.mark.parametrize("guard", ["", "has(args.path) && ", "'path' in args && "])
def test_a_misspelt_argument_of_claude_code_is_named_and_understood(guard):
    deny = rule("deny", f"{guard}path_matches(args.path, '.env')", tool="Edit, Write")
    assert wording_warnings(deny, HUB) == [
        "Claude Code's Edit, Write has no argument 'path'. Write args.file_path."
    ]
    assert verdict(deny, "Edit", file_path=".env") == "deny"
    assert [verdict(deny, "Edit", "other", path=p) for p in (".env", "a")] == ["deny", None]
    allow = rule("allow", deny.condition, tool="Edit", agent="claude-code")
    assert "args.file_path" in problem_with(allow, HUB)
    assert verdict(allow, "Edit", file_path=".env") != "allow"


@pytest.mark.parametrize(
    ("helper", "written", "right", "value"),
    [
        *[
            ("shell_runs", written, ["curl", "wget"], "wget x")
            for written in (
                *("curl, wget", "curl,wget", "curl|wget", "curl; wget", "(curl|wget)"),
                *("{curl,wget}", ["curl, wget"], "^(curl|wget)"),
            )
        ],
        *[
            ("shell_runs", written, "git push", "git push -f")
            for written in (
                *("git push*", "git push *", "git push:*", "Bash(git push:*)", "*git push*"),
                *(r"^git\s+push", "git.*push", "git push.*"),
            )
        ],
        ("shell_runs", "git (push|reset)", ["git push", "git reset"], "git reset x"),
        ("shell_runs", "rm -rf,git push", ["rm -rf", "git push"], "git push"),
        ("shell_only", "ls, git status", ["ls", "git status"], "git status"),
        ("shell_only", "npm run *", "npm run", "npm run lint"),
        *[
            ("path_matches", written, [".env", "*.pem"], "a/b.pem")
            for written in (".env, *.pem", ".env|*.pem", ".env *.pem", [".env;*.pem"])
        ],
        ("path_matches", "*.{pem,key}", ["*.pem", "*.key"], "a.key"),
        ("path_matches", " .env", ".env", ".env"),
        ("path_matches", r".*\.pem$", "*.pem", "a.pem"),
        ("path_inside", "secrets, keys", ["secrets", "keys"], "keys/a"),
        ("path_inside", "secrets/**", "secrets", "secrets/a"),
        ("shell_touches", ".env, *.pem", [".env", "*.pem"], "cat a.pem"),
    ],
    ids=str,
)
def test_a_list_or_wildcard_in_one_text_is_refused_and_a_stored_one_bites(
    helper, written, right, value
):
    condition = f"{helper}(args.x, {json.dumps(written)})"
    assert problem_with(rule("deny", condition), HUB).endswith(f"Write {json.dumps(right)}.")
    assert verdict(rule("deny", condition), x=value) == (
        "deny" if "." in value or "/" in value else "ask"
    )
    assert verdict(rule("deny", condition), x="id") is None
    assert verdict(rule("allow", condition), x=value) != "allow"
    assert verdict(rule("allow", f"!{condition}"), x=value) != "allow"
    check(rule("deny", condition, enabled=False), HUB)


def test_the_sound_items_of_a_stored_list_still_deny():
    assert verdict(rule("deny", "shell_runs(args.x, ['rm', 'a, b'])"), x="rm x; b") == "deny"


@pytest.mark.parametrize(
    "condition",
    [
        "shell_runs(args.x, ['rm -rf *', 'rm -rf /*', 'cut -d, -f1', 'git  add .', 'ls *.log'])",
        "shell_runs(args.x, ['kubectl delete pods,jobs', 'find -exec {} +', 'chmod -R 777 *'])",
        r"path_matches(args.x, ['My Documents/*.pdf', 'ann *.pdf', '.*', '[,;]x', r'\[id\].ts'])",
        "path_inside(args.x, ['Smith, John', 'app/[id]', '/', '$Recycle.Bin'])",
        r"path_inside(args.x, r'C:\Users\ann')",
    ],
)
def test_a_text_that_only_looks_like_such_a_mistake_is_saved(condition):
    for effect in ("allow", "deny"):
        check(spec := rule(effect, condition), HUB)
        assert wording_warnings(spec, HUB) == []


def test_a_comma_that_may_be_part_of_a_name_is_warned_of():
    check(spec := rule("deny", "path_matches(args.x, 'Dockerfile, Makefile')"), HUB)
    assert '["Dockerfile", "Makefile"]' in wording_warnings(spec, HUB)[0]
    assert verdict(spec, x="Makefile") == "deny"


@pytest.mark.parametrize(
    ("written", "right", "mistakes"),
    [
        ("args.a = 1 and args.service == payments", 'args.a == 1 && args.service == "payments"', 3),
        ('args.a = "x and args.b > 1', 'args.a == "x" && args.b > 1', 3),
        ('args.a == "x && args.b == "y"', 'args.a == "x" && args.b == "y"', 1),
        ('args.a == x" OR args.b == "y"', 'args.a == "x" || args.b == "y"', 2),
        ("args.a == \"x' || args.b", 'args.a == "x" || args.b', 1),
        ('shell_runs(args.c, "git push)', 'shell_runs(args.c, "git push")', 1),
        ("not args.a == 1 or not read_only", "!(args.a == 1) || !read_only", 2),
        ("not (args.a == 1)", "!(args.a == 1)", 1),
        ("args.a not in ('x', y)", "!(args.a in ['x', \"y\"])", 3),
        ("args.a <> True & args.b => 2", "args.a != true && args.b >= 2", 4),
        ("args.a === None", "args.a == null", 2),
        ("args.a is not None", "args.a != null", 2),
        ("args.a == False", "args.a == false", 1),
        (
            "args.a == \u201cx\u201d ||\xa0args.b == \u2018y\u2019",
            'args.a == "x" || args.b == "y"',
            2,
        ),
        ("amount > 5 and rsk = high", 'args.amount > 5 && risk == "high"', 5),
        ("args.to == ann@example.com", 'args.to == "ann@example.com"', 1),
        ("args.url == https://a.io/x", 'args.url == "https://a.io/x"', 1),
        ("path_matches(args.p, [.env, *.pem])", 'path_matches(args.p, [".env", "*.pem"])', 2),
        ("len(args.a) > 1 and args.b contains 'x'", "size(args.a) > 1 && args.b.contains('x')", 3),
        ("args.a.lower().startswith('x')", "args.a.lowerAscii().startsWith('x')", 2),
        ("args.a = 'a = b and c' // or not", "args.a == 'a = b and c' // or not", 1),
        (r'path_inside(args.p, "C:\Users\ann")', 'path_inside(args.p, "C:/Users/ann")', 1),
        (r'path_inside(args.p, "C:\temp\")', 'path_inside(args.p, "C:/temp/")', 1),
        (r"args.a.matches('\d+')", r"args.a.matches(r'\d+')", 1),
    ],
)
def test_one_message_names_every_mistake_and_gives_the_condition_put_right(
    written, right, mistakes
):
    named, _, corrected = problem_with(rule("deny", written), HUB).partition(" Try: ")
    assert corrected == right
    starts = r"Write |Put |Use |A quote|There is no variable|To keep"
    assert len(re.findall(starts, named)) == mistakes
    check(rule("deny", right), HUB)


@pytest.mark.parametrize(
    ("condition", "problem"),
    [
        ("effects.exists(e, e.kind == 'push')", "no kind 'push'. Did you mean 'publish'"),
        ("effects.all(x, x.kind in ['read', 'Edit'])", "no kind 'Edit'"),
        ("'push' in effects.map(e, e.kind)", "no kind 'push'"),
        ("effects.filter(e, true)[0].kind != 'write'", "Did you mean 'edit'"),
        ("effects.exists(e, e.type == 'publish')", "no 'type'"),
        ("effects.exists(e, has(e.path))", "no 'path'"),
        ("e.kind == 'publish'", "no variable 'e'"),
        ("effects.kind == 'publish'", "effects is a list"),
        *[
            (condition, "not a text")
            for condition in (
                *("'publish' in effects", "effects == ['read']", "effects.contains('delete')"),
                *("effects.exists(e, e == 'publish')", "effects.exists(e, path_inside(e, '.'))"),
            )
        ],
    ],
)
def test_a_test_of_effects_that_can_never_be_true_is_refused(condition, problem):
    with pytest.raises(BadRule, match=rf"{problem}.*effects\.exists\(e, e\.kind == \""):
        check(rule("deny", condition), HUB)


@pytest.mark.parametrize(
    "condition",
    [
        "effects.exists(e, e.kind == 'edit' && e.target != project) || effects == []",
        "size(effects) > 0 && effects.all(e, e['kind'] in ['read', 'run'])",
        "{'kind': 'run', 'target': 'ls'} in effects && project.endsWith('/site')",
        "effects.exists(e, args.items.exists(e, e.type == 'push'))",
        "args.x.exists(effects, effects.kind == 'push')",
        "effects.exists(e, path_inside(e.target, project))",
    ],
)
def test_a_sound_test_of_effects_is_saved(condition):
    check(rule("deny", condition), HUB)
