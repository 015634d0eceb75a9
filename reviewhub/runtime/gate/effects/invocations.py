"""Sorts the words of one command into its program, subcommand, options and operands."""

import posixpath
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from reviewhub.runtime.gate.effects.entries import REST_ROLES, Option, Program, Tables
from reviewhub.runtime.gate.effects.shell_syntax import GAP, Word


@dataclass
class Invocation:
    words: list[Word]
    entry: Program  # of the deepest subcommand that is in the tables
    known: bool  # whether the program is in the tables
    names: list[str]  # the program and its subcommands, each by the first of its synonyms
    options: list[tuple[Option, Word | None]] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)
    # The commands that it is given to run, each with its role.
    inner: list[tuple[str, list[Word]]] = field(default_factory=list)
    unlisted: list[Word] = field(default_factory=list)  # options that the tables lack
    traits: frozenset[str] = frozenset()
    unclear: list[Word] = field(default_factory=list)  # not known, and so maybe options
    # Words in a subcommand's place that follow an unlisted option, and so may be its value.
    maybe_values: list[Word] = field(default_factory=list)
    options_matter: bool = False  # it has options that add an effect or name a file

    @property
    def roles(self) -> tuple[str, ...]:
        """Of its operands. An option may change them, as `sed -i` turns reading into editing."""
        changed = [option.operands for option, _ in self.options if option.operands]
        # With `sed -i -e`, one option says "edit" and the other "no script": take both.
        roles = max(changed, key=lambda each: "edits" in each, default=self.entry.operands)
        return roles[-1:] if len(set(changed)) > 1 and "edits" in roles else roles

    @property
    def unknown_subcommand(self) -> bool:
        return bool(self.entry.commands and self.operands and not self.roles)

    def operands_by_role(self) -> list[tuple[str, Word]]:
        """Pair each operand with its role.

        Extra operands take the role that ends in `...`, or the last role if none does.
        """
        roles = list(self.roles or ["path"])
        repeats = next((at for at, role in enumerate(roles) if role.endswith("...")), -1)
        for _ in range(len(self.operands) - len(roles)):
            roles.insert(repeats, roles[repeats])
        if len(self.operands) < len(roles) and repeats >= 0:
            del roles[repeats]
        return [(role.rstrip("."), word) for role, word in zip(roles, self.operands, strict=False)]

    def kinds(self) -> list[str]:
        """Its own kind of effect, and then those that its options add."""
        entry = self.entry
        does = entry.alone if entry.alone and not (self.operands or self.inner) else entry.does
        if "sql" in (role for role, _ in self.operands_by_role()):
            does = "run"  # the query says the rest
        added = []
        for option, value in self.options:
            if value and value.known and any(fnmatchcase(value.text, p) for p in option.unless):
                continue
            # A subcommand or a script may give the option another meaning, as in `yarn test -v`.
            if entry.options.get(option.name) == option and not self.inner:
                does = option.instead or does
            added.append(option.adds)
        return ["code" if self.unknown_subcommand else does, *filter(None, added)]


def program_name(text: str) -> str:
    name = posixpath.basename(text.replace("\\", "/")).lstrip("=").casefold()
    return name.removesuffix(".exe").removesuffix(".cmd")


def read_invocation(words: list[Word], tables: Tables) -> Invocation:
    name = program_name(words[0].text)
    listed = tables.program(name)
    entry = listed or Program(name, operands=("handed",))
    found = Invocation(words, entry, bool(listed), [entry.name], traits=entry.traits)
    options, rest, only_operands = entry.options, words[1:], False
    after_unlisted = False
    while rest:
        word, unlisted_before = rest.pop(0), len(found.unlisted)
        maybe_value, after_unlisted = after_unlisted, False
        if word.text == "--" and word.known and not only_operands:
            only_operands = True
            found.options += [(options["--"], None)] if "--" in options else []
            continue
        if word.template.startswith("-") and word.template != "-" and not only_operands:
            _read_option(found, word, rest, options)
            after_unlisted = len(found.unlisted) > unlisted_before and "=" not in word.text
            continue
        if maybe_value and found.entry.commands:
            found.maybe_values.append(word)
        if not only_operands and not word.known and (word.splits or word.template[0] == GAP):
            found.unclear.append(word)
        inner = _subcommand(found, word)
        if inner and inner.does == "run" and "any_depth" in found.traits:
            # The word may be a name, as in `heroku run -x status` and `gcloud logs delete`.
            later = filter(None, (_subcommand(found, each) for each in rest))
            if (maybe_value and found.operands) or any(each.does != "run" for each in later):
                inner = None
        if inner:
            found.names += [each.text for each in found.operands]
            found.names.append(word.text if "*" in inner.name else inner.name)
            found.entry = replace(inner, host=inner.host or found.entry.host)
            found.operands, found.traits = [], found.traits | inner.traits
            options = options | inner.options
        elif (role := _role_of_next(found)) in REST_ROLES:
            found.inner.append((role, [word, *rest]))
            break
        elif word.template or role != "sed":  # on macOS, `sed -i ''` keeps no backup
            found.operands.append(word)
            only_operands |= role == "script"  # the options that follow are the script's own
    found.options_matter = any(option.changes_effects for option in options.values())
    return found


