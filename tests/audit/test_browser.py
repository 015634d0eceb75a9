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

    page = tabs.open(hub.url, lee, "/audit/")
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

    page.goto("/audit/")
    page.locator("summary", has_text="Export").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert "intact" in hub.manage("audit", "verify", download.value.path()).stdout

    page.goto("/insights/")
    expect(page.locator(".figures")).to_contain_text("Settled without a person50%")
    assert faults_of(page) == []
