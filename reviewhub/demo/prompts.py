"""Reads a person's decision on a card. Anything unclear is `Invalid`, and never a yes."""

import json
from typing import Any

from reviewhub.approvals.models import ApprovalRequest, Kind
from reviewhub.demo.terminal import safe, say, show
from reviewhub.refusals import Invalid

Choice = dict[str, Any]  # arguments for `decide`, or "wait", "state" or "edit_state" as decision

_KEYS = {"y": "allow_once", "s": "allow_session", "a": "answer", "n": "deny"}


class _Command(Exception):
    """`/deny` or `/wait`, typed in place of an answer."""

    def __init__(self, choice: Choice) -> None:
        self.choice = choice


def read(prompt: str) -> str:
    return input(safe(prompt)).strip()


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"That is not JSON: {error}.") from None


def read_choice(request: ApprovalRequest) -> Choice:
    if request.kind != Kind.QUESTION:
        return _from_menu(request)
    say("Answer, or type /deny and a reason, or /wait to leave it to someone else.")
    try:
        answer = _form(request.schema or {}) if request.mode == "form" else _answer(request)
    except _Command as command:
        return command.choice
    return {"decision": "answer", "answer": answer}


def _menu(request: ApprovalRequest) -> dict[str, str]:
    covered = next((scope.label for scope in request.offered_scopes), "")
    labels = {
        "y": "allow once",
        "s": f"allow for the rest of this thread: {covered}",
        "a": "reuse the earlier result",
        "n": "deny",
    }
    if request.kind == Kind.UNKNOWN_OUTCOME:
        labels |= {"y": "run it again", "a": "supply its result", "n": "give it up"}
    if request.kind == Kind.BREAKPOINT:
        labels |= {"y": "go on", "n": "cancel the thread"}
    menu = {key: label for key, label in labels.items() if _KEYS[key] in request.offers}
    if request.kind == Kind.BREAKPOINT:
        menu |= {"v": "view the state", "e": "change the state"}
    elif request.editable:
        menu["e"] = "edit the arguments and allow once"
    return menu | {"w": "wait for someone else"}


def _from_menu(request: ApprovalRequest) -> Choice:
    menu = _menu(request)
    say("  ".join(f"[{key}] {label}" for key, label in menu.items()))
    key, _, reason = read("A letter, and a reason if you have one: ").partition(" ")
    key = {"yes": "y", "no": "n"}.get(key.lower(), key.lower())
    if key not in menu:
        raise Invalid(f"Type one of: {', '.join(menu)}.")
    if key in "vw":
        return {"decision": "state" if key == "v" else "wait"}
    if key == "e":
        changes = parse_json(read("The values to change, as a JSON object: "))
        if not isinstance(changes, dict):
            raise Invalid('The changes must be an object, such as {"name": "value"}.')
        if request.kind == Kind.BREAKPOINT:
            return {"decision": "edit_state", "replace": changes}
        arguments = request.arguments | changes
        return {"decision": "allow_once", "reason": reason, "arguments": arguments}
    choice: Choice = {"decision": _KEYS[key], "reason": reason}
    if key == "s":
        choice["scope"] = request.offered_scopes[0].id
    if key == "a" and request.kind == Kind.UNKNOWN_OUTCOME:
        choice["answer"] = _loosely(read("Its result, as JSON or text: "))
    return choice


def _line(prompt: str) -> str:
    text = read(prompt)
    command, _, reason = text.partition(" ")
    if command in ("/deny", "/wait"):
        raise _Command({"decision": command[1:], "reason": reason})
    return text


def _answer(request: ApprovalRequest) -> str | list[str]:
    if request.mode == "text":
        return _line("Answer: ")
    numbered = {str(number): option for number, option in enumerate(request.options, 1)}
    own = ", or your own words" if request.other else ""
    if request.mode == "single":
        text = _line(f"A number{own}: ")
        return str(numbered.get(text, text))
    parts = [part.strip() for part in _line(f"Numbers with commas between{own}: ").split(",")]
    return [numbered.get(part, part) for part in parts if part]


def _form(schema: dict[str, Any]) -> Any:
    fields = schema.get("properties")
    if not fields:
        if schema:
            show("  schema", schema)
        text = _line("Answer, as true, false, other JSON or text: ")
        if not text:
            raise Invalid("An answer is needed.")
        return text if schema.get("type") == "string" else _loosely(text)
    answer = {}
    for name, field in fields.items():
        field = field if isinstance(field, dict) else {}
        kinds = {str(each.get("type")) for each in field.get("anyOf", [field]) if each is not True}
        textual = kinds - {"null"} == {"string"}
        hint = " or ".join(map(str, field.get("enum", ()))) or ("text" if textual else "JSON")
        optional = "" if name in schema.get("required", ()) else ", optional"
        if text := _line(f"{field.get('title', name)} ({hint}{optional}): "):
            answer[name] = text if textual else _loosely(text)
    return answer


def _loosely(text: str) -> Any:
    try:
        return parse_json(text)
    except Invalid:
        return text
