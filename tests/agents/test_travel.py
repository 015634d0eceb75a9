import json

import pytest

from reviewhub.testing import call, run
from tests.agents.helpers import last_words, results, runs

SEARCH = call("search_hotels", city="hangzhou")
BOOK = call("book_hotel", hotel_id="hz-1", room="double", check_in="2031-05-31", nights=2)


@pytest.fixture
def travel(bundled):
    return lambda *turns: run(bundled["travel"], "go", model=[*turns, "done"])


@pytest.fixture
def orders(workspace):
    return lambda: [json.loads(path.read_bytes()) for path in workspace.glob("orders/*")]


def test_only_a_hotel_that_this_thread_has_seen_can_be_booked(travel, orders):
    travel(SEARCH)
    t = travel(call("search_hotels", city="Lisbon"), BOOK)
    assert "Search for hotels first" in results(t)[1]["content"]
    assert (t.pending, orders()) == ([], [])


def test_the_order_is_shown_before_it_is_written_and_the_weather_runs_once(travel, orders):
    t = travel(SEARCH, [call("get_weather", city="Hangzhou", day="2031-05-31"), BOOK])
    (card,) = t.pending
    assert card.details == {
        "hotel": "湖畔小筑 Lakeside Lodge",
        "room": "double",
        "check_in": "2031-05-31",
        "check_out": "2031-06-02",
        "nights": 2,
        "total": 800,
        "currency": "CNY",
    }
    assert (orders(), runs(t, "get_weather")) == ([], 1)
    card.allow_once()
    assert (orders(), runs(t, "get_weather")) == ([card.details], 1)


@pytest.mark.parametrize("turns", [[BOOK, BOOK], [[BOOK, BOOK]]], ids=["later", "same turn"])
def test_the_same_order_twice_is_one_order(travel, orders, turns):
    t = travel(SEARCH, *turns)
    t.pending[0].allow_once()
    _, first, second = results(t)
    assert (t.status, len(orders())) == ("done", 1)
    assert first["content"] == second["content"]


def test_chinese_works_from_request_to_order(demo, workspace):
    t = demo("travel", "帮我订2031年5月1日北京的酒店，住三晚")
    assert (t.pending[0].details["check_in"], t.pending[0].details["total"]) == ("2031-05-01", 1200)
    t.pending[0].allow_once()
    assert "已预订 槐树小院" in last_words(t)
    assert "槐树小院" in next(workspace.glob("orders/*")).read_text("utf-8")


def test_the_script_asks_for_a_city_and_accepts_a_denial(demo, orders):
    t = demo("travel", "I need a suite for 3 nights")
    t.pending[0].answer("Lisbon")
    assert t.pending[0].details["total"] == 630
    t.pending[0].deny("Too dear")
    assert "Too dear" in last_words(t)
    assert orders() == []
