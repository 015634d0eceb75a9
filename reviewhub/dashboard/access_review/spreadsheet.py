"""The review as one table: a row for each role, live token and open invitation."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from reviewhub.accounts.models import Invitation
from reviewhub.core.spreadsheets import csv_lines
from reviewhub.dashboard.access_review.entries import Entry

_COLUMNS = (
    *("record", "username", "name", "email", "kind", "active", "team", "role", "given_by"),
    *("owner", "sign_in", "second_factor", "last_sign_in"),
    *("token", "token_prefix", "scope", "created", "expires", "last_used"),
)


def as_csv(entries: Sequence[Entry], invitations: Sequence[Invitation]) -> Iterator[str]:
    rows = [row for entry in entries for row in _rows_of(entry)]
    rows += [
        {
            "record": "invitation",
            "username": each.user.username,
            "team": each.team.slug,
            "role": each.role,
            "given_by": each.invited_by.username,
            "created": _moment(each.created_at),
        }
        for each in invitations
    ]
    return csv_lines(_COLUMNS, ([row.get(column, "") for column in _COLUMNS] for row in rows))


def _rows_of(entry: Entry) -> Iterator[dict[str, str]]:
    user = entry.user
    account = {
        "username": user.username,
        "name": user.get_full_name(),
        "email": user.email,
        "kind": "program" if user.is_program else "person",
        "active": "yes" if user.is_active else "no",
        "owner": str(user.owner or ""),
    }
    if not user.is_program:
        account |= {
            "sign_in": ", ".join(entry.sign_in),
            "second_factor": "yes" if entry.has_second_factor else "no",
            "last_sign_in": _moment(user.last_login) or "never",
        }
    for place in entry.places:
        yield {"record": "role", **account, **vars(place)}
    for token in entry.tokens:
        yield {
            "record": "token",
            **account,
            "token": token.name,
            "token_prefix": token.prefix,
            "scope": token.scope,
            "created": _moment(token.created_at),
            "expires": _moment(token.ends_at) or "never",
            "last_used": _moment(token.last_used_at) or "never",
        }


def _moment(moment: datetime | None) -> str:
    return moment.astimezone(UTC).isoformat(timespec="seconds") if moment else ""
