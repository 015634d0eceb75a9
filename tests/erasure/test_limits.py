"""What is found, what stays, who may erase, and what must not run again."""

import html
import json
from dataclasses import replace
from datetime import timedelta
from urllib.parse import quote_plus

import ormsgpack
import pytest
from django.contrib.admin.models import LogEntry
from django.urls import reverse
from django.utils import timezone

from reviewhub import Agent, Document, tool
from reviewhub.approvals import actions as approvals
from reviewhub.approvals.models import ApprovalRequest
from reviewhub.audit.models import AuditEvent
from reviewhub.erasure.actions import erase
from reviewhub.erasure.reading import as_text
from reviewhub.erasure.text import Text
from reviewhub.files.models import File
from reviewhub.integrations.aap.protocol import request_text
from reviewhub.integrations.outside import actions as outside
from reviewhub.integrations.outside.refusals import Clash
from reviewhub.notifications import outbox
from reviewhub.notifications.actions import add_endpoint
from reviewhub.notifications.models import Delivery, Preference
from reviewhub.operations.pruning import prune
from reviewhub.refusals import Conflict, Forbidden, Invalid, NotFound
from reviewhub.runner.actions import fork_thread, start_thread
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.runtime.gate.rules.spec import Spec
from reviewhub.testing import call
from reviewhub.threads.models import Thread
from tests.erasure.conftest import (
    NAME,
    TRACE,
    State,
    files_with_trace,
    pdf_of,
    tables_with_trace,
    write_mail,
)
from tests.runtime.conftest import line
from tests.support.people import member


def ids():
    return set(Thread.objects.values_list("public_id", flat=True))


@pytest.mark.sqlite
@pytest.mark.parametrize("typed", [NAME, "CORP\\nancy", "Straße & O'Söhne", "İpek 🙂 Işık", "王伟"])
def test_a_text_is_found_and_hidden_however_it_is_spelt(typed):
    text, escaped = Text(typed), json.dumps(typed)[1:-1]
    for spelling in [
        *(typed.upper(), escaped, json.dumps(escaped)[1:-1], quote_plus(typed), html.escape(typed)),
        *(typed.replace(" ", "\r\n  "), escaped.replace(" ", "\\n")),
        *(printed := repr(f'"{typed}'.encode())[3:-1], json.dumps(printed)[1:-1]),
        *(hidden := "\xad".join(typed).replace(" ", "\u200b"), json.dumps(hidden)[1:-1]),
        typed.replace("ë", "e\u0308").replace("Z", "\uff3a"),
        typed.replace("'", "\u2019").replace('"', "\u201c"),
    ]:
        assert text.hide(f"<{spelling}> and ({spelling})") == "<***> and (***)"
    blocks = [{"type": "text", "text": part, "citations": []} for part in (typed[:1], typed[1:])]
    assert text.is_in(json.dumps(blocks)) and not text.is_in(f"{typed[:1]}x{typed[1:]}")


def test_what_people_type_for_an_apostrophe_or_a_hyphen_makes_no_difference():
    plain = "Niamh O'Hara-Vidal"
    for old, signs in [("'", "`\xb4\u02bb"), ("-", "\u2012\u2014\u2212")]:
        for other in (plain.replace(old, sign) for sign in signs):
            assert Text(other).is_in(plain) and Text(plain).is_in(json.dumps(other))
            assert Text(plain).hide(f"<{other}>") == "<***>"


def test_odd_content_neither_stops_a_search_nor_is_taken_for_the_text():
    text = Text("Inga Berg\u2013Lind")
    assert text.is_in("&#" + "9" * 5000 + "; Ing&#97; Berg-Lind")
    assert text.is_cut_off_in("Dear Inga B…") and not text.is_cut_off_in("Loading... Inga Berg")
    split = '{"text":"Hi Inga"} kept\n{"text":""} {"text": " Berg-Lind"}'
    hidden = '{"text":"*******"} kept\n{"text":""} {"text": "**********"}'
    assert text.hide(split, keep_size=True) == hidden


