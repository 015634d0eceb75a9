"""Refusals that a protocol tells apart. The codes are the Agent Approval Protocol's."""

from reviewhub.refusals import Conflict, Refusal


class Unauthenticated(Refusal):
    code = "invalid_credential"
    status = 401


class Clash(Conflict):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def key_reused() -> Clash:
    return Clash("idempotency_conflict", "This idempotency key was used for other input.")
