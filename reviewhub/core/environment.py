"""Turns environment variables into settings, and names the variable when one is wrong."""

import os
import re
import secrets
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

import dj_database_url
import platformdirs
from django.core.exceptions import ImproperlyConfigured

from reviewhub.refusals import Invalid
from reviewhub.runtime.gate.effects import tables

PACKAGE = Path(__file__).resolve().parent.parent
# The wheel carries templates, static files and agents inside the package; a checkout, beside it.
INSTALLED = not (PACKAGE.parent / "manage.py").exists() or (PACKAGE / "templates").is_dir()
ASSETS = PACKAGE if INSTALLED else PACKAGE.parent
SQLITE_FILE = "reviewhub.sqlite3"
KEY_FILE = "secret_key"
SHORTEST_ENCRYPTION_KEY = 16


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def words(name: str) -> list[str]:
    return text(name).replace(",", " ").split()


def choice(name: str, *options: str) -> str:
    """One of `options`, the first by default."""
    value = text(name, options[0]).lower()
    if value not in options:
        raise ImproperlyConfigured(f"{name} must be one of {', '.join(options)}, not {value!r}.")
    return value


def flag(name: str) -> bool:
    return choice(name, "0", "1", "false", "true", "no", "yes") in ("1", "true", "yes")


def number(name: str, default: int, minimum: int = 1) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) < minimum:
        raise ImproperlyConfigured(f"{name} must be a whole number from {minimum}, not {value!r}.")
    return int(value)


def path(name: str, default: Path) -> Path:
    return Path(text(name) or default).expanduser().resolve()


def agents_folder() -> Path:
    """REVIEWHUB_AGENTS is a folder, or else the dotted name of a package."""
    folder = path("REVIEWHUB_AGENTS", ASSETS / "agents")
    if folder.name == "langgraph.json":
        return folder.parent
    top, *inside = names = text("REVIEWHUB_AGENTS").split(".")
    if folder.exists() or not inside or not all(name.isidentifier() for name in names):
        return folder
    # Only the top name is looked up. More would import the package before the settings exist.
    spec = None if Path(top).is_dir() else find_spec(top)
    places = (spec.submodule_search_locations if spec else None) or [top]
    return Path(next(iter(places)), *inside).resolve()


def check_effects_file() -> None:
    """The gate reads it for itself. A mistake must stop the process now, and not fail each call."""
    try:
        if text(tables.VARIABLE):
            tables.in_force()
    except Invalid as refusal:
        raise ImproperlyConfigured(refusal.message) from None


def home() -> Path:
    """The data folder, made if need be so that only its owner can enter."""
    default = platformdirs.user_data_path("reviewhub") if INSTALLED else ASSETS / "data"
    folder = path("REVIEWHUB_HOME", default)
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise ImproperlyConfigured(
            f"The data folder {folder} cannot be made ({error.strerror}). Set REVIEWHUB_HOME."
        ) from None
    return folder


def secret_key(folder: Path) -> str:
    return kept_key("REVIEWHUB_SECRET_KEY", folder / KEY_FILE)


def kept_key(variable: str, file: Path) -> str:
    """The variable's value, or else a random key that is made once and kept in the file."""
    if given := text(variable):
        return given
    try:
        if not file.exists():
            _write_once(file, secrets.token_urlsafe(48))
        key = file.read_text().strip()
    except OSError as error:
        raise ImproperlyConfigured(
            f"The secret key in {file} cannot be made or read ({error.strerror})."
        ) from None
    if not key:
        raise ImproperlyConfigured(f"{file} is empty. Delete it to have a new key made.")
    return key


def replace_secret_key(folder: Path, key: str) -> None:
    (folder / KEY_FILE).unlink(missing_ok=True)
    _write_once(folder / KEY_FILE, key)


def encryption_keys() -> tuple[str, str]:
    """The key, and the one that it replaces. Either may be empty. No message repeats them."""
    key, old = text("REVIEWHUB_ENCRYPTION_KEY"), text("REVIEWHUB_OLD_ENCRYPTION_KEY")
    if old and not key:
        raise ImproperlyConfigured(
            "REVIEWHUB_OLD_ENCRYPTION_KEY is set, so REVIEWHUB_ENCRYPTION_KEY must be the new key."
        )
    if 0 < len(key) < SHORTEST_ENCRYPTION_KEY:
        raise ImproperlyConfigured(
            f"REVIEWHUB_ENCRYPTION_KEY must be at least {SHORTEST_ENCRYPTION_KEY} characters of "
            "random text. `openssl rand -base64 32` makes one."
        )
    return key, old


def _write_once(file: Path, content: str) -> None:
    # A link appears whole or not at all, so processes that start together agree on one key.
    with tempfile.NamedTemporaryFile("w", dir=file.parent) as draft:
        draft.write(content + "\n")
        draft.flush()
        os.fsync(draft.fileno())
        try:
            os.link(draft.name, file)
        except FileExistsError:
            return


def public_url() -> SplitResult:
    """Where people reach the hub, as a browser would write that origin."""
    value = text("REVIEWHUB_URL", "http://127.0.0.1:8000").rstrip("/")
    try:
        url = urlsplit(value.lower())
        if url.port == {"http": 80, "https": 443}[url.scheme]:
            url = url._replace(netloc=url.netloc.rpartition(":")[0])
        if url.hostname and not (url.path or url.query or url.fragment or url.username):
            return url
    except (KeyError, ValueError):
        pass
    raise ImproperlyConfigured(
        f"REVIEWHUB_URL must be like https://review.example.com, with no path, not {value!r}."
    )


