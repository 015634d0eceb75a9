"""The rule that the builder's fields describe, or what is wrong with them."""

import re
from dataclasses import replace

from django.forms import Form
from django.http import QueryDict
from django.utils.text import Truncator

from reviewhub.accounts import access
from reviewhub.accounts.models import Role, Team, User
from reviewhub.approvals.models import Rule
from reviewhub.dashboard.display.text import plain
from reviewhub.dashboard.rules.comparisons import Comparison
from reviewhub.dashboard.rules.forms import (
    ArgumentRow,
    EffectRow,
    RuleForm,
    rows_in,
)
from reviewhub.dashboard.rules.known import THE_PROJECT, Known
from reviewhub.refusals import Forbidden, Invalid
from reviewhub.runtime.gate.effects.kinds import KIND_LABELS, Effect
from reviewhub.runtime.gate.rules import writing
from reviewhub.runtime.gate.rules.checks import LENGTHS, check
from reviewhub.runtime.gate.rules.routing import with_known_spellings
from reviewhub.runtime.gate.rules.selectors import names_in
from reviewhub.runtime.gate.rules.spec import WHOLE_HUB, BadRule, Spec


def teams_for(user: User) -> dict[str, Team | None]:
    """Those that the person may draft a rule for, by slug. None is the whole hub."""
    teams: dict[str, Team | None] = {
        team.slug: team for team in access.teams_of(user, Role.LEAD).order_by("slug")
    }
    if user.is_superuser:
        teams[WHOLE_HUB] = None
    if not teams:
        raise Forbidden("Drafting a rule needs the lead role.")
    return teams


