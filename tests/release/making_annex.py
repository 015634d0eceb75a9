"""Fills the team `annex` of a hub that is being stored."""

from allauth.socialaccount.models import SocialAccount
from django.utils.http import urlsafe_base64_encode

from reviewhub.accounts import actions as accounts
from reviewhub.accounts.models import Team, User
from reviewhub.approvals import actions as approvals
from reviewhub.approvals.models import ApprovalRequest, EditPreview
from reviewhub.integrations.langgraph.actions import save_resume_values
from reviewhub.integrations.langgraph.models import ResumeValues
from reviewhub.notifications import actions as notifications
from reviewhub.notifications.models import Delivery, Device, Endpoint, SlackMessage, Stream
from reviewhub.notifications.push import keys as push_keys
from reviewhub.notifications.slack import codes as slack_codes
from reviewhub.runtime.basics.actors import COMMAND_LINE
from tests.notifications.push_service import Subscription
from tests.release.annex import (
    ERASED_NAME,
    PHOTO,
    PIN,
    TOTP_SECRET,
    ask_to_run,
    refund_at_the_counter,
)
from tests.release.office import FAR_OFF, command
from tests.support.hub import PASSWORD
from tests.support.pictures import PDF, api_block
from tests.support.waiting import wait_until

RULES = """
rules:
  - name: Large refunds of gold customers
    effect: ask
    tool: refund
    condition: args.amount > 100 && context.tier == "gold"
    assign: finance
    priority: urgent
    risk: high
    escalate_after: 1h
"""


def add_people(hub, receiver):
    """Returns their tokens, and the recovery codes of the admin, who has a second factor."""
    made = hub.call(_add_people)
    hub.call(_add_channels, receiver)
    hub.manage("rules", "import", "-", "--team=annex", input=RULES)
    return made


def _add_people():
    team = accounts.create_team(COMMAND_LINE, "annex", name="Annex")
    roles = {"abe": "admin", "lia": "lead", "rex": "reviewer", "aud": "auditor"}
    people = {
        name: accounts.add_person(COMMAND_LINE, name, team=team, role=role, password=PASSWORD)
        for name, role in roles.items()
    }
    abe, lia, rex = people["abe"], people["lia"], people["rex"]
    people["app"] = accounts.add_program(abe, "app", team=team)
    accounts.set_owner(abe, people["app"], abe)
    accounts.set_group(abe, team, "finance", ["lia", "rex"])
    accounts.set_away(rex, rex, FAR_OFF.date())
    accounts.link_identity(rex, SocialAccount(provider="sso", uid="rex-at-the-provider"))
    accounts.invite(abe, User.objects.get(username="reviewer"), team, "reviewer")
    save_resume_values(abe, ResumeValues(team=team, agent="diary", allow="sent", deny="kept"))
    tokens = {name: accounts.issue_token(COMMAND_LINE, each, name) for name, each in people.items()}
    tokens["read"] = accounts.issue_token(lia, lia, "Reports", scope="read", expires_at=FAR_OFF)
    return {"tokens": tokens, "recovery_codes": accounts.add_second_factor(abe, TOTP_SECRET)}


def _add_channels(receiver):
    """Only the webhook and the streams send anything. The auditor is told of no request."""
    abe, aud = (User.objects.get(username=name) for name in ("abe", "aud"))
    team = Team.objects.get(slug="annex")
    notifications.allow_network(COMMAND_LINE, "127.0.0.0/30")
    notifications.add_endpoint(abe, team, "webhook", f"{receiver}/hook", ["request.settled"])
    notifications.add_stream(abe, Stream(name="SIEM", team=team, url=f"{receiver}/siem"))
    anchors = Stream(name="Anchors", sends="heads", url=receiver, authorization="Bearer made-up")
    notifications.add_stream(COMMAND_LINE, anchors)
    notifications.choose(aud, aud, [], channel="push")
    notifications.link_slack(slack_codes.issue(aud).code, "T1", "U1", "Aud")
    browser = Subscription(f"{receiver}/push", push_keys.public_key())
    device = Device(user=aud, name="Phone", browser="cookie", url=browser.endpoint)
    device.public_key, device.auth_secret = map(
        urlsafe_base64_encode, (browser.point, browser.auth)
    )
    notifications.add_device(aud, device)


