import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from reviewhub import Agent, confirm, tool
from reviewhub.dashboard.threads import entries, listing
from reviewhub.runner import actions
from reviewhub.runtime.definitions.loader import LoadError
from reviewhub.runtime.models.interface import ModelBusy, ModelError
from reviewhub.testing import call
from reviewhub.threads import history
from reviewhub.threads.models import Thread
from tests.approvals.conftest import add_rule
from tests.dashboard.threads import agents
from tests.dashboard.threads.conftest import HTMX, filled, words


def every_page(thread):
    base = f"/threads/{thread.public_id}/"
    pages = ["", "news/", "state/", "timeline/", "forks/", f"compare/{thread.public_id}/"]
    for checkpoint in history.checkpoints_of(thread, limit=100):
        pages += [f"timeline/{checkpoint.pk}/", f"timeline/{checkpoint.pk}/fork/"]
    pages += [f"timeline/{thread.tip}/fork/?way={way}" for way in ("state", "message")]
    return [base + page for page in pages]


def test_the_list_is_searched_by_prefix_agent_status_and_starter(as_lead, lead, deployed, held):
    actions.start_thread(lead, "deployer", "Later", public_id="user-7:chat:1")

    def found(**query):
        return [t.public_id for t, _ in as_lead.get("/threads/", query).context["threads"]]

    assert found() == ["user-7:chat:1", held.public_id, "new"]
    assert found(prefix="user-7:") == found(starter="lead") == ["user-7:chat:1"]
    assert found(agent="letter") == found(status="waiting") == [held.public_id]
    assert found(prefix="USER") == found(starter="nobody") == found(prefix="\0%") == []


def test_a_call_is_credited_to_all_its_approvers(as_lead, lead, reviewer, inline):
    @tool
    def pay() -> None: ...

    add_rule("ask", approvals=2)
    thread = inline.start(
        lead, Agent("shop", instructions="", tools=[pay]), "Go", [call(pay), "Ok"]
    )
    for person in (reviewer, lead):
        inline.decide(person, inline.pending(thread)[0])
    assert "Allowed by reviewer and lead" in words(as_lead.get(f"/threads/{thread.public_id}/"))


