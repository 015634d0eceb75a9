"""Signing the chain's head on a schedule. Streams of anchors then send it out of the hub."""

from datetime import timedelta

from django.conf import settings
from django.utils import timezone

from reviewhub.audit import chain, signing
from reviewhub.audit.chain import Link
from reviewhub.audit.models import Integrity, SignedHead

KIND = "head"


def sign_if_due() -> None:
    """Sign the newest event that has been verified, unless the trail is in doubt."""
    state, now = Integrity.objects.first(), timezone.now()
    if state is None or state.status != "intact" or not state.newest_seq:
        return
    last = SignedHead.objects.order_by("seq").last()
    every = timedelta(minutes=settings.REVIEWHUB_ANCHOR_MINUTES)
    if last is None or (last.seq < state.newest_seq and now - last.at >= every):
        head = Link(state.newest_seq, bytes(state.newest_hash))
        document = signing.sign(KIND, head, at=chain.timestamp(now))
        signed = SignedHead(seq=head.seq, hash=head.hash, at=now, document=document)
        SignedHead.objects.bulk_create([signed], ignore_conflicts=True)