def database(url: str, folder: Path) -> dict[str, Any]:
    """The database that `url` names, or with none the SQLite file in the data folder."""
    if not url:
        return _sqlite(folder / SQLITE_FILE)
    try:
        parsed = dict(dj_database_url.parse(url))
    except ValueError:
        parsed = {}
    if parsed.get("ENGINE") == "django.db.backends.postgresql":
        return _postgres(parsed)
    if parsed.get("ENGINE") == "django.db.backends.sqlite3" and parsed["NAME"] != ":memory:":
        return _sqlite(Path(str(parsed["NAME"])).resolve())
    # The value is not repeated: it may hold a password.
    raise ImproperlyConfigured(
        "DATABASE_URL must be like postgres://user:password@host:5432/name, with special "
        "characters percent-encoded. Leave it unset for SQLite."
    )


def retired(file: Path) -> Path:
    """What a SQLite file is renamed to once its hub has moved to PostgreSQL."""
    return file.with_name(f"{file.name}.moved")


def _sqlite(file: Path) -> dict[str, Any]:
    if retired(file).exists():
        raise ImproperlyConfigured(
            f"This hub has moved to PostgreSQL, so DATABASE_URL must be set. {retired(file)} is "
            "its old database."
        )
    # SQLite would let every account read it. If it cannot be made, connecting will say so.
    with suppress(OSError):
        file.touch(mode=0o600, exist_ok=False)
    return {
        "ENGINE": "reviewhub.core.sqlite",
        "NAME": str(file),
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL",
        },
    }


def _postgres(parsed: dict[str, Any]) -> dict[str, Any]:
    given = parsed.get("OPTIONS", {})
    options = {
        "application_name": "reviewhub",
        "connect_timeout": 5,
        # Without these, a peer that vanished is noticed after two hours.
        "keepalives_idle": 10,
        "keepalives_interval": 3,
        "keepalives_count": 3,
        "tcp_user_timeout": 20_000,
        **given,
        "pool": {
            "min_size": 1,
            "max_size": number("REVIEWHUB_POOL_SIZE", 12, minimum=2),
            "timeout": 2,  # the backend asks again, up to its own limit
            # The pool's delay between attempts doubles: starting afresh keeps recovery prompt.
            "reconnect_timeout": 2,
        },
    }
    return {**parsed, "ENGINE": "reviewhub.core.postgresql", "OPTIONS": options}


def mail_server() -> dict[str, Any]:
    """Django's SMTP settings from REVIEWHUB_SMTP_URL; empty when it is unset."""
    if not (value := text("REVIEWHUB_SMTP_URL")):
        return {}
    ports = {"smtp": 25, "smtp+tls": 587, "smtps": 465}
    try:
        url = urlsplit(value)
        usual_port = ports[url.scheme]
        if url.hostname:
            return {
                "EMAIL_BACKEND": "django.core.mail.backends.smtp.EmailBackend",
                "EMAIL_HOST": url.hostname,
                "EMAIL_PORT": url.port or usual_port,
                "EMAIL_HOST_USER": unquote(url.username or ""),
                "EMAIL_HOST_PASSWORD": unquote(url.password or ""),
                "EMAIL_USE_TLS": url.scheme == "smtp+tls",
                "EMAIL_USE_SSL": url.scheme == "smtps",
            }
    except (KeyError, ValueError):
        pass
    raise ImproperlyConfigured(
        "REVIEWHUB_SMTP_URL must be like smtp+tls://user:password@host:587 (or smtp, or smtps)."
    )


@dataclass(frozen=True)
class SlackApp:
    api_url: str
    bot_token: str = field(repr=False)
    app_token: str = field(default="", repr=False)  # for Socket Mode
    signing_secret: str = field(default="", repr=False)  # for clicks that come by HTTP


def slack_app() -> SlackApp | None:
    """None when the hub has no Slack app. No message repeats a value: they are credentials."""
    app = SlackApp(
        text("REVIEWHUB_SLACK_API_URL", "https://slack.com/api/"),
        text("REVIEWHUB_SLACK_BOT_TOKEN"),
        text("REVIEWHUB_SLACK_APP_TOKEN"),
        text("REVIEWHUB_SLACK_SIGNING_SECRET"),
    )
    if not (app.bot_token or app.app_token or app.signing_secret):
        return None
    if not app.bot_token.startswith("xoxb-"):
        problem = "REVIEWHUB_SLACK_BOT_TOKEN must be the Slack app's bot token, which starts xoxb-."
    elif app.app_token and not app.app_token.startswith("xapp-"):
        problem = "REVIEWHUB_SLACK_APP_TOKEN must be an app-level token, which starts xapp-."
    elif not (app.app_token or app.signing_secret):
        problem = (
            "Slack's buttons need REVIEWHUB_SLACK_APP_TOKEN for Socket Mode, or "
            "REVIEWHUB_SLACK_SIGNING_SECRET for HTTP."
        )
    elif not re.match(
        r"https://[^/]|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?(/|$)", app.api_url
    ):
        problem = "REVIEWHUB_SLACK_API_URL must be an https address, or http on loopback."
    else:
        return app
    raise ImproperlyConfigured(problem)
