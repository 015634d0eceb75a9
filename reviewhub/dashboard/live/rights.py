"""A socket outlives the request that opened it, so its rights are read again before each send."""

from collections.abc import Collection

from django.contrib.sessions.models import Session
from django.utils import timezone

from reviewhub.core import db
from reviewhub.dashboard.live.peers import Close, Peer
from reviewhub.dashboard.readers import load_readers


def lapsed(peers: Collection[Peer]) -> dict[Peer, Close]:
    """The sockets that must close, and why. Two queries, however many there are."""
    people = load_readers({peer.reader.id for peer in peers})
    unexpired = Session.objects.filter(expire_date__gt=timezone.now()).values_list("pk", flat=True)
    sessions = set(unexpired.filter(pk__in=db.value_list({peer.session for peer in peers}, "text")))
    closing = {}
    for peer in peers:
        reader = people.get(peer.reader.id)
        if reader is None or peer.session not in sessions:
            closing[peer] = Close.SIGNED_OUT
        elif reader != peer.reader:
            closing[peer] = Close.RIGHTS_LOST if reader.has_lost(peer.reader) else Close.RECONNECT
    return closing
