"""Waiting times as a histogram, since percentiles cannot be added up and histograms can."""

import math
from collections.abc import Mapping

# Each bucket is this much longer than the last, so its middle is within 5% of all that it holds.
_GROWTH = 1.1


def bucket(seconds: float) -> int:
    return round(math.log(max(seconds, 1), _GROWTH))


def percentile(histogram: Mapping[int, int], share: float) -> float | None:
    """In seconds, by nearest rank. None if nothing waited."""
    remaining = math.ceil(share * sum(histogram.values()))
    for index in sorted(histogram):
        remaining -= histogram[index]
        if remaining <= 0:
            return _GROWTH**index
    return None
