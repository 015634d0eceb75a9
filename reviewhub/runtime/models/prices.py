"""What tokens cost, by the list prices that come with `genai-prices`. Nothing is fetched."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from reviewhub.runtime.basics.usage import Usage

_VARIANTS = ("speed", "service_tier", "inference_geo")  # counts that say which price applies


def priced(
    usage: Usage,
    model: str,
    provider: str | None = None,
    variant: Mapping[str, str] | None = None,
    **more: int,
) -> Usage:
    """`usage` with its cost, or as it is if the model has no known price.

    `provider` and the counts in `more` go by the names that `genai-prices` has for them.
    """
    if not usage.total_tokens:
        return usage
    import genai_prices  # slow to import

    try:
        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
            **{name: count for name, count in more.items() if count},
        )
        price = genai_prices.calc_price(counts, model, provider_id=provider, price_context=variant)
    except (LookupError, ValueError):  # an unknown model, or counts that do not add up
        return usage
    return replace(usage, priced_tokens=usage.total_tokens, priced_cost=float(price.total_price))


def of_counts(counts: Mapping[str, Any], model: str, provider: str) -> Usage:
    """The `usage` object of the Messages API, with its cost."""
    read = counts.get("cache_read_input_tokens") or 0
    written = counts.get("cache_creation_input_tokens") or 0
    fresh = counts.get("input_tokens") or 0
    return priced(
        Usage(fresh + read + written, counts.get("output_tokens") or 0, read, written),
        model,
        provider,
        {name: counts[name] for name in _VARIANTS if counts.get(name)},
        cache_write_1h_tokens=(counts.get("cache_creation") or {}).get(
            "ephemeral_1h_input_tokens", 0
        ),
        web_searches=(counts.get("server_tool_use") or {}).get("web_search_requests", 0),
    )