@pytest.mark.sqlite
def test_bad_requests_are_refused_and_change_nothing(shop, team_admin, lead, other_team):
    thread = shop.start(NAME).public_id
    for refusal, user, reason, what in [
        *(
            (Invalid, team_admin, "why", {"matching": m})
            for m in ("", "Zoë", "12 345", '{"-"}', "王")
        ),
        (Invalid, team_admin, "why", {"matching": "x" * 1001}),
        *(
            (Invalid, team_admin, "why", {"matching": own})
            for own in ("Role", "User", "Null", "tool_use", '"role":"user"', "langchain_core.mess")
        ),
        (Invalid, team_admin, "why", {"matching": "“Role”"}),
        (Invalid, team_admin, "why", {"matching": "the hub's own check"}),
        (Invalid, team_admin, " ", {"thread": thread}),
        (Invalid, team_admin, "why", {"thread": thread, "matching": NAME}),
        (NotFound, team_admin, "why", {"thread": ""}),
        (NotFound, member("theirs", other_team, "admin"), "why", {"thread": thread}),
        (Forbidden, lead, "why", {"thread": thread}),
    ]:
        with pytest.raises(refusal):
            erase(user, reason, **what)
    assert ids() == {thread} and not AuditEvent.objects.filter(action__endswith="erased")


@pytest.mark.sqlite
def test_a_name_is_not_found_in_the_hubs_own_words():
    stored = r'{"messages": "Hi\nmessage for %s", "%s": "jamessage", "to": "x%sx"}'
    assert Text("Sage").hide(stored % ("Sage", "SAGE", "sage")) == (
        stored % ("***", "***", "***")
    ).replace("jamessage", "james***")
    packed = ormsgpack.packb(["langchain_core.messages.ai", "AIMessage", {"usage": 100, "n": 1}])
    assert not Text("Sage").is_in(as_text([packed]))
    assert Text("He Li").hide("He Li is on the list") == "*** is on the list"
    assert not Text("Abed").is_in("0c1abed2-0000-4000-8000-123456789012")


def test_a_request_that_is_erased_while_deliveries_are_written_loses_no_other(
    transactional_db, shop, team, team_admin, monkeypatch
):
    add_endpoint(team_admin, team, "webhook", "https://example.com/", ["request.raised"])
    erased, other = shop.start(NAME), shop.start("Ann Other")
    store = outbox._store

    def erase_and_store(deliveries, *cursor):
        assert len(deliveries) == 2
        erase(COMMAND_LINE, "why", thread=erased.public_id)
        store(deliveries, *cursor)

    monkeypatch.setattr(outbox, "_store", erase_and_store)
    outbox.fill()
    assert [each.request.thread for each in Delivery.objects.all()] == [other]


@pytest.mark.sqlite
def test_text_is_found_across_steps_and_in_a_pdf_and_a_shared_file_stays(inline, home, lead):
    grows = line(State, a=lambda state: {"text": state["text"] + "ley, again"})
    inline.start(lead, grows, {"text": "x" * 70 + " Zoë Quix"})
    invoice = [Document(pdf_of("Invoice for Zoë Quixley"), "application/pdf")]
    for name in ("one", "two"):
        inline.start(
            lead,
            Agent("reader", instructions="Help."),
            [*invoice, "Read"],
            ["done"],
            public_id=name,
        )

    receipt = erase(COMMAND_LINE, "why", thread="one")
    assert "Files that other threads hold too: 1" in receipt.kept[0] and "(two)" in receipt.kept[0]
    assert File.objects.count() == 1
    assert erase(COMMAND_LINE, "why", matching="zoë quixley").counts["Threads"] == 2
    assert (ids(), File.objects.count()) == (set(), 0)


