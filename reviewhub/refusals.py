"""Why an action was turned down. Pages, the API and commands all show the message as it is."""


class Refusal(Exception):
    """An action that did not happen and changed nothing."""

    code = "refused"
    status = 400

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.message = message


class Forbidden(Refusal):
    code = "forbidden"
    status = 403


class NotFound(Refusal):
    code = "not_found"
    status = 404


class Conflict(Refusal):
    code = "conflict"
    status = 409


class TooLarge(Refusal):
    code = "too_large"
    status = 413


class Invalid(Refusal):
    code = "invalid"
    status = 422


class TooMany(Refusal):
    code = "too_many"
    status = 429
