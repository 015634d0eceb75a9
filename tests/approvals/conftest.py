import pytest

from reviewhub import tool
from reviewhub.approvals.actions import save_rule
from reviewhub.approvals.models import Rule
from reviewhub.audit.models import AuditEvent
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.gate.rules.spec import Spec
from tests.runner.conftest import ONE_PUSH, ops, waiting  # noqa: F401
from tests.runtime.conftest import push, runs  # noqa: F401


def add_rule(effect, condition="", **fields):
    """A rule of the default team. Its names are not checked, so it may come before its agent."""
    name = f"{effect} {Rule.objects.count() + 1}"
    fields = {"name": name, "team": "default", "tool": "*", "outside": True, **fields}
    return save_rule(COMMAND_LINE, Spec(effect=effect, condition=condition, **fields))


def events(action):
    return list(AuditEvent.objects.filter(action__startswith=action).order_by("seq"))


@pytest.fixture
def login(runs):  # noqa: F811
    @tool(secret=["password"])
    def login(user: str, password: str) -> str:
        runs.append(user)
        return "in"

    return login


@pytest.fixture
def offered(inline, push, login):  # noqa: F811
    inline.offer(ops(push, login), ONE_PUSH)
