"""Schemathesis against a real daphne: every answer is a documented one, and never a 500."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.postgres  # the stricter of the two about what a column takes

AGENTS = """
    from typing import TypedDict
    from reviewhub import START, Agent, Graph, ask, tool

    class State(TypedDict):
        text: str

    @tool
    def push(service: str) -> str:
        return service

    pushing = Graph("pushing", State).add_node("a", lambda s: {"text": push("api")})
    asking = Graph("asking", State).add_node("a", lambda s: {"text": ask("Why?")})
    held = Graph("held", State, interrupt_before=["a"]).add_node("a", lambda s: None)
    for graph in (pushing, asking, held):
        graph.add_edge(START, "a")
"""


def test_no_request_gets_a_server_error(make_hub, tmp_path):
    hub = make_hub(agents={"graphs.py": AGENTS}).start()
    lead = hub.add_user("lead", "lead")
    threads = [lead.api.start(agent, {}) for agent in ("pushing", "asking", "held")]
    requests = [lead.api.wait_for_request(thread)["id"] for thread in threads]
    checkpoint = lead.api.items(f"/threads/{threads[0]}/checkpoints")[0]["id"]
    # Real ids most of the time, or nearly every case would end at the 404.
    (tmp_path / "schemathesis.toml").write_text(f"""
        [dictionaries]
        ids = {{ values = {threads + requests} }}
        agents = {{ values = ["pushing", "asking", "held"] }}
        checkpoints = {{ values = ["{checkpoint}"] }}
        [parameters]
        "path.id" = {{ dictionary = "ids", probability = 0.9 }}
        "body.agent" = {{ dictionary = "agents", probability = 0.8 }}
        "body.checkpoint" = {{ dictionary = "checkpoints", probability = 0.8 }}
    """)
    done = subprocess.run(
        [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{hub.url}/api/v1/openapi.json"),
            *("--header", f"Authorization: Bearer {lead.token}", "--seed", "1", "--no-color"),
            *("--max-examples", os.environ.get("FUZZ_EXAMPLES", "5")),
            *("--phases", os.environ.get("FUZZ_PHASES", "fuzzing")),
            *("--checks", "not_a_server_error,status_code_conformance,response_schema_conformance"),
            *("--exclude-operation-id", "stream_events"),  # it lasts as long as its thread
            *("--suppress-health-check", "all"),
        ],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    print(done.stdout[-1500:])
    assert done.returncode == 0, done.stdout + done.stderr
