import hashlib
import json
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from django.core.management import CommandError
from django.db import connection
from django.db.models import F
from django.utils import timezone

from reviewhub.audit import actions, anchoring, chain, guards, integrity, stored, trail
from reviewhub.audit.models import AuditEvent, ChainHead, Integrity, SignedHead
from reviewhub.notifications.dispatcher import drain
from reviewhub.runtime.basics.actors import COMMAND_LINE
from tests.audit.conftest import audit, write
from tests.support.people import token_for


@pytest.fixture
def events(db):
    for number, team in enumerate(["default", "other", "default", "default", "other"], 1):
        write(team=team, tool=f"of_{team}", call=str(number), detail={"said": f"{team};={number}"})
    guards.remove(connection)


@pytest.fixture
def ask(client):
    def ask(user, method="get"):
        headers = {"Authorization": f"Bearer {token_for(user)}"}
        response = getattr(client, method)("/api/v1/audit/integrity", headers=headers)
        return response.json() if response.status_code == 200 else response.status_code

    return ask


def event(seq):
    return AuditEvent.objects.filter(seq=seq)


def recompute():
    event(2).update(actor_name="forged")
    link = chain.START
    for entry in list(stored.entries()):
        link = chain.extend(link, chain.body_of(entry.header, entry.digest))
        event(entry.seq).update(hash=link.hash)
    ChainHead.objects.update(hash=link.hash)


def cut_the_tail():
    AuditEvent.objects.filter(seq__gt=3).delete()
    ChainHead.objects.update(seq=3, hash=event(3).get().hash)


@pytest.mark.parametrize(
    ("tamper", "at"),
    [
        (lambda: event(2).update(actor_name="forged"), 2),
        (lambda: event(3).update(detail=None, salt=None), 3),
        (lambda: event(5).delete(), 5),
        (lambda: ChainHead.objects.update(seq=4, hash=event(4).get().hash), 5),
        (recompute, 5),
        (cut_the_tail, 4),
    ],
)
def test_the_hub_finds_tampering_by_itself(events, monkeypatch, tamper, at):
    monkeypatch.setattr(integrity, "STEP", 2)
    monkeypatch.setattr(integrity, "SLOW_STEP", 2)
    assert (integrity.step(), integrity.state().status) == (True, "checking")
    while integrity.step():
        pass
    assert (integrity.state().status, integrity.state().verified_to) == ("intact", 5)
    tamper()
    for _ in range(3):
        if integrity.state().status == "intact":
            integrity.step()
    assert integrity.state().broken_at == at
    for _ in range(6):
        integrity.step()
        assert integrity.state().status == "broken"


def test_a_lead_starts_a_full_check_and_admins_are_told_once(
    events, ask, client, lead, auditor, reviewer, team_admin, superuser, mailoutbox, capsys
):
    assert ask(auditor) | {"checked_at": 0} == {
        "status": "intact",
        "verified_to": 5,
        "checked_at": 0,
        "broken_at": None,
        "problem": None,
    }
    assert (ask(reviewer), ask(auditor, "post")) == (403, 403)
    event(3).update(actor_name="forged")
    for _ in range(2):
        found = ask(lead, "post")
        assert (found["status"], found["broken_at"], found["verified_to"]) == ("broken", 3, 2)
    drain("email")
    assert sorted(mail.to[0] for mail in mailoutbox) == [superuser.email, team_admin.email]
    assert "broken at event 3" in mailoutbox[0].body
    assert AuditEvent.objects.filter(action="audit.broken").count() == 1
    metrics = client.get("/metrics", headers={"Authorization": f"Bearer {token_for(superuser)}"})
    assert "reviewhub_audit_intact 0.0" in metrics.text
    client.force_login(lead)
    assert "broken at event 3" in client.get("/audit/").text
    story = client.get("/audit/calls/3/").text
    assert "Do not rely" in story and "This event does not verify" in story
    assert "Do not rely" not in client.get("/audit/calls/1/").text

    with pytest.raises(CommandError, match=r"broken at event 3.*Mend that first"):
        audit("rebuild")
    audit("export", "--team=default")
    assert "Keep this export as evidence" in capsys.readouterr().err

    event(3).update(actor_name="zoë")
    assert ask(lead, "post")["status"] == "intact"
    client.force_login(auditor)
    incidents = client.get("/audit/integrity/").context["incidents"]
    assert [each.event.action for each in incidents] == ["audit.intact_again", "audit.broken"]


def test_a_seal_vouches_for_no_time_after_it_was_made(events, tmp_path):
    def verdict(*days):
        audit("export", "--team=default", *days, "-o", tmp_path / "export")
        return audit("verify", tmp_path / "export")

    assert "2999" not in verdict("--day-to=2999-01-01")
    assert "up to but not including" in verdict(f"--until={timezone.now().isoformat()}")


def test_whoever_pulls_the_trail_is_told_if_its_last_event_is_gone(events, client, auditor):
    def pull(seq, hash):
        headers = {"Authorization": f"Bearer {token_for(auditor)}"}
        return client.get("/api/v1/audit", {"cursor": seq, "cursor_hash": hash}, headers=headers)

    first, *_, last = pull(0, "").json()["items"]
    assert pull(last["seq"], last["hash"]).json()["items"] == []
    cut_the_tail()  # as a restore does
    assert pull(last["seq"], last["hash"]).status_code == 409
    write(team="default")
    assert pull(last["seq"], last["hash"]).status_code == 409
    assert [each["seq"] for each in pull(first["seq"], first["hash"]).json()["items"]] == [3, 4]


