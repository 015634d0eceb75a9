"""What follows a right password or the provider's word: a code if one is needed, then a session.

Nobody is signed in until the code is given, so no page, admin view or socket has to check for it.
"""

import time
from dataclasses import asdict, dataclass

from django.contrib import messages
from django.contrib.auth.views import redirect_to_login
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache

from reviewhub.accounts import actions, second_factor
from reviewhub.accounts.code_forms import CodeForm, SetUpForm
from reviewhub.accounts.models import User
from reviewhub.refusals import Conflict

_SESSION_KEY = "awaiting_code"
_SECONDS_TO_FINISH = 15 * 60  # long enough to install an app


@dataclass(frozen=True)
class _FirstStep:
    user: int
    auth_hash: str  # whatever would end a session, such as a new password, also ends this
    method: str
    target: str
    at: float

    def account(self) -> User | None:
        user = User.objects.filter(pk=self.user, is_active=True).first()
        in_time = time.time() < self.at + _SECONDS_TO_FINISH
        return user if user and in_time and user.get_session_auth_hash() == self.auth_hash else None


def continue_sign_in(request: HttpRequest, user: User, method: str, target: str) -> HttpResponse:
    if not second_factor.is_needed(user, method):
        return HttpResponseRedirect(_open_session(request, user, method, target))
    request.session.cycle_key()
    first = _FirstStep(user.pk, user.get_session_auth_hash(), method, target, time.time())
    request.session[_SESSION_KEY] = asdict(first)
    return redirect("login-code")


@never_cache
def ask_for_code(request: HttpRequest) -> HttpResponse:
    if _SESSION_KEY not in request.session:
        return redirect("two-factor" if request.user.is_authenticated else "login")
    first = _FirstStep(**request.session[_SESSION_KEY])
    user = first.account()
    if user is None:
        messages.error(request, "That sign-in has expired. Try again.")
        return redirect_to_login(first.target)
    if not second_factor.is_set_up(user):
        return _set_up(request, user, first)
    form = CodeForm(request, user)
    if not form.is_valid():
        form.fields["code"].widget.attrs["autofocus"] = True
        return render(request, "accounts/sign_in_code.html", {"form": form})
    target = _open_session(request, user, first.method, first.target, form.factor)
    if form.factor == second_factor.RECOVERY:
        left = len(second_factor.unused_recovery_codes(user))
        messages.warning(request, f"Recovery codes left: {left}. Make new ones under Two-factor.")
    return HttpResponseRedirect(target)


def _set_up(request: HttpRequest, user: User, first: _FirstStep) -> HttpResponse:
    form = SetUpForm(request, user, ask_password=False)
    if not form.is_valid():
        return render(request, "accounts/sign_in_set_up.html", {"form": form})
    try:
        codes = actions.add_second_factor(user, form.key, form.cleaned_data["code"])
    except Conflict:  # another browser was quicker
        return redirect("login-code")
    target = _open_session(request, user, first.method, first.target, str(second_factor.APP))
    return render(request, "accounts/sign_in_set_up.html", {"codes": codes, "target": target})


def _open_session(
    request: HttpRequest, user: User, method: str, target: str, factor: str = ""
) -> str:
    """Returns where to go."""
    request.session.pop(_SESSION_KEY, None)
    actions.sign_in(user, request, method, factor)
    if not (user.is_superuser or user.memberships.exists()):
        return reverse("profile")  # it tells someone in no team what to do
    if user.invitations.exists():
        messages.info(request, "You are invited to another team. Answer under Profile.")
    return target
