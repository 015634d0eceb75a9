"""Line icons on a 16-unit grid."""

from django.utils.html import format_html
from django.utils.safestring import SafeString

_RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 0 0 0-12.5Z"
_PATHS = {
    "agent": "M4 5h8a1.5 1.5 0 0 1 1.5 1.5v5A1.5 1.5 0 0 1 12 13H4a1.5 1.5 0 0 1-1.5-1.5v-5"
    "A1.5 1.5 0 0 1 4 5ZM8 5V2.5M6 8.5v1M10 8.5v1",
    "alert": "M8 2.25 14.25 13.25H1.75ZM8 6.5v3M8 11.4v.1",
    "audit": "M3.5 1.75h9v12.5h-9ZM6 5h4M6 8h4M6 11h2",
    "bell": "M4 7a4 4 0 0 1 8 0v2.5l1.25 2H2.75L4 9.5ZM6.75 13.75h2.5",
    "check": "m3 8.5 3.25 3.25L13 4.5",
    "chevron-down": "m4 6 4 4 4-4",
    "chevron-left": "m10 4-4 4 4 4",
    "chevron-right": "m6 4 4 4-4 4",
    "clock": _RING + "M8 4.75V8l2.25 1.5",
    "comment": "M2.25 3h11.5v8H7.5l-3 2.5V11H2.25Z",
    "download": "M8 2.25v8M4.75 7.25 8 10.5l3.25-3.25M2.75 13.25h10.5",
    "edit": "m10.5 2.5 3 3-7.75 7.75-3.5.5.5-3.5ZM9 4l3 3",
    "eye": "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8Z"
    "M8 6.25a1.75 1.75 0 1 0 0 3.5 1.75 1.75 0 0 0 0-3.5Z",
    "fork": "M4 2v12M12 2v2.5A3.5 3.5 0 0 1 8.5 8H7a3 3 0 0 0-3 3",
    "inbox": "M1.75 9 3.75 3h8.5l2 6v4H1.75ZM1.75 9H5.5l1 1.75h3L10.5 9h3.75",
    "info": _RING + "M8 7.5V11M8 5.1v.1",
    "insights": "M2.25 2v11.75H14M5.5 11V8M8.75 11V4.5M12 11V6.5",
    "key": "M10.25 2.25a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7ZM7.75 8.25 2.25 13.75M4 12l1.75 1.75",
    "pause": "M5.5 3v10M10.5 3v10",
    "play": "M4.5 2.75 13 8l-8.5 5.25Z",
    "plus": "M8 3v10M3 8h10",
    "question": _RING + "M6.2 6.4A1.8 1.8 0 1 1 8 8.2V9M8 11.2v.1",
    "retry": "M2.75 8a5.25 5.25 0 1 0 1.7-3.85L2.75 5.75M2.75 2.5v3.25H6",
    "search": "M7 2.25a4.75 4.75 0 1 0 0 9.5 4.75 4.75 0 0 0 0-9.5ZM10.5 10.5 14 14",
    "settings": "M2 4.5h7M12 4.5h2M2 11.5h2M7 11.5h7M9 2.75h3v3.5H9ZM4 9.75h3v3.5H4Z",
    "shield": "M8 1.75 13.25 3.5V8c0 3-2.25 5-5.25 6.25C5 13 2.75 11 2.75 8V3.5Z",
    "stop": _RING + "M3.6 3.6l8.8 8.8",
    "terminal": "m3 4.5 3.5 3.5L3 11.5M8.5 12H13",
    "threads": "M2.25 4h.1M5.25 4h8.5M2.25 8h.1M5.25 8h8.5M2.25 12h.1M5.25 12h5.5",
    "user": "M8 2.25a2.75 2.75 0 1 0 0 5.5 2.75 2.75 0 0 0 0-5.5Z"
    "M2.75 13.75C3.25 11.25 5.25 10 8 10s4.75 1.25 5.25 3.75",
    "x": "m4 4 8 8M12 4l-8 8",
}


def icon(name: str) -> SafeString:
    return format_html(
        '<svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d="{}"/></svg>',
        _PATHS[name],
    )
