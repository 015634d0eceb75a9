"""What the scripted model does as the `travel` agent, in English or Chinese.

It does as it was asked or says that it cannot, and it names whatever it had to assume.
"""

import re
from collections.abc import Generator
from datetime import UTC, date, datetime
from typing import Any

from reviewhub.demo.scripts.play import Result, Script, call, say
from reviewhub.demo.scripts.trips import CITIES, Trip, read_trip
from reviewhub.runtime.models.interface import Block

USUAL_ROOM, USUAL_NIGHTS = "double", 2
_IN_CHINESE = {
    **CITIES,
    "sunny": "晴",
    "cloudy": "多云",
    "light rain": "小雨",
    "double": "大床房",
    "twin": "双床房",
    "suite": "套房",
    "single": "单人间",
}


def script(request: str) -> Script:
    return _Conversation(request).run()


class _Conversation:
    def __init__(self, request: str) -> None:
        self.chinese = bool(re.search("[一-鿿]", request))
        self.today = datetime.now(UTC).date()
        self.trip: Trip = read_trip(request, self.today)
        trip = self.trip
        self.day = trip.days[0] if trip.days else date(self.today.year + 1, 5, 1)
        self.room = trip.rooms[0] if trip.rooms else USUAL_ROOM
        between = [(later - self.day).days for later in trip.days[1:]]
        self.lengths = list(dict.fromkeys([*trip.nights, *between]))
        self.nights = self.lengths[0] if self.lengths else USUAL_NIGHTS

    def words(self, english: str, chinese: str) -> str:
        return chinese if self.chinese else english

    def name(self, english: str) -> str:
        return self.words(english, _IN_CHINESE.get(english, english))

    def run(self) -> Script:
        nothing = self.words("Nothing was booked.", "没有预订。")
        if obstacle := self.obstacle():
            return f"{obstacle} {nothing}"
        city = self.trip.cities[0] if self.trip.cities else (yield from self.ask_city())
        if city is None or (self.trip.unread and not (yield from self.ask_to_go_on(city))):
            return nothing
        if self.trip.only_weather:
            opening = f"{self.assumed()} {self.words('Let me check.', '我查一下。')}".strip()
            (sky,) = yield say(opening, self.weather(city))
            return self.forecast(city, sky)
        return (yield from self.book(city))

    def obstacle(self) -> str:
        trip = self.trip
        if trip.impossible_dates:
            wrong = trip.impossible_dates[0]
            return self.words(f"There is no such date as {wrong}.", f"没有{wrong}这个日期。")
        if trip.days != sorted(trip.days):
            first, last = trip.days[0], trip.days[-1]
            return self.words(
                f"I cannot book from {first} to {last}: the dates are out of order.",
                f"日期顺序有误：{first} 至 {last}。",
            )
        if self.day < self.today:
            return self.words(f"{self.day} is in the past.", f"{self.day} 已经过去了。")
        several_forecasts = trip.only_weather and self.lengths
        if len(trip.cities) > 1 or len(trip.rooms) > 1 or several_forecasts:
            return self.words(
                "I am a script, and cannot take more than one city, room or forecast.",
                "我只是演示脚本，无法同时处理多个城市、多个房间或多天的天气。",
            )
        if len(self.lengths) > 1:
            counts = " / ".join(map(str, self.lengths))
            return self.words(
                f"I cannot tell how many nights you want: {counts}.",
                f"我无法确定住几晚：{counts}。",
            )
        return ""

    def not_understood(self) -> str:
        return self.words(
            f"I am a script that knows a few words of English and Chinese, and I cannot "
            f"understand “{self.trip.unread}”.",
            f"我只是演示脚本，无法理解“{self.trip.unread}”。",
        )

    def ask_city(self) -> Generator[list[Block], list[Result], str | None]:
        known = self.words("I have sample data for four cities.", "我有四个城市的示例数据。")
        (answer,) = yield say(
            f"{self.not_understood()} {known}" if self.trip.unread else known,
            call(
                "ask_user",
                question=self.words("Where are you going?", "您要去哪个城市"),
                mode="single",
                options=list(map(self.name, CITIES)),
            ),
        )
        chosen = (city for city in CITIES if answer.text.startswith(self.name(city)))
        return None if answer.failed else next(chosen, None)

    def ask_to_go_on(self, city: str) -> Generator[list[Block], list[Result], bool]:
        city, room = self.name(city), self.name(self.room)
        plan = self.words(
            f"Book a {room} in {city} from {self.day} for {self.nights} night(s)",
            f"预订{city}的{room}，{self.day} 入住 {self.nights} 晚",
        )
        if self.trip.only_weather:
            plan = self.words(f"Check {city} on {self.day}", f"查询{city} {self.day} 的天气")
        question = self.words("Shall I go on without that?", "要忽略这部分并继续吗")
        (answer,) = yield say(
            self.not_understood(),
            call(
                "ask_user",
                question=f"{self.not_understood()} {question}",
                mode="single",
                options=[plan, self.words("No, stop", "不要继续")],
            ),
        )
        return not answer.failed and answer.text.startswith(plan)

    def assumed(self) -> str:
        """Names each default that stands in for something the request left out."""
        defaults = [] if self.trip.days else [str(self.day)]
        if not (self.trip.only_weather or self.trip.rooms):
            defaults.append(self.words(f"a {self.room}", self.name(self.room)))
        if not (self.trip.only_weather or self.lengths):
            defaults.append(self.words(f"{self.nights} nights", f"{self.nights} 晚"))
        if not defaults:
            return ""
        return self.words(
            f"Where you did not say, I have assumed: {', '.join(defaults)}.",
            f"您没有说明的部分，我假定为：{'、'.join(defaults)}。",
        )

    def weather(self, city: str) -> Block:
        return call("get_weather", city=self.name(city), day=str(self.day))

    def forecast(self, city: str, result: Result) -> str:
        if result.failed or not (data := result.data()):
            return self.words("I have no forecast for that day.", "没有当天的天气。")
        city, sky, degrees = self.name(city), self.name(data["sky"]), data["celsius"]
        return self.words(
            f"{city} on {self.day}: {sky}, {degrees} °C.", f"{city} {self.day} {sky} {degrees} °C。"
        )

    def book(self, city: str) -> Script:
        local, room = self.name(city), self.name(self.room)
        (found,) = yield say(
            self.words(f"I'll look for hotels in {local}.", f"我先查一下{local}的酒店。"),
            call("search_hotels", city=local),
        )
        if found.failed or not (hotels := found.data()):
            return found.text
        hotel = next((each for each in hotels if self.room in each["rooms"]), None)
        if hotel is None:
            return self.no_such_room(city, hotels)
        price = f"{hotel['rooms'][self.room]} {hotel['currency']}"
        offer = self.words(
            f"{hotel['name']} has a {room} at {price} a night. I'll book it and check the weather.",
            f"{hotel['name']} 的{room}每晚 {price}。我来预订并查询天气。",
        )
        stay = {"room": self.room, "check_in": str(self.day), "nights": self.nights}
        sky, booked = yield say(
            f"{self.assumed()} {offer}".strip(),
            self.weather(city),
            call("book_hotel", hotel_id=hotel["id"], **stay),
        )
        if booked.failed or not (order := booked.data()):
            outcome = self.words(f"Nothing was booked. {booked.text}", f"没有预订。{booked.text}")
        else:
            total = f"{order['total']} {order['currency']}"
            outcome = self.words(
                f"Booked {order['hotel']} for {total}. The order number is {order['order']}.",
                f"已预订 {order['hotel']}。总价 {total}。订单号 {order['order']}。",
            )
        return f"{outcome}\n\n{self.forecast(city, sky)}"

    def no_such_room(self, city: str, hotels: list[dict[str, Any]]) -> str:
        others = dict.fromkeys(self.name(room) for hotel in hotels for room in hotel["rooms"])
        city, room = self.name(city), self.name(self.room)
        return self.words(
            f"I cannot book a {room}: no hotel in {city} has one. They have: {', '.join(others)}. "
            "Nothing was booked.",
            f"无法预订{room}：{city}的酒店只有{'、'.join(others)}。没有预订。",
        )
