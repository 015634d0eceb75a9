"""The checks behind `doctor`. Each returns what it found, or raises what is wrong."""

import secrets
import shutil
import tempfile
import threading
from collections.abc import Callable

from allauth.socialaccount.models import SocialAccount
from django.conf import settings
from django.core import checks
from django.db import IntegrityError, connection
from django.utils import timezone

from reviewhub.accounts.models import Team, User
from reviewhub.accounts.views import oidc
from reviewhub.approvals import known_tools
from reviewhub.approvals.models import Rule
from reviewhub.approvals.rule_warnings import warnings_for
from reviewhub.audit import integrity, stored, trail
from reviewhub.audit.models import AuditEvent
from reviewhub.core import bus, db
from reviewhub.core.encryption import guards, keyring
from reviewhub.notifications.slack import diagnosis
from reviewhub.operations import canary, stalls
from reviewhub.operations.health import is_migrated
from reviewhub.runner.catalog import catalog
from reviewhub.runner.clients import has_key
from reviewhub.runner.models import Runner
from reviewhub.runtime.gate.rules.checks import problem_with

LOW_DISK_BYTES = 500 * 2**20
CLOCK_SKEW_SECONDS = 2
LOOPBACK = ("http://127.0.0.1", "http://localhost", "http://[::1]")


class Fault(Exception):
    """The hub is broken or unsafe."""


class Doubt(Exception):
    """The hub works, but someone should look."""


def data_folder() -> str:
    home = settings.REVIEWHUB_HOME
    with tempfile.TemporaryFile(dir=home, buffering=0) as trial:
        trial.write(b"x")
    free = shutil.disk_usage(home).free
    if free < LOW_DISK_BYTES:
        raise Doubt(f"{home} has only {free // 2**20} MB free.")
    if home.stat().st_mode & 0o077:
        raise Doubt(f"Other accounts can look into {home}. Give it mode 700.")
    return f"{home}, with {free / 2**30:.1f} GB free."


def address() -> str:
    url = settings.REVIEWHUB_URL
    if settings.DEBUG:
        raise Fault("REVIEWHUB_DEBUG is on, so error pages show the hub's insides.")
    if url.startswith("https:"):
        if found := checks.run_checks(include_deployment_checks=True):
            raise Doubt(" ".join(problem.msg for problem in found))
        return f"{url}, behind a TLS proxy."
    if not any(url == host or url.startswith(f"{host}:") for host in LOOPBACK):
        raise Doubt(f"{url} is plain HTTP: passwords and tokens cross the network in the clear.")
    return "Only this machine; REVIEWHUB_URL names no public address."


def agents() -> str:
    found = catalog()
    if found.errors:
        raise Fault("\n".join(map(str, found.errors)))
    if found.warnings:
        raise Doubt("\n".join(map(str, found.warnings)))
    names = [*found.agents, *(f"the toolbox {name}" for name in found.toolboxes)]
    if not names:
        raise Doubt(f"There are none in {settings.REVIEWHUB_AGENTS}.")
    return ", ".join(names)


def model() -> str:
    if not has_key():
        raise Doubt("ANTHROPIC_API_KEY is not set: outside the demo, a model call will fail.")
    return f"{settings.REVIEWHUB_MODEL}. A key is set; it was not tried."


def database() -> str:
    db.connect_promptly()
    if not is_migrated():
        raise Fault("It is empty or out of date. Run `migrate`.")
    version = ".".join(map(str, connection.get_database_version()))
    return f"{connection.display_name} {version}, migrated."


def encryption() -> str:
    keyring.check()
    if not keyring.is_on():
        raise Doubt(
            f"{keyring.KEY} is not set, so secrets are readable in the database and its backups."
        )
    if not guards.are_installed():
        raise Fault("The database would take plain text: its triggers are gone. Run `encrypt`.")
    if settings.REVIEWHUB_OLD_ENCRYPTION_KEY:
        raise Doubt(f"{keyring.OLD_KEY} is still set. Run `encrypt`, and then unset it.")
    return "The key opens what is stored, and the database refuses plain text."


def durability() -> str:
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("PRAGMA journal_mode")
            if cursor.fetchone()[0] != "wal":
                raise Fault("SQLite cannot use its write-ahead log here. Use a local disk.")
        else:
            for name in ("fsync", "synchronous_commit"):
                cursor.execute("SELECT current_setting(%s)", [name])
                if cursor.fetchone()[0] == "off":
                    raise Doubt(f"PostgreSQL has {name} off: a power cut could lose decisions.")
    return "A commit is on disk before it is acknowledged."


