"""Saving, deleting and importing rules. Each change is recorded in the trail, with the rule."""

from dataclasses import dataclass, field, replace
from functools import cache

from django.db import IntegrityError, transaction

from reviewhub.accounts.action_helpers import By, actor_of
from reviewhub.accounts.models import Team
from reviewhub.approvals import known_tools
from reviewhub.approvals.access import require_admin_of
from reviewhub.approvals.models import Rule, RuleVersion
from reviewhub.approvals.models.rules import SPEC_COLUMNS
from reviewhub.approvals.rule_warnings import warnings_for
from reviewhub.audit import trail
from reviewhub.refusals import Conflict, Forbidden
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.checks import check, problem_with
from reviewhub.runtime.gate.rules.notation import look_of, tidy
from reviewhub.runtime.gate.rules.routing import with_known_spellings
from reviewhub.runtime.gate.rules.spec import BadRule, Spec

_NO_COPY = "The whole hub already has this rule, so no copy is made. For one, name its team."


@dataclass
class Imported:
    added: list[Spec] = field(default_factory=list)
    changed: list[Spec] = field(default_factory=list)
    removed: list[Spec] = field(default_factory=list)
    unchanged: list[Spec] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        groups = ("added", "changed", "removed", "unchanged")
        return ", ".join(f"{len(getattr(self, what))} {what}" for what in groups)


class RulesByName:
    """A team's stored rules. A name also finds one that only looks the same."""

    def __init__(self, team: Team | None) -> None:
        rules = Rule.objects.filter(team=team).select_related("team")
        self.exact = {rule.name: rule for rule in rules}
        self._by_look = {look_of(name): rule for name, rule in self.exact.items()}

    def find(self, name: str) -> Rule | None:
        return self.exact.get(name) or self._by_look.get(look_of(name))

    def is_taken(self, name: str, *, besides: Rule | None) -> bool:
        found = self.find(name)
        return found is not None and found != besides


def save_rule(by: By, spec: Spec, rule: Rule | None = None) -> Rule:
    """Add a rule, or replace `rule`, whose version must still be the current one."""
    team = rule.team if rule else _team(spec.team)
    require_admin_of(by, team)
    if spec.team != (team.slug if team else ""):
        raise BadRule("team", "A rule stays in its team. Add one to the other team instead.")
    known = known_tools.take()
    spec = with_known_spellings(spec, known)
    check(spec, known)
    if not rule or spec.name != rule.name:
        spec = replace(spec, name=tidy(spec.name))
    with trail.action():
        if RulesByName(team).is_taken(spec.name, besides=rule):
            raise Conflict(f"There is already a rule named {spec.name!r}.")
        return _write(by, spec, _lock_unchanged(rule) if rule else Rule(team=team))


@trail.action()
def delete_rule(by: By, rule: Rule) -> None:
    require_admin_of(by, rule.team)
    rule = _lock_unchanged(rule)
    detail = {**rule.spec.as_written(), "version": rule.version}
    trail.record(actor_of(by), Action.RULE_DELETED, **rule.about, detail=detail)
    rule.delete()


