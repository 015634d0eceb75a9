"""What a traveller asked for, as far as keywords in English or Chinese can tell."""

from dataclasses import dataclass
from datetime import date, timedelta

from reviewhub.demo.scripts.reading import END, NUMBER, START, Reading, number

CITIES = {"Hangzhou": "杭州", "Beijing": "北京", "Shanghai": "上海", "Lisbon": "里斯本"}
ROOMS = {
    "double": "doubles? 大床房? 双人[房间]",
    "twin": "twins? 双床[房间]? 标准?间",
    "suite": "suites? 套[房间]",
    "single": "singles? 单人[房间]",
}
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = [name[:3] for name in _MONTH_NAMES.split()]
_MONTH = rf"{START}(?P<m>{'|'.join([*_MONTH_NAMES.split(), *_MONTHS, 'sept'])}){END}\.?"
_DAY = rf"{START}(?P<d>\d\d?)(?:st|nd|rd|th)?{END}(?![ -]?nights?)"
_YEAR = rf"(?:,? (?P<y>\d{{4}}){END})?"
# Not 3/4, which is in March or in April depending on who wrote it.
_DATES = (
    rf"{START}(?P<y>\d{{4}})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?){END}",
    rf"(?:(?P<y>\d{{4}}) ?年 ?)?(?P<m>{NUMBER}) ?月 ?(?P<d>{NUMBER}) ?[日号]",
    rf"{_DAY} (?:of )?{_MONTH}{_YEAR}",
    rf"{_MONTH} (?:the )?{_DAY}{_YEAR}",
)
_DAYS_AHEAD = (
    (rf"day after tomorrow{END}|(?<!大)后天", 2),
    (rf"{START}tomorrow{END}|明[天晚]", 1),
    (rf"{START}(?:today|tonight){END}|今[天晚]", 0),
)
_ONE = rf"{START}an?{END}"
# Words that change nothing about a booking.
_FILLER = (
    "i i'd i'm i'll me my we we'd us you please can could would will like want need to a an the "
    "for in at on of from and with is it be what what's how find get there trip going go visit "
    "starting arriving check-in check checking hi hello thanks thank city "
    "请问? 麻烦 帮 给 我们? 您好? 你好? 想 需?要 去 到 在 从 的 和 并且? 一下 一[个间家] 查询? "
    "看 找 开始 起 出发 怎么样 如何 吗 吧 呢 谢谢 一?共 旅[行游]"
)


@dataclass
class Trip:
    cities: list[str]
    rooms: list[str]
    days: list[date]  # in the order written: the arrival, and perhaps the departure
    nights: list[int]
    only_weather: bool
    impossible_dates: list[str]
    unread: str


def read_trip(request: str, today: date) -> Trip:
    text = Reading(request)
    # A city that the traveller is leaving stays unread.
    cities = [
        name
        for name, local in CITIES.items()
        if text.take(rf"(?<!from ){START}{name.lower()}{END}|(?<!从){local}(?!市?出发)市?")
    ]
    days, impossible = _take_days(text, today)
    nights = _take_nights(text)
    text.take(rf"{START}(?:one|1) (?=room|double|twin|suite|single)|(?<![\d十])[一1] ?[间套](?!房)")
    rooms = [room for room, words in ROOMS.items() for _ in text.take_words(words)]
    weather = text.take_words("weather forecast 天气")
    booking = text.take_words("book reserve stay hotels? room 预?[订定] 酒店 宾馆 入?住宿? 房间?")
    text.take_words(_FILLER + (" until till through out 至 退" if len(days) > 1 else ""))
    only_weather = bool(weather) and not (booking or rooms)
    return Trip(cities, rooms, days, nights, only_weather, impossible, text.unread)


def _take_days(text: Reading, today: date) -> tuple[list[date], list[str]]:
    days, impossible = {}, []
    for pattern in _DATES:
        for found in text.take(pattern):
            name = found["m"][:3]
            month = _MONTHS.index(name) + 1 if name in _MONTHS else number(found["m"])
            day = number(found["d"])
            next_time = today.year + ((month, day) < (today.month, today.day))
            try:
                days[found[0]] = date(int(found["y"] or next_time), month, day)
            except ValueError:
                impossible.append(found[0])
    for pattern, ahead in _DAYS_AHEAD:
        days |= {found[0]: today + timedelta(ahead) for found in text.take(pattern)}
    as_written = (days[words] for words in sorted(days, key=text.whole.find))
    return list(dict.fromkeys(as_written)), impossible


def _take_nights(text: Reading) -> list[int]:
    # "三天两晚" is a usual way to say two nights. Days alone could mean either number.
    night = rf"(?:{NUMBER} ?天 ?)?(?P<n>{NUMBER}|{_ONE})[ -]?(?:nights?{END}|个?(?:晚上?|夜|宿))"
    week = rf"(?P<n>{NUMBER}|{_ONE})[ -]?(?:weeks?{END}|周|个?(?:星期|礼拜))(?![后内])"
    counts = []
    # "In a week" and "a week from today" are dates, unlike "for a week from today".
    weeks = rf"(?<=for ){week}", rf"(?<!in ){week}(?! from)"
    for pattern, length in ((night, 1), *((each, 7) for each in weeks)):
        for found in text.take(rf"(?<!-){pattern}"):
            counts.append(length * (1 if found["n"] in ("a", "an") else number(found["n"])))
    return counts
