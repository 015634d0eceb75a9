import pytest
from django.http import QueryDict

from reviewhub.approvals.models import ApprovalRequest
from reviewhub.dashboard.rules.draft import Draft
from tests.dashboard import seeds

PROJECT = "/home/ann/site"


def fields(effect="allow", *, tests=(), effects=(), **more):
    """As the page posts them. A test is (argument, operator, value), an effect (kind, target)."""
    columns = dict(zip(("argument", "operator", "value"), zip(*tests, strict=True), strict=False))
    columns |= dict(zip(("kind", "target"), zip(*effects, strict=True), strict=False))
    return {"team": "default", "effect": effect, **columns, **more}


@pytest.fixture
def draft(lead):
    def build(*args, **kwargs):
        data = QueryDict(mutable=True)
        for name, value in fields(*args, **kwargs).items():
            data.setlist(name, [value] if isinstance(value, str) else list(value))
        return Draft(lead, data)

    return build


@pytest.fixture
def seen(program):
    """A card of the outside agent `coder`. An effect is (kind, target, whether it asked)."""

    def raise_card(tool, arguments, *effects, by=program, **columns):
        found = ApprovalRequest.objects.filter(
            public_id=seeds.outside(by.username, tool, arguments)
        )
        stored = [{"kind": k, "target": t, "part": t, "asks": asks} for k, t, asks in effects]
        found.update(effects=stored, project=PROJECT if effects else "", **columns)
        return found.get()

    return raise_card
