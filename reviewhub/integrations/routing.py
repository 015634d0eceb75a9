"""How the requests of outside agents reach their views.

Most go to ordinary Django views. But Django holds a thread for each request until its response
is sent, so those that wait for a person are answered ahead of Django, on the event loop.
"""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any
from urllib.parse import parse_qs

from django.http import HttpRequest, HttpResponse
from django.urls import ResolverMatch, resolve
from django.utils.deprecation import MiddlewareMixin

from reviewhub.core.sockets import AsgiScope, Receive, Send, read_body, request_of
from reviewhub.integrations import urls
from reviewhub.integrations.aap import views as aap
from reviewhub.integrations.claude_code import hook


class AapMiddleware(MiddlewareMixin):
    """Calls the protocol's views ahead of the middleware that is meant for browsers.

    Agents send a bearer token and no cookie, and may address a web process directly in plain
    HTTP. The host check, the redirect to HTTPS and the CSRF check would turn them away.
    """

    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        match = _aap_route(request.path_info)
        return match.func(request, **match.kwargs) if match else None


async def serve_long_polls(
    django: Any, asgi_scope: AsgiScope, receive: Receive, send: Send
) -> None:
    """Answer a request that may wait for a decision, and hand any other to Django's handler."""
    if (view := _waiting_view(asgi_scope)) is None:
        return await django(asgi_scope, receive, send)
    request = request_of(asgi_scope, await read_body(receive))
    hung_up = asyncio.ensure_future(receive())  # the only message left is http.disconnect
    try:
        await django.send_response(await view(request, hung_up), send)
    finally:
        hung_up.cancel()


def _waiting_view(asgi_scope: AsgiScope) -> Callable[..., Awaitable[HttpResponse]] | None:
    path = asgi_scope["path"].removeprefix(asgi_scope.get("root_path", ""))
    # Claude Code runs the tool after a 404 or a redirect, so a stray slash must not cause one.
    if path.rstrip("/") == hook.PATH:
        return hook.answer
    if asgi_scope["method"] == "GET" and (match := _aap_route(path)):
        query = parse_qs(asgi_scope["query_string"].decode("latin-1"), keep_blank_values=True)
        if match.url_name == "aap-request" and "wait" in query:
            return partial(aap.long_poll, id=match.kwargs["id"])
    return None


def _aap_route(path: str) -> ResolverMatch | None:
    return resolve(path, urls.__name__) if f"{path}/".startswith("/api/aap/") else None
