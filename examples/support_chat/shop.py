"""A shop with a support chat. Run it with `python shop.py`; README.md has the rest."""

import logging
import os

import chat
import orders
from aiohttp import web
from standardwebhooks import Webhook, WebhookVerificationError

log = logging.getLogger("shop")


async def webhook(request: web.Request) -> web.Response:
    """An approval can take hours, and the customer may have left. A real shop would mail them."""
    try:
        hook = Webhook(os.environ["WEBHOOK_SECRET"])
        message = hook.verify(await request.read(), dict(request.headers))
    except (WebhookVerificationError, ValueError):
        raise web.HTTPUnauthorized from None
    data = message["data"]
    if customer := data.get("context", {}).get("customer"):
        log.info("Mail to %s: %s, %s", customer, message["type"], data["status"])
    return web.Response(status=204)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    app = web.Application(client_max_size=8 * 2**20)
    app.add_routes([*chat.routes, *orders.routes, web.static("/static", chat.STATIC)])
    if "WEBHOOK_SECRET" in os.environ:
        app.add_routes([web.post("/webhook", webhook)])
    port = int(os.environ.get("PORT", "8100"))
    # Cancelling a handler when its browser leaves closes that chat's stream from the hub.
    web.run_app(app, host="127.0.0.1", port=port, handler_cancellation=True, shutdown_timeout=1)
