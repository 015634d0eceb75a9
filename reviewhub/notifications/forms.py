from django import forms

from reviewhub.notifications import addresses
from reviewhub.notifications.models import Endpoint, Occasion
from reviewhub.refusals import Invalid


class OccasionsField(forms.MultipleChoiceField):
    widget = forms.CheckboxSelectMultiple

    def __init__(self, required: bool = True) -> None:
        super().__init__(
            label="Told when",
            choices=Occasion.choices,
            initial=Occasion.values,
            required=required,
            error_messages={"required": "Choose at least one."},
        )


class OccasionsForm(forms.Form):
    occasions = OccasionsField(required=False)


class EndpointForm(forms.ModelForm):
    occasions = OccasionsField()

    class Meta:
        model = Endpoint
        fields = ("kind", "url", "name")
        widgets = {
            "url": forms.URLInput({"placeholder": "https://", "autocomplete": "off", "size": 50})
        }
        help_texts = {"url": "It is kept secret: only its host is shown again."}

    def clean_url(self) -> str:
        try:
            addresses.check_as_written(self.cleaned_data["url"])
        except Invalid as refusal:
            raise forms.ValidationError(refusal.message) from None
        return self.cleaned_data["url"]
