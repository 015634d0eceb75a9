"""Claude, through the Anthropic SDK. The SDK is slow to import, so only this module does."""

import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import closing, suppress
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any

import anthropic

from reviewhub.runtime.basics.usage import Usage
from reviewhub.runtime.models.interface import Block, ModelBusy, ModelError, Prompt, Reply
from reviewhub.runtime.models.sendable import sendable

API_URL = "https://api.anthropic.com"
COMPACTION_BETA = "compact-2026-09-04"
PASSING_STATUSES = {408, 409, 429}
PASSING_TYPES = {"rate_limit_error", "overloaded_error", "api_error", "timeout_error", None}
NO_KEY = (
    "ANTHROPIC_API_KEY is not set, so Claude cannot be called. Set it where the runner starts, "
    "or use `up --demo` to try the bundled agents on a scripted model."
)


class Claude:
    """A `Model`. The key and address default to ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL.

    A reply that sends nothing for `stall_timeout` seconds is given up as `ModelBusy`.
    """

    def __init__(
        self,
        api_key: str | None = None,
        base_url: str | None = None,
        *,
        max_tokens: int = 32_000,
        stall_timeout: float = 180.0,
    ) -> None:
        self._api_key = api_key
        self._base_url = base_url
        self._max_tokens = max_tokens
        self._stall_timeout = stall_timeout

    def __call__(self, prompt: Prompt, on_text: Callable[[str], None], /) -> Reply:
        reply = _Assembly()
        with closing(self._events(prompt)) as events:
            for event in events:
                if text := reply.add(event):
                    on_text(text)
        return reply.finished()

    def _events(self, prompt: Prompt) -> Generator[dict[str, Any], None, None]:
        """A generator, so that an error from `on_text` is never taken for the API's."""
        key = (self._api_key or os.environ.get("ANTHROPIC_API_KEY", "")).strip()
        if not key:
            raise ModelError(NO_KEY)
        if not (key.isascii() and key.isprintable()):
            raise ModelError("ANTHROPIC_API_KEY holds characters that no key has. Copy it again.")
        url = self._base_url or os.environ.get("ANTHROPIC_BASE_URL") or API_URL
        if not url.startswith(("http://", "https://")):
            raise ModelError("ANTHROPIC_BASE_URL must start with https:// or http://.")
        try:
            client = _client(key, url, self._stall_timeout)
            request = _request(prompt, self._max_tokens)
            messages = client.beta.messages if "betas" in request else client.messages
            # Raw events: the SDK's stream helper makes a cut-off call look whole.
            with messages.create(**request, stream=True) as stream:
                for event in stream:
                    yield event.to_dict(mode="json", warnings=False)
        except ModelError:
            raise
        except Exception as error:
            raise _translated(error) from error


@lru_cache(maxsize=8)
def _client(key: str, url: str, stall_timeout: float) -> anthropic.Anthropic:
    # An explicit key and address keep the SDK from reading profiles on disk. Its pool holds
    # 1,000 connections, which every thread shares.
    timeout = anthropic.Timeout(stall_timeout, connect=min(stall_timeout, 15.0))
    return anthropic.Anthropic(api_key=key, base_url=url, max_retries=0, timeout=timeout)


def _request(prompt: Prompt, max_tokens: int) -> dict[str, Any]:
    messages = sendable(prompt.messages)
    if not messages:
        raise ModelError("There is nothing to send to the model: every message is empty.")
    request: dict[str, Any] = {
        "model": prompt.model,
        "max_tokens": max_tokens,
        "messages": messages,
    }
    system = prompt.system or ""
    if prompt.tools:
        request["tools"] = list(prompt.tools)
    if prompt.compact:
        request["compaction"] = {"type": "summarize"}
    elif prompt.schema is not None:
        if enforced := _enforceable(prompt.schema):
            request["output_config"] = {"format": {"type": "json_schema", "schema": enforced}}
        else:
            system += "\n\nReply with JSON alone, with no code fence, matching this JSON Schema: "
            system += json.dumps(prompt.schema)
    if system.strip():
        request["system"] = system
    request["cache_control"] = {"type": "ephemeral"}
    if prompt.compact or messages[0]["content"][0]["type"] == "compaction":
        request["betas"] = [COMPACTION_BETA]
    return request


def _enforceable(schema: dict[str, Any]) -> dict[str, Any] | None:
    """The API enforces only closed objects, so it would answer a mapping with `{}`."""
    if any(part.get("type") == "object" and "properties" not in part for part in _parts(schema)):
        return None
    try:
        return anthropic.transform_schema(schema)
    except (ValueError, TypeError):
        return None


