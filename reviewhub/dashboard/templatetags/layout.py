"""What the frame around every page needs to know about its reader."""

from dataclasses import dataclass

from django import template
from django.http import HttpRequest
from django.urls import NoReverseMatch, reverse

register = template.Library()


@dataclass(frozen=True)
class Link:
    name: str
    label: str
    icon: str
    url: str
    current: bool


@dataclass(frozen=True)
class Frame:
    links: list[Link]


_SECTIONS = [
    ("inbox", "Inbox", "inbox"),
    ("threads", "Threads", "threads"),
    ("grants", "Grants", "key"),
    ("audit", "Audit", "audit"),
    ("insights", "Insights", "insights"),
    ("admin:index", "Admin", "settings"),
]


@register.simple_tag
def page_frame(request: HttpRequest) -> Frame:
    links = []
    for name, label, icon in _SECTIONS:
        try:
            url = reverse(name)
        except NoReverseMatch:
            continue
        current = request.path == url or (url != "/" and request.path.startswith(url))
        links.append(Link(name, label, icon, url, current))
    return Frame(links)
