"""The little of ReviewHub's REST API that the shop needs."""

import json
import os
from collections.abc import AsyncIterator
from typing import Any

import httpx2
from aiohttp import web

client = httpx2.AsyncClient(
    base_url=f"{os.environ.get('HUB_URL', 'http://127.0.0.1:8000')}/api/v1",
    headers={"Authorization": f"Bearer {os.environ['HUB_TOKEN']}"},
    timeout=60,  # an idle event stream has a keep-alive every 15 seconds
    limits=httpx2.Limits(max_connections=None),  # each open chat keeps one
    trust_env=False,
)


async def call(method: str, path: str, body: Any = None, **params: Any) -> Any:
    """The hub's refusal of what a customer sent, such as a broken picture, is passed on to them."""
    reply = await client.request(method, path, json=body, params=params)
    if reply.status_code in (409, 413, 422):
        raise web.HTTPBadRequest(text=reply.json()["message"])
    return reply.raise_for_status().json()


async def thread(id: str, wait: float = 0) -> Any:
    """None if it has not been started."""
    reply = await client.get(f"/threads/{id}", params={"wait": wait})
    return None if reply.status_code == 404 else reply.raise_for_status().json()


async def events(id: str, after: str) -> AsyncIterator[tuple[str, str, Any]]:
    """Each event's id, name and data, until the thread ends."""
    async with client.sse(f"/threads/{id}/events", headers={"Last-Event-ID": after}) as source:
        async for event in source:
            yield event.id, event.event, json.loads(event.data)
