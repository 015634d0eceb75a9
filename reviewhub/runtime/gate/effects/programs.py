"""The effects of running one program, with those of the commands that it runs in turn."""

import posixpath
import re
from dataclasses import replace

from reviewhub.runtime.basics.secrets import MASK
from reviewhub.runtime.gate.doubt import Unsure
from reviewhub.runtime.gate.effects.invocations import Invocation, program_name, read_invocation
from reviewhub.runtime.gate.effects.kinds import RISKY, Effect
from reviewhub.runtime.gate.effects.shell_syntax import GAP, Word
from reviewhub.runtime.gate.effects.words import FOUND, HERE, NOT_KNOWN, PIPE, WordReader

_SYSTEM_FOLDER = re.compile(r"(/usr(/local)?|/opt/homebrew)?/s?bin")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_ACTIVATES = re.compile(r"(.*/)?(bin|Scripts)/activate")  # a Python environment
_PASSWORD_OPTION = re.compile(r"-p|--?[\w-]*(pass(word)?|token|secret|key)")
_COMMAND_IN_AN_INDEX = re.compile(r"\w\[[^\[]*(\$\(|`)")
_TEST_FILE = re.compile(r"test_\w+\.py|.+[._](test|spec)\.\w+")  # as in test_delete.py
_DEEPEST = 10


