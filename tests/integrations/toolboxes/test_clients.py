"""A toolbox on a real hub, used by the official MCP clients."""

import asyncio
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest

from tests.support.pictures import picture
from tests.support.plugin import missing
from tests.support.processes import ROOT
from tests.support.waiting import wait_until

pytest.importorskip("mcp")

from mcp import Client, StdioServerParameters

from reviewhub.integrations.mcp.links import over_http

SHOP = f"""
import os, sys, time
from pathlib import Path
from reviewhub import Image, Toolbox, tool
from reviewhub.integrations.mcp import mcp_tools

FOLDER = Path(os.environ["REVIEWHUB_HOME"])

@tool(secret=["pin"])
def pay(to: str, amount: int = 5, pin: str = "") -> dict:
    "Pay someone."
    with open(FOLDER / "paid", "a") as file:
        print(to, amount, file=file)
    while to == "slow" and not (FOLDER / "go").exists():
        time.sleep(0.01)
    return {{"paid": amount}}

@tool(read_only=True)
def draw() -> Image:
    return Image({picture()!r}, "image/png")

@tool(read_only=True)
def long() -> str:
    return "x" * 1_200_000

ODD = [sys.executable, {str(ROOT / "tests/integrations/mcp/odd_server.py")!r}, FOLDER / "odd"]
shop = Toolbox("shop", tools=[pay, draw, long, *mcp_tools(ODD, only=["weather"])])
"""
THREE = [{"name": "pay", "arguments": {"to": to}} for to in ("ann", "bo", "cy")]
NPM = {"@modelcontextprotocol/sdk": "1.32.3", "@modelcontextprotocol/client": "2.6.0"}


class Shop:
    def __init__(self, hub):
        self.hub, self.url = hub, f"{hub.url}/mcp/shop"
        self.rae, self.bot = hub.add_user("rae"), hub.add_user("bot", "program")
        self.headers = {"Authorization": f"Bearer {self.bot.token}"}

    def paid(self):
        return (self.hub.home / "paid").read_text().splitlines()

    def client(self, query="", **options):
        return Client(over_http(self.url + query, self.headers)(), **options)

    async def card(self):
        return await asyncio.to_thread(self.rae.api.wait_for_request)

    def decide_three(self):
        api = self.rae.api
        api.decide(api.wait_for_request(), note="Last time.")
        api.decide(api.wait_for_request(), arguments={"to": "bo", "amount": 2, "pin": "s3cr3t-pin"})
        api.decide(api.wait_for_request(), "deny", reason="Not Cy.")

    def check_three(self, results):
        allowed, edited, denied = results
        assert [is_error for is_error, _ in results] == [False, False, True]
        assert allowed[1].startswith('{"paid":5}') and "Last time." in allowed[1]
        assert "edited this call" in edited[1] and "s3cr3t" not in edited[1]
        assert "Not Cy." in denied[1]
        assert self.paid() == ["ann 5", "bo 2"]

    def post(self, message, **headers):
        accept = {"Accept": "application/json, text/event-stream"}
        given = {**self.headers, **accept, **headers}
        return httpx2.post(self.url, json={"jsonrpc": "2.0", **message}, headers=given, timeout=30)


@pytest.fixture(scope="module")
def started(make_module_hub):
    return Shop(make_module_hub({"shop.py": SHOP}).start())


@pytest.fixture
def shop(started):
    (started.hub.home / "paid").write_text("")
    return started


@pytest.mark.sqlite  # the tests further down have these calls on PostgreSQL
@pytest.mark.parametrize("how", ["auto", "legacy", "bridge"])
def test_the_python_client_makes_an_allowed_an_edited_and_a_denied_call(shop, how):
    env = {"REVIEWHUB_TOKEN": shop.bot.token}
    bridge = StdioServerParameters(
        command=sys.executable, args=[str(ROOT / "manage.py"), "mcp", shop.url], env=env
    )
    progress = []

    async def note(done, total, message):
        progress.append(message)

    async def use():
        async with Client(bridge) if how == "bridge" else shop.client(mode=how) as client:
            listed = (await client.list_tools()).tools
            assert [each.name for each in listed] == ["pay", "draw", "long", "weather"]
            drawn = await client.call_tool("draw")
            assert drawn.content[0].mime_type == "image/png"
            assert len((await client.call_tool("long")).content[0].text) == 1_200_000
            return [await client.call_tool(**each, progress_callback=note) for each in THREE]

    with ThreadPoolExecutor() as pool:
        deciding = pool.submit(shop.decide_three)
        results = asyncio.run(use())
        deciding.result()
    shop.check_three([(each.is_error, each.content[0].text) for each in results])
    assert results[0].structured_content == {"paid": 5}
    assert progress[0].startswith(("It is under way", "It is waiting for a r"))


@pytest.fixture(scope="module")
def node_folder(tmp_path_factory):
    if not shutil.which("npm"):
        missing("npm")
    folder = tmp_path_factory.mktemp("typescript")
    shutil.copy(Path(__file__).with_name("client.mjs"), folder)
    (folder / "package.json").write_text(json.dumps({"dependencies": NPM}))
    install = ["npm", "install", "--prefer-offline", "--ignore-scripts", "--no-audit", "--silent"]
    subprocess.run(install, cwd=folder, check=True)
    return folder


