from typing import Any

from django.conf import settings
from django.contrib.auth import views
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from reviewhub.accounts import actions
from reviewhub.accounts.models import User
from reviewhub.accounts.views.oidc import provider_name
from reviewhub.accounts.views.second_step import continue_sign_in


class SignInForm(AuthenticationForm):
    def get_invalid_login_error(self) -> ValidationError:
        assert self.request
        locked = getattr(self.request, "axes_locked_out", False)
        # Tries made during a lock are not checked, and not recorded: they could flood the trail.
        if not locked or getattr(self.request, "axes_failures_since_start", None):
            name = self.cleaned_data["username"]
            actions.note_failed_sign_in(self.request, name, "password", locked_out=locked)
        if locked:
            minutes = settings.AXES_COOLOFF_TIME.seconds // 60
            return ValidationError(
                f"Too many wrong passwords. Wait {minutes} minutes, or reset your password."
            )
        return ValidationError("That name and password do not match. Both are case-sensitive.")


class SignIn(views.LoginView):
    template_name = "accounts/sign_in.html"
    form_class = SignInForm

    def get_context_data(self, **kwargs: Any) -> dict[str, Any]:
        sso_only = settings.REVIEWHUB_SSO_ONLY
        return super().get_context_data(provider=provider_name(), sso_only=sso_only, **kwargs)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if settings.REVIEWHUB_SSO_ONLY:
            return self.render_to_response(self.get_context_data(form=None), status=403)
        return super().post(request, *args, **kwargs)

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        return continue_sign_in(self.request, form.get_user(), "password", self.get_success_url())


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    if isinstance(request.user, User):
        actions.sign_out(request.user, request)
    return redirect("login")


def admin_sign_in(request: HttpRequest) -> HttpResponse:
    """Stands in for the admin site's own form, so that there is one way in."""
    if not request.user.is_authenticated:
        return views.redirect_to_login(request.GET.get("next") or reverse("admin:index"))
    if not request.user.is_staff:
        raise PermissionDenied("The admin site needs the admin role in a team.")
    return redirect("admin:index")
