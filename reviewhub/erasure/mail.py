"""The folder that mail is written to when the hub has no mail server."""

import email
import email.policy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from django.conf import settings

from reviewhub.audit.models import AuditEvent
from reviewhub.core import db
from reviewhub.erasure.plan import ErasureRequest, Plan
from reviewhub.erasure.reading import text_of_bytes
from reviewhub.erasure.targets import Targets
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.threads.models import Call
from reviewhub.threads.words import texts_in

# Django ends each message with a line of dashes. A body may have such a line too.
_BETWEEN = re.compile(rb"(?<=\n-{79}\n)(?=Content-Type: )")
_END = b"\n" + b"-" * 79 + b"\n"
_REQUEST = re.compile(r"/requests/([0-9a-f-]{36})/")


@dataclass(frozen=True)
class Mail:
    file: Path
    stored: bytes
    subject: str
    body: str
    headers: str

    @property
    def request(self) -> str:
        """The subject of its request's events. The hub's own link comes after any in the text."""
        return "".join(f"request:{each}" for each in _REQUEST.findall(self.body)[-1:])


def folder() -> Path:
    return Path(settings.EMAIL_FILE_PATH)


def find(erasure: ErasureRequest, targets: Targets, plan: Plan) -> None:
    """Those about an erased request, those that an erased thread sent, and those with the text."""
    mails = [mail for file in sorted(folder().glob("*.log")) for mail in _read(file)]
    if not mails:
        return
    raised = AuditEvent.objects.filter(action=Action.REQUEST_RAISED)
    theirs = targets.events().filter(action=Action.REQUEST_RAISED)
    requests = {
        subject: team
        for subject, seq, team, thread in theirs.values_list("subject", "seq", "team", "thread")
        if targets.is_target_event(seq, team, thread)
    }
    found = {mail: requests[mail.request] for mail in mails if mail.request in requests}
    found |= _sent_by(targets, [mail for mail in mails if not mail.request])
    if text := erasure.text:
        holding = [mail for mail in mails if text.is_in(f"{mail.headers}\n{mail.body}")]
        subjects = db.value_list({mail.request for mail in holding}, "text")
        teams = dict(
            erasure.within(raised).filter(subject__in=subjects).values_list("subject", "team")
        )
        for mail in holding:
            if erasure.teams is None or mail.request in teams:
                found.setdefault(mail, teams.get(mail.request, ""))
    plan.add("Mails in the data folder", found, _delete)


def _sent_by(targets: Targets, mails: list[Mail]) -> dict[Mail, str]:
    """A tool's mail names no thread, so it is known by its subject and body among the arguments."""
    found: dict[Mail, str] = {}
    calls = Call.objects.filter(thread__in=targets.threads(), kind="tool", attempts__gt=0)
    for arguments, team in calls.values_list("arguments", "thread__team__slug") if mails else ():
        given = {"", *map(_words, texts_in(arguments))}
        sent = (mail for mail in mails if mail.subject in given and mail.body in given)
        found |= {mail: team for mail in sent if mail.subject or mail.body}
    return found


def _read(file: Path) -> Iterator[Mail]:
    for stored in _BETWEEN.split(file.read_bytes()):
        message = email.message_from_bytes(stored.removesuffix(_END), policy=email.policy.default)
        parts = [part.get_payload(decode=True) for part in message.walk()]
        body = "\n".join(text_of_bytes(part) for part in parts if isinstance(part, bytes))
        headers = "\n".join(str(value) for part in message.walk() for value in part.values())
        yield Mail(file, stored, _words(str(message.get("Subject", ""))), _words(body), headers)


def _words(text: str) -> str:
    return " ".join(text.split())


def _delete(mails: Sequence[Mail]) -> None:
    for mail in mails:
        if mail.file.exists() and (others := mail.file.read_bytes().replace(mail.stored, b"")):
            mail.file.write_bytes(others)
        else:
            mail.file.unlink(missing_ok=True)
