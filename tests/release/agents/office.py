"""The stored hubs' agents. Their threads wait inside this code: add to it, never change it."""

import operator
from pathlib import Path
from typing import Annotated, TypedDict

from reviewhub import (
    END,
    START,
    Agent,
    Context,
    Graph,
    Preview,
    UnknownOutcome,
    ask_user,
    confirm,
    hooks,
    interrupt,
    llm,
    tool,
)


def effect(text: str) -> str:
    with (Path(__file__).parent.parent / "effects").open("a", encoding="utf-8") as file:
        file.write(f"{text}\n")
    return text


@tool(read_only=True)
def balance(of: str) -> dict:
    """What someone is owed."""
    return {"of": of, "owed": 40.5, "note": "Zo\xeb \U0001f600 \x00 '; %s"}


@tool(
    risk="high", session_scope=["to"], preview=lambda to: Preview(f"Pays {to}.", "Ask for it back.")
)
def pay(to: str, amount: int) -> str:
    """Pay someone."""
    return effect(f"paid {to} {amount}")


@tool(secret=["password"])
def sign_in(password: str) -> str:
    """Sign in to the bank."""
    effect(f"signed in with {password}")
    return "Signed in."


@tool(ask=False, key=["item"])
def order(item: str, ctx: Context) -> str:
    """Order an item."""
    confirm({"item": item})
    ctx.remember(ordered=item)
    return effect(f"ordered {item}")


@tool(ask=False)
def fax(text: str) -> str:
    """Send a fax."""
    effect(f"faxed {text}")
    raise UnknownOutcome("The line went dead.")


clerk = Agent(
    "clerk", instructions="Keep the books.", tools=[balance, pay, sign_in, order, fax, ask_user]
)
hooks.token_budget(clerk, 1_000_000)


class Letter(TypedDict):
    draft: str
    edits: int
    log: Annotated[list[str], operator.add]


def edit(state: Letter) -> dict:
    """Replaces the whole draft each time, so that snapshots are stored as well as changes."""
    return {"draft": f"Draft {state['edits']}. " * 3000, "edits": state["edits"] + 1}


def sign(state: Letter) -> dict:
    before = [llm("Suggest a title."), order("stamps")]
    return {"log": [*before, f"{interrupt('How many copies?', int)} copies"]}


_signing = (
    Graph("signing", Letter).add_node("sign", sign).add_edge(START, "sign").add_edge("sign", END)
)

letter = Graph("letter", Letter, defaults={"edits": 0}, interrupt_before=["post"])
letter.add_node("edit", edit).add_node("signing", _signing)
letter.add_node("post", lambda state: {"log": ["posted"]})
letter.add_edge(START, "edit").add_edge("signing", "post").add_edge("post", END)
letter.add_conditional_edges("edit", lambda state: "edit" if state["edits"] < 8 else "signing")