def test_a_signed_head_is_an_anchor(events, tmp_path, monkeypatch):
    for _ in range(2):
        integrity.step()
        anchoring.sign_if_due()
        write()
    SignedHead.objects.update(at=F("at") - timedelta(hours=1))
    anchoring.sign_if_due()
    assert [each.seq for each in SignedHead.objects.order_by("seq")] == [5, 6]
    heads, key = tmp_path / "heads", audit("key").strip()
    heads.write_text("".join(f"{each.document}\r\n" for each in SignedHead.objects.all()))
    assert "anchored up to event 6" in audit("verify", "--anchor", heads, "--key", key)

    recompute()
    with pytest.raises(CommandError, match="broken at event 5"):
        audit("verify")
    Integrity.objects.all().delete()
    integrity.step()
    assert integrity.state().broken_at == 5
    with pytest.raises(CommandError, match="not the anchor's"):
        audit("verify", "--anchor", heads)
    monkeypatch.setenv("REVIEWHUB_SIGNING_KEY", "another key of some length")
    with pytest.raises(CommandError, match="line 1: it is signed with another key"):
        audit("verify", "--anchor", heads, "--key", audit("key"))
    heads.write_text(heads.read_text().replace('seq\\":5', 'seq\\":4'))
    with pytest.raises(CommandError, match="signature does not match"):
        audit("verify", "--anchor", heads)


def test_an_empty_option_is_not_passed_over_in_silence(events, capsys):
    with pytest.raises(CommandError, match="--key takes the 64 digits"):
        audit("verify", "--key", "")
    assert audit("export", "--team", "") == audit("export")  # as in 0.1
    assert capsys.readouterr().err.count("--team is empty") == 1


def test_a_key_vouches_only_for_what_is_signed(events, tmp_path):
    heads, key = tmp_path / "heads", audit("key").strip()
    integrity.step()
    anchoring.sign_if_due()
    write()
    heads.write_text(audit("head"))
    with pytest.raises(CommandError, match="Nothing here is signed"):
        audit("verify", "--anchor", heads, "--key", key)

    heads.write_text(audit("head") + SignedHead.objects.get().document)
    said = audit("verify", "--anchor", heads, "--key", key)
    assert "anchored up to event 6" in said and "that key cover it up to event 5" in said


@pytest.mark.parametrize("name", ["jsonl", "csv"])
def test_a_leads_export_is_complete_for_the_team(events, client, lead, tmp_path, name):
    actions.erase_detail(COMMAND_LINE, 3, "Asked to")
    anchor, file = tmp_path / "anchor", tmp_path / "export"
    anchor.write_text(audit("head"))
    client.force_login(lead)
    whole = client.get("/audit/export/", {"format": name}).getvalue().decode()
    assert "other" not in whole

    def verify(text, *options):
        file.write_text(text, newline="")
        try:
            return audit("verify", file, *options)
        except CommandError as error:
            return str(error)

    said = verify(whole, "--key", audit("key"), "--anchor", anchor)
    assert "intact, and complete for the team default, up to when it was made at 2" in said
    assert "4 events, 1 with the detail erased" in said
    assert "anchored up to event 6" in said
    anchor.write_text(audit("head"))  # of an event after the export
    assert "pass --key" in verify(whole, "--anchor", anchor)
    assert "not in it: 1" in verify(whole, "--anchor", anchor, "--key", audit("key"))
    lines = whole.splitlines(keepends=True)
    assert "is not complete" in verify("".join([*lines[:-2], lines[-1]]))
    assert "holds the seal, is missing" in verify("".join(lines[:-1]))
    assert "broken at event 1" in verify(whole.replace("zoë", "forged", 1))
    assert "another key" in verify(whole, "--key", "0" * 64)

    event(4).update(team="other")  # which would hide it from the team
    assert "broken at event 4" in verify(audit("export", "--team", "default", "--format", name))


def test_a_seal_can_be_checked_from_the_manual_alone(events):
    since = chain.timestamp(event(3).get().at)
    rows = [json.loads(x) for x in audit("export", "--team=default", "--since", since).splitlines()]
    seal = json.loads(rows[-1]["seal"])
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(seal["public_key"]))
    key.verify(bytes.fromhex(seal["signature"]), seal["statement"].encode())
    said = json.loads(seal["statement"])
    digest = hashlib.sha256(b"".join(bytes.fromhex(row["hash"]) + b"\0" for row in rows))
    assert [row["seq"] for row in rows] == [3, 4]
    assert (said["digest"], said["teams"], said["since"]) == (
        digest.hexdigest(),
        ["default"],
        since,
    )
    assert (said["seq"], said["hash"]) == (5, trail.head().hash.hex())


@pytest.mark.parametrize("deleted", [2, 4])
def test_a_deleted_event_at_the_edge_of_a_dated_export_is_noticed(events, tmp_path, deleted):
    since, until = (chain.timestamp(event(seq).get().at) for seq in (2, 5))
    event(deleted).delete()
    audit("export", "--team=default", "--since", since, "--until", until, "-o", tmp_path / "days")
    with pytest.raises(CommandError, match="broken at event"):
        audit("verify", tmp_path / "days")
