"""The bundled agents under real runners that get killed, on the real SDK."""

import json
from collections import Counter

import pytest

from reviewhub.demo.seed import write_samples
from tests.support.anthropic_server import AnthropicServer, Turn, overloaded, rate_limited, use
from tests.support.hub import Hub
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def server():
    with AnthropicServer() as server:
        yield server


@pytest.fixture(scope="module")
def hub(server):
    with Hub(env=server.env) as hub:
        write_samples(hub.home / "workspace")
        yield hub.start()


@pytest.fixture(scope="module")
def api(hub):
    return hub.add_user("ann").api


def prompt_of(body):
    return body["messages"][0]["content"][0]["text"]


def model_calls_stored(thread):
    from reviewhub.threads.models import Call

    calls = Call.objects.filter(thread__public_id=thread, kind="model")
    return calls.filter(status__in=["done", "paused"]).count()


def test_mail_and_research_go_on_after_a_kill_without_repeating_a_step(hub, server, api):
    # One kill serves both, since starting a runner is the slow part.
    troubles = {
        "# Capacity": [rate_limited(0.1), rate_limited(0)],
        "# Connections": [overloaded()],
        "# Costs": [Turn("Half a note", fault="stall")],
    }

    def respond(body):
        for heading, answers in troubles.items():
            if heading in prompt_of(body) and answers:
                return answers.pop()
        return json.dumps({"directions": ["Pools", "Cost"]}) if "output_config" in body else "Gist."

    server.reset(respond)
    mail = api.start("mail", {"draft": "A long draft."})
    review = api.wait_for_request(mail)
    research = api.start("research", {})
    assert server.stalled.wait(60)
    wait_until(lambda: hub.call(model_calls_stored, research) == 5, "the other five skims")
    hub.runner.kill()
    hub.start()

    assert api.pending(mail) == [review]
    api.decide(review, "answer", answer={"verdict": "approve"})
    api.decide(api.wait_for_request(mail))
    api.wait_for_status(mail)
    assert "".join(path.read_text() for path in hub.home.glob("mail/*")).count("Gist.") == 1

    question = api.wait_for_request(research)
    assert question["options"] == ["Pools", "Cost"]
    api.decide(question, "answer", answer="Pools")
    assert len(api.wait_for_status(research)["state"]["findings"]) == 6
    asked = Counter(map(prompt_of, server.requests))
    again = {text.split("\n\n")[1]: times for text, times in asked.items() if times > 1}
    assert again == {"# Capacity": 3, "# Connections": 2, "# Costs": 2}
    assert (len(asked), server.refused) == (1 + 6 + 1 + 6 + 1, [])


def test_chat_leaves_the_work_to_a_runner_that_is_up(hub, server, api):
    server.reset([use("delete_file", path="tmp/old-export.csv"), "It is gone."])
    done = hub.manage("chat", "ops", "Tidy up", input="y\n", env={"ANTHROPIC_API_KEY": ""})
    assert "ops: It is gone." in done.stdout
    assert not (hub.home / "workspace/tmp/old-export.csv").exists()


def test_chat_needs_no_runner_but_outside_the_demo_it_needs_a_key(hub, api):
    hub.runner.stop()
    keyless = {"ANTHROPIC_API_KEY": ""}
    done = hub.manage("chat", "travel", "杭州两晚", "--demo", input="y\n", env=keyless)
    assert "total: 800" in done.stdout
    assert "travel (scripted)" in done.stdout
    failed = hub.manage("chat", "ops", "Hello", env=keyless, check=False)
    assert failed.returncode == 1
    assert "ANTHROPIC_API_KEY is not set" in failed.stderr
