"""What base.html shows on every page: the sidebar's links, the pending count, halts and stalls."""

from dataclasses import dataclass
from typing import cast

from django import template
from django.urls import reverse

from reviewhub.accounts.models import Role
from reviewhub.dashboard.grants.halts import banner
from reviewhub.dashboard.inbox.queries import count_label
from reviewhub.dashboard.pages import PageRequest
from reviewhub.dashboard.readers import reader_of
from reviewhub.operations import stalls

register = template.Library()


@dataclass(frozen=True)
class Link:
    name: str
    label: str
    icon: str
    url: str
    current: bool


@dataclass(frozen=True)
class Navigation:
    links: list[Link]
    pending: str
    halts: str


_SECTIONS = [
    ("inbox", "Inbox", "inbox", None),
    ("threads", "Threads", "threads", None),
    ("grants", "Grants", "key", None),
    ("rules", "Rules", "shield", Role.LEAD),
    ("audit", "Audit", "audit", Role.AUDITOR),
    ("insights", "Insights", "insights", Role.LEAD),
    ("admin:index", "Admin", "settings", Role.ADMIN),
]


@register.simple_tag
def navigation(request: PageRequest) -> Navigation:
    """Kept on the request, because both the page's title and its body ask for it."""
    if "navigation" not in vars(request):
        vars(request)["navigation"] = _navigation(request)
    return cast(Navigation, vars(request)["navigation"])


@register.inclusion_tag("operations/stalls.html")
def stall_notices(request: PageRequest) -> dict[str, list[stalls.Stall]]:
    """For superusers, who look after the hub itself."""
    return {"stalls": stalls.find() if request.user.is_superuser else []}


def _navigation(request: PageRequest) -> Navigation:
    reader = reader_of(request.user)
    links = []
    for name, label, icon, role in _SECTIONS:
        offered = reader.holds_anywhere(role) if role else not reader.only_audits
        if not offered:
            continue
        url = reverse(name)
        current = request.path == url or (url != "/" and request.path.startswith(url))
        links.append(Link(name, label, icon, url, current))
    return Navigation(links, count_label(reader.roles), banner(reader))
