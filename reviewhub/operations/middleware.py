"""Answers probes ahead of the other middleware.

They come straight to a process, by its address and in plain HTTP, so the check on the host's
name and the redirect to HTTPS would turn them away. They need no session either.
"""

from collections.abc import Callable
from typing import Any

from asgiref.sync import iscoroutinefunction, sync_to_async
from django.http import HttpRequest
from django.utils.decorators import sync_and_async_middleware

from reviewhub.operations import health, metrics

PROBES = {
    "/livez": health.livez,
    "/healthz": health.healthz,
    "/readyz": health.healthz,
    "/metrics": metrics.metrics,
}


@sync_and_async_middleware
def probes(get_response: Callable[[HttpRequest], Any]) -> Callable[[HttpRequest], Any]:
    def respond(request: HttpRequest) -> Any:
        return PROBES.get(request.path_info, get_response)(request)

    async def respond_async(request: HttpRequest) -> Any:
        view = PROBES.get(request.path_info)
        return await (sync_to_async(view) if view else get_response)(request)

    return respond_async if iscoroutinefunction(get_response) else respond
