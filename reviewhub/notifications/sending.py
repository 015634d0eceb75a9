"""One attempt at one delivery, and what follows from how it went."""

import logging
import random
from datetime import timedelta
from typing import Any

from django.core.mail import EmailMessage
from django.db.models import QuerySet
from django.utils import timezone

from reviewhub.accounts import access
from reviewhub.accounts.models import Role
from reviewhub.core import db
from reviewhub.notifications import actions, transport
from reviewhub.notifications.models import Delivery, Endpoint, Occasion
from reviewhub.notifications.wording import one_line
from reviewhub.refusals import Invalid

log = logging.getLogger(__name__)

Status = Delivery.Status
# Seconds before each further attempt: about a day and a half in all.
DELAYS = (5, 30, 300, 1800, 2 * 3600, 5 * 3600, 10 * 3600, 20 * 3600)
# Longer than any attempt. If its runner dies, the delivery falls due again after this.
LEASE = timedelta(minutes=3)
# An outside agent sleeps until this event reaches it, and its protocol sets these terms.
RESOLVED = "request.resolved"
RESOLVED_SECONDS = 10
RESOLVED_WINDOW = timedelta(days=7)


class Rejected(Exception):
    def __init__(self, reply: transport.Reply) -> None:
        super().__init__(f"The endpoint answered {reply.status}.")
        self.reply = reply


def due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=Status.PENDING, due_at__lte=timezone.now())


def claim(endpoint_id: int | None) -> Delivery | None:
    """Take the longest-due delivery for an endpoint, or for email, unless another runner does."""
    waiting = due().filter(endpoint=endpoint_id).order_by("due_at", "id")
    delivery = waiting.select_related("endpoint", "user", "team", "request").first()
    if delivery is None:
        return None
    unclaimed = due().filter(pk=delivery.pk, attempts=delivery.attempts)
    delivery.attempts += 1
    taken = unclaimed.update(attempts=delivery.attempts, due_at=timezone.now() + LEASE)
    return delivery if taken else None


def attempt(delivery: Delivery) -> bool:
    """Send a claimed delivery. False if sending failed."""
    if reason := _reason_to_drop(delivery):
        _save_status(delivery, Status.DROPPED, reason, attempts=delivery.attempts - 1)
        return True
    try:
        _send(delivery)
    except Invalid as barred:
        _save_status(delivery, Status.FAILED, barred.message)
    except Rejected as rejected:
        if rejected.reply.status == 410 and delivery.endpoint:
            actions.retire_endpoint(actions.OUTBOX, delivery.endpoint)
            _save_status(delivery, Status.FAILED, f"{rejected} It is now switched off.")
        else:
            _try_later(delivery, str(rejected), rejected.reply.retry_after)
    except Exception as error:
        if not isinstance(error, OSError):  # which covers SMTP, TLS and name look-ups
            log.exception("Delivery %s could not be sent.", delivery.pk)
        _try_later(delivery, one_line(str(error) or type(error).__name__, 300))
    else:
        _save_status(delivery, Status.SENT, "", sent_at=timezone.now())
        return True
    return False


def _reason_to_drop(delivery: Delivery) -> str:
    """Why the delivery should no longer be sent, or an empty string if it should."""
    endpoint, user, request = delivery.endpoint, delivery.user, delivery.request
    if endpoint and not endpoint.is_active:
        return "The endpoint is switched off."
    if user and not user.is_active:
        return f"{user} is deactivated."
    if user and not endpoint and not user.email:
        return f"{user} has no email address."
    if request is None or delivery.event not in Occasion.values:
        return ""
    if user and not access.holds(user, request.team, Role.REVIEWER):
        return f"{user} is no longer in the team."
    for_a_program = endpoint and endpoint.kind == Endpoint.Kind.WEBHOOK
    return "" if request.pending or for_a_program else "The request was settled first."


def _send(delivery: Delivery) -> None:
    if endpoint := delivery.endpoint:
        signs = endpoint.kind == Endpoint.Kind.WEBHOOK
        headers = (
            transport.signed(endpoint.secret, delivery.message_id, delivery.body) if signs else {}
        )
        seconds = RESOLVED_SECONDS if delivery.event == RESOLVED else 0
        reply = transport.post(endpoint.url, delivery.body, headers, seconds)
        if not 200 <= reply.status < 300:
            raise Rejected(reply)
    else:
        assert delivery.user
        # One id for every attempt, so that a mail reader shows a repeat once.
        headers = {
            "Message-ID": f"<{delivery.message_id}@reviewhub>",
            "Auto-Submitted": "auto-generated",
        }
        db.release()
        EmailMessage(
            delivery.subject, delivery.body, to=[delivery.user.email], headers=headers
        ).send()


def _try_later(delivery: Delivery, problem: str, asked: int = 0) -> None:
    now, delay = timezone.now(), DELAYS[min(delivery.attempts, len(DELAYS)) - 1]
    if delivery.event == RESOLVED:
        wait = timedelta(seconds=max(delay * random.uniform(0.75, 1), asked))
        spent = now + wait > delivery.created_at + RESOLVED_WINDOW
    else:
        wait = timedelta(seconds=min(max(delay, asked), DELAYS[-1]))
        spent = delivery.attempts > len(DELAYS)
    if spent:
        log.warning("Delivery %s was given up: %s", delivery.pk, problem)
        _save_status(delivery, Status.FAILED, problem)
        return
    _save_status(delivery, Status.PENDING, problem, due_at=now + wait)


def _save_status(delivery: Delivery, status: str, problem: str, **fields: Any) -> None:
    # A runner that outlived its lease must not undo its successor's work.
    mine = Delivery.objects.filter(pk=delivery.pk, attempts=delivery.attempts)
    mine.update(**{"status": status, "problem": problem, "due_at": None, **fields})
