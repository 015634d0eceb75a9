"""The cards that a tool call can raise, and what a yes to one of them covers."""

from typing import Any

from reviewhub.runtime.basics import codec, limits, media
from reviewhub.runtime.basics.errors import describe
from reviewhub.runtime.basics.secrets import Secrets
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.tools import Preview, Tool
from reviewhub.runtime.definitions.unset_fields import defaults_in
from reviewhub.runtime.execution.bodies import run_body
from reviewhub.runtime.execution.caller import Caller
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.judge import Consent
from reviewhub.runtime.storage.records import Call

_PREVIEW_SECONDS = 30.0


def preview_details(caller: Caller, tool: Tool, call: Call) -> dict[str, Any]:
    """What a card shows beside the arguments. If any of it changes, a yes no longer holds."""
    filled = tool._parameters.with_unset_fields(call.arguments)
    not_secret = {name: each for name, each in filled.items() if name not in tool._declared.secret}
    defaults = defaults_in(call.arguments, not_secret)
    return _own_preview(caller, tool, call) | ({"defaults": defaults} if defaults else {})


def hidden_by_starter(caller: Caller, call: Call) -> str:
    """A warning for the card. Whoever starts a thread can make any word one of its secrets."""
    if Secrets.given(caller.thread.given_secrets).mask(call.arguments) == call.arguments:
        return ""
    return "Part of the arguments is hidden, as it matches a secret given by the thread's starter."


def _own_preview(caller: Caller, tool: Tool, call: Call) -> dict[str, Any]:
    """What the tool's preview says now. One that fails still leaves a card, which says so."""
    preview = tool._preview
    if preview is None:
        return {}
    # Named for the arguments, so that after an edit its own calls are made afresh.
    inner = caller.child(caller.path_to(f"preview.{codec.digest(call.arguments).hex()[:8]}"))
    try:
        values = tool._parameters.as_python(call.arguments)
        made = run_body(inner, lambda: preview(values, Context(inner)), _PREVIEW_SECONDS)
        if not isinstance(made, Preview):
            raise TypeError(f"it returned {type(made).__name__}, not Preview")
    except Exception as error:
        return {"preview_error": codec.clean_text(describe(error))}
    parts = {name: value for name, value in vars(made).items() if value is not None}
    details = {
        name: codec.shorten(codec.clean(_words_of(value)), limits.RESULT_CHARACTERS)
        for name, value in parts.items()
    }
    files = codec.clean(list(media.references_in(parts)))
    return {**details, "files": files} if files else details


def _words_of(part: Any) -> str:
    if not any(media.references_in(part)):
        return str(part)
    items = part if isinstance(part, list | tuple) else [part]
    return " ".join(str(each) for each in items if not media.is_reference(each))


def approval_card(
    caller: Caller,
    tool: Tool,
    call: Call,
    preview: dict[str, Any],
    note: str,
    earlier: Call | None,
) -> Card:
    """`earlier` is the same call on another branch."""
    offers = ["allow_once", "deny"]
    if earlier:
        note += f" The same call was already started on another branch, {earlier.thread}."
        shown = {"thread": earlier.thread, "status": earlier.status, "result": earlier.result}
        preview = {**preview, "earlier": shown}
        if earlier.status == "done" and not earlier.notes.result_is_partial:
            offers.insert(1, "answer")
    # A body that has made calls of its own must make the same ones again, so it takes no edit.
    editable = not (call.attempts and caller.calls_inside(call))
    return Card(
        "approval",
        "repeat" if earlier else "gate",
        tuple(offers),
        tool.name,
        call.arguments,
        preview | tool._said_on_cards,
        node=caller.node,
        note=note.strip(),
        schema=tool._parameters.schema if editable else None,
        secret_arguments=tuple(tool._declared.secret),
        **caller.card_fields,
    )


def unknown_card(caller: Caller, call: Call, preview: dict[str, Any]) -> Card:
    return Card(
        "unknown_outcome",
        "attempt",
        ("allow_once", "answer", "deny"),
        call.name,
        call.arguments,
        preview,
        node=caller.node,
        note=f"{call.notes.unknown_because} Check whether it took effect before you decide.",
        **caller.card_fields,
    )


def note_as_shown(call: Call, preview: dict[str, Any]) -> None:
    """Remember what a new card shows, since a yes to it covers that and nothing else."""
    call.notes.needs_person = True
    call.notes.shown_fingerprint = call.fingerprint
    call.notes.shown_preview = codec.digest(preview).hex()


def consent_to(call: Call, preview: str) -> Consent | None:
    """The last yes that the call had. `preview` is the digest of what its preview says now."""
    request, notes = call.request, call.notes
    allowed = request if request and request.status == "allowed" else None
    # Until the call starts on a yes, only its request knows of it. From then on, it is the author.
    if allowed and call.status in ("waiting", "unknown"):
        author = allowed.author
    else:
        author = call.author if call.attempts else None
    if author is None or author.kind != "person":
        return Consent(author) if author else None
    if allowed is None or allowed.author != author:
        return None
    # Version 0.1 kept no fingerprint, and its cards about unknown outcomes had no preview.
    notes.shown_fingerprint = notes.shown_fingerprint or call.fingerprint
    notes.shown_preview = notes.shown_preview or preview
    shown = notes.shown_fingerprint, notes.shown_preview, frozenset(notes.repeats)
    return Consent(author, allowed.approvers, *shown)
