"""What the customer's browser talks to. It never reaches the hub, or holds the hub's token."""

import hashlib
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

import hub
import orders
from aiohttp import web

STATIC = Path(__file__).parent / "static"
ENDED = ("done", "failed", "cancelled")
routes = web.RouteTableDef()


def thread_of(request: web.Request) -> str:
    """A digest of the cookie, since the staff can read a thread's id."""
    if "chat" not in request.cookies:
        raise web.HTTPForbidden(text="Reload the page.")
    return "chat-" + hashlib.sha256(request.cookies["chat"].encode()).hexdigest()[:16]


@routes.get("/")
async def page(request: web.Request) -> web.StreamResponse:
    response = web.FileResponse(STATIC / "index.html", headers={"Cache-Control": "no-store"})
    if "chat" not in request.cookies:
        response.set_cookie("chat", secrets.token_urlsafe(), httponly=True, samesite="Strict")
    return response


@routes.post("/chat/messages")
async def say(request: web.Request) -> web.Response:
    said, id = await request.json(), thread_of(request)
    blocks: list[Any] = [{"type": "text", "text": said["text"]}]
    if picture := said.get("picture"):
        source = {"type": "base64", "media_type": picture["type"], "data": picture["data"]}
        blocks.insert(0, {"type": "image", "source": source})
    # A thread takes its next message once it has ended, so let it finish what it is saying.
    thread = await hub.thread(id, wait=30)
    if thread is None:
        customer = orders.SAMPLE_CUSTOMER  # a real shop takes this from its own sign-in
        new = {
            "id": id,
            "agent": "support",
            "input": blocks,
            "context": {"customer": customer, "plan": "plus"},
            "secrets": {"shop_token": orders.token_for(customer)},
            "on_behalf_of": os.environ.get("CLERK"),
        }
        await hub.call("POST", "/threads", new)
    elif thread["status"] in ENDED:
        await hub.call("POST", f"/threads/{id}/messages", {"input": blocks})
    else:
        raise web.HTTPConflict(text="We are still working on your last message.")
    return web.Response(status=204)


@routes.post("/chat/answer")
async def answer(request: web.Request) -> web.Response:
    said = await request.json()
    # The hub's token can answer for every customer, so look only among this one's questions.
    pending = await hub.call("GET", "/requests", thread=thread_of(request), status="pending")
    if said["question"] not in [each["id"] for each in pending["items"] if each["to"] == "starter"]:
        raise web.HTTPConflict(text="That question is no longer open.")
    decision = {"decision": "answer", "answer": said["answer"]}
    await hub.call("POST", f"/requests/{said['question']}/decision", decision)
    return web.Response(status=204)


@routes.post("/chat/cancel")
async def cancel(request: web.Request) -> web.Response:
    await hub.call("POST", f"/threads/{thread_of(request)}/cancel")
    return web.Response(status=204)


@routes.get("/chat/pictures/{digest:[0-9a-f]+}")
async def picture(request: web.Request) -> web.Response:
    file = await hub.client.get(
        f"/threads/{thread_of(request)}/files/{request.match_info['digest']}"
    )
    if not file.headers["Content-Type"].startswith("image/"):
        raise web.HTTPNotFound
    return web.Response(body=file.content, content_type=file.headers["Content-Type"])


@routes.get("/chat/events")
async def relay(request: web.Request) -> web.StreamResponse:
    """The hub's ids are passed on, so a browser that reconnects carries on where it was."""
    thread = thread_of(request)
    after = request.headers.get("Last-Event-ID") or request.query.get("after") or "0"
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    with suppress(ConnectionResetError):  # the customer has closed the page
        if await hub.thread(thread):
            async for id, name, data in hub.events(thread, after):
                if shown := for_the_customer(name, data):
                    await response.write(f"id: {id}\ndata: {json.dumps(shown)}\n\n".encode())
        await response.write(b"event: end\ndata: end\n\n")
    return response


def for_the_customer(name: str, data: Any) -> dict[str, Any] | None:
    """The stream also holds tools' results, staff's cards and errors. Those stay here."""
    match name, data:
        case "text", {"node": "model"}:
            return {"kind": "reply", **{key: data[key] for key in ("message", "offset", "text")}}
        # The shop sends a list of blocks. Plain text was typed by staff, on the thread's page.
        case "step", {"kind": "input", "writes": {"messages": [*_, {"content": [*blocks]}]}}:
            text = "".join(block.get("text", "") for block in blocks)
            pictures = [block["source"]["digest"] for block in blocks if block["type"] == "image"]
            return {"kind": "said", "text": text, "pictures": pictures}
        case "request", {"to": "starter"}:
            shown = ("id", "status", "question", "mode", "options", "other", "answer")
            return {"kind": "question", **{key: data[key] for key in shown}}
        case "request", _:
            return {"kind": "review", "id": data["id"], "status": data["status"]}
        case "status", _:
            return {"kind": "status", "status": data["status"]}
    return None