def _subcommand(found: Invocation, word: Word) -> Program | None:
    commands = found.entry.commands
    if not commands or not word.literal or (found.operands and "any_depth" not in found.traits):
        return None
    patterns = (each for name, each in commands.items() if fnmatchcase(word.text, name))
    return commands.get(word.text) or commands.get(word.text.lower()) or next(patterns, None)


def _role_of_next(found: Invocation) -> str:
    roles = found.roles
    return roles[min(len(found.operands), len(roles) - 1)] if roles else ""


def _read_option(
    found: Invocation, word: Word, rest: list[Word], options: dict[str, Option]
) -> None:
    name, equals, _ = word.template.partition("=")
    long = name.startswith("--") or "one_dash" in found.traits
    if word.splits or (long and GAP in name):
        found.unclear.append(word)
    if option := options.get(name) or (_abbreviated(name, options) if long else None):
        _take(found, option, _tail(word, len(name) + 1) if equals else None, rest)
    elif long:
        found.unlisted.append(word)
    else:
        _read_cluster(found, word, rest, options)


def _abbreviated(name: str, options: dict[str, Option]) -> Option | None:
    """Many programs take `--out` for `--output`, and Go's take `--exec` for `-exec`."""
    if name[1:] in options and len(name) > 3:
        return options[name[1:]]
    meant = [o for full, o in options.items() if name.startswith("--") and full.startswith(name)]
    # The word may be an option that the tables lack, so a guess must not make it look safer.
    usable = (o for o in meant if not o.instead and (o.changes_effects or not o.value))
    return max(usable, key=lambda option: option.changes_effects, default=None)


def _read_cluster(
    found: Invocation, word: Word, rest: list[Word], options: dict[str, Option]
) -> None:
    """As in `-rf` and `-ofile`."""
    for at, letter in enumerate(word.template[1:], 2):
        option = options.get(f"-{letter}")
        if option and option.value:
            _take(found, option, _tail(word, at) if word.template[at:] else None, rest)
            return
        if option:
            found.options.append((option, None))
        elif letter.isalnum():
            found.unlisted.append(Word(f"-{letter}", template=f"-{letter}"))
        else:
            found.unclear += [] if word.known else [word]
            found.unlisted.append(word)
            return


def _take(found: Invocation, option: Option, value: Word | None, rest: list[Word]) -> None:
    if option.value in REST_ROLES:
        # `find -exec` ends at a semicolon or a plus sign, and other commands at the line's end.
        ends = (at for at, w in enumerate(rest) if w.text in (";", "+") and "finds" in found.traits)
        end = next(ends, len(rest))
        if inner := [*([value] if value else []), *rest[:end]]:
            found.inner.append((option.value, inner))
        del rest[: end + 1]
        value = None
    elif option.value not in ("", "attached") and value is None and rest:
        value = rest.pop(0)
        if option.value == "pair" and rest:  # as in `jq --arg name value`
            found.unclear += [value] if value.splits else []
            value = rest.pop(0)
    found.unclear += [value] if value and value.splits else []
    found.options.append((option, value))


def _tail(word: Word, start: int) -> Word:
    template = word.template[start:]
    return replace(word, template=template, text="".join(template.split(GAP)[::2]))
