"""An effect is one thing that a call does, such as "edit the project" or "run pytest"."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from reviewhub.runtime.gate.cards import RISKS

# A grant or a suggested rule may cover these.
ORDINARY = ("read", "edit", "run", "fetch")
# Each of these gets a card, unless an admin's own rule says otherwise.
RISKY = ("publish", "delete", "install", "write_outside", "sensitive")
# `code` is inline code, or anything not understood. Only a grant on the exact call covers it.
KINDS = (*ORDINARY, "code", *RISKY)

# Each completes "The call would ...", and reads on into a target.
KIND_LABELS = {
    "read": "read files in",
    "edit": "edit files in",
    "run": "run",
    "fetch": "fetch from",
    "code": "run code that cannot be checked",
    "publish": "publish or send",
    "delete": "delete or discard",
    "install": "install or remove software",
    "write_outside": "write outside the project",
    "sensitive": "touch something sensitive",
}


@dataclass(frozen=True)
class Effect:
    kind: str
    target: str  # a folder, a file, a command's prefix or a host
    part: str = field(default="", compare=False)  # the text in the call that has this effect
    # Code whose words, such as "deploy", suggest something risky. Its card offers no grant.
    suspect: bool = field(default=False, compare=False)

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        """One of the effects that a card or a request lists."""
        return cls(stored["kind"], stored["target"])

    @property
    def risky(self) -> bool:
        return self.kind in RISKY

    def is_on_files_of(self, project: str) -> bool:
        return self.kind in ("read", "edit") and self.target == project

    def in_words(self, project: str) -> str:
        """Completes "This call would ..."."""
        label = KIND_LABELS[self.kind]
        target = "the project" if self.is_on_files_of(project) else self.target
        return f"{label} {target}" if self.kind in ORDINARY else f"{label}: {target}"


def risk_of(effects: Iterable[Effect], at_least: str = "low") -> str:
    levels = [0 if e.kind == "read" else 1 if e.kind in ORDINARY else 2 for e in effects]
    return RISKS[max([RISKS.index(at_least), *levels])]