@pytest.mark.sqlite  # the client, not the database, is what differs from the test above
@pytest.mark.parametrize("package", NPM)
def test_so_does_the_typescript_client(shop, node_folder, package):
    command = ["node", "client.mjs", package, shop.url, shop.bot.token, json.dumps(THREE)]
    with subprocess.Popen(command, cwd=node_folder, stdout=subprocess.PIPE) as client:
        shop.decide_three()
        shop.check_three(json.loads(client.communicate()[0]))


def test_a_grant_covers_the_sessions_other_calls_and_no_other_sessions(shop):
    async def use():
        async with shop.client(mode="legacy") as one, shop.client(mode="legacy") as other:
            calls = [asyncio.create_task(one.call_tool(**each)) for each in THREE[:2]]
            apart = asyncio.create_task(other.call_tool("weather"))
            await asyncio.to_thread(wait_until, lambda: len(shop.rae.api.pending()) == 3)
            card = next(each for each in shop.rae.api.pending() if each["tool"] == "pay")
            shop.rae.api.decide(card, "allow_session")
            await asyncio.gather(*calls, one.call_tool(**THREE[2]))
            shop.rae.api.decide(await shop.card())
            assert (await apart).content[0].text == 'Mild.\n{"celsius":12}'
            asking = asyncio.create_task(other.call_tool(**THREE[0]))
            shop.rae.api.decide(await shop.card(), "deny")
            assert (await asking).is_error

    asyncio.run(use())
    assert sorted(shop.paid()) == ["ann 5", "bo 5", "cy 5"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_that_gives_up_withdraws_its_card(shop, mode):
    async def use():
        async with shop.client(mode=mode) as client:
            call = asyncio.create_task(client.call_tool(**THREE[0]))
            card = await shop.card()
            call.cancel()
            return await asyncio.to_thread(
                shop.rae.api.wait_for_status, card["thread"], "cancelled"
            )

    assert asyncio.run(use())["error"] == "Its client gave up waiting."
    assert (shop.rae.api.pending(), shop.paid()) == ([], [])


def test_a_call_that_had_begun_is_collected_and_not_run_again(shop):
    async def use():
        async with shop.client() as client:
            call = asyncio.create_task(client.call_tool("pay", {"to": "slow"}))
            shop.rae.api.decide(card := await shop.card())
            await asyncio.to_thread(wait_until, shop.paid)
            call.cancel()
        shop.hub.web.kill()
        (shop.hub.home / "go").touch()
        shop.hub.start()
        shop.rae.api.wait_for_status(card["thread"])
        async with shop.client() as client:
            return await client.call_tool("pay", {"to": "slow"})

    result, said = (each.text for each in asyncio.run(use()).content)
    assert (result, "not been run again" in said, shop.paid()) == ('{"paid":5}', True, ["slow 5"])


def test_a_client_that_cannot_wait_is_told_to_come_back(shop):
    async def use():
        async with shop.client("?wait=1") as client:
            early = await client.call_tool(**THREE[0])
            assert early.is_error and "no result yet" in early.content[0].text
            shop.rae.api.decide(card := await shop.card())
            shop.rae.api.wait_for_status(card["thread"])
            assert not (await client.call_tool(**THREE[0])).is_error
            again = asyncio.create_task(client.call_tool(**THREE[0]))  # a new call, by now
            shop.rae.api.decide(await shop.card())
            while "no result yet" in (await again).content[0].text:
                again = client.call_tool(**THREE[0])

    asyncio.run(use())
    assert shop.paid() == ["ann 5"] * 2


def test_ending_a_session_withdraws_what_it_was_told_to_come_back_for(shop):
    async def use():
        async with shop.client("?wait=1", mode="legacy") as client:
            await client.call_tool(**THREE[0])
            return await shop.card()

    shop.rae.api.wait_for_status(asyncio.run(use())["thread"], "cancelled")


def requests_waiting():
    from reviewhub.integrations.toolboxes.models import ToolboxRequest

    return ToolboxRequest.objects.filter(state="waiting").count()


def test_a_request_that_is_sent_twice_runs_once(shop):
    def send():
        message = {"id": 7, "method": "tools/call", "params": THREE[0]}
        return shop.post(message, **{"Mcp-Session-Id": "one"}).text

    with ThreadPoolExecutor() as pool:
        at_once = [pool.submit(send) for _ in range(2)]
        wait_until(lambda: shop.hub.call(requests_waiting) == 2)
        shop.rae.api.decide(shop.rae.api.wait_for_request())
        assert all('"paid":5' in each.result() for each in at_once)
    assert ('"paid":5' in send(), shop.paid()) == (True, ["ann 5"])


def test_whoever_is_turned_away_is_told_why(shop):
    listing = {"id": 1, "method": "tools/list"}
    for headers, status, words in [
        ({"Authorization": "Bearer wrong"}, 401, "token"),
        ({"Authorization": f"Bearer {shop.rae.token}"}, 403, "a program's token"),
        ({"Origin": "http://elsewhere.example"}, 403, "another site"),
    ]:
        refused = shop.post(listing, **headers)
        assert (refused.status_code, words in refused.text) == (status, True)
    assert "Did you mean 'shop'" in httpx2.post(shop.url + "s", headers=shop.headers).text
    for params, words in [({"name": "pai"}, "Did you mean 'pay'"), ({"name": "pay"}, "to: Field")]:
        assert words in shop.post({"id": 1, "method": "tools/call", "params": params}).text
    started = shop.bot.api.post("/threads", json={"agent": "shop", "input": "hi"})
    assert "is a toolbox" in started.text
