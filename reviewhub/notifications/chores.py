from reviewhub.core.chores import chore
from reviewhub.notifications import outbox
from reviewhub.notifications.dispatcher import Dispatcher
from reviewhub.notifications.slack import incoming
from reviewhub.notifications.slack.socket_mode import Listener

_dispatcher = Dispatcher()
_slack = Listener()


@chore(every=1)
def send_notifications() -> None:
    _dispatcher.tick()


@chore(every=10)
def listen_to_slack() -> None:
    _slack.stay_connected()


@chore(every=3600)
def prune_deliveries() -> None:
    outbox.prune()
    incoming.prune_receipts()
