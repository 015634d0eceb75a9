"""The shop's own back end, in memory: what the agent's tools call, and a pretend bank."""

import asyncio
import logging
import os
import secrets
from functools import cache

import hub
from aiohttp import web

log = logging.getLogger("shop")
routes = web.RouteTableDef()

SAMPLE_CUSTOMER = "c-1001"
ORDERS = {
    SAMPLE_CUSTOMER: {
        "A-17": {"item": "Glass kettle", "price": "39.00 EUR", "status": "delivered"},
        "A-23": {"item": "Steel kettle", "price": "54.00 EUR", "status": "delivered"},
    }
}
BANK_SECONDS = float(os.environ.get("BANK_SECONDS", "5"))
_payments: set[asyncio.Task[None]] = set()


@cache
def token_for(customer: str) -> str:
    return secrets.token_urlsafe()


def customer_of(request: web.Request) -> str:
    given = request.headers.get("Authorization", "").encode(errors="replace")
    for customer in ORDERS:
        if secrets.compare_digest(given, f"Bearer {token_for(customer)}".encode()):
            return customer
    raise web.HTTPUnauthorized


@routes.get("/api/orders")
async def list_orders(request: web.Request) -> web.Response:
    return web.json_response(ORDERS[customer_of(request)])


@routes.post("/api/refunds")
async def refund(request: web.Request) -> web.Response:
    orders, asked = ORDERS[customer_of(request)], await request.json()
    order = orders.get(asked["order"])
    if order is None or order["status"] != "delivered":
        raise web.HTTPConflict
    order["status"] = "refund sent to the bank"
    payment = asyncio.create_task(pay(order, asked["order"], asked["thread"]))
    _payments.add(payment)  # or the task could be collected before it has run
    payment.add_done_callback(_payments.discard)
    return web.json_response(order)


async def pay(order: dict[str, str], number: str, thread: str) -> None:
    """A real bank would call back, perhaps days later. The thread waits without a worker."""
    await asyncio.sleep(BANK_SECONDS)
    order["status"] = "refunded"
    paid = {"value": {"reference": f"BANK-{number}"}}
    await hub.call("POST", f"/threads/{thread}/signals/paid-{number}", paid)


@routes.post("/api/tickets")
async def open_ticket(request: web.Request) -> web.Response:
    log.info("Ticket for %s: %r", customer_of(request), (await request.json())["why"])
    return web.json_response({})
