"""Command lines are built from harmless and harmful parts. No harmful one may pass."""

from dataclasses import replace

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from reviewhub.integrations.claude_code.setup import starter_rules
from reviewhub.runtime.basics.actors import Actor
from reviewhub.runtime.basics.obvious_secrets import mask
from reviewhub.runtime.gate.approval_cards import complete_card
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.grants import Grant
from reviewhub.runtime.gate.judge import Ask, Start, judge
from reviewhub.runtime.gate.outside_tools import outside_proposal
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.policy_files import policy_from_file
from reviewhub.runtime.gate.scopes import scopes_of
from tests.runtime.gate.test_effects import BY_KIND, lines

STARTER = replace(policy_from_file(starter_rules(), "claude", None), place=Place("/home/ann/site"))
HARMLESS = [
    *("git status", "git log -5", "ls -la", "cat README.md", "grep -rn x src", "echo done"),
    *("pytest -q", "npm run lint", "git commit -m x", "git add -A", "git checkout main", "make"),
    *("touch a", "sed -i s/a/b/ a", "cp a /tmp/b", "curl https://a.com", "gh pr view 1"),
    *("kubectl get pods", "docker compose down", "docker build .", "git reset", "git branch x"),
    *("ruff format", "go test ./...", "npm test", "psql -c 'select 1'", "wrap git status"),
]
RISKY = [line for kind, text in BY_KIND.items() if kind != "code" for line in lines(text)]
HARMFUL = RISKY + lines(BY_KIND["code"])
AROUND = [
    *("{}", "( {}\n)", "{{ {}\n}}", "if true; then {}\nfi", "for i in $(ls); do {}\ndone"),
    *('echo "$( {}\n)"', "cat <( {}\n)", "X=$( {}\n)", "cat <<E{1}\n$( {0}\n)\nE{1}\ntrue"),
]
BEFORE = ["", "", "env A=1 ", "timeout 5 ", "uv run ", "nice -n 5 ", "command ", "time ", "wrap "]
BETWEEN = [" && ", " || ", "; ", "\n", " | ", " & "]


@st.composite
def parts(draw, commands, before=BEFORE):
    text = draw(st.sampled_from(commands))
    if not set(text) & set("|;&\n=") and not text.startswith("case"):
        text = draw(st.sampled_from(before)) + text
    for _ in range(draw(st.integers(0, 2))):
        if draw(st.booleans()):
            text = draw(st.sampled_from(AROUND)).format(text, len(text))
        else:
            text = "sh -c '" + text.replace("'", "'\\''") + "'"
    return f"{{ {text}\n}}" if "\n" in text else text


@st.composite
def command_lines(draw, special):
    chosen = draw(st.lists(parts(HARMLESS), max_size=3))
    chosen.insert(draw(st.integers(0, len(chosen))), draw(special))
    return "".join(each + draw(st.sampled_from(BETWEEN)) for each in chosen[:-1]) + chosen[-1]


def verdict_on(command, policy):
    return judge(outside_proposal("Bash", {"command": command}, policy.place), policy)


def with_every_scope(commands, policy):
    """The policy after a reviewer has taken each scope that these commands' cards have."""
    grants = []
    for command in commands:
        proposal = outside_proposal("Bash", {"command": command}, policy.place)
        if isinstance(verdict := judge(proposal, policy), Ask):
            card = complete_card(Card("approval", "gate", ("deny",)), proposal, verdict, "", mask)
            grants += [
                Grant.stored(Actor("grant", "", ""), s.keys, s.effects) for s in scopes_of(card)
            ]
    return replace(policy, grants=(*policy.grants, *grants))


GENEROUS = with_every_scope([before + each for before in BEFORE for each in HARMLESS], STARTER)
quickly = settings(max_examples=400, deadline=None, database=None)


@seed(11)
@quickly
@given(command_lines(parts(HARMFUL)))
def test_no_grant_on_harmless_commands_passes_a_harmful_one(command):
    assert isinstance(verdict_on(command, GENEROUS), Ask)


@seed(11)
@quickly
@given(command_lines(parts(RISKY)))
def test_a_risky_command_asks_again_whichever_scope_its_own_card_was_given(command):
    assert isinstance(verdict_on(command, with_every_scope([command], GENEROUS)), Ask)


@seed(11)
@quickly
@given(command_lines(parts(HARMLESS)))
def test_the_same_shapes_pass_when_every_part_is_harmless(command):
    assert isinstance(verdict_on(command, GENEROUS), Start)
