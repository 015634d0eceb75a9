from typing import Any

from django import forms

from reviewhub.accounts.models import Team
from reviewhub.approvals import known_tools
from reviewhub.approvals.actions.rules import RulesByName
from reviewhub.approvals.duration_field import DurationField
from reviewhub.approvals.models import Rule
from reviewhub.approvals.models.rules import SPEC_COLUMNS
from reviewhub.runtime.gate.rules.checks import MOST_APPROVALS, check
from reviewhub.runtime.gate.rules.notation import tidy
from reviewhub.runtime.gate.rules.routing import with_known_spellings
from reviewhub.runtime.gate.rules.spec import DURATIONS, BadRule, Spec, write_duration

_NAMES = "Names with commas between; * is a wildcard. Empty for all."


class RuleForm(forms.ModelForm):
    version = forms.IntegerField(widget=forms.HiddenInput, initial=1)
    approvals = forms.IntegerField(
        label="Approvers",
        initial=1,
        min_value=1,
        max_value=MOST_APPROVALS,
        help_text="How many different people must allow it.",
    )
    role = forms.ChoiceField(
        choices=[("", "reviewer"), ("lead", "lead"), ("admin", "admin")],
        required=False,
        help_text="The lowest role that may allow it.",
    )
    deadline = DurationField(
        required=False, help_text="Such as 15m, 1h30m or 2d. When it passes, the call is denied."
    )
    escalate_after = DurationField(
        required=False, help_text="Such as 20m. The team's leads are then told, and it waits on."
    )
    spec: Spec
    rule_team: Team | None

    class Meta:
        model = Rule
        fields = ("team", *SPEC_COLUMNS, "version")
        widgets = {
            "condition": forms.Textarea({"rows": 4, "spellcheck": "false"}),
            "message": forms.TextInput({"class": "vLargeTextField"}),
        }
        labels = {"needs_reason": "Needs a reason", "assign": "Assign to"}
        help_texts = {
            "effect": "Where several rules match, deny beats ask, and ask beats allow.",
            "agent": _NAMES,
            "tool": _NAMES,
            "condition": "CEL on args, agent, tool, team, risk, read_only, effects (what the call "
            "does: a list, each with a kind and a target), project (its folder), requester "
            "(the username of whoever started it) and context (what its thread was started with). "
            "Empty for always."
            "<code>args.amount &gt; 100</code>"
            '<code>has(context.plan) &amp;&amp; context.plan == "free"</code>'
            '<code>effects.exists(e, e.kind == "publish")</code>'
            '<code>effects.exists(e, e.kind == "edit" &amp;&amp; e.target != project)</code>'
            '<code>path_matches(args.path, ".env") || !path_inside(args.path, "docs")</code>'
            '<code>shell_runs(args.command, "rm") || shell_touches(args.command, ".env")</code>'
            '<code>shell_only(args.command, ["ls", "git status"])</code>',
            "message": "Told to the agent on a denial, and shown on the card when the rule asks.",
            "assign": "Usernames and groups, with commas between. They are told, and anyone may "
            "still decide. Empty for the whole team.",
            "priority": "Where it comes in the order by urgency. Empty for normal.",
            "risk": "What the card shows, in place of the call's own. It is never lowered for a "
            "call that publishes, deletes or has another risky effect.",
            "outside": "For agents and tools that the hub cannot see. Names are not checked.",
        }

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        for name in DURATIONS:
            if seconds := getattr(self.instance, name):
                self.initial[name] = write_duration(seconds)

    @property
    def is_dry_run(self) -> bool:
        return "_dry_run" in self.data

    def is_valid(self) -> bool:
        """A dry run is never valid, so that the admin shows the form again and saves nothing."""
        return super().is_valid() and not self.is_dry_run

    def clean_name(self) -> str:
        name = str(self.cleaned_data["name"])
        return name if name == self.instance.name else tidy(name)

    def clean_condition(self) -> str:
        return str(self.cleaned_data["condition"]).replace("\r\n", "\n")

    def clean(self) -> None:
        if self.errors:
            return
        values = self.cleaned_data
        self.rule_team = team = self.instance.team if self.instance.pk else values["team"]
        spec = Spec(team=team.slug if team else "", **{n: values[n] for n in SPEC_COLUMNS})
        known = known_tools.take()
        self.spec = with_known_spellings(spec, known)
        try:
            check(self.spec, known)
        except BadRule as mistake:
            self.add_error(mistake.field, mistake.problem)
        if "name" in values and RulesByName(team).is_taken(self.spec.name, besides=self.instance):
            self.add_error("name", "There is already a rule of this name.")
        if self.instance.pk and values["version"] != self.instance.version:
            # The form is shown again with the newer version number, so a second Save succeeds.
            self.data = dict(self.data.items()) | {"version": self.instance.version}
            self.add_error(
                None,
                f"Someone else has saved version {self.instance.version} since you opened this "
                "page. It is listed under Versions. Save again to replace it.",
            )


class ImportForm(forms.Form):
    file = forms.FileField(allow_empty_file=True, help_text="YAML, as Export writes it.")
    team = forms.ModelChoiceField(
        Team.objects.none(),
        help_text="For the rules that name none. Exported rules of the whole hub are not copied.",
    )
    prune = forms.BooleanField(
        required=False, label="Delete the other rules of the teams in the file"
    )
