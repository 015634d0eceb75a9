"""How many tokens a model call or a thread has used, and what they cost."""

from dataclasses import dataclass

from reviewhub.runtime.basics.codec import fields


@dataclass(frozen=True)
class Usage:
    """Token counts. `input_tokens` includes the tokens read from and written to the cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    priced_tokens: int = 0  # how many of the tokens have a known price
    priced_cost: float = 0.0  # of those, in US dollars

    @property
    def cost(self) -> float | None:
        """In US dollars. None if any of the tokens went to a model with no known price."""
        return self.priced_cost if self.priced_tokens == self.total_tokens else None

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(fields(self), fields(other), strict=True)))


def money(dollars: float) -> str:
    """One call often costs less than a cent, so a small amount has more decimals."""
    if 0 < dollars < 0.00005:
        return "< $0.0001"
    return f"${dollars:,.{4 if 0 < dollars < 0.1 else 2}f}"
