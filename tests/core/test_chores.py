from datetime import timedelta

from django.utils import timezone
from django.utils.module_loading import autodiscover_modules

from reviewhub.audit import trail
from reviewhub.core import chores
from reviewhub.runner.actions import start_thread
from reviewhub.runtime.basics.actors import CLOCK
from reviewhub.threads.models import Thread
from tests.runner.conftest import ops


def test_one_statement_wakes_the_chores_that_have_work_and_an_idle_hub_wakes_none(
    inline, reviewer, django_assert_num_queries
):
    autodiscover_modules("chores")
    resting = [each for each in chores._chores if each.if_any or each.if_changed]
    assert all(each in resting for each in chores._chores if each.every < 5)
    checker = chores._WorkChecker(resting)

    def woken():
        for each in resting:
            each.wanted.clear()
            each._awake_until = 0
        with django_assert_num_queries(1):
            checker.look_for_work()
        return {each.work.__name__ for each in resting if each.wanted.is_set()} - {"sweep_jobs"}

    start_thread(reviewer, inline.offer(ops()), "go")
    Thread.objects.update(wake_at=timezone.now() + timedelta(hours=1))
    woken()
    assert woken() == set()
    Thread.objects.update(wake_at=timezone.now() - timedelta(seconds=1))
    assert woken() == woken() == {"wake_due_threads"}
    with trail.action():
        trail.record(CLOCK, "anything")
    assert {"send_notifications", "count_new_events"} < woken()
    assert woken() == {"wake_due_threads"}
