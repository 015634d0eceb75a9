"""What the real Claude Code does with the hook's settings and answers. See `__main__`."""

import json
import re
import shutil
from pathlib import Path

import pytest

from reviewhub.integrations.claude_code import setup
from reviewhub.integrations.outside.models import OutsideCall
from reviewhub.runtime.gate.effects import claude_tools
from tests.integrations.outside.conftest import Desk
from tests.integrations.outside.test_claude_questions import QUESTIONS
from tests.real_claude.program import ClaudeCode, require_isolation
from tests.support.anthropic_server import use
from tests.support.waiting import free_port, wait_until

TOUCH = use("Bash", command="touch ran")
either_hook = pytest.mark.parametrize("pasted", [setup.command_settings, setup.http_settings])


@pytest.fixture(scope="module")
def hub(make_module_hub):
    require_isolation()
    return make_module_hub().start()


@pytest.fixture
def desk(hub):
    desk = Desk(hub)
    with desk.http, desk.threads:
        yield desk


@pytest.fixture
def claude(desk, tmp_path):
    return ClaudeCode(tmp_path, desk.program.token)


def nowhere():
    return f"http://127.0.0.1:{free_port()}"


def settings_of_0_1(url):
    hook = {"type": "command", "command": f"reviewhub hook claude-code --url {url} || exit 2"}
    events = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
    return {"hooks": {event: [{"matcher": "*", "hooks": [hook]}] for event in events}}


def before_a_call(settings):
    return settings["hooks"]["PreToolUse"][0]["hooks"][0]


def reviewed(desk, claude, turns, *decisions, pasted=setup.command_settings, **more):
    """Run the turns, and decide the cards that they raise in order."""
    running = desk.threads.submit(claude.run, pasted(desk.hub.url), *turns, **more)
    for decision, fields in decisions:
        desk.api.decide(desk.api.wait_for_request(), decision, **fields)
    wait_until(lambda: running.done() or desk.api.pending())
    assert [card["tool"] for card in desk.api.pending()] == []
    return running.result()


@pytest.mark.parametrize("pasted", [setup.command_settings, setup.http_settings, settings_of_0_1])
@pytest.mark.parametrize("trouble", ["hub down", "token refused"])
def test_a_failure_after_a_call_is_not_told_to_claude(desk, claude, pasted, trouble):
    settings = pasted(nowhere() if trouble == "hub down" else desk.hub.url)
    claude.env["REVIEWHUB_TOKEN"] = "rh_unknown"
    del settings["hooks"]["PreToolUse"]
    run = claude.run(settings, use("Bash", command="echo one"), use("Bash", command="exit 3"))
    assert run.results == ["one", "Exit code 3"]
    assert not re.search("PostToolUse|ReviewHub", run.told)


def test_a_report_that_is_too_large_is_not_told_to_claude(desk, claude):
    settings = setup.http_settings(desk.hub.url)
    del settings["hooks"]["PreToolUse"]
    run = claude.run(settings, use("Write", file_path="big", content="many words\n" * 900_000))
    assert run.results[0].startswith("File created")
    assert not re.search("PostToolUse|ReviewHub", run.told)


@either_hook
def test_a_hub_that_is_down_blocks_the_call(claude, pasted):
    claude.run(pasted(nowhere()), TOUCH)
    assert not (claude.project / "ran").exists()


@pytest.mark.parametrize("shell", ["bash", "powershell"])
def test_the_pasted_line_blocks_by_itself_unless_the_hub_allows(desk, claude, shell):
    if shell == "powershell":
        pwsh = shutil.which("pwsh") or pytest.skip("pwsh is not installed")
        claude.env["PATH"] += f":{Path(pwsh).parent}"

    def runs(url):
        settings = setup.command_settings(url)
        before_a_call(settings)["shell"] = shell
        del before_a_call(settings)["onFailure"]  # as a version that does not know it
        claude.run(settings, TOUCH)
        return (claude.project / "ran").exists()

    desk.rule("allow", tool="Bash")
    assert not runs(nowhere())
    (claude.bin / "reviewhub").rename(claude.bin / "hidden")
    assert not runs(desk.hub.url)
    (claude.bin / "hidden").rename(claude.bin / "reviewhub")
    assert runs(desk.hub.url)


@pytest.mark.parametrize("change", [{"command": "kill -9 $$"}, {"timeout": 1}])
def test_a_hook_that_dies_or_times_out_blocks_the_call(desk, claude, change):
    settings = setup.command_settings(desk.hub.url)
    before_a_call(settings).update(change)
    assert "onFailure" in claude.run(settings, TOUCH).results[0]
    assert not (claude.project / "ran").exists()


@either_hook
def test_answers_reach_claude(desk, claude, pasted):
    answer = {"Which database?": "DuckDB", "Which checks?": ["Lint", "Tests, all of them"]}
    turns = [use("AskUserQuestion", **QUESTIONS)]
    run = reviewed(desk, claude, turns, ("answer", {"answer": answer}), pasted=pasted)
    assert '"Which database?"="DuckDB"' in run.results[0]
    assert '"Which checks?"="Lint, "Tests, all of them""' in run.results[0]
    assert run.prompted == []


@either_hook
def test_a_note_reaches_claude_and_a_stop_ends_its_turn(desk, claude, pasted):
    turns = [use("Bash", command="touch a; exit 3"), use("Bash", command="touch b"), TOUCH, TOUCH]
    decisions = ("allow_once", {"note": "Only once."}), ("deny", {}), ("deny", {"stop": True})
    run = reviewed(desk, claude, turns, *decisions, pasted=pasted)
    assert "left you this note: Only once." in run.told
    # The model was not called again after the third denial.
    assert len(run.results) == 2 and "Do not repeat this call" in run.results[1]
    assert not (claude.project / "ran").exists()


