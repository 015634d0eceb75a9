"""What Allow for session offers, and what each scope then covers."""

import pytest

from reviewhub import Agent, tool
from reviewhub.refusals import Refusal
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.testing import call, run


@tool(runs="command")
def sh(command: str) -> str:
    return "ran"


@tool
def cancel(order: str, customer: str, reason: str = "asked") -> str:
    return "cancelled"


def started(*calls, rules=()):
    tools = [sh, cancel]
    return run(Agent("a", instructions="", tools=tools), "go", model=[*calls, "done"], rules=rules)


def cards(thread, scope=None):
    """The first argument of each call that asks, after the first card is given this scope."""
    [first] = thread.pending
    first.allow_session(scope)
    asked = []
    while thread.pending:
        asked.append(next(iter(thread.pending[0].arguments.values())))
        thread.pending[0].allow_once()
    assert thread.status == "done"
    return asked


def commands(*texts, **options):
    return started(*(call(sh, command=text) for text in texts), **options)


def test_a_grant_on_effects_covers_other_commands_with_no_other_effects():
    thread = commands("pytest -q | tail", "uv run pytest x", "ls", "pytest && make", "pytest /etc")
    [card] = thread.pending
    assert card.risk == "medium" and {"kind": "run", "target": "pytest"} in card.effects
    assert card.scopes == [
        {"id": "effects", "label": "run pytest and read files in the project"},
        {"id": "call", "label": "this exact call"},
    ]
    assert cards(thread, "effects") == ["pytest && make", "pytest /etc"]


@pytest.mark.parametrize("scope", ["call", None])
def test_the_exact_call_is_all_that_a_decision_with_no_scope_grants_on_a_command(scope):
    assert cards(commands("pytest -q", "pytest -q", "pytest"), scope) == ["pytest"]


def test_a_second_push_asks_and_the_commit_beside_it_does_not():
    both = "git commit -m x && git push"
    thread = commands(both, both, "git commit -m y")
    assert [each["label"] for each in thread.pending[0].scopes] == ["run git commit"]
    assert cards(thread, "effects") == [both]


def test_allow_session_on_a_push_is_taken_as_allow_once():
    thread = commands("git push", "git push")
    assert (thread.pending[0].offers, thread.pending[0].scopes) == (["allow_once", "deny"], [])
    assert cards(thread) == ["git push"]


def test_code_is_covered_only_as_the_exact_call_and_not_if_its_name_is_risky():
    thread = commands("python -c 1", "python -c 1", "python -c 2")
    assert thread.pending[0].scopes[0]["id"] == "call"
    assert cards(thread, "call") == ["python -c 2"]
    assert commands("make deploy").pending[0].scopes == []


def test_rules_and_grants_each_cover_some_effects_of_one_command():
    rules = [
        {"name": kind, "effect": "allow", "condition": f'effects.exists(e, e.kind == "{kind}")'}
        for kind in ("read", "edit")
    ]
    thread = commands("ls && touch a", "ls; make", "make | tee a | tail", "ls; rm a", rules=rules)
    assert thread.pending[0].scopes[0]["label"] == "run make"
    assert cards(thread, "effects") == ["ls; rm a"]
    authors = [e.actor.kind for e in thread.events if e.action == "call.started"]
    assert authors == ["rule", "person", "grant", "person"]


def test_an_allow_rule_on_effects_never_passes_a_tool_that_has_none():
    rule = {"name": "r", "effect": "allow", "condition": 'effects.all(e, e.kind == "read")'}
    assert started(call(cancel, order="1", customer="ann"), rules=[rule]).status == "waiting"


def test_a_broad_allow_rule_does_not_carry_an_unreadable_push_past_a_deny_rule():
    rules = [
        {"name": "all", "effect": "allow", "tool": "sh"},
        {"name": "no", "effect": "deny", "condition": 'effects.exists(e, e.kind == "publish")'},
    ]
    [card] = commands("python -c 1", "f() { git push; }; f", rules=rules).pending
    assert "git push" in card.arguments["command"] and "could not be read" in card.note


def test_an_escape_that_is_no_character_is_refused():
    with pytest.raises(Refusal, match="no character"):
        commands("ls", rules='- name: "\\UFFFFFFFF"\n')


