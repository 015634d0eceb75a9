from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html_join

from reviewhub.accounts.admin_base import HubAdmin, ReadOnlyAdmin
from reviewhub.runner.models import Runner
from reviewhub.threads.models import Status, Thread


def _lines(lines: Iterable[str]) -> str | None:
    return format_html_join("", "<div>{}</div>", zip(lines)) or None


@admin.register(Runner)
class RunnerAdmin(HubAdmin, ReadOnlyAdmin):
    list_display = ("name", "state", "threads", "hung_bodies", "offers", "load_errors", "seen_at")
    fields = (
        *("name", "state", "threads", "hung_bodies", "newest_hung_bodies", "versions"),
        *("load_errors", "started_at", "seen_at"),
    )
    ordering = ("-started_at",)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        live = Runner.objects.live().filter(pk=OuterRef("pk"))
        return super().get_queryset(request).annotate(is_live=Exists(live))

    def state(self, runner: Any) -> str:
        return "Lost" if not runner.is_live else "Draining" if runner.draining else "Running"

    def threads(self, runner: Runner) -> str:
        held = Thread.objects.filter(status=Status.RUNNING, runner=runner.name).count()
        return f"{held}\xa0of\xa0{runner.workers}"

    def hung_bodies(self, runner: Runner) -> str:
        stopped = " or ".join(runner.hung_limit_stops)
        return (
            f"{runner.hung}, so it takes no threads of {stopped}" if stopped else f"{runner.hung}"
        )

    def newest_hung_bodies(self, runner: Runner) -> str | None:
        return _lines(runner.newest_hung)

    @admin.display(description="agents")
    def offers(self, runner: Runner) -> str | None:
        return ", ".join(runner.agents) or None

    @admin.display(description="agents")
    def versions(self, runner: Runner) -> str | None:
        return _lines(f"{name}, version {version}" for name, version in runner.agents.items())

    def load_errors(self, runner: Runner) -> str | None:
        return _lines(runner.errors)
