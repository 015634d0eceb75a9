"""An admin's say in what Allow and Deny resume a graph's bare interrupts with."""

from reviewhub.accounts.models import User
from reviewhub.approvals.access import require_admin_of
from reviewhub.audit import trail
from reviewhub.integrations.langgraph.finding import ENGINE
from reviewhub.integrations.langgraph.models import ResumeValues
from reviewhub.refusals import Conflict, Invalid
from reviewhub.runner.catalog import agent_named, catalog
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.audit_actions import Action
from reviewhub.runtime.basics.names import suggest


def check_resume_values(row: ResumeValues) -> None:
    agent = agent_named(row.agent)
    if agent.engine != ENGINE or row.agent not in catalog().agents:
        raise Invalid(f"{row.agent} is not the name that a hosted LangGraph graph is listed by.")
    from reviewhub.integrations.langgraph import factories, graphs

    if row.node and (sample := factories.sample_of(agent.target)):
        nodes = {name for each in graphs.graphs_in(sample) for name in each.nodes}
        if row.node not in nodes:
            raise Invalid(f"{row.agent} has no node {row.node!r}. {suggest(row.node, nodes)}")
    codec.check_input([row.allow, row.deny], "The values")
    if codec.same(row.allow, row.deny):
        raise Invalid("The two values must differ, or the graph could not tell Allow from Deny.")


@trail.action()
def save_resume_values(user: User, row: ResumeValues) -> None:
    require_admin_of(user, row.team)
    check_resume_values(row)
    same = ResumeValues.objects.filter(team=row.team, agent=row.agent, node=row.node)
    if same.exclude(pk=row.pk).exists():
        raise Conflict(f"There are already values for {row}.")
    row.save()
    _record(user, Action.RESUME_VALUES_SET, row)


@trail.action()
def delete_resume_values(user: User, row: ResumeValues) -> None:
    require_admin_of(user, row.team)
    if not ResumeValues.objects.filter(pk=row.pk).delete()[0]:
        raise Conflict("These values have already been deleted.")
    _record(user, Action.RESUME_VALUES_DELETED, row)


def _record(user: User, action: Action, row: ResumeValues) -> None:
    detail = {"node": row.node, "allow": row.allow, "deny": row.deny}
    about = {"team": row.team.slug, "agent": row.agent, "subject": f"resume-values:{row.pk}"}
    trail.record(user.actor, action, **about, detail=detail)