def test_an_admins_own_rule_may_allow_a_risky_effect():
    rule = {"name": "r", "effect": "allow", "condition": 'effects.all(e, e.target == "git push")'}
    assert commands("git push", rules=[rule]).status == "done"


@pytest.mark.parametrize(
    ("scope", "asked"),
    [
        ("call", "234"),
        ("same:customer", "3"),
        ("same:customer,reason", "34"),
        ("tool", ""),
        (None, ""),
    ],
)
def test_a_tool_that_cannot_be_read_is_granted_by_its_arguments(scope, asked):
    given = [
        ("1", "ann", "a"),
        ("1", "ann", "a"),
        ("2", "ann", "a"),
        ("3", "bo", "a"),
        ("4", "ann", "b"),
    ]
    thread = started(*(call(cancel, order=o, customer=c, reason=r) for o, c, r in given))
    assert thread.pending[0].scopes[0]["id"] == "call"
    assert cards(thread, scope) == list(asked)


@pytest.mark.parametrize("scope", ["tool", "same:command", "same:", 5])
def test_a_scope_that_is_not_offered_is_refused(scope):
    thread = commands("pytest")
    with pytest.raises(Refusal, match="must be one of: effects, call"):
        thread.pending[0].allow_session(scope)
    assert thread.status == "waiting"


def test_a_grant_settles_the_waiting_cards_that_it_covers():
    thread = started([call(sh, command=text) for text in ("pytest a", "pytest b", "make")])
    thread.pending[0].allow_session("effects")
    assert [each.arguments["command"] for each in thread.pending] == ["make"]


def test_a_command_is_read_in_the_folder_that_its_tool_names():
    @tool(runs="command", runs_in="cwd")
    def shell(command: str, cwd: str = ".") -> str:
        return "ran"

    turns = [call(shell, command="touch a", cwd=cwd) for cwd in (".", "src", "/etc")]
    thread = run(Agent("a", instructions="", tools=[shell]), "go", model=turns)
    [outside] = thread.pending[0].allow_session("effects").pending
    assert outside.effects == [{"kind": "write_outside", "target": "/etc/a"}]


def test_a_password_is_no_part_of_a_prefix():
    [card] = commands("mytool --password hunter2xyz list").pending
    assert "hunter2xyz" not in repr([card.effects, card.scopes])


def test_a_read_only_tool_asks_about_a_secret_and_one_that_does_more_says_so():
    @tool(read_only=True, reads="path")
    def show(path: str) -> str:
        return "text"

    @tool(reads="path")
    def upload(path: str) -> str:
        return "sent"

    agent = Agent("a", instructions="", tools=[show, upload])
    turns = [call(show, path="a"), call(show, path=".env"), call(upload, path="a"), "done"]
    [secret] = run(agent, "go", model=turns).pending
    assert (secret.arguments, secret.risk) == ({"path": ".env"}, "high")
    assert {"kind": "run", "target": "upload"} in secret.allow_once().pending[0].effects


@pytest.mark.parametrize(
    ("secret", "command"),
    [
        ("key", "login Hunter2xyz"),
        ("key", "curl https://Hunter2xyz.example"),
        ("command", "cd db && ./login Hunter2xyz"),
    ],
)
def test_a_secret_is_masked_in_effects_however_the_reading_cuts_it_up(secret, command):
    @tool(runs="command", secret=[secret])
    def with_key(command: str, key: str) -> str:
        return "ran"

    turns = [call(with_key, command=command, key="Hunter2xyz"), "done"]
    [card] = run(Agent("a", instructions="", tools=[with_key]), "go", model=turns).pending
    stored = card._card.effects, card._card.scopes
    assert card.effects and "hunter2xyz" not in repr(stored).lower()
    assert [each["id"] for each in card.scopes] == ["call"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"runs": "cmd"}, "no parameter"),
        ({"edits": "path", "read_only": True}, "cannot be read_only"),
    ],
)
def test_a_wrong_declaration_is_refused(options, said):
    with pytest.raises(DefinitionError, match=said):

        @tool(**options)
        def wrong(path: str) -> None: ...
