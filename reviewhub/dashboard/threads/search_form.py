"""The search form that the lists of threads and of outside sessions share."""

from datetime import date, datetime, time, timedelta

from django import forms
from django.http import QueryDict
from django.utils import timezone

from reviewhub.threads.words import words_in


class _Day(forms.DateField):
    # ISO only: 01/02 would have to be guessed at.
    default_error_messages = {"invalid": "write the date like 2030-01-31."}

    def __init__(self, label: str) -> None:
        widget = forms.DateInput({"type": "date"})
        super().__init__(label=label, required=False, input_formats=["%Y-%m-%d"], widget=widget)

    def validate(self, value: date | None) -> None:
        if value and not 1970 <= value.year <= 9000:
            raise forms.ValidationError("choose a year between 1970 and 9000.")


class Search(forms.Form):
    """Words, and whole days in the reader's time zone. Both days are included."""

    since = _Day("From")
    until = _Day("To")

    def __init__(self, data: QueryDict) -> None:
        super().__init__(data, label_suffix="")
        self.text = data.get("search", "").strip()
        self.words = words_in(self.text)
        self.full_clean()
        self.start, self.end = self._midnight("since", 0), self._midnight("until", 1)
        if self.start and self.end and self.start >= self.end:
            self.add_error("until", "this is before the From date.")

    def _midnight(self, name: str, days_later: int) -> datetime | None:
        day = self.cleaned_data.get(name)
        return day and timezone.make_aware(datetime.combine(day + timedelta(days_later), time()))

    @property
    def in_use(self) -> bool:
        return bool(self.words or self.start or self.end or self.errors)

    @property
    def problems(self) -> list[str]:
        return [f"{field.label}: {error}" for field in self for error in field.errors]

    @property
    def query(self) -> str:
        """This search, for the address of the other list."""
        kept = QueryDict(mutable=True)
        kept.update({n: self.data[n] for n in ("search", *self.fields) if self.data.get(n)})
        return kept.urlencode()
