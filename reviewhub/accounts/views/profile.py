"""The pages where people look after their own account."""

from datetime import timedelta
from typing import cast

from allauth.socialaccount.models import SocialAccount
from django import forms
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.template.defaultfilters import pluralize
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from reviewhub.accounts import actions
from reviewhub.accounts.admin_base import signed_in_user
from reviewhub.accounts.away_field import AwayField
from reviewhub.accounts.models import TokenScope, User
from reviewhub.accounts.tokens import submission_of
from reviewhub.accounts.views import oidc
from reviewhub.accounts.zones import zone_names
from reviewhub.refusals import Conflict, Refusal


def _zone_choices() -> list[tuple[str, str]]:
    named = [(name, name.replace("_", " ")) for name in sorted(zone_names())]
    return [("", "The same as my browser"), *named]


class ProfileForm(forms.Form):
    email = forms.EmailField(
        required=False, max_length=254, help_text="For notifications and password resets."
    )
    timezone = forms.ChoiceField(
        label="Time zone",
        required=False,
        choices=_zone_choices,
        help_text="Every time on these pages is shown in this zone.",
    )
    away_until = AwayField()

    def __init__(self, data: QueryDict | None, user: User) -> None:
        super().__init__(data, label_suffix="")
        away = cast(AwayField, self.fields["away_until"]).start_from(user)
        self.initial = {"email": user.email, "timezone": user.timezone, "away_until": away}


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it, so that you know later.")
    scope = forms.TypedChoiceField(
        choices=TokenScope.choices,
        required=False,
        empty_value=TokenScope.FULL,
        help_text="A token that only reads cannot decide, start or change anything.",
    )
    days = forms.TypedChoiceField(label="Expires", coerce=int)

    def __init__(self, data: QueryDict | None = None) -> None:
        super().__init__(data, label_suffix="")
        longest = settings.REVIEWHUB_TOKEN_MAX_DAYS
        offered = [days for days in (7, 30, 90) if not longest or days < longest] + [longest]
        cast(forms.ChoiceField, self.fields["days"]).choices = [
            (days, f"In {days} day{pluralize(days)}" if days else "Never") for days in offered
        ]
        self.initial["days"] = min(90, longest or 90)


@login_required
@never_cache
def profile(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    form = ProfileForm(request.POST if request.method == "POST" else None, user)
    if form.is_valid():
        given = form.cleaned_data
        actions.set_away(user, user, given["away_until"])
        actions.update_profile(user, user, email=given["email"], timezone=given["timezone"])
        messages.success(request, "Saved.")
        return redirect("profile")
    provider = oidc.provider_name()
    identities = SocialAccount.objects.filter(user=user)
    context = {
        "form": form,
        "memberships": user.memberships.select_related("team").order_by("team__slug"),
        "invitations": user.invitations.select_related("team", "invited_by"),
        "programs": user.programs.filter(is_active=True),
        "provider": provider,
        "linked": provider and identities.filter(provider=oidc.issuer()).exists(),
        "link_key": oidc.link_key(request),
    }
    return render(request, "accounts/profile.html", context)


@login_required
@require_POST
def answer_invitation(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in_user(request)
    invitation = get_object_or_404(user.invitations, pk=pk)
    try:
        if request.POST.get("do") == "accept":
            actions.accept_invitation(user, invitation)
            messages.success(request, f"You have joined {invitation.team}.")
        else:
            actions.decline_invitation(user, invitation)
            messages.success(request, "Declined.")
    except Refusal as refusal:
        messages.error(request, refusal.message)
    return redirect("profile")


@login_required
@never_cache
def tokens(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    form = TokenForm(request.POST if request.method == "POST" else None)
    issued = None
    if form.is_valid():
        days = form.cleaned_data["days"]
        expires_at = timezone.now() + timedelta(days=days) if days else None
        name, scope = form.cleaned_data["name"], form.cleaned_data["scope"]
        try:
            # No redirect: that would mean keeping the token somewhere until the next page.
            issued = actions.issue_token(
                user,
                user,
                name,
                scope=scope,
                expires_at=expires_at,
                submission=submission_of(request),
            )
        except Conflict as refusal:
            messages.warning(request, refusal.message)
            return redirect("tokens")
        form = TokenForm()
    context = {"form": form, "issued": issued, "tokens": user.tokens.filter(revoked_at=None)}
    return render(request, "accounts/tokens.html", context)


@login_required
@require_POST
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    user = signed_in_user(request)
    token = get_object_or_404(user.tokens, pk=pk)
    actions.revoke_token(user, token)
    messages.success(request, f"Revoked {token.name}.")
    return redirect("tokens")
