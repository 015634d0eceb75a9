"""What every view shares: who may see a page, and how a refusal is shown."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar
from urllib.parse import urlsplit

from django.contrib.auth.views import redirect_to_login
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.utils.cache import add_never_cache_headers
from django.utils.encoding import escape_uri_path

from reviewhub.accounts.models import User
from reviewhub.dashboard.display import budget, folds
from reviewhub.dashboard.readers import reader_of
from reviewhub.refusals import Conflict, Forbidden, Invalid, Refusal

View = Callable[..., HttpResponseBase]
Row = TypeVar("Row", bound=Model)


class PageRequest(HttpRequest):
    """A request from a signed-in person, as the `page` decorator guarantees."""

    user: User


def page(view: View) -> View:
    """Admit signed-in people only, and show any refusal that the view raises."""

    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            return _ask_to_sign_in(request)
        try:
            if request.user.is_program:
                raise Forbidden("Programs use the API. These pages are for people.")
            response = _rendered(request, partial(view, request, *args, **kwargs))
        except Refusal as refusal:
            response = show_refusal(request, refusal)
        # The Back button must not show a card that is now settled, or one seen before sign-out.
        add_never_cache_headers(response)
        return response

    return guarded


def _rendered(request: HttpRequest, view: Callable[[], HttpResponseBase]) -> HttpResponseBase:
    """The view's response or, with `?fold=`, the content of one of the folds on its page."""
    with budget.spending(budget.Budget()):
        if request.method != "GET":
            return view()
        query = request.GET.copy()
        wanted = query.pop("fold", [""])[-1]
        address = escape_uri_path(request.path) + (f"?{query.urlencode()}" if query else "")
        if not wanted:
            with folds.fetched_from(address):
                return view()
        request.GET = QueryDict(query.urlencode())
        try:
            with folds.looking_for(wanted), folds.fetched_from(address):
                view()
        except folds.Found as found:
            return HttpResponse(found.html)
        raise Conflict("This has changed since the page was loaded. Reload the page to read it.")


def work_page(view: View) -> View:
    """A `page` that has nothing for someone who is only an auditor, and leads them to Audit."""

    @wraps(view)
    def for_workers(request: PageRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        opened = request.method in ("GET", "HEAD") and not is_partial(request)
        if opened and reader_of(request.user).only_audits:
            return redirect("audit")
        return view(request, *args, **kwargs)

    return page(for_workers)


def is_partial(request: HttpRequest) -> bool:
    """Whether htmx or one of our scripts sent the request, for a piece of a page."""
    return request.headers.get("HX-Request") == "true"


def cursor(request: HttpRequest, name: str) -> int:
    """The row number that a paging link carries; 0 on the first page."""
    text = request.GET.get(name) or "0"
    if not text.isdecimal() or len(text) > 18:
        raise Invalid(f"In the address, {name} must be a number.")
    return int(text)


def one_page(
    request: HttpRequest, newest_first: QuerySet[Row], size: int
) -> tuple[list[Row], int | None]:
    """The page that `?before=` asks for, and the value of `before` for the next, if any."""
    if before := cursor(request, "before"):
        newest_first = newest_first.filter(pk__lt=before)
    found = list(newest_first[: size + 1])
    return found[:size], found[size - 1].pk if len(found) > size else None


def show_refusal(request: HttpRequest, refusal: Refusal) -> HttpResponse:
    if is_partial(request):
        body = {"error": refusal.code, "message": refusal.message}
        return JsonResponse(body, status=refusal.status)
    return render(request, "layout/refusal.html", {"refusal": refusal}, status=refusal.status)


def _ask_to_sign_in(request: HttpRequest) -> HttpResponse:
    if not is_partial(request):
        return redirect_to_login(request.get_full_path())
    # A redirect would be followed silently, and the sign-in form swapped into the page.
    shown = urlsplit(request.headers.get("HX-Current-URL", "/"))
    target = redirect_to_login(shown._replace(scheme="", netloc="").geturl()).url
    body = {"error": "signed_out", "message": "You are signed out. Sign in and try again."}
    return JsonResponse(body, status=401, headers={"HX-Redirect": target})
