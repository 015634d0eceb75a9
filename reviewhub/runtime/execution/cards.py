"""The cards that a tool call can raise."""

from dataclasses import asdict
from typing import Any

from reviewhub.runtime.basics import codec, limits
from reviewhub.runtime.basics.errors import describe
from reviewhub.runtime.definitions.context import Context
from reviewhub.runtime.definitions.tools import Preview, Tool
from reviewhub.runtime.execution.bodies import run_body
from reviewhub.runtime.execution.caller import Scope
from reviewhub.runtime.gate.cards import Card
from reviewhub.runtime.gate.judge import Proposal, Verdict
from reviewhub.runtime.storage.records import Call

_PREVIEW_SECONDS = 30.0


def preview_details(scope: Scope, tool: Tool, call: Call) -> dict[str, Any]:
    """What the tool's preview says now. One that fails still leaves a card, which says so."""
    preview = tool._preview
    if preview is None:
        return {}
    # Named for the arguments, so that after an edit its own calls are made afresh.
    inner = scope.child(scope.path_to(f"preview.{codec.digest(call.arguments).hex()[:8]}"))
    try:
        values = tool._parameters.as_python(call.arguments)
        made = run_body(inner, lambda: preview(values, Context(inner)), _PREVIEW_SECONDS)
        if not isinstance(made, Preview):
            raise TypeError(f"it returned {type(made).__name__}, not Preview")
    except Exception as error:
        return {"preview_error": codec.clean_text(describe(error))}
    return {
        name: codec.shorten(codec.clean(str(value)), limits.RESULT_CHARACTERS)
        for name, value in asdict(made).items()
        if value is not None
    }


def approval_card(
    scope: Scope,
    tool: Tool,
    proposal: Proposal,
    verdict: Verdict,
    details: dict[str, Any],
    earlier: Call | None,
    note: str,
) -> Card:
    notes = [note, verdict.reason]
    offers = ["allow_once", "deny"]
    if earlier:
        notes.append(f"The same call was already started on another branch, {earlier.thread}.")
        shown = {"thread": earlier.thread, "status": earlier.status, "result": earlier.result}
        details = {**details, "earlier": shown}
        if earlier.status == "done":
            offers.insert(1, "answer")
    elif proposal.scope and not verdict.ruling:
        offers.insert(1, "allow_session")
    return Card(
        "approval",
        "repeat" if earlier else "gate",
        tuple(offers),
        tool.name,
        proposal.arguments,
        details,
        node=scope.step.node,
        note=" ".join(filter(None, notes)),
        schema=tool._parameters.schema,
        scope=proposal.scope if "allow_session" in offers else "",
        scope_arguments=tuple(tool._declared.session_scope),
        secret_arguments=tuple(tool._declared.secret),
        **scope.about,
    )


def unknown_card(scope: Scope, call: Call, why: str) -> Card:
    return Card(
        "unknown_outcome",
        "attempt",
        ("allow_once", "answer", "deny"),
        call.name,
        call.arguments,
        node=scope.step.node,
        **scope.about,
        note=f"{why} Check whether it took effect before you decide.",
    )
