"""examples/support_chat from end to end: a browser, the shop, a hub and the real SDK."""

import json

import httpx2
from playwright.sync_api import expect

from tests.support.anthropic_server import AnthropicServer, use
from tests.support.pictures import api_block, picture
from tests.support.processes import ROOT
from tests.support.waiting import free_port, wait_until

EXAMPLE = ROOT / "examples/support_chat"
PHOTO = picture("steelblue", (320, 200))
TURNS = [
    ["Sorry to see that. Let me find your order.", use("list_orders")],
    use("ask_starter", question="Which kettle is it?", options=["Glass (A-17)", "Steel (A-23)"]),
    use("refund", order="A-17", reason="Cracked on arrival."),
    use("wait_for_bank", order="A-17"),
    use("check_back", seconds=0.01),
    "The bank has paid <b>39.00 EUR</b> back. Its reference is BANK-A-17.",
    use("ask_starter", question="What is wrong with the other one?"),
]


def add_webhook(url):
    from reviewhub.accounts.models import Team, User
    from reviewhub.notifications import actions
    from reviewhub.notifications.models import AllowedNetwork

    AllowedNetwork.objects.create(network="127.0.0.1")
    Team.objects.update(allow_self_approval=False)
    admin, team = User.objects.get(username="ann"), Team.objects.get()
    events = ["request.settled", "thread.ended"]
    return actions.add_endpoint(admin, team, "webhook", url, events).secret


def test_a_customer_gets_a_refund(make_hub, tabs):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with AnthropicServer(TURNS) as model:
        hub = make_hub(EXAMPLE / "agents", env={**model.env, "SHOP_URL": url}).start()
        ann, clerk = hub.add_user("ann", "admin").api, hub.add_user("clerk").api
        env = {"HUB_URL": hub.url, "HUB_TOKEN": hub.add_user("shop", "program").token}
        env |= {"WEBHOOK_SECRET": hub.call(add_webhook, f"{url}/webhook"), "CLERK": "clerk"}
        env |= {"PORT": str(port), "BANK_SECONDS": "0.2"}
        shop = hub.spawn("shop", EXAMPLE / "shop.py", port=port, env=env).start()
        page = tabs.open(url)

        def say(text):
            page.get_by_label("Your message").fill(text)
            page.get_by_role("button", name="Send").click()

        photo = {"name": "kettle.png", "mimeType": "image/png", "buffer": PHOTO}
        page.get_by_label("A picture").set_input_files(photo)
        say("My kettle arrived cracked.")
        page.get_by_label("Glass (A-17)").check()
        assert ann.pending() == []
        page.get_by_role("button", name="Answer").click()

        request = ann.wait_for_request()
        assert (request["tool"], request["context"]["customer"]) == ("refund", "c-1001")
        (shown,) = request["details"]["files"]
        file = ann.get(f"/threads/{request['thread']}/files/{shown['source']['digest']}")
        assert file.content == PHOTO
        expect(page.get_by_text("A member of our staff is checking this.")).to_be_visible()
        allow = f"/requests/{request['id']}/decision"
        assert clerk.post(allow, json={"decision": "allow_once"}).status_code == 403
        ann.decide(request)

        conversation = [
            "Hello! How can we help?",
            "My kettle arrived cracked.",
            TURNS[0][0],
            "Which kettle is it?",
            "Glass (A-17)",
            "Approved by our staff.",
            TURNS[5],
        ]
        expect(page.locator("#log > *")).to_have_text(conversation)
        page.reload()
        expect(page.locator("#log > *")).to_have_text(conversation)
        expect(page.get_by_alt_text("Your picture")).to_have_js_property("naturalWidth", 320)
        wait_until(lambda: "Mail to c-1001: thread.ended, done" in shop.output, "the webhook")
        assert "Mail to c-1001: request.settled, allowed" in shop.output
        assert httpx2.post(f"{url}/webhook", json={}, trust_env=False).status_code == 401

        say("And the other one?")
        expect(page.get_by_text("What is wrong with the other one?")).to_be_visible()
        page.get_by_role("button", name="Stop").click()
        expect(page.get_by_role("status")).to_have_text("Stopped. We will get back to you.")
        wait_until(lambda: "Ticket for c-1001" in shop.output, "the on_stop hook's ticket")

    sent = json.dumps(model.requests[-1])
    assert api_block(PHOTO)["source"]["data"] in sent
    assert "BANK-A-17" in json.dumps(model.requests[4]["messages"][-1])
    assert ("c-1001" in sent, "is_error" in sent, model.refused) == (False, False, [])
