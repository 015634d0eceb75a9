"""Scopes and expiry. Every REST route is tried with a read token in tests/whole."""

from datetime import timedelta
from io import StringIO

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from reviewhub.accounts import tokens
from reviewhub.accounts.models import Token
from reviewhub.refusals import Forbidden
from tests.support.people import token_for

pytestmark = pytest.mark.sqlite


def command(*arguments):
    call_command("token", *arguments, stdout=(out := StringIO()))
    return out.getvalue().strip()


def days_left():
    return round((Token.objects.first().expires_at - timezone.now()) / timedelta(days=1))


def test_a_siem_tails_the_trail_with_a_read_token_that_expires(client, auditor):
    raw = command("auditor", "--scope", "read", "--days", "30")
    (event,) = client.get("/api/v1/audit", headers={"Authorization": f"Bearer {raw}"}).json()[
        "items"
    ]
    assert (event["action"], event["detail"]["scope"], days_left()) == ("token.issued", "read", 30)
    with pytest.raises(Forbidden, match="read scope"):
        tokens.authenticate(raw, to_change=True)
    for days in ("0", "-1", "9" * 20):
        with pytest.raises(CommandError, match="--days must be"):
            command("auditor", f"--days={days}")


def test_the_page_and_the_admin_offer_the_scope(client, team_admin, program):
    client.force_login(team_admin)
    client.post("/accounts/tokens/", {"name": "a", "days": 7, "scope": "read"})
    client.post("/admin/accounts/token/add/", {"user": program.pk, "name": "b", "scope": "read"})
    assert list(Token.objects.values_list("scope", flat=True)) == ["read", "read"]


def test_the_longest_life_binds_new_tokens_and_old_ones(client, settings, reviewer):
    old = token_for(reviewer, created_at=timezone.now() - timedelta(days=21))
    settings.REVIEWHUB_TOKEN_MAX_DAYS = 20
    assert (tokens.authenticate(old), Token.objects.get().is_live) == (None, False)
    assert (tokens.authenticate(command("reviewer")), days_left()) == (reviewer, 20)
    with pytest.raises(CommandError, match="at most 20 days"):
        command("reviewer", "--days", "21")
    client.force_login(reviewer)
    for days, made in ((0, False), (30, False), (20, True)):
        page = client.post("/accounts/tokens/", {"name": "a", "days": days})
        assert bool(page.context["issued"]) == made
