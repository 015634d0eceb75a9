import csv
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.access import faults_of
from tests.support.anthropic_server import AnthropicServer, use

AGENT = '''
    from reviewhub import Agent, Preview, tool

    def describe(service, change):
        return Preview(f"Restarts {service}", "Push the old config", f"-replicas: 2\\n+{change}\\n")

    @tool(risk="high", session_scope=["service"], preview=describe)
    def push_config(service: str, change: str) -> str:
        """Push a config."""
        return f"{service} now has {change}"

    ops = Agent("ops", instructions="Operate.", tools=[push_config])
'''


@pytest.fixture
def hub(make_hub):
    pushes = [use("push_config", service="api", change=f"replicas: {n}") for n in (3, 4)]
    with AnthropicServer([*pushes, "Done."]) as model:
        yield make_hub({"ops.py": AGENT}, env=model.env).start()


def test_a_lead_traces_a_granted_call_back_to_its_granter(hub, tabs):
    ann, lee = hub.add_user("ann"), hub.add_user("lee", "lead")
    thread = ann.api.start("ops", "Scale the api")
    ann.api.decide(ann.api.wait_for_request(thread), "allow_session", reason="Planned scaling")
    ann.api.wait_for_status(thread)

    page = tabs.open(hub.url, lee, "/audit/events/")
    page.get_by_label("Kind of author").select_option("grant")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator(".events > li")).to_have_count(1)
    page.get_by_role("link", name="push_config started").click()
    expect(page.locator(".story")).to_contain_text("api now has replicas: 4")
    expect(page.locator(".story")).to_contain_text("ann gave this grant")
    page.get_by_role("link", name="See the call it was given on").click()
    expect(page.locator(":target")).to_contain_text("ann gave a session grant")
    expect(page.locator(".story")).to_contain_text("Planned scaling")
    expect(page.get_by_label("The card, as it was shown")).to_contain_text("+replicas: 3")
    assert faults_of(page) == []

    page.goto("/audit/events/")
    page.locator("summary", has_text="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="CSV").click()
    assert "intact" in hub.manage("audit", "verify", download.value.path()).stdout

    page.goto("/insights/")
    expect(page.locator(".figures")).to_contain_text("Settled without a person50%")
    assert faults_of(page) == []


PAYMENTS = """
    from reviewhub import START, Graph, tool
    from typing import TypedDict

    @tool(risk="high")
    def pay(to: str) -> str:
        "Pay someone."
        return "paid"

    @tool(read_only=True)
    def balance() -> int:
        "Read the balance."
        return 5

    payer = Graph("payer", TypedDict("Payment", {"to": str}))
    payer.add_node("work", lambda state: balance() and {"to": pay(to=state["to"])})
    payer.add_edge(START, "work")
"""


def move_the_trail_to(at):
    """As if all of it had happened then. Runs through `hub.call`, before anything checks it."""
    from django.db import connection

    from reviewhub.audit import chain, guards, models, stored

    guards.remove(connection)
    link = chain.START
    for entry in list(stored.entries()):
        header = entry.header._replace(at=chain.timestamp(at))
        link = chain.extend(link, chain.body_of(header, entry.digest))
        models.AuditEvent.objects.filter(seq=entry.seq).update(at=at, hash=link.hash)
    models.ChainHead.objects.update(hash=link.hash)
    for derived in (models.CallRecord, models.CallsPosition, models.Integrity, models.SignedHead):
        derived.objects.all().delete()


def rename_an_approver():
    from reviewhub.audit.models import AuditEvent

    AuditEvent.objects.filter(action="request.allowed", actor_name="bo").update(actor_name="cy")


def test_an_auditor_answers_for_last_months_high_risk_calls(make_hub, tabs):
    hub = make_hub({"payer.py": PAYMENTS}).start()
    ann, bo, aud = hub.add_user("ann"), hub.add_user("bo"), hub.add_user("aud", "auditor")

    def pay(decider):
        thread = ann.api.start("payer", {"to": "acme"})
        decider.api.decide(ann.api.wait_for_request(thread))
        ann.api.wait_for_status(thread)

    pay(ann)
    pay(bo)
    hub.stop()
    hub.call(move_the_trail_to, datetime.now(UTC).replace(day=1) - timedelta(days=10))
    hub.start()
    pay(bo)

    page = tabs.open(hub.url, aud, "/")
    rows = page.locator(".calls tbody tr")
    expect(rows).to_have_count(6)
    page.get_by_role("link", name="Last month").click()
    page.get_by_label("Risk").select_option("high")
    page.get_by_role("button", name="Filter").click()
    expect(rows).to_contain_text(["bo over the API", "ann over the API Self-approved"])
    expect(rows).to_have_count(2)
    expect(page.locator("#integrity")).to_contain_text("The trail is intact")
    assert faults_of(page) == []

    page.get_by_label("Self-approved").select_option("Yes")  # typed, and not applied
    with page.expect_download() as download:
        page.get_by_role("button", name="Export CSV").click()
    (row,) = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert (row["tool"], row["deciders"], row["outcome"]) == ("pay", "ann", "returned")

    hub.call(rename_an_approver)
    rows.first.get_by_role("link").click()
    expect(page.locator("#integrity")).to_contain_text("Do not rely on this page.")
    page.get_by_role("link", name="Details").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("The trail is broken")
    assert faults_of(page) == []
