from reviewhub.core.chores import chore
from reviewhub.notifications import outbox
from reviewhub.notifications.dispatcher import Dispatcher

_courier = Dispatcher()


@chore(every=1)
def send_notifications() -> None:
    _courier.tick()


@chore(every=3600)
def prune_deliveries() -> None:
    outbox.prune()
