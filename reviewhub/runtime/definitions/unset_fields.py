"""The fields of a pydantic model that a call leaves out.

They are not among the call's arguments, or the body would find them set. But it gets their
defaults, so rules, hooks, keys and reviewers must all see those.
"""

from typing import Any


def filled_in(given: Any, whole: Any) -> Any:
    """`given`, with each key that only `whole` has, at any depth."""
    if type(given) is dict and type(whole) is dict:
        return whole | {key: filled_in(item, whole.get(key)) for key, item in given.items()}
    if _are_matching_lists(given, whole):
        return list(map(filled_in, given, whole))
    return given


def without_untouched(changed: Any, given: Any, filled: Any) -> Any:
    """`changed` began as `filled`. Returns it without the defaults that are still as they were."""
    if type(changed) is type(given) is type(filled) is dict:
        return {
            key: without_untouched(item, given.get(key), filled.get(key))
            for key, item in changed.items()
            if key in given or key not in filled or item != filled[key]
        }
    if _are_matching_lists(changed, given) and _are_matching_lists(changed, filled):
        return list(map(without_untouched, changed, given, filled))
    return changed


def defaults_in(given: Any, filled: Any, path: str = "") -> dict[str, Any]:
    """What only `filled` has, by paths such as `order.items.0.count`. None is left out."""
    if _are_matching_lists(given, filled):
        given, filled = dict(enumerate(given)), dict(enumerate(filled))
    found: dict[str, Any] = {}
    for key, item in filled.items() if type(given) is type(filled) is dict else ():
        if key in given:
            found |= defaults_in(given[key], item, f"{path}{key}.")
        elif item is not None:
            found[f"{path}{key}"] = item
    return found


def _are_matching_lists(a: Any, b: Any) -> bool:
    return type(a) is type(b) is list and len(a) == len(b)
