"""Suggestions from the cards that a team has decided on this hub."""

from datetime import timedelta

from django.utils import timezone

from reviewhub.accounts.models import Team
from reviewhub.approvals import known_tools
from reviewhub.approvals.models import ApprovalRequest, Kind, RequestStatus, Rule
from reviewhub.approvals.policy import policy_for, workspace
from reviewhub.rulebook.records import PastCard, Suggestion
from reviewhub.rulebook.suggestions import suggest
from reviewhub.runtime.gate.effects.arguments import effects_of
from reviewhub.runtime.gate.effects.kinds import Effect
from reviewhub.runtime.gate.judge import Proposal
from reviewhub.runtime.gate.outside_tools import roles_of_outside_tool
from reviewhub.runtime.gate.paths import Place, project_of
from reviewhub.runtime.gate.rules.checks import problem_with
from reviewhub.runtime.gate.rules.inventory import Inventory, KnownTool

DAYS, MOST_CARDS = 90, 5000
_LONGEST_TEXT = 2000  # of an argument that is kept in memory. A file's content decides nothing


def suggestions_for(team: Team) -> list[Suggestion]:
    known = known_tools.take()
    rules = policy_for(team, "", "", (), Place()).rules
    # A rule that was adopted and then changed or switched off is not suggested again.
    taken = set(Rule.objects.filter(team=team).values_list("name", flat=True))
    return [
        each
        for each in suggest(team.slug, _past_cards(team, known), rules)
        if each.spec.name not in taken and not problem_with(each.spec, known)
    ]


def _past_cards(team: Team, known: Inventory) -> list[PastCard]:
    """Newest first."""
    tools = {(agent, tool.name): tool for agent, each in known.agents.items() for tool in each}
    requests = ApprovalRequest.objects.filter(
        team=team,
        kind=Kind.APPROVAL,
        source="gate",  # no rule would stop a confirm or a repeated call from asking
        decision__in=("allow_once", "allow_session", "deny"),
        created_at__gte=timezone.now() - timedelta(days=DAYS),
    ).defer("schema", "scopes", "keys", "agent_reason")
    cards = (
        (_as_past_card(request, tools.get((request.agent, request.tool))), request.rule)
        for request in requests.order_by("-pk")[:MOST_CARDS].iterator(100)
    )
    # No allow rule would spare a card that a rule asked for, but a no to one still counts.
    return [card for card, rule in cards if not (rule and card.allowed)]


def _as_past_card(request: ApprovalRequest, tool: KnownTool | None) -> PastCard:
    outside, project = request.thread_id is None, request.project
    effects = tuple(Effect.from_stored(each) for each in request.effects)
    asked = tuple(e for e, stored in zip(effects, request.effects, strict=True) if stored["asks"])
    if not effects:  # version 0.1 stored none
        place = Place(request.details.get("cwd", "")) if outside else workspace()
        declared = tool.roles if tool else ()
        roles = roles_of_outside_tool(request.tool, request.arguments) if outside else declared
        effects, project = effects_of(roles, request.arguments, place), project_of(place)
    arguments = {
        name: value[:_LONGEST_TEXT] if isinstance(value, str) else value
        for name, value in request.arguments.items()
    }
    read_only = bool(tool and tool.read_only and not outside)
    return PastCard(
        request.agent,
        outside,
        request.session,
        Proposal(request.tool, arguments, request.risk, read_only, True, effects),
        project,
        asked or effects,
        allowed=request.status == RequestStatus.ALLOWED and request.edited is None,
        narrowed_to=() if outside else tuple(request.scope_arguments),
    )
