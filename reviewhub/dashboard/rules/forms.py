"""The builder's fields: those of the rule, and those of each row of tests."""

from typing import Any

from django import forms
from django.http import QueryDict

from reviewhub.approvals.duration_field import DurationField
from reviewhub.dashboard.rules.comparisons import COMPARISONS
from reviewhub.refusals import Invalid
from reviewhub.runtime.gate.cards import PRIORITIES, RISKS
from reviewhub.runtime.gate.effects.kinds import KIND_LABELS, KINDS, ORDINARY
from reviewhub.runtime.gate.rules.checks import LENGTHS, MOST_APPROVALS
from reviewhub.runtime.gate.rules.routing import ROUTING_FIELDS

MOST_ROWS = 20
LONGEST_VALUE = 500


def _name_input(**attributes: str) -> forms.TextInput:
    return forms.TextInput({"spellcheck": "false", "autocapitalize": "off", **attributes})


class NamesField(forms.Field):
    """Ticked names. Any is valid, since one that is not known may be typed as well."""

    widget = forms.MultipleHiddenInput

    def to_python(self, value: Any) -> list[str]:
        return list(value or ())


class PairsField(forms.CharField):
    """Such as "plan=gold, region=eu", as a dict."""

    def clean(self, value: Any) -> dict[str, str]:
        pairs = [each.partition("=") for each in super().clean(value).split(",") if each.strip()]
        found = {name.strip(): text.strip() for name, _, text in pairs}
        if len(found) < len(pairs) or not all([*found, *found.values()]):
            raise forms.ValidationError("Write name=value, each name once, with commas between.")
        return found


class RuleForm(forms.Form):
    team = forms.ChoiceField()
    effect = forms.ChoiceField(
        choices=[("allow", "Allow"), ("ask", "Ask"), ("deny", "Deny")], widget=forms.RadioSelect
    )
    agent = forms.CharField(
        required=False,
        max_length=LENGTHS["agent"],
        widget=_name_input(list="known-agents", placeholder="Any agent"),
    )
    requester = forms.CharField(
        label="Started by",
        required=False,
        max_length=LONGEST_VALUE,
        widget=_name_input(placeholder="Anyone"),
    )
    context = PairsField(
        label="Context has",
        required=False,
        max_length=LONGEST_VALUE,
        widget=_name_input(placeholder="plan=gold, region=eu"),
    )
    tools = NamesField(required=False)
    other_tools = forms.CharField(
        required=False,
        max_length=LENGTHS["tool"],
        widget=_name_input(placeholder="mcp__github__*, send_email"),
        help_text="Names that are not listed, with commas between. * is a wildcard.",
    )
    approvals = forms.IntegerField(
        label="Approvers", required=False, min_value=1, max_value=MOST_APPROVALS
    )
    role = forms.ChoiceField(
        label="Lowest role",
        required=False,
        choices=[("", "Reviewer"), ("lead", "Lead"), ("admin", "Admin")],
    )
    deadline = DurationField(
        label="Deny if undecided after",
        required=False,
        max_length=40,
        widget=_name_input(placeholder="Such as 30m or 2d"),
    )
    needs_reason = forms.BooleanField(label="Each approver must give a reason", required=False)
    assign = forms.CharField(
        label="Assign to",
        required=False,
        max_length=LENGTHS["assign"],
        widget=_name_input(list="known-assignees", placeholder="The whole team"),
        help_text="Usernames and groups, with commas between. They are told; anyone may decide.",
    )
    priority = forms.ChoiceField(
        required=False,
        choices=[("" if each == "normal" else each, each.capitalize()) for each in PRIORITIES],
    )
    risk = forms.ChoiceField(
        label="Risk on the card",
        required=False,
        choices=[("", "The call's own"), *((each, each.capitalize()) for each in RISKS)],
    )
    escalate_after = DurationField(
        label="Tell the leads after",
        required=False,
        max_length=40,
        widget=_name_input(placeholder="Such as 15m"),
    )
    name = forms.CharField(
        required=False,
        max_length=LENGTHS["name"],
        help_text="Left empty, the rule is named after what it does.",
    )
    message = forms.CharField(
        required=False,
        max_length=LENGTHS["message"],
        help_text="Told to the agent on a denial, and shown on the card when the rule asks.",
    )

    TERMS = ("approvals", "role", "deadline", "needs_reason", *ROUTING_FIELDS)

    def __init__(self, data: QueryDict, teams: list[tuple[str, str]]) -> None:
        if data.get("effect") != "ask":
            # The terms are hidden then, so what was left in them must not count, or be an error.
            data = data.copy()
            data.update(dict.fromkeys(self.TERMS, "") | {"approvals": "1"})
        super().__init__(data)
        self.fields["team"] = forms.ChoiceField(choices=teams)

    def clean_approvals(self) -> int:
        return self.cleaned_data["approvals"] or 1


class EffectRow(forms.Form):
    kind = forms.ChoiceField(
        choices=[
            ("", "Choose…"),
            ("Ordinary", [(kind, KIND_LABELS[kind]) for kind in ORDINARY]),
            ("Risky", [(kind, KIND_LABELS[kind]) for kind in KINDS if kind not in ORDINARY]),
        ],
        widget=forms.Select({"aria-label": "Effect"}),
        error_messages={"required": "Choose what the call would do."},
    )
    target = forms.CharField(
        required=False,
        max_length=LONGEST_VALUE,
        widget=_name_input(list="known-targets", placeholder="Any", **{"aria-label": "Target"}),
    )

    TYPED = ("kind", "target")


class ArgumentRow(forms.Form):
    argument = forms.CharField(
        max_length=200,
        widget=_name_input(
            list="known-arguments", placeholder="Argument", **{"aria-label": "Argument"}
        ),
        error_messages={"required": "Choose an argument."},
    )
    operator = forms.ChoiceField(
        choices=list(COMPARISONS.items()), widget=forms.Select({"aria-label": "Test"})
    )
    value = forms.CharField(
        max_length=LONGEST_VALUE,
        strip=False,  # the space counts in: contains " -f"
        widget=_name_input(placeholder="Value", **{"aria-label": "Value"}),
        error_messages={"required": "Give a value."},
    )

    TYPED = ("argument", "value")


def rows_in(data: QueryDict, row: type[EffectRow | ArgumentRow]) -> list[forms.Form]:
    """A form for each row that is not blank.

    Rows repeat their fields' names, so the page adds or drops one without renumbering the rest.
    """
    columns = {name: data.getlist(name) for name in row.base_fields}
    lengths = {len(column) for column in columns.values()}
    if len(lengths) > 1:
        raise Invalid("A row of tests has a field missing. Reload the page.")
    found = [
        dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)
    ]
    found = [cells for cells in found if any(cells[name] for name in row.TYPED)]
    if len(found) > MOST_ROWS:
        raise Invalid(f"A rule may have {MOST_ROWS} tests of each sort.")
    return [row(cells, auto_id=False) for cells in found]