def test_the_list_pages_without_gaps(as_lead, lead, inline, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    for id in "abc":
        actions.start_thread(lead, inline.offer(agents.deployer), "Go", public_id=id)
    first = as_lead.get("/threads/").context
    second = as_lead.get("/threads/", {"before": first["older"]}).context
    assert [t.public_id for t, _ in first["threads"] + second["threads"]] == ["c", "b", "a"]
    assert second["older"] is None


def test_the_start_form_shows_load_errors_and_a_missing_key(as_lead, inline):
    assert "No agents yet" in words(as_lead.get("/threads/-/new/"))
    inline.offer(agents.deployer)
    inline.catalog.errors.append(LoadError("broken.py", 7, "NameError: nope"))
    text = words(as_lead.get("/threads/-/new/"))
    assert "broken.py, line 7" in text
    assert "No API key is set" in text


def test_an_agent_in_no_variable_is_a_warning_where_it_is_missed(as_lead, inline):
    inline.catalog.warnings.append(LoadError("shop.py", 3, "The Agent 'shop' is in no variable"))
    text = words(as_lead.get("/threads/-/new/"))
    assert "Left out, or worth a look shop.py, line 3" in text
    assert "problem" not in text
    refused = as_lead.post("/threads/-/new/", {"agent": "shop"}, headers=HTMX)
    assert "shop.py, line 3" in refused.json()["message"]


def test_a_graph_starts_from_fields_and_json(as_lead, inline):
    form = as_lead.get("/threads/-/new/", {"agent": inline.offer(agents.letter)}).context["form"]

    def start(**values):
        data = {"agent": "letter", "id": "mine", **filled(form, **values)}
        return as_lead.post("/threads/-/new/", data, headers=HTMX)

    assert "copies: Enter a number" in start(copies="many").json()["message"]
    assert "must be an object" in start(json="[]").json()["message"]
    assert "no field 'drat'" in start(json='{"drat": 1}').json()["message"]
    assert start(draft="Hi", json='{"copies": 2}')["HX-Redirect"] == "/threads/mine/"
    assert inline.state(Thread.objects.get()) == {"log": [], "draft": "Hi", "copies": 2}


def test_each_call_shows_its_verdict_and_author(client, reviewer, lead, deployed):
    client.force_login(reviewer)
    text = words(client.get("/threads/new/"))
    assert "look service: web Does not ask" in text
    assert "Allowed by reviewer Looks fine" in text
    assert text.index("Deploy web") < text.index("Looking first.") < text.index("Outcome: pushed")
    assert "audit trail" not in text
    client.force_login(lead)
    lines = [
        line for e in client.get("/threads/new/").context["stretch"].entries for line in e.lines
    ]
    assert "push" in words(client.get(f"/audit/calls/{lines[-1].story}/"))


def test_a_tool_that_confirms_from_inside_has_that_verdict(as_lead, lead, inline):
    @tool(ask=False)
    def book(hotel: str) -> str:
        """Book a room."""
        confirm({"total": 800})
        return "Booked."

    agent = Agent("booker", instructions="Book.", tools=[book])
    thread = inline.start(lead, agent, "Go", [call("book", hotel="Ritz"), "Done."], public_id="b")
    assert "Does not ask" not in words(as_lead.get("/threads/b/"))
    inline.decide(lead, inline.pending(thread)[0])
    text = words(as_lead.get("/threads/b/"))
    assert "book hotel: Ritz Allowed by lead" in text
    assert "Does not ask" not in text


def test_every_page_masks_secrets_labels_a_script_and_hides_from_strangers(
    as_lead, deployed, stranger
):
    Thread.objects.update(scripted=True)
    for url in every_page(deployed):
        response = as_lead.get(url)
        assert "Scripted" in words(response), url
        assert b"hunter2" not in response.content, url
    as_lead.force_login(stranger)
    for url in [*every_page(deployed), "/threads/new/export/", "/threads/new/steps/"]:
        assert as_lead.get(url).status_code == 404, url
    assert as_lead.post("/threads/new/control/", {"do": "cancel"}).status_code == 404


def test_markup_from_people_models_and_tools_stays_text(as_lead, lead, inline):
    nasty = "<img src=x>\u202e\0"
    thread = inline.start(
        lead, agents.deployer, nasty, [[nasty, call("look", service=nasty)], nasty]
    )
    for url in ["/threads/", *every_page(thread)]:
        assert b"<img src=x" not in as_lead.get(url).content, url


def test_a_sub_agents_steps_and_its_card_are_in_the_transcript(as_lead, lead, inline):
    inline.scripts["checker"] = [["On it.", call("push", service="db")], "Checked."]
    thread = inline.start(lead, agents.deployer, "Go", [call("delegate", task="Check db"), "Done"])
    response = as_lead.get(f"/threads/{thread.public_id}/")
    assert "Entered checker" in words(response)
    assert "checker On it." in words(response)
    assert [line.name for line in response.context["stretch"].under_way] == ["delegate", "push"]
    assert f"request-{inline.pending(thread)[0].public_id}".encode() in response.content


def test_a_cancelled_call_stays_in_the_transcript_after_a_follow_up(as_lead, lead, inline):
    thread = inline.start(lead, agents.deployer, "Go", [call("push", service="db"), "Fine."])
    url = f"/threads/{thread.public_id}/"
    assert as_lead.post(f"{url}follow-up/", {"text": "Well?"}).status_code == 409
    as_lead.post(f"{url}control/", {"do": "cancel"})
    assert "Cancelled by lead" in words(as_lead.get(url))
    assert as_lead.post(f"{url}follow-up/", {"text": " "}).status_code == 422
    as_lead.post(f"{url}follow-up/", {"text": "Leave it"})
    inline.run()
    text = words(as_lead.get(url))
    assert text.index("Not carried out") < text.index("Leave it") < text.index("Fine.")


def test_each_message_names_who_wrote_it_in_a_fork_too(as_lead, reviewer, lead, superuser, inline):
    thread = inline.start(reviewer, agents.deployer, "One", ["A", "B", "C"])
    actions.continue_thread(superuser, thread, "Two")
    inline.run()
    thread.refresh_from_db()
    added = {"messages": [{"role": "user", "content": "Three"}]}
    fork = actions.fork_thread(lead, thread, thread.tip, added)
    text = words(as_lead.get(f"/threads/{fork.public_id}/"))
    for said in ("reviewer One", "root Two", "Forked here by lead Written by lead Three"):
        assert said in text


def test_the_page_says_why_a_thread_failed_or_holds_back(as_lead, lead, inline):
    thread = inline.start(lead, agents.deployer, "Go", [ModelError("The key was refused.")])
    url = f"/threads/{thread.public_id}/"
    assert "Failed. The key was refused." in words(as_lead.get(url))
    inline.scripts["deployer"] = [ModelBusy("Overloaded.", 600)]
    as_lead.post(f"{url}control/", {"do": "retry"})
    inline.run()
    as_lead.post(f"{url}control/", {"do": "pause"})
    text = words(as_lead.get(url))
    assert "Holding back" in text
    assert "Overloaded. It will pause before its next node." in text


def test_a_pause_before_the_tools_shows_the_calls_to_come(as_lead, lead, inline):
    def pause_and_call(prompt):
        actions.pause_thread(lead, Thread.objects.get())
        return call("announce", text="soon")

    thread = inline.start(lead, agents.deployer, "Go", [pause_and_call])
    text = words(as_lead.get(f"/threads/{thread.public_id}/"))
    assert "announce text: soon Not started" in text
    assert "Stopped at a breakpoint" in text


def test_a_lead_changes_state_at_a_breakpoint(as_lead, reviewer, inline, held):
    url = f"/threads/{held.public_id}/state/"
    form = as_lead.get(url).context["form"]

    def save(**values):
        return as_lead.post(url, {"checkpoint": held.tip, **filled(form, **values)}, headers=HTMX)

    assert save().json()["message"] == "Nothing was changed."
    assert save(summary="Shorter", json='{"log": ["edited"]}').status_code == 204
    assert "moved on" in save(summary="Stale").json()["message"]
    inline.decide(reviewer, inline.pending(held)[0])
    state = inline.state(held)
    assert (state["summary"], state["log"][-2:]) == ("Shorter", ["edited", "announced"])


def test_a_reviewer_reads_state_but_neither_changes_it_nor_forks(client, reviewer, held):
    client.force_login(reviewer)
    url = f"/threads/{held.public_id}/"
    assert "Dear all" in words(client.get(f"{url}state/"))
    edit = {"checkpoint": held.tip, "json": '{"copies": 9}'}
    assert client.post(f"{url}state/", edit).status_code == 403
    assert client.post(f"{url}state/", {}).status_code == 403
    assert client.post(f"{url}timeline/{held.tip}/fork/", {"way": "replay"}).status_code == 403


def test_history_can_be_read_after_its_agent_has_gone(as_lead, inline, held):
    inline.catalog.agents.clear()
    assert "is not offered now" in words(as_lead.get(f"/threads/{held.public_id}/"))
    assert all(words(as_lead.get(url)) for url in every_page(held))


@pytest.fixture
def long_thread(inline, lead):
    def run(turns):
        agent = Agent("looper", instructions="", tools=[agents.look], max_turns=turns + 1)
        script = [[f"Turn {n}.", call("look", service="web")] for n in range(turns)]
        return inline.start(lead, agent, "Go", [*script, "Over."])

    return run


def test_a_long_transcript_loads_in_stretches_that_join_up(as_lead, long_thread, monkeypatch):
    monkeypatch.setattr(entries, "PAGE_SIZE", 5)
    thread = long_thread(6)
    url = f"/threads/{thread.public_id}/"
    stretch = as_lead.get(url).context["stretch"]
    seen = stretch.entries
    while stretch.earlier:
        stretch = as_lead.get(f"{url}steps/", {"before": stretch.earlier}).context["stretch"]
        seen = stretch.entries + seen
    assert [e.checkpoint for e in seen] == history.checkpoints_after(thread, 0, limit=100)
    news = as_lead.get(f"{url}news/", {"after": seen[-2].checkpoint.pk}).context["stretch"]
    assert [speech.text for entry in news.entries for speech in entry.speeches] == ["Over."]


def test_a_long_state_shows_its_end_and_the_rest_on_demand(as_lead, long_thread):
    url = f"/threads/{long_thread(21).public_id}/"
    for page in ("state/", "timeline/"):
        assert "4 earlier items are not shown" in words(as_lead.get(url + page))
    assert "User Go" in words(as_lead.get(f"{url}timeline/?whole"))


def test_query_counts_do_not_grow_with_history(as_lead, long_thread):
    def counts(thread):
        base, found = f"/threads/{thread.public_id}/", []
        for url in ("/threads/", base, f"{base}news/?after={thread.tip}", f"{base}timeline/"):
            with CaptureQueriesContext(connection) as queries:
                assert words(as_lead.get(url))
            found.append(len(queries))
        return found

    assert counts(long_thread(2)) == counts(long_thread(45)) == [10, 17, 8, 19]
