"""Claude, through the Anthropic SDK. The SDK is slow to import, so import this only to use it."""

import os
import socket
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import lru_cache
from typing import Any

import anthropic

from reviewhub.runtime.models.api_errors import translated
from reviewhub.runtime.models.assembly import Assembly
from reviewhub.runtime.models.hangup import Hangup
from reviewhub.runtime.models.interface import ModelError, Prompt, Reply, SchemaRefused
from reviewhub.runtime.models.options import is_beta
from reviewhub.runtime.models.request import mark_last_block, request_for
from reviewhub.runtime.models.tool_schemas import ToolSchemas

API_URL = "https://api.anthropic.com"
NO_KEY = (
    "ANTHROPIC_API_KEY is not set, so Claude cannot be called. Set it where the runner starts, "
    "or use `up --demo` to try the bundled agents on a scripted model."
)
# Whose prices apply, if not Anthropic's.
_PROVIDERS = {
    anthropic.AnthropicBedrock: "aws",
    anthropic.AnthropicBedrockMantle: "aws",
    anthropic.AnthropicVertex: "google",
    anthropic.AnthropicFoundry: "azure",
}


class Claude:
    """A `Model`. The key and address default to ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL.

    A prompt that brings its own client needs neither. A reply that sends nothing for
    `stall_timeout` seconds is given up as `ModelBusy`.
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
        try:
            return self._answer(prompt, on_text, enforce_schema=True)
        except SchemaRefused:  # the API has limits on a schema that it does not publish
            if prompt.schema is None:
                raise
            return self._answer(prompt, on_text, enforce_schema=False)

    def _answer(
        self, prompt: Prompt, on_text: Callable[[str], None], *, enforce_schema: bool
    ) -> Reply:
        providers = (name for kind, name in _PROVIDERS.items() if isinstance(prompt.client, kind))
        reply = Assembly(prompt.model, next(providers, "anthropic"))
        tools = ToolSchemas(prompt.tools)
        request = request_for(prompt, tools, self._max_tokens, enforce_schema=enforce_schema)
        if isinstance(prompt.client, anthropic.AnthropicBedrock | anthropic.AnthropicVertex):
            mark_last_block(request)
        try:
            with closing(self._events(prompt.client, request)) as events:
                for event in events:
                    if text := reply.add(event):
                        on_text(text)
            return tools.received(reply.finished())
        except ModelError as error:
            error._so_far = reply.so_far()
            raise

    def _events(self, own: Any, request: dict[str, Any]) -> Generator[dict[str, Any], None, None]:
        """A generator, so that an error from `on_text` is never taken for the API's."""
        hangup = Hangup.current()
        try:
            client = _without_retries(own, self._stall_timeout) if own else self._client()
            messages = client.beta.messages if is_beta(request) else client.messages
            hangup.check()
            # Raw events: the SDK's stream helper makes a cut-off call look whole.
            with (
                messages.create(**request, stream=True) as stream,
                hangup.closing_with(lambda: _shut_down(stream.response)),
            ):
                hangup.check()
                for event in stream:
                    yield event.to_dict(mode="json", warnings=False)
                    hangup.check()
        except ModelError:
            raise
        except Exception as error:
            hangup.check()
            credentials = "the credentials of the agent's client" if own else "ANTHROPIC_API_KEY"
            raise translated(error, credentials) from error

    def _client(self) -> anthropic.Anthropic:
        key = (self._api_key or os.environ.get("ANTHROPIC_API_KEY", "")).strip()
        if not key:
            raise ModelError(NO_KEY)
        if not (key.isascii() and key.isprintable()):
            raise ModelError("ANTHROPIC_API_KEY holds characters that no key has. Copy it again.")
        url = self._base_url or os.environ.get("ANTHROPIC_BASE_URL") or API_URL
        if not url.startswith(("http://", "https://")):
            raise ModelError("ANTHROPIC_BASE_URL must start with https:// or http://.")
        return _shared_client(key, url, self._stall_timeout)


@lru_cache(maxsize=8)
def _shared_client(key: str, url: str, stall_timeout: float) -> anthropic.Anthropic:
    # An explicit key and address keep the SDK from reading profiles on disk. Its pool holds
    # 1,000 connections, which every thread shares.
    timeout = _timeout(stall_timeout)
    return anthropic.Anthropic(api_key=key, base_url=url, max_retries=0, timeout=timeout)


@lru_cache(maxsize=32)  # a copy keeps the access token that it has fetched
def _without_retries(client: Any, stall_timeout: float) -> Any:
    """The SDK's own retries would hold a worker, and hide a rate limit from the other threads."""
    chosen = client.timeout != anthropic.DEFAULT_TIMEOUT
    timeout = client.timeout if chosen else _timeout(stall_timeout)
    return client.with_options(max_retries=0, timeout=timeout)


def _timeout(stall_timeout: float) -> anthropic.Timeout:
    return anthropic.Timeout(stall_timeout, connect=min(stall_timeout, 15.0))


def _shut_down(response: Any) -> None:
    """Closing the response would not wake its reader. On HTTP/2, others share the socket."""
    stream = response.extensions.get("network_stream")
    if stream and not response.is_closed and response.http_version == "HTTP/1.1":
        with suppress(OSError):
            stream.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
