"""A graph's declared keys and their reducers."""

import contextlib
import operator
from collections.abc import Callable, Iterable, Mapping, MutableMapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, NotRequired, Required, get_args, get_origin, get_type_hints

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from typing_extensions import is_typeddict

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError, StateError, describe
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.storage.changes import REPLACE, State
from reviewhub.runtime.storage.notes import Writes

MEMORY = "__memory__"  # what hooks keep with `ctx.remember`; never shown as state

Reducer = Callable[[Any, Any], Any]

_STORED_AS: dict[Any, type] = {
    Sequence: list,
    MutableSequence: list,
    Mapping: dict,
    MutableMapping: dict,
}


def visible(state: State) -> State:
    return {key: value for key, value in state.items() if key != MEMORY}


def problem_in_field(place: Sequence[str | int], problem: str) -> str:
    inside = f", at {'.'.join(map(str, place[1:]))}" if place[1:] else ""
    return f"The state field {place[0]!r}{inside}: {problem}."


@dataclass(frozen=True)
class StateSchema:
    types: dict[str, Any] = field(default_factory=dict)
    reducers: dict[str, Reducer] = field(default_factory=lambda: {MEMORY: operator.or_})
    initial: State = field(default_factory=dict)
    checks_types: bool = True  # False for a hosted graph, whose types are only hints

    @classmethod
    def read(cls, declared: type | None, defaults: Mapping[str, Any] | None) -> "StateSchema":
        schema = cls()
        if declared is not None and not is_typeddict(declared):
            raise DefinitionError(f"State must be a TypedDict, not {declared!r}.")
        for key, hint in (
            get_type_hints(declared, include_extras=True) if declared else {}
        ).items():
            schema._declare(key, hint)
        try:
            schema.check(dict(defaults or {}))
            codec.check(dict(defaults or {}), "defaults")
        except StateError as error:
            raise DefinitionError(f"In the defaults: {error}") from None
        schema.initial.update(codec.copy(dict(defaults or {})))
        return schema

    def _declare(self, key: str, hint: Any) -> None:
        while get_origin(hint) in (Annotated, Required, NotRequired):
            hint, *extras = get_args(hint)
            if reducers := [extra for extra in extras if callable(extra)]:
                self.reducers[key] = reducers[-1]
        self.types[key] = hint
        kind = get_origin(hint) or hint
        kind = _STORED_AS.get(kind, kind)
        if key in self.reducers and kind in (list, dict, str, int, float):
            self.initial[key] = kind()

    def over(self, outer: "StateSchema") -> "StateSchema":
        """This schema, plus the keys of another that it does not declare itself."""
        return StateSchema(
            {**outer.types, **self.types},
            {**{k: r for k, r in outer.reducers.items() if k not in self.types}, **self.reducers},
            {**{k: v for k, v in outer.initial.items() if k not in self.types}, **self.initial},
        )

    def check(self, writes: object) -> None:
        if not isinstance(writes, dict):
            raise StateError(f"State writes must be a dict or None, not {type(writes).__name__}.")
        for key in writes:
            if key not in self.types and key != MEMORY:
                raise StateError(f"The state has no field {key!r}. {suggest(key, self.types)}")

    def check_input(self, values: object, where: str, *, reduced: bool = True) -> None:
        """Refuse values from outside whose keys or types are not the declared ones."""
        if not isinstance(values, dict):
            raise Invalid(f"{where} must be an object with some of: {', '.join(self.types)}.")
        codec.check_input(values, where)
        for key, value in values.items():
            if key not in self.types:
                raise Invalid(f"The state has no field {key!r}. {suggest(key, self.types)}")
            if not self.checks_types or (reduced and self.has_own_reducer(key)):
                continue
            try:
                with contextlib.suppress(PydanticUserError):  # a type that cannot be checked
                    TypeAdapter(self.types[key]).validate_json(codec.encode(value), strict=True)
            except ValidationError as error:
                first = error.errors()[0]
                raise Invalid(problem_in_field((key, *first["loc"]), first["msg"])) from None
            except Exception as error:  # pydantic lets a validator's other errors through
                raise Invalid(f"The state field {key!r}: {describe(error)}") from None

    def has_own_reducer(self, key: str) -> bool:
        """A reducer of the author's own may take another type than it keeps."""
        return self.reducers.get(key, operator.add) is not operator.add

    def reduce(self, state: State, writes: Iterable[Writes]) -> State:
        """A new state. The old one and its values are left as they were."""
        state = dict(state)
        for write in writes:
            for key, value in write.items():
                reducer = self.reducers.get(key)
                if key == REPLACE:
                    state.update(value)
                    continue
                if reducer is None or key not in state:
                    state[key] = value
                    continue
                try:
                    if reducer is operator.add:
                        state[key] = state[key] + value
                    else:
                        state[key] = reducer(codec.copy(state[key]), codec.copy(value))
                except Exception as error:
                    raise StateError(f"The reducer of {key!r} failed: {describe(error)}") from error
        return state
