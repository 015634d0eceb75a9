"""`Retry`: how often and how soon a failed tool or node is tried again."""

from dataclasses import dataclass

from reviewhub.runtime.basics.errors import DefinitionError, Denied

_LONGEST_DELAY = 86_400.0


@dataclass(frozen=True)
class Retry:
    """Try up to `attempts` times in all, waiting `delay` seconds and then `factor` times longer."""

    attempts: int = 3
    delay: float = 2.0
    factor: float = 2.0
    on: tuple[type[BaseException], ...] | type[BaseException] = (Exception,)

    def __post_init__(self) -> None:
        if type(self.attempts) is not int or self.attempts < 1:
            raise DefinitionError(f"Retry needs attempts of 1 or more, not {self.attempts!r}.")
        if self.delay < 0 or self.factor < 1:
            raise DefinitionError("Retry needs a delay of 0 or more and a factor of 1 or more.")
        kinds = self.on if isinstance(self.on, tuple) else (self.on,)
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
            raise DefinitionError(f"Retry needs a tuple of exception classes, not on={self.on!r}.")


def delay_after(retry: Retry | None, error: Exception, failures: int) -> float | None:
    """Seconds until the next attempt, or None if there is to be none."""
    if retry is None or failures >= retry.attempts or isinstance(error, Denied):
        return None
    cause: BaseException | None = error
    while cause is not None and not isinstance(cause, retry.on):
        cause = cause.__cause__  # a tool's exception reaches a node inside a ToolError
    if cause is None:
        return None
    return min(retry.delay * retry.factor ** min(failures - 1, 64), _LONGEST_DELAY)


def check_retry(retry: object) -> None:
    if not (retry is None or isinstance(retry, Retry)):
        raise DefinitionError(f"retry must be a Retry(...), not {retry!r}.")
