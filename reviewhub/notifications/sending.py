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
from reviewhub.notifications.failures import Failed, Postponed, Rejected
from reviewhub.notifications.models import AppEvent, Channel, Delivery, Occasion
from reviewhub.notifications.push import sending as push
from reviewhub.notifications.slack import posting as slack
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


def due() -> QuerySet[Delivery]:
    return Delivery.objects.filter(status=Status.PENDING, due_at__lte=timezone.now())


def claim(destination: str) -> Delivery | None:
    """Take the destination's longest-due delivery, unless another runner does."""
    waiting = due().filter(destination=destination).order_by("due_at", "id")
    delivery = waiting.select_related("endpoint", "device", "user", "team", "request").first()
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
    except Postponed as postponed:
        _postpone(delivery, postponed)
    except Rejected as rejected:
        if rejected.reply.status == 410 and delivery.endpoint:
            actions.retire_endpoint(actions.OUTBOX, delivery.endpoint)
            _save_status(delivery, Status.FAILED, f"{rejected} It is now switched off.")
        elif rejected.reply.status in (404, 410) and delivery.device:
            actions.remove_device(actions.OUTBOX, delivery.device, str(rejected))
            _save_status(delivery, Status.FAILED, f"{rejected} {delivery.device} is now removed.")
        else:
            _try_later(delivery, str(rejected), rejected.reply.retry_after)
    except Exception as error:
        if not isinstance(error, Failed | OSError):  # OSError covers SMTP, TLS and name look-ups
            log.exception("Delivery %s could not be sent.", delivery.pk)
        _try_later(delivery, one_line(str(error) or type(error).__name__, 300))
    else:
        _save_status(delivery, Status.SENT, "", sent_at=timezone.now())
        return True
    return False


def _reason_to_drop(delivery: Delivery) -> str:
    """Why the delivery should no longer be sent, or an empty string if it should."""
    endpoint, user, request = delivery.endpoint, delivery.user, delivery.request
    if delivery.channel == Channel.SLACK_APP and (reason := slack.reason_to_drop(delivery)):
        return reason
    if delivery.updates_id:
        return ""  # a message must lose its buttons, whoever it was sent to
    if endpoint and not endpoint.is_active:
        return "The endpoint is switched off."
    if user and not user.is_active:
        return f"{user} is deactivated."
    if user and delivery.channel == Channel.EMAIL and not user.email:
        return f"{user} has no email address."
    if delivery.channel == Channel.PUSH and not delivery.device:
        return "The device was removed."
    of_a_team = delivery.team if delivery.event in AppEvent.values else None
    if user and of_a_team and not access.works_in(user, of_a_team):
        return f"{user} is no longer in the team."
    if request is None or delivery.event not in Occasion.values:
        return ""
    if user and not access.holds(user, request.team, Role.REVIEWER):
        return f"{user} is no longer in the team."
    for_a_program = delivery.channel == Channel.WEBHOOK
    return "" if request.pending or for_a_program else "The request was settled first."


def _send(delivery: Delivery) -> None:
    match delivery.channel:
        case Channel.EMAIL:
            _mail(delivery)
        case Channel.PUSH:
            push.send(delivery)
        case Channel.SLACK_APP:
            slack.send(delivery)
        case _:
            _post(delivery)


def _post(delivery: Delivery) -> None:
    endpoint, headers = delivery.endpoint, {}
    assert endpoint
    if delivery.channel == Channel.WEBHOOK:
        headers = transport.signed(endpoint.secret, delivery.message_id, delivery.body)
    seconds = RESOLVED_SECONDS if delivery.event == RESOLVED else 0
    reply = transport.post(endpoint.url, delivery.body, headers, seconds)
    if not 200 <= reply.status < 300:
        raise Rejected("The endpoint", reply)


def _mail(delivery: Delivery) -> None:
    assert delivery.user
    # One id for every attempt, so that a mail reader shows a repeat once.
    headers = {
        "Message-ID": f"<{delivery.message_id}@reviewhub>",
        "Auto-Submitted": "auto-generated",
    }
    db.release()
    EmailMessage(delivery.subject, delivery.body, to=[delivery.user.email], headers=headers).send()


def _postpone(delivery: Delivery, postponed: Postponed) -> None:
    """Waiting is not a failed attempt. Those behind it wait as long, which keeps their order."""
    later: dict[str, Any] = {"problem": str(postponed), "due_at": postponed.until}
    due().filter(destination=delivery.destination).update(**later)
    _save_status(delivery, Status.PENDING, attempts=delivery.attempts - 1, **later)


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