def _parts(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _parts(item)


class _Assembly:
    """Puts a reply together from stream events."""

    def __init__(self) -> None:
        self.blocks: dict[int, Block] = {}
        self.pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self.usage: dict[str, Any] = {}
        self.ending: dict[str, Any] = {}
        self.whole = False

    def add(self, event: dict[str, Any]) -> str | None:
        """Returns the text that the event adds, if any."""
        try:
            return self._add(event)
        except (KeyError, TypeError, AttributeError) as error:
            raise ModelBusy("Anthropic's API sent a stream that could not be read.") from error

    def _add(self, event: dict[str, Any]) -> str | None:
        match event["type"]:
            case "message_start":
                self._count(event["message"]["usage"])
            case "content_block_start":
                self.blocks[event["index"]] = _without_nulls(event["content_block"])
            case "content_block_delta":
                return self._extend(event["index"], event["delta"])
            case "content_block_stop" if event.get("incomplete"):
                del self.blocks[event["index"]]
            case "message_delta":
                self.ending = event["delta"]
                self._count(event["usage"])
            case "message_stop":
                self.whole = True
        return None

    def _count(self, usage: dict[str, Any]) -> None:
        self.usage |= _without_nulls(usage)  # the counts are running totals

    def _extend(self, index: int, delta: dict[str, Any]) -> str | None:
        block = self.blocks[index]
        for field in ("text", "thinking", "partial_json"):
            if field in delta:
                self.pieces[index, field].append(delta[field])
        if delta["type"] in ("signature_delta", "compaction_delta"):
            block |= _without_nulls(delta) | {"type": block["type"]}
        elif delta["type"] == "citations_delta":
            block.setdefault("citations", []).append(delta["citation"])
        return delta.get("text")

    def finished(self) -> Reply:
        if not self.whole:
            raise ModelBusy("The reply from Anthropic's API ended before it was complete.")
        stop_reason = self.ending.get("stop_reason")
        for (index, field), pieces in self.pieces.items():
            if index not in self.blocks:
                continue
            block, text = self.blocks[index], "".join(pieces)
            if field != "partial_json":
                block[field] = block.get(field, "") + text
            elif (arguments := _arguments(text)) is not None:
                block["input"] = arguments
            elif stop_reason == "tool_use":
                raise ModelBusy(f"The model's call to {block.get('name')} was not valid JSON.")
            else:
                del self.blocks[index]
        # A summary's tokens are reported apart from the top-level counts.
        apart = [part for part in self.usage.get("iterations", ()) if part["type"] == "compaction"]
        return Reply(
            content=list(self.blocks.values()),
            stop_reason=stop_reason,
            usage=sum(map(_usage, apart), _usage(self.usage)),
            explanation=(self.ending.get("stop_details") or {}).get("explanation") or "",
        )


def _arguments(text: str) -> dict[str, Any] | None:
    try:
        arguments = json.loads(text or "{}")
        json.dumps(arguments, allow_nan=False)
    except ValueError:
        return None
    return arguments if isinstance(arguments, dict) else None


def _without_nulls(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _usage(counts: Mapping[str, Any]) -> Usage:
    read = counts.get("cache_read_input_tokens") or 0
    written = counts.get("cache_creation_input_tokens") or 0
    fresh = counts.get("input_tokens") or 0
    return Usage(fresh + read + written, counts.get("output_tokens") or 0, read, written)


def _translated(error: Exception) -> ModelError:
    match error:
        case anthropic.APIStatusError():
            return _refusal(error)
        case anthropic.APITimeoutError():
            return ModelBusy("Anthropic's API stopped answering.")
        case anthropic.APIConnectionError():
            return ModelBusy(f"The connection to Anthropic's API failed: {error.__cause__}")
        case json.JSONDecodeError() | UnicodeDecodeError() | anthropic.APIError():
            return ModelBusy("Anthropic's API sent a stream that could not be read.")
    return ModelError(f"The request could not be sent: {type(error).__name__}: {error}")


def _refusal(error: anthropic.APIStatusError) -> ModelError:
    status, headers = error.status_code, error.response.headers
    said = str(error.api_message or error.message)[:1000]
    cause = error.error_code or error.type or "an error"
    # An error in the middle of a stream comes with the stream's own status, 200.
    midstream = status < 300
    where = "broke off with" if midstream else f"answered {status},"
    message = f"Anthropic's API {where} {cause}: {said}"
    if error.request_id:
        message += f" (request {error.request_id})"
    if "spend_limit" in (error.error_code or ""):
        return ModelError(f"{message} Raise the spend limit, then retry the thread.")
    if status == 401:
        return ModelError(f"{message} Check ANTHROPIC_API_KEY.")
    passing = status in PASSING_STATUSES or status >= 500
    if midstream:
        passing = error.type in PASSING_TYPES
    elif advice := headers.get("x-should-retry"):
        passing = advice == "true"
    return ModelBusy(message, _retry_after(headers)) if passing else ModelError(message)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for read in readings:
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := read()):
                return max(seconds, 0.0)
    return None