def test_the_receipt_names_each_place_where_the_text_stays(inline, home, shop, team, superuser):
    namesake = member("quixley", team, "lead")
    theirs = shop.start("Ann Other")
    inline.decide(namesake, inline.pending(theirs)[0])
    shop.start("Bo", public_id="for-quixley")
    rule = approvals.save_rule(superuser, Spec("r", effect="ask", message="Mind Quixley"))
    (home / "old-copy.sqlite3").write_bytes(b"\0Quixley")

    receipt = erase(superuser, "why", matching="Quixley")
    assert (ids(), list(dict(receipt.thread_list))) == ({theirs.public_id}, ["for-***"])
    kept = "\n".join(receipt.kept)
    for place in (f"Account: {namesake.pk} (***)", f"Rule: {rule.pk} (r)", "old-copy", "headers"):
        assert place in kept
    assert "approval requests" in kept and "not cleared" in kept and TRACE not in kept.lower()
    own = AuditEvent.objects.filter(action__endswith="erased").values_list()
    assert TRACE not in repr(list(own)).lower()


def test_a_teams_admin_reaches_only_their_teams_and_cannot_spell_out_a_secret(
    inline, home, shop, team_admin, stranger
):
    for user in (team_admin, stranger):
        Preference.objects.create(user=user, channel="email", occasions=["request.raised"])
    ours = shop.start(NAME, secrets={"pin": "hunter2-secret"})
    theirs = shop.start(NAME, stranger)
    write_mail()
    entry = f"10:00:00 ERROR It failed thread={ours.public_id} agent=a\n"
    (home / "hub.log").write_text(entry)
    by_thread = erase(team_admin, "", thread=ours.public_id, dry_run=True)
    assert "Logs in the data folder" not in by_thread.counts and "Logs" in str(by_thread.notes)
    assert erase(COMMAND_LINE, "", thread=ours.public_id, dry_run=True).counts[
        "Logs in the data folder"
    ]
    for guess, threads in [("hunter2", None), ('"pin":"hunt', None), ("hunter2-secret", 1)]:
        assert erase(team_admin, "", matching=guess, dry_run=True).counts.get("Threads") == threads

    erase(team_admin, "why", matching=NAME)
    assert ids() == {theirs.public_id} and not any(each.erased for each in inline.events(theirs))
    (left,) = files_with_trace(home / "mail")
    assert "Team: Other" in (home / "mail" / left).read_text()
    assert [each.team for each in AuditEvent.objects.filter(action="data.erased")] == ["default"]


def test_a_pruned_threads_events_are_erased_by_its_id_but_not_with_its_successor(
    inline, shop, lead
):
    inline.decide(lead, inline.pending(shop.start(NAME, public_id="same"))[0])
    prune(COMMAND_LINE, timezone.now() + timedelta(1))
    shop.start("Ann Other", public_id="same")
    erase(COMMAND_LINE, "why", thread="same")
    assert tables_with_trace() == {"audit.AuditEvent"}
    erase(COMMAND_LINE, "why", thread="same")
    assert tables_with_trace() == set()


def test_a_pruned_family_is_erased_whole_but_for_an_id_that_is_in_use_again(inline, home, lead):
    def family(id):
        source = inline.start(lead, line(State, a=lambda _: None), {"text": NAME}, public_id=id)
        forks = [fork_thread(lead, source, source.head, {"text": NAME}) for _ in range(2)]
        inline.run()
        return [fork.public_id for fork in forks]

    def with_the_name():
        events = AuditEvent.objects.filter(detail__icontains=TRACE)
        return set(events.values_list("thread", flat=True))

    (first, _), (second, its_sister) = family("once"), family("twice")
    prune(COMMAND_LINE, timezone.now() + timedelta(1))
    alive = family("twice")
    assert len(with_the_name()) == 8
    for fork in (first, second):
        erase(COMMAND_LINE, "why", thread=fork)
    assert with_the_name() == {"twice", its_sister, *alive}


