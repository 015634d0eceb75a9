"""An event as the audit pages show it."""

from functools import cached_property

from django.urls import reverse
from django.utils.html import format_html
from django.utils.safestring import SafeString

from reviewhub.audit.sentences import Sentence
from reviewhub.dashboard.display.text import visible


class Line(Sentence):
    @cached_property
    def sentence(self) -> SafeString:
        marked = (
            format_html("<{0}>{1}</{0}>", tag, visible(text)) if tag else visible(text)
            for tag, text in self.pieces()
        )
        return SafeString("".join(marked).strip())

    @property
    def url(self) -> str:
        if self.event.call:
            return f"{reverse('audit-call', args=[self.event.call])}#event-{self.event.seq}"
        return reverse("audit-event", args=[self.event.seq])
