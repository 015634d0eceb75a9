"""Warnings about a draft that can be saved, but may do more or less than its author thinks."""

from collections.abc import Iterator
from difflib import get_close_matches

from reviewhub.dashboard.rules.comparisons import PART_OF_A_TEXT
from reviewhub.dashboard.rules.draft import Draft, effect_in_words
from reviewhub.dashboard.rules.known import THE_PROJECT
from reviewhub.runtime.basics.names import listed
from reviewhub.runtime.gate.effects.arguments import effects_of
from reviewhub.runtime.gate.effects.kinds import ORDINARY, Effect
from reviewhub.runtime.gate.paths import Place
from reviewhub.runtime.gate.rules.selectors import names_in, selects

# The other tests say too little of a command: `ls; rm -r ~` starts with ls.
_BOUND_A_COMMAND = ("is", "one_of", "runs")


def dangers(draft: Draft) -> list[str]:
    """What an allow rule would let through with no card."""
    return list(_dangers(draft)) if draft.effect == "allow" else []


def doubts(draft: Draft) -> list[str]:
    """Why the rule might never match."""
    known = draft.known
    tools = [*known.tool_names, *known.claude_tool_names]
    found = [
        *_unknown("agent", names_in(known.agent), known.agents),
        *_unknown("tool", names_in(known.tool), tools),
        *(
            f"No account is named “{name}”. Check its spelling."
            for name in draft.requesters
            if name not in (known.inventory.accounts or ())
        ),
        *_unknown("argument", [c.argument.name for c in draft.comparisons], known.argument_names),
    ]
    if draft.effects and known.covered and not any(tool.readable for tool in known.covered):
        found.append(
            "The hub is not known to read the effects of these tools, so a test of what the call "
            "would do may never match. Test an argument instead."
        )
    if draft.effect != "allow" and any(each.kind == "edit" for each in draft.effects):
        found.append(
            "A write outside the project, or to a sensitive file, is not an edit. "
            "Add a row for each to stop those too."
        )
    seen = {effect for tool in known.covered for effect in tool.effects}
    unseen = [effect for effect in draft.effects if effect.target and effect not in seen]
    return found + [doubt for effect in unseen if (doubt := _doubt_about_target(effect))]


def _doubt_about_target(effect: Effect) -> str:
    kind, target = effect.kind, effect.target
    if "*" in target or "," in target:
        return f"“{target}” is compared exactly, with no wildcards. Give each target a row."
    if kind in ("read", "edit") and target.startswith("/"):
        return (
            f"“{target}” matches neither its subfolders nor a folder in the project. "
            "To cover a folder, test that the path's argument is inside it."
        )
    if kind in ("fetch", "code") or target == THE_PROJECT or target.startswith("/"):
        return ""
    # Without this, "deny if it would run git push" denies nothing: that command publishes.
    place = Place("/project")
    read = effects_of((("command", "runs"),), {"command": target}, place)
    if effect in read:
        return ""
    if kind in ("run", "publish", "install"):
        words = " and ".join(f"“{each.in_words(place.cwd)}”" for each in read[:3])
        return f"The hub reads the command “{target}” as {words}, so this row may never match."
    return f"“{target}” may never match: a file or folder is compared by its full path."


def _dangers(draft: Draft) -> Iterator[str]:
    if draft.context and not draft.requesters:
        yield "Anyone who starts a thread chooses its context. Name who may, in “Started by”."
    for effect in draft.effects:
        if effect.kind not in ORDINARY:
            yield f"This lets an agent {effect_in_words(effect)}, and nobody is asked."
        elif not effect.target:
            yield f"With no target, this lets an agent {effect_in_words(effect)}."
    if draft.effects:
        return
    covered, comparisons = draft.known.covered, draft.comparisons
    bound = {each.argument.name for each in comparisons if each.operator in _BOUND_A_COMMAND}
    tested = {each.argument.name for each in comparisons}
    shells = {
        tool.name
        for tool in covered
        if tool.command_arguments
        and not tool.command_arguments & bound
        and tested <= tool.types.keys()  # a test of another tool's argument is false of this one
    }
    shells -= {tool.name for tool in covered if tool.command_arguments & bound}
    if shells:
        chained = any(each.operator in PART_OF_A_TEXT for each in comparisons)
        yield (
            f"This lets {listed(sorted(shells))} run any command with nobody asked, even one that "
            "deletes, installs or publishes. "
            + ("Another command can be chained to the text that you test for. " if chained else "")
            + "Say what the call would do, or use “is a command that runs”."
        )
    elif not comparisons:
        tools = draft.known.tool or "every tool"
        test = "no test of an argument" if draft.context else "no test"
        yield f"With {test}, this allows every call of {tools}, whatever its arguments."
    if any(each.operator == "runs" for each in comparisons):
        yield (
            "A command that you list is allowed with any options, risky ones too. "
            "A test of what the call would do tells those apart."
        )


def _unknown(what: str, names: list[str], known: list[str]) -> Iterator[str]:
    for name in dict.fromkeys(names):
        if name != "*" and name not in known and not any(selects(name, each) for each in known):
            close = get_close_matches(name, known, n=1)
            hint = f"Did you mean “{close[0]}”?" if close else "Check its spelling."
            yield f"The hub has not seen the {what} “{name}” here. {hint}"
