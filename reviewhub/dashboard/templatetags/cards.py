"""`{% load cards %}`: requests' cards, for any page that includes inbox/assets.html."""

import re
import zlib
from collections.abc import Iterable

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.display import budget
from reviewhub.dashboard.inbox import cards
from reviewhub.dashboard.readers import reader_of

register = template.Library()

_TICKING = re.compile(r"data-tick=[^<]*")


@register.simple_tag(takes_context=True)
def request_cards(context: template.Context, requests: Iterable[ApprovalRequest]) -> SafeString:
    ids = [request.pk for request in requests]
    if not ids:
        return SafeString()
    reader = reader_of(context["request"].user)
    loaded = cards.load_each(cards.visible_to(reader).filter(pk__in=ids))
    with budget.spending(budget.current().for_cards):
        return format_html('<div class="cards">{}</div>', cards.render_all(loaded, reader))


@register.simple_block_tag
def part(content: str, name: str) -> SafeString:
    """A piece of a page that the browser replaces when, and only when, its version differs."""
    version = zlib.crc32(_TICKING.sub("", content).encode(errors="replace"))
    return format_html(
        '<div data-part="{}" data-version="{}">{}</div>', name, version, mark_safe(content.strip())
    )