class ProgramReader(WordReader):
    """Adds the effects of one command to its line."""

    def recognise(self, words: list[Word]) -> Invocation:
        invocation = read_invocation(words, self.tables)
        self.line.note(invocation, self.position)
        return invocation

    def read(self, words: list[Word]) -> Invocation:
        if self.position.depth > _DEEPEST:
            raise Unsure("the command has too many levels")
        invocation, start = self.recognise(words), len(self.line.effects)
        if not words[0].literal or words[0].text == "-" or "://" in words[0].text:
            why = "a program's name is only worked out as the command runs"
            self.line.add_doubt(why, self.position.part)
            return invocation
        own_file = self._name_program(invocation)
        for word in self.position.assignments:
            self.read_exported(word)
        if _only_asks_for_help(invocation):
            self.prefix.append(words[-1].text)
            kinds, ran = ["read" if invocation.known else "run"], []
        else:
            kinds = invocation.kinds()
            self._read_words(invocation, kinds[0])
            ran = [inner for inner in invocation.inner if self._read_inner(invocation, *inner)]
        if kinds[0] == "run" and ran:
            kinds[0] = "read"  # `uv run pytest` is a way to run pytest, and nothing more
        if own_file:
            kinds.append("run")
        for kind in dict.fromkeys(kinds):
            self._add_own(invocation, kind, no_effects_yet=len(self.line.effects) == start)
        self._note_what_is_unseen(invocation, kinds[0])
        return invocation

    def read_input(self, invocation: Invocation, text: Word) -> None:
        """A here-document is code to a shell or a database client."""
        if "unseen" in invocation.traits:
            self.read_word("shell", text)
        elif "sql" in (*invocation.roles, *(o.value for o in invocation.entry.options.values())):
            self.read_word("sql", text)

    def _name_program(self, invocation: Invocation) -> bool:
        """Start the prefix. True if the program is a file that may only share a known name."""
        written = invocation.words[0].text
        self.prefix = list(invocation.names)
        self.own_names += [] if invocation.known else invocation.names
        if "/" not in written or _SYSTEM_FOLDER.fullmatch(posixpath.dirname(written)):
            return False
        name = self.script_name(written)
        # A package's program is the same one, whether it is found on the PATH or in .venv/bin.
        if (
            re.match(r"\./(.*/)?\.?bin/", name)
            and invocation.known
            and invocation.kinds()[0] != "read"
        ):
            return False
        self.prefix[0] = name
        return True

    def _read_words(self, invocation: Invocation, does: str) -> None:
        values = [(option.value, value) for option, value in invocation.options if value]
        given_with = {id(value): option.name for option, value in invocation.options}
        operands = [] if invocation.unknown_subcommand else invocation.operands_by_role()
        if invocation.unknown_subcommand:
            self.prefix.append(invocation.operands[0].source)
        # An option such as `git -C` moves the folder that the other words start from.
        for role, word in sorted(values + operands, key=lambda each: each[0] != "folder"):
            if role in ("name", "script", "database") and id(word) in given_with:
                self.prefix.append(given_with[id(word)])
            if role == "copy":
                self.read_copied(word, last=word is operands[-1][1])
            elif role == "path" and does not in ("run", "code"):
                continue  # it asks anyway, and its words are as likely to be names as paths
            else:
                self.read_word(role, word)
            for source_role, source in operands if role == "into" else ():
                if source is not word:
                    self.read_destination(word, source, moves=source_role == "edits")
        if any(role == "folder" for role, _ in values + operands):
            self.line.words += [(word, self.position.folders) for word in invocation.words]
        for word in invocation.unlisted if does == "run" else ():
            self.read_maybe_path(word)
        unclear = [word for word in invocation.unclear if word != FOUND and word.template != PIPE]
        if unclear and (invocation.options_matter or does in ("run", "fetch")):
            self.add("code", NOT_KNOWN)

    def _add_own(self, invocation: Invocation, kind: str, no_effects_yet: bool) -> None:
        prefix, roles = " ".join(self.prefix), [role for role, _ in invocation.operands_by_role()]
        if kind in ("read", "edit"):
            # With no path among its operands, it works on the current folder.
            named = {"edits", "into"} if kind == "edit" else {"reads", "lists", "edits", "deletes"}
            if not (invocation.inner or named & set(roles)):
                role = "reads" if "reads" in invocation.roles else "lists"
                self.read_path("edits" if kind == "edit" else role, HERE)
        elif kind == "fetch":
            if invocation.entry.host:
                self.add(kind, invocation.entry.host)
            elif no_effects_yet:
                self.add("code", f"{prefix} is given no address")
        elif kind == "run":
            suspect = self._is_named_for_more(invocation)
            self.line.effects.append(
                Effect("code" if suspect else "run", prefix, self.position.part, suspect)
            )
            self.read_path("path", HERE)
        elif not (kind == "delete" and "deletes" in roles):  # then the files are the targets
            self.add(kind, prefix)

    def _is_named_for_more(self, invocation: Invocation) -> bool:
        """`make deploy` and `npm run build -- --publish` run the project's code, and say why."""
        names = (name for name in self.own_names if not _TEST_FILE.fullmatch(name))
        handed = (word for role, words in invocation.inner for word in words if role == "handed")
        passed_on = (word.text for word in (*invocation.unlisted, *invocation.operands, *handed))
        options = (each.partition("=")[0] for each in passed_on if re.match(r"--(?!no-)", each))
        return any(self.tables.has_word("risky", name) for name in names) or any(
            self.tables.has_word("risky_options", option) for option in options
        )

    def _note_what_is_unseen(self, invocation: Invocation, does: str) -> None:
        if "builtin" in invocation.traits and invocation.names != ["echo"]:
            for word in invocation.words:
                if _COMMAND_IN_AN_INDEX.search(word.text):
                    self.line.add_doubt("an array's index holds a command", self.position.part)
        activates = invocation.operands and _ACTIVATES.fullmatch(invocation.operands[0].text)
        if "unseen" in invocation.traits and does != "read" and not activates:
            self.line.doubt = "the command loads a script, or changes what names mean"

    def _read_inner(self, invocation: Invocation, role: str, words: list[Word]) -> bool:
        """Read a command that the program is given. True if that one's effects say it all."""
        if role == "handed":
            self._read_handed(invocation, words)
            return False
        if role == "line":  # `ssh` and `eval` join their words, and give them to a shell
            line = " ".join(word.template for word in words)
            self.read_word("shell", Word(known=GAP not in line, template=line))
            return False
        finds = "finds" in invocation.traits
        if invocation.unlisted and not finds:  # it may take the next word for its value
            why = f"{invocation.names[0]} has an option that is not known"
            self.line.add_doubt(why, self.position.part)
        if finds:
            self.line.written.append(words)
            search = [word for word in invocation.words if word not in words]
            self.position = replace(self.position, found=search)
        if finds or "appends" in invocation.traits:
            words = _with_found_names(invocation, words)
        inner, effects = self._read_wrapped(words)
        if "downloads" in invocation.traits and not (inner and inner.known):
            self.add("install", " ".join(self.prefix))
        self.line.effects += effects
        return any(each.kind not in ("read", "edit", "fetch") for each in effects)

    def _read_wrapped(self, words: list[Word]) -> tuple[Invocation | None, list[Effect]]:
        """Its effects are returned, and not yet added. Its prefix is added to the wrapper's."""
        count = next((at for at, w in enumerate(words) if not _ASSIGNMENT.match(w.template)), None)
        if count is None:
            return None, [Effect("code", " ".join(self.prefix), self.position.part)]
        position = replace(self.position, assignments=words[:count], depth=self.position.depth + 1)
        reader, start = ProgramReader(self.line, position), len(self.line.effects)
        invocation = reader.read(words[count:])
        effects = self.line.effects[start:]
        del self.line.effects[start:]
        self.prefix += reader.prefix
        return invocation, effects

    def _read_handed(self, invocation: Invocation, words: list[Word]) -> None:
        """The words of a program that may be a wrapper. A prefix must name what it was handed."""
        previous = invocation.words[-len(words) - 1]
        naming = True  # until the word that says what to do has been passed
        for at, word in enumerate(words):
            after_option = previous.text.startswith("-") and "=" not in previous.text
            has_words = at + 1 < len(words) and word.text not in self.tables.words["also_english"]
            if self._starts_a_command(word) and (naming or has_words):
                # That command's effects need their own yes, so the prefix need only name it.
                prefix = [*self.prefix, program_name(word.text)]
                self.line.effects.extend(self._read_wrapped(words[at:])[1])
                self.prefix = prefix
                return
            is_password = after_option and _PASSWORD_OPTION.fullmatch(previous.text)
            text, previous = word.text, word
            if word.known and re.search(r"\s", text):
                self._guess_at_command(text.partition("=")[2] if text[0] == "-" else text)
                if naming and text[0] != "-":
                    self.add("code", " ".join(self.prefix))
            elif naming and word.known and re.match(r"[A-Za-z./~@]", text) and "://" not in text:
                self.prefix.append(MASK if is_password else text)
                naming = after_option or text in self.tables.words["hands_on"]
            naming |= text == "--"
            is_name = re.fullmatch(r"[A-Za-z][A-Za-z:_-]*", text) or text in self.prefix
            if is_name and not (after_option and text.lower() == "release"):  # a kind of build
                self.own_names.append(posixpath.basename(text))
            if text in self.tables.words["takes_code"]:
                self.add("code", " ".join(self.prefix))
            self.read_maybe_path(word)

    def _starts_a_command(self, word: Word) -> bool:
        named = "/" not in word.text or _SYSTEM_FOLDER.fullmatch(posixpath.dirname(word.text))
        program = word.literal and named and self.tables.program(program_name(word.text))
        return bool(program and "builtin" not in program.traits)

    def _guess_at_command(self, text: str) -> None:
        """Quoted text is mostly prose, so only what would be risky as a command counts."""
        line, start = self.line, len(self.line.effects)
        if any(self._starts_a_command(Word(w)) for w in re.findall(r"(?:^|[;&|])\s*(\S+)", text)):
            before = line.doubt, line.plain, list(line.written), list(line.invocations)
            line.read_text(text, self.position)
            line.effects[start:] = [each for each in line.effects[start:] if each.risky]
            line.doubt, line.plain, line.written, line.invocations = before
            if line.effects[start:]:
                line.doubt = "a program that is not known is given text that may be a command"


def _only_asks_for_help(invocation: Invocation) -> bool:
    """After a task's name, --help may be passed on to a script that ignores it."""
    rest = [word.template for word in invocation.words[len(invocation.names) :]]
    if len(invocation.names) == 1:
        return rest in (["--help"], ["--version"])
    return rest == ["--help"] and invocation.entry.does in RISKY


def _with_found_names(invocation: Invocation, words: list[Word]) -> list[Word]:
    """Put the file names in the place of `{}`, or else at the end."""
    marks = [value.text for option, value in invocation.options if value and option.name == "-I"]
    mark = marks[0] if marks else "{}"

    def filled(word: Word) -> Word:
        if word.text == mark:
            return FOUND
        template = word.template.replace(mark, GAP * 2)
        return replace(word, known=GAP not in template, template=template)

    at_the_end = [] if marks or "finds" in invocation.traits else [FOUND]
    return [*map(filled, words), *at_the_end]
