"""An effect is one thing that a call does, such as "edit the project" or "run pytest"."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from reviewhub.runtime.gate.cards import RISKS

# A grant or a suggested rule may cover these.
ORDINARY = ("read", "edit", "run", "fetch")
# Each of these gets a card, unless an admin's own rule says otherwise.
RISKY = ("publish", "delete", "install", "write_outside", "sensitive")
# `code` is inline code, or anything not understood. Only a grant on the exact call covers it.
KINDS = (*ORDINARY, "code", *RISKY)

_IN_WORDS = {
    "read": "read files in {}",
    "edit": "edit files in {}",
    "run": "run {}",
    "fetch": "fetch from {}",
    "code": "run code that cannot be checked: {}",
    "publish": "publish or send: {}",
    "delete": "delete or discard: {}",
    "install": "install or remove software: {}",
    "write_outside": "write outside the project: {}",
    "sensitive": "touch something sensitive: {}",
}


@dataclass(frozen=True)
class Effect:
    kind: str
    target: str  # a folder, a file, a command's prefix or a host
    part: str = field(default="", compare=False)  # the text in the call that has this effect
    # Code whose words, such as "deploy", suggest something risky. Its card offers no grant.
    suspect: bool = field(default=False, compare=False)

    @property
    def risky(self) -> bool:
        return self.kind in RISKY

    def in_words(self, project: str) -> str:
        """Completes "This call would ..."."""
        in_project = self.kind in ("read", "edit") and self.target == project
        return _IN_WORDS[self.kind].format("the project" if in_project else self.target)


def risk_of(effects: Iterable[Effect], at_least: str = "low") -> str:
    levels = [0 if e.kind == "read" else 1 if e.kind in ORDINARY else 2 for e in effects]
    return RISKS[max([RISKS.index(at_least), *levels])]
