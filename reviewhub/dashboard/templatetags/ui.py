"""`{% load ui %}`: the filters and tags that every page shares."""

from html import unescape

from django import template
from django.contrib.messages.storage.base import Message
from django.template.base import FilterExpression, NodeList, Parser, Token
from django.utils.html import strip_tags
from django.utils.safestring import SafeData

from reviewhub.dashboard.display import diffs, files, folds, icons, prose, text, times, values
from reviewhub.runtime.basics.usage import money

register = template.Library()

register.filter("visible", text.visible)
register.filter("plain", text.plain)
register.filter("long_text", text.long_text)
register.filter("value", values.lay_out)
register.filter("file_url", files.url_of)
register.filter("pictures", files.first_pictures)
register.filter("dollars", money)
register.filter("as_json", values.as_json)
register.filter("diff", diffs.colour)
register.filter("markdown", prose.markdown)
register.filter("when", times.when)
register.filter("since", times.since)
register.filter("until", times.until)
register.filter("duration", times.duration)
register.simple_tag(icons.icon, name="icon")

_TONES = {
    "ok": ("allowed", "answered", "done", "finished", "returned"),
    "danger": ("denied", "failed", "raised", "high"),
    "warn": ("pending", "waiting", "unknown", "medium"),
    "info": ("running", "queued"),
}


class _FoldsFrom(template.Node):
    def __init__(self, parts: list[FilterExpression], nodelist: NodeList) -> None:
        self.parts, self.nodelist = parts, nodelist

    def render(self, context: template.Context) -> str:
        with folds.fetched_from("".join(str(part.resolve(context)) for part in self.parts)):
            return self.nodelist.render(context)


@register.tag
def folds_from(parser: Parser, token: Token) -> template.Node:
    """Fetch this block's large folds from another URL, because the current page will change.

    The tag's arguments are joined to make that URL.
    """
    parts = [parser.compile_filter(part) for part in token.split_contents()[1:]]
    nodelist = parser.parse(("endfolds_from",))
    parser.delete_first_token()
    return _FoldsFrom(parts, nodelist)


@register.filter
def tone(status: str) -> str:
    """The colour of a status or a risk, as in `badge-{{ status|tone }}`."""
    return next((name for name, words in _TONES.items() if status in words), "plain")


@register.filter
def message_text(message: Message) -> str:
    """The admin site's messages hold links, to pages that their reader may just have lost."""
    is_markup = isinstance(message.message, SafeData)
    return unescape(strip_tags(str(message))) if is_markup else str(message)
