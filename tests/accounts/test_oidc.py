import re

import pytest
import urllib3
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth import get_user
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from reviewhub.accounts import access, actions
from reviewhub.accounts.models import Role, User
from reviewhub.accounts.settings import _oidc_apps, _oidc_groups
from reviewhub.operations import doctor
from reviewhub.refusals import Forbidden
from tests.accounts.provider import CLIENT, SECRET, Provider
from tests.support.loopback import serving
from tests.support.people import PASSWORD

pytestmark = pytest.mark.django_db


@pytest.fixture
def use(settings, monkeypatch):
    def use(url):
        for name, value in {"ISSUER": url, "CLIENT_ID": CLIENT, "CLIENT_SECRET": SECRET}.items():
            monkeypatch.setenv(f"REVIEWHUB_OIDC_{name}", value)
        settings.SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": _oidc_apps()}}

    return use


@pytest.fixture
def provider(use):
    with serving(provider := Provider()) as provider.url:
        use(provider.url)
        yield provider


def visit_provider(client, start="/accounts/oidc/"):
    return urllib3.request("GET", client.get(start).url, redirect=False).headers["Location"]


def go_through(client, start="/accounts/oidc/"):
    return client.get(visit_provider(client, start))


def test_a_new_person_has_no_role_until_given_one(client, provider, team, team_admin, trail):
    assert "in no team yet" in client.get(go_through(client).url).text
    ana = get_user(client)
    assert (ana.username, ana.email, list(access.teams_of(ana))) == ("ana", "ana@example.com", [])
    assert trail() == ["user.created", "user.identity_linked", "user.signed_in"]

    actions.accept_invitation(ana, actions.invite(team_admin, ana, team, Role.REVIEWER))
    again = Client()
    page = again.get("/accounts/login/?next=/requests/7").text
    assert (
        go_through(again, re.search(r'href="(/accounts/oidc/\S+)"', page)[1]).url == "/requests/7"
    )
    assert get_user(again) == ana
    assert go_through(again, "/accounts/oidc/?next=//example.com").url == "/"


def test_claiming_someones_name_and_email_does_not_get_their_account(client, provider, superuser):
    provider.claims |= {"preferred_username": "ROOT", "email": superuser.email}
    go_through(client)
    assert (get_user(client).username, get_user(client).is_superuser) == ("ROOT-2", False)


def test_an_unverified_email_is_not_kept(client, provider):
    provider.claims["email_verified"] = False
    go_through(client)
    assert get_user(client).email == ""


def test_the_same_subject_at_another_issuer_is_another_person(client, provider, use):
    go_through(client)
    with serving(second := Provider()) as second.url:
        use(second.url)
        go_through(client)
    assert get_user(client).username == "ana-2"


@pytest.mark.parametrize("forged", [{"aud": "other"}, {"iss": "other"}, {"exp": 1}, {"sub": "2"}])
def test_a_wrong_id_token_signs_nobody_in(client, provider, trail, forged):
    provider.forged = forged
    assert "did not sign you in" in client.get(go_through(client).url).text
    assert (User.objects.count(), trail()) == (0, ["user.sign_in_failed"])


def test_a_refusal_by_the_provider_keeps_the_link(client, provider):
    provider.error = "access_denied"
    assert go_through(client, "/accounts/oidc/?next=/x").url == "/accounts/login/?next=%2Fx"


def test_an_answer_counts_only_in_the_browser_that_asked(client, provider):
    assert "has expired" in client.get(visit_provider(Client()), follow=True).text
    assert not User.objects.exists()


def test_a_deactivated_person_stays_out(client, provider, trail):
    go_through(Client())
    User.objects.update(is_active=False)
    assert "cannot sign in" in client.get(go_through(client).url).text
    assert trail()[-1] == "user.sign_in_failed"


def test_people_link_their_own_account_from_their_profile(client, provider, reviewer, lead):
    for user in (reviewer, lead):
        client.force_login(user)
        link = re.search(r'href="(/accounts/oidc/\S+)"', client.get("/accounts/profile/").text)[1]
        page = client.get(go_through(client, link).url).text
    assert "already has an account" in page
    go_through(other := Client())
    assert get_user(other) == reviewer


def test_a_link_from_elsewhere_joins_nothing_to_the_account(client, provider, reviewer):
    client.force_login(reviewer)
    go_through(client, "/accounts/oidc/?link=guess&process=connect")
    assert not SocialAccount.objects.filter(user=reviewer)


def test_a_teams_admin_cannot_add_a_password(client, provider, team, team_admin, superuser, trail):
    go_through(client)
    ana = get_user(client)
    actions.accept_invitation(ana, actions.invite(team_admin, ana, team, Role.REVIEWER))
    with pytest.raises(Forbidden, match="single sign-on"):
        actions.set_password(team_admin, ana, PASSWORD)
    unlink = f"/admin/socialaccount/socialaccount/{SocialAccount.objects.get().pk}/delete/"
    for user, status in ((team_admin, 403), (superuser, 302)):
        client.force_login(user)
        assert client.post(unlink, {"post": "yes"}).status_code == status
    assert trail()[-1] == "user.identity_unlinked"


def test_a_broken_provider_is_explained(client, use):
    with serving(lambda request: (200, {}, b"<html>")) as url:
        use(url)
        assert "could not be reached" in client.get("/accounts/oidc/", follow=True).text


def test_without_a_provider_there_is_no_single_sign_on(client):
    for path in ("/accounts/oidc/", "/accounts/oidc/sso/callback/"):
        assert client.get(path).status_code == 404


