"""What every route shares: who is calling, the shape of errors, and paging."""

import json
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Generic, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from ninja.security import HttpBearer
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from reviewhub.accounts import tokens
from reviewhub.accounts.models import User
from reviewhub.runtime.basics import codec

Item = TypeVar("Item")
Row = TypeVar("Row", bound=Model)

# A page of a list ends early, with the item that takes it past this size.
PAGE_BYTES = 4 * 1024 * 1024

# Text for a filter. A NUL or lone surrogate in it matches nothing, rather than raising an error.
Lookup = Annotated[str, Field(max_length=400), AfterValidator(codec.column_text)]


class Caller(HttpRequest):
    auth: User


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        return tokens.authenticate(token, to_change=request.method not in ("GET", "HEAD"))


class Body(BaseModel):
    """A misspelt field is refused: ignoring `argumnets` would allow a call without its edit."""

    model_config = ConfigDict(extra="forbid", strict=True)


class Error(BaseModel):
    error: str
    message: str


def answers(success: Any, status: int = 200) -> dict[Any, Any]:
    return {status: success, frozenset({400, 401, 403, 404, 409, 413, 422, 429}): Error}


class Listing(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = Field(description="The next page's cursor; null on the last page.")


class Paging(BaseModel):
    limit: int = Field(100, ge=1, le=1000, description="A page of large items has fewer.")
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,18}$")

    @property
    def position(self) -> int | None:
        return None if self.cursor is None else int(self.cursor)


def listing(
    rows: QuerySet[Row],
    paging: Paging,
    show: Callable[[Row], Any],
    *,
    newest_first: bool = False,
) -> dict[str, Any]:
    if paging.position is not None:
        rows = rows.filter(**{"pk__lt" if newest_first else "pk__gt": paging.position})
    found = rows.order_by("-pk" if newest_first else "pk")[: paging.limit + 1]
    return page_of(found, paging, show)


def page_of(found: Iterable[Row], paging: Paging, show: Callable[[Row], Any]) -> dict[str, Any]:
    """`found` has one row more than the limit, if there is a next page."""
    items: list[Any] = []
    size, last = 0, None
    for row in found:
        if len(items) == paging.limit or size > PAGE_BYTES:
            return {"items": items, "next": str(last)}
        items.append(show(row))
        size, last = size + len(json.dumps(items[-1], default=str)), row.pk
    return {"items": items, "next": None}
