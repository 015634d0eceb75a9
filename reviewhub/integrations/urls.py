"""What outside agents call. These views are served by `outside.serving`, not by Django."""

from typing import Any

from django.urls import include, path, re_path

from reviewhub.core import webserver
from reviewhub.integrations.aap import views as aap
from reviewhub.integrations.claude_code import hook
from reviewhub.integrations.outside.serving import Application, serve

_AAP: list[Any] = [
    path("v1/requests", aap.route(POST=aap.create)),
    path("v1/requests/<id>", aap.route(GET=aap.retrieve, DELETE=aap.cancel)),
    path("v1/requests/<id>/consume", aap.route(POST=aap.consume)),
    path("v1/requests/<id>/outcome", aap.route(POST=aap.report)),
    path("v1/instances", aap.route(POST=aap.provision)),
    path("v1/instances/<id>", aap.route(GET=aap.show, PATCH=aap.update, DELETE=aap.delete)),
]
_hook: Any = hook.answer

urlpatterns = [
    path("api/aap/teams/<slug:team>/", include(_AAP)),
    path("api/aap/", include(_AAP)),
    re_path(r"^api/aap(?:/|$)", aap.route()),
    # Claude Code runs the tool after a 404 or a redirect, so a stray slash must not cause one.
    re_path(r"^api/hooks/claude-code/*$", _hook),
]


def ahead_of(pages: Application) -> Application:
    webserver.TOO_LARGE[b"/api/hooks/claude-code"] = hook.denial
    return serve(__name__, pages)
