"""Limits the work that one condition may do for one call."""

from collections.abc import Hashable

# Work is counted, not timed, so that a call gets the same answer on every machine and under any
# load. Costs are set so that one step takes about a microsecond at worst.
MOST_STEPS = 400_000


class OverBudget(Exception):
    """Ends the evaluation at once. After an Unsure, `||` and `exists` would keep working."""


class Budget:
    def __init__(self) -> None:
        self.left = MOST_STEPS
        self.paid_for: set[Hashable] = set()

    def spend(self, steps: int) -> None:
        """Call this before doing the work."""
        self.left -= steps
        if self.left < 0:
            raise OverBudget

    def spend_once(self, key: Hashable, steps: int) -> None:
        """For work whose result is cached. It costs the same whether or not the cache has it."""
        if key not in self.paid_for:
            self.paid_for.add(key)
            self.spend(steps)
