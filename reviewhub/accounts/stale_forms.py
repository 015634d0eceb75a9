"""Keeps a form that was left open from undoing what someone else has changed since."""

from typing import Any

from django import forms
from django.utils.crypto import salted_hmac

_CHANGED = (
    "Someone else changed this after you opened the page, so nothing was saved. Open the page "
    "again to see their change, or save again to replace it with what is shown here."
)


class NoticesChanges(forms.BaseModelForm):
    """The page sends back a stamp of each stored value that it showed, as `shown`."""

    @property
    def stamps(self) -> list[str]:
        return [self._stamp(name) for name in self.fields]

    def clean(self) -> Any:
        cleaned = super().clean()
        if shown := self.data.get("shown", "").split():  # a script's POST has none
            for name in self.fields:
                if self._stamp(name) not in shown:
                    self.add_error(name, _CHANGED)
        return cleaned

    def _stamp(self, name: str) -> str:
        value = self.fields[name].prepare_value(self[name].initial)
        values = sorted(map(str, value)) if isinstance(value, list) else str(value)
        # Keyed, since a value may be a secret that the page does not show.
        return salted_hmac(__name__, repr((name, values)), algorithm="sha256").hexdigest()[:16]
