"""Makes provisioning safe to retry, although it waits for a receiver between two transactions."""

import base64
import json
import uuid
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from cryptography.fernet import Fernet, InvalidToken
from django.db import transaction
from django.db.models import Sum
from django.utils import timezone
from django.utils.crypto import salted_hmac

from reviewhub.accounts import action_helpers
from reviewhub.accounts.models import User
from reviewhub.integrations.aap.models import Receipt
from reviewhub.integrations.outside.refusals import Clash, key_reused
from reviewhub.refusals import TooMany
from reviewhub.runtime.basics import codec

PER_MINUTE = 120  # for one provisioner, and for one receiver's host
_LEASE = timedelta(minutes=1)


@dataclass(frozen=True)
class Attempt:
    provisioner: User
    operation: str
    key: str
    body: dict[str, Any]

    def claim(self, host: str, instance_id: uuid.UUID) -> Receipt | None:
        """The receipt, with its answer or for this attempt to fill. None while another has it."""
        with transaction.atomic():
            action_helpers.locked(self.provisioner)
            fingerprint = codec.digest(self.body).hex()
            receipt, _ = Receipt.objects.get_or_create(
                provisioner=self.provisioner,
                key=codec.digest(self.operation, self.key).hex(),
                defaults={"fingerprint": fingerprint, "instance_id": instance_id, "host": host},
            )
            now = timezone.now()
            if receipt.fingerprint != fingerprint:
                raise key_reused()
            if receipt.answer:
                return receipt
            if receipt.busy_until and receipt.busy_until > now:
                return None
            self._check_pace(host)
            receipt.tries = 1 + (receipt.tries if now - receipt.tried_at < _LEASE else 0)
            receipt.tried_at, receipt.busy_until = now, now + _LEASE
            receipt.save()
            return receipt

    def keep(self, receipt: Receipt, answer: dict[str, Any]) -> None:
        """In the change's own transaction, which it undoes if another attempt got there first."""
        sealed = self._cipher().encrypt(json.dumps(answer).encode()).decode()
        if not Receipt.objects.filter(pk=receipt.pk, answer="").update(answer=sealed):
            raise TooMany("Another attempt with this key finished first. Send it again.")

    def answer(self, receipt: Receipt) -> dict[str, Any]:
        try:
            return json.loads(self._cipher().decrypt(receipt.answer))
        except InvalidToken:
            message = "The hub's secret key has changed, so the first answer cannot be repeated."
            raise Clash("idempotency_conflict", message) from None

    def _cipher(self) -> Fernet:
        # The idempotency key is not stored, so not even a whole backup yields the token.
        secret = salted_hmac(__name__, self.key, algorithm="sha256").digest()
        return Fernet(base64.urlsafe_b64encode(secret))

    def _check_pace(self, host: str) -> None:
        recent = Receipt.objects.filter(tried_at__gt=timezone.now() - timedelta(minutes=1))
        counted = [recent.filter(provisioner=self.provisioner)]
        for receipts in [*counted, recent.filter(host=host)] if host else counted:
            if receipts.aggregate(n=Sum("tries", default=0))["n"] >= PER_MINUTE:
                raise TooMany(f"Provisioning is limited to {PER_MINUTE} attempts a minute.")


def release(receipt: Receipt) -> None:
    Receipt.objects.filter(pk=receipt.pk, busy_until=receipt.busy_until).update(busy_until=None)
