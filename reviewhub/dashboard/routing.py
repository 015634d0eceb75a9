"""The websocket's route, and the middleware that finds its signed-in user."""

from typing import Any

from channels.auth import AuthMiddlewareStack
from channels.routing import URLRouter
from django.urls import path, re_path

from reviewhub.core.sockets import AsgiScope, Receive, Send, refuse
from reviewhub.dashboard.live.consumer import live_socket

websocket_urlpatterns: list[Any] = [path("ws/live/", live_socket)]  # type: ignore[arg-type]
_signed_in = AuthMiddlewareStack(URLRouter([*websocket_urlpatterns, re_path("", refuse)]))  # type: ignore[arg-type]


async def sockets(asgi_scope: AsgiScope, receive: Receive, send: Send) -> None:
    # Channels wraps `send` to look at the session for each message, and a socket never saves one.
    await _signed_in({**asgi_scope, "server_send": send}, receive, send)