def test_half_a_configuration_names_what_is_missing(monkeypatch):
    monkeypatch.setenv("REVIEWHUB_OIDC_CLIENT_ID", CLIENT)
    with pytest.raises(ImproperlyConfigured, match="REVIEWHUB_OIDC_ISSUER"):
        _oidc_apps()


def test_entra_id_gives_a_name_and_a_mailbox_but_no_other_account(provider, reviewer, mailoutbox):
    provider.claims = {"sub": "1", "given_name": "Ana", "family_name": "Ruiz"}
    provider.only_in_token = {"preferred_username": "ana.ruiz@corp.example"}
    go_through(client := Client())
    ana = get_user(client)
    assert (ana.username, ana.get_full_name()) == ("ana.ruiz", "Ana Ruiz")
    assert ana.email == "ana.ruiz@corp.example"
    client.post("/accounts/reset/", {"email": ana.email})
    assert mailoutbox == []

    provider.claims = {"sub": "2", "email": reviewer.email}
    provider.only_in_token = {"upn": "reviewer@corp.example"}
    go_through(client)
    assert get_user(client).username == "reviewer-2"


def test_a_missing_address_is_filled_in_unless_it_could_reset_a_password(provider, reviewer, lead):
    del provider.claims["email_verified"]
    User.objects.update(email="")
    User.objects.filter(pk=lead.pk).update(password="!")
    for user in (reviewer, lead):
        provider.claims["sub"] = user.username
        SocialAccount.objects.create(user=user, provider=provider.url, uid=user.username)
        go_through(Client())
    emails = dict(User.objects.values_list("username", "email"))
    assert emails == {"reviewer": "", "lead": "ana@example.com"}


@pytest.mark.parametrize(
    ("setting", "works"),
    [("", True), ("client_secret_basic", True), ("client_secret_post", False)],
)
def test_a_client_registered_for_basic(client, provider, use, monkeypatch, setting, works):
    provider.auth_method = "client_secret_basic"
    monkeypatch.setenv("REVIEWHUB_OIDC_AUTH_METHOD", setting)
    use(provider.url)
    go_through(client)
    assert get_user(client).is_authenticated == works


def test_groups_give_and_take_roles_but_undo_nothing_done_by_hand(
    provider, settings, monkeypatch, team, other_team, team_admin, superuser, trail
):
    def roles_with(*groups):
        provider.only_in_token = {"groups": groups} if groups else {}
        go_through(Client())
        ana = User.objects.get(username="ana")
        return ana, dict(ana.memberships.values_list("team__slug", "role"))

    mapping = "cn=sre,ou=x=default:lead; All staff=default:reviewer; qa=other:auditor; qa=no:lead"
    monkeypatch.setenv("REVIEWHUB_OIDC_GROUPS", mapping)
    settings.REVIEWHUB_OIDC_GROUPS = _oidc_groups()
    ana, roles = roles_with("All staff", "cn=sre,ou=x", "qa", "unmapped")
    assert roles == {"default": "lead", "other": "auditor"}
    assert roles_with("All staff")[1] == {"default": "reviewer"}
    changes = [each.partition(".")[2] for each in trail() if each.startswith("membership")]
    assert changes == ["added", "added", "removed", "changed"]

    actions.remove_member(team_admin, ana, team)
    actions.set_role(superuser, ana, other_team, Role.ADMIN)
    assert roles_with("All staff", "qa")[1] == {"other": "admin"}
    assert roles_with("cn=sre,ou=x")[1] == {"other": "admin"}
    assert roles_with()[1] == {"other": "admin"}
    assert roles_with("All staff")[1] == {"default": "reviewer", "other": "admin"}

    for wrong in ("sre=default", "sre=default:program", "a=x:lead, b=y:lead"):
        monkeypatch.setenv("REVIEWHUB_OIDC_GROUPS", wrong)
        with pytest.raises(ImproperlyConfigured, match="GROUP=TEAM:ROLE"):
            _oidc_groups()


def test_with_single_sign_on_only_no_password_opens_anything(
    client, provider, settings, reviewer, mailoutbox
):
    client.force_login(reviewer)
    settings.REVIEWHUB_SSO_ONLY = True
    assert 'name="password"' not in client.get("/", follow=True).text
    tried = client.post("/accounts/login/", {"username": "reviewer", "password": PASSWORD})
    client.post("/accounts/reset/", {"email": reviewer.email})
    assert (tried.status_code, get_user(client).is_anonymous, mailoutbox) == (403, True, [])
    go_through(client)
    assert get_user(client).username == "ana"


@pytest.mark.parametrize(("mode", "gets_in"), [("required", False), ("passwords", True)])
def test_a_hub_says_whether_the_provider_is_enough(client, provider, settings, mode, gets_in):
    settings.REVIEWHUB_TWO_FACTOR = mode
    asked = go_through(client).url == "/accounts/login/code/"
    assert (get_user(client).is_authenticated, asked) == (gets_in, not gets_in)


def test_an_address_with_capitals_goes_on_following_the_provider(provider):
    for said, kept in [("Ana@Example.com", "Ana@example.com"), ("b@Example.org", "b@example.org")]:
        provider.claims["email"] = said
        go_through(Client())
        assert User.objects.get().email == kept


def test_doctor_counts_no_password_where_passwords_are_off(client, provider, reviewer, settings):
    settings.REVIEWHUB_SSO_ONLY = True
    with pytest.raises(doctor.Doubt, match="no account is linked"):
        doctor.people()
    go_through(client)
    assert doctor.people() == "1 can sign in."
