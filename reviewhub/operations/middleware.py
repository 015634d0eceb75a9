"""Answers probes ahead of the other middleware.

They come straight to a process, by its address and in plain HTTP, so the check on the host's
name and the redirect to HTTPS would turn them away. They need no session either.
"""

from django.http import HttpRequest, HttpResponse
from django.utils.deprecation import MiddlewareMixin

from reviewhub.operations import health, metrics

PROBES = {
    "/livez": health.livez,
    "/healthz": health.healthz,
    "/readyz": health.healthz,
    "/metrics": metrics.metrics,
}


class ProbeMiddleware(MiddlewareMixin):
    def process_request(self, request: HttpRequest) -> HttpResponse | None:
        view = PROBES.get(request.path_info)
        return view(request) if view else None
