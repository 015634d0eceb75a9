"""One POST to an endpoint: to a checked address, with no redirects, and over within a deadline.

HTTP clients look the name up themselves and time each read alone, so this drives the socket.
"""

import base64
import secrets
import socket
import ssl
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple

from standardwebhooks import Webhook

from reviewhub.core import db
from reviewhub.notifications import addresses

CONNECT_SECONDS = 5.0
REPLY_SECONDS = 15.0
_MOST_ADDRESSES = 4
_MOST_REPLY_BYTES = 65_536


class Reply(NamedTuple):
    status: int
    retry_after: int
    body: bytes


def new_secret() -> str:
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def signed(secret: str, message_id: str, body: str) -> dict[str, str]:
    """The Standard Webhooks headers for one attempt."""
    now = datetime.now(UTC)
    return {
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, body),
    }


def post(url: str, body: str | bytes, headers: Mapping[str, str], seconds: float = 0) -> Reply:
    """Raises Invalid for an address that is barred, and OSError when there is no answer."""
    data = body.encode() if isinstance(body, str) else body
    target = addresses.parse(url)
    db.release()  # a name server can hang too
    checked = addresses.resolve(target)
    db.release()
    with (
        _connect(checked, target.port) as link,
        _cut_off(link, seconds or REPLY_SECONDS),
        closing(HTTPConnection(target.host, target.port)) as http,
    ):
        http.sock = link
        if target.secure:
            http.sock = ssl.create_default_context().wrap_socket(link, server_hostname=target.host)
        usual = {
            "Host": target.authority,
            "Content-Type": "application/json",
            "User-Agent": "ReviewHub",
        }
        try:
            http.request("POST", target.path, data, {**usual, **headers})
            with http.getresponse() as reply:
                wait = reply.getheader("Retry-After", "")[:9]
                asked = int(wait) if wait.isdecimal() else 0
                return Reply(reply.status, asked, reply.read(_MOST_REPLY_BYTES))
        except HTTPException:
            # Leave out the error's text, which could show the URL's owner another service's reply.
            raise ConnectionError("The endpoint gave no whole HTTP answer.") from None


def _connect(checked: list[str], port: int) -> socket.socket:
    *others, last = checked[:_MOST_ADDRESSES]
    for address in others:
        with suppress(OSError):
            return socket.create_connection((address, port), CONNECT_SECONDS)
    return socket.create_connection((last, port), CONNECT_SECONDS)


@contextmanager
def _cut_off(link: socket.socket, seconds: float) -> Iterator[None]:
    """Ends the exchange at the deadline, however slowly the other side keeps it alive."""
    late = threading.Event()

    def cut() -> None:
        late.set()
        with suppress(OSError):
            handle.shutdown(socket.SHUT_RDWR)

    with link.dup() as handle:  # TLS takes the original over
        link.settimeout(2 * seconds)
        timer = threading.Timer(seconds, cut)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            if late.is_set():
                raise TimeoutError(f"No answer within {seconds:g} seconds.")
