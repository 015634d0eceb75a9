"""`@tool`: a function that agents may call, and what it declares about itself."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack, overload

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec
from reviewhub.runtime.basics.errors import DefinitionError
from reviewhub.runtime.basics.media import Media
from reviewhub.runtime.basics.names import suggest
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.definitions.context import Context, is_context
from reviewhub.runtime.definitions.executor import executor_for
from reviewhub.runtime.definitions.parameters import Parameters, SignatureParameters
from reviewhub.runtime.definitions.retry import Retry, check_retry
from reviewhub.runtime.gate.cards import RISKS
from reviewhub.runtime.gate.effects.arguments import effects_of
from reviewhub.runtime.gate.effects.entries import DECLARED_ROLES, Roles
from reviewhub.runtime.gate.effects.kinds import risk_of
from reviewhub.runtime.gate.grants import CallKeys
from reviewhub.runtime.gate.judge import Proposal
from reviewhub.runtime.gate.paths import Place

_NAME = re.compile(r"[a-zA-Z0-9_-]{1,128}")


@dataclass(frozen=True)
class Preview:
    """What a card says of a call: what it will do, how to undo it, and a unified diff.

    The first two may also be an Image or a Document, or a list of those and text.
    """

    impact: str | Media | Sequence[str | Media]
    rollback: str | Media | Sequence[str | Media] | None = None
    diff: str | None = None


class ToolOptions(TypedDict, total=False):
    read_only: bool
    ask: bool
    risk: Literal["low", "medium", "high"]
    session: bool
    session_scope: Sequence[str]
    secret: Sequence[str]
    timeout: float | None
    retry: Retry | None
    idempotent: bool
    key: Sequence[str]
    preview: Callable[..., Preview] | None
    runs: str | Sequence[str]
    runs_in: str
    reads: str | Sequence[str]
    edits: str | Sequence[str]
    deletes: str | Sequence[str]
    fetches: str | Sequence[str]


@dataclass(frozen=True)
class Declaration:
    read_only: bool
    ask: bool
    risk: str
    session: bool = True
    session_scope: Sequence[str] = ()
    secret: Sequence[str] = ()
    timeout: float | None = None
    retry: Retry | None = None
    idempotent: bool = False
    key: Sequence[str] = ()
    preview: Callable[..., Preview] | None = None
    roles: Roles = ()  # which of its arguments are commands, paths and URLs

    @property
    def may_repeat(self) -> bool:
        return self.read_only or self.idempotent

    @classmethod
    def read(cls, tool: str, options: dict[str, Any], parameters: list[str]) -> "Declaration":
        known = list(ToolOptions.__annotations__)
        for name, value in options.items():
            if name not in known:
                raise DefinitionError(f"there is no option {name!r}. {suggest(name, known)}")
            if name in ("read_only", "ask", "session", "idempotent") and type(value) is not bool:
                raise DefinitionError(f"{name} must be True or False, not {value!r}.")
            if name in ("session_scope", "secret", "key"):
                _check_names(name, value, parameters)
        read_only = options.get("read_only", False)
        roles = _take_roles(tool, options, parameters)
        # With roles, this is only the lowest risk that a call can have. Its effects say the rest.
        risk = "low" if read_only or roles else "medium"
        implied: dict[str, Any] = {"read_only": False, "ask": not read_only, "risk": risk}
        declared = cls(**(implied | options), roles=roles)
        if declared.risk not in RISKS:
            raise DefinitionError(f"there is no risk {declared.risk!r}. Known: low, medium, high.")
        timeout = declared.timeout
        if timeout is not None and not (isinstance(timeout, int | float) and timeout > 0):
            raise DefinitionError(f"timeout must be above 0 seconds, not {timeout!r}.")
        if declared.session_scope and not declared.session:
            raise DefinitionError("session_scope narrows a grant that session=False forbids.")
        check_retry(declared.retry)
        return declared


def _take_roles(tool: str, options: dict[str, Any], parameters: list[str]) -> Roles:
    roles = []
    for role in DECLARED_ROLES:
        names = options.pop(role, ())
        names = [names] if isinstance(names, str) else names
        _check_names(role, names, parameters)
        roles += [(name, role) for name in names]
    changes = [role for _, role in roles if role in ("runs", "edits", "deletes")]
    if changes and options.get("read_only"):
        raise DefinitionError(f"a tool that {changes[0]} something cannot be read_only.")
    if roles and not changes and not options.get("read_only"):
        roles.append((tool, "itself"))  # it does more than look, as a tool that uploads a file does
    return tuple(roles)


def _check_names(option: str, names: object, parameters: list[str]) -> None:
    if not isinstance(names, list | tuple):
        raise DefinitionError(f"{option} must be a list of parameter names, not {names!r}.")
    for name in names:
        if name not in parameters:
            raise DefinitionError(
                f"{option} names {name!r}, which is no parameter. {suggest(name, parameters)}"
            )


class Tool:
    """Calling it from a node, tool or hook goes through the gate. `fn` is the plain function."""

    def __init__(
        self, name: str, fn: Callable[..., Any], parameters: Parameters, options: ToolOptions
    ) -> None:
        functools.update_wrapper(self, fn, updated=())
        self.name = name
        self.fn = fn
        self._parameters = parameters
        try:
            if not _NAME.fullmatch(name):
                raise DefinitionError("a name is 1 to 128 ASCII letters, digits, _ and -.")
            self._declared = Declaration.read(name, dict(options), parameters.names)
            self._preview = _adapt_preview(self._declared.preview, parameters.names)
        except DefinitionError as error:
            raise DefinitionError(f"In the tool {name}: {error}") from None
        # Part of a grant's scope, so that it does not cover another file's tool of the same name.
        code = getattr(inspect.unwrap(fn), "__code__", None)
        self._origin = f"{Path(code.co_filename).stem}.{code.co_qualname}" if code else ""
        self._place: Place | None = None  # where its paths start from, if not in the workspace
        self._said_on_cards: dict[str, str] = {}  # beside its preview. A yes is not bound to it

    @classmethod
    def from_schema(
        cls,
        name: str,
        description: str,
        schema: dict[str, Any],
        fn: Callable[..., Any],
        **options: Unpack[ToolOptions],
    ) -> "Tool":
        """A tool whose parameters are given as JSON Schema. `fn` takes them by keyword."""
        return cls(name, fn, Parameters(schema, description), options)

    def __repr__(self) -> str:
        return f"<Tool {self.name}>"

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        names = self._parameters.names
        args = tuple(each for each in args if not isinstance(each, Context))
        kwargs.pop(self._parameters.context or "", None)
        if len(args) > len(names) or any(name in kwargs for name in names[: len(args)]):
            raise TypeError(f"{self.name} takes each of these once: {', '.join(names)}.")
        given = dict(zip(names, args, strict=False)) | kwargs
        return executor_for(self.name).call_tool(self, given)

    def _definition(self) -> dict[str, Any]:
        """What the model is told."""
        described = self._parameters.description
        about = {"description": described} if described else {}
        return {"name": self.name, **about, "input_schema": self._parameters.schema}

    def _learn_secrets(self, secrets: Secrets, arguments: dict[str, Any]) -> None:
        for name in self._declared.secret:
            secrets.add(name, codec.clean(arguments.get(name)))

    def _validate(self, arguments: Any, secrets: Secrets) -> dict[str, Any]:
        """The arguments as the body will get them. The thread's `secrets` gain any among them."""
        if not isinstance(arguments, dict):
            raise Invalid("The arguments must be an object.")
        self._learn_secrets(secrets, arguments)
        codec.check_input(arguments, "The arguments")
        valid = self._parameters.validate(arguments)
        self._learn_secrets(secrets, valid)
        return valid

    def _proposal(self, arguments: dict[str, Any], grants_key: str, place: Place) -> Proposal:
        declared, arguments = self._declared, self._parameters.with_unset_fields(arguments)
        effects = effects_of(declared.roles, arguments, self._place or place)
        keys = CallKeys(
            (grants_key, self._origin, self.name),
            arguments,
            narrowed_to=tuple(declared.session_scope),
            read_from=tuple(name for name, _ in declared.roles),
            runs_command=any(role == "runs" for _, role in declared.roles),
            whole_tool_is_safe=declared.risk != "high",
        )
        return Proposal(
            self.name,
            arguments,
            risk_of(effects, at_least=declared.risk),
            declared.read_only,
            declared.ask,
            effects,
            keys if declared.session else None,
            place=self._place,
        )


