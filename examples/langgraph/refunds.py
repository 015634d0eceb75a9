"""Refunds an order: a plain LangGraph graph, which knows nothing of ReviewHub.

    REVIEWHUB_AGENTS=examples/langgraph python manage.py up

Start `refunds` with an order such as A-1001. It needs no model, and moves no money.
"""

import operator
from typing import Annotated, Literal, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel, Field

PAID = {"A-1001": 120, "A-1002": 45}


class Order(TypedDict):
    order: str


class Refund(Order):
    amount: int
    log: Annotated[list[str], operator.add]


class Letter(BaseModel):
    text: str = Field(description="What the customer is told.")


def look_up(state: Order) -> Command[Literal["refund", "__end__"]]:
    if state.get("order") not in PAID:
        return Command(update={"log": [f"No such order. Try {' or '.join(PAID)}."]}, goto=END)
    return Command(update={"amount": PAID[state["order"]]}, goto="refund")


def refund(state: Refund) -> dict:
    """Asks in Agent Inbox's shape, which becomes an approval card."""
    asked = {"order": state["order"], "amount": state["amount"]}
    request = {
        "action_request": {"action": "issue_refund", "args": asked},
        "config": {"allow_accept": True, "allow_edit": True, "allow_ignore": True},
        "description": "The customer says that the parcel never came.",
    }
    (reply,) = interrupt([request])
    if reply["type"] == "ignore":
        return {"amount": 0, "log": ["No refund was made."]}
    amount = (reply["args"]["args"] if reply["type"] == "edit" else asked)["amount"]
    return {"amount": amount, "log": [f"Refunded {amount} on {state['order']}."]}


def write_to_customer(state: Refund) -> dict:
    """Asks with a value of its own, which becomes a form made from the schema."""
    letter = interrupt(
        {"order": state["order"], "refunded": state["amount"]}, response_schema=Letter
    )
    return {"log": [f"Wrote: {letter.text}"]}


builder = StateGraph(Refund, input_schema=Order)
builder.add_node(look_up)
builder.add_sequence([refund, write_to_customer])
builder.add_edge(START, "look_up")
refunds = builder.compile()
