"""A node's copy of a large state, which costs only as much as the node reads of it."""

from collections.abc import Iterator
from typing import Any

from reviewhub.runtime.basics import codec, limits


class LazyCopy(dict[str, Any]):
    """A dict that copies each field when it is first read, so that the node may change it."""

    def __init__(self, shared: dict[str, Any]) -> None:
        super().__init__(shared)
        self._shared = shared

    def __getitem__(self, key: str) -> Any:
        value = super().__getitem__(key)
        if value is self._shared.get(key):
            value = self[key] = codec.copy(value)
        return value

    def __iter__(self) -> Iterator[str]:
        # Defining this makes `dict(state)` and `{**state}` read through `__getitem__`.
        return super().__iter__()

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 - this is `get`

    def setdefault(self, key: str, default: Any = None, /) -> Any:
        super().setdefault(key, default)
        return self[key]

    def pop(self, key: str, /, *default: Any) -> Any:
        self.get(key)
        return super().pop(key, *default)

    def popitem(self) -> tuple[str, Any]:
        self.copy()
        return super().popitem()

    def values(self) -> Any:
        self.copy()
        return super().values()

    def items(self) -> Any:
        self.copy()
        return super().items()

    def copy(self) -> dict[str, Any]:
        return {key: self[key] for key in self}

    def __reduce__(self) -> Any:
        return dict, (self.copy(),)


def without_lazy_copies(value: Any, depth: int = 0) -> Any:
    """The value with plain dicts in their place, since only those can be stored."""
    if depth <= limits.NESTING and type(value) in (dict, LazyCopy):
        return {key: without_lazy_copies(item, depth + 1) for key, item in value.items()}
    if depth <= limits.NESTING and type(value) is list:
        return [without_lazy_copies(item, depth + 1) for item in value]
    return value
