"""The forms that set up an authenticator app, and that ask for one of its codes."""

from typing import Any

from allauth.mfa.adapter import get_adapter
from allauth.mfa.totp.internal.auth import generate_totp_secret
from django import forms
from django.http import HttpRequest
from django.utils.safestring import SafeString, mark_safe

from reviewhub.accounts import actions, second_factor
from reviewhub.accounts.models import User
from reviewhub.audit.trail import action
from reviewhub.refusals import TooMany

_CODE_BOX = forms.TextInput({"autocomplete": "one-time-code", "inputmode": "numeric"})


class _UserForm(forms.Form):
    def __init__(self, request: HttpRequest, user: User) -> None:
        super().__init__(request.POST if request.method == "POST" else None, label_suffix="")
        self.request, self.user = request, user


class CodeForm(_UserForm):
    """Validating it uses the code up. `factor` then says which kind it was."""

    code = forms.CharField(
        max_length=40,
        widget=_CODE_BOX,
        help_text="From your authenticator app, or one of your recovery codes.",
    )
    factor = ""

    def clean_code(self) -> None:
        try:
            with action():
                self.factor = second_factor.spend(self.user, self.cleaned_data["code"])
                if not self.factor:
                    actions.note_failed_sign_in(self.request, self.user.username, "second factor")
        except TooMany as refusal:
            raise forms.ValidationError(refusal.message) from None
        if not self.factor:
            raise forms.ValidationError("That code is wrong, or has been used. Try the next one.")


class SetUpForm(_UserForm):
    # It travels in the form, so that nothing is stored until the app has shown that it works.
    secret = forms.RegexField(r"^[A-Z2-7]{32}$", widget=forms.HiddenInput)
    code = forms.CharField(max_length=40, widget=_CODE_BOX, label="Code from the app")
    password = forms.CharField(
        label="Your password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "current-password"}),
    )

    def __init__(self, request: HttpRequest, user: User, *, ask_password: bool) -> None:
        super().__init__(request, user)
        if not ask_password:
            del self.fields["password"]
        self.initial["secret"] = generate_totp_secret()

    def clean_password(self) -> None:
        if not self.user.check_password(self.cleaned_data["password"]):
            raise forms.ValidationError("That is not your password.")

    def clean(self) -> None:
        given: dict[str, Any] = self.cleaned_data
        if "secret" not in given:
            raise forms.ValidationError("This form is damaged. Open the page again.")
        if "code" in given and not second_factor.matches(given["secret"], given["code"]):
            self.add_error("code", "That code is wrong. Check that your device's clock is right.")

    @property
    def key(self) -> str:
        """The same after a mistyped code, so that the app need not be set up again."""
        return str(getattr(self, "cleaned_data", {}).get("secret") or self.initial["secret"])

    @property
    def app_link(self) -> str:
        return str(get_adapter().build_totp_url(self.user, self.key))

    @property
    def qr_code(self) -> SafeString:
        """Inline SVG, because the content policy refuses a picture in a data: address."""
        svg = get_adapter().build_totp_svg(self.app_link)
        return mark_safe(svg[svg.index("<svg") :])
