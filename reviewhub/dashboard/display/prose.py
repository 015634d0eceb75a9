"""Markdown from a model. No images: fetching one would send data to an address that it chose."""

import re

import nh3
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from reviewhub.dashboard.display.text import plain, reveal

# Link definitions are left as text, because they would otherwise vanish from the page.
_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(["image", "reference"])
_CLEANER = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"img"},
    url_schemes={"http", "https", "mailto"},
    link_rel="noopener noreferrer nofollow",
)
_UNPARSABLE = re.compile(r"[\x00\ud800-\udfff]")
_TAG = re.compile(r"(<[^>]*>)")


def markdown(text: str) -> SafeString:
    source = _UNPARSABLE.sub(lambda match: plain(match[0]), text)
    parts = _TAG.split(_CLEANER.clean(_MARKDOWN.render(source)))
    parts[::2] = (reveal(part.replace("&nbsp;", "\xa0")) for part in parts[::2])
    return format_html('<div class="prose">{}</div>', mark_safe("".join(parts)))
