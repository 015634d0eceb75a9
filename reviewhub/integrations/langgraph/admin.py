import json
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from reviewhub.accounts.admin_base import ReadOnlyAdmin, TeamRowsAdmin, signed_in_user
from reviewhub.integrations.langgraph import actions, models
from reviewhub.refusals import Refusal
from reviewhub.runtime.basics import codec


class _SizedAdmin(ReadOnlyAdmin):
    """The serialized data is left out: it can hold secrets, and cannot be masked."""

    readonly_fields = ("size",)

    def size(self, row: Any) -> str:
        return f"{len(row.data):,} bytes"


@admin.register(models.SavedCheckpoint, models.SavedValue, models.SavedWrite, models.SavedPiece)
class SavedAdmin(_SizedAdmin):
    team_field = "owner__team"
    list_display = ("__str__", "thread_id", "size")
    search_fields = ("thread_id__exact",)


@admin.register(models.StoreItem)
class StoreItemAdmin(_SizedAdmin):
    list_display = ("__str__", "team", "updated_at", "size")


class ResumeValuesForm(forms.ModelForm):
    """Django's own JSON field takes null and an empty text for no value."""

    on_allow = forms.CharField(
        label="Allow resumes with", initial="true", help_text='As JSON: true, or "approve".'
    )
    on_deny = forms.CharField(
        label="Deny resumes with",
        initial="false",
        help_text='As JSON. {reason} stands for the reason, as in {"why": "{reason}"}.',
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.instance.pk:
            self.initial["on_allow"] = codec.encode(self.instance.allow)
            self.initial["on_deny"] = codec.encode(self.instance.deny)

    def clean(self) -> dict[str, Any]:
        given = self.cleaned_data
        for name in ("allow", "deny"):
            try:
                setattr(self.instance, name, json.loads(given.get(f"on_{name}", "null")))
            except (ValueError, RecursionError):
                problem = "This is not JSON. Write true or false in lower case, and text in quotes."
                self.add_error(f"on_{name}", problem)
        if not self.errors:
            self.instance.agent, self.instance.node = given["agent"], given["node"]
            try:
                actions.check_resume_values(self.instance)
            except Refusal as refusal:
                self.add_error(None, refusal.message)
        return super().clean() or given


@admin.register(models.ResumeValues)
class ResumeValuesAdmin(TeamRowsAdmin):
    form = ResumeValuesForm
    list_display = ("__str__", "team", "values")
    fields = ("team", "agent", "node", "on_allow", "on_deny")

    @admin.display(description="Allow and Deny resume with")
    def values(self, row: models.ResumeValues) -> str:
        return f"{codec.encode(row.allow)} and {codec.encode(row.deny)}"

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_module_permission(request)

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        actions.save_resume_values(signed_in_user(request), obj)

    def delete_model(self, request: HttpRequest, obj: Any) -> None:
        actions.delete_resume_values(signed_in_user(request), obj)
