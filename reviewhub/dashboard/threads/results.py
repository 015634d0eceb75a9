"""A graph's result, laid out for reading."""

from dataclasses import dataclass
from typing import Any

from reviewhub.dashboard.display.prose import LONGEST_MARKDOWN
from reviewhub.dashboard.threads.calls import glance
from reviewhub.runtime.basics.media import references_in


@dataclass
class ResultField:
    key: str
    value: Any
    open: bool

    @property
    def is_prose(self) -> bool:
        text = self.value if isinstance(self.value, str) else ""
        return bool(text.strip()) and len(text) <= LONGEST_MARKDOWN

    @property
    def glance(self) -> str:
        return glance(self.value)


def fields_of_result(result: dict[str, Any]) -> list[ResultField]:
    """The last written field, text and files are open. The rest is mostly working data."""
    fields = [ResultField(key, value, open=False) for key, value in result.items()]
    for field in fields:
        field.open = field is fields[0] or field.is_prose or any(references_in(field.value))
    return sorted(fields, key=lambda field: not field.open)
