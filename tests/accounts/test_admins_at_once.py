from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from threading import Barrier, BrokenBarrierError

import pytest
from django.db import connection

from reviewhub.accounts import access, actions
from reviewhub.accounts.actions import people
from reviewhub.accounts.models import Role
from reviewhub.refusals import Forbidden
from tests.support.people import member


@pytest.mark.parametrize(
    ("take", "superusers"),
    [(actions.deactivate, False), (partial(actions.set_superuser, superuser=False), True)],
)
def test_of_two_admins_who_take_each_others_rights_one_is_left(
    transactional_db, team, monkeypatch, take, superusers
):
    role = Role.REVIEWER if superusers else Role.ADMIN
    pair = [member(name, team, role, is_superuser=superusers) for name in ("ann", "bo")]
    both_allowed, apply_changes = Barrier(2), people.apply_changes

    def after_waiting_for_the_other(*arguments):
        with suppress(BrokenBarrierError):  # a lock keeps the other from getting this far
            both_allowed.wait(0.3)
        return apply_changes(*arguments)

    def attempt(by, user):
        with suppress(Forbidden):
            take(by, user)
        connection.close()

    monkeypatch.setattr(people, "apply_changes", after_waiting_for_the_other)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(attempt, pair, pair[::-1]))
    assert sum(access.holds(each, team, Role.ADMIN) for each in pair) == 1
