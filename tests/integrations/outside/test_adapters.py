"""The SDK's adapters, unmodified, on scripted models. Nothing is traced or sent anywhere."""

import asyncio
import runpy

import httpx
import pytest
from agentapprovalprotocol import AsyncClient, AsyncGate

from tests.support.processes import ROOT

pytestmark = pytest.mark.sqlite  # the requests that they make are tested on both

DECISIONS = ("allow_once", "deny")


@pytest.fixture(autouse=True)
def no_telemetry(monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    for name in ("OPENAI_AGENTS_DISABLE_TRACING", "OTEL_SDK_DISABLED"):
        monkeypatch.setenv(name, "true")


def review(desk, run, decision):
    """Run an agent, decide its one card, and check what the trail has of it."""
    running = desk.threads.submit(run)
    card = desk.api.wait_for_request()
    desk.api.decide(card, decision, reason="Checked the ledger.")
    result = running.result()
    last = "request.denied" if decision == "deny" else "call.finished"
    assert desk.told(card["id"])[-1][0] == last
    return result


def with_gate(desk, run):
    async def main():
        async with httpx.AsyncClient(trust_env=False, verify=False) as http:
            return await run(AsyncGate(AsyncClient(desk.url, desk.program.token, http=http)))

    return lambda: asyncio.run(main())


def refunding():
    ran = []

    def refund(cents: int) -> str:
        """Give money back."""
        ran.append(cents)
        return "Refunded."

    return refund, ran


def test_langchain_in_the_example(desk):
    from agentapprovalprotocol import Gate
    from agentapprovalprotocol.langgraph import ApprovalMiddleware

    main = runpy.run_path(str(ROOT / "examples/aap/refund.py"))["main"]
    printed, made = [], []

    def middleware(*args, **options):
        made.append(ApprovalMiddleware(*args, **options))
        assert isinstance(made[-1].gate, Gate)
        return made[-1]

    main.__globals__.update(ApprovalMiddleware=middleware, print=lambda t, **_: printed.append(t))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("REVIEWHUB_URL", desk.hub.url)
        patch.setenv("REVIEWHUB_TOKEN", desk.program.token)
        for decision in DECISIONS:
            review(desk, main, decision)
            made[-1].gate.client.close()  # the example leaves that to its exit
    assert printed[1] == "Refunded 4900 cents of pay-204."
    assert "Checked the ledger." in printed[3]


def test_pydantic_ai(desk):
    from agentapprovalprotocol.pydantic_ai import ApprovalCapability
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    refund, ran = refunding()

    def model(messages, info):
        if len(messages) == 1:
            return ModelResponse([ToolCallPart("refund", {"cents": 49})])
        return ModelResponse([TextPart(str(messages[-1].parts[0].content))])

    async def run(gate):
        approvals = ApprovalCapability(gate=gate)
        agent = Agent(FunctionModel(model), tools=[refund], capabilities=[approvals])
        return (await agent.run("Refund it.")).output

    allowed, denied = (review(desk, with_gate(desk, run), each) for each in DECISIONS)
    assert (allowed, ran) == ("Refunded.", [49]) and "Checked the ledger." in denied


def test_openai_agents(desk):
    from agentapprovalprotocol.openai_agents import Approvals
    from agents.testing import ScriptedModel, assistant_message, function_call

    from agents import Agent, RunConfig, Runner, function_tool

    refund, ran = refunding()

    async def run(gate):
        call = function_call("refund", {"cents": 49}, call_id=f"call-{len(ran)}")
        model = ScriptedModel([[call], [assistant_message("Done.")]])
        agent = Approvals(gate=gate).protect(
            Agent("refunds", model=model, tools=[function_tool(refund)])
        )
        result = await Runner.run(agent, "Refund it.", run_config=RunConfig(tracing_disabled=True))
        return result.new_items[1].output

    allowed, denied = (review(desk, with_gate(desk, run), each) for each in DECISIONS)
    assert (allowed, ran) == ("Refunded.", [49]) and "Checked the ledger." in denied
