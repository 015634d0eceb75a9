from collections.abc import Iterable
from typing import Any

from django import forms
from django.conf import settings

from reviewhub.notifications import addresses, filters
from reviewhub.notifications.filters import Filters
from reviewhub.notifications.models import AppEvent, Channel, Choice, Delivery, Endpoint, Occasion
from reviewhub.refusals import Invalid


class OccasionsField(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def __init__(self, required: bool = True, more: Iterable[tuple[str, str]] = ()) -> None:
        super().__init__(
            label="Told when",
            choices=[*Occasion.choices, *more],
            initial=Occasion.values,
            required=required,
            error_messages={"required": "Choose at least one."},
        )


class NamesField(forms.CharField):
    """Names with commas between, as a list."""

    def __init__(self, label: str, help_text: str) -> None:
        super().__init__(label=label, help_text=help_text, required=False, max_length=1000)

    def prepare_value(self, value: Any) -> Any:
        return ", ".join(value) if isinstance(value, list) else value

    def clean(self, value: Any) -> list[str]:
        names = (name.strip() for name in super().clean(value).split(","))
        return list(dict.fromkeys(filter(None, names)))


class ChoiceForm(forms.Form):
    """The occasions and filters of one of a person's channels."""

    occasions = OccasionsField(required=False)
    least_risk = forms.ChoiceField(
        label="Risk", choices=filters.LEAST_RISKS.items(), required=False
    )
    agents = NamesField(
        "Agents", "Names with commas between, such as ops, claude-*. Empty for all."
    )
    assignment = forms.ChoiceField(choices=filters.PERSONAL_ASSIGNMENTS.items(), required=False)

    @staticmethod
    def initial_for(choice: Choice) -> dict[str, Any]:
        return {"occasions": choice.occasions, **choice.stored_filters}

    @property
    def filters(self) -> Filters:
        names = ("least_risk", "agents", "assignment", "assigned_to")
        return Filters(**{name: self.cleaned_data[name] for name in names if name in self.fields})


class EndpointForm(ChoiceForm, forms.ModelForm):
    """Adds an endpoint, or with an instance changes one. It never shows a stored URL."""

    occasions = OccasionsField(more=AppEvent.choices)

    class Meta:
        model = Endpoint
        fields = ("kind", "url", "name")
        widgets = {
            "url": forms.URLInput({"placeholder": "https://", "autocomplete": "off", "size": 50})
        }
        help_texts = {"url": "It is kept secret: only its host is shown again."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial.pop("url", None)
        if self.instance.pk:
            self._prepare_to_change()
        else:
            self._prepare_to_add()

    def _prepare_to_add(self) -> None:
        # The admin's form has a field for a channel's ID, but only where the hub has a Slack app.
        if "slack_channel" not in self.fields or not settings.REVIEWHUB_SLACK:
            kind = self.fields["kind"]
            assert isinstance(kind, forms.ChoiceField)
            kind.choices = [each for each in Endpoint.Kind.choices if each[0] != Channel.SLACK_APP]
            self.fields["url"].required = True

    def _prepare_to_change(self) -> None:
        self.initial.update(self.initial_for(self.instance))
        self.fields.pop("kind", None)
        if self.instance.kind != Endpoint.Kind.WEBHOOK:
            self.fields["occasions"] = OccasionsField()
        if self.instance.user and self.instance.user.is_program:
            # An outside agent's receiver is sent its own decisions, and has no occasion.
            self.fields["occasions"].required = False
        if url := self.fields.get("url"):
            url.label = "New URL"
            url.help_text = "Leave it empty to keep the present one."
            if self.instance.secret:
                url.help_text += " The signing secret stays the same."

    def clean_occasions(self) -> list[str]:
        kind = self.cleaned_data.get("kind", self.instance.kind)
        try:
            return Occasion.checked(self.cleaned_data["occasions"], kind)
        except Invalid as refusal:
            raise forms.ValidationError(refusal.message) from None

    def clean_url(self) -> str:
        url = self.cleaned_data["url"]
        try:
            if url:
                addresses.check_as_written(url)
        except Invalid as refusal:
            raise forms.ValidationError(refusal.message) from None
        return url


class TeamEndpointForm(EndpointForm):
    assignment = forms.ChoiceField(choices=filters.TEAM_ASSIGNMENTS.items(), required=False)
    assigned_to = NamesField(
        "Assigned to", "Only requests that a rule assigns to one of these groups or people."
    )

    def clean(self) -> None:
        super().clean()
        given = self.cleaned_data
        if given.get("assignment") == filters.UNASSIGNED and given.get("assigned_to"):
            self.add_error("assigned_to", "An unassigned request is assigned to nobody.")
        if self.instance.pk or "kind" not in given:
            return
        needed, unused = "url", "slack_channel"
        if given["kind"] == Endpoint.Kind.SLACK_APP:
            needed, unused = unused, needed
        if given.get(needed) == "":
            self.add_error(needed, "This kind of endpoint needs it.")
        if given.get(unused):
            self.add_error(unused, "This kind of endpoint has no use for it. Leave it empty.")


class DeliveryFilterForm(forms.Form):
    status = forms.ChoiceField(choices=[("", "Any"), *Delivery.Status.choices], required=False)
    channel = forms.ChoiceField(
        choices=[("", "Any"), *(each for each in Channel.choices if each[0] != Channel.TAB)],
        required=False,
    )
    event = forms.ChoiceField(
        label="Occasion",
        choices=[("", "Any"), *Occasion.choices, *AppEvent.choices],
        required=False,
    )
    endpoint = forms.ModelChoiceField(Endpoint.objects.none(), empty_label="Any", required=False)
    search = forms.CharField(required=False, max_length=200, widget=forms.SearchInput)

    def __init__(self, data: Any, endpoints: Any) -> None:
        super().__init__(data, label_suffix="")
        self.fields["endpoint"].queryset = endpoints  # type: ignore[attr-defined]
