"""The shop's support agent. The hub loads this file; the shop never imports it."""

import os
from typing import Any

import httpx2

from reviewhub import Agent, Context, Image, Preview, ask_starter, sleep, tool, wait_for

shop = httpx2.Client(base_url=os.environ.get("SHOP_URL", "http://127.0.0.1:8100"), trust_env=False)


def call_shop(ctx: Context, method: str, path: str, body: Any = None) -> Any:
    """The token is good for one customer only, so no prompt can reach another's orders."""
    headers = {"Authorization": f"Bearer {ctx.secrets['shop_token']}"}
    return shop.request(method, path, json=body, headers=headers).raise_for_status().json()


@tool(read_only=True)
def list_orders(ctx: Context) -> Any:
    """List the customer's orders, each with its price and status."""
    return call_shop(ctx, "GET", "/api/orders")


def describe_refund(args: dict[str, Any], ctx: Context) -> Preview:
    """What the reviewer sees: the shop's own record of the order, and the customer's pictures."""
    order = call_shop(ctx, "GET", "/api/orders")[args["order"]]
    contents = [m["content"] for m in ctx.state["messages"] if isinstance(m["content"], list)]
    photos = [block for content in contents for block in content if isinstance(block, Image)]
    impact = f"Pays {order['price']} back to {ctx.context['customer']} for: {order['item']}."
    return Preview([impact, *photos], "None. The bank does not recall a refund.")


@tool(risk="high", key=["order"], preview=describe_refund)
def refund(order: str, reason: str, ctx: Context) -> Any:
    """Refund one order in full. A member of staff approves it first."""
    asked = {"order": order, "reason": reason, "thread": ctx.thread_id}
    return call_shop(ctx, "POST", "/api/refunds", asked)


# Apart from `refund`, because a tool's body runs again from the top after it has waited.
@tool(read_only=True)
def wait_for_bank(order: str) -> Any:
    """Wait until the bank has paid out the refund of an order."""
    try:
        return wait_for(f"paid-{order}", timeout=3 * 24 * 3600)
    except TimeoutError:
        return "The bank has not paid within three days."


@tool(read_only=True)
def check_back(seconds: float) -> str:
    """Let some time pass, up to an hour, before you look at an order again."""
    sleep(min(seconds, 3600))
    return "The time has passed."


def open_ticket(state: dict[str, Any], ctx: Context) -> None:
    """If the thread fails or is cancelled, somebody must still get back to the customer."""
    if ctx.stopped:
        call_shop(ctx, "POST", "/api/tickets", {"why": ctx.stopped})


support = Agent(
    "support",
    instructions=(
        "You answer the customers of a kitchenware shop, briefly and in plain text. "
        "If it is unclear which order they mean, use ask_starter with the orders as options. "
        "Refund a damaged item once they have sent a picture of it. "
        "Then wait for the bank, and tell them its reference."
    ),
    tools=[list_orders, ask_starter, refund, wait_for_bank, check_back],
)
support.add_hook("on_stop", open_ticket)
