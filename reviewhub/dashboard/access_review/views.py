from django.conf import settings
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.utils import timezone
from django.views.decorators.http import require_safe

from reviewhub.accounts import access, auditing
from reviewhub.accounts.models import Team
from reviewhub.audit.query import check_filter_names
from reviewhub.core import spreadsheets
from reviewhub.core.downloads import download
from reviewhub.dashboard.access_review.entries import entries_for, invitations_to
from reviewhub.dashboard.access_review.spreadsheet import as_csv
from reviewhub.dashboard.audit.proof import proof_for
from reviewhub.dashboard.pages import PageRequest, page
from reviewhub.refusals import Forbidden, NotFound


@page
@require_safe
def review(request: PageRequest) -> HttpResponse:
    audited, teams = _teams(request)
    entries = entries_for(teams)
    context = {
        "proof": proof_for(request.user),
        "audited": audited,
        "teams": teams,
        "chosen": request.GET.get("team", ""),
        "people": [each for each in entries if not each.user.is_program],
        "programs": [each for each in entries if each.user.is_program],
        "tokens": [token for each in entries for token in each.tokens],
        "invitations": invitations_to(teams),
        "two_factor": settings.REVIEWHUB_TWO_FACTOR,
        "sso_only": settings.REVIEWHUB_SSO_ONLY,
        "session_hours": settings.REVIEWHUB_SESSION_HOURS,
        "token_days": settings.REVIEWHUB_TOKEN_MAX_DAYS,
    }
    return render(request, "access_review/review.html", context)


@page
@require_safe
def export(request: PageRequest) -> HttpResponseBase:
    _, teams = _teams(request)
    lines = as_csv(entries_for(teams), invitations_to(teams))
    detail = {"format": "csv", "of": "access review"}
    auditing.note_export(request.user, request.GET.get("team", ""), detail)
    filename = f"access-{timezone.localdate()}.csv"
    return download(request, map(str.encode, lines), spreadsheets.CONTENT_TYPE, filename)


def _teams(request: PageRequest) -> tuple[list[Team], list[Team]]:
    """Those that the reader audits, and those of them that the address asks for."""
    audited = list(access.teams_audited_by(request.user))
    if not audited:
        raise Forbidden("The access review needs the auditor or lead role in a team.")
    check_filter_names(request.GET, ["team"])
    slug = request.GET.get("team", "")
    if chosen := [team for team in audited if slug in ("", team.slug)]:
        return audited, chosen
    raise NotFound(f"You audit no team {slug[:50]!r}.")
