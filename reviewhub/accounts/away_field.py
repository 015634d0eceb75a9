from datetime import date
from typing import Any

from django import forms

from reviewhub.accounts.models import User


class AwayField(forms.DateField):
    """The last day away, for the profile and the admin."""

    widget = forms.DateInput({"type": "date"}, format="%Y-%m-%d")

    def __init__(self, **options: Any) -> None:
        self.today = date.min
        help_text = "The last day away. Until it ends, others are told of requests instead."
        super().__init__(**options | {"required": False, "help_text": help_text})

    def start_from(self, user: User) -> date | None:
        """Returns the value to show. An absence that is over shows as none."""
        self.today = user.today
        return user.away_until if user.is_away else None

    def validate(self, value: date | None) -> None:
        if value and value < self.today:
            raise forms.ValidationError("That day has passed. Leave it empty for not away.")
