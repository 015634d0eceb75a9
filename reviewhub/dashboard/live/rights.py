"""A socket outlives the request that opened it, so its rights are read again before each send."""

from collections.abc import Collection

from django.contrib.sessions.models import Session
from django.utils import timezone

from reviewhub.core import sql
from reviewhub.dashboard.live.peers import Close, Peer
from reviewhub.dashboard.readers import readers


def lapsed(peers: Collection[Peer]) -> dict[Peer, Close]:
    """The sockets that must close, and why. Two queries, however many there are."""
    people = readers({peer.reader.id for peer in peers})
    among, keys = sql.among({peer.session for peer in peers}, "text")
    now = sql.stored(Session, "expire_date", timezone.now())
    alive = f"SELECT session_key FROM django_session WHERE expire_date > %s AND session_key {among}"
    sessions = {key for (key,) in sql.fetch(alive, [now, keys])}
    closing = {}
    for peer in peers:
        reader = people.get(peer.reader.id)
        if reader is None or peer.session not in sessions:
            closing[peer] = Close.SIGNED_OUT
        elif reader != peer.reader:
            closing[peer] = Close.RIGHTS_LOST if reader.has_lost(peer.reader) else Close.RECONNECT
    return closing