def _adapt_preview(
    fn: Callable[..., Preview] | None, names: list[str]
) -> Callable[[dict[str, Any], Any], Any] | None:
    """A preview takes any of the tool's arguments by name, or all of them as one dict."""
    if fn is None:
        return None
    if not callable(fn):
        raise DefinitionError(f"preview must be a function, not {fn!r}.")
    parameters = inspect.signature(fn).parameters.values()
    contexts = [each.name for each in parameters if is_context(each)]
    rest = [each for each in parameters if not is_context(each)]
    takes_all = any(each.kind is each.VAR_KEYWORD for each in rest)
    wanted = [each.name for each in rest if each.name in names]
    unknown = [
        each.name
        for each in rest
        if each.name not in names and each.default is each.empty and each.kind < each.VAR_POSITIONAL
    ]
    whole = len(rest) == 1 and bool(unknown)
    if not whole:
        _check_names("preview", unknown, names)

    def preview(values: dict[str, Any], ctx: Any) -> Any:
        extra = dict.fromkeys(contexts, ctx)
        if whole:
            return fn(values, **extra)
        return fn(**{k: v for k, v in values.items() if takes_all or k in wanted}, **extra)

    return preview


@overload
def tool(fn: Callable[..., Any], /) -> Tool: ...
@overload
def tool(**options: Unpack[ToolOptions]) -> Callable[[Callable[..., Any]], Tool]: ...
def tool(fn: Callable[..., Any] | None = None, /, **options: Unpack[ToolOptions]) -> Any:
    """Make a function a tool. Unless its options say otherwise, every call asks a person."""

    def make(fn: Callable[..., Any]) -> Tool:
        if not callable(fn) or not hasattr(fn, "__name__"):
            raise DefinitionError(f"@tool goes on a function and takes keywords, not {fn!r}.")
        if inspect.isgeneratorfunction(fn) or inspect.isasyncgenfunction(fn):
            raise DefinitionError(f"The tool {fn.__name__} must return its result, not yield it.")
        return Tool(fn.__name__, fn, SignatureParameters(fn), options)

    return make if fn is None else make(fn)
