"""The page where people set up two-factor sign-in, renew their recovery codes, or turn it off."""

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from reviewhub.accounts import actions, second_factor
from reviewhub.accounts.admin_base import signed_in_user
from reviewhub.accounts.code_forms import CodeForm, SetUpForm
from reviewhub.accounts.models import User
from reviewhub.refusals import Conflict

_PAGE = "accounts/two_factor.html"


@login_required
@never_cache
def two_factor(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    try:
        return (_change if second_factor.is_set_up(user) else _set_up)(request, user)
    except Conflict as refusal:
        messages.warning(request, refusal.message)
        return redirect("two-factor")


def _set_up(request: HttpRequest, user: User) -> HttpResponse:
    # Or whoever found this browser open could lock its owner out.
    ask_password = user.has_usable_password() and not settings.REVIEWHUB_SSO_ONLY
    form = SetUpForm(request, user, ask_password=ask_password)
    if not form.is_valid():
        return render(request, _PAGE, {"form": form})
    codes = actions.add_second_factor(user, form.key, form.cleaned_data["code"])
    update_session_auth_hash(request, user)
    return render(request, _PAGE, {"codes": codes})


def _change(request: HttpRequest, user: User) -> HttpResponse:
    form, wanted = CodeForm(request, user), request.POST.get("do")
    if form.is_bound and wanted not in ("codes", "remove"):  # the set-up form, sent again
        return redirect("two-factor")
    required = settings.REVIEWHUB_TWO_FACTOR != "optional"
    if not form.is_valid():
        left = len(second_factor.unused_recovery_codes(user))
        context = {"form": form, "is_on": True, "left": left, "required": required}
        return render(request, _PAGE, context)
    if wanted == "codes":
        return render(request, _PAGE, {"codes": actions.replace_recovery_codes(user)})
    actions.remove_second_factor(user)
    if required:
        actions.sign_out(user, request)
        messages.info(request, "Sign in again to set up your new device.")
        return redirect("login")
    update_session_auth_hash(request, user)
    messages.success(request, "Two-factor sign-in is off.")
    return redirect("two-factor")
