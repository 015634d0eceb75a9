from importlib.util import find_spec

from django.urls import URLPattern, URLResolver, include, path

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include(f"reviewhub.dashboard.{area}.urls"))
    for area in ("inbox", "grants", "threads", "audit", "insights")
    if find_spec(f"reviewhub.dashboard.{area}") and find_spec(f"reviewhub.dashboard.{area}.urls")
]