def import_rules(
    by: By,
    content: bytes,
    team: Team | None = None,
    *,
    prune: bool = False,
    keep: bool = False,
    pretend: bool = False,
) -> Imported:
    """Load a YAML file, all or nothing. Rules are identified by team and name.

    `team` takes the rules that name none. `prune` deletes the other rules of the file's teams.
    `keep` leaves a rule that exists as it is, which is how a starter set is installed.
    """
    entries, known = files.load(content), known_tools.take()
    result, problems = Imported(), []
    teams: dict[str, Team | None] = {team.slug: team} if team else {}
    stored = cache(RulesByName)
    seen: dict[tuple[str, str], int] = {}
    writes: list[tuple[Spec, Rule]] = []
    named = {(entry.spec.team, entry.spec.name) for entry in entries if entry.spec.team}
    with trail.action():
        for entry in entries:
            spec = entry.spec
            try:
                if team and not spec.team:
                    hubs = stored(None).find(spec.name)
                    # The team's rule of this name, unless another entry in the file stands for it.
                    ours = (team.slug, spec.name) not in named and stored(team).find(spec.name)
                    if _is_same(with_known_spellings(spec, known), hubs) and (
                        entry.whole_hub or not ours
                    ):
                        result.unchanged.append(spec)
                        result.warnings += [] if entry.whole_hub else [entry.at("name", _NO_COPY)]
                        continue
                    if not entry.whole_hub:
                        result.warnings += [] if ours else _moved(entry, team, hubs, bool(named))
                        spec = replace(spec, team=team.slug)
                if spec.team not in teams:
                    teams[spec.team] = _team(spec.team)
                owner, spec = teams[spec.team], with_known_spellings(spec, known)
                _require_right(by, owner)
                rule = stored(owner).find(spec.name)
                identity = (spec.team, rule.name if rule else look_of(spec.name))
                if line := seen.get(identity):
                    raise BadRule("name", f"The rule on line {line} has the same name.")
                seen[identity] = entry.line
                # Checked first as if switched off, so that a stored rule that can no longer match
                # does not stop its own export from being imported again.
                check(replace(spec, enabled=False), known)
                spec = replace(spec, name=rule.name if rule else tidy(spec.name))
                if rule and (keep or rule.spec == spec):
                    result.unchanged.append(spec)
                    if not keep and (problem := problem_with(spec, known)):
                        result.warnings.append(entry.at("", f"It may not work. {problem}"))
                else:
                    check(spec, known)
                    (result.changed if rule else result.added).append(spec)
                    writes.append((spec, rule or Rule(team=owner)))
                result.warnings += entry.warnings
                result.warnings += [entry.at("", w) for w in warnings_for(spec, owner, known)]
            except BadRule as mistake:
                problems.append(entry.locate(mistake))
        files.refuse_if_any(problems)
        others = []
        for each in (teams or {"": None}).values() if prune else ():
            if each or not team:  # an import into a team never deletes the whole hub's rules
                require_admin_of(by, each)
                rules = stored(each).exact.values()
                others += [rule for rule in rules if (rule.spec.team, rule.name) not in seen]
        result.removed = [rule.spec for rule in others]
        if not pretend:
            for spec, rule in writes:
                _write(by, spec, _lock_unchanged(rule) if rule.pk else rule)
            for rule in others:
                delete_rule(by, rule)
    return result


def _moved(entry: files.Entry, team: Team, hubs: Rule | None, names_teams: bool) -> list[str]:
    """Warnings for a rule that is new to `team`, and may have been the whole hub's.

    Older exports do not mark the whole hub's rules, so this has to be told from the circumstances.
    """
    choice = f"Write team: '*' for the whole hub, or team: {team.slug}."
    if hubs and names_teams:
        raise BadRule("team", f"The whole hub has a different rule of this name. {choice}")
    if hubs:
        why = "The whole hub has a different rule of this name, which stays in force."
    elif names_teams:
        why = "Others in the file name their team, so it may be meant for the whole hub."
    else:
        return []
    return [entry.at("name", f"It goes to the team {team.slug}. {why} {choice}")]


def _is_same(spec: Spec, rule: Rule | None) -> bool:
    return rule is not None and replace(spec, name=rule.name) == rule.spec


def _team(slug: str) -> Team | None:
    if not slug:
        return None
    team = Team.objects.filter(slug=slug).first() if slug.isprintable() else None
    if team is None:
        raise BadRule("team", f"There is no team {slug[:50]!r}.")
    return team


def _require_right(by: By, team: Team | None) -> None:
    try:
        require_admin_of(by, team)
    except Forbidden as refusal:
        why = "" if team else "With no team it would hold for the whole hub. "
        raise BadRule("team", why + refusal.message) from None


def _lock_unchanged(rule: Rule) -> Rule:
    """Lock the rule's row, and refuse if it has changed since `rule` was read."""
    fresh = Rule.objects.select_for_update(no_key=True).filter(pk=rule.pk).first()
    if fresh is None or fresh.version != rule.version:
        raise Conflict(f"Someone else has just changed the rule {rule.name!r}. Look at it again.")
    return fresh


def _write(by: By, spec: Spec, rule: Rule) -> Rule:
    before = rule.spec if rule.pk else None
    if before == spec:
        return rule
    for name in SPEC_COLUMNS:
        setattr(rule, name, getattr(spec, name))
    rule.version += bool(before)
    try:
        with transaction.atomic():
            rule.save()
    except IntegrityError:
        raise Conflict(f"There is already a rule named {spec.name!r}.") from None
    actor, body = actor_of(by), spec.as_written()
    RuleVersion.objects.create(rule=rule, version=rule.version, body=body, saved_by=actor.name)
    detail = {**body, "version": rule.version, **({"was": before.as_written()} if before else {})}
    trail.record(
        actor, Action.RULE_CHANGED if before else Action.RULE_ADDED, **rule.about, detail=detail
    )
    return rule
