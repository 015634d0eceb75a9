"""Sign-in settings, which the project's settings pull in."""

from datetime import timedelta
from typing import Any

from django.core.exceptions import ImproperlyConfigured

from reviewhub.core import environment as env

# These go ahead of Django's own apps, so that our audited commands replace theirs.
ACCOUNT_APPS = [
    "reviewhub.accounts",
    "axes",
    "allauth",
    "allauth.account",
    "allauth.socialaccount",
    "allauth.socialaccount.providers.openid_connect",
]
# These go after the authentication and message middleware.
ACCOUNT_MIDDLEWARE = [
    "reviewhub.accounts.middleware.TimeZoneMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "axes.middleware.AxesMiddleware",
]

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "reviewhub.accounts.backends.PeopleBackend",
]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("UserAttributeSimilarity", "MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "/"
LOGOUT_REDIRECT_URL = "login"
PASSWORD_RESET_TIMEOUT = 2 * 60 * 60

# One name from one address, for a while: a colleague's typing never locks an office out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_LOCKOUT_CALLABLE = "reviewhub.accounts.backends.locked_out"
AXES_DISABLE_ACCESS_LOG = True  # the audit trail is the log
AXES_ENABLE_ADMIN = False
AXES_VERBOSE = False


def _oidc_apps() -> list[dict[str, Any]]:
    names = ("REVIEWHUB_OIDC_ISSUER", "REVIEWHUB_OIDC_CLIENT_ID", "REVIEWHUB_OIDC_CLIENT_SECRET")
    issuer, client_id, secret = map(env.text, names)
    if not (issuer or client_id or secret):
        return []
    if not (issuer and client_id):
        raise ImproperlyConfigured(f"Single sign-on needs both {names[0]} and {names[1]}.")
    if not issuer.startswith(("https://", "http://")):
        raise ImproperlyConfigured(f"{names[0]} must be a URL, such as https://id.example.com.")
    return [
        {
            "provider_id": "sso",
            "name": env.text("REVIEWHUB_OIDC_NAME", "single sign-on"),
            "client_id": client_id,
            "secret": secret,
            "settings": {"server_url": issuer.rstrip("/"), "oauth_pkce_enabled": True},
        }
    ]


# allauth speaks the protocol and nothing more: passwords and pages are Django's and ours.
SOCIALACCOUNT_ONLY = True
SOCIALACCOUNT_ADAPTER = "reviewhub.accounts.views.oidc.Adapter"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": _oidc_apps()}}
ACCOUNT_EMAIL_VERIFICATION = "none"
