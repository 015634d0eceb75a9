"""Sign-in settings, which the project's settings pull in."""

import re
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
    "allauth.mfa",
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


def _limit(name: str, most: int) -> int:
    """0 if it is not set."""
    value = env.number(name, 1) if env.text(name) else 0
    if value > most:
        raise ImproperlyConfigured(f"{name} may be at most {most}.")
    return value


REVIEWHUB_TWO_FACTOR = env.choice("REVIEWHUB_TWO_FACTOR", "optional", "required", "passwords")
REVIEWHUB_SSO_ONLY = env.flag("REVIEWHUB_SSO_ONLY")
REVIEWHUB_SESSION_HOURS = _limit("REVIEWHUB_SESSION_HOURS", 24 * 366)
REVIEWHUB_TOKEN_MAX_DAYS = _limit("REVIEWHUB_TOKEN_MAX_DAYS", 36500)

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
    if not (issuer or client_id or secret or env.flag("REVIEWHUB_SSO_ONLY")):
        return []
    if not (issuer and client_id):
        raise ImproperlyConfigured(f"Single sign-on needs both {names[0]} and {names[1]}.")
    if not issuer.startswith(("https://", "http://")):
        raise ImproperlyConfigured(f"{names[0]} must be a URL, such as https://id.example.com.")
    methods = ("auto", "client_secret_basic", "client_secret_post")
    method = env.choice("REVIEWHUB_OIDC_AUTH_METHOD", *methods)
    return [
        {
            "provider_id": "sso",
            "name": env.text("REVIEWHUB_OIDC_NAME", "single sign-on"),
            "client_id": client_id,
            "secret": secret,
            "settings": {
                "server_url": issuer.rstrip("/"),
                "oauth_pkce_enabled": True,
                "scope": ["openid", "profile", "email", *env.words("REVIEWHUB_OIDC_SCOPES")],
                "token_auth_method": None if method == "auto" else method,
            },
        }
    ]


def _oidc_groups() -> list[tuple[str, str, str]]:
    """Each is a group at the provider, a team's slug, and the role that the group has in it."""
    # Semicolons, because a directory's group can be named `cn=sre,ou=groups`.
    entries = map(str.strip, re.split(r"[;\n]", env.text("REVIEWHUB_OIDC_GROUPS")))
    mapped = []
    for entry in filter(None, entries):
        found = re.fullmatch(r"(.+?) *= *([-\w]+):(auditor|reviewer|lead|admin)", entry)
        if not found or re.search(r"=[-\w]+:\w", found[1]):
            raise ImproperlyConfigured(
                "REVIEWHUB_OIDC_GROUPS takes GROUP=TEAM:ROLE, with semicolons between several, "
                f"where ROLE is auditor, reviewer, lead or admin. It cannot read {entry!r}."
            )
        mapped.append((found[1], found[2], found[3]))
    return mapped


REVIEWHUB_OIDC_GROUPS = _oidc_groups()
REVIEWHUB_OIDC_GROUPS_CLAIM = env.text("REVIEWHUB_OIDC_GROUPS_CLAIM", "groups")


# allauth speaks OpenID Connect and works out codes. Passwords and pages are Django's and ours.
MFA_ADAPTER = "reviewhub.accounts.second_factor.Adapter"
MFA_TOTP_TOLERANCE = 1  # the code before and the one after count too, for clocks and slow typing
SOCIALACCOUNT_ADAPTER = "reviewhub.accounts.views.oidc.Adapter"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": _oidc_apps()}}
ACCOUNT_EMAIL_VERIFICATION = "none"
