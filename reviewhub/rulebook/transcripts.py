"""Reads tool calls from Claude Code's transcripts, or from traces with one call to a line."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reviewhub.refusals import Invalid
from reviewhub.runtime.basics import codec

# What Claude Code tells the model when its user, one of their rules or a hub has said no.
_REFUSALS = (
    "The user doesn't want to proceed",
    "The user doesn't want to take this action",
    "has been denied",
    "ReviewHub did not allow this call",
)


@dataclass
class RecordedCall:
    cwd: str
    tool: str
    arguments: dict[str, Any]
    at: str = ""  # in ISO 8601, if it is known
    refused: bool = False


@dataclass
class Recording:
    sessions: dict[str, list[RecordedCall]] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)  # the lines that could not be read, and why
    _by_id: dict[str, RecordedCall] = field(default_factory=dict)

    def add_line(self, line: Any, file: Path) -> None:
        if not isinstance(line, dict):
            raise Invalid("it is not a JSON object")
        if "tool" in line:
            self._add_call(line.get("session") or file, line, line["tool"], line.get("input"))
        for block in _blocks(line):
            id = str(block.get("id") or block.get("tool_use_id") or "")
            if block.get("type") == "tool_use" and id not in self._by_id:
                # A resumed session's file repeats the calls that came before.
                session = line.get("sessionId") or file
                call = self._add_call(session, line, block.get("name"), block.get("input"))
                self._by_id |= {id: call} if id else {}
            elif block.get("is_error") and id in self._by_id:
                told = str(block.get("content"))[:300]
                self._by_id[id].refused = any(words in told for words in _REFUSALS)

    def _add_call(self, session: Any, line: dict[str, Any], tool: Any, given: Any) -> RecordedCall:
        if not (tool and isinstance(tool, str) and isinstance(given, dict)):
            raise Invalid("a call needs a tool's name, and an object as its input")
        cwd, at = (codec.clean_text(str(line.get(name) or "")) for name in ("cwd", "timestamp"))
        call = RecordedCall(cwd, codec.clean_text(tool), codec.clean(given), at)
        self.sessions.setdefault(str(session), []).append(call)
        return call


def read_recording(names: Iterable[str]) -> Recording:
    """A folder stands for all the .jsonl files under it."""
    recording = Recording()
    for path in (Path(name).expanduser() for name in names):
        for file in sorted(path.rglob("*.jsonl")) if path.is_dir() else [path]:
            _read_file(file, recording)
    if not recording.sessions:
        why = recording.skipped[:1] or ["Claude Code keeps its transcripts in ~/.claude/projects."]
        raise Invalid(f"No tool call was found. {why[0]}")
    for calls in recording.sessions.values():
        calls.sort(key=lambda call: call.at)  # a subagent's calls are in a file of their own
    return recording


def _read_file(file: Path, recording: Recording) -> None:
    try:
        with file.open(encoding="utf-8-sig") as lines:
            for number, text in enumerate(lines, 1):
                try:
                    if text.strip():
                        recording.add_line(json.loads(text), file)
                except (ValueError, RecursionError, Invalid) as error:
                    why = error.message if isinstance(error, Invalid) else "it is not JSON"
                    recording.skipped.append(f"{file}, line {number}: {why}.")
    except OSError as error:
        raise Invalid(f"{file} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Invalid(f"{file} is not UTF-8. Save it as plain text in UTF-8.") from None


def _blocks(line: dict[str, Any]) -> Iterator[dict[str, Any]]:
    message = line.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    return (
        each for each in (content if isinstance(content, list) else ()) if isinstance(each, dict)
    )
