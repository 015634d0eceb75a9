"""Click to tool, start-up and memory"""

import json
import time
from pathlib import Path

import httpx2

from benchmarks import memory, ours
from benchmarks.report import figure
from tests.dashboard.seeds import session_for
from tests.support.hub import Hub

PLAN = json.dumps({"reads": 4, "push": True, "timed": True})


def click(api, browser):
    """Milliseconds from sending the card's form to the tool's first line, and to the reply."""
    thread = api.start("bench", PLAN)
    page = f"/requests/{api.wait_for_request(thread)['id']}/"
    browser.get(page).raise_for_status()
    api.wait_for_status(thread, "waiting")
    headers = {"HX-Request": "true", "X-CSRFToken": browser.cookies["csrftoken"]}
    began = time.time()
    reply = browser.post(f"{page}decide/", data={"decision": "allow_once"}, headers=headers)
    answered = time.time()
    reply.raise_for_status()
    time.sleep(0.1)  # polling would compete with the runner
    ran = float(api.wait_for_status(thread)["state"]["messages"][-1]["content"][0]["text"])
    return 1000 * (ran - began), 1000 * (answered - began)


def timed(work):
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def on_postgresql(server, rounds):
    with ours.running(server, webs=1) as hub:
        api = hub.add_user("kim").api
        cookies = {"reviewhub_session": hub.call(session_for, "kim")}
        with httpx2.Client(base_url=hub.url, cookies=cookies, trust_env=False) as browser:
            ran, answered = zip(
                *[click(api, browser) for _ in range(4 * rounds + 1)][1:], strict=True
            )
            yield figure("Click to the tool's first line, over HTTP", ran, "ms")
            yield figure("Click to the settled card", answered, "ms")
            yield figure(
                "Memory of the web process, after those", [memory.resident(hub.web.pid)], "MB"
            )
            yield figure("Memory of the runner", [memory.resident(hub.runner.pid)], "MB")

            def serve():
                hub.web.start()
                browser.get("/").raise_for_status()

            def work(thread):
                hub.runner.start()
                api.wait_for_request(thread)

            web, runner = [], []
            for _ in range(rounds):
                hub.stop()
                web.append(timed(serve))
                thread = api.start("bench", PLAN)
                runner.append(timed(lambda: work(thread)))  # noqa: B023
        yield figure("Start of a web process, to its first inbox", web, "s")
        yield figure("Start of a runner, to its first request", runner, "s")


def under_up(rounds):
    # With a key, as in real use, the runner loads Anthropic's SDK. It has no thread to send.
    with Hub(database="sqlite", migrated=False, env={"ANTHROPIC_API_KEY": "unused"}) as hub:
        up = hub.spawn("up", "manage.py", "up", "--port", hub.port)

        def start():
            up.log.write_text("")
            up.start().wait_for_output("ReviewHub is running")

        first, later = timed(lambda: up.wait_for_output("ReviewHub is running")), []
        for _ in range(rounds):
            up.stop()
            later.append(timed(start))
        yield figure("`up` on SQLite, the first time", [first], "s")
        yield figure("`up` after that", later, "s")
        time.sleep(3)  # the SDK loads in the background
        yield figure("Memory of `up` itself, idle", [memory.resident(up.pid)], "MB")
        for pid in Path(f"/proc/{up.pid}/task/{up.pid}/children").read_text().split():
            runs = b"runner" in Path(f"/proc/{pid}/cmdline").read_bytes()
            name = "runner, with Anthropic's SDK" if runs else "web process"
            yield figure(f"Memory of its {name}", [memory.resident(pid)], "MB")
        up.stop()


def measure(server, rounds):
    yield from on_postgresql(server, rounds)
    yield from under_up(rounds)
