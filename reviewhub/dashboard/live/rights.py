"""A socket outlives the request that opened it, so its rights are read again before each send."""

from collections.abc import Collection

from django.contrib.sessions.models import Session
from django.utils import timezone

from reviewhub.core import db
from reviewhub.dashboard.live.open_pages import Close, OpenPage
from reviewhub.dashboard.readers import load_readers


def to_close(pages: Collection[OpenPage]) -> dict[OpenPage, Close]:
    """The sockets that must close, and why. Two queries, however many there are."""
    people = load_readers({page.reader.id for page in pages})
    unexpired = Session.objects.filter(expire_date__gt=timezone.now()).values_list("pk", flat=True)
    sessions = set(unexpired.filter(pk__in=db.value_list({page.session for page in pages}, "text")))
    closing = {}
    for page in pages:
        reader = people.get(page.reader.id)
        if reader is None or page.session not in sessions:
            closing[page] = Close.SIGNED_OUT
        elif reader != page.reader:
            closing[page] = Close.RIGHTS_LOST if reader.has_lost(page.reader) else Close.RECONNECT
    return closing
