"""Servers as they really are."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from django.urls import reverse
from jsonschema import Draft202012Validator

from reviewhub import Agent, Image
from reviewhub.runner import catalog
from reviewhub.runtime.models.tool_schemas import ToolSchemas
from reviewhub.testing import call, run
from tests.agents.helpers import results
from tests.support.pictures import picture
from tests.support.waiting import wait_until

pytest.importorskip("mcp")

from reviewhub.integrations.mcp import connection, mcp_tools

SCRIPT = Path(__file__).with_name("odd_server.py")
ALLOW_ALL = [{"name": "all", "effect": "allow", "tool": "*"}]


class Odd:
    def __init__(self, folder):
        self.log, self.files = folder / "runs", folder / "files"
        self.files.mkdir()
        self.command = [sys.executable, SCRIPT, self.log, self.files]
        self.tools = mcp_tools(self.command)
        self.agent = Agent("odd", instructions="Help.", tools=self.tools)

    def run(self, *turns, **options):
        return run(self.agent, "go", model=[*turns, "done"], **options)

    def told(self, name, arguments):
        (result,) = results(self.run(call(name, **arguments), rules=ALLOW_ALL))
        return result["content"]

    def runs(self):
        return self.log.read_text().split() if self.log.exists() else []


@pytest.fixture
def odd(tmp_path):
    yield Odd(tmp_path)
    connection.close_all()


def test_the_model_is_told_every_parameter_in_a_form_that_the_api_takes(odd):
    sent = ToolSchemas([tool._definition() for tool in odd.tools]).definitions
    schemas = {each["name"]: each["input_schema"] for each in sent}
    assert list(schemas["either"]["properties"]) == ["id", "depth", "name"]
    assert list(schemas["both"]["properties"]) == ["a", "b"]
    assert not {"$filter", "ids[]"} & schemas["odata"]["properties"].keys()
    assert len([name for name in schemas if name.startswith("a_b")]) == 2
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema, format_checker=None)


def test_arguments_are_checked_as_the_schemas_draft_means(odd):
    for name, arguments in [
        ("odata", {"$filter": "a eq 1", "ids[]": [1]}),
        ("either", {"name": "a"}),
        ("both", {"a": 1, "b": "c"}),
        ("older", {"pair": ["a", 1], "who": "Åsa", "Él": 1}),
        ("openapi", {"count": 1}),
    ]:
        assert json.loads(odd.told(name, arguments)) == arguments
    for name, arguments in [
        ("either", {"id": 1, "name": "a"}),
        ("both", {"a": "one"}),
        ("older", {"pair": [1, 1]}),
        ("older", {"who": "R2"}),
        ("older", {"él": 1}),
        ("openapi", {"count": 0}),
    ]:
        assert odd.told(name, arguments).startswith("Invalid arguments"), arguments
    assert json.loads(odd.told("defaults", {})) == {"sort": "name"}


def test_data_beside_text_and_a_wanted_sign_in_reach_the_model(odd):
    assert odd.told("weather", {}) == 'Mild.\n{"celsius":12}'
    assert odd.told("sign_in", {}).endswith("Not yet. Sign in. https://example.com/in")


def test_a_failed_listing_leaves_another_threads_call_running(odd):
    with ThreadPoolExecutor() as pool:
        held = pool.submit(odd.told, "hold", {})
        wait_until(odd.runs)
        assert odd.told("a_b", {}) == "{}"  # on a second process, since the first cannot list
        odd.log.with_name("release").touch()
        assert held.result() == "Held."


def test_a_question_on_an_open_call_is_a_card(odd):
    t = odd.run([call("ask"), call("ask")], rules=ALLOW_ALL)
    first, second = t.pending
    assert (first.question, "odd_server.py asks this" in first.note) == ("Which size?", True)
    second.deny()
    first.answer({"size": "l"})
    assert [json.loads(each["content"]) for each in results(t)] == [
        {"action": "accept", "content": {"size": "l"}},
        {"action": "decline"},
    ]
    assert odd.runs() == ["ask", "ask"]


def test_a_question_is_refused_if_it_may_be_about_a_call_that_was_given_up(odd):
    odd.agent = Agent("odd", instructions="", tools=mcp_tools(odd.command, timeout=0.5))
    assert odd.run(call("hang"), rules=ALLOW_ALL).pending[0].kind == "unknown_outcome"
    assert odd.told("ask", {}) == "null"
    assert odd.run(call("ask"), rules=ALLOW_ALL).pending[0].kind == "question"


def test_if_that_call_is_lost_a_person_decides_whether_to_send_it_again(odd):
    t = odd.run(call("ask"), rules=ALLOW_ALL)
    connection.close_all()
    (card,) = t.pending[0].answer({"size": "s"}).pending
    assert (card.kind, odd.runs()) == ("unknown_outcome", ["ask"])
    card.allow_once().pending[0].answer({"size": "l"})
    assert '"l"' in results(t)[0]["content"]


def test_a_file_tools_card_has_effects_a_diff_and_the_servers_words(odd, inline, lead, client):
    (odd.files / "a.txt").write_text("one\ntwo\n")
    (odd.files / ".env").write_text("KEY=private\n")
    (odd.files.parent / "beside.txt").write_text("private\n")
    turn = [
        call("edit_file", path="a.txt", edits=[{"oldText": "two", "newText": "three"}]),
        call("write_file", path=str(odd.files / "a.txt"), content="one\n"),
        call("write_file", path=".env", content="KEY=new"),
        call("write_file", path="../beside.txt", content="new"),
    ]
    edit, write, *unread = inline.pending(inline.start(lead, odd.agent, "go", [turn, "done"]))
    assert [(e["kind"], e["target"]) for e in edit.effects] == [
        ("edit", str(odd.files)),
        ("run", "edit_file"),
    ]
    assert edit.details["diff"].endswith(" one\n-two\n+three\n")
    assert write.details["diff"].endswith(" one\n-two\n")
    assert [card.effects[0]["kind"] for card in unread] == ["sensitive", "write_outside"]
    assert "private" not in str([card.details for card in unread])
    client.force_login(lead)
    page = client.get(reverse("request", args=[edit.public_id])).text
    assert "server’s own words" in page and "&lt;b&gt;Does&lt;/b&gt; edit_file." in page

    (odd.files / "a.txt").write_text("changed\ntwo\n")
    inline.decide(lead, edit)
    assert (odd.runs(), " changed\n" in inline.pending(edit.thread)[-1].details["diff"]) == (
        [],
        True,
    )


def test_a_rule_on_a_path_starts_from_the_servers_folder(odd):
    for condition in (
        f'path_inside(args.path, "{odd.files}/hr")',
        'path_matches(args.path, "hr/**")',
    ):
        rules = [
            *ALLOW_ALL,
            {"name": "hr", "effect": "deny", "tool": "read_file", "condition": condition},
        ]
        paths = ("hr/pay.txt", f"{odd.files}/hr/pay.txt", "open.txt")
        t = odd.run([call("read_file", path=path) for path in paths], rules=rules)
        assert [each.get("is_error") for each in results(t)] == [True, True, None]


def test_bad_tools_are_reported_and_a_server_that_was_down_is_tried_again(tmp_path, settings):
    late = tmp_path / "late.txt"
    command = [sys.executable, str(late), str(tmp_path / "runs")]
    (tmp_path / "odd.py").write_text(
        "from reviewhub import Agent\nfrom reviewhub.integrations.mcp import mcp_tools\n"
        f"odd = Agent('odd', instructions='', tools=mcp_tools({command}))"
    )
    settings.REVIEWHUB_AGENTS = tmp_path
    assert "could not be reached" in str(*catalog.catalog().errors)
    late.write_text(SCRIPT.read_text())
    wait_until(lambda: catalog.catalog().agents)
    shapeless, broken = map(str, catalog.catalog().warnings)
    assert "odd.py: The tool 'shapeless' of the MCP server" in shapeless
    assert "'broken'" in broken and "Not a usable schema" in broken


def test_a_picture_with_a_damaged_note_in_it_is_still_a_picture():
    whole, note = picture(), b"\0\0\0\1tEXta" + b"bad!"
    assert Image(whole[:33] + note + whole[33:], "image/png")["source"]["width"] > 0
