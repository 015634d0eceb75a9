"""Pictures and documents on the pages, and in a hub's upkeep."""

import base64
import json
from concurrent.futures import ThreadPoolExecutor
from typing import TypedDict

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from reviewhub import Agent, Document, Image, Preview, tool
from reviewhub.dashboard.threads.forms import InputForm
from reviewhub.files.models import File
from reviewhub.operations import pruning
from reviewhub.runner import actions
from reviewhub.runtime.basics.actors import COMMAND_LINE
from reviewhub.testing import call
from reviewhub.threads.models import Thread
from tests.dashboard.threads.conftest import HTMX, words
from tests.runtime.conftest import line
from tests.support.pictures import PDF, picture

RED, BLUE = picture("red"), picture("blue")
red, blue = Image(RED, "image/png"), Image(BLUE, "image/png")
eyes = Agent("eyes", instructions="Look.")


def url(thread, file):
    return f"/threads/{thread}/files/{file['source']['digest']}/"


def upload(data, name="a.png", media_type="image/png"):
    return SimpleUploadedFile(name, data, media_type)


def test_attached_files_start_a_thread_and_follow_it_up(as_lead, inline):
    inline.offer(eyes, ["Red.", "A bill."])
    start = {"agent": "eyes", "id": "t", "text": "What is it?"}
    bad = as_lead.post("/threads/-/new/", {**start, "files": upload(b"<svg/>")}, headers=HTMX)
    assert bad.json()["message"].startswith("a.png: The image's bytes are not image/png")
    as_lead.post("/threads/-/new/", {**start, "files": [upload(RED), upload(BLUE)]})
    inline.run()
    as_lead.post("/threads/t/follow-up/", {"files": upload(PDF, "<b>.pdf", "application/pdf")})
    inline.run()
    first, _, second = (message["content"] for message in inline.prompts[1].messages)
    assert first == [red, blue, {"type": "text", "text": "What is it?"}]
    assert second == [Document(PDF, "application/pdf", "<b>.pdf")]
    for tab in ("", "state/", "timeline/"):
        page = as_lead.get(f"/threads/t/{tab}").content.decode()
        assert f'<img src="{url("t", red)}"' in page
        assert "&lt;b&gt;.pdf" in page
    assert as_lead.get(url("t", blue)).content == BLUE
    assert Thread.objects.get().title == "What is it? [image] [image]"


def test_a_graphs_form_has_an_upload_for_each_field_of_files(as_lead, inline):
    class State(TypedDict, total=False):
        front: Image | None
        papers: list[Document]

    inline.offer(line(State, work=lambda *_: None))
    front, papers = InputForm(inline.catalog.agents["line"]).uploads.values()
    form = {"agent": "line", "id": "t", front.name: upload(RED)}
    wrong = as_lead.post("/threads/-/new/", {**form, papers.name: upload(RED)}, headers=HTMX)
    assert "takes PDF or text" in wrong.json()["message"]
    as_lead.post("/threads/-/new/", {**form, front.name: upload(RED)})
    inline.run()
    as_lead.post(
        "/threads/t/follow-up/", {papers.name: upload(b"Hi", "a.csv", "application/vnd.ms-excel")}
    )
    state = inline.state(Thread.objects.get())
    assert state == {"front": red, "papers": [Document(b"Hi", "text/plain", "a.csv")]}


def test_a_card_and_a_call_show_their_pictures(as_lead, lead, inline):
    @tool(preview=lambda: Preview(["Replaces this:", red]))
    def paint():
        return {"now": blue}

    agent = Agent("painter", instructions="Paint.", tools=[paint])
    thread = inline.start(lead, agent, "go", [call(paint), "done"])
    (request,) = inline.pending(thread)
    assert url(thread, red) in as_lead.get(f"/requests/{request.public_id}/").content.decode()
    inline.decide(lead, request)
    fork = actions.fork_thread(lead, thread, thread.checkpoints.earliest("pk").pk)
    assert url(thread, blue) in as_lead.get(f"/threads/{thread}/").content.decode()
    assert url(thread, blue) in as_lead.get(f"/threads/{fork}/compare/{thread}/").content.decode()


def test_an_export_has_the_files_of_its_own_history_with_text_masked(as_lead, lead, inline):
    note = Document(b"pin hunter2", "text/plain")
    thread = inline.start(lead, eyes, [red, note], ["Red.", "Blue."], secrets={"pin": "hunter2"})
    fork = actions.fork_thread(lead, thread, thread.tip)
    actions.continue_thread(lead, thread, [blue])
    exported = json.loads(as_lead.get(f"/threads/{fork}/export/").getvalue())
    found = {base64.b64decode(each["data"]) for each in exported["files"]}
    assert found == {RED, "pin ••••••".encode()}
    assert words(as_lead.get(url(fork, note))) == "pin ••••••"


def test_a_file_is_pruned_with_the_last_thread_that_holds_it(lead, inline):
    inline.start(lead, eyes, [red, blue], ["Two."])
    cutoff = timezone.now()
    inline.start(lead, eyes, [red])
    pruning.prune(COMMAND_LINE, cutoff)
    assert [bytes(each.data) for each in File.objects.all()] == [RED]


@pytest.mark.postgres
def test_pruning_leaves_a_file_that_a_new_thread_is_taking_up(transactional_db, lead, inline):
    def prune():
        pruning.prune(COMMAND_LINE, timezone.now())
        connection.close()

    File.objects.create(digest=red["source"]["digest"], size=len(RED), data=RED)
    with ThreadPoolExecutor() as elsewhere, transaction.atomic():
        actions.start_thread(lead, inline.offer(eyes), [red])
        elsewhere.submit(prune).result()
    assert File.objects.get().holdings.count() == 1


def test_files_come_back_from_a_backup(transactional_db, as_lead, lead, inline, tmp_path, settings):
    thread = inline.start(lead, eyes, [red], ["Red."])
    call_command("backup", tmp_path / "backup.gz")
    call_command("flush", interactive=False)
    settings.REVIEWHUB_HOME = tmp_path
    call_command("restore", tmp_path / "backup.gz")
    assert as_lead.get(url(thread, red)).content == RED
