"""Two things that daphne has no option for: a limit on bodies, and a log without secrets.

daphne takes in a whole body before the application hears of the request, so a limit in Django
would come only after a stranger had filled the disk.
"""

import io
import json
from collections.abc import Callable
from typing import IO, Any

from daphne import access, http_protocol
from django.conf import settings

from reviewhub.core.logs import scrub

# Closing with data unread resets the connection, and the client may never see the refusal.
LINGER_SECONDS = 5
# Paths whose clients take a 413 for a yes, and what to tell them with a 200 instead.
TOO_LARGE: dict[bytes, Callable[[str], str]] = {}


class BoundedRequest(http_protocol.WebRequest):
    content: IO[bytes]
    received = 0
    refused = False

    def gotLength(self, length: int | None) -> None:
        super().gotLength(length)
        self._check(length or 0)

    def handleContentChunk(self, data: bytes) -> None:
        self.received += len(data)
        self._check(self.received)
        if not self.refused:
            super().handleContentChunk(data)

    def requestReceived(self, *line: bytes) -> None:
        if self.refused:
            self.channel.loseConnection()
        else:
            super().requestReceived(*line)

    def _check(self, size: int) -> None:
        limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        if self.refused or size <= limit:
            return
        self.refused = True
        self.content.close()
        self.content = io.BytesIO()
        message = f"The request is larger than the limit of {limit // 2**20} MB."
        body = json.dumps({"error": "too_large", "message": message}).encode()
        status = b"413 Content Too Large"
        if wording := TOO_LARGE.get(self.channel._path.partition(b"?")[0].rstrip(b"/")):
            status, body = b"200 OK", wording(message).encode()
        self.channel.transport.write(
            b"HTTP/1.1 %s\r\nContent-Type: application/json\r\n"
            b"Connection: close\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)
        )
        self.channel.callLater(LINGER_SECONDS, self.channel.transport.abortConnection)


def install() -> None:
    write_entry = access.AccessLogGenerator.write_entry

    def scrubbed(log: Any, *, request: str, **entry: Any) -> None:
        write_entry(log, request=scrub(request), **entry)

    access.AccessLogGenerator.write_entry = scrubbed
    http_protocol.WebRequest = BoundedRequest
