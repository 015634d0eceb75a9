"""Pictures and documents on a page. Each is fetched through the thread that it is shown in."""

from typing import Any

from django.template.defaultfilters import filesizeformat
from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from reviewhub.dashboard.display.icons import icon
from reviewhub.dashboard.display.text import visible
from reviewhub.runtime.basics.file_types import ENDINGS


def url_of(reference: dict[str, Any], thread: str) -> str:
    return reverse("thread-file", args=[thread, reference["source"]["digest"]])


def show(reference: dict[str, Any], thread: str) -> SafeString:
    source, url = reference["source"], url_of(reference, thread)
    about = f"{ENDINGS[source['media_type']].upper()}, {filesizeformat(source['size'])}"
    if reference["type"] == "document":
        inside = format_html("{}{}", icon("audit"), visible(reference.get("title", "Document")))
    else:
        about += f", {source['width']} × {source['height']}"
        inside = format_html(
            '<img src="{}" width="{}" height="{}" alt="A picture" loading="lazy">',
            url,
            source["width"],
            source["height"],
        )
    return format_html(
        '<figure class="file file-{}"><a href="{}" target="_blank" title="SHA-256 {}">{}</a>'
        "<figcaption>{}</figcaption></figure>",
        reference["type"],
        url,
        source["digest"],
        inside,
        about,
    )