def clock() -> str:
    if connection.vendor == "sqlite":
        return "One machine, one clock."
    with connection.cursor() as cursor:
        cursor.execute("SELECT clock_timestamp()")
        skew = abs((cursor.fetchone()[0] - timezone.now()).total_seconds())
    if skew > CLOCK_SKEW_SECONDS:
        raise Doubt(f"It is {skew:.0f} seconds from the database's, so deadlines will be too.")
    return "It agrees with the database's."


def live_updates() -> str:
    sent, heard = bus.Hint(secrets.token_hex(8), "doctor"), threading.Event()
    listener = bus.Listener(lambda: None, lambda hint: heard.set() if hint == sent else None)
    listener.start()
    try:
        for _ in range(10):
            bus.hint(sent.thread, sent.kind)
            if heard.wait(0.5):
                return "One connection hears another."
    finally:
        listener.stop()
    raise Fault("A message went unheard. LISTEN does not work through a transaction pooler.")


def runners() -> str:
    live = list(Runner.objects.live())
    if not live:
        raise Doubt("None is running, so no thread will move. Start `runner` or `up`.")
    if hung := [f"{runner}: {body}" for runner in live for body in runner.newest_hung]:
        hung.insert(0, f"Hung bodies: {sum(runner.hung for runner in live)}. The newest:")
    if errors := [f"{runner}: {error}" for runner in live for error in runner.errors]:
        raise Fault("\n".join(errors + hung))
    if any(runner.agents != live[0].agents for runner in live):
        raise Doubt(
            "They do not all have the same agent files. A thread goes to a runner that has its "
            "agent, in whichever version."
        )
    if hung:
        raise Doubt("\n".join(hung))
    return f"{len(live)} running."


def progress() -> str:
    told_above = (stalls.Reason.NO_RUNNER, stalls.Reason.AGENT_FILES)
    if found := [str(stall) for stall in stalls.find() if stall.reason not in told_above]:
        raise Fault("\n".join(found))
    if (lag := stalls.queue_lag()) >= stalls.QUEUE_SECONDS:
        raise Doubt(f"A thread has been ready for {lag:,.0f} seconds, and there is no runner.")
    return "No thread has waited a minute for a runner."


def people() -> str:
    accounts = User.objects.filter(is_active=True, is_program=False)
    if settings.REVIEWHUB_SSO_ONLY:
        linked = SocialAccount.objects.filter(provider=oidc.issuer())
        accounts = accounts.filter(pk__in=linked.values("user"))
        if not accounts.exists():
            raise Doubt(
                "REVIEWHUB_SSO_ONLY is on, and no account is linked to the identity provider. "
                "Turn it off until an admin has linked theirs."
            )
    if not (count := accounts.count()):
        raise Doubt("Nobody can sign in. Run `adduser`.")
    return f"{count} can sign in."


def rules() -> str:
    inventory = known_tools.take()
    in_force = Rule.objects.filter(enabled=True).select_related("team")
    problems = []
    for rule in in_force:
        name = f"“{rule.name}” ({rule.spec.team or 'whole hub'})"
        if problem := problem_with(rule.spec, inventory):
            problems.append(f"{name} may not work: {problem}")
        else:
            problems += [f"{name}: {w}" for w in warnings_for(rule.spec, rule.team, inventory)]
    if problems:
        raise Doubt("\n".join(problems))
    return f"{len(in_force)} in force."


def slack() -> str:
    if faults := list(diagnosis.faults()):
        raise Fault("\n".join(faults))
    if not (app := settings.REVIEWHUB_SLACK):
        return "There is no Slack app."
    if app.app_token:
        return "Slack takes both tokens. Clicks come to the runners, by Socket Mode."
    return (
        "Slack takes the bot token. Clicks come by HTTP; only a click can try the signing secret."
    )


def audit_trail() -> str:
    events = stored.verify_database(integrity.remembered_links()).events
    try:
        with canary.rolled_back():
            if AuditEvent.objects.filter(seq=trail.head().seq).update(action="doctor"):
                raise Fault("The database lets events be changed: its triggers are gone.")
    except IntegrityError:
        pass
    return f"Intact and append-only: {events:,} events."


def gate() -> str:
    held = []
    teams: list[Team | None] = list(Team.objects.all())
    for team in teams or [None]:
        slug = team.slug if team else "a new team"
        try:
            if not canary.prove(team):
                held.append(slug)
        except canary.GateFault as fault:
            raise Fault(f"In {slug}, {fault}".strip().rstrip(".") + ".") from None
    if held:
        return f"No canary ran unasked. Rules or a halt also held it back in {', '.join(held)}."
    return "In each team a canary call waited, did not run when denied, and ran once when allowed."


Check = Callable[[], str]
WITHOUT_DATABASE: list[Check] = [data_folder, address, agents, model]
WITH_DATABASE: list[Check] = [
    durability,
    clock,
    live_updates,
    runners,
    progress,
    people,
    rules,
    slack,
    audit_trail,
    gate,
]
