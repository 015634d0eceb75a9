"""Finds hotels and weather in sample data, and books once a person has seen the total."""

import hashlib
import json
import operator
from datetime import date, timedelta
from typing import Annotated, Any, TypedDict

import _workspace as workspace
from _hotels import CITIES, HOTELS, SKIES
from pydantic import Field

from reviewhub import Agent, Context, ToolError, ask_user, confirm, tool


class Trip(TypedDict):
    seen: Annotated[list[str], operator.add]


def known_city(city: str) -> str:
    for name, facts in CITIES.items():
        if city.strip().title() == name or facts["local"] in city:
            return name
    raise ToolError(f"Nothing is known about {city}. Try {', '.join(CITIES)}.")


@tool(read_only=True)
def search_hotels(city: str, ctx: Context) -> list[dict[str, Any]]:
    """Find the hotels in a city, with each room's price for one night."""
    city = known_city(city)
    found = {id: hotel for id, hotel in HOTELS.items() if hotel["city"] == city}
    ctx.update(seen=list(found))
    return [{"id": id, **found[id], "currency": CITIES[city]["currency"]} for id in found]


@tool(read_only=True)
def get_weather(city: str, day: date) -> dict[str, Any]:
    """The sample forecast for a city on one day."""
    january, july = CITIES[known_city(city)]["celsius"]
    celsius = round(july - (july - january) * abs(day.month - 7) / 6)
    return {"city": city, "day": str(day), "sky": SKIES[day.day % 3], "celsius": celsius}


@tool(ask=False, idempotent=True, key=["hotel_id", "room", "check_in", "nights"])
def book_hotel(
    hotel_id: str,
    room: str,
    check_in: date,
    nights: Annotated[int, Field(ge=1, le=30)],
    ctx: Context,
) -> dict[str, Any]:
    """Book a room at a hotel that search_hotels has returned."""
    if hotel_id not in ctx.state["seen"]:
        raise ToolError(f"No search in this thread returned {hotel_id}. Search for hotels first.")
    hotel = HOTELS[hotel_id]
    if room not in hotel["rooms"]:
        raise ToolError(f"{hotel['name']} has these rooms: {', '.join(hotel['rooms'])}.")
    order = {
        "hotel": hotel["name"],
        "room": room,
        "check_in": str(check_in),
        "check_out": str(check_in + timedelta(days=nights)),
        "nights": nights,
        "total": hotel["rooms"][room] * nights,
        "currency": CITIES[hotel["city"]]["currency"],
    }
    confirm(order)  # Everything above runs again after the pause; nothing below has run yet.

    # The same order gets the same number, so writing it again after a crash adds nothing.
    text = json.dumps(order, indent=2, ensure_ascii=False)
    number = hashlib.sha256(f"{ctx.thread_id}{text}".encode()).hexdigest()[:10]
    workspace.write(f"orders/{number}.json", text)
    return {"order": number, **order}


travel = Agent(
    "travel",
    instructions=(
        "You help plan trips, using sample data. Search before you book, and check the weather "
        "for the day of arrival. Ask when the city or the date is missing. A person confirms "
        "each booking. Answer in the traveller's language."
    ),
    tools=[search_hotels, get_weather, book_hotel, ask_user],
    state=Trip,
)
