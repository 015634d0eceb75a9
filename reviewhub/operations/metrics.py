"""Prometheus metrics. They are read from the database, so every web process gives the same."""

from collections.abc import Iterator

from django.conf import settings
from django.db.models import Count, Min
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.crypto import constant_time_compare
from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from reviewhub.accounts import access, tokens
from reviewhub.accounts.models import Team
from reviewhub.approvals.models import FOR_REVIEWERS, ApprovalRequest, RequestStatus
from reviewhub.audit import integrity, trail
from reviewhub.notifications.models import Stream
from reviewhub.operations import stalls
from reviewhub.operations.models import ModelErrorCount
from reviewhub.operations.stalls import age
from reviewhub.runner.models import Runner
from reviewhub.threads.models import ACTIVE, Thread


class _Hub(Collector):
    def collect(self) -> Iterator[Metric]:
        yield from self._inbox()
        yield from self._work()
        yield from self._stalls()
        errors = CounterMetricFamily(
            "reviewhub_model_errors", "Failed model calls", labels=["kind"]
        )
        counts = dict(ModelErrorCount.objects.values_list("kind", "count"))
        for kind in ("retryable", "fatal"):
            errors.add_metric([kind], counts.get(kind, 0))
        yield errors
        yield CounterMetricFamily("reviewhub_audit_events", "Length of the trail", trail.head().seq)
        yield from self._integrity()

    def _integrity(self) -> Iterator[Metric]:
        state = integrity.state()
        for name, meaning, value in (
            ("intact", "0 if the trail has been found broken", int(state.status != "broken")),
            ("verified_to", "The last event that is known to be sound", state.verified_to),
            ("check_age_seconds", "Time since the trail was last checked", age(state.checked_at)),
        ):
            yield GaugeMetricFamily(f"reviewhub_audit_{name}", meaning, value)
        failing = GaugeMetricFamily(
            "reviewhub_audit_stream_failures", "Failed attempts in a row", labels=["stream"]
        )
        for pk, failures in Stream.objects.filter(is_active=True).values_list("pk", "failures"):
            failing.add_metric([str(pk)], failures)
        yield failing

    def _inbox(self) -> Iterator[Metric]:
        pending = GaugeMetricFamily(
            "reviewhub_pending_requests", "Requests that wait for a person", labels=["team"]
        )
        oldest = GaugeMetricFamily(
            "reviewhub_oldest_wait_seconds", "Age of the oldest pending request", labels=["team"]
        )
        waiting = ApprovalRequest.objects.filter(FOR_REVIEWERS, status=RequestStatus.PENDING)
        found = {
            team: (count, since)
            for team, count, since in waiting.values_list("team").annotate(
                Count("id"), Min("created_at")
            )
        }
        for team, slug in Team.objects.values_list("pk", "slug"):
            count, since = found.get(team, (0, None))
            pending.add_metric([slug], count)
            oldest.add_metric([slug], age(since))
        yield from (pending, oldest)

    def _work(self) -> Iterator[Metric]:
        threads = GaugeMetricFamily("reviewhub_threads", "Unfinished threads", labels=["status"])
        for status in ACTIVE:
            threads.add_metric([status.value], Thread.objects.filter(status=status).count())
        yield threads
        runners = list(Runner.objects.live())
        yield GaugeMetricFamily("reviewhub_runners", "Live runners", len(runners))
        yield GaugeMetricFamily(
            "reviewhub_agent_load_errors",
            "Mistakes in agent files, on the runner with the most",
            max((len(runner.errors) for runner in runners), default=0),
        )
        yield GaugeMetricFamily(
            "reviewhub_queue_lag_seconds", "Longest current wait for a runner", stalls.queue_lag()
        )
        for name, meaning, value in (
            ("workers", "Workers that all threads share", sum(r.workers for r in runners)),
            ("workers_busy", "Those that have a thread", sum(r.busy for r in runners)),
            (
                "hung_bodies",
                "Code that outlived a cancel or time-out",
                sum(r.hung for r in runners),
            ),
        ):
            yield GaugeMetricFamily(f"reviewhub_{name}", meaning, value)

    def _stalls(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            "reviewhub_notification_lag_seconds",
            "How long the most overdue notification has been due",
            stalls.notification_lag(),
        )
        stuck = GaugeMetricFamily("reviewhub_stuck", "1 while the hub is stuck", labels=["reason"])
        found = {stall.reason for stall in stalls.find()}
        for reason in stalls.Reason:
            stuck.add_metric([reason.value], int(reason in found))
        yield stuck


def metrics(request: HttpRequest) -> HttpResponse:
    if not _may_scrape(request):
        message = "Send REVIEWHUB_METRICS_TOKEN, or a superuser's token, as a bearer token."
        body = {"error": "unauthorized", "message": message}
        return JsonResponse(body, status=401, headers={"WWW-Authenticate": "Bearer"})
    registry = CollectorRegistry()
    registry.register(_Hub())
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return HttpResponse(encode(registry), content_type=content_type)


def _may_scrape(request: HttpRequest) -> bool:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not given:
        return False
    if constant_time_compare(given, settings.REVIEWHUB_METRICS_TOKEN):
        return True
    user = tokens.authenticate(given)
    return user is not None and access.is_superuser(user)
