"""The least that a live page could cost: an ASGI application that tails a table and sends."""

import asyncio
import os

import psycopg

TABLE = "CREATE TABLE feed (id serial PRIMARY KEY, message text)"
_sockets = set()
_tailing = []


async def application(scope, receive, send):
    await receive()
    if not _tailing:
        _tailing.append(asyncio.create_task(_tail()))
    await send({"type": "websocket.accept"})
    await send({"type": "websocket.send", "text": '{"type":"sync"}'})
    _sockets.add(send)
    while (await receive())["type"] != "websocket.disconnect":
        pass
    _sockets.remove(send)


async def _tail():
    db = await psycopg.AsyncConnection.connect(os.environ["DATABASE_URL"], autocommit=True)
    await db.execute("LISTEN feed")
    last = 0
    while True:
        async for _ in db.notifies(stop_after=1):
            pass
        rows = await db.execute("SELECT * FROM feed WHERE id > %s ORDER BY id", [last])
        for id, message in await rows.fetchall():
            last = id
            for send in list(_sockets):
                await send({"type": "websocket.send", "text": message})
