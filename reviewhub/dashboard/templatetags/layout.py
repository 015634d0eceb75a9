"""What the frame around every page needs to know about its reader."""

from dataclasses import dataclass

from django import template
from django.urls import reverse

from reviewhub.accounts.models import Role
from reviewhub.dashboard.grants.halts import banner
from reviewhub.dashboard.inbox.queries import count_label
from reviewhub.dashboard.pages import PageRequest
from reviewhub.dashboard.readers import reader_of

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
    pending: str
    halts: str


_SECTIONS = [
    ("inbox", "Inbox", "inbox", None),
    ("threads", "Threads", "threads", None),
    ("grants", "Grants", "key", None),
    ("audit", "Audit", "audit", Role.LEAD),
    ("insights", "Insights", "insights", Role.LEAD),
    ("admin:index", "Admin", "settings", Role.ADMIN),
]


@register.simple_tag
def page_frame(request: PageRequest) -> Frame:
    """Read once for a request, though both the title and the body ask."""
    kept = vars(request)
    if "frame" not in kept:
        kept["frame"] = _frame(request)
    frame: Frame = kept["frame"]
    return frame


def _frame(request: PageRequest) -> Frame:
    reader = reader_of(request.user)
    links = []
    for name, label, icon, role in _SECTIONS:
        if role and not reader.holds_anywhere(role):
            continue
        url = reverse(name)
        current = request.path == url or (url != "/" and request.path.startswith(url))
        links.append(Link(name, label, icon, url, current))
    return Frame(links, count_label(reader.roles), banner(reader))