def test_a_tool_that_is_running_stores_nothing_and_nothing_follows_it(
    transactional_db, inline, home, lead, monkeypatch
):
    monkeypatch.setattr("reviewhub.erasure.threads._HANG_UP_SECONDS", 0)  # no model streams here
    ran = []

    @tool(read_only=True)
    def look(name: str) -> list:
        ran.append(erase(COMMAND_LINE, "why", matching=name))
        return [name, Document(name.encode(), "text/plain")]

    agent = inline.offer(
        Agent("a", instructions="Help.", tools=[look]), [call(look, name=NAME)] * 2
    )
    start_thread(lead, agent, "go")
    inline.run()
    assert (len(ran), ids(), tables_with_trace()) == (1, set(), set())
    assert "still running" in ran[0].kept[0]


def test_an_outside_agent_gets_no_approval_from_an_erased_call(home, program, lead):
    def propose(key):
        sent = outside.Submission("aap", key, "same", "s", "pay", {"to": NAME}, 60, text='{"a":1}')
        return outside.propose(program, replace(sent, starts_later=True))

    waiting, allowed, running = (propose(key)[0] for key in "abc")
    for each in (allowed, running):
        approvals.decide(lead, each.request, "allow_once")
    outside.start(running, "1")
    erase(COMMAND_LINE, "why", matching=NAME)

    again = [propose(key) for key in "abc"]
    told = [(json.loads(request_text(each))["status"], is_new) for each, is_new in again]
    assert told == [("cancelled", False), ("cancelled", False), ("approved", False)]
    for each in (waiting, allowed, running):
        with pytest.raises(Clash):
            outside.start(each, "2")
    assert outside.report(running, True, f"Paid {NAME}").outcome["succeeded"]
    assert (tables_with_trace(), ApprovalRequest.objects.count()) == (set(), 0)


def test_a_toolboxs_client_that_comes_back_is_told_and_its_call_does_not_run_again(
    inline, shop, box, lead
):
    inline.decide(lead, inline.pending(box(NAME))[0])
    erase(COMMAND_LINE, "why", matching=NAME)
    with pytest.raises(Conflict, match="erased its record"):
        box(NAME)
    assert (shop.refunded, ids()) == ([NAME], set())


@pytest.mark.sqlite
def test_the_page_erases_only_what_a_dry_run_has_shown(
    transactional_db, client, shop, team_admin, lead, caplog
):
    thread, url = shop.start(NAME).public_id, reverse("admin:erasure_erasure_changelist")
    order = {"matching": NAME, "reason": f"<b>{NAME}"}
    client.force_login(lead)
    assert client.post(url, order).status_code != 200
    client.force_login(team_admin)
    assert "So short" in client.post(url, {**order, "matching": "Zo"}).text
    other = client.post(url, {**order, "matching": "Somebody"}).context["proof"]
    shown = client.post(url, {**order, "proof": other})
    assert "Would erase" in shown.text and thread in shown.text and ids() == {thread}
    assert "no-store" in shown["Cache-Control"]

    done = client.post(url, {**order, "proof": shown.context["proof"]})
    assert ">Erased</h2>" in done.text and "&lt;b&gt;***" in done.text and ids() == set()
    left = f"{done.text}{client.cookies}{dict(client.session)}{caplog.text}"
    assert TRACE not in left.lower() and not LogEntry.objects.exists()


@pytest.mark.sqlite
def test_reloading_the_receipt_erases_nothing_more(transactional_db, client, shop, team_admin):
    shop.start(NAME)
    url, order = reverse("admin:erasure_erasure_changelist"), {"matching": NAME, "reason": "4711"}
    client.force_login(team_admin)
    shown = client.post(url, order)
    assert "Nothing was erased" not in shown.text
    confirmed = {**order, "proof": shown.context["proof"]}
    assert ">Erased</h2>" in client.post(url, confirmed).text

    later = shop.start(NAME).public_id
    reloaded = client.post(url, confirmed)
    assert "Nothing was erased" in reloaded.text and later in reloaded.text and ids() == {later}
    client.post(url, {**order, "proof": reloaded.context["proof"]})
    assert ids() == set()
