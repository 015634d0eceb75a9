"""Changing a password, and resetting one by email."""

from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.contrib import messages
from django.contrib.auth import forms, update_session_auth_hash, views
from django.core.cache import cache
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from reviewhub.accounts import actions
from reviewhub.accounts.models import User

SECONDS_BETWEEN_RESET_MAILS = 300
PASSWORD_HELP = "At least 8 characters. Not a common password, all digits or like your name."


class NeedsPasswords:
    """A page that a hub with only single sign-on does not have."""

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        if settings.REVIEWHUB_SSO_ONLY:
            messages.info(request, "This hub has no passwords. It uses single sign-on only.")
            return redirect("profile" if request.user.is_authenticated else "login")
        return super().dispatch(request, *args, **kwargs)  # type: ignore[misc]


class BriefHelp:
    """One line of help in place of Django's two lists."""

    def get_form(self, form_class: Any = None) -> Any:
        form = super().get_form(form_class)  # type: ignore[misc]
        form.label_suffix = ""
        form.fields["new_password1"].help_text = PASSWORD_HELP
        form.fields["new_password2"].help_text = ""
        form.fields["new_password2"].label = "New password again"
        return form


class ChangePassword(NeedsPasswords, BriefHelp, views.PasswordChangeView):
    template_name = "accounts/password_change.html"

    def form_valid(self, form: Any) -> HttpResponse:
        actions.set_password(form.user, form.user, form.cleaned_data["new_password1"])
        update_session_auth_hash(self.request, form.user)
        messages.success(self.request, "Password changed. Your other sessions are signed out.")
        return redirect("profile")


class ResetForm(forms.PasswordResetForm):
    request: HttpRequest

    def get_users(self, email: str) -> Iterator[User]:
        for user in super().get_users(email):
            # Anyone may ask, so nobody's mailbox is written to more than now and then.
            if cache.add(f"reset-mail:{user.pk}", True, SECONDS_BETWEEN_RESET_MAILS):
                actions.note_reset_request(self.request, user)
                yield user


class AskForReset(NeedsPasswords, views.PasswordResetView):
    template_name = "accounts/password_reset.html"
    form_class = ResetForm

    def form_valid(self, form: Any) -> HttpResponse:
        hub = urlsplit(settings.REVIEWHUB_URL)
        form.request = self.request
        form.save(
            domain_override=hub.netloc,
            use_https=hub.scheme == "https",
            subject_template_name="accounts/reset_subject.txt",
            email_template_name="accounts/reset_mail.txt",
        )
        messages.info(self.request, "If an account has that address, a link is on its way.")
        return redirect("login")


class Reset(NeedsPasswords, BriefHelp, views.PasswordResetConfirmView):
    template_name = "accounts/password_reset_confirm.html"

    def form_valid(self, form: Any) -> HttpResponse:
        actions.set_password(form.user, form.user, form.cleaned_data["new_password1"], reset=True)
        del self.request.session[views.INTERNAL_RESET_SESSION_TOKEN]
        messages.success(self.request, "Password changed. Sign in with the new one.")
        return redirect("login")
