"""Slows all of a process's requests to one model together, once the API has refused one."""

import heapq
import random
import threading
from collections import deque

_LONGEST_SLEEP = 1.0  # a request that must wait longer gives up its worker
_LONGEST_DEFERRAL = 60.0  # beyond the API's own advice
_QUIET_SECONDS = 60.0  # after this long with no refusal, requests go out freely again
_FIRST_RATE = 4.0  # requests a second, if the API has admitted too few to tell
_SLOWEST_RATE = 1 / 60
_SLOWEST_DOUBLING = 32.0


class Pacer:
    """After a refusal nothing is sent until the API's time is up, and then at an even rate.

    That rate starts a little under what the API was admitting, and grows. Each further refusal
    makes it grow more slowly, so a stray one costs little and a lasting limit is seldom met.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sent: deque[float] = deque()  # when, for the recent requests that were not refused
        self._returns: list[float] = []  # when each deferred request will be back, as a heap
        self._held_from = self._held_until = self._next_slot = float("-inf")
        self._rate = 0.0  # at the end of the hold; 0 if requests are not being paced
        self._rate_is_measured = False
        self._doubling = 0.0  # how many seconds the rate takes to double

    def slot(self, now: float) -> tuple[bool, float]:
        """Whether a request has a slot, and the seconds until that or else until it asks again."""
        with self._lock:
            while self._returns and self._returns[0] <= now:
                heapq.heappop(self._returns)
            if now > self._held_until + _QUIET_SECONDS:
                self._rate = 0
            if not self._rate:
                return True, 0.0
            at = max(now, self._held_until, self._next_slot)
            if now >= self._held_until and at - now <= _LONGEST_SLEEP:
                self._next_slot = at + 1 / self._rate_at(now)
                return True, at - now
            return False, self._defer(now)

    def sending(self, now: float) -> bool:
        """Note a request whose slot has come. False if a hold has begun since it got the slot."""
        with self._lock:
            if now < self._held_until:
                return False
            self._sent.append(now)
            while self._sent[0] < now - _QUIET_SECONDS:
                self._sent.popleft()
            return True

    def refused(self, sent_at: float, now: float, retry_after: float | None) -> float:
        """Note a rate limit. Returns the seconds until the refused request asks again."""
        with self._lock:
            if sent_at in self._sent:
                self._sent.remove(sent_at)
            # Requests that were on their way when the hold began tell nothing new.
            if sent_at > self._held_from:
                if self._rate:
                    self._rate = self._rate_at(now) / 2
                    self._doubling = min(self._doubling * 4, _SLOWEST_DOUBLING)
                else:
                    self._rate, self._doubling = _FIRST_RATE, 1.0
                self._held_from, self._rate_is_measured = now, False
            pause = 1 / min(self._rate or 1, 1) if retry_after is None else retry_after
            self._held_until = self._next_slot = max(self._held_until, now + pause)
            return self._defer(now)

    def _rate_at(self, now: float) -> float:
        if not self._rate_is_measured:
            seconds = max(self._held_from - self._sent[0], 1) if self._sent else 1
            admitted = max(0.9 * len(self._sent) / seconds, self._rate, _SLOWEST_RATE)
            if now < self._held_until:  # some requests may yet be refused
                return admitted
            self._rate, self._rate_is_measured = admitted, True
            self._sent.clear()
        paced_for = min(max(now - self._held_until, 0), _QUIET_SECONDS)
        return float(self._rate * 2 ** (paced_for / self._doubling))

    def _defer(self, now: float) -> float:
        """Spread the waiting requests over the time that it will take to send them all."""
        spread = min(len(self._returns) / self._rate_at(now), _LONGEST_DEFERRAL)
        at = max(self._held_until, self._next_slot, now) + random.uniform(0, spread)
        heapq.heappush(self._returns, at)
        return at - now
