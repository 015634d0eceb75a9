"""Django settings, all drawn from the environment. docs/admins/settings.md lists the variables."""

import os
from typing import Any

import django_stubs_ext

from reviewhub.accounts.settings import *  # noqa: F403
from reviewhub.accounts.settings import ACCOUNT_APPS, ACCOUNT_MIDDLEWARE
from reviewhub.core import environment as env
from reviewhub.runtime.models.interface import DEFAULT_MODEL

django_stubs_ext.monkeypatch()  # lets annotations such as ModelAdmin[Team] be evaluated

_url = env.public_url()

REVIEWHUB_HOME = env.home()
REVIEWHUB_AGENTS = env.agents_folder()
env.check_effects_file()
REVIEWHUB_MODEL = env.text("REVIEWHUB_MODEL", DEFAULT_MODEL)
REVIEWHUB_DEMO = env.flag("REVIEWHUB_DEMO")
REVIEWHUB_URL = _url.geturl()
REVIEWHUB_METRICS_TOKEN = env.text("REVIEWHUB_METRICS_TOKEN")
REVIEWHUB_SOCKETS_PER_USER = env.number("REVIEWHUB_SOCKETS_PER_USER", 50)
REVIEWHUB_THREADS_PER_MINUTE = env.number("REVIEWHUB_THREADS_PER_MINUTE", 6000)
REVIEWHUB_IMPORT_SECONDS = env.number("REVIEWHUB_IMPORT_SECONDS", 10)
REVIEWHUB_HUNG_BODIES = env.number("REVIEWHUB_HUNG_BODIES", 1024, minimum=2)
REVIEWHUB_ANCHOR_MINUTES = env.number("REVIEWHUB_ANCHOR_MINUTES", 60)
REVIEWHUB_SLACK = env.slack_app()
# By name, since they are in a layer above the runner and slow to import.
HOSTED_GRAPH_FINDER = "reviewhub.integrations.langgraph.finding.Finder"
HOSTED_GRAPH_ENGINE = "reviewhub.integrations.langgraph.engine.LangGraph"

SECRET_KEY = env.secret_key(REVIEWHUB_HOME)
REVIEWHUB_ENCRYPTION_KEY, REVIEWHUB_OLD_ENCRYPTION_KEY = env.encryption_keys()
DEBUG = env.flag("REVIEWHUB_DEBUG")

DATABASES = {"default": env.database(env.text("DATABASE_URL"), REVIEWHUB_HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

INSTALLED_APPS = [
    "reviewhub.core.encryption",
    "reviewhub.audit",
    "reviewhub.files",
    "reviewhub.threads",
    "reviewhub.approvals",
    "reviewhub.runner",
    "reviewhub.insights",
    "reviewhub.notifications",
    "reviewhub.integrations",
    "reviewhub.integrations.langgraph",
    "reviewhub.integrations.outside",
    "reviewhub.integrations.aap",
    "reviewhub.integrations.toolboxes",
    "reviewhub.demo",
    "reviewhub.operations",
    "reviewhub.rulebook",
    "reviewhub.erasure",
    "reviewhub.dashboard",
    "reviewhub.api",
    *ACCOUNT_APPS,
    "django.contrib.admin.apps.SimpleAdminConfig",  # urls.py finds the pages, sparing commands
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "csp",
    "django_htmx",  # for its copy of htmx
    "servestatic",
]
if "postgres" in DATABASES["default"]["ENGINE"]:
    INSTALLED_APPS.append("procrastinate.contrib.django")  # its migrations fail on SQLite

MIDDLEWARE = [
    "reviewhub.operations.middleware.ProbeMiddleware",
    "reviewhub.integrations.routing.AapMiddleware",
    "django.middleware.security.SecurityMiddleware",
    "servestatic.middleware.ServeStaticMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    *ACCOUNT_MIDDLEWARE,
]

ROOT_URLCONF = "reviewhub.urls"
ASGI_APPLICATION = "reviewhub.asgi.application"

TEMPLATES: list[dict[str, Any]] = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [env.ASSETS / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [env.ASSETS / "static"]
SERVESTATIC_USE_FINDERS = True  # served from where they lie: there is no collectstatic step
SERVESTATIC_MIMETYPES = {".webmanifest": "application/manifest+json"}

TIME_ZONE = "UTC"
USE_I18N = False

ALLOWED_HOSTS = [
    f"[{_url.hostname}]" if ":" in str(_url.hostname) else str(_url.hostname),
    *env.words("REVIEWHUB_ALLOWED_HOSTS"),
    "localhost",
    "127.0.0.1",
    "[::1]",
]
CSRF_TRUSTED_ORIGINS = [REVIEWHUB_URL]
# Cookies ignore ports, so Django's usual names would clash with any other site on localhost.
SESSION_COOKIE_NAME = "reviewhub_session"
if _url.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = True
    SECURE_SSL_HOST = _url.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = True
    SECURE_HSTS_PRELOAD = True
    SESSION_COOKIE_SECURE = True
    CSRF_COOKIE_SECURE = True

CONTENT_SECURITY_POLICY: dict[str, Any] = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
        "object-src": ["'none'"],
    }
}

DATA_UPLOAD_MAX_MEMORY_SIZE = env.number("REVIEWHUB_MAX_BODY_MB", 16) * 1024 * 1024

DEFAULT_FROM_EMAIL = env.text("REVIEWHUB_MAIL_FROM", "ReviewHub <reviewhub@localhost>")
EMAIL_BACKEND = "django.core.mail.backends.filebased.EmailBackend"
EMAIL_FILE_PATH = REVIEWHUB_HOME / "mail"
EMAIL_TIMEOUT = 20
globals().update(env.mail_server())

_log_format = env.choice("REVIEWHUB_LOG_FORMAT", "auto", "json", "text")
_log_level = env.choice("REVIEWHUB_LOG_LEVEL", "info", "debug", "warning", "error")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "line": {
            "()": "reviewhub.core.logs.Formatter",
            "as_json": _log_format == "json" or (_log_format == "auto" and not os.isatty(2)),
        }
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "line"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        "reviewhub": {"level": _log_level.upper()},
        "daphne.server": {"level": "INFO"},
        "django": {"handlers": [], "level": "WARNING"},
        "procrastinate": {"level": "WARNING"},  # a runner lowers the root's, for tools' lines
        "psycopg.pool": {"level": "ERROR"},  # the caller that waits reports the outage
        "django.request": {"level": "ERROR"},  # a 4xx response is no cause for a warning
    },
}
