from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.template.loader import render_to_string
from django.urls import path

from reviewhub.accounts import access
from reviewhub.accounts.admin_base import OwnTeamsFilter, TeamRowsAdmin, signed_in_user
from reviewhub.accounts.models import Role
from reviewhub.approvals import actions, known_tools
from reviewhub.approvals.admin.forms import ImportForm, RuleForm
from reviewhub.approvals.dry_run import try_rule
from reviewhub.approvals.models import Rule
from reviewhub.approvals.rule_warnings import warnings_for
from reviewhub.refusals import Refusal
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.checks import problem_with
from reviewhub.runtime.gate.rules.inventory import Inventory
from reviewhub.runtime.gate.rules.routing import ROUTING_FIELDS

_MOST_MESSAGES = 20


@admin.register(Rule)
class RuleAdmin(TeamRowsAdmin):
    """A team's admin sees the hub's rules too, since they decide that team's calls."""

    form = RuleForm
    change_form_template = "rules/admin_form.html"
    change_list_template = "rules/admin_list.html"
    list_filter = ("effect", "enabled", ("team", OwnTeamsFilter))
    list_select_related = ("team",)
    search_fields = ("name", "agent", "tool", "condition")

    class Media:
        css = {"all": ["css/rules.css"]}

    def visible(self, request: HttpRequest) -> Q:
        return super().visible(request) | Q(team=None)

    def has_change_permission(self, request: HttpRequest, obj: Rule | None = None) -> bool:
        ours = obj is None or obj.team_id is not None or request.user.is_superuser
        return ours and self.has_module_permission(request)

    def has_delete_permission(self, request: HttpRequest, obj: Rule | None = None) -> bool:
        return self.has_change_permission(request, obj)

    def get_readonly_fields(self, request: HttpRequest, obj: Rule | None = None) -> Any:
        return ("team_name", "history") if obj else ()

    def get_fieldsets(self, request: HttpRequest, obj: Rule | None = None) -> Any:
        if obj and not self.has_change_permission(request, obj):
            return [(None, {"fields": ["name", "team_name", "effect", "history"]})]
        team = "team_name" if obj else "team"
        return [
            (None, {"fields": ["name", team, "effect", "message", "enabled", "version"]}),
            ("Which calls", {"fields": ["agent", "tool", "condition", "outside"]}),
            ("If it asks", {"fields": ["approvals", "role", "needs_reason", "deadline"]}),
            ("Where its card goes", {"fields": list(ROUTING_FIELDS)}),
            *([("Versions", {"fields": ["history"]})] if obj else []),
        ]

    def formfield_for_foreignkey(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        field = super().formfield_for_foreignkey(db_field, request, **kwargs)
        return _allow_whole_hub(field, request)

    @admin.display(description="team", ordering="team__slug")
    def team_name(self, rule: Rule) -> str:
        return str(rule.team or "The whole hub")

    def get_list_display(self, request: HttpRequest) -> Any:
        inventory = known_tools.take()  # once for the page, not for each row

        def calls(rule: Rule) -> str:
            problem = problem_with(rule.spec, inventory)
            warnings = [] if problem else _warnings(request, rule, inventory)
            context = {"rule": rule, "problem": problem, "warnings": warnings}
            return render_to_string("rules/admin_calls.html", context)

        return ("name", "effect", "enabled", "team_name", calls)

    @admin.display(description="Newest first")
    def history(self, rule: Rule) -> str:
        versions = [(each, files.as_yaml(each.body)) for each in rule.versions.all()[:50]]
        return render_to_string("rules/admin_versions.html", {"versions": versions})

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        obj.pk = actions.save_rule(signed_in_user(request), form.spec, obj if change else None).pk
        for warning in warnings_for(form.spec, form.rule_team):
            self.message_user(request, f"“{form.spec.name}”: {warning}", messages.WARNING)

    def delete_model(self, request: HttpRequest, obj: Rule) -> None:
        actions.delete_rule(signed_in_user(request), obj)

    def changeform_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = super().changeform_view(request, *args, **kwargs)
        # The dry run is slow, so it is done here, after the admin's transaction has ended.
        context = getattr(response, "context_data", None) or {}
        form = context["adminform"].form if "adminform" in context else None
        if form is not None and form.is_dry_run and not form.errors:
            saved = Rule.objects.filter(pk=form.instance.pk).first()
            context["report"] = try_rule(signed_in_user(request), form.rule_team, form.spec, saved)
            context["warnings"] = warnings_for(form.spec, form.rule_team)
        elif form is not None and not form.is_bound and form.instance.pk:
            inventory = known_tools.take()
            problem = problem_with(form.instance.spec, inventory)
            found = [problem] if problem else _warnings(request, form.instance, inventory)
            context["warnings"] = found
        return response

    def get_urls(self) -> list[Any]:
        view = self.admin_site.admin_view
        return [
            path("import/", view(self.import_view), name="approvals_rule_import"),
            path("export/", view(self.export_view), name="approvals_rule_export"),
            *super().get_urls(),
        ]

    def export_view(self, request: HttpRequest) -> HttpResponse:
        """The rules that this admin may change, so that the file imports again as it is."""
        rules = self.get_queryset(request).select_related("team")
        rules = rules if request.user.is_superuser else rules.exclude(team=None)
        text = files.export(rule.spec for rule in rules if isinstance(rule, Rule))
        headers = {"Content-Disposition": 'attachment; filename="rules.yaml"'}
        return HttpResponse(text, "application/yaml; charset=utf-8", headers=headers)

    def import_view(self, request: HttpRequest) -> HttpResponse:
        if not self.has_add_permission(request):
            raise PermissionDenied
        form = ImportForm(request.POST, request.FILES) if request.POST else ImportForm()
        team: Any = _allow_whole_hub(form.fields["team"], request)
        team.queryset = access.teams_of(request.user, Role.ADMIN)
        context = {"title": "Import rules", "opts": self.opts, "form": form, "media": self.media}
        if form.is_valid():
            given, pretend = form.cleaned_data, "_check" in request.POST
            content = given["file"].read(files.MOST_BYTES + 1)
            try:
                context["result"] = result = actions.import_rules(
                    signed_in_user(request),
                    content,
                    given["team"],
                    prune=given["prune"],
                    pretend=pretend,
                )
            except Refusal as refusal:
                context["problems"] = refusal.message.splitlines()
            else:
                if not pretend:
                    self.message_user(request, f"Rules imported: {result}.")
                    for warning in result.warnings[:_MOST_MESSAGES]:
                        self.message_user(request, warning, messages.WARNING)
                    if (more := len(result.warnings) - _MOST_MESSAGES) > 0:
                        self.message_user(request, f"And {more} more.", messages.WARNING)
                    return redirect("admin:approvals_rule_changelist")
        return render(
            request, "rules/admin_import.html", self.admin_site.each_context(request) | context
        )


def _warnings(request: HttpRequest, rule: Rule, inventory: Inventory) -> list[str]:
    """Of a rule for the whole hub, a team's admin is told only what concerns their own teams."""
    if rule.team or request.user.is_superuser:
        return warnings_for(rule.spec, rule.team, inventory)
    teams = access.teams_of(request.user, Role.ADMIN)
    found = (text for team in teams for text in warnings_for(rule.spec, team, inventory))
    return list(dict.fromkeys(found))


def _allow_whole_hub(field: Any, request: HttpRequest) -> Any:
    """Only a superuser may leave the team out."""
    field.required = not request.user.is_superuser
    field.empty_label = None if field.required else "The whole hub"
    return field
