from django.urls import include, path

urlpatterns = [
    path("", include(f"reviewhub.dashboard.{area}.urls"))
    for area in (
        *("inbox", "grants", "threads", "rules"),
        *("audit", "access_review", "insights", "connect"),
    )
]
