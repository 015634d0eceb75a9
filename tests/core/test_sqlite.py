"""Writers on SQLite take turns."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from django.contrib.auth.models import Group
from django.db import IntegrityError, OperationalError, connection, transaction

from reviewhub.core.sqlite.turns import line_for
from reviewhub.operations.outages import UNAVAILABLE, outage_behind
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.sqlite, pytest.mark.django_db(transaction=True)]


def write(name, seconds=0):
    try:
        with transaction.atomic() if seconds else nullcontext():
            Group.objects.create(name=name)
            time.sleep(seconds)
    finally:
        connection.close()


def in_line():
    return len(line_for(str(connection.settings_dict["NAME"]))._line)


def test_writers_go_in_the_order_of_arrival_and_wait_as_long_as_the_line_moves(monkeypatch):
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 1)
    names = [str(number) for number in range(16)]
    with ThreadPoolExecutor(len(names)) as pool:
        with transaction.atomic():
            writes = []
            for number, name in enumerate(names):
                writes.append(pool.submit(write, name, seconds=0.15 * (number % 2)))
                wait_until(lambda: in_line() == len(writes) + 1)
        for each in writes:
            each.result()
    assert list(Group.objects.order_by("pk").values_list("name", flat=True)) == names


def test_a_line_that_stands_still_is_an_outage_and_every_ending_gives_up_the_turn(monkeypatch):
    monkeypatch.setitem(connection.settings_dict["OPTIONS"], "timeout", 0.05)
    with ThreadPoolExecutor(1) as pool, transaction.atomic():
        error = pool.submit(write, "kept out").exception()
    assert isinstance(error, OperationalError) and outage_behind(error) == UNAVAILABLE
    write("taken")
    for seconds in (0, 0.001):
        with pytest.raises(IntegrityError):
            write("taken", seconds)
    assert in_line() == 0