def run_threads(hub, tokens):
    app, lia = hub.api(tokens["app"]), hub.api(tokens["lia"])

    def start(id, agent="helper", input=None, **fields):
        return lia.wait_for_request(app.start(agent, input or id, id=id, **fields))

    lia.decide(start("forgotten", context={"customer": ERASED_NAME}), "deny")
    lia.wait_for_status("forgotten")
    hub.call(command, "erase", "--matching", ERASED_NAME, "--reason=Ticket 7")

    start("locked", context={"customer": "ada"}, secrets={"pin": PIN}, on_behalf_of="rex")
    files = [api_block(PHOTO), api_block(PDF, "application/pdf", title="Receipt")]
    start("photo", input=[{"type": "text", "text": "photo"}, *files])
    start("routed", context={"tier": "gold"})
    hub.call(_preview_an_edit)
    wait_until(lambda: hub.call(_is_previewed), "the preview of the edit")
    lia.decide(start("scoped"), "allow_session", scope="same:order", note="Only this order.")
    lia.decide(ask_to_run(hub, tokens["app"], "pytest -q"), "allow_session", scope="effects")
    start("dropped")
    start("diary", "diary", {"log": []})
    lia.decide(start("recall", "recall", {"log": []}))  # one branch of three
    for id in ("enquiry", "parcel"):
        app.start(id, {"log": []}, id=id)
    app.ok("POST", "/threads/parcel/signals/arrived", {"value": "early"})
    lia.wait_for_status(app.start("helper", "chat", id="chat"))
    app.ok("POST", "/threads/chat/messages", {"input": "A long follow-up. " * 200})
    lia.wait_for_status("chat")

    # The first call leaves a grant for its like, and the second waits.
    assert refund_at_the_counter(hub, tokens["app"], 1, wait=1) is None
    (first,) = wait_until(lambda: lia.items("/requests", agent="counter"), "the toolbox's card")
    lia.decide(first, "allow_session", scope="same:order")
    told = refund_at_the_counter(hub, tokens["app"], 1)
    assert told.startswith("refunded box1 2"), told
    assert refund_at_the_counter(hub, tokens["app"], 2, wait=1) is None
    wait_until(lambda: hub.call(_has_delivered), "the webhook and the stream")

    app.start("nap", {"log": []}, id="nap")  # last, since the runner must stop before it wakes
    for thread in lia.items("/threads"):
        if thread["id"] not in ("chat", first["thread"]):
            lia.wait_for_status(thread["id"], "waiting")


def _preview_an_edit():
    lia = User.objects.get(username="lia")
    request = ApprovalRequest.objects.get(thread__public_id="routed")
    approvals.hand_over(lia, request, User.objects.get(username="abe"))
    approvals.preview_edit(lia, request, {"order": "gold", "amount": 150})


def _is_previewed():
    return "Refunds 150" in repr(list(EditPreview.objects.values()))


def _has_delivered():
    streamed = Stream.objects.filter(name="SIEM", position__gt=0)
    return Delivery.objects.filter(status="sent").exists() and streamed.exists()


def finish(hub, tokens):
    """What is done once the runner has stopped."""
    lia = hub.api(tokens["lia"])
    assert lia.thread("nap")["status"] == "waiting", "The sleep ended too soon. Try again."
    lia.decide(lia.pending("dropped")[0], "deny", stop=True)  # its hook is yet to be told
    hub.call(_finish)


def _finish():
    # Whoever opens the hub must not post to the port that the receiver had.
    for stream in Stream.objects.all():
        notifications.change_stream(COMMAND_LINE, stream, is_active=False)
    notifications.retire_endpoint(COMMAND_LINE, Endpoint.objects.get(team__slug="annex"))
    request = ApprovalRequest.objects.filter(thread__public_id="scoped").earliest("pk")
    SlackMessage.objects.create(
        request=request, conversation="C1", ts="1.1", headline="Refund a mug", shows_outcome=True
    )


def replies(hub, tokens):
    """What the API says now, by the name of the token that asked."""
    lia = hub.api(tokens["lia"])
    paths = ["/threads", "/requests", "/grants", "/threads?search=follow-up"]
    paths += ["/teams/annex/groups", "/people/rex/away"]
    paths += [f"/threads/{thread['id']}/export" for thread in lia.items("/threads")]
    asked = {"read": paths, "aud": ["/calls", "/audit?limit=1000"], "app": ["/requests"]}
    apis = {name: hub.api(tokens[name]) for name in asked}
    return {name: {path: apis[name].ok("GET", path) for path in asked[name]} for name in asked}
