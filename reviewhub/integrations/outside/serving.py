"""HTTP for outside agents, ahead of Django's handler.

That handler gives each request a thread from its first synchronous middleware to its last byte,
so every waiting agent would hold one. These requests need no session or cookie, and borrow a
thread only while they use the database.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from django.urls import Resolver404, resolve

from reviewhub.core import db
from reviewhub.refusals import Invalid

T = TypeVar("T")
Application = Callable[[Any, Any, Any], Awaitable[None]]

# Fewer than the connections in a process's pool, so that pages always find one.
_WORKERS = ThreadPoolExecutor(4, "outside")


@dataclass
class Incoming:
    method: str
    headers: dict[str, str]
    query: dict[str, str]
    body: bytes
    gone: "asyncio.Future[Any]"  # done once the client has hung up

    @property
    def token(self) -> str:
        scheme, _, token = self.headers.get("authorization", "").partition(" ")
        return token.strip() if scheme.lower() == "bearer" else ""

    def json(self) -> dict[str, Any]:
        try:
            value = json.loads(
                self.body.decode(),
                object_pairs_hook=_without_repeats,
                parse_float=_exact,
                parse_constant=int,  # which refuses NaN and Infinity
            )
        except (ValueError, ArithmeticError, RecursionError):
            raise Invalid("The body is not valid JSON in UTF-8.") from None
        if not isinstance(value, dict):
            raise Invalid("The body must be a JSON object.")
        return value


@dataclass
class Answer:
    status: int
    body: str = ""
    headers: dict[str, str] = field(default_factory=dict)


async def work(fn: Callable[..., T], *args: Any, on: Executor = _WORKERS) -> T:
    """Run something that uses the database, and give the connection back."""

    def run() -> T:
        try:
            return fn(*args)
        finally:
            db.release()

    return await asyncio.get_running_loop().run_in_executor(on, run)


def serve(urlconf: str, otherwise: Application) -> Application:
    """Answer the paths of `urlconf`, whose views take an Incoming and return an Answer."""

    async def application(scope: Any, receive: Any, send: Any) -> None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        try:
            match = resolve(path, urlconf)
        except Resolver404:
            match = None
        if match is None:
            return await otherwise(scope, receive, send)
        pieces, more = [], True
        while more:  # daphne has the whole body already, and has bounded it
            message = await receive()
            if message["type"] != "http.request":
                return
            pieces.append(message.get("body", b""))
            more = message.get("more_body", False)
        request = Incoming(
            scope["method"],
            {name.decode("latin-1").lower(): v.decode("latin-1") for name, v in scope["headers"]},
            dict(parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)),
            b"".join(pieces),
            asyncio.ensure_future(receive()),
        )
        try:
            await _send(send, await match.func(request, **match.kwargs))
        finally:
            request.gone.cancel()

    return application


async def _send(send: Any, answer: Answer) -> None:
    body = answer.body.encode()
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff", **answer.headers}
    if body:
        headers |= {"Content-Type": "application/json", "Content-Length": str(len(body))}
    pairs = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": answer.status, "headers": pairs})
    await send({"type": "http.response.body", "body": body})


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    value = dict(pairs)
    if len(value) < len(pairs):
        # The card would show one of the values, and the tool might take the other.
        raise Invalid("An object in the body has the same key twice.")
    return value


def _exact(text: str) -> float | str:
    """A number that a float would round stays text, so that the card shows every digit."""
    number = float(text)
    return number if Decimal(repr(number)) == Decimal(text) else text
