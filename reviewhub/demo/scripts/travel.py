"""What the scripted model does as the `travel` agent, in English or Chinese."""

import re
from datetime import UTC, datetime

from reviewhub.demo.scripts.play import Script, call, say

CITIES = {"Hangzhou": "杭州", "Beijing": "北京", "Shanghai": "上海", "Lisbon": "里斯本"}
COUNTS = {
    **{word: n for n, word in enumerate(["one", "two", "three", "four", "five", "six"], 1)},
    **{word: n for n, word in enumerate("一二三四五六", 1)},
    "两": 2,
    "a": 1,
}
SKIES = {"sunny": "晴", "cloudy": "多云", "light rain": "小雨"}


def script(request: str) -> Script:
    chinese = bool(re.search("[一-鿿]", request))

    def words(english: str, translated: str) -> str:
        return translated if chinese else english

    city = _city(request)
    if city is None:
        (answer,) = yield say(
            words("I have sample data for four cities.", "我有四个城市的示例数据。"),
            call(
                "ask_user",
                question=words("Where are you going?", "您要去哪个城市"),
                mode="single",
                options=list(CITIES.values() if chinese else CITIES),
            ),
        )
        city = None if answer.failed else _city(answer.text)
        if city is None:
            return words("Then I will book nothing.", "好的。没有预订。")
    city, day = words(city, CITIES[city]), _day(request)
    weather = call("get_weather", city=city, day=day)

    def forecast(data: dict[str, str] | None) -> str:
        if not data:
            return words("I have no forecast for that day.", "没有当天的天气。")
        sky, degrees = data["sky"], data["celsius"]
        return words(
            f"{city} on {day}: {sky}, {degrees} °C.", f"{city} {day} {SKIES[sky]} {degrees} °C。"
        )

    if re.search("weather|天气", request, re.IGNORECASE) and not re.search(
        "book|hotel|订|酒店", request, re.IGNORECASE
    ):
        (sky,) = yield say(words("Let me check.", "我查一下。"), weather)
        return forecast(sky.data())
    (found,) = yield say(
        words(f"I'll look for hotels in {city}.", f"我先查一下{city}的酒店。"),
        call("search_hotels", city=city),
    )
    if found.failed or not found.data():
        return found.text
    wanted = "suite" if re.search("suite|套房", request, re.IGNORECASE) else "double"
    hotel = next((each for each in found.data() if wanted in each["rooms"]), found.data()[0])
    room = wanted if wanted in hotel["rooms"] else "double"
    price = f"{hotel['rooms'][room]} {hotel['currency']}"
    sky, booked = yield say(
        words(
            f"{hotel['name']} has a {room} at {price} a night. I'll book it and check the weather.",
            f"{hotel['name']} 每晚 {price}。我来预订并查询天气。",
        ),
        weather,
        call("book_hotel", hotel_id=hotel["id"], room=room, check_in=day, nights=_nights(request)),
    )
    if booked.failed or not (order := booked.data()):
        outcome = words(f"Nothing was booked. {booked.text}", f"没有预订。{booked.text}")
    else:
        total = f"{order['total']} {order['currency']}"
        outcome = words(
            f"Booked {order['hotel']} for {total}. The order number is {order['order']}.",
            f"已预订 {order['hotel']}。总价 {total}。订单号 {order['order']}。",
        )
    return f"{outcome}\n\n{forecast(sky.data())}"


def _city(text: str) -> str | None:
    named = (name for name, local in CITIES.items() if name in text.title() or local in text)
    return next(named, None)


def _day(text: str) -> str:
    """The date that was asked for, or else the first of May next year."""
    if given := re.search(r"(\d{4})[-/年](\d{1,2})[-/月](\d{1,2})", text):
        return f"{given[1]}-{given[2]:0>2}-{given[3]:0>2}"
    return f"{datetime.now(UTC).year + 1}-05-01"


def _nights(text: str) -> int:
    count = re.search(rf"(\d{{1,2}}|{'|'.join(COUNTS)})[ -]?(?:night|晚|夜)", text.lower())
    return 2 if count is None else COUNTS.get(count[1]) or int(count[1])
