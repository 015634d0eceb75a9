"""What a release stored opens, whole, in every later one, and its threads go on."""

import gzip
import json
import sqlite3
from contextlib import closing

import httpx2
import pytest

from tests.operations.helpers import sign_in
from tests.release import lasting, opening_annex
from tests.release.office import AGENTS, HUBS, SECRET, command, model
from tests.support.anthropic_server import AnthropicServer
from tests.support.hub import PASSWORD
from tests.support.waiting import wait_until

# Each thread, the decisions that finish it, and how its state must end.
ENDINGS = {
    "fork": ([("answer", None)], "Paid."),  # reuses the payment of the thread that it left
    "granted": ([("answer", "yes")], "All paid."),
    "secret": ([("allow_once", None)], "Signed in."),
    "large": ([("allow_once", None)], "Paid."),
    "keyed": ([("answer", "yes")], "Ordered."),
    "unknown": ([("answer", "It arrived.")], "Sent."),
    "letter": (
        [("answer", 3), ("allow_once", None)],
        ["begun", "A title", "ordered stamps", "3 copies", "posted"],
    ),
    "survey": ([("answer", "green")], ["begun", "greeted", "green"]),
    "decided": ([], "Paid."),
}
# Once each, and nothing that had been done before the hub was stored.
EFFECTS = ["paid bo 30", "paid cy 5", "paid di 5000", "paid ed 71", f"signed in with {SECRET}"]


@pytest.mark.parametrize("stored", sorted(HUBS.iterdir()), ids=lambda folder: folder.name)
def test_a_stored_hub_opens_verifies_and_resumes(stored, make_hub):
    record = json.loads(unpacked(stored / "record.json.gz"))
    annex = record.get("annex")  # 0.1.0 has none
    with AnthropicServer(model) as server:
        env = {**server.env, "DJANGO_SETTINGS_MODULE": "tests.release.later.settings"}
        hub = make_hub(AGENTS, env=env | record.get("env", {}), migrated=False)
        upgrade(hub, stored)
        hub.add_web()
        lead = hub.api(record["tokens"]["lead"])
        check_replies(lead, record["replies"])
        check_files(hub, stored, record.get("erased_details", 1))
        check_calls(lead)
        check_pages(hub, lead)
        if annex:
            for name, replies in annex["replies"].items():
                check_replies(hub.api(annex["tokens"][name]), replies)
            opening_annex.check_data(hub, annex)
            opening_annex.check_pages(hub, annex)

        hub.add_runner()
        effects = EFFECTS + (opening_annex.finish_threads(hub, annex) if annex else [])
        finish_threads(hub, record["tokens"])
        finish_outside_call(hub, record)
    assert server.refused == []
    wait_until(lambda: len(effects_of(hub)) >= len(effects), "the last effect")
    assert effects_of(hub) == sorted(effects)
    assert "intact" in hub.call(command, "audit", "verify", "--anchor", stored / "anchor.txt")


def test_a_hub_without_some_kind_of_lasting_data_is_not_fit_to_store(db):
    empty = lasting.empty_tables()
    assert "threads.Signal" in empty and "runner.Runner" not in empty


def unpacked(file):
    return gzip.decompress(file.read_bytes())


def effects_of(hub):
    return sorted((hub.folder / "effects").read_text("utf-8").splitlines())


def upgrade(hub, stored):
    """SQLite has the database as the release left it, and PostgreSQL gets the backup."""
    if hub.database_url:
        hub.call(command, "restore", stored / "backup.gz")
        return
    file = hub.home / "reviewhub.sqlite3"
    if (stored / "sqlite.db.gz").exists():
        file.write_bytes(unpacked(stored / "sqlite.db.gz"))
    else:  # 0.1.0 was stored as SQL
        with closing(sqlite3.connect(file)) as database:
            database.executescript(unpacked(stored / "sqlite.sql.gz").decode())
    hub.call(command, "migrate")


def check_replies(api, replies):
    for path, then in replies.items():
        now = api.ok("GET", path)
        if path.startswith("/audit"):  # a restore adds its event
            now["items"] = now["items"][: len(then["items"])]
        assert as_known(now, then) == then, path


def as_known(now, then):
    """A reply less the fields that it has gained since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_known(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_known, now, then))
    return now


def check_files(hub, stored, erased_details):
    for name in ("trail.jsonl", "trail.csv"):
        (export := hub.folder / name).write_bytes(unpacked(stored / f"{name}.gz"))
        verdict = hub.call(command, "audit", "verify", export, "--anchor", stored / "anchor.txt")
        assert f"{erased_details} with the detail erased" in verdict
    rules = hub.call(command, "rules", "import", stored / "rules.yaml", "--check", "--prune")
    assert "0 added, 0 changed, 0 removed" in rules


def check_calls(lead):
    rows = lead.ok("GET", "/calls?risk=high&self_approved=true")["items"]
    assert [(row["thread"], row["requester"], row["deciders"], row["outcome"]) for row in rows] == [
        ("paid", "lead", ["lead"], "returned"),
        ("granted", "lead", ["lead"], "returned"),
        ("decided", "lead", ["lead"], "allowed"),
    ]
    assert lead.ok("GET", "/calls?requester=shop")["items"][0]["outcome"] == "waiting"
    assert lead.ok("GET", "/audit/integrity")["status"] == "intact"


def check_pages(hub, lead):
    shown = {
        f"/requests/{lead.pending('secret')[0]['id']}/": "Checking with the bank.",
        "/grants/": "No longer used.",
        "/threads/paid/": "Long overdue.",
        "/insights/": "Insights",
        "/admin/accounts/team/": "Upgraded",
        "/admin/notifications/endpoint/": "127.0.0.1",
    }
    with httpx2.Client(base_url=hub.url, trust_env=False, verify=False) as browser:
        assert sign_in(browser, "admin", PASSWORD).is_redirect
        for path, text in shown.items():
            page = browser.get(path).raise_for_status().text
            assert text in page and SECRET not in page, path


def finish_threads(hub, tokens):
    api = hub.api(tokens["reviewer"])
    for thread, (decisions, ending) in ENDINGS.items():
        if thread == "decided" and hub.database_url:  # it was queued, so the restore paused it
            decisions = [("allow_once", None)]
        for decision, answer in decisions:
            api.decide(api.wait_for_request(thread), decision, answer=answer)
        state = api.wait_for_status(thread)["state"]
        assert (state.get("log") or state["messages"][-1]["content"][0]["text"]) == ending


def finish_outside_call(hub, record):
    hub.api(record["tokens"]["reviewer"]).decide({"id": record["outside"]})
    url = f"{hub.url}/api/aap/v1/requests/{record['outside']}"
    reply = hub.api(record["tokens"]["program"]).get(url).json()
    assert (reply["status"], reply["arguments"]) == ("approved", {"amount": 49})
