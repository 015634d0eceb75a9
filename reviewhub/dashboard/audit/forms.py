"""The filters of the audit pages. Each form reads them from the page's address."""

from datetime import date, datetime, time, timedelta
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.http import QueryDict
from django.utils import timezone

from reviewhub.audit import query
from reviewhub.audit.calls import listing, summary
from reviewhub.refusals import Invalid
from reviewhub.runtime.basics.audit_actions import OUTCOMES
from reviewhub.runtime.gate.cards import RISKS

_ISO_DATE = ["%Y-%m-%d"]
_NOT_FILTERS = ("before", "format")
WORDS = {"api": "API", "tool": "Tool’s declaration", listing.UNRECORDED: "Not recorded"}


def _name(label: str, suggestions: str = "") -> forms.CharField:
    attributes = {"autocomplete": "off", "placeholder": "Any", "list": suggestions or False}
    return forms.CharField(label=label, required=False, widget=forms.TextInput(attributes))


def _choice(label: str, words: Any) -> forms.ChoiceField:
    choices = [("", "Any"), *((word, WORDS.get(word, word.capitalize())) for word in words)]
    return forms.ChoiceField(label=label, required=False, choices=choices)


def _hidden() -> forms.CharField:
    return forms.CharField(required=False, widget=forms.HiddenInput)


def start_of(day: date) -> datetime:
    """In the reader's zone."""
    return timezone.make_aware(datetime.combine(day, time()))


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
    data: QueryDict

    def __init__(self, data: QueryDict, teams: list[tuple[str, str]]) -> None:
        super().__init__(data, label_suffix="")
        self.fields["team"].choices = [("", "Any"), *teams]  # type: ignore[attr-defined]

    def clean(self) -> None:
        try:
            query.check_filter_names(self.data, [*self.fields, *_NOT_FILTERS])
        except Invalid as refusal:
            self.add_error(None, refusal.message)
        since, until = self.cleaned_data.get("since"), self.cleaned_data.get("until")
        if since and until and since > until:
            self.add_error("until", "This is before the From date.")

    def problems(self) -> list[str]:
        of_fields = (f"{field.label}: {error}" for field in self for error in field.errors)
        return [*map(str, self.non_field_errors()), *of_fields]

    def require_valid(self) -> None:
        if not self.is_valid():
            raise Invalid(" ".join(self.problems()))

    def chosen(self) -> dict[str, str]:
        return {field.name: field.data for field in self if field.data}

    def query(self) -> str:
        return urlencode(self.chosen())

    def _values(self) -> dict[str, Any]:
        """The dates are whole days in the reader's zone, and both are included."""
        values = dict(self.cleaned_data)
        for name, days in (("since", 0), ("until", 1)):
            if day := values[name]:
                values[name] = start_of(day + timedelta(days))
        return values


class EventFilterForm(FilterForm):
    search = forms.CharField(
        label="Search",
        required=False,
        max_length=500,
        widget=forms.SearchInput({"placeholder": "Search arguments, reasons, results…"}),
    )
    person = _name("Person", "people")
    actor_kind = _choice("Kind of author", query.ACTOR_KINDS)
    team = _choice("Team", [])
    agent = _name("Agent", "agents")
    tool = _name("Tool", "tools")
    outcome = _choice("Outcome", OUTCOMES)
    since = _Day("From")
    until = _Day("To")
    thread = _hidden()
    call = _hidden()
    action = _hidden()

    def filters(self) -> query.Filters:
        return query.Filters(**self._values())


class CallFilterForm(FilterForm):
    since = _Day("From")
    until = _Day("To")
    risk = _choice("Risk", [*reversed(RISKS), listing.UNRECORDED])
    outcome = _choice("Outcome", summary.OUTCOMES)
    self_approved = forms.TypedChoiceField(
        label="Self-approved",
        required=False,
        choices=[("", "Any"), ("true", "Yes"), ("false", "No")],
        coerce=lambda word: word == "true",
        empty_value=None,
    )
    team = _choice("Team", [])
    agent = _name("Agent", "agents")
    tool = _name("Tool", "tools")
    requester = _name("Asked by", "people")
    on_behalf_of = _name("On behalf of", "people")
    decider = _name("Decided by", "people")
    author_kind = _choice("Kind of author", query.ACTOR_KINDS)
    channel = _choice("Channel", summary.CHANNELS)
    rule = _name("Rule")
    person = _hidden()
    thread = _hidden()

    def filters(self) -> listing.CallFilters:
        return listing.CallFilters(**self._values())


class RulesForm(FilterForm):
    day = _Day("Day")
    team = _choice("Team", [])
