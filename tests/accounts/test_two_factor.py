import base64
import re
import time
from datetime import timedelta

import pytest
from allauth.mfa.models import Authenticator
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP
from django.contrib.auth import get_user
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.test import Client
from django.utils import timezone

from reviewhub.accounts import actions
from reviewhub.audit.models import AuditEvent
from reviewhub.refusals import Forbidden
from tests.support.access import faults_of
from tests.support.people import PASSWORD

KEY = "A" * 32
CODE_PAGE, OWN_PAGE = "/accounts/login/code/", "/accounts/two-factor/"


def code_from(key, later=0):
    """As an app works it out, by another library than the hub's."""
    return TOTP(base64.b32decode(key), 6, SHA1(), 30).generate(time.time() + later).decode()


def after_password(user, password=PASSWORD):
    client = Client()
    client.post("/accounts/login/?next=/admin/", {"username": user.username, "password": password})
    return client


def gets_in(user, code):
    (client := after_password(user)).post(CODE_PAGE, {"code": code})
    return get_user(client) == user


def test_a_password_alone_opens_nothing_and_each_code_works_once(team_admin, rf):
    recovery = actions.add_second_factor(team_admin, KEY)
    client = after_password(team_admin)
    for page in ("/", "/admin/", "/accounts/tokens/", OWN_PAGE):
        assert client.get(page, follow=True).request["PATH_INFO"] == "/accounts/login/"
    with pytest.raises(Forbidden):
        actions.sign_in(team_admin, rf.get("/"), "password")
    code = code_from(KEY)
    assert client.post(CODE_PAGE, {"code": f"{code[:3]} {code[3:]}"}).url == "/admin/"
    tried = [gets_in(team_admin, each) for each in (code, recovery[0], recovery[0], "é")]
    assert tried == [False, True, False, False]
    signed_in = AuditEvent.objects.filter(action="user.signed_in").order_by("seq")
    assert [each.data["second_factor"] for each in signed_in] == ["totp", "recovery_codes"]


def test_wrong_codes_lock_the_account_and_a_new_password_does_not_lift_that(reviewer, team_admin):
    actions.add_second_factor(reviewer, KEY)
    for _ in range(5):
        assert not gets_in(reviewer, "1")
    begun = after_password(reviewer)
    actions.set_password(reviewer, reviewer, PASSWORD, reset=True)
    assert "Too many" in after_password(reviewer).post(CODE_PAGE, {"code": code_from(KEY)}).text
    actions.unlock(team_admin, reviewer)
    assert "has expired" in begun.post(CODE_PAGE, {"code": code_from(KEY)}, follow=True).text
    assert gets_in(reviewer, code_from(KEY))


def test_people_turn_it_on_renew_their_codes_and_turn_it_off(reviewer, trail):
    here, elsewhere = after_password(reviewer), after_password(reviewer)
    form = {"secret": KEY, "code": code_from(KEY), "password": PASSWORD}
    for wrong in ({"password": "no"}, {"code": "1"}):
        assert KEY in here.post(OWN_PAGE, form | wrong).text
    assert "damaged" in here.post(OWN_PAGE, form | {"secret": "1"}).text
    old = here.post(OWN_PAGE, form).context["codes"]
    assert (get_user(here), get_user(elsewhere).is_anonymous) == (reviewer, True)
    assert not gets_in(reviewer, form["code"])
    new = here.post(OWN_PAGE, {"do": "codes", "code": old[0]}).context["codes"]
    assert "is wrong" in here.post(OWN_PAGE, {"do": "remove", "code": old[1]}).text
    assert "is off" in here.post(OWN_PAGE, {"do": "remove", "code": new[0]}, follow=True).text
    assert not Authenticator.objects.exists()
    assert [each for each in trail() if "sign" not in each] == [
        *("user.second_factor_added", "user.recovery_codes_made", "user.second_factor_removed")
    ]


def test_requiring_it_ends_open_sessions_and_a_reset_starts_afresh(settings, reviewer, team_admin):
    def set_up():
        client = after_password(reviewer)
        key = re.search(r'id="key">(\w+)', client.get(CODE_PAGE).text)[1]
        assert get_user(client).is_anonymous
        client.post(CODE_PAGE, {"secret": key, "code": (code := code_from(key))})
        assert get_user(client) == reviewer and not gets_in(reviewer, code)
        return client, key

    def by_admin(*_):
        (admin := Client()).force_login(team_admin)
        form = {"action": "reset_second_factor", "_selected_action": reviewer.pk}
        admin.post("/admin/accounts/user/", form)

    before = after_password(reviewer)
    settings.REVIEWHUB_TWO_FACTOR = "required"
    assert get_user(before).is_anonymous
    for remove in (
        by_admin,
        lambda *_: call_command("reset_two_factor", "reviewer"),
        lambda client, key: client.post(OWN_PAGE, {"do": "remove", "code": code_from(key, 30)}),
    ):
        client, key = set_up()
        remove(client, key)
        assert (get_user(client).is_anonymous, Authenticator.objects.count()) == (True, 0)
    actions.add_second_factor(team_admin, KEY)
    for by in (team_admin, reviewer):
        with pytest.raises(Forbidden):
            actions.reset_second_factor(by, team_admin)


def test_a_session_ends_on_time_however_much_it_is_used(settings, reviewer):
    settings.REVIEWHUB_SESSION_HOURS = 8
    client = after_password(reviewer)
    ends = Session.objects.get().expire_date
    assert abs(ends - timezone.now() - timedelta(hours=8)) < timedelta(minutes=1)
    client.session.save()
    assert Session.objects.get().expire_date == ends


def test_in_a_browser_on_a_hub_that_requires_it_and_is_encrypted_later(make_hub, tabs):
    def give_password():
        page.goto("/threads/")
        page.fill("[name=username]", ann.name)
        page.fill("[name=password]", ann.password)
        page.press("[name=password]", "Enter")
        page.wait_for_url(f"**{CODE_PAGE}")

    def give_code(later=0):
        page.fill("[name=code]", code_from(key, later))
        page.press("[name=code]", "Enter")

    hub = make_hub(env={"REVIEWHUB_TWO_FACTOR": "required"}).start(runners=0)
    ann = hub.add_user("ann")
    page = tabs.open(hub.url, path="/accounts/login/")
    give_password()
    assert page.evaluate(_OPEN_SOCKET) == "refused"
    assert faults_of(page) == []
    key = page.inner_text("#key")
    give_code()
    page.click("text=Continue")
    page.wait_for_url("**/threads/")
    assert page.evaluate(_OPEN_SOCKET) == "open"

    page.context.clear_cookies()
    page.goto("about:blank")
    hub.webs.pop().stop()
    hub.env["REVIEWHUB_ENCRYPTION_KEY"] = "a long random text that only this test uses"
    hub.manage("encrypt")
    assert not [file for file in hub.home.glob("*.sqlite3*") if key.encode() in file.read_bytes()]
    hub.add_web()
    give_password()
    give_code(later=30)  # the first is used up
    page.wait_for_url("**/threads/")


_OPEN_SOCKET = """() => new Promise((say) => {
  const socket = new WebSocket(`ws://${location.host}/ws/live/`);
  socket.onopen = () => say("open");
  socket.onerror = () => say("refused");
})"""
