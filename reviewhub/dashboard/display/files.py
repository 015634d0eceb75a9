"""Pictures and documents on a page. Each is fetched through the thread that it is shown in."""

from typing import Any

from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from reviewhub.dashboard.display.icons import icon
from reviewhub.dashboard.display.text import visible
from reviewhub.runtime.basics.file_types import EXTENSIONS
from reviewhub.runtime.basics.media import references_in

_WIDEST, _TALLEST = 420, 280
_THUMBNAILS = 6


def first_pictures(value: Any) -> list[dict[str, Any]]:
    """Those to show of a value while it is folded."""
    found = {each["source"]["digest"]: each for each in references_in(value)}
    return [each for each in found.values() if each["type"] == "image"][:_THUMBNAILS]


def url_of(reference: dict[str, Any], thread: str) -> str:
    return reverse("thread-file", args=[thread, reference["source"]["digest"]])


def show(reference: dict[str, Any], thread: str) -> SafeString:
    source, url = reference["source"], url_of(reference, thread)
    about = f"{EXTENSIONS[source['media_type']].upper()}, {filesizeformat(source['size'])}"
    if reference["type"] == "document":
        inside = format_html("{}{}", icon("audit"), visible(reference.get("title", "Document")))
    else:
        about += f", {source['width']} × {source['height']}"
        # Sized here, so that a card's buttons do not move when the picture arrives.
        scale = min(1, _WIDEST / source["width"], _TALLEST / source["height"])
        inside = format_html(
            '<img src="{}" width="{}" height="{}" alt="A picture" loading="lazy">',
            url,
            round(source["width"] * scale),
            round(source["height"] * scale),
        )
    return format_html(
        '<figure class="file file-{}">'
        '<a class="file-link" href="{}" target="_blank" title="SHA-256 {}">{}</a>'
        "<figcaption>{}</figcaption></figure>",
        reference["type"],
        url,
        source["digest"],
        inside,
        about,
    )
