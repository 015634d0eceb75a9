"""A LangChain agent that runs here and asks a hub before each tool call.

    pip install "agentapprovalprotocol[langgraph]"
    export REVIEWHUB_TOKEN=$(reviewhub token --agent refunds)
    python examples/aap/refund.py

Its model is scripted, so it needs no key. Any chat model can take that one's place.
"""

import os
import uuid
from typing import Any

from agentapprovalprotocol.langgraph import ApprovalMiddleware
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools: Any, **options: Any) -> "Scripted":
        return self


def issue_refund(payment: str, cents: int) -> str:
    """Give a payment back."""
    return f"Refunded {cents} cents of {payment}."


def main() -> None:
    hub = os.environ.get("REVIEWHUB_URL", "http://127.0.0.1:8000")
    approvals = ApprovalMiddleware(
        f"{hub}/api/aap", os.environ["REVIEWHUB_TOKEN"], context={"session_id": uuid.uuid4().hex}
    )
    call = {"id": "call-1", "name": "issue_refund", "args": {"payment": "pay-204", "cents": 4900}}
    turns = [AIMessage("This order was charged twice.", tool_calls=[call]), AIMessage("Done.")]
    agent = create_agent(Scripted(messages=iter(turns)), [issue_refund], middleware=[approvals])

    print(f"Decide at {hub}", flush=True)
    state = agent.invoke({"messages": [("user", "Refund the second charge.")]})
    print(state["messages"][-2].content)


if __name__ == "__main__":
    main()
