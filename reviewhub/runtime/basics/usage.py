"""How many tokens a model call or a thread has used."""

from dataclasses import dataclass

from reviewhub.runtime.basics.codec import fields


@dataclass(frozen=True)
class Usage:
    """Token counts. `input_tokens` includes the tokens read from and written to the cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(fields(self), fields(other), strict=True)))
