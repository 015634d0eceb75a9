from django.db.models.functions import Now

from reviewhub.audit import trail
from reviewhub.audit.models import SignedHead
from reviewhub.core.chores import chore
from reviewhub.notifications import outbox
from reviewhub.notifications.dispatcher import Dispatcher
from reviewhub.notifications.models import Cursor, Delivery, Stream
from reviewhub.notifications.slack import incoming
from reviewhub.notifications.slack.socket_mode import Listener

_dispatcher = Dispatcher()
_slack = Listener()


@chore(
    every=1,
    if_any=[
        Delivery.objects.filter(status=Delivery.Status.PENDING, due_at__lte=Now()),
        Stream.objects.filter(is_active=True, failures__gt=0, due_at__lte=Now()),
    ],
    if_changed=[
        trail.NEWEST,
        Cursor.objects.values("seq"),
        SignedHead.objects.order_by("-seq").values("seq"),
    ],
)
def send_notifications() -> None:
    _dispatcher.tick()


@chore(every=10)
def listen_to_slack() -> None:
    _slack.stay_connected()


@chore(every=3600)
def prune_deliveries() -> None:
    outbox.prune()
    incoming.prune_receipts()
