"""Checks who is asking for which toolbox, ahead of Django, since a call may wait for a person."""

import json
from importlib.util import find_spec
from math import inf

from django.core.handlers.asgi import ASGIRequest
from django.db import InterfaceError, OperationalError

from reviewhub.accounts.models import User
from reviewhub.api.live.watcher import in_worker
from reviewhub.core.sockets import Application, AsgiScope, Receive, Send, is_ours, request_of
from reviewhub.integrations.outside import access
from reviewhub.refusals import Forbidden, Invalid, NotFound, Refusal
from reviewhub.runner.catalog import toolbox_named
from reviewhub.runtime.definitions.loader import Offered

PREFIX = "/mcp/"
_INVALID_REQUEST = -32600  # JSON-RPC's code


class Toolboxes:
    def __init__(self, others: Application) -> None:
        self.others = others

    async def __call__(self, scope: AsgiScope, receive: Receive, send: Send) -> None:
        path = scope["path"].removeprefix(scope.get("root_path", ""))
        if not f"{path}/".startswith(PREFIX):
            return await self.others(scope, receive, send)
        request = request_of(scope)
        try:
            program, toolbox = await in_worker(_admit, request, path[len(PREFIX) :].rstrip("/"))
            seconds = _seconds_to_wait(request)
        except Refusal as refusal:
            return await _refuse(send, refusal.status, refusal.message)
        except (OperationalError, InterfaceError):
            return await _refuse(send, 503, "The hub's database cannot be reached. Try again.")
        if find_spec("mcp") is None:
            return await _refuse(send, 501, "The hub needs: pip install 'reviewhub[mcp]'")
        from reviewhub.api.mcp.exchange import Exchange

        await Exchange(request, program, toolbox, seconds).serve(scope, receive, send)


def _admit(request: ASGIRequest, name: str) -> tuple[User, Offered]:
    origin, host = (request.headers.get(each, "").lower() for each in ("Origin", "Host"))
    if origin and not is_ours(origin, host):
        raise Forbidden("A page on another site may not use a toolbox.")
    program = access.program(request)
    try:
        return program, toolbox_named(name)
    except Invalid as refusal:
        raise NotFound(refusal.message) from None


def _seconds_to_wait(request: ASGIRequest) -> float:
    given = request.GET.get("wait")
    if given is not None and not (given.isascii() and given.isdigit() and 0 < float(given) < inf):
        raise Invalid("wait must be a whole number of seconds, such as 50.")
    return float(given or inf)


async def _refuse(send: Send, status: int, message: str) -> None:
    error = {"jsonrpc": "2.0", "id": None, "error": {"code": _INVALID_REQUEST, "message": message}}
    headers = [(b"content-type", b"application/json"), (b"cache-control", b"no-store")]
    if status == 401:
        headers.append((b"www-authenticate", b'Bearer realm="ReviewHub"'))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": json.dumps(error).encode()})
