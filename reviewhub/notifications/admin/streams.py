"""Where the trail and its signed heads are sent."""

from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.admin.widgets import AdminTextInputWidget
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect

from reviewhub.accounts.admin_base import TeamRowsAdmin, signed_in_user
from reviewhub.notifications import actions, addresses
from reviewhub.notifications.models import Stream
from reviewhub.notifications.views.after_saving import remember_new_secret, take_new_secret
from reviewhub.refusals import Invalid


class StreamForm(forms.ModelForm):
    """Its fields are not the model's, so a credential is never sent back to the browser."""

    address = forms.CharField(
        label="URL", max_length=2048, widget=AdminTextInputWidget, help_text="Where to post."
    )
    header = forms.CharField(
        label="Authorization header",
        widget=AdminTextInputWidget({"autocomplete": "off"}),
        required=False,
        help_text="If the receiver needs one, such as Bearer abc123.",
    )
    start = forms.IntegerField(
        label="Send from event",
        required=False,
        min_value=1,
        help_text="Left empty, a new stream starts at the first event, and another goes on.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["address"].required = not self.instance.pk
        if self.instance.pk:
            self.fields["address"].help_text = "Leave it empty to keep the stored one."
            self.fields["header"].help_text = "Left empty, it is kept unless the URL changes."

    def clean_address(self) -> str:
        try:
            if url := self.cleaned_data["address"]:
                addresses.check_as_written(url)
        except Invalid as refusal:
            raise forms.ValidationError(refusal.message) from None
        return str(url)

    def changes(self) -> dict[str, Any]:
        given = self.cleaned_data
        changes = {"name": given["name"], "is_active": given["is_active"]}
        if given["address"]:  # the header was meant for the old address
            changes |= {"url": given["address"], "authorization": ""}
        if given["header"]:
            changes["authorization"] = given["header"]
        return changes | ({"position": given["start"] - 1} if given["start"] else {})


@admin.register(Stream)
class StreamAdmin(TeamRowsAdmin):
    form = StreamForm
    list_display = ("name", "team", "sends", "host", "is_active", "position", "problem")
    list_select_related = ("team",)
    sortable_by = ("name", "team", "position")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def get_fields(self, request: HttpRequest, obj: Stream | None = None) -> Any:
        fixed = self.get_readonly_fields(request, obj) or ("team", "sends")
        return ("name", *fixed, "address", "header", "start", "is_active")

    def get_readonly_fields(self, request: HttpRequest, obj: Stream | None = None) -> Any:
        return ("team", "sends", "host", "position", "problem") if obj else ()

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        required = not signed_in_user(request).is_superuser
        return super().formfield_for_foreignkey(db_field, request, required=required, **kwargs)

    def save_model(self, request: HttpRequest, obj: Stream, form: Any, change: bool) -> None:
        by = signed_in_user(request)
        if change:
            actions.change_stream(by, obj, **form.changes())
        else:
            obj.pk = actions.add_stream(
                by, Stream(team=obj.team, sends=obj.sends, **form.changes())
            ).pk
            obj.refresh_from_db()

    def response_add(self, request: HttpRequest, obj: Any, *args: Any, **kw: Any) -> HttpResponse:
        remember_new_secret(request, obj)
        return redirect("admin:notifications_stream_change", obj.pk)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        streams: Any = self.get_queryset(request)
        if request.method == "GET" and (added := take_new_secret(request, streams)):
            return self.show_once(request, "Signing secret", added.secret)
        return super().changeform_view(request, *args, **kwargs)

    def delete_model(self, request: HttpRequest, obj: Stream) -> None:
        actions.remove_stream(signed_in_user(request), obj)