class Draft:
    """`spec` is the rule, unless there are `problems`."""

    def __init__(self, user: User, data: QueryDict) -> None:
        teams, slug = teams_for(user), data.get("team", "")
        if slug not in teams:
            raise Forbidden("Drafting a rule needs the lead role in the team that it is for.")
        self.team = team = teams[slug]
        self.may_save = access.holds(user, team, Role.ADMIN) if team else True
        choices = [(slug, plain(each or "The whole hub")) for slug, each in teams.items()]
        self.form = RuleForm(data, choices)
        self.effect_rows = rows_in(data, EffectRow)
        self.argument_rows = rows_in(data, ArgumentRow)
        self.problems = [
            f"{self.form[name].label}: {errors[0]}" for name, errors in self.form.errors.items()
        ]
        values = self.form.cleaned_data
        self.effect: str = values.get("effect", "")
        self.requesters = names_in(values.get("requester", ""))
        self.context: dict[str, str] = values.get("context", {})
        self.ticked: list[str] = values.get("tools", [])
        tools = dict.fromkeys([*self.ticked, *names_in(values.get("other_tools", ""))])
        self.known = Known(team, values.get("agent", ""), ", ".join(tools))
        self.effects = [_effect(row) for row in self.effect_rows if self._is_valid(row)]
        self.comparisons = [
            self._comparison(row) for row in self.argument_rows if self._is_valid(row)
        ]
        condition = self._condition()
        self.spec = None if self.problems else self._checked(self._spec(condition))

    @property
    def in_words(self) -> str:
        """Such as "Allow refund for support if amount is at most 50"."""
        verb = "Ask about" if self.effect == "ask" else self.effect.capitalize()
        agent = f" for {self.known.agent}" if self.known.agent else ""
        words = f"{verb} {self.known.tool or 'any tool'}{agent}"
        tests = [str(each) for each in self.comparisons]
        if self.requesters:
            tests.append(f"{' or '.join(self.requesters)} started it")
        tests += [f"the context's {name} is {text}" for name, text in self.context.items()]
        effects = " or ".join(map(effect_in_words, self.effects))
        if effects and self.effect == "allow":
            words += f" to {effects}"
        elif effects:
            tests.insert(0, f"it would {effects}")
        return f"{words} if {' and '.join(tests)}" if tests else words

    def _is_valid(self, row: Form) -> bool:
        typed = next((row.data[name] for name in ("argument", "target") if row.data.get(name)), "")
        for errors in row.errors.values():
            self.problems.append(f"{typed[:40]}: {errors[0]}" if typed else str(errors[0]))
        return row.is_valid()

    def _comparison(self, row: Form) -> Comparison:
        cells = row.cleaned_data
        return Comparison(self.known.argument(cells["argument"]), cells["operator"], cells["value"])

    def _condition(self) -> str:
        parts = []
        if self.effects:
            write = writing.only_effects if self.effect == "allow" else writing.any_effect
            parts.append(write(self.effects, THE_PROJECT))
        for comparison in self.comparisons:
            try:
                parts.append(comparison.condition(self.effect))
            except Invalid as mistake:
                self.problems.append(f"{comparison.argument.name}: {mistake.message}")
        if self.requesters:
            parts.append(f"requester in {writing.literal(self.requesters)}")
        for name, text in self.context.items():
            place = "context"
            for key in map(writing.literal, name.split(".")):
                parts.append(f"{key} in {place}")
                place += f"[{key}]"
            # As text, so that 7 in the form also matches the number 7.
            parts.append(f"string({place}) == {writing.literal(text)}")
        return " && ".join(parts)

    def _spec(self, condition: str) -> Spec:
        values = self.form.cleaned_data
        return Spec(
            name=values["name"] or self._free_name(),
            team=self.team.slug if self.team else "",
            effect=self.effect,
            agent=self.known.agent,
            tool=self.known.tool,
            condition=condition,
            message=values["message"],
            **{name: values[name] for name in RuleForm.TERMS},
        )

    def _free_name(self) -> str:
        """Two rules whose words differ only past the cut would otherwise clash."""
        words = Truncator(" ".join(plain(self.in_words).split())).chars(LENGTHS["name"] - 6)
        alike = Rule.objects.filter(team=self.team, name__startswith=words)
        taken = set(alike.values_list("name", flat=True))
        names = [words, *(f"{words} ({number})" for number in range(2, len(taken) + 2))]
        return next(name for name in names if name not in taken)

    def _checked(self, spec: Spec) -> Spec | None:
        if not (spec.agent or spec.tool or spec.condition):
            self.problems.append(
                "Choose an agent or a tool, or add a test. For every call, write *."
            )
            return None
        spec = with_known_spellings(spec, self.known.inventory)
        # `outside` stops names from being checked, now and later, so it is set only if needed.
        for each in (spec, replace(spec, outside=True)):
            try:
                check(each, self.known.inventory)
            except BadRule as mistake:
                field = mistake.field
                label = self.form[field].label if field in RuleForm.TERMS else field.capitalize()
                problem = f"{label}: {mistake.problem}"
                continue
            if not Rule.objects.filter(team=self.team, name=each.name).exists():
                return each
            problem = "Name: There is already a rule of this name."
            break
        self.problems.append(problem)
        return None


def _effect(row: Form) -> Effect:
    kind, target = row.cleaned_data["kind"], row.cleaned_data["target"]
    # A target is compared exactly, so it is put in the form in which calls are read.
    if kind in ("read", "edit") and target.lower() in (THE_PROJECT, "project", "."):
        target = THE_PROJECT
    elif kind == "run":
        target = " ".join(target.split())
    elif kind == "fetch":
        target = target.lower().split("://", 1)[-1].partition("/")[0] or target
        target = re.sub(r"(?<=[^:]):\d+$", "", target)
    elif target.startswith("/"):
        target = target.rstrip("/") or "/"
    return Effect(kind, target)


def effect_in_words(effect: Effect) -> str:
    if effect.target:
        return effect.in_words(THE_PROJECT)
    anything = {
        "read": "any folder",
        "edit": "any folder",
        "run": "any command",
        "fetch": "any host",
    }
    return f"{KIND_LABELS[effect.kind]} {anything.get(effect.kind, '')}".strip()
