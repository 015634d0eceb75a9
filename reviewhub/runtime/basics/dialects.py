"""JSON Schema as other people write it: in any draft, and with JavaScript's regular expressions."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

import regress

# A part of each draft's address, and its class in `jsonschema.validators`. The newest is first.
_DRAFTS = {
    "2020-12": "Draft202012Validator",
    "2019-09": "Draft201909Validator",
    "draft-07": "Draft7Validator",
    "draft-06": "Draft6Validator",
    "draft-04": "Draft4Validator",
    "draft-03": "Draft3Validator",
}


def validator_for(schema: dict[str, Any]) -> Any:
    from referencing import Registry

    kind = _extended(_draft_of(schema))
    # With its `$schema`, a reference to the top would go back to the library's own class.
    plain = {key: value for key, value in schema.items() if key != "$schema"}
    # An empty registry, so that a $ref never reaches for the network.
    return kind(plain, registry=Registry(), format_checker=kind.FORMAT_CHECKER)


def checked(schema: dict[str, Any]) -> dict[str, Any]:
    """Raises SchemaError for one that is not valid.

    One that names no draft, and is valid only in an older one, comes back with that draft's name.
    """
    from jsonschema import FormatChecker, SchemaError

    patterns = FormatChecker(formats=())
    patterns.checks("regex", re.error)(lambda text: not isinstance(text, str) or _matcher(text))
    drafts = [_draft_of(schema)] if "$schema" in schema else ["2020-12", "draft-07", "draft-04"]
    problems = []
    for draft in drafts:
        try:
            _extended(draft).check_schema(schema, format_checker=patterns)
        except SchemaError as problem:
            problems.append(problem)
        else:
            named = {"$schema": f"http://json-schema.org/{draft}/schema#"}
            return named | schema if problems else schema
    raise problems[0]


def _draft_of(schema: dict[str, Any]) -> str:
    return next((each for each in _DRAFTS if each in str(schema.get("$schema"))), "2020-12")


@lru_cache(maxsize=1024)
def _matcher(pattern: str) -> Callable[[str], object]:
    r"""Python reads pydantic's patterns, and most of JavaScript's, but not `\p{L}`."""
    try:
        return re.compile(pattern).search
    except re.error as error:
        for flags in ("u", ""):
            try:
                return regress.Regex(pattern, flags).find
            except regress.RegressError:
                continue
        raise error from None


@cache
def _extended(draft: str) -> Any:
    from jsonschema import ValidationError, validators  # slow to import

    base = getattr(validators, _DRAFTS[draft])

    def pattern(_: Any, wanted: str, value: Any, schema: Any) -> Iterator[Any]:
        if isinstance(value, str) and _matcher(wanted)(value) is None:
            yield ValidationError(f"{value!r} does not match {wanted!r}")

    def with_keys_spelt_out(keyword: str) -> Callable[..., Any]:
        def check(validator: Any, _: Any, value: Any, schema: dict[str, Any]) -> Any:
            if isinstance(value, dict) and "patternProperties" in schema:
                schema = {**schema, "patternProperties": _by_key(schema, value)}
            return base.VALIDATORS[keyword](validator, schema[keyword], value, schema)

        return check

    by_key = {k: with_keys_spelt_out(k) for k in ("patternProperties", "additionalProperties")}
    return validators.extend(base, {"pattern": pattern, **by_key})


def _by_key(schema: dict[str, Any], value: dict[str, Any]) -> dict[str, Any]:
    """Its `patternProperties`, each pattern replaced by one that lists the keys it matches."""
    spelt = {}
    for number, (pattern, inner) in enumerate(schema["patternProperties"].items()):
        keys = (rf"\A{re.escape(key)}\Z" for key in value if _matcher(pattern)(key) is not None)
        spelt["|".join([f"(?!){number}", *keys])] = inner  # the number keeps equal ones apart
    return spelt
