import shutil


def test_mail_sends_the_text_that_was_approved(demo, mailoutbox):
    t = demo("mail", {"to": "bo@example.com", "draft": "第一。Second. Third."})
    assert (t.pending[0].node, t.pending[0].details["text"]) == ("review/read", "第一。 Second.")
    t.pending[0].answer({"verdict": "rewrite", "notes": "Shorter"})
    t.pending[0].answer({"verdict": "approve"})
    assert mailoutbox == []
    t.pending[0].allow_once()
    assert [(message.to, message.body) for message in mailoutbox] == [
        (["bo@example.com"], "第一。")
    ]
    assert (t.status, len(t.prompts)) == ("done", 2)


def test_a_denied_review_sends_nothing(demo, mailoutbox):
    assert demo("mail", {}).pending[0].deny().status == "cancelled"
    assert mailoutbox == []


def test_announce_uses_the_same_review(demo, workspace):
    t = demo("announce", {"news": "Lunch is at one."})
    assert t.pending[0].node == "compose/review/read"
    t.pending[0].answer({"verdict": "rewrite", "notes": "Bring a fork."})
    t.pending[0].answer({"verdict": "approve"})
    t.pending[0].allow_once()
    assert (workspace / "NOTICE.md").read_text().endswith("Lunch is at one.\n\nP.S. Bring a fork.")


def test_research_asks_for_a_direction_and_starts_afresh_on_a_second_question(demo):
    t = demo("research", {})
    assert (t.pending[0].mode, len(t.pending[0].options), len(t.prompts)) == ("single", 4, 7)
    t.pending[0].answer("My own idea")
    assert (t.status, len(t.prompts)) == ("done", 14)
    assert "My own idea" in t.state["report"]
    assert "library/retries.md" in t.state["report"]
    assert t.send({"question": "And costs?"}).pending[0].kind == "question"


def test_research_says_where_to_put_documents(demo, workspace):
    shutil.rmtree(workspace / "library")
    assert str(workspace / "library") in demo("research", {}).error
