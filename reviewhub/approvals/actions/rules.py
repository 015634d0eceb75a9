"""Saving, deleting and importing rules. Each change is recorded in the trail, with the rule."""

from dataclasses import dataclass, field, replace

from django.db import IntegrityError, transaction

from reviewhub.accounts.action_helpers import By, actor_of
from reviewhub.accounts.models import Team
from reviewhub.approvals import known_tools
from reviewhub.approvals.access import require_admin_of
from reviewhub.approvals.models import Rule, RuleVersion
from reviewhub.approvals.models.rules import SPEC_COLUMNS
from reviewhub.audit import trail
from reviewhub.refusals import Conflict, Forbidden
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.checks import check
from reviewhub.runtime.gate.rules.spec import BadRule, Spec


@dataclass
class Imported:
    added: list[Spec] = field(default_factory=list)
    changed: list[Spec] = field(default_factory=list)
    removed: list[Spec] = field(default_factory=list)
    unchanged: list[Spec] = field(default_factory=list)

    def __str__(self) -> str:
        return ", ".join(f"{len(specs)} {what}" for what, specs in vars(self).items())


def save_rule(by: By, spec: Spec, rule: Rule | None = None) -> Rule:
    """Add a rule, or replace `rule`, whose version must still be the current one."""
    team = rule.team if rule else _team(spec.team)
    require_admin_of(by, team)
    if spec.team != (team.slug if team else ""):
        raise BadRule("team", "A rule stays in its team. Add one to the other team instead.")
    check(spec, known_tools.take())
    with trail.action():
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
    seen: dict[tuple[str, str], int] = {}
    writes: list[tuple[Spec, Rule]] = []
    with trail.action():
        for entry in entries:
            spec = replace(entry.spec, team=entry.spec.team or (team.slug if team else ""))
            try:
                if spec.team not in teams:
                    teams[spec.team] = _team(spec.team)
                _require_right(by, teams[spec.team])
                if line := seen.get((spec.team, spec.name)):
                    raise BadRule("name", f"The rule on line {line} has the same name.")
                seen[spec.team, spec.name] = entry.line
                # Checked first as if switched off, so that a stored rule that can no longer match
                # does not stop its own export from being imported again.
                check(replace(spec, enabled=False), known)
                rule = Rule.objects.filter(team=teams[spec.team], name=spec.name).first()
                if rule and (keep or rule.spec == spec):
                    result.unchanged.append(spec)
                    continue
                check(spec, known)
                (result.changed if rule else result.added).append(spec)
                writes.append((spec, rule or Rule(team=teams[spec.team])))
            except BadRule as mistake:
                problems.append(entry.locate(mistake))
        files.refuse_if_any(problems)
        others = []
        for each in (teams or {"": None}).values() if prune else ():
            require_admin_of(by, each)
            rules = Rule.objects.filter(team=each).select_related("team")
            others += [rule for rule in rules if (rule.spec.team, rule.name) not in seen]
        result.removed = [rule.spec for rule in others]
        if not pretend:
            for spec, rule in writes:
                _write(by, spec, _lock_unchanged(rule) if rule.pk else rule)
            for rule in others:
                delete_rule(by, rule)
    return result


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