def test_a_question_that_is_only_allowed_goes_to_claude_codes_own_user(desk, claude):
    turns = [use("AskUserQuestion", **QUESTIONS)]
    assert reviewed(desk, claude, turns, ("allow_once", {})).prompted == ["AskUserQuestion"]
    desk.rule("allow", tool="AskUserQuestion")
    assert reviewed(desk, claude, turns).prompted == ["AskUserQuestion"]


def write_the_plan(request):
    path = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", json.dumps(request))[0]
    return use("Write", file_path=path, content="# Move the orders")


def test_a_plan_is_sent_back_and_then_approved(desk, claude):
    desk.rule("allow", tool="Write")
    turns = [use("EnterPlanMode"), write_the_plan, use("ExitPlanMode"), use("ExitPlanMode")]
    decisions = ("deny", {"reason": "Back up first."}), ("allow_once", {"reason": "Go slowly."})
    run = reviewed(desk, claude, turns, *decisions)
    assert "sent the plan back, so keep planning. Back up first." in run.results[2]
    assert run.results[3].startswith("User has approved your plan") and "Go slowly." in run.told
    assert run.prompted == []
    assert desk.api.items("/requests")[0]["arguments"]["plan"] == "# Move the orders"


def test_a_rule_leaves_a_plan_to_claude_codes_own_user(desk, claude):
    desk.rule("allow", tool="*")
    run = reviewed(desk, claude, [use("EnterPlanMode"), write_the_plan, use("ExitPlanMode")])
    assert run.prompted == ["ExitPlanMode"]


def subagent(**more):
    return use("Agent", description="Look", prompt="Look around.", run_in_background=False, **more)


def test_bookkeeping_does_not_ask_but_a_subagents_own_call_does(desk, claude):
    claude.env["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
    turns = [
        use("ToolSearch", query="select:TaskCreate,TaskUpdate,TaskGet,TaskList,CronList"),
        use("TaskCreate", subject="Look", description="Around"),
        use("TaskUpdate", taskId="1", status="completed"),
        use("TaskGet", taskId="1"),
        use("TaskList"),
        use("CronList"),
        use("ReportFindings", findings=[]),
        subagent(),
        use("EnterPlanMode"),
    ]
    reviewed(desk, claude, turns, ("deny", {}), subagents={"Look around.": [TOUCH]})
    started = [event["tool"] for event in desk.story() if event["action"] == "call.started"]
    assert started == [turn["name"] for turn in turns]
    assert [card["tool"] for card in desk.api.items("/requests")] == ["Bash"]


def test_a_subagent_that_may_make_a_worktree_asks(desk, claude):
    (claude.project / ".claude/agents").mkdir(parents=True)
    definition = "---\nname: apart\ndescription: Works apart\nisolation: worktree\n---\nWork.\n"
    (claude.project / ".claude/agents/apart.md").write_text(definition)
    turns = [subagent(isolation="worktree"), subagent(subagent_type="apart")]
    run = reviewed(desk, claude, turns, ("deny", {}), ("deny", {}))
    assert ["denied" in result for result in run.results] == [True, True]


def test_no_bookkeeping_tool_has_gained_an_argument(claude):
    """A new one might do more than keep notes."""
    claude.env |= {"CLAUDE_CODE_ENABLE_TODO_TOOLS": "1", "ENABLE_TOOL_SEARCH": "false"}
    tools = claude.run({}).requests[-1]["tools"]
    assert {
        tool["name"]: " ".join(tool["input_schema"]["properties"])
        for tool in tools
        if tool["name"] in claude_tools.BOOKKEEPING
    } == {
        "Agent": "description prompt subagent_type model effort run_in_background isolation",
        "CronList": "",
        "EnterPlanMode": "",
        "ReportFindings": "level findings",
        "TaskCreate": "subject description activeForm metadata",
        "TaskGet": "taskId",
        "TaskList": "",
        "TaskStop": "task_id shell_id",
        "TaskUpdate": "taskId subject description activeForm status addBlocks addBlockedBy "
        "owner metadata",
    }


def folders(team):
    calls = OutsideCall.objects.filter(team__slug=team).order_by("pk")
    return [(call.project, call.cwd) for call in calls]


@either_hook
def test_cd_does_not_move_the_project(desk, tmp_path, pasted):
    claude = ClaudeCode(tmp_path, desk.program.token, project="café 日本 100%")
    (claude.project / "web").mkdir()
    desk.rule("allow", tool="Bash")
    reviewed(desk, claude, [use("Bash", command="cd web"), TOUCH], pasted=pasted)
    root = str(claude.project)
    assert desk.hub.call(folders, desk.team) == [(root, root), (root, f"{root}/web")]


def test_the_command_knows_the_project_when_its_first_call_comes_after_a_cd(desk, claude):
    (claude.project / "web").mkdir()
    desk.rule("allow", tool="Write")
    settings = setup.command_settings(desk.hub.url)
    settings["hooks"]["PreToolUse"][0]["matcher"] = "Write"
    claude.run(settings, use("Bash", command="cd web"), use("Write", file_path="a", content=""))
    assert desk.hub.call(folders, desk.team) == [(str(claude.project), f"{claude.project}/web")]
