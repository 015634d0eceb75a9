"""Made-up hotels and weather for the travel agent. Prices are for one night."""

from typing import Any

CITIES: dict[str, dict[str, Any]] = {
    "Hangzhou": {"local": "杭州", "currency": "CNY", "celsius": (5, 29)},
    "Beijing": {"local": "北京", "currency": "CNY", "celsius": (-3, 27)},
    "Shanghai": {"local": "上海", "currency": "CNY", "celsius": (5, 29)},
    "Lisbon": {"local": "里斯本", "currency": "EUR", "celsius": (12, 24)},
}
HOTELS: dict[str, dict[str, Any]] = {
    "hz-1": {
        "city": "Hangzhou",
        "name": "湖畔小筑 Lakeside Lodge",
        "rooms": {"double": 400, "suite": 760},
    },
    "hz-2": {"city": "Hangzhou", "name": "茶山客栈 Tea Hill Inn", "rooms": {"double": 520}},
    "bj-1": {
        "city": "Beijing",
        "name": "槐树小院 Locust Tree Court",
        "rooms": {"double": 400, "twin": 440},
    },
    "sh-1": {
        "city": "Shanghai",
        "name": "梧桐里 Plane Tree House",
        "rooms": {"double": 580, "suite": 990},
    },
    "li-1": {"city": "Lisbon", "name": "Casa da Colina", "rooms": {"double": 120, "suite": 210}},
}
SKIES = ("sunny", "cloudy", "light rain")
