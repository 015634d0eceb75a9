"""The demo's scripts do as they were asked, or say that they cannot."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.agents.helpers import last_words

TOMORROW = str(datetime.now(UTC).date() + timedelta(1))


@pytest.mark.parametrize(
    ("typed", "order"),
    [
        ("帮我订杭州的酒店，住三个晚上", {"nights": 3, "room": "double"}),
        ("我想在上海订一间套房，十二晚", {"nights": 12, "room": "suite"}),
        ("杭州三天两夜，２０３１年五月二十一号入住", {"nights": 2, "check_in": "2031-05-21"}),
        ("明天去北京住一周，双床房", {"nights": 7, "room": "twin", "check_in": TOMORROW}),
        ("Book a suite in Lisbon for twenty-one nights", {"nights": 21, "room": "suite"}),
        ("A twin room in Beijing for a night on 3rd June 2031", {"check_in": "2031-06-03"}),
        ("Lisbon from May 3, 2031 to 2031-05-07", {"nights": 4, "check_in": "2031-05-03"}),
        ("I'd like one double in Lisbon for seventeen nights, please.", {"nights": 17}),
        ("Lisbon for a week from tomorrow", {"nights": 7, "check_in": TOMORROW}),
    ],
)
def test_travel_books_what_was_asked(demo, typed, order):
    (card,) = demo("travel", typed).pending
    assert {key: card.details[key] for key in order} == order


@pytest.mark.parametrize(
    ("typed", "unread"),
    [
        ("Lisbon, drei Nächte", "drei nächte"),
        ("Book Lisbon next Friday", "next friday"),
        ("Book Lisbon on 3/4", "3/4"),
        ("Lisbon in a week", "week"),
        ("Lisbon a week from tomorrow", "week"),
        ("Book -2 nights in Lisbon", "-2 nights"),
        ("From Beijing to Lisbon", "beijing"),
        ("我从北京出发去杭州", "北京"),
        ("A penthouse in Lisbon for 2.5 nights", "penthouse 2.5 nights"),
        ("Two rooms in Lisbon", "two rooms"),
        ("杭州住三天，不要套房", "三天 不"),
        ("北京で3泊", "で3泊"),
        ("Weather in Lisbon at Easter", "easter"),
    ],
)
def test_travel_names_what_it_cannot_read_and_asks(demo, typed, unread):
    t = demo("travel", typed)
    assert f"“{unread}”" in t.pending[0].question
    t.pending[0].answer(t.pending[0].options[1])
    assert (t.status, last_words(t) in ("Nothing was booked.", "没有预订。")) == ("done", True)


def test_travel_goes_on_with_the_plan_that_it_showed_and_names_its_defaults(demo):
    t = demo("travel", "3 nights in Lisbon for our anniversary")
    assert "a double in Lisbon" in t.pending[0].options[0]
    t.pending[0].answer(t.pending[0].options[0])
    assert t.pending[0].details["nights"] == 3
    assert f"I have assumed: {t.pending[0].details['check_in']}, a double." in last_words(t)


@pytest.mark.parametrize(
    ("agent", "typed", "said"),
    [
        ("travel", "A suite in Beijing", "I cannot book a suite: no hotel in Beijing has one"),
        ("travel", "帮我订北京的套房，住三个晚上", "无法预订套房"),
        ("travel", "Lisbon on 30 February", "no such date as 30 february"),
        ("travel", "Lisbon from 2031-03-05 to 2 March 2031", "the dates are out of order"),
        ("travel", "Lisbon on 2020-01-01", "2020-01-01 is in the past"),
        ("travel", "A double and a double in Lisbon", "more than one city, room"),
        ("ops", "Scale search up 2", "whether 2 is the new value or the change"),
        ("ops", "Scale search up to 2", "cannot go up from 4 to 2"),
        ("travel", "Lisbon and Beijing", "cannot take more than one city"),
        ("travel", "Lisbon, 2031-05-01 to 2031-05-03, 5 nights", "how many nights you want: 5 / 2"),
        ("travel", "What's the weather in Lisbon for a week?", "or forecast"),
        ("ops", "Delete tmp and logs/search.log", "cannot take both files and a folder"),
        ("ops", "Set the search timeout to 2.5", "cannot make more than one change"),
        ("ops", "Set the search timeout to 2 minutes", "cannot understand “minutes”"),
        ("ops", "Scale search to a dozen replicas", "cannot understand “dozen”"),
        ("ops", "Scale search and billing to 3", "cannot work on search and billing"),
        ("ops", "Roll back checkout", "cannot understand “roll back”"),
        ("ops", "Delete the billing service", "cannot understand “billing service”"),
        ("ops", "Clean tmp except tmp/debug-dump.txt", "cannot understand “except”"),
        ("ops", "Don't scale search", "cannot understand “don't”"),
        ("ops", "Restart checkout", "cannot understand “restart”"),
        ("ops", "Add 2 replicas to search", "cannot understand “add 2”"),
        ("ops", "Truncate logs/search.log", "cannot understand “truncate”"),
        ("ops", "Scale checkout to 6, it is slow", "cannot understand “is slow”"),
        ("ops", "Email Bo that we are done", "cannot tell who the message is for"),
    ],
)
def test_a_script_says_what_it_cannot_do(demo, agent, typed, said):
    t = demo(agent, typed)
    assert (t.status, t.pending) == ("done", [])
    assert said in last_words(t)


@pytest.mark.parametrize(
    ("typed", "changes"),
    [
        ("Scale search to six replicas", {"replicas": 6}),
        ("Scale search down by 1", {"replicas": 3}),
        ("Raise checkout's pool size from 10 to 25", {"pool_size": 25}),
        ("Set the timeout of billing to 500ms", {"timeout_ms": 500}),
        ("Roll back checkout to v2.13.0", {"version": "2.13.0"}),
    ],
)
def test_ops_pushes_the_change_that_was_asked(demo, typed, changes):
    assert demo("ops", typed).pending[0].arguments["changes"] == changes


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("How many replicas does search have?", '"replicas":4'),
        ("What's checkout's log level?", '"log_level"'),
        ("Please show me the checkout logs", "waiting for a connection"),
        ("What files are in the workspace?", "services/billing.json"),
    ],
)
def test_ops_shows_what_it_was_asked_about(demo, typed, shown):
    assert shown in last_words(demo("ops", typed))


def test_ops_asks_for_a_service_that_it_was_not_given(demo):
    t = demo("ops", "Why is payments slow?")
    assert t.pending[0].question == "Which service?"


def test_a_rewrite_that_the_script_cannot_make_says_so(demo):
    t = demo("mail", {})
    t.pending[0].answer({"verdict": "rewrite", "notes": "In French, and no shorter"})
    assert "can only shorten" in t.pending[0].details["text"]
