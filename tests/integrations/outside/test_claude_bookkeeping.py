"""Claude's own notes and tasks pass with no rule."""

import pytest

from tests.integrations.outside.test_claude_code import asks, event, post

pytestmark = pytest.mark.sqlite  # test_requests.py has outside calls on PostgreSQL

NOTE = {"subject": "Look", "description": "Around"}


def subagent(tool="Agent", **more):
    return event(tool, description="Look", prompt="Look around.", **more)


def test_they_pass_on_their_own_declaration_even_under_a_halt(desk):
    desk.halt()
    for sent in (event("TaskCreate", **NOTE), subagent(), subagent("Task", subagent_type="Plan")):
        assert not asks(desk, sent)
    assert desk.told() == [("call.started", "tool")] * 3


def test_rules_still_apply_to_them(desk):
    desk.rule("ask", tool="TaskCreate")
    desk.rule("deny", tool="Agent")
    assert asks(desk, event("TaskCreate", **NOTE))
    assert post(desk, subagent())["permissionDecision"] == "deny"


def test_a_subagent_that_may_work_elsewhere_asks(desk):
    assert asks(desk, subagent(isolation="remote"))
    assert asks(desk, subagent("Task", isolation="worktree"))
    assert asks(desk, subagent(subagent_type="our-own"))
    assert asks(desk, subagent(subagent_type=["Explore"]))
    assert asks(desk, subagent(cwd="/etc"))


def test_another_agents_tool_of_the_same_name_asks(desk):
    assert desk.ask(tool="TaskCreate", arguments=NOTE).status == "pending"
