"""The pacer against a model's limit, on a simulated clock."""

import heapq
import random

import pytest

from reviewhub.runtime.models.pacing import Pacer


def simulate(threads, admitted_a_second, retry_after):
    """How many seconds it takes until every thread has been admitted, and how many are refused."""
    random.seed(1)
    pacer, refusals, tokens, last = Pacer(), 0, max(admitted_a_second, 1), 0.0
    events = [(n / 1000, "ask") for n in range(threads)]
    while events:
        now, what = heapq.heappop(events)
        if what == "ask":
            has_slot, seconds = pacer.slot(now)
            heapq.heappush(events, (now + seconds, "send" if has_slot else "ask"))
        elif not pacer.sending(now):
            heapq.heappush(events, (now, "ask"))
        else:
            tokens = min(tokens + (now - last) * admitted_a_second, max(admitted_a_second, 1))
            last = now
            if tokens >= 1:
                tokens -= 1
            else:
                refusals += 1
                heapq.heappush(events, (now + pacer.refused(now, now, retry_after), "ask"))
    return last, refusals


@pytest.mark.parametrize(("rate", "retry_after"), [(5, 2), (5, None), (50, 1), (0.5, 2), (0.1, 10)])
def test_a_crowd_goes_at_most_of_the_limit_and_is_seldom_refused(rate, retry_after):
    seconds, refusals = simulate(400, rate, retry_after)
    assert seconds < 1.7 * 400 / rate
    assert refusals < (100 if rate > 0.1 else 400)


def test_a_stray_refusal_holds_everyone_for_its_time_and_is_soon_forgotten():
    pacer = Pacer()
    pacer.sending(0)
    assert pacer.refused(0, 0, 2) == 2
    has_slot, seconds = pacer.slot(1)
    assert (has_slot, seconds >= 1) == (False, True)
    assert all(pacer.slot(10)[0] for _ in range(500))
