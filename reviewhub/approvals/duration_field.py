from typing import Any

from django import forms

from reviewhub.runtime.gate.rules.spec import BadRule, read_duration


class DurationField(forms.CharField):
    """A time such as 1h30m, read into seconds."""

    def clean(self, value: Any) -> int | None:
        try:
            return read_duration(text) if (text := super().clean(value)) else None
        except BadRule as mistake:
            raise forms.ValidationError(mistake.problem) from None
