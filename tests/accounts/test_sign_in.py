import re
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from axes.models import AccessAttempt
from django.http import HttpResponse
from django.test import Client
from django.utils import timezone

from reviewhub.accounts import actions, middleware, tokens
from reviewhub.accounts.models import Role, Token, User
from reviewhub.audit.models import AuditEvent
from tests.support.people import PASSWORD, member, token_for

NEW = {"new_password1": "a longer sentence", "new_password2": "a longer sentence"}


def sign_in(client, name="reviewer", password=PASSWORD, query="", **meta):
    return client.post(f"/accounts/login/{query}", {"username": name, "password": password}, **meta)


def signed_in(client):
    return client.get("/accounts/profile/").status_code == 200


def test_signing_in_and_out_is_audited_and_the_link_survives(client, reviewer, trail):
    asked = client.get("/accounts/tokens/?a=1").url
    assert sign_in(client, query=asked[asked.index("?") :]).url == "/accounts/tokens/?a=1"
    assert client.get("/accounts/logout/").status_code == 405
    assert signed_in(client)
    client.post("/accounts/logout/")
    assert not signed_in(client)
    assert trail() == ["user.signed_in", "user.signed_out"]


def test_next_never_leaves_the_site(client, reviewer):
    assert sign_in(client, query="?next=//example.com/").url == "/"


def test_signing_in_needs_the_forms_csrf_token(reviewer):
    assert sign_in(Client(enforce_csrf_checks=True)).status_code == 403


def test_programs_and_deactivated_people_do_not_sign_in(client, team, reviewer):
    bot = member("bot", team, Role.PROGRAM, password=reviewer.password)
    member("gone", team, is_active=False)
    for name in ("bot", "gone"):
        assert "do not match" in sign_in(client, name).text
    client.force_login(bot)
    assert not signed_in(client)


def test_an_unknown_name_is_not_written_to_the_trail(client, db):
    sign_in(client, "my-real-password")
    assert sign_in(client, "a\0b").status_code == 200
    assert "my-real-password" not in AuditEvent.objects.get(action="user.sign_in_failed").detail


def lock(client):
    return [sign_in(client, password="wrong").status_code for _ in range(5)]


def test_wrong_passwords_lock_one_name_at_one_address_for_a_while(client, reviewer, lead, trail):
    assert lock(client) == [200, 200, 200, 200, 429]
    refused = sign_in(client)
    assert (refused.status_code, "Wait 15 minutes" in refused.text) == (429, True)
    assert trail() == ["user.sign_in_failed"] * 5
    assert not AuditEvent.objects.filter(subject=reviewer.subject)

    assert sign_in(Client(), "lead").status_code == 302
    assert sign_in(Client(), REMOTE_ADDR="127.0.0.2").status_code == 302
    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert sign_in(client).status_code == 302


def test_an_admin_lifts_a_lock(client, reviewer, team_admin):
    lock(client)
    actions.unlock(team_admin, reviewer)
    assert sign_in(client).status_code == 302


def test_changing_a_password_ends_the_other_sessions(client, reviewer, trail):
    (other := Client()).force_login(reviewer)
    client.force_login(reviewer)
    assert client.post("/accounts/password/", {"old_password": "no", **NEW}).status_code == 200
    client.post("/accounts/password/", {"old_password": PASSWORD, **NEW})
    assert (signed_in(client), signed_in(other)) == (True, False)
    assert trail() == ["user.password_changed"]


def test_a_reset_link_works_once_and_lifts_a_lock(client, reviewer, mailoutbox, settings, trail):
    lock(client)
    for address in (reviewer.email, reviewer.email, "nobody@example.com"):
        assert client.post("/accounts/reset/", {"email": address}).url == "/accounts/login/"
    [mail] = mailoutbox
    link = re.search(f"{settings.REVIEWHUB_URL}(/\\S+)", mail.body)[1]
    client.post(client.get(link).url, NEW)
    assert "no longer works" in client.get(link).text
    assert sign_in(client, password=NEW["new_password1"]).status_code == 302
    assert trail()[5:7] == ["user.password_reset_requested", "user.password_reset"]


def test_the_profile_takes_only_a_real_zone(client, reviewer, trail):
    client.force_login(reviewer)
    assert client.post("/accounts/profile/", {"timezone": "../etc"}).status_code == 200
    client.post("/accounts/profile/", {"email": "new@example.com", "timezone": "Asia/Tokyo"})
    assert User.objects.values_list("email", "timezone").get() == ("new@example.com", "Asia/Tokyo")
    assert trail() == ["user.changed"]


@pytest.mark.parametrize(
    ("chosen", "cookie", "shown"),
    [
        ("", "Europe/Paris", "Europe/Paris"),
        ("", "Europe%2FParis", "Europe/Paris"),
        ("Asia/Tokyo", "Europe/Paris", "Asia/Tokyo"),
        ("", "../../etc/passwd", "UTC"),
    ],
)
def test_times_follow_the_profile_and_then_the_browser(rf, chosen, cookie, shown):
    def view(request):
        return HttpResponse(timezone.get_current_timezone_name())

    async def async_view(request):
        return view(request)

    request = rf.get("/", HTTP_COOKIE=f"tz={cookie}")
    request.user = User(timezone=chosen)
    assert middleware.TimeZoneMiddleware(view)(request).text == shown
    assert async_to_sync(middleware.TimeZoneMiddleware(async_view))(request).text == shown
    assert timezone.get_current_timezone_name() == "UTC"


def test_people_make_and_revoke_their_own_tokens(client, reviewer, lead, trail):
    token_for(lead)
    client.force_login(reviewer)
    raw = client.post("/accounts/tokens/", {"name": "<b>ci", "days": 7}).context["issued"]
    assert tokens.authenticate(raw) == reviewer
    page = client.get("/accounts/tokens/").text
    assert raw not in page
    assert "&lt;b&gt;ci" in page

    mine, theirs = Token.objects.all()
    assert client.post(f"/accounts/tokens/{theirs.pk}/revoke/").status_code == 404
    client.post(f"/accounts/tokens/{mine.pk}/revoke/")
    assert tokens.authenticate(raw) is None
    assert trail() == ["token.issued", "token.revoked"]
