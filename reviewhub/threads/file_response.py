"""Serves a picture or a document, for pages and for the API."""

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from reviewhub.refusals import NotFound
from reviewhub.runtime.basics import codec, file_types
from reviewhub.threads.files import holdings_of, shown_bytes
from reviewhub.threads.models import Thread


def file_response(thread: Thread, digest: str) -> HttpResponse:
    """For someone who may see the thread."""
    held = holdings_of(thread).filter(file=codec.column_text(digest)).select_related("file")
    if (holding := held.order_by("pk").first()) is None:
        raise NotFound(f"The thread {thread.public_id} holds no file {digest[:64]!r}.")
    data, media_type = shown_bytes(thread, holding), holding.media_type
    name = f"{digest[:12]}.{file_types.EXTENSIONS[media_type]}"
    if media_type == file_types.TEXT:
        media_type += "; charset=utf-8"
    headers = {
        # A PDF can hold scripts, so it is saved rather than opened as one of the hub's pages.
        "Content-Disposition": content_disposition_header(media_type == file_types.PDF, name),
        "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; sandbox",
        "Cross-Origin-Resource-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-store",
    }
    return HttpResponse(data, content_type=media_type, headers=headers)
