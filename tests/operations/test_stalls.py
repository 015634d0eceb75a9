"""A hub that is stuck says so everywhere."""

import re
from datetime import timedelta
from pathlib import Path

import pytest
import yaml
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from reviewhub.notifications.dispatcher import drain
from reviewhub.notifications.models import Delivery
from reviewhub.operations import chores, doctor, stalls
from reviewhub.runner.actions import start_thread
from reviewhub.runner.models import Runner
from reviewhub.threads.models import Thread
from tests.runner.conftest import ops
from tests.support.people import token_for

HOUR = timedelta(hours=1)
RULES = Path(__file__).parents[2] / "deploy" / "alerts.yml"


def age_the_queue():
    Thread.objects.update(updated_at=timezone.now() - HOUR)


CAUSES = {
    "no_runner": lambda: Runner.objects.update(seen_at=timezone.now() - HOUR),
    "threads_not_taken": age_the_queue,
    "workers_busy": lambda: (age_the_queue(), Runner.objects.update(busy=4)),
    "hung_bodies": lambda: Runner.objects.update(hung=512, hung_limit_stops=["<b>ops"]),
    "agent_files": lambda: Runner.objects.update(errors=["<b>ops.py, line 3: hunter2"]),
    "notifications": lambda: Delivery.objects.create(due_at=timezone.now() - HOUR),
}


@pytest.fixture(autouse=True)
def healthy(inline, reviewer, monkeypatch):
    monkeypatch.setattr(chores, "_stuck_before", set())
    now = timezone.now()
    Runner.objects.create(name="one", started_at=now, seen_at=now + HOUR, workers=4)
    start_thread(reviewer, inline.offer(ops()), "go")


@pytest.fixture
def scrape(client, superuser):
    headers = {"Authorization": f"Bearer {token_for(superuser)}"}
    return lambda: list(
        text_string_to_metric_families(client.get("/metrics", headers=headers).text)
    )


def stuck(families):
    (family,) = (each for each in families if each.name == "reviewhub_stuck")
    return [sample.labels["reason"] for sample in family.samples if sample.value]


@pytest.mark.parametrize("reason", stalls.Reason)
def test_each_stall_is_in_the_metrics_in_doctor_and_on_a_superusers_pages(
    reason, scrape, client, superuser, team_admin
):
    assert stuck(scrape()) == []
    CAUSES[reason]()
    assert stuck(scrape()) == [reason]
    with pytest.raises((doctor.Fault, doctor.Doubt)):
        doctor.runners()
        doctor.progress()
    client.force_login(superuser)
    page = client.get("/threads/").text
    assert re.findall('data-stall="(.*?)"', page) == [reason]
    assert "<b>ops" not in page and "hunter2" not in page
    client.force_login(team_admin)
    assert "data-stall" not in client.get("/threads/").text


def test_a_thread_that_backs_off_and_a_retry_that_is_not_due_are_no_stall():
    age_the_queue()
    Thread.objects.update(wake_at=timezone.now() + HOUR)
    Delivery.objects.create(created_at=timezone.now() - HOUR, due_at=timezone.now() + HOUR)
    assert (stalls.find(), stalls.queue_lag()) == ([], 0)


def test_superusers_get_one_mail_about_a_stall_that_lasts(superuser, mailoutbox):
    superuser.email = "root@example.com"
    superuser.save()
    CAUSES["workers_busy"]()
    chores.report_stalls()
    assert not Delivery.objects.exists()
    chores.report_stalls()
    chores.report_stalls()
    drain("email")
    assert [(mail.to, mail.subject) for mail in mailoutbox] == [
        (["root@example.com"], "[ReviewHub] Every worker is busy")
    ]


def test_the_alert_rules_use_real_metrics_and_cover_every_stall(scrape):
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    expressions = " ".join(rule["expr"] for rule in group["rules"])
    assert set(re.findall(r"reviewhub_\w+", expressions)) <= {each.name for each in scrape()}
    assert set(re.findall(r'reason="(\w+)"', expressions)) == set(stalls.Reason)
