"""The Rules page, the builder's page, and the way to it from a card."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reviewhub.accounts.models import Membership, Role
from reviewhub.approvals import actions
from reviewhub.approvals.models import Rule
from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.rules import files
from reviewhub.runtime.gate.rules.spec import Spec
from tests.dashboard.markup import Markup
from tests.dashboard.rules.conftest import PROJECT, fields
from tests.support.people import member

pytestmark = pytest.mark.sqlite  # the database makes no difference to these

NEW, PREVIEW = "/rules/new/", "/rules/new/preview/"
SMALL_REFUNDS = fields(tools="refund", tests=[("amount", "at_most", "50")])


@pytest.fixture
def rules(superuser, other_team):
    terms = {"approvals": 2, "role": "lead", "needs_reason": True, "deadline": 5400}
    specs = [
        Spec("<b>Ours</b>", "default", "ask", "", "pay", "args.n > 1", outside=True, **terms),
        Spec("Everyone's", "", "deny", tool="drop", outside=True, enabled=False),
        Spec("Theirs", "other", "deny", tool="drop", outside=True),
    ]
    return [actions.save_rule(superuser, spec) for spec in specs]


def edit_links(response):
    return [a["href"] for a in Markup(response).find("a") if "/change/" in a["href"]]


def test_a_lead_reads_the_rules_of_their_teams_and_of_the_hub(as_, lead, other_team, rules):
    Membership.objects.create(user=lead, team=other_team, role=Role.REVIEWER)
    response = as_(lead).get("/rules/")
    text = Markup(response).text
    for shown in ("<b>Ours</b>", "args.n > 1", "2 leads, with a reason, within 1h30m"):
        assert shown in text
    assert "Everyone's Switched off" in text
    assert "Theirs" not in text
    assert edit_links(response) == []


def test_an_admin_gets_a_link_to_each_rule_that_they_may_edit(as_, team_admin, superuser, rules):
    ours = f"/admin/approvals/rule/{rules[0].pk}/change/"
    assert edit_links(as_(team_admin).get("/rules/")) == [ours]
    assert len(edit_links(as_(superuser).get("/rules/"))) == 3


def test_a_rule_that_has_stopped_working_is_flagged(as_, lead, team):
    Rule.objects.create(team=team, name="Old", effect="deny", agent="gone")
    assert "There is no agent 'gone'" in Markup(as_(lead).get("/rules/")).text


def test_only_the_teams_leads_get_anything(as_, reviewer, program, stranger, seen):
    link = f"{NEW}?request={seen('refund', {'amount': 5}).public_id}"
    for user in (reviewer, program, stranger):
        client = as_(user)
        replies = [client.get(link), client.post(PREVIEW, SMALL_REFUNDS)]
        replies += [client.post(NEW, SMALL_REFUNDS | {"do": do}) for do in ("try", "save")]
        replies += [] if user is stranger else [client.get("/rules/"), client.get(NEW)]
        assert {reply.status_code for reply in replies} <= {302, 403, 404}
        assert not any("refund" in reply.text for reply in replies)
    assert not Rule.objects.exists()
    assert 'href="/rules/"' not in as_(reviewer).get("/").text


def test_a_lead_tries_a_rule_and_gets_it_as_a_file_but_cannot_save(as_, lead, team_admin, seen):
    seen("refund", {"amount": 5})
    page = as_(lead).post(NEW, SMALL_REFUNDS | {"do": "try"})
    assert "1 from ask to allow" in Markup(page).text
    assert not Markup(page).find("button", value="save")
    assert as_(lead).post(NEW, SMALL_REFUNDS | {"do": "save"}).status_code == 403
    assert not Rule.objects.exists()
    assert page.context["yaml"] in Markup(page).text
    actions.import_rules(team_admin, page.context["yaml"].encode())
    assert Rule.objects.get().condition == "args.amount <= 50"


def test_an_admin_saves_it_with_its_terms_only_if_it_asks(as_, team_admin):
    terms = {"approvals": "2", "role": "lead", "deadline": "30m", "needs_reason": "on"}
    for effect in ("ask", "deny", "deny"):
        given = fields(effect, tools="Bash", other_tools="mcp__*", message="No.", **terms)
        assert as_(team_admin).post(NEW, given | {"do": "save"}).url == "/rules/"
    ask, deny, again = (rule.spec for rule in Rule.objects.order_by("pk"))
    assert (ask.approvals, ask.role, ask.deadline, ask.needs_reason) == (2, "lead", 1800, True)
    assert deny == Spec(
        "Deny Bash, mcp__*", "default", "deny", "", "Bash, mcp__*", message="No.", outside=True
    )
    assert again.name == "Deny Bash, mcp__* (2)"


def test_only_a_superuser_makes_a_rule_for_the_whole_hub(as_, team_admin, superuser):
    given = SMALL_REFUNDS | {"team": "*", "do": "save"}
    assert as_(team_admin).post(NEW, given).status_code == 403
    as_(superuser).post(NEW, given)
    assert Rule.objects.get().team is None


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        (fields("deny"), "Choose an agent or a tool"),
        (fields("maybe", tools="a"), "Effect: Select a valid choice"),
        (fields("ask", tools="a", deadline="soon"), "not a time"),
        (fields("ask", tools="a", approvals="11"), "Approvers:"),
        (fields(tools="a\0"), "hidden character"),
        (fields(tools="a", name="Everyone's") | {"team": "*"}, "already a rule"),
        (fields(tools="a", effects=[("", "pytest")]), "pytest: Choose what"),
        (fields(tools="a", tests=[("a", "is", "x" * 500)] * 5), "2,000 characters"),
        (fields(tools="a", tests=[("a", "is", "x")] * 21), "20 tests"),
        (fields(tools="a", argument="a"), "field missing"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_saved(as_, superuser, rules, given, problem):
    assert problem in Markup(as_(superuser).post(NEW, given | {"do": "save"})).text
    assert Rule.objects.count() == len(rules)


def test_a_link_or_a_preview_saves_nothing_and_no_field_takes_cel(as_, team_admin):
    client, given = as_(team_admin), SMALL_REFUNDS | {"do": "save", "condition": "1 == 1"}
    assert client.get(NEW, given).context["draft"].spec is None
    assert client.get(PREVIEW, given).status_code == 405
    assert "1 == 1" not in client.post(PREVIEW, given).text
    assert not Rule.objects.exists()


def test_it_offers_the_teams_own_names_and_no_values(as_, lead, other_team, seen):
    seen("refund", {"amount": 5, "customer": "Ann Private"})
    seen("Bash", {"command": "x"}, ("run", "pytest", True), ("fetch", f"{MASK}.com", True))
    theirs = member("their-bot", other_team, Role.PROGRAM)
    seen("their_tool", {"their_argument": 1}, ("run", "their-command", True), by=theirs)
    response = as_(lead).get(NEW)
    offered = {each.get("value") for each in Markup(response).elements}
    assert offered > {"program", "coder", "refund", "amount", "WebFetch", "file_path", "pytest"}
    for hidden in ("their-", "their_", "Ann Private", MASK):
        assert hidden not in response.text


def test_more_requests_take_no_more_queries(as_, lead, seen):
    client, counts = as_(lead), []
    for tools in (["refund"], ["refund"] * 12 + ["a", "b", "c"]):
        for name in tools:
            seen(name, {"amount": 5})
        client.get(NEW)
        with CaptureQueriesContext(connection) as queries:
            client.post(PREVIEW, fields(tests=[("amount", "is", "5")]))
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_card_links_to_the_builder_for_leads_before_and_after_it_is_settled(
    as_, asked, click, lead, reviewer
):
    request, question = asked("pay", payee="Ann"), asked("ask", question="Why?")

    def linked(user, request):
        page = Markup(as_(user).get(f"/requests/{request.public_id}/"))
        return bool(page.find("a", href=f"{NEW}?request={request.public_id}"))

    assert linked(lead, request)
    assert not linked(reviewer, request)
    assert not linked(lead, question)
    click(request, "allow_once")
    assert linked(lead, request)


@pytest.fixture
def made_from(as_, lead):
    def make(request):
        response = as_(lead).get(NEW, {"request": request.public_id})
        assert MASK not in response.text
        (entry,) = files.load(response.context["yaml"].encode())
        return entry.spec

    return make


def test_a_card_with_no_effects_offers_its_short_arguments(made_from, seen):
    short = {"amount": 49.5, "order_id": 12, "code": "007", "rush": False}
    others = {"pin": MASK, "url": f"a{MASK}", "long": "x" * 99, "lines": "a\nb", "to": ["a"]}
    spec = made_from(seen("refund", short | others))
    assert (spec.team, spec.effect, spec.agent, spec.tool) == (
        "default",
        "allow",
        "coder",
        "refund",
    )
    assert spec.condition == (
        'args.amount <= 49.5 && args.order_id == 12 && args.code == "007" && args.rush == false'
    )


def test_a_secret_argument_is_not_filled_in(made_from, asked):
    assert made_from(asked("note", text="hi", password="hunter22")).condition == 'args.text == "hi"'


@pytest.mark.parametrize(
    ("effects", "status", "effect", "condition"),
    [
        (
            [("read", PROJECT, False), ("edit", PROJECT, True), ("publish", "git push", True)],
            "pending",
            "allow",
            'effects.all(e, e.kind == "edit" && e.target == project)',
        ),
        (
            [("run", "pytest", False), ("publish", "git push", True), ("code", "1 + 1", True)],
            "allowed",
            "ask",
            'effects.exists(e, (e.kind == "publish" && e.target == "git push")'
            ' || (e.kind == "code"))',
        ),
        ([("fetch", MASK, True)], "pending", "ask", 'effects.exists(e, e.kind == "fetch")'),
        (
            [("fetch", "a.example", True)],
            "denied",
            "deny",
            'effects.exists(e, e.kind == "fetch" && e.target == "a.example")',
        ),
    ],
)
def test_a_card_with_effects_offers_those_that_asked(
    made_from, seen, effects, status, effect, condition
):
    spec = made_from(seen("Bash", {"command": "x"}, *effects, status=status))
    assert (spec.effect, spec.condition) == (effect, condition)


def test_only_a_quantity_is_bounded(made_from, seen):
    condition = made_from(seen("refund", {"account": 123, "amount": 5})).condition
    assert "args.account == 123" in condition and "args.amount <= 5" in condition


@pytest.mark.parametrize("name", ["*", "refund, Bash", "[B]ash"])
def test_a_tool_with_a_misleading_name_does_not_widen_the_rule(made_from, seen, name):
    spec = made_from(seen(name, {"amount": 1}))
    assert spec.covers("coder", name)
    assert not spec.covers("coder", "Bash")
