import pytest

from reviewhub.operations.actions import back_up
from tests.erasure.conftest import NAME, files_with_trace
from tests.support.anthropic_server import KEY, AnthropicServer, Turn
from tests.support.waiting import wait_until

AGENTS = {
    "desk.py": """
    from typing import TypedDict
    from reviewhub import END, START, Agent, Graph, confirm

    class State(TypedDict):
        text: str

    def check(state):
        confirm("Go on?")

    chat = Agent("chat", instructions="Help.")
    desk = Graph("desk", State).add_node("check", check)
    desk.add_edge(START, "check").add_edge("check", END)
    """
}


@pytest.mark.sqlite
def test_a_running_hub_keeps_no_byte_of_a_reply_that_was_still_streaming(make_hub, tmp_path):
    with AnthropicServer([Turn([f"Dear {NAME}, hello"], fault="stall")]) as model:
        hub = make_hub(AGENTS, env={"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url})
        ann = hub.start().add_user("ann", "admin")
        unrelated, waiting = (ann.api.start("desk", {"text": text}) for text in ("Bo", NAME))
        streaming = ann.api.start("chat", f"Write to {NAME}")
        request = ann.api.wait_for_request(waiting)
        assert model.stalled.wait(30)
        wait_until(lambda: any("hints" in name for name in files_with_trace(hub.home)))

        done = hub.manage("erase", "--matching", "-", "--reason", NAME, input=f"{NAME}\n")
        assert model.hung_up.is_set() and streaming in done.stdout
        model.release()

    hub.call(back_up, tmp_path / "backup.gz")
    assert files_with_trace(hub.home, tmp_path) == []
    late = ann.api.post(f"/requests/{request['id']}/decision", json={"decision": "allow_once"})
    assert (late.status_code, ann.api.get(f"/threads/{streaming}").status_code) == (404, 404)
    ann.api.decide(ann.api.wait_for_request(unrelated))
    ann.api.wait_for_status(unrelated)
    assert files_with_trace(hub.folder) == [] and "Traceback" not in hub.logs()
