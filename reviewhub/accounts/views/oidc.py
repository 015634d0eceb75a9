"""Single sign-on. allauth speaks OpenID Connect; who gets which account is settled here."""

import logging
from typing import Any
from urllib.parse import urlencode

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter, get_adapter
from allauth.socialaccount.models import SocialAccount, SocialLogin
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.conf import settings
from django.contrib import messages
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET

from reviewhub.accounts import actions
from reviewhub.accounts.claims import Claims
from reviewhub.accounts.models import User
from reviewhub.accounts.oidc_client import Exchange
from reviewhub.accounts.views.second_step import continue_sign_in
from reviewhub.refusals import Forbidden, Refusal

log = logging.getLogger(__name__)

# What a provider that is down, or that answers with something other than the protocol, raises.
PROVIDER_FAULTS = (OSError, KeyError, ValueError)


def _app() -> dict[str, Any]:
    apps: Any = settings.SOCIALACCOUNT_PROVIDERS["openid_connect"]["APPS"]
    return apps[0] if apps else {}


def provider_name() -> str:
    """Empty when single sign-on is not set up."""
    return _app().get("name", "")


def issuer() -> str:
    return _app()["settings"]["server_url"][:200]


def link_key(request: HttpRequest) -> str:
    """Shows that a request to link an identity came from this session's own profile page.

    A form would be the usual proof, but the content policy stops forms from leaving the site.
    """
    return salted_hmac("link-identity", request.session.session_key or "").hexdigest()


@require_GET
@never_cache
def start(request: HttpRequest) -> HttpResponse:
    if not provider_name():
        raise Http404
    target = request.GET.get("next", "")
    if not url_has_allowed_host_and_scheme(target, request.get_host(), request.is_secure()):
        target = settings.LOGIN_REDIRECT_URL
    linking = request.user.is_authenticated and constant_time_compare(
        request.GET.get("link", ""), link_key(request)
    )
    provider = get_adapter().get_provider(request, _app()["provider_id"])
    try:
        # Empty auth_params, or allauth would take them from the address.
        return provider.redirect(
            request, "login", target, request.user.pk if linking else None, auth_params={}
        )
    except PROVIDER_FAULTS as fault:
        log.warning("The identity provider could not be used: %r", fault)
        return _back(request, "The identity provider could not be reached.", target)


@require_GET
@never_cache
def callback(request: HttpRequest, provider_id: str) -> HttpResponse:
    if provider_id != _app().get("provider_id"):
        raise Http404
    try:
        return OAuth2CallbackView.adapter_view(Exchange(request, provider_id))(request)
    except PROVIDER_FAULTS as fault:
        log.warning("The identity provider's answer could not be read: %r", fault)
        return _back(request, "The identity provider's answer could not be read.")


class Adapter(DefaultSocialAccountAdapter):
    """Ends each attempt itself, so that allauth's sign-up and its pages are never reached."""

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        try:
            response = _finish(request, sociallogin)
        except Refusal as refusal:
            response = _back(request, refusal.message)
        raise ImmediateHttpResponse(response)

    def on_authentication_error(self, request: HttpRequest, provider: Any, **why: Any) -> None:
        state = why["extra_context"].get("state")
        if state is None:
            raise ImmediateHttpResponse(_back(request, "That sign-in has expired. Try again."))
        log.warning("Single sign-on failed: %r", why["exception"] or request.GET.get("error"))
        actions.note_failed_sign_in(request, "", "oidc")
        message = "The identity provider did not sign you in."
        raise ImmediateHttpResponse(_back(request, message, state.get("next")))


def _finish(request: HttpRequest, login: SocialLogin) -> HttpResponse:
    # A subject is unique only within its issuer: a hub that changes provider must not mix them.
    key = {"provider": issuer(), "uid": login.account.uid}
    identity = SocialAccount.objects.filter(**key).first() or SocialAccount(**key)
    if linking := login.state.get("data"):
        if not isinstance(request.user, User) or request.user.pk != linking:
            raise Forbidden("You were signed out before the identity was linked.")
        actions.link_identity(request.user, identity)
        messages.success(request, f"You can now sign in with {provider_name()}.")
        return redirect("profile")
    said = login.account.extra_data
    claims = Claims(said.get("id_token", {}) | said["userinfo"])
    if not identity.pk:
        actions.admit_identity(identity, claims.username, claims.email, **claims.full_name)
    user = identity.user
    if not user.is_active:
        actions.note_failed_sign_in(request, user.username, "oidc")
        raise Forbidden("This account cannot sign in. Ask an admin.")
    actions.follow_provider(identity, claims)
    return continue_sign_in(request, user, "oidc", login.state["next"])


def _back(request: HttpRequest, message: str, target: str | None = None) -> HttpResponse:
    messages.error(request, message)
    if request.user.is_authenticated:
        return redirect("profile")
    return redirect(reverse("login") + (f"?{urlencode({'next': target})}" if target else ""))
