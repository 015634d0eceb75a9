"""Checks the team `annex` of a stored hub that has been opened."""

from hashlib import sha256

import httpx2

from reviewhub.audit.models import SignedHead
from reviewhub.notifications.models import Device, Stream
from reviewhub.notifications.push import keys as push_keys
from tests.accounts.test_two_factor import code_from
from tests.operations.helpers import sign_in
from tests.release.annex import PIN, TOTP_SECRET, ask_to_run, refund_at_the_counter
from tests.release.office import command
from tests.support.hub import PASSWORD

# Each thread, how many cards it takes to finish it, and how its state must end.
ENDINGS = {
    "locked": (1, "Unlocked."),
    "photo": (1, "Refunded."),
    "routed": (1, "Refunded."),
    "scoped": (1, "Refunded."),  # and its grant covers the call after that
    "diary": (1, ["sent", "tea"]),
    "recall": (2, [f"refunded {order} 1" for order in "abc"]),
    "enquiry": (0, ["large"]),
    "parcel": (0, ["late", "early"]),
    "nap": (0, ["woke"]),
}
EFFECTS = [
    f"unlocked ada with {PIN}",
    *("refunded kettle 39", "refunded gold 500", "refunded box2 2"),
    *("refunded jug 4", "refunded mug 5", "tidied up"),
]


def channel_secrets():
    """What a receiver knows, and so must never change."""
    return {
        "streams": [list(row) for row in Stream.objects.values_list("secret", "authorization")],
        "device": list(Device.objects.values_list("public_key", "auth_secret").get()),
        "push key": push_keys.public_key(),
    }


def signed_heads():
    return "\n".join(SignedHead.objects.values_list("document", flat=True))


def check_data(hub, annex):
    reader = hub.api(annex["tokens"]["read"])
    assert reader.post("/threads/nap/cancel").status_code == 403
    for block in reader.thread("photo")["state"]["messages"][0]["content"][1:]:
        digest = block["source"]["digest"]
        assert sha256(reader.get(f"/threads/photo/files/{digest}").content).hexdigest() == digest
    assert hub.call(channel_secrets) == annex["channel_secrets"]
    (heads := hub.folder / "heads.txt").write_text(hub.call(signed_heads))
    verify = ("audit", "verify", "--anchor", heads, "--key", annex["public_key"])
    assert "intact" in hub.call(command, *verify)


def check_pages(hub, annex):
    lia = hub.api(annex["tokens"]["lia"])
    shown = {
        "/threads/locked/": "ada",
        "/threads/scoped/": "Only this order.",
        f"/requests/{lia.pending('routed')[0]['id']}/": "finance",
        "/admin/accounts/invitation/": "reviewer",
        "/admin/erasure/erasure/": "Ticket 7",
        "/admin/notifications/stream/": "SIEM",
    }
    for code in (annex["recovery_codes"][0], code_from(TOTP_SECRET)):
        with httpx2.Client(base_url=hub.url, trust_env=False, verify=False) as browser:
            second_step = sign_in(browser, "abe", PASSWORD).headers["location"]
            form = {"code": code, "csrfmiddlewaretoken": browser.cookies["csrftoken"]}
            assert browser.post(second_step, data=form).headers["location"] == "/"
            while shown:
                path, text = shown.popitem()
                page = browser.get(path).raise_for_status().text
                assert text in page and PIN not in page, path


def finish_threads(hub, annex):
    """Returns the effects that this should have had."""
    app, lia = (hub.api(annex["tokens"][name]) for name in ("app", "lia"))
    app.decide(app.wait_for_request("enquiry"), "answer", answer="large")
    app.ok("POST", "/threads/parcel/signals/sent", {"value": "late"})
    branches = [f"refunded {each['arguments']['order']} 1" for each in lia.pending("recall")]
    for thread, (cards, _) in ENDINGS.items():
        for _ in range(cards):
            lia.decide(lia.wait_for_request(thread))
    lia.decide(lia.items("/requests", agent="counter", status="pending")[0])
    for id in (1, 2):  # the first is only told again
        assert refund_at_the_counter(hub, annex["tokens"]["app"], id).startswith(
            f"refunded box{id}"
        )
    for thread, (_, ending) in ENDINGS.items():
        state = lia.wait_for_status(thread)["state"]
        log = state.get("log", [])[-len(ending) :]
        assert (log or state["messages"][-1]["content"][0]["text"]) == ending
    for command_line, status in (("pytest -x", "approved"), ("git push", "pending")):
        assert ask_to_run(hub, annex["tokens"]["app"], command_line)["status"] == status
    return EFFECTS + branches
