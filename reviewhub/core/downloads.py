"""Long downloads in flat memory.

Over ASGI, Django reads a synchronous iterator to its end before it sends a byte, so it is given an
asynchronous one. `webserver.Paced` then keeps daphne from buffering for a slow client.
"""

from collections.abc import AsyncIterator, Iterable, Iterator

from asgiref.sync import sync_to_async
from django.core.handlers.asgi import ASGIRequest
from django.http import HttpRequest, StreamingHttpResponse
from django.utils.http import content_disposition_header

from reviewhub.core import db

_CHUNK = 64 * 1024


def in_chunks(lines: Iterable[str]) -> Iterator[bytes]:
    """UTF-8, in pieces that are worth a write and end at the end of a line."""
    chunk = bytearray()
    for line in lines:
        chunk += line.encode()
        if len(chunk) >= _CHUNK:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)


def download(
    request: HttpRequest, chunks: Iterator[bytes], content_type: str, filename: str
) -> StreamingHttpResponse:
    """`chunks` may query the database, but must not keep a cursor open between pieces."""
    content = _one_at_a_time(chunks) if isinstance(request, ASGIRequest) else chunks
    response = StreamingHttpResponse(content, content_type=content_type)
    response["Content-Disposition"] = content_disposition_header(True, filename) or ""
    return response


async def _one_at_a_time(chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
    @sync_to_async
    def take() -> bytes | None:
        try:
            return next(chunks, None)
        finally:
            db.release()  # a slow client must not keep a pooled connection

    while (chunk := await take()) is not None:
        yield chunk
