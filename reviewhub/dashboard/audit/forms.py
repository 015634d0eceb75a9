from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.utils import timezone

from reviewhub.audit import query
from reviewhub.runtime.basics.audit_actions import OUTCOMES

_ISO_DATE = ["%Y-%m-%d"]


def _name(label: str, suggestions: str = "") -> forms.CharField:
    attributes = {"autocomplete": "off", "placeholder": "Any", "list": suggestions or False}
    return forms.CharField(label=label, required=False, widget=forms.TextInput(attributes))


def _choice(label: str, words: list[str]) -> forms.ChoiceField:
    choices = [("", "Any"), *((word, word.capitalize()) for word in words)]
    return forms.ChoiceField(label=label, required=False, choices=choices)


class _Day(forms.DateField):
    # ISO only: 01/02 would have to be guessed at.
    default_error_messages = {"invalid": "Write the date like 2030-01-31."}

    def __init__(self, label: str) -> None:
        widget = forms.DateInput({"type": "date"})
        super().__init__(label=label, required=False, input_formats=_ISO_DATE, widget=widget)

    def validate(self, value: date | None) -> None:
        if value and not 1970 <= value.year <= 9000:
            raise forms.ValidationError("Choose a year between 1970 and 9000.")


class FilterForm(forms.Form):
    search = forms.CharField(
        label="Search",
        required=False,
        max_length=500,
        widget=forms.SearchInput({"placeholder": "Search arguments, reasons, results…"}),
    )
    person = _name("Person", "people")
    actor_kind = _choice("Kind of author", list(query.ACTOR_KINDS))
    team = _choice("Team", [])
    agent = _name("Agent", "agents")
    tool = _name("Tool", "tools")
    outcome = _choice("Outcome", list(OUTCOMES))
    since = _Day("From")
    until = _Day("To")
    thread = forms.CharField(required=False, widget=forms.HiddenInput)
    action = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, teams: list[tuple[str, str]]) -> None:
        super().__init__(data, label_suffix="")
        self.fields["team"].choices = [("", "Any"), *teams]  # type: ignore[attr-defined]

    def clean(self) -> None:
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "This is before the From date.")

    def problems(self) -> list[str]:
        return [f"{field.label}: {error}" for field in self for error in field.errors]

    def filters(self) -> query.Filters:
        """The dates are whole days in the reader's zone, and both are included."""
        chosen = dict(self.cleaned_data)
        for name, days in (("since", 0), ("until", 1)):
            if day := chosen[name]:
                chosen[name] = timezone.make_aware(datetime.combine(day + timedelta(days), time()))
        return query.Filters(**chosen)
